"""Levenberg-Marquardt, for every fit here that is a sum of squares.

It minimises |r(w)|² + Σ precision w². A problem maps the weights to its residuals r, shape (n,), and to a
function that gives their Jacobian, shape (n, p), which is called only for steps that are accepted.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from sondage.axes import Array

Problem = Callable[[Array], tuple[Array, Callable[[], Array]]]
Ending = Literal["converged", "out of steps", "not finite"]

PROBE = 0.1  # the share of a step at which the residuals' curvature is probed
RETRIES = 60  # refused steps in a row, after which the damping has left no step to take


class Solution(NamedTuple):
    weights: Array
    cost: float
    ending: Ending
    damping: float  # to resume with


@np.errstate(all="ignore")  # a trial step may overflow, and is then refused
def solve(
    problem: Problem,
    start: Array,
    precision: Array,
    *,
    steps: int = 200,
    tolerance: float = 1e-12,
    damping: float = 1e-3,
    rescale: bool = True,
    accelerate: bool = True,
) -> Solution:
    """Step until the cost falls by less than `tolerance` of itself.

    With `rescale` each weight is damped in proportion to its own curvature, so that its units do not matter.
    With `accelerate` steps bend along narrow valleys (geodesic acceleration), for one more evaluation each.
    """
    w = np.array(start, dtype=float)
    residuals, jacobian = problem(w)
    cost = float(residuals @ residuals + precision @ w**2)
    scale = np.zeros(len(w)) if rescale else np.ones(len(w))
    for _ in range(steps):
        j = jacobian()
        curvature, gradient = j.T @ j, residuals @ j + precision * w
        if not np.isfinite(cost + curvature.trace()):
            return Solution(w, cost, "not finite", damping)
        if rescale:
            # A fading memory keeps a weight whose effect has just vanished from running away.
            scale = np.maximum(scale / 4, curvature.diagonal() + precision)
            scale[scale == 0] = 1.0
        for _ in range(RETRIES):
            damped = curvature.copy()
            damped.flat[:: len(w) + 1] += precision + damping * scale
            factor, failed = dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                step = -dpotrs(factor, gradient, lower=True)[0]
                promised = -float(gradient @ step)
                if accelerate:
                    bend = ((problem(w + PROBE * step)[0] - residuals) / PROBE - j @ step) * (2 / PROBE)
                    turn = -dpotrs(factor, bend @ j, lower=True)[0]
                    if scale @ turn**2 < 0.5 * scale @ step**2:
                        step = step + turn / 2
                trial, trial_jacobian = problem(w + step)
                trial_cost = float(trial @ trial + precision @ (w + step) ** 2)
                if trial_cost < cost:
                    break
                if promised <= tolerance * cost:
                    return Solution(w, cost, "converged", damping)
            damping *= 3
        else:
            return Solution(w, cost, "converged", damping)
        gain = cost - trial_cost
        w, residuals, jacobian, cost = w + step, trial, trial_jacobian, trial_cost
        damping = max(damping / 4, 1e-15)
        if max(gain, promised) <= tolerance * cost:
            return Solution(w, cost, "converged", damping)
    return Solution(w, cost, "out of steps", damping)


def invert(curvature: Array) -> Array:
    """The inverse of a positive semi-definite matrix. A direction without curvature gets a huge variance."""
    root = inverse_root(curvature)
    return root @ root.T


def inverse_root(curvature: Array) -> Array:
    """A square matrix whose product with its own transpose is `invert(curvature)`."""
    size = np.sqrt(curvature.diagonal())
    size = np.where(size > 0, size, 1.0)
    scaled = curvature / np.outer(size, size)
    factor, failed = dpotrf(scaled)
    if not failed and factor.diagonal().min() > 1e-7:
        return dtrtri(factor)[0] / size[:, None]
    values, vectors = np.linalg.eigh(scaled)
    return vectors / np.sqrt(np.maximum(values, 1e-14)) / size[:, None]


def square_root(covariance: Array) -> Array:
    return np.linalg.inv(inverse_root(covariance)).T.astype(float)
