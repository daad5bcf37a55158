"""Noise estimated from repeated measurements."""

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError


def pool_repeats(readings: Array) -> tuple[Array, Array]:
    """Each row's mean and that mean's standard deviation, from repeated readings of shape (n, k).

    NaN marks a reading that was not taken. A few readings say little about their own spread, so one variance
    is pooled over all rows.
    """
    readings = np.asarray(readings, dtype=float)
    count = np.isfinite(readings).sum(axis=1)
    if not (count > 1).any():
        raise SondageError("No row has two readings, so their noise cannot be estimated. Give an sd instead.")
    count = np.where(count > 0, count, np.nan)
    mean = np.nansum(readings, axis=1) / count
    variance = np.nansum((readings - mean[:, None]) ** 2) / np.nansum(count - 1)
    return mean, np.sqrt(variance / count)
