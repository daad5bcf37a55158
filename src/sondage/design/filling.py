"""Strategies that need no model: space-filling and random.

A small space-filling design is the one that leaves the least variance over the region under a generic prior,
given the runs already taken. The prior is a product over the factors of a constant plus a rough term, so it
expects main effects first, then pairs: columns come out nearly uncorrelated, and levels balanced.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dger

from sondage.axes import Array, Axes
from sondage.design.failures import choices, promising, region, taken, untried
from sondage.design.situation import Situation
from sondage.space import Categorical, points

OPTIMISED = 200  # runs in all, beyond which an even sample serves as well
POOL, REGION = 1024, 512
NUGGET = 1e-8
LENGTH = 1.0  # of the rough terms, in unit coordinates
ORDER = 2.0  # how many factors the prior expects to interact


def space_filling(situation: Situation, n: int) -> Array:
    """Runs spread over the region, clear of each other and of the runs already taken."""
    earlier = points.distinct(taken(situation))
    fill = _optimised if len(earlier) + n <= OPTIMISED else _plentiful
    return _with_replicates(situation, fill(situation, earlier, n), n)


def random(situation: Situation, n: int) -> Array:
    """Untried runs drawn at random, evenly over the feasible region."""
    space, rng = situation.space, situation.rng
    x = space.sample(8 * n + 512, rng) if space.finite is None else space.finite
    return _with_replicates(situation, untried(situation, rng.permutation(x))[:n], n)


def _with_replicates(situation: Situation, new: Array, n: int) -> Array:
    """Once the space is used up, repeat the least repeated runs, unless that is declared worthless."""
    if len(new) >= n or situation.exact:
        return new
    runs = np.vstack([situation.measured, situation.pending, new])
    options = situation.rng.permutation(points.distinct(runs[situation.space.feasible(runs)]))
    options = options[(situation.space.snap(options) == options).all(axis=1) & promising(situation, options)]
    if not len(options):
        return new
    counts, repeats = np.bincount(points.locate(runs, options) + 1, minlength=len(options) + 1)[1:], []
    for _ in range(n - len(new)):
        repeats.append(least := counts.argmin())
        counts[least] += 1
    return np.vstack([new, options[repeats]])


def _plentiful(situation: Situation, earlier: Array, n: int) -> Array:
    """An even sample; with earlier runs, the points of a larger one that lie farthest from all others."""
    space = situation.space
    wanted = n + max(min(len(earlier), 8 * n), POOL) if len(earlier) else n
    x = untried(situation, space.sample(wanted, situation.rng))
    if len(x) < wanted:
        x = points.distinct(np.vstack([x, choices(situation, 2 * wanted)]))[:wanted]
    if len(x) <= n:
        return x
    u = space.axes.embed(x)
    gap, norms, picks = points.closest(u, space.axes.embed(earlier))[1], (u * u).sum(axis=1), []
    for _ in range(n):
        picks.append(best := gap.argmax())
        gap = np.minimum(gap, norms + norms[best] - 2 * u @ u[best])
        gap[best] = -np.inf
    return x[picks]


def _optimised(situation: Situation, earlier: Array, n: int) -> Array:
    """Add the best run n times; then let each in turn give way to a better one, nearby or anywhere."""
    space, rng = situation.space, situation.rng
    pool = choices(situation, POOL)
    if len(pool) <= n:
        return pool
    scored = region(situation, REGION)
    # Coordinates span what the constraints leave, so that a small region is filled like a large one.
    axes = Axes(pool.min(axis=0), pool.max(axis=0), space.axes.log, space.axes.levels).covering(scored)
    listed = [j for j, factor in enumerate(space.factors.values()) if isinstance(factor, Categorical)]
    shares = (axes.affine()[1] / space.axes.affine()[1])[axes.numeric]  # of each range that is left
    design, reach = pool[:0], np.median(shares) if len(shares) else 1
    for scale in (None, 0.3, 0.15, 0.07) if n > 1 else (None,):
        if scale:
            near = space.nudge(np.resize(design, (POOL // 2, design.shape[1])), scale * reach, rng)
            pool = points.distinct(np.vstack([design, untried(situation, near), pool[-POOL // 4 :]]))
        design = _exchange(axes, listed, pool, scored, earlier, n, started=bool(scale))
    return design


def _exchange(
    axes: Axes, listed: list[int], pool: Array, scored: Array, earlier: Array, n: int, started: bool
) -> Array:
    """One pass over the design's n places. If `started`, the design so far is the head of the pool."""
    picks = list(range(n)) if started else []
    runs = np.vstack([earlier, pool[picks]])
    both = np.vstack([scored, pool])
    rows = _prior(axes, runs, both)  # each run's prior covariance with the scored points, then the pool
    among = _prior(axes, runs, runs) + NUGGET * np.eye(len(runs))
    solved = cho_solve(cho_factor(among), rows) if len(runs) else rows
    m = len(scored)
    cross = np.asfortranarray(_prior(axes, scored, pool) - rows[:, :m].T @ solved[:, m:])
    variance = 1 + NUGGET - np.einsum("ij,ij->j", rows[:, m:], solved[:, m:])
    for place in range(n):
        at = len(earlier) + place
        if started:  # forget the run in this place, which undoes a rank-one update
            column = cho_solve(cho_factor(among), np.eye(len(among))[at])
            regained = column @ rows / np.sqrt(column[at])
            cross = dger(1.0, regained[:m], regained[m:], a=cross, overwrite_a=True)
            variance += regained[m:] ** 2
            rows, runs = np.delete(rows, at, 0), np.delete(runs, at, 0)
            among = np.delete(np.delete(among, at, 0), at, 1)
            del picks[place]
        gain = np.einsum("ij,ij->j", cross, cross) / np.maximum(variance, NUGGET)
        novelty = np.zeros(len(pool))  # levels that no run has yet come first
        for j in listed:
            novelty += ~np.isin(pool[:, j], runs[:, j])
        novelty[picks] = -1
        best = int(np.where(novelty == novelty.max(), gain, -1.0).argmax())
        row, shared = _prior(axes, pool[[best]], both)[0], rows[:, m + best]
        learned = row - cho_solve(cho_factor(among), shared) @ rows if len(runs) else row
        learned = learned / np.sqrt(max(variance[best], NUGGET))
        cross = dger(-1.0, learned[:m], learned[m:], a=cross, overwrite_a=True)
        variance -= learned[m:] ** 2
        among = np.insert(np.insert(among, at, shared, 0), at, np.insert(shared, at, 1 + NUGGET), 1)
        rows, runs = np.insert(rows, at, row, 0), np.insert(runs, at, pool[best], 0)
        picks.insert(place, best)
    return pool[picks]


def _prior(axes: Axes, a: Array, b: Array) -> Array:
    varied = np.flatnonzero(axes.high > axes.low)
    share = min(0.9, ORDER / max(len(varied), 1))  # of each factor's term that is not constant
    a, b = (axes.to_unit(x).T.copy() * np.sqrt(3) / LENGTH for x in (a, b))
    k = np.ones((a.shape[1], b.shape[1]))
    for start in range(0, len(k), 32):  # blocks stay in the processor's cache
        for j in varied:
            gap = np.abs(a[j, start : start + 32, None] - b[j])
            term = gap == 0 if axes.levels[j] else (1 + gap) * np.exp(-gap)
            k[start : start + 32] *= 1 - share + share * term
    return k
