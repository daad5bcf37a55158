"""Training an RBF network or a perceptron: weights, prior and scatter in turn, by MacKay's evidence updates.

The weights fall into groups that share a prior precision. All of it happens on `Axes.embed` coordinates and a
standardised response.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sondage.axes import Array, Indices, Mask
from sondage.errors import SondageError
from sondage.models.contract import Criterion, Data, InputNoise, LeftOut, Network
from sondage.models.criteria import Distances, Rows, fitter
from sondage.models.parametric import NetworkModel, Scaled
from sondage.models.residuals import (
    leave_out,
    linearise,
    misfit,
    moments,
    next_marginal_scatter,
    next_scatter,
    tangent_points,
)
from sondage.models.solver import solve, square_root

LEAST_SCATTER = 1e-9


@dataclass(frozen=True, eq=False)
class Task:
    """Runs made ready for training. `rows.y_variance` is the declared part alone."""

    rows: Rows
    share: Array  # (n,); how much of the scatter falls on each row
    criterion: Criterion
    centre: float
    scale: float

    @classmethod
    def of(cls, data: Data, criterion: Criterion) -> Self:
        axes, x = data.axes, data.axes.embed(data.x)
        centre = float(data.y.mean())
        scale = float(data.y.std()) if np.ptp(data.y) else abs(centre) or 1.0
        noise = None
        if data.x_noise and criterion != "least-squares":
            numeric, k = axes.numeric, int(axes.numeric.sum())
            sd, reading, correlation = np.zeros_like(x), np.zeros(x.shape[1], bool), None
            sd[:, :k] = (data.x_noise.sd * axes.unit_slope(data.x))[:, numeric]
            reading[:k] = data.x_noise.reading[numeric]
            if data.x_noise.correlation is not None:
                correlation = np.eye(x.shape[1])
                correlation[:k, :k] = data.x_noise.correlation[np.ix_(numeric, numeric)]
            noise = InputNoise(sd, reading, correlation)
        exact = data.y_sd == 0
        share = np.where(exact & ~exact.all(), 1e-3, 1.0)
        rows = Rows(x, (data.y - centre) / scale, (np.nan_to_num(data.y_sd) / scale) ** 2, noise)
        return cls(rows, share, criterion, centre, scale)

    def take(self, rows: Indices | Mask) -> Self:
        return replace(self, rows=self.rows.take(rows), share=self.share[rows])

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        n = len(self.share)
        return self if n <= most else self.take(rng.choice(n, most, replace=False))

    def with_scatter(self, scatter: float) -> Rows:
        return replace(self.rows, y_variance=self.rows.y_variance + self.share * scatter)


@dataclass(frozen=True, eq=False)
class State:
    """A network part way through its training."""

    network: Network
    weights: Array  # (p,)
    groups: Indices  # (p,)
    precision: Array  # (p,); the same within a group
    scatter: float
    evidence: float = -np.inf  # its logarithm, by Laplace's approximation
    root: Array | None = None  # of the weights' covariance
    inputs: Array | None = None

    def retuned(self, scatter: float) -> Self:
        """With each group's precision set by the number of weights in it that the data determine."""
        assert self.root is not None
        determined = np.bincount(self.groups, 1 - self.precision * (self.root**2).sum(axis=1)).clip(0)
        precision = (determined + 0.1) / (np.bincount(self.groups, self.weights**2) + 1e-5)
        return replace(
            self, precision=np.minimum(precision, 1e5)[self.groups], scatter=max(scatter, LEAST_SCATTER)
        )

    def moved(self, weights: Array, root: Array, objective: float) -> Self:
        occam = np.log(self.precision).sum() / 2 + np.linalg.slogdet(root)[1]
        return replace(self, weights=weights, root=root, evidence=float(occam - objective))


def settle(state: State, task: Task, *, rounds: int = 12, steps: int = 15, linear: bool = False) -> State:
    """Train by least squares. Input noise only lowers the weight of the rows where the network is steep."""
    network, damping = state.network, 1e-9 if linear else 0.01
    for left in reversed(range(rounds)):
        rows = task.with_scatter(state.scatter)
        if rows.x_noise:
            passed_on = moments(network, state.weights, rows)[1]
            rows = Rows(rows.x, rows.y, rows.y_variance + passed_on)
        weights, cost, _, _ = solve(
            Distances(network, rows),
            state.weights,
            state.precision,
            steps=1 if linear else steps,
            tolerance=1e-5,
            damping=damping * (1.0 if linear else float(np.mean(1 / rows.y_variance))),
            rescale=False,
            accelerate=not linear,
        )
        fit, before = linearise(network, weights, rows), state.evidence
        root = fit.root(state.precision)
        state = state.moved(weights, root, (cost + np.log(2 * np.pi * fit.variance).sum()) / 2)
        if not left or abs(state.evidence - before) < 0.01 + 1e-5 * len(rows.y):
            break
        state = state.retuned(next_scatter(state.scatter, task.share, fit, fit.leverage(root)))
    return state


def refine(state: State, task: Task, *, rounds: int = 3, steps: int = 30) -> State:
    """Go on from `settle` under the task's own criterion."""
    if task.criterion == "least-squares":
        return state
    network = state.network
    for left in reversed(range(rounds)):
        rows = task.with_scatter(state.scatter)
        fit = fitter(task.criterion)(network, state.weights, state.precision, rows, steps=steps)
        if not left and task.criterion == "marginal" and not getattr(network, "linear", False):
            # The covariance must belong to these very weights: its loosest directions turn as they move.
            fit = fitter("marginal")(network, fit.weights, state.precision, rows, steps=0)
        if not np.isfinite(fit.objective):
            break
        root = square_root(fit.covariance)
        state = replace(state.moved(fit.weights, root, fit.objective), inputs=fit.inputs)
        if not left or task.criterion == "joint":  # it is no likelihood, so it cannot tune prior or scatter
            break
        seen = linearise(network, fit.weights, rows)
        leverage = seen.leverage(seen.root(state.precision))
        state = state.retuned(
            next_marginal_scatter(state.scatter, task.share, seen, leverage, network, fit.weights, rows)
        )
    return state


def fit_network(data: Data, criterion: Criterion, train: Callable[[Task], State]) -> NetworkModel:
    """Train on the runs in a fixed order, and once more without any that are grossly wrong."""
    order = np.lexsort((data.y, *data.x.T))
    model = _fit_rows(data, order, criterion, train)
    miss, flagged = np.abs(data.y - model.left_out.mean), model.left_out.outliers
    usual = np.delete(data.y, flagged).std()
    gross = flagged[(miss[flagged] > usual) & (data.y_sd[flagged] != 0)]
    if not len(gross):
        return model
    model = _fit_rows(data, order[~np.isin(order, gross)], criterion, train)
    return replace(
        model, left_out=replace(model.left_out, outliers=np.union1d(gross, model.left_out.outliers))
    )


def _fit_rows(
    data: Data, used: Indices, criterion: Criterion, train: Callable[[Task], State]
) -> NetworkModel:
    task = Task.of(data.take(used), criterion)
    state, axes = train(task), data.axes
    assert state.root is not None
    rows, inputs = task.with_scatter(state.scatter), data.x.copy()
    if state.inputs is not None and data.x_noise:
        unit = axes.to_unit(data.x[used])
        unit[:, axes.numeric] = state.inputs[:, : axes.numeric.sum()]
        inputs[used] = np.where(data.x_noise.sd[used] > 0, axes.from_unit(unit), data.x[used])
    at = None if state.inputs is None else tangent_points(criterion, state.inputs)
    fit = linearise(state.network, state.weights, rows, at)
    root, declared = fit.root(state.precision), fit.variance - task.share * state.scatter
    inner = leave_out(rows.y, fit, root, declared)

    network = Scaled(state.network, axes, task.centre, task.scale)
    excess = state.scatter * task.scale**2
    mean, variance = np.empty(len(data.y)), np.empty(len(data.y))
    mean[used], variance[used] = task.centre + task.scale * inner.mean, task.scale**2 * inner.variance
    if len(rest := np.setdiff1d(np.arange(len(data.y)), used)):
        doubt = ((network.weight_jacobian(state.weights, data.x[rest]) @ state.root) ** 2).sum(axis=1)
        mean[rest] = network.value(state.weights, data.x[rest])
        variance[rest] = doubt + excess + np.nan_to_num(data.y_sd[rest]) ** 2
    return NetworkModel(
        network=network,
        weights=state.weights,
        root=state.root,
        precision=state.precision,
        inputs=inputs,
        left_out=LeftOut(mean, variance, np.sort(used[inner.outliers])),
        excess=excess,
        exact=bool((data.y_sd == 0).all()),
        misfit=task.scale**2 * misfit(fit, root, declared),
    )


def whole_number(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise SondageError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)
