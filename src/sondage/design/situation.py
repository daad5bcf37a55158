"""What a strategy is told. Settings are laid out as `sondage.axes` describes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.design.options import Options
from sondage.models.contract import Data, Model, Network
from sondage.space import Space


@dataclass(frozen=True, eq=False)
class Goal:
    """One response to be learned."""

    model: Model
    data: Data
    noise: Callable[[Array], Array]  # the whole variance of a new measurement, input noise included
    tolerance: Callable[[Array], Array]  # the error that counts as 1 at each point: the target, or a stand-in

    @property
    def informative(self) -> bool:
        """Whether the runs so far say more about where to go than the shape of the region does."""
        return len(self.data.y) >= max(5, self.data.x.shape[1] + 2) and bool(np.ptp(self.data.y) > 0)


@dataclass(frozen=True, eq=False)
class Guess:
    """A network or a formula at likely weights, which is all that an optimal design needs of a response."""

    network: Network
    weights: Array
    precision: Array  # the prior on the weights; zero for a formula
    measured: Array  # the settings at which this response has a value
    noise: Callable[[Array], Array]  # the variance of a measurement


@dataclass(frozen=True, eq=False)
class Situation:
    space: Space
    goals: tuple[Goal, ...]  # the responses that have a model so far
    measured: Array  # the settings of done runs
    pending: Array
    failed: Array
    exact: bool  # every response is declared deterministic, so a replicate is worthless
    rng: np.random.Generator
    options: Options = Options()
    guesses: tuple[Guess, ...] = ()  # the formulas that cannot be fitted yet, at their starting values


# Returns up to n feasible runs, as they will stand on the sheet; fewer when nothing useful is left. A row
# equal to an earlier run's is a replicate.
Strategy = Callable[[Situation, int], Array]
