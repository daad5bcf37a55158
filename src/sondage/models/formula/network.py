"""A formula as a network, whose weights are its parameters."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from sondage.axes import Array, Mask
from sondage.expression import Expression
from sondage.models.contract import Network


@dataclass(frozen=True, eq=False)
class Formula:
    expression: Expression
    factors: tuple[str, ...]  # a name for every column of x
    parameters: tuple[str, ...]

    @cached_property
    def used(self) -> Mask:
        """The columns that the formula names."""
        return np.array([name in self.expression.names for name in self.factors], dtype=bool)

    @cached_property
    def derivatives(self) -> list[Expression]:
        return [self.expression.derivative(name) for name in self.parameters]

    @cached_property
    def slopes(self) -> list[Expression]:
        return [self.expression.derivative(name) for name in self.factors]

    def value(self, w: Array, x: Array) -> Array:
        return self._evaluate([self.expression], w, x)[:, 0]

    def weight_jacobian(self, w: Array, x: Array, only: Mask | None = None) -> Array:
        return self._evaluate(self.derivatives if only is None else [*compress(self.derivatives, only)], w, x)

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self._evaluate(self.slopes, w, x)

    def _evaluate(self, expressions: list[Expression], w: Array, x: Array) -> Array:
        values = dict(zip(self.factors + self.parameters, [*x.T, *w], strict=True))
        out = np.empty((len(expressions), len(x)))
        for row, expression in zip(out, expressions, strict=True):
            row[:] = expression.evaluate(values)
        return out.T


@dataclass(frozen=True, eq=False)
class Rotated:
    """A network with the weights `origin + basis @ u`.

    Along its Jacobian's singular vectors, even a cubic in the calendar year is well conditioned.
    """

    inner: Network
    origin: Array
    basis: Array

    def weights(self, u: Array) -> Array:
        return self.origin + self.basis @ u

    def value(self, w: Array, x: Array) -> Array:
        return self.inner.value(self.weights(w), x)

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        return self.inner.weight_jacobian(self.weights(w), x) @ self.basis

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self.inner.input_jacobian(self.weights(w), x)
