"""A study as `sondage.insight` sees it, and that package's answers as tables."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sondage.axes import Array
from sondage.design.failures import promising
from sondage.errors import SondageError
from sondage.insight.inverse import invert
from sondage.insight.optimum import Wish, optimize
from sondage.insight.sensitivity import sensitivity
from sondage.insight.subject import Subject, Surface
from sondage.space.values import amount, amount_at
from sondage.study.fitted import Fitted
from sondage.study.frames import prediction_frame
from sondage.study.ledger import Snapshot, log
from sondage.study.modelling import Models
from sondage.study.planning import situation
from sondage.study.verdict import forecasts_of
from sondage.tables import Table
from sondage.threads import one_thread

REMARKS = 8  # on the readings of one table; its columns say the rest
STATES = {"done": ("done",), "pending": ("planned", "running"), "failed": ("failed",)}


@one_thread()
def subject_of(snapshot: Snapshot, models: Models) -> Subject:
    fits, unmodelled = models.attempt(snapshot)
    surfaces = {name: _surface(snapshot, fitted) for name, fitted in fits.items()}
    definition, now = snapshot.definition, situation(snapshot)
    units = {name: each.unit for name, each in {**definition.factors, **definition.responses}.items()}
    runs = {}
    for kind, states in STATES.items():
        numbers = np.array([run.number for run in snapshot.usable(*states)], np.intp)
        runs[kind] = numbers, snapshot.settings(*states)
    return Subject(now.space, units, surfaces, unmodelled, runs, partial(promising, now), definition.seed)


def _surface(snapshot: Snapshot, fitted: Fitted) -> Surface:
    observed, runs = fitted.observed, fitted.observed.runs
    numbers, batches, finished = (
        np.array([getattr(run, key) for run in runs]) for key in ("number", "batch", "finished")
    )
    made = {run.batch: run.created for run in runs if observed.name in run.forecast}
    known = {batch: ((batches < batch) & (finished <= time)).sum() for batch, time in made.items()}
    return Surface(
        observed.name,
        fitted.model,
        observed.data,
        fitted.predict,
        (observed.response.low, observed.response.high),
        fitted.input_sd,
        fitted.output_sd,
        numbers,
        np.lexsort((numbers, finished)),
        forecasts_of(snapshot, fitted)[:, 0],
        np.array([known.get(batch, 0) for batch in batches], np.intp),
    )


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


@one_thread()
def sensitivity_frame(subject: Subject, response: str | None) -> pd.DataFrame:
    surface = subject.surface(response)
    log.info("Working out what matters to %s", surface.name)
    found = sensitivity(subject, surface)
    columns = {key: getattr(found, key) for key in ("first", "first_sd", "total", "total_sd")}
    frame = pd.DataFrame(columns, pd.Index(found.factors, name="factor")).loc[found.ranking]
    frame.attrs["method"] = found.method
    return frame


@one_thread()
def optimum_frame(snapshot: Snapshot, subject: Subject, wish: Wish) -> tuple[pd.DataFrame, list[str]]:
    log.info("Searching the region")
    found = optimize(subject, wish)
    predictions = {name: each.predict(found.x) for name, each in subject.surfaces.items()}
    frame = prediction_frame(predictions, np.ones(len(found.x), bool)).drop(columns="extrapolated")
    for name, sd in found.transmitted.items():
        frame.insert(frame.columns.get_loc(f"{name}_high") + 1, f"{name}_transmitted_sd", sd)
    settings = pd.DataFrame(subject.space.decode(found.x))
    if subject.space.candidates is not None:
        labels = [snapshot.scope.stock[1][row] for row in subject.space.candidate_rows(found.x)]
        settings = settings.join(pd.DataFrame(labels).drop(columns=frame.columns, errors="ignore"))
    return settings.join(frame), found.remarks


@one_thread()
def inverse_frame(
    subject: Subject,
    readings: Any,
    sd: Any,
    response: str | None,
    factor: str | None,
    hold: Mapping[str, Any] | None,
) -> tuple[pd.DataFrame, list[str]]:
    if isinstance(readings, Table) and response is None:
        present = readings.match({name: subject.units[name] for name in subject.surfaces})
        response = next(iter(present)) if len(present) == 1 else None
    surface = subject.surface(response)
    name, unit, own = surface.name, subject.units[surface.name], None
    if isinstance(table := readings, Table):
        columns = table.match({name: unit, f"{name}_sd": unit}, required=[name])
        readings = table.numbers(columns[name], unit)
        if f"{name}_sd" in columns:
            own = table.numbers(columns[f"{name}_sd"], unit, blank=True, share_of=readings)
    values = _numbers("A reading", readings)
    if not len(values) or not np.isfinite(values).all():
        raise SondageError("Give at least one reading, and no blank or infinite one.")
    noise = _numbers("sd", sd) if np.ndim(sd) else amount_at(sd if sd is None else amount("sd", sd), values)
    if len(noise) != len(values):
        raise SondageError(
            f"There are {len(values)} readings and {len(noise)} sd. Give one sd, or one for each."
        )
    noise = noise if own is None else np.where(np.isnan(own), noise, own)
    if (noise < 0).any() or np.isinf(noise).any():
        raise SondageError("A reading's sd must be a finite number, 0 or more.")
    given = dict(hold or {})
    beside = (
        _beside(subject, table, name, {*given, factor})
        if isinstance(table, Table)
        else pd.DataFrame(index=range(len(values)))
    )
    held = [column for column in beside if column in subject.space.names]
    parts, remarks = [], []
    for _, group in beside.groupby(held) if held else [(None, beside)]:
        rows, settings = group.index.to_numpy(), {column: group[column].iloc[0] for column in held}
        found = invert(subject, surface, values[rows], noise[rows], factor, given | settings)
        ends = zip(("", "_sd", "_low", "_high"), (found.value, found.sd, found.low, found.high), strict=True)
        answer = {name: values[rows][found.reading], f"{name}_sd": found.reading_sd}
        answer |= {found.factor + end: column for end, column in ends}
        parts.append(
            pd.DataFrame(
                answer | {"solutions": found.number, "extrapolated": found.extrapolated}, rows[found.reading]
            )
        )
        remarks += found.remarks
    frame = pd.concat(parts).sort_index(kind="stable")
    return frame.join(beside.drop(columns=frame.columns, errors="ignore")), remarks[:REMARKS]


def _beside(subject: Subject, table: Table, response: str, settled: Collection[str | None]) -> pd.DataFrame:
    """A table's other columns: the known factors of each reading, and labels such as a sample's name."""
    factors = subject.space.factors
    known = table.match(
        {name: subject.units[name] for name in (*factors, response)} | {f"{response}_sd": None}
    )
    columns = {
        column.header: table.values(column)
        for column in table.columns
        if column.header and column not in known.values() and column.header not in factors
    }
    for name, factor in factors.items():
        if (
            name in known
            and name not in settled
            and len(subject.varied) > 1
            and any(table.texts(known[name]))
        ):
            columns[name] = (
                table.numbers(known[name], factor.unit).tolist()
                if factor.numeric
                else list(table.texts(known[name]))
            )
    return pd.DataFrame(columns, range(len(table.rows)))


def _numbers(what: str, given: Any) -> Array:
    try:
        return np.asarray(given, float).ravel()
    except (TypeError, ValueError) as error:
        raise SondageError(f"{what} must be a number: {error}.") from None
