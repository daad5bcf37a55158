"""What a fitted committee predicts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Z95, LeftOut, Model, Outlook, Prediction
from sondage.models.kernel.member import Member, View


@dataclass(frozen=True, eq=False)
class Committee(Model):
    """Its mean is the members' weighted mean. Its covariance is their disagreement plus their own."""

    members: tuple[Member, ...]  # the heaviest first
    weights: Array
    left_out: LeftOut
    caution: float = 1.0  # multiplies the covariance, except in choosing runs
    exact: bool = False  # the response is deterministic, so what the members call scatter is their own error

    def mean(self, x: Array) -> Array:
        return self.weights @ np.array([member.mean(x) for member in self.members])

    def slope(self, x: Array) -> Array:
        return np.tensordot(self.weights, [member.slope(x) for member in self.members], 1)

    def variance(self, x: Array) -> Array:
        return self.caution * self._variance(self._views(x))

    def covariance(self, a: Array, b: Array) -> Array:
        return self.caution * self._between(self._views(a), self._views(b))

    def scatter(self, x: Array) -> Array:
        return np.zeros(len(x)) if self.exact else self._scatter([member.mean(x) for member in self.members])

    def outlook(self, x: Array) -> Outlook:
        views = self._views(x)
        return Outlook(self._variance(views), lambda other: self._between(self._views(other), views))

    def voices(self) -> list[tuple[float, Callable[[Array], Array]]]:
        return [(float(w), member.mean) for w, member in zip(self.weights, self.members, strict=True)]

    def _predict_block(self, x: Array, noise: Array) -> Prediction:
        """An interval is symmetric on the leading member's scale if that is a plain logarithm."""
        views, scale = self._views(x), self.members[0].scale
        mean, sd = (
            self.weights @ np.array([v.mean for v in views]),
            np.sqrt(self.caution * self._variance(views) + noise),
        )
        lean = np.zeros(len(x))
        if scale.side and not scale.origin:
            size = np.maximum(scale.side * mean, 0)
            lean = scale.side * np.tanh(Z95 * sd / (2 * size + 1e-300)) * (size > sd)
        return Prediction(mean, sd, mean - Z95 * sd * (1 - lean), mean + Z95 * sd * (1 + lean))

    def _views(self, x: Array) -> list[View]:
        return [member.view(x) for member in self.members]

    def _dissent(self, views: list[View]) -> Array:
        """Each member's departure from the mean, times the root of its weight."""
        means = np.array([view.mean for view in views])
        return np.sqrt(self.weights)[:, None] * (means - self.weights @ means)

    def _variance(self, views: list[View]) -> Array:
        own = self.weights @ np.array([view.variance for view in views])
        misfit = self._scatter([view.mean for view in views]) if self.exact else 0
        return (self._dissent(views) ** 2).sum(axis=0) + own + misfit

    def _scatter(self, means: list[Array]) -> Array:
        return self.weights @ np.array(
            [m.scatter_at(mean) for m, mean in zip(self.members, means, strict=True)]
        )

    def _between(self, a: list[View], b: list[View]) -> Array:
        total = self._dissent(a).T @ self._dissent(b)
        for weight, member, left, right in zip(self.weights, self.members, a, b, strict=True):
            total += member.covariance(left._replace(stretch=weight * left.stretch), right)
        return total
