"""How a matrix of settings is laid out, and its unit coordinates.

Settings travel as a float matrix x of shape (n, d), a column for each factor. A numeric factor is in the
user's own units; a categorical one holds its level's position, 0, 1, 2...
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Axes:
    """Each column's range and scale. `levels` counts a categorical column's levels, and is 0 otherwise."""

    low: Array
    high: Array
    log: Mask
    levels: Indices

    @classmethod
    def around(cls, x: Array) -> Self:
        """Linear numeric axes that just hold x."""
        d = x.shape[1]
        return cls(x.min(axis=0), x.max(axis=0), np.zeros(d, bool), np.zeros(d, np.intp))

    def covering(self, x: Array) -> Self:
        """These axes, widened to hold x too."""
        both = np.vstack([x, self.low, self.high])
        return replace(self, low=both.min(axis=0), high=both.max(axis=0))

    @property
    def numeric(self) -> Mask:
        return self.levels == 0

    def affine(self) -> tuple[Array, Array]:
        """(centre, half), such that a unit coordinate is (x - centre) / half, after any logarithm."""
        low, high = self._straight(self.low), self._straight(self.high)
        half = np.where(self.numeric & (high > low), (high - low) / 2, 1.0)
        return np.where(self.numeric, (high + low) / 2, 0.0), half

    def to_unit(self, x: Array) -> Array:
        """Map each numeric range onto [-1, 1]. Categorical columns pass unchanged."""
        centre, half = self.affine()
        return (self._straight(x) - centre) / half

    def from_unit(self, u: Array) -> Array:
        centre, half = self.affine()
        x = u * half + centre
        x[..., self.log] = np.exp(x[..., self.log])
        return x

    def unit_slope(self, x: Array) -> Array:
        """The derivative of each unit coordinate in its own column of x; 0 for categorical columns."""
        return self.numeric / (self.affine()[1] * np.where(self.log, x, 1.0))

    def one_hot(self, x: Array) -> Array:
        """An indicator column for every level of every categorical factor."""
        owner = np.repeat(np.arange(len(self.levels)), self.levels)
        level = np.arange(len(owner)) - (np.cumsum(self.levels) - self.levels)[owner]
        return (x[:, owner] == level).astype(float)

    def embed(self, x: Array) -> Array:
        """Coordinates for plain distances: the numeric unit coordinates, then the indicators."""
        return np.hstack([self.to_unit(x)[:, self.numeric], self.one_hot(x)])

    def _straight(self, x: Array) -> Array:
        straight = np.array(x, dtype=float)
        straight[..., self.log] = np.log(straight[..., self.log])
        return straight


def squared_distances(a: Array, b: Array) -> Array:
    """Between the rows of a and those of b, as one matrix product."""
    left, right = np.empty((len(a), a.shape[1] + 2)), np.empty((a.shape[1] + 2, len(b)))
    left[:, 0], left[:, 1], left[:, 2:] = np.vecdot(a, a), 1, a
    right[0], right[1], right[2:] = 1, left[:, 0] if a is b else np.vecdot(b, b), -2 * b.T
    r2 = left @ right
    return np.abs(r2, out=r2)
