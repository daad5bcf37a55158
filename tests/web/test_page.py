"""The workbench in Chromium, used as a person would."""

import io
import json
import runpy

import openpyxl
import pandas as pd
import pytest

from sondage import Numeric, Response, Study
from sondage.cli import main

AWKWARD = [
    "None",
    "NA",
    "007",
    "+",
    "=1+1",
    "<b>",
    "a; touch x",
    "{{ 1 + 1 }}",
    "<img src=x onerror=alert(1)>",
]


def command(capfd, *words):
    capfd.readouterr()
    with pytest.raises(SystemExit) as end:
        main(list(map(str, words)))
    assert not end.value.code
    return capfd.readouterr().out


def record(tab, count="1 run"):
    tab.press(f"Record {count}")
    tab.settle()


def test_an_empty_folder_becomes_a_study_a_report_and_an_export(folder, new_tab, tmp_path, capfd):
    def truth(temperature, time):
        return round(10 + 0.5 * temperature + 2 * time, 3)

    tab = new_tab()
    rows = ("temperature", "120", "20", "°C"), ("time", "0,5", "10", "h")
    for k, row in enumerate(rows):
        for label, value in zip(("Name", "Low", "High", "Unit"), row, strict=True):
            tab.field(label).nth(k).fill(value)
    tab.field("Name").last.fill("yield")
    tab.field("One on each line").fill("temperature + 10 * time <= 170")
    tab.press("Create the study")
    tab.expect(tab.page.locator(".factor").first).to_contain_text("low (120) is above high (20)")
    tab.expect(tab.field("Low").first).to_be_focused()
    assert not folder.exists()
    tab.field("Low").first.fill("20")
    tab.field("High").first.fill("120")
    tab.press("Create the study")

    tab.field("How many").fill("6")  # the first round, by keyboard alone
    tab.page.keyboard.press("Enter")
    tab.expect(tab.field("yield of run 1")).to_be_focused()
    written = (folder / "study.toml").read_bytes()
    for run in range(1, 7):
        settings = (
            float(tab.field(f"{name} of run {run}").input_value()) for name in ("temperature", "time")
        )
        tab.page.keyboard.type(f"{truth(*settings)}\n")
    tab.page.keyboard.press("Control+Enter")
    tab.sees("This will record 6 runs")
    assert set(Study.open(folder).runs["state"]) == {"planned"}
    tab.expect(tab.page.get_by_role("button", name="Record 6 runs")).to_be_focused()
    tab.page.keyboard.press("Enter")
    tab.settle()

    tab.field("How many").fill("4")  # the second, by way of a workbook
    tab.press("Plan runs")
    tab.sees("Planned runs 7-10.")
    book = openpyxl.load_workbook(sheet := tab.download(tmp_path, "Download the sheet"))
    for _, temperature, time, result, _ in book.active.iter_rows(min_row=2, max_row=5):
        result.value = truth(temperature.value, time.value)
    book.save(sheet)
    tab.upload("Upload results", sheet)
    record(tab, "4 runs")

    report = tab.download(tmp_path, "Download", "Report").read_text(encoding="utf-8")
    export = runpy.run_path(tab.download(tmp_path, "Download", "Model in Python"))
    status = json.loads(command(capfd, "status", folder, "--json"))
    runs = pd.read_csv(io.StringIO(command(capfd, "runs", folder)))
    assert list(runs["state"]) == ["done"] * 10 and (runs["temperature"] + 10 * runs["time"] <= 170).all()
    assert list(runs["yield"]) == list(map(truth, runs["temperature"], runs["time"]))
    tab.sees(status["summary"])
    assert status["summary"] in report
    predicted = Study.open(folder).predict({"temperature": 60, "time": 4})["yield"].item()
    assert export["predict"](temperature=60, time=4)["yield"] == pytest.approx(predicted)
    assert predicted == pytest.approx(truth(60, 4), rel=0.05)
    assert (folder / "study.toml").read_bytes() == written


def test_two_tabs_lose_neither_of_two_values(study, new_tab):
    first, second = new_tab(), new_tab()
    first.field("y of run 1").fill("5")
    second.field("y of run 1").fill("7")
    first.press("Review and record")
    second.press("Review and record")
    second.sees("This will record 1 run")  # both have been shown a preview that was true
    record(first)
    second.press("Record 1 run")
    second.sees("run 1 is recorded with 5, but this says 7")
    assert study.runs["y"][0] == 5

    second.page.reload()  # what was typed outlasts even this
    second.sees("Run 1 is already recorded with y = 5")
    second.expect(second.field("y of run 1")).to_have_value("7")
    second.press("Review and record")
    second.press("Replace recorded values")
    second.expect(second.page.locator("del")).to_have_text("5")

    first.view("Runs")  # consent to replace 5 is no consent to replace 6
    first.press("Open run 1")
    first.field("y").fill("8")
    study.amend(1, {"y": 6})
    second.press("Record 1 run")
    second.sees("The study changed meanwhile")
    second.expect(second.page.locator("del")).to_have_text("6")
    record(second)
    first.press("Save changes")
    first.sees("y was changed to 7 meanwhile")
    assert study.runs["y"][0] == 7
    first.press("Save changes")
    first.settle()
    assert list(study.history(1).query("what == 'y'")["new"]) == [5, 6, 7, 8]


def test_awkward_levels_and_names_stay_text(folder, new_tab, tmp_path):
    tab, name = new_tab(), "<i>kind</i>"
    tab.field("Name").first.fill(name)
    tab.choose(tab.page.locator(".factor .q-select").first, "levels")
    tab.field("Levels, one on each line").fill("\n".join(AWKWARD))
    tab.field("Name").last.fill("constructor")
    tab.press("Create the study")
    tab.sees("There are no results yet.")
    study = Study.open(folder)
    assert list(study.definition.factors[name].levels) == AWKWARD

    study.plan({name: AWKWARD})  # from outside: the page follows
    for run, level in enumerate(AWKWARD, 1):
        tab.expect(tab.field(f"{name} of run {run}")).to_have_value(level)
    sheet = openpyxl.load_workbook(tab.download(tmp_path, "Download the sheet")).active
    assert [(cell.value, cell.data_type) for cell in sheet["B"][1:10]] == [(level, "s") for level in AWKWARD]
    tab.paste("constructor of run 1", "".join(f"{k}\t{level}\r\n" for k, level in enumerate(AWKWARD)))
    tab.press("Review and record")
    tab.expect(tab.page.locator(".dialog td:nth-child(3)")).to_have_text(AWKWARD)
    record(tab, "9 runs")
    assert list(study.runs[name]) == list(study.runs["note"]) == AWKWARD

    tab.view("Runs")
    tab.expect(tab.page.locator("td.setting:visible")).to_have_text(AWKWARD[::-1])
    tab.view("Profiler")
    tab.expect(tab.page.locator(".profiler .xtick")).to_contain_text(AWKWARD[:8])
    tab.page.locator(".control .q-select").click()
    tab.expect(tab.page.get_by_role("option")).to_have_text(AWKWARD)
    assert not tab.page.locator("img, i:text-is('kind')").count() and not (folder.parent / "x").exists()


def test_mistakes_are_marked_in_place_and_runs_can_be_mended(study, new_tab):
    tab = new_tab()
    tab.paste("y of run 1", "1O\n2,5\n#DIV/0!\n")
    tab.press("Review and record")
    tab.expect(tab.page.locator("td.wrong")).to_have_count(2)
    tab.expect(tab.field("y of run 1")).to_be_focused()
    tab.page.keyboard.type("10")
    tab.field("y of run 3").fill("")
    tab.paste("x of run 2", "y\n2,50\n")  # a header outranks the cursor
    tab.expect(tab.field("y of run 2")).to_have_value("2,50")
    tab.paste("y of run 3", "1\t2\t3\n")
    tab.sees("too wide")
    tab.press("Add a run of your own")
    tab.field("x of a new run").fill("4")
    tab.field("y of a new run").fill("failed")
    tab.press("Review and record")
    record(tab, "3 runs")
    tab.paste("y of run 3", "y\tx\n3\t7\n")  # with its headers, a table of its own
    record(tab)
    tab.press("Open run 3")
    tab.press("Cancel the run")
    tab.settle()
    study.plan({"x": [2]})
    tab.expect(tab.field("y of run 6")).to_be_visible()
    tab.press("Cancel all planned runs")
    tab.press("Cancel them")
    tab.settle()
    tab.view("Runs")
    tab.press("Open run 2")
    tab.press("Exclude")
    tab.sees("Give a reason")
    tab.field("Reason, kept in the history").fill("leak")
    tab.press("Exclude")
    tab.settle()
    runs = study.table().fillna("")
    assert list(runs["state"]) == ["done", "done", "cancelled", "failed", "done", "cancelled"]
    assert list(runs["y"]) == [10, 2.5, "", "failed", 3, ""] and runs["excluded"][1] == "leak"


def test_the_editor_saves_only_on_request_and_only_what_is_sound(study, folder, new_tab):
    study.record({"run": [1], "y": [2]})
    path = folder / "study.toml"
    path.write_text((text := path.read_text()) + "oops")
    tab = new_tab()  # a broken file opens in the editor
    tab.sees("not valid TOML")
    tab.field("study.toml").fill(text.replace("[factors.x]", "[factors.z]").replace("* x", "* z"))
    tab.sees('was = "x"')
    tab.press("Save")
    mine = "# mine\n" + text.replace("high = 10", "high = 20")
    tab.field("study.toml").fill(mine)
    tab.expect(tab.page.locator(".footer .problem")).to_have_count(0)
    assert path.read_text() == text + "oops"
    path.write_text("# theirs\n" + text)
    tab.sees("changed on disk")
    tab.expect(tab.field("study.toml")).to_have_value(mine)
    tab.press("Save over it")
    tab.sees("This is the file as saved.")
    assert path.read_text() == mine


def test_a_table_becomes_a_study_by_ticking_its_columns(folder, new_tab):
    tab = new_tab()
    tab.press("Start from a table")
    table = b"sample;T (K);rate (1/s);humidity\nA1;300;1,5;40\nA2;320;2,5;42\nA3;340;3,1;39\n"
    tab.upload("Choose a table", {"name": "old.csv", "mimeType": "text/csv", "buffer": table})
    for column, role in (("rate (1/s)", "Response"), ("humidity", "Neither")):
        tab.page.get_by_role("group", name=column).get_by_role("button", name=role).click()
    tab.press("Create the study")
    tab.sees("Stored, but not used in the model")
    study = Study.open(folder)
    assert dict(study.definition.factors) == {"T": Numeric(300, 340, unit="K")}
    assert list(study.definition.responses) == ["rate"] and list(study.runs["rate"]) == [1.5, 2.5, 3.1]


def test_the_profiler_and_the_best_setting_follow_the_models(folder, new_tab):
    formulas = {"y": Response(model="p * a + q * b + r * c"), "z": Response(model="s * a + t")}
    study = Study(
        dict.fromkeys("abc", Numeric(0, 1)), formulas, ["a + b + c == 1"], "space-filling", path=folder
    )
    plan = study.suggest(8)
    wobble = 0.002 * (-1) ** plan["run"]
    study.record(plan.assign(y=plan.eval("10 * a + 4 * b + 2 * c") + wobble, z=5 * plan["a"] + wobble))
    tab = new_tab()

    def shows(*values):
        tab.page.wait_for_function(
            "a => a.every((v, k) => Math.abs(document.querySelectorAll('output')[k]?.innerText - v) < .02)",
            arg=values,
        )

    tab.view("Profiler")
    tab.page.get_by_role("slider", name="a").press("End")
    shows(10, 5)
    tab.expect(tab.field("b").first).to_have_value("0")  # the mixture makes room
    tab.field("b").first.fill("0.5")
    tab.page.keyboard.press("Enter")
    shows(7, 2.5)
    dot = "document.querySelectorAll('.profiler .plot')[1].data?.find(trace => trace.mode == 'markers')"
    tab.page.wait_for_function(f"Math.abs({dot}?.y[0] - 2.5) < 0.02")

    tab.view("Best settings")
    tab.field("At most").last.fill("1")
    tab.press("Find the best setting")
    tab.press("Plan this run")
    tab.sees("Planned run 9")
    assert list(study.runs.iloc[-1][["a", "b", "c"]]) == pytest.approx([0.2, 0.8, 0], abs=0.01)
    tab.press("Explore")
    shows(5.2, 1)
    tab.view("Model")
    tab.expect(tab.page.locator("figure h3")).to_have_text([chart.title for chart in study.charts("y")])
