"""Formulas against published answers and against an independent library."""

import numpy as np
import odrpack
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sondage.axes import Axes
from sondage.models.contract import Data, InputNoise
from sondage.models.fitting import fit_model

RATIONAL = "(b1 + b2*x + b3*x^2 + b4*x^3) / (1 + b5*x + b6*x^2 + b7*x^3)"
NIST = {
    "chwirut1": "exp(-b1*x) / (b2 + b3*x)",
    "thurber": RATIONAL,
    "hahn1": RATIONAL,
    "enso": "b1 + b2*cos(2*pi*x/12) + b3*sin(2*pi*x/12) + b5*cos(2*pi*x/b4) + b6*sin(2*pi*x/b4)"
    " + b8*cos(2*pi*x/b7) + b9*sin(2*pi*x/b7)",
}


def fit(formula, x, y, x_sd=0.0, y_sd=np.nan, correlation=None, **options):
    x, y = np.array(x, float).reshape(len(y), -1), np.array(y, float)
    sd = np.broadcast_to(np.array(x_sd, float).T, x.T.shape).T
    noise = InputNoise(sd, np.ones(x.shape[1], bool), correlation)
    data = Data(x, y, Axes.around(x), np.broadcast_to(np.array(y_sd, float), y.shape), noise)
    return fit_model(data, formula, names=["x", "t"][: x.shape[1]], **options)


def values(model):
    return [p.value for p in model.summary.parameters]


def errors(model):
    return [p.error for p in model.summary.parameters]


@pytest.fixture
def table(reference_data):
    return lambda name: pd.read_csv(reference_data / "eiv" / f"{name}.csv")


def test_pearson_york_line(table):
    t = table("pearson_york")
    model = fit("a + b*x", t.x, t.y, t.sx, t.sy)
    assert_allclose(values(model), [5.479910224, -0.480533407], rtol=1e-6)
    assert_allclose(errors(model), [0.294970735, 0.0579850090], rtol=1e-6)
    assert_allclose(model.summary.chi_square / model.summary.dof, 1.483294149, rtol=1e-8)
    assert (model.summary.criterion, model.summary.scaled) == ("joint", False)


def test_iso_28037_line(table):
    t = table("iso28037_line")
    model = fit("a + b*x", t.x, t.y, t.sx, t.sy)
    assert_allclose(values(model), [0.5788, 2.159], atol=7e-4)
    assert_allclose(errors(model), [0.4764, 0.1355], atol=1e-4)
    assert_allclose((model.root @ model.root.T)[0, 1], -0.0577, atol=1e-4)
    assert (round(model.summary.chi_square, 3), model.summary.dof) == (2.743, 4)


def test_iso_6143_first_calibration(table):
    t = table("iso6143_ex1")
    model = fit("b0 + b1*x", t.response, t.content, t.u_response, t.u_content)
    assert_allclose(values(model), [-0.35747, 24.612], rtol=5e-5)
    assert_allclose(errors(model), [0.15716, 0.48048], rtol=5e-4)
    assert_allclose(model.summary.chi_square, 0.6743, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "standard", "uncertainty", "chi_square"),
    [
        ("b0 + b1*x", [3.9189e-4, 2.4286e-5], [1.1458e-3, 2.4161e-8], 6.04445),
        (
            "b0 + b1*x + b2*x^2",
            [-1.4037e-4, 2.4403e-5, -4.1096e-13],
            [1.175e-3, 5.901e-8, 1.895e-13],
            1.39638,
        ),
    ],
)
def test_iso_6143_second_calibration(table, formula, standard, uncertainty, chi_square):
    """The standard's own figures stop short of the minimum, which METAS's program also finds."""
    t = table("iso6143_ex2")
    model = fit(formula, t.response, t.content, t.u_response, t.u_content)
    assert np.all(np.abs(np.subtract(values(model), standard)) < 0.05 * np.array(uncertainty))
    assert_allclose(errors(model), uncertainty, rtol=0.01)
    assert_allclose(model.summary.chi_square, chi_square, rtol=1e-5)


@pytest.mark.parametrize("start", [{"b1": 1500, "b2": -50, "b3": -0.1}, None])
def test_odrpack_sandstone(table, start):
    t = table("odrpack_sandstone")
    model = fit("b1 + b2 * (exp(b3*x) - 1)^2", t.x, t.y, 1 - t.x_exact, 1, start=start)
    assert_allclose(values(model), [1264.65481, -54.0184100, -0.0878497122], rtol=1e-5)
    assert_allclose(errors(model), [1.03, 1.58, 0.00633], rtol=5e-3)
    assert_allclose(model.summary.chi_square, 21.4455017, rtol=1e-7)
    assert model.summary.scaled
    assert_allclose(model.inputs[t.x_exact == 1, 0], t.x[t.x_exact == 1], atol=0)


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(table, name, start):
    t, certified = table(f"nist_{name}"), table("nist_certified").query("dataset == @name")
    model = fit(NIST[name], t.x, t.y, start=dict(zip(certified.parameter, certified[start], strict=True)))
    found = sorted(model.summary.parameters, key=lambda p: p.name)
    assert_allclose([p.value for p in found], certified.certified, rtol=1e-5)
    assert_allclose([p.error for p in found], certified.certified_sd, rtol=1e-5)
    assert_allclose(model.summary.residual_sd**2 * model.summary.dof, certified.certified_rss, rtol=1e-9)
    assert model.summary.converged


@pytest.mark.parametrize("name", NIST)
def test_nist_minimum_is_found_without_starting_values(table, name):
    t, certified = table(f"nist_{name}"), table("nist_certified").query("dataset == @name")
    summary = fit(NIST[name], t.x, t.y).summary
    assert summary.residual_sd**2 * summary.dof <= certified.certified_rss.iloc[0] * (1 + 1e-8)


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_joint_fit_agrees_with_odrpack(seed, correlated):
    def surface(x, b):
        return b[0] * np.exp(-b[1] * x[0]) + b[2] * np.sin(x[1]) * x[0]

    rng = np.random.default_rng(seed)
    truth, z = rng.uniform(1, 3, 3), rng.uniform(0, 2, (40, 2))
    x_sd, y_sd = rng.uniform(0.01, 0.08, z.shape), rng.uniform(0.02, 0.1, 40)
    correlation = np.array([[1, 0.7], [0.7, 1]]) if correlated else np.eye(2)
    x = z + x_sd * rng.multivariate_normal([0, 0], correlation, 40)
    y = surface(z.T, truth) + y_sd * rng.standard_normal(40)
    model = fit("p*exp(-q*x) + r*sin(t)*x", x, y, x_sd, y_sd, correlation, scale_errors=False)

    weight = np.linalg.inv(x_sd[:, :, None] * correlation * x_sd[:, None]).transpose(1, 2, 0).copy()
    peer = odrpack.odr_fit(
        surface, x.T.copy(), y, truth, weight_x=weight, weight_y=y_sd**-2, diff_scheme="central", sstol=1e-14
    )
    assert_allclose(values(model), peer.beta, rtol=1e-5)
    assert_allclose(model.summary.chi_square, peer.sum_square, rtol=1e-8)
    assert_allclose(model.root @ model.root.T, peer.cov_beta, rtol=1e-3, atol=1e-8)
    assert_allclose(model.inputs, peer.xplusd.T, atol=1e-5)
