"""The marginal criterion, which integrates the true inputs out.

    -Σ log ∫ N(y; f(z), v) p(z | x) dz  +  ½ Σ precision w²

`inputs` gives p(z | x) and `nodes` the integral. The nodes are laid for the current weights
and held while quasi-Newton steps, which start from the Fisher information, move those; then they are laid
again, until the weights stay put. A network with `linear = True` has its features evaluated once a round.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Network
from sondage.models.criteria import Fit, Rows, least_squares
from sondage.models.marginal.inputs import Function, drifts, true_inputs
from sondage.models.marginal.nodes import Nodes, place
from sondage.models.solver import Ending, invert

Cost = Callable[[Array], tuple[float, Callable[[], Array]]]  # a value, and its gradient on demand

KEPT = 60_000_000  # the most entries of a Jacobian that are kept in memory
ROUND = 30  # steps between layings of the nodes


@np.errstate(all="ignore")  # a trial step may overflow, and is then refused
def marginal(network: Network, start: Array, precision: Array, rows: Rows, *, steps: int = 200) -> Fit:
    if (noise := rows.x_noise) is None or not noise.sd.any():
        return least_squares(network, start, precision, rows, steps=steps)
    inputs, w = true_inputs(rows.x, noise), np.array(start, dtype=float)
    ending: Ending = "out of steps"
    for _ in range(2 + steps // ROUND):
        nodes = place(inputs, partial(network.value, w), partial(network.input_jacobian, w))
        problem = Likelihood(network, w, precision, nodes, rows)
        curvature = problem.information(w) + np.diag(precision)
        if not np.isfinite(curvature).all():
            return Fit(w, np.full_like(curvature, np.nan), np.inf, "not finite", rows.x)
        covariance, before = invert(curvature), w
        w, cost = descend(problem, w, covariance, min(steps, ROUND))
        if (w - before) @ curvature @ (w - before) < 0.01 * len(w):  # a tenth of a standard error each
            ending = "converged"
            break
    if noise.reading[inputs.columns].any():
        drift = drifts(inputs, noise, partial(network.input_jacobian, w))
        sway = covariance @ problem.information(w, drift)
        covariance = covariance + sway @ sway.T
    return Fit(w, covariance, cost, ending, nodes.inputs(problem.values(w), rows.y, problem.variance))


@np.errstate(all="ignore")
def log_likelihood(network: Network, weights: Array, rows: Rows) -> Array:
    """Each row's log likelihood, shape (n,)."""
    value, slope = partial(network.value, weights), partial(network.input_jacobian, weights)
    variance = rows.floored()
    if rows.x_noise is None or not rows.x_noise.sd.any():
        return -((rows.y - value(rows.x)) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
    nodes = place(true_inputs(rows.x, rows.x_noise), value, slope)
    return nodes.weigh(nodes.evaluate(value), rows.y, variance)[0]


class Likelihood:
    """The criterion on fixed nodes."""

    def __init__(self, network: Network, w: Array, precision: Array, nodes: Nodes, rows: Rows) -> None:
        self.network, self.precision, self.nodes = network, precision, nodes
        self.y, self.variance = rows.y, rows.floored()
        self.features = None
        if getattr(network, "linear", False) and nodes.share.size * len(w) <= KEPT:
            self.features = nodes.evaluate(partial(network.weight_jacobian, w))

    def __call__(self, w: Array) -> tuple[float, Callable[[], Array]]:
        log_likelihood, _, pull = self.nodes.weigh(self.values(w), self.y, self.variance)

        def gradient() -> Array:
            parts = (np.tensordot(pull[rows], self.jacobian(w, rows), 2) for rows in self.nodes.blocks())
            return self.precision * w - sum(parts)

        return float(self.precision @ w**2 / 2 - log_likelihood.sum()), gradient

    def values(self, w: Array) -> Array:
        if self.features is None:
            return self.nodes.evaluate(partial(self.network.value, w))
        return np.tensordot(self.features, w, 1)

    def jacobian(self, w: Array, rows: slice) -> Array:
        if self.features is None:
            return self.nodes.take(rows).evaluate(partial(self.network.weight_jacobian, w))
        return self.features[rows]

    def information(self, w: Array, other: Function | None = None) -> Array:
        """The rows' Fisher information on the weights, or between them and `other` changes in the value."""
        f, total = self.values(w), np.zeros(())
        for rows in self.nodes.blocks():
            nodes = self.nodes.take(rows)
            root = nodes.information(f[rows], self.variance[rows])
            scores = (root @ self.jacobian(w, rows)).reshape(-1, len(w))
            others = scores if other is None else (root @ nodes.evaluate(other)).reshape(len(scores), -1)
            total = total + scores.T @ others
        return total


def descend(cost: Cost, w: Array, covariance: Array, steps: int, gain: float = 1e-3) -> tuple[Array, float]:
    """BFGS from a guess at the inverse curvature, until a step promises less than `gain`."""
    value, pending = cost(w)
    gradient, inverse = pending(), covariance.copy()
    for _ in range(steps):
        step = -inverse @ gradient
        if not -gradient @ step > gain:
            break
        for _ in range(20):
            trial, pending = cost(w + step)
            if trial <= value + 1e-4 * gradient @ step:
                break
            step *= 0.3
        else:
            break
        change = pending() - gradient
        w, value, gradient = w + step, trial, gradient + change
        if (bend := step @ change) > 0:
            turned = inverse @ change
            half = np.outer((bend + change @ turned) / (2 * bend) * step - turned, step / bend)
            inverse += half + half.T
    return w, value
