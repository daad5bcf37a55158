"""Finding the table in a grid of cells: its header, its units, and which rows are data."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

from sondage import limits
from sondage.errors import SondageError
from sondage.tables.cells import ERROR, Cell, is_number, show
from sondage.tables.grid import Grid, Row, check_size, filled
from sondage.tables.names import Column, count_named, fold, normalise
from sondage.tables.summaries import find_summaries
from sondage.tables.table import Table
from sondage.tables.units import bare, is_unit, standard
from sondage.words import listing

SEARCHED = limits.TABLE_TITLE_ROWS + 200  # rows; a header just past the limit is found, and refused
_ENOUGH = 20  # rows that show what a table's body is like


class _Line(NamedTuple):
    """A row that is not empty."""

    at: int
    cells: Row  # the filled ones
    numbers: int  # how many of them are numbers


def find_header(grid: Grid, wanted: frozenset[str]) -> tuple[int | None, int]:
    """The header's position, and how many of the wanted names (given folded) it holds.

    It is the row with the most wanted names; then the one with the most words; then one that has numbers
    beneath it; then the first.
    """
    lines = _opening(grid, wanted)
    best, best_score = None, (0, 0, False)
    for k, line in enumerate(lines):
        past_units = (other for other in lines[k + 1 : k + 3] if other.numbers or not _has_unit(other.cells))
        below = next(past_units, _Line(0, (), 0))
        words = len(line.cells) - line.numbers
        named = count_named(line.cells, wanted) if wanted and words else 0
        if grid.separator == " " and not (below.numbers and len(below.cells) == len(line.cells)):
            words = min(words, 1)  # a sentence has many words too
        score = (named, words, below.numbers > 0)
        if words and score > best_score and (named or line.at <= limits.TABLE_TITLE_ROWS):
            best, best_score = line.at, score
    return best, best_score[0]


def _opening(grid: Grid, wanted: frozenset[str]) -> list[_Line]:
    """The rows among which the header must stand: up to a steady run of numbers under a wanted name."""
    lines: list[_Line] = []
    steady, named = 0, not wanted
    for at, row in enumerate(grid.rows[:SEARCHED]):
        if cells := filled(row):
            numbers = sum(map(is_number, cells))
            steady = steady + 1 if numbers > 1 and lines and len(cells) == len(lines[-1].cells) else 0
            named = named or (not steady and count_named(cells, wanted) > 0)
            lines.append(_Line(at, cells, numbers))
            if steady > _ENOUGH and named:
                break
    return lines


def lay_out(grid: Grid, wanted: frozenset[str], levels: Collection[str]) -> Table:
    top, _ = find_header(grid, wanted)
    if top is None:
        if any(map(filled, grid.rows)):
            raise SondageError(f"{grid.name} has no header. Add a first row that names the columns.")
        raise SondageError(f"{grid.name} is empty. It needs a row of column names, then the data.")
    if top > limits.TABLE_TITLE_ROWS:
        raise SondageError(
            f"{grid.name} has its header in row {top + 1:,}, and the limit is {limits.TABLE_TITLE_ROWS:,} "
            "rows above it. Delete those rows."
        )
    _check_single(grid, top, wanted)
    header = grid.rows[top]
    body = [at for at in range(top + 1, len(grid.rows)) if _is_data(grid.rows[at], header)]
    units: Row = []
    remarks = []
    if body and _is_units(grid.rows[body[0]], [grid.rows[at] for at in body[1:_ENOUGH]], levels):
        remarks.append(f"Row {body[0] + 1} was read as units.")
        units = grid.rows[body.pop(0)]
    if summaries := find_summaries(grid, body, header, levels):
        remarks.append(f"Left out as a summary or a footnote: row {listing(at + 1 for at in summaries)}.")
        body = sorted(set(body).difference(summaries))
    if grid.separator:
        _check_widths(grid, body, header)
    columns = _columns(grid, header, units, body)
    return Table(grid.name, columns, [at + 1 for at in body], separator=grid.separator, remarks=remarks)


def _columns(grid: Grid, header: Row, units: Row, body: list[int]) -> list[Column]:
    rows = [grid.rows[at] for at in body]
    check_size(grid.name, len(rows), max(map(len, [header, *rows])))
    merged: dict[int, dict[int, Cell]] = {}
    position = {at: i for i, at in enumerate(body)} if grid.merged else {}
    for (at, j), cell in grid.merged.items():
        if at in position:
            merged.setdefault(j, {})[position[at]] = cell
    columns = []
    for j, (title, unit, *cells) in enumerate(zip_longest(header, units, *rows, fillvalue="")):
        if title != "" or any(cell != "" for cell in cells):
            name = normalise(show(title)) or f"column {_letters(j)}"
            unit = bare(show(unit))
            columns.append(Column(name, cells, unit if standard(unit) else None, merged.get(j, {})))
    return columns


def _letters(position: int) -> str:
    return (_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _check_single(grid: Grid, top: int, wanted: frozenset[str]) -> None:
    """What stands above the header is passed over as a title, so it must not be data."""
    for at in range(top - 1):
        if count_named(grid.rows[at], wanted) > 1 and sum(map(is_number, grid.rows[at + 1])) > 1:
            raise SondageError(
                f"{grid.name} has two tables, headed in rows {at + 1} and {top + 1}. "
                "Give each a sheet or a file of its own, or join them under one header."
            )


def _is_data(row: Row, header: Row) -> bool:
    """Neither empty, nor a comment, nor the header over again."""
    if row.count("") == len(row) or row == header:
        return False
    first = row[0]
    comment = isinstance(first, str) and first.startswith(("#", "```")) and row.count("") == len(row) - 1
    return not (comment and len(header) > 1 and not ERROR.fullmatch(show(first)))


def _has_unit(row: Row) -> bool:
    return any(isinstance(cell, str) and cell and (bare(cell) != cell or is_unit(cell)) for cell in row)


def _is_units(row: Row, below: Sequence[Row], levels: Collection[str]) -> bool:
    """Units have no number or level among them, and one looks like a unit above a column not of text."""
    if any(is_number(cell) or cell in levels for cell in row if standard(show(cell))):
        return False
    if set(row) <= {"", "-"} and "-" not in levels:
        return bool(below)

    def is_text(j: int) -> bool:
        cells = [other[j] for other in below if j < len(other) and other[j] != ""]
        return bool(cells) and not any(map(is_number, cells))

    return bool(below) and _has_unit([cell for j, cell in enumerate(row) if not is_text(j)])


def _check_widths(grid: Grid, body: list[int], header: Row) -> None:
    """Refuse a line of a text file whose cells may have slid into the wrong columns."""
    uniform = len({len(grid.rows[at]) for at in body}) == 1
    for at in body:
        row = grid.rows[at]
        if len(row) != len(header) and (way_out := _misfit(row, header, grid.separator, uniform)):
            raise SondageError(
                f"{grid.name}, row {at + 1}: it has {len(row)} cells, but the header has {len(header)}. "
                f"{way_out}"
            )


def _misfit(row: Row, header: Row, separator: str | None, uniform: bool) -> str | None:
    """How to mend a row that is not as wide as the header; None if that does no harm."""
    if separator == " ":
        return "With spaces between columns no cell can be empty or hold a space: use commas or tabs."
    if len(row) < len(header):
        return None
    overflows = any(row[len(header) :])
    if separator == "," and (overflows or _has_split_number(row, header, uniform)):
        return (
            "A decimal comma or a comma in text splits a cell in two: write 1.5 for 1,5, or put the cell "
            "in double quotes. Otherwise name every column in the header."
        )
    if overflows:
        return "Name every column in the header, and put text that holds the separator in double quotes."
    return None


def _has_split_number(row: Row, header: Row, uniform: bool) -> bool:
    """Whether a line's spare empty cell may come from a decimal comma, not from a trailing separator."""
    if uniform and not (fold(show(header[-1])) == "note" and show(row[len(header) - 1]).isdigit()):
        return False
    return bool(re.search(r"(^|,)-?\d+,\d+,", ",".join(map(show, row))))
