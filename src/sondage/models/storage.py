"""A fitted model as bytes and back: plain arrays and a JSON outline, never a pickle."""

import dataclasses
import importlib
import io
import json
from typing import Any

import numpy as np

from sondage.models.contract import Model


def dump(model: Model) -> bytes:
    arrays: dict[str, Any] = {}

    def outline(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name := f"a{len(arrays)}"] = part
            return {"array": name}
        if dataclasses.is_dataclass(part):
            fields = {f.name: outline(getattr(part, f.name)) for f in dataclasses.fields(part) if f.init}
            return {"module": type(part).__module__, "class": type(part).__name__, "fields": fields}
        if isinstance(part, tuple):
            return [outline(item) for item in part]
        return part.item() if isinstance(part, np.generic) else part

    text = json.dumps(outline(model))
    np.savez(buffer := io.BytesIO(), outline=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def load(stored: bytes) -> Model:
    """Rebuild a model. A study may come from anyone, so only the dataclasses of models can be named."""
    arrays = np.load(io.BytesIO(stored), allow_pickle=False)

    def build(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(build(item) for item in part)
        if not isinstance(part, dict):
            return part
        if "array" in part:
            return arrays[part["array"]]
        return _model_class(part["module"], part["class"])(**{k: build(v) for k, v in part["fields"].items()})

    return build(json.loads(arrays["outline"].tobytes()))


def _model_class(module: str, name: str) -> Any:
    if f"{module}.".startswith(("sondage.models.", "sondage.axes.", "sondage.expression.")):
        found = getattr(importlib.import_module(module), name, None)
        if dataclasses.is_dataclass(found) and found.__module__ == module:
            return found
    raise ValueError(f"{module}.{name} is not part of a model")
