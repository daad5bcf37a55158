"""Judging each response's model, and with them the study."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache

import numpy as np

from sondage.axes import Array
from sondage.models.formula.summary import Parameter, Summary
from sondage.space import Categorical
from sondage.study.digest import digest
from sondage.study.fitted import Fitted
from sondage.study.ledger import Snapshot, log
from sondage.study.modelling import Models, NoModel
from sondage.study.observations import Observations, observations
from sondage.study.planning import situation
from sondage.study.response import MODELS
from sondage.study.runs import by_state
from sondage.study.status import ResponseStatus, Status, Verdict, conclude
from sondage.threads import one_thread

REGION = 512  # points over which the error is averaged
UNTESTED = 0.3  # a factor is untested while this share of the region lies beyond every run's value


def judge(snapshot: Snapshot, models: Models) -> Status:
    @cache
    def region() -> Array:
        from sondage.design import failures

        return failures.region(situation(snapshot), REGION)

    if not snapshot.usable("done"):
        assert snapshot.scope.space  # an empty region is better reported now than at the first `suggest`
    responses = {name: _response(snapshot, name, models, region) for name in snapshot.definition.responses}
    excluded = [run.number for run in snapshot.runs if run.excluded is not None]
    return conclude(responses, by_state(snapshot.runs), excluded)


def _response(snapshot: Snapshot, name: str, models: Models, region: Callable[[], Array]) -> ResponseStatus:
    observed, scope, slot = observations(snapshot, name), snapshot.scope, f"status {name}"
    response = observed.response
    blank = ResponseStatus(len(observed.runs), response.unit, response.target, response.model)
    if not observed.runs:
        return blank
    # Once runs have failed, the region that is judged depends on every other run too.
    others = snapshot.stamp if snapshot.usable("failed") else ""
    forecasts = np.array([(run.number, *run.forecast.get(name, (0, 0))) for run in observed.runs], float)
    key = digest(observed.key, scope.outline, scope.candidates, others, forecasts)
    if content := models.store.cached(slot, key):
        with suppress(ValueError, TypeError, KeyError):
            return _from_json(content)
    try:
        with one_thread():
            status = _assess(blank, snapshot, models.fitted(snapshot, name), region())
    except NoModel as error:
        status = replace(blank, problem=str(error))
    models.store.cache(slot, key, json.dumps(asdict(status)).encode())
    return status


def _assess(blank: ResponseStatus, snapshot: Snapshot, fitted: Fitted, region: Array) -> ResponseStatus:
    from sondage.models.accuracy import assess
    from sondage.models.fitting import choose_criterion

    observed, model = fitted.observed, fitted.model
    data, response = observed.data, observed.response
    log.info("Estimating the error of %s", observed.name)
    tolerance = None if response.target is None else fitted.tolerance(region)
    accuracy = assess(model, data, region, tolerance, fitted.noise(region), forecasts_of(snapshot, fitted))
    untested = dict(_untested(observed, region))
    met = accuracy.score_high is not None and accuracy.score_high <= 1
    verdict: Verdict = "continue"
    if accuracy.too_few:
        verdict = "too-few"
    elif not untested:
        verdict = "stop" if met else "noise-limited" if accuracy.noise_limited else "continue"
    needed: int | None = None
    if verdict == "stop":
        needed = 0
    elif accuracy.runs_needed is not None and not accuracy.too_few and not met:
        needed = max(int(accuracy.runs_needed), 1)
    return replace(
        blank,
        verdict=verdict,
        rmse=_number(accuracy.rmse),
        rmse_high=_number(accuracy.rmse_high),
        noise_sd=_number(accuracy.noise_sd),
        score=_number(accuracy.score),
        spread=fitted.spread,
        runs_needed=needed,
        outliers=sorted(observed.runs[row].number for row in model.left_out.outliers),
        untested=untested,
        criterion=choose_criterion(data, response.model, response.criterion),
        formula=getattr(model, "summary", None),
    )


def forecasts_of(snapshot: Snapshot, fitted: Fitted) -> Array:
    """Each row's prediction from before it was measured, moved along the model if its settings changed."""
    runs, name, data = fitted.observed.runs, fitted.observed.name, fitted.data
    forecasts = np.array([run.forecast.get(name, (np.nan, np.nan)) for run in runs], float)
    if moved := [i for i, run in enumerate(runs) if name in run.forecast and run.planned != run.settings]:
        planned = snapshot.scope.matrix([{**runs[i].settings, **runs[i].planned} for i in moved])
        forecasts[moved, 0] += fitted.model.mean(data.x[moved]) - fitted.model.mean(planned)
    return forecasts


def _untested(observed: Observations, region: Array) -> Iterator[tuple[str, str]]:
    """The factors whose effect the runs cannot show, and why. A formula vouches for its own shape."""
    response, factors = observed.response, observed.definition.factors
    formula = response.formula(factors)
    for (name, factor), tried, wanted in zip(factors.items(), observed.data.x.T, region.T, strict=True):
        if not np.ptp(wanted) or (formula is not None and name not in formula.names):
            continue
        low, high, unit = tried.min(), tried.max(), f" {factor.unit}" if factor.unit else ""
        if isinstance(factor, Categorical) and not factor.numeric:
            if missing := [str(factor.known[int(at)]) for at in np.setdiff1d(wanted, tried)]:
                yield name, f"no run has used {', '.join(missing[:5])}{' and others' * (len(missing) > 5)}"
        elif low == high:
            yield name, f"every run has it at {low:g}{unit}"
        elif response.model in MODELS and np.mean((wanted < low) | (wanted > high)) > UNTESTED:
            yield name, f"the runs only cover {low:g} to {high:g}{unit}"


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def _from_json(content: bytes) -> ResponseStatus:
    fields = json.loads(content)
    if formula := fields["formula"]:
        formula["parameters"] = tuple(Parameter(**parameter) for parameter in formula["parameters"])
        formula["correlations"] = tuple(map(tuple, formula["correlations"]))
        fields["formula"] = Summary(**formula | {"remarks": tuple(formula["remarks"])})
    return ResponseStatus(**fields)
