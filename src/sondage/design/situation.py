"""What a strategy is told. Settings are laid out as `sondage.axes` describes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Data, Model
from sondage.space import Space


@dataclass(frozen=True, eq=False)
class Goal:
    """One response to be learned."""

    model: Model
    data: Data
    noise: Callable[[Array], Array]  # the whole variance of a new measurement, input noise included
    tolerance: Callable[[Array], Array]  # the error that counts as 1 at each point: the target, or a stand-in


@dataclass(frozen=True, eq=False)
class Situation:
    space: Space
    goals: tuple[Goal, ...]  # the responses that have a model so far
    measured: Array  # the settings of done runs
    pending: Array
    failed: Array
    exact: bool  # every response is declared deterministic, so a replicate is worthless
    rng: np.random.Generator


# Returns up to n feasible runs, as they will stand on the sheet; fewer when nothing useful is left. A row
# equal to an earlier run's is a replicate.
Strategy = Callable[[Situation, int], Array]
