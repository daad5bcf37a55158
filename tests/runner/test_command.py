"""Programs as simulators."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sondage import Categorical, Command, Numeric, SondageError
from sondage.runner import line
from sondage.runner.jobs import Job

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the simulators here are sh scripts")

LEVELS = [
    "None",
    "NA",
    "007",
    "+",
    "=1+1",
    "<b>",
    "a; touch x",
    "$(touch x)",
    "`touch x`",
    'it\'s "é"',
    "*",
    "{a}",
]


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def evaluate(text, settings=None, responses=("y",), **options):
        job = Job(7, settings or {"a": 0.5}, responses, tmp_path / "run")
        return Command(text, **options).evaluate(job, lambda: True)

    return evaluate


@pytest.mark.parametrize("spelling", ["{s}", "'{s}'", '"{s}"'])
def test_a_level_stays_text_however_it_is_quoted(evaluate, spelling):
    Path("None").touch()
    for level in LEVELS:
        assert evaluate(
            f"printf '[%s]' {spelling} --s={spelling} > got; echo 1", {"s": level, "a": 1}
        ).results
        assert Path("run/got").read_text() == f"[{level}][--s={level}]"
    assert not list(Path().rglob("x"))


@pytest.mark.parametrize(
    ("text", "templates"),
    [
        ("sh -c 'echo {s}'", []),
        ('python -c "print({s})"', []),
        ("eval echo {s}", []),
        ("sh go.sh", ["go.sh"]),
    ],
)
def test_a_level_that_would_be_read_as_code_is_refused_before_any_run(make, text, templates):
    study = make({"a": Numeric(0, 1), "s": Categorical(["plain", "a; touch x"])})
    Path("go.sh").write_text("echo {s}")
    with pytest.raises(SondageError, match="read as code"):
        study.run(Command(text, templates=templates), 4)
    assert study.runs.empty


def test_values_arrive_by_argument_json_and_deck(make, cli):
    factors = {"a": Numeric(0, 1), "T (°C)": Categorical([0.5]), "s": Categorical(["007", "a; touch x"])}
    study = make(factors, constraints=["a + `T (°C)` <= 0.6"])
    Path("case/system").mkdir(parents=True)
    Path("case/mesh").write_text("{a}")
    Path("case/system/deck").write_bytes(b"\xe9 { k ${a} }\r\n{T (\xc2\xb0C):8.3f}|{s}|{run}")
    command = "printf '%s\\n' {T (°C)} {s} {a}"
    cli("run", "s", "--command", command, "--budget", 4, "--copy", "case", "--template", "case/system/deck")
    for run in study.runs.to_dict("records"):
        folder = Path(f"s/runs/{run['run']:04}")
        assert run["y"] == run["a"] <= 0.1
        assert json.loads((folder / "inputs.json").read_text()) == {
            "a": run["a"],
            "T (°C)": 0.5,
            "s": run["s"],
        }
        assert (folder / "stdout.txt").read_text().splitlines()[:2] == ["0.5", run["s"]]
        deck = b"\xe9 { k ${a} }\r\n" + f"   0.500|{run['s']}|{run['run']}".encode()
        assert (folder / "case/system/deck").read_bytes() == deck
        assert (folder / "case/mesh").read_text() == "{a}"


@pytest.mark.parametrize(
    "text",
    [
        "./sim data/x1.txt",
        "sim --input=data/x1.txt",
        "sh sim 'my data.txt'",
        "N=1 ./sim data/x{a}.txt",
        "cat < data/x1.txt | tail -1",
        "echo 42 > old.txt && cat old.txt",
        "true -o old.txt; test ! -e old.txt && echo 42",
        "echo data | grep -cx dat. | sed s/1/42/",
        'cat "$SONDAGE_ORIGIN/my data.txt"',
        f"{sys.executable} -S -B -m answer",
    ],
)
def test_files_are_found_from_where_the_command_was_typed_and_outputs_are_not_shared(evaluate, text):
    Path("data").mkdir()
    for name, content in {
        "data/x1.txt": "42",
        "my data.txt": "42",
        "old.txt": "1",
        "answer.py": "print(42)",
    }.items():
        Path(name).write_text(content)
    Path("sim").write_text('#!/bin/sh\ncat "${1#--input=}"')
    Path("sim").chmod(0o755)
    outcome = evaluate(text, {"a": 1})
    assert (outcome.results, outcome.remarks, outcome.changed) == ({"y": 42}, (), "")
    assert Path("old.txt").read_text() == "1"


def test_writing_to_a_file_that_the_runs_share_is_pointed_out(make, caplog):
    study = make({"a": Numeric(0, 1)})
    Path("shared.txt").touch()
    study.run(Command("echo {a} | tee shared.txt"), 2)
    assert "all runs share it" in caplog.text
    assert list(study.runs["y"]) == list(study.runs["a"])


@pytest.mark.parametrize("named", ["answer", "case"])
def test_runs_that_overlap_never_record_each_others_results(make, named):
    study = make({"a": Numeric(0, 1)})
    Path("answer").touch()
    Path("case").mkdir()
    Path("case/mesh").touch()
    Path("sim.sh").write_text('f=$1; test -d "$f" && f=$f/answer; echo $2 > "$f"; sleep 0.2; cat "$f"')
    text = f"sh sim.sh {named} {{a}}"
    with pytest.raises(SondageError, match="answer changed during a run"):
        study.run(Command(text), 3, workers=3)
    assert list(study.runs["state"]) == ["planned"] * 3
    study.run(Command(text, copy=named), 3, workers=3)
    assert list(study.runs["y"]) == list(study.runs["a"])


def test_editing_the_script_costs_no_run(evaluate):
    Path("sim.sh").write_text('echo "# edited" >> "$0"; echo 1\n')
    outcome = evaluate("sh sim.sh")
    assert outcome.results and not outcome.changed


def test_windows_gets_arguments_and_no_shell(tmp_path):
    (tmp_path / "sim.py").touch()
    text, values = r'"C:\Program Files\py.exe" sim.py --s={s}', {"s": "a & b"}
    expected = [r"C:\Program Files\py.exe", str(tmp_path / "sim.py"), "--s=a & b"]
    assert line.build(text, values, tmp_path, (), windows=True).arguments == expected
    for text in ("go.bat {s}", "cmd /c go {s}", "go {s} > log"):
        with pytest.raises(SondageError):
            line.build(text, values, tmp_path, (), windows=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"printf 'step 1\r\n 1.5D+02 \r\n\n'", 150),
        (r"printf '50%%\r\033[32m-3\033[0m'", -3),
        ("""echo '{"y": {a}, "steps": [1]}'""", -1e-5),
        ("echo NaN", "y is nan"),
        ("echo 1e308", "y is 1e+308"),
        ("""echo '{"y": null}'""", "y is None"),
        ("""echo '{"y": true}'""", "y is True"),
        ("echo 1,5", "neither a number nor a JSON object: 1,5"),
        (r"printf '\377\0'", "neither a number"),
        ("true", "printed nothing"),
        ("echo 1; echo diverged >&2; exit 3", "exit status 3: diverged"),
        ("kill -KILL $$", "killed by SIGKILL"),
    ],
)
def test_the_last_line_is_the_result_or_the_run_fails_with_the_reason(evaluate, text, expected):
    outcome = evaluate(text, {"a": -1e-5})
    if isinstance(expected, str):
        assert outcome.fault and not outcome.results and expected in outcome.reason
    else:
        assert outcome.results == {"y": expected}


@pytest.mark.parametrize("fault", ['print "nan"', "exit 1"])
def test_a_run_that_fails_keeps_its_output_and_the_study_goes_on(make, cli, fault):
    study = make()
    command = "awk 'BEGIN { print \"meshing\"; if ({a} + {b} > 1.4) FAULT; else print {a} }'".replace(
        "FAULT", fault
    )
    log = cli("run", "s", "--command", command, "--budget", 20, "--workers", 2)
    runs = study.runs
    failed = runs["run"][runs["state"] == "failed"]
    assert len(runs) == 20 and len(failed) and failed.equals(runs["run"][runs["a"] + runs["b"] > 1.4])
    assert all(Path(f"s/runs/{n:04}/stdout.txt").read_text().startswith("meshing") for n in failed)
    assert f"[{20 - len(failed)} done, {len(failed)} failed, 0 running of 20; y error" in log
    assert log.count(" Run ") == 20 and "\x1b" not in log


def test_a_timeout_ends_children_even_stubborn_or_orphaned_ones(make, cli, gone, until):
    study = make()
    Path("sim.sh").write_text(
        "(sleep 60 & echo $! >> pids)\n"
        f"{sys.executable} -S -c 'import os, time; os.setsid(); time.sleep(60)' & echo $! >> pids\n"
        "trap '' TERM; sleep 60 & echo $! $$ >> pids; wait"
    )
    cli("run", "s", "--command", "sh sim.sh {a} {b}", "--budget", 1, "--timeout", 1)
    assert study.runs[["state", "note"]].to_numpy().tolist() == [["failed", "Failed: timed out after 1 s"]]
    assert len(pids := Path("s/runs/0001/pids").read_text().split()) == 4
    assert all(map(gone, pids))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-solver {a} {b}", "no-such-solver.*not found"),
        ("sh no-such.sh {a} {b}", "no-such.sh"),
        ("echo {A} {b}", r"Write \{a\}"),
        ("echo {a:d} {b}", "not a format"),
        ("echo '{a} {b}", "never closed"),
    ],
)
def test_a_misspelt_command_stops_early_and_says_why(make, command, cause):
    study = make()
    with pytest.raises(SondageError, match=cause):
        study.run(command, 50, workers=2)
    assert len(study.runs) <= 7 and set(study.runs["state"]) <= {"planned"}


def test_a_folder_that_cannot_be_written_fails_no_run(make):
    study = make()
    Path("s/runs").touch()
    with pytest.raises(SondageError, match="cannot be written"):
        study.run("echo {a} {b}", 5)
    assert study.runs["state"].tolist() == ["planned"]


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_the_same_command_resumes_a_runner_that_was_ended(make, cli, until, gone, how):
    study, hold = make(), Path("hold")
    Path("sim.sh").write_text(
        'echo $SONDAGE_RUN >> "$SONDAGE_ORIGIN/calls"\n'
        'if [ $SONDAGE_RUN = 4 -a ! -e "$SONDAGE_ORIGIN/hold" ]\n'
        'then echo $$ > "$SONDAGE_ORIGIN/hold"; sleep 600; fi\n'
        "echo $1"
    )
    words = ["run", "s", "--command", "sh sim.sh {a} {b}", "--budget", "6"]
    runner = subprocess.Popen(
        [sys.executable, "-m", "sondage", *words],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    try:
        until(lambda: hold.exists() and hold.read_text())
        assert study.runs["state"].tolist() == ["done"] * 3 + ["running"]
        assert f"process {runner.pid} " in cli(*words, code=1)
    finally:
        runner.send_signal(getattr(signal, how))
        log = runner.communicate()[1]
    assert how == "SIGKILL" or (runner.returncode == 130 and "same command resumes" in log)
    assert study.runs["state"].tolist() == ["done"] * 3 + ["planned"]
    until(lambda: gone(hold.read_text()))
    cli(*words)
    assert Path("calls").read_text().split() == list("1234456")
    assert study.runs["y"].equals(study.runs["a"]) and Path("s/runs/0004.1").is_dir()
