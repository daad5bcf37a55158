"""What a fit's residuals say: the scatter beyond the declared noise, leave-one-out errors and outliers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sondage.axes import Array, Indices
from sondage.models.contract import Criterion, LeftOut, Network
from sondage.models.criteria import Rows, spread, value_and_slope
from sondage.models.solver import inverse_root

FALSE_ALARMS = 0.005  # the chance that a table of normal noise has a row flagged


class Linearised(NamedTuple):
    """A fit seen as weighted least squares."""

    residual: Array  # (n,)
    variance: Array  # (n,); the input noise that reaches y is included
    jacobian: Array  # (n, p); divided by each row's sd

    def root(self, precision: Array) -> Array:
        """A square root of the weights' covariance."""
        return inverse_root(self.jacobian.T @ self.jacobian + np.diag(precision))

    def leverage(self, root: Array) -> Array:
        whitened = self.jacobian @ root
        return np.minimum(np.einsum("ij,ij->i", whitened, whitened), 1 - 1e-8)


def linearise(network: Network, w: Array, rows: Rows, inputs: Array | None = None) -> Linearised:
    """Use the tangent planes at the estimated true `inputs` or, with none, the moments around each x."""
    at = rows.x if inputs is None else inputs
    if rows.x_noise is None:
        mean, passed_on = network.value(w, at), np.zeros(len(at))
    elif inputs is None:
        mean, passed_on = moments(network, w, rows)
    else:
        value, slope = value_and_slope(network, w, at, rows.x_noise)
        mean = value + (slope * (rows.x - at)).sum(axis=1)
        passed_on = (slope * spread(rows.x_noise, slope)).sum(axis=1)
    variance = rows.floored() + passed_on
    return Linearised(rows.y - mean, variance, network.weight_jacobian(w, at) / np.sqrt(variance)[:, None])


def moments(network: Network, w: Array, rows: Rows) -> tuple[Array, Array]:
    """The mean and variance of the value under the input noise, from two points along each of its axes."""
    middle = network.value(w, rows.x)
    mean, variance = middle.copy(), np.zeros(len(middle))
    if noise := rows.x_noise:
        axes = np.eye(rows.x.shape[1])[noise.sd.any(axis=0)]
        if noise.correlation is not None:
            values, vectors = np.linalg.eigh(noise.correlation)
            axes = (vectors * np.sqrt(values.clip(0))).T
        for axis in axes:
            up, down = (network.value(w, rows.x + s * 3**0.5 * axis * noise.sd) - middle for s in (1, -1))
            # Where one side lies outside a formula's domain, the other side's slope stands in.
            up, down = np.where(np.isfinite(up), up, -down), np.where(np.isfinite(down), down, -up)
            mean += np.nan_to_num(up + down) / 6
            variance += np.nan_to_num((up - down) ** 2 / 12 + (up + down) ** 2 / 18)
    return mean, variance


def next_scatter(scatter: float, share: Array, fit: Linearised, leverage: Array) -> float:
    """One scoring step of restricted maximum likelihood. Row i's variance holds `share[i] * scatter`.

    With no other noise it gives the sum of squares over the degrees of freedom.
    """
    weight = share / fit.variance
    free = (1 - leverage) * max(1.0, 0.5 / (1 - leverage).sum())
    step = weight @ (fit.residual**2 / fit.variance - free) / (weight**2 @ free)
    return float(np.clip(scatter + step, scatter / 8, max(3 * scatter, 0.03 * fit.variance.min())))


def next_marginal_scatter(
    scatter: float, share: Array, fit: Linearised, leverage: Array, network: Network, w: Array, rows: Rows
) -> float:
    """The same under the marginal criterion: the top of a parabola through three likelihoods."""
    from sondage.models.marginal.criterion import log_likelihood

    def height(trial: float) -> float:
        change = share * (trial - scatter)
        likelihood = log_likelihood(network, w, replace(rows, y_variance=rows.y_variance + change))
        return float(likelihood.sum() + leverage @ np.log(fit.variance + change) / 2)

    low, middle, high = (height(scatter * factor) for factor in (1 / 3, 1, 3))
    bend = 2 * middle - low - high
    power = (high - low) / (2 * bend) if bend > 0 else 2 * np.sign(high - low)
    return scatter * 3 ** float(np.clip(np.nan_to_num(power), -2, 1.5))


def tangent_points(criterion: Criterion, inputs: Array) -> Array | None:
    """What to pass to `linearise`. The marginal criterion's mean input may lie between two likely ones."""
    return inputs if criterion == "joint" else None


def leave_out(y: Array, fit: Linearised, root: Array, declared: Array) -> LeftOut:
    """Leave-one-out predictions from the leverages. `declared` is the part of the variance that was given."""
    free = 1 - fit.leverage(root)
    least = np.maximum(declared, 1e-16 * np.mean(y**2)) / fit.variance
    outliers = _outliers(fit.residual / np.sqrt(fit.variance), fit.jacobian @ root, least)
    return LeftOut(y - fit.residual / free, fit.variance / free, outliers)


def misfit(fit: Linearised, root: Array, declared: Array) -> float:
    """The share of the left-out errors, beyond the declared noise, that is taken for the network's own.

    The weights' covariance assumes that the network can match the response, and calls the rest noise. With
    few rows for each weight the two cannot be told apart, so the share grows with the mean leverage.
    """
    leverage = fit.leverage(root)
    misses = fit.residual / np.maximum(1 - leverage, 0.02)  # nearer to 1, the linearisation overshoots
    return min(2 * float(leverage.mean()), 1.0) * max(float(np.mean(misses**2 - declared)), 0.0)


def _outliers(r: Array, u: Array, least: Array) -> Indices:
    """Rosner's test: delete the worst row again and again, so that one outlier cannot hide another.

    r holds the standardised residuals, and u uᵀ is the hat matrix. Deleting a row updates both exactly. No
    row's variance is taken to be below `least`.
    """
    from scipy.special import stdtrit

    n, count = len(r), 0
    deleted: list[int] = []
    leverage = np.einsum("ij,ij->i", u, u)
    earlier = np.empty((n, 0))  # the hat matrix gains earlier earlierᵀ
    for k in range(1, min(max(n // 8, 1), 20) + 1):
        free = np.maximum(1 - leverage, 1e-8)
        free[deleted] = np.inf
        i = int(np.argmax(r**2 / free))
        deleted.append(i)
        worst, column = r[i] ** 2 / free[i], (u @ u[i] + earlier @ earlier[i]) / np.sqrt(free[i])
        r, leverage = r + column * r[i] / np.sqrt(free[i]), leverage + column**2
        earlier = np.column_stack([earlier, column])
        r[deleted] = leverage[deleted] = 0
        if (dof := n - k - leverage.sum()) < 2:
            break
        if worst > stdtrit(dof, FALSE_ALARMS / (2 * n)) ** 2 * max(r @ r / dof, least[i]):
            count = k
    return np.sort(np.array(deleted[:count], dtype=np.intp))
