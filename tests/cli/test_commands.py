"""The command, as a person at a bench uses it."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest
from rich.console import Console

import sondage
from sondage.cli import COMMANDS, demo, main, terminal


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return SimpleNamespace(out=out, err=err, table=lambda: pd.read_csv(io.StringIO(out)))

    return run


def fill_in(path, function):
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.iter_rows()
    for row in rows:
        cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
        cells["yield"].value = function(cells["temperature"].value, cells["time"].value)
    book.save(path)


@pytest.fixture
def started(run):
    """A study with 12 done runs."""
    run("init s")
    run("suggest s --out a.xlsx")
    fill_in("a.xlsx", lambda temperature, time: temperature / 2 + time)
    assert run("record s a.xlsx").out == "Recorded 12 runs: 12 done.\n"


def test_the_loop_goes_from_an_empty_folder_to_predictions(run, started):
    assert "Nothing changed" in run("record s a.xlsx").out
    sheet = run("suggest s -n 3").table()
    assert list(sheet.columns) == ["run", "temperature", "time", "solvent", "yield", "note"]
    assert run("sheet s").table().equals(sheet)
    status = json.loads(run("status s --json").out)
    assert status == json.loads(json.dumps(sondage.Study.open("s").status().to_dict()))
    assert status["runs"]["planned"] == 3 and status["summary"] in run("status s").out
    Path("at.csv").write_text("solvent;time;temperature\nwater;2,5;60\nwater;2,5;600\n")
    predicted = run("predict s at.csv")
    assert predicted.table()["yield"][0] == pytest.approx(32.5, abs=0.5)
    assert predicted.table().extrapolated.tolist() == [False, True] and "1 of 2" in predicted.err


def test_no_command_overwrites_results_that_are_not_recorded(run, started):
    run("suggest s -n 2 --out a.xlsx")
    fill_in("a.xlsx", lambda temperature, time: 1)
    Path("at.csv").write_text("temperature,time,solvent\n60,2,water\n")
    filled = Path("a.xlsx").read_bytes()
    for line in ("suggest s", "sheet s", "runs s", "history s", "predict s at.csv", "plan s at.csv"):
        assert "not yet recorded" in run(f"{line} --out a.xlsx", code=1).err
    assert Path("a.xlsx").read_bytes() == filled and len(run("runs s").table()) == 14


def test_second_thoughts_show_in_the_runs_and_the_history(run, started):
    run("suggest s -n 4")
    assert run("cancel s 13-14").out == "Cancelled runs 13, 14.\n"
    run("fail s 15 --reason leak")
    run("exclude s 2,3 --reason spilt")
    run("include s 3")
    run("amend s 7 yield=4.1 note=reweighed")
    runs = run("runs s").table().set_index("run")
    assert runs.state.loc[13:].tolist() == ["cancelled", "cancelled", "failed", "planned"]
    assert runs.excluded.dropna().to_dict() == {2: "spilt"} and runs["yield"][7] == "4.1"
    assert run("history s 7").table().what.tolist()[-2:] == ["yield", "note"]
    run("runs s --details --out all.xlsx")
    assert "Nothing changed" in run("record s all.xlsx").out


def test_a_lost_definition_can_be_written_again(run, started):
    text = Path("s/study.toml").read_text("utf-8")
    Path("s/study.toml").unlink()
    assert "--definition" in run("status s", code=1).err
    assert run("history s --definition").out == text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("status nowhere", "no folder nowhere"),
        ("init s", "already holds a study"),
        ("demo s", "already holds a study"),
        ("record s missing.csv", "no file missing.csv"),
        ("record s bad.csv", "bad.csv, row 2, column 'yield'"),
        ("predict s bad.csv", "no model"),
        ("predict s bad.csv --out bad.csv", "would replace"),
        ("suggest s --out a.txt", ".csv or .xlsx"),
        ("suggest s --out no/a.csv", "no folder"),
        ("suggest s -n 0", "whole number"),
        ("cancel s", "--all"),
        ("cancel s five", "not a run number"),
        ("amend s 1 yield", "NAME=VALUE"),
        ("fit bad.csv --response yield --start a=one", "must be a number"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(run, line, message):
    run("init s")
    Path("bad.csv").write_text("temperature,time,solvent,yield\n60,2,water,lots\n")
    result = run(line, code=1)
    assert result.out == "" and result.err.count("\n") == 1 and message in result.err
    assert run("runs s").table().empty


def test_a_fit_is_readable_and_can_go_on_as_a_study(run):
    Path("t.csv").write_text("x,y,u\n-2,-3.9,0.5\n-1,-2.1,0.5\n0,0,0.5\n1,1.9,0.5\n2,4.1,0.5\n")
    line = "fit t.csv --response y --sd y=u --model a+b*x --start a=1,b=1"
    assert "0.158" in run(line).out
    status = json.loads(run(f"{line} --sd x=0.1 --error setting --criterion joint --json --study s").out)
    assert status["responses"]["y"]["criterion"] == "joint"
    assert status == json.loads(run("status s --json").out)
    assert run("suggest s -n 2").table().run.tolist() == [6, 7]


def test_a_terminal_shows_whole_numbers_and_levels_as_plain_text(run, monkeypatch):
    levels = ["[bold]x[/bold]", "\x1b[2Jy"]
    factors = {"a": sondage.Categorical(levels), "long name " * 5 + "b": sondage.Numeric(0, 1, unit="m")}
    plan = sondage.Study(factors, ["y"], path="s").suggest(2)
    screen = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=40)
    monkeypatch.setattr(terminal, "_out", screen)
    run("sheet s")
    shown = screen.file.getvalue()
    assert levels[0] in shown and "\x1b" not in shown and "b (m)" in shown
    assert all(str(value) in shown for value in plan.iloc[:, 2])


def test_the_demo_shows_the_error_falling_and_leaves_a_study(run, monkeypatch):
    monkeypatch.setattr(demo, "BUDGET", 40)
    rows = [line.split() for line in run("demo").out.splitlines() if line[:4].strip().isdigit()]
    assert [int(row[0]) for row in rows] == [20, 30, 40] and float(rows[-1][2]) < float(rows[0][2]) / 2
    assert len(run("predict sondage-demo sondage-demo/settings.csv").table()) == 8


def test_every_command_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text("utf-8")
    assert [command.__name__ for command in COMMANDS if f"sondage {command.__name__}" not in manual] == []


def loaded_by(*lines):
    script = "import sys, contextlib\nfrom sondage.cli import main\nfor line in sys.argv[1:]:\n"
    script += "    with contextlib.suppress(SystemExit): main(line.split())\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True, check=True)
    assert "Error" not in done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    assert not loaded_by("--help", "fit --help") & {"numpy", "pandas", "scipy", "rich"}


def test_unchanged_data_need_no_optimiser(run, started):
    run("status s")
    loaded = loaded_by("record s a.xlsx", "status s", "predict s a.xlsx")
    assert not loaded & {"sklearn", "scipy.stats", "scipy.optimize", "plotly"}


def test_every_public_name_loads():
    assert all(getattr(sondage, name).__name__ == name for name in sondage.__all__)
