"""Arguments and options that several commands share."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sondage import limits
from sondage.errors import SondageError

if TYPE_CHECKING:
    from sondage import Study

Folder = Annotated[Path, Argument(metavar="DIR", help="The study's folder.", show_default=False)]
TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="A .csv, .xlsx, .xls or .ods file; - reads standard input.")
]
Out = Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Write a .xlsx or .csv file.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The worksheet to read.")]
Decimal = Annotated[str | None, Option(metavar="point|comma", help="Settle numbers such as 1,234.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Reason = Annotated[str, Option(metavar="TEXT", help="Why; kept in the history.", show_default=False)]
RUNS = Argument(metavar="RUNS", help="Run numbers, such as 3 7 10-14.", show_default=False)

HERE = Path()


@contextmanager
def opened(folder: Path) -> Iterator["Study"]:
    """The study, with its progress and remarks shown for the length of the block."""
    from sondage.cli.terminal import working

    with working():
        from sondage import Study

        yield Study.open(folder)


def source(table: Path) -> Path | bytes:
    return sys.stdin.buffer.read(limits.TABLE_BYTES + 1) if str(table) == "-" else table


def check_apart(out: Path | None, table: Path | None, content: str) -> None:
    if out and table and out.exists() and table.exists() and out.samefile(table):
        raise SondageError(f"--out would replace {table}, which holds the {content}. Choose another name.")


def number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise SondageError(f"{name} must be a number, with a point for decimals, not {text!r}.") from None


def run_numbers(words: Sequence[str]) -> list[int]:
    numbers: list[int] = []
    for word in " ".join(words).replace(",", " ").split():
        span = re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", word)
        if not span or int(span[1]) > int(span[2] or span[1]):
            raise SondageError(f"{word!r} is not a run number. Write them as in: 3 7 10-14.")
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
    return numbers


def assignments(words: Sequence[str] | None, example: str) -> dict[str, str]:
    """NAME=VALUE pairs. A value may hold an equals sign, as the level =1+1 does."""
    pairs: dict[str, str] = {}
    for word in words or ():
        name, sign, value = (part.strip() for part in word.partition("="))
        if not name or not sign:
            raise SondageError(f"{word!r} is not of the form NAME=VALUE. Write it as in: {example}.")
        if pairs.setdefault(name, value) != value:
            raise SondageError(f"{name!r} is given twice. Keep one value.")
    return pairs
