"""How busy the runner keeps its workers, and what running without batches costs in accuracy.

python -m benchmarks.workers busy
python -m benchmarks.workers flight --problems co2 rotor b777 f16 --seeds 2
"""

import argparse
import os
import random
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean

import numpy as np

from benchmarks.ours import unit_study, unit_table
from benchmarks.problems import FIRST, Problem


def sleeper(problem: Problem, seed: int, spans: list[tuple[float, float]]):
    rng = random.Random(seed)

    def simulate(**settings: float) -> float:
        started = time.monotonic()
        time.sleep(rng.uniform(5, 30))
        spans.append((started, time.monotonic()))
        return problem.truth(np.array([list(settings.values())]))[0]

    return simulate


def busy(workers: int, budget: int) -> None:
    problem, spans, called = FIRST["borehole"], [], time.monotonic()
    unit_study(problem.d, 0).run(sleeper(problem, 0, spans), budget, workers=workers)
    starts, ends = np.array(spans).T
    worked = (np.minimum(ends, starts.max()) - starts).sum() / workers
    print(
        f"{workers} workers, {budget} runs of 5 to 30 s, {problem.d} factors; load {os.getloadavg()[0]:.1f}"
    )
    print(f"Busy until the last run started: {worked / (starts.max() - called):.1%} from the call,")
    print(f"{worked / np.ptp(starts):.1%} from the first run. CPU time: {time.process_time():.0f} s")


def errors(name: str, seed: int, workers: int) -> tuple[float, float]:
    """In flight, and in batches. Both start from the protocol's first points."""
    problem, studies = FIRST[name], []
    start = problem.start_points(seed)
    for _ in range(2):
        studies.append(study := unit_study(problem.d, seed))
        study.record(unit_table(start).assign(y=problem.truth(start)))
    flight, batches = studies
    flight.run(sleeper(problem, seed, []), problem.budget, workers=workers)
    while left := problem.budget - len(batches.runs):
        plan = batches.suggest(min(workers, left))
        batches.record(plan.assign(y=problem.truth(plan.filter(like="x").to_numpy())))
    test = unit_table(problem.test_points)
    ours, theirs = (problem.score(study.predict(test)["y"].to_numpy()) for study in studies)
    print(f"{name:10}{seed:5}{ours:11.3g}{theirs:11.3g}{ours / theirs:7.2f}", flush=True)
    return ours, theirs


def flight(problems: list[str], seeds: int, workers: int, jobs: int) -> None:
    print(f"{'problem':10}{'seed':>5}{'in flight':>11}{'batches':>11}{'ratio':>7}")
    with ProcessPoolExecutor(jobs) as pool:
        futures = [pool.submit(errors, name, seed, workers) for name in problems for seed in range(seeds)]
    ratios = [ours / theirs for ours, theirs in (future.result() for future in futures)]
    doubt = np.std(np.log(ratios), ddof=1) / np.sqrt(len(ratios))
    print(f"Geometric mean {geometric_mean(ratios):.2f} ± {doubt:.0%}; load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (one := commands.add_parser("busy")).set_defaults(command=busy)
    one.add_argument("--workers", type=int, default=32)
    one.add_argument("--budget", type=int, default=200)
    (two := commands.add_parser("flight")).set_defaults(command=flight)
    two.add_argument("--problems", nargs="+", default=["co2", "rotor", "b777", "f16"], choices=FIRST)
    two.add_argument("--seeds", type=int, default=2)
    two.add_argument("--workers", type=int, default=8)
    two.add_argument("--jobs", type=int, default=4)
    arguments = vars(parser.parse_args())
    arguments.pop("command")(**arguments)
