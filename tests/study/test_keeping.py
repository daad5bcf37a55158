"""The store: nothing recorded is lost or silently changed, whoever else is at work."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from sondage import Categorical, Numeric, Response, SondageError, Study
from sondage.models import fitting
from sondage.study import planning, store
from sondage.study.runs import Run

FORMATS = sorted((Path(__file__).parent / "formats").glob("*"))


@pytest.fixture
def study(tmp_path):
    study = Study(
        {"x": Numeric(0, 1)}, {"y": Response(model="a + b * x")}, strategy="random", path=tmp_path / "s"
    )
    study.record({"x": [0.0, 0.5, 1.0], "y": [1.0, 2.1, 3.0]})
    return study


@pytest.fixture
def fits(monkeypatch):
    """The data of every fit made during the test."""
    seen, fit_model = [], fitting.fit_model
    monkeypatch.setattr(
        fitting, "fit_model", lambda data, *a, **k: seen.append(data) or fit_model(data, *a, **k)
    )
    return seen


def sql(study, statement):
    with closing(sqlite3.connect(study.path / "study.db")) as db, db:
        return db.execute(statement).fetchall()


def test_every_format_has_a_sample():
    assert [path.name for path in FORMATS] == [str(k + 1) for k in range(store.FORMAT)]


@pytest.mark.parametrize("sample", FORMATS, ids=lambda path: path.name)
def test_a_study_of_each_released_format_opens_whole(sample, tmp_path):
    study = Study.open(shutil.copytree(sample, tmp_path / "s"))
    assert (
        study.table(details=True).to_csv(index=False).split()
        == (sample / "runs.csv").read_text("utf-8").split()
    )
    assert study.history().to_csv(index=False).split() == (sample / "history.csv").read_text("utf-8").split()
    assert len(study.suggest(1)) == 1


def test_the_latest_sample_has_todays_tables_and_uses_every_field_of_a_run(study, tmp_path):
    sample = Study.open(shutil.copytree(FORMATS[-1], tmp_path / "sample"))
    schema = "SELECT sql FROM sqlite_master ORDER BY name"
    assert sql(sample, schema) == sql(study, schema)
    stored = {key for (record,) in sql(sample, "SELECT record FROM runs") for key in json.loads(record)}
    assert stored | {"number"} == vars(Run()).keys()


def test_the_stored_state_follows_a_result_that_comes_after_an_edit(study):
    study.suggest(1)
    (file := study.path / "study.toml").write_text(file.read_text("utf-8") + "target = 1\n", "utf-8")
    study.record({"run": [4], "y": [2.0]})
    assert sql(study, "SELECT state FROM runs WHERE number = 4") == [("done",)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda study: sql(study, f"PRAGMA user_version = {store.FORMAT + 1}"), "newer Sondage"),
        (lambda study: sql(study, "PRAGMA application_id = 5"), "another program"),
        (lambda study: sql(study, "UPDATE runs SET record = '[1]'"), "damaged"),
        (lambda study: (study.path / "study.db").write_bytes(b"not a database" * 99), "damaged"),
    ],
)
def test_a_store_that_is_not_understood_is_refused_untouched(study, spoil, message):
    spoil(study)
    before = (study.path / "study.db").read_bytes()
    with pytest.raises(SondageError, match=message):
        Study.open(study.path).record({"x": [0.2], "y": [1.0]})
    assert (study.path / "study.db").read_bytes() == before


def test_numpy_scalars_come_back_as_the_same_values(tmp_path):
    factors = {
        "x": Numeric(np.float32(0.1), np.float64(0.7)),
        "k": Categorical(np.array([1, 2, 5])),
        "s": Categorical(np.array(["None", "007"])),
        "on": Categorical([np.True_, np.False_]),
    }
    study = Study(factors, ["y"], seed=np.int64(7), path=tmp_path)
    row = {
        "x": np.float64(1 / 3),
        "k": np.int16(5),
        "s": np.str_("007"),
        "on": np.False_,
        "y": np.float32(0.1),
    }
    study.record([row])
    again = Study.open(tmp_path)
    assert again.definition == study.definition and again.definition.factors["x"].low == 0.1
    assert again.runs.iloc[0].tolist() == [1, "done", 1 / 3, 5, "007", False, 0.1]


def test_a_folder_that_holds_a_study_is_never_reused(study):
    with pytest.raises(SondageError, match="already holds a study"):
        Study({"z": Numeric(0, 1)}, ["y"], path=study.path)
    assert list(Study.open(study.path).definition.factors) == ["x"]


def test_a_study_in_memory_can_be_saved_with_its_history_and_model(tmp_path, fits):
    study = Study({"x": Numeric(0, 1)}, {"y": Response(model="a * x")})
    study.record(study.suggest(4).assign(y=[1, 2, 3, 4]))
    status = study.status()
    study.save(tmp_path)
    study.suggest(1)
    again = Study.open(tmp_path)
    assert len(again.runs) == 5 and again.history().equals(study.history())
    assert again.status().responses == status.responses and len(fits) == 1


def test_a_model_is_fitted_again_only_when_what_it_rests_on_changes(study, fits):
    first = study.status()
    study.suggest(2)
    study.amend(1, {"note": "cloudy"})
    with (study.path / "study.toml").open("a") as file:
        file.write("target = 0.5\n")
    again = Study.open(study.path)
    again.predict({"x": [0.3]})
    assert again.status().responses["y"].target == 0.5 and len(fits) == 1
    again.amend(2, {"y": 2.4})
    assert again.status().responses["y"].parameters != first.responses["y"].parameters and len(fits) == 2


@pytest.mark.parametrize("content", ["x'00ff'", "'{}'", "'[]'", "5"])
def test_a_spoilt_cache_is_just_worked_out_again(study, content):
    status = study.status()
    sql(study, f"UPDATE cache SET content = {content}")
    assert Study.open(study.path).status() == status


def test_a_fit_holds_no_lock(study, monkeypatch):
    fit_model = fitting.fit_model

    def fit_while_others_write(*args, **options):
        with ThreadPoolExecutor(1) as pool:
            for k, other in enumerate((study, Study.open(study.path))):
                pool.submit(other.record, {"x": [0.25], "y": [1.5 + k]}).result(timeout=10)
        return fit_model(*args, **options)

    monkeypatch.setattr(fitting, "fit_model", fit_while_others_write)
    assert study.status().responses["y"].runs == 3 and len(study.runs) == 5


def test_a_suggestion_that_is_overtaken_is_made_again(tmp_path, monkeypatch):
    study = Study({"k": Numeric(1, 6, step=1)}, {"y": Response(sd=0)}, path=tmp_path)
    planned_runs, rivals = planning.planned_runs, [Study.open(tmp_path)]

    def overtaken(*args):
        if rivals:
            rivals.pop().suggest(3)
        return planned_runs(*args)

    monkeypatch.setattr(planning, "planned_runs", overtaken)
    assert study.suggest(3).run.tolist() == [4, 5, 6]
    assert sorted(study.runs.k) == [1, 2, 3, 4, 5, 6]


WORK = """
def work(study):
    for _ in range(8):
        plan = study.suggest(2)
        study.record(plan.assign(y=plan.k * 2))
"""


def test_processes_and_threads_share_a_study_without_losing_or_repeating_a_run(tmp_path):
    responses = {"y": Response(sd=0, model="a * k")}
    study = Study({"k": Numeric(1, 48, step=1)}, responses, strategy="random", path=tmp_path)
    script = f"import sys, scipy.stats\nfrom sondage import Study\n{WORK}\n"
    script += "print(flush=True)\nwork(Study.open(sys.argv[1]))"
    exec(WORK, scope := {})
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(scope["work"], [study, study]))
    runs = study.runs
    assert other.returncode == 0 and sorted(runs.k) == list(range(1, 49)) and (runs.y == 2 * runs.k).all()


def test_two_values_for_one_run_lose_neither_silently():
    study = Study({"x": Numeric(0, 1)}, ["y"], strategy="random")
    plan, together = study.suggest(1), threading.Barrier(2)

    def hand_in(y):
        together.wait()
        study.record(plan.assign(y=y))

    with ThreadPoolExecutor(2) as pool:
        errors = [pool.submit(hand_in, y) for y in (1.0, 2.0)]
    refused = [future.exception() for future in errors]
    assert refused.count(None) == 1 and "--amend" in str(next(filter(None, refused)))
    assert study.runs.y[0] == refused.index(None) + 1


@pytest.mark.parametrize(
    ("pragma", "message"), [("max_page_count = 1", "disk is full"), ("query_only = 1", "read-only")]
)
def test_a_disk_that_refuses_gives_a_message_and_still_lets_one_read(study, monkeypatch, pragma, message):
    connect, before = store._connect, study.runs

    def hobbled(target):
        (db := connect(target)).execute(f"PRAGMA {pragma}")
        return db

    monkeypatch.setattr(store, "_connect", hobbled)
    with pytest.raises(SondageError, match=message):
        study.record({"x": np.linspace(0.01, 0.4, 500), "y": 1.0})
    assert study.runs.equals(before) and study.status().responses["y"].rmse > 0


def test_reading_a_hand_written_study_creates_nothing(tmp_path):
    (tmp_path / "study.toml").write_text("[factors.x]\nlow = 0\nhigh = 1\n[responses.y]\n")
    study = Study.open(tmp_path)
    assert study.runs.empty and study.history().empty and study.status().verdict == "too-few"
    with pytest.raises(SondageError):
        study.record({"x": [0.5], "y": ["high"]})
    assert os.listdir(tmp_path) == ["study.toml"]


def test_a_preview_says_what_recording_does_and_does_nothing(study):
    table = study.suggest(2).assign(y=[1.0, "failed"])
    before = study.runs
    preview = study.record(table, preview=True)
    assert study.runs.equals(before)
    assert preview.summary == study.record(table).summary == "Recorded 2 runs: 1 done, 1 failed."
    assert not study.record(table)


def test_run_numbers_are_never_reused_and_a_cancelled_run_can_still_come_in(study):
    plan = study.suggest(2)
    study.cancel()
    assert study.sheet().empty and study.suggest(1).run.tolist() == [6]
    study.record(plan[:1].assign(y=2.0))
    assert study.runs.state.tolist()[3:] == ["done", "cancelled", "planned"]


def test_second_thoughts_can_be_undone(study):
    before = study.runs
    study.exclude([1, 2], "doubt")
    assert study.status().excluded == [1, 2]
    study.include([1, 2])
    study.amend(3, {"y": None})
    study.fail(3)
    assert study.runs.state[2] == "failed"
    study.amend(3, {"y": 3.0})
    assert study.runs.equals(before)
    assert study.history(3).query("what == 'y'").new.tolist() == [3.0, None, "failed", 3.0]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda study: study.cancel([4, 1]), "exclude it"),
        (lambda study: study.exclude([1, 4], "why"), "cancel it"),
        (lambda study: study.exclude(1, " "), "reason"),
        (lambda study: study.exclude([1, 9], "why"), "no run 9"),
        (lambda study: study.fail([4, 1]), "all its results"),
        (lambda study: study.amend(1, {"yy": 2}), "Did you mean 'y'"),
        (lambda study: study.amend(1, {"y": "much"}), "much"),
        (lambda study: study.amend(1, {"y": np.inf}), "inf"),
        (lambda study: study.amend(1, {"x": None}), "needs a value"),
        (lambda study: study.amend(1, {"y_sd": -1}), "negative"),
    ],
)
def test_a_refused_correction_changes_nothing(study, slip, message):
    study.suggest(1)
    before = (study.path / "study.db").read_bytes()
    with pytest.raises(SondageError, match=message):
        slip(study)
    assert (study.path / "study.db").read_bytes() == before
