"""The values that one column may take on a sheet."""

import math
from decimal import Decimal
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from sondage.axes import Array

FINE = 13  # significant digits that hide rounding noise, and that a spreadsheet keeps


class Scale(Protocol):
    low: float
    high: float
    count: float  # how many values there are; infinite for a continuous factor
    log: bool  # whether values are spread evenly in their logarithm

    def spread(self, u: Array) -> Array:
        """Allowed values, evenly spread if u is on [0, 1]."""

    def snap(self, x: Array, shift: ArrayLike = 0) -> Array:
        """The nearest allowed values, or those `shift` places further up."""

    def within(self, low: float, high: float) -> "Scale":
        """The part of this scale between two bounds; its nearest value if that part is empty."""

    def values(self) -> Array:
        """Every value of a finite scale."""


class Continuous:
    """Any value, written to about 1e-4 of the range or, on a log scale, to 4 significant digits or more."""

    count = math.inf

    def __init__(self, low: float, high: float, log: bool) -> None:
        self.low, self.high, self.log = low, high, log
        self.places = 4 - round(math.log10(high - low))
        self.digits = 4 + round(math.log10(high / (high - low))) if log else 0

    def spread(self, u: Array) -> Array:
        x = _between(self.low, self.high, u, self.log)
        return self.snap(np.where(u >= 1, self.high, x))

    def snap(self, x: Array, shift: ArrayLike = 0) -> Array:
        x = np.clip(x, self.low, self.high)
        places = _places(x, self.digits) if self.log else self.places
        rounded = np.clip(_round(x + np.multiply(shift, 10.0**-places), places), self.low, self.high)
        return np.where(np.equal(shift, 0) & ((x == self.low) | (x == self.high)), x, rounded)

    def within(self, low: float, high: float) -> Scale:
        ends = tidy(np.clip([low, high], self.low, self.high))
        if ends[1] - ends[0] <= 1e-11 * np.abs(ends).max():
            return Listed(ends[:1])
        loose = Continuous(ends[0], ends[1], self.log)
        places = _places(ends, loose.digits) if self.log else loose.places
        short = _round(ends, places)
        inward = np.array([1.0, -1.0])
        short = _round(short + inward * 10.0**-places * ((short - ends) * inward < 0), places)
        return Continuous(
            self.low if low <= self.low else short[0], self.high if high >= self.high else short[1], self.log
        )

    def values(self) -> Array:
        raise TypeError("a continuous scale cannot be listed")


class Stepped:
    """low, low + step, and so on up to high."""

    def __init__(self, low: float, high: float, step: float, log: bool) -> None:
        self.low, self.step, self.log = low, step, log
        self.places = decimals_of(low, step)
        self.count: float = math.floor((high - low) / step + 1e-6) + 1
        self.high = min(high, float(_round(np.array(low + (self.count - 1) * step, float), self.places)))

    def spread(self, u: Array) -> Array:
        # Half a step of margin gives the end values their full share.
        low = max(self.low - self.step / 2, self.low / 2) if self.log else self.low - self.step / 2
        return self.snap(_between(low, self.high + self.step / 2, u, self.log))

    def snap(self, x: Array, shift: ArrayLike = 0) -> Array:
        index = np.clip(np.rint((x - self.low) / self.step) + np.asarray(shift, float), 0, self.count - 1.0)
        return np.clip(_round(self.low + index * self.step, self.places), self.low, self.high)

    def within(self, low: float, high: float) -> Scale:
        nearest = self.snap(np.array([low, high]))
        outside = (nearest - [low, high]) * [1, -1] < -1e-6 * self.step
        first, last = self.snap(nearest, outside * [1, -1])
        return Stepped(first, max(first, last), self.step, self.log)

    def values(self) -> Array:
        return self.snap(self.low + np.arange(self.count) * self.step)


class Listed:
    """Sorted numbers, or the positions of levels. Each has an equal share."""

    log = False

    def __init__(self, listed: Array) -> None:
        self.listed = listed
        self.low, self.high = float(listed[0]), float(listed[-1])
        self.count: float = len(listed)

    def spread(self, u: Array) -> Array:
        return self.listed.take((u * self.count).astype(np.intp), mode="clip")

    def snap(self, x: Array, shift: ArrayLike = 0) -> Array:
        index = np.searchsorted((self.listed[1:] + self.listed[:-1]) / 2, x)
        return self.listed.take(index + np.asarray(shift, np.intp), mode="clip")

    def within(self, low: float, high: float) -> Scale:
        margin = 1e-9 * np.abs(self.listed)
        kept = self.listed[(self.listed >= low - margin) & (self.listed <= high + margin)]
        return Listed(kept if len(kept) else self.snap(np.array([low])))

    def values(self) -> Array:
        return self.listed


def decimals_of(*numbers: float) -> int:
    """The decimal places that write all of these numbers."""
    return max(0, *(-int(Decimal(repr(float(n))).normalize().as_tuple().exponent) for n in numbers))


def tidy(x: Array) -> Array:
    """x without rounding noise: 0.30000000000000004 becomes 0.3."""
    return _round(x, _places(x, FINE))


def _between(low: float, high: float, u: Array, log: bool) -> Array:
    return low * np.exp(u * (math.log(high) - math.log(low))) if log else low + u * (high - low)


def _places(x: Array, digits: int) -> Array:
    return digits - 1 - np.floor(np.log10(np.where(x == 0, 1.0, np.abs(x))))


def _round(x: Array, places: Array | int) -> Array:
    """The floats nearest to x's decimal roundings. Powers of ten are exact only up to 1e22."""
    if np.any(np.abs(places) > 22):
        return np.vectorize(lambda v, p: round(float(v), int(p) if p == p else 0), otypes=[float])(x, places)
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.rint(x * up / down) * down / up + 0.0
