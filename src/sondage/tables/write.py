"""Writing a table as CSV or as an Excel workbook."""

import csv
import io
import math
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sondage.errors import SondageError
from sondage.tables.cells import FORMULA_START, Cell, show
from sondage.tables.names import split_unit
from sondage.tables.read import frame_cells
from sondage.tables.workbook import STUDY_PROPERTY

SUFFIXES = (".csv", ".xlsx")
_EXCEL_ROWS = 1_048_576
_BLOCK = 10_000  # rows turned into text at once


@dataclass(frozen=True)
class Heading:
    """How a workbook presents one column."""

    unit: str | None = None
    help: str = ""  # a comment on the header
    fill_in: bool = False  # its cells are marked as the ones to fill in
    levels: Sequence[str] = ()  # offered in a list
    width: int = 0  # at least, in characters
    digits: int | None = None  # significant digits to show of the largest value; the cell keeps them all


def csv_text(frame: pd.DataFrame, *, for_spreadsheet: bool = False) -> str:
    """Plain CSV. For a spreadsheet, text that it would run as a formula is led by an apostrophe."""

    def text(cell: Cell) -> str:
        guard = for_spreadsheet and isinstance(cell, str) and FORMULA_START.match(cell)
        return f"'{cell}" if guard else show(cell)

    def texts(values: pd.Series) -> list[str]:
        if values.dtype == "float64":  # what `show` gives, without a call for each cell
            return [repr(v).removesuffix(".0") if v == v else "" for v in (values + 0.0).tolist()]
        return [text(cell) for cell in frame_cells(values)]

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(text(str(name)) for name in frame.columns)
    for start in range(0, len(frame), _BLOCK):
        block = frame.iloc[start : start + _BLOCK]
        writer.writerows(zip(*(texts(values) for _, values in block.items()), strict=True))
    return out.getvalue()


def table_bytes(
    frame: pd.DataFrame,
    suffix: str,
    headings: Mapping[str, Heading] | None = None,
    study_id: str | None = None,
    title: str = "table",
) -> bytes:
    """The content of a .csv or .xlsx file."""
    if suffix.lower() == ".xlsx":
        return _workbook(frame, headings or {}, study_id, title)
    text = csv_text(frame, for_spreadsheet=True)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without the mark, Excel garbles accents


def check_writable(path: Path, suffixes: Sequence[str] = ()) -> None:
    """Refuse, before any work is done, a file that could not be written."""
    if os.path.isdir(path):
        raise SondageError(f"{path} is a folder. Name a file in it.")
    if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/null, or nul.csv on Windows
        raise SondageError(f"{path} is a device, not a file. Choose another name.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise SondageError(f"{path} cannot be written: its name must end in {' or '.join(suffixes)}.")
    if not os.path.isdir(path.parent):
        raise SondageError(f"{path} cannot be written: there is no folder {path.parent}. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise SondageError(f"{path} cannot be written: its folder is read-only. Choose another.")
    if os.path.exists(path):
        # Outside Windows an open file can be replaced, and what is being typed in it would part from it.
        for lock in (f"~${path.name}", f".~lock.{path.name}#"):
            if os.path.exists(path.with_name(lock)):
                raise SondageError(
                    f"{path} is open in a spreadsheet program. Close it, or choose another name. "
                    f"If it is not open, delete the leftover file {lock} beside it."
                )
        try:
            path.open("r+b").close()
        except OSError as error:
            raise _cannot_write(path, error) from None


def write_file(path: Path, data: bytes) -> None:
    """Write all of a file or nothing: an interruption leaves the earlier one whole."""
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        draft.unlink(missing_ok=True)


def _cannot_write(path: Path, error: OSError) -> SondageError:
    return SondageError(
        f"{path} cannot be written ({error.strerror}). "
        "If it is open in Excel, close it; or choose another name."
    )


def _workbook(
    frame: pd.DataFrame, headings: Mapping[str, Heading], study_id: str | None, title: str
) -> bytes:
    import xlsxwriter

    if len(frame) >= _EXCEL_ROWS:
        raise SondageError(f"A worksheet cannot hold {len(frame):,} rows. Write a .csv file instead.")
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        if study_id:
            book.set_custom_property(STUDY_PROPERTY, study_id, "text")
        sheet = book.add_worksheet(title)
        sheet.freeze_panes(1, int(list(frame.columns[:1]) == ["run"]))
        sheet.set_row(0, 24)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.repeat_rows(0)
        sheet.ignore_errors({"number_stored_as_text": f"A1:XFD{_EXCEL_ROWS}"})
        for j, (name, values) in enumerate(frame.items()):
            _write_column(book, sheet, j, str(name), values, headings.get(str(name), Heading()))
        to_fill = [j for j, name in enumerate(frame.columns) if headings.get(name, Heading()).fill_in]
        for j in to_fill[:1]:
            sheet.set_selection(1, j, 1, j)
    return out.getvalue()


def _write_column(book: Any, sheet: Any, j: int, name: str, values: pd.Series, heading: Heading) -> None:
    cells = frame_cells(values)
    numbers = [abs(cell) for cell in cells if isinstance(cell, float) and math.isfinite(cell)]
    is_text = bool(heading.levels) or not (numbers or heading.fill_in or values.dtype.kind in "fiub")
    look = {"valign": "vcenter", "align": "left" if is_text else "right", "indent": 1}
    ruled = look | {"border": 1, "border_color": "#C9CED6"}

    # The unit is part of the header's number format, so the cell itself holds the bare name.
    unit = f" ({heading.unit})" if heading.unit and split_unit(name)[1] is None else ""
    shown = '@"' + unit.replace('"', '"\\""') + '"' if unit else "@"
    colours = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#9A6700" if heading.fill_in else "#27415F"}
    write_text(sheet, 0, j, name, book.add_format(ruled | colours | {"num_format": shown}))
    if heading.help:
        sheet.write_comment(0, j, heading.help, {"author": "Sondage", "x_scale": 2, "y_scale": 1.3})

    # Measurements keep the General format: a spreadsheet saves CSV as shown, and any other would cut digits.
    code = "@" if is_text else number_format(numbers, heading.digits)
    style = book.add_format(
        ruled | {"num_format": code} | ({"bg_color": "#FFF6D6"} if heading.fill_in else {})
    )
    for i, cell in enumerate(cells, 1):
        if cell == "":
            sheet.write_blank(i, j, None, style)
        elif values.dtype.kind == "b":
            sheet.write_boolean(i, j, cell == "True", style)
        elif isinstance(cell, float) and math.isfinite(cell):
            sheet.write_number(i, j, cell, style)
        else:
            write_text(sheet, i, j, show(cell), style)

    longest = max((len(c) if isinstance(c, str) else min(len(show(c)), 12) for c in cells[:1000]), default=0)
    width = min(max(len(name + unit) + 1, longest, heading.width, *map(len, heading.levels)), 60) + 4
    sheet.set_column(j, j, width, book.add_format(look | {"num_format": "@" if is_text else "General"}))
    # A typed list cannot hold commas or quotes, or pass 255 characters; and Excel reinterprets 007 or =1+1.
    listable = all(level[:1].isalpha() and not {",", '"'} & set(level) for level in heading.levels)
    if heading.levels and cells and listable and len(",".join(heading.levels)) <= 255:
        rule = {"validate": "list", "source": list(heading.levels), "error_type": "warning"}
        sheet.data_validation(1, j, len(cells), j, rule)


def write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    """Write text to an XlsxWriter worksheet as text, whatever it looks like."""
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would pass this on as markup
        pieces = text[0], text[1], text[2:]
        sheet.write_rich_string(row, column, *pieces, *([style] if style else []))
    else:
        sheet.write_string(row, column, text, style)


def number_format(sizes: Sequence[float], digits: int | None) -> str:
    positive = [size for size in sizes if size > 0]
    if digits is None or not positive:
        return "General"
    largest, typical = max(positive), sorted(positive)[len(positive) // 4]
    if largest >= 1e9 or largest < 1e-3 or largest > 1e3 * typical:
        return f"0.{'0' * (digits - 1)}E+00"
    return f"0.{'0' * (digits - 1 - math.floor(math.log10(largest)))}".rstrip(".")
