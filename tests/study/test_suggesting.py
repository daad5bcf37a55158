"""Which runs a study asks for."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sondage import Categorical, Numeric, Response, SondageError, Study

EXACT = {"y": Response(sd=0)}


def measure(study, plan, function):
    return study.record(plan.assign(y=function(plan)))


def test_a_small_grid_gets_only_its_unmeasured_cells():
    study = Study({"a": Numeric(0, 2, step=1), "b": Numeric(0, 1, step=0.5)}, EXACT)
    done = pd.DataFrame({"a": [0, 1, 2, 0], "b": [0, 0.5, 1, 1]})
    measure(study, done, lambda t: t.a + t.b**2)
    plan = study.suggest(4)
    cells = set(zip(plan.a, plan.b, strict=True))
    assert len(cells) == 4
    assert cells <= set(itertools.product(range(3), (0, 0.5, 1))) - set(zip(done.a, done.b, strict=True))
    assert list(plan.columns) == ["run", "a", "b"] and plan.a.dtype.kind == "i"


@pytest.mark.parametrize("batches", [(5, 5), (30,)])
def test_batches_spread_over_a_gap_and_keep_clear_of_pending_runs(batches):
    study = Study({"x": Numeric(0, 1)}, ["y"])
    measure(study, pd.DataFrame({"x": np.linspace(0, 0.3, 8)}), lambda t: np.sin(9 * t.x))
    x = np.sort(np.concatenate([study.suggest(n).x for n in batches]))
    assert np.diff(x).min() > 0.1 / len(x)
    assert np.diff(np.r_[0.3, x[x > 0.3], 1]).max() < 0.2


@pytest.mark.parametrize("sd", [0, 0.5])
def test_a_used_up_space_has_nothing_left_or_a_labelled_replicate(sd):
    study = Study({"k": Numeric(1, 6, step=1)}, {"y": Response(sd=sd)})
    study.record({"k": [1, 2, 3, 5, 6], "y": [1.0, 3.9, 3.2, 7.1, 4.9]})
    assert study.suggest(1).k.tolist() == [4]
    plan = study.suggest(1)
    if sd == 0:
        assert plan.empty and "nothing left" in plan.attrs["remarks"][0]
    else:
        twin = study.runs.set_index("run").k[:6].eq(plan.k[0]).idxmax()
        assert plan.note[0] == study.sheet().note.iloc[-1] == f"replicate of run {twin}"


LOOP = """
import sys, numpy as np, sondage
folder = sys.argv[1] if sys.argv[1:] else None
factors = {"a": sondage.Numeric(0, 1), "b": sondage.Categorical(["p", "q"])}
study = sondage.Study(factors, ["y"], seed=3, path=folder)
for n in (8, 3, 3):
    plan = study.suggest(n)
    study.record(plan.assign(y=np.sin(5 * plan.a) + (plan.b == "p")))
    if folder:
        sondage.Study.open(folder).status()
        study = sondage.Study.open(folder)
        study.predict(plan)
print(study.runs.to_csv())
"""


def test_reopening_asking_and_another_process_change_no_run(tmp_path, capsys, monkeypatch):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    monkeypatch.setattr(sys, "argv", ["loop"])
    exec(LOOP, {})
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    other = subprocess.run(
        [sys.executable, "-c", LOOP, tmp_path / "s"], capture_output=True, text=True, check=True
    )
    assert other.stdout.split() == capsys.readouterr().out.split()


def test_the_seed_matters():
    first, second = (Study({"x": Numeric(0, 1)}, ["y"], seed=seed).suggest(6).x for seed in (0, 1))
    assert set(first) != set(second)


def test_runs_outside_the_range_are_used_but_not_imitated():
    study = Study({"t": Numeric(20, 80, step=5)}, ["y"])
    change = measure(study, pd.DataFrame({"t": [19.6, 95, 82.3, 30, 50]}), lambda t: np.sqrt(t.t))
    assert "19.6" in " ".join(change.remarks)
    assert study.status().responses["y"].runs == 5
    assert set(study.suggest(5).t) <= set(range(20, 81, 5))


def test_one_batch_serves_responses_of_very_different_sizes():
    study = Study({"x": Numeric(0, 1)}, ["y1", "y2"])
    x = np.array([0.0, 0.1, 0.2, 0.3, 1.0])
    study.record({"x": x, "y1": x, "y2": np.where(x == 1, np.nan, 1000 * np.sin(6 * x))})
    assert [each.runs for each in study.status().responses.values()] == [5, 4]
    assert study.predict({"x": [1.0]}).y1[0] == pytest.approx(1, abs=0.01)
    plan = study.suggest(6)
    study.record(plan.assign(y1=plan.x, y2=1000 * np.sin(6 * plan.x)))
    grid = np.linspace(0, 1, 50)
    predicted = study.predict({"x": grid})
    assert np.abs(predicted.y1 - grid).max() < 0.01
    assert np.abs(predicted.y2 - 1000 * np.sin(6 * grid)).max() < 50


def test_the_response_further_from_its_target_gets_the_runs():
    def batch(target1, target2):
        responses = {"left": Response(target=target1, sd=0.05), "right": Response(target=target2, sd=0.05)}
        study = Study({"x": Numeric(0, 1)}, responses)
        x = np.linspace(0, 1, 24)
        wave = np.sin(12 * x)
        study.record(
            {"x": x, "left": np.where(x > 0.5, wave, np.nan), "right": np.where(x < 0.5, wave, np.nan)}
        )
        return study.suggest(3).x

    assert batch(0.01, 10).max() < 0.5 < batch(10, 0.01).min()


def test_data_in_one_corner_never_stop_the_study():
    study = Study({"x": Numeric(0, 10)}, {"y": Response(target=0.5)})
    measure(study, pd.DataFrame({"x": np.linspace(9.05, 10, 20)}), lambda t: t.x)
    status = study.status()
    assert status.verdict == "continue" and "x is untested" in status.summary
    assert (study.suggest(3).x < 9).all()


def test_a_factor_that_never_varied_is_untested_and_gets_varied():
    study = Study({"t": Numeric(20, 80), "x": Numeric(0, 1)}, {"y": Response(target=0.5)})
    measure(study, pd.DataFrame({"t": 25, "x": np.linspace(0, 1, 10)}), lambda t: np.sin(3 * t.x))
    status = study.status()
    assert status.verdict != "stop" and list(status.responses["y"].untested) == ["t"]
    sd = study.predict({"t": [25, 50, 80], "x": 0.5}).y_sd
    assert 10 * sd[0] < sd[1] <= sd[2]
    assert study.suggest(4).t.max() > 55


@pytest.mark.parametrize("saved", [False, True])
def test_candidates_come_once_each_under_their_own_labels(saved, tmp_path):
    stock = pd.DataFrame({"x": [0.1, 0.2, 0.35, 0.5, 0.7, 0.9] * 2, "part": [f"{k:03}" for k in range(12)]})
    study = Study({"x": Numeric(0, 1)}, EXACT, candidates=stock, path=tmp_path / "s" if saved else None)
    study.record({"x": [0.2, 0.7], "y": [1.0, 2.0]})
    plan = (Study.open(study.path) if saved else study).suggest(4)
    assert sorted(plan.x) == [0.1, 0.35, 0.5, 0.9]
    assert stock.set_index("part").x[plan.part].tolist() == plan.x.tolist()


def test_a_replicate_takes_another_part_from_stock():
    stock = pd.DataFrame({"x": [0.0, 1.0, 0.0, 1.0], "part": list("ABCD")})
    assert sorted(Study({"x": Numeric(0, 1)}, ["y"], candidates=stock).suggest(4).part) == list("ABCD")


def test_a_held_factor_stands_on_the_sheet_and_narrows_the_region(tmp_path):
    def study(a, **more):
        return Study({"a": Categorical([a]), "b": Numeric(0, 1)}, ["y"], ["a + b <= 0.6"], **more)

    plan = study(0.5).suggest(6)
    assert (plan.a == 0.5).all() and plan.b.between(0, 0.1).all()
    with pytest.raises(SondageError, match=r"a \+ b <= 0.6"):
        study(0.7, path=tmp_path / "s")
    assert not (tmp_path / "s").exists()


def test_a_noisy_setting_makes_a_run_on_a_steep_slope_worth_less():
    study = Study({"x": Numeric(-1, 1, sd=0.03)}, {"y": Response(sd=0.01)})
    measure(study, pd.DataFrame({"x": np.linspace(-1, 1, 25)}), lambda t: np.tanh(4 * t.x))
    steep, flat = study.model().goal.noise(np.array([[0.0], [0.9]])) ** 0.5
    assert steep == pytest.approx(4 * 0.03, rel=0.3) and flat < 0.03


def test_runs_of_ones_own_are_pending_and_carry_a_forecast():
    study = Study({"x": Numeric(0, 1)}, ["y"])
    measure(study, study.suggest(6), lambda t: 3 * t.x)
    assert study.plan({"x": [0.123]}, note="confirm").to_dict("records") == [
        {"run": 7, "x": 0.123, "note": "confirm"}
    ]
    last = study.table(details=True).iloc[-1]
    assert last.state == "planned" and last["y forecast"] == pytest.approx(0.369, abs=0.02)


@pytest.mark.parametrize("n", [0, -1, 2.5, "5", True, 10**9])
def test_a_senseless_number_of_runs_is_refused(n):
    with pytest.raises(SondageError, match="whole number"):
        Study({"x": Numeric(0, 1)}, ["y"]).suggest(n)
