"""Choosing a batch greedily, so as to remove the most variance over the region.

A candidate c removes Σ_r K(r, c)² / (K(c, c) + noise) over the region's points r. Conditioning on a pick is a
rank-one update of K, so a batch of any size comes out well spread.
"""

import numpy as np
from scipy.linalg import blas

from sondage.axes import Array
from sondage.models.contract import Model

ROWS = 64  # of the covariance at once: a block that stays in the cache takes under half the time


class Belief:
    """One response's uncertainty at the candidates, and how it would shrink as they were measured."""

    def __init__(
        self, model: Model, candidates: Array, noise: Array, region: Array, tolerance: Array
    ) -> None:
        self.candidates = candidates
        self.variance, self._covariance = model.outlook(candidates)
        blocks = [self._covariance(region[at : at + ROWS]) for at in range(0, len(region), ROWS)]
        self.reach = np.vstack(blocks) / (tolerance[:, None] * np.sqrt(len(region)))
        self.noise = noise + 1e-9 * self.variance.mean() + np.finfo(float).tiny
        self._taken: list[Array] = []

    def gains(self) -> Array:
        """The fall in mean squared error over tolerance that each candidate would bring."""
        return np.einsum("ij,ij->j", self.reach, self.reach) / (self.variance + self.noise)

    def measure(self, pick: int) -> None:
        column = self._covariance(self.candidates[[pick]])[0]
        for earlier in self._taken:
            column -= earlier[pick] * earlier
        root = np.sqrt(max(column[pick], self.variance[pick]) + self.noise[pick])
        self._taken.append(column := column / root)
        self.reach = blas.dger(
            -1 / root, column, self.reach[:, pick].copy(), a=self.reach.T, overwrite_a=True
        ).T
        self.variance = np.maximum(self.variance - column**2, 0)
