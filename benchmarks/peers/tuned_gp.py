"""A strong plain baseline: a Gaussian and a Matérn 5/2 process, averaged, with integrated-variance batches.

Each has a length for every factor and its own noise, set at the posterior's mode from three starts.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from benchmarks.pools import Pool
from benchmarks.problems import Problem, sobol

PACKAGES = ()
SETUP = "Gaussian and Matern 5/2, averaged; 3 starts; greedy integrated variance"


def gaussian(r2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlation at squared distance r2, and its derivative in r2."""
    k = np.exp(-r2 / 2)
    return k, -k / 2


def matern(r2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r = np.sqrt(5 * r2)
    decay = np.exp(-r)
    return (1 + r + r**2 / 3) * decay, -5 / 6 * (1 + r) * decay


class Process:
    """A process for standardised y on the unit cube. Its parameters are log lengths, variance and noise."""

    def __init__(self, shape, u: np.ndarray, y: np.ndarray) -> None:
        self.shape, self.u, self.y = shape, u, y
        d = u.shape[1]
        self.usual_length = np.log(np.sqrt(d) / 2)
        bounds = [(-6, 6)] * d + [(-4, 9), (-20, 0)]
        starts = [np.r_[np.full(d, self.usual_length + a), 0, b] for a, b in [(-1, -6), (0, -3), (-2, -10)]]
        fits = [minimize(self._cost, s, jac=True, method="L-BFGS-B", bounds=bounds) for s in starts]
        best = np.exp(min(fits, key=lambda fit: fit.fun).x)
        self.lengths, self.variance, self.noise = best[:-2], best[-2], best[-1]
        self.factor = self._factor(self._prior(u, u), self.noise)

    @staticmethod
    def _factor(k: np.ndarray, noise: float) -> tuple:
        return cho_factor(k + np.diag(noise + 1e-11 * np.diag(k)), lower=True)

    def _cost(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        z, (variance, noise) = self.u / np.exp(logs[:-2]), np.exp(logs[-2:])
        k, slope = self.shape(cdist(z, z, "sqeuclidean"))
        try:
            factor = self._factor(1 + variance * k, noise)
        except LinAlgError:
            return 1e10, np.zeros_like(logs)
        a = cho_solve(factor, self.y)
        pull = (cho_solve(factor, np.eye(len(a))) - np.outer(a, a)) / 2
        w = variance * pull * slope
        offset = logs[:-2] - self.usual_length
        in_lengths = -4 * (w.sum(axis=1) @ z**2 - np.sum(z * (w @ z), axis=0)) + offset / 3
        cost = a @ self.y / 2 + np.log(np.diag(factor[0])).sum() + offset @ offset / 6
        return cost, np.r_[in_lengths, variance * np.sum(pull * k), noise * np.trace(pull)]

    def _prior(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return 1 + self.variance * self.shape(cdist(a / self.lengths, b / self.lengths, "sqeuclidean"))[0]

    def mean(self, at: np.ndarray) -> np.ndarray:
        return self._prior(at, self.u) @ cho_solve(self.factor, self.y)

    def covariance(self, at: np.ndarray) -> np.ndarray:
        k = self._prior(self.u, at)
        return self._prior(at, at) - k.T @ cho_solve(self.factor, k)


class TunedGP:
    def __init__(self, u: np.ndarray, y: np.ndarray) -> None:
        self.centre, self.scale = y.mean(), y.std()
        self.processes = [Process(shape, u, (y - self.centre) / self.scale) for shape in (gaussian, matern)]

    def predict(self, at: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * np.mean([p.mean(at) for p in self.processes], axis=0)

    def choose(self, candidates: np.ndarray, region: int, n: int, taken: list[int]) -> list[int]:
        """The n candidates that most lower the variance summed over the first `region` of them."""
        k = np.mean([p.covariance(candidates) for p in self.processes], axis=0)
        k += np.cov([p.mean(candidates) for p in self.processes], rowvar=False, bias=True)
        noise = np.mean([p.noise for p in self.processes]) + 1e-9 * np.diag(k).mean()
        picks: list[int] = []
        for _ in range(n):
            spread = np.maximum(np.diag(k), 0) + noise
            gain = np.sum(k[:region] ** 2, axis=0) / spread
            gain[taken + picks] = -np.inf
            picks.append(best := int(gain.argmax()))
            k -= np.outer(k[best], k[best]) / spread[best]
        return picks


def steps(problem: Problem, seed: int) -> Iterator[dict]:
    u = problem.start_points(seed)
    y = problem.measure(u, seed)
    while True:
        model = TunedGP(u, y)
        yield {"runs": len(y), "error": problem.score(model.predict(problem.test_points))}
        if len(y) >= problem.budget:
            return
        candidates = sobol(problem.d, 1024, 1000 * (seed + 1) + len(y))
        candidates[512:] = np.clip(0.5 + 1.15 * (candidates[512:] - 0.5), 0, 1)  # to reach the faces
        new = candidates[model.choose(candidates, 512, problem.batch, [])]
        u, y = np.vstack([u, new]), np.r_[y, problem.measure(new, seed, len(y))]


def pool_steps(pool: Pool, seed: int) -> Iterator[dict]:
    split = pool.split(seed)
    u, test = split.one_hot()
    taken = list(range(pool.start))
    while True:
        model = TunedGP(u[taken], split.values[taken])
        yield {"runs": len(taken), "error": split.score(model.predict(test))}
        if len(taken) >= pool.budget:
            return
        taken += model.choose(u, len(u), pool.batch, taken)
