"""A study's status, and the result of a fit, as a person reads them."""

import json
from pathlib import Path

import numpy as np

from sondage import Status, Study
from sondage.cli.columns import readable
from sondage.cli.terminal import DOUBT, GOOD, QUIET, next_step, show, show_table


def print_json(status: Status) -> None:
    print(json.dumps(status.to_dict(), indent=2))


def show_status(study: Study, status: Status, folder: Path) -> None:
    show(status.summary, GOOD if status.verdict == "stop" else "bold")
    show(status.advice)
    show()
    _figures(status)
    show(f"Runs: {status.tally}.")
    _doubts(study, status)
    if status.verdict in ("stop", "noise-limited"):
        next_step("To use the model", "predict", folder, "TABLE")
    elif status.runs["running"]:
        next_step("To see its runs", "runs", folder)
    elif status.runs["planned"]:
        next_step("When they are measured", "record", folder, "SHEET")
    else:
        next_step("Next", "suggest", folder, "--out", "runs.xlsx")


def show_fit(study: Study, status: Status) -> None:
    factors = study.definition.factors
    for name, each in status.responses.items():
        how = "a formula" if each.formula else f"the {each.model} model, {each.criterion} criterion"
        show(f"{name} against {', '.join(factors)}: {each.runs:,} rows, fitted by {how}.", "bold")
    show()
    _figures(status, verdicts=False)
    if len(factors) == 1 and status.runs["done"] > 1:
        ((name, factor),) = factors.items()
        levels = getattr(factor, "levels", ())
        values = _ticks(factor.low, factor.high, factor.log) if factor.numeric else levels
        show("The fitted curve:", QUIET)
        show_table(readable(study.predict({name: values}, settings=True), study.definition))
    if status.verdict == "too-few" or any(each.untested for each in status.responses.values()):
        show(status.summary, DOUBT)
    _doubts(study, status)


def _ticks(low: float, high: float, log: bool) -> list[float]:
    """About ten round values within a range."""
    if log and high > 10 * low:
        ticks = np.array([float(f"{value:.1g}") for value in np.geomspace(low, high, 10)])
    else:
        decade = 10 ** np.floor(np.log10((high - low) / 12 or 1))
        step = next(k * decade for k in (1, 2, 5, 10) if high - low <= 12.5 * k * decade)
        ticks = np.array([float(f"{k * step:.14g}") for k in range(int(low // step), int(high // step) + 2)])
    return sorted(set(ticks[(ticks >= low) & (ticks <= high)])) or [low]


def _figures(status: Status, verdicts: bool = True) -> None:
    modelled = {name: each for name, each in status.responses.items() if each.rmse is not None}
    for name, each in modelled.items():
        if each.formula:
            first, *rest = str(each.formula).splitlines()
            show(f"{name} = {first}")
            for line in rest:
                show(line)
            show()
    if not (table := status.figures()):
        return
    headers = [h for h in table[0] if any(row[h] for row in table) and (verdicts or h != "verdict")]
    show_table([(header, [row[header] for row in table]) for header in headers])
    show()


def _doubts(study: Study, status: Status) -> None:
    if status.remarks:
        show()
    for remark in status.remarks:
        show(remark, DOUBT)
    if doubtful := {number for each in status.responses.values() for number in each.outliers}:
        runs, definition = study.runs, study.definition
        show()
        shown = runs.loc[runs["run"].isin(doubtful), ["run", *definition.factors, *definition.responses]]
        show_table(readable(shown.head(10), definition, digits=6))
        show()
