"""The formulas that turn one row of settings into predictions, and the sheet of numbers that they read.

A row holds the settings, the predictions and a verdict. To their right, hidden, come: whether the row is
ready, the settings as numbers, the checks, and the steps of the arithmetic. No formula holds a user's text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from sondage.errors import SondageError
from sondage.export.contents import Contents, held, levels, printable
from sondage.export.operations import EXCEL_ON_COLUMNS
from sondage.export.spelling import Speller
from sondage.export.trace import Node, Value, evaluate
from sondage.space import Factor

NUMBERS = "Model"  # the sheet's name
HEADER = 3  # the row of headings, from 0
ROW = "@"  # stands for a formula's own row number
INSIDE, OUTSIDE, UNDEFINED = "Inside the valid region", "Extrapolated: ", "undefined"
_COLUMNS = 16_384  # of a worksheet


@dataclass
class Column:
    formula: str
    value: Any  # at the example. Previews show stored values, and LibreOffice trusts them
    heading: str = ""
    idle: Any = ""  # its value in an empty row


class _Excel(Speller):
    language, infinity, undefined = "excel", "NA()", "NA()"
    longest: float = 240  # well within Excel's 64 nested calls

    def number(self, value: float) -> str:
        return super().number(value).removesuffix(".0").upper()


class _Shape(_Excel):
    """A shape as one formula on a whole column of squared distances."""

    shares, longest = False, np.inf

    def __init__(self, r2: str) -> None:
        self.r2 = r2

    def input(self, position: int) -> str:
        return self.r2

    def template(self, op: str) -> str:
        return EXCEL_ON_COLUMNS.get(op) or super().template(op)


class Workings(_Excel):
    def __init__(self, contents: Contents) -> None:
        factors, checks = contents.space.factors, contents.checks
        self.numbers: list[Sequence[Any]] = [["The model's numbers, which the other sheets read"]]
        self.lists: dict[str, str] = {}  # where each factor's levels stand on it
        self.first_response = d = len(factors)
        self.verdict = d + len(contents.outputs)
        self.first_check = self.verdict + 2 + 2 * d
        self._ready, self._first_x = _cell(self.verdict + 1), self.verdict + 2
        self._next = self.first_check + len(checks)
        self._steps: dict[int, Column] = {}

        outputs = [*contents.predictions, *(check for _, check in checks)]
        self._at_example = evaluate(outputs, contents.example)
        xs = [
            Column(self._setting(name, factor, _cell(j)), x, name, x if held(factor) else "")
            for j, ((name, factor), x) in enumerate(
                zip(factors.items(), contents.example[0].tolist(), strict=True)
            )
        ]
        usable = [
            Column(f"1*ISNUMBER({self.input(j)})", 1, printable(_wanted(name, factor)), int(held(factor)))
            for j, (name, factor) in enumerate(factors.items())
        ]
        texts, count = self.spell(outputs), len(contents.outputs)
        responses = [
            self._guarded(f'IFERROR({text},"{UNDEFINED}")', value)
            for text, value in zip(texts[:count], contents.predictions, strict=True)
        ]
        met = [
            self._guarded(text, check, OUTSIDE + words)
            for text, (words, check) in zip(texts[count:], checks, strict=True)
        ]
        ready = Column(f"(COUNT({_cells(self._first_x, d)})={d})*(COUNTA({_cells(0, d)})>0)", 1, "ready", 0)
        row = [*responses, self._verdict(d, len(checks)), ready, *xs, *usable, *met, *self._steps.values()]
        self.columns = dict(enumerate(row, d))

    def input(self, position: int) -> str:
        return _cell(self._first_x + position)

    def keep(self, text: str, value: Value) -> str:
        if self._next >= _COLUMNS:
            raise SondageError(
                f"This model needs more than the {_COLUMNS:,} columns of a worksheet. "
                "Export fewer responses at a time, or export it as Python or C."
            )
        self._steps[self._next] = self._guarded(text, value)
        self._next += 1
        return _cell(self._next - 1)

    def bumps(self, node: Node, features: Sequence[str]) -> str:
        bumps, d = node.data, len(features)
        for text, value in zip(features, node.args, strict=True):
            self.keep(text, value)
        self.numbers += [[], ["weight", "scale", f"centres ({bumps.name})"], *bumps.table.tolist()]
        top, n = len(self.numbers) - len(bumps.weights), len(bumps.weights)
        r2 = f"(({_block(top, 2, n, d)}-{_cells(self._next - d, d)})^2)"
        if d > 1:
            self.numbers += [["ones, to add up columns"], *[[1]] * d]
            r2 = f"MMULT({r2},{_block(len(self.numbers) - d, 0, d, 1)})"
        if (bumps.scales != 1).any():
            r2 = f"({_block(top, 1, n, 1)}*{r2})"
        return self.keep(f"SUMPRODUCT({_block(top, 0, n, 1)}*({_Shape(r2).spell([bumps.shape])[0]}))", node)

    def _guarded(self, text: str, value: Value, heading: str = "") -> Column:
        number = float(self._at_example(value)[0])
        return Column(f'IF({self._ready}=1,{text},"")', number if np.isfinite(number) else UNDEFINED, heading)

    def _setting(self, name: str, factor: Factor, cell: str) -> str:
        """The number that a typed setting stands for, or nothing."""
        if labels := levels(factor):
            self.numbers += [[], [name, "position"], *([label, at] for at, label in enumerate(labels))]
            top, n = len(self.numbers) - len(labels), len(labels)
            self.lists[name], text = (listed := _block(top, 0, n, 1)), '""'
            # MATCH would take * and ? as wildcards, and could not tell Co from CO.
            for same in (f"EXACT(LOWER(TRIM({listed})),LOWER(TRIM({cell})))", f"EXACT({listed},{cell})"):
                text = f"IF(SUMPRODUCT(1*{same})=1,SUMPRODUCT({same}*{_block(top, 1, n, 1)}),{text})"
        else:
            number = f'IF({cell}>0,{cell},"")' if factor.log else cell
            text = f'IF(ISNUMBER({cell}),{number},"")'
        return f'IF({cell}="",{self.number(factor.scale.low)},{text})' if held(factor) else text

    def _verdict(self, d: int, checks: int) -> Column:
        """The heading of the first check that fails."""
        flags = _cells(self.first_check - d, d + checks)
        failed = f'IFERROR(INDEX({flags.replace(ROW, f"${HEADER + 1}")},MATCH(0,{flags},0)),"{INSIDE}")'
        alone = "Copy a whole row here, by its number"
        return Column(f'IF(COUNTA({_cells(0, d)})=0,"",IF({self._ready}="","{alone}",{failed}))', INSIDE)


def _wanted(name: str, factor: Factor) -> str:
    return f"Needs {'a known level' if levels(factor) else 'a number' + ' above 0' * factor.log} for {name}"


def _cell(column: int) -> str:
    return f"${xl_col_to_name(column)}{ROW}"


def _cells(first: int, count: int) -> str:
    return f"{_cell(first)}:{_cell(first + count - 1)}" if count > 1 else _cell(first)


def _block(top: int, left: int, rows: int, columns: int) -> str:
    return f"{NUMBERS}!{xl_range_abs(top, left, top + rows - 1, left + columns - 1)}"
