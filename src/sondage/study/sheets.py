"""Writing a study's tables, without ever overwriting results that it has not recorded."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import pandas as pd

from sondage.errors import SondageError
from sondage.space import Categorical, Factor
from sondage.study.definition import Definition
from sondage.study.history import Event
from sondage.study.intake.columns import find_columns, holds_predictions, vocabulary
from sondage.study.intake.known import cells, find_known, outcomes, same
from sondage.study.intake.rows import read_rows
from sondage.study.runs import Run
from sondage.tables import FAILED, Heading, Table, check_writable, read_sheets, table_bytes, write_file
from sondage.tables.cells import is_number, show
from sondage.tables.write import SUFFIXES
from sondage.words import listing


def run_sheet(definition: Definition, runs: Sequence[Run]) -> pd.DataFrame:
    """The sheet to fill in: run, the factors, any labels, the responses and note."""
    own = {"run", "state", "note", *definition.factors, *definition.responses}
    labels = dict.fromkeys(name for run in runs for name in run.extras if name not in own)
    return pd.DataFrame(
        {
            "run": [run.number for run in runs],
            **{name: [run.settings.get(name) for run in runs] for name in definition.factors},
            **{name: [run.extras.get(name) for run in runs] for name in labels},
            **{
                name: [outcomes(run).get(name, float("nan")) for run in runs] for name in definition.responses
            },
            "note": [run.note or _purpose(run) for run in runs],
        }
    )


def sheet_bytes(
    frame: pd.DataFrame, suffix: str, definition: Definition, study_id: str | None, *, fill_in: bool = False
) -> bytes:
    """A table as the content of a .csv or .xlsx file. With `fill_in`, it is dressed as a run sheet."""
    headings = _headings(definition, frame, fill_in)
    # The identifier vouches for run numbers, so a table that has none may go to any study.
    identifier = study_id if "run" in frame.columns else None
    return table_bytes(frame, suffix, headings, identifier, "runs" if "run" in frame.columns else "table")


def save(
    frame: pd.DataFrame,
    path: str | os.PathLike[str],
    definition: Definition,
    runs: Sequence[Run],
    study_id: str | None,
    *,
    fill_in: bool = False,
    history: Iterable[Event] = (),
) -> None:
    path = Path(os.path.expanduser(path))
    check_target(path, definition, runs, study_id, columns=list(frame.columns), history=history)
    write_file(path, sheet_bytes(frame, path.suffix, definition, study_id, fill_in=fill_in))


def check_target(
    path: str | os.PathLike[str],
    definition: Definition,
    runs: Sequence[Run],
    study_id: str | None,
    *,
    columns: Collection[str] = (),
    history: Iterable[Event] = (),
) -> None:
    """Refuse a path that cannot be written, or whose file holds something that would be lost.

    `columns` are those of the table to be written: an earlier table of the same kind may be replaced.
    """
    path = Path(os.path.expanduser(path))
    check_writable(path, SUFFIXES)
    if not os.path.exists(path):
        return
    history = list(history)
    try:
        tables = read_sheets(path, *vocabulary(definition))
        losses = [_loss(table, definition, runs, study_id, columns, history) for table in tables]
    except SondageError as error:
        raise SondageError(
            f"{path} exists and may hold results that are not recorded, so it was left alone. Choose another "
            f"name, or delete it. Reading it gave: {error}"
        ) from None
    if loss := next(filter(None, losses), None):
        raise SondageError(f"{path} was left alone: {loss}, choose another name, or delete the file.")


def _loss(
    table: Table,
    definition: Definition,
    runs: Sequence[Run],
    study_id: str | None,
    columns: Collection[str],
    history: Sequence[Event],
) -> str | None:
    """What replacing the table would lose, and the first way out."""
    if tuple(column.header for column in table.columns) == Event._fields:
        return None  # an earlier history
    found = find_columns(definition, table)
    measured = found.keys() & {"run", *definition.responses}
    if not measured or holds_predictions(definition, table):
        outputs = [f"{name}_{end}" for name in definition.responses for end in ("low", "high")]
        for column in table.spare(found):
            ours = column.header in columns or column.name in [*outputs, "extrapolated"]
            if not ours and any(map(is_number, column.cells)):
                return f"its column '{column.header}' holds numbers that this study does not have. Move it"
        return None
    rows = read_rows(definition, table, found)
    by_number = {run.number: run for run in runs if table.study_id in (None, study_id)}
    earlier: dict[tuple[int, str], list] = {}
    for event in history:
        earlier.setdefault((event.run, event.what), []).append(event.old)
    loose = {i: row for i, row in enumerate(rows) if not row.number and outcomes(row)}
    known = find_known(loose, runs, [name for name in definition.factors if name in found], history)

    def is_recorded(i: int, row: Run) -> bool:
        run = by_number.get(row.number or (known[i].number if i in known else 0))
        if run is None:
            return not outcomes(row) and not (row.number and row.note)
        held = {**run.extras, **cells(run), "note": run.note or _purpose(run)}
        typed = {name: value for name, value in row.extras.items() if name not in columns} | cells(row)
        if row.note:
            typed["note"] = row.note
        return all(
            same(value, held.get(name))
            or any(same(value, old) for old in [run.planned.get(name), *earlier.get((run.number, name), ())])
            or (name == "note" and value == _purpose(run))
            for name, value in typed.items()
        )

    unrecorded = [table.rows[i] for i, row in enumerate(rows) if not is_recorded(i, row)]
    if not unrecorded:
        return None
    return f"it holds results or notes not yet recorded (row {listing(unrecorded, 6)}). Record it first"


def _purpose(run: Run) -> str:
    return f"replicate of run {run.replicate_of}" if run.replicate_of else ""


def _headings(definition: Definition, frame: pd.DataFrame, fill_in: bool) -> dict[str, Heading]:
    """Measured values show every digit; predicted ones show few."""
    predicted = "run" not in frame.columns
    headings = {"note": Heading(width=30 if fill_in else 0)}
    if fill_in:
        headings["run"] = Heading(help="Keep this number. For an extra run, add a row and leave it blank.")
    for name, factor in definition.factors.items():
        levels = [] if factor.numeric else [str(level) for level in getattr(factor, "levels", ())]
        advice = f"{_extent(factor)}\nIf another value was used, type it over the planned one."
        headings[name] = Heading(factor.unit, advice if fill_in else "", levels=levels)
        headings[f"{name}_sd"] = Heading(factor.unit)
    for name, response in definition.responses.items():
        unit = f", in {response.unit}" if response.unit else ""
        advice = f"Type the result{unit}.\nLeave it blank until it is measured, or write {FAILED}."
        digits = 4 if predicted and f"{name}_sd" in frame.columns else None
        headings[name] = Heading(response.unit, advice if fill_in else "", fill_in, width=10, digits=digits)
        headings[f"{name}_sd"] = Heading(response.unit, digits=2 if digits else None)
        headings[f"{name}_low"] = headings[f"{name}_high"] = Heading(response.unit, digits=digits)
    return headings


def _extent(factor: Factor) -> str:
    unit = f" {factor.unit}" if factor.unit else ""
    if isinstance(factor, Categorical):
        return f"Levels: {listing(map(show, factor.levels), 8)}{unit}."
    step = f", in steps of {show(factor.step)}" if factor.step else ""
    return f"From {show(factor.low)} to {show(factor.high)}{unit}{step}."
