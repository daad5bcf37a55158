from dataclasses import replace

import pandas as pd
import pytest

from sondage.errors import SondageError
from sondage.space import Categorical, Numeric
from sondage.study.definition import Definition, Response
from sondage.study.history import events
from sondage.study.intake import intake, read_candidates, read_for, read_settings
from sondage.study.runs import Run

DEFINITION = Definition(
    {"heat": Numeric(20, 80, step=5, unit="°C"), "solvent": Categorical(["water", "ethanol"])},
    {"yield": Response(unit="%", high=100), "mass": Response()},
)
PLANS = [{"heat": 20.0, "solvent": "water"}, {"heat": 80.0, "solvent": "ethanol"}]
PLANNED = [Run(number, plan, plan) for number, plan in enumerate(PLANS, 1)]
SHEET = "run,heat,solvent,yield,mass,note\n"
LOOSE = "heat,solvent,yield,mass\n"


def take(text, runs=PLANNED, definition=DEFINITION, **options):
    return intake(read_for(definition, text.encode(), name="t.csv"), definition, runs, "id", **options)


def after(text, runs=PLANNED, **options):
    change = take(text, runs, **options)
    updated = {run.number: run for run in change.updated}
    added = [replace(run, number=number) for number, run in enumerate(change.added, len(runs) + 1)]
    return [updated.get(run.number, run) for run in runs] + added


def said(change):
    return " ".join(change.remarks)


def test_a_numbered_row_completes_its_run_even_a_cancelled_one():
    runs = after(
        SHEET + "2,80,ethanol,41,,cloudy\n1,20,water,,,\n",
        [PLANNED[0], replace(PLANNED[1], waiting="cancelled")],
    )
    assert [run.state for run in runs] == ["planned", "done"]
    assert (runs[1].results, runs[1].note) == ({"yield": 41}, "cloudy")


def test_run_numbers_and_results_are_enough():
    assert after("run,yield\n2,41\n") == after(SHEET + "2,,,41,,\n") == after(SHEET + "2,80,ETHANOL,41,,\n")


def test_a_changed_setting_is_the_one_used_and_the_plan_is_kept():
    change = take(SHEET + "2,82.3,ethanol,41,,\n")
    assert (change.updated[0].settings["heat"], change.updated[0].planned["heat"]) == (82.3, 80)
    assert "82.3 (row 2)" in said(change)


def test_values_out_of_range_or_off_step_are_used_with_a_remark():
    change = take(LOOSE + "19.6,water,1,\n95,water,2,\n42.3,water,104,\n", [])
    assert [run.settings["heat"] for run in change.added] == [19.6, 95, 42.3]
    for part in ("19.6 (row 2) and 95 (row 3)", "steps, and is used as it is: 42.3", "limit of 100: 104"):
        assert part in said(change)


@pytest.mark.parametrize("row", ["1,80,water,41,,\n", "1,20,ethanol,41,,\n"])
def test_settings_far_from_the_plan_need_as_used(row):
    with pytest.raises(SondageError, match="row 2.*far from.*--as-used"):
        take(SHEET + row)
    runs = after(SHEET + row, as_used=True)
    assert runs[0].settings != runs[0].planned == PLANS[0]
    assert not take(SHEET + row, runs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHEET + "3,20,water,1,,\n", "row 2, column 'run'.*no run 3"),
        (SHEET + "1,20,water,1,,\n1,20,water,2,,\n", "row 3.*also in row 2"),
        (SHEET + "1.5,20,water,1,,\n", "not a run number"),
        (SHEET + "0,20,water,1,,\n", "not a run number"),
        (SHEET + "A1,20,water,1,,\n", "'A1' is not a number.*blank for a new run"),
        (SHEET + ",,water,1,,\n", "column 'heat'.*needs every setting"),
        (SHEET + ",20,watr,1,,\n", "Did you mean 'water'"),
        (SHEET + "1,20,water,inf,,\n", "infinite"),
        (SHEET, "no rows"),
        ("heat,yield\n20,1\n", "no column 'solvent'"),
        ("run,heat,solvent\n1,20,water\n", "no column 'yield' and 'mass'"),
        ("run,mass,yeild\n1,2,3\n", "'yeild' but none named 'yield'"),
        ("run,mass,haet\n1,2,25\n", "'haet' but none named 'heat'"),
        ("run,yield,yield_std\n1,2,3\n", "'yield_std' but none named 'yield_sd'"),
        ("run,yield,yield_sd\n1,2,-3\n", "negative"),
        ("run,yield (g)\n1,2\n", "unit is g"),
        ("heat,solvent,yield,yield_sd,yield_low,yield_high\n20,water,2,1,0,4\n", "predictions"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(text, message):
    with pytest.raises(SondageError, match=message):
        take(text)


def test_a_log_factor_must_be_positive():
    with pytest.raises(SondageError, match="row 2.*log scale"):
        take("x,y\n0,1\n", [], Definition({"x": Numeric(1, 9, log=True)}, ["y"]))


def test_identical_rows_are_replicates_and_the_same_table_again_changes_nothing():
    text = SHEET + "1,20,water,5,,\n" + ",20,water,5,,\n" * 2
    runs = after(text)
    assert [run.state for run in runs] == ["done", "planned", "done", "done"]
    again = take(text, runs)
    assert not again and again.known == 3
    assert len(take(text, runs, new=True).added) == 2


def test_rows_that_partly_repeat_are_named_and_need_a_choice():
    runs = after(LOOSE + "20,water,5,\n", [])
    longer = LOOSE + "30,water,6,\n20,water,5,\n20,water,5,\n"
    with pytest.raises(SondageError, match=r"row 3 \(run 1\).*--skip-known.*--new"):
        take(longer, runs)
    assert [run.results["yield"] for run in take(longer, runs, skip_known=True).added] == [6, 5]
    assert len(take(longer, runs, new=True).added) == 3
    with pytest.raises(SondageError, match="contradict"):
        take(longer, runs, new=True, skip_known=True)


def test_a_late_result_in_an_unnumbered_row_joins_its_run():
    runs = after(LOOSE + "20,water,5,\n", [])
    with pytest.raises(SondageError, match="partly repeats"):
        take(LOOSE + "20,water,5,7\n", runs)
    runs = after(LOOSE + "20,water,5,7\n", runs, skip_known=True)
    assert [run.results for run in runs] == [{"yield": 5, "mass": 7}]
    assert not take(LOOSE + "20,water,5,\n", runs)


def test_an_amended_slip_does_not_come_back_with_its_table():
    text = LOOSE + "20,water,41,\n30,water,5,\n"
    before = after(text, [])
    runs = after("run,yield\n1,4.1\n", before, amend=True)
    history = list(events(before[0], runs[0], "", ""))
    assert not take(text, runs, history=history)
    with pytest.raises(SondageError, match="still says 41, which was amended to 4.1"):
        take("run,yield\n1,41\n", runs, history=history)


def test_a_continuous_factor_has_no_steps_to_be_between():
    assert not take(f"x,y\n{1 / 3},1\n", [], Definition({"x": Numeric(0, 1)}, ["y"])).remarks


def test_digits_lost_in_a_spreadsheet_are_no_change():
    runs = after(f"run,yield\n1,{100 / 3}\n")
    assert not take("run,yield\n1,33.33333333\n", runs)
    with pytest.raises(SondageError, match="--amend"):
        take("run,yield\n1,33.3333\n", runs)


def test_a_blank_never_erases_and_responses_may_come_one_at_a_time():
    runs = after(SHEET + "1,,,,7,\n", after(SHEET + "1,20,water,5,,odd\n"))
    assert (runs[0].results, runs[0].note) == ({"yield": 5, "mass": 7}, "odd")
    assert take(SHEET + "1,20,water,,,\n,30,water,,,\n", runs).blank == 2
    assert not take(SHEET + "1,20,water,,,\n,30,water,,,\n", runs)


def test_failed_marks_one_response_and_a_run_is_done_with_any_value():
    runs = after(SHEET + "1,,,failed,,\n2,,,FAILED,3,\n")
    assert [(run.state, set(run.failed)) for run in runs] == [("failed", {"yield"}), ("done", {"yield"})]
    assert after("run,yield\n1,8\n", runs)[0] == replace(PLANNED[0], results={"yield": 8})


@pytest.mark.parametrize("cells", ["20,6,1", "21,5,1", "20,failed,1", "20,5,2"])
def test_a_done_run_changes_only_with_amend(cells):
    header = "run,heat,yield,yield_sd\n1,"
    runs = after(header + "20,5,1")
    with pytest.raises(SondageError, match="row 2.*run 1 is recorded with.*--amend"):
        take(header + cells, runs)
    assert after(header + cells, runs, amend=True) == after(header + cells)


def test_a_row_may_give_its_own_uncertainties():
    run = after("run,heat,heat_sd,yield,yield_sd,mass,mass_sd\n1,20,0,50,2%,50,2%\n")[0]
    assert run.sd == {"heat": 0, "yield": 2, "mass": 1}


def test_columns_are_matched_by_name_and_others_are_stored_and_named():
    change = take("humidity,operator,lot,yield,solvent,heat\n55.5,Ann,007,5,water,20\n", [])
    assert change.added[0].extras == {"humidity": 55.5, "operator": "Ann", "lot": "007"}
    assert replace(change.added[0], extras={}) == take(LOOSE + "20,water,5,\n", []).added[0]
    assert "'humidity', 'operator' and 'lot'" in said(change)


def test_an_unnumbered_row_leaves_its_planned_twin_waiting_and_says_so():
    assert "run 1, with the same settings, is still planned" in said(take(LOOSE + "20,water,5,\n"))


def test_a_sheet_from_before_a_rename_is_understood():
    factors = {"T": Numeric(20, 80, was="heat"), "solvent": Categorical(["H2O"], renamed={"water": "H2O"})}
    change = take("heat,solvent,yield\n25,water,5\n", [], Definition(factors, ["yield"]))
    assert change.added[0].settings == {"T": 25, "solvent": "H2O"}


def test_a_fixed_factor_needs_no_column():
    definition = Definition({"x": Numeric(0, 1), "a": Categorical([0.5]), "b": Categorical(["on"])}, ["y"])
    assert take("x,y\n1,2\n", [], definition).added[0].settings == {"x": 1, "a": 0.5, "b": "on"}
    assert read_settings(definition, read_for(definition, b"x\n1\n")).tolist() == [[1, 0.5, 0]]


def test_settings_to_predict_at_need_every_factor_and_nothing_else():
    def settings(text):
        return read_settings(DEFINITION, read_for(DEFINITION, text.encode())).tolist()

    assert settings("Solvent;yield;HEAT\nethanol;?;22,5\n") == [[22.5, 1]]
    with pytest.raises(SondageError, match="row 3, column 'heat'.*no value"):
        settings("heat,solvent\n20,water\n,water\n")
    with pytest.raises(SondageError, match="'oil' is not among the levels"):
        settings("heat,solvent\n20,oil\n")


def test_candidates_keep_their_labels_but_not_their_responses():
    stock = pd.DataFrame({"lot": ["007", "8"], "solvent": "water", "heat": [20, 25], "yield": [1, 2]})
    settings, labels = read_candidates(DEFINITION, stock)
    assert settings == {"heat": [20, 25], "solvent": ["water", "water"]}
    assert labels == [{"lot": "007"}, {"lot": "8"}]
