"""How far a model is from the true response, and how many more runs a target needs."""

from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Data, Model


@dataclass(frozen=True)
class Accuracy:
    rmse: float  # against the true response, over the region
    rmse_high: float  # a cautious bound on it
    noise_sd: float
    score: float | None  # the RMS of error / tolerance
    score_high: float | None  # the target is met when this is at most 1
    runs_needed: int | None
    noise_limited: bool
    too_few: bool


def assess(
    model: Model, data: Data, region: Array, tolerance: Array | None, noise: Array, prior_errors: Array
) -> Accuracy:
    variance, n = model.variance(region), len(data.y)
    rmse, noise_sd = float(np.sqrt(variance.mean())), float(np.sqrt(noise.mean()))
    too_few = n < 2 * data.x.shape[1] + 5 or np.ptp(data.y) == 0
    if tolerance is None:
        return Accuracy(rmse, 1.5 * rmse, noise_sd, None, None, None, False, bool(too_few))
    score = float(np.sqrt(np.mean(variance / tolerance**2)))
    needed = max(0, int(np.ceil(n * (1.5 * score) ** (2 if noise_sd > rmse else 0.7))) - n)
    limited = noise_sd > rmse and needed > 20 * n
    return Accuracy(rmse, 1.5 * rmse, noise_sd, score, 1.5 * score, needed, limited, bool(too_few))
