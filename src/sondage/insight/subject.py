"""All that a question may ask of a study. Settings are laid out as `sondage.axes` describes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sondage.axes import Array, Indices, Mask
from sondage.errors import SondageError
from sondage.models.contract import BLOCK, Data, Model, Prediction
from sondage.space import Categorical, Space, points
from sondage.space.values import choice, hint
from sondage.words import titled


@dataclass(frozen=True, eq=False)
class Surface:
    """One modelled response. The arrays have a row for each row of `data`."""

    name: str
    model: Model
    data: Data
    predict: Callable[[Array], Prediction]  # of the true response, within its physical limits
    limits: tuple[float | None, float | None]
    input_sd: Callable[[Array], Array]  # the noise on each factor of a new run, (m, d)
    output_sd: Callable[[Array], Array]  # the declared noise on a new reading of each given value
    runs: Indices  # their numbers
    order: Indices  # the rows, as they were recorded
    forecast: Array  # each run's prediction from before it was measured, or NaN
    known: Indices  # how many results there were when that prediction was made

    def within_limits(self, values: Array) -> Array:
        return values if self.limits == (None, None) else np.clip(values, *self.limits)

    @property
    def span(self) -> float:
        """A size that differences in this response can be measured against."""
        return float(np.ptp(self.data.y) or np.abs(self.data.y).max() or 1.0)


@dataclass(frozen=True, eq=False)
class Subject:
    """A study at one moment. It never changes, so it may be kept and shared between threads."""

    space: Space
    units: Mapping[str, str | None]  # of every factor and response
    surfaces: Mapping[str, Surface]  # the responses that have a model
    unmodelled: Mapping[str, str]  # the others, and why
    runs: Mapping[str, tuple[Indices, Array]]  # the numbers and settings of "done", "pending" and "failed"
    works: Callable[[Array], Mask]  # false where runs are likely to fail
    seed: int

    def surface(self, name: str | None = None) -> Surface:
        """A response's model. A study's only response need not be named."""
        names = [*self.surfaces, *self.unmodelled]
        if name is None and len(names) > 1:
            raise SondageError(f"Say which response is meant: {', '.join(map(repr, names))}.")
        name = choice("The response", names[0] if name is None else name, names)
        if name in self.unmodelled:
            raise SondageError(self.unmodelled[name])
        return self.surfaces[name]

    def column(self, name: str) -> int:
        if name not in self.space.names:
            advice = hint(str(name), self.space.names) or f" The factors are {', '.join(self.space.names)}."
            raise SondageError(f"{name!r} is not a factor.{advice}")
        return self.space.names.index(name)

    def values(self, settings: Mapping[str, Any] | None) -> dict[int, float]:
        """Some factors' values in the user's terms, by column and as they stand in a matrix."""
        found = {}
        for name, value in (settings or {}).items():
            j = self.column(name)
            encoded = Space({name: self.space.factors[name]}).encode({name: value})
            if encoded.size != 1:
                raise SondageError(f"Give one value for {name!r}, not {encoded.size}.")
            found[j] = float(encoded[0, 0])
        return found

    def settings(self, x: Array) -> dict[str, Any]:
        """One setting in the user's terms."""
        return {name: column.tolist()[0] for name, column in self.space.decode(x[None]).items()}

    def label(self, name: str) -> str:
        return titled(name, self.units.get(name))

    def amount(self, name: str, value: str) -> str:
        return f"{value} {self.units[name]}" if self.units[name] else value

    def levels(self, j: int) -> list[str] | None:
        """The labels of a column that holds positions."""
        factor = self.space.factors[self.space.names[j]]
        return (
            list(map(str, factor.known)) if isinstance(factor, Categorical) and not factor.numeric else None
        )

    def describe(self, x: Array, columns: Iterable[int]) -> str:
        """Part of one setting, in words."""
        words = []
        for j in columns:
            name, levels = self.space.names[j], self.levels(j)
            value = levels[int(x[j])] if levels else f"{x[j]:.7g}"
            words.append(f"{name} = {self.amount(name, value)}")
        return ", ".join(words)

    def rng(self) -> np.random.Generator:
        """The same stream every time, so that a question always gets the same answer."""
        return np.random.default_rng(self.seed)

    @cached_property
    def varied(self) -> list[int]:
        return [j for j, scale in enumerate(self.space.scales) if scale.count > 1]

    @cached_property
    def centre(self) -> Array:
        """A possible run in the middle of the region, at each categorical factor's first level."""
        space, axes = self.space, self.space.axes
        sample = space.sample(512, self.rng())
        sample = sample[self.works(sample)] if self.works(sample).any() else sample
        units = axes.to_unit(sample).mean(axis=0, keepdims=True)
        middle = space.snap(axes.from_unit(np.round(units, 1) * axes.numeric))
        if space.feasible(middle)[0] and self.works(middle)[0]:
            return middle[0]
        return sample[points.closest(axes.embed(middle), axes.embed(sample))[0][0]]


def in_blocks(function: Callable[[Array], Array], x: Array) -> Array:
    """A function of many points, in bounded memory."""
    return np.concatenate([function(x[at : at + BLOCK]) for at in range(0, max(len(x), 1), BLOCK)])
