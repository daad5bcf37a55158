"""Runs as they are stored, and the same runs in the names and units of today's definition.

A stored value is never translated in place. A run holds the values written under its own version of the
definition, and `later` holds those written under later ones.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sondage.errors import SondageError
from sondage.study.definition import Definition
from sondage.study.edits import Edits
from sondage.study.runs import Cell, Run, Value, numbered

_FIELDS = ("settings", "planned", "results", "failed", "sd", "forecast")
_MEANING = ("unit", "was", "from_unit", "earlier_value", "renamed", "known", "log")


def check_edit(edits: Edits, runs: Sequence[Run]) -> list[str]:
    """Refuse a new definition that leaves stored values in doubt. Returns remarks."""
    if _unchanged_since(edits) < len(edits.versions) - 1:
        return []
    ended = [run for run in runs if run.finished]
    pending = [run for run in runs if not run.finished and run.waiting != "cancelled"]
    remarks = edits.check(_measured(edits, ended))
    if doubt := _doubt(edits, pending):
        concerned = [run for run in pending if _doubt(edits, [run])] or pending
        some = f"DIR {concerned[0].number}" + (" ..." if len(concerned) > 1 else "")
        which = "--all" if len(concerned) == len(pending) else some
        raise SondageError(
            f"{doubt} This only concerns {numbered(run.number for run in concerned)}, not measured yet, so "
            f"you may cancel {'them' if len(concerned) > 1 else 'it'} instead: `sondage cancel {which}`."
        )
    return remarks


def _doubt(edits: Edits, runs: Sequence[Run]) -> SondageError | None:
    try:
        edits.check(_measured(edits, runs))
    except SondageError as error:
        return error
    return None


def carried(edits: Edits, runs: Sequence[Run]) -> tuple[Run, ...]:
    """The runs under today's definition. A cancelled run may lack the values that no longer make sense."""
    now, since, earlier_values = len(edits.versions) - 1, _unchanged_since(edits), edits.earlier_values

    def today(run: Run) -> Run:
        if run.version == now:
            return run
        plain = run.version >= since and not run.later
        return replace(run if plain else _translated(edits, earlier_values, run), version=now, later=())

    return tuple(map(today, runs))


def _unchanged_since(edits: Edits) -> int:
    """The first version whose values still mean the same. Most edits only move a range or a target."""

    def meaning(version: Definition) -> list[Any]:
        return [
            {name: [getattr(quantity, key, None) for key in _MEANING] for name, quantity in section.items()}
            for section in (version.factors, version.responses)
        ]

    today = meaning(edits.current)
    return max((at + 1 for at, version in enumerate(edits.versions) if meaning(version) != today), default=0)


def _translated(edits: Edits, earlier_values: dict[str, Value], stored: Run) -> Run:
    cells = _standing(edits, stored)
    fields: dict[str, Any] = {field: {} for field in _FIELDS}
    for (field, new), (version, _, name, value) in cells.items():
        with suppress(SondageError):
            if field == "sd":
                measured = cells.get(("settings", new)) or cells.get(("results", new))
                value = edits.carry_sd(version, name, measured[3] if measured else 1.0, value)
            elif field == "forecast":
                value = _value(edits, version, name, value[0]), edits.carry_sd(version, name, *value)
            elif field != "failed":
                value = _value(edits, version, name, value)
            fields[field][new] = value
    unset = {name: value for name, value in earlier_values.items() if ("settings", name) not in cells}
    fields |= {"settings": unset | fields["settings"], "failed": frozenset(fields["failed"])}
    return replace(stored, **fields)


def rewritten(stored: Run, before: Run, after: Run) -> Run:
    """What to store when a run that reads as `before` under today's definition becomes `after`."""
    if stored.version == after.version:
        return after
    old, new = ({(field, name): value for _, field, name, value in _cells(run)} for run in (before, after))
    later = [(after.version, *key, new.get(key)) for key in old | new if old.get(key) != new.get(key)]
    kept = {field: getattr(stored, field) for field in (*_FIELDS, "version")}
    return replace(after, **kept, later=(*stored.later, *later))


def _cells(run: Run) -> Iterator[Cell]:
    for field in _FIELDS:
        values = dict.fromkeys(sorted(run.failed), True) if field == "failed" else getattr(run, field)
        yield from ((run.version, field, name, value) for name, value in values.items())
    yield from run.later


def _standing(edits: Edits, run: Run) -> dict[tuple[str, str], Cell]:
    """The latest cell for each field and present name."""
    latest = {(cell[1], new): cell for cell in _cells(run) if (new := edits.name(cell[0], cell[2]))}
    return {key: cell for key, cell in latest.items() if cell[3] is not None}


def _measured(edits: Edits, runs: Sequence[Run]) -> Iterator[tuple[int, str, Value]]:
    """The settings and results that stand, those of dropped factors and responses included."""
    for run in runs:
        standing = set(_standing(edits, run).values())
        for cell in _cells(run):
            version, field, name, value = cell
            counts = field in ("settings", "results") and value is not None
            if counts and (cell in standing or not edits.name(version, name)):
                yield version, name, value


def _value(edits: Edits, version: int, name: str, value: Value) -> Value:
    pair = edits.carry(version, name, value)
    assert pair, "a dropped name has no standing cell"
    return pair[1]
