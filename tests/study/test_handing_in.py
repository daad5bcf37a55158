"""Tables handed to a real study."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sondage import Categorical, Numeric, SondageError, Study

FACTORS = {
    "time": Numeric(0.003, 0.7, log=True),
    "b": Numeric(0, 1, step=0.1),
    "c": Categorical(["007", "None"]),
}


def planned(n=4, path=None):
    study = Study(FACTORS, ["y"], strategy="space-filling", path=path)
    return study, study.suggest(n)


def test_a_sheet_has_short_numbers_and_is_matched_after_saving(tmp_path):
    study, plan = planned(12)
    study.sheet(out=(path := tmp_path / "s.xlsx"))
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        assert len(str(row[1].value)) <= 9 and len(str(row[2].value)) <= 3
        row[4].value = row[0].value / 2
    book.save(path)
    assert len(study.record(path).updated) == 12
    pd.testing.assert_frame_equal(study.runs[plan.columns], plan)
    assert not study.record(path)


def test_other_columns_and_their_order_leave_the_fit_alone():
    x = np.linspace(20, 80, 8)
    clean = pd.DataFrame({"x": [19.6, 95, *x], "y": np.sin(np.array([19.6, 95, *x]) / 20)})
    predictions = []
    for table in (clean, clean.assign(operator="Ann", humidity=np.arange(10.0)).iloc[:, ::-1]):
        study = Study({"x": Numeric(20, 80, step=5)}, ["y"])
        study.record(table)
        predictions.append(study.predict({"x": [33, 95]}))
    pd.testing.assert_frame_equal(*predictions)
    assert predictions[0]["y"][1] == pytest.approx(np.sin(95 / 20), abs=0.01)
    assert set(study.suggest(3)["x"]) <= set(range(20, 81, 5))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_studys_own_listings_change_nothing_and_may_be_written_again(tmp_path, suffix):
    study, plan = planned()
    study.record(plan.assign(y=[1 / 3, "failed", 3, None], y_sd=0.1, lot=["007", "a", "", ""], note="=n"))
    study.exclude(1, "cold")
    for name, table in (("runs", lambda: study.table(details=True)), ("history", study.history)):
        study.write(table(), path := tmp_path / f"{name}{suffix}")
        if name == "runs":
            assert not study.record(path) and not study.record(study.runs)
        study.amend(3, {"y": len(name)})
        study.write(table(), path)


def test_runs_moved_to_another_study_stay_excluded():
    study, plan = planned()
    study.record(plan.assign(y=[1, 2, 3, 4]))
    study.exclude(2, "cold")
    other = Study(FACTORS, ["y"])
    other.record(study.runs.drop(columns="run"))
    pd.testing.assert_frame_equal(other.runs, study.runs)


FAULTS = {
    "run": [99, -1, 1.5, "x"],
    "time": [0, "soon", np.inf, "1,234"],
    "b": [7, "failed", "#REF!"],
    "c": ["oil", 8],
    "y": ["high", -np.inf, "<3", "2 or 3"],
}


@pytest.fixture(scope="module")
def half_done(tmp_path_factory):
    study, plan = planned(path=tmp_path_factory.mktemp("study"))
    study.record(plan.assign(y=[1, 2, None, None]))
    return study, plan


@given(
    row=st.integers(0, 3),
    fault=st.sampled_from([(name, cell) for name, cells in FAULTS.items() for cell in cells]),
    options=st.fixed_dictionaries({"amend": st.booleans(), "new": st.booleans()}),
    as_text=st.booleans(),
)
def test_a_refused_table_leaves_the_study_as_it_was(half_done, row, fault, options, as_text):
    study, plan = half_done
    good = pd.concat([plan.assign(y=[1, 2, 3, 4]), plan[:1].assign(run=None, y=5)], ignore_index=True)
    assert study.record(good, preview=True, **options)
    table = good.astype(object)
    table.loc[row, fault[0]] = fault[1]
    before = {file.name: file.read_bytes() for file in study.path.iterdir()}
    with pytest.raises(SondageError, match=f"row {row + 2 * as_text}, column '{fault[0]}'"):
        study.record(table.to_csv(index=False).encode() if as_text else table, **options)
    assert {file.name: file.read_bytes() for file in study.path.iterdir()} == before
