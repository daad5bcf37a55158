"""Laws of the committee."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import qmc

from sondage.axes import Axes
from sondage.models import storage
from sondage.models.committee import fit_committee
from sondage.models.contract import Data


def cube(n, d, seed=0):
    return qmc.Halton(d, rng=seed).random(n)


def data_of(x, y, sd=np.nan):
    axes = Axes.around(np.array([np.zeros(x.shape[1]), np.ones(x.shape[1])]))
    return Data(x, y, axes, np.full(len(y), sd), region=cube(128, x.shape[1], 9))


def wave(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2


@pytest.fixture(scope="module")
def data():
    x = cube(30, 2)
    return data_of(x, wave(x) + 0.02 * np.random.default_rng(0).normal(size=30))


@pytest.fixture(scope="module")
def model(data):
    return fit_committee(data)


def test_it_finds_the_response_and_the_noise(model):
    x = cube(200, 2, 1)
    prediction = model.predict(x)
    assert np.std(prediction.mean - wave(x)) < 0.03
    assert 0.01 < np.sqrt(model.scatter(x).mean()) < 0.04
    assert np.mean((prediction.low < wave(x)) & (wave(x) < prediction.high)) > 0.85


def test_the_order_of_the_rows_does_not_matter(data, model):
    order, x = np.random.default_rng(1).permutation(30), cube(5, 2, 1)
    other = fit_committee(data.take(order))
    assert (other.mean(x) == model.mean(x)).all()
    assert (other.left_out.mean == model.left_out.mean[order]).all()


def test_a_prediction_does_not_depend_on_the_other_points_asked_for(model):
    x = cube(50, 2, 1)
    assert np.array(model.predict(x))[:, 7:8] == pytest.approx(np.array(model.predict(x[7:8])), rel=1e-6)


def test_it_survives_storage(model):
    x = cube(5, 2, 1)
    assert np.array(storage.load(storage.dump(model)).predict(x)) == pytest.approx(np.array(model.predict(x)))


def test_far_outside_the_region_it_is_finite_and_unsure(model):
    far = model.predict(np.array([[50.0, 0.5], [-50, -50], [0.5, 0.5]]))
    assert np.isfinite(far).all()
    assert far.sd[:2].min() > 10 * far.sd[2]


def test_a_power_law_is_learned_from_few_runs():
    def law(x):
        return (1 + 3 * x[:, 0]) ** 2 * (2 + x[:, 1]) ** -1.5 * np.sqrt(1 + 9 * x[:, 2])

    x, new = cube(30, 3), cube(200, 3, 1)
    assert np.std(fit_committee(data_of(x, law(x))).mean(new) - law(new)) < 0.005 * law(new).std()


def test_a_member_with_as_many_parameters_as_runs_is_not_believed():
    x, new = cube(14, 6), cube(200, 6, 1)
    y = np.random.default_rng(2).normal(size=14)
    assert fit_committee(data_of(x, y)).predict(new).sd.mean() > 0.3


def test_a_noisy_plane_from_few_runs_is_not_taken_for_something_intricate():
    slopes, new, ratios = np.linspace(0, 1.5, 8), cube(200, 8, 1), []
    for seed in range(3):
        x = cube(30, 8, seed + 2)
        y = x @ slopes + 0.3 * np.random.default_rng(seed).normal(size=30)
        plane = np.linalg.lstsq(np.c_[x, np.ones(30)], y, rcond=None)[0]
        ours = fit_committee(data_of(x, y)).mean(new)
        ratios.append(np.std(ours - new @ slopes) / np.std(new @ (plane[:-1] - slopes)))
    assert np.mean(ratios) < 1.5


def test_gross_outliers_are_set_aside(data):
    y, x = data.y.copy(), cube(200, 2, 1)
    y[[4, 20]] += [5, -3]
    model = fit_committee(replace(data, y=y))
    assert list(model.left_out.outliers) == [4, 20]
    assert np.std(model.mean(x) - wave(x)) < 0.04


def test_clean_data_have_no_outliers(model):
    assert not len(model.left_out.outliers)


def test_a_value_that_is_exact_or_confirmed_is_never_set_aside(data):
    y = data.y + 5 * (np.arange(30) == 4)
    exact = replace(data, y=y, y_sd=np.where(np.arange(30) == 4, 0, np.nan))
    confirmed = data_of(np.vstack([data.x, data.x[4]]), np.append(y, y[4] + 0.02))
    for each in (exact, confirmed):
        model = fit_committee(each)
        assert 4 not in model.left_out.outliers
        assert model.mean(data.x[[4]])[0] > data.y[4] + 2


@pytest.mark.parametrize("y", [[7.0], [0.0, 0.0], [7.0] * 9, [1.0, 2.0, 4.0]])
def test_scant_or_flat_data_still_predict(y):
    x = cube(len(y), 2)
    prediction = fit_committee(data_of(x, np.array(y))).predict(cube(5, 2, 1))
    assert np.isfinite(prediction).all()
    assert prediction.mean == pytest.approx(np.full(5, np.mean(y)), abs=np.ptp(y) + 1e-9)
