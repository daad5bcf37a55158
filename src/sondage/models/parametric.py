"""The fitted model that RBF networks, perceptrons and formulas share: a network, weights and their doubt."""

from dataclasses import dataclass

import numpy as np

from sondage.axes import Array, Axes
from sondage.models.contract import Z95, LeftOut, Model, Network, Prediction


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkModel(Model):
    """The covariance is the linearised one, J root rootᵀ Jᵀ, with J the network's weight Jacobian."""

    network: Network  # in the user's units
    weights: Array  # (p,)
    root: Array  # (p, p); a square root, since the covariance itself loses twice the digits
    precision: Array  # (p,); the prior on the weights
    inputs: Array  # (n, d); the estimated true inputs
    left_out: LeftOut
    excess: float  # the residuals' variance beyond the declared noise
    exact: bool  # the response was declared exact, so the excess is the model's fault and not noise
    misfit: float = 0.0  # the variance of the error that no choice of weights would remove
    reach: float = Z95  # half a 95% interval, in standard deviations

    @property
    def floor(self) -> float:
        """What every point's variance holds besides the doubt about the weights."""
        return max(self.misfit, self.excess if self.exact else 0.0)

    def mean(self, x: Array) -> Array:
        return self.network.value(self.weights, x)

    def slope(self, x: Array) -> Array:
        return self.network.input_jacobian(self.weights, x)

    def variance(self, x: Array) -> Array:
        return (self._spread(x) ** 2).sum(axis=1) + self.floor

    def covariance(self, a: Array, b: Array) -> Array:
        covariance = self._spread(a) @ self._spread(b).T
        if self.floor:
            same = np.ones(covariance.shape, bool)
            for left, right in zip(a.T, b.T, strict=True):
                same &= left[:, None] == right
            covariance += self.floor * same
        return covariance

    def scatter(self, x: Array) -> Array:
        return np.full(len(x), 0.0 if self.exact else self.excess)

    def _spread(self, x: Array) -> Array:
        return self.network.weight_jacobian(self.weights, x) @ self.root

    def _predict_block(self, x: Array, noise: Array) -> Prediction:
        mean, sd, _, _ = super()._predict_block(x, noise)
        return Prediction(mean, sd, mean - self.reach * sd, mean + self.reach * sd)


@dataclass(frozen=True, eq=False)
class Scaled:
    """A network on `axes.embed` coordinates and a standardised response, seen in the user's units."""

    inner: Network
    axes: Axes
    centre: float
    scale: float

    def value(self, w: Array, x: Array) -> Array:
        return self.centre + self.scale * self.inner.value(w, self.axes.embed(x))

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        return self.scale * self.inner.weight_jacobian(w, self.axes.embed(x))

    def input_jacobian(self, w: Array, x: Array) -> Array:
        numeric, slope = self.axes.numeric, np.zeros(x.shape)
        slope[:, numeric] = self.inner.input_jacobian(w, self.axes.embed(x))[:, : numeric.sum()]
        return self.scale * slope * self.axes.unit_slope(x)
