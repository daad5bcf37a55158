"""Where runs fail, and the points that are left for a strategy once those places are avoided.

The chance of success comes from Gaussian-process classifiers (Laplace's approximation; Rasmussen and
Williams, algorithms 3.1 and 3.2), averaged by their evidence. One of them says that failures strike at
random, and it prevails until the failures show a pattern.
"""

from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit, softmax

from sondage.axes import Array, Mask, squared_distances
from sondage.design.situation import Situation
from sondage.space import points
from sondage.space.space import SMALL

RUNS = 150  # failures, and successes, that the classifiers see at most
WARY = 0.75  # a point is avoided below this share of the chance that the successful runs had

Kernel = Callable[[Array, Array], Array]
_classifiers: WeakKeyDictionary[Situation, Callable[[Array], Array]] = WeakKeyDictionary()


def success(situation: Situation, x: Array) -> Array:
    """The chance that a run at each row of x succeeds. Until runs have ended both ways, it is taken as 1."""
    if not len(situation.failed) or not len(situation.measured) or not len(x):
        return np.ones(len(x))
    if situation not in _classifiers:
        _classifiers[situation] = _learn(situation)
    return np.concatenate([_classifiers[situation](x[at : at + 2048]) for at in range(0, len(x), 2048)])


def promising(situation: Situation, x: Array) -> Mask:
    """Whether each row is worth trying. The bar is relative, so random failures close off nothing."""
    if not len(situation.failed) or not len(situation.measured):
        return np.ones(len(x), bool)
    return success(situation, x) >= WARY * np.median(success(situation, _spaced(situation.measured, RUNS)))


def taken(situation: Situation) -> Array:
    """The settings of every done, pending and failed run."""
    return np.vstack([situation.measured, situation.pending, situation.failed])


def untried(situation: Situation, x: Array) -> Array:
    """The distinct rows of x that are neither taken nor likely to fail."""
    x = points.distinct(x)
    x = x[points.locate(x, taken(situation)) < 0]
    return x[promising(situation, x)]


def choices(situation: Situation, n: int) -> Array:
    """About n untried runs to choose among, or all those of a small finite space. Empty when none is left."""
    space, rng = situation.space, situation.rng
    if space.finite is not None:
        left = untried(situation, space.finite)
        return left[rng.permutation(len(left))[: max(n, SMALL)]]
    left = untried(situation, space.pool(n, rng))
    return left if 2 * len(left) >= n else untried(situation, np.vstack([left, space.pool(8 * n, rng)]))[:n]


def region(situation: Situation, n: int) -> Array:
    """Up to n evenly spread points over which to judge a model, less those where runs are likely to fail."""
    space, rng = situation.space, situation.rng
    x = space.finite if space.finite is not None and len(space.finite) <= n else space.sample(n, rng)
    kept = x[promising(situation, x)]
    return kept if len(kept) else _spaced(situation.measured, n)


def _spaced(x: Array, n: int) -> Array:
    return x[:: max(1, -(-len(x) // n))]


def _learn(situation: Situation) -> Callable[[Array], Array]:
    axes = situation.space.axes.covering(np.vstack([situation.measured, situation.failed]))
    good, bad = (axes.to_unit(_spaced(x, RUNS)) for x in (situation.measured, situation.failed))
    u, outcome = np.vstack([good, bad]), np.repeat([1.0, 0.0], [len(good), len(bad)])
    priors, kernels = zip(*_explanations(axes.numeric), strict=True)
    evidences, chances = zip(*(_classify(kernel, u, outcome) for kernel in kernels), strict=True)
    weights = softmax(np.log(priors) + evidences)
    kept = np.flatnonzero(weights > 0.02 * weights.max())
    return lambda x: np.average([chances[i](axes.to_unit(x)) for i in kept], axis=0, weights=weights[kept])


def _explanations(numeric: Mask) -> Iterator[tuple[float, Kernel]]:
    """Why runs might fail, with prior odds: by chance, past a plane, in patches, or through one factor."""
    d, varied = len(numeric), max(numeric.sum(), 1)

    def patches(columns: Mask, length: float) -> Kernel:
        def kernel(a: Array, b: Array) -> Array:
            squared = squared_distances(a[:, columns & numeric], b[:, columns & numeric]) / length**2
            for j in np.flatnonzero(columns & ~numeric):
                squared += (a[:, j, None] != b[:, j]) * (8.0 if columns.sum() == 1 else 1.0)
            return 50 * np.exp(-squared / 2)

        return kernel

    yield 8.0, lambda a, b: np.zeros((len(a), len(b)))
    yield 1.0, lambda a, b: 200 + 400 / varied * a[:, numeric] @ b[:, numeric].T
    for length in (0.3, 0.7):
        yield 0.5, patches(np.ones(d, bool), length * np.sqrt(varied))
    for column in np.eye(d, dtype=bool):
        yield 1 / d, patches(column, 0.7)


def _classify(kernel: Kernel, u: Array, outcome: Array) -> tuple[float, Callable[[Array], Array]]:
    """One classifier's log evidence, and its chance of success as a function of unit coordinates."""
    level = 9.0  # prior variance of the overall log odds
    k, latent = level + kernel(u, u), np.zeros(len(u))
    for _ in range(30):
        chance = expit(latent)
        root = np.sqrt(chance * (1 - chance))
        factor = cholesky(np.eye(len(u)) + root[:, None] * k * root, lower=True, check_finite=False)
        pull = root**2 * latent + outcome - chance
        weights = pull - root * cho_solve((factor, True), root * (k @ pull), check_finite=False)
        previous, latent = latent, k @ weights
        if np.abs(latent - previous).max() < 0.01:
            break
    fit = -np.logaddexp(0, (1 - 2 * outcome) * latent).sum()
    evidence = fit - weights @ latent / 2 - np.log(np.diag(factor)).sum()

    def predict(at: Array) -> Array:
        cross = level + kernel(u, at)
        own = level + np.concatenate(
            [np.diag(kernel(part, part)) for part in np.array_split(at, len(at) // 64 + 1)]
        )
        explained = solve_triangular(factor, root[:, None] * cross, lower=True, check_finite=False)
        variance = np.maximum(own - (explained**2).sum(axis=0), 0.0)
        return expit(weights @ cross / np.sqrt(1 + np.pi * variance / 8))

    return evidence, predict
