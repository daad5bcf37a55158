"""SIGKILL at random moments during `run`, `record` and `suggest`, with the store checked after each.

    python -m benchmarks.kills --kills 200

Each command is forked from this process with Sondage loaded, so that kills land in its work and not in
Python's start-up. Half of them come at a random time, and half at a random SQL statement of a transaction.
"""

import argparse
import os
import random
import re
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from sondage import Numeric, Response, Study, cli
from sondage.study import store

SIMULATOR = 'echo {run} >> "$SONDAGE_ORIGIN/calls"; : {b}; echo {a}'
KILLS_A_STUDY, ROWS = 20, 4


def forked(words: list[str], seconds: float | None = None, statement: int | None = None) -> tuple[bool, str]:
    """Whether the command was killed, and what it had printed."""
    if not (pid := os.fork()):
        try:
            _child(words, statement)
        except SystemExit as ended:
            os._exit(int(ended.code or 0))
        finally:
            os._exit(70)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(pid, signal.SIGKILL)
    code, said = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), Path("said").read_text("utf-8")
    Path("said").write_text("")
    assert code in (0, -signal.SIGKILL), said
    return code != 0, said


def _child(words: list[str], statement: int | None) -> None:
    connect, seen = store._connect, 0

    def fatal(target: str) -> sqlite3.Connection:
        db, writing = connect(target), False

        def trace(sql: str) -> None:
            nonlocal seen, writing
            writing = writing or sql == "BEGIN IMMEDIATE"
            if writing and not sql.startswith(("SELECT", "PRAGMA")) and (seen := seen + 1) == statement:
                os.kill(os.getpid(), signal.SIGKILL)

        db.set_trace_callback(trace)
        return db

    store._connect = fatal
    sys.stdout = sys.stderr = Path("said").open("w", buffering=1, encoding="utf-8")  # noqa: SIM115
    cli.main(words)


class Trial:
    """One study in the current folder, and what it has acknowledged."""

    def __init__(self, rng: random.Random) -> None:
        factors = {"a": Numeric(0, 1), "b": Numeric(0, 1)}
        self.study = Study(factors, {"y": Response(model="p + q * a", sd=0)}, strategy="random", path="s")
        self.rng, self.table, self.calls, self.done = rng, [], 0, set()
        for name in ("calls", "said"):
            Path(name).touch()

    def words(self, kind: str) -> list[str]:
        if kind == "run":
            return ["run", "s", "--command", SIMULATOR, "--budget", str(len(self.done) + 6), "--workers", "2"]
        if kind == "suggest":
            return ["suggest", "s", "-n", "2"]
        self.table = [round(self.rng.random(), 12) for _ in range(ROWS)]
        Path("table.csv").write_text("a,b,y\n" + "".join(f"{a},0.5,{a}\n" for a in self.table))
        return ["record", "s", "table.csv"]

    def check(self, said: str) -> None:
        runs = Study.open("s").runs
        if Path("s/study.db").exists():
            with closing(sqlite3.connect("s/study.db")) as db:
                assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        done = runs[runs["state"] == "done"]
        assert set(runs["state"]) <= {"done", "planned"}, "a run failed, or a dead runner's claim stands"
        assert runs["run"].tolist() == list(range(1, len(runs) + 1))
        assert (done["y"] == done["a"]).all(), "a result is wrong"
        assert not runs.duplicated(["a", "b"]).any(), "a run is stored twice"
        acknowledged = set(map(int, re.findall(r"Run (\d+) done", said)))
        assert self.done | acknowledged <= set(done["run"]), "a result is lost"
        assert done["a"].isin(self.table).sum() in ((ROWS,) if "Recorded" in said else (0, len(self.table)))
        calls = Path("calls").read_text().split()
        assert not self.done & set(map(int, calls[self.calls :])), "a stored run was simulated again"
        self.done, self.calls, self.table = set(done["run"]), len(calls), []

    def finish(self) -> None:
        words = self.words("run")
        words[5] = str(budget := len(self.study.runs) + 2)
        self.check(forked(words)[1])
        assert len(self.done) == budget == len(self.study.runs)


def trial(kills: int, seed: int) -> Counter:
    rng, tally, usual = random.Random(seed), Counter(), {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        warm = Trial(rng)
        for kind in ("suggest", "record", "run") * 2:  # loads every module, and then times each command
            started = time.monotonic()
            with redirect_stdout(sink := open(os.devnull, "w")), redirect_stderr(StringIO()), sink:
                cli.app(warm.words(kind), standalone_mode=False)
            usual[kind] = time.monotonic() - started
            warm.check("")
    while tally["kills"] < kills:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            study, goal = Trial(rng), min(kills, tally["kills"] + KILLS_A_STUDY)
            while tally["kills"] < goal:
                kind = ("run", "record", "run", "suggest")[tally["kills"] % 4]
                if rng.random() < 0.5:
                    moment = {"seconds": rng.uniform(0, 1.5 * usual[kind])}
                else:
                    moment = {"statement": rng.randint(1, 60 if kind == "run" else 16)}
                killed, said = forked(study.words(kind), **moment)
                tally.update({"kills": killed, kind: killed})
                study.check(said)
            study.finish()
            tally.update({"studies finished": 1, "results": len(study.done)})
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    print("Every check held:", dict(trial(**vars(parser.parse_args()))))
