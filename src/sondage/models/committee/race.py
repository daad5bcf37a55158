"""Training the members side by side, dropping those that trail, and weighting those that remain.

A member is judged mainly by the error that it expects of itself over the region. Leave-one-out errors judge
less well, since chosen runs crowd into the hard places and the maps have seen every one of them.
"""

from typing import NamedTuple

import numpy as np

from sondage.axes import Array
from sondage.models.committee.members import MEMBERS
from sondage.models.committee.model import Committee
from sondage.models.contract import Data, LeftOut
from sondage.models.kernel.learner import Learned, Learner
from sondage.models.kernel.posterior import CENTRES
from sondage.models.kernel.scales import Scales


class Lap(NamedTuple):
    members: int  # the leaders that run it
    evaluations: int  # of each one's cost, since the start
    rows: int  # that they learn from, at most
    error: float  # it is run only if the leader's relative error is below this, or there are more rows to see


# Stopping early guards against overfitting where the data say little; a precise fit gains from going on.
LAPS = (
    Lap(len(MEMBERS), 16, 128, np.inf),
    Lap(10, 26, 128, np.inf),
    Lap(7, 42, 160, 0.2),
    Lap(3, 70, 320, 0.05),
    Lap(2, 100, 640, 0.015),
)
LEAST_WEIGHT = 0.04  # as a share of the leader's
LARGE_SEATS = 3  # past CENTRES runs, where each member is costly


class Standing(NamedTuple):
    loss: float
    error: float  # the RMS error that it expects of a measurement
    learner: Learner
    learned: Learned


def race(data: Data, seed: int) -> tuple[Committee, float]:
    """The committee for rows in random order, and minus the log evidence of its best member."""
    n, spread = len(data.y), data.y.std()
    field = [
        Learner(term, kind, data, np.random.default_rng([seed, seat]), LAPS[0].rows)
        for seat, (kind, term) in enumerate(MEMBERS)
        if Scales.suit(kind, data.y)
    ]
    table: list[Standing] = []
    for number, lap in enumerate(LAPS):
        if number:
            if table[0].error >= lap.error * spread and n <= 1.5 * table[0].learner.rows:
                break
            field = [standing.learner for standing in table[: lap.members]]
        for learner in field:
            learner.widen(lap.rows)
            learner.descent.advance(lap.evaluations)
        rested = table[lap.members :] if number > 1 and field[0].rows == n else []
        table = sorted([*rested, *(_judge(learner, lap.rows) for learner in field)], key=_loss)
    if table[0].learner.rows < n:
        finalists = table[:LARGE_SEATS] if n > CENTRES else table
        table = sorted((_judge(standing.learner, n) for standing in finalists), key=_loss)
    return _seat(table), n * min(_cost(standing.learner) for standing in table)


def _loss(standing: Standing) -> float:
    return standing.loss


def _cost(learner: Learner) -> float:
    return learner.descent.value / learner.rows


def _judge(learner: Learner, rows: int) -> Standing:
    learned, region = learner.learned(rows), learner.data.region
    if region is None:
        noise = learned.noise.mean()
        variance = max(learned.left_out_variance.mean() - noise, 0)
    else:
        view = learned.member.view(region)
        variance, noise = view.variance.mean(), learned.member.scatter_at(view.mean).mean()
    size = len(learner.descent.x) / learner.rows
    loss = 1.5 * np.log(variance + noise / 4 + 1e-300) + 0.4 * _cost(learner) + 0.8 * size
    return Standing(np.nan_to_num(loss, nan=np.inf), np.sqrt(variance + noise), learner, learned)


def _seat(table: list[Standing]) -> Committee:
    # A member that the evidence flatly rejects would spoil the small values of a response that spans decades.
    costs = np.array([_cost(standing.learner) for standing in table])
    losses = np.array([standing.loss for standing in table]) + 3 * np.maximum(costs - costs.min() - 1.5, 0)
    weights = np.exp(losses.min() - losses)
    seated = [k for k in np.argsort(losses, kind="stable") if weights[k] >= LEAST_WEIGHT]
    weights, learned = weights[seated] / weights[seated].sum(), [table[k].learned for k in seated]
    means: Array = np.array([each.left_out for each in learned])
    mean = weights @ means
    variance = weights @ (np.array([each.left_out_variance for each in learned]) + (means - mean) ** 2)
    return Committee(
        tuple(each.member for each in learned), weights, LeftOut(mean, variance, np.empty(0, np.intp))
    )
