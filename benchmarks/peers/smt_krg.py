"""SMT: kriging on a Sobol design. It is told whether there is noise."""

from collections.abc import Iterator

import numpy as np
from smt.surrogate_models import KRG

from benchmarks.problems import Problem, sobol

PACKAGES = ("smt",)
SETUP = "KRG, 3 starts, Sobol design; eval_noise on noisy problems"


def fit(u: np.ndarray, y: np.ndarray, noisy: bool, seed: int) -> KRG:
    model = KRG(theta0=[1e-2] * u.shape[1], n_start=3, eval_noise=noisy, print_global=False, seed=seed)
    model.set_training_values(u, y)
    model.train()
    return model


def steps(problem: Problem, seed: int) -> Iterator[dict]:
    u = sobol(problem.d, problem.budget, seed)
    y = problem.measure(u, seed)
    for n in problem.sizes[:-1:2] + [problem.budget]:  # the design is fixed, so skipped fits change nothing
        model = fit(u[:n], y[:n], problem.noise > 0, seed)
        yield {"runs": n, "error": problem.score(model.predict_values(problem.test_points))}
