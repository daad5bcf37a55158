"""The keys of a study's cache."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

import sondage


def digest(*parts: object) -> str:
    """A key for these values under this very code."""
    total = hashlib.sha256(_code())
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(repr(part.shape).encode() + part.tobytes())
        else:
            total.update(repr(part).encode())
    return total.hexdigest()


@cache
def _code() -> bytes:
    """An install from git can change the code and keep the version; a stale model would predict wrongly.

    The whole package counts, since a list of the files that matter would itself go stale.
    """
    total = hashlib.sha256(sondage.__version__.encode())
    for path in sorted(Path(sondage.__file__).parent.rglob("*.py")):
        total.update(path.read_bytes())
    return total.digest()
