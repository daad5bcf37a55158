"""A kernel with its parameters fixed, and the network that it makes once it has centres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sondage.axes import Array, Axes
from sondage.models.kernel.maps import Layout
from sondage.models.kernel.terms import Code, Encoded, Term


def layout_of(axes: Axes) -> Layout:
    return Layout(int(axes.numeric.sum()), tuple(int(count) for count in axes.levels if count))


@dataclass(frozen=True, eq=False)
class KernelNetwork:
    """f(x) = Σ w_j k(x, centre_j), where k is 1 plus the term. It is linear in its weights w."""

    term: Term
    thetas: tuple[Array, ...]
    axes: Axes
    centres: Array

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.axes)

    @cached_property
    def centre_code(self) -> Code:
        return self.encode(self.centres)

    def encode(self, x: Array) -> Code:
        return self._encode(x)[0]

    def between(self, a: Code, b: Code) -> Array:
        kernel = self.term.between(a, b)[0]
        kernel += 1
        return kernel

    def diagonal(self, a: Code) -> Array:
        return 1 + self.term.diagonal(a)

    def value(self, w: Array, x: Array) -> Array:
        return self.weight_jacobian(w, x) @ w

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        return self.between(self.encode(x), self.centre_code)

    def input_jacobian(self, w: Array, x: Array) -> Array:
        code, unencode = self._encode(x)
        back = self.term.between(code, self.centre_code)[1]
        slope = np.zeros(x.shape)
        slope[:, self.axes.numeric] = unencode(back(np.tile(w, (len(x), 1))))[1][:, : self.layout.numeric]
        return slope * self.axes.unit_slope(x)

    def _encode(self, x: Array) -> Encoded:
        return self.term.encode(iter(self.thetas), self.axes.embed(x), self.layout)
