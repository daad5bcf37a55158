"""Gilardi and Faraj's protocol on three real surfaces, and the questions that their paper leaves open.

    python -m benchmarks.committee_paper [METHOD...] [--fresh] [--kept]

Every method starts from the same 40 Latin-hypercube points and adds runs up to 80. The first k runs of its
design are scored by the median error of the same 20 perceptrons. Curves are kept in results/paper/.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from benchmarks.curves import RESULTS, Curve, Curves, trace, versions
from benchmarks.ours import source_digest, unit_study, unit_table
from benchmarks.problems import FIRST, Problem
from benchmarks.ratios import geometric_mean, mean_curve, runs_to_reach
from sondage.design import strategy
from sondage.design.options import Options
from sondage.design.situation import Goal, Guess, Situation
from sondage.models.contract import Data
from sondage.models.perceptron import choose_hidden, fit_perceptron
from sondage.space import Numeric, Space

SURFACES = ("volcano", "rotor", "co2")
START, END, BATCH = 40, 80, 5
JUDGES, HIDDEN = 20, 12
FOLDER = RESULTS / "paper"
SQUARE = Space({"x1": Numeric(0, 1), "x2": Numeric(0, 1)})


def data_at(problem: Problem, u: np.ndarray) -> Data:
    return Data(u, problem.truth(u), SQUARE.axes, np.zeros(len(u)))


def judge(problem: Problem, u: np.ndarray) -> float:
    data = data_at(problem, u)
    judges = (fit_perceptron(data, seed=seed, hidden=HIDDEN, starts=1) for seed in range(JUDGES))
    return float(np.median([problem.score(each.mean(problem.test_points)) for each in judges]))


@cache
def first_design(name: str, seed: int) -> tuple[np.ndarray, float]:
    u = qmc.LatinHypercube(2, rng=seed).random(START)
    return u, judge(FIRST[name], u)


def constant(value: float) -> Callable:
    return lambda x: np.full(len(x), value)


def situation(u: np.ndarray, rng: np.random.Generator, *goals: Goal, **options) -> Situation:
    return Situation(SQUARE, goals, u, u[:0], u[:0], True, rng, Options(**options))


# A method returns the batches that it adds, and any figures of its own.


def random(problem, u, seed):
    return [np.random.default_rng([seed, 3]).random((END - START, 2))], {}


def qbc(problem, u, seed, **options):
    """It goes on to 80 runs even if the disagreement settles, and notes where that happened."""
    rng, batches, settled = np.random.default_rng([seed, 3]), [], None
    while len(u) < END:
        data = data_at(problem, u)
        goal = Goal(None, data, None, constant(0.05 * data.y.std()))
        new = strategy("qbc")(situation(u, rng, goal, stop=not settled, **options), min(20, END - len(u)))
        if len(new):
            batches.append(new)
            u = np.vstack([u, new])
        else:
            settled = len(u)
    return batches, {"settled": settled}


def d_optimal(problem, u, seed, prior, runs, batch=None, hidden=None):
    """The hidden size is fixed on the first runs. Without `batch`, there is a run for each weight."""
    rng, batches, figures = np.random.default_rng([seed, 3]), [], {}
    hidden = hidden or choose_hidden(data_at(problem, u), seed)
    while len(u) < END:
        model = fit_perceptron(data_at(problem, u), seed=seed, hidden=hidden)
        values = np.linalg.svd(
            model.network.weight_jacobian(model.weights, problem.test_points), compute_uv=False
        )
        figures = figures or {"weights": len(values), "felt": int((values > 1e-3 * values[0]).sum())}
        precision = model.precision * (1.0 if prior else 1e-30)
        noise = constant(model.excess)
        guess = Guess(model.network, model.weights, precision, u if runs else u[:0], noise)
        now = replace(situation(u, rng, augment=prior or runs), guesses=(guess,))
        batches.append(rng.permutation(strategy("d-optimal")(now, min(batch or len(values), END - len(u)))))
        u = np.vstack([u, batches[-1]])
    return batches, figures


def default(problem, u, seed):
    study, batches, own = unit_study(2, seed), [], {}
    plan, test = unit_table(u), unit_table(problem.test_points)
    for size in range(START, END + 1, BATCH):
        if size > START:
            plan = study.suggest(BATCH)
            batches.append(plan[test.columns].to_numpy(float))
        study.record(plan.assign(y=problem.truth(plan[test.columns].to_numpy(float))))
        own[size] = problem.score(study.model().model.mean(problem.test_points))
    return batches, {"own": own}


class Method(NamedTuple):
    grow: Callable
    starts: int
    sizes: tuple[int, ...]  # that are scored, after the first 40


COARSE, FINE = (60, END), (45, 50, 60, END)
MAIN = {
    "random": Method(random, 10, COARSE),
    "d-optimal-stated": Method(partial(d_optimal, prior=False, runs=False), 10, COARSE),
    "d-optimal": Method(partial(d_optimal, prior=True, runs=True, batch=BATCH), 10, FINE),
    "qbc": Method(qbc, 10, FINE),
    "default": Method(default, 10, FINE),
}
TRIED = {"members": (3, 30), "min_disagreement": (0.01, 0.5), "min_distance": (0.02, 0.3)}
METHODS = MAIN | {
    "d-optimal-prior": Method(partial(d_optimal, prior=True, runs=False), 10, (END,)),
    "d-optimal-runs": Method(partial(d_optimal, prior=False, runs=True), 10, (END,)),
    "d-optimal-both": Method(partial(d_optimal, prior=True, runs=True), 10, (END,)),
    "d-optimal-wide": Method(partial(d_optimal, prior=True, runs=True, batch=BATCH, hidden=20), 10, (END,)),
    **{
        f"qbc-{k}-{v}": Method(partial(qbc, **{k: v}), 4, (END,))
        for k, values in TRIED.items()
        for v in values
    },
}


def curve(method: Method, name: str, seed: int) -> Curve:
    problem, (first, error) = FIRST[name], first_design(name, seed)
    began = time.process_time()
    batches, figures = method.grow(problem, first, seed)
    choosing, own, u = time.process_time() - began, figures.pop("own", {}), np.vstack([first, *batches])
    assert len(u) == END
    scores = trace(
        {"runs": size, "error": error if size == START else judge(problem, u[:size])}
        | ({"own": own[size]} if own else {})
        for size in (START, *method.sizes)
    )
    figures |= {
        "campaigns": len(batches),
        "choosing": round(choosing, 2),
        "edge": np.mean(np.abs(u[START:] - 0.5).max(axis=1) > 0.49),  # the share of new runs on the boundary
        "hole": round(KDTree(u).query(problem.test_points)[0].max(), 3),  # the widest gap's radius
    }
    return scores | {key: [value] for key, value in figures.items()}


def tables(kept: dict[str, dict[str, dict[int, Curve]]]) -> None:
    def pairs(method, names=SURFACES):
        """Each curve, with random's final error from the same start."""
        return [(c, kept["random"][n][s]["error"][-1]) for n in names for s, c in kept[method][n].items()]

    def line(*cells):
        print(
            f"{cells[0]:28}"
            + "".join(f"{c:>11.3g}" if isinstance(c, float) else f"{c!s:>11}" for c in cells[1:])
        )

    print("The paper's table. `points` match random's 80-point error: the mean over starts, where one that")
    print("`never` does counts as 80; and `on curve`, read off the geometric mean of the curves.")
    line("", "error", "best", "points", "never", "on curve")
    shown = [(method, "error") for method in MAIN if method in kept] + [("default", "own")] * (
        "default" in kept
    )
    for method, key in shown:
        for name in SURFACES:
            curves, bars = zip(
                *((c | {"error": c[key]}, bar) for c, bar in pairs(method, [name])), strict=True
            )
            needed = [runs_to_reach(*pair) for pair in zip(curves, bars, strict=True)]
            line(
                f"{method}{', own error' * (key == 'own')} {name}",
                np.mean([c["error"][-1] for c in curves]),
                np.mean([min(c["error"]) for c in curves]),
                np.mean([runs or END for runs in needed]),
                needed.count(None),
                runs_to_reach(mean_curve(curves), geometric_mean(bars) * (1 + 1e-9)),
            )
    print(
        "\nError at 80 over random's, with its standard error; `of qbc` is over qbc's from the same starts."
    )
    keys = ("campaigns", "choosing", "edge", "hole", "weights", "felt")
    line("", "designs", *SURFACES, "all", "±", "of qbc", "±", *keys, "settled")
    for method in kept:
        curves = [c for c, _ in pairs(method)]
        logs = np.log([c["error"][-1] / bar for c, bar in pairs(method)])
        versus = ("", "")
        if method.startswith("qbc-"):
            usual = [kept["qbc"][name][seed]["error"][-1] for name in SURFACES for seed in kept[method][name]]
            versus = _ratio(np.log([c["error"][-1] for c in curves]) - np.log(usual))
        line(
            method,
            len(curves),
            *(geometric_mean(c["error"][-1] / bar for c, bar in pairs(method, [name])) for name in SURFACES),
            *_ratio(logs),
            *versus,
            *(np.mean([c[key] for c in curves]) if key in curves[0] else "" for key in keys),
            sum(bool(c["settled"][0]) for c in curves) if "settled" in curves[0] else "",
        )


def _ratio(logs: np.ndarray) -> tuple[float, float]:
    return np.exp(logs.mean()), np.exp(logs.mean()) * logs.std() / np.sqrt(max(len(logs) - 1, 1))


def figure(kept: dict[str, dict[str, dict[int, Curve]]]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    labels = ("random", "D-optimal, as stated", "D-optimal, augmenting", "QBC", "default")
    colours = ("#777777", "#56b4e9", "#0072b2", "#009e73", "#d55e00")
    drawing = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, name in zip(drawing.subplots(1, 3), SURFACES, strict=True):
        for method, label, colour in zip(MAIN, labels, colours, strict=True):
            mean = mean_curve(kept[method][name].values())
            axes.plot(mean["runs"], mean["error"], ".-", color=colour, label=label)
        own = mean_curve(c | {"error": c["own"]} for c in kept["default"][name].values())
        axes.plot(own["runs"], own["error"], "--", color=colours[-1], label="default, its own error")
        axes.axhline(mean_curve(kept["random"][name].values())["error"][-1], color=colours[0], linestyle=":")
        axes.set(title=name, xlabel="runs", yscale="log")
        ticks = np.outer([0.001, 0.01, 0.1], [1, 1.5, 2, 3, 5, 7]).ravel()
        axes.set_yticks(ticks[(ticks >= axes.get_ylim()[0]) & (ticks <= axes.get_ylim()[1])])
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    drawing.supylabel("RMSE / standard deviation", fontsize=10)
    drawing.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    drawing.savefig(RESULTS.parents[1] / "docs" / "committee-paper.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.committee_paper", description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=f"any of {', '.join(METHODS)}")
    parser.add_argument("--fresh", action="store_true", help="run these methods again")
    parser.add_argument("--kept", action="store_true", help="print and draw without running anything")
    options = parser.parse_args()
    if unknown := set(options.methods) - set(METHODS):
        parser.error(f"there is no method {unknown.pop()}")
    FOLDER.mkdir(exist_ok=True)
    about = versions("sondage") | {"source": source_digest()}
    for label in () if options.kept else options.methods or METHODS:
        method, curves = METHODS[label], Curves(label, FOLDER)
        if options.fresh:
            curves.path.unlink(missing_ok=True)
        for seed in range(method.starts):
            for name in SURFACES:
                if not curves.has(name, seed):
                    curves.add(name, seed, curve(method, name, seed), about)
    kept = {label: Curves(label, FOLDER).by_problem() for label in METHODS}
    kept = {label: found for label, found in kept.items() if len(found) == len(SURFACES)}
    if "random" in kept:
        tables(kept)
    if set(MAIN) <= set(kept):
        figure(kept)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
