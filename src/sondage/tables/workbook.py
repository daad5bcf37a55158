"""Reading .xlsx, .xls and .ods workbooks.

calamine gives the values. It does not tell which cells are shown as percentages, nor which formulas were
never calculated, and either would change a measurement unseen; `formats` finds those.
"""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from sondage import limits
from sondage.errors import SondageError
from sondage.tables.cells import Cell, Percent, Uncalculated, to_cell
from sondage.tables.formats import Formats, Marks, Ods, Xls, Xlsx
from sondage.tables.grid import Grid, check_size
from sondage.tables.names import split_unit

STUDY_PROPERTY = "Sondage study"
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAMAGE = (LookupError, ValueError, ArithmeticError, SyntaxError, OSError, EOFError, RuntimeError)


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLE))


class Workbook:
    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        with self._reading():
            self._formats = self._open_formats(data)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            self.sheets = [sheet.name for sheet in sheets]
            self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            self.study_id = self._book.workbook_properties.custom_properties.get(STUDY_PROPERTY)

    def grid(self, sheet: str) -> Grid:
        name = f"{self.name}, sheet '{sheet}'" if len(self.sheets) > 1 else self.name
        with self._reading():
            marks = self._formats.marks(sheet)
            check_size(name, *marks.extent)
            cells = self._book.get_sheet_by_name(sheet, load_merged_cells=marks.has_merged)
            check_size(name, cells.total_height + 1, cells.total_width + 1)
            values = cells.to_python(skip_empty_area=False, preserve_errors=True)
            ranges = cells.merged_cell_ranges if marks.has_merged else []
        rows = [[value if type(value) is float else _cell(value) for value in row] for row in values]
        _apply(marks, rows)
        merged = {
            (i, left): rows[top][left]
            for (top, left), (bottom, _) in ranges
            for i in range(top + 1, min(bottom + 1, len(rows)))
            if left < len(rows[top])
        }
        return Grid(name, rows, merged=merged)

    def _open_formats(self, data: bytes) -> Formats:
        if data.startswith(_OLE):
            return Xls(data)
        archive = ZipFile(io.BytesIO(data))
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > limits.TABLE_UNPACKED_BYTES:
            raise SondageError(
                f"{self.name} unpacks to {unpacked / 1e6:,.0f} MB, and the limit is "
                f"{limits.TABLE_UNPACKED_BYTES / 1e6:,.0f} MB. Save the table alone, as CSV."
            )
        return Ods(archive, self.name) if "content.xml" in archive.namelist() else Xlsx(archive)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except SondageError:
            raise
        except (CalamineError, BadZipFile, zlib.error, *_DAMAGE) as error:
            raise SondageError(
                f"{self.name} cannot be read as a workbook: it is damaged, locked with a password, or of "
                "another kind. Open it in a spreadsheet program and save it as .xlsx, with no password."
            ) from error


def _apply(marks: Marks, rows: list[list[Cell]]) -> None:
    def cell(i: int, j: int) -> Cell | None:
        return rows[i][j] if i < len(rows) and j < len(rows[i]) else None

    for i, j in marks.percent:
        if isinstance(share := cell(i, j), float):
            rows[i][j] = Percent(f"{share * 100:.15g}")
    for i, j, unit in marks.units:
        if isinstance(header := cell(i, j), str) and split_unit(header)[1] is None:
            rows[i][j] = f"{header} ({unit})"
    for i, j, text in marks.faults:
        rows.extend([] for _ in range(len(rows), i + 1))
        rows[i].extend([""] * (j + 1 - len(rows[i])))
        rows[i][j] = text or Uncalculated("=")


def _cell(value: Any) -> Cell:
    return value.value if isinstance(value, CellError) else to_cell(value)
