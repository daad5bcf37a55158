"""Fitting a committee that resists gross outliers.

Suspects are the runs that a model predicts far worse than the others. They are set aside only if the evidence
says that blunders explain them better than any member does, so a peak that its neighbours bear out stays.
"""

from dataclasses import replace

import numpy as np

from sondage.axes import Array, Mask
from sondage.models.committee.members import MEMBERS, ROUGH, with_peaks
from sondage.models.committee.model import Committee
from sondage.models.committee.race import race
from sondage.models.contract import BLOCK, Data, LeftOut
from sondage.models.kernel.learner import Learner
from sondage.models.kernel.maps import Spot
from sondage.models.kernel.member import Member
from sondage.models.kernel.posterior import CENTRES

FEWEST = 8  # runs, below which nothing can be called an outlier
MOST = 0.2  # of the runs may be set aside
BLUNDERS = 0.04  # the prior chance that a run is one
FAR = 4.5  # robust standard deviations make a suspect...
GROSS = 0.5  # ...if they also come to this share of the response's spread
CLEARED = 3.5  # a suspect is innocent within this many sd of what a committee expects without it
BENEFIT = 12.0  # of the doubt, in log evidence, for a miss under twice the spread: the model may be at fault
PEAKS = 3  # real ones, that get a term of their own
ROUNDS = 3
SCOUT_ROWS = 128


def fit_committee(data: Data, seed: int = 0) -> Committee:
    # Stopping early amplifies rounding, so the rows go in an order that does not depend on how they came.
    order = np.lexsort([data.y_sd, data.y, *data.x.T])[np.random.default_rng(seed).permutation(len(data.y))]
    data = replace(data.take(order), axes=data.axes.covering(data.x))
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
        committee, aside = _resist(data, seed)
    mean, variance = np.empty((2, len(order)))
    mean[order[~aside]], variance[order[~aside]] = committee.left_out.mean, committee.left_out.variance
    if aside.any():
        mean[order[aside]], variance[order[aside]] = _expected(committee, data.take(aside))
    return replace(committee, left_out=LeftOut(mean, variance, np.sort(order[aside])))


def _resist(data: Data, seed: int) -> tuple[Committee, Mask]:
    aside = np.zeros(len(data.y), bool)
    committee, cost = race(data, seed)
    if len(data.y) < FEWEST or not np.ptp(data.y):
        return committee, aside
    members = list(MEMBERS)
    if spots := _real_peaks(committee, data):
        rival, rest = race(data, seed, peaked := with_peaks(spots))
        if rest < cost:
            committee, cost, members = rival, rest, peaked
    if (data.y_sd == 0).all():
        return committee, aside
    tried, suspects = {aside.tobytes()}, _scout(data, seed)
    for _ in range(ROUNDS):
        if suspects.tobytes() in tried:
            suspects = _suspects(committee.members[0], data, aside)
        if suspects.tobytes() in tried:
            break
        tried.add(suspects.tobytes())
        rival, rest = race(data.take(~suspects), seed, members)
        mean, variance = _expected(rival, data.take(suspects))
        innocent = np.zeros_like(aside)
        innocent[suspects] = np.abs(data.y[suspects] - mean) < CLEARED * np.sqrt(variance)
        if not innocent.any() and (total := rest + _blunder_cost(data.y, suspects, mean)) < cost:
            committee, cost, aside = rival, total, suspects
        suspects = _suspects(rival.members[0], data, suspects) & ~innocent  # others may have been hiding
    return committee, aside


def _real_peaks(committee: Committee, data: Data) -> list[Spot]:
    """Where the committee passes off as noise a value that is exact, or that a replicate confirms."""
    miss = np.abs(data.y - committee.left_out.mean)
    worst = np.argsort(-miss)[: 2 * PEAKS]
    worst = worst[miss[worst] > max(FAR * 1.4826 * np.median(miss), GROSS * data.y.std())]
    worst = worst[np.abs(data.y[worst] - committee.mean(data.x[worst])) > miss[worst] / 4]
    v, spots = data.axes.embed(data.x), {}
    for row in worst:
        if data.y_sd[row] == 0 or _confirmed(data, row, miss[row]):
            gaps = np.linalg.norm(v - v[row], axis=1)
            at = tuple(float(u) for u in v[row, : data.axes.numeric.sum()])
            spots[at] = Spot(at, rate=float(4 / gaps[gaps > 0].min(initial=2)))
    return list(spots.values())[:PEAKS]


def _expected(committee: Committee, data: Data) -> tuple[Array, Array]:
    """The mean and variance of measurements that the committee has not seen."""
    prediction = committee.predict(data.x, committee.scatter(data.x) + np.nan_to_num(data.y_sd) ** 2)
    return prediction.mean, prediction.sd**2


def _scout(data: Data, seed: int) -> Mask:
    """The suspects of one plain member, which cannot bend itself round an outlier as the others can."""
    aside = np.zeros(len(data.y), bool)
    for _ in range(ROUNDS + 1):
        rest = data.take(~aside)
        scout = Learner(ROUGH, "plain", rest, np.random.default_rng(seed), SCOUT_ROWS, noise=-2)
        scout.descent.advance(12)
        member = scout.learned(None if len(data.y) <= CENTRES else CENTRES // 3).member
        before, aside = aside, _suspects(member, data, aside, gross=1.0)
        if (before == aside).all():
            break
    return aside


def _suspects(member: Member, data: Data, aside: Mask, gross: float = GROSS) -> Mask:
    """The rows that a member fitted without those `aside` finds far off, on its own scale.

    An outlier also spoils its neighbours' predictions, so the worst goes first and the rest are judged again.
    """
    scale, n = member.scale, len(data.y)
    z, stretch = scale.forward(data.y), scale.stretch(data.y)
    noise = (np.nan_to_num(data.y_sd) ** 2 + member.even_scatter) / stretch**2 + member.scatter
    exact = len(member.weights) == n - aside.sum()  # every other row is a centre
    miss, variance = np.empty((2, n))
    for rows in np.array_split(others := np.flatnonzero(aside | (not exact)), len(others) // BLOCK + 1):
        view = member.view(data.x[rows])
        miss[rows] = np.nan_to_num(z[rows] - scale.forward(view.mean), nan=np.inf)
        variance[rows] = view.variance / view.stretch**2 + np.nan_to_num(np.abs(noise[rows]))
    if exact:
        inside, precision, weights = np.flatnonzero(~aside), member.root.T @ member.root, member.weights
    found, free = np.zeros(n, bool), data.y_sd != 0
    while found.sum() < MOST * n:
        if exact:
            live = ~found[inside]
            variance[inside[live]] = 1 / precision.diagonal()[live]
            miss[inside[live]] = weights[live] * variance[inside[live]]
        score = np.abs(miss) / np.sqrt(variance)
        usual = 1.4826 * np.median(score[~aside & ~found])
        score[found | ~free | (np.abs(miss) < gross)] = 0
        if not score.max() > FAR * max(usual, 0.3):
            break
        for row in np.argsort(-score, kind="stable")[: 1 if exact else int(MOST * n - found.sum()) + 1]:
            if score[row] > FAR * max(usual, 0.3):
                free[row] = found[row] = not _confirmed(
                    data, row, abs(data.y[row] - scale.back(z[row] - miss[row]))
                )
        if exact and found[row := score.argmax()] and not aside[row]:
            column = precision[:, at := np.searchsorted(inside, row)]
            weights = weights - column * (weights[at] / column[at])
            precision = precision - np.outer(column, column / column[at])
    return found


def _confirmed(data: Data, row: int, miss: float) -> bool:
    """Whether a replicate agrees with this row, far better than the model does."""
    twins = np.flatnonzero(np.abs(data.y - data.y[row]) <= np.nan_to_num(miss, nan=data.y.std()) / 4)
    return int((data.x[twins] == data.x[row]).all(axis=1).sum()) > 1


def _blunder_cost(y: Array, aside: Mask, expected: Array) -> float:
    """Minus the log density of the values set aside, as rare draws from a wide Cauchy distribution.

    Each counts as less likely the larger their share, lest a flat response lose its peak run by run.
    """
    rest, odd = y[~aside], y[aside]
    width, chance = 3 * (rest.std() or y.std()), BLUNDERS * np.exp(-((aside.mean() / 0.1) ** 2))
    density = chance / (np.pi * width) / (1 + ((odd - rest.mean()) / width) ** 2)
    slight = np.abs(odd - expected) < 2 * rest.std()
    return float(np.sum(BENEFIT * slight - np.log(density)))
