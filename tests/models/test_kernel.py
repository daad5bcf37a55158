"""Kernel networks against finite differences, real refits and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from sondage.axes import Axes
from sondage.models.committee.members import HUMBLE, MEMBERS
from sondage.models.contract import Data
from sondage.models.kernel import posterior
from sondage.models.kernel.descent import Descent
from sondage.models.kernel.learner import Learner
from sondage.models.kernel.terms import Radial

AXES = Axes(
    np.array([1.0, 0, -2, 0.1]),
    np.array([3.0, 2, 2, 10]),
    np.array([0, 0, 0, 1], bool),
    np.array([0, 3, 0, 0]),
)
every_member = pytest.mark.parametrize(("kind", "term"), MEMBERS + HUMBLE)


def points(n, seed, stretch=1.0):
    rng = np.random.default_rng(seed)
    u = stretch * rng.uniform(-1, 1, (n, 4))
    u[:, 1] = rng.integers(3, size=n)
    return AXES.from_unit(u)


def runs(n=14):
    x = points(n, 0)
    y = np.exp(np.sin(2 * x[:, 0]) + 0.3 * x[:, 1] + 0.2 * x[:, 2] * np.log(x[:, 3]))
    return Data(x, y, AXES, np.where(np.arange(n) % 2, 0.05, np.nan))


def shaken(kind, term, data=None):
    """A learner away from its start, where many derivatives vanish."""
    rng = np.random.default_rng(1)
    learner = Learner(term, kind, data or runs(), rng, rows=10_000, noise=-4)
    learner.descent.x = learner.descent.x + 0.3 * rng.standard_normal(len(learner.descent.x))
    return learner


def differences(function, at, step=1e-6):
    return np.array(
        [(function(at + h) - function(at - h)) / (2 * step) for h in step * np.eye(at.shape[-1])]
    ).T


@every_member
def test_the_gradient_in_the_parameters_matches_finite_differences(kind, term):
    learner = shaken(kind, term)
    expected = differences(lambda theta: learner.cost(theta)[0], learner.descent.x)
    assert learner.cost(learner.descent.x)[1] == pytest.approx(expected, rel=1e-4, abs=1e-5)


@every_member
@pytest.mark.parametrize("stretch", [1, 3], ids=["inside", "far outside"])
def test_the_gradients_in_weights_and_inputs_match_finite_differences(kind, term, stretch):
    member, x = shaken(kind, term).learned().member, points(6, 2, stretch)
    network, w = member.network, member.weights
    in_weights = differences(lambda w: network.value(w, x), w, step=1e-3)
    assert network.weight_jacobian(w, x) == pytest.approx(in_weights, rel=1e-6, abs=1e-8)
    in_inputs = differences(member.mean, x)[:, AXES.numeric]
    assert member.slope(x)[:, AXES.numeric] == pytest.approx(in_inputs, rel=1e-4, abs=1e-5)


@every_member
def test_a_variance_is_the_diagonal_of_the_covariance(kind, term):
    member = shaken(kind, term).learned().member
    view = member.view(points(5, 3))
    assert view.variance == pytest.approx(member.covariance(view, view).diagonal())


@every_member
def test_left_out_predictions_match_real_refits_at_fixed_maps(kind, term):
    data, learned = runs(), shaken(kind, term).learned()
    member, z = learned.member, learned.member.scale.forward(data.y)
    noise = learned.noise / member.scale.stretch(learned.left_out) ** 2
    for row in (0, 7):
        rest = np.arange(len(z)) != row
        refit = posterior.condition(replace(member.network, centres=data.x[rest]), z[rest], noise[rest])
        view = replace(member, network=refit.network, weights=refit.weights, root=refit.root).view(
            data.x[[row]]
        )
        assert learned.left_out[row] == pytest.approx(view.mean[0], rel=1e-6)
        on_scale = learned.left_out_variance[row] / member.scale.stretch(learned.left_out)[row] ** 2
        assert on_scale == pytest.approx(view.variance[0] / view.stretch[0] ** 2 + noise[row], rel=1e-5)


@pytest.mark.parametrize(("shape", "nu"), [("gaussian", np.inf), ("matern52", 2.5), ("matern32", 1.5)])
def test_a_member_with_no_maps_is_scikit_learns_gaussian_process(shape, nu):
    rng = np.random.default_rng(4)
    x, new = rng.uniform(-1, 1, (20, 3)), rng.uniform(-1, 1, (7, 3))
    data = Data(
        x, np.sin(3 * x).sum(axis=1), Axes.around(np.array([[-1.0] * 3, [1.0] * 3])), np.full(20, np.nan)
    )
    member = shaken("plain", Radial(shape), data).learned().member
    variance, lengths = map(np.exp, member.network.thetas)
    kernel = kernels.ConstantKernel(1) + variance[0] * kernels.Matern(lengths, nu=nu)
    process = GaussianProcessRegressor(kernel, alpha=member.scatter, optimizer=None, normalize_y=True)
    mean, covariance = process.fit(x, data.y).predict(new, return_cov=True)
    view = member.view(new)
    assert view.mean == pytest.approx(mean, abs=1e-7)
    assert member.covariance(view, view) == pytest.approx(covariance, abs=1e-7)


def test_fewer_centres_than_runs_give_nearly_the_exact_answer(monkeypatch):
    rng = np.random.default_rng(5)
    x = rng.uniform(-1, 1, (300, 2))
    data = Data(
        x, np.sin(2 * x).prod(axis=1) + 0.1 * rng.normal(size=300), Axes.around(x), np.full(300, np.nan)
    )
    learner = shaken("plain", Radial("gaussian"), data)
    exact = learner.learned()
    monkeypatch.setattr(posterior, "CENTRES", 100)
    sparse = learner.learned()
    assert len(sparse.member.weights) <= 100
    assert sparse.left_out == pytest.approx(exact.left_out, abs=0.02)
    assert sparse.member.view(x).variance.mean() == pytest.approx(
        exact.member.view(x).variance.mean(), rel=0.1
    )


def test_the_descent_finds_a_minimum_on_a_bound_and_can_be_paused():
    def rosenbrock(v):
        a, b = v
        return (1 - a) ** 2 + 100 * (b - a * a) ** 2, np.array(
            [2 * (a - 1) - 400 * a * (b - a * a), 200 * (b - a * a)]
        )

    def cost(v):
        return tuple(1e4 * part for part in rosenbrock(v))

    whole, paused = (
        Descent(cost, np.array([-1.0, 1]), np.ones(2), np.full(2, -2), np.array([0.5, 2])) for _ in "ab"
    )
    whole.advance(300)
    for evaluations in (5, 20, 300):
        paused.advance(evaluations)
    assert whole.x == pytest.approx([0.5, 0.25], abs=0.01)
    assert (paused.x == whole.x).all()
