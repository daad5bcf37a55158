"""What one cell holds. A cell is a float or a string, and a blank cell is the empty string."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

Cell = str | float

FAILED = "failed"
GAPS = frozenset({"-", "--", "–", "—", "na", "n/a", "nan", "<na>", "null", "none"})
ERROR = re.compile(r"#[A-ZÀ-Ý/0_ ]+[!?]|#N/[AD]|#NV|#{3,}|Err ?: ?\d+")
FORMULA_START = re.compile(r"[=@]|[-+](?![\d.,]*$)")

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))
_SIGNS = str.maketrans("−–‐‑’", "----'")
_NUMBER = re.compile(
    r"(?P<sign>[-+]?) ?(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)"
    r"(?:[eEdD](?P<exponent>[-+]?\d{1,4}))? ?(?P<suffix>(?:[^\d\s.,+-].*)?)",
    re.ASCII,
)
_GROUPED = {
    ".": re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Percent(float):
    """A workbook's cell that is shown as a percentage. The value is the one shown: 85 for 85%."""


class Uncalculated(str):
    """A workbook's formula that has no stored value."""


class Date(str):
    """A workbook's date or time, written out."""


class Reading(NamedTuple):
    """A number's text, read with each decimal mark. None where that mark makes no sense of it."""

    point: float | None
    comma: float | None
    suffix: str

    @property
    def either(self) -> float:
        """The reading with a point, if that makes sense."""
        return (self.comma if self.point is None else self.point) or 0.0


def clean(text: str) -> str:
    return text.translate(_INVISIBLE).strip()


def to_cell(value: Any) -> Cell:
    """Any value from a workbook or a DataFrame, as a cell."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, Integral) and abs(int(value)) > 2**53:
        return str(value)  # a label, whose last digits a float would lose
    if isinstance(value, Real | Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return Date(str(value).removesuffix(" 00:00:00"))
    return str(value)


def show(cell: Any) -> str:
    """A cell as text, with a number in the fewest digits that give it back."""
    if not isinstance(cell, float):
        return str(cell)
    digits = repr(float(cell) + 0.0).removesuffix(".0")
    return f"{digits}%" if isinstance(cell, Percent) else digits


def read_number(text: str) -> Reading | None:
    """Read "-1 234,5", "1.2e-3" or "25 °C". None if the text does not start with a number."""
    if not text.isascii():
        if re.search(r"\d[²³¹⁰-⁹¼-¾⅐-⅞]", text):  # normalising would make 10³ into 103
            return None
        text = unicodedata.normalize("NFKC", clean(text).replace("º", "°")).translate(_SIGNS)
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    digits = found["digits"].replace(" ", "").replace("'", "")

    def value(mark: str, other: str) -> float | None:
        grouped = _GROUPED[mark].fullmatch(digits) and not found["exponent"]
        if digits.count(mark) > 1 or (other in digits and not grouped):
            return None
        mantissa = digits.replace(other, "").replace(mark, ".")
        return float(f"{found['sign']}{mantissa}e{found['exponent'] or 0}")

    point, comma = value(".", ","), value(",", ".")
    return None if point is None and comma is None else Reading(point, comma, found["suffix"])


def worth(cell: Cell, comma: bool = False) -> float:
    """The number or percentage that a cell holds, or NaN. With `comma`, 1,234 is read as a decimal."""
    if not isinstance(cell, str):
        return cell / 100 if isinstance(cell, Percent) else cell
    reading = read_number(cell) if cell else None
    if reading is None or reading.suffix not in ("", "%"):
        return math.nan
    value = reading.comma if comma and reading.comma is not None else reading.either
    return value / 100 if reading.suffix else value


def is_number(cell: Cell) -> bool:
    """Whether the cell holds a number alone, or a percentage."""
    return not math.isnan(worth(cell))
