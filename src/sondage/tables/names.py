"""Columns, and matching their headers to the names that are wanted."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from sondage.errors import SondageError
from sondage.tables.cells import Cell, clean
from sondage.tables.units import is_unit, same_unit

_BRACKETED = re.compile(r"(.+?)\s*[\[（](.*)[\]）]|(.+?)\s+\((.*)\)", re.DOTALL)
_LONGEST = 200  # characters in a header that is searched for a unit


@dataclass(frozen=True, eq=False)
class Column:
    header: str
    cells: Sequence[Cell]
    unit_below: str | None = None  # from a row of units
    merged: Mapping[int, Cell] = field(default_factory=dict)  # what merged cells show in their lower rows

    @property
    def name(self) -> str:
        """The header without its unit."""
        return split_unit(self.header)[0]

    @property
    def unit(self) -> str | None:
        return self.unit_below or split_unit(self.header)[1]


def normalise(text: str) -> str:
    """The same text whichever way its accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFC", clean(text)).split())


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """What is left of a name when letter case and the joints between words are ignored."""
    text = unicodedata.normalize("NFKC", clean(text)).casefold().lstrip("#'")
    return re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", "", text)


@lru_cache(maxsize=4096)
def split_unit(header: str) -> tuple[str, str | None]:
    """Split "time (s)", "time [s]", "time/s", "time in s" or "time, s"."""
    if len(header) > _LONGEST:
        return header, None
    if found := _BRACKETED.fullmatch(header):
        name, unit = (part.strip() for part in found.groups() if part is not None)
        return name, unit or None
    for joint in re.finditer(r"[/(]|, | in | en ", header):
        name, unit = header[: joint.start()].strip(), _after(header, joint)
        if name and is_unit(unit):
            return name, unit
    return header, None


def _after(header: str, joint: re.Match[str]) -> str:
    rest = header[joint.end() :].strip()
    return rest.removesuffix(")") if joint[0] == "(" else rest


def count_named(cells: Iterable[Cell], wanted: frozenset[str]) -> int:
    """How many of the wanted names, given folded, a row holds."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    return len(wanted & {fold(form) for text in texts for form in (text, split_unit(text)[0])})


def _stated_unit(column: Column, name: str, unit: str | None) -> str | None:
    """The unit that a column gives for `name`. Brackets that belong to the name are no unit."""
    if column.unit_below or fold(column.header) == fold(name):
        return column.unit_below
    return column.unit or _suffix(column, name, unit)


def _suffix(column: Column, name: str, unit: str | None) -> str | None:
    """The unit in "time_s" or "time s". Only a name that has a unit is sought in this form."""
    if not unit or len(column.header) > _LONGEST:
        return None
    for joint in re.finditer(r"[_ /(]", column.header):
        stem, rest = column.header[: joint.start()], _after(column.header, joint)
        if fold(stem) == fold(name) and (is_unit(rest) or same_unit(rest, unit)):
            return rest
    return None


# From the surest match to the loosest. A column goes to the first name that it fits.
_FITS: list[Callable[[Column, str, str | None], bool]] = [
    lambda column, name, unit: column.header == normalise(name),
    lambda column, name, unit: column.name == normalise(name),
    lambda column, name, unit: fold(column.header) == fold(name),
    lambda column, name, unit: fold(name) in (fold(column.name), fold(f"{column.name}({column.unit})")),
    lambda column, name, unit: _suffix(column, name, unit) is not None,
]


def match_columns(
    columns: Sequence[Column], wanted: Mapping[str, str | None], file: str
) -> dict[str, Column]:
    """The column of each wanted name that has one. `wanted` gives each name's unit, if it has one."""
    found: dict[str, Column] = {}
    owners: dict[Column, str] = {}
    for fits in _FITS:
        free = [column for column in columns if column not in owners]
        for name, unit in wanted.items():
            if name in found or not (fitting := [column for column in free if fits(column, name, unit)]):
                continue
            column = _only(fitting, name, unit, file)
            if column in owners:
                raise SondageError(
                    f"{file}: the column '{column.header}' could be '{owners[column]}' or '{name}'. "
                    "Write its name exactly."
                )
            found[name], owners[column] = column, name
    for name, column in found.items():
        unit = wanted[name]
        stated = _stated_unit(column, name, unit)
        if unit and stated and not same_unit(stated, unit):
            raise SondageError(
                f"{file}, column '{column.header}': its unit is {stated}, but the study has '{name}' in "
                f"{unit}. Convert the values to {unit} and say so in the table; or, if the unit is the same, "
                "spell it that way."
            )
    return {name: found[name] for name in wanted if name in found}


def _only(fitting: list[Column], name: str, unit: str | None, file: str) -> Column:
    """The one column for a name. Its unit may choose among several."""
    if len(fitting) > 1 and unit:
        fitting = [c for c in fitting if same_unit(_stated_unit(c, name, unit) or "", unit)] or fitting
    if len(fitting) > 1:
        headers = " and ".join(f"'{column.header}'" for column in fitting[:3])
        raise SondageError(
            f"{file} has {len(fitting)} columns for '{name}': {headers}. Keep one, and rename the rest."
        )
    return fitting[0]
