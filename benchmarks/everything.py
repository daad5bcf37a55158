"""CPU seconds and peak memory of every feature, through the command and through Python.

    python -m benchmarks.everything [study] [table] [predictions] [start] [accuracy]

Each step has a process of its own, on one thread and under a 2 GB cap on its address space (so this needs
Linux). A command is timed whole; a Python call is timed once the package is imported. The response is a
random function drawn from --seed, so nothing can have been tuned to it.
"""

import argparse
import logging
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
import time
import tracemalloc
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import sondage

CAP = 2_000_000_000  # bytes
NOISE = 0.02  # of the response's spread
STUDIES = {"small": (60, 4), "tenth": (500, 30), "large": (5000, 30)}  # runs, factors
TABLES = {"small": 100, "tenth": 10_000, "large": 100_000}  # rows, of 3 factors
POINTS = {"small": 1000, "tenth": 100_000, "large": 1_000_000}  # predicted from 200 runs of 6 factors
CURVE = (100, 128, 160, 200, 320, 400, 640, 1000, 1250, 2000, 4000)  # runs, around each change of method
FORMULA = "a + b * sin(c * x0) + d * x1 * x2"

# A child's peak memory counts that of the process it came from, so this small one stands in between.
TIMER = f"""
import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({CAP}, {CAP}))
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, status, file=sys.stderr)
"""


class Step(NamedTuple):
    name: str
    command: str
    call: str  # the same in Python, where `study` is the folder s


def study_steps(runs: int, factors: int) -> list[Step]:
    """In order: each finds the folder as the one before left it."""
    hold = {f"x{k}": 0.5 for k in range(1, factors)}
    held = " ".join(f"--hold {name}={value}" for name, value in hold.items())
    simulator = "echo " + " ".join(f"{{x{k}}}" for k in range(factors)) + " >/dev/null; echo {x0}"
    return [
        Step(
            "first design",
            f"suggest empty -n {runs} -o first.xlsx",
            f"sondage.Study.open('empty').suggest({runs}, out='first.xlsx')",
        ),
        Step("record all", "record s runs.csv", "study.record('runs.csv')"),
        Step("status, fitting", "status s", "study.status()"),
        Step("status again", "status s", "study.status()"),
        Step("suggest 5", "suggest s -n 5 -o five.xlsx", "study.suggest(5, out='five.xlsx')"),
        Step("predict 1,000", "predict s points.csv -o p.csv", "study.predict('points.csv')"),
        Step("runs", "runs s -o all.xlsx", "study.write(study.runs, 'all.xlsx')"),
        Step("history", "history s", "study.history()"),
        Step("sensitivity", "sensitivity s", "study.sensitivity()"),
        Step("optimize", "optimize s --maximize y", "study.optimize(maximize='y')"),
        Step("inverse", f"inverse s y=0 {held}", f"study.inverse(0, hold={hold})"),
        Step("report", "report s", "study.report()"),
        *(
            Step(f"export .{end}", f"export s -o model.{end}", f"study.export('model.{end}')")
            for end in ("py", "c", "xlsx")
        ),
        Step("record 5", "record s five.csv", "study.record('five.csv')"),
        Step("amend", "amend s 1 y=0.5", "study.amend(1, {'y': 0.5})"),
        Step(
            "run 20, unattended",
            f"run idle --budget 20 --command {shlex.quote(simulator)}",
            "sondage.Study.open('idle').run(lambda x0, **_: x0, 20)",
        ),
    ]


def fit_step(name: str, model: str, **sd: float) -> Step:
    options = "".join(f" --sd {key}={value}" for key, value in sd.items())
    call = f"sondage.fit('rows.csv', 'y', model={model!r}, sd={sd}).status()"
    return Step(f"fit, {name}", f"fit rows.csv -r y --model {shlex.quote(model)}{options}", call)


TABLE_STEPS = [
    fit_step("committee", "committee"),
    fit_step("noisy input", "committee", x0=0.02),
    fit_step("rbf", "rbf"),
    fit_step("mlp", "mlp"),
    fit_step("formula", FORMULA),
]


class Truth:
    """Waves along random directions, in which each factor counts for less than the one before."""

    def __init__(self, factors: int, seed: int) -> None:
        self.rng, self.names = np.random.default_rng([seed, factors]), [f"x{k}" for k in range(factors)]
        self.directions = self.rng.normal(0, 4, (factors, 8)) * 0.75 ** np.arange(factors)[:, None]
        self.phases = self.rng.uniform(0, 2 * np.pi, 8)
        self.spread = self(self.points(2000)).std()

    def __call__(self, points: pd.DataFrame) -> np.ndarray:
        return np.sin(points[self.names].to_numpy() @ self.directions + self.phases).sum(axis=1)

    def points(self, n: int) -> pd.DataFrame:
        return pd.DataFrame(self.rng.random((n, len(self.names))).round(5), columns=self.names)

    def measured(self, n: int, noise: float = NOISE) -> pd.DataFrame:
        points = self.points(n)
        return points.assign(y=self(points) + self.rng.normal(0, noise * self.spread, n))

    def study(self, path: Path | None = None) -> sondage.Study:
        return sondage.Study(dict.fromkeys(self.names, sondage.Numeric(0, 1)), ["y"], path=path)


def spawn(arguments: list[str], folder: Path) -> tuple[float, float, str]:
    """A Python process's CPU seconds, its peak MB, and its output or, if it failed, its last complaint."""
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": path}
    command = [sys.executable, "-S", "-c", TIMER, sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    *complaints, usage = done.stderr.splitlines()
    seconds, kilobytes, status = map(float, usage.split())
    return seconds, kilobytes / 1000, f"FAILED: {complaints[-1:]}" if status else done.stdout


def measure(step: Step, via: str, size: str, folder: Path) -> None:
    if via == "command":
        seconds, megabytes, out = spawn(["-m", "sondage", *shlex.split(step.command)], folder)
    else:
        seconds, megabytes, out = spawn(["-m", "benchmarks.everything", "--call", step.call], folder)
    failure = out if out.startswith("FAILED") else ""
    if via == "python" and not failure:
        seconds = float(out)
    print(f"{step.name:22} {size:6} {via:8} {seconds:7.2f} s {megabytes:6.0f} MB  {failure}", flush=True)


def time_call(call: str) -> None:
    for module in pkgutil.walk_packages(sondage.__path__, "sondage."):
        if module.name.split(".")[1] in ("study", "models", "design"):
            import_module(module.name)
    import_module("scipy.stats")
    began = time.process_time()
    exec(call, {"sondage": sondage, "study": sondage.Study.open("s") if Path("s").exists() else None})
    print(time.process_time() - began)


def prepare_study(size: str, folder: Path, seed: int) -> list[Step]:
    runs, factors = STUDIES[size]
    truth = Truth(factors, seed)
    for name in ("s", "empty", "idle"):
        truth.study(folder / name)
    tables = {"runs": truth.measured(runs), "five": truth.measured(5), "points": truth.points(1000)}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return study_steps(runs, factors)


def prepare_table(size: str, folder: Path, seed: int) -> list[Step]:
    Truth(3, seed).measured(TABLES[size]).to_csv(folder / "rows.csv", index=False)
    return TABLE_STEPS


def prepare_predictions(size: str, folder: Path, seed: int) -> list[Step]:
    truth = Truth(6, seed)
    study, points = truth.study(folder / "s"), truth.points(POINTS[size])
    study.record(truth.measured(200))
    study.model()
    points.to_csv(folder / "points.csv", index=False)
    np.save(folder / "points.npy", points)
    table = f"dict(zip({truth.names}, __import__('numpy').load('points.npy').T))"
    return [Step(f"predict {len(points):,}", "predict s points.csv -o p.csv", f"study.predict({table})")]


def working_memory(seed: int) -> None:
    """What predicting needs beyond the answer itself."""
    truth = Truth(6, seed)
    study = truth.study()
    study.record(truth.measured(200))
    for n in (10_000, 100_000):
        fitted, x = study.model(), truth.points(n).to_numpy()
        tracemalloc.start()
        answer = fitted.predict(x)
        extra = tracemalloc.get_traced_memory()[1] - sum(column.nbytes for column in answer)
        tracemalloc.stop()
        print(f"working memory of {n:,} predictions: {extra / 1e6:.1f} MB")


def start_up(folder: Path, seed: int, repeats: int = 5) -> None:
    truth = Truth(4, seed)
    study = truth.study(folder / "s")
    study.record(truth.measured(60))
    study.status()
    for k in range(repeats):
        truth.measured(5).to_csv(folder / f"{k}.csv", index=False)
    heavy = "import pandas, scipy.linalg"
    for command, peer in (("--help", "import numpy"), ("status s", heavy), ("record s {}.csv", heavy)):
        pairs = [
            (spawn(["-m", "sondage", *command.format(k).split()], folder)[0], spawn(["-c", peer], folder)[0])
            for k in range(repeats)
        ]
        ours, theirs = np.median(pairs, axis=0)
        print(f"{command.split()[0]:8} {ours:.3f} s, {ours / theirs:.2f} times `{peer}`", flush=True)


def accuracy(seed: int, factors: int, noise: float, sizes: list[int]) -> None:
    """Each study holds the runs of the one before, and more."""
    truth = Truth(factors, seed)
    test, runs = truth.points(2000), truth.measured(max(sizes), noise)
    for n in sizes:
        study, began = truth.study(), time.process_time()
        study.record(runs[:n])
        found, true = study.predict(test), truth(test)
        error = np.sqrt(np.mean((found["y"] - true) ** 2)) / truth.spread
        covered = np.mean((found["y_low"] <= true) & (true <= found["y_high"]))
        seconds = time.process_time() - began
        print(f"{n:6,} runs: error {error:.3g}, coverage {covered:.2f}, {seconds:.1f} s", flush=True)


PREPARE = {"study": prepare_study, "table": prepare_table, "predictions": prepare_predictions}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everything", description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PREPARE, "start", "accuracy"])
    parser.add_argument("--sizes", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--via", nargs="+", choices=("command", "python"), default=["command", "python"])
    parser.add_argument("--steps", nargs="+", default=[""], help="only those whose names hold these words")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", nargs="+", type=int, default=CURVE, help="for accuracy")
    parser.add_argument("--factors", type=int, default=6, help="for accuracy")
    parser.add_argument("--noise", type=float, default=NOISE, help="for accuracy")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the inputs, for profiling")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    options = parser.parse_args()
    logging.getLogger("sondage").setLevel(logging.ERROR)
    if options.call:
        return time_call(options.call)
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        for part in options.parts:
            if part == "start":
                start_up(root / part, options.seed)
            elif part == "accuracy":
                accuracy(options.seed, options.factors, options.noise, options.runs)
            else:
                for size, via in product(options.sizes, options.via):
                    (folder := root / f"{part}-{size}-{via}").mkdir(parents=True)
                    for step in PREPARE[part](size, folder, options.seed):
                        if any(word in step.name for word in options.steps):
                            measure(step, via, size, folder)
            if part == "predictions":
                working_memory(options.seed)
    return None


if __name__ == "__main__":
    main()
