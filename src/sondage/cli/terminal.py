"""What the commands print. Results go to standard output; progress, remarks and errors to standard error.

Users' text is always printed as text: never as Rich markup, and without control characters.
"""

import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from sondage.words import counted

if TYPE_CHECKING:
    import pandas as pd

    from sondage import Study

ROWS = 400  # of a table that a terminal shows at most
WIDTH = 100  # of a line of prose at most
PROBLEM, DOUBT, GOOD, QUIET = "bold red", "yellow", "bold green", "dim"

_out, _err = Console(highlight=False), Console(stderr=True, highlight=False)


def is_terminal() -> bool:
    """Whether results go to a person, and not into a pipe."""
    return _out.is_terminal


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
def working(steps: bool = True) -> Iterator[Callable[[str], None] | None]:
    """Show the library's remarks as they come and, on a terminal, a spinner that says what it is doing.

    Without `steps`, the caller sets the spinner's text through the function that this gives.
    """
    spinner = _err.status("") if _err.is_terminal else None

    class Reporter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno > logging.INFO:
                say(record.getMessage(), DOUBT)
            elif spinner and steps:
                spinner.update(_text(record.getMessage(), QUIET))

    log, reporter = logging.getLogger("sondage"), Reporter()
    level = log.level
    log.addHandler(reporter)
    log.setLevel(logging.INFO)
    try:
        with spinner or nullcontext():
            yield (lambda text: spinner.update(_text(text))) if spinner else None
    finally:
        log.removeHandler(reporter)
        log.setLevel(level)


def deliver(frame: "pd.DataFrame", study: "Study", out: Path | None) -> None:
    """A table goes to a file, or to standard output: readable on a terminal, plain CSV in a pipe."""
    if out is not None:
        study.write(frame, out)
        say(f"Wrote {counted(len(frame), 'row')} to {out}.")
    elif _out.is_terminal:
        from sondage.cli.columns import readable

        show_table(readable(frame.head(ROWS), study.definition))
        if len(frame) > ROWS:
            say(f"{len(frame) - ROWS:,} more rows are not shown. For them all, use --out or a pipe.", QUIET)
    else:
        from sondage.tables import csv_text

        sys.stdout.flush()
        sys.stdout.buffer.write(csv_text(frame).encode())


def show_table(columns: Sequence[tuple[str, Sequence[str]]]) -> None:
    """Columns of (header, cells). Nothing is cut short: those that do not fit follow below, by the first."""
    first, *others = (_aligned(*column) for column in columns)
    blocks = [[first]]
    for column in others:
        width = sum(each[0].cell_len + 2 for each in blocks[-1]) + column[0].cell_len
        if _out.is_terminal and width > _out.width and len(blocks[-1]) > 1:
            blocks.append([first])
        blocks[-1].append(column)
    tables = (Text("\n").join(map(_joined, zip(*block, strict=True))) for block in blocks)
    _out.print(Text("\n\n").join(tables), soft_wrap=True)


def _aligned(header: str, cells: Sequence[str]) -> list[Text]:
    """A header, its rule and its cells, all of one width, with numbers to the right."""
    right = all(re.fullmatch(r"-?\d[\d.,e+-]*( .*|%)?|failed|", cell) for cell in cells)
    title = _text(header, "bold")
    body = [_text(" ".join(cell.splitlines()), _WORDS.get(cell, "")) for cell in _on_the_point(cells)]
    width = max(text.cell_len for text in (title, *body))
    for text in (title, *body):
        text.align("right" if right else "left", width)
    return [title, _text(("-" if _out.options.ascii_only else "─") * width, QUIET), *body]


_WORDS = {"failed": "red", "planned": "cyan", "running": "cyan", "cancelled": QUIET}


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
