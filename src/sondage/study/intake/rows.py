"""Reading a table's rows in a study's terms: as runs, as settings to predict at, or as candidates."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.space import Factor
from sondage.study.definition import Definition
from sondage.study.intake.columns import find_columns, level_labels, read_for
from sondage.study.runs import Run, Value
from sondage.tables import FAILED, Column, Source, Table
from sondage.tables.names import fold
from sondage.tables.table import CellError
from sondage.tables.units import is_percent


def read_rows(definition: Definition, table: Table, found: Mapping[str, Column]) -> list[Run]:
    """Each row as a Run that holds what its cells say, and nothing more. No run number gives number 0."""
    factors = {name: factor for name, factor in definition.factors.items() if name in found}
    responses = {name: response for name, response in definition.responses.items() if name in found}
    values = {name: _read_factor(table, found[name], factor, blank=True) for name, factor in factors.items()}
    failed = {}
    for name, response in responses.items():
        values[name], failed[name] = table.results(found[name], response.unit)
    sds = {
        name: _read_sd(table, column, quantity.unit, values.get(name))
        for name, quantity in {**definition.factors, **definition.responses}.items()
        if (column := found.get(f"{name}_sd"))
    }
    n = len(table)
    columns = zip(
        _run_numbers(table, found.get("run")),
        _by_row({name: _as_values(factor, values[name]) for name, factor in factors.items()}, n),
        _by_row({name: values[name].tolist() for name in responses}, n),
        _by_row({name: np.where(marks, FAILED, "").tolist() for name, marks in failed.items()}, n),
        _by_row({name: sd.tolist() for name, sd in sds.items()}, n),
        _by_row(_extras(table, table.spare(found)), n),
        table.texts(found["note"]) if "note" in found else [""] * n,
        strict=True,
    )
    rows = [
        Run(number, settings, results=results, failed=frozenset(marks), sd=sd, extras=extras, note=note)
        for number, settings, results, marks, sd, extras, note in columns
    ]
    if "excluded" not in found or "excluded" in values:
        return rows
    reasons = table.texts(found["excluded"])
    return [replace(row, excluded=reason or None) for row, reason in zip(rows, reasons, strict=True)]


def read_settings(definition: Definition, table: Table) -> Array:
    """The table's settings as a matrix, with each level as its position. Other columns are passed over."""
    return _settings(definition, table, _factor_columns(definition, table))


def read_candidates(
    definition: Definition, source: Source
) -> tuple[dict[str, list[Value]], list[dict[str, Value]]]:
    """The candidates' settings by factor, and for each row its other columns, which travel to the sheet.

    Columns that a sheet has anyway stay behind: a response known beforehand is no measurement of this study.
    """
    table = read_for(definition, source)
    found = _factor_columns(definition, table)
    x = _settings(definition, table, found)
    settings = {
        name: _as_values(factor, x[:, j]) for j, (name, factor) in enumerate(definition.factors.items())
    }
    own = ["run", "state", "note", "extrapolated", *definition.responses]
    own += [f"{name}_{end}" for name in definition.responses for end in ("sd", "low", "high")]
    own += [f"{name}_sd" for name in definition.factors]
    taken = set(map(fold, own))
    labels = [c for c in table.spare(found) if not taken & {fold(c.name), fold(c.header)}]
    return settings, _by_row(_extras(table, labels), len(table))


def held_value(factor: Factor) -> Value | None:
    """The one value of a factor that is held fixed."""
    if factor.low != factor.high:
        return None
    return _as_values(factor, np.array([factor.low], float))[0]


def _factor_columns(definition: Definition, table: Table) -> dict[str, Column]:
    found = find_columns(definition, table)
    free = [name for name, factor in definition.factors.items() if held_value(factor) is None]
    table.require(free, found)
    table.require_rows()
    return {name: found[name] for name in definition.factors if name in found}


def _settings(definition: Definition, table: Table, found: Mapping[str, Column]) -> Array:
    x = np.empty((len(table), len(definition.factors)))
    for j, (name, factor) in enumerate(definition.factors.items()):
        x[:, j] = _read_factor(table, found[name], factor) if name in found else factor.low
    return x


def _read_factor(table: Table, column: Column, factor: Factor, blank: bool = False) -> Array:
    if labels := level_labels(factor):
        places = table.levels(column, list(labels), blank=blank)
        return np.array([*labels.values(), np.nan])[np.nan_to_num(places, nan=-1).astype(int)]
    values = table.numbers(column, factor.unit, blank=blank)
    if factor.log:
        way_out = "Correct it, or remove log = true from study.toml."
        table.refuse_any(
            values <= 0, column, f"{{cell}} is not above 0, and this factor is on a log scale. {way_out}"
        )
    return values


def _as_values(factor: Factor, column: Array) -> list[Value]:
    if labels := list(level_labels(factor)):
        return ["" if math.isnan(place) else labels[int(place)] for place in column.tolist()]
    return column.tolist()


def _read_sd(table: Table, column: Column, unit: str | None, values: Array | None) -> Array:
    if values is None and not is_percent(unit) and any(text.endswith("%") for text in table.texts(column)):
        raise SondageError(
            f"{table.name}, column '{column.header}': a percentage needs the value that it is a share of. "
            "Add that column."
        )
    sd = table.numbers(column, unit, blank=True, share_of=values)
    table.refuse_any(sd < 0, column, "a standard deviation cannot be negative. Write 0 for an exact value.")
    return sd


def _run_numbers(table: Table, column: Column | None) -> list[int]:
    if column is None:
        return [0] * len(table)
    way_out = "Write the number from the run sheet, or leave the cell blank for a new run."
    try:
        numbers = table.numbers(column, blank=True)
    except CellError as error:
        cause = error.problem.partition(". Write")[0].rstrip(".")
        raise table.error(error.position, column, f"{cause}. {way_out}") from None
    table.refuse_any((numbers < 1) | (numbers % 1 > 0), column, f"{{cell}} is not a run number. {way_out}")
    return [int(number) for number in np.nan_to_num(numbers).tolist()]


def _extras(table: Table, columns: Collection[Column]) -> dict[str, list[Value]]:
    extras: dict[str, list[Value]] = {}
    for column in columns:
        name = column.header
        while name in extras:
            name += "'"
        extras[name] = table.values(column)
    return extras


def _by_row(columns: Mapping[str, Iterable], n: int) -> list[dict]:
    """Columns as a dict for each row, with blanks and NaN left out."""
    rows: list[dict] = [{} for _ in range(n)]
    for name, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            if value == value and value != "":
                row[name] = value
    return rows
