"""Each factor's share of a response's variance over the region.

first = Var(E[y | x_j]) / Var(y), and total = E[Var(y | all but x_j)] / Var(y). With independent factors these
are Sobol's indices, by Saltelli's and Jansen's estimators. Otherwise the same two definitions are applied to
the region's own distribution (Kucherenko's indices), and no model is asked about a forbidden setting.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.insight.slices import crowding, moved, rules
from sondage.insight.subject import Subject, Surface, in_blocks
from sondage.space import points

BUDGET = 2**15  # points at which each member is evaluated, roughly
OFFERS = 16  # values among which a factor is drawn afresh, given the others

SOBOL, KUCHERENKO, RATIO = "Sobol indices", "Kucherenko indices", "correlation ratios"


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """A value for each factor that can vary. The sd are over the committee, and NaN for other models."""

    method: str
    factors: list[str]
    first: Array
    first_sd: Array
    total: Array  # NaN for a factor that cannot move while the others stay
    total_sd: Array

    @property
    def ranking(self) -> list[str]:
        """The factors, the most important first."""
        return [self.factors[k] for k in np.argsort(-np.fmax(self.total, self.first), kind="stable")]


def sensitivity(subject: Subject, surface: Surface) -> Sensitivity:
    space, varied, rng = subject.space, subject.varied, subject.rng()
    n = 2 ** int(np.clip(np.log2(BUDGET / (len(varied) + 2)), 9, 12))
    weights, members = zip(*surface.model.voices(), strict=True)

    def values(x: Array) -> Array:
        """A row for the model, then one for each of its members."""
        each = np.array([in_blocks(member, x) for member in members])
        return surface.within_limits(np.vstack([np.array(weights) @ each, each]))

    a, b = np.hsplit(points.sobol(n, 2 * len(space.names), rng), 2)
    a, b = points.spread(space.scales, a), points.spread(space.scales, b)
    if space.candidates is None and space.feasible(np.vstack([a, b])).all() and subject.works(a).all():
        method, (first, total) = SOBOL, _independent(values, a, b, varied)
    else:
        method = KUCHERENKO if space.candidates is None else RATIO
        first, total = _dependent(subject, values, n, rng)

    def summary(indices: Array) -> tuple[Array, Array]:
        indices = indices.clip(0, 1)
        spread = np.sqrt((indices[:, 1:] - (indices[:, 1:] @ weights)[:, None]) ** 2 @ weights)
        return indices[:, 0], spread if len(members) > 1 else np.full(len(varied), np.nan)

    shape = len(varied), len(members) + 1
    first, total = np.reshape(first, shape), np.reshape(total, shape)
    if method == SOBOL:
        first = np.minimum(first, total)  # true of the indices, and the second estimate is the steadier
    return Sensitivity(method, [space.names[j] for j in varied], *summary(first), *summary(total))


def _independent(
    values: Callable[[Array], Array], a: Array, b: Array, varied: list[int]
) -> tuple[Array, Array]:
    at_a, at_b = values(a), values(b)
    both = np.hstack([at_a, at_b])
    at_b, variance = at_b - np.nanmean(both, axis=1, keepdims=True), _variance(both)
    first, total = [], []
    for j in varied:
        change = values(np.where(np.arange(a.shape[1]) == j, b, a)) - at_a
        first.append(np.nanmean(at_b * change, axis=1) / variance)
        total.append(np.nanmean(change**2, axis=1) / 2 / variance)
    return np.array(first), np.array(total)


def _dependent(
    subject: Subject, values: Callable[[Array], Array], n: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    space = subject.space
    x = space.sample(2 * n, rng) if space.candidates is None else space.candidates[: 8 * BUDGET]
    x = x[subject.works(x)] if subject.works(x).any() else x
    y = values(x)
    x, y = x[np.isfinite(y).all(axis=0)], y[:, np.isfinite(y).all(axis=0)]
    variance, first, total = _variance(y), [], []
    for j in subject.varied:
        first.append(_explained(x[:, j], y, bool(space.axes.levels[j])) / variance)
        if space.candidates is not None or _tied(subject, j):
            total.append(np.full(len(y), np.nan))
        else:
            change = values(_redrawn(subject, x[:n], j, rng)) - y[:, :n]
            total.append(np.nanmean(change**2, axis=1) / 2 / variance)
    return np.array(first), np.array(total)


def _variance(y: Array) -> Array:
    """Infinite for a flat response, so that no factor gets a share of rounding noise."""
    variance = np.nanvar(y, axis=1)
    return np.where(variance > 1e-24 * np.nanmean(y**2, axis=1), variance, np.inf)


def _explained(column: Array, y: Array, levels: bool) -> Array:
    """The variance of y's mean between slices of a column, less what chance alone would give."""
    count = max(2, round(len(column) ** 0.4))
    if not levels and len(np.unique(column)) > count:
        column = np.searchsorted(np.quantile(column, np.arange(1, count) / count), column).astype(float)
    _, group, sizes = np.unique(column, return_inverse=True, return_counts=True)
    y = y - y.mean(axis=1, keepdims=True)
    between = np.array([(np.bincount(group, row) ** 2 / sizes).sum() for row in y]) / len(column)
    return between - (y.var(axis=1) - between) * (len(sizes) - 1) / max(len(column) - len(sizes), 1)


def _tied(subject: Subject, j: int) -> bool:
    """Whether equalities hold a factor in a way that making room in a mixture cannot meet."""
    if (found := rules(subject.space)) is None:
        return False
    name, equalities = subject.space.names[j], np.flatnonzero(found.equal)
    group = {other for i in equalities if name in found.trees[i].names for other in found.trees[i].names}
    touching = [i for i in equalities if group & set(found.trees[i].names)]
    return len(touching) > 1 or not found.linear[touching].all()


def _redrawn(subject: Subject, x: Array, j: int, rng: np.random.Generator) -> Array:
    """Each row with column j drawn afresh from what the region allows, given the other columns.

    The row itself is one of a ring of evenly spaced offers, so the draw keeps the region's distribution
    however narrow the allowed stretch is.
    """
    space, scale, axes = subject.space, subject.space.scales[j], subject.space.axes
    if scale.count <= 4 * OFFERS:
        offers = np.tile(scale.values(), (len(x), 1))
    else:
        straight, back = (np.log, np.exp) if axes.log[j] else (np.asarray, np.asarray)
        low, high = straight([scale.low, scale.high])
        shares = (straight(x[:, j, None]) - low) / (high - low) + np.arange(OFFERS) / OFFERS
        offers = back(low + (high - low) * np.where(shares > 1, shares - 1, shares))
    rows = moved(space, np.repeat(x, offers.shape[1], axis=0), {j: offers.ravel()})
    odds = (crowding(space, rows, j) * space.contains(rows)).reshape(offers.shape)
    rows, drawn, left = rows.reshape(*offers.shape, -1), x.copy(), np.arange(len(x))
    while len(left := left[odds[left].any(axis=1)]):  # asking where runs fail is slow, so ask only of draws
        steps = odds[left].cumsum(axis=1)
        chosen = (steps > rng.random((len(left), 1)) * steps[:, -1:]).argmax(axis=1)
        good = subject.works(rows[left, chosen])
        drawn[left[good]], odds[left, chosen] = rows[left, chosen][good], 0
        left = left[~good]
    return drawn
