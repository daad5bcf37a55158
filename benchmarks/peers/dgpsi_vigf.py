"""dgpsi: its default two-layer deep Gaussian process, choosing one run at a time by VIGF.

It is told whether there is noise. Predictions are slow, so it is scored at every third size only.
"""

from collections.abc import Iterator

import dgpsi
import numpy as np

from benchmarks.problems import Problem, sobol

PACKAGES = ("dgpsi", "numba")
SETUP = "two layers; VIGF among 256; 500 steps at the start, 10 after each run, 200 at the end"

dgpsi.set_thread(1)


def layers(d: int, noisy: bool) -> list:
    """The default structure, with the output's nugget estimated where there is noise."""
    hidden = [dgpsi.kernel(length=np.ones(1)) for _ in range(d)]
    nugget = {"nugget": 1e-2, "nugget_est": True} if noisy else {}
    return dgpsi.combine(
        hidden, [dgpsi.kernel(length=np.ones(1), scale_est=True, connect=np.arange(d), **nugget)]
    )


def train(model: dgpsi.dgp, steps: int) -> dgpsi.emulator:
    """Train on, and estimate the parameters from the last quarter of these steps."""
    model.train(N=steps, disable=True)
    return dgpsi.emulator(model.estimate(burnin=model.N - steps // 4))


def steps(problem: Problem, seed: int) -> Iterator[dict]:
    np.random.seed(seed)  # noqa: NPY002 (dgpsi draws from the global generator)
    dgpsi.nb_seed(seed)
    u = problem.start_points(seed)
    y = problem.measure(u, seed)
    centre, scale = y.mean(), y.std()
    model = dgpsi.dgp(u, (y[:, None] - centre) / scale, layers(problem.d, problem.noise > 0))
    emulator = train(model, 500)
    while True:
        if len(y) in problem.sizes[:-1:3] + [problem.budget]:
            mean, _ = emulator.predict(problem.test_points)
            yield {"runs": len(y), "error": problem.score(centre + scale * mean)}
        if len(y) >= problem.budget:
            return
        candidates = sobol(problem.d, 256, 1000 * (seed + 1) + len(y))
        new = candidates[emulator.metric(candidates, method="VIGF", obj=model)[0]]
        u, y = np.vstack([u, new]), np.r_[y, problem.measure(new, seed, len(y))]
        model.update_xy(u, (y[:, None] - centre) / scale)
        emulator = train(model, 10 if len(y) < problem.budget else 210)
