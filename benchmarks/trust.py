"""How far Sondage's intervals, reported error and verdict can be trusted, from its kept learning curves."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.curves import RESULTS, Curve, Curves
from benchmarks.pools import POOLS
from benchmarks.suites import add_choices, chosen

TARGETS_PER_CURVE = 20


def later_steps(curve: Curve) -> pd.DataFrame:
    """The steps from a third of the budget on. An error that was not reported is NaN."""
    steps = pd.DataFrame({key: curve[key] for key in ("runs", "error", "coverage", "rmse")}, dtype=float)
    return steps[steps["runs"] >= curve["runs"][-1] / 3]


def stops(curve: Curve) -> pd.DataFrame:
    """What the verdict does for targets spread evenly, in the logarithm, over the later errors of a curve.

    The study stops at the first step, however early, whose `rmse_high` is at or below the target. That is
    `wrong` if the true error is then above 1.25 times the target. `late` is the share of runs beyond the
    first step whose true error met the target. If the budget ends first, `late` is infinite, and
    `late_at_least` counts up to the step that would have come next.
    """
    runs, error, high = (np.array(curve[key], dtype=float) for key in ("runs", "error", "rmse_high"))
    later = later_steps(curve)["error"]
    rows = []
    for target in np.geomspace(later.max(), later.min(), TARGETS_PER_CURVE + 2)[1:-1]:
        enough = runs[np.argmax(error <= target * (1 + 1e-12))]
        stopped, step = bool((high <= target).any()), np.argmax(high <= target)
        late = (runs[step] if stopped else 2 * runs[-1] - runs[-2]) / enough - 1
        rows.append(
            {
                "stopped": stopped,
                "wrong": stopped and error[step] > 1.25 * target,
                "late": late if stopped else np.inf,
                "late_at_least": late,
            }
        )
    return pd.DataFrame(rows)


def figures(curves: list[Curve]) -> dict[str, float]:
    steps, verdicts = pd.concat(map(later_steps, curves)), pd.concat(map(stops, curves))
    understated = steps["error"] / steps["rmse"]
    return {
        "coverage": np.mean([later_steps(curve)["coverage"].mean() for curve in curves]),
        "within 2x": understated.between(0.5, 2).mean(),
        "rosy by 1.5x": (understated > 1.5).mean(),
        "stopped": verdicts["stopped"].mean(),
        "wrong stops": verdicts["wrong"][verdicts["stopped"]].mean(),
        "median late": np.quantile(verdicts["late"], 0.5, method="higher"),
        "at least": verdicts["late_at_least"].median(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trust", description=__doc__)
    add_choices(parser, "second")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of Sondage's curves")
    options = parser.parse_args()
    kept = Curves("sondage", options.results).by_problem()
    names = [name for name in chosen(options) if name not in POOLS]  # a pool's true response is not known
    curves = {name: list(kept[name].values()) for name in names if name in kept}
    if not curves:
        raise SystemExit("No curves are kept for these problems: run benchmarks.fewest_runs first.")

    table = pd.DataFrame({name: figures(seeds) for name, seeds in curves.items()}).T
    lowest = table["coverage"].min()
    table.loc["all"] = overall = figures([curve for seeds in curves.values() for curve in seeds])
    print(table.to_string(float_format="{:.0%}".format, na_rep="-"), end="\n\n")
    for title, value, low, high in [
        ("95% intervals cover, on average", overall["coverage"], 0.92, 0.98),
        ("  on the worst problem", lowest, 0.85, 1),
        ("Reported error within 2x of the true one", overall["within 2x"], 0.9, 1),
        ("Reported error too rosy by 1.5x", overall["rosy by 1.5x"], 0, 0.05),
        ("Stops that are wrong", overall["wrong stops"], 0, 0.05),
        ("Runs late, in the median", overall["median late"], -1, 0.3),
    ]:
        verdict = "met" if low <= value <= high else "missed"
        print(f"{title:<42}{value:7.1%}  target {max(low, 0):.0%} to {high:.0%}: {verdict}")
    print(f"\n{sum(map(len, curves.values()))} curves, on {len(curves)} of {len(names)} problems.")


if __name__ == "__main__":
    main()
