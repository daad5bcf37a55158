"""The scale on which a member sees the response, and how it is learned."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from sondage.axes import Array
from sondage.models.kernel.maps import normal

Kind = Literal["plain", "log", "shifted", "bounded"]


@dataclass(frozen=True)
class Scale:
    """z = (h(y) - centre) / spread.

    With side 0, h is y itself. With side ±1 it is side * log(side * (y - origin)), for a response that
    flattens towards a floor or a ceiling. With a `ceiling` too it is log((y - origin) / (ceiling - y)).
    """

    side: int = 0
    origin: float = 0.0
    ceiling: float | None = None
    centre: float = 0.0
    spread: float = 1.0
    reach: float = 0.0  # how far side * h may go: to e times the farthest value seen
    least: float = 0.0  # the smallest stretch at any value seen

    def standardising(self, y: Array) -> Self:
        h = self._straighten(y)
        spread = float(h.std() if np.ptp(h) else np.abs(h).max()) or 1.0
        scale = replace(self, centre=float(h.mean()), spread=spread, reach=float((self.side * h).max()) + 1)
        return replace(scale, least=float(scale.stretch(y).min()))

    def forward(self, y: Array) -> Array:
        return (self._straighten(y) - self.centre) / self.spread

    def back(self, z: Array) -> Array:
        h = z * self.spread + self.centre
        if self.ceiling is not None:
            return self.origin + (self.ceiling - self.origin) * (1 + np.tanh(h / 2)) / 2
        return self.origin + self.side * np.exp(np.minimum(self.side * h, self.reach)) if self.side else h

    def stretch(self, y: Array) -> Array:
        """The derivative of y in z."""
        if self.ceiling is not None:
            return self.spread * (y - self.origin) * (self.ceiling - y) / (self.ceiling - self.origin)
        return self.spread * (self.side * (y - self.origin) if self.side else np.ones_like(y))

    def stretch_across(self, z: Array, variance: Array) -> Array:
        """The mean slope of y across the likely z. A tangent would claim certainty wherever y is flat."""
        if not self.side:
            return np.full(len(z), self.spread)
        reach = np.sqrt(3 * variance) + 1e-6
        secant = (self.back(z + reach) - self.back(z - reach)) / (2 * reach)
        return np.maximum(np.maximum(secant, self.stretch(self.back(z))), self.least / 2)

    def _straighten(self, y: Array) -> Array:
        if self.ceiling is not None:
            return np.log((y - self.origin) / (self.ceiling - y))
        return self.side * np.log(self.side * (y - self.origin)) if self.side else y


class Scales:
    """The scales of one kind that suit the values y.

    "shifted" learns how far beyond the values its floor (or ceiling) lies, and "bounded" learns both. The
    parameters are the logarithms of those margins, as shares of the values' range.
    """

    def __init__(self, kind: Kind, y: Array) -> None:
        self.kind, self.range, self._y = kind, float(np.ptp(y)), y
        skew = 1 if np.mean((y - y.mean()) ** 3) >= 0 else -1
        self._sides = np.array({"shifted": [skew], "bounded": [1, -1]}.get(kind, []), float)
        self._edges = np.where(self._sides > 0, y.min(), y.max())
        # A response of one sign probably flattens towards zero.
        to_zero = self._sides * self._edges / (self.range or 1) * (kind == "shifted")
        usual = np.where(to_zero > 0, np.log(np.clip(to_zero, 0.003, 1)), -1)
        self.prior = normal(len(usual), usual, 1.5, bounds=(min([-3, *usual]) - 1, 4))

    @staticmethod
    def suit(kind: Kind, y: Array) -> bool:
        if kind == "log":
            return bool(y.max() > 1.5 * y.min() > 0 or y.min() < 1.5 * y.max() < 0)
        return kind == "plain" or len(np.unique(y)) > 4

    def scale(self, theta: Array) -> Scale:
        if not len(theta):
            return Scale(int(np.sign(self._y[0])) if self.kind == "log" else 0).standardising(self._y)
        ends = [float(end) for end in self._edges - self._sides * self.range * np.exp(theta)]
        return Scale(int(self._sides[0]), ends[0], ends[1] if ends[1:] else None).standardising(self._y)

    def learned(self, theta: Array, y: Array) -> tuple[Array, Array, Array, Array]:
        """z and dz/dy for values y, then the derivatives of z and of log dz/dy in each parameter."""
        margin = self.range * np.exp(theta)[:, None]
        room = self._sides[:, None] * (y - self._edges[:, None]) + margin
        h, steep, share = self._sides @ np.log(room), (1 / room).sum(axis=0), margin / room
        h -= h.sum() / len(y)
        spread, in_h = np.sqrt(h @ h / len(y)), self._sides[:, None] * share
        z = h / spread
        widen = (in_h @ z)[:, None] / len(y)
        in_z = (in_h - in_h.sum(axis=1, keepdims=True) / len(y) - widen * z) / spread
        return z, steep / spread, in_z, -share / room / steep - widen / spread
