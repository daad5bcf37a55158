"""How far a model is from the true response, and how many more runs a target needs."""

from dataclasses import dataclass

import numpy as np

from sondage.axes import Array, Indices
from sondage.models.contract import Data, Model

RECENT = 16  # forecasts that are checked against what was then measured
ECHO = 0.35  # the cautious bound is at least this share of the latest forecasts' misses beyond the noise
LATER_MARGIN = 1.25  # that the bound is expected to keep, once more runs are in
USUAL_RATE = (
    1.5  # the power of the runs with which a network's error falls, until its own history says better
)
NOISE_RATE = 0.45  # the same once noise is all that is left: nearly the square root
REACH = 10, 500  # a target is out of reach beyond this many times the runs so far, and this many more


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
    model: Model, data: Data, region: Array, tolerance: Array | None, noise: Array, forecasts: Array
) -> Accuracy:
    """Judge a model over the region's points, where a measurement has variance `noise`.

    `forecasts` holds the mean and sd that were predicted for each row before it was measured, or NaN.
    """
    n, usable = len(data.y), np.isfinite(forecasts.sum(axis=1))
    usable[model.left_out.outliers] = False
    rows = np.flatnonzero(usable)
    variance = model.variance(region) * _surprise(data.y[rows], forecasts[rows], noise.mean()) ** 0.3
    rmse, noise_sd = float(np.sqrt(variance.mean())), float(np.sqrt(noise.mean()))
    too_few = bool(n < model.fewest_runs(data) or not np.ptp(data.y))
    latest = rows[-RECENT // 2 :]
    missed = np.sum((data.y[latest] - forecasts[latest, 0]) ** 2 - 1.5 * noise.mean()) / max(len(latest), 1)
    margin = max(model.margin(data), ECHO * max(float(missed), 0) ** 0.5 / (rmse + 1e-300))
    if tolerance is None:
        return Accuracy(rmse, margin * rmse, noise_sd, None, None, None, False, too_few)

    score = float(np.sqrt(np.mean(variance / tolerance**2)))
    # The share of the error that only averaging can remove: the noise, times the mean leverage of a run.
    leverage = np.clip(1 - noise.mean() / (model.left_out.variance + 1e-300), 1 / n, 1).mean()
    noisy = min(1.0, noise.mean() * leverage / (rmse**2 + 1e-300))
    growth = np.geomspace(1, 1e6, 2000)
    ahead = (1 - noisy) * growth ** (-2 * _rate(rows, forecasts[rows, 1])) + noisy * growth ** (
        -2 * NOISE_RATE
    )
    enough = min(int(np.sum(min(margin, LATER_MARGIN) * score * np.sqrt(ahead) > 1)), len(growth) - 1)
    needed = int(np.ceil(n * max(growth[enough] - 1, 0.1 * (margin * score > 1))))
    by_noise = noisy * growth[enough] ** (-2 * NOISE_RATE) > ahead[enough] / 2 and noise_sd > rmse / 2
    limited = bool(by_noise and needed > max(REACH[0] * n, REACH[1]))
    return Accuracy(rmse, margin * rmse, noise_sd, score, margin * score, needed, limited, too_few)


def _surprise(y: Array, forecasts: Array, noise: float) -> float:
    """The latest forecasts' mean squared error over their variance, drawn towards 1."""
    mean, sd = forecasts[-RECENT:].T
    misses = np.minimum((y[-RECENT:] - mean) ** 2 / (sd**2 + noise + 1e-300), 25)
    return float((misses.sum() + 2) / (len(misses) + 2))


def _rate(rows: Indices, sd: Array) -> float:
    """The power of the runs with which the forecasts' sd has been falling, drawn towards the usual one."""
    late = (rows >= rows.max(initial=0) / 3) & (sd > 0)
    if late.sum() < 2:
        return USUAL_RATE
    size = np.log1p(rows[late]) - np.log1p(rows[late]).mean()
    return float(np.clip((2 * USUAL_RATE - size @ np.log(sd[late])) / (2 + size @ size), 0.8, 5))
