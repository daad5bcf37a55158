"""Radial shapes. At squared distances each gives (value, slope, factor); its derivative is slope * factor."""

import numpy as np

from sondage.axes import Array


def gaussian(r2: Array) -> tuple[Array, Array, float]:
    value = np.exp(-0.5 * r2)
    return value, value, -0.5


def cauchy(r2: Array) -> tuple[Array, Array, float]:
    """As smooth as the Gaussian, but a blend of many lengths."""
    value = 2 / (2 + r2)
    return value, value * value, -0.5


def matern52(r2: Array) -> tuple[Array, Array, float]:
    root = np.sqrt(5 * r2)
    decay = np.exp(-root)
    slope = (1 + root) * decay
    return slope + 5 / 3 * r2 * decay, slope, -5 / 6


def matern32(r2: Array) -> tuple[Array, Array, float]:
    root = np.sqrt(3 * r2)
    decay = np.exp(-root)
    return (1 + root) * decay, decay, -1.5


SHAPES = {"gaussian": gaussian, "cauchy": cauchy, "matern52": matern52, "matern32": matern32}


def squared_distances(a: Array, b: Array) -> Array:
    """Between the rows of a and those of b, as one matrix product."""
    left, right = np.empty((len(a), a.shape[1] + 2)), np.empty((a.shape[1] + 2, len(b)))
    left[:, 0], left[:, 1], left[:, 2:] = np.vecdot(a, a), 1, a
    right[0], right[1], right[2:] = 1, left[:, 0] if a is b else np.vecdot(b, b), -2 * b.T
    r2 = left @ right
    return np.abs(r2, out=r2)
