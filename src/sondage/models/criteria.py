"""The three criteria for fitting a network's weights, which share one signature and one result.

    least-squares   Σ (y - f(x))² / v                                the inputs are taken as exact
    joint           Σ (y - f(z))² / v + (x - z)ᵀ S⁻¹ (x - z)         over the true inputs z too
    marginal        -Σ log ∫ N(y; f(z), v) p(z | x) dz               see `sondage.models.marginal`

v is a row's output variance and S its input covariance. The weights' prior is normal, with mean 0 and a
diagonal precision, in which 0 means flat. Everything is in the network's own coordinates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.linalg.lapack import dposv

from sondage.axes import Array, Indices, Mask
from sondage.models.contract import Criterion, InputNoise, Network
from sondage.models.solver import Ending, invert, solve

TRUST = 1.2  # a joint step stands if it costs less than this times what it promised
MEMORY = 3  # earlier steps that `_extrapolate` draws on
PASSES = 40  # in the search for a row's true input


@dataclass(frozen=True, eq=False)
class Rows:
    """Measurements with their noise."""

    x: Array  # (n, d)
    y: Array  # (n,)
    y_variance: Array  # (n,); all the noise on y, declared and estimated. 0 means exact
    x_noise: InputNoise | None = None

    def take(self, rows: Indices | Mask) -> Self:
        noise = self.x_noise and replace(self.x_noise, sd=self.x_noise.sd[rows])
        return replace(self, x=self.x[rows], y=self.y[rows], y_variance=self.y_variance[rows], x_noise=noise)

    def floored(self) -> Array:
        """`y_variance`, with an exact row given just enough to divide by."""
        given = self.y_variance[self.y_variance > 0]
        least = 1e-10 * (given.min() if len(given) else float(self.y.var()) or 1.0)
        return np.maximum(self.y_variance, least)


@dataclass(frozen=True, eq=False)
class Fit:
    weights: Array  # (p,)
    covariance: Array  # (p, p); of the weights, linearised, prior included
    objective: float  # half the sum of squares, or minus the log likelihood; plus ½ Σ precision w²
    ending: Ending
    inputs: Array  # (n, d); the estimated true inputs


class Fitter(Protocol):
    def __call__(
        self, network: Network, start: Array, precision: Array, rows: Rows, *, steps: int = ...
    ) -> Fit: ...


def fitter(criterion: Criterion) -> Fitter:
    if criterion == "marginal":
        from sondage.models.marginal.criterion import marginal

        return marginal
    return joint if criterion == "joint" else least_squares


def least_squares(network: Network, start: Array, precision: Array, rows: Rows, *, steps: int = 200) -> Fit:
    return joint(network, start, precision, replace(rows, x_noise=None), steps=steps)


@np.errstate(all="ignore")  # a trial input may leave a formula's domain
def joint(
    network: Network, start: Array, precision: Array, rows: Rows, *, steps: int = 200, tolerance: float = 1e-9
) -> Fit:
    """Orthogonal distance regression: equation 14 of Seghouane and Fleury.

    Each true input touches one row only, so it is solved for at every trial of the weights, and the solver
    sees one residual a row: its signed distance to the surface.
    """
    problem = Distances(network, rows, 10 * tolerance)
    w = problem.approach(start, precision, min(steps, PASSES), tolerance)
    for _ in range(3):
        w, cost, ending, _ = solve(
            problem, w, precision, steps=steps, tolerance=tolerance, accelerate=rows.x_noise is None
        )
        distance, jacobian = problem(w)
        j = jacobian()
        if ending != "converged" or not problem.cross_over(w, distance):
            break
    curvature = j.T @ j + np.diag(precision)
    covariance = invert(curvature) if np.isfinite(curvature).all() else np.full_like(curvature, np.nan)
    return Fit(w, covariance, cost / 2, ending, problem.inputs)


def spread(noise: InputNoise, slope: Array) -> Array:
    """Each row's input covariance times its slope, shape (n, d)."""
    scaled = np.where(noise.sd > 0, slope, 0.0) * noise.sd  # an exact input may have an infinite slope
    return noise.sd * (scaled if noise.correlation is None else scaled @ noise.correlation)


class Distances:
    """The solver's problem for least squares and for the joint criterion."""

    def __init__(self, network: Network, rows: Rows, slack: float = 1e-11) -> None:
        self.network, self.rows, self.variance = network, rows, rows.floored()
        self.slack = slack  # how much of a row's squared distance a nearer point may still promise to save
        self.inputs = rows.x
        self.pull = np.zeros_like(rows.x)  # S⁻¹ (z - x), kept so that a singular S is never inverted

    def __call__(self, w: Array) -> tuple[Array, Callable[[], Array]]:
        rows = self.rows
        if rows.x_noise is None:
            sd = np.sqrt(self.variance)
            distance = (self.network.value(w, rows.x) - rows.y) / sd
            return distance, lambda: self.network.weight_jacobian(w, rows.x) / sd[:, None]
        z, pull, distance, sd = self._project(w, rows.x_noise)

        def jacobian() -> Array:
            self.inputs, self.pull = z, pull  # the step was accepted, so the next search starts from here
            return self.network.weight_jacobian(w, z) / sd[:, None]

        return distance, jacobian

    def approach(self, w: Array, precision: Array, steps: int, tolerance: float) -> Array:
        """Move the weights and the true inputs together by Gauss-Newton steps, for as long as that gains.

        Such a step costs a third of one of the solver's. From a fair start they leave it only to confirm.
        """
        x, y, v, noise = self.rows.x, self.rows.y, self.variance, self.rows.x_noise
        if noise is None:
            return w
        trial, z, pull, least = w, self.inputs, self.pull, np.inf
        past: list[tuple[Array, Array]] = []
        promised = np.inf  # by the tangent planes. Far from it, a row may have leapt into another valley
        for _ in range(steps):
            miss, slope = self._probe(trial, z, y, noise)
            shift = z - x
            cost = float(miss @ (miss / v) + np.vdot(pull, shift) + precision @ trial**2)
            if not cost < min(least, TRUST * promised):
                break
            w, self.inputs, self.pull = trial, z, pull
            if least - cost <= tolerance * cost:
                break
            j = self.network.weight_jacobian(w, z)
            total, planar = v + _dot(slope, spread(noise, slope)), miss + _dot(slope, shift)
            weighted = j.T / total
            curvature = weighted @ j
            curvature.flat[:: len(w) + 1] += precision + 1e-9 * curvature.diagonal()
            _, step, failed = dposv(curvature, weighted @ planar - precision * w)
            if failed:
                break
            left = planar - j @ step
            promised = float(left @ (left / total) + precision @ (w + step) ** 2)
            aim = (left / total)[:, None] * slope
            both = _extrapolate(past, np.concatenate([w + step, aim.ravel()]), (aim - pull) * noise.sd)
            trial, pull, least = both[: len(w)], both[len(w) :].reshape(x.shape), cost
            z = x + spread(noise, pull)
        return w

    def cross_over(self, w: Array, distance: Array) -> bool:
        """Near a crest or a trough a row may have settled on the farther flank. Move any that has."""
        if (noise := self.rows.x_noise) is None:
            return False
        mirrored = 2 * self.rows.x - self.inputs
        here, there = (self._probe(w, z, self.rows.y, noise)[1] for z in (self.inputs, mirrored))
        suspects = np.flatnonzero(_dot(there, spread(noise, here)) < 0)
        if not len(suspects):
            return False
        other = Distances(self.network, self.rows.take(suspects), 1e-5)  # enough to compare them
        other.inputs, other.pull = mirrored[suspects], -self.pull[suspects]
        other.variance = self.variance[suspects]
        z, pull, flank, _ = other._project(w, replace(noise, sd=noise.sd[suspects]))
        nearer = flank**2 < distance[suspects] ** 2 * (1 - 1e-4) - 1e-4
        self.inputs, self.pull = self.inputs.copy(), self.pull.copy()
        self.inputs[suspects[nearer]], self.pull[suspects[nearer]] = z[nearer], pull[nearer]
        return bool(nearer.any())

    def _project(self, w: Array, noise: InputNoise) -> tuple[Array, Array, Array, Array]:
        """Each row's nearest point on the surface, by Gauss-Newton steps whose length a secant corrects.

        A row drops out once its tangent plane promises no nearer point, so the later passes are cheap.
        """
        x, y, v = self.rows.x, self.rows.y, self.variance
        out = np.empty_like(x), np.empty_like(x), np.empty_like(y), np.empty_like(y)
        live: Indices = np.arange(len(y))
        z, pull = self.inputs, self.pull
        miss, slope = self._probe(w, z, y, noise)
        stride, penalty, last = np.ones(len(y)), np.zeros(len(y)), np.zeros_like(x)
        last_size, accepted = np.zeros(len(y)), np.zeros(len(y), bool)
        for passes_left in reversed(range(PASSES)):
            along, shift = spread(noise, slope), z - x
            total, away = v + _dot(slope, along), _dot(pull, shift)
            force = (miss + _dot(slope, shift)) / total
            move, turn = force[:, None] * along - shift, force[:, None] * slope - pull
            size, planar, cost = _dot(move, turn), force**2 * total, miss**2 / v + away
            far = size + (miss - force * v) ** 2 / total > self.slack * (1 + planar)
            distance = -np.copysign(np.sqrt(planar if passes_left else np.where(far, cost, planar)), force)
            for whole, part in zip(out, (z, pull, distance, np.sqrt(total)), strict=True):
                whole[live] = part
            if not (passes_left and far.any()):
                break
            bend = last_size - _dot(last, turn)
            secant = np.divide(stride * last_size, bend, out=2 * stride, where=bend > 0)
            stride = np.where(accepted, np.clip(secant, stride / 4, 2 * np.maximum(stride, 1)), stride)
            penalty = np.maximum(penalty, 2 * np.abs(force))
            last, last_size = move, size
            if not far.all():
                live = live[far]
                x, y, v, z, pull, miss, slope = (a[far] for a in (x, y, v, z, pull, miss, slope))
                stride, penalty, away, turn = (a[far] for a in (stride, penalty, away, turn))
                last, last_size, noise = last[far], last_size[far], replace(noise, sd=noise.sd[far])
            new_z, new_pull = z + stride[:, None] * last, pull + stride[:, None] * turn
            new_miss, new_slope = self._probe(w, new_z, y, noise)
            before, after = _merit(miss, v, penalty) + away, _merit(new_miss, v, penalty)
            accepted = after + _dot(new_pull, new_z - x) <= before * (1 + 1e-12)
            take = accepted[:, None]
            z, pull = np.where(take, new_z, z), np.where(take, new_pull, pull)
            miss, slope = np.where(accepted, new_miss, miss), np.where(take, new_slope, slope)
            stride = np.where(accepted, stride, stride / 3)
        return out

    def _probe(self, w: Array, z: Array, y: Array, noise: InputNoise) -> tuple[Array, Array]:
        value, slope = value_and_slope(self.network, w, z, noise)
        return y - value, slope


def value_and_slope(network: Network, w: Array, x: Array, noise: InputNoise) -> tuple[Array, Array]:
    """The value, and its slope in the noisy inputs. A network may offer both by a method of this name."""
    if hasattr(network, "value_and_slope"):
        value, slope = network.value_and_slope(w, x)
    else:
        value, slope = network.value(w, x), network.input_jacobian(w, x)
    slope = np.where(noise.sd > 0, slope, 0.0)
    if not np.isfinite(slope).all():  # at the edge of a formula's domain, as for √x at 0, a chord stands in
        for k in np.flatnonzero(~np.isfinite(slope).all(axis=0)):
            step = noise.sd * (np.arange(x.shape[1]) == k)
            up, down = ((network.value(w, x + s * step) - value) / (s * step[:, k]) for s in (0.01, -0.01))
            slope[:, k] = np.where(np.isfinite(slope[:, k]), slope[:, k], np.where(np.isfinite(up), up, down))
    return value, slope


def _extrapolate(past: list[tuple[Array, Array]], aim: Array, move: Array) -> Array:
    """Anderson's acceleration: the blend of the last few aims whose blended move is the shortest."""
    past[:] = [*past[-MEMORY:], (aim, move.ravel())]
    aims, moves = map(np.array, zip(*past, strict=True))
    _, shares, failed = dposv(moves @ moves.T, np.ones(len(past)))
    return aim if failed else shares @ aims / shares.sum()


def _merit(miss: Array, variance: Array, penalty: Array) -> Array:
    """miss² / variance, continued as a straight line, so that a row with an exact y can follow a curve."""
    within = np.minimum(np.abs(miss) / variance, penalty)
    return within * (2 * np.abs(miss) - within * variance)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)
