"""Finding a study's table in a file, and its columns in that table."""

from dataclasses import replace

from sondage.space import Categorical, Factor
from sondage.study.definition import Definition
from sondage.tables import Column, Source, Table, read_table
from sondage.tables.names import fold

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
    levels = {label for factor in definition.factors.values() for label in level_labels(factor)}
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
        spare = replace(table, columns=table.spare(found))
        if name not in found and (old := spare.match(dict.fromkeys(others, units[name]))):
            found[name] = next(iter(old.values()))
    if "state" in found:  # a listing of runs, whose further columns report on them and are no labels
        reports = ["excluded", "run batch", "run source", "run created", "run finished"]
        reports += [f"{name} {end}" for name in quantities for end in ("planned", "forecast", "forecast sd")]
        found |= {column.header: column for column in table.spare(found) if column.header in reports}
    for name in quantities:
        if name in found and fold(name) not in (fold(found[name].name), fold(found[name].header)):
            table.remark(f"The column '{found[name].header}' was read as '{name}'.")
    return found


def holds_predictions(definition: Definition, table: Table) -> bool:
    headers = {fold(column.name) for column in table.columns} - set(map(fold, vocabulary(definition)[0]))
    bands = ({fold(f"{name}_low"), fold(f"{name}_high")} for name in definition.responses)
    return "extrapolated" in headers or any(band <= headers for band in bands)


def level_labels(factor: Factor) -> dict[str, int]:
    """The position of each text that stands for a level."""
    if not isinstance(factor, Categorical) or factor.numeric:
        return {}
    labels = {str(level): at for at, level in enumerate(factor.known)}
    return labels | {
        old: labels[str(new)] for old, new in (factor.renamed or {}).items() if old not in labels
    }
