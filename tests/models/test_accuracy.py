"""The error estimate and the forecast of runs, on a straight line where both are known in closed form."""

import numpy as np
import pytest

from sondage.axes import Axes
from sondage.models.accuracy import assess
from sondage.models.contract import Data
from sondage.models.fitting import fit_model

N, SD = 50, 0.5
X = np.linspace(-1, 1, N)[:, None]
DATA = Data(X, 2 * X[:, 0] + SD * np.random.default_rng(0).normal(size=N), Axes.around(X), np.full(N, SD))
UNFORESEEN = np.full((N, 2), np.nan)


def judged(target, forecasts=UNFORESEEN):
    model = fit_model(DATA, "a + b * x", names=["x"])
    return assess(model, DATA, X, np.full(N, target), np.full(N, SD**2), forecasts)


def test_the_error_of_a_line_is_the_noise_times_the_root_of_parameters_over_runs():
    assert judged(1).rmse == pytest.approx(SD * np.sqrt(2 / N), rel=1e-6)


def test_halving_the_error_of_a_line_takes_about_four_times_the_runs():
    assert N + judged(judged(1).rmse_high / 2).runs_needed == pytest.approx(4 * N, rel=0.25)


def test_a_target_that_is_met_needs_no_runs_and_one_far_below_the_noise_is_out_of_reach():
    assert (judged(1).runs_needed, judged(1).noise_limited) == (0, False)
    assert judged(SD / 100).noise_limited


def test_forecasts_that_missed_badly_hold_back_the_stop():
    missed = np.column_stack([DATA.y + 3, np.full(N, 0.1)])
    assert judged(0.2).score_high < 1 < judged(0.2, missed).score_high
