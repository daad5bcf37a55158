"""What each kind of workbook says of its cells beyond their values."""

import io
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol
from xml.etree import ElementTree
from zipfile import ZipFile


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
        self._paths = {
            sheet.get("name"): target[1:] if target.startswith("/") else f"xl/{target}"
            for sheet in book.iterfind(".//{*}sheet")
            for target in [targets[value] for key, value in sheet.items() if key.endswith("}id")]
        }
        # Libraries that cannot calculate store 0 for each formula, and ask for a calculation on loading.
        self._stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))

    def marks(self, sheet: str) -> Marks:
        xml = self._archive.read(self._paths[sheet])
        if prefixed := re.search(rb"<(\w+:)worksheet", xml[:2000]):
            xml = xml.replace(b"<" + prefixed[1], b"<").replace(b"</" + prefixed[1], b"</")
        marks = Marks(has_merged=b"<mergeCell " in xml)
        percent = [style for style, code in enumerate(self._codes) if _shows_percent(code)]
        marks.percent = _styled(xml, percent)
        for style, code in enumerate(self._codes):
            if unit := re.fullmatch(r'@\\? ?" ?\((.+)\)"', code):
                marks.units += [
                    (*place, unit[1].replace('"\\""', '"')) for place in _styled(xml[:99_999], [style])
                ]
        for formula in re.finditer(rb"<f(?: [^>]*/>|/>|(?: [^>]*)?>[^<]*</f>)\s*(?:<v>([^<]*))?", xml):
            start = xml.rfind(b"<c ", 0, formula.start())
            tag, value = xml[start : formula.start()], formula[1]
            if (not value and b't="str"' not in tag) or (value == b"0" and self._stale):
                marks.faults.append((*_position(tag), ""))
        end = xml.rfind(b"</c>")
        if end > 0 and b' r="' in (last := xml[xml.rfind(b"<c ", 0, end) : end]):
            wide = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', xml))
            columns = [_position(last)[1], *map(_column, wide)]
            marks.extent = _position(last)[0] + 1, max(columns) + 1
        return marks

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


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _position(tag: bytes) -> tuple[int, int]:
    letters, row = re.findall(rb' r="([A-Z]+)(\d+)"', tag)[0]
    return int(row) - 1, _column(letters)


class Ods:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive

    def marks(self, sheet: str) -> Marks:
        return self._sheets.get(sheet, Marks())

    @cached_property
    def _sheets(self) -> dict[str, Marks]:
        xml = self._archive.read("content.xml")
        if b'"percentage"' not in xml and b":formula=" not in xml:
            return {}
        table = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
        office = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
        sheets, marks, i = {}, Marks(), 0
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            if element.tag == f"{table}table":
                sheets[element.attrib[f"{table}name"]], marks, i = marks, Marks(), 0
            elif element.tag == f"{table}table-row":
                height, j = int(element.get(f"{table}number-rows-repeated", 1)), 0
                for cell in element:
                    width = int(cell.get(f"{table}number-columns-repeated", 1))
                    kind, text = cell.get(f"{office}value-type"), "".join(cell.itertext()).strip()
                    places = ((i + down, j + right) for down in range(height) for right in range(width))
                    if kind == "percentage":
                        marks.percent += places
                    elif "error" in cell.attrib.values():
                        marks.faults += [(*place, text) for place in places]
                    elif kind is None and cell.get(f"{table}formula") and len(cell) == 0:
                        marks.faults += [(*place, "") for place in places]
                    j += width
                i += height
                element.clear()
        return sheets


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
