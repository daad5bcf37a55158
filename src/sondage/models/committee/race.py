"""Training the members side by side, dropping those that trail, and weighting those that remain.

A member is judged mainly by the error that it expects of itself over the region. Leave-one-out errors judge
less well, since chosen runs crowd into the hard places and the maps have seen every one of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sondage.models.committee.members import HUMBLE, MEMBERS
from sondage.models.committee.model import Committee
from sondage.models.contract import Data, LeftOut
from sondage.models.kernel.doubt import with_doubt
from sondage.models.kernel.learner import Learned, Learner
from sondage.models.kernel.posterior import CENTRES
from sondage.models.kernel.scales import Kind, Scales
from sondage.models.kernel.terms import Term


class Lap(NamedTuple):
    members: int  # the leaders that run it
    evaluations: int  # of each one's cost, since the start
    rows: int  # that they learn from, at most
    error: float  # it is run only if the leader's relative error is below this, or there are more rows to see


# Stopping early guards against overfitting where the data say little; a precise fit gains from going on.
LAPS = (
    Lap(len(MEMBERS), 16, 128, np.inf),
    Lap(11, 26, 128, np.inf),
    Lap(7, 44, 160, np.inf),
    Lap(3, 70, 320, 0.06),
    Lap(2, 100, 640, 0.015),
)
TRAILING = 3.0  # a member whose loss is this far behind the leader's gets no seat
REJECTED = 1.8  # a cost this far behind the best, for each run
CAUTION = 1.7  # on the sd at 50 runs; it gives 95% coverage on the development problems
SEATS, LARGE_SEATS = 8, 3  # the second holds past CENTRES runs, where each member is costly


class Standing(NamedTuple):
    learner: Learner
    learned: Learned
    variance: float  # that the member expects of its error over the region
    noise: float

    @property
    def cost(self) -> float:
        return self.learner.descent.value / self.learner.rows

    @property
    def size(self) -> float:
        return len(self.learner.descent.x) / self.learner.rows

    @property
    def loss(self) -> float:
        """Minus the logarithm of its weight. The coefficients were fitted on the development problems."""
        expected = self.learned.member.doubt * self.variance + self.noise / 4 + 1e-300
        loss = 1.5 * np.log(expected) + 1.7 * (self.cost + self.learned.occam / self.learner.rows)
        return float(loss) if np.isfinite(loss) else np.inf


def race(data: Data, seed: int, members: Sequence[tuple[Kind, Term]] = MEMBERS) -> tuple[Committee, float]:
    """The committee for rows in random order, and minus the log evidence of its best member."""
    n, spread = len(data.y), data.y.std()
    field = [
        Learner(term, kind, data, np.random.default_rng([seed, seat]), LAPS[0].rows)
        for seat, (kind, term) in enumerate(members)
        if Scales.suit(kind, data.y)
    ]
    table: list[Standing] = []
    for number, lap in enumerate(LAPS):
        if number:
            leader = table[0]
            if (
                np.sqrt(leader.variance + leader.noise) > lap.error * spread
                and n <= 1.5 * leader.learner.rows
            ):
                break
            field = [standing.learner for standing in table[: lap.members]]
        for learner in field:
            learner.widen(lap.rows)
            learner.descent.advance(lap.evaluations)
        # Those left behind may still get a seat, if they have had their second lap and seen enough rows.
        rested = [s for s in table[lap.members :] if number > 1 and 1.5 * s.learner.rows >= field[0].rows]
        table = _ranked([*rested, *(_judge(learner, lap.rows) for learner in field)])

    finalists = table[: LARGE_SEATS if n > CENTRES else SEATS]
    if n <= LAPS[0].rows:
        finalists += [_humble(kind, term, data) for kind, term in HUMBLE if Scales.suit(kind, data.y)]
    seated: list[Standing] = []
    for standing in finalists:
        if standing.learner.rows < n:
            standing = _judge(standing.learner, n)
        if not seated or standing.loss < min(s.loss for s in seated) + TRAILING:  # doubt seldom lowers a loss
            seated.append(standing._replace(learned=with_doubt(standing.learner, standing.learned)))
    return _committee(seated), n * min(standing.cost for standing in seated)


def _humble(kind: Kind, term: Term, data: Data) -> Standing:
    """A member that goes straight to the final. It starts by taking much of the response for noise."""
    learner = Learner(term, kind, data, np.random.default_rng(0), len(data.y), noise=-2)
    learner.descent.advance(LAPS[0].evaluations)
    return _judge(learner, len(data.y))


def _ranked(table: list[Standing]) -> list[Standing]:
    """The best first, less any that the evidence flatly rejects.

    On a response that spans decades, those can expect the least error and yet spoil every small value.
    """
    costs = np.array([standing.cost + standing.size for standing in table])
    credible = [
        standing for standing, cost in zip(table, costs, strict=True) if cost <= costs.min() + REJECTED
    ]
    return sorted(credible, key=lambda standing: standing.loss)


def _judge(learner: Learner, rows: int) -> Standing:
    learned, region = learner.learned(rows), learner.data.region
    if region is None:
        noise = learned.noise.mean()
        return Standing(learner, learned, max(learned.left_out_variance.mean() - noise, 0), noise)
    view, y = learned.member.view(region), learner.data.y
    heed = np.ones(len(region))
    if learner.data.relative and y.min() * y.max() > 0:
        heed = (y.std() / np.clip(view.mean, y.min(), y.max())) ** 2
    variance, noise = np.mean(heed * [view.variance, learned.member.scatter_at(view.mean)], axis=1)
    return Standing(learner, learned, variance, noise)


def _committee(table: list[Standing]) -> Committee:
    table = _ranked(table)
    table = [s for s in table if s.loss <= table[0].loss + TRAILING]
    weights = np.exp([table[0].loss - s.loss for s in table])
    weights /= weights.sum()
    means = np.array([s.learned.left_out for s in table])
    mean = weights @ means
    variance = weights @ (np.array([s.learned.left_out_variance for s in table]) + (means - mean) ** 2)

    # The left-out errors set the size of the variances, but may not shrink a declared noise.
    data = table[0].learner.data
    misses = np.minimum((mean - data.y) ** 2 / variance, 25)
    declared = min(float(np.mean(np.nan_to_num(data.y_sd) ** 2 / variance)), 1.0)
    surprise = max((misses.sum() + 3) / (len(misses) + 3), declared)
    members = tuple(s.learned.member.scaled(float(surprise)) for s in table)
    # Picking the best of many members flatters them, the more so the fewer the runs. Declared noise is
    # the one thing that they cannot explain away.
    caution = float(np.clip(CAUTION * (len(misses) / 50) ** -0.25, 1.1, 2.5)) ** (1 - declared)
    left_out = LeftOut(mean, surprise * variance, np.empty(0, np.intp))
    return Committee(members, weights, left_out, caution**2, exact=bool((data.y_sd == 0).all()))
