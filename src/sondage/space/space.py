"""The settings that a study may choose from. Matrices are laid out as `sondage.axes` describes."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sondage.axes import Array, Axes, Indices, Mask
from sondage.errors import SondageError
from sondage.space import points
from sondage.space.constraints import read_constraint
from sondage.space.factors import Categorical, Factor
from sondage.space.region import LISTABLE, Region, clash
from sondage.space.values import hint

STRETCH = 1.15  # takes 13% of each column's values to the ends of its range
SMALL = 2048  # a finite space of this size is offered whole
COMMON = 0.02  # a region with this share of its box is sampled by rejection
LEEWAY = 0.005  # of each range: how far a recorded blend may be from an equality


class Space:
    """Factors, less what `constraints` forbid; or the rows of `candidates`, a mapping of columns."""

    def __init__(
        self, factors: Mapping[str, Factor], constraints: Iterable[str] = (), candidates: Any = None
    ) -> None:
        self.factors = dict(factors)
        self.names = tuple(self.factors)
        self.constraints = {text: read_constraint(text, self.factors) for text in constraints}
        listed = self.factors.values()
        self.axes = Axes(
            np.array([f.low for f in listed], float),
            np.array([f.high for f in listed], float),
            np.array([f.log for f in listed], bool),
            np.array(
                [len(f.known) if isinstance(f, Categorical) and not f.numeric else 0 for f in listed], np.intp
            ),
        )
        self.scales = [f.scale for f in listed]  # narrowed below to what the constraints leave
        self._region: Region | None = None
        self._bound: list[int] = []  # the columns that constraints name
        if self.constraints:
            self._region = Region(self.factors, [c for links in self.constraints.values() for c in links])
            if candidates is None and not len(self._region.known):
                raise clash(self.factors, self.constraints)
            self._bound = [self.names.index(name) for name in self._region.names]
            for j, scale in zip(self._bound, self._region.scales, strict=True):
                self.scales[j] = scale

        self.candidates: Array | None = None  # the distinct rows that may be suggested
        if candidates is not None:
            self._table = self.encode(candidates)
            self.candidates = points.distinct(
                self._table[self.contains(self._table) & self._offered(self._table)]
            )
            if not len(self.candidates):
                raise SondageError(
                    f"None of the {len(self._table)} candidates lies within the factors' ranges "
                    "and meets the constraints. Check their units, or widen the region."
                )

    def encode(self, columns: Any) -> Array:
        """The matrix for a mapping of columns in the user's terms. A factor held fixed may be left out."""
        found = {name: _encode(name, f, columns[name]) for name, f in self.factors.items() if name in columns}
        x = np.empty((max(map(len, found.values()), default=0), len(self.names)))
        for j, (name, factor) in enumerate(self.factors.items()):
            if name not in found and factor.scale.count > 1:
                raise SondageError(f"There is no column for the factor {name!r}. Add it.")
            x[:, j] = found.get(name, factor.scale.low)
        return x

    def decode(self, x: Array) -> dict[str, NDArray[Any]]:
        """Columns in the user's terms: levels, and ints for integer factors."""
        columns: dict[str, NDArray[Any]] = {}
        for (name, factor), column in zip(self.factors.items(), x.T, strict=True):
            if isinstance(factor, Categorical) and not factor.numeric:
                columns[name] = np.array(factor.known, dtype=object)[column.astype(np.intp)]
            else:
                whole = factor.integer and (column == np.rint(column)).all()
                columns[name] = column.astype(np.int64 if whole else float)
        return columns

    def feasible(self, x: Array) -> Mask:
        """Whether each row is in range, meets the constraints up to rounding, and has no retired level."""
        if self.candidates is not None:
            return points.locate(x, self.candidates) >= 0
        good = ((x >= self.axes.low) & (x <= self.axes.high)).all(axis=1) & self._offered(x)
        return good if self._region is None else good & self._region.rules.holds(x[:, self._bound])

    def contains(self, x: Array) -> Mask:
        """Whether each row lies in the region. Blends written to two places count as on their equality."""
        low, high = self.axes.low, self.axes.high
        margin = 1e-6 * np.where(self.axes.log | (low == high), np.abs(x), high - low)
        good = np.asarray(((x >= low - margin) & (x <= high + margin)).all(axis=1))
        if self._region is None:
            return good
        leeway = LEEWAY * np.where(self.axes.log, np.minimum(2 * np.abs(x), high - low), high - low)
        return good & self._region.rules.holds(x[:, self._bound], leeway[:, self._bound])

    def snap(self, x: Array) -> Array:
        """The nearest runs that can be written on a sheet. `feasible` finds any that could not be mended."""
        snapped = points.snap(self.scales, x)
        if self.candidates is not None:
            inside = np.clip(np.where(self.axes.numeric, x, snapped), self.axes.low, self.axes.high)
            return self.candidates[
                points.closest(self.axes.embed(inside), self.axes.embed(self.candidates))[0]
            ]
        if self._region is not None:
            snapped[:, self._bound] = self._region.snap(x[:, self._bound])
        return snapped

    @cached_property
    def finite(self) -> Array | None:
        """Every possible run, where they are few enough to list."""
        if self.candidates is not None:
            return self.candidates
        loose = [j for j in range(len(self.names)) if j not in self._bound]
        if self._region is not None and not self._region.listed:
            return None
        bound = np.empty((1, 0)) if self._region is None else self._region.known
        if len(bound) * points.size([self.scales[j] for j in loose]) > LISTABLE // 10:
            return None
        table = points.product(bound, *(self.scales[j].values()[:, None] for j in loose))
        return table[:, np.argsort(self._bound + loose)]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """n evenly spread feasible runs. Rows repeat where the space has few."""
        if self.candidates is not None:
            some = self.candidates[rng.permutation(len(self.candidates))[: 8 * n + 8]]
            return some[points.thin(self.axes.to_unit(some), n, rng)]
        region, d = self._region, len(self.names)
        if region is None:
            return points.spread(self.scales, points.sobol(n, d, rng))
        if region.share >= COMMON and n * d < 2**22 * region.share:
            x = points.spread(self.scales, points.sobol(int(1.4 * (n + 16) / region.share), d, rng))
            x = x[region.rules.holds(x[:, self._bound])]
            if len(x) >= n:
                return x[:n]
        x = points.spread(self.scales, points.sobol(n, d, rng))
        x[:, self._bound] = region.draw(n, rng)
        return x

    def pool(self, n: int, rng: np.random.Generator) -> Array:
        """About n distinct feasible runs, boundaries included; or all of a small finite space."""
        if self.finite is not None:
            order = rng.permutation(len(self.finite))
            return self.finite[order if len(order) <= SMALL else order[:n]]
        u = 0.5 + STRETCH * (points.sobol(n // 2, len(self.names), rng) - 0.5)
        outer = points.spread(self.scales, u.clip(0, 1))
        if self._region is None or n < 2:
            return points.distinct(np.vstack([self.sample(n - n // 2, rng), outer]))
        inner, rest = np.split(self.sample(n, rng), [n - n // 2])
        unit = self.axes.to_unit(rest)
        # A quarter go much further, since the corners of a simplex are seldom near a sample.
        stretch = np.where(np.arange(len(unit)) % 4 == 3, 2.5, STRETCH)[:, None]
        far = self.axes.from_unit(unit.mean(axis=0) + stretch * (unit - unit.mean(axis=0)))
        outer[:, self._bound] = self._region.snap(far[:, self._bound])
        return points.distinct(np.vstack([inner, outer[self.feasible(outer)]]))

    def nudge(self, x: Array, scale: ArrayLike, rng: np.random.Generator) -> Array:
        """A random feasible neighbour of each row, or the row itself where none was found.

        `scale` is the moves' standard deviation in unit coordinates: one number, or one for each row. It is
        also the chance that a level is drawn afresh, or that a coarse factor takes a step.
        """
        scale = np.reshape(scale, (-1, 1))
        moved = self.axes.from_unit(
            self.axes.to_unit(x) + scale * self.axes.numeric * rng.normal(size=x.shape)
        )
        jumps = rng.random(x.shape) < np.minimum(scale, 0.5)
        for j, own in enumerate(self.scales):
            if self.axes.levels[j]:
                moved[:, j] = np.where(jumps[:, j], own.spread(rng.random(len(x))), x[:, j])
            elif own.count < np.inf:
                stuck = jumps[:, j] & (own.snap(moved[:, j]) == x[:, j])
                moved[stuck, j] = own.snap(x[stuck, j], np.sign(moved[stuck, j] - x[stuck, j]))
        moved = self.snap(moved)
        return np.where(self.feasible(moved)[:, None], moved, x)

    def candidate_rows(self, x: Array) -> Indices:
        """For each run, the first row of the table of candidates with its settings, or -1."""
        return np.full(len(x), -1) if self.candidates is None else points.locate(x, self._table)

    def _offered(self, x: Array) -> Mask:
        last = [factor.scale.high for factor in self.factors.values()]
        return np.asarray((self.axes.numeric | (x <= last)).all(axis=1))


def _encode(name: str, factor: Factor, column: Any) -> Array:
    if isinstance(factor, Categorical) and not factor.numeric:
        cells = np.atleast_1d(np.asarray(column, dtype=object)).tolist()
        positions = {cell: factor.find(cell) for cell in dict.fromkeys(cells)}
        for cell, position in positions.items():
            if position is None:
                advice = hint(str(cell), map(str, factor.known)) or " Add it to the factor's levels."
                raise SondageError(f"{cell!r} is not a level of {name!r}.{advice}")
        return np.array([positions[cell] for cell in cells], float)
    try:
        values = np.atleast_1d(np.asarray(column, dtype=float))
    except (TypeError, ValueError) as error:
        raise SondageError(f"The factor {name!r} takes numbers: {error}.") from None
    if not np.isfinite(values).all():
        raise SondageError(
            f"The factor {name!r} has a blank or infinite value. Give it a number in every row."
        )
    if factor.log and (values <= 0).any():
        raise SondageError(
            f"{name!r} is on a log scale, so it cannot be {values.min():g}. Mend the value, or drop log."
        )
    return values
