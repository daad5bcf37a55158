"""The default strategy: measure where the models' error over the region would fall most."""

import numpy as np

from sondage.axes import Array
from sondage.design.batch import Belief
from sondage.design.failures import choices, region, success, untried
from sondage.design.filling import space_filling
from sondage.design.situation import Goal, Situation
from sondage.space import points

REGION, CANDIDATES = 256, 384
REPLICATE_MARGIN = 1.05  # a replicate must beat every new point by this much
QUIET = 0.01  # noise below this share of a response's spread is not worth a replicate


def suggest(situation: Situation, n: int) -> Array:
    goals = [goal for goal in situation.goals if goal.informative]
    if not goals:
        return space_filling(situation, n)
    again = _doubtful(situation, goals)[: (n + 1) // 2]
    booked = np.vstack([situation.pending, again])
    scored = region(situation, max(REGION, min(2 * n, 2048)))
    fresh, repeats = _fresh(situation, scored, n), _repeatable(situation, goals)
    if situation.space.candidates is not None and len(fresh) >= n:
        repeats = repeats[:0]  # a run may have used up its part
    candidates = np.vstack([booked, fresh, repeats])
    if len(candidates) == len(booked):
        return again
    beliefs = [Belief(g.model, candidates, g.noise(candidates), scored, g.tolerance(scored)) for g in goals]
    worth = np.repeat([np.nan, 1, 1 / REPLICATE_MARGIN], [len(booked), len(fresh), len(repeats)])
    worth *= success(situation, candidates)
    picks: list[int] = []
    while len(picks) < len(situation.pending) + n and not np.isnan(worth).all():
        pick = len(picks)
        if pick >= len(booked):
            pick = int(np.nanargmax(worth * sum(belief.gains() for belief in beliefs)))
            worth[pick] = np.nan if pick < len(booked) + len(fresh) else worth[pick]
        for belief in beliefs:
            belief.measure(pick)
        picks.append(pick)
    return candidates[picks[len(situation.pending) :]]


def _fresh(situation: Situation, scored: Array, n: int) -> Array:
    """Untried candidates. The scored points are among them, so that a narrow doubt at one can be settled."""
    space, others = situation.space, choices(situation, max(CANDIDATES, 4 * n))
    if space.finite is not None:
        return others
    scored = space.snap(scored)
    return untried(situation, np.vstack([scored[space.feasible(scored)], others]))


def _doubtful(situation: Situation, goals: list[Goal]) -> Array:
    """The settings of outliers that have not been measured a second time."""
    x = points.distinct(np.vstack([goal.data.x[goal.model.left_out.outliers] for goal in goals]))
    if not len(x):
        return x
    tried = np.vstack([situation.measured, situation.pending, situation.failed])
    times = np.bincount(points.locate(tried, x) + 1, minlength=len(x) + 1)[1:]
    return x[(times == 1) & situation.space.contains(x)]


def _repeatable(situation: Situation, goals: list[Goal]) -> Array:
    """Earlier settings that could be run again, if there is noise to average out."""
    x = points.distinct(situation.measured)[-CANDIDATES:]
    if situation.exact or all(g.noise(x).mean() < (QUIET * g.data.y.std()) ** 2 for g in goals):
        return x[:0]
    return x[situation.space.contains(x) & (situation.space.snap(x) == x).all(axis=1)]
