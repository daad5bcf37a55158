"""Laws that RBF networks, perceptrons and formulas all obey, and what is particular to the first two."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares as scipy_least_squares

from sondage.axes import Axes
from sondage.errors import SondageError
from sondage.expression import parse
from sondage.models import storage
from sondage.models.contract import Data, InputNoise
from sondage.models.criteria import Rows, joint, least_squares
from sondage.models.fitting import choose_criterion, fit_model
from sondage.models.formula.network import Formula
from sondage.models.perceptron import Perceptron, choose_hidden
from sondage.models.rbf.network import SHAPES, RadialNetwork, Smoothed, k_means, neighbour_widths
from sondage.models.repeats import pool_repeats
from sondage.models.solver import solve

CENTRES, WIDTHS = np.array([[0.0, 0.5], [-0.6, 0.1], [0.7, -0.8]]), np.array([0.6, 0.9, 0.7])
RADIAL = RadialNetwork(CENTRES, WIDTHS, np.array([1.0, 0.6]))
NETWORKS = {
    **{shape: (replace(RADIAL, shape=shape), 4) for shape in SHAPES},
    **{f"direct {shape}": (replace(RADIAL, shape=shape, linear=False), 13) for shape in SHAPES},
    "smoothed": (Smoothed.of(RADIAL), 4),
    "tanh": (Perceptron(3), 15),
    "softplus": (Perceptron(3, "softplus"), 15),
    "formula": (Formula(parse("a * exp(b * x) + sin(c * t) * x"), ("x", "t"), ("a", "b", "c")), 3),
}
MODELS = {
    "rbf": ("rbf", {}),
    "direct rbf": ("rbf", {"learning": "direct", "centres": 4}),
    "mlp": ("mlp", {"hidden": 4, "starts": 1}),
    "formula": ("a + b * sin(c * x)", {"names": ["x"]}),
}


def differences(function, at):
    steps = 1e-6 * np.eye(at.shape[-1])
    return np.column_stack([(function(at + step) - function(at - step)) / 2e-6 for step in steps])


def wave(n=40, y_sd=np.nan, x_sd=0.0, noise=0.05, reading=False, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 2, (n, 1))
    y = 1 + np.sin(3 * (x[:, 0] + x_sd * rng.standard_normal(n))) + noise * rng.standard_normal(n)
    return Data(
        x, y, Axes.around(x), np.full(n, y_sd), InputNoise(np.full((n, 1), x_sd), np.array([reading]))
    )


def fit(kind, data, **more):
    model, options = MODELS[kind]
    return fit_model(data, model, **options | more)


GRID = np.linspace(0.1, 1.9, 50)[:, None]
TRUTH = 1 + np.sin(3 * GRID[:, 0])


@pytest.mark.parametrize("name", NETWORKS)
def test_derivatives_match_finite_differences(name):
    (network, p), rng = NETWORKS[name], np.random.default_rng(0)
    w, x = rng.normal(0, 0.7, p), rng.uniform(-1, 1, (7, 2))
    assert_allclose(network.weight_jacobian(w, x), differences(lambda v: network.value(v, x), w), atol=1e-7)
    assert_allclose(network.input_jacobian(w, x), differences(lambda z: network.value(w, z), x), atol=1e-7)


def test_solver_follows_a_curved_valley_and_says_how_it_ended():
    def rosenbrock(w):
        return np.array([100 * (w[1] - w[0] ** 2), 1 - w[0]]), lambda: np.array([[-200 * w[0], 100], [-1, 0]])

    start, flat = np.array([-1.2, 1]), np.zeros(2)
    end = solve(rosenbrock, start, flat)
    assert_allclose(end.weights, 1, atol=1e-8)
    assert end.ending == "converged"
    assert solve(rosenbrock, start, flat, steps=2).ending == "out of steps"
    assert solve(rosenbrock, start * np.nan, flat).ending == "not finite"


def test_least_squares_with_a_prior_is_ridge_regression():
    rng = np.random.default_rng(0)
    rows, precision = Rows(rng.uniform(-1, 1, (20, 2)), rng.normal(size=20), np.full(20, 0.1)), np.arange(4.0)
    found, j = (
        least_squares(RADIAL, np.zeros(4), precision, rows),
        RADIAL.weight_jacobian(np.zeros(4), rows.x),
    )
    assert_allclose(found.covariance, np.linalg.inv(j.T @ j / 0.1 + np.diag(precision)), rtol=1e-8)
    assert_allclose(found.weights, found.covariance @ j.T @ rows.y / 0.1, atol=1e-6)


def test_joint_criterion_minimises_over_weights_and_true_inputs_together():
    rng = np.random.default_rng(1)
    z, truth = rng.uniform(-1, 1, (25, 2)), np.array([0.2, 1.0, -1.0, 0.5])
    x, y = z + 0.05 * rng.normal(size=z.shape), RADIAL.value(truth, z) + 0.02 * rng.normal(size=25)
    rows = Rows(x, y, np.full(25, 0.02**2), InputNoise(np.full(x.shape, 0.05), np.ones(2, bool)))
    found = joint(RADIAL, truth, np.zeros(4), rows)
    peer = scipy_least_squares(
        lambda v: np.append(
            (y - RADIAL.value(v[:4], v[4:].reshape(-1, 2))) / 0.02, (v[4:] - x.ravel()) / 0.05
        ),
        np.append(truth, x),
    )
    assert_allclose(found.objective, peer.cost, rtol=1e-6)
    assert_allclose(np.append(found.weights, found.inputs), peer.x, atol=1e-3)


@pytest.mark.parametrize("criterion", ["least-squares", "joint", "marginal"])
@pytest.mark.parametrize("kind", MODELS)
def test_every_model_meets_every_criterion_and_survives_storage(kind, criterion):
    model = fit(kind, wave(80, 0.05, 0.04), criterion=criterion)
    assert np.sqrt(np.mean((model.mean(GRID) - TRUTH) ** 2)) < 0.06
    assert 0.005 < np.sqrt(model.variance(GRID).mean()) < 0.06
    assert_allclose(model.covariance(GRID, GRID).diagonal(), model.variance(GRID), rtol=1e-8)
    assert_allclose(model.slope(GRID), differences(model.mean, GRID), atol=1e-4)
    again = storage.load(storage.dump(model))
    assert_array_equal(again.predict(GRID), model.predict(GRID))
    assert_array_equal(again.left_out.mean, model.left_out.mean)


@pytest.mark.parametrize("kind", MODELS)
def test_row_order_and_units_do_not_matter(kind):
    data = wave()
    model, turned = fit(kind, data), fit(kind, data.take(np.arange(40)[::-1]))
    assert_allclose(turned.mean(GRID), model.mean(GRID), atol=1e-6)
    assert_allclose(turned.left_out.mean[::-1], model.left_out.mean, atol=1e-6)
    other = fit(kind, Data(data.x * 1e-9, data.y * 1e4 + 300, Axes.around(data.x * 1e-9), data.y_sd))
    assert_allclose((other.mean(GRID * 1e-9) - 300) / 1e4, model.mean(GRID), atol=2e-3)
    assert_allclose(other.variance(GRID * 1e-9) / 1e8, model.variance(GRID), rtol=0.1)


@pytest.mark.parametrize("kind", ["rbf", "mlp"])
def test_scatter_is_estimated_on_top_of_the_declared_noise(kind):
    for declared, expected in [(np.nan, 0.01), (0.06, 0.0064), (0.2, 0.0)]:
        assert_allclose(fit(kind, wave(400, declared, noise=0.1)).scatter(GRID[:1]), expected, atol=0.002)


@pytest.mark.parametrize("kind", ["rbf", "mlp"])
def test_exact_data_are_followed_closely_and_have_no_scatter(kind):
    model = fit(kind, wave(y_sd=0.0, noise=0.0))
    assert np.abs(model.mean(GRID) - TRUTH).max() < 0.01
    assert not model.scatter(GRID).any()


@pytest.mark.parametrize("kind", ["rbf", "mlp"])
def test_a_gross_outlier_is_flagged_and_resisted(kind):
    data = wave(20)
    data.y[7] += 30
    model = fit(kind, data)
    assert list(model.left_out.outliers) == [7]
    assert abs(model.mean(data.x[7:8])[0] - (data.y[7] - 30)) < 0.3


@pytest.mark.parametrize("kind", ["rbf", "mlp"])
@pytest.mark.parametrize("x", [[1.0], [0.0, 1.0, 2.0], [2.0] * 6, list(range(10))])
def test_few_rows_and_a_constant_response_give_finite_predictions(kind, x):
    x = np.array(x, float)[:, None]
    prediction = fit_model(
        Data(x, np.full(len(x), 7.0), Axes.around(x), np.full(len(x), np.nan)), kind
    ).predict(GRID)
    assert_allclose(prediction.mean, 7, atol=0.1)
    assert np.isfinite(prediction).all()


@pytest.mark.parametrize("kind", ["rbf", "mlp"])
def test_log_factors_and_levels_go_through_the_axes(kind):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(3, size=150), 10 ** rng.uniform(-3, 1, 150)])
    axes = Axes(np.array([0, 1e-3]), np.array([2, 10.0]), np.array([False, True]), np.array([3, 0]))
    y = np.array([0, 2, -1])[x[:, 0].astype(int)] + np.sin(np.log10(x[:, 1]))
    noise = InputNoise(x[:90] * [0, 0.02], np.zeros(2, bool))
    model = fit(kind, Data(x[:90], y[:90] + 0.01 * rng.normal(size=90), axes, np.full(90, 0.01), noise))
    assert np.sqrt(np.mean((model.mean(x[90:]) - y[90:]) ** 2)) < 0.03
    assert_array_equal(model.inputs[:, 0], x[:90, 0])
    assert_allclose(model.inputs[:, 1], x[:90, 1], rtol=0.1)
    per_decade = model.slope(x[90:]) * x[90:, 1:] * np.log(10)
    assert not per_decade[:, 0].any()
    assert np.median(np.abs(per_decade[:, 1] - np.cos(np.log10(x[90:, 1])))) < 0.05


@pytest.mark.parametrize("kind", ["rbf", "mlp"])
def test_intervals_allow_for_detail_that_the_network_misses(kind):
    rng = np.random.default_rng(0)
    x, test = rng.uniform(-1, 1, (80, 2)), rng.uniform(-1, 1, (500, 2))
    y, true = (np.abs(at[:, 0] - at[:, 1] ** 2) + 0.1 * np.sin(15 * at[:, 1]) for at in (x, test))
    found = fit(kind, Data(x, y, Axes.around(x), np.full(80, np.nan))).predict(test)
    assert np.mean((found.low < true) & (true < found.high)) > 0.85
    assert np.mean(found.sd**2) < 4 * np.mean((found.mean - true) ** 2)


def test_an_rbf_network_is_unsure_far_from_its_runs():
    data = wave()
    assert fit("rbf", data, centres=8, width=0.3).predict(np.array([[5.0]])).sd[0] > 0.9 * data.y.std()


def test_direct_learning_finds_a_bump_that_k_means_misses():
    x = np.linspace(-1, 1, 60)[:, None]
    data = Data(x, np.exp(-(((x[:, 0] - 0.37) / 0.15) ** 2)), Axes.around(x), np.full(60, np.nan))
    hybrid, direct = (fit_model(data, "rbf", centres=2, learning=how) for how in ("hybrid", "direct"))
    assert np.abs(direct.mean(x) - data.y).max() < 0.01
    assert np.abs(hybrid.mean(x) - data.y).max() > 0.3


def test_centres_are_cluster_means_and_widths_reach_their_neighbours():
    x = np.array([0.0, 0.2, 3.0, 3.2, 7.0, 7.2])[:, None]
    centres = np.sort(k_means(x, 3, np.random.default_rng(0)), axis=0)
    assert_allclose(centres[:, 0], [0.1, 3.1, 7.1])
    assert_allclose(neighbour_widths(centres, 1), [3, 3, 4])
    assert_allclose(neighbour_widths(centres, 2) ** 2, [29, 12.5, 32.5])
    assert len(k_means(np.vstack([x, x]), 9, np.random.default_rng(0))) == 6


def test_cross_validation_gives_a_wavy_response_more_units_than_a_straight_one():
    data = wave(60, noise=0.01)
    straight, wavy = (replace(data, y=y) for y in (data.y * 0.01 + data.x[:, 0], np.sin(9 * data.x[:, 0])))
    assert choose_hidden(straight) < choose_hidden(wavy)


def test_default_criterion_follows_the_model_and_the_kind_of_error():
    setting, reading = wave(x_sd=0.1), wave(x_sd=0.1, reading=True)
    assert choose_criterion(wave(), "rbf", "joint") == "least-squares"
    assert choose_criterion(reading, "committee") == choose_criterion(setting, "a * x") == "marginal"
    assert choose_criterion(reading, "a * x") == "joint"
    with pytest.raises(SondageError, match="no criterion 'odr'"):
        choose_criterion(reading, "rbf", "odr")


def test_repeated_readings_give_the_noise_of_their_means():
    mean, sd = pool_repeats([[1.0, 2.0, 3.0], [10.0, 12.0, np.nan], [5.0, np.nan, np.nan]])
    assert_allclose(mean, [2, 11, 5])
    assert_allclose(sd**2, 4 / 3 / np.array([3, 2, 1]))
    with pytest.raises(SondageError, match="two readings"):
        pool_repeats([[1.0], [2.0]])
