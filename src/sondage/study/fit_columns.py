"""Giving the columns of a table their parts in a study: response, factor or noise."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.expression import parse
from sondage.expression.formula import parameters
from sondage.models.repeats import pool_repeats
from sondage.space.values import choice
from sondage.study.definition import RESERVED
from sondage.study.ledger import log
from sondage.study.response import MODELS
from sondage.tables import Column, Table
from sondage.tables.names import fold
from sondage.words import quoted


@dataclass
class Columns:
    """A table, and the columns of it that have been given a part in the study."""

    table: Table
    chosen: dict[str, Column] = field(default_factory=dict)  # by the study's name for them
    used: list[Column] = field(default_factory=list)  # in the chosen ones, or as repeated readings

    def spare(self) -> list[Column]:
        return [column for column in self.table.columns if column not in self.used]

    def take(self, name: str, headers: Sequence[str]) -> None:
        columns = list(self.table.match(dict.fromkeys(headers), required=headers).values())
        self.used += columns
        if len(columns) == 1:
            self.chosen[name] = columns[0]
            return
        unit = next((column.unit for column in columns if column.unit), None)
        self.table.match(dict.fromkeys(headers, unit))  # refuses readings in different units
        readings = np.column_stack([self.table.results(column, unit)[0] for column in columns])
        mean, sd = pool_repeats(readings)
        self.chosen |= {name: _column(name, mean, unit), f"{name}_sd": _column(f"{name}_sd", sd, unit)}
        single = np.nanmax(sd * np.sqrt(np.isfinite(readings).sum(axis=1)))
        log.warning(
            f"{name} is the mean of {quoted(headers)}. One reading has an sd of {single:.3g}, so the mean of "
            f"{len(columns)} has {single / np.sqrt(len(columns)):.3g}."
        )

    def noise(self, name: str, value: float | str) -> float | str | None:
        """The sd to declare for a name; None if it is a column, which is then taken."""
        if f"{name}_sd" in self.chosen:
            raise SondageError(f"The repeated readings of {name!r} give its noise already. Leave out its sd.")
        if not isinstance(value, str) or (
            value.strip().endswith("%") and not self.table.match({value: None})
        ):
            return value
        with suppress(ValueError):
            return float(value)
        self.take(f"{name}_sd", [value])
        return None

    def has_sd(self, name: str) -> bool:
        return f"{name}_sd" in self.chosen or bool(self.table.match({f"{name}_sd": None}))

    def likely_factors(self, model: str) -> list[str]:
        """Take the columns that a formula names or, for a network, all that could be settings."""
        headers = {fold(column.name) for column in self.table.columns} | set(map(fold, self.chosen))
        uncertainties = {fold(f"{header}_sd") for header in headers}
        spare = [
            c for c in self.spare() if c.header and fold(c.name) not in {*RESERVED, "notes", *uncertainties}
        ]
        if model in MODELS:
            short = [column.name for column in spare]
            found = {
                c.name if short.count(c.name) == 1 else c.header: c for c in spare if self._could_be_set(c)
            }
        else:
            options = {name: column for column in spare for name in (column.name, column.header)}
            formula = parse(model, options)
            found = {name: options[name] for name in formula.names if name in options}
            if not found and model.isidentifier():
                choice("The model, unless it is a formula,", model, MODELS)
            if not found:
                parameters(formula, options)
                raise SondageError(f"The formula uses none of the columns, which are {quoted(options)}.")
        if not found:
            raise SondageError(
                f"{self.table.name} has no other column that could be a factor. Name one with --factor."
            )
        self.chosen |= found
        self.used += found.values()
        if model in MODELS and len(spare) > 1:
            log.warning(f"The factors are {quoted(found, 40)}. To choose others, use --factor.")
        return list(found)

    def _could_be_set(self, column: Column) -> bool:
        """Empty columns, and texts that mostly occur once, such as dates and sample names, are no factors."""
        texts = [text.casefold() for text in self.table.texts(column) if text]
        return bool(texts) and (self.table.is_numeric(column) or 2 * len(set(texts)) <= len(texts))

    def unit(self, name: str) -> str | None:
        column = self.chosen[name]
        return column.unit_below if fold(column.header) == fold(name) else column.unit

    def factor(self, name: str) -> dict[str, Any]:
        """The keys of a factor that just spans its column."""
        column = self.chosen[name]
        if self.table.is_numeric(column):
            values = self.table.numbers(column, blank=True)
            ends = np.nanmin(values), np.nanmax(values)
            low, high = (int(end) if end % 1 == 0 and abs(end) < 1e15 else end for end in ends)
            return {"low": low, "high": high, "unit": self.unit(name)}
        texts = dict.fromkeys(filter(None, self.table.texts(column)))
        levels = {text.casefold(): text for text in reversed(texts)}
        for text in texts.keys() - set(levels.values()):
            log.warning(f"In '{column.header}', '{text}' was taken as '{levels[text.casefold()]}'.")
        if not levels:
            raise SondageError(f"{self.table.name}: the column '{column.header}' is empty. Leave it out.")
        return {"levels": sorted(levels.values())}

    def renamed(self) -> Table:
        """The table under the study's names. Its other columns are kept, but not as run numbers."""
        own = [
            replace(column, header=name, unit_below=self.unit(name)) for name, column in self.chosen.items()
        ]
        taken = {*map(fold, self.chosen), "run", "runnumber", "runno", "runno.", "run#"}
        others = [
            replace(column, header=f"original {column.header}") if fold(column.name) in taken else column
            for column in self.table.columns
            if column not in self.chosen.values()
        ]
        return replace(self.table, columns=own + others, study_id=None)


def _column(header: str, values: Array, unit: str | None) -> Column:
    return Column(header, ["" if np.isnan(value) else value for value in values.tolist()], unit)
