"""The formats, and the files that they may be written to."""

import zipfile
from contextlib import suppress
from pathlib import Path

from sondage.errors import SondageError
from sondage.export.contents import MARK, Contents
from sondage.space.values import choice
from sondage.tables.write import check_writable

FORMATS = {"python": ".py", "c": ".c", "xlsx": ".xlsx"}


def choose_format(asked: str | None, out: Path | None) -> str:
    if asked is not None:
        return choice("The format", asked.lower() if isinstance(asked, str) else asked, FORMATS)
    for format, suffix in FORMATS.items():
        if out and out.suffix.lower() == suffix:
            return format
    raise SondageError("Give the format (python, c or xlsx), or a file whose name ends in .py, .c or .xlsx.")


def check_target(out: Path, format: str) -> None:
    """Only an earlier export is replaced: another file may be a run sheet, or the simulator's source."""
    bound = format == "xlsx" or out.suffix.lower() in FORMATS.values()
    check_writable(out, [FORMATS[format]] if bound else ())
    if out.exists() and not (out.is_file() and (not out.stat().st_size or MARK.encode() in _opening(out))):
        raise SondageError(
            f"{out} exists and is not an earlier export, so it was left alone. "
            "Choose another name, or delete it."
        )


def _opening(path: Path) -> bytes:
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as book:
        return book.open("docProps/core.xml").read(100_000)
    with path.open("rb") as file:
        return file.read(40)


def render(contents: Contents, format: str, name: str, rows: int) -> bytes:
    """A file's content. `name` is the file's stem, and `rows` the length of a workbook's table."""
    from sondage.export import c, python, workbook

    if format != "xlsx":
        return {"python": python.write, "c": c.write}[format](contents, name)
    if not isinstance(rows, int) or rows < 1:
        raise SondageError(f"rows must be a whole number above 0, not {rows!r}.")
    return workbook.write(contents, rows)
