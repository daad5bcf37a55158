"""Modelling an existing table: its columns become a definition, and its rows a study's runs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from sondage.errors import SondageError
from sondage.expression import parse
from sondage.expression.formula import parameters
from sondage.space.values import choice, hint
from sondage.study import folder
from sondage.study.fit_columns import Columns
from sondage.study.response import MODELS
from sondage.study.study import File, Study
from sondage.tables import Column, Source, Table, read_table
from sondage.words import quoted

Names = str | Iterable[str] | Mapping[str, str | Sequence[str]]


def fit(
    table: Source,
    response: Names,
    factors: Names | None = None,
    *,
    sd: Mapping[str, float | str] | None = None,
    error: str | Mapping[str, str] = "reading",
    model: str = "committee",
    start: Mapping[str, float] | None = None,
    criterion: str | None = None,
    log_factors: Iterable[str] = (),
    seed: int = 0,
    sheet: str | None = None,
    decimal: str | None = None,
    study: File | None = None,
) -> Study:
    """Model a table, and return it as a study, with `status()` and `predict()`. `study` is its folder.

    `response` and `factors` name columns; by default the factors are all the others, or those in the formula.
    A name may stand for repeated readings, as in {"J": ["J1", "J2", "J3"]} or "J=J1,J2,J3": their mean is
    used, and their scatter gives its noise. `sd` gives a name's noise as a number, a percentage or a column.
    `error` is "reading" or "setting", for all factors or for each.
    """
    if study is not None:
        folder.check_free(study)
    responses, given, sd = _specs(response), _specs(factors or ()), dict(sd or {})
    wanted = [name for spec in (responses, given) for key, names in spec.items() for name in (key, *names)]
    columns = Columns(read_table(table, sheet=sheet, decimal=decimal, wanted=wanted))
    columns.table.require_rows()
    for name, headers in {**responses, **given}.items():
        if name in responses and name in given:
            raise SondageError(f"{name!r} cannot be both a response and a factor. Name it once.")
        columns.take(name, headers)
    for name in responses:
        if np.isnan(columns.table.results(columns.chosen[name])[0]).all():
            raise SondageError(
                f"{columns.table.name} has no number in the column '{name}'. Is it the right one?"
            )
    noise = {name: columns.noise(name, value) for name, value in sd.items()}
    names = list(given) or columns.likely_factors(model)
    if model not in MODELS:
        parameters(parse(model, names), names, [column.name for column in columns.spare()])

    errors = dict.fromkeys(names, error) if isinstance(error, str) else dict(error)
    logs = [log_factors] if isinstance(log_factors, str) else list(log_factors)
    _check_names("sd", sd, [*names, *responses])
    _check_names("error", errors, names)
    _check_names("log", logs, names)

    entries: dict[str, dict[str, Any]] = {}
    for name in names:
        kind = choice("error", errors.get(name, "reading"), ("reading", "setting"))
        entry = entries[name] = columns.factor(name) | {"sd": noise.get(name), "log": name in logs}
        if name in noise or columns.has_sd(name):
            entry["error"] = kind
    common = {"model": model, "start": start, "criterion": criterion}
    outputs = {name: {"unit": columns.unit(name), "sd": noise.get(name), **common} for name in responses}
    result = Study(entries, outputs, seed=seed)  # type: ignore[arg-type]
    result.record(columns.renamed())
    for name in responses:
        result.model(name)
    if study is not None:
        result.save(study)
    return result


def likely_factors(table: Table) -> dict[str, Column]:
    """The columns that `fit` would take as factors if none were a response, by the names it would give."""
    columns = Columns(table)
    with suppress(SondageError):
        columns.likely_factors(MODELS[0])
    return columns.chosen


def _check_names(option: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            advice = hint(name, known) or f" Choose among {quoted(known)}."
            raise SondageError(f"{option} is given for {name!r}, which is not in the model.{advice}")


def _specs(names: Names) -> dict[str, list[str]]:
    """The columns that stand for each name."""
    if isinstance(names, Mapping):
        return {
            name: [columns] if isinstance(columns, str) else list(columns) for name, columns in names.items()
        }
    specs = {}
    for text in map(str, [names] if isinstance(names, str) else names):
        name, _, columns = text.partition("=")
        if text.count("(") != name.count(")"):  # the sign is part of a header, as in "mass (n=3)"
            name, columns = text, ""
        specs[name.strip()] = [column.strip() for column in columns.split(",")] if columns else [name.strip()]
    return specs
