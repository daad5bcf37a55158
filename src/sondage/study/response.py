"""What a user declares about a response."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.expression import Expression, parse
from sondage.space import values as check
from sondage.space.factors import Quantity

MODELS = ("committee", "rbf", "mlp")
CRITERIA = ("marginal", "joint", "least-squares")


@dataclass(frozen=True, kw_only=True, repr=False)
class Response(Quantity):
    """A measured quantity.

    `sd` is the instrument's noise (0 means deterministic) and `target` the RMS error at which to stop; either
    may be relative, as in "2%". `low` and `high` are physical limits. `model` is "committee", "rbf", "mlp" or
    a formula, whose parameters may be given a `start`.
    """

    target: check.Amount | None = None
    low: float | None = None
    high: float | None = None
    model: str = "committee"
    start: Mapping[str, float] | None = None
    criterion: Literal["marginal", "joint", "least-squares"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "model", check.text("model", self.model))
        check.settle(self, target=check.amount, low=check.number, high=check.number, start=_starting_values)
        check.settle(self, criterion=partial(check.choice, options=CRITERIA))
        if self.target_at(1.0) == 0:
            raise SondageError("target must be above 0, since no model is exact. Leave it out to never stop.")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise SondageError(f"low ({self.low}) must be below high ({self.high}).")
        if self.start and self.model in MODELS:
            raise SondageError(
                "start holds a formula's starting values. Give a formula as model, or drop start."
            )

    def target_at(self, values: ArrayLike) -> Array:
        """The target at each value of the response; NaN if there is none."""
        return check.amount_at(self.target, values)

    def formula(self, factors: Iterable[str]) -> Expression | None:
        return None if self.model in MODELS else parse(self.model, factors)


def _starting_values(key: str, value: Any) -> dict[str, float] | None:
    return {
        check.text(key, k): check.number(f"{key}.{k}", v) for k, v in check.table(key, value).items()
    } or None
