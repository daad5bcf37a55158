from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm, qmc

from sondage.models.contract import InputNoise
from sondage.models.criteria import Rows, least_squares
from sondage.models.marginal.criterion import Likelihood, log_likelihood, marginal
from sondage.models.marginal.inputs import true_inputs
from sondage.models.marginal.nodes import place


class Plane:
    linear = True

    def value(self, w, x):
        return w[0] + x @ w[1:]

    def weight_jacobian(self, w, x):
        return np.column_stack([np.ones(len(x)), x])

    def input_jacobian(self, w, x):
        return np.tile(w[1:], (len(x), 1))


class Wave:
    """w0 sin(w1 x0), times cos(2 x1) if there is a second factor."""

    def value(self, w, x):
        return w[0] * np.sin(w[1] * x[:, 0]) * np.cos(2 * x[:, 1:].sum(axis=1))

    def weight_jacobian(self, w, x):
        return np.column_stack([self.value(w + 1e-20j * e, x).imag * 1e20 for e in np.eye(2)])

    def input_jacobian(self, w, x):
        return np.column_stack([self.value(w, x + 1e-20j * e).imag * 1e20 for e in np.eye(x.shape[1])])


class Root:
    def value(self, w, x):
        return w[0] * np.sqrt(x[:, 0])

    def weight_jacobian(self, w, x):
        return np.sqrt(x)

    def input_jacobian(self, w, x):
        return w[0] / (2 * np.sqrt(x))


def rows_of(x, y, y_sd, x_sd, reading=False, correlation=None):
    noise = InputNoise(x_sd * np.ones(x.shape), np.broadcast_to(reading, x.shape[1]), correlation)
    return Rows(x, y, np.full(len(y), y_sd**2), noise)


def waves(d, n=200, seed=0, y_sd=0.05):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, d))
    y = Wave().value([1, 4], x + 0.12 * rng.normal(size=x.shape)) + y_sd * rng.normal(size=n)
    return rows_of(x, y, y_sd, 0.12)


def fit_plane(rows):
    flat = np.zeros(rows.x.shape[1] + 1)
    return marginal(Plane(), least_squares(Plane(), flat, flat, rows).weights, flat, rows)


@pytest.mark.parametrize(("d", "tolerance"), [(1, 0.02), (2, 0.09)])
def test_the_likelihood_is_that_of_brute_force_quadrature(d, tolerance):
    rows, w = waves(d), np.array([1.0, 4.0])
    offsets = 0.12 * norm.ppf(qmc.Sobol(d, seed=0).random(4096))
    exact = np.log(
        [norm.pdf(y, Wave().value(w, x + offsets), 0.05).mean() for x, y in zip(rows.x, rows.y, strict=True)]
    )
    assert np.mean(np.abs(log_likelihood(Wave(), w, rows) - exact)) < tolerance


def test_reading_errors_are_integrated_over_the_range_that_the_true_inputs_fill():
    rng, w = np.random.default_rng(1), np.array([1.0, 4.0])
    z = rng.uniform(-1, 1, (1500, 1))
    rows = rows_of(
        z + 0.2 * rng.normal(size=z.shape), Wave().value(w, z) + 0.1 * rng.normal(size=1500), 0.1, 0.2, True
    )
    grid = np.linspace(-1, 1, 400)[:, None]
    near = norm.pdf(rows.x, grid.T, 0.2)
    exact = np.log(
        (near * norm.pdf(rows.y[:, None], Wave().value(w, grid), 0.1)).sum(axis=1) / near.sum(axis=1)
    )
    as_settings = replace(rows, x_noise=replace(rows.x_noise, reading=np.array([False])))
    near, far = (np.mean(np.abs(log_likelihood(Wave(), w, r) - exact)) for r in (rows, as_settings))
    assert near < far / 2


def test_a_plane_with_correlated_errors_of_each_rows_own_size_has_the_normal_likelihood():
    rng, w = np.random.default_rng(0), np.array([1.0, 2.0, -3.0, 0.5])
    correlation = np.array([[1, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 1]])
    x, sd = rng.normal(size=(50, 3)), rng.uniform(0, 0.4, (50, 3))
    sd[:5], sd[5:10, 1] = 0, 0
    total = np.sqrt(0.01**2 + np.einsum("ij,jk,ik->i", sd * w[1:], correlation, sd * w[1:]))
    y = Plane().value(w, x) + total * rng.uniform(-2.5, 2.5, 50)
    found = log_likelihood(Plane(), w, rows_of(x, y, 0.01, sd, correlation=correlation))
    np.testing.assert_allclose(found, norm.logpdf(y, Plane().value(w, x), total), atol=0.02)


@pytest.mark.parametrize("network", [Wave(), Plane()])
def test_the_gradient_is_the_costs(network):
    w = np.array([0.9, 3.7]) if isinstance(network, Wave) else np.array([0.1, 0.5, -0.2])
    rows = waves(2, n=40)
    nodes = place(
        true_inputs(rows.x, rows.x_noise),
        lambda x: network.value(w, x),
        lambda x: network.input_jacobian(w, x),
    )
    cost = Likelihood(network, w, np.full(len(w), 0.3), nodes, rows)
    np.testing.assert_allclose(cost(w)[1](), approx_fprime(w, lambda v: cost(v)[0]), rtol=1e-4)


TRUE_INPUTS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(-1.7, 1.7, n),
    "levels": lambda rng, n: 1.5 * rng.integers(3, size=n),
    "skewed": lambda rng, n: rng.exponential(size=n),
}


@pytest.mark.parametrize("reading", [True, False])
@pytest.mark.parametrize("spread", TRUE_INPUTS)
def test_a_slope_is_neither_flattened_nor_steepened(spread, reading):
    slopes = []
    for rng in map(np.random.default_rng, range(4)):
        clean = TRUE_INPUTS[spread](rng, 400)[:, None]
        noisy = clean + 0.5 * rng.normal(size=clean.shape)
        x, z = (noisy, clean) if reading else (clean, noisy)
        fit = fit_plane(rows_of(x, 2 * z[:, 0] + 0.1 * rng.normal(size=400), 0.1, 0.5, reading))
        assert fit.ending == "converged"
        assert np.std(fit.inputs - z) < 0.25 * np.std(x - z)
        slopes.append(fit.weights[1])
    assert np.mean(slopes) == pytest.approx(2, abs=0.12)  # least squares gives 1.6 with reading errors


def test_chance_ripples_in_the_readings_are_not_taken_for_levels():
    """Among these draws are some in which evenly spaced levels fit the readings best."""
    for rng in map(np.random.default_rng, range(150)):
        x = rng.uniform(-1, 1, (60, 1)) + 0.075 * rng.normal(size=(60, 1))
        inputs = true_inputs(x, rows_of(x, x[:, 0], 1, 0.075, True).x_noise).as_normal()
        assert np.median(inputs.sd) > 0.8 * 0.075


def test_kinds_of_error_mix_and_an_exact_factor_tells_of_one_that_was_misread():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 3))
    z[:, 0] = 0.7 * z[:, 2] + 0.7 * z[:, 0]
    x = z.copy()
    x[:, 0] += 0.5 * rng.normal(size=3000)
    z[:, 1] += 0.5 * rng.normal(size=3000)
    rows = rows_of(
        x, z @ [2, 1, -1] + 0.1 * rng.normal(size=3000), 0.1, np.array([0.5, 0.5, 0]), [True, False, True]
    )
    fit = fit_plane(rows)
    np.testing.assert_allclose(fit.weights, [0, 2, 1, -1], atol=0.1)
    np.testing.assert_array_equal(fit.inputs[:, 2], x[:, 2])


def test_standard_errors_match_the_spread_between_draws():
    fits = [marginal(Wave(), np.array([0.9, 3.9]), np.zeros(2), waves(1, 100, seed)) for seed in range(40)]
    scores = np.array([(fit.weights - [1, 4]) / np.sqrt(fit.covariance.diagonal()) for fit in fits])
    assert np.abs(scores.mean(axis=0)).max() < 0.5
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.3)


def test_standard_errors_allow_for_the_estimate_of_where_true_inputs_lie():
    scores = []
    for rng in map(np.random.default_rng, range(30)):
        z = rng.uniform(-1.7, 1.7, (300, 1))
        y = 2 * z[:, 0] + 0.05 * rng.normal(size=300)
        fit = fit_plane(rows_of(z + 0.5 * rng.normal(size=z.shape), y, 0.05, 0.5, True))
        scores.append((fit.weights - [0, 2]) / np.sqrt(fit.covariance.diagonal()))
    np.testing.assert_allclose(np.sqrt(np.mean(np.square(scores), axis=0)), 1, atol=0.35)


@pytest.mark.parametrize("reading", [True, False])
def test_neither_row_order_nor_units_matter(reading):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(80, 2))
    rows = rows_of(x, x @ [2, -1] + 0.2 * rng.normal(size=80), 0.05, 0.08, reading)
    weights = fit_plane(rows).weights
    np.testing.assert_allclose(fit_plane(rows.take(rng.permutation(80))).weights, weights, rtol=1e-6)
    scaled = fit_plane(rows_of(x * [1e9, 1], 1e-4 * rows.y, 5e-6, np.array([8e7, 0.08]), reading))
    np.testing.assert_allclose(scaled.weights * [1e4, 1e13, 1e4], weights, rtol=1e-5)


def test_exact_inputs_give_least_squares():
    rows = waves(1)
    exact = fit_plane(replace(rows, x_noise=replace(rows.x_noise, sd=0 * rows.x)))
    np.testing.assert_allclose(exact.weights, np.polyfit(rows.x[:, 0], rows.y, 1)[::-1], rtol=1e-6)


def test_nodes_outside_a_formulas_domain_are_left_out():
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 2, (200, 1))
    y = 3 * np.sqrt(np.abs(x[:, 0] + 0.1 * rng.normal(size=200))) + 0.05 * rng.normal(size=200)
    fit = marginal(Root(), np.array([2.8]), np.zeros(1), rows_of(x, y, 0.05, 0.1))
    assert fit.weights[0] == pytest.approx(3, abs=0.04)
