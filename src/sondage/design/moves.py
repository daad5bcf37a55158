"""Small moves within any space, for strategies that improve their runs step by step."""

import numpy as np

from sondage.axes import Array
from sondage.design.failures import promising
from sondage.design.situation import Situation
from sondage.space import Space


def neighbours(situation: Situation, x: Array, scale: Array) -> Array:
    """A random neighbour of each row. Most differ in one factor only, and so stay on their faces."""
    space, rng = situation.space, situation.rng
    moved = space.nudge(x, scale, rng)
    one = (rng.random(x.shape) * (moved != x)).argmax(axis=1)[:, None] == np.arange(x.shape[1])
    return landed(situation, np.where(one | (rng.random((len(x), 1)) < 0.3), moved, x), x)


def landed(situation: Situation, wanted: Array, origin: Array) -> Array:
    """The runs nearest to `wanted`; or the origin's row, where that is infeasible or likely to fail."""
    x = situation.space.snap(wanted)
    return np.where((situation.space.feasible(x) & promising(situation, x))[:, None], x, origin)


def places(space: Space, x: Array) -> Array:
    """Coordinates in which each numeric range is 1 long, and two levels of a factor are √2 apart."""
    return np.hstack([space.axes.to_unit(x)[:, space.axes.numeric] / 2, space.axes.one_hot(x)])
