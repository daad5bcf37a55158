"""A response's usable runs, laid out as the arrays that a model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Data, InputNoise
from sondage.space.factors import Quantity
from sondage.study.definition import Definition, Response
from sondage.study.digest import digest
from sondage.study.ledger import Scope, Snapshot
from sondage.study.runs import Run


@dataclass(frozen=True, eq=False)
class Observations:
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
        """It differs whenever the model would."""
        data, response, definition = self.data, self.response, self.definition
        region = definition.factors, definition.constraints, self.scope.candidates
        choices = response.model, response.start, response.criterion, data.relative, definition.seed
        noise = vars(data.x_noise).values() if data.x_noise else ()
        return digest(region, choices, data.x, data.y, data.y_sd, *vars(data.axes).values(), *noise)


_known: WeakKeyDictionary[Snapshot, dict[str, Observations]] = WeakKeyDictionary()


def observations(snapshot: Snapshot, name: str) -> Observations:
    """Worked out once for each snapshot, since many predictions may be asked of it."""
    known = _known.setdefault(snapshot, {})
    if name not in known:
        known[name] = _gather(snapshot, name)
    return known[name]


def _gather(snapshot: Snapshot, name: str) -> Observations:
    scope, response = snapshot.scope, snapshot.definition.responses[name]
    runs = [run for run in snapshot.usable("done") if name in run.results]
    x = scope.matrix([run.settings for run in runs])
    y = np.array([run.results[name] for run in runs], float)
    x_sd, factors = np.zeros(x.shape), snapshot.definition.factors
    for j, (factor_name, factor) in enumerate(factors.items()):
        x_sd[:, j] = np.nan_to_num(_declared_sd(runs, factor_name, factor, x[:, j]))
    reading = np.array([factor.error == "reading" for factor in factors.values()])
    data = Data(
        x,
        y,
        scope.box.axes.covering(x),
        _declared_sd(runs, name, response, y),
        InputNoise(x_sd, reading) if x_sd.any() else None,
        relative=isinstance(response.target, str),
    )
    return Observations(name, scope, runs, data)


def _declared_sd(runs: Sequence[Run], name: str, quantity: Quantity, values: Array) -> Array:
    """Each run's own sd, or else the definition's, or else NaN."""
    own = np.array([run.sd.get(name, np.nan) for run in runs], float)
    return np.where(np.isnan(own), quantity.sd_at(values), own)
