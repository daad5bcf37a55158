"""What a study predicts, and what it says about itself."""

import json

import numpy as np
import pandas as pd
import pytest

from sondage import Categorical, Numeric, Response, SondageError, Study

GRID = np.linspace(0, 1, 41)


def line_study(x, y, **response):
    study = Study({"x": Numeric(0, 1)}, {"y": Response(**response)})
    study.record({"x": x, "y": y})
    return study


def noise(n, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, n)


def test_units_and_offsets_change_neither_the_runs_worth_nor_the_intervals():
    def errors(length, times, plus):
        study = Study({"x": Numeric(0, length)}, ["y"])
        for n in (6, 4):
            plan = study.suggest(n)
            study.record(plan.assign(y=times * np.sin(7 * plan.x / length) + plus))
        predicted = study.predict({"x": GRID * length})
        return np.std((predicted.y - plus) / times - np.sin(7 * GRID)), predicted.y_sd.mean() / times

    error, sd = errors(1, 1, 0)
    for scaled in (errors(1e-9, 1, 0), errors(1, 1e4, 0)):
        assert scaled[0] < 0.01 and sd / 3 < scaled[1] < 3 * sd
    assert max(error, errors(1, 1, 300)[0]) < 0.01


def test_replicates_are_all_kept_and_give_the_noise():
    study = Study({"x": Numeric(0, 4)}, ["y"])
    study.record({"x": [2, 2, 2], "y": [4.9, 5.0, 5.1]})
    status = study.status().responses["y"]
    assert status.runs == 3 and 0.06 < status.noise_sd < 0.16
    assert study.predict({"x": [2]}).y[0] == pytest.approx(5, abs=0.02)


def test_near_twins_leave_the_model_finite():
    x = np.r_[np.linspace(0, 0.9, 10), np.linspace(0, 0.9, 10) + 1e-12]
    study = line_study(x, np.cos(4 * x))
    assert len(study.runs) == 20 and np.isfinite(study.predict({"x": GRID}).to_numpy(float)).all()


@pytest.mark.parametrize("y", [[7.0] * 6, [7.0], [7.0, 8.0, 6.0], [0.0] * 12])
def test_scant_or_flat_data_predict_fill_space_and_never_stop(y):
    study = line_study(np.linspace(0.1, 0.4, len(y)), y, target=10)
    predicted = study.predict({"x": [0.1, 0.9]})
    assert predicted.y[0] == pytest.approx(y[0], abs=1.5) and np.isfinite(predicted.y_sd).all()
    assert study.status().verdict == "too-few"
    x = np.sort(study.suggest(4).x)
    assert np.diff(x).min() > 0.03 and x[-1] > 0.75


def test_a_gross_outlier_is_flagged_by_run_number_and_resisted():
    x = np.linspace(0, 1, 21)
    study = line_study(x, np.sin(4 * x) + noise(21, 0.05) + 30 * (np.arange(21) == 8))
    study.exclude(2, "so that rows and run numbers differ")
    status = study.status()
    assert status.responses["y"].outliers == [9] and "run 9" in status.remarks[0]
    assert np.abs(study.predict({"x": GRID}).y - np.sin(4 * GRID)).max() < 0.2


def test_a_narrow_peak_is_measured_again_and_then_believed():
    def truth(x):
        return np.sin(4 * x) + 5 * np.exp(-(((x - 0.4) / 0.015) ** 2))

    x = np.linspace(0, 1, 21)
    study = line_study(x, truth(x) + noise(21, 0.05))
    plan = study.suggest(3)
    assert np.abs(plan.x - 0.4).min() < 0.01
    study.record(plan.assign(y=truth(plan.x) + noise(3, 0.05, 1)))
    assert study.status().responses["y"].outliers == []
    assert study.predict({"x": [0.4]}).y[0] == pytest.approx(truth(0.4), abs=0.7)


def test_a_response_of_six_decades_is_right_in_proportion_and_its_intervals_follow_the_noise():
    x = np.linspace(0, 1, 40)
    study = line_study(x, 10 ** (6 * x**1.5) * np.exp(noise(40, 0.05)))
    predicted = study.predict({"x": GRID}, measurement=True)
    assert np.abs(np.log(predicted.y / 10 ** (6 * GRID**1.5))).max() < 0.15
    assert ((predicted.y_high - predicted.y_low) / predicted.y).between(0.1, 0.5).all()


def test_points_outside_the_region_are_marked_and_unseen_levels_refused():
    study = Study(
        {"a": Numeric(0, 1), "b": Numeric(0, 1), "c": Categorical(["p", "q"])}, ["y"], ["a + b <= 1.5"]
    )
    plan = study.suggest(8)
    study.record(plan.assign(y=plan.a + plan.b))
    asked = pd.DataFrame({"a": [0.5, 9, 1], "b": [0.5, 0.5, 1], "c": "p"}, index=[7, 3, 5])
    predicted = study.predict(asked)
    assert list(predicted.columns) == ["y", "y_sd", "y_low", "y_high", "extrapolated"]
    assert predicted.extrapolated.to_dict() == {7: False, 3: True, 5: True}
    with pytest.raises(SondageError, match="'r' is not among the levels"):
        study.predict(asked.assign(c="r"))
    with pytest.raises(SondageError, match="predictions"):
        study.record(asked.join(predicted))


def test_predictions_and_intervals_respect_physical_limits():
    x = np.linspace(0, 1, 15)
    study = line_study(x, np.clip(300 * x - 100, 0, 100), low=0, high=100, sd=3)
    predicted = study.predict({"x": np.linspace(-1, 2, 61)}, measurement=True)
    assert predicted.y_low.min() == 0 and predicted.y_high.max() == 100
    assert predicted.y.between(predicted.y_low, predicted.y_high).all()


def test_the_next_measurement_adds_the_noise_to_the_interval():
    study = line_study(GRID, 2 * GRID + noise(41, 0.1), sd=0.1)
    true, measured = (study.predict({"x": [0.5]}, measurement=kind).y_sd[0] for kind in (False, True))
    assert true < 0.05 and np.sqrt(measured**2 - true**2) == pytest.approx(0.1, rel=0.2)


def test_a_rows_own_sd_beats_the_declared_one():
    study = Study({"x": Numeric(1, 9, sd="10%", error="reading")}, {"y": Response(sd=2, model="a * x")})
    study.record({"x": [1, 2, 4], "y": [2, 4, 8], "x_sd": [None, 0, 0.3], "y_sd": [0.5, None, 1]})
    data = study.model().data
    assert data.y_sd.tolist() == [0.5, 2, 1] and data.x_noise.sd.ravel().tolist() == [0.1, 0, 0.3]
    assert study.status().responses["y"].criterion == "joint"


def test_corrections_leave_no_trace_in_the_model_but_stay_in_the_history():
    table = pd.DataFrame({"x": np.linspace(0, 1, 12), "y": 4 + np.sin(5 * np.linspace(0, 1, 12))})
    table.loc[6, "y"] = 4.1
    clean = line_study(*table.drop(4).T.to_numpy())
    mended = line_study(table.x, table.y.mask(table.index == 6, 41).mask(table.index == 4, 9))
    mended.status()
    mended.exclude(5, "spilt")
    mended.amend(7, {"y": 4.1})
    pd.testing.assert_frame_equal(mended.predict({"x": GRID}), clean.predict({"x": GRID}), check_exact=True)
    history = mended.history([5, 7])[["run", "what", "old", "new"]].to_numpy().tolist()
    assert [7, "y", 41, 4.1] in history and [5, "excluded", None, "spilt"] in history


def test_column_order_and_other_columns_do_not_matter():
    table = pd.DataFrame(np.random.default_rng(0).random((10, 2)), columns=["a", "b"]).eval("y = a * b")
    plain, wide = (Study({"a": Numeric(0, 1), "b": Numeric(0, 1)}, ["y"]) for _ in range(2))
    plain.record(table)
    change = wide.record(table.assign(operator="Ada", humidity=range(10)).iloc[:, ::-1])
    assert "'operator'" in change.remarks[0] and "'humidity'" in change.remarks[0]
    assert wide.predict(table).equals(plain.predict(table))
    assert wide.runs.humidity.tolist() == list(range(10))


@pytest.mark.parametrize(
    ("target", "verdict"),
    [(None, "continue"), (0.2, "stop"), ("2%", "stop"), ("0.2%", "continue"), (1e-4, "noise-limited")],
)
def test_the_verdict_follows_the_target(target, verdict):
    status = line_study(GRID, 10 + np.sin(3 * GRID) + noise(41, 0.1), target=target).status()
    assert status.verdict == verdict
    assert status.responses["y"].noise_sd == pytest.approx(0.1, rel=0.35)
    assert 0.01 < status.responses["y"].rmse <= status.responses["y"].rmse_high < 0.2
    assert json.loads(json.dumps(status.to_dict(), allow_nan=False))["verdict"] == verdict


def test_a_study_stops_only_when_every_target_is_met():
    responses = {"u": Response(target=1), "v": Response(target=1), "w": Response()}
    study = Study({"x": Numeric(0, 1)}, responses)
    study.record({"x": GRID[::2], "u": GRID[::2] ** 2})
    assert study.status().verdict == "too-few" and "v" in study.status().summary
    predicted = study.predict({"x": [0.5]})
    assert predicted.u[0] == pytest.approx(0.25, abs=0.01) and np.isnan(predicted.v[0])
    study.record(study.runs.assign(v=GRID[::2]))
    assert study.status().verdict == "stop" and "leaves out w" in study.status().remarks[0]


def test_a_young_formula_study_says_why_it_has_no_model_and_goes_on():
    study = line_study([0.5], [1.0], model="a + b * x + c * x**2")
    assert study.status().verdict == "too-few" and "cannot be fitted" in study.status().remarks[0]
    with pytest.raises(SondageError, match="no model"):
        study.predict({"x": [0.5]})
    assert len(study.suggest(3)) == 3
