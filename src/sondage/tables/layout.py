"""Finding the table in a grid of cells: its header, its units, and which rows are data."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from sondage import limits
from sondage.errors import SondageError
from sondage.tables.cells import ERROR, Cell, is_number, show
from sondage.tables.names import Column, count_named, fold, tidy
from sondage.tables.table import Table, listing
from sondage.tables.units import bare, is_unit, standard

Row = Sequence[Cell]

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|somme|summe|gesamt"
    r"|mean|average|avg|moyenne|mittelwert|std|st\.? ?dev) ?[:.]?",
    re.I,
)


@dataclass
class Grid:
    """A file's cells, before anything is known of their meaning."""

    name: str
    rows: list[list[Cell]]
    lines: Sequence[int]  # each row's number as the user sees it
    separator: str | None = None  # None for a workbook, " " for columns set apart by spaces
    merged: dict[tuple[int, int], Cell] = field(default_factory=dict)  # by (row, column) position


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > limits.TABLE_CELLS:
        raise SondageError(
            f"{name} spans {rows:,} rows and {columns:,} columns, and the limit is {limits.TABLE_CELLS:,} "
            "cells. Delete stray cells far from the table, or split it."
        )


def column_letters(position: int) -> str:
    return (column_letters(position // 26 - 1) if position >= 26 else "") + chr(65 + position % 26)


def find_header(grid: Grid, wanted: frozenset[str]) -> tuple[int | None, int]:
    """The header's position, and how many of the wanted names (given folded) it holds.

    It is the row with the most wanted names; then the one with the most words; then one that has numbers
    beneath it; then the first.
    """
    rows: list[tuple[int, Row, int]] = []
    numeric = 0
    for at, row in enumerate(grid.rows[: limits.TABLE_TITLE_ROWS + 1]):
        if filled := [cell for cell in row if cell != ""]:
            numbers = sum(map(is_number, filled))
            rows.append((at, filled, numbers))
            numeric = numeric + 1 if numbers > 1 and len(rows) > 1 and len(filled) == len(rows[-2][1]) else 0
            if numeric > 20 and (not wanted or any(count_named(r, wanted) for _, r, _ in rows[:-numeric])):
                break
    best, best_score = None, (0, 0, False)
    for k, (at, filled_row, numbers) in enumerate(rows):
        below = [(row, count) for _, row, count in rows[k + 1 : k + 3] if count or not _mentions_unit(row)][
            :1
        ]
        leads = any(count for _, count in below)
        words = len(filled_row) - numbers
        named = count_named(filled_row, wanted) if wanted and words else 0
        if grid.separator == " " and not (leads and len(below[0][0]) == len(filled_row)):
            words = min(words, 1)  # a sentence has many words too
        score = (named, words, leads)
        if words and score > best_score:
            best, best_score = at, score
    return best, best_score[0]


def lay_out(grid: Grid, wanted: frozenset[str], levels: Collection[str]) -> Table:
    top, _ = find_header(grid, wanted)
    if top is None:
        if any(cell != "" for row in grid.rows for cell in row):
            raise SondageError(f"{grid.name} has no header. Add a first row that names the columns.")
        raise SondageError(f"{grid.name} is empty. It needs a row of column names, then the data.")
    _check_single(grid, top, wanted)
    header = grid.rows[top]
    remarks = []
    kept = [at for at in range(top + 1, len(grid.rows)) if _is_data(grid.rows[at], header)]
    units: Row = []
    if kept and _is_units(grid.rows[kept[0]], [grid.rows[at] for at in kept[1:20]], levels):
        remarks.append(f"Row {grid.lines[kept[0]]} was read as units.")
        units = grid.rows[kept.pop(0)]
    footer = []
    while len(kept) > 1 and _is_footer(grid, kept, header, levels):
        footer.append(grid.lines[kept.pop()])
    if footer:
        remarks.append(f"Left out as a summary or a footnote: row {listing(reversed(footer))}.")
    if grid.separator:
        _check_widths(grid, kept, header)

    body = [grid.rows[at] for at in kept]
    check_size(grid.name, len(body), max(map(len, [header, *body])))
    merged: dict[int, dict[int, Cell]] = {}
    position = {at: i for i, at in enumerate(kept)} if grid.merged else {}
    for (at, j), cell in grid.merged.items():
        if at in position:
            merged.setdefault(j, {})[position[at]] = cell
    columns = []
    for j, (title, unit, *cells) in enumerate(zip_longest(header, units, *body, fillvalue="")):
        if title != "" or any(cell != "" for cell in cells):
            name = tidy(show(title)) or f"column {column_letters(j)}"
            unit = bare(show(unit))
            columns.append(Column(name, cells, unit if standard(unit) else None, merged.get(j, {})))
    return Table(
        grid.name, columns, [grid.lines[at] for at in kept], separator=grid.separator, remarks=remarks
    )


def _check_single(grid: Grid, top: int, wanted: frozenset[str]) -> None:
    """What stands above the header is passed over as a title, so it must not be data."""
    for at in range(top - 1):
        if count_named(grid.rows[at], wanted) > 1 and sum(map(is_number, grid.rows[at + 1])) > 1:
            raise SondageError(
                f"{grid.name} has two tables, headed in rows {grid.lines[at]} and {grid.lines[top]}. "
                "Give each a sheet or a file of its own, or join them under one header."
            )


def _is_data(row: Row, header: Row) -> bool:
    """Neither empty, nor a comment, nor the header over again."""
    if row.count("") == len(row) or row == header:
        return False
    first = row[0]
    comment = isinstance(first, str) and first.startswith(("#", "```")) and row.count("") == len(row) - 1
    return not (comment and len(header) > 1 and not ERROR.fullmatch(show(first)))


def _mentions_unit(row: Row) -> bool:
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

    return bool(below) and _mentions_unit([cell for j, cell in enumerate(row) if not is_text(j)])


def _is_footer(grid: Grid, kept: list[int], header: Row, levels: Collection[str]) -> bool:
    """Whether the last row is a total, or a line of text set apart from the table."""
    row = grid.rows[kept[-1]]
    filled = [(j, cell) for j, cell in enumerate(row) if cell != ""]
    j, label = filled[0]
    if not isinstance(label, str) or is_number(label) or fold(label) in map(fold, levels):
        return False
    if _SUMMARY.fullmatch(label):
        above = [grid.rows[at][j] for at in kept[:-1] if j < len(grid.rows[at])]
        categories = len(set(above)) < len(above) and not any(map(is_number, above[:20]))
        return label not in above and not (categories and "total" not in label.lower())
    alone = len(filled) == 1 and len(header) - header.count("") > 1
    return alone and grid.lines[kept[-1]] > grid.lines[kept[-2]] + 1


def _check_widths(grid: Grid, kept: list[int], header: Row) -> None:
    """Refuse a line of a text file whose cells may have slid into the wrong columns."""
    width = len(header)
    odd = [at for at in kept if len(grid.rows[at]) != width]
    uniform = len({len(grid.rows[at]) for at in kept}) == 1
    for at in odd:
        row = grid.rows[at]
        if grid.separator == " ":
            way_out = "With spaces between columns no cell can be empty or hold a space: use commas or tabs."
        elif len(row) < width:
            continue
        elif grid.separator == "," and any(row[width:]) or _has_split_number(grid, row, header, uniform):
            way_out = (
                "A decimal comma or a comma in text splits a cell in two: write 1.5 for 1,5, or put the cell "
                "in double quotes. Otherwise name every column in the header."
            )
        elif any(row[width:]):
            way_out = (
                "Name every column in the header, and put text that holds the separator in double quotes."
            )
        else:
            continue
        raise SondageError(
            f"{grid.name}, row {grid.lines[at]}: it has {len(row)} cells, but the header has {width}. "
            f"{way_out}"
        )


def _has_split_number(grid: Grid, row: Row, header: Row, uniform: bool) -> bool:
    """Whether a line's spare empty cell may come from a decimal comma, not from a trailing separator."""
    if grid.separator != ",":
        return False
    if uniform and not (fold(show(header[-1])) == "note" and show(row[len(header) - 1]).isdigit()):
        return False
    return bool(re.search(r"(^|,)-?\d+,\d+,", ",".join(map(show, row))))
