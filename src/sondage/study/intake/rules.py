"""The rules for handing a table in. They work out a Change and touch no store, so it can be shown first."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sondage.errors import SondageError
from sondage.space import Factor
from sondage.study.definition import Definition
from sondage.study.history import Event
from sondage.study.intake.columns import find_columns, holds_predictions, read_for
from sondage.study.intake.known import cells, find_known, outcomes, same, sd_cells, with_outcomes
from sondage.study.intake.remarks import remarks_on
from sondage.study.intake.rows import held_value, read_rows
from sondage.study.runs import Change, Run, Value
from sondage.tables import Column, Source, Table
from sondage.tables.cells import show
from sondage.tables.names import fold
from sondage.words import listing, quoted

V = TypeVar("V", bound=Value)

FAR = 0.2  # a setting is far from its plan beyond this share of the factor's range, and beyond 4 sd


def intake(
    table: Source,
    definition: Definition,
    runs: Sequence[Run],
    study_id: str | None = None,
    *,
    amend: bool = False,
    as_used: bool = False,
    new: bool = False,
    skip_known: bool = False,
    history: Sequence[Event] = (),
) -> Change:
    """What recording the table would do. A table is taken whole, or refused with a SondageError.

    With the study's `history`, an unnumbered row is recognised even after its run has been amended.
    """
    if new and skip_known:
        raise SondageError("--new and --skip-known contradict each other. Give one of them.")
    table = read_for(definition, table)
    if table.study_id and table.study_id != study_id:
        raise SondageError(
            f"{table.name} was written for another study. Hand in this study's own sheet. If the results do "
            "belong here, copy them to a new file, without the run numbers."
        )
    found = _checked_columns(definition, table)
    rows = read_rows(definition, table, found)
    work = _Intake(definition, table, found, {run.number: run for run in runs}, history, amend, as_used)
    numbered = work.numbered_rows(rows)
    for i, row in numbered.items():
        work.complete(i, row)
    loose = {i: work.filled_out(i, row) for i, row in enumerate(rows) if not row.number and outcomes(row)}
    named = {row.number for row in numbered.values()}
    others = [] if new else [run for run in runs if run.number not in named]
    work.add(loose, find_known(loose, others, list(definition.factors), history), skip_known)

    blank = sum(not outcomes(row) for row in rows)
    remarks = [*table.remarks, *work.remarks]
    if work.changed:
        if spare := [column.header for column in table.spare(found)]:
            remarks.append(f"Stored, but not used in the model: {quoted(spare)}.")
        remarks += remarks_on(definition, table, work.changed, runs)
    if skipped := [table.rows[i] for i, row in enumerate(rows) if not row.number and i not in loose]:
        remarks.append(f"Left out, having neither a run number nor a result: {_rows(skipped)}.")
    return Change(
        added=tuple(run for run in work.changed.values() if not run.number),
        updated=tuple(run for run in work.changed.values() if run.number),
        known=sum(i not in work.changed for i, row in enumerate(rows) if outcomes(row)),
        blank=blank,
        remarks=tuple(remarks),
    )


def _checked_columns(definition: Definition, table: Table) -> dict[str, Column]:
    if holds_predictions(definition, table):
        raise SondageError(
            f"{table.name} holds predictions, not measurements: it has the columns that predict writes. "
            "Hand in a run sheet with measured results."
        )
    found = find_columns(definition, table)
    spare = table.spare(found)
    names = [*definition.factors, *definition.responses]
    table.refuse_slips([name for name in ["run", *names] if name not in found], spare)
    like_sd = [column for column in spare if fold(column.name).endswith(("sd", "std", "stdev"))]
    table.refuse_slips([f"{name}_sd" for name in names if f"{name}_sd" not in found], like_sd, cutoff=0.8)
    if not found.keys() & definition.responses.keys():
        table.require(list(definition.responses), found)
    table.require_rows()
    return found


@dataclass
class _Intake:
    definition: Definition
    table: Table
    found: Mapping[str, Column]
    runs: Mapping[int, Run]
    history: Sequence[Event]
    amend: bool
    as_used: bool
    changed: dict[int, Run] = field(default_factory=dict)  # by position in the table
    remarks: list[str] = field(default_factory=list)

    def numbered_rows(self, rows: Sequence[Run]) -> dict[int, Run]:
        """The rows that have a run number, each of which must be this study's and stand once."""
        first: dict[int, int] = {}
        for i, row in enumerate(rows):
            if row.number and row.number not in self.runs:
                raise self.table.error(
                    i,
                    self.found["run"],
                    f"this study has no run {row.number}. Is it the right sheet? To add rows as new runs, "
                    "leave their run numbers blank, or rename that column.",
                )
            if row.number and first.setdefault(row.number, i) != i:
                raise self.table.error(
                    i,
                    self.found["run"],
                    f"run {row.number} is also in row {self.table.rows[first[row.number]]}. If it was "
                    "measured twice, clear the number in one row, which becomes a new run.",
                )
        absent = [name for name in self.definition.factors if name not in self.found]
        if first and 0 < len(absent) < len(self.definition.factors):
            self.remarks.append(f"There is no column {quoted(absent)}, so numbered runs keep their setting.")
        return {i: rows[i] for i in first.values()}

    def complete(self, i: int, row: Run) -> None:
        """Bring what a row says into the run that it names."""
        run = self.runs[row.number]
        settings = {
            name: value
            for name, value in _differing(row.settings, run.settings).items()
            if not _is_reprint(self.definition.factors[name], value, run.settings.get(name))
        }
        results, sd = _differing(outcomes(row), outcomes(run)), _differing(row.sd, run.sd)
        if not self.as_used:
            self._refuse_far(i, run, settings)
        if run.state == "done" and not self.amend:
            held = cells(run)
            for name, value in {**settings, **results, **sd_cells(sd)}.items():
                if name in held:
                    raise self.table.error(i, self.found[name], self._conflict(run, name, held[name], value))
        after = replace(
            with_outcomes(run, results),
            settings={**run.settings, **settings},
            sd={**run.sd, **sd},
            extras={**run.extras, **_new_extras(row.extras, run.extras)},
            note=row.note or run.note,
        )
        if row.excluded and run.excluded is None:
            self.remarks.append(f"Run {run.number} is not excluded: only `sondage exclude` does that.")
        if after != run:
            self.changed[i] = after

    def _refuse_far(self, i: int, run: Run, settings: Mapping[str, Value]) -> None:
        for name, value in settings.items():
            plan = run.planned.get(name)
            if plan is not None and _is_far(self.definition.factors[name], value, plan):
                options = "--as-used --amend" if run.state == "done" else "--as-used"
                raise self.table.error(
                    i,
                    self.found[name],
                    f"{show(value)} is far from the {show(plan)} planned for run {run.number}. Is it the "
                    f"right sheet, with its rows intact? If that setting was really used, add {options}.",
                )

    def _conflict(self, run: Run, name: str, held: Value, value: Value) -> str:
        if any(
            (event.run, event.what) == (run.number, name) and same(value, event.old) for event in self.history
        ):
            return (
                f"this still says {show(value)}, which was amended to {show(held)} for run {run.number}. "
                "Correct or clear the cell. Adding --amend would undo the correction."
            )
        return (
            f"run {run.number} is recorded with {show(held)}, but this says {show(value)}. To correct it, "
            "add --amend; the old value stays in the history. If it was measured again, clear the run number "
            "to make the row a new run."
        )

    def filled_out(self, i: int, row: Run) -> Run:
        """A new run needs every setting, but for those that are held fixed."""
        if len(row.settings) == len(self.definition.factors):
            return row
        settings = {}
        for name, factor in self.definition.factors.items():
            if (value := row.settings.get(name, held_value(factor))) is None:
                self.table.require([name], self.found)
                raise self.table.error(
                    i, self.found[name], "there is no value. A row with no run number needs every setting."
                )
            settings[name] = value
        return replace(row, settings=settings)

    def add(self, rows: Mapping[int, Run], known: Mapping[int, Run], skip_known: bool) -> None:
        """Add the unnumbered rows, unless they have been handed in before."""
        fuller = {i for i, run in known.items() if outcomes(rows[i]).keys() - outcomes(self.runs[run.number])}
        if known and (fuller or len(known) < len(rows)) and not skip_known:
            order = sorted(known)
            raise SondageError(
                f"{self.table.name} partly repeats what is recorded: "
                f"{_rows(self.table.rows[i] for i in order)} ({'runs' if len(known) > 1 else 'run'} "
                f"{listing(known[i].number for i in order)}). Add --skip-known to record only what is new, "
                "or --new if these were measured again. To correct a value, give its row the run's number "
                "and add --amend."
            )
        for i, row in rows.items():
            if i not in known:
                self.changed[i] = row
                continue
            run = self.runs[known[i].number]
            if i in fuller or row.sd or row.extras or row.note:
                more = {name: value for name, value in outcomes(row).items() if name not in outcomes(run)}
                extras, note = {**row.extras, **run.extras}, run.note or row.note
                self.complete(i, with_outcomes(Run(run.number, sd=row.sd, extras=extras, note=note), more))
        if known and not skip_known:
            self.remarks.append("If the rows with no run number were really measured again, add --new.")


def _rows(numbers: Iterable[object]) -> str:
    numbers = list(numbers)
    return f"{'rows' if len(numbers) > 1 else 'row'} {listing(numbers)}"


def _differing(given: Mapping[str, V], held: Mapping[str, V]) -> dict[str, V]:
    return {name: value for name, value in given.items() if not same(value, held.get(name))}


def _new_extras(given: Mapping[str, Value], held: Mapping[str, Value]) -> dict[str, Value]:
    """A label 007 that comes back from a spreadsheet as 7 has not changed."""
    return {
        name: value
        for name, value in _differing(given, held).items()
        if not (isinstance(value, float) and show(value) == str(held.get(name)).lstrip("0"))
    }


def _is_reprint(factor: Factor, value: Value, held: Value | None) -> bool:
    """Whether a setting differs only by the digits that a spreadsheet drops from a small number in CSV."""
    if isinstance(value, str) or not isinstance(held, float):
        return False
    size = min(abs(held), factor.high - factor.low)
    return abs(value - held) <= 1e-5 * size and value in (round(held, 9), float(f"{held:.6g}"))


def _is_far(factor: Factor, value: Value, plan: Value) -> bool:
    if isinstance(value, str) or isinstance(plan, str):
        return str(value) != str(plan)
    if abs(value - plan) <= 4 * factor.sd_at(plan):
        return False
    if factor.low == factor.high:
        return abs(value - plan) > FAR * abs(plan)
    if factor.log and plan > 0:
        return abs(math.log(value / plan)) > FAR * math.log(factor.high / factor.low)
    return abs(value - plan) > FAR * (factor.high - factor.low)
