"""Runs as rows of text, and the grid that shows them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nicegui import ui

from sondage.study.definition import Definition
from sondage.study.frames import runs_frame
from sondage.study.runs import Run
from sondage.tables import Column, Table
from sondage.tables.cells import clean, show
from sondage.tables.read import frame_cells
from sondage.words import titled

Drafts = Mapping[str, Mapping[str, str]]  # what was typed, by the keys of its row and its column
GRID = "The grid"  # as messages call it
MARK = "="  # leads a column's key, since a JavaScript object answers to names such as "constructor"


def texts(definition: Definition, runs: Sequence[Run]) -> list[dict[str, str]]:
    """Each run's cells by column, as `Study.runs` has them."""
    frame = runs_frame(definition, runs, words=True, details=False)
    columns = [[cell_text(cell) for cell in frame_cells(values)] for _, values in frame.items()]
    return [dict(zip(frame.columns, cells, strict=True)) for cells in zip(*columns, strict=True)]


def cell_text(cell: object) -> str:
    return "" if cell is None else show(float(f"{cell:.15g}") if isinstance(cell, float) else cell)


def label(definition: Definition, name: str) -> str:
    quantity = definition.factors.get(name) or definition.responses.get(name)
    return titled(name, quantity.unit if quantity else None)


def levels(definition: Definition, name: str) -> list[str] | None:
    factor = definition.factors.get(name)
    return None if factor is None or factor.numeric else [str(each) for each in getattr(factor, "levels", ())]


def as_table(definition: Definition, drafts: Drafts) -> Table:
    """Only what was typed is handed in, so that nothing stale can overwrite another's change."""
    typed = dict.fromkeys(key.removeprefix(MARK) for draft in drafts.values() for key in draft)
    columns = [
        Column(name, [clean(draft.get(MARK + name, "")) for draft in drafts.values()])
        for name in dict.fromkeys([*definition.factors, *definition.responses, *typed])
    ]
    numbers = Column("run", [key * key.isdigit() for key in drafts])
    return Table(GRID, [numbers, *columns], list(drafts))


class Grid(ui.element, component="grid.js"):
    """It emits "open" with a row's key and, if `editable`, "drafts", "submit" and a pasted "table"."""

    def __init__(self, *, editable: bool) -> None:
        super().__init__()
        self.props.update({"editable": editable, "columns": [], "rows": []})

    def show(self, definition: Definition, runs: Sequence[Run], doubtful: Collection[int] = ()) -> None:
        rows, quantities = texts(definition, runs), {**definition.factors, **definition.responses}
        kinds = dict.fromkeys(definition.factors, "setting") | dict.fromkeys(definition.responses, "result")
        names = [name for name in (rows[0] if rows else quantities) if name != "run"]
        if self.props["editable"]:
            labels = [name for name in names if name not in (*kinds, "state", "note")]
            names = [*definition.factors, *labels, *definition.responses, "note"]
        columns = [
            {
                "key": MARK + name,
                "name": name,
                "unit": quantities[name].unit if name in quantities else None,
                "kind": kinds.get(name, "note" if name == "note" else "label"),
                "levels": levels(definition, name),
            }
            for name in names
        ]
        listed = [_row(run, cells, run.number in doubtful) for run, cells in zip(runs, rows, strict=True)]
        self.props.update({"columns": columns, "rows": listed})


def _row(run: Run, cells: dict[str, str], doubtful: bool) -> dict[str, Any]:
    kind = "excluded" if run.excluded is not None else "doubtful" if doubtful else run.state
    cells["state"] += f", {kind}" * (kind != run.state)
    return {
        "key": str(run.number),
        "kind": kind,
        "cells": {MARK + name: cell for name, cell in cells.items()},
    }
