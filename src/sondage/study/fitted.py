"""A fitted model as a study uses it."""

from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.design.situation import Goal
from sondage.models.contract import BLOCK, Data, Model, Prediction
from sondage.space.factors import Quantity
from sondage.study.definition import Response
from sondage.study.observations import Observations
from sondage.threads import one_thread

STAND_IN = 0.05  # the tolerance of a response that has no target, as a share of its spread


@dataclass(frozen=True, eq=False)
class Fitted:
    """A response's model, with the noise, the target and the limits that the study declares for it."""

    observed: Observations
    model: Model

    @property
    def data(self) -> Data:
        return self.observed.data

    @property
    def response(self) -> Response:
        return self.observed.response

    @one_thread()
    def predict(self, x: Array, measurement: bool = False) -> Prediction:
        """The true response at the true settings or, with `measurement`, what a run there will give."""
        mean, sd, low, high = self.model.predict(x, self.noise(x) if measurement else None)
        limits = self.response.low, self.response.high
        if limits != (None, None):
            mean, low, high = (np.clip(values, *limits) for values in (mean, low, high))
        return Prediction(mean, sd, low, high)

    def noise(self, x: Array) -> Array:
        """The whole variance of a new measurement: declared, estimated, and what the inputs' noise adds."""
        return np.concatenate([self._noise(x[at : at + BLOCK]) for at in range(0, max(len(x), 1), BLOCK)])

    def tolerance(self, x: Array) -> Array:
        """The error that counts as 1: the target or, without one, a share of the response's spread."""
        response, y = self.response, self.data.y
        if response.target is None:
            return np.full(len(x), STAND_IN * (self.spread or np.abs(y).max() or 1.0))
        if not isinstance(response.target, str):
            return np.full(len(x), float(response.target))
        # A share of nothing is out of reach, so a response that meets zero is held to a tenth of its size.
        smallest = np.abs(y).min() if y.min() * y.max() > 0 else 0.1 * np.sqrt(np.mean(y**2))
        return response.target_at(np.maximum(np.abs(self.model.mean(x)), smallest or 1.0))

    @property
    def goal(self) -> Goal:
        return Goal(self.model, self.data, self.noise, self.tolerance)

    @property
    def spread(self) -> float:
        """The standard deviation of the measurements, outliers apart."""
        y = np.delete(self.data.y, self.model.left_out.outliers)
        return float(y.std()) if len(y) and np.ptp(y) else 0.0

    def input_sd(self, x: Array) -> Array:
        """The noise on each factor of a new run, shape (m, d)."""
        noise, factors = self.data.x_noise, self.observed.definition.factors.values()
        so_far = noise.sd.T if noise else np.zeros((x.shape[1], 0))
        return np.column_stack([_expected_sd(*each) for each in zip(factors, x.T, so_far, strict=True)])

    def output_sd(self, values: Array) -> Array:
        """The declared noise on a new reading of each of these values."""
        return _expected_sd(self.response, values, self.data.y_sd)

    def _noise(self, x: Array) -> Array:
        values = self.model.mean(x) if isinstance(self.response.sd, str) else np.zeros(len(x))
        variance, x_sd = self.model.scatter(x) + self.output_sd(values) ** 2, self.input_sd(x)
        return variance + ((self.model.slope(x) * x_sd) ** 2).sum(axis=1) if x_sd.any() else variance


def _expected_sd(quantity: Quantity, values: Array, so_far: Array) -> Array:
    """A new run's noise is the declared one or, failing that, what is typical of the runs so far."""
    if quantity.sd is not None:
        return quantity.sd_at(values)
    known = so_far[~np.isnan(so_far)]
    return np.full(len(values), np.median(known) if len(known) else 0.0)
