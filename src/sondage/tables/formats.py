"""What each kind of workbook says of its cells beyond their values."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Protocol
from xml.etree import ElementTree
from zipfile import ZipFile

from sondage.tables.grid import check_size


@dataclass
class Marks:
    """Positions count from 0."""

    percent: list[tuple[int, int]] = field(default_factory=list)
    faults: list[tuple[int, int, str]] = field(default_factory=list)  # an error's text; "" if uncalculated
    extent: tuple[int, int] = (0, 0)  # rows and columns in use, where that can be known before loading them
    has_merged: bool = False
    units: list[tuple[int, int, str]] = field(default_factory=list)  # shown after a header by its format


class Formats(Protocol):
    def marks(self, sheet: str) -> Marks: ...


def _shows_percent(code: str) -> bool:
    """A % sign multiplies by 100, unless it is quoted or escaped."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", code)


class Xlsx:
    """Worksheets are searched rather than parsed, which is some twenty times faster on a large one."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        book = self._parse("xl/workbook.xml")
        targets = {
            link.get("Id"): link.attrib["Target"] for link in self._parse("xl/_rels/workbook.xml.rels")
        }
        self._paths = {}
        for sheet in book.iterfind(".//{*}sheet"):
            (target,) = [targets[value] for key, value in sheet.items() if key.endswith("}id")]
            self._paths[sheet.get("name")] = target[1:] if target.startswith("/") else f"xl/{target}"
        # Libraries that cannot calculate store 0 for each formula, and ask for a calculation on loading.
        self._stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))

    def marks(self, sheet: str) -> Marks:
        xml = self._archive.read(self._paths[sheet])
        if prefixed := re.search(rb"<(\w+:)worksheet", xml[:2000]):
            xml = xml.replace(b"<" + prefixed[1], b"<").replace(b"</" + prefixed[1], b"</")
        percent = [style for style, code in enumerate(self._codes) if _shows_percent(code)]
        return Marks(
            percent=_styled(xml, percent),
            faults=[(*place, "") for place in self._uncalculated(xml)],
            extent=_extent(xml),
            has_merged=b"<mergeCell " in xml,
            units=list(self._units(xml)),
        )

    def _uncalculated(self, xml: bytes) -> Iterator[tuple[int, int]]:
        for formula in re.finditer(rb"<f(?: [^>]*/>|/>|(?: [^>]*)?>[^<]*</f>)\s*(?:<v>([^<]*))?", xml):
            start = xml.rfind(b"<c ", 0, formula.start())
            tag, value = xml[start : formula.start()], formula[1]
            if (not value and b't="str"' not in tag) or (value == b"0" and self._stale):
                yield _position(tag)

    def _units(self, xml: bytes) -> Iterator[tuple[int, int, str]]:
        """Our own sheets show a header's unit through its number format, as in @" (mL)"."""
        for style, code in enumerate(self._codes):
            if unit := re.fullmatch(r'@\\? ?" ?\((.+)\)"', code):
                for i, j in _styled(xml[:99_999], [style]):
                    yield i, j, unit[1].replace('"\\""', '"')

    @cached_property
    def _codes(self) -> list[str]:
        """The number format of each style."""
        if "xl/styles.xml" not in self._archive.namelist():
            return []
        styles = self._parse("xl/styles.xml")
        codes = {"9": "0%", "10": "0.00%"}
        codes |= {
            f.attrib["numFmtId"]: f.attrib["formatCode"] for f in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        return [codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]

    def _parse(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(path))


def _styled(xml: bytes, styles: list[int]) -> list[tuple[int, int]]:
    """The filled cells that have one of these styles."""
    pattern = rb'<c (?=[^>]*\bs="(?:%b)")[^>/]*>' % b"|".join(b"%d" % style for style in styles)
    return [_position(tag) for tag in re.findall(pattern, xml)] if styles else []


def _extent(xml: bytes) -> tuple[int, int]:
    """Rows and columns up to the last filled cell, or to one that lies far beyond it."""
    end = xml.rfind(b"</c>")
    if end < 0 or b' r="' not in (last := xml[xml.rfind(b"<c ", 0, end) : end]):
        return 0, 0
    row, column = _position(last)
    beyond = rb'<c r="(?:([A-Z]{2,})\d+|[A-Z](\d{%d,}))"[^>/]*>' % (len(str(row + 1)) + 1)
    for letters, digits in set(re.findall(beyond, xml)):
        row, column = max(row, int(digits or 0) - 1), max(column, _column(letters))
    return row + 1, column + 1


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _position(tag: bytes) -> tuple[int, int]:
    letters, row = re.findall(rb' r="([A-Z]+)([1-9]\d*)"', tag)[0]
    return int(row) - 1, _column(letters)


class Ods:
    """calamine loads every sheet on opening such a file, so all their sizes are checked first."""

    _TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    _KIND = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._name = name
        self._sheets: dict[str, Marks] = {}
        marks, i = Marks(), 0
        for _, element in ElementTree.iterparse(archive.open("content.xml")):
            if element.tag == f"{self._TABLE}table":
                self._sheets[element.attrib[f"{self._TABLE}name"]] = marks
                marks, i = Marks(), 0
            elif element.tag == f"{self._TABLE}table-row":
                height = int(element.get(f"{self._TABLE}number-rows-repeated", 1))
                self._mark_row(marks, element, range(i, i + height))
                i += height
                element.clear()

    def marks(self, sheet: str) -> Marks:
        return self._sheets.get(sheet, Marks())

    def _mark_row(self, marks: Marks, row: ElementTree.Element, rows: range) -> None:
        columns = range(0)
        for cell in row:
            width = int(cell.get(f"{self._TABLE}number-columns-repeated", 1))
            columns = range(columns.stop, columns.stop + width)
            kind, formula = cell.get(self._KIND), cell.get(f"{self._TABLE}formula")
            if kind is None and not formula:
                continue
            marks.extent = rows.stop, max(marks.extent[1], columns.stop)
            check_size(self._name, *marks.extent)
            if kind == "percentage":
                marks.percent += product(rows, columns)
            elif "error" in cell.attrib.values() or (kind is None and len(cell) == 0):
                text = "".join(cell.itertext()).strip()
                marks.faults += [(i, j, text) for i, j in product(rows, columns)]


class Xls:
    def __init__(self, data: bytes) -> None:
        import xlrd

        try:
            self._book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
        except Exception as error:  # xlrd has no common base for what a damaged file raises
            raise ValueError(error) from error

    def marks(self, sheet: str) -> Marks:
        book, cells = self._book, self._book.sheet_by_name(sheet)
        codes = {key: form.format_str or "" for key, form in book.format_map.items()}
        styles = {xf.xf_index for xf in book.xf_list if _shows_percent(codes.get(xf.format_key, ""))}
        places = ((i, j) for i in range(cells.nrows if styles else 0) for j in range(cells.ncols))
        percent = [place for place in places if cells.cell_xf_index(*place) in styles]
        return Marks(percent, has_merged=bool(cells.merged_cells))
