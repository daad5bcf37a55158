"""The valid region as a graph, which agrees with `Space.contains`. A check is 1 if it is met, and else 0."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sondage.export.arithmetic import expression
from sondage.export.trace import Node, Value, apply
from sondage.expression import Comparison
from sondage.space import Factor, Space
from sondage.space.constraints import ROUNDING
from sondage.space.space import LEEWAY


def in_range(factor: Factor, x: Node) -> Value:
    if not factor.numeric:
        return 1.0
    low, high = factor.low, factor.high
    margin = 1e-6 * (np.abs(x) if factor.log or low == high else high - low)
    return apply("less_equal", low - margin, x) * apply("less_equal", x, high + margin)


def meets(space: Space, constraint: str, x: Mapping[str, Node]) -> Value:
    return math.prod(_holds(comparison, space, x) for comparison in space.constraints[constraint])


def _holds(comparison: Comparison, space: Space, x: Mapping[str, Node]) -> Any:
    tree, equal = comparison.excess, comparison.relation == "=="
    excess, margin = expression(tree, x), 0.0
    for name in tree.names:
        factor, size = space.factors[name], np.abs(x[name])
        span = factor.high - factor.low
        leeway = equal * LEEWAY * (np.minimum(2 * size, span) if factor.log else span)
        slope = apply("finite", expression(tree.derivative(name), x))
        margin += np.abs(slope) * (ROUNDING * size + leeway)
    if comparison.relation in ("<", ">"):
        return apply("less", excess, -margin)
    return apply("less_equal", np.abs(excess) if equal else excess, margin)
