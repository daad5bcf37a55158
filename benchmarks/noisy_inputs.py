"""Accuracy with noisy inputs, against a tuned Gaussian process that estimates its own noise and ignores them.

Each line gives the mean squared error against the true function, how many times lower it is than the
process's, and how often the 95% interval holds the true function. The process's errors are kept in
results/noisy_inputs_gp.json; delete that file to measure them afresh.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.noisy_problems import HELD_OUT, TUNED_ON, Problem
from benchmarks.peers.tuned_gp import TunedGP

KEPT = Path(__file__).parent / "results" / "noisy_inputs_gp.json"
SETS = {"tuned-on": TUNED_ON, "held-out": HELD_OUT}
MODELS = {"committee": "CommitteeRegressor", "rbf": "RBFRegressor", "mlp": "MLPRegressor"}
ERRORS = ("setting", "reading")


def process_error(problem: Problem, error: str, seed: int) -> float:
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    errors = kept.setdefault(f"{problem}, {error}", {})
    if str(seed) not in errors:
        (x, y), (at, truth) = problem.draw(error, seed), problem.truth()
        predicted = TunedGP((x + 1) / 2, y).predict((at + 1) / 2)
        errors[str(seed)] = float(f"{np.mean((predicted - truth) ** 2):.4g}")
        KEPT.write_text("{\n" + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in kept.items()) + "\n}\n")
    return errors[str(seed)]


def trial(problem: Problem, error: str, seed: int, model: str, **options) -> tuple[float, float, float]:
    """(mean squared error, coverage, CPU seconds) of one regressor on one draw."""
    from sondage import estimators

    (x, y), (at, truth) = problem.draw(error, seed), problem.truth()
    options = {"x_sd": problem.x_sd, "y_sd": problem.y_sd, "x_error": error, "random_state": seed} | options
    regressor, start = getattr(estimators, MODELS[model])(**options), time.process_time()
    regressor.fit(x, y)
    seconds = time.process_time() - start
    mean, sd = regressor.predict(at, return_std=True)
    return np.mean((mean - truth) ** 2), np.mean(np.abs(mean - truth) <= 1.96 * sd), seconds


def accuracy(options: argparse.Namespace) -> None:
    for name in options.sets:
        for error in options.errors:
            print(f"\n{options.model}, {error} errors, {name} problems, {len(options.seeds)} draws")
            print(f"{'problem':44} {'process':>9} {'sondage':>9} {'ratio':>6} {'cover':>6} {'CPU s':>6}")
            lines = []
            for problem in SETS[name]:
                peer = np.mean([process_error(problem, error, seed) for seed in options.seeds])
                trials = [
                    trial(problem, error, seed, options.model, criterion=options.criterion)
                    for seed in options.seeds
                ]
                mse, cover, seconds = np.mean(trials, axis=0)
                lines.append((peer / mse, cover))
                print(
                    f"{problem!s:44} {peer:9.3g} {mse:9.3g} {peer / mse:6.2f} {cover:6.1%} {seconds:6.2f}",
                    flush=True,
                )
            ratios, covers = np.transpose(lines)
            print(f"{'overall':64} {geometric_mean(ratios):6.2f} {covers.mean():6.1%}")


def negligible(options: argparse.Namespace) -> None:
    """The error with an input noise of 0.001 declared, over that with none declared."""
    for error in options.errors:
        ratios = []
        for problem in (p for name in options.sets for p in SETS[name]):
            quiet = replace(problem, x_sd=0.001, rows=min(problem.rows, 100))
            declared, plain = (
                np.mean([trial(quiet, error, seed, options.model, x_sd=sd)[0] for seed in options.seeds])
                for sd in (quiet.x_sd, 0.0)
            )
            ratios.append(declared / plain)
        print(f"{error} errors: {geometric_mean(ratios):.3f} overall, {max(ratios):.3f} at worst")


def speed(options: argparse.Namespace) -> None:
    """CPU seconds for a fit to a test function with 2% noise, as the input noise grows."""
    from benchmarks.suites import ALL

    print(f"{'problem':20} {'exact':>7}   times that with x_sd = 0.01, 0.05, 0.15")
    for name, rows in [("franke", 40), ("borehole", 100), ("borehole", 400)]:
        source = ALL[name]

        def function(*x, source=source):
            low, high = np.transpose(source.ranges)
            return source.function(low + (high - low) * (np.clip(np.column_stack(x), -1, 1) + 1) / 2)

        problem = Problem(name, function, source.d, rows, 0.0, 0.0)
        problem = replace(problem, y_sd=0.02 * problem.truth()[1].std())
        exact, *noisy = (
            np.mean([trial(replace(problem, x_sd=sd), "setting", s, options.model)[2] for s in options.seeds])
            for sd in (0.0, 0.01, 0.05, 0.15)
        )
        print(f"{name:9}{rows:4} runs   {exact:7.2f}  ", *(f"{seconds / exact:5.1f}" for seconds in noisy))


def geometric_mean(ratios) -> float:
    return float(np.exp(np.mean(np.log(ratios))))


def main() -> None:
    tasks = {task.__name__: task for task in (accuracy, negligible, speed)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.noisy_inputs", description=__doc__)
    parser.add_argument("task", nargs="?", choices=tasks, default="accuracy")
    parser.add_argument("--model", choices=MODELS, default="committee")
    parser.add_argument("--criterion", choices=["marginal", "joint", "least-squares"], default="marginal")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--errors", nargs="+", choices=ERRORS, default=ERRORS)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument(
        "--first-seed", type=int, default=0, help="tune from 100 on, away from what is reported"
    )
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.draws)
    with threadpool_limits(1):
        tasks[options.task](options)


if __name__ == "__main__":
    main()
