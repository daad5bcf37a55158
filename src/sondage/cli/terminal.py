"""What the commands print. Results go to standard output; progress, remarks and errors to standard error.

Users' text is always printed as text: never as Rich markup, and without control characters.
"""

import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from sondage import Study

ROWS = 400  # of a table that a terminal shows at most
WIDTH = 100  # of a line of prose at most
PROBLEM, DOUBT, GOOD, QUIET = "bold red", "yellow", "bold green", "dim"

_out, _err = Console(highlight=False), Console(stderr=True, highlight=False)


def show(text: str = "", style: str = "") -> None:
    _print(_out, _text(text, style))


def say(text: str, style: str = "") -> None:
    _print(_err, _text(text, style))


def complain(message: str) -> None:
    _print(_err, _text("Error: ", PROBLEM) + _text(message))


def next_step(purpose: str, *words: object) -> None:
    """Offer a command to a person at a terminal, ready to paste."""
    if _err.is_terminal:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        line = _text(f"{purpose}: ", QUIET) + _text(join(["sondage", *map(str, words)]), "cyan")
        _err.print(line, soft_wrap=True)


@contextmanager
def working() -> Iterator[None]:
    """Show the library's remarks as they come and, on a terminal, a spinner that says what it is doing."""
    spinner = _err.status("") if _err.is_terminal else None

    class Reporter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno > logging.INFO:
                say(record.getMessage(), DOUBT)
            elif spinner:
                spinner.update(_text(record.getMessage(), QUIET))

    log, reporter = logging.getLogger("sondage"), Reporter()
    level = log.level
    log.addHandler(reporter)
    log.setLevel(logging.INFO)
    try:
        with spinner or nullcontext():
            yield
    finally:
        log.removeHandler(reporter)
        log.setLevel(level)


def deliver(frame: "pd.DataFrame", study: "Study", out: Path | None, digits: int | None = None) -> None:
    """A table goes to a file, or to standard output: readable on a terminal, plain CSV in a pipe."""
    if out is not None:
        study.write(frame, out)
        say(f"Wrote {len(frame):,} row{'s' * (len(frame) != 1)} to {out}.")
    elif _out.is_terminal:
        show_frame(frame, study, digits)
    else:
        from sondage.tables import csv_text

        sys.stdout.flush()
        sys.stdout.buffer.write(csv_text(frame).encode())


def show_frame(frame: "pd.DataFrame", study: "Study", digits: int | None = None) -> None:
    """With `digits`, predictions are rounded to that many, and other numbers to 7. A run sheet shows all."""
    from sondage.tables.cells import show as exact
    from sondage.tables.read import frame_cells

    definition, shown = study.definition, frame.head(ROWS)
    units = {name: quantity.unit for name, quantity in {**definition.factors, **definition.responses}.items()}
    predicted = [] if "run" in frame.columns else frame.columns.difference(list(definition.factors))
    columns = []
    for name, values in shown.items():
        cells = frame_cells(values)
        if values.dtype.kind == "b" and name not in definition.factors:
            cells = ["yes" if value else "" for value in values]
        elif digits:
            form = f"#.{2 if str(name).endswith('_sd') else digits}g" if name in predicted else ".7g"
            cells = [_rounded(cell, form) if isinstance(cell, float) else cell for cell in cells]
        columns.append([exact(cell) for cell in cells])
    headers = [f"{name} ({units[name]})" if units.get(name) else str(name) for name in shown.columns]
    show_table(headers, list(zip(*columns, strict=True)))
    if len(frame) > ROWS:
        say(f"{len(frame) - ROWS:,} more rows are not shown. For them all, use --out FILE or a pipe.", QUIET)


def show_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns, numbers to the right. A number is never cut short to fit the window."""
    columns = [
        [_text(" ".join(cell.splitlines())) for cell in (header, *_on_the_point(cells))]
        for header, *cells in zip(headers, *rows, strict=True)
    ]
    for header, *cells in columns:
        filled = [cell.plain for cell in cells if cell.plain.strip() not in ("", "failed")]
        right = all(re.fullmatch(r"-?\d[\d.,e+-]*( .*|%)?", cell) for cell in filled)
        width = max(cell.cell_len for cell in (header, *cells))
        header.stylize("bold")
        for cell in (header, *cells):
            cell.stylize(_WORDS.get(cell.plain, ""))
            cell.align("right" if right else "left", width)
    rule = [Text(("-" if _out.options.ascii_only else "─") * column[0].cell_len, QUIET) for column in columns]
    header_row, *body = zip(*columns, strict=True)
    _out.print(Text("\n").join(_joined(row) for row in (header_row, rule, *body)), soft_wrap=True)


_WORDS = {"failed": "red", "planned": "cyan", "running": "cyan", "cancelled": QUIET}


def _rounded(number: float, form: str) -> str:
    text = format(number, form).removesuffix(".")
    return f"{float(text):.0f}" if "e+0" in text else text


def _on_the_point(cells: Sequence[str]) -> list[str]:
    """Pad a column of plain numbers, so that their decimal points stand under one another."""
    found = [re.fullmatch(r"(?:-?\d+(\.\d+)?|failed)?", cell) for cell in cells]
    tails = [len(match[1] or "") for match in found if match]
    if len(tails) < len(cells):
        return list(cells)
    longest = max(tails, default=0)
    return [
        cell + " " * (longest - tail) * (cell != "failed") for cell, tail in zip(cells, tails, strict=True)
    ]


def _joined(cells: Iterable[Text]) -> Text:
    line = Text("  ").join(cells)
    line.rstrip()
    return line


def _text(text: str, style: Any = "") -> Text:
    return Text.assemble((re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), style))


def _print(console: Console, text: Text) -> None:
    """Prose is wrapped for a person, and left in one line for a log."""
    console.print(text, soft_wrap=not console.is_terminal, width=WIDTH if console.is_terminal else None)
