"""Study.run with Python functions."""

import itertools
import os
import sqlite3
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sondage import Categorical, Numeric, Response, SondageError, Study
from sondage.runner import supply
from sondage.study import desk, store

LINE = {"model": "p + q * a", "sd": 0}


def plane(a, b):
    return a + 2 * b


def states(study):
    return study.runs["state"].value_counts().to_dict()


def edit(old, new):
    path = Path("s/study.toml")
    assert old in (text := path.read_text())
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize("workers", [1, 4])
def test_the_budget_is_the_total_and_each_run_is_made_once(make, workers):
    study, calls = make(), []
    study.record({"a": [0.1, 0.2], "b": [0.5, 0.5], "y": [1.1, 1.2]})
    study.suggest(3)
    for _ in range(2):
        status = study.run(lambda a, b: calls.append((a, b)) or plane(a, b), 17, workers=workers)
    runs = study.runs
    assert states(study) == {"done": 17} and status.runs["done"] == 17
    assert sorted(calls) == sorted(zip(runs["a"][2:], runs["b"][2:], strict=True))
    np.testing.assert_allclose(runs["y"], plane(runs["a"], runs["b"]))


def test_one_worker_makes_the_same_runs_however_long_they_take(make):
    quick, slow = make(path=None), make()
    quick.run(plane, 16)
    slow.run(lambda a, b: time.sleep(0.1 * a) or plane(a, b), 16)
    pd.testing.assert_frame_equal(quick.runs, slow.runs)


def test_it_stops_at_the_target_and_leaves_nothing_planned(make):
    study = make(responses={"y": Response(model="p * a + q * b", target=0.01)})
    assert study.run(plane, 200, workers=2).verdict == "stop"
    assert list(states(study)) == ["done"] and len(study.runs) < 30
    assert study.run(lambda a, b: 1 / 0, 200).verdict == "stop"


def test_a_small_space_ends_when_it_is_used_up_and_gives_values_their_types(make, caplog):
    study, calls = make({"a": Numeric(1, 3, step=1), "on": Categorical([True, False])}), []
    study.run(lambda a, on: calls.append((a, on)) or a, 50, workers=3)
    assert sorted(calls) == sorted(itertools.product([1, 2, 3], [True, False]))
    assert {(type(a), type(on)) for a, on in calls} == {(int, bool)}
    assert "nothing left" in caplog.text


def test_a_free_worker_waits_for_no_other(make):
    study, count, rest = make(), itertools.count(), threading.Event()

    def simulate(a, b):
        if (k := next(count)) == 0:
            assert rest.wait(60)
        elif k == 19:
            rest.set()
        return a

    with ThreadPoolExecutor(2) as pool:
        study.run(simulate, 20, pool)
    assert states(study) == {"done": 20}


def test_a_free_worker_waits_for_no_fit(make, monkeypatch):
    study, count, judge, last = make(), itertools.count(1), desk.StudyDesk.judge, threading.Event()
    monkeypatch.setattr(supply, "QUICK", 0)
    monkeypatch.setattr(
        desk.StudyDesk, "judge", lambda self, now: (not now.done or last.wait(60)) and judge(self, now)
    )

    def simulate(a, b):
        if next(count) == 18:
            last.set()
        return a

    study.run(simulate, 18, workers=6)
    assert states(study) == {"done": 18}


def test_a_fit_that_breaks_down_does_not_end_the_study(make, monkeypatch, caplog):
    study = make()
    monkeypatch.setattr(desk, "judge", lambda *_: np.linalg.cholesky([[-1.0]]))
    assert study.run(plane, 12).runs["done"] == 12 and "A fit failed" in caplog.text


def test_runs_in_flight_are_kept_clear_of(make):
    study = make({"a": Numeric(0, 1, step=0.05)}, strategy="committee")
    study.run(lambda a: time.sleep(0.2 * a) or a * a, 21, workers=4)
    assert study.runs["a"].nunique() == 21


def test_it_learns_to_keep_out_of_where_runs_fail(make):
    def simulate(a, b):
        if a + b > 1.2:
            raise ArithmeticError("diverged")
        return a

    study = make(strategy="space-filling")
    study.run(simulate, 50)
    runs = study.runs
    failed = runs["state"] == "failed"
    assert failed.equals(runs["a"] + runs["b"] > 1.2)
    assert failed[:10].any() and failed[25:].mean() < 0.16  # half of the 32% that a blind design loses
    assert set(runs["note"][failed]) == {"Failed: ArithmeticError: diverged"}
    assert "in simulate" in Path(f"s/runs/{runs['run'][failed].iloc[0]:04}/traceback.txt").read_text()


def test_each_response_stands_or_fails_alone(make):
    study = make(responses={"y": Response(**LINE), "z": Response(**LINE)})
    study.run(lambda a, b: {"y": np.array([a]), "z": np.inf, "y_sd": 0.5, "steps": 7, "state": "ok"}, 2)
    row = study.table().iloc[0]
    assert (row["state"], row["y"], row["z"], row["y_sd"], row["steps"]) == (
        "done",
        row["a"],
        "failed",
        0.5,
        7,
    )
    assert row["note"] == "Failed: z is inf"


@pytest.mark.parametrize(
    ("function", "budget", "cause"),
    [
        (lambda x: x, 40, "unexpected keyword"),
        (lambda x: x, 2, "unexpected keyword"),
        (lambda a, b: None, 40, "y is None"),
        (lambda a, b: {"Y": a}, 40, "'Y' where the study has 'y'"),
    ],
)
def test_a_broken_simulator_spends_no_budget_and_marks_nothing(make, function, budget, cause):
    study = make()
    with pytest.raises(SondageError, match=cause):
        study.run(function, budget)
    assert states(study) == {"planned": min(budget, 6)} and "note" not in study.runs
    study.run(plane, 8)
    assert states(study) == {"done": 8}


def test_a_simulator_that_breaks_in_the_night_is_told_from_bad_luck(make):
    study, count = make(), itertools.count(1)
    study.run(lambda a, b: np.nan if 4 <= next(count) <= 9 else a, 12)
    assert states(study) == {"done": 6, "failed": 6}
    with pytest.raises(SondageError, match="as do runs that once succeeded.*licence"):
        study.run(lambda a, b: a if next(count) < 16 else exit("no licence"), 60)
    assert states(study) == {"done": 8, "failed": 6, "planned": 6}
    study.run(plane, 20, retry_failed=True)
    assert states(study) == {"done": 20}


def test_quick_failures_wait_for_a_slow_success(make):
    study, count, failed = make(), itertools.count(), threading.Event()
    study.run(
        lambda a, b: a if next(count) == 0 and failed.wait(60) else 1 / 0,
        8,
        workers=2,
        progress=lambda now: now.failed >= 6 and failed.set(),
    )
    assert states(study) == {"done": 1, "failed": 7}


def test_an_interrupted_run_is_queued_again(make):
    study, calls = make(), []

    def simulate(a, b):
        calls.append(a)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return a

    with pytest.raises(KeyboardInterrupt):
        study.run(simulate, 6)
    assert states(study) == {"done": 3, "planned": 1}
    study.run(simulate, 6)
    assert states(study) == {"done": 6} and len(calls) == 7 and calls[3] == calls[4]


def test_others_work_beside_a_runner_and_no_run_is_given_out_twice(make, caplog):
    study, other, count, seen = make(), Study.open("s"), itertools.count(1), {}

    def simulate(a, b):
        if next(count) == 5:
            seen["states"], seen["theirs"] = states(other), other.suggest(2)["run"].tolist()
            assert "runner is at work" in other.status().advice
            other.record({"run": [5], "a": [a], "b": [b], "y": [-1.0]})
            assert np.isfinite(other.predict({"a": [0.5], "b": [0.5]})["y"][0])
            for second in (study, other):
                with pytest.raises(SondageError, match=f"Another runner.*process {os.getpid()} "):
                    second.run(plane, 9)
        return a

    study.run(simulate, 9)
    runs = study.runs.set_index("run")
    assert seen["states"] == {"done": 4, "running": 1} and states(study) == {"done": 9, "planned": 2}
    assert set(runs["state"][seen["theirs"]]) == {"planned"}
    assert runs["y"][5] == -1 and "Run 5 was recorded meanwhile" in caplog.text


def test_a_range_may_be_edited_under_way(make):
    study, count = make({"a": Numeric(0, 1)}), itertools.count(1)
    study.run(lambda a: (next(count) == 3 and edit("low = 0\nhigh = 1", "low = 2\nhigh = 3")) or a, 7)
    assert (study.runs["a"] >= 2).tolist() == [False] * 3 + [True] * 4


@pytest.mark.parametrize(
    ("new", "scale"), [('unit = "mm"\nfrom_unit = { m = 1000 }', 1000), ('unit = "m"\nslip', 1)]
)
def test_an_edit_that_stops_the_runner_loses_and_misreads_no_result(make, new, scale):
    study, count = make(responses={"y": Response(unit="m", **LINE)}), itertools.count(1)

    def simulate(a, b):
        if next(count) == 3:
            edit('unit = "m"', new)
            if scale > 1:
                Study.open("s").status()  # which stores the new definition
        return a

    with pytest.raises(SondageError, match="study.toml"):
        study.run(simulate, 9)
    edit(new, new.removesuffix("slip"))
    assert states(study) == {"done": 3}
    np.testing.assert_allclose(study.runs["y"], scale * study.runs["a"])


def test_a_full_disk_gives_a_message_with_the_result_and_leaves_the_store_whole(make, monkeypatch):
    study, count, connect = make(), itertools.count(1), store._connect

    def cramped(target):
        db = connect(target)
        db.execute("PRAGMA max_page_count = 1")  # no page beyond those that exist
        return db

    def simulate(a, b):
        if next(count) < 3:
            return a
        monkeypatch.setattr(store, "_connect", cramped)
        return {"y": 123.5} | {f"log {k}": "x" * 300 for k in range(200)}

    with pytest.raises(SondageError, match=r"disk is full.*run 3: \{'y': 123.5\}"):
        study.run(simulate, 9)
    monkeypatch.setattr(store, "_connect", connect)
    assert sqlite3.connect("s/study.db").execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert states(study) == {"done": 2, "planned": 1}


class Fatal:
    """A function that kills the process that receives it."""

    def __call__(self): ...

    def __reduce__(self):
        return os._exit, (1,)


def test_a_process_pool_runs_commands_and_its_breaking_fails_no_run(make):
    study = make()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        study.run("echo {a}", 2, pool)
        with pytest.raises(SondageError, match="broke down"):
            study.run(Fatal(), 5, pool)
    assert states(study) == {"done": 2, "planned": 1}
    assert float(Path("s/runs/0002/stdout.txt").read_text()) == study.runs["y"][1]


@pytest.mark.parametrize(
    "options", [{"budget": 0}, {"budget": 2.5}, {"workers": 0}, {"executor": 4}, {"function": 3}]
)
def test_a_wrong_argument_plans_nothing(make, options):
    study = make()
    with pytest.raises(SondageError):
        study.run(**{"function": plane} | options)
    assert study.runs.empty
