from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from sondage.axes import Axes
from sondage.models.committee import fit_committee
from sondage.models.contract import Data, InputNoise
from sondage.models.fitting import fit_model
from sondage.models.storage import dump, load

GRID = np.linspace(-0.95, 0.95, 200)[:, None]


def peak(x):
    return np.exp(-20 * x[:, 0] ** 2) + 0.2 * x[:, 0]


def data_of(x, y, x_sd, y_sd, reading=False, axes=None):
    noise = InputNoise(x_sd * np.ones(x.shape), np.full(x.shape[1], reading))
    return Data(x, y, axes or Axes.around(x), np.full(len(y), y_sd), noise)


def draw(function=peak, n=120, x_sd=0.13, y_sd=0.03, reading=False, seed=0):
    rng = np.random.default_rng(seed)
    clean = rng.uniform(-1, 1, (n, 1))
    noisy = clean + x_sd * rng.normal(size=clean.shape)
    x, z = (noisy, clean) if reading else (clean, noisy)
    return data_of(x, function(z) + y_sd * rng.normal(size=n), x_sd, y_sd, reading), z


def error(model, function=peak):
    return np.sqrt(np.mean((model.mean(GRID) - function(GRID)) ** 2))


@cache
def fitted(reading=False):
    return fit_model(draw(reading=reading)[0])


@pytest.mark.parametrize("reading", [False, True])
def test_a_peak_that_noise_has_flattened_is_restored(reading):
    (data, z), model = draw(reading=reading), fitted(reading)
    assert error(model) < 0.7 * error(fit_committee(replace(data, x_noise=None)))
    assert model.mean(np.zeros((1, 1)))[0] == pytest.approx(1, abs=0.07)
    prediction = model.predict(GRID)
    assert np.mean((prediction.low < peak(GRID)) & (peak(GRID) < prediction.high)) > 0.85
    assert np.std(model.inputs - z) < 0.9 * np.std(data.x - z)
    assert not len(model.left_out.outliers)


def test_left_out_errors_are_as_large_as_they_are_said_to_be():
    misses = []
    for seed in range(3):  # one row that lands on the peak from afar can carry a single draw
        data = draw(seed=seed)[0]
        left_out = fit_model(data).left_out
        misses.append((data.y - left_out.mean) ** 2 / left_out.variance)
    assert np.mean(misses) == pytest.approx(1, abs=0.35)


def test_the_covariance_is_positive_and_grows_where_there_are_no_runs():
    data = draw(n=160)[0]
    model = fit_model(data.take(data.x[:, 0] < 0.2))
    covariance = model.covariance(GRID, GRID)
    assert np.linalg.eigvalsh(covariance).min() > -1e-6 * covariance.max()
    np.testing.assert_allclose(covariance.diagonal(), model.variance(GRID), rtol=1e-5)
    assert model.variance(np.array([[0.8]])) > 10 * model.variance(np.array([[-0.6]]))


def test_row_order_does_not_matter_and_a_stored_model_is_the_same():
    order = np.random.default_rng(1).permutation(120)
    model = load(dump(fit_model(draw()[0].take(order))))
    np.testing.assert_allclose(model.predict(GRID), fitted().predict(GRID), rtol=1e-9)
    np.testing.assert_allclose(model.left_out.mean, fitted().left_out.mean[order], rtol=1e-9)
    np.testing.assert_allclose(model.inputs, fitted().inputs[order], rtol=1e-9)


def test_units_hardly_matter():
    data = draw()[0]
    model = fit_model(data_of(1e-9 * data.x, 1e4 * data.y, 1.3e-10, 300.0))
    np.testing.assert_allclose(model.mean(1e-9 * GRID) / 1e4, fitted().mean(GRID), atol=0.02)


@pytest.mark.parametrize("declared", [np.nan, 0.02])
def test_scatter_is_told_apart_from_input_noise(declared):
    data = replace(draw(n=150, y_sd=0.08)[0], y_sd=np.full(150, declared))
    whole = fit_model(data).scatter(GRID).mean() + np.nan_to_num(declared) ** 2
    assert whole**0.5 == pytest.approx(0.08, rel=0.3)


@pytest.mark.parametrize("excess", [0.6, 30])
@pytest.mark.parametrize("x_sd", [0.004, 0.1])
def test_an_outlier_is_flagged_and_resisted(x_sd, excess):
    data = draw(n=70, x_sd=x_sd)[0]
    row = np.abs(data.x[:, 0] - 0.7).argmin()
    spoilt = fit_model(replace(data, y=data.y + excess * (np.arange(70) == row)))
    assert list(spoilt.left_out.outliers) == [row]
    assert error(spoilt) < 1.5 * error(fit_model(data))


@pytest.mark.parametrize(("x_sd", "tolerance"), [(0.002, 0.03), (0.05, 0.2)])
def test_a_response_that_spans_decades_keeps_its_relative_accuracy(x_sd, tolerance):
    def steep(x):
        return np.exp(7 * x[:, 0] + np.sin(3 * x[:, 0]))

    data = draw(steep, n=60, x_sd=x_sd, y_sd=0.0)[0]
    y = data.y * np.exp(0.02 * np.random.default_rng(1).normal(size=60))
    model = fit_model(replace(data, y=y, y_sd=np.full(60, np.nan)))
    assert np.sqrt(np.mean(np.log(model.mean(GRID) / steep(GRID)) ** 2)) < tolerance


@pytest.mark.parametrize("reading", [False, True])
def test_a_line_keeps_its_slope(reading):
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(200, 1))
    noisy = clean + 0.5 * rng.normal(size=clean.shape)
    x, z = (noisy, clean) if reading else (clean, noisy)
    model = fit_model(data_of(x, 2 * z[:, 0] + 0.1 * rng.normal(size=200), 0.5, 0.1, reading))
    assert np.diff(model.mean(np.array([[-1.0], [1.0]])))[0] / 2 == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("criterion", ["marginal", "joint"])
@pytest.mark.parametrize("reading", [False, True])
def test_levels_stay_put_and_a_log_factor_may_have_noise_as_large_as_itself(criterion, reading):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.geomspace(0.1, 10, 60), rng.integers(2, size=60)])
    sd = np.column_stack([0.05 + 0.15 * x[:, 0], np.zeros(60)])
    z = np.abs(x + sd * rng.normal(size=x.shape))
    axes = Axes(np.array([0.1, 0]), np.array([10.0, 1]), np.array([True, False]), np.array([0, 2]))
    y = np.sin(2 * np.log(z[:, 0])) + z[:, 1] + 0.03 * rng.normal(size=60)
    model = fit_model(data_of(x, y, sd, 0.03, reading, axes), criterion=criterion)
    assert np.sqrt(np.mean((model.mean(x) - np.sin(2 * np.log(x[:, 0])) - x[:, 1]) ** 2)) < 0.3
    np.testing.assert_array_equal(model.inputs[:, 1], x[:, 1])


def test_the_joint_criterion_puts_each_row_near_the_curve():
    data = draw(reading=True)[0]
    model = fit_model(data, criterion="joint")
    assert np.std(data.y - model.mean(model.inputs)) < 0.03 < np.std(data.y - model.mean(data.x))


@pytest.mark.parametrize("reading", [False, True])
@pytest.mark.parametrize("y", [[1.0], [1, 2, 4], [7] * 6, [1, 3, 2, 5, 1]])
def test_few_or_constant_rows_still_predict(y, reading):
    x = np.linspace(0, 1, len(y))[:, None]
    model = fit_model(data_of(x, np.array(y, float), 0.2, np.nan, reading))
    assert np.isfinite(model.predict(GRID)).all()
    assert np.isfinite(model.inputs).all()
