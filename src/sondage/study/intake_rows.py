"""Reading a table's rows in a study's terms: as runs, as settings to predict at, or as candidates."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.space import Categorical, Factor
from sondage.study.definition import Definition
from sondage.study.runs import Run, Value
from sondage.tables import Column, Source, Table, read_table
from sondage.tables.cells import show
from sondage.tables.names import fold
from sondage.tables.table import quoted
from sondage.tables.units import is_percent

_ALIASES = {"run": ("run number", "run no", "run no.", "run #"), "note": ("notes",)}


def read_for(
    definition: Definition,
    source: Source,
    *,
    name: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a table that should hold this study's columns."""
    wanted, levels = vocabulary(definition)
    return read_table(source, name=name, sheet=sheet, decimal=decimal, wanted=wanted, levels=levels)


def vocabulary(definition: Definition) -> tuple[list[str], set[str]]:
    """The study's column names, and its levels."""
    levels = {label for factor in definition.factors.values() for label in _labels(factor)}
    return ["run", *definition.factors, *definition.responses], levels


def find_columns(definition: Definition, table: Table) -> dict[str, Column]:
    """The table's column for each name that the study knows. A sheet older than a rename is understood."""
    quantities = {**definition.factors, **definition.responses}
    units = {name: quantity.unit for name, quantity in quantities.items()}
    units |= {f"{name}_sd": units[name] for name, q in quantities.items() if getattr(q, "numeric", True)}
    units |= {"run": None, "state": None, "note": None}
    found = table.match(units)
    aliases = {name: (quantity.was,) for name, quantity in quantities.items() if quantity.was}
    aliases |= {f"{name}_sd": (f"{was}_sd",) for name, (was,) in aliases.items() if f"{name}_sd" in units}
    for name, others in {**aliases, **_ALIASES}.items():
        spare = replace(table, columns=spare_columns(table, found))
        if name not in found and (old := spare.match(dict.fromkeys(others, units[name]))):
            found[name] = next(iter(old.values()))
    if "state" in found:  # a listing of runs, whose further columns report on them and are no labels
        reports = ["excluded", "run batch", "run source", "run created", "run finished"]
        reports += [f"{name} {end}" for name in quantities for end in ("planned", "forecast", "forecast sd")]
        found |= {column.header: column for column in spare_columns(table, found) if column.header in reports}
    for name in quantities:
        if name in found and fold(found[name].name) != fold(name) and fold(found[name].header) != fold(name):
            table.remark(f"The column '{found[name].header}' was read as '{name}'.")
    return found


def spare_columns(table: Table, found: Mapping[str, Column]) -> list[Column]:
    return [column for column in table.columns if column not in found.values()]


def holds_predictions(definition: Definition, table: Table) -> bool:
    headers = {fold(column.name) for column in table.columns} - set(map(fold, vocabulary(definition)[0]))
    bands = ({fold(f"{name}_low"), fold(f"{name}_high")} for name in definition.responses)
    return "extrapolated" in headers or any(band <= headers for band in bands)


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
        _by_row({name: [mark or "" for mark in marks.tolist()] for name, marks in failed.items()}, n),
        _by_row({name: sd.tolist() for name, sd in sds.items()}, n),
        _by_row(_extras(table, spare_columns(table, found)), n),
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
    labels = [c for c in spare_columns(table, found) if not taken & {fold(c.name), fold(c.header)}]
    return settings, _by_row(_extras(table, labels), len(table))


def held_value(factor: Factor) -> Value | None:
    """The one value of a factor that is held fixed."""
    if factor.low != factor.high:
        return None
    return _as_values(factor, np.array([factor.low], float))[0]


def require_rows(table: Table) -> None:
    if not len(table):
        raise SondageError(f"{table.name} has no rows under its header. Add some, and save the file.")


def _factor_columns(definition: Definition, table: Table) -> dict[str, Column]:
    found = find_columns(definition, table)
    free = [name for name, factor in definition.factors.items() if held_value(factor) is None]
    table.require(free, found)
    require_rows(table)
    return {name: found[name] for name in definition.factors if name in found}


def _settings(definition: Definition, table: Table, found: Mapping[str, Column]) -> Array:
    return np.column_stack(
        [
            _read_factor(table, found[name], factor)
            if name in found
            else np.full(len(table), float(factor.low))
            for name, factor in definition.factors.items()
        ]
    )


def _labels(factor: Factor) -> dict[str, int]:
    """The position of each text that stands for a level."""
    if not isinstance(factor, Categorical) or factor.numeric:
        return {}
    labels = {str(level): at for at, level in enumerate(factor.known)}
    return labels | {
        old: labels[str(new)] for old, new in (factor.renamed or {}).items() if old not in labels
    }


def _read_factor(table: Table, column: Column, factor: Factor, blank: bool = False) -> Array:
    if labels := _labels(factor):
        places = table.levels(column, list(labels), blank=blank)
        return np.array([*labels.values(), np.nan])[np.nan_to_num(places, nan=-1).astype(int)]
    values = table.numbers(column, factor.unit, blank=blank)
    for i in np.flatnonzero((values <= 0) & factor.log)[:1]:
        raise table.error(
            int(i),
            column,
            f"{show(values[i])} is not above 0, and this factor is on a log scale. Correct it, or remove "
            "log = true from study.toml.",
        )
    return values


def _as_values(factor: Factor, column: Array) -> list[Value]:
    if labels := list(_labels(factor)):
        return ["" if math.isnan(place) else labels[int(place)] for place in column.tolist()]
    return column.tolist()


def _read_sd(table: Table, column: Column, unit: str | None, values: Array | None) -> Array:
    if values is None and not is_percent(unit) and any(text.endswith("%") for text in table.texts(column)):
        raise SondageError(
            f"{table.name}, column '{column.header}': a percentage needs the value that it is a share of. "
            "Add that column."
        )
    sd = table.numbers(column, unit, blank=True, share_of=values)
    for i in np.flatnonzero(sd < 0)[:1]:
        raise table.error(
            int(i), column, "a standard deviation cannot be negative. Write 0 for an exact value."
        )
    return sd


def _run_numbers(table: Table, column: Column | None) -> list[int]:
    if column is None:
        return [0] * len(table)
    way_out = "Write the number from the run sheet, or leave the cell blank for a new run."
    try:
        numbers = table.numbers(column, blank=True)
    except SondageError as error:
        raise SondageError(f"{str(error).partition('. Write')[0].rstrip('.')}. {way_out}") from None
    for i in np.flatnonzero((numbers < 1) | (numbers % 1 > 0))[:1]:
        raise table.error(int(i), column, f"{show(numbers[i])} is not a run number. {way_out}")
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


def describe_spare(table: Table, found: Mapping[str, Column]) -> list[str]:
    spare = [column.header for column in spare_columns(table, found)]
    return [f"Stored, but not used in the model: {quoted(spare)}."] if spare else []
