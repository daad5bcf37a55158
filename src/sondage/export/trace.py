"""Following NumPy arithmetic with symbols in place of numbers.

A `Node` stands for one number that depends on the settings, and a `Traced` array holds nodes and plain
numbers. Code that is given one builds a graph of `OPERATIONS`. Code that branches on one raises TypeError.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sondage.axes import Array
from sondage.export.operations import OPERATIONS

_serials = count()


@dataclass(frozen=True, eq=False)
class Bumps:
    """Σ weight * shape(scale * |features - centre|²), over the centres."""

    name: str  # of the shape
    shape: "Value"  # a function of input 0
    weights: Array  # (n,)
    scales: Array  # (n,)
    centres: Array  # (n, features)

    @property
    def table(self) -> Array:
        return np.column_stack([self.weights, self.scales, self.centres])


class Node(NDArrayOperatorsMixin):
    """An operation on `args`; or an "input", whose `data` is its position; or "bumps" of features."""

    __slots__ = ("op", "args", "data", "serial")

    def __init__(self, op: str, args: Sequence["Value"] = (), data: Any = None) -> None:
        self.op, self.args, self.data, self.serial = op, tuple(args), data, next(_serials)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is self:  # a += b makes a new node
            del options["out"]
        return _follow(ufunc, method, inputs, options)

    def __bool__(self) -> bool:
        raise TypeError("arithmetic that branches on the settings cannot be traced")

    def __getattr__(self, name: str) -> Callable[..., "Value"]:
        """On a plain array of objects, np.exp calls each element's `exp`."""
        if name not in OPERATIONS:
            raise AttributeError(name)
        return partial(apply, name, self)


Value = Node | float


class Traced(np.ndarray):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _follow(ufunc, method, inputs, options)

    def __array_function__(self, *call: Any) -> Any:
        return _marked(super().__array_function__(*call))


def row(values: Iterable[Value]) -> Any:
    """A matrix for one point."""
    return np.fromiter(values, object)[None].view(Traced)


def inputs(number: int) -> list[Node]:
    return [Node("input", data=position) for position in range(number)]


def apply(op: str, *args: Any) -> Value:
    """One operation, worked out at once if it can be."""
    if op in _COMPOUND:
        return _COMPOUND[op](*args)
    if op not in OPERATIONS:
        raise TypeError(f"{op} cannot be traced: it is not in OPERATIONS")
    known = [None if isinstance(arg, Node) else float(arg) for arg in args]
    if None not in known:
        with np.errstate(all="ignore"):
            return float(OPERATIONS[op].compute(*known))
    match op, known:
        case "multiply", [0, _] | [_, 0]:
            return 0.0
        case ("add", [0, _]) | ("multiply", [1, _]):
            return args[1]
        case ("add" | "subtract", [_, 0]) | ("multiply" | "divide" | "power", [_, 1]):
            return args[0]
        case "multiply", [None, float(factor)]:
            return Node(op, (factor, args[0]))
    return Node(op, [arg if number is None else number for arg, number in zip(args, known, strict=True)])


_COMPOUND: dict[str, Callable[..., Any]] = {
    "positive": lambda a: a,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "clip": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log(1 + np.exp(-np.abs(a - b))),
    "expit": lambda a: (1 + np.tanh(a / 2)) / 2,
}


def _follow(ufunc: np.ufunc, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    if "out" in options:
        options["out"] = tuple(np.asarray(out) for out in options["out"])
    if method == "__call__" and not options and not any(isinstance(arg, np.ndarray) for arg in args):
        return apply(ufunc.__name__, *args)
    if ufunc not in (np.matmul, np.add, np.multiply) or method == "__call__" and ufunc is not np.matmul:
        ufunc = np.frompyfunc(partial(apply, ufunc.__name__), ufunc.nin, 1)
    return _marked(getattr(ufunc, method)(*(np.asarray(arg, dtype=object) for arg in args), **options))


def _marked(result: Any) -> Any:
    return result.view(Traced) if isinstance(result, np.ndarray) and result.dtype == object else result


def combination(values: Iterable[Value], weights: Iterable[float]) -> Value:
    """Σ weight * value, with like terms gathered, so that a sum of polynomials becomes one polynomial."""
    constant, nodes, shares = 0.0, {}, dict[int, float]()
    left = list(zip(values, weights, strict=True))
    while left:
        value, weight = left.pop()
        if not isinstance(value, Node):
            constant += weight * value
        elif value.op == "add":
            left += [(arg, weight) for arg in value.args]
        elif value.op == "multiply" and not isinstance(value.args[0], Node):
            left.append((value.args[1], weight * value.args[0]))
        else:
            nodes[value.serial], shares[value.serial] = value, shares.get(value.serial, 0.0) + weight
    return sum((shares[serial] * nodes[serial] for serial in sorted(nodes)), constant)


def steps(outputs: Iterable[Value]) -> list[Node]:
    """The nodes that the outputs need, each after its arguments."""
    found: dict[int, Node] = {}
    left = list(outputs)
    while left:
        if isinstance(node := left.pop(), Node) and node.serial not in found:
            found[node.serial] = node
            left += node.args
    return [found[serial] for serial in sorted(found)]


@np.errstate(all="ignore")
def evaluate(outputs: Sequence[Value], x: Array) -> Callable[[Value], Array]:
    """A look-up of the outputs, and of every step towards them, at the rows of x."""
    found: dict[int, Array] = {}

    def value(of: Value) -> Array:
        return found[of.serial] if isinstance(of, Node) else np.full(len(x), of)

    for node in steps(outputs):
        args = [value(arg) for arg in node.args]
        if node.op == "input":
            found[node.serial] = x[:, node.data]
        elif node.op == "bumps":
            bumps = node.data
            r2 = bumps.scales * sum((a[:, None] - c) ** 2 for a, c in zip(args, bumps.centres.T, strict=True))
            heights = evaluate([bumps.shape], r2.reshape(-1, 1))(bumps.shape)
            found[node.serial] = heights.reshape(r2.shape) @ bumps.weights
        else:
            found[node.serial] = OPERATIONS[node.op].compute(*args)
    return value
