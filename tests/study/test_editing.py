"""study.toml may be edited between any two calls, on a study that is already open."""

import numpy as np
import pytest

from sondage import SondageError, Study

TEXT = """
[factors.time]
low = 1
high = 3
unit = "h"

[factors.solvent]
levels = ["water", "ethanol"]

[responses.mass]
unit = "g"
"""


def edit(study, old, new):
    path = study.path / "study.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def planned(tmp_path):
    (tmp_path / "study.toml").write_text('strategy = "random"\n' + TEXT)
    study = Study.open(tmp_path)
    study.suggest(8)
    return study


@pytest.fixture
def study(planned):
    runs = planned.runs
    planned.record(runs.assign(mass=np.sin(runs.time) + (runs.solvent == "water"), mass_sd=0.01))
    return planned


def test_the_next_runs_visit_what_was_added(study):
    before = study.runs
    edit(study, '"random"', '"committee"')
    edit(study, "high = 3", "high = 6")
    edit(study, '"ethanol"]', '"ethanol", "acetone"]\n[responses.purity]')
    assert study.runs.drop(columns="purity").equals(before)
    assert set(study.status().responses["mass"].untested) == {"time", "solvent"}
    plan = study.suggest(4)
    assert plan.time.max() > 4 and "acetone" in set(plan.solvent)


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [
        ("factors.time", "factors.duration", 'was = "time"'),
        ("responses.mass", "responses.weight", 'was = "mass"'),
        ('[factors.solvent]\nlevels = ["water", "ethanol"]', "", "dropped"),
        ("[responses", "[factors.ph]\nlow = 1\nhigh = 9\n[responses", "earlier_value"),
        ('"h"', '"min"', "from_unit"),
        ('"ethanol"', '"alcohol"', "renamed"),
    ],
)
def test_an_edit_that_leaves_values_in_doubt_says_what_to_supply(study, old, new, asked):
    before, stored = study.runs, (study.path / "study.db").read_bytes()
    edit(study, old, new)
    for call in (study.status, study.suggest, lambda: study.record(before)):
        with pytest.raises(SondageError, match=asked):
            call()
    assert (study.path / "study.db").read_bytes() == stored


def test_a_rename_holds_after_its_was_is_deleted(study):
    before = study.runs
    edit(study, "[factors.time]", '[factors.duration]\nwas = "time"')
    assert study.runs.equals(before.rename(columns={"time": "duration"}))
    edit(study, 'was = "time"', "")
    assert Study.open(study.path).runs.duration.equals(before.time)


def test_a_wrong_conversion_can_be_mended_even_after_further_changes(study):
    before = study.runs
    edit(study, 'unit = "g"', 'unit = "mg"\nfrom_unit = { g = 100 }')
    study.amend(1, {"mass": 1234.5})
    study.amend(2, {"note": "cloudy"})
    edit(study, "g = 100", "g = 1000")
    after = study.runs
    assert after.mass.tolist() == pytest.approx([1234.5, *(1000 * before.mass[1:])])
    assert after.mass_sd.tolist() == pytest.approx([10] * 8)


def test_a_dropped_factor_comes_back_with_its_values(study):
    before, block = study.runs, '[factors.solvent]\nlevels = ["water", "ethanol"]'
    edit(study, block, "# gap")
    edit(study, "strategy", 'dropped = ["solvent"]\nstrategy')
    study.amend(3, {"mass": 7})
    assert "solvent" not in study.runs
    edit(study, 'dropped = ["solvent"]', "")
    edit(study, "# gap", block)
    assert study.runs.solvent.equals(before.solvent) and study.runs.mass[2] == 7


def test_a_late_factor_takes_its_earlier_value_in_earlier_runs_only(study):
    edit(study, "[responses", "[factors.ph]\nlow = 1\nhigh = 9\nearlier_value = 7\n[responses")
    study.record({"time": [2], "solvent": ["water"], "ph": [3], "mass": [1.0]})
    study.amend(1, {"ph": 6.5})
    study.amend(2, {"mass": 0.5})
    edit(study, "earlier_value = 7", "earlier_value = 8")
    assert study.runs.ph.tolist() == [6.5, *[8] * 7, 3]


def test_an_edit_names_only_the_planned_runs_that_it_concerns(tmp_path):
    text = 'strategy = "space-filling"\n[responses.y]\n[factors.s]\nlevels = ["a", "b", "c"]\n'
    (tmp_path / "study.toml").write_text(text)
    study = Study.open(tmp_path)
    (number,) = study.suggest(3).query("s == 'c'").run
    edit(study, ', "c"', "")
    with pytest.raises(SondageError, match=f"concerns run {number},.*cancel it .*cancel DIR {number}`"):
        study.suggest(1)


def test_cancelling_clears_the_way_for_an_edit_that_only_concerns_planned_runs(planned):
    edit(planned, "factors.time", "factors.pressure")
    with pytest.raises(SondageError, match="cancel --all"):
        planned.suggest(1)
    planned.cancel()
    assert planned.suggest(1).columns.tolist() == ["run", "pressure", "solvent"]
    with pytest.raises(SondageError, match="Run 1 has no value for 'pressure'"):
        planned.record({"run": [1], "mass": [2.0]})
