"""The terms that kernels are built from. They nest: a kernel is just the outermost term.

A term works in two stages, each with its pullback:

- `encode` takes its parameters, a block at a time in the order of `prior`, and turns points v into a code.
- `between` gives the covariance matrix of two codes. Its pullback gives the gradient in the first code.

Variances are part of a code, as standard deviations, so a symmetric matrix's whole gradient is twice that in
its first code.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sondage.axes import Array, squared_distances
from sondage.models.kernel.maps import Layout, Lengths, Map, normal
from sondage.models.kernel.shapes import SHAPES

Code = Any
Encoded = tuple[Code, Callable[[Code], tuple[list[Array], Array]]]
Compared = tuple[Array, Callable[[Array], Code]]


class Term(Protocol):
    def prior(self, layout: Layout) -> list[Array]: ...

    def encode(self, thetas: Iterator[Array], v: Array, layout: Layout) -> Encoded: ...

    def between(self, a: Code, b: Code) -> Compared: ...

    def diagonal(self, a: Code) -> Array: ...


@dataclass(frozen=True)
class Radial:
    """A variance times a radial shape of the distance between features, which the maps supply."""

    shape: str
    maps: tuple[Map, ...] = (Lengths(),)
    variance: tuple[float, float] = (0.0, 100.0)  # the prior on its logarithm
    bounds: tuple[float, float] = (-4.0, 9.0)

    def prior(self, layout: Layout) -> list[Array]:
        return [normal(1, *self.variance, bounds=self.bounds), *(part.prior(layout) for part in self.maps)]

    def encode(self, thetas: Iterator[Array], v: Array, layout: Layout) -> Encoded:
        sd = np.exp(next(thetas)[0] / 2)
        parts = [part(next(thetas), v, layout) for part in self.maps]

        def pullback(g: Code) -> tuple[list[Array], Array]:
            in_thetas, in_v, first = [np.array([g[0] * sd / 2])], np.zeros(v.shape), 0
            for value, back in parts:
                in_theta, share = back(g[1][:, first : first + value.shape[1]])
                in_thetas.append(in_theta)
                in_v, first = in_v + share, first + value.shape[1]
            return in_thetas, in_v

        features = np.concatenate([value for value, _ in parts], axis=1) if parts[1:] else parts[0][0]
        return (sd, features), pullback

    def between(self, a: Code, b: Code) -> Compared:
        value, slope, factor = SHAPES[self.shape](squared_distances(a[1], b[1]))
        variance = a[0] * b[0]

        def pullback(g: Array) -> Code:
            pull = g * slope
            in_features = np.add.reduce(pull, 1, keepdims=True) * a[1] - pull @ b[1]
            return b[0] * np.vdot(g, value), 2 * factor * variance * in_features

        return variance * value, pullback

    def diagonal(self, a: Code) -> Array:
        return np.full(len(a[1]), a[0] ** 2)


@dataclass(frozen=True)
class Linear:
    """The dot product of a map's features: a weighted sum of them, with standard normal weights."""

    map: Map

    def prior(self, layout: Layout) -> list[Array]:
        return [self.map.prior(layout)]

    def encode(self, thetas: Iterator[Array], v: Array, layout: Layout) -> Encoded:
        features, back = self.map(next(thetas), v, layout)

        def pullback(g: Code) -> tuple[list[Array], Array]:
            in_theta, in_v = back(g)
            return [in_theta], in_v

        return features, pullback

    def between(self, a: Code, b: Code) -> Compared:
        return a @ b.T, lambda g: g @ b

    def diagonal(self, a: Code) -> Array:
        return np.vecdot(a, a)


@dataclass(frozen=True)
class Sum:
    terms: tuple[Term, ...]

    def prior(self, layout: Layout) -> list[Array]:
        return [block for term in self.terms for block in term.prior(layout)]

    def encode(self, thetas: Iterator[Array], v: Array, layout: Layout) -> Encoded:
        codes, backs = zip(*[term.encode(thetas, v, layout) for term in self.terms], strict=True)

        def pullback(g: Code) -> tuple[list[Array], Array]:
            in_thetas, in_v = zip(*[back(part) for back, part in zip(backs, g, strict=True)], strict=True)
            return [block for blocks in in_thetas for block in blocks], sum(in_v[1:], in_v[0])

        return codes, pullback

    def between(self, a: Code, b: Code) -> Compared:
        values, backs = zip(
            *[t.between(*pair) for t, *pair in zip(self.terms, a, b, strict=True)], strict=True
        )
        return sum(values[1:], values[0]), lambda g: [back(g) for back in backs]

    def diagonal(self, a: Code) -> Array:
        return np.sum([term.diagonal(code) for term, code in zip(self.terms, a, strict=True)], axis=0)


@dataclass(frozen=True)
class Mapped:
    """A term whose numeric inputs pass through a map first."""

    map: Map
    term: Term

    def prior(self, layout: Layout) -> list[Array]:
        return [self.map.prior(layout), *self.term.prior(layout)]

    def encode(self, thetas: Iterator[Array], v: Array, layout: Layout) -> Encoded:
        p = layout.numeric
        mapped, unmap = self.map(next(thetas), v[:, :p], layout)
        code, back = self.term.encode(thetas, np.concatenate([mapped, v[:, p:]], axis=1), layout)

        def pullback(g: Code) -> tuple[list[Array], Array]:
            in_thetas, in_v = back(g)
            in_theta, in_v[:, :p] = unmap(in_v[:, :p])
            return [in_theta, *in_thetas], in_v

        return code, pullback

    def between(self, a: Code, b: Code) -> Compared:
        return self.term.between(a, b)

    def diagonal(self, a: Code) -> Array:
        return self.term.diagonal(a)


@dataclass(frozen=True)
class Gain:
    """A term multiplied by a gain that varies with the numeric inputs."""

    map: Map
    term: Term

    def prior(self, layout: Layout) -> list[Array]:
        return [self.map.prior(layout), *self.term.prior(layout)]

    def encode(self, thetas: Iterator[Array], v: Array, layout: Layout) -> Encoded:
        gain, ungain = self.map(next(thetas), v[:, : layout.numeric], layout)
        code, back = self.term.encode(thetas, v, layout)

        def pullback(g: Code) -> tuple[list[Array], Array]:
            (in_theta, share), (in_thetas, in_v) = ungain(g[0]), back(g[1])
            in_v[:, : layout.numeric] += share
            return [in_theta, *in_thetas], in_v

        return (gain, code), pullback

    def between(self, a: Code, b: Code) -> Compared:
        inner, back = self.term.between(a[1], b[1])
        gains = a[0][:, None] * b[0]
        return gains * inner, lambda g: ((g * inner) @ b[0], back(g * gains))

    def diagonal(self, a: Code) -> Array:
        return a[0] ** 2 * self.term.diagonal(a[1])
