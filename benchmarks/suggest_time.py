"""CPU seconds on one thread, and peak memory, to fit from nothing and choose a batch of 5.

Each method and size has a process of its own. It warms up on a small study, so that imports are not timed,
and gives the median over seeds. SMT has no batch rule for this job: its fit alone is timed.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.problems import FIRST, sobol

SIZES = [("franke", 40), ("borehole", 100), ("borehole", 400)]
BATCH = 5
INPUT_SD = 0.02


def sondage_job(u: np.ndarray, y: np.ndarray, seed: int, **noise: float) -> None:
    from benchmarks.ours import unit_study, unit_table

    study = unit_study(u.shape[1], seed, **noise)
    study.record(unit_table(u).assign(y=y))
    study.suggest(BATCH)


def botorch_job(u: np.ndarray, y: np.ndarray, seed: int, warp: bool = False) -> None:
    from benchmarks.peers.botorch_ipv import choose, fit, torch

    torch.manual_seed(seed)
    choose(fit(u, y, warp), u.shape[1], BATCH, seed + 1000)


def smt_job(u: np.ndarray, y: np.ndarray, seed: int) -> None:
    from benchmarks.peers.smt_krg import fit

    fit(u, y, noisy=True, seed=seed)


OURS = {"sondage": sondage_job, "sondage_input_noise": lambda *data: sondage_job(*data, sd=INPUT_SD)}
PEERS = {"botorch": botorch_job, "botorch_warp": lambda *data: botorch_job(*data, warp=True), "smt": smt_job}


def peak_megabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def measure(method: str, name: str, runs: int, seeds: int) -> dict[str, float]:
    problem, job = replace(FIRST[name], noise=0.02), (OURS | PEERS)[method]
    warnings.simplefilter("ignore")
    seconds = []
    for seed, n in [(0, 20), *((seed, runs) for seed in range(seeds))]:
        u = sobol(problem.d, n, seed)
        y = problem.measure(u, seed)
        with threadpool_limits(1):
            began = time.process_time()
            job(u, y, seed)
            seconds.append(time.process_time() - began)
    return {"seconds": float(np.median(seconds[1:])), "megabytes": peak_megabytes()}


def in_own_process(python: str, method: str, name: str, runs: int, seeds: int) -> dict[str, float]:
    command = [python, "-m", "benchmarks.suggest_time", "--one", json.dumps([method, name, runs, seeds])]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True, check=True
    )
    print(f"{method}, {runs} runs: {done.stdout.splitlines()[-1]}", file=sys.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suggest_time", description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON", help="the interpreter of the peers' environment")
    parser.add_argument("--methods", nargs="+", choices=OURS | PEERS, help="default: all that can run")
    parser.add_argument("--runs", nargs="+", type=int, choices=[runs for _, runs in SIZES])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--one", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(measure(*json.loads(options.one))))
        return

    methods = options.methods or list(OURS | PEERS if options.peers else OURS)
    pythons = {m: options.peers if m in PEERS and options.peers else sys.executable for m in methods}
    results = pd.DataFrame(
        {"size": f"{runs} runs, {FIRST[name].d} factors", "method": method}
        | in_own_process(python, method, name, runs, options.seeds)
        for name, runs in SIZES
        if not options.runs or runs in options.runs
        for method, python in pythons.items()
    )
    seconds, megabytes = (
        results.pivot_table(column, "size", "method", sort=False).rename_axis(index=None, columns=None)
        for column in ("seconds", "megabytes")
    )
    print(f"CPU seconds\n{seconds.round(2)}\n\nPeak memory in MB (target: under 500)\n{megabytes.round()}")
    if "sondage" in methods and len(methods) > 1:
        print("\nTimes Sondage's time (targets: BoTorch 3 or more, SMT 2 or more, input noise 5 or less)")
        print(seconds.drop(columns="sondage").div(seconds["sondage"], axis="index").round(2))


if __name__ == "__main__":
    main()
