"""Constraints as functions of the settings.

x has shape (n, d) and holds only the factors that the constraints name; k counts the comparisons.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from sondage import limits
from sondage.axes import Array, Mask
from sondage.errors import SondageError
from sondage.expression import Comparison, parse_comparisons
from sondage.space.factors import Factor
from sondage.space.values import hint

ROUNDING = 1e-11  # a comparison holds if changing the settings by this share of themselves would make it hold


def read_constraint(text: str, factors: Mapping[str, Factor]) -> tuple[Comparison, ...]:
    """The comparisons of one constraint, once its names are checked against the factors."""
    comparisons = parse_comparisons(text, factors)
    for comparison in comparisons:
        if not comparison.excess.names:
            raise SondageError(f"The constraint {text!r} names no factor. Mend or remove it.")
        for name in comparison.excess.names:
            if name not in factors:
                advice = hint(name, factors) or f" The factors are {', '.join(factors)}."
                raise SondageError(f"The constraint {text!r} uses {name!r}, which is not a factor.{advice}")
            if not factors[name].numeric:
                raise SondageError(
                    f"The constraint {text!r} uses {name!r}, whose levels are not numbers. "
                    "To rule out combinations of levels, list the allowed runs in a table of candidates."
                )
    return comparisons


class Constraints:
    def __init__(self, comparisons: Sequence[Comparison], names: Sequence[str]) -> None:
        self.names = names
        self.equal = np.array([c.relation == "==" for c in comparisons])
        self.strict = np.array([c.relation in ("<", ">") for c in comparisons])
        self.trees = [c.excess for c in comparisons]
        self.slopes = [[tree.derivative(name) for name in names] for tree in self.trees]
        self.linear = np.array([not any(slope.names for slope in row) for row in self.slopes])
        self.curved = np.flatnonzero(~self.linear)
        # A linear comparison's excess is `matrix @ x + offset`. The other rows are 0.
        self.matrix, self.offset = np.zeros((len(self.trees), len(names))), np.zeros(len(self.trees))
        for i in np.flatnonzero(self.linear).tolist():
            self.matrix[i] = np.nan_to_num(
                [slope.evaluate({}) for slope in self.slopes[i]], posinf=0, neginf=0
            )
            self.offset[i] = self.trees[i].evaluate(dict.fromkeys(names, 0.0))
            if np.abs(self.matrix[i]).max() > limits.MAGNITUDE:
                raise SondageError(f"{comparisons[i]} has numbers too large to compute with. Scale it down.")

    def measure(self, x: Array) -> tuple[Array, Array, Array]:
        """Each comparison's excess (n, k), its slopes (n, k, d), and the excess due to rounding (n, k)."""
        excess = x @ self.matrix.T + self.offset
        slopes = np.broadcast_to(self.matrix, (len(x), *self.matrix.shape))
        if not len(self.curved):
            return excess, slopes, ROUNDING * (np.abs(x) @ np.abs(self.matrix.T))
        slopes, columns = slopes.copy(), dict(zip(self.names, x.T, strict=True))
        for i in self.curved:
            excess[:, i] = self.trees[i].evaluate(columns)
            for j, name in enumerate(self.names):
                if name in self.trees[i].names:
                    slopes[:, i, j] = self.slopes[i][j].evaluate(columns)
        slopes[~(np.abs(slopes) < 1e150)] = 0.0
        return excess, slopes, ROUNDING * np.einsum("nkd,nd->nk", np.abs(slopes), np.abs(x))

    def holds(self, x: Array, leeway: Array | None = None) -> Mask:
        """Whether each row meets every comparison. `leeway` (n, d) is how far off equalities may be."""
        excess, slopes, margin = self.measure(x)
        if leeway is not None:
            margin = margin + self.equal * np.einsum("nkd,nd->nk", np.abs(slopes), leeway)
        met = np.where(self.equal, np.abs(excess), excess) <= margin
        return (met & (~self.strict | (excess < -margin))).all(axis=1)

    def shortfall(self, x: Array, weight: Array) -> Array:
        """How badly each row misses, as a weighted sum over the comparisons; 0 if it is feasible."""
        excess, _, margin = self.measure(x)
        allowed = np.where(self.strict, -2 * margin - 1e-300, margin)
        miss = np.where(self.equal, np.abs(excess), excess) - allowed
        return np.nan_to_num(np.maximum(miss, 0.0), nan=1e150, posinf=1e150) @ weight

    def tighten(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Narrow each range to what the linear comparisons leave of it, given the other ranges."""
        matrix = np.vstack([self.matrix, -self.matrix[self.equal]])
        offset = np.concatenate([self.offset, -self.offset[self.equal]])
        others = 1 - np.eye(len(low))
        for _ in range(8):
            least = np.minimum(matrix * low, matrix * high)
            room = -offset[:, None] - least @ others
            room[np.abs(room) < 1e-14 * (np.abs(least) @ others)] = 0.0
            bound = room / np.where(matrix == 0, np.nan, matrix)
            high = np.clip(np.fmin.reduce(np.where(matrix > 0, bound, np.inf), initial=np.inf), low, high)
            low = np.clip(np.fmax.reduce(np.where(matrix < 0, bound, -np.inf), initial=-np.inf), low, high)
        return low, high

    def project(self, x: Array, low: Array, high: Array, log: Mask, free: Mask, steps: int = 30) -> Array:
        """Move the `free` columns towards the region by Gauss-Newton steps. Some rows may not arrive."""
        x, rows = x.copy(), np.arange(len(x))
        decades = np.log(np.where(log, high, 1.0) / np.where(log, low, 1.0))
        for _ in range(steps):
            at = x[rows]
            excess, slopes, margin = self.measure(at)
            miss = np.where(self.equal, excess, np.maximum(excess, 0.0))
            keep = (np.abs(miss) > margin / 100).any(axis=1) & np.isfinite(miss).all(axis=1)
            if not keep.any():
                break
            rows, at, miss = rows[keep], at[keep], miss[keep]
            reach = np.where(log, at * decades, high - low) * free
            # Comparisons that a row has just reached stay active, or it would zigzag down a wedge.
            active = self.equal | (excess[keep] > -margin[keep])
            # Only those are solved for, since a row seldom meets more than a few.
            first = np.argsort(~active, axis=1, kind="stable")[:, : active.sum(axis=1).max()]
            miss, active = np.take_along_axis(miss, first, 1), np.take_along_axis(active, first, 1)
            slopes = slopes[np.flatnonzero(keep)[:, None], first] * active[:, :, None] * reach[:, None, :]
            move = _least_move(slopes, miss)
            blocked = np.where(move < 0, at <= low, at >= high)
            if (again := blocked.any(axis=1)).any():
                move[again] = _least_move(slopes[again] * ~blocked[again, None, :], miss[again])
            x[rows] = moved = np.clip(at + move * reach, low, high)
            rows = rows[(moved != at).any(axis=1)]
        return x


def _least_move(slopes: Array, miss: Array) -> Array:
    """The shortest move that cancels each row's misses to first order, or comes closest."""
    size = np.sqrt(np.einsum("nkd,nkd->nk", slopes, slopes))
    size[size == 0] = np.inf
    slopes, miss = slopes / size[:, :, None], np.clip(miss / size, -1e3, 1e3)
    if (k := miss.shape[1]) > 1:
        gram = slopes @ slopes.transpose(0, 2, 1) + 1e-10 * np.eye(k)
        miss = np.linalg.solve(gram, miss[:, :, None])[:, :, 0]
    return -np.einsum("nkd,nk->nd", slopes, miss)
