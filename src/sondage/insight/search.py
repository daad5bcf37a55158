"""The best setting for a cost, within limits, among the runs that can be written on a sheet.

A pool of settings gives starts in different places. SLSQP takes each to its local optimum as if no numeric
factor had steps; random moves that shrink then settle levels, steps and the edge of where runs fail.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sondage.axes import Array, Indices, Mask
from sondage.insight.slices import rules
from sondage.space import Space, points

POOL = 2048
MOVES = 24  # tried from each start in a round
REACHES = (0.5, 0.5, 0.25, 0.1, 0.03, 0.01, 0.003, 0.001)  # of each round, in unit coordinates
STEP = 1e-5  # of central differences, in unit coordinates
MARGIN = 1e-4  # kept clear of each limit, so that rounding the setting seldom crosses it
PENALTY = 30.0  # on missing a wanted value; steep enough that it is hit wherever it can be


class Marks(NamedTuple):
    """How some settings fare. Each figure is of order 1 across the region."""

    cost: Array  # (m,)
    excess: Array  # (m, limits); at most 0 where a limit is met
    miss: Array  # (m, wanted values); 0 where one is hit

    @property
    def breach(self) -> Array:
        return np.nan_to_num(np.maximum(self.excess, 0).sum(axis=1), nan=np.inf)

    @property
    def total(self) -> Array:
        return np.nan_to_num(self.cost + PENALTY * np.abs(self.miss).sum(axis=1), nan=np.inf)

    def ranking(self) -> Indices:
        return np.lexsort((self.total, self.breach))


class Search:
    """Over `space`, less the points that `usable` refuses. `tried` are settings worth starting from."""

    def __init__(
        self, space: Space, usable: Callable[[Array], Mask], tried: Array, rng: np.random.Generator
    ) -> None:
        self.space, self.usable, self.rng = space, usable, rng
        pool = space.finite
        if pool is None:
            pool = np.vstack([space.pool(POOL, rng), space.snap(tried)])
            pool = points.distinct(pool[space.feasible(pool)])
        self.pool = pool[usable(pool)]

    def best(self, mark: Callable[[Array], Marks], starts: int = 6) -> Array:
        """The setting that breaches the limits least and, of those, costs least; shape (d,)."""
        ranked = self.pool[mark(self.pool).ranking()]
        if self.space.finite is not None:
            return ranked[0]
        leaders = self._apart(ranked, starts)
        leaders = self._better(mark, leaders, np.array([self._polish(mark, x, True) for x in leaders]))
        for reach in REACHES:
            moves = self.space.nudge(np.tile(leaders, (MOVES, 1)), reach, self.rng)
            leaders = self._better(mark, leaders, moves)
        leaders = leaders[mark(leaders).ranking()[:2]]
        leaders = self._better(mark, leaders, np.array([self._polish(mark, x, False) for x in leaders]))
        winner = leaders[mark(leaders).ranking()[0]]
        self.pool = np.vstack([self.pool, winner])  # a good start for the next question
        return winner

    def _apart(self, ranked: Array, n: int) -> Array:
        """The best rows that are not close to a better one."""
        u = self.space.axes.embed(ranked[: max(len(ranked) // 4, 1)])
        near, open_ = 0.06 * u.shape[1], np.ones(len(u), bool)
        chosen: list[int] = []
        while open_.any() and len(chosen) < n:
            chosen.append(int(open_.argmax()))
            open_ &= ((u - u[chosen[-1]]) ** 2).sum(axis=1) > near
        return ranked[chosen]

    def _better(self, mark: Callable[[Array], Marks], leaders: Array, rivals: Array) -> Array:
        """For each leader the best of itself and its rivals, which come in the leaders' order, repeated."""
        x = np.vstack([leaders, rivals])
        order = mark(x).ranking()
        order = order[(self.space.feasible(x) & self.usable(x))[order]]
        return x[order[np.unique(order % len(leaders), return_index=True)[1]]]

    def _polish(self, mark: Callable[[Array], Marks], x: Array, stepped_too: bool) -> Array:
        space = self.space
        counts = np.array([scale.count for scale in space.scales])
        continuous, stepped = counts == np.inf, space.axes.numeric & (counts > 1) & (counts < np.inf)
        if stepped_too and stepped.any():
            x = space.snap(self._descend(mark, x, continuous | stepped)[None])[0]
        return space.snap(self._descend(mark, x, continuous)[None])[0] if continuous.any() else x

    def _descend(self, mark: Callable[[Array], Marks], x: Array, free: Mask) -> Array:
        from scipy.optimize import minimize

        axes, region, k = self.space.axes, rules(self.space), int(free.sum())
        start, probes = axes.to_unit(x), STEP * np.vstack([np.zeros(k), np.eye(k), -np.eye(k)])
        ends = np.array([[scale.low, scale.high] for scale in self.space.scales], float).T
        low, high = axes.to_unit(ends)[:, free]
        first = mark(x[None])
        equal = np.repeat([False, True], [first.excess.shape[1], first.miss.shape[1]])
        sway = np.empty(0)
        if region is not None:
            equal = np.concatenate([equal, region.equal])
            sway = np.abs(region.measure(x[None])[1][0]) @ (ends[1] - ends[0]) + 1e-300

        def rows(v: Array) -> Array:
            u = np.tile(start, (len(v), 1))
            u[:, free] = v
            return np.where(free, axes.from_unit(u), x)

        latest: dict[bytes, tuple[Array, Array]] = {}

        def at(v: Array) -> tuple[Array, Array]:
            """The cost, then each condition, and their slopes; one call of the models gives them all."""
            if v.tobytes() not in latest:
                around = np.clip(v + probes, low, high)
                marks = mark(settings := rows(around))
                parts = [marks.cost[:, None], marks.excess + MARGIN, marks.miss]
                parts += [] if region is None else [region.measure(settings)[0] / sway]
                table = np.nan_to_num(np.hstack(parts), nan=1e6, posinf=1e6, neginf=-1e6)
                width = np.diagonal(around[1 : k + 1] - around[k + 1 :])
                latest.clear()
                latest[v.tobytes()] = (
                    table[0],
                    np.ascontiguousarray((table[1 : k + 1] - table[k + 1 :]).T / width),
                )
            return latest[v.tobytes()]

        def condition(kind: str, which: Indices) -> dict[str, object]:
            return {"type": kind, "fun": lambda v: -at(v)[0][which], "jac": lambda v: -at(v)[1][which]}

        movable = at(start[free])[1][1:].any(axis=1)  # SLSQP gives up on an equality that nothing can change
        groups = {"eq": 1 + np.flatnonzero(equal & movable), "ineq": 1 + np.flatnonzero(~equal)}
        result = minimize(
            lambda v: (at(v)[0][0], at(v)[1][0].copy()),
            np.clip(start[free], low, high),
            jac=True,
            method="SLSQP",
            bounds=np.c_[low, high],
            constraints=[condition(kind, which) for kind, which in groups.items() if len(which)],
            options={"maxiter": 40, "ftol": 1e-8},
        )
        return rows(result.x[None])[0] if np.isfinite(result.x).all() else x
