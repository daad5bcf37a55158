"""A fitted model's mean as a graph.

The model's own `mean` is run on symbols, and so are its maps, shapes and scales. Only four parts have
stand-ins: the two sums over centres, which should stay loops; a formula; and the unit coordinates.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any

import numpy as np

from sondage.axes import Array, Axes
from sondage.export.trace import Bumps, Node, Value, apply, combination, inputs, row
from sondage.expression import Apply, Expression, Name, Number
from sondage.models.contract import Model
from sondage.models.formula.network import Formula
from sondage.models.kernel import terms
from sondage.models.kernel.network import KernelNetwork
from sondage.models.kernel.shapes import SHAPES
from sondage.models.rbf import network as rbf_network

_NAMES = {
    "+": "add",
    "-": "negative",
    "*": "multiply",
    "chain": "multiply",
    "/": "divide",
    "**": "power",
    "abs": "absolute",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "min": "minimum",
    "max": "maximum",
}


def mean(model: Model, x: Sequence[Node]) -> Value:
    result = _traceable(model).mean(row(x))[0]
    return result if isinstance(result, Node) else float(result)


def expression(tree: Expression, values: Mapping[str, Value], absorbed: bool = False) -> Value:
    """`absorbed` says that the whole stays finite if this part does not: it is a divisor or an exponent."""
    if isinstance(tree, Number):
        return tree.value
    if isinstance(tree, Name):
        return values[tree.name]
    assert isinstance(tree, Apply)
    op = _NAMES.get(tree.op, tree.op)
    passed = absorbed and op in ("add", "negative", "multiply", "divide", "power")
    args = [
        expression(arg, values, passed or (op, place) in (("divide", 1), ("exp", 0)))
        for place, arg in enumerate(tree.args)
    ]
    if op == "add":
        return reduce(partial(apply, op), args)
    if absorbed and (op in ("exp", "log", "power") or (op == "divide" and isinstance(args[1], Node))):
        op = f"unbounded {op}"
    return apply(op, *args)


def _traceable(part: Any) -> Any:
    if isinstance(part, Axes):
        return SimpleNamespace(embed=partial(_embed, part))
    if value := _NETWORKS.get(type(part)):
        return SimpleNamespace(value=lambda w, x: row([value(part, w, x)])[0])
    if type(part) is tuple:
        return tuple(map(_traceable, part))
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{f.name: _traceable(getattr(part, f.name)) for f in fields(part) if f.init})
    return part


def _embed(axes: Axes, x: Any) -> Any:
    columns = zip(x[0], axes.log, *axes.affine(), axes.numeric, strict=True)
    units = [((np.log(v) if log else v) - centre) / half for v, log, centre, half, kept in columns if kept]
    pairs = zip(x[0], axes.levels, strict=True)
    return row(units + [apply("equal", v, level) for v, levels in pairs for level in range(levels)])


def _formula(formula: Formula, w: Array, x: Any) -> Value:
    names = formula.factors + formula.parameters
    return expression(formula.expression, dict(zip(names, [*x[0], *w.tolist()], strict=True)))


def _radial_network(network: rbf_network.RadialNetwork, w: Array, x: Any) -> Value:
    units, shape = network.units(w), rbf_network.SHAPES[network.shape][0]
    heights = w[1 : len(units.widths) + 1]
    name = f"rbf_{network.shape.replace('-', '_')}"
    return w[0] + _bumps(name, shape, x * units.stretch, units.centres, heights, units.widths**-2.0)


def _kernel_network(network: KernelNetwork, w: Array, x: Any) -> Value:
    code = network.term.encode(iter(network.thetas), _embed(network.axes, x), network.layout)[0]
    return _weighted(network.term, code, network.centre_code, w) + math.fsum(w)


def _weighted(term: terms.Term, a: terms.Code, b: terms.Code, w: Array) -> Any:
    """`term.between(a, b) @ w`, for the traced code a of one point and the centres' code b."""
    match term:
        case terms.Radial():
            shape = SHAPES[term.shape]
            return _bumps(term.shape, lambda r2: shape(r2)[0], a[1], b[1], a[0] * b[0] * w, np.ones(len(w)))
        case terms.Linear():
            return combination(a[0], w @ b)
        case terms.Sum():
            return sum(_weighted(*each, w) for each in zip(term.terms, a, b, strict=True))
        case terms.Mapped():
            return _weighted(term.term, a, b, w)
        case terms.Gain():
            return a[0][0] * _weighted(term.term, a[1], b[1], w * b[0])
    raise TypeError(f"the term {type(term).__name__} has no description for exports")


def _bumps(
    name: str, shape: Callable[[Any], Any], features: Any, centres: Array, weights: Array, scales: Array
) -> Node:
    values = [value if isinstance(value, Node) else float(value) for value in features[0]]
    return Node("bumps", values, Bumps(name, shape(row(inputs(1)))[0, 0], weights, scales, centres))


_NETWORKS: dict[type, Callable[[Any, Array, Any], Value]] = {
    KernelNetwork: _kernel_network,
    rbf_network.RadialNetwork: _radial_network,
    Formula: _formula,
}
