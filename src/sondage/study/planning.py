"""Choosing the next runs, and entering them in the study."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sondage import limits
from sondage.axes import Array
from sondage.design import strategy
from sondage.design.options import Options
from sondage.design.situation import Guess, Situation
from sondage.errors import SondageError
from sondage.expression.formula import parameters
from sondage.models.formula.network import Formula
from sondage.space import points
from sondage.space.values import is_number
from sondage.study.definition import Response
from sondage.study.fitted import Fitted
from sondage.study.intake import read_settings
from sondage.study.ledger import Ledger, Snapshot, log
from sondage.study.modelling import Models
from sondage.study.observations import observations
from sondage.study.runs import Change, Run, Value
from sondage.tables import Table
from sondage.threads import one_thread
from sondage.words import counted, listing

USUAL = 5  # runs planned at once, after the first design, when no number is asked for
MAXIMA = 20  # the same for "qbc", where it is only a ceiling
SETTLED = (
    "The committee's disagreement has settled, so it asks for no more runs. "
    "To go on, set the option stop = false, or choose another strategy."
)


def suggest(ledger: Ledger, models: Models, n: int | None) -> Change:
    if n is not None and not (is_number(n) and 1 <= n <= limits.BATCH and n == int(n)):
        raise SondageError(f"Ask for a whole number of runs from 1 to {limits.BATCH:,}, not {n!r}.")

    def choose(snapshot: Snapshot) -> Change:
        name, wanted = snapshot.definition.strategy, usual_batch(snapshot) if n is None else int(n)
        fitted = models.available(snapshot)
        log.info("Choosing %s", counted(wanted, "run"))
        rng = np.random.default_rng([snapshot.definition.seed, len(snapshot.runs)])
        now = situation(snapshot, fitted.values(), rng)
        x, remarks = pick(snapshot, fitted, now, wanted)
        runs = planned_runs(snapshot, fitted, x[rng.permutation(len(x))], name)
        return Change(runs, remarks=remarks + _shortfall(name, now, len(x), wanted, asked=n is not None))

    return _enter(ledger, choose)


def situation(
    snapshot: Snapshot, fitted: Iterable[Fitted] = (), rng: np.random.Generator | None = None
) -> Situation:
    """The study as a strategy sees it. Without `rng`, random draws depend on the study's seed alone."""
    definition = snapshot.definition
    return Situation(
        snapshot.scope.space,
        tuple(each.goal for each in fitted),
        measured=snapshot.settings("done"),
        pending=snapshot.settings("planned", "running"),
        failed=snapshot.settings("failed"),
        exact=all(response.sd_at(1.0) == 0 for response in definition.responses.values()),
        rng=rng or np.random.default_rng(definition.seed),
        options=Options(**definition.options),
    )


@one_thread()
def pick(
    snapshot: Snapshot, fitted: Mapping[str, Fitted], now: Situation, n: int
) -> tuple[Array, tuple[str, ...]]:
    """Up to n runs by the study's strategy, and remarks."""
    name = snapshot.definition.strategy
    guesses, remarks = _guesses(snapshot, fitted) if name == "d-optimal" else ((), ())
    return strategy(name)(replace(now, guesses=guesses), n), remarks


def add(ledger: Ledger, models: Models, table: Table, note: str) -> Change:
    """Plan runs that the user chose."""

    def choose(snapshot: Snapshot) -> Change:
        x = read_settings(snapshot.definition, table)
        runs = planned_runs(snapshot, models.available(snapshot), x, "user")
        outside = [table.rows[int(i)] for i in np.flatnonzero(~snapshot.definition.space().contains(x))]
        remarks = [f"Planned, though outside the study's region: row {listing(outside)}."] if outside else []
        return Change(tuple(replace(run, note=note) for run in runs), remarks=(*table.remarks, *remarks))

    return _enter(ledger, choose)


def usual_batch(snapshot: Snapshot) -> int:
    definition = snapshot.definition
    if definition.strategy == "qbc" and len(snapshot.usable("done")) >= first_design(snapshot):
        return MAXIMA
    return max(USUAL, first_design(snapshot) - len(snapshot.usable("done", "planned", "running")))


def first_design(snapshot: Snapshot) -> int:
    """How many runs are chosen together, before any model."""
    definition = snapshot.definition
    first = 2 * sum(factor.scale.count > 1 for factor in definition.factors.values()) + 6
    if definition.strategy == "d-optimal":  # enough to fit every formula, and its noise
        formulas = filter(None, (each.formula(definition.factors) for each in definition.responses.values()))
        first = max([first, *(len(parameters(formula, definition.factors)) + 1 for formula in formulas)])
    return first


def _guesses(snapshot: Snapshot, fitted: Mapping[str, Fitted]) -> tuple[tuple[Guess, ...], tuple[str, ...]]:
    """The formulas that have no fit yet, at their starting values; and remarks on those that lack some."""
    factors, guesses, remarks = tuple(snapshot.definition.factors), [], []
    for name, response in snapshot.definition.responses.items():
        if name in fitted or (expression := response.formula(factors)) is None:
            continue
        formula, start = Formula(expression, factors, parameters(expression, factors)), response.start or {}
        free = [parameter for parameter in formula.parameters if parameter not in start]
        # A parameter that enters linearly only scales a column of the Jacobian, so any value will do.
        if needed := [one for one in free if one in expression.derivative(one).names]:
            remarks.append(
                f"These runs are not D-optimal for {name}, whose formula is not linear in {listing(needed)}. "
                f"Give rough values, as in start = {{ {needed[0]} = 2 }}, or measure these runs first."
            )
        else:
            weights = np.array([start.get(parameter, 1.0) for parameter in formula.parameters], float)
            noise = partial(_declared_noise, response, formula, weights)
            guesses.append(Guess(formula, weights, 0 * weights, observations(snapshot, name).data.x, noise))
    return tuple(guesses), tuple(remarks)


def _declared_noise(response: Response, formula: Formula, weights: Array, x: Array) -> Array:
    return response.sd_at(formula.value(weights, x)) ** 2 if response.sd else np.ones(len(x))


def _enter(ledger: Ledger, choose: Callable[[Snapshot], Change]) -> Change:
    """Choose with no lock held. If somebody added runs or edited the definition meanwhile, choose again."""

    def decide(now: Snapshot) -> Change:
        if len(now.runs) != len(seen.runs) or now.scope.outline != seen.scope.outline:
            raise _Overtaken
        return change

    while True:
        seen = ledger.read()
        change = choose(seen)
        with suppress(_Overtaken):
            return ledger.change(decide)


class _Overtaken(Exception):
    pass


@one_thread()
def planned_runs(snapshot: Snapshot, fitted: Mapping[str, Fitted], x: Array, source: str) -> tuple[Run, ...]:
    """The rows of x as runs, each with its forecast, its candidate's labels, and the run that it repeats."""
    if not len(x):
        return ()
    factors, first = snapshot.definition.factors, len(snapshot.runs) + 1
    columns: dict[str, list[Value]] = {
        name: [float(value) if factors[name].numeric else str(value) for value in values]
        for name, values in snapshot.scope.box.decode(x).items()
    }
    states = "done", "planned", "running"
    numbers = [run.number for run in snapshot.usable(*states)] + list(range(first, first + len(x)))
    twins = points.locate(x, np.vstack([snapshot.settings(*states), x]))
    forecasts = {name: each.model.predict(x) for name, each in fitted.items()}
    runs = []
    for i, labels in enumerate(_labels(snapshot, x)):
        settings: dict[str, Value] = {name: column[i] for name, column in columns.items()}
        forecast = {name: (float(p.mean[i]), float(p.sd[i])) for name, p in forecasts.items()}
        run = Run(0, settings, settings, extras=labels, source=source)
        runs.append(
            replace(
                run,
                forecast={name: pair for name, pair in forecast.items() if np.isfinite(pair).all()},
                replicate_of=numbers[twins[i]] if numbers[twins[i]] != first + i else None,
            )
        )
    return tuple(runs)


def _labels(snapshot: Snapshot, x: Array) -> Iterator[dict[str, Value]]:
    """Of candidates with the same settings, such as parts in stock, each run takes one not yet used."""
    scope = snapshot.scope
    if scope.candidates is None or not any(scope.stock[1]):
        yield from ({} for _ in x)
        return
    table, labels = scope.box.encode(scope.stock[0]), scope.stock[1]
    used = [run.extras for run in snapshot.runs if run.state != "cancelled"]
    for row in x:
        alike = [labels[k] for k in np.flatnonzero((table == row).all(axis=1))] or [{}]
        free = (label for label in alike if not any(label.items() <= extras.items() for extras in used))
        used.append(label := next(free, alike[0]))
        yield label


def _shortfall(name: str, now: Situation, found: int, wanted: int, asked: bool) -> tuple[str, ...]:
    if found >= wanted:
        return ()
    if name == "qbc" and has_untried(now, found):
        if found and not asked:
            return ()
        if found:
            return (f"The committee's disagreement calls for {counted(found, 'run')}, not {wanted}.",)
        if len(now.pending):
            return ("The committee asks for nothing beyond the pending runs. Record their results first.",)
        return (SETTLED,)
    cause = "every other setting is measured, pending or likely to fail, and a replicate would add nothing"
    if found:
        return (f"Only {found} of the {wanted} runs were planned: {cause}.",)
    return (f"There is nothing left to measure: {cause.replace(' other', '')}.",)


def has_untried(now: Situation, planned: int = 0) -> bool:
    from sondage.design.failures import untried

    return now.space.finite is None or len(untried(now, now.space.finite)) > planned
