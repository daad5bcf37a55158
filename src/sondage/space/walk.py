"""Even samples of a region too thin to hit by chance: a crowd of walkers, each doing hit-and-run."""

import numpy as np

from sondage.axes import Array, Axes, Mask
from sondage.space.constraints import Constraints


def walk(
    x: Array, rules: Constraints, low: Array, high: Array, log: Mask, steps: int, rng: np.random.Generator
) -> Array:
    """Move feasible points at random, so that they tend to an even spread (in the logarithm, where `log`).

    Every direction keeps the linear equalities. The gap between two other walkers suits a long, thin region;
    a move of as few columns as possible suits a mixture of many parts.
    """
    if (rules.equal & ~rules.linear).any():
        return _wander(x, rules, low, high, log, steps // 2, rng)
    x, n, span = x.copy(), len(x), high - low
    free = span > 0
    equalities = rules.matrix[rules.equal & rules.linear] * span
    equalities /= np.maximum(np.linalg.norm(equalities, axis=1, keepdims=True), 1e-300)
    rank = np.linalg.matrix_rank(equalities) if len(equalities) else 0
    if rank >= free.sum():
        return x
    normal = np.linalg.svd(equalities)[2][:rank] if rank else equalities[:0]
    walls = ~rules.equal & rules.linear
    matrix, offset = rules.matrix[walls], rules.offset[walls]
    turns = np.concatenate(
        [rng.permutation(np.flatnonzero(free)) for _ in range(steps * (rank + 1) // free.sum() + 1)]
    )
    for step in range(steps):
        if step % 3 == 2:
            gap = (x[rng.permutation(n)] - x[rng.permutation(n)]) / np.where(free, span, 1.0)
            direction = (gap - gap @ normal.T @ normal) * span
            direction[np.abs(gap).max(axis=1) < 1e-9] = 0.0
            length = rng.normal(size=n) / np.sqrt(free.sum())
        else:
            if rank:
                moved = rng.choice(np.flatnonzero(free), rank + 1, replace=False)
            else:
                moved = turns[[step - step // 3]]
            direction = np.zeros(len(low))
            direction[moved] = span[moved] * (np.linalg.svd(normal[:, moved])[2][-1] if rank else 1.0)
            length = rng.normal(size=n) * 10 ** rng.uniform(-2.5, 0, n)
        direction = np.where(np.abs(direction) > 1e-13 * span, direction, 0.0)
        if rules.linear.all():
            rates = np.concatenate([direction, -direction, direction @ matrix.T], axis=-1)
            room = np.maximum(np.hstack([high - x, x - low, -(x @ matrix.T + offset)]), 0.0)
            closing = rates / (room + 1e-150)
            ahead, behind = 1 / closing.max(axis=1).clip(1e-12), 1 / (-closing).max(axis=1).clip(1e-12)
            length = rng.random(n) * (ahead + behind) - behind
        trial = x + length[:, None] * direction
        inside = ((trial >= low) & (trial <= high)).all(axis=1)
        trial[~inside] = x[~inside]
        take = rules.holds(trial) & (rng.random(n) < np.prod(x[:, log] / trial[:, log], axis=1))
        x[take] = trial[take]
    return x


def _wander(
    x: Array, rules: Constraints, low: Array, high: Array, log: Mask, steps: int, rng: np.random.Generator
) -> Array:
    """On a curved equality, step off it and be pulled back. The spread along it is only roughly even."""
    axes, free = Axes(low, high, log, np.zeros(len(low), np.intp)), high > low
    x = x.copy()
    for _ in range(steps):
        u = axes.to_unit(x)
        reach = (u.std(axis=0) + 0.01) * free * 10 ** rng.uniform(-1.5, 0, (len(x), 1)) / np.sqrt(len(low))
        trial = np.clip(axes.from_unit(u + reach * rng.normal(size=x.shape)), low, high)
        trial = rules.project(trial, low, high, log, free, steps=6)
        take = rules.holds(trial) & ~(free & ((trial == low) | (trial == high))).any(axis=1)
        x[take] = trial[take]
    return x
