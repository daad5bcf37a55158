"""Rows that are not measurements: totals, means and footnotes. Rows are given by their position in a grid."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

import numpy as np

from sondage import limits
from sondage.tables.cells import Cell, is_number, show, worth
from sondage.tables.grid import Grid, Row, filled
from sondage.tables.names import fold

_SUBTOTAL = r"(?:sub|sous|grand)[- ]?totals?|zwischensumme"  # these can mean nothing else
_SUM = rf"{_SUBTOTAL}|totals?|sum|somme|summe|gesamt"
_MEAN = r"mean|average|avg|moyenne|mittelwert"
_SD = r"std|st\.? ?dev"
_FOOTER = re.compile(rf"({_SUM}|{_MEAN}|{_SD}) ?[:.]?", re.I)
_LABEL = re.compile(  # perhaps with other words, as in "water Total" or "Mean of A"
    rf"(?:.{{1,40}} )?(?:(?P<sum>{_SUM})|(?P<mean>{_MEAN})|(?P<sd>{_SD}|sd)|(?P<median>median)"
    r"|(?P<min>min|minimum)|(?P<max>max|maximum))(?:[ :.].{0,40})?",
    re.I,
)
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "mean": np.mean,
    "sd": lambda values: np.std(values, ddof=1).item(),
    "median": np.median,
    "min": min,
    "max": max,
}


def find_summaries(grid: Grid, body: Sequence[int], header: Row, levels: Collection[str]) -> list[int]:
    """Those of the `body` rows that sum up others, or are a footnote. A level is never taken for a label."""
    body, footer, folded = list(body), [], set(map(fold, levels))
    while len(body) > 1 and _is_footer(grid, body, header, folded):
        footer.append(body.pop())
    return _subtotals(grid, body, folded) + footer[::-1]


def _is_footer(grid: Grid, body: list[int], header: Row, levels: Collection[str]) -> bool:
    """Whether the last row is a total, or a line of text set apart from the table."""
    row = grid.rows[body[-1]]
    label, *others = filled(row)
    if not isinstance(label, str) or is_number(label) or fold(label) in levels:
        return False
    if _FOOTER.fullmatch(label):
        above = _column([grid.rows[at] for at in body[:-1]], row.index(label))
        categories = len(set(above)) < len(above) and not any(map(is_number, above[:20]))
        return label not in above and not (categories and "total" not in label.lower())
    return not others and len(filled(header)) > 1 and body[-1] > body[-2] + 1


def _subtotals(grid: Grid, body: list[int], levels: Collection[str]) -> list[int]:
    """Amid the data "average" or "std" may be a sample's label, so the row's numbers must bear it out."""
    words = {cell for at in body for cell in grid.rows[at] if isinstance(cell, str) and cell[:1].isalpha()}
    labels = {
        word: str(match.lastgroup)
        for word in words
        if (match := _LABEL.fullmatch(word)) and fold(word) not in levels
    }
    if not labels:
        return []
    found, block = [], []
    for labelled, group in groupby(body, lambda at: not labels.keys().isdisjoint(grid.rows[at])):
        if not labelled:
            block = [grid.rows[at] for at in group]
            continue
        for k, at in enumerate(group):
            row = grid.rows[at]
            label = next(str(cell) for cell in row if cell in labels)
            certain = label == filled(row)[0] and re.match(_SUBTOTAL, label, re.I)
            near = k <= len(_STATISTICS)  # a block has one row for each statistic at most
            if certain or (
                near and any(_sums_up(row, block, labels[label], comma) for comma in (False, True))
            ):
                found.append(at)
    return found


def _sums_up(row: Row, block: Sequence[Row], statistic: str, comma: bool) -> bool:
    """Whether the row holds that statistic of the block, in each column where the block varies."""
    agreed = False
    for j, cell in enumerate(row):
        if not is_number(cell):
            continue
        values = [worth(other, comma) for other in _column(block, j)]
        values = [value for value in values if abs(value) <= limits.MAGNITUDE]
        if len(set(values)) > 1:
            if not _is_rounding(cell, _STATISTICS[statistic](values), comma):
                return False
            agreed = True
    return agreed


def _is_rounding(cell: Cell, value: float, comma: bool) -> bool:
    """Whether the cell is the value, to as many digits as it shows; two at least."""
    digits = re.sub(r"[eEdD].*|\D", "", show(cell)).lstrip("0")
    places = min(max(len(digits), 2), 17)
    return math.isclose(worth(cell, comma), float(f"{value:.{places}g}"), rel_tol=1e-9)


def _column(rows: Sequence[Row], j: int) -> list[Cell]:
    return [row[j] for row in rows if j < len(row)]
