"""Cutting a text file into cells."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

from sondage import limits
from sondage.errors import SondageError
from sondage.tables.cells import Cell, is_number
from sondage.tables.layout import Grid, check_size, find_header

_SEPARATORS = ("\t", ";", ",", "|", " ")  # of two that do equally well, the first is taken
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^\s()\[\]]+[)\]])?)')


def read_text(data: bytes, name: str, wanted: frozenset[str]) -> Grid:
    text = _decode(data, name).replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?[,;\t ]*(?=[\r\n])', text, re.I):
        return _cut(text[declared.end() :], name, declared[1])
    start = "".join(islice(io.StringIO(text[:2_000_000], newline=""), limits.TABLE_TITLE_ROWS + 30))
    present = [separator for separator in _SEPARATORS if separator in start or separator == "\t"]
    return _cut(text, name, max(present, key=lambda s: _merit(_cut(start, name, s, trial=True), wanted)))


def _decode(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # The library ranks by how much a reading looks like prose, which misjudges a header such as "°C,µL".
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None:
        raise SondageError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8 or .xlsx."
        )
    return str(best)


def _merit(grid: Grid, wanted: frozenset[str]) -> tuple[int, int, int]:
    """The right separator finds the wanted names, and under them the most numbers in rows that fit."""
    top, named = find_header(grid, wanted)
    if top is None:
        return 0, sum(is_number(cell) for row in grid.rows[:30] for cell in row), 0
    width = len(grid.rows[top])
    fitting = [row for row in grid.rows[top + 1 : top + 30] if not any(row[width:])]
    numbers = sum(is_number(cell) for row in fitting for cell in row)
    return named, numbers, (width > 1) * (1 + sum(len(row) == width for row in fitting))


def _cut(text: str, name: str, separator: str, trial: bool = False) -> Grid:
    rows: list[list[Cell]] = []
    cells = 0
    try:
        for row in _split(text, separator, strict=not trial):
            rows.append(list(map(str.strip, row)))
            cells += len(row) or 1
            if cells > limits.TABLE_CELLS:
                check_size(name, len(rows), -(-cells // len(rows)))
    except csv.Error:
        if not trial:
            raise SondageError(
                f"{name}, row {len(rows) + 1}: a cell opens a double quote that does not close at its end, "
                "or is "
                'far too long. Remove the quote, or quote the whole cell and double the quotes inside: "a '
                '""b"" c".'
            ) from None
    return Grid(name, rows, range(1, len(rows) + 1), separator)


def _split(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    if separator != " ":
        # Spaces after a closing quote are harmless, but a quote left open would swallow the rows below.
        if '" ' in text:
            text = re.sub(
                rf'(?<=[^"{re.escape(separator)}\s])" +(?=[{re.escape(separator)}\r\n]|$)', '"', text
            )
        return csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        )
    return _split_at_spaces(text)


def _split_at_spaces(text: str) -> Iterator[list[str]]:
    """A comment may name the columns, so those above the first line of numbers are split like other lines."""
    started = False
    for line in io.StringIO(text, newline=None):
        if line.lstrip().startswith("#"):
            line = "" if started else line.lstrip().lstrip("#")
        line = line.partition(" # ")[0]
        words = [a or b for a, b in _WORD.findall(line)] if re.search(r'["(\[]', line) else line.split()
        if not started and words and all(map(is_number, words)):
            started = True
        yield words
