"""What the constraints leave of the factors that they name. Here x holds those factors alone."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.expression import Comparison
from sondage.space import points
from sondage.space.constraints import Constraints
from sondage.space.factors import Factor
from sondage.space.scales import tidy
from sondage.space.walk import walk

LISTABLE = 200_000  # cells in a grid whose every point is tried
TRIALS = 2048  # random points that gauge a region, and walkers that explore a thin one


class Region:
    """Everything kept here comes from fixed seeds, so no answer depends on earlier calls."""

    def __init__(self, factors: Mapping[str, Factor], comparisons: Sequence[Comparison]) -> None:
        named = {name for comparison in comparisons for name in comparison.excess.names}
        self.names = [name for name in factors if name in named]
        self.rules = Constraints(comparisons, self.names)
        whole = [factors[name].scale for name in self.names]
        bounds = self.rules.tighten(
            np.array([s.low for s in whole], float), np.array([s.high for s in whole], float)
        )
        self.scales = [s.within(low, high) for s, low, high in zip(whole, *bounds, strict=True)]
        self.low = np.array([s.low for s in self.scales], float)
        self.high = np.array([s.high for s in self.scales], float)
        self.log = np.array([s.log for s in self.scales])
        self.counts = np.array([s.count for s in self.scales], float)

        self.listed = points.size(self.scales) <= LISTABLE
        if self.listed:
            self._trials = points.product(*(s.values()[:, None] for s in self.scales))
        else:
            self._trials = points.spread(self.scales, np.random.default_rng(0).random((TRIALS, len(whole))))
        self.known = self._trials[self.rules.holds(self._trials)]  # feasible points; all of them, if listed
        self.share = len(self.known) / len(self._trials)
        for count in (TRIALS // 16, TRIALS):
            if not self.listed and not len(self.known):
                mended = self.snap(self._project(self._trials[:count], steps=60))
                self.known = mended[self.rules.holds(mended)]

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n evenly spread feasible points, however small a share of the box they fill."""
        found = self.known
        if not self.listed and len(self._walkers):
            crowd = self._scatter(tried := max(2 * n, 256), rng)
            if len(crowd) < n:  # as with an equality between integers, which few roundings meet
                crowd = np.vstack([crowd, self._scatter(int(tried * min(n / (len(crowd) + 1), 16)), rng)])
            found = crowd if len(crowd) >= n else points.distinct(np.vstack([crowd, found]))
        found = found[rng.permutation(len(found))[: 8 * n + 8]]
        return found[points.thin(self._unit(found), n, rng)]

    def snap(self, x: Array) -> Array:
        """Nearby feasible points, as they will be written. A row that cannot be mended is only rounded."""
        result = points.snap(self.scales, x)
        bad = np.flatnonzero(~self.rules.holds(result))
        if len(bad) and not self.listed:  # a row that needed more digits keeps them
            full = np.where(self.counts == np.inf, np.clip(tidy(x[bad]), self.low, self.high), result[bad])
            kept = (full == x[bad]).all(axis=1) & self.rules.holds(full)
            result[bad[kept]], bad = full[kept], bad[~kept]
        if len(bad) and self.listed and 0 < len(self.known) <= 4096:
            result[bad] = self.known[points.closest(self._unit(x[bad]), self._unit(self.known))[0]]
        elif len(bad):
            near = self._round_in_turn(self._project(np.clip(x[bad], self.low, self.high)))
            for mend in (self._step_inside, self._add_digits):
                mended = mend(near)
                good = self.rules.holds(mended)
                result[bad[good]] = mended[good]
                bad, near = bad[~good], near[~good]
                if not len(bad):
                    break
        return result

    def _scatter(self, n: int, rng: np.random.Generator) -> Array:
        """The feasible roundings of n walkers, after a few more steps each."""
        crowd = self._walkers[np.resize(rng.permutation(len(self._walkers)), n)]
        crowd = self.snap(self._walk(crowd, 3 + len(self.names), rng))
        return crowd[self.rules.holds(crowd)]

    def _round_in_turn(self, x: Array) -> Array:
        """Round the coarsest column first, and let those not yet rounded make up for it."""
        free = self.counts > 1
        order = np.lexsort((self.low - self.high, self.counts))
        for j in order:
            x[:, j], free[j] = self.scales[j].snap(x[:, j]), False
            if free.any() and (self.rules.equal.any() or self.counts[j] < np.inf):
                x = self.rules.project(x, self.low, self.high, self.log, free, steps=4)
        return x

    def _step_inside(self, x: Array) -> Array:
        """Change one column at a time by its smallest step, for as long as that helps."""
        x, rows = x.copy(), np.arange(len(x))
        miss = self.rules.shortfall(x, self._weight)
        for _ in range(2 + len(self.names)):
            rows = rows[miss[rows] > 0]
            if not len(rows):
                break
            start, before = x[rows], miss[rows]
            for j in np.flatnonzero(self.counts > 1):
                for shift in (-1, 1):
                    trial = start.copy()
                    trial[:, j] = self.scales[j].snap(start[:, j], shift)
                    after = self.rules.shortfall(trial, self._weight)
                    better = after < miss[rows]
                    x[rows[better]], miss[rows[better]] = trial[better], after[better]
            rows = rows[miss[rows] < 0.9 * before]
        return x

    def _add_digits(self, x: Array) -> Array:
        """Where no short number fits, as in a * b == 7, write one or all continuous columns in full."""
        x, continuous = x.copy(), self.counts == np.inf
        for free in [*np.eye(len(continuous), dtype=bool)[continuous][::-1], continuous]:
            bad = np.flatnonzero(~self.rules.holds(x))
            trial = self.rules.project(x[bad], self.low, self.high, self.log, free, steps=8)
            trial = np.where(free, np.clip(tidy(trial), self.low, self.high), trial)
            good = self.rules.holds(trial)
            x[bad[good]] = trial[good]
        return x

    @cached_property
    def _weight(self) -> Array:
        """Puts the comparisons' excesses on one scale."""
        sway = np.median(np.abs(self.rules.measure(self._trials[:64])[1]) @ (self.high - self.low), axis=0)
        return 1 / np.where(sway > 1e-100, sway, 1.0)

    @cached_property
    def _walkers(self) -> Array:
        near = self._project(self._trials[: TRIALS // 4])
        start = np.vstack([near[self.rules.holds(near)], self.known])
        start = start[np.arange(TRIALS) % len(start)]
        return self._walk(start, 30 + 12 * len(self.names), np.random.default_rng(0))

    def _unit(self, x: Array) -> Array:
        return (x - self.low) / np.where(self.high > self.low, self.high - self.low, np.inf)

    def _project(self, x: Array, steps: int = 30) -> Array:
        return self.rules.project(x, self.low, self.high, self.log, self.counts > 1, steps)

    def _walk(self, x: Array, steps: int, rng: np.random.Generator) -> Array:
        return walk(x, self.rules, self.low, self.high, self.log, steps, rng)


def clash(factors: Mapping[str, Factor], constraints: Mapping[str, Sequence[Comparison]]) -> SondageError:
    """The message for an empty region. It names a set of constraints from which none can be spared."""

    def region(texts: Sequence[str]) -> Region:
        return Region(factors, [comparison for text in texts for comparison in constraints[text]])

    guilty = next(([text] for text in constraints if not len(region([text]).known)), list(constraints))
    for text in list(guilty):
        rest = [other for other in guilty if other != text]
        if len(rest) > 1 and not len(region(rest).known):
            guilty = rest
    ranges = "; ".join(_describe(name, factors[name]) for name in region(guilty).names)
    listed = " and ".join(map(repr, guilty))
    cause = f"the constraint {listed}" if len(guilty) == 1 else f"the constraints {listed} together"
    return SondageError(
        f"No setting was found that meets {cause}, given that {ranges}. Loosen a constraint or widen a range."
    )


def _describe(name: str, factor: Factor) -> str:
    if factor.low == factor.high:
        return f"{name} is held at {factor.low:.12g}"
    if factor.step is None and factor.scale.count <= 12:
        return f"{name} is one of {', '.join(f'{value:.12g}' for value in factor.scale.values())}"
    steps = f" in steps of {factor.step}" if factor.step else ""
    return f"{name} runs from {factor.low:.12g} to {factor.high:.12g}{steps}"
