"""Reading a column of cells as numbers.

"1,234" and "1.234" each have two readings. The other cells settle which is meant, those of the same column
first; where they do not, the user is asked.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from sondage import limits
from sondage.axes import Array, Mask
from sondage.tables.cells import (
    ERROR,
    FAILED,
    GAPS,
    Cell,
    Date,
    Percent,
    Reading,
    Uncalculated,
    clean,
    read_number,
    show,
)
from sondage.tables.units import is_unit, standard

_END = r"(?:[eEdD][-+]?\d+)?[^\d.,\n]{{0,4}}$"  # perhaps an exponent or a unit, but no sentence
# Signs that a mark is the decimal one: a fraction that is no group of thousands, or the other mark grouping.
_FRACTION = r"^[-+−]?(?![1-9]\d{{0,2}}{0}\d{{3}}(?![\deE]))[\d '\u00a0\u202f]*{0}\d+" + _END
_GROUPING = r"^[-+−]?[1-9]\d{{0,2}}{1}\d{{3}}(?:(?:{1}\d{{3}})*{0}\d+|(?:{1}\d{{3}})+)" + _END
_MARKS = {".": (r"\.", ","), ",": (",", r"\.")}


class BadCell(Exception):
    """A cell that gives no number. The table adds where it stands."""

    def __init__(self, position: int, problem: str) -> None:
        self.position, self.problem = position, problem


class Clues:
    """What some cells show of their decimal mark."""

    def __init__(self, columns: Iterable[Sequence[Cell]]) -> None:
        self._columns = columns

    @cached_property
    def text(self) -> str:
        return "\n".join([cell for cells in self._columns for cell in cells if type(cell) is str])

    def _shown_by(self, pattern: str) -> set[str]:
        return {
            mark
            for mark, pair in _MARKS.items()
            if (mark in self.text or pattern is _GROUPING)
            and re.search(pattern.format(*pair), self.text, re.M)
        }

    @cached_property
    def grouping(self) -> set[str]:
        """The decimal marks implied by numbers such as 1,234.5 or 1.234.567."""
        return self._shown_by(_GROUPING)

    @cached_property
    def decimal(self) -> set[str]:
        return self._shown_by(_FRACTION) | self.grouping


@dataclass
class Convention:
    """How a table writes its numbers."""

    chosen: str | None  # the decimal mark, if the user has named it
    separator: str | None
    clues: Clues  # from the whole table

    def settle(self, mark: str, column: Clues) -> str | None:
        """The decimal mark with which to read a column's cells of the form 1{mark}234."""
        if self.chosen:
            return self.chosen
        for clues in (column, self.clues):
            if clues.decimal == {mark}:
                return mark
            if len(clues.decimal) == 1 and clues.grouping:
                return next(iter(clues.decimal))
            if clues.decimal:
                return None
        # Nothing tells. A point is decimal, unless the file is continental or 950 stands beside 1.050.
        doubt = self.separator == ";" or re.search(r"^-?\d{3}$", column.text, re.M)
        return "." if mark == "." and not doubt else None


@dataclass
class Numbers:
    values: Array  # NaN where there is no number
    failed: Mask
    suffixes: dict[int, str] = field(default_factory=dict)  # units typed after the numbers, by position
    gaps: set[str] = field(default_factory=set)  # words such as NA, taken as blank


def read_numbers(cells: Sequence[Cell], convention: Convention, unit: str | None) -> Numbers:
    numbers = Numbers(np.full(len(cells), np.nan), np.zeros(len(cells), bool))
    column = Clues([cells])
    decimal_for = cache(lambda mark: convention.settle(mark, column))

    # Plain cells, which are nearly all, go straight to float().
    comma = "," in column.text
    mark = "," if comma else "."
    quick = not (comma and "." in column.text) and (mark not in column.text or decimal_for(mark) == mark)
    values = [np.nan] * len(cells)
    for i, cell in enumerate(cells):
        if isinstance(cell, float):
            values[i] = cell
            if type(cell) is Percent:
                numbers.suffixes[i] = "%"
            continue
        if not cell:
            continue
        if quick and cell[-1] in "0123456789" and "_" not in cell:
            try:
                values[i] = float(cell.replace(",", ".") if comma else cell)
                continue
            except ValueError:
                pass
        word = clean(cell).casefold()
        if word == FAILED:
            numbers.failed[i] = True
        elif word in GAPS:
            numbers.gaps.add(cell)
        elif word:
            reading = None if isinstance(cell, Date) else read_number(cell)
            if reading is None or not _is_suffix(reading.suffix, unit):
                raise BadCell(i, _why_not(cell))
            value = reading.either
            if reading.comma is not None and reading.comma != value:
                decimal = decimal_for("," if abs(reading.comma) < abs(value) else ".")
                if decimal is None:
                    raise BadCell(i, _ambiguity(cell, reading))
                value = reading.comma if decimal == "," else value
            values[i] = value
            if reading.suffix:
                numbers.suffixes[i] = reading.suffix
    numbers.values[:] = values
    for at in np.flatnonzero(np.abs(numbers.values) > limits.MAGNITUDE)[:1]:
        raise BadCell(int(at), _why_not(show(cells[at]), infinite=True))
    return numbers


def _is_suffix(suffix: str, unit: str | None) -> bool:
    return not suffix or is_unit(suffix) or (unit is not None and standard(suffix) == standard(unit))


def _ambiguity(cell: str, reading: Reading) -> str:
    return (
        f"'{cell}' is ambiguous: {show(reading.point)} if the decimal mark is a point, "
        f"{show(reading.comma)} if it is a comma. Say which with --decimal point or --decimal comma "
        '(in Python, decimal="comma"), or retype it with no mark between thousands, or with a fourth decimal.'
    )


def _why_not(cell: str, infinite: bool = False) -> str:
    if isinstance(cell, Uncalculated):
        return "its formula has not been calculated. Open the workbook in a spreadsheet program and save it."
    if isinstance(cell, Date):
        return (
            f"it holds the date or time {cell}, not a number. Format the cell as a number and type it again."
        )
    if ERROR.fullmatch(cell):
        return f"it holds the spreadsheet error {cell}. Mend the formula, or clear the cell."
    if re.match(r"[<>≤≥]=? ?[-−.,]?\d", cell):
        return f"'{cell}' is a bound, not a value. Write your best estimate, or leave the cell blank."
    way_out = f"Write a number; a result may also be blank, or '{FAILED}'."
    if infinite or re.fullmatch(r"[-+−]?(inf|infinity|∞)", cell, re.I):
        return f"'{cell}' is infinite, or too large to compute with. {way_out}"
    return f"{cell[:60]!r} is not a number. {way_out}"
