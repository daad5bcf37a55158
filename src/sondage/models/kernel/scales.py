"""The scale on which a member sees the response."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sondage.axes import Array


@dataclass(frozen=True)
class Scale:
    """z = (h(y) - centre) / spread, where h is y itself, or side * log(side * (y - origin)) if side is ±1."""

    side: int = 0
    origin: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    reach: float = 0.0  # how far h may go, on the side where its inverse grows fast

    def standardising(self, y: Array) -> Self:
        h = self._straighten(y)
        spread = float(h.std()) or float(np.abs(h).max()) or 1.0
        return replace(self, centre=float(h.mean()), spread=spread, reach=float((self.side * h).max()) + 1)

    def forward(self, y: Array) -> Array:
        return (self._straighten(y) - self.centre) / self.spread

    def back(self, z: Array) -> Array:
        h = z * self.spread + self.centre
        return self.origin + self.side * np.exp(np.minimum(self.side * h, self.reach)) if self.side else h

    def stretch(self, y: Array) -> Array:
        """The derivative of y in z."""
        return self.spread * (self.side * (y - self.origin) if self.side else np.ones_like(y))

    def _straighten(self, y: Array) -> Array:
        return self.side * np.log(self.side * (y - self.origin)) if self.side else y
