"""What every model is fitted to, and what every model offers.

n is the number of runs, d of factors, m of points asked about and p of weights. Settings are laid out as
`sondage.axes` describes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np

from sondage.axes import Array, Axes, Indices, Mask

Criterion = Literal["marginal", "joint", "least-squares"]

Z95 = 1.959963984540054
BLOCK = 1024  # points predicted at once, which bounds the working memory


@dataclass(frozen=True, eq=False)
class InputNoise:
    """Uncertainty on the settings, in the factors' own units."""

    sd: Array  # (n, d); 0 means exact
    reading: Mask  # (d,); true for a reading error, false for a setting error
    correlation: Array | None = None  # (d, d); None means independent


@dataclass(frozen=True, eq=False)
class Data:
    """The usable runs of one response."""

    x: Array  # (n, d)
    y: Array  # (n,)
    axes: Axes
    y_sd: Array  # (n,); the declared noise. NaN means undeclared and 0 means exact
    x_noise: InputNoise | None = None
    region: Array | None = None  # about 128 points that the model should suit; None: points like the runs
    relative: bool = False  # whether errors count in proportion to the response

    def take(self, rows: Indices | Mask) -> Self:
        noise = self.x_noise and replace(self.x_noise, sd=self.x_noise.sd[rows])
        return replace(self, x=self.x[rows], y=self.y[rows], y_sd=self.y_sd[rows], x_noise=noise)


class Network(Protocol):
    """A function of inputs x and weights w, with both derivatives. The noise criteria need no more."""

    def value(self, w: Array, x: Array) -> Array:
        """Shape (m,)."""

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        """Shape (m, p)."""

    def input_jacobian(self, w: Array, x: Array) -> Array:
        """Shape (m, d)."""


class Prediction(NamedTuple):
    """A mean, its standard deviation and a 95% interval, each of shape (m,)."""

    mean: Array
    sd: Array
    low: Array
    high: Array


class Outlook(NamedTuple):
    """The uncertainty at m fixed points, as it is used for choosing runs."""

    variance: Array  # (m,)
    covariance: Callable[[Array], Array]  # from k other points to their covariance with these, (k, m)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """What a model predicts for each run's measurement without that run, in the order of its data."""

    mean: Array
    variance: Array  # includes the noise
    outliers: Indices  # rows that are grossly at odds with the others


class Model(ABC):
    """A fitted model of the true response, in the user's units.

    Subclasses are frozen dataclasses of arrays, numbers, strings, tuples and other such dataclasses, so that
    `sondage.models.storage` can keep them. A prediction never depends on which other points were asked for.
    """

    left_out: LeftOut

    @abstractmethod
    def mean(self, x: Array) -> Array:
        """Shape (m,)."""

    @abstractmethod
    def slope(self, x: Array) -> Array:
        """The mean's derivative in x, shape (m, d); 0 for categorical columns."""

    @abstractmethod
    def variance(self, x: Array) -> Array:
        """The diagonal of `covariance(x, x)`."""

    @abstractmethod
    def covariance(self, a: Array, b: Array) -> Array:
        """The uncertainty of the true response, shape (len(a), len(b))."""

    @abstractmethod
    def scatter(self, x: Array) -> Array:
        """The estimated variance of a measurement at x beyond the declared noise, shape (m,)."""

    def fewest_runs(self, data: Data) -> int:
        """With fewer runs than this, the model's estimate of its own error means little."""
        return data.x.shape[1] + min(data.x.shape[1], 10) + 5

    def margin(self, data: Data) -> float:
        """From its estimated error to a cautious bound. With few runs a whole feature may be missing."""
        return float(np.hypot(1.05, 28 / len(data.y)))

    def outlook(self, x: Array) -> Outlook:
        return Outlook(self.variance(x), lambda other: self.covariance(other, x))

    def voices(self) -> list[tuple[float, Callable[[Array], Array]]]:
        """Rival mean functions with weights that sum to 1, for the spread of anything derived from them."""
        return [(1.0, self.mean)]

    def predict(self, x: Array, noise: Array | None = None) -> Prediction:
        """Predict the true response or, given the variance of its noise, the next measurement."""
        noise = np.zeros(len(x)) if noise is None else noise
        out = np.empty((4, len(x)))
        for start in range(0, len(x), BLOCK):
            rows = slice(start, start + BLOCK)
            out[:, rows] = self._predict_block(x[rows], noise[rows])
        return Prediction(*out)

    def _predict_block(self, x: Array, noise: Array) -> Prediction:
        mean, sd = self.mean(x), np.sqrt(self.variance(x) + noise)
        return Prediction(mean, sd, mean - Z95 * sd, mean + Z95 * sd)
