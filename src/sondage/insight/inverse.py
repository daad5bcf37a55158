"""From a reading back to the input that gave it.

The standard deviation is first-order propagation, as in ISO 6143. The interval holds every input whose 95%
prediction interval holds the reading (Fieller's method), so it follows a curve that bends or flattens.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sondage.axes import Array, Indices, Mask
from sondage.errors import SondageError
from sondage.insight.slices import mixtures, moved
from sondage.insight.subject import Subject, Surface, in_blocks

GRID = 768
BEYOND = 0.25  # the share of the range by which the search goes on past each end
HALVINGS = 8  # of a bracket, before a straight line is drawn across what is left


class Solutions(NamedTuple):
    """A row for each solution, and one of NaN for each reading that has none."""

    factor: str
    reading: Indices  # which reading the row answers
    reading_sd: Array
    number: Indices  # how many solutions that reading has
    value: Array
    sd: Array
    low: Array  # infinite where the reading sets no bound
    high: Array
    extrapolated: Mask
    remarks: list[str]


def invert(
    subject: Subject,
    surface: Surface,
    readings: Array,
    sd: Array,
    factor: str | None = None,
    hold: Mapping[str, Any] | None = None,
) -> Solutions:
    """Where `sd` is NaN, a reading is as noisy as one measurement of the study."""
    line = _line(subject, surface, factor, hold)
    declared = not np.isnan(surface.data.y_sd).all()
    own = np.where(np.isnan(sd), surface.output_sd(readings), sd) ** 2
    # Where no noise was declared, the estimated scatter is the reading's noise, and a given sd replaces it.
    scattered = np.isnan(sd) | declared

    def noise(t: Array, which: Indices) -> Array:
        return own[which] + scattered[which] * line.scatter(t) + line.transmitted(t)

    def outside(t: Array, which: Indices) -> Array:
        """Positive where the reading is beyond the prediction interval."""
        _, _, low, high = surface.model.predict(line.rows(t), noise(t, which))
        return np.nan_to_num(np.maximum(low - readings[which], readings[which] - high), nan=np.inf)

    grid = np.linspace(-1 - 2 * BEYOND, 1 + 2 * BEYOND, GRID + 1)
    which, t = _roots(line, grid, readings)
    rise, run = (each(t + 1e-6) - each(t - 1e-6) for each in (line.mean, line.values))
    spread = surface.model.predict(line.rows(t), noise(t, which)).sd
    with np.errstate(divide="ignore", invalid="ignore"):
        first_order, step = spread * np.abs(run / rise), np.nan_to_num(spread * np.abs(2e-6 / rise))
    low, high = (line.values(_edge(outside, t, which, side * step.clip(1e-9, 0.05))) for side in (-1, 1))

    counts = np.bincount(which, minlength=len(readings))
    none = np.flatnonzero(counts == 0)
    order = np.argsort(np.r_[which, none], kind="stable")

    within = grid[np.abs(grid) <= 1 + 1e-9]
    curve = line.mean(within)
    peaks = np.where(readings[none] > np.nanmax(curve), np.nanargmax(curve), np.nanargmin(curve))
    grazing = outside(within[peaks], none) <= 0

    def column(found: Any, otherwise: Any = np.nan) -> Any:
        return np.r_[found, np.broadcast_to(otherwise, len(none))][order]

    reading, beyond = column(which, none), ~subject.space.contains(line.rows(t))
    return Solutions(
        subject.space.names[line.j],
        reading,
        np.sqrt(
            column(own[which] + scattered[which] * line.scatter(t), np.where(np.isnan(sd), np.nan, own)[none])
        ),
        counts[reading],
        column(line.values(t)),
        column(first_order),
        column(low),
        column(high),
        column(beyond, False),
        _remarks(line, readings, counts, none[grazing], which[beyond], which[np.isinf(low) | np.isinf(high)]),
    )


@dataclass(frozen=True, eq=False)
class _Line:
    """One factor free and the others held. t is that factor's unit coordinate."""

    subject: Subject
    surface: Surface
    j: int
    held: dict[int, float]  # every other column, unless one makes up the rest of a mixture

    def values(self, t: Array) -> Array:
        axes = self.surface.data.axes
        centre, half = (each[self.j] for each in axes.affine())
        return np.exp(centre + half * t) if axes.log[self.j] else centre + half * t

    def rows(self, t: Array) -> Array:
        space = self.subject.space
        return moved(space, np.zeros((len(t), len(space.names))), self.held | {self.j: self.values(t)})

    def mean(self, t: Array) -> Array:
        return in_blocks(self.surface.model.mean, self.rows(t))

    def scatter(self, t: Array) -> Array:
        return in_blocks(self.surface.model.scatter, self.rows(t))

    def transmitted(self, t: Array) -> Array:
        """The variance that the noise on the held factors adds."""
        sd = self.surface.input_sd(x := self.rows(t))
        sd[:, self.j] = 0
        return ((in_blocks(self.surface.model.slope, x) * sd) ** 2).sum(axis=1) if sd.any() else sd[:, self.j]


def _line(subject: Subject, surface: Surface, factor: str | None, hold: Mapping[str, Any] | None) -> _Line:
    space, held = subject.space, subject.values(hold)
    free = [j for j in subject.varied if j not in held]
    if factor is not None and subject.column(factor) not in free:
        raise SondageError(f"{factor!r} is held at one value, so it cannot be solved for. Leave it free.")
    if not free:
        raise SondageError("Every factor is held. Leave free the one to solve for.")
    j = free[0] if factor is None else subject.column(factor)
    others = [k for k in free if k != j]
    balanced = len(others) == 1 and any(w[j] and w[others[0]] for w, _ in mixtures(space))
    if others and not (balanced and factor is not None):
        names = ", ".join(repr(space.names[k]) for k in (free if factor is None else others))
        which = f"{'all but one of ' * (factor is None)}{names}"
        raise SondageError(f"One reading can give only one factor. Hold {which} at the values they had.")
    if subject.levels(j):
        raise SondageError(f"{space.names[j]!r} has levels, not numbers, so it cannot be solved for.")
    fixed = {k: scale.low for k, scale in enumerate(space.scales) if k not in subject.varied}
    return _Line(subject, surface, j, fixed | held)


def _roots(line: _Line, grid: Array, readings: Array) -> tuple[Indices, Array]:
    """Each reading's crossings within the range or, if it has none there, those beyond."""
    curve = line.mean(grid)
    pairs = [
        (i, cell)
        for i, reading in enumerate(readings)
        for cell in np.flatnonzero(
            ((curve[:-1] <= reading) != (curve[1:] <= reading)) & ~np.isnan(np.diff(curve))
        )
    ]
    which, cell = np.array(pairs, np.intp).reshape(-1, 2).T
    side = np.where(curve[cell] <= readings[which], 1.0, -1.0)
    t = _halve(lambda t: side * (line.mean(t) - readings[which]), grid[cell], grid[cell + 1], 2 * HALVINGS)
    # A pole changes sign too, but the curve does not come near the reading there.
    real = (
        np.abs(line.mean(t) - readings[which])
        <= 1e-3 * np.abs(curve[cell + 1] - curve[cell]) + 1e-9 * line.surface.span
    )
    inside = real & (np.abs(t) <= 1 + 1e-6)
    kept = inside | (real & ~np.isin(which, which[inside]))
    return which[kept], t[kept]


def _halve(function: Callable[[Array], Array], within: Array, without: Array, times: int) -> Array:
    """Where a function turns positive, between points at which it is not and points at which it is."""
    for _ in range(times if len(within) else 0):
        middle = (within + without) / 2
        crossed = function(middle) > 0
        within, without = np.where(crossed, within, middle), np.where(crossed, middle, without)
    below, above = function(within), function(without)
    with np.errstate(divide="ignore", invalid="ignore"):
        return within + (without - within) * np.nan_to_num(below / (below - above)).clip(0, 1)


def _edge(outside: Callable[[Array, Indices], Array], t: Array, which: Indices, step: Array) -> Array:
    """Walk from each solution until the reading is ruled out; infinite if it never is."""
    within, without, rows = t.copy(), t + step, np.arange(len(t))
    while len(rows):
        rows = rows[outside(without[rows], which[rows]) <= 0]
        within[rows] = without[rows]
        without[rows] += (without[rows] - t[rows]).clip(-0.1, 0.1)
        endless = np.abs(without[rows]) > 1 + 8 * BEYOND
        without[rows[endless]] = np.sign(step[rows[endless]]) * np.inf
        rows = rows[~endless]
    rows = np.flatnonzero(np.isfinite(without))
    without[rows] = _halve(lambda t: outside(t, which[rows]), within[rows], without[rows], HALVINGS)
    return without


def _remarks(
    line: _Line, readings: Array, counts: Indices, grazing: Indices, beyond: Indices, unbounded: Indices
) -> list[str]:
    name, factor = line.surface.name, line.subject.space.names[line.j]
    curve = line.surface.within_limits(line.mean(np.linspace(-1, 1, GRID)))
    low, high = line.values(np.array([-1.0, 1.0]))
    sentences = (
        (
            np.flatnonzero(counts == 0),
            f"there is no solution. For {factor} from {low:g} to {high:g}, the model only gives "
            f"{np.nanmin(curve):.4g} to {np.nanmax(curve):.4g}.",
        ),
        (grazing, f"the curve does come within the noise, so {factor} may be near where it comes closest."),
        (np.flatnonzero(counts > 1), f"several values of {factor} give that reading, and all are listed."),
        (np.unique(beyond), f"{factor} lies outside the study's region, so it is extrapolated."),
        (np.unique(unbounded), f"the curve is too flat or too uncertain to bound {factor} on both sides."),
    )

    def listed(rows: Indices) -> str:
        return ", ".join(f"{value:g}" for value in readings[rows[:5]]) + " and others" * (len(rows) > 5)

    return [f"For {name} = {listed(rows)}, {text}" for rows, text in sentences if len(rows)]
