"""Starting values for a formula's parameters.

Parameters that enter linearly are solved for. The others are drawn at the sizes that the data suggest: a
factor's values and range, the response, their powers and their inverses. The best draws are varied one
parameter at a time, and the best of those are taken downhill.
"""

from collections.abc import Mapping

import numpy as np

from sondage.axes import Array, Mask
from sondage.models.criteria import Distances, Rows
from sondage.models.formula.network import Formula
from sondage.models.solver import solve

SAMPLE = 300  # rows
DRAWS = 120  # for each parameter that is not linear, and as many again to vary the best
DESCENTS = 12


@np.errstate(all="ignore")
def find_start(formula: Formula, rows: Rows, given: Mapping[str, float], rng: np.random.Generator) -> Array:
    """Values that are `given` stay as they are while the others are drawn."""
    w = np.array([given.get(name, 1.0) for name in formula.parameters], dtype=float)
    free = np.array([name not in given for name in formula.parameters])
    if not free.any():
        return w
    order = np.lexsort((rows.y, *rows.x.T))
    rows = rows.take(order if len(order) <= SAMPLE else rng.choice(order, SAMPLE, replace=False))
    linear = _linear(formula, free)
    drawn = np.flatnonzero(free & ~linear)
    problem, sd = Distances(formula, rows), np.sqrt(rows.floored())

    def complete(trial: Array) -> tuple[float, Array]:
        trial = np.where(linear, 0.0, trial)
        rest = (rows.y - formula.value(trial, rows.x)) / sd
        if linear.any():
            basis = formula.weight_jacobian(trial, rows.x, linear) / sd[:, None]
            size = np.linalg.norm(basis, axis=0)
            if not np.isfinite(rest @ rest + size.sum()):
                return np.inf, trial
            size[size == 0] = 1.0
            trial[linear] = np.linalg.lstsq(basis / size, rest, rcond=1e-12)[0] / size
            rest = rest - basis @ trial[linear]
        return float(np.nan_to_num(rest @ rest, nan=np.inf, posinf=np.inf)), trial

    tried = [complete(w)]
    if not len(drawn):
        return tried[0][1]
    count = DRAWS * min(len(drawn) + 1, 8)
    draws = _draw(rows.x[:, formula.used], rows.y, (2 * count, len(drawn)), rng)
    for draw in draws[:count]:
        w[drawn] = draw
        tried.append(complete(w))
    # Each lineage improves by itself, so that the descents do not all start in one valley.
    best = sorted(tried, key=lambda pair: pair[0])[:DESCENTS]
    for turn, draw in enumerate(draws[count:]):
        cost, trial = best[turn % DESCENTS]
        trial, k = trial.copy(), rng.integers(len(drawn))
        trial[drawn[k]] = draw[k] if rng.random() < 0.7 else trial[drawn[k]] * rng.lognormal(0, 0.2)
        if (varied := complete(trial))[0] < cost:
            best[turn % DESCENTS] = varied
    ends = [solve(problem, trial, np.zeros(len(w)), steps=40, tolerance=1e-9) for _, trial in best]
    costs = np.nan_to_num([end.cost for end in ends], nan=np.inf, posinf=np.inf)
    equal = costs.min() * (1 + 1e-6) + 1e-20 * np.sum((rows.y / sd) ** 2)
    # Among equal fits the gentlest wins: evenly spaced rows cannot tell a wave from its aliases.
    w = min(
        (end.weights for end, cost in zip(ends, costs, strict=True) if cost <= equal),
        key=lambda w: np.abs(np.nan_to_num(formula.input_jacobian(w, rows.x))).sum(),
    )
    for k in drawn[w[drawn] < 0]:  # a width that only appears squared is reported as positive
        cost, flipped = complete(np.where(np.arange(len(w)) == k, -w, w))
        w = flipped if cost <= equal < np.inf else w
    return w


def _linear(formula: Formula, free: Mask) -> Mask:
    """Free parameters in which the formula is linear, all at once."""
    chosen: set[str] = set()
    for name, is_free, derivative in zip(formula.parameters, free, formula.derivatives, strict=True):
        if is_free and not {name, *chosen} & set(derivative.names):
            chosen.add(name)
    return np.array([name in chosen for name in formula.parameters])


def _draw(x: Array, y: Array, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    columns = np.column_stack([x, y])
    column = rng.choice(x.shape[1] + 1, shape, p=[0.85 / x.shape[1]] * x.shape[1] + [0.15] if x.size else [1])
    value = columns[rng.integers(len(y), size=shape), column]
    span = np.ptp(columns, axis=0)[column] * 10 ** rng.uniform(-2, 0.3, shape)
    size, sign = rng.lognormal(0, 1, shape), rng.choice([1, -1], shape, p=[0.7, 0.3])
    kinds = [
        (3, value),  # a position
        (3, sign * span),  # a width, period or lifetime
        (3, sign / span),  # a rate or frequency
        (3, sign * size),  # an exponent or phase
        (1, sign * size * value * 10),  # an activation temperature
        (2, sign * size / value ** rng.integers(1, 4, shape)),  # a polynomial's coefficient
        (1, sign * span ** rng.choice([-2.0, 2.0], shape)),  # a variance
        (2, sign * 10 ** rng.uniform(-6, 6, shape)),
    ]
    odds = np.array([odds for odds, _ in kinds])
    draws = np.choose(rng.choice(len(kinds), shape, p=odds / odds.sum()), [kind for _, kind in kinds])
    return np.where(np.isfinite(draws), draws, 1.0)
