"""The one form in which every command sees a user's table."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sondage.axes import Array, Mask
from sondage.errors import SondageError, nearest
from sondage.tables.cells import FAILED, FORMULA_START, GAPS, Cell, is_number, show, worth
from sondage.tables.names import Column, match_columns, normalise
from sondage.tables.numbers import BadCell, Clues, Convention, read_numbers
from sondage.tables.units import is_percent, same_unit
from sondage.words import quoted


class CellError(SondageError):
    """A mistake in one row of a table, whose place is kept so that a page can point at it."""

    position: int
    header: str | None
    problem: str


@dataclass(eq=False)
class Table:
    """Named columns of cells. Cells become numbers or levels only once it is known which they are."""

    name: str  # the file, and the worksheet if there are several
    columns: list[Column]
    rows: Sequence[object]  # each row's number as the user sees it; for a DataFrame, its index
    study_id: str | None = None
    decimal: str | None = None
    separator: str | None = None
    remarks: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, position: int, column: Column | None = None) -> str:
        return f"{self.name}, row {self.rows[position]}" + (f", column '{column.header}'" if column else "")

    def error(self, position: int, column: Column | None, problem: str) -> CellError:
        error = CellError(f"{self.where(position, column)}: {problem}")
        error.position, error.header, error.problem = position, column.header if column else None, problem
        return error

    def refuse_any(self, faulty: Mask, column: Column, problem: str) -> None:
        """Refuse the first faulty row. In `problem`, {cell} stands for what that row holds."""
        if faulty.any():
            first = int(faulty.argmax())
            raise self.error(first, column, problem.replace("{cell}", show(_spread(column)[first])))

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def match(self, wanted: Mapping[str, str | None], required: Collection[str] = ()) -> dict[str, Column]:
        """The column of each wanted name that has one. `wanted` maps each name to its unit, or None."""
        found = match_columns(self.columns, wanted, self.name)
        self.require(required, found)
        return found

    def spare(self, found: Mapping[str, Column]) -> list[Column]:
        """The columns that are not among those found."""
        taken = set(found.values())
        return [column for column in self.columns if column not in taken]

    def require_rows(self) -> None:
        if not len(self):
            raise SondageError(f"{self.name} has no rows under its header. Add some, and save the file.")

    def require(self, names: Collection[str], found: Mapping[str, Column]) -> None:
        if missing := [name for name in names if name not in found]:
            self.refuse_slips(missing, self.spare(found))
            headers = quoted((column.header for column in self.columns), 40) or "none"
            raise SondageError(
                f"{self.name} has no column {quoted(missing)}. Its columns are {headers}. "
                "Add what is missing, or rename a column."
            )

    def refuse_slips(self, missing: Collection[str], spare: Iterable[Column], cutoff: float = 0.75) -> None:
        """Refuse a spare column whose name is nearly that of a missing one."""
        for column in spare if missing else ():
            if name := nearest(column.header, missing, cutoff) or nearest(column.name, missing, cutoff):
                raise SondageError(
                    f"{self.name} has a column '{column.header}' but none named '{name}'. If that is a slip, "
                    f"rename it '{name}'; if it is something else, give it a name less alike."
                )

    def is_numeric(self, column: Column) -> bool:
        """Whether most of the filled cells are numbers. One slip does not make a column categorical."""
        cells = [cell for cell in column.cells[:2000] if show(cell).casefold() not in {"", FAILED, *GAPS}]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def numbers(
        self, column: Column, unit: str | None = None, *, blank: bool = False, share_of: Array | None = None
    ) -> Array:
        """A column of numbers. With `blank`, empty cells are allowed and give NaN.

        Unless the unit is itself a percentage, a cell of 2% stands for that share of `share_of`.
        """
        values, failed = self._read(column, _spread(column), unit, share_of)
        self.refuse_any(failed, column, f"only a result can be '{FAILED}'. Write a number here.")
        if not blank:
            self.refuse_any(np.isnan(values), column, "there is no value. Write a number, or delete the row.")
        return values

    def results(self, column: Column, unit: str | None = None) -> tuple[Array, Mask]:
        """A column of measurements, with NaN where there is none, and which of them failed."""
        return self._read(column, column.cells, unit, None)

    def texts(self, column: Column) -> list[str]:
        return [_unguarded(show(cell)) for cell in _spread(column)]

    def values(self, column: Column) -> list[Cell]:
        """A column of unknown meaning: numbers if it plainly holds nothing else, and otherwise text.

        Labels such as 007 or 1E5, and long serial numbers, stay text.
        """
        texts = self.texts(column)
        if not re.search(r"^(0\d|\d{16}|\d+[eEdD]\d)|[^\d\s.,eE+−-]", "\n".join(texts), re.M):
            with suppress(BadCell):
                numbers = read_numbers(_spread(column), self._convention, None).values.tolist()
                return [text if math.isnan(n) else n for n, text in zip(numbers, texts, strict=True)]
        return list(texts)

    def levels(self, column: Column, levels: Sequence[str], *, blank: bool = False) -> Array:
        """Each cell's position among `levels`. With `blank`, empty cells are allowed and give NaN."""
        known: dict[str, float] = {"": np.nan} if blank else {}
        positions = []
        for i, cell in enumerate(_spread(column)):
            text = show(cell)
            if text not in known:
                fitting = _fitting_levels(cell, levels)
                if len(fitting) != 1:
                    raise self.error(i, column, _why_no_level(text, levels, fitting))
                known[text] = levels.index(fitting[0])
            positions.append(known[text])
        return np.array(positions, dtype=float)

    @cached_property
    def _convention(self) -> Convention:
        return Convention(self.decimal, self.separator, Clues([column.cells for column in self.columns]))

    def _read(
        self, column: Column, cells: Sequence[Cell], unit: str | None, share_of: Array | None
    ) -> tuple[Array, Mask]:
        unit = unit or column.unit
        try:
            numbers = read_numbers(cells, self._convention, unit)
        except BadCell as bad:
            again = normalise(show(cells[bad.position])) == column.header
            problem = "a second table starts here. Give each table a sheet or a file of its own."
            raise self.error(bad.position, column, problem if again else bad.problem) from None
        values, suffixes = numbers.values, numbers.suffixes
        if numbers.gaps:
            self.remark(
                f"In the column '{column.header}', {quoted(sorted(numbers.gaps))} was taken as blank."
            )
        percents = [i for i, suffix in suffixes.items() if suffix == "%"]
        if percents and (is_percent(unit) or share_of is not None):
            suffixes = {i: suffix for i, suffix in suffixes.items() if suffix != "%"}
            if share_of is not None and not is_percent(unit):
                values[percents] *= np.abs(share_of[percents]) / 100
        elif percents and not unit:
            example = show(cells[percents[0]])
            large = np.abs(values) > 1
            large[list(suffixes)] = False
            way_out = 'Write them all one way, or give this column unit = "%" in study.toml.'
            self.refuse_any(large, column, f"{{cell}} stands among percentages such as {example}. {way_out}")
            values[percents] = [float(f"{value / 100:.15g}") for value in values[percents]]
            self.remark(
                f"'{column.header}' has no unit, so {example} was read as {values[percents[0]]:.12g}."
            )
        self._check_suffixes(column, cells, suffixes, unit, count=int(np.isfinite(values).sum()))
        return values, numbers.failed

    def _check_suffixes(
        self, column: Column, cells: Sequence[Cell], suffixes: dict[int, str], unit: str | None, count: int
    ) -> None:
        """Units typed after numbers are the column's own or, if it has none, alike on all `count` numbers."""
        expected = unit or next(iter(suffixes.values()), "")
        first_with = {suffix: i for i, suffix in reversed(suffixes.items())}
        for suffix, i in first_with.items():
            if not same_unit(suffix, expected):
                problem = f"is not in {expected}. Convert it to {expected}."
            elif not unit and suffix != "%" and len(suffixes) < count:
                problem = "has a unit, and others have none. Write the number alone."
            else:
                continue
            raise self.error(i, column, f"'{show(cells[i])}' {problem}")


def _spread(column: Column) -> Sequence[Cell]:
    """A merged cell's setting or label holds for each of its rows. A merged result is one measurement."""
    if not column.merged:
        return column.cells
    return [column.merged.get(i, cell) for i, cell in enumerate(column.cells)]


def _unguarded(text: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return text[1:] if text.startswith("'") and FORMULA_START.match(text, 1) else text


def _fitting_levels(cell: Cell, levels: Sequence[str]) -> list[str]:
    """The levels that a cell may stand for, allowing for what a spreadsheet does to text: 007 becomes 7."""
    text = show(cell)
    plain = normalise(_unguarded(text)).replace("−", "-")
    return (
        [level for level in levels if level == text]
        or [level for level in levels if normalise(level).replace("−", "-") == plain]
        or [level for level in levels if _caseless(level) == _caseless(plain)]
        or [level for level in levels if math.isclose(worth(level), worth(cell), rel_tol=1e-14)]
    )


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", normalise(text)).casefold()


def _why_no_level(text: str, levels: Sequence[str], fitting: Sequence[str]) -> str:
    if fitting:
        return f"'{text}' could be any of {quoted(fitting)}. Write it exactly, in a cell formatted as text."
    if not text:
        return f"there is no value. Write one of the levels {quoted(levels)}."
    guess = nearest(text, levels)
    way_out = f"Did you mean '{guess}'? If it is new," if guess else "Correct it, or"
    return f"{text[:60]!r} is not among the levels {quoted(levels)}. {way_out} add it in study.toml."
