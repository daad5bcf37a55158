"""An Excel workbook with live formulas: a form for one setting, a table for many, and their workings."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from sondage import limits
from sondage.errors import SondageError
from sondage.export.contents import MARK, Contents, Output, allowed, levels, printable
from sondage.export.workings import HEADER, INSIDE, NUMBERS, OUTSIDE, ROW, Workings
from sondage.tables.write import number_format, write_text
from sondage.words import titled

_NAVY, _GREY, _RULE = "#27415F", "#5F6B7A", "#C9CED6"
_PLAIN = {"valign": "vcenter", "align": "left", "indent": 1}
_RULED = _PLAIN | {"bottom": 1, "bottom_color": _RULE, "text_wrap": True}
_HEADING = _PLAIN | {"bold": True, "font_color": "#FFFFFF", "bg_color": _NAVY}
_BOXED = _PLAIN | {"border": 1, "border_color": _RULE, "align": "right"}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 18, "font_color": _NAVY, "valign": "vcenter"},
    "hint": {"font_color": _GREY, "valign": "vcenter"},
    "heading": _HEADING,
    "figures": _HEADING | {"align": "right"},
    "name": _RULED | {"bold": True},
    "note": _RULED | {"font_color": _GREY},
    "number": _BOXED | {"bg_color": "#FFF6D6", "locked": False},
    "level": _BOXED | {"bg_color": "#FFF6D6", "locked": False, "num_format": "@"},
    "result": _BOXED | {"bg_color": "#E8F0FA", "bold": True},
    "verdict": _PLAIN | {"bold": True},
    "good": {"font_color": "#1A6B34"},
    "doubt": {"font_color": "#9A6700"},
    "bad": {"font_color": "#B42318"},
}
_ABOUT_WIDTH = 58  # characters


def write(contents: Contents, rows: int) -> bytes:
    out, workings = io.BytesIO(), Workings(contents)
    if rows > (most := limits.EXPORT_CELLS // len(workings.columns)):
        raise SondageError(
            f"This model's workbook can have at most {most:,} rows. For more, export it as Python or C."
        )
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        book.set_properties({"title": printable(contents.title), "comments": MARK})
        _Book(book, contents, workings).fill(rows)
    return out.getvalue()


class _Book:
    def __init__(self, book: Any, contents: Contents, workings: Workings) -> None:
        self.book, self.contents, self.workings = book, contents, workings
        self.style = {name: book.add_format(look) for name, look in _STYLES.items()}
        self.results = [
            book.add_format(_STYLES["result"] | {"num_format": _digits(output)})
            for output in contents.outputs
        ]
        self.example = [column.tolist()[0] for column in contents.space.decode(contents.example).values()]

    def fill(self, rows: int) -> None:
        front, table, behind, numbers = map(
            self.book.add_worksheet, ("Predict", "Table", "Workings", NUMBERS)
        )
        typed = self._front(front)
        self._table(table, rows, "Type or paste settings, one row each. For more rows, copy whole rows down.")
        self._settings(table, rows)
        self._table(behind, 1, "The row behind the sheet Predict. Its steps are in hidden columns.")
        for j, cell in enumerate(typed):
            behind.write_formula(HEADER + 1, j, f'IF({cell}="","",{cell})', None, self._shown(j))
        for i, cells in enumerate(self.workings.numbers):
            for j, cell in enumerate(cells):
                if isinstance(cell, str):
                    write_text(numbers, i, j, cell)
                else:
                    numbers.write_number(i, j, cell)
        numbers.set_column(0, 0, 24)
        for sheet in (front, behind, numbers):
            sheet.protect("", {"format_columns": True, "format_rows": True})
        for sheet in (front, table, behind, numbers):
            sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})

    def _front(self, sheet: Any) -> list[str]:
        """Write the form, and return the cells to type in."""
        contents, style, workings = self.contents, self.style, self.workings
        factors, outputs = contents.space.factors, contents.outputs
        self._open(sheet, 1, "Type settings in the yellow cells. The predictions follow at once.")
        names = [*factors, *(output.name for output in outputs)]
        units = [each.unit or "" for each in (*factors.values(), *outputs)]
        labels = [label for factor in factors.values() for label in levels(factor)]
        for j, width in enumerate([2, _width(names, 16), _width(labels, 16), _width(units, 8), _ABOUT_WIDTH]):
            sheet.set_column(j, j, width)

        def headings(row: int, *words: str) -> None:
            sheet.set_row(row, 22)
            for j, word in enumerate(words, 1):
                write_text(sheet, row, j, word, style["figures" if j == 2 else "heading"])

        def line(row: int, name: str, unit: str | None, about: str) -> None:
            lines = max(math.ceil(len(about) / _ABOUT_WIDTH), math.ceil(len(name) / 40))
            sheet.set_row(row, 7 + 15 * lines)
            for j, text in ((1, name), (3, unit or ""), (4, about)):
                write_text(sheet, row, j, text, style["name" if j == 1 else "note"])

        def behind(column: int) -> str:
            return f"Workings!{xl_rowcol_to_cell(HEADER + 1, column, True, True)}"

        headings(row := HEADER, "Factor", "Setting", "Unit", "Valid range")
        typed = []
        for j, (name, factor) in enumerate(factors.items()):
            line(row := row + 1, name, factor.unit, allowed(factor, most=8))
            self._input(sheet, j, row, row, 2)
            typed.append(f"Predict!{xl_rowcol_to_cell(row, 2, True, True)}")
        sheet.set_selection(HEADER + 1, 2, HEADER + 1, 2)

        headings(row := row + 2, "Response", "Prediction", "Unit", "Model")
        for k, output in enumerate(outputs):
            line(row := row + 1, output.name, output.unit, output.about)
            column = workings.first_response + k
            sheet.write_formula(row, 2, behind(column), self.results[k], workings.columns[column].value)
        sheet.set_row(row := row + 1, 28)
        sheet.merge_range(row, 1, row, 4, "", style["verdict"])
        sheet.write_formula(row, 1, behind(workings.verdict), style["verdict"], INSIDE)
        self._colour(sheet, row, row, 1, INSIDE)

        if contents.space.constraints:
            headings(row := row + 2, "Constraint", "Now", "", "Rule")
        for k, text in enumerate(contents.space.constraints):
            line(row := row + 1, str(k + 1), None, text)
            check = behind(workings.first_check + len(factors) + k)
            sheet.write_formula(
                row, 2, f'IF({check}="","",IF({check}=1,"met","not met"))', style["result"], "met"
            )
            self._colour(sheet, row, row, 2, "met")
        footer = f"{MARK}. For many settings at once, use the sheet Table."
        write_text(sheet, row + 2, 1, footer, style["hint"])
        return typed

    def _table(self, sheet: Any, rows: int, hint: str) -> None:
        """The headings, and so many rows of formulas. The first row is at the example."""
        contents, style, workings = self.contents, self.style, self.workings
        self._open(sheet, 0, hint)
        headings = [titled(name, factor.unit) for name, factor in contents.space.factors.items()]
        headings += [f"predicted {titled(output.name, output.unit)}" for output in contents.outputs]
        sheet.set_row(HEADER, 22)
        for j, heading in enumerate(headings):
            write_text(sheet, HEADER, j, heading, style["figures"])
            sheet.set_column(j, j, _width([heading], 12))
        write_text(sheet, HEADER, workings.verdict, "check", style["heading"])
        sheet.set_column(workings.verdict, workings.verdict, _ABOUT_WIDTH)
        sheet.set_column(workings.verdict + 1, max(workings.columns), None, None, {"hidden": True})
        sheet.freeze_panes(HEADER + 1, 0)
        sheet.set_landscape()
        sheet.repeat_rows(HEADER)
        self._colour(sheet, HEADER + 1, HEADER + rows, workings.verdict, INSIDE)

        styles = dict(enumerate([*self.results, style["note"]], workings.first_response))
        for j, column in workings.columns.items():
            if column.heading:
                write_text(sheet, HEADER, j, column.heading)
            for row in range(HEADER + 1, HEADER + 1 + rows):
                value = column.value if row == HEADER + 1 else column.idle
                sheet.write_formula(row, j, column.formula.replace(ROW, str(row + 1)), styles.get(j), value)

    def _settings(self, sheet: Any, rows: int) -> None:
        for j in range(len(self.example)):
            self._input(sheet, j, HEADER + 1, HEADER + rows, j)
        sheet.set_selection(HEADER + 1, 0, HEADER + 1, 0)

    def _input(self, sheet: Any, j: int, first: int, last: int, column: int) -> None:
        """Cells in which to type factor j. The first holds the example."""
        listed = self.workings.lists.get(self.contents.space.names[j])
        style = self.style["level" if listed else "number"]
        for row in range(first, last + 1):
            sheet.write_blank(row, column, None, style)
        if listed:
            write_text(sheet, first, column, self._shown(j), style)
            sheet.data_validation(
                first, column, last, column, {"validate": "list", "source": f"={listed}", "show_error": False}
            )
        else:
            sheet.write_number(first, column, self._shown(j), style)

    def _shown(self, j: int) -> Any:
        return str(self.example[j]) if self.contents.space.axes.levels[j] else self.example[j]

    def _open(self, sheet: Any, column: int, hint: str) -> None:
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)
        sheet.set_row(0, 36)
        write_text(sheet, 0, column, self.contents.title, self.style["title"])
        write_text(sheet, 1, column, hint, self.style["hint"])

    def _colour(self, sheet: Any, first: int, last: int, column: int, good: str) -> None:
        cell = xl_rowcol_to_cell(first, column)
        tests = {
            "good": f'{cell}="{good}"',
            "doubt": f'LEFT({cell},{len(OUTSIDE)})="{OUTSIDE}"',
            "bad": f'{cell}<>""',
        }
        for name, test in tests.items():
            rule = {"type": "formula", "criteria": test, "format": self.style[name], "stop_if_true": True}
            sheet.conditional_format(first, column, last, column, rule)


def _width(texts: Sequence[str], least: int) -> int:
    return min(max([least, *(len(text) + 5 for text in texts)]), 44)


def _digits(output: Output) -> str:
    """Five significant digits of the response's variation."""
    values = output.model.left_out.mean
    values = values[np.isfinite(values)]
    if not len(values) or not np.ptp(values):
        return "General"
    offset = max(math.log10(np.abs(values).max() / np.ptp(values)), 0)
    return number_format(np.abs(values).tolist(), min(5 + round(offset), 15))
