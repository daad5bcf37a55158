"""From a study's runs to a fitted model of each response, by way of the cache."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

import sondage
from sondage.axes import Array
from sondage.design.options import Options
from sondage.design.situation import Goal, Situation
from sondage.errors import SondageError
from sondage.models import storage
from sondage.models.contract import BLOCK, Data, InputNoise, Model, Prediction
from sondage.space.factors import Quantity
from sondage.study.definition import Definition, Response
from sondage.study.ledger import Scope, Snapshot, log
from sondage.study.runs import Run, counted
from sondage.study.store import Store

REGION = 128  # points that tell a fit where its model will be used
STAND_IN = 0.05  # the tolerance of a response that has no target, as a share of its spread


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the model of one response depends on."""

    name: str
    scope: Scope
    runs: Sequence[Run]  # one for each row of the data
    data: Data

    @property
    def definition(self) -> Definition:
        return self.scope.definition

    @property
    def response(self) -> Response:
        return self.definition.responses[self.name]

    @cached_property
    def key(self) -> str:
        data, response, noise = self.data, self.response, self.data.x_noise
        choices = response.model, response.start, response.criterion, data.relative, self.definition.seed
        arrays = (
            data.x,
            data.y,
            data.y_sd,
            *vars(data.axes).values(),
            *(vars(noise).values() if noise else ()),
        )
        return digest(
            self.definition.factors, self.definition.constraints, self.scope.candidates, choices, *arrays
        )


_gathered: WeakKeyDictionary[Snapshot, dict[str, Evidence]] = WeakKeyDictionary()


def gather(snapshot: Snapshot, name: str) -> Evidence:
    """Worked out once for each snapshot, since many predictions may be asked of it."""
    known = _gathered.setdefault(snapshot, {})
    return known.get(name) or known.setdefault(name, _gather(snapshot, name))


def _gather(snapshot: Snapshot, name: str) -> Evidence:
    definition = snapshot.definition
    runs = [run for run in snapshot.usable("done") if name in run.results]
    x, y = (
        snapshot.scope.matrix([run.settings for run in runs]),
        np.array([run.results[name] for run in runs], float),
    )

    def declared(name: str, quantity: Quantity, values: Array) -> Array:
        own = np.array([run.sd.get(name, np.nan) for run in runs], float)
        return np.where(np.isnan(own), quantity.sd_at(values), own)

    factors = definition.factors
    x_sd = np.nan_to_num([declared(*pair, x[:, j]) for j, pair in enumerate(factors.items())]).T.copy()
    noise = (
        InputNoise(x_sd, np.array([f.error == "reading" for f in factors.values()])) if x_sd.any() else None
    )
    response, axes = definition.responses[name], snapshot.scope.box.axes.covering(x)
    data = Data(x, y, axes, declared(name, response, y), noise, relative=isinstance(response.target, str))
    return Evidence(name, snapshot.scope, runs, data)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A response's model, with the noise, the target and the limits that the study declares for it."""

    evidence: Evidence
    model: Model

    def predict(self, x: Array, measurement: bool = False) -> Prediction:
        """The true response at the true settings or, with `measurement`, what a run there will give."""
        mean, sd, low, high = self.model.predict(x, self.noise(x) if measurement else None)
        limits = self.evidence.response.low, self.evidence.response.high
        if limits != (None, None):
            mean, low, high = (np.clip(values, *limits) for values in (mean, low, high))
        return Prediction(mean, sd, low, high)

    def noise(self, x: Array) -> Array:
        """The whole variance of a new measurement: declared, estimated, and what the inputs' noise adds."""
        return np.concatenate([self._noise(x[at : at + BLOCK]) for at in range(0, max(len(x), 1), BLOCK)])

    def tolerance(self, x: Array) -> Array:
        """The error that counts as 1: the target or, without one, a share of the response's spread."""
        response, y = self.evidence.response, self.evidence.data.y
        if response.target is None:
            return np.full(len(x), STAND_IN * (self.spread or np.abs(y).max() or 1.0))
        if not isinstance(response.target, str):
            return np.full(len(x), float(response.target))
        # A share of nothing is out of reach, so a response that meets zero is held to a tenth of its size.
        smallest = np.abs(y).min() if y.min() * y.max() > 0 else 0.1 * np.sqrt(np.mean(y**2))
        return response.target_at(np.maximum(np.abs(self.model.mean(x)), smallest or 1.0))

    @property
    def goal(self) -> Goal:
        return Goal(self.model, self.evidence.data, self.noise, self.tolerance)

    @property
    def spread(self) -> float:
        """The standard deviation of the measurements, outliers apart."""
        y = np.delete(self.evidence.data.y, self.model.left_out.outliers)
        return float(y.std()) if len(y) and np.ptp(y) else 0.0

    def input_sd(self, x: Array) -> Array:
        """The noise on each factor of a new run, shape (m, d)."""
        noise, factors = self.evidence.data.x_noise, self.evidence.definition.factors.values()
        so_far = noise.sd.T if noise else np.zeros((x.shape[1], 0))
        return np.column_stack([_expected_sd(*each) for each in zip(factors, x.T, so_far, strict=True)])

    def output_sd(self, values: Array) -> Array:
        """The declared noise on a new reading of each of these values."""
        return _expected_sd(self.evidence.response, values, self.evidence.data.y_sd)

    def _noise(self, x: Array) -> Array:
        values = self.model.mean(x) if isinstance(self.evidence.response.sd, str) else np.zeros(len(x))
        variance, x_sd = self.model.scatter(x) + self.output_sd(values) ** 2, self.input_sd(x)
        return variance + ((self.model.slope(x) * x_sd) ** 2).sum(axis=1) if x_sd.any() else variance


def _expected_sd(quantity: Quantity, values: Array, so_far: Array) -> Array:
    """A new run's noise is the declared one or, failing that, what is typical of the runs so far."""
    if quantity.sd is not None:
        return quantity.sd_at(values)
    known = so_far[~np.isnan(so_far)]
    return np.full(len(values), np.median(known) if len(known) else 0.0)


class NoModel(SondageError):
    """A response cannot be modelled yet. The message says why."""


class Models:
    """The latest model of each response: from memory, from the store, or fitted with the store unlocked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: dict[str, tuple[str, Model]] = {}
        self._fitting: dict[str, threading.Lock] = {}

    def fitted(self, evidence: Evidence) -> Fitted:
        name = evidence.name
        if not evidence.runs:
            raise NoModel(f"{name!r} has no measurements yet. Record some first.")
        if (latest := self._latest.get(name)) is None or latest[0] != evidence.key:
            with self._fitting.setdefault(name, threading.Lock()):
                latest = self._latest[name] = evidence.key, self._stored(evidence) or self._fit(evidence)
        return Fitted(evidence, latest[1])

    def available(self, snapshot: Snapshot) -> dict[str, Fitted]:
        """The responses that have a model so far."""
        found = {}
        for name in snapshot.definition.responses:
            with suppress(NoModel):
                found[name] = self.fitted(gather(snapshot, name))
        return found

    def _stored(self, evidence: Evidence) -> Model | None:
        if content := self._store.cached(f"model {evidence.name}", evidence.key):
            with suppress(Exception):  # whatever is wrong with a cache, fitting again mends it
                return storage.load(content)
        return None

    def _fit(self, evidence: Evidence) -> Model:
        from sondage.models.fitting import fit_model

        response, definition = evidence.response, evidence.definition
        log.info("Fitting %s to %s", evidence.name, counted(len(evidence.runs), "run"))
        region = evidence.scope.space.sample(REGION, np.random.default_rng(definition.seed))
        try:
            model = fit_model(
                replace(evidence.data, region=region),
                response.model,
                names=list(definition.factors),
                start=response.start,
                criterion=response.criterion,
                seed=definition.seed,
            )
        except SondageError as error:
            raise NoModel(f"{evidence.name!r} cannot be fitted. {error}") from None
        self._store.cache(f"model {evidence.name}", evidence.key, content := storage.dump(model))
        return storage.load(content)  # laid out in memory as after reopening, so that rounding is the same


def situation(snapshot: Snapshot, goals: Sequence[Goal], rng: np.random.Generator) -> Situation:
    return Situation(
        snapshot.scope.space,
        tuple(goals),
        measured=snapshot.settings("done"),
        pending=snapshot.settings("planned", "running"),
        failed=snapshot.settings("failed"),
        exact=all(response.sd_at(1.0) == 0 for response in snapshot.definition.responses.values()),
        rng=rng,
        options=Options(**snapshot.definition.options),
    )


def digest(*parts: object) -> str:
    """A cache key for these values under this version of the code."""
    total = hashlib.sha256(_code())
    for part in parts:
        total.update(repr(part.shape if isinstance(part, np.ndarray) else part).encode())
        total.update(part.tobytes() if isinstance(part, np.ndarray) else b"")
    return total.hexdigest()


@cache
def _code() -> bytes:
    """An install from git can change the code and keep the version; a stale model would predict wrongly."""
    root, total = Path(sondage.__file__).parent, hashlib.sha256(sondage.__version__.encode())
    for pattern in ("axes.py", "expression/*.py", "models/**/*.py", "study/modelling.py", "study/verdict.py"):
        for path in sorted(root.glob(pattern)):
            total.update(path.read_bytes())
    return total.digest()
