"""Where each row's true inputs z may lie, given its recorded inputs x: the distribution p(z | x).

After a setting error z is normal around x. After a reading error it also depends on how the true inputs are
spread, which is estimated from the readings: jointly as a normal distribution, and then factor by factor as
a normal, a range with sharp ends, even levels or a free mixture, as the readings support. That suits
true inputs that are normal or independent. Otherwise it joins the factors by a normal copula.

n is the number of rows, a of noisy factors and K of nodes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_expit, log_ndtr, logsumexp, ndtr

from sondage.axes import Array, Indices
from sondage.models.contract import InputNoise

Function = Callable[[Array], Array]
Rival = tuple[float, Callable[[], Array]]  # a log evidence, and a log density on demand

OVERWHELMING = 10.0  # the lead in log evidence at which a spiky density gets half the weight
SAMPLE = 2000  # readings that a factor's distribution is estimated from
STEPS = np.linspace(-5, 5, 41)  # a row's own grid, in standard deviations


@dataclass(frozen=True, eq=False)
class Shape:
    """The logarithm of a factor's density over its normal approximation, as a table."""

    column: int  # among the noisy ones
    grid: Array
    tilt: Array


@dataclass(frozen=True, eq=False)
class TrueInputs:
    columns: Indices  # (a,); the noisy factors
    centre: Array  # (n, d); the mean of the normal approximation
    sd: Array  # (n, a)
    root: Array  # (a, a); a square root of the correlation
    shapes: tuple[Shape, ...] = ()

    def take(self, rows: slice | Indices) -> Self:
        return replace(self, centre=self.centre[rows], sd=self.sd[rows])

    def place(self, t: Array) -> Array:
        """Map standard normal points (n, K, a) to true inputs (n, K, d)."""
        t = t @ self.root.T
        for shape in self.shapes:
            t[:, :, shape.column] = _quantiles(self._mass(shape), ndtr(t[:, :, shape.column]))
        z = np.repeat(self.centre[:, None], t.shape[1], axis=1)
        z[:, :, self.columns] += t * self.sd[:, None]
        return z

    def as_normal(self) -> Self:
        """The normal distribution with the same means and variances."""
        centre, sd = self.centre.copy(), self.sd.copy()
        for shape in self.shapes:
            mass, j = self._mass(shape), shape.column
            centre[:, self.columns[j]] += sd[:, j] * (mass @ STEPS)
            sd[:, j] *= np.sqrt(np.maximum(mass @ STEPS**2 - (mass @ STEPS) ** 2, 0))
        return replace(self, centre=centre, sd=sd, shapes=())

    def _mass(self, shape: Shape) -> Array:
        near = self.centre[:, self.columns[shape.column], None] + self.sd[:, shape.column, None] * STEPS
        log_mass = np.interp(near, shape.grid, shape.tilt) - STEPS**2 / 2
        mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
        return mass / mass.sum(axis=1, keepdims=True)


def true_inputs(x: Array, noise: InputNoise) -> TrueInputs:
    columns = np.flatnonzero(noise.sd.any(axis=0))
    sd, read = noise.sd[:, columns], noise.reading[columns]
    correlation = np.eye(len(columns))
    if noise.correlation is not None:
        correlation = noise.correlation[np.ix_(columns, columns)]
    if not read.any() or len(x) < 3:
        return TrueInputs(columns, x, sd, _root(correlation))

    # In units of each column's spread, the readings' covariance is the true inputs' plus the noise's.
    scale = np.sqrt(np.maximum(x.var(axis=0), np.mean(noise.sd**2, axis=0)))
    scale[scale == 0] = 1.0
    u, small = (x - x.mean(axis=0)) / scale, sd / scale[columns]
    among = np.eye(x.shape[1])[columns] * read[:, None]  # (a, d); puts a reading error in its column
    true = _evident_covariance(u) - among.T @ (small.T @ small / len(x) * correlation) @ among
    values, vectors = np.linalg.eigh(true)
    true = (vectors * np.maximum(values, min(0.25, 1 / len(x)))) @ vectors.T

    centre, narrowed, together = x.copy(), np.empty_like(sd), np.zeros_like(correlation)
    for start in range(0, len(x), 1024):
        rows = slice(start, start + 1024)
        s = small[rows] if np.ptp(small[rows], axis=0).any() else small[rows][:1]
        errors = s[:, :, None] * correlation * s[:, None]
        gain = np.linalg.solve(true + among.T @ errors @ among, among.T @ errors)
        left = errors - errors @ among @ gain
        centre[rows, columns] -= (u[rows, None] @ gain)[:, 0] * scale[columns]
        s = np.sqrt(np.maximum(np.einsum("ijj->ij", left), 0))
        narrowed[rows] = s * scale[columns]
        together += (left / np.maximum(s[:, :, None] * s[:, None], 1e-300)).mean(axis=0) * len(u[rows])
    size = np.sqrt(together.diagonal())

    shapes = []
    for j, column in zip(np.flatnonzero(read), columns[read], strict=True):
        if table := _density(u[:, column], small[:, j], true[column, column]):
            grid, log_density = table
            tilt = log_density + grid**2 / (2 * true[column, column])
            shapes.append(Shape(int(j), grid * scale[column] + x[:, column].mean(), tilt))
    return TrueInputs(columns, centre, narrowed, _root(together / np.outer(size, size)), tuple(shapes))


def drifts(inputs: TrueInputs, noise: InputNoise, slope: Function) -> Function:
    """How far a value with this slope may be off because the true inputs' distribution is an estimate.

    The readings fix its place, and its stretch, to about sd / √n. For points (m, d) the function gives the
    effect of one sd of each, shape (m, 2a), less what the rows' own distributions already allow for.
    """
    variance, x = np.mean(noise.sd[:, inputs.columns] ** 2, axis=0), inputs.centre[:, inputs.columns]
    middle, spread = x.mean(axis=0), np.sqrt(x.var(axis=0) + np.mean(inputs.sd**2, axis=0))
    unseen = (variance - np.mean(inputs.sd**2, axis=0)).clip(0)
    shaped = [shape.column for shape in inputs.shapes]
    unseen[shaped] = variance[shaped]

    def at(z: Array) -> Array:
        offset = (z[:, inputs.columns] - middle) / spread
        rise = np.nan_to_num(slope(z)[:, inputs.columns], posinf=0, neginf=0) * np.sqrt(unseen / len(x))
        return np.hstack([rise, rise * offset])

    return at


def _evident_covariance(u: Array) -> Array:
    """The covariance of standardised columns, less the correlations that chance explains."""
    covariance = u.T @ u / len(u)
    square = np.minimum(covariance**2, 1)
    kept = np.maximum(1 - 4 * (1 - square) ** 2 / np.maximum(len(u) * square, 1e-300), 0)
    np.fill_diagonal(kept, 1)
    return covariance * kept


def _root(correlation: Array) -> Array:
    values, vectors = np.linalg.eigh(correlation)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def _quantiles(mass: Array, levels: Array) -> Array:
    """Invert each row's distribution over STEPS. Offsetting the rows lets one call serve them all."""
    offset = 2.0 * np.arange(len(mass))[:, None]
    edges = np.append(STEPS, 2 * STEPS[-1] - STEPS[-2]) - (STEPS[1] - STEPS[0]) / 2
    below = np.cumsum(np.pad(mass, ((0, 0), (1, 0))), axis=1)
    levels = np.clip(levels, 1e-6, 1 - 1e-6)
    return np.interp(levels + offset, (below + offset).ravel(), np.tile(edges, len(mass)))


def _density(u: Array, sd: Array, variance: float) -> tuple[Array, Array] | None:
    """(grid, log density) of the true values behind readings u, or None if a normal does as well by BIC.

    Taking a smooth distribution for a spiky one would wreck a fit, while the converse only blunts it. So a
    density with detail finer than the noise is blended in, as far as its evidence is overwhelming.
    """
    if len(u) < 12 or sd.max() < 0.005:
        return None
    usual = float(np.sqrt(np.mean(sd**2)))
    grid = np.linspace(u.min() - 5 * usual, u.max() + 5 * usual, 1024)
    kept = np.lexsort((sd, u))[np.linspace(0, len(u) - 1, min(len(u), SAMPLE)).round().astype(int)]
    u, sd, price = u[kept], sd[kept], np.log(len(kept)) / 2

    def mixture(centres: Array, shares: Array, width: float) -> Callable[[], Array]:
        return lambda: logsumexp(_log_normal(grid[:, None] - centres, width**2), axis=1, b=shares)

    edge, soft = (max(share * usual, grid[1] - grid[0]) for share in (0.1, 0.15))
    low, high, fit = _range(u, np.hypot(sd, edge))
    normal = (_log_normal(u, variance + sd**2).sum() - 2 * price, lambda: _log_normal(grid, variance))
    smooth: list[Rival] = [normal, (fit - 2 * price, lambda: _log_range(grid, low, high, edge))]
    spiky: list[Rival] = []
    for count in range(2, int(min(13, (12 * variance) ** 0.5 / (2 * usual) + 2))):
        levels, fit = _levels(u, np.hypot(sd, soft), variance, count)
        spiky.append((fit - 2 * price, mixture(levels, np.full(count, 1 / count), soft)))
    width = variance**0.5 / 2
    while width > max(usual / 8, np.ptp(u) / 200):
        centres = np.linspace(u[0], u[-1], int(np.ptp(u) / (1.5 * width)) + 2)
        shares, fit = _shares(np.exp(_log_normal(u[:, None] - centres, (width**2 + sd**2)[:, None])))
        fit -= price * (shares > 0.5 / len(u)).sum()
        (spiky if width < usual / 2 else smooth).append((fit, mixture(centres, shares, width)))
        width /= 2

    plain, sharp = (max(rivals, key=lambda rival: rival[0]) for rivals in (smooth, [*smooth, *spiky]))
    if sharp is plain:
        return None if plain is normal else (grid, plain[1]())
    odds = (sharp[0] - plain[0] - OVERWHELMING) / 2
    return grid, np.logaddexp(log_expit(odds) + sharp[1](), log_expit(-odds) + plain[1]())


def _shares(likelihood: Array) -> tuple[Array, float]:
    """A mixture's shares by expectation-maximisation, from each row's likelihood under each of its parts."""
    shares = np.full(likelihood.shape[1], 1 / likelihood.shape[1])
    for _ in range(60):
        shares = shares * (1 / (likelihood @ shares) @ likelihood) / len(likelihood) + 1e-12
    return shares, np.log(likelihood @ shares).sum()


def _range(u: Array, sd: Array) -> tuple[float, float, float]:
    """The most likely ends of a uniform distribution behind sorted readings, and its log likelihood."""
    low, high, reach = u[0], u[-1], 2 * max(sd[0], sd[-1]) * np.linspace(-1, 1, 9)[:, None]
    for shrink in (2, 0.7, 0.25, 0.08, 0.03):
        trials = np.minimum(low + shrink * reach, high - 1e-3)
        low = trials[_log_range(u, trials, high, sd).sum(axis=1).argmax(), 0]
        trials = np.maximum(high + shrink * reach, low + 1e-3)
        high = trials[_log_range(u, low, trials, sd).sum(axis=1).argmax(), 0]
    # An end seen in n readings lies inside the true one by about a gap between them.
    gap = (high - low) / len(u)
    return low - gap, high + gap, _log_range(u, low, high, sd).sum()


def _levels(u: Array, sd: Array, variance: float, count: int) -> tuple[Array, float]:
    """The likeliest evenly spaced, equally used levels behind the readings, and their log likelihood."""
    steps = np.arange(count) - (count - 1) / 2
    levels = steps * variance**0.5 / steps.std()
    for _ in range(4):  # expectation-maximisation
        parts = _log_normal(u[:, None] - levels, sd[:, None] ** 2)
        fits = np.logaddexp.reduce(parts, axis=1)
        weight = np.exp(parts - fits[:, None]) / sd[:, None] ** 2
        used = weight.sum(axis=0) + 1e-12
        levels = np.polyval(np.polyfit(steps, u @ weight / used, 1, w=np.sqrt(used)), steps)
    return levels, fits.sum() - len(u) * np.log(count)


def _log_range(u: Array, low: Array | float, high: Array | float, sd: Array | float) -> Array:
    """The log density of a uniform variable plus normal noise."""
    inside, half = -np.abs(u - (low + high) / 2), (high - low) / 2
    near, far = log_ndtr((inside + half) / sd), log_ndtr((inside - half) / sd)
    return near + np.log(-np.expm1(far - near) / (2 * half))


def _log_normal(miss: Array, variance: Array | float) -> Array:
    return -(miss**2 / variance + np.log(2 * np.pi * variance)) / 2
