"""Perceptrons with one hidden layer of h units and a linear skip.

    f(x) = a(x W + b) · v + x · s + c

The weights are laid out as W (d rows of h), b (h), v (h), s (d) and c.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.models.contract import Criterion, Data
from sondage.models.parametric import NetworkModel
from sondage.models.training import State, Task, fit_network, refine, settle, whole_number

SIZES = (2, 4, 8, 12, 20)  # that cross-validation tries
FOLDS = 4
SAMPLE = 1000  # rows on which sizes and starts are compared

# Each activation, and its derivative given its value.
ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "tanh": (np.tanh, lambda a: 1 - a * a),
    "softplus": (lambda t: np.logaddexp(0, t), lambda a: -np.expm1(-a)),
}


@dataclass(frozen=True)
class Perceptron:
    hidden: int
    activation: str = "tanh"

    def layers(self, w: Array) -> tuple[Array, Array, Array, Array, Array]:
        """(W, b, v, s, c)."""
        h = self.hidden
        end = (len(w) - 2 * h - 1) // (h + 1) * h
        return w[:end].reshape(-1, h), w[end : end + h], w[end + h : end + 2 * h], w[end + 2 * h : -1], w[-1]

    def value(self, w: Array, x: Array) -> Array:
        into, bias, out, skip, constant = self.layers(w)
        return ACTIVATIONS[self.activation][0](x @ into + bias) @ out + x @ skip + constant

    def value_and_slope(self, w: Array, x: Array) -> tuple[Array, Array]:
        into, _, out, skip, constant = self.layers(w)
        units, gain = self._units(w, x)
        return units @ out + x @ skip + constant, gain @ into.T + skip

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self.value_and_slope(w, x)[1]

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        units, gain = self._units(w, x)
        into = np.einsum("md,mh->mdh", x, gain).reshape(len(x), x.shape[1] * self.hidden)
        return np.concatenate([into, gain, units, x, np.ones((len(x), 1))], axis=1)

    def _units(self, w: Array, x: Array) -> tuple[Array, Array]:
        """Each unit's output, and the value's derivative in that unit's input."""
        into, bias, out, _, _ = self.layers(w)
        activation, derivative = ACTIVATIONS[self.activation]
        units = activation(x @ into + bias)
        return units, derivative(units) * out


def fit_perceptron(
    data: Data,
    criterion: Criterion = "least-squares",
    seed: int = 0,
    *,
    hidden: int | None = None,
    activation: str = "tanh",
    starts: int = 3,
    rounds: int = 12,
) -> NetworkModel:
    """Train from several `starts` and keep the one with the best evidence.

    With no `hidden` size, cross-validation chooses it. With one start, each seed gives a different network,
    as the members of a committee need. A round is up to 15 steps and one update of the prior and the noise.
    """
    if activation not in ACTIVATIONS:
        raise SondageError(f"There is no activation {activation!r}. Use {' or '.join(ACTIVATIONS)}.")
    starts, rounds = whole_number("starts", starts), whole_number("rounds", rounds)
    size = choose_hidden(data, seed, activation) if hidden is None else whole_number("hidden", hidden)
    network = Perceptron(size, activation)

    def train(task: Task) -> State:
        rng = np.random.default_rng(seed)
        part = task.sample(SAMPLE, rng)
        tried = (settle(_start(network, part, seed + k, rng), part, rounds=rounds) for k in range(starts))
        best = max(tried, key=lambda state: state.evidence)
        return refine(best if part is task else settle(best, task, rounds=min(rounds, 4)), task)

    return fit_network(data, criterion, train)


def choose_hidden(data: Data, seed: int = 0, activation: str = "tanh") -> int:
    """The hidden size with the least cross-validated error. Two sizes that gain nothing end the search."""
    rng = np.random.default_rng(seed)
    task = Task.of(data.take(np.lexsort((data.y, *data.x.T))), "least-squares").sample(SAMPLE, rng)
    n = len(task.share)
    if n < 2 * FOLDS:
        return SIZES[0]
    fold = rng.permutation(n) % FOLDS
    best, least = 0, np.inf
    for index, size in enumerate(SIZES):
        network, error = Perceptron(size, activation), 0.0
        for k in range(FOLDS if n < SAMPLE / 2 else 1):  # with many rows one split is enough
            seen, held = task.take(fold != k), task.rows.take(fold == k)
            weights = settle(_start(network, seen, k, rng), seen, rounds=6).weights
            error += float(((network.value(weights, held.x) - held.y) ** 2).sum())
            if error > least:
                break
        if error < 0.95 * least:
            best, least = index, error
        elif index >= best + 2:
            break
    return SIZES[best] if len(data.y) < 2 * n else max(SIZES[best], 12)  # the other rows support more


def _start(network: Perceptron, task: Task, turn: int, rng: np.random.Generator) -> State:
    """Each unit is centred on a random run. Gentle and steep units take turns."""
    x, h = task.rows.x, network.hidden
    d, steepness = x.shape[1], 2.5 if turn % 2 else 1.0
    into = rng.normal(0, steepness / np.sqrt(d), (d, h))
    bias = -(x[rng.integers(len(x), size=h)] * into.T).sum(axis=1)
    weights = np.concatenate([into.ravel(), bias, rng.normal(0, 0.3, h), np.zeros(d + 1)])
    groups = np.repeat(np.arange(d + 3), [h] * (d + 2) + [d + 1])
    precision = np.array([0.5 * d / steepness**2] * d + [0.3, 0.5, 1.0])
    return State(network, weights, groups, precision[groups], scatter=1 / 300)
