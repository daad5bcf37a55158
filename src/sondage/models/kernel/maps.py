"""The learned maps that a kernel network's inputs pass through.

A map takes its parameters and a matrix v, a row for each point, and returns its value and a pullback. The
pullback turns a gradient in the value into gradients in the parameters and in v. The first `layout.numeric`
columns of v are unit coordinates, and any others are the indicators of categorical levels.

Values are plain arithmetic on NumPy arrays, with no branch on v, so that exports can follow them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from sondage.axes import Array, Indices

Pullback = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Layout:
    numeric: int
    levels: tuple[int, ...]

    @property
    def factors(self) -> int:
        return self.numeric + len(self.levels)

    @cached_property
    def owner(self) -> Indices:
        """The factor that each column belongs to."""
        return np.repeat(np.arange(self.factors), [1] * self.numeric + list(self.levels))


def normal(
    size: int,
    mean: ArrayLike,
    sd: ArrayLike,
    start: ArrayLike | None = None,
    scatter: float = 0.0,
    bounds: tuple[float, float] = (-6, 6),
) -> Array:
    """A prior on `size` parameters, a row each: mean, sd, start, the start's random scatter, and bounds."""
    columns = (mean, sd, mean if start is None else start, scatter, *bounds)
    prior = np.empty((size, len(columns)))
    for index, column in enumerate(columns):
        prior[:, index] = column
    return prior


class Map(Protocol):
    def prior(self, layout: Layout) -> Array: ...

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]: ...


@dataclass(frozen=True)
class Bend:
    """Stretches one end of each input and squeezes the other: (exp(e v) - cosh e) / sinh e."""

    sd: float = 1.0

    def prior(self, layout: Layout) -> Array:
        return normal(layout.numeric, 0, self.sd, start=0.01)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        e = np.where(np.abs(theta) < 1e-4, 1e-4, theta)  # the limit at 0 is v itself
        sinh, cosh, grown = np.sinh(e), np.cosh(e), np.exp(v * e)
        out = (grown - cosh) / sinh

        def pullback(g: Array) -> tuple[Array, Array]:
            return (g * (v * grown - sinh - out * cosh)).sum(axis=0) / sinh, g * grown * (e / sinh)

        return out, pullback


_STEPS = np.linspace(-1, 1, 6)
_STEP_WIDTH = 0.3
_STEP_ENDS = np.tanh((np.array([[-1.0], [1.0]]) - _STEPS) / _STEP_WIDTH)


@dataclass(frozen=True)
class Warp:
    """Any smooth rising curve on each input: a weighted sum of soft steps that leaves -1 and 1 in place."""

    sd: float = 0.7

    def prior(self, layout: Layout) -> Array:
        return normal(layout.numeric * len(_STEPS), 0, self.sd)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        rise = _STEP_ENDS[1] - _STEP_ENDS[0]
        share = np.exp(theta).reshape(-1, len(_STEPS))
        share *= 2 / (share @ rise)[:, None]
        soft = np.tanh((v[:, :, None] - _STEPS) / _STEP_WIDTH)
        parts = (soft - _STEP_ENDS[0]) * share
        out = parts @ np.ones(len(_STEPS))

        def pullback(g: Array) -> tuple[Array, Array]:
            in_theta = np.einsum("ij,ijk->jk", g, parts) - (g * out).sum(axis=0)[:, None] * share * rise / 2
            return in_theta.ravel(), g * np.einsum("ijk,jk->ij", 1 - soft * soft, share / _STEP_WIDTH)

        return out - 1, pullback


@dataclass(frozen=True)
class Lengths:
    """Divides each factor by its own length. The log lengths' prior is centred `offset` from ln √d."""

    offset: float = 0.0
    sd: float = 3**0.5
    start: float = -1.0

    def prior(self, layout: Layout) -> Array:
        usual = np.log(layout.factors) / 2
        return normal(layout.factors, usual + self.offset, self.sd, usual + self.start)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        scale = np.exp(-theta)[layout.owner]
        out = v * scale

        def pullback(g: Array) -> tuple[Array, Array]:
            return -np.bincount(layout.owner, np.einsum("ij,ij->j", g, out)), g * scale

        return out, pullback


@dataclass(frozen=True)
class Mix:
    """Shears the numeric inputs by a matrix with a unit diagonal, for responses that run obliquely."""

    sd: float = 0.4

    def prior(self, layout: Layout) -> Array:
        return normal(layout.numeric * (layout.numeric - 1), 0, self.sd)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        free = ~np.eye(layout.numeric, dtype=bool)
        matrix = np.eye(layout.numeric)
        matrix[free] = theta
        return v @ matrix, lambda g: ((v.T @ g)[free], g @ matrix.T)


@dataclass(frozen=True)
class Hidden:
    """A few perceptron units, c tanh(w·v + b), which can line up with a front."""

    gentle: bool = False
    units: int = 2
    sd: float = 2.0

    def prior(self, layout: Layout) -> Array:
        scatter = (2 / layout.factors) ** 0.5 if self.gentle else 1.0
        w = normal(len(layout.owner) * self.units, 0, self.sd, scatter=scatter)
        return np.vstack([w, normal(self.units, 0, 1.5), normal(self.units, 0, 1, start=0.5)])

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        table = theta.reshape(-1, self.units)
        w, b, c = table[:-2], table[-2], table[-1]
        soft = np.tanh(v @ w + b)

        def pullback(g: Array) -> tuple[Array, Array]:
            inner = g * c * (1 - soft * soft)
            return np.concatenate([(v.T @ inner).ravel(), inner.sum(0), (g * soft).sum(0)]), inner @ w.T

        return soft * c, pullback


@dataclass(frozen=True)
class Amplitude:
    """A gain on the response's variations, exp(a·v + b·(v² - 1/3)), for features that die away."""

    sd: float = 0.7

    def prior(self, layout: Layout) -> Array:
        return normal(2 * layout.numeric, 0, self.sd)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        a, b = theta.reshape(2, -1)
        square = v * v - 1 / 3
        gain = np.exp(v @ a + square @ b)

        def pullback(g: Array) -> tuple[Array, Array]:
            g = g * gain
            return np.concatenate([g @ v, g @ square]), g[:, None] * (a + 2 * b * v)

        return gain, pullback
