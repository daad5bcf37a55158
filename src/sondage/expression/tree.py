"""Expressions as trees of three nodes, with their values, exact derivatives and text.

`Apply.op` is one of FUNCTIONS, or "+" (two or more terms), "-" (one argument: negation), "*", "/" or "**".
Derivatives also hold "chain", a product that is 0 when either side is 0, even if the other is not finite.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sondage.axes import Array


class Expression(ABC):
    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each name once, in order of appearance."""
        if isinstance(self, Apply):
            return tuple(dict.fromkeys(name for arg in self.args for name in arg.names))
        return (self.name,) if isinstance(self, Name) else ()

    def evaluate(self, values: Mapping[str, ArrayLike]) -> Array:
        """The value, shaped by broadcasting the names it uses. NaN where it is undefined, with no warning."""
        with np.errstate(all="ignore"):
            return np.asarray(self._value(values), dtype=float)

    def derivative(self, name: str) -> "Expression":
        return self._derivative(name) if name in self.names else ZERO

    @abstractmethod
    def _value(self, values: Mapping[str, ArrayLike]) -> Any: ...

    def _derivative(self, name: str) -> "Expression":
        return ONE


@dataclass(frozen=True)
class Number(Expression):
    value: float

    def _value(self, values: Mapping[str, ArrayLike]) -> Any:
        return np.float64(self.value)

    def __str__(self) -> str:
        return "pi" if self.value == math.pi else repr(self.value).removesuffix(".0")


@dataclass(frozen=True)
class Name(Expression):
    name: str

    def _value(self, values: Mapping[str, ArrayLike]) -> Any:
        return np.asarray(values[self.name], dtype=float)

    def __str__(self) -> str:
        return quote(self.name)


@dataclass(frozen=True)
class Apply(Expression):
    op: str
    args: tuple[Expression, ...]

    def _value(self, values: Mapping[str, ArrayLike]) -> Any:
        return _OPERATIONS[self.op][0](*(arg._value(values) for arg in self.args))

    def _derivative(self, name: str) -> Expression:
        inner = [arg.derivative(name) for arg in self.args]
        if self.op == "+":
            return _sum(*inner)
        outer = _OPERATIONS[self.op][1](self, *self.args)
        return _sum(*(_chain(o, i) for o, i in zip(outer, inner, strict=True)))

    def __str__(self) -> str:
        first, *rest = self.args
        match self.op:
            case "+":
                later = (
                    f" - {_within(term.args[0], 2)}"
                    if isinstance(term, Apply) and term.op == "-"
                    else f" + {_within(term, 2)}"
                    for term in rest
                )
                return _within(first, 2) + "".join(later)
            case "-":
                return f"-{_within(first, 3)}"
            case "*" | "/" | "chain":
                return f"{_within(first, 2)} {'/' if self.op == '/' else '*'} {_within(rest[0], 3)}"
            case "**":
                return f"{_within(first, _TIGHTEST)}^{_within(rest[0], 4)}"
        return f"{self.op}({', '.join(map(str, self.args))})"


PI = ("pi", "π")  # the constant, unless a known name is spelt so
Relation = Literal["<=", ">=", "==", "<", ">"]


@dataclass(frozen=True)
class Comparison:
    left: Expression
    relation: Relation
    right: Expression

    @property
    def excess(self) -> Expression:
        """What must be at most 0; below 0 for a strict comparison, and exactly 0 for an equality."""
        small, large = (self.right, self.left) if ">" in self.relation else (self.left, self.right)
        return Apply("+", (small, _negative(large)))

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


def quote(name: str) -> str:
    """A name as it is written in an expression."""
    return name if name.isidentifier() and "·" not in name and name not in PI else f"`{name}`"


ZERO, HALF, ONE, TWO = Number(0.0), Number(0.5), Number(1.0), Number(2.0)
_BINDING = {"+": 1, "*": 2, "/": 2, "chain": 2, "-": 3, "**": 4}
_TIGHTEST = 5  # a name, a number or a call


def _within(part: Expression, binding: int) -> str:
    """A part's text, in brackets if it binds less tightly than its place needs."""
    if isinstance(part, Apply):
        own = _BINDING.get(part.op, _TIGHTEST)
    else:
        own = _BINDING["-"] if str(part).startswith("-") else _TIGHTEST
    return f"({part})" if own < binding else str(part)


def _call(op: str, *args: Expression) -> Expression:
    return Apply(op, args)


def _sum(*terms: Expression) -> Expression:
    kept = tuple(term for term in terms if term != ZERO)
    if all(isinstance(term, Number) for term in kept):
        return Number(sum((float(term.evaluate({})) for term in kept), 0.0))
    return kept[0] if len(kept) == 1 else Apply("+", kept)


def _negative(a: Expression) -> Expression:
    return Number(0.0 - a.value) if isinstance(a, Number) else _call("-", a)


def _chain(a: Expression, b: Expression) -> Expression:
    if ZERO in (a, b):
        return ZERO
    if ONE in (a, b):
        return b if a == ONE else a
    return _call("*" if isinstance(a, Number) or isinstance(b, Number) else "chain", a, b)


def _power(a: Expression, b: Expression) -> Expression:
    return ONE if b == ZERO else a if b == ONE else _call("**", a, b)


def _ratio(top: Expression, bottom: Expression) -> Expression:
    return _call("/", top, bottom)


def _square(a: Expression) -> Expression:
    return _call("**", a, TWO)


def _cosine_of(sine: Expression) -> Expression:
    return _call("sqrt", _sum(ONE, _negative(_square(sine))))


def _shares(a: Expression, b: Expression) -> list[Expression]:
    """1 for whichever of a and b is larger and 0 for the other; a half each in a tie."""
    lead = _call("sign", _sum(a, _negative(b)))
    return [_chain(HALF, _sum(ONE, lead)), _chain(HALF, _sum(ONE, _negative(lead)))]


def _angle_slopes(f: Expression, y: Expression, x: Expression) -> list[Expression]:
    radius = _sum(_square(x), _square(y))
    return [_ratio(x, radius), _negative(_ratio(y, radius))]


def _erf(a: Any) -> Any:
    from scipy.special import erf

    return erf(a)


# Each operation's value, and its partial derivatives given the node itself (f) and its arguments.
_OPERATIONS: dict[str, tuple[Callable[..., Any], Callable[..., list[Expression]]]] = {
    "+": (lambda *terms: reduce(np.add, terms), lambda f, *terms: [ONE for _ in terms]),
    "-": (np.negative, lambda f, a: [Number(-1.0)]),
    "*": (np.multiply, lambda f, a, b: [b, a]),
    "chain": (lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b), lambda f, a, b: [b, a]),
    "/": (np.divide, lambda f, a, b: [_ratio(ONE, b), _negative(_ratio(f, b))]),
    "**": (
        np.power,
        lambda f, a, b: [_chain(b, _power(a, _sum(b, Number(-1.0)))), _chain(f, _call("log", a))],
    ),
    "exp": (np.exp, lambda f, a: [f]),
    "expm1": (np.expm1, lambda f, a: [_call("exp", a)]),
    "log": (np.log, lambda f, a: [_ratio(ONE, a)]),
    "log1p": (np.log1p, lambda f, a: [_ratio(ONE, _sum(ONE, a))]),
    "log2": (np.log2, lambda f, a: [_ratio(Number(1 / math.log(2)), a)]),
    "log10": (np.log10, lambda f, a: [_ratio(Number(1 / math.log(10)), a)]),
    "sqrt": (np.sqrt, lambda f, a: [_ratio(HALF, f)]),
    "abs": (np.abs, lambda f, a: [_call("sign", a)]),
    "sign": (np.sign, lambda f, a: [ZERO]),
    "sin": (np.sin, lambda f, a: [_call("cos", a)]),
    "cos": (np.cos, lambda f, a: [_negative(_call("sin", a))]),
    "tan": (np.tan, lambda f, a: [_sum(ONE, _square(f))]),
    "asin": (np.arcsin, lambda f, a: [_ratio(ONE, _cosine_of(a))]),
    "acos": (np.arccos, lambda f, a: [_negative(_ratio(ONE, _cosine_of(a)))]),
    "atan": (np.arctan, lambda f, a: [_ratio(ONE, _sum(ONE, _square(a)))]),
    "sinh": (np.sinh, lambda f, a: [_call("cosh", a)]),
    "cosh": (np.cosh, lambda f, a: [_call("sinh", a)]),
    "tanh": (np.tanh, lambda f, a: [_ratio(ONE, _square(_call("cosh", a)))]),
    "erf": (_erf, lambda f, a: [_chain(Number(2 / math.pi**0.5), _call("exp", _negative(_square(a))))]),
    "atan2": (np.arctan2, _angle_slopes),
    "min": (np.minimum, lambda f, a, b: _shares(b, a)),
    "max": (np.maximum, lambda f, a, b: _shares(a, b)),
}

# The functions a tree can hold, each with its number of arguments.
FUNCTIONS = {op: 2 if op in ("atan2", "min", "max") else 1 for op in _OPERATIONS if op not in _BINDING}
