"""Learning an RBF network: centres by k-means, widths from their neighbours, then the weights.

What is not given is chosen by the evidence: the number of centres, the rule for the widths, how far the bumps
overlap and how much each factor counts in the distance.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple, TypeVar, cast

import numpy as np

from sondage.axes import Array, squared_distances
from sondage.errors import SondageError
from sondage.models.contract import Criterion, Data, Network
from sondage.models.parametric import NetworkModel, Scaled
from sondage.models.rbf.network import (
    SHAPES,
    RadialNetwork,
    Smoothed,
    k_means,
    neighbour_widths,
)
from sondage.models.residuals import moments
from sondage.models.training import State, Task, fit_network, refine, settle, whole_number

Learning = Literal["hybrid", "direct"]
T = TypeVar("T", "_Trial", State)

SAMPLE = 1500  # rows on which the choices are made
COUNTS = (3, 6, 12, 24, 48, 96, 192)
OVERLAPS = (1.0, 1.5, 2.2, 3.3, 5.0, 7.5)  # a width over the distance to the neighbours
RIDGES = np.logspace(-11, 3, 29)


@dataclass(frozen=True, eq=False, kw_only=True)
class RadialModel(NetworkModel):
    """Bumps and the doubt about their weights vanish far from the centres, where the least is known.

    So the covariance gains a term that is 0 within `radius` of a centre and rises to the response's variance.
    """

    network: Scaled
    centres: Array  # in `Axes.embed` coordinates
    radius: float  # the farthest that a run lies from every centre
    length: float

    def variance(self, x: Array) -> Array:
        return super().variance(x) + self._unexplored(self.network.axes.embed(x)) ** 2

    def covariance(self, a: Array, b: Array) -> Array:
        u, v = self.network.axes.embed(a), self.network.axes.embed(b)
        alike = np.exp(-0.5 * squared_distances(u, v) / self.length**2)
        return super().covariance(a, b) + self._unexplored(u)[:, None] * alike * self._unexplored(v)

    def _unexplored(self, u: Array) -> Array:
        beyond = np.maximum(np.sqrt(squared_distances(u, self.centres).min(axis=1)) - self.radius, 0)
        return -self.network.scale * np.expm1(-((beyond / self.length) ** 2))


@dataclass(frozen=True)
class Recipe:
    """What the user chose. None leaves a choice to the data."""

    centres: int | None
    width: float | Literal["shared", "neighbours"] | None
    neighbours: int
    shape: str
    learning: Learning
    stretch: bool


def fit_rbf(
    data: Data,
    criterion: Criterion = "least-squares",
    seed: int = 0,
    *,
    centres: int | None = None,
    width: float | Literal["shared", "neighbours"] | None = None,
    neighbours: int = 2,
    shape: str = "gaussian",
    learning: Learning = "hybrid",
    stretch: bool = True,
) -> RadialModel:
    """A number for `width` counts each factor's range as 2, and turns `stretch` off."""
    if shape not in SHAPES:
        raise SondageError(f"There is no shape {shape!r}. Use one of {', '.join(SHAPES)}.")
    if learning not in ("hybrid", "direct"):
        raise SondageError(f'There is no learning {learning!r}. Use "hybrid" or "direct".')
    fixed = isinstance(width, Real) and 0 < float(width) < np.inf
    if not fixed and width not in (None, "shared", "neighbours"):
        raise SondageError(f'width must be a positive number, "shared" or "neighbours", not {width!r}.')
    centres = None if centres is None else whole_number("centres", centres)
    recipe = Recipe(
        centres, width, whole_number("neighbours", neighbours), shape, learning, stretch and not fixed
    )
    model = fit_network(data, criterion, lambda task: _train(task, recipe, np.random.default_rng(seed)))

    assert isinstance(model.network, Scaled)
    network = _bumps(model.network.inner)
    middles, u = network.centres / network.stretch, data.axes.embed(data.x)
    gaps = (squared_distances(u[k : k + 4096], middles).min(axis=1).max() for k in range(0, len(u), 4096))
    length = min(float(np.median(network.widths) / network.stretch.max()), 1.0)
    return RadialModel(**vars(model), centres=middles, radius=float(max(gaps)) ** 0.5, length=length)


class _Trial(NamedTuple):
    evidence: float
    network: RadialNetwork
    ridge: float  # the weights' precision, given the noise's scale below
    noise: float  # the factor on the rows' variances


def _train(task: Task, recipe: Recipe, rng: np.random.Generator) -> State:
    part = task.sample(SAMPLE, rng)
    search = _Search(part, recipe, rng)
    state = search.run()  # direct learning keeps only its stretch
    if recipe.learning == "direct":
        state = search.direct()
    elif task.criterion == "marginal" and not isinstance(recipe.width, Real):
        state = search.reconsider(state)
        return state if part is task else refine(state, task, rounds=2)
    elif part is not task:
        state = search.settled(search.judge(search.enlarged(state)))
    if part is not task:
        state = settle(state, task, rounds=4, linear=recipe.learning == "hybrid")
    return refine(state, task)


class _Search:
    """The unsupervised choices, compared by the evidence of a ridge regression, which has a closed form."""

    def __init__(self, task: Task, recipe: Recipe, rng: np.random.Generator) -> None:
        self.task, self.recipe, self.rng = task, recipe, rng
        self.x, self.y = task.rows.x, task.rows.y
        self.variance = task.with_scatter(0.01).y_variance
        self.stretch = np.ones(self.x.shape[1])

    def run(self) -> State:
        best = self.over_counts()
        if self.recipe.stretch and self.x.shape[1] > 1:
            for _ in range(2):
                best = self.over_stretches(best)
                self.stretch = best.network.stretch
                best = max(best, self.over_counts(), key=_evidence)
        state = self.settled(best)
        if self.task.rows.x_noise:  # now that the slopes are known, so is each row's weight
            rows = self.task.with_scatter(state.scatter)
            self.variance = rows.y_variance + moments(state.network, state.weights, rows)[1]
            state = self.settled(max(self.judge(best.network), self.over_counts(), key=_evidence))
        return state

    def over_counts(self) -> _Trial:
        n = len(self.y)
        counts = [self.recipe.centres] if self.recipe.centres else sorted({min(c, n) for c in COUNTS})
        return _climb((self.over_widths(count) for count in counts), patience=2 if n > 100 else 9, gain=0.5)

    def over_widths(self, count: int) -> _Trial:
        centres, rule = k_means(self.x * self.stretch, count, self.rng), self.recipe.width
        own = neighbour_widths(centres, self.recipe.neighbours)
        network = RadialNetwork(centres, own, self.stretch, self.recipe.shape)
        if isinstance(rule, Real):
            return self.judge(replace(network, widths=np.full(len(own), float(rule))))
        widths = own if rule == "neighbours" else np.full(len(own), own.mean())
        best = _climb((self.judge(replace(network, widths=k * widths)) for k in _overlaps(count)), patience=1)
        if rule is None:
            other = replace(network, widths=own * best.network.widths[0] / own.mean())
            best = _climb([best, self.judge(other)], patience=1, gain=3)
        return best

    def over_stretches(self, best: _Trial) -> _Trial:
        for k in range(self.x.shape[1]):
            for factor in (0.6, 1.4):
                change, before = np.where(np.arange(self.x.shape[1]) == k, factor, 1.0), best
                for _ in range(4):
                    network = best.network
                    network = replace(
                        network, centres=network.centres * change, stretch=network.stretch * change
                    )
                    if (trial := self.judge(network)).evidence < best.evidence + 2:
                        break
                    best = trial
                if best is not before:
                    break
        return best

    def judge(self, network: RadialNetwork) -> _Trial:
        """The best evidence over the ridge and the noise's scale, with the constant taken out."""
        weight, phi = 1 / self.variance, network.bumps(self.x) @ Smoothed.of(network).mixing
        phi = (phi - weight @ phi / weight.sum()) * np.sqrt(weight)[:, None]
        y = (self.y - weight @ self.y / weight.sum()) * np.sqrt(weight)
        values, vectors = np.linalg.eigh(phi.T @ phi)
        values, ridges = values.clip(0), RIDGES[:, None] * weight.mean()
        misfit = np.maximum(
            y @ y - ((y @ phi @ vectors) ** 2 / (values + ridges)).sum(axis=1), 1e-12 * (y @ y)
        )
        noise = np.maximum(misfit / max(len(y) - 1, 1), 1e-12)
        evidence = -((len(y) - 1) * np.log(noise) + np.log1p(values / ridges).sum(axis=1)) / 2
        k = evidence.argmax()
        return _Trial(evidence[k], network, ridges[k, 0] / noise[k], noise[k])

    def settled(self, trial: _Trial) -> State:
        network = Smoothed.of(trial.network)
        groups = np.minimum(np.arange(network.mixing.shape[1] + 1), 1)
        precision = np.array([0.1, min(trial.ridge, 1e5)])[groups]
        scatter = max(trial.noise * float(np.median(self.variance)), 1e-9)
        state = State(network, np.zeros(len(groups)), groups, precision, scatter)
        return settle(state, self.task, linear=True)

    def direct(self) -> State:
        """Train centres and widths too. Units that can move are needed in far smaller numbers."""
        n, d = self.x.shape
        counts = [c for c in (1, 2, 3, 5, 8, 12, 18, 27) if c * (d + 2) <= min(max(n, d + 2), 300)] or [1]
        return _climb(map(self.moving, [self.recipe.centres] if self.recipe.centres else counts), patience=2)

    def moving(self, count: int) -> State:
        """The best of three starts: k-means on the inputs, and twice where the response stands out."""
        u, rule = self.x * self.stretch, self.recipe.width
        odds = np.abs(self.y - np.median(self.y)) + 1e-9
        states = []
        for k in range(3):
            rows = self.rng.choice(len(u), len(u), p=odds / odds.sum()) if k else slice(None)
            centres = k_means(u[rows], count, self.rng)
            widths = neighbour_widths(centres, self.recipe.neighbours)
            if rule not in (None, "neighbours"):
                widths = np.full(len(widths), widths.mean() if rule == "shared" else rule)
            network = RadialNetwork(centres, widths, self.stretch, self.recipe.shape, linear=False)
            groups = np.repeat(np.arange(4), [1, len(widths), centres.size, len(widths)])
            start = State(network, np.zeros(len(groups)), groups, np.array([0.1, 0.1, 1, 1])[groups], 0.01)
            states.append(settle(start, self.task, rounds=6))
        return max(states, key=_evidence)

    def enlarged(self, state: State) -> RadialNetwork:
        """The same widths on twice the centres, for what more rows or a better criterion can recover."""
        network = _bumps(state.network)
        if self.recipe.centres or len(network.widths) >= 160:
            return network
        centres = k_means(self.x * network.stretch, int(np.clip(2 * len(network.widths), 24, 160)), self.rng)
        nearest = squared_distances(centres, network.centres).argmin(axis=1)
        return replace(network, centres=centres, widths=network.widths[nearest])

    def reconsider(self, state: State) -> State:
        """Choose the width again, under the marginal criterion."""
        network = self.enlarged(state)
        trials = (self.judge(replace(network, widths=network.widths * k)) for k in (1.25, 1, 0.8, 0.64, 0.5))
        return _climb((refine(self.settled(trial), self.task) for trial in trials), patience=1)


def _bumps(network: Network) -> RadialNetwork:
    return network.bumps if isinstance(network, Smoothed) else cast(RadialNetwork, network)


def _overlaps(count: int) -> tuple[float, ...]:
    return (0.3, 0.45, 0.67, *OVERLAPS) if count <= 6 else (0.67, *OVERLAPS)


def _evidence(trial: _Trial | State) -> float:
    return trial.evidence


def _climb(trials: Iterable[T], patience: int, gain: float = 0.0) -> T:
    """The best trial, stopping after `patience` in a row that do not add `gain` to the evidence."""
    remaining = iter(trials)
    best, misses = next(remaining), 0
    for trial in remaining:
        best, misses = (trial, 0) if trial.evidence > best.evidence + gain else (best, misses + 1)
        if misses == patience:
            break
    return best
