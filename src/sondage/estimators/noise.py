"""A regressor's noise arguments, checked and laid out. What an argument means never depends on its shape."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sondage.axes import Array, Mask
from sondage.errors import SondageError, nearest
from sondage.models.contract import InputNoise


def feature_noise(x_sd: Any, x_cov: Any, x_error: Any, names: Sequence[str]) -> InputNoise:
    """The constructor's arguments, as the noise of a single row."""
    kinds = _per_feature("x_error", x_error, names, "reading")
    for kind in kinds:
        if kind not in ("reading", "setting"):
            raise SondageError(f'x_error must be "reading" or "setting", not {kind!r}.')
    reading = np.array([kind == "reading" for kind in kinds])
    sd = _sizes("x_sd", _per_feature("x_sd", 0.0 if x_sd is None else x_sd, names, 0.0))
    if np.isnan(sd).any():
        raise SondageError(
            f"x_sd is not a number for {names[int(np.isnan(sd).argmax())]}. Give 0 if it is exact."
        )
    if x_cov is None:
        return InputNoise(sd[None], reading)
    if sd.any():
        raise SondageError("Give x_sd or x_cov, not both: the diagonal of x_cov holds the squares of x_sd.")
    sd, correlation = _split(_in_order("x_cov", x_cov, names, both=True), len(names))
    return InputNoise(sd[None], reading, correlation)


def row_noise(x_sd: Any, usual: InputNoise, names: Sequence[str], n: int) -> InputNoise:
    """`fit`'s x_sd: a number, one for each row, or a table. A gap takes the constructor's value."""
    d = len(names)
    sd = _sizes("x_sd", np.nan if x_sd is None else _in_order("x_sd", x_sd, names))
    if sd.shape not in ((), (n,), (n, d)):
        raise SondageError(
            f"x_sd has shape {sd.shape}, but here it needs a value for each row: shape ({n},) or ({n}, {d}). "
            "One value for each feature goes to the constructor."
        )
    sd = np.broadcast_to(sd[:, None] if sd.ndim == 1 else sd, (n, d))
    return InputNoise(np.where(np.isnan(sd), usual.sd, sd), usual.reading, usual.correlation)


def response_noise(y_sd: Any, usual: Any, n: int) -> Array:
    """NaN where the noise is declared neither to `fit` nor to the constructor."""
    own, usual = (_sizes("y_sd", np.nan if value is None else value) for value in (y_sd, usual))
    if usual.ndim:
        raise SondageError(
            "The constructor's y_sd is one number. One for each row goes to fit(X, y, y_sd=...)."
        )
    if own.shape not in ((), (n,), (n, 1)):
        raise SondageError(f"y_sd has shape {own.shape}, but it needs a value for each row: shape ({n},).")
    return np.where(np.isnan(own := np.broadcast_to(own.ravel(), n)), usual, own)


def check_units(x: Array, noise: InputNoise, numeric: Mask, names: Sequence[str]) -> None:
    """A scaler in a Pipeline changes X and leaves x_sd alone. The regressor sees only its traces."""
    noisy = noise.sd.any(axis=0)
    if (worded := noisy & ~numeric).any():
        name = names[int(worded.argmax())]
        raise SondageError(f"{name} holds categories, so its x_sd must be 0. Give x_sd feature by feature.")
    spread, advice = x.std(axis=0), "x_sd must be in the units of the X that reaches this regressor"
    standardised = (np.abs(x.mean(axis=0)) < 1e-6) & (np.abs(spread - 1) < 1e-6)
    if standardised[noisy].all() and len(x) > 4:
        warnings.warn(
            f"X looks standardised, and {advice}. It scales X itself: drop the scaler.", stacklevel=3
        )
    elif (swamped := noise.reading & (spread > 0) & (noise.sd.min(axis=0) > spread)).any():
        name = names[swamped.argmax()]
        warnings.warn(f"The x_sd of {name} exceeds the spread of its readings; {advice}.", stacklevel=3)


def _per_feature(argument: str, value: Any, names: Sequence[str], default: Any) -> list[Any]:
    if hasattr(value, "to_dict") and all(isinstance(key, str) for key in value.index):
        value = value.to_dict()
    if isinstance(value, Mapping):
        _check_names(argument, list(value), names)
        return [value.get(name, default) for name in names]
    values = np.asarray(value, dtype=object)
    if values.shape not in ((), (len(names),)):
        raise SondageError(
            f"{argument} has shape {values.shape}, but the constructor takes one value or one for each of "
            f"{len(names)} features. A row's own sd goes to fit(), and a covariance matrix to x_cov."
        )
    return list(np.broadcast_to(values, len(names)))


def _in_order(argument: str, table: Any, names: Sequence[str], both: bool = False) -> Any:
    """A DataFrame that bears the features' names is matched by name."""
    if not set(getattr(table, "columns", ())) & set(names):
        return table
    _check_names(argument, list(table.columns), names)
    table = table.reindex(columns=names)
    return table.reindex(index=names) if both and set(table.index) & set(names) else table


def _check_names(argument: str, given: list[Any], names: Sequence[str]) -> None:
    for name in given:
        if name not in names:
            close = nearest(str(name), names)
            advice = f"Did you mean {close!r}?" if close else f"The features are {', '.join(names)}."
            raise SondageError(f"{argument} names {name!r}, which is not a feature. {advice}")


def _numbers(argument: str, value: Any) -> Array:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise SondageError(f"{argument} must hold numbers: {error}.") from None


def _sizes(argument: str, value: Any) -> Array:
    sd = _numbers(argument, value)
    if (bad := (sd < 0) | np.isinf(sd)).any():
        where = f" at position {', '.join(map(str, np.argwhere(bad)[0]))}" if sd.size > 1 else ""
        raise SondageError(
            f"{argument} is {sd[bad][0]:g}{where}, but a standard deviation cannot be negative or infinite."
        )
    return sd


def _split(x_cov: Any, d: int) -> tuple[Array, Array]:
    """A covariance matrix as standard deviations and correlations."""
    covariance = _numbers("x_cov", x_cov)
    if covariance.shape != (d, d) or not np.isfinite(covariance).all():
        raise SondageError(
            f"x_cov must be a {d} x {d} matrix of finite numbers; its shape is {covariance.shape}."
        )
    sd = np.sqrt(np.abs(covariance.diagonal()))
    size = np.where(sd > 0, sd, 1e-100)
    correlation = covariance / np.outer(size, size)
    if not np.allclose(correlation, correlation.T, atol=1e-8):
        raise SondageError("x_cov is not symmetric, so it is no covariance matrix.")
    if np.linalg.eigvalsh(correlation)[0] < -1e-8:
        raise SondageError(
            "x_cov is not positive semi-definite. Check that its diagonal holds variances, and that no "
            "correlation lies beyond ±1."
        )
    np.fill_diagonal(correlation, 1.0)
    return sd, correlation
