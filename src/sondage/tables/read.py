"""The one way in: a file, its bytes or a DataFrame becomes a Table."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from sondage import limits
from sondage.errors import SondageError, nearest
from sondage.tables.cells import Cell, show, to_cell
from sondage.tables.grid import Grid, check_size, filled
from sondage.tables.layout import find_header, lay_out
from sondage.tables.names import Column, fold, normalise
from sondage.tables.table import Table
from sondage.tables.text import read_text
from sondage.tables.workbook import Workbook, is_workbook
from sondage.words import quoted

Source: TypeAlias = (
    str | os.PathLike[str] | bytes | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Table
)

_DECIMALS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
_OTHER_FORMATS = b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b", b"SQLite f", b"PAR1", b"<?xml", b"<html"


def read_table(
    source: Source,
    *,
    name: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    wanted: Iterable[str] = (),
    levels: Collection[str] = (),
) -> Table:
    """Read a path, a file's bytes, text of several lines, a DataFrame, or what one can be made from.

    `name` is what messages call the table. `sheet` is a worksheet's name, or its place counting from 1.
    `decimal`, "point" or "comma", settles numbers such as 1,234. The `wanted` column names help to find the
    worksheet, the separator and the header. A row that holds one of the `levels` is data, even "total".
    """
    if decimal not in _DECIMALS:
        raise SondageError(f"The decimal mark is 'point' or 'comma', not '{decimal}'.")
    names = frozenset(map(fold, wanted))
    if isinstance(source, Table):
        table = source
    elif isinstance(source, str | os.PathLike | bytes):
        data, name = _load(source, name)
        if is_workbook(data):
            book = Workbook(data, name)
            grid, remarks = _choose_sheet(book, sheet, names)
            table = lay_out(grid, names, levels)
            table.study_id = book.study_id
            table.remarks += remarks
        else:
            table = lay_out(read_text(data, name, names), names, levels)
    else:
        table = _from_frame(source, name or "the table", names)
    return replace(table, decimal=_DECIMALS[decimal] or table.decimal, remarks=list(table.remarks))


def read_sheets(path: str | os.PathLike[str], wanted: Iterable[str], levels: Collection[str]) -> list[Table]:
    """Every table in a file: one for each worksheet that is not empty."""
    data, name = _load(path, None)
    names = frozenset(map(fold, wanted))
    book = Workbook(data, name) if is_workbook(data) else None
    grids = [book.grid(sheet) for sheet in book.sheets] if book else [read_text(data, name, names)]
    tables = [lay_out(grid, names, levels) for grid in grids if any(map(filled, grid.rows))]
    return [replace(table, study_id=book.study_id if book else None) for table in tables]


def _load(source: str | os.PathLike[str] | bytes, name: str | None) -> tuple[bytes, str]:
    if isinstance(source, str) and "\n" in source:
        data, name = source.encode(errors="replace"), name or "the pasted text"
    elif isinstance(source, bytes):
        data, name = source, name or "the table"
    else:
        name = name or os.fspath(source)
        data = _read_file(Path(os.path.expanduser(source)), name)
    _check_bytes(name, len(data))
    if data.startswith(_OTHER_FORMATS):
        raise SondageError(f"{name} is neither a text table nor a workbook. Save the table as .csv or .xlsx.")
    return data, name


def _read_file(path: Path, name: str) -> bytes:
    if os.path.isdir(path):
        raise SondageError(f"{name} is a folder. Name a table: a .csv or .xlsx file.")
    try:
        with path.open("rb") as file:
            _check_bytes(name, os.fstat(file.fileno()).st_size)
            return file.read(limits.TABLE_BYTES + 1)  # a pipe has no size
    except FileNotFoundError:
        guess = nearest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else None
        hint = f"Did you mean {path.with_name(guess)}?" if guess else "Check its name and folder."
        raise SondageError(f"There is no file {name}. {hint}") from None
    except OSError as error:
        raise SondageError(
            f"{name} cannot be read ({error.strerror}). If another program has it open, close it there."
        ) from None


def _check_bytes(name: str, size: int) -> None:
    if size > limits.TABLE_BYTES:
        raise SondageError(
            f"{name} is over the limit of {limits.TABLE_BYTES / 1e6:,.0f} MB. Split the table."
        )


def _choose_sheet(book: Workbook, sheet: str | int | None, wanted: frozenset[str]) -> tuple[Grid, list[str]]:
    """The sheet asked for, or else the visible one that holds the most wanted names."""
    if sheet is not None:
        choices = {str(k): name for k, name in enumerate(book.sheets, 1)}
        choices |= {fold(name): name for name in book.sheets} | {name: name for name in book.sheets}
        if chosen := choices.get(str(sheet)) or choices.get(fold(str(sheet))):
            return book.grid(chosen), []
        raise SondageError(f"{book.name} has no sheet '{sheet}'. Choose among {quoted(book.sheets, 30)}.")
    grids = {name: book.grid(name) for name in book.visible or book.sheets}
    headers = {name: find_header(grid, wanted) for name, grid in grids.items()}
    scores = {name: (named, top is not None) for name, (top, named) in headers.items()}
    best = [name for name in grids if scores[name] == max(scores.values())]
    if not best:
        raise SondageError(f"{book.name} has no worksheet. Put the table on one.")
    first, *rivals = best
    named, has_header = scores[first]
    if rivals and has_header:
        if book.study_id and first == book.sheets[0]:
            return grids[first], [f"Only the first sheet was read. For {quoted(rivals)}, use --sheet."]
        cause = "several sheets that could be the table"
        if wanted and not named:
            cause = "the columns needed on none of its sheets"
        raise SondageError(
            f"{book.name} has {cause}: {quoted(best, 30)}. Choose one with --sheet NAME (in Python, sheet=), "
            "or save it as a file of its own."
        )
    return grids[first], [f"Read the sheet '{first}' of {book.name}."] if len(grids) > 1 else []


def _from_frame(source: Any, name: str, wanted: frozenset[str]) -> Table:
    if isinstance(source, pd.Series):
        source = source.to_dict()
    if isinstance(source, Mapping) and not any(map(pd.api.types.is_list_like, source.values())):
        source = [source]
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
    except (ValueError, TypeError) as error:
        raise SondageError(
            f"This is not a table ({error}). Give a DataFrame, or the path of a file."
        ) from None
    check_size(name, *frame.shape)
    series = [(header, frame.iloc[:, j]) for j, header in enumerate(frame.columns)]
    for level, header in enumerate(frame.index.names):
        if isinstance(header, str) and fold(header) in wanted and header not in frame.columns:
            series.append((header, frame.index.get_level_values(level).to_series()))
    columns = [Column(normalise(show(header)), frame_cells(values)) for header, values in series]
    return Table(name, columns, frame.index.tolist())


def frame_cells(series: pd.Series) -> list[Cell]:
    # A 32-bit 0.1 means 0.1, and not the 0.10000000149 that widening gives.
    narrow = series.dtype.kind == "f" and series.dtype.itemsize < 8
    values = series.to_numpy("float32", na_value=float("nan")).astype(str).astype(float) if narrow else series
    return [
        "" if gap else value if type(value) is float else to_cell(value)
        for value, gap in zip(values.tolist(), series.isna().tolist(), strict=True)
    ]
