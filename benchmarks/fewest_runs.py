"""Run Sondage on the suites, and compare its learning curves with the kept curves of its peers."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import pandas as pd

from benchmarks import ours
from benchmarks.curves import RESULTS, Curve, Curves, versions
from benchmarks.pools import POOLS
from benchmarks.problems import FIRST, NOISY, REAL_SURFACES
from benchmarks.ratios import error_ratio, geometric_mean, mean_curve, runs_ratio
from benchmarks.second_suite import SECOND
from benchmarks.suites import SUITES, add_choices, chosen

LIBRARIES = ["botorch", "botorch_warp", "smt", "dgpsi"]
REFERENCES = [*LIBRARIES, "tuned_gp"]
FEWER, LOWER = "fewer runs", "lower error"

# what is compared, the column, the problems, how they are summed up, and the target
HEADLINES = [
    ("Fewer runs than the best library, first suite", FEWER, FIRST, geometric_mean, 2.5),
    ("Fewer runs than the best library, second suite", FEWER, SECOND, geometric_mean, 2.5),
    ("Lower error than the best reference, first suite", LOWER, FIRST, geometric_mean, 5),
    ("  on its real surfaces", LOWER, REAL_SURFACES, geometric_mean, 3),
    ("  on its noisy problems", LOWER, NOISY, geometric_mean, 2),
    ("Lower error than the best reference, second suite", LOWER, SECOND, geometric_mean, 4),
    ("Worst problem of either suite", LOWER, FIRST | SECOND, min, 0.95),
    ("Lower error than the tuned GP, pools", LOWER, POOLS, geometric_mean, 1.2),
    ("Worst pool", LOWER, POOLS, min, 0.97),
]

Kept = dict[str, dict[int, Curve]]  # by problem, then by seed


def update(kept: Curves, wanted: list[tuple[str, int]], outliers: float, jobs: int, fresh: bool) -> None:
    """Make the wanted curves that are not kept yet, or all of them if `fresh`."""
    missing = [(name, seed) for name, seed in wanted if fresh or not kept.has(name, seed)]
    about, source = {"versions": versions("sondage")}, ours.source_digest()
    with ProcessPoolExecutor(jobs) as executor:
        futures = {executor.submit(ours.curve, name, seed, outliers): (name, seed) for name, seed in missing}
        for count, future in enumerate(as_completed(futures), 1):
            name, seed = futures[future]
            label = f"[{count}/{len(missing)}] {name} seed {seed}"
            if error := future.exception():
                executor.shutdown(wait=False, cancel_futures=True)
                raise RuntimeError(f"{label} failed") from error
            curve = future.result()
            kept.add(name, seed, curve | {"source": source}, about)
            print(f"{label}: {curve['error'][-1]:.3g} in {curve['seconds'][-1]} s", file=sys.stderr)


def select(kept: Curves, wanted: list[tuple[str, int]]) -> Kept:
    everything, found = kept.by_problem(), {}
    for name, seed in wanted:
        if seed in everything.get(name, {}):
            found.setdefault(name, {})[seed] = everything[name][seed]
    return found


def compare(mine: Kept, peers: dict[str, Kept]) -> pd.DataFrame:
    """A row for each problem: each method's final error, and our two ratios to the best of them.

    A peer counts with those of our seeds that it has. Where it has none, it is left out.
    """
    rows = {}
    for name, seeds in mine.items():
        shared = {
            peer: [c for s, c in kept.get(name, {}).items() if s in seeds] for peer, kept in peers.items()
        }
        means = {peer: mean_curve(curves) for peer, curves in shared.items() if curves}
        own = mean_curve(seeds.values())
        row = {peer: curve["error"][-1] for peer, curve in means.items()} | {"sondage": own["error"][-1]}
        for column, rivals, ratio in [(FEWER, LIBRARIES, runs_ratio), (LOWER, REFERENCES, error_ratio)]:
            if present := [peer for peer in rivals if peer in means]:
                row[column] = ratio(own, means[min(present, key=row.get)])
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index").reindex(columns=[*peers, "sondage", FEWER, LOWER])


def show(title: str, table: pd.DataFrame) -> None:
    table = table.dropna(axis="columns", how="all").copy()
    table.loc["geometric mean"] = [geometric_mean(c) if c.notna().all() else None for _, c in table.items()]
    print(f"\n{title}\n{table.astype(float).to_string(float_format='{:.3g}'.format, na_rep='-')}")


def gaps(mine: Kept, peers: dict[str, Kept]) -> list[str]:
    notes = []
    for peer, kept in peers.items():
        short: dict[str, list[str]] = {}
        for name, seeds in mine.items():
            have = len(seeds.keys() & kept.get(name, {}).keys())
            if have < len(seeds) and (name not in POOLS or peer == "tuned_gp"):
                short.setdefault(f"{have} of {len(seeds)} seeds", []).append(name)
        for count, names in short.items():
            notes.append(
                f"{peer} has {count} on {', '.join(names) if len(names) < 6 else f'{len(names)} problems'}."
            )
    return notes


def report(mine: Kept, peers: dict[str, Kept]) -> None:
    table = compare(mine, peers)
    for suite, problems in SUITES.items():
        if names := [name for name in problems if name in mine]:
            show(f"Error at the budget: {suite}", table.loc[names])
    print()
    for title, column, problems, summary, target in HEADLINES:
        values = table[column].reindex(list(problems)).dropna()
        if len(values):
            value = summary(values)
            verdict = "met" if value >= target else "missed"
            if len(values) < len(problems):
                verdict = f"only {len(values)} of {len(problems)} problems"
            print(f"{title:<52}{value:5.2f}x  target {target}x: {verdict}")
    print("", *gaps(mine, peers), sep="\n")


def report_outliers(clean: Kept, spoilt: Kept) -> None:
    table = pd.DataFrame(
        {
            column: {name: mean_curve(seeds.values())["error"][-1] for name, seeds in kept.items()}
            for column, kept in [("clean", clean), ("with outliers", spoilt)]
        }
    ).dropna()
    show(
        "Error at the budget (target: 1.25 or less)",
        table.assign(ratio=table["with outliers"] / table["clean"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fewest_runs", description=__doc__)
    add_choices(parser, "first")
    parser.add_argument("--seeds", type=int, help="default: 5, and 10 for the pools")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run at once")
    parser.add_argument("--outliers", type=float, default=0, metavar="SHARE", help="spoil this share of rows")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for Sondage's curves")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--fresh", action="store_true", help="run again where a curve is kept")
    mode.add_argument("--kept", action="store_true", help="run nothing: print what is kept")
    options = parser.parse_args()

    names = [name for name in chosen(options) if not (options.outliers and name in POOLS)]
    wanted = [(n, s) for n in names for s in range(options.seeds or (10 if n in POOLS else 5))]
    options.results.mkdir(parents=True, exist_ok=True)
    found = {}
    for share in {0, options.outliers}:
        kept = Curves(f"sondage_outliers_{share}" if share else "sondage", options.results)
        if not options.kept:
            update(kept, sorted(wanted, key=lambda job: job[1]), share, options.jobs, options.fresh)
        found[share] = select(kept, wanted)
        if not found[share]:
            raise SystemExit(f"{kept.path} holds none of these curves.")
    if options.outliers:
        report_outliers(found[0], found[options.outliers])
    else:
        report(found[0], {peer: Curves(peer).by_problem() for peer in REFERENCES})

    sources = [c["source"] for kept in found.values() for seeds in kept.values() for c in seeds.values()]
    if absent := len(wanted) * len(found) - len(sources):
        print(f"{absent} of Sondage's curves have not been run.")
    if stale := len(sources) - sources.count(ours.source_digest()):
        print(f"{stale} of Sondage's {len(sources)} curves come from other code: --fresh runs them again.")


if __name__ == "__main__":
    main()
