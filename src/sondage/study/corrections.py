"""Second thoughts. Each function works out a Change from a snapshot, and touches no store."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from sondage.errors import SondageError
from sondage.space.values import hint, is_number
from sondage.study.intake import intake
from sondage.study.ledger import Snapshot
from sondage.study.runs import Change, Run
from sondage.tables import read_table

Numbers = int | Iterable[int]


def find(snapshot: Snapshot, numbers: Numbers) -> list[Run]:
    runs = {run.number: run for run in snapshot.runs}
    wanted: list[Any] = (
        [*numbers] if isinstance(numbers, Iterable) and not isinstance(numbers, str) else [numbers]
    )
    for number in wanted:
        if not is_number(number) or number not in runs:
            known = f"Its runs are numbered 1 to {len(runs)}." if runs else "It has no runs yet."
            raise SondageError(
                f"This study has no run {number if is_number(number) else repr(number)}. {known}"
            )
    return [runs[number] for number in dict.fromkeys(wanted)]


def find_or_pending(snapshot: Snapshot, numbers: Numbers | None) -> list[Run]:
    return [run for run in snapshot.runs if run.pending] if numbers is None else find(snapshot, numbers)


def cancel(snapshot: Snapshot, numbers: Numbers | None) -> Change:
    runs = find_or_pending(snapshot, numbers)
    for run in runs:
        if run.state in ("done", "failed"):
            raise SondageError(
                f"Run {run.number} is {run.state}, so it cannot be cancelled. "
                "To keep it out of the model, exclude it."
            )
    return Change(updated=tuple(replace(run, waiting="cancelled") for run in runs if run.pending))


def exclude(snapshot: Snapshot, numbers: Numbers, reason: str) -> Change:
    if not isinstance(reason, str) or not reason.strip():
        raise SondageError("Give a reason for the exclusion. It is kept in the history.")
    runs = find(snapshot, numbers)
    for run in runs:
        if run.state not in ("done", "failed"):
            raise SondageError(
                f"Run {run.number} is {run.state}, so it has no result to exclude. "
                "To drop a planned run, cancel it."
            )
    return Change(updated=tuple(replace(run, excluded=reason) for run in runs if run.excluded != reason))


def include(snapshot: Snapshot, numbers: Numbers) -> Change:
    excluded = [run for run in find(snapshot, numbers) if run.excluded is not None]
    return Change(updated=tuple(replace(run, excluded=None) for run in excluded))


def fail(snapshot: Snapshot, numbers: Numbers, reason: str) -> Change:
    """Mark as failed every response that the runs have no value for."""
    updated = []
    for run in find(snapshot, numbers):
        if not (failed := frozenset(snapshot.definition.responses) - set(run.results)):
            raise SondageError(
                f"Run {run.number} has all its results. Exclude it, or amend a result to the word 'failed'."
            )
        if failed != run.failed:
            updated.append(replace(run, failed=failed, note=run.note or reason))
    return Change(updated=tuple(updated))


def amend(snapshot: Snapshot, number: int, values: Mapping[str, Any]) -> Change:
    """Values are read as a sheet's cells are, except that a blank withdraws a result, an sd or the note."""
    (run,), definition = find(snapshot, [number]), snapshot.definition
    quantities = {**definition.factors, **definition.responses}
    sds = {f"{name}_sd": name for name, quantity in quantities.items() if getattr(quantity, "numeric", True)}
    if not values:
        raise SondageError(f"Say what to amend, as in {next(iter(definition.responses))}=4.1.")
    for name in values:
        if name not in (known := [*quantities, *sds, "note", *run.extras]):
            advice = hint(str(name), known) or f" It has {', '.join(quantities)} and a note."
            raise SondageError(f"Run {run.number} has no {name!r}.{advice}")
    blank = {name for name, value in values.items() if value is None or value == ""}
    if needed := [name for name in definition.factors if name in blank]:
        raise SondageError(f"A run needs a value for {needed[0]!r}. To drop the run, exclude or cancel it.")
    row = {"run": run.number, **dict.fromkeys(definition.responses), **values}
    table = read_table([row], name="The amendment")
    table.rows = [f"for run {run.number}"]
    change = intake(table, definition, snapshot.runs, amend=True, as_used=True)
    after = change.updated[0] if change else run
    after = replace(
        after,
        results={name: value for name, value in after.results.items() if name not in blank},
        failed=after.failed - blank,
        sd={name: sd for name, sd in after.sd.items() if f"{name}_sd" not in blank},
        extras={name: value for name, value in after.extras.items() if name not in blank},
        note="" if "note" in blank else after.note,
    )
    return Change(updated=(after,) if after != run else (), remarks=change.remarks)
