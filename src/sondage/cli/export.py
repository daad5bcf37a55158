"""Taking a model elsewhere."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from sondage.cli.options import HERE, Folder, opened
from sondage.errors import SondageError


def export(
    folder: Folder = HERE,
    format: Annotated[
        str | None, Option(metavar="python|c|xlsx", help="By default, what the name of FILE implies.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="Write a .py, .c or .xlsx file.")
    ] = None,
    response: Annotated[
        list[str] | None, Option(metavar="NAME", help="Export only this response; may be repeated.")
    ] = None,
    rows: Annotated[int, Option(metavar="N", help="The rows of a workbook's table of settings.")] = 20,
) -> None:
    """Write the model as Python, C or an Excel workbook."""
    from sondage.cli import terminal

    if out is None and (format or "").lower() == "xlsx":
        raise SondageError("A workbook needs a file. Name one, as in: --out model.xlsx.")
    with opened(folder) as study:
        content = study.export(out, format, responses=response, rows=rows)
    if content is None:
        terminal.say(f"Wrote {out}.")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
