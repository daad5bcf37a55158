"""Query by committee, after Gilardi and Faraj: measure at the local maxima of perceptrons' disagreement.

The disagreement is the variance of the members' predictions. Each response has its own committee, and their
disagreements add up in units of their tolerances.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sondage.axes import Array
from sondage.design.failures import choices, region, taken
from sondage.design.filling import space_filling
from sondage.design.moves import landed, neighbours, places
from sondage.design.situation import Goal, Situation
from sondage.models.fitting import fit_model
from sondage.space import points

HIDDEN = (8, 12, 16)  # the members take these sizes in turn
POOL, REGION = 512, 256
STARTS, STEPS = 96, 30  # of the climbs
KNOWN = 0.01  # a maximum this close to a finished run has been measured already
EARLIER = 2 / 3  # the share of the runs whose committee the present one is compared with
FALL = 0.8  # a disagreement that is still falling has shrunk below this share of the earlier one, as an sd
VANISHED = 0.02  # of the tolerance, as an sd


class Disagreement:
    def __init__(self, goals: Sequence[Goal], members: int, seed: int, scored: Array) -> None:
        self.committees = [
            [
                fit_model(
                    goal.data,
                    "mlp",
                    criterion="least-squares",
                    seed=seed + k,
                    hidden=HIDDEN[k % len(HIDDEN)],
                    starts=1,
                )
                for k in range(members)
            ]
            for goal in goals
        ]
        self.weights = np.array([1 / np.mean(goal.tolerance(scored) ** 2) for goal in goals])

    def __call__(self, x: Array) -> Array:
        return self.weights @ self._means(x).var(axis=1)

    def slope(self, x: Array) -> Array:
        means = self._means(x)
        slopes = np.array([[member.slope(x) for member in committee] for committee in self.committees])
        dissent = 2 * (means - means.mean(axis=1, keepdims=True)) / means.shape[1]
        return np.einsum("g,gkm,gkmd->md", self.weights, dissent, slopes)

    def _means(self, x: Array) -> Array:
        return np.array([[member.mean(x) for member in committee] for committee in self.committees])


def suggest(situation: Situation, n: int) -> Array:
    """One run at each maximum that passes both tolerances, n at most; none once the surface has settled."""
    goals = [goal for goal in situation.goals if goal.informative]
    if not goals or not len(pool := choices(situation, POOL)):
        return space_filling(situation, n)
    options, scored, seed = situation.options, region(situation, REGION), int(situation.rng.integers(2**31))
    surface = Disagreement(goals, options.members, seed, scored)
    if options.stop and len(goals) == len(situation.goals) and _settled(situation, surface, seed, pool):
        return pool[:0]
    starts = pool[situation.rng.permutation(len(pool))[: max(STARTS, min(4 * n, POOL))]]
    peaks = _unmeasured(
        situation, climb(situation, surface, np.vstack([starts, pool[surface(pool).argmax()]]))
    )
    if not len(peaks):  # every maximum has been measured, so the highest ground that is left will do
        peaks = left if len(left := _unmeasured(situation, pool)) else pool
        n = 1
    return select(situation, peaks, surface(peaks), n)


def climb(situation: Situation, surface: Disagreement, x: Array) -> Array:
    """Take each row uphill, by the better of a step along the gradient and a random move.

    The random moves cross levels and coarse steps, and slide along constraints.
    """
    axes, rng = situation.space.axes, situation.rng
    height, stride, rows = surface(x), np.full((len(x), 1), 0.1), np.arange(len(x))
    for _ in range(STEPS):
        u, slope = axes.to_unit(x), surface.slope(x) / np.where(axes.numeric, axes.unit_slope(x), 1.0)
        slope[np.where(slope > 0, x >= axes.high, x <= axes.low)] = 0.0
        uphill = stride * slope / np.maximum(np.linalg.norm(slope, axis=1, keepdims=True), 1e-300)
        trials = np.array(
            [
                x,
                landed(situation, axes.from_unit(u + uphill), x),
                neighbours(situation, x, 10 ** rng.uniform(-2, -0.7, len(x))),
            ]
        )
        heights = np.vstack([height, surface(np.vstack([*trials[1:]])).reshape(2, -1)])
        stride = np.where((heights[1] > height)[:, None], np.minimum(1.5 * stride, 0.3), stride / 2)
        best = heights.argmax(axis=0)
        x, height = trials[best, rows], heights[best, rows]
    return x


def select(situation: Situation, peaks: Array, heights: Array, n: int) -> Array:
    """The highest peaks, less those that merge into a higher one or a pending run, and those too low."""
    options, space = situation.options, situation.space
    at, picks = places(space, peaks), list[int]()
    reach = max(options.min_distance, 0.0 if space.finite is not None else KNOWN) ** 2
    free = heights >= options.min_disagreement * heights.max()
    if len(situation.pending):
        free &= points.closest(at, places(space, situation.pending))[1] > reach
    while free.any() and len(picks) < n:
        picks.append(best := int(np.where(free, heights, -1.0).argmax()))
        free &= ((at - at[best]) ** 2).sum(axis=1) > reach
    return peaks[picks]


def _unmeasured(situation: Situation, x: Array) -> Array:
    space, ended = situation.space, np.vstack([situation.measured, situation.failed])
    gap = points.closest(places(space, x), places(space, ended))[1]
    return x[gap > (0.0 if space.finite is not None else KNOWN**2)]


def _settled(situation: Situation, surface: Disagreement, seed: int, pool: Array) -> bool:
    """Whether the disagreement is within tolerance, was so a third of the runs ago, and has stopped falling.

    Perceptrons that have seen few runs agree on a plane, so agreement only counts from ten runs a factor.
    """
    goals, now = situation.goals, surface(pool)
    counts = [int(EARLIER * len(goal.data.y)) for goal in goals]
    if min(counts) < 10 * (np.ptp(np.vstack([pool, taken(situation)]), axis=0) > 0).sum() or now.max() > 1:
        return False
    earlier = [replace(g, data=g.data.take(np.arange(k))) for g, k in zip(goals, counts, strict=True)]
    before = Disagreement(earlier, situation.options.members, seed, pool)(pool)
    return bool(before.max() <= 1 and (now.mean() > FALL**2 * before.mean() or now.max() < VANISHED**2))
