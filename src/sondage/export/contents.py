"""What is exported: a study's factors, its region and its models, with the words that describe them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sondage.axes import Array
from sondage.export import arithmetic, region
from sondage.export.trace import Node, Value, apply, inputs
from sondage.models.contract import Model
from sondage.space import Categorical, Factor, Space
from sondage.words import titled

MARK = "Exported by Sondage"  # near the start of every export


@dataclass(frozen=True, eq=False)
class Output:
    """A response."""

    name: str
    model: Model
    unit: str | None = None
    low: float | None = None
    high: float | None = None
    about: str = ""  # where the model came from, and how good it is


@dataclass(frozen=True, eq=False)
class Contents:
    title: str
    space: Space
    outputs: Sequence[Output]

    @cached_property
    def x(self) -> list[Node]:
        """The settings, laid out as `sondage.axes` describes."""
        return inputs(len(self.space.names))

    @cached_property
    def predictions(self) -> list[Value]:
        found = []
        for output in self.outputs:
            value = arithmetic.mean(output.model, self.x)
            value = value if output.low is None else apply("maximum", value, output.low)
            found.append(value if output.high is None else apply("minimum", value, output.high))
        return found

    @cached_property
    def checks(self) -> list[tuple[str, Value]]:
        """A check for each factor and then for each constraint, after what to say if it is not met."""
        x = dict(zip(self.space.names, self.x, strict=True))
        ranges = [
            (f"{name} is not {span(factor, with_unit=True)}", region.in_range(factor, x[name]))
            for name, factor in self.space.factors.items()
        ]
        rules = [
            (f"{text} does not hold", region.meets(self.space, text, x)) for text in self.space.constraints
        ]
        return [(printable(words), check) for words, check in ranges + rules]

    @cached_property
    def example(self) -> Array:
        """One row of settings, near the middle of the region."""
        axes = self.space.axes
        x = self.space.snap(axes.from_unit(np.zeros((1, len(axes.low)))))
        if not self.space.feasible(x)[0]:
            x = self.space.sample(64, np.random.default_rng(0))
        return x[[np.linalg.norm(axes.to_unit(x), axis=1).argmin()]]

    def description(self) -> list[str]:
        """Lines for the head of a source file."""
        lines = ["Factors, and the region in which the model is valid:"]
        lines += [f"  {titled(name, f.unit)}: {allowed(f)}" for name, f in self.space.factors.items()]
        lines += [f"  subject to {text}" for text in self.space.constraints]
        lines += ["", "Responses:"]
        lines += [f"  {titled(output.name, output.unit)}: {output.about}" for output in self.outputs]
        return [printable(line) for line in lines]


def levels(factor: Factor) -> list[str]:
    """The labels that a factor's column counts through; none for a numeric factor."""
    return list(map(str, factor.known)) if isinstance(factor, Categorical) and not factor.numeric else []


def held(factor: Factor) -> bool:
    return factor.scale.count == 1


def span(factor: Factor, with_unit: bool = False) -> str:
    if not factor.numeric:
        return "one of its levels"
    ends = dict.fromkeys(f"{end:.12g}" for end in (factor.low, factor.high))
    unit = f" {factor.unit}" if with_unit and factor.unit else ""
    return "from " * (len(ends) > 1) + " to ".join(ends) + unit


def allowed(factor: Factor, most: int = 20) -> str:
    if labels := levels(factor):
        more = f" and {len(labels) - most:,} more" * (len(labels) > most)
        return "one of " + ", ".join(f'"{label}"' for label in labels[:most]) + more
    return "held at " * (factor.low == factor.high) + span(factor)


def printable(text: str) -> str:
    """The text on one line, with no control characters."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
