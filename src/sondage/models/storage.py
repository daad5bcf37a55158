"""A fitted model as bytes and back: plain arrays and a JSON outline, never a pickle."""

import dataclasses
import importlib
import io
import json
import math
from typing import Any

import numpy as np

from sondage.models.contract import Model


def dump(model: Model) -> bytes:
    """One line of JSON, then the arrays' bytes in the order in which it names them."""
    arrays: list[bytes] = []

    def outline(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            arrays.append(part.tobytes())
            return {"array": part.dtype.str, "shape": part.shape}
        if dataclasses.is_dataclass(part):
            fields = {f.name: outline(getattr(part, f.name)) for f in dataclasses.fields(part) if f.init}
            return {"module": type(part).__module__, "class": type(part).__name__, "fields": fields}
        if isinstance(part, tuple):
            return [outline(item) for item in part]
        return part.item() if isinstance(part, np.generic) else part

    header = json.dumps(outline(model)).encode()
    return b"".join([header, b"\n", *arrays])


def load(stored: bytes) -> Model:
    """Rebuild a model. A study may come from anyone, so only the dataclasses of models can be named."""
    stream = io.BytesIO(stored)

    def build(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(build(item) for item in part)
        if not isinstance(part, dict):
            return part
        if "array" in part:
            kind = np.dtype(part["array"])
            content = stream.read(kind.itemsize * math.prod(part["shape"]))
            return np.frombuffer(content, kind).reshape(part["shape"]).copy()
        return _model_class(part["module"], part["class"])(**{k: build(v) for k, v in part["fields"].items()})

    return build(json.loads(stream.readline()))


def _model_class(module: str, name: str) -> Any:
    if f"{module}.".startswith(("sondage.models.", "sondage.axes.", "sondage.expression.")):
        found = getattr(importlib.import_module(module), name, None)
        if dataclasses.is_dataclass(found) and found.__module__ == module:
            return found
    raise ValueError(f"{module}.{name} is not part of a model")
