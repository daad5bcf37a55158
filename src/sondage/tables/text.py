"""Cutting a text file into cells."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice
from statistics import median_low

from sondage import limits
from sondage.errors import SondageError
from sondage.tables.cells import Cell, is_number
from sondage.tables.grid import Grid, check_size
from sondage.tables.layout import SEARCHED, find_header

_SEPARATORS = ("\t", ";", ",", "|", " ")  # of two that do equally well, the first is taken
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^\s()\[\]]+[)\]])?)')


def read_text(data: bytes, name: str, wanted: frozenset[str]) -> Grid:
    text = _decode(data, name).replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    declared = re.match(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', text, re.I)
    if declared:
        text = text[declared.end() :]
    start = "".join(islice(io.StringIO(text[:2_000_000], newline=""), SEARCHED))
    present = [declared[1]] if declared else [s for s in _SEPARATORS if s in start or s == "\t"]
    trials = (_cut(start, name, separator, trial=True) for separator in present)
    best = max(trials, key=lambda grid: _merit(grid, wanted))
    # Counting lines is quick, whereas cutting an oversized file could use up the memory.
    widths = [len(row) for row in best.rows] or [0]
    check_size(name, 1, max(widths))
    check_size(name, max(text.count("\n"), text.count("\r")), median_low(widths[-30:]))
    return _cut(text, name, str(best.separator))


def _decode(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # With a sample of one byte, an encoding is judged by whether it is valid. A longer one is judged by its
    # likeness to prose, which garbles a header such as "°C,µL".
    encodings = ["utf_8", "utf_16", "cp1252"]
    best = from_bytes(data, cp_isolation=encodings, steps=1, chunk_size=1, threshold=math.inf).best()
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
    regular = 1 + sum(len(row) == width for row in fitting) if width > 1 else 0
    return named, numbers, regular


def _cut(text: str, name: str, separator: str, trial: bool = False) -> Grid:
    """A `trial` is made on the start of the text, and forgives a quote left open."""
    rows: list[list[Cell]] = []
    widest = 0
    try:
        for row in _split(text, separator, strict=not trial):
            rows.append(list(map(str.strip, islice(row, limits.TABLE_COLUMNS + 1))))
            widest = max(widest, len(row))
            if not trial and (widest > limits.TABLE_COLUMNS or len(rows) * widest > limits.TABLE_CELLS):
                check_size(name, len(rows), widest)
    except csv.Error:
        if not trial:
            raise SondageError(
                f"{name}, row {len(rows) + 1}: a cell opens a double quote that does not close at its end, "
                "or is far too long. Remove the quote, or quote the whole cell and double the quotes inside: "
                '"a ""b"" c".'
            ) from None
    return Grid(name, rows, separator)


def _split(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        return _split_at_spaces(text)
    if '" ' in text:  # spaces after a closing quote are harmless, but a strict reader refuses them
        mark = re.escape(separator)
        text = re.sub(rf'(?<=[^"{mark}\s])" +(?=[{mark}\r\n]|$)', '"', text)
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )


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
