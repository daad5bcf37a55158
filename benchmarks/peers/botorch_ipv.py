"""BoTorch: a SingleTaskGP, with batches that minimise the integrated posterior variance."""

from collections.abc import Iterator

import gpytorch
import numpy as np
import torch
from botorch.acquisition.active_learning import qNegIntegratedPosteriorVariance
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms.input import Warp
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import LogNormalPrior

from benchmarks.problems import Problem, sobol

PACKAGES = ("botorch", "gpytorch", "torch")
SETUP = "SingleTaskGP; qNegIntegratedPosteriorVariance on 256 points, 2 restarts from 32 samples"

torch.set_num_threads(1)


def unit_cube(d: int) -> torch.Tensor:
    return torch.tensor([[0.0] * d, [1.0] * d], dtype=torch.double)


def fit(u: np.ndarray, y: np.ndarray, warp: bool = False) -> SingleTaskGP:
    """A model of the standardised response. In small units, the search for a batch would stop at once."""
    d, y = u.shape[1], (y - y.mean()) / y.std()
    transform = None
    if warp:  # the priors of BoTorch's tutorial on input warping
        transform = Warp(
            d=d,
            indices=list(range(d)),
            concentration1_prior=LogNormalPrior(0.0, 0.75**0.5),
            concentration0_prior=LogNormalPrior(0.0, 0.75**0.5),
            bounds=unit_cube(d),
        )
    model = SingleTaskGP(torch.tensor(u), torch.tensor(y)[:, None], input_transform=transform)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model.requires_grad_(False)


def choose(model: SingleTaskGP, d: int, n: int, seed: int, restarts: int = 2) -> np.ndarray:
    with gpytorch.settings.fast_pred_var(False):  # with it on, the criterion's gradient is wrong
        criterion = qNegIntegratedPosteriorVariance(model, mc_points=torch.tensor(sobol(d, 256, seed)))
        batch, _ = optimize_acqf(criterion, unit_cube(d), n, num_restarts=restarts, raw_samples=16 * restarts)
    return batch.detach().numpy()


def steps(problem: Problem, seed: int, warp: bool = False, restarts: int = 2) -> Iterator[dict]:
    torch.manual_seed(seed)
    u = problem.start_points(seed)
    y = problem.measure(u, seed)
    while True:
        model = fit(u, y, warp)
        with torch.no_grad():
            means = [model.posterior(part).mean for part in torch.tensor(problem.test_points).split(256)]
        yield {"runs": len(y), "error": problem.score(y.mean() + y.std() * torch.cat(means).numpy())}
        if len(y) >= problem.budget:
            return
        new = choose(model, problem.d, problem.batch, 1000 * (seed + 1) + len(y), restarts)
        u, y = np.vstack([u, new]), np.r_[y, problem.measure(new, seed, len(y))]
