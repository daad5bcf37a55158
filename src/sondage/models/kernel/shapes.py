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
