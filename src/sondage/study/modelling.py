"""From a study's runs to a fitted model of each response, by way of the cache."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sondage.errors import SondageError
from sondage.models import storage
from sondage.models.contract import Model
from sondage.study.fitted import Fitted
from sondage.study.ledger import Snapshot, log
from sondage.study.observations import Observations, observations
from sondage.study.store import Store
from sondage.threads import one_thread
from sondage.words import counted

REGION = 128  # points that tell a fit where its model will be used


class NoModel(SondageError):
    """A response cannot be modelled yet. The message says why."""


class Models:
    """The latest model of each response: from memory, from the store, or fitted with the store unlocked."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._latest: dict[str, tuple[str, Model]] = {}
        self._fitting: dict[str, threading.Lock] = {}

    def fitted(self, snapshot: Snapshot, name: str) -> Fitted:
        observed = observations(snapshot, name)
        if not observed.runs:
            raise NoModel(f"{name!r} has no measurements yet. Record some first.")
        latest = self._latest.get(name)
        if latest is None or latest[0] != observed.key:
            with self._fitting.setdefault(name, threading.Lock()):
                latest = self._latest[name] = observed.key, self._stored(observed) or self._fit(observed)
        return Fitted(observed, latest[1])

    def attempt(
        self, snapshot: Snapshot, names: Iterable[str] = ()
    ) -> tuple[dict[str, Fitted], dict[str, str]]:
        """The models of these responses, or of all; and for each that has none, why."""
        found, missing = {}, {}
        for name in names or snapshot.definition.responses:
            try:
                found[name] = self.fitted(snapshot, name)
            except NoModel as error:
                missing[name] = str(error)
        return found, missing

    def available(self, snapshot: Snapshot) -> dict[str, Fitted]:
        """The responses that have a model so far."""
        return self.attempt(snapshot)[0]

    def _stored(self, observed: Observations) -> Model | None:
        if content := self.store.cached(f"model {observed.name}", observed.key):
            with suppress(Exception):  # whatever is wrong with a cache, fitting again mends it
                return storage.load(content)
        return None

    @one_thread()
    def _fit(self, observed: Observations) -> Model:
        from sondage.models.fitting import fit_model

        response, definition = observed.response, observed.definition
        log.info("Fitting %s to %s", observed.name, counted(len(observed.runs), "run"))
        region = observed.scope.space.sample(REGION, np.random.default_rng(definition.seed))
        try:
            model = fit_model(
                replace(observed.data, region=region),
                response.model,
                names=list(definition.factors),
                start=response.start,
                criterion=response.criterion,
                seed=definition.seed,
            )
        except SondageError as error:
            raise NoModel(f"{observed.name!r} cannot be fitted. {error}") from None
        content = storage.dump(model)
        self.store.cache(f"model {observed.name}", observed.key, content)
        return storage.load(content)  # laid out in memory as after reopening, so that rounding is the same
