"""The three criteria for fitting a network's weights, which share one signature and one result.

    least-squares   Σ (y - f(x))² / v                                the inputs are taken as exact
    joint           Σ (y - f(z))² / v + (x - z)ᵀ S⁻¹ (x - z)         over the true inputs z too
    marginal        -Σ log ∫ N(y; f(z), v) p(z | x) dz               see `sondage.models.marginal`

v is a row's output variance and S its input covariance. The weights' prior is normal, with mean 0 and a
diagonal precision, in which 0 means flat. Everything is in the network's own coordinates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from sondage.axes import Array, Indices, Mask
from sondage.models.contract import Criterion, InputNoise, Network
from sondage.models.solver import Ending, invert, solve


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
        from sondage.models.marginal import marginal

        return marginal
    return joint if criterion == "joint" else least_squares


def least_squares(network: Network, start: Array, precision: Array, rows: Rows, *, steps: int = 200) -> Fit:
    return joint(network, start, precision, replace(rows, x_noise=None), steps=steps)


def joint(network: Network, start: Array, precision: Array, rows: Rows, *, steps: int = 200) -> Fit:
    """Orthogonal distance regression: equation 14 of Seghouane and Fleury.

    Each true input touches one row only, so it is solved for at every trial of the weights, and the solver
    sees one residual a row: its signed distance to the surface.
    """
    problem = Distances(network, rows)
    w, cost, ending, _ = solve(problem, start, precision, steps=steps, accelerate=rows.x_noise is None)
    j = problem(w)[1]()
    curvature = j.T @ j + np.diag(precision)
    covariance = invert(curvature) if np.isfinite(curvature).all() else np.full_like(curvature, np.nan)
    return Fit(w, covariance, cost / 2, ending, problem.inputs)


def spread(noise: InputNoise, slope: Array) -> Array:
    """Each row's input covariance times its slope, shape (n, d)."""
    scaled = np.where(noise.sd > 0, slope, 0.0) * noise.sd  # an exact input may have an infinite slope
    return noise.sd * (scaled if noise.correlation is None else scaled @ noise.correlation)


class Tangent(NamedTuple):
    """The rows as seen from the surface's tangent planes at given true inputs."""

    residual: Array  # (n,); y less the plane's height at the recorded x
    passed_on: Array  # (n,); the variance that input noise adds to that residual
    jacobian: Array  # (n, p)


def tangent(network: Network, w: Array, rows: Rows, z: Array) -> Tangent:
    residual, passed_on = rows.y - network.value(w, z), np.zeros(len(z))
    if rows.x_noise:
        slope = np.where(rows.x_noise.sd > 0, network.input_jacobian(w, z), 0.0)
        residual = residual + (slope * (z - rows.x)).sum(axis=1)
        passed_on = (slope * spread(rows.x_noise, slope)).sum(axis=1)
    return Tangent(residual, passed_on, network.weight_jacobian(w, z))


class Distances:
    """The solver's problem for least squares and for the joint criterion."""

    def __init__(self, network: Network, rows: Rows) -> None:
        self.network, self.rows, self.variance = network, rows, rows.floored()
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

    def _project(self, w: Array, noise: InputNoise) -> tuple[Array, Array, Array, Array]:
        """Each row's nearest point on the surface, by Gauss-Newton steps that shrink when they overshoot."""
        x, y, v = self.rows.x, self.rows.y, self.variance
        z, pull = self.inputs.copy(), self.pull.copy()
        miss, slope = y - self.network.value(w, z), np.empty_like(z)
        stride, total, distance = np.ones(len(y)), np.empty(len(y)), np.empty(len(y))
        live = np.arange(len(y))
        for _ in range(30):
            part = replace(noise, sd=noise.sd[live])
            slope = np.where(part.sd > 0, self.network.input_jacobian(w, z[live]), 0.0)
            along, shift = spread(part, slope), z[live] - x[live]
            total[live] = v[live] + _dot(slope, along)
            force = (miss[live] + _dot(slope, shift)) / total[live]
            distance[live] = -force * np.sqrt(total[live])
            cost = miss[live] ** 2 / v[live] + _dot(pull[live], shift)
            move, turn = force[:, None] * along - shift, force[:, None] * slope - pull[live]
            far = cost - distance[live] ** 2 > 1e-10 * (1 + cost)
            if not far.any():
                break
            live, move, turn = live[far], move[far], turn[far]
            z[live] += stride[live, None] * move
            pull[live] += stride[live, None] * turn
            miss[live] = y[live] - self.network.value(w, z[live])
        return z, pull, distance, np.sqrt(total)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)
