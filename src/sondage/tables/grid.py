"""A file's cells, before anything is known of their meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sondage import limits
from sondage.errors import SondageError
from sondage.tables.cells import Cell

Row = Sequence[Cell]


@dataclass
class Grid:
    """Positions count from 0, so the user knows the row at position i as row i + 1."""

    name: str
    rows: list[list[Cell]]
    separator: str | None = None  # None for a workbook, " " for columns set apart by spaces
    merged: dict[tuple[int, int], Cell] = field(default_factory=dict)  # by (row, column) position


def filled(row: Row) -> list[Cell]:
    return [cell for cell in row if cell != ""]


def check_size(name: str, rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, limits.TABLE_ROWS, "rows"),
        (columns, limits.TABLE_COLUMNS, "columns"),
        (rows * columns, limits.TABLE_CELLS, "cells"),
    ):
        if count > limit:
            raise SondageError(
                f"{name} spans more than the limit of {limit:,} {what}. "
                "Delete stray cells far from the table, or split it."
            )
