import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sondage.errors import SondageError
from sondage.estimators import CommitteeRegressor, FormulaRegressor, MLPRegressor, RBFRegressor

QUICK = [
    CommitteeRegressor(),
    RBFRegressor(centres=20),
    MLPRegressor(2, starts=1, rounds=2),
    FormulaRegressor(),
]


def plane(n=60):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"speed": rng.uniform(100, 900, n), "feed": rng.uniform(0, 1, n)})
    return table, table.speed / 400 - table.feed + 0.02 * rng.standard_normal(n)


def misread_line(n=400):
    rng = np.random.default_rng(0)
    true = rng.standard_normal((n, 1))
    return true + 0.5 * rng.standard_normal((n, 1)), 2 * true[:, 0] + 0.1 * rng.standard_normal(n)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("regressor", QUICK, ids=lambda regressor: type(regressor).__name__)
def test_scikit_learn_estimator_checks(regressor):
    check_estimator(regressor)


@pytest.mark.parametrize("regressor", QUICK, ids=lambda regressor: type(regressor).__name__)
def test_data_frames_pass_through_pipelines_and_cross_validation(regressor):
    scores = cross_val_score(make_pipeline(StandardScaler(), regressor), *plane(), cv=2)
    assert scores.min() > 0.98


@pytest.mark.parametrize("regressor", [RBFRegressor(), MLPRegressor(2, starts=1)], ids=["rbf", "mlp"])
def test_a_network_undoes_the_flattening_by_reading_errors(regressor):
    low, high = regressor.set_params(x_sd=0.5, y_sd=0.1).fit(*misread_line()).predict([[-1.0], [1.0]])
    assert abs((high - low) / 2 - 2) < 0.2


def test_tuning_does_not_reward_the_flattened_fit():
    grid, line = {"criterion": ["least-squares", "joint"]}, FormulaRegressor("a + b * x", x_sd=0.5)
    assert GridSearchCV(line, grid, scoring="r2").fit(*misread_line()).best_params_["criterion"] != "joint"
    assert GridSearchCV(line, grid).fit(*misread_line()).best_params_["criterion"] == "joint"


def test_score_tends_to_r2_as_the_input_noise_vanishes():
    x, y = misread_line()
    line, weights = FormulaRegressor(x_sd=1e-5).fit(x, y), np.linspace(1, 2, len(y))
    assert_allclose(line.score(x, y, weights), r2_score(y, line.predict(x), sample_weight=weights), atol=1e-4)


def test_row_noise_is_sliced_with_the_folds():
    x, y = misread_line(100)
    per_row = cross_val_score(FormulaRegressor(), x, y, params={"x_sd": np.full(100, 0.5)})
    assert_allclose(per_row, cross_val_score(FormulaRegressor(x_sd=0.5), x, y))


def test_the_meaning_of_an_sd_is_never_guessed_from_its_shape():
    x, y, sd = np.array([[1.0, 2, 4], [3, 1, 2], [5, 6, 1]]), np.array([7.0, 6.5, 11]), [0.1, 0, 0.2]
    total = FormulaRegressor("a * (x0 + x1 + x2)", y_sd=0.1)
    by_row = total.fit(x, y, x_sd=sd).inputs_ != x
    by_feature = total.set_params(x_sd=sd).fit(x, y).inputs_ != x
    assert_array_equal(by_row, [[True] * 3, [False] * 3, [True] * 3])
    assert_array_equal(by_feature, by_row.T)


def test_every_way_to_give_the_same_noise_gives_the_same_fit():
    table, y = plane()
    per_row = pd.DataFrame({"feed": np.full(60, 0.02), "speed": np.nan})
    fits = [
        FormulaRegressor(x_sd=[5, 0.02]).fit(table, y),
        FormulaRegressor(x_sd={"feed": 0.02, "speed": 5}).fit(table, y),
        FormulaRegressor(x_sd=pd.Series({"feed": 0.02, "speed": 5})).fit(table, y),
        FormulaRegressor(x_cov=np.diag([25, 0.0004])).fit(table, y),
        FormulaRegressor(x_sd={"speed": 5}).fit(table, y, x_sd=per_row),
    ]
    for fitted in fits[1:]:
        assert_allclose(fitted.inputs_, fits[0].inputs_, rtol=1e-6)


def test_perfectly_correlated_errors_move_the_inputs_together():
    table, y = plane()
    moves = FormulaRegressor(x_cov=[[25, -0.1], [-0.1, 0.0004]]).fit(table, y).inputs_ - table.to_numpy()
    assert_allclose(moves[:, 0], -250 * moves[:, 1], atol=1e-9)
    assert moves.any()


def test_a_scaler_in_front_of_declared_input_noise_is_pointed_out():
    with pytest.warns(UserWarning, match="looks standardised"):
        make_pipeline(StandardScaler(), FormulaRegressor(x_sd=0.02)).fit(*plane())
    with pytest.warns(UserWarning, match="x_sd of feed exceeds the spread"):
        FormulaRegressor(x_sd=[0, 5], criterion="least-squares").fit(*plane())


def test_text_columns_are_categories():
    table, y = plane()
    table["tool"] = ["steel", "carbide", "ceramic"] * 20
    y = y + (table.tool == "ceramic")
    fitted = RBFRegressor().fit(table, y)
    assert fitted.score(table, y) > 0.99
    with pytest.raises(SondageError, match="tool holds 'wood'"):
        fitted.predict(table.assign(tool="wood"))


@pytest.mark.parametrize(
    ("settings", "per_row", "message"),
    [
        ({"x_sd": [1, -0.1]}, {}, "x_sd is -0.1 at position 1"),
        ({"y_sd": -1}, {}, "y_sd is -1"),
        ({"x_sd": [1, 2, 3]}, {}, r"x_sd has shape \(3,\)"),
        ({"x_sd": np.eye(2)}, {}, "covariance matrix to x_cov"),
        ({"x_sd": {"sped": 1}}, {}, "Did you mean 'speed'"),
        ({"x_sd": "much"}, {}, "x_sd must hold numbers"),
        ({"x_cov": [[1, 2], [2, 1]]}, {}, "not positive semi-definite"),
        ({"x_cov": [[-1, 0], [0, 1]]}, {}, "not positive semi-definite"),
        ({"x_cov": [[1, 0.5], [0, 1]]}, {}, "not symmetric"),
        ({"x_cov": np.eye(2), "x_sd": 1}, {}, "not both"),
        ({"x_error": "berkson"}, {}, "x_error must be"),
        ({"criterion": "odr"}, {}, "no criterion"),
        ({"centres": 0}, {}, "centres must be a whole number"),
        ({"width": -1.0}, {}, "width must be"),
        ({"shape": "round"}, {}, "no shape"),
        ({}, {"x_sd": [1, 0.1]}, "goes to the constructor"),
        ({}, {"y_sd": [1, 0.1]}, r"y_sd has shape \(2,\)"),
    ],
)
def test_bad_settings_are_named(settings, per_row, message):
    with pytest.raises(SondageError, match=message):
        RBFRegressor(**settings).fit(*plane(), **per_row)
