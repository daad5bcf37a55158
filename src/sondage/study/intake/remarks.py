"""What is worth saying about rows that are accepted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sondage.axes import Mask
from sondage.space import Categorical
from sondage.study.definition import Definition
from sondage.study.intake.known import outcomes
from sondage.study.runs import Run
from sondage.tables import Table
from sondage.tables.cells import show
from sondage.words import listing


def remarks_on(
    definition: Definition, table: Table, changed: Mapping[int, Run], runs: Sequence[Run]
) -> list[str]:
    """`changed` holds the runs as they will stand, by their position in the table."""
    return [*_unusual_values(definition, table, changed), *_second_thoughts(table, changed, runs)]


def _unusual_values(definition: Definition, table: Table, changed: Mapping[int, Run]) -> Iterator[str]:
    rows = [table.rows[i] for i in changed]

    def places(values: np.ndarray, odd: Mask) -> str:
        return listing((f"{show(values[k])} (row {rows[k]})" for k in np.flatnonzero(odd)), 5)

    for name, factor in definition.factors.items():
        if not factor.numeric:
            continue
        values = np.array([run.settings.get(name, np.nan) for run in changed.values()], float)
        slack = 1e-9 * (factor.high - factor.low)
        outside = (values < factor.low - slack) | (values > factor.high + slack)
        if outside.any():
            span = f"{show(float(factor.low))} to {show(float(factor.high))}"
            yield f"'{name}' is outside its range of {span}, and is used as it is: {places(values, outside)}."
        between = ~outside & (np.abs(factor.scale.snap(values) - values) > slack)
        if (factor.step or isinstance(factor, Categorical)) and between.any():
            yield f"'{name}' is between its steps, and is used as it is: {places(values, between)}."
    for name, response in definition.responses.items():
        values = np.array([run.results.get(name, np.nan) for run in changed.values()], float)
        for side, limit, sign in (("below", response.low, -1), ("above", response.high, 1)):
            if limit is not None and (odd := sign * (values - limit) > 0).any():
                yield f"'{name}' is {side} its limit of {show(limit)}: {places(values, odd)}. Is that right?"


def _second_thoughts(table: Table, changed: Mapping[int, Run], runs: Sequence[Run]) -> Iterator[str]:
    before = {run.number: run for run in runs}
    pairs = [(before[run.number], run) for run in changed.values() if run.number]
    moved = [new.number for old, new in pairs if old.state != "done" and old.settings != new.settings]
    revived = [new.number for old, new in pairs if old.state in ("cancelled", "failed") and new.results]
    excluded = [new.number for old, new in pairs if old.excluded is not None]
    amended = [
        f"run {new.number}, '{name}' from {show(value)} to {show(now[name])}"
        for old, new in pairs
        if old.state == "done" and (now := {**new.settings, **outcomes(new)})
        for name, value in {**old.settings, **outcomes(old)}.items()
        if now[name] != value
    ]
    if moved:
        yield f"Settings were changed in run {listing(moved)}. They count as used; the plan is kept too."
    if revived:
        yield f"Now done, though cancelled or failed before: run {listing(revived)}."
    if amended:
        yield f"Amended: {listing(amended, 5)}. The old values stay in the history."
    if excluded:
        yield f"Still excluded from the model: run {listing(excluded)}."
    done = {run.number for run in changed.values()}
    plans = {frozenset(r.settings.items()): r.number for r in runs if r.pending and r.number not in done}
    twins = {
        table.rows[i]: number
        for i, run in (changed.items() if plans else ())
        if not run.number and (number := plans.get(frozenset(run.settings.items())))
    }
    if twins:
        yield (
            f"Row {listing(twins)} had no run number and became new, so run {listing(twins.values())}, with "
            "the same settings, is still planned. Cancel what is no longer to be measured."
        )
