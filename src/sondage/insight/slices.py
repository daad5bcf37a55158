"""Lines and planes through the region, and the responses along them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sondage.axes import Array, Mask
from sondage.insight.subject import Subject
from sondage.models.contract import Prediction
from sondage.space import Space
from sondage.space.constraints import Constraints

POINTS = 41  # along each curve of a profile


@dataclass(frozen=True, eq=False)
class Curve:
    """The responses as one factor moves."""

    values: Array  # in its own units, or its levels' positions
    allowed: Mask  # false where the constraints forbid the setting
    responses: dict[str, Prediction]


@dataclass(frozen=True, eq=False)
class Profile:
    x: Array  # the setting that every curve passes through, (d,)
    settings: dict[str, Any]  # the same in the user's terms
    allowed: bool
    responses: dict[str, Prediction]  # at that setting; each field holds one value
    curves: dict[str, Curve]  # for each factor that can vary


def profile(
    subject: Subject,
    at: Mapping[str, Any] | None = None,
    responses: Iterable[str] | None = None,
    points: int = POINTS,
) -> Profile:
    """Every factor's curve through one setting, with one prediction for each response.

    Factors that `at` leaves out stand at the region's centre, or make up the rest of a mixture.
    """
    space, x = subject.space, setting(subject, at)
    grids = {j: ticks(space, j, points) for j in subject.varied}
    lines = [moved(space, np.tile(x, (len(grid), 1)), {j: grid}) for j, grid in grids.items()]
    rows, ends = np.vstack([x, *lines]), np.cumsum([1, *map(len, lines)])
    allowed = space.contains(rows)
    names = subject.surfaces if responses is None else responses
    predictions = {name: subject.surface(name).predict(rows) for name in names}

    def part(start: int, end: int) -> dict[str, Prediction]:
        return {name: Prediction(*(v[start:end] for v in each)) for name, each in predictions.items()}

    curves = {
        space.names[j]: Curve(grid, allowed[start:end], part(start, end))
        for (j, grid), start, end in zip(grids.items(), ends, ends[1:], strict=False)
    }
    return Profile(x, subject.settings(x), bool(allowed[0]), part(0, 1), curves)


def setting(subject: Subject, at: Mapping[str, Any] | None) -> Array:
    return moved(subject.space, subject.centre[None], subject.values(at))[0]


def ticks(space: Space, j: int, n: int) -> Array:
    """A categorical factor's levels, or n even values across what the constraints leave of a range."""
    scale = space.scales[j]
    if space.axes.levels[j] or scale.count <= 2:
        return scale.values()
    return (np.geomspace if space.axes.log[j] else np.linspace)(scale.low, scale.high, n)


def moved(space: Space, x: Array, changes: Mapping[int, Any]) -> Array:
    """x with new values in some columns. The other parts of a mixture make room, in proportion.

    Proportions are those of what each part has above its lower bound (Piepel's direction).
    """
    x = x.copy()
    for j, values in changes.items():
        x[:, j] = values
    for weights, total in mixtures(space):
        rest = [j for j in np.flatnonzero(weights).tolist() if j not in changes and space.scales[j].count > 1]
        if rest and any(weights[j] for j in changes):
            floor = _floors(space, weights, rest)
            shares = np.maximum((x[:, rest] - floor) * weights[rest], 0) + 1e-12 * (abs(total) or 1)
            x[:, rest] = floor
            left = total - x @ weights
            x[:, rest] += shares * (left / shares.sum(axis=1))[:, None] / weights[rest]
            # The rest may pass their bounds, as the region's edge shows, but a logarithm needs a value.
            x[:, rest] = np.maximum(x[:, rest], np.where(space.axes.log, space.axes.low / 2, -np.inf)[rest])
    return x


def crowding(space: Space, x: Array, j: int) -> Array:
    """How the region's volume is spread along the line on which `moved` takes column j, up to a factor."""
    density = np.ones(len(x))
    for weights, _ in mixtures(space):
        rest = [k for k in np.flatnonzero(weights).tolist() if k != j and space.scales[k].count > 1]
        if rest and weights[j]:
            left = (x[:, rest] - _floors(space, weights, rest)) @ weights[rest]
            density *= np.maximum(left, 0) ** (len(rest) - 1)
    return density


@lru_cache(maxsize=8)
def rules(space: Space) -> Constraints | None:
    """The constraints, as functions of whole rows."""
    links = [link for each in space.constraints.values() for link in each]
    return Constraints(links, space.names) if links else None


def mixtures(space: Space) -> list[tuple[Array, float]]:
    """Each linear equality, as (weights, total) with `x @ weights == total`."""
    if (found := rules(space)) is None:
        return []
    return [(found.matrix[i], -found.offset[i]) for i in np.flatnonzero(found.equal & found.linear)]


def _floors(space: Space, weights: Array, columns: Sequence[int]) -> Array:
    return np.array([space.scales[j].low if weights[j] > 0 else space.scales[j].high for j in columns], float)
