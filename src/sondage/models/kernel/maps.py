"""The learned maps that a kernel network's inputs pass through.

A map takes its parameters and a matrix v, a row for each point, and returns its value and a pullback. The
pullback turns a gradient in the value into gradients in the parameters and in v. The first `layout.numeric`
columns of v are unit coordinates, and any others are the indicators of categorical levels.

Values are plain arithmetic on NumPy arrays, with no branch on v, so that exports can follow them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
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


def _within(v: Array, limit: float) -> Array:
    return np.minimum(np.maximum(v, -limit), limit)


class Map(Protocol):
    def prior(self, layout: Layout) -> Array: ...

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]: ...


@dataclass(frozen=True)
class Bend:
    """Stretches one end of each input, as log(1 + v tanh e), so that a power law becomes a straight line.

    It leaves -1 and 1 in place, and goes straight on beyond them.
    """

    def prior(self, layout: Layout) -> Array:
        return normal(layout.numeric, 0, 0.7, start=0.01, bounds=(-3.5, 3.5))

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        e = np.where(np.abs(theta) < 1e-4, 1e-4, theta)  # the limit at 0 is v itself
        tanh, inside = np.tanh(e), _within(v, 1)
        inner = 1 + inside * tanh
        beyond = (v - inside) / inner
        out = (np.log(inner * np.cosh(e)) + beyond * tanh) / e

        def pullback(g: Array) -> tuple[Array, Array]:
            in_e = (inside + beyond) * (1 - tanh * tanh) / inner + tanh - out
            return np.vecdot(g.T, in_e.T) / e, g * (tanh / e) / inner

        return out, pullback


_STEPS = np.linspace(-1, 1, 6)
_STEP_WIDTH = 0.3
_STEP_ENDS = np.tanh((np.array([[-1.0], [1.0]]) - _STEPS) / _STEP_WIDTH)


@dataclass(frozen=True)
class Warp:
    """Any smooth rising curve on each input: a weighted sum of soft steps that leaves -1 and 1 in place."""

    def prior(self, layout: Layout) -> Array:
        return normal(layout.numeric * len(_STEPS), 0, 0.7)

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
            return -np.bincount(layout.owner, np.vecdot(g.T, out.T)).astype(float, copy=False), g * scale

        return out, pullback


@dataclass(frozen=True)
class Mix:
    """Shears the numeric inputs by a matrix with a unit diagonal, for responses that run obliquely."""

    def prior(self, layout: Layout) -> Array:
        return normal(layout.numeric * (layout.numeric - 1), 0, 0.4)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        free = ~np.eye(layout.numeric, dtype=bool)
        matrix = np.eye(layout.numeric)
        matrix[free] = theta
        return v @ matrix, lambda g: ((v.T @ g)[free], g @ matrix.T)


@dataclass(frozen=True)
class Hidden:
    """A few perceptron units, c tanh(w·v + b), which can line up with a front. `curved` ones see v² too."""

    sd: float = 2.0
    units: int = 2
    curved: bool = False

    def prior(self, layout: Layout) -> Array:
        w = normal(len(layout.owner) * self.units, 0, self.sd, scatter=(2 / layout.factors) ** 0.5)
        bends = normal(self.curved * layout.numeric * self.units, 0, self.sd / 3)
        return np.vstack([w, bends, normal(self.units, 0, 1.5), normal(self.units, 0, 1, start=0.5)])

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        table, p = theta.reshape(-1, self.units), layout.numeric
        w, b, c = table[:-2], table[-2], table[-1]
        seen = np.concatenate([v, v[:, :p] * v[:, :p] - 1 / 3], axis=1) if self.curved else v
        soft = np.tanh(seen @ w + b)

        def pullback(g: Array) -> tuple[Array, Array]:
            inner = g * c * (1 - soft * soft)
            in_seen = inner @ w.T
            if self.curved:
                in_seen[:, :p] += 2 * v[:, :p] * in_seen[:, v.shape[1] :]
            in_theta = np.concatenate([(seen.T @ inner).ravel(), inner.sum(0), np.vecdot(g.T, soft.T)])
            return in_theta, in_seen[:, : v.shape[1]]

        return soft * c, pullback


@dataclass(frozen=True)
class Directions:
    """A few weighted sums of the inputs. After a bend, these are a physicist's dimensionless groups."""

    count: int

    def prior(self, layout: Layout) -> Array:
        return normal(len(layout.owner) * self.count, 0, 0.5, scatter=0.2)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        w = theta.reshape(-1, self.count)
        return v @ w, lambda g: ((v.T @ g).ravel(), g @ w.T)


@cache
def _chebyshev(degree: int) -> tuple[Array, Array]:
    """The coefficients of 1, x, x²... (rows) in T₁, T₂... (columns), and in their derivatives."""
    table = np.zeros((degree + 1, degree))
    for k in range(1, degree + 1):
        table[: k + 1, k - 1] = np.polynomial.chebyshev.cheb2poly([0] * k + [1])
    return table, np.vstack([table[1:] * np.arange(1, degree + 1)[:, None], np.zeros(degree)])


@dataclass(frozen=True)
class Series:
    """Each factor alone: Chebyshev polynomials that shrink by a learned ratio, or an effect a level."""

    degree: int = 8
    ratio: float = -0.7  # the prior mean of its logarithm

    def prior(self, layout: Layout) -> Array:
        variances = normal(layout.factors, -3, 2.5, bounds=(-14, 7))
        return np.vstack([variances, normal(layout.numeric, self.ratio, 0.6, bounds=(-6, 0.5))])

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        p, order = layout.numeric, np.arange(self.degree)
        sd = np.exp(theta[: layout.factors] / 2)[layout.owner]
        size = sd[:p, None] * np.exp(theta[layout.factors :, None] * order)
        x, (values, slopes) = _within(0.9 * v[:, :p].ravel(), 1), _chebyshev(self.degree)
        powers = np.ones((self.degree + 1, len(x)), x.dtype)
        for k in order:
            powers[k + 1] = powers[k] * x
        curves, levels = (powers.T @ values).reshape(len(v), size.size) * size.ravel(), v[:, p:] * sd[p:]
        out = np.concatenate([curves, levels], axis=1)

        def pullback(g: Array) -> tuple[Array, Array]:
            in_log = np.vecdot(g.T, out.T)
            in_curves = in_log[: size.size].reshape(size.shape)
            in_sd = np.bincount(layout.owner, np.concatenate([in_curves.sum(axis=1), in_log[size.size :]]))
            pull = (g[:, : size.size] * size.ravel()).reshape(-1, self.degree)
            in_x = np.vecdot(pull, powers.T @ slopes) * 0.9 * (np.abs(x) < 1)
            in_v = np.concatenate([in_x.reshape(len(v), p), g[:, size.size :] * sd[p:]], axis=1)
            return np.concatenate([in_sd / 2, in_curves @ order]), in_v

        return out, pullback


@dataclass(frozen=True)
class Amplitude:
    """A gain, exp(a·v + b·(v² - 1/3)), for features that grow or die away. Unless `peaked`, b is 0."""

    sd: float = 0.7
    peaked: bool = True

    def prior(self, layout: Layout) -> Array:
        return normal((1 + self.peaked) * layout.numeric, 0, self.sd)

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        p, near = layout.numeric, _within(v, 1.5)  # a gain would overflow far outside the region
        parts = np.concatenate([near, near * near - 1 / 3], axis=1) if self.peaked else near
        gain = np.exp(parts @ theta)

        def pullback(g: Array) -> tuple[Array, Array]:
            g, slope = g * gain, theta[:p] + 2 * theta[p:] * near if self.peaked else theta
            return g @ parts, g[:, None] * slope * (near == v)

        return gain, pullback


@dataclass(frozen=True)
class Spot:
    """A gain that is 1 at a learned point and falls away from it at a learned rate along each input.

    Given `at`, the point is known to be near there, and the rate to be about `rate`.
    """

    at: tuple[float, ...] | None = None
    rate: float = 0.0

    def prior(self, layout: Layout) -> Array:
        p = layout.numeric
        if self.at is not None:
            rates = normal(p, self.rate, self.rate / 2, bounds=(0, 10 * self.rate))
            return np.vstack([normal(p, self.at, 0.5 / self.rate), rates])
        return np.vstack([normal(p, 0, 0.7), normal(p, 0, 1.2, start=(1.5 / max(p, 1)) ** 0.5)])

    def __call__(self, theta: Array, v: Array, layout: Layout) -> tuple[Array, Pullback]:
        centre, rate = theta[: layout.numeric], theta[layout.numeric :]
        gap = v - centre
        gain = 1 / (1 + (gap * gap) @ (rate * rate))

        def pullback(g: Array) -> tuple[Array, Array]:
            pull = (-2 * g * gain * gain)[:, None] * gap * rate
            return np.concatenate([-pull.sum(axis=0) * rate, np.vecdot(pull.T, gap.T)]), pull * rate

        return gain, pullback
