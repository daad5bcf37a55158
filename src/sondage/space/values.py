"""Checks on the single values that describe factors and responses. Each returns a plain Python value."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sondage import limits
from sondage.axes import Array
from sondage.errors import SondageError, nearest

Amount = float | str  # in the quantity's own units, or a share of its value such as "2%"


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def number(key: str, value: Any) -> float:
    """A finite int or float. A 32-bit 0.1 becomes 0.1, not 0.10000000149."""
    if not is_number(value):
        advice = ", written without quotes" if isinstance(value, str) else ""
        raise SondageError(f"{key} must be a number{advice}, not {value!r}.")
    if isinstance(value, Integral) and abs(int(value)) < 2**53:
        return int(value)
    if isinstance(value, float | np.floating) and not math.isfinite(value):
        raise SondageError(f"{key} must be a finite number, not {value}.")
    result = float(str(value)) if isinstance(value, np.floating) else value
    if abs(result) > limits.MAGNITUDE:
        raise SondageError(
            f"{key} is too large to compute with: over {limits.MAGNITUDE:g}. Use a larger unit."
        )
    return float(result)


def text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise SondageError(f"{key} must be some text in quotes, not {value!r}.")
    return str(value).strip()


def flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SondageError(f"{key} must be true or false, without quotes, not {value!r}.")
    return bool(value)


def choice(key: str, value: Any, options: Iterable[str]) -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(map(repr, options))
        raise SondageError(f"{key} must be one of {listed}, not {value!r}.{hint(str(value), options)}")
    return str(value)


def sequence(key: str, value: Any) -> tuple[Any, ...]:
    if isinstance(value, str | bytes | Mapping | set | frozenset) or not isinstance(value, Iterable):
        raise SondageError(f"{key} must be a list in square brackets, not {value!r}.")
    return tuple(value)


def table(key: str, value: Any) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise SondageError(f"{key} must be a table of names and values, not {value!r}.")
    return dict(value)


def amount(key: str, value: Any) -> Amount:
    if not isinstance(value, str):
        size = number(key, value)
    else:
        try:
            size = float(value.strip()[:-1]) if value.strip().endswith("%") else math.nan
        except ValueError:
            size = math.nan
    if not 0 <= size < math.inf:
        raise SondageError(
            f'{key} must be a number, 0 or more, or a percentage such as "2.5%", not {value!r}.'
        )
    return f"{size:.15g}%" if isinstance(value, str) else size


def amount_at(size: Amount | None, values: ArrayLike) -> Array:
    """An amount in the units of `values`, at each of them. NaN where none is declared."""
    values = np.asarray(values, dtype=float)
    if isinstance(size, str):
        return np.abs(values) * float(size[:-1]) / 100
    return np.full(values.shape, np.nan if size is None else float(size))


def hint(word: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known word, or nothing."""
    close = nearest(word, known, cutoff=0.6)
    return f" Did you mean {close!r}?" if close else ""


def settle(owner: Any, **checks: Any) -> None:
    """Replace each named field of a frozen dataclass, unless it is None, by its checked value."""
    for key, check in checks.items():
        if (value := getattr(owner, key)) is not None:
            object.__setattr__(owner, key, check(key, value))
