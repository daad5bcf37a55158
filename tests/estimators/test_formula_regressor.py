import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sondage.errors import SondageError
from sondage.estimators import FormulaRegressor
from sondage.expression import parse

X, Y = np.arange(-2.0, 3)[:, None], np.array([-3.9, -2.1, 0, 1.9, 4.1])


def values(regressor):
    return list(regressor.parameters_.values())


@pytest.mark.parametrize(("y_sd", "errors"), [(None, [0.0516, 0.0365]), (0.5, [0.2236, 0.1581])])
def test_errors_follow_the_residuals_or_the_declared_noise(y_sd, errors):
    line = FormulaRegressor("a + b * x", y_sd=y_sd).fit(X, Y)
    assert_allclose(values(line), [0, 2], atol=1e-9)
    assert_allclose(list(line.errors_.values()), errors, atol=1e-4)
    assert_allclose(line.covariance_, np.diag(list(line.errors_.values())) ** 2, atol=1e-12)
    assert line.summary_.scaled == (y_sd is None)
    assert ("not scaled" in str(line.summary_)) == (y_sd is not None)


def test_too_large_a_chi_square_scales_the_errors_and_says_so():
    line = FormulaRegressor("a + b * x", y_sd=0.01).fit(X, Y)
    assert_allclose([line.summary_.chi_square, line.errors_["b"]], [400, 0.0365], rtol=1e-3)
    assert "too large" in str(line.summary_)
    assert_allclose(line.model_.scatter(X), 0.04 / 3 - 0.01**2)
    assert_allclose(line.set_params(scale_errors=False).fit(X, Y).errors_["b"], 0.01 / 10**0.5)


def test_intervals_allow_for_a_noise_estimated_from_few_rows():
    prediction = FormulaRegressor("a + b * x").fit(X, Y).model_.predict(X[2:3])
    assert_allclose(prediction.high, 3.1824 * 0.05164, rtol=1e-3)  # Student's t on 3 degrees of freedom


@pytest.mark.parametrize("n", [0, 1, 2])
def test_too_few_rows_never_return_the_starting_values(n):
    with pytest.raises(SondageError, match="sample|at least 3 measurements"):
        FormulaRegressor("a + b * x", start={"a": 1, "b": 1}).fit(X[:n], Y[:n])


@pytest.mark.parametrize("formula", ["c + a * b * x", "c + a * x + b * x", "c + a * exp(b + x / 9)"])
def test_parameters_that_cannot_be_told_apart_are_named(formula):
    x = np.arange(10.0)[:, None]
    with pytest.warns(ConvergenceWarning, match="^a and b cannot be told apart"):
        fitted = FormulaRegressor(formula).fit(x, 3 * x[:, 0] + np.sin(5 * x[:, 0]))
    assert (fitted.errors_["a"], fitted.errors_["b"]) == (None, None)
    assert fitted.errors_["c"] > 0
    assert fitted.predict(x, return_std=True)[1].max() < 3


def test_a_factor_that_never_varied_leaves_predictions_elsewhere_unknown():
    with pytest.warns(ConvergenceWarning):
        line = FormulaRegressor("a + b * x").fit(np.full((5, 1), 25.0), 10 + Y / 10)
    here, elsewhere = line.predict([[25.0], [50.0]], return_std=True)[1]
    assert here < 0.2 and elsewhere > 100


def test_a_fit_that_runs_away_is_not_called_good():
    x = np.arange(1.0, 9)[:, None]
    with pytest.warns(ConvergenceWarning, match="did not converge|told apart"):
        FormulaRegressor("a * x / (b + x)", start={"a": 10, "b": 5}).fit(x, x[:, 0] ** 1.2)


def test_starting_values_that_lead_nowhere_are_not_the_result():
    x = np.linspace(500, 4500, 20)
    decay = FormulaRegressor("a * exp(-b * x)", start={"a": 1, "b": 1}).fit(x[:, None], 3 * np.exp(-x / 1000))
    assert_allclose(values(decay), [3, 0.001])
    assert "led nowhere" in str(decay.summary_)


@pytest.mark.parametrize("error", ["reading", "setting"])
@pytest.mark.parametrize("first", [-0.04, 0.04])
def test_a_noisy_input_may_lie_where_the_slope_is_infinite(error, first):
    x = np.linspace(0, 4, 30)
    y = np.append(first, 2 * np.sqrt(x[1:]) + 0.05 * np.sin(np.arange(29.0) ** 2))
    power = FormulaRegressor("a * x^b", x_sd=0.05, x_error=error).fit(x[:, None], y)
    assert_allclose(values(power), [2, 0.5], atol=0.03)
    assert power.summary_.converged


def test_number_types_do_not_change_the_fit():
    x, y = np.arange(1, 9)[:, None], np.array([20, 33, 43, 50, 56, 60, 64, 67])
    fits = [
        FormulaRegressor("a*x / (b+x)", start={"a": kind(90), "b": kind(2)}).fit(
            x.astype(kind), y.astype(kind)
        )
        for kind in (np.int64, np.float32, np.float64)
    ]
    assert values(fits[0]) == values(fits[1]) == values(fits[2])
    assert fits[0].summary_.correlations[0][:2] == ("a", "b")


@pytest.mark.parametrize("y_sd", [None, 0.1])
@pytest.mark.parametrize(
    ("error", "criterion"), [("reading", None), ("reading", "marginal"), ("setting", None)]
)
def test_input_noise_neither_flattens_nor_steepens_a_line(error, criterion, y_sd):
    rng = np.random.default_rng(0)
    first = rng.standard_normal(400)
    second = first + 0.5 * rng.standard_normal(400)
    true, recorded = (first, second) if error == "reading" else (second, first)
    line = FormulaRegressor("a + b * x", x_sd=0.5, y_sd=y_sd, x_error=error, criterion=criterion)
    line.fit(recorded[:, None], 2 * true + 0.1 * rng.standard_normal(400))
    assert abs(line.parameters_["b"] - 2) < 0.15
    assert 0.03 < line.errors_["b"] < 0.08


def test_an_exact_response_gives_the_inverse_regression():
    line = FormulaRegressor("a + b * x", x_sd=0.1, y_sd=0).fit(X, Y)
    assert_allclose(line.parameters_["b"], 1 / np.polyfit(Y, X[:, 0], 1)[0], rtol=1e-6)
    assert_allclose(line.predict(line.inputs_), Y, atol=1e-6)


def test_an_exact_row_is_passed_through():
    line = FormulaRegressor("a + b * x").fit(X, Y, y_sd=[0, 0.1, 0.1, 0.1, 0.1])
    assert_allclose(line.predict(X[:1]), Y[0], atol=1e-8)


def test_awkward_names_are_never_read_as_something_else():
    names = ["E", "lambda", "flow rate", "T (°C)", "x1", "x10"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 6)), columns=names)
    formula = "a*E + b*lambda + c*`flow rate` + d*`T (°C)` + f*x1 + g*x10"
    assert_allclose(values(FormulaRegressor(formula).fit(table, table @ np.arange(1.0, 7))), range(1, 7))


@pytest.mark.parametrize(
    ("formula", "truth", "low", "high"),
    [
        ("a * x / (b + x)", [3e-7, 2e-5], 0, 1e-4),
        ("a * exp(-b / (8.314 * x))", [1e9, 6e4], 300, 360),
        ("a + b * exp(-((x - c) / d)^2)", [5, 40, 656.3, 0.8], 650, 665),
        ("a + b * sin(c * x + d)", [1, 2, 7, 0.5], 0, 6),
        ("a + b / (1 + (x / c)^d)", [10, 90, 0.03, 2.5], 0.001, 0.2),
        ("a * exp(-x / b) + c * exp(-x / d)", [5, 20, 2, 300], 0, 900),
        ("a * log(x - b)", [2, 99], 100, 130),
    ],
)
def test_starting_values_are_found_at_any_scale(formula, truth, low, high):
    x = np.linspace(low, high, 60)
    y = parse(formula).evaluate(dict(zip("abcd", truth, strict=False), x=x))
    fitted = FormulaRegressor(formula).fit(x[:, None], y + 0.003 * y.std() * np.sin(np.arange(60.0) ** 2))
    between = (x[1:] + x[:-1]) / 2
    expected = parse(formula).evaluate(dict(zip("abcd", truth, strict=False), x=between))
    assert np.abs(fitted.predict(between[:, None]) - expected).max() < 0.01 * y.std()


def test_a_polynomial_in_the_calendar_year_keeps_its_digits():
    year = np.arange(1990.0, 2021)
    y = 0.001 * (year - 2000) ** 3 + np.sin(year**2)
    cubic = FormulaRegressor("a + b*x + c*x^2 + d*x^3").fit(year[:, None], y)
    centred, covariance = np.polyfit(year - 2005, y, 3, cov=True)
    assert_allclose(
        [cubic.parameters_["d"], cubic.errors_["d"]], [centred[0], covariance[0, 0] ** 0.5], rtol=1e-5
    )
    assert_allclose(cubic.predict([[2005.0]], return_std=True)[1], covariance[3, 3] ** 0.5, rtol=1e-5)


def test_outliers_are_flagged_but_fitted_and_left_out_errors_match_refits():
    x = np.arange(24.0)
    y = 2 * x + 0.1 * np.sin(x**2) + 30 * np.isin(x, [5, 6])
    line = FormulaRegressor("b * x + a").fit(x[:, None], y)
    assert list(line.outliers_) == [5, 6]
    assert_allclose(values(line), np.polyfit(x, y, 1))
    refits = [np.polyval(np.polyfit(x[x != at], y[x != at], 1), at) for at in x]
    assert_allclose(line.model_.left_out.mean, refits)


@pytest.mark.parametrize(
    ("formula", "start", "message"),
    [
        ("a + b * temprature", None, "slip for temperature"),
        ("a + b * temperature", {"c": 1}, "c has a starting value but is no parameter"),
        ("a + b * temperature", {"a": np.nan}, "starting value of a"),
        ("a * log(temperature - b)", {"a": 1, "b": 0}, "no finite value at temperature = -2"),
        ("a + b * x", None, "uses none of the features"),
        ("a + b * solvent", None, "solvent has levels"),
    ],
)
def test_a_mistake_in_a_formula_is_named(formula, start, message):
    table = pd.DataFrame({"temperature": X[:, 0], "solvent": list("ababa")})
    with pytest.raises(SondageError, match=message):
        FormulaRegressor(formula, start=start).fit(table, Y)


def test_a_column_that_an_array_lacks_is_not_taken_for_a_parameter():
    with pytest.raises(SondageError, match="uses x2, which is not a feature"):
        FormulaRegressor("a * x1 + b * x2").fit(np.hstack([X, X**2]), Y)
