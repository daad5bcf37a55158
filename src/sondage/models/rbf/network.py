"""The radial basis function network of Seghouane and Fleury, with L centres in d inputs.

    f(x) = λ₀ + Σ λ_l φ(|x - c_l|² / d_l²)

The distance is Euclidean once each input is multiplied by its `stretch`. Under hybrid learning the weights
are λ alone. Under direct learning they go on with each centre's move, in widths (L rows of d), and the
logarithm of each width's change (L), so that a prior around zero holds both near where they began.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sondage.axes import Array, squared_distances

# Each shape φ(s), and its derivative in s given φ.
SHAPES: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "gaussian": (lambda s: np.exp(-s), lambda phi: -phi),
    "cauchy": (lambda s: 1 / (1 + s), lambda phi: -phi * phi),
    "multiquadric": (lambda s: np.sqrt(1 + s), lambda phi: 0.5 / phi),
    "inverse-multiquadric": (lambda s: 1 / np.sqrt(1 + s), lambda phi: -0.5 * phi * phi * phi),
}


@dataclass(frozen=True, eq=False)
class RadialNetwork:
    centres: Array  # (L, d); stretched
    widths: Array  # (L,)
    stretch: Array  # (d,)
    shape: str = "gaussian"
    linear: bool = True  # centres and widths are fixed

    def units(self, w: Array) -> "RadialNetwork":
        """The network with its centres and widths fixed where these weights put them."""
        if self.linear:
            return self
        count = len(self.widths)
        moves = w[count + 1 : -count].reshape(self.centres.shape) * self.widths[:, None]
        return RadialNetwork(self.centres + moves, self.widths * np.exp(w[-count:]), self.stretch, self.shape)

    def bumps(self, x: Array) -> Array:
        """φ, shape (m, L)."""
        return SHAPES[self.shape][0](self.squares(x))

    def squares(self, x: Array) -> Array:
        """φ's argument, as one matrix product."""
        u = x * self.stretch
        return np.column_stack([u, (u * u).sum(axis=1), np.ones(len(u))]) @ self._expanded

    def value(self, w: Array, x: Array) -> Array:
        return w[0] + self.units(w).bumps(x) @ w[1 : len(self.widths) + 1]

    def value_and_slope(self, w: Array, x: Array) -> tuple[Array, Array]:
        units, heights = self.units(w), w[1 : len(self.widths) + 1]
        phi, gain = units.bumps(x), 2 * heights / units.widths**2
        sums = SHAPES[self.shape][1](phi) @ np.column_stack([gain, gain[:, None] * units.centres])
        return w[0] + phi @ heights, (sums[:, :1] * x * self.stretch - sums[:, 1:]) * self.stretch

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self.value_and_slope(w, x)[1]

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        units = self.units(w)
        s = units.squares(x)
        parts = [np.ones((len(x), 1)), phi := SHAPES[self.shape][0](s)]
        if not self.linear:
            gain = -2 * SHAPES[self.shape][1](phi) * w[1 : len(self.widths) + 1]
            offsets = (x * self.stretch)[:, None] - units.centres
            moves = (gain * self.widths / units.widths**2)[:, :, None] * offsets
            parts += [moves.reshape(len(x), self.centres.size), gain * s]
        return np.concatenate(parts, axis=1)

    @cached_property
    def _expanded(self) -> Array:
        c = self.centres
        return np.vstack([-2 * c.T, np.ones(len(c)), (c * c).sum(axis=1)]) / self.widths**2


def k_means(x: Array, count: int, rng: np.random.Generator, steps: int = 20) -> Array:
    """Lloyd's algorithm from a greedy k-means++ start. There are no more centres than distinct rows."""
    chosen = [int(rng.integers(len(x)))]
    gaps = squared_distances(x[chosen], x)[0]
    while len(chosen) < count and gaps.max() > 1e-12:
        trials = np.searchsorted(total := np.cumsum(gaps), total[-1] * rng.random(3))
        after = np.minimum(gaps, squared_distances(x[trials], x))
        best = after.sum(axis=1).argmin()
        chosen.append(trials[best])
        gaps = after[best]
    centres, owner = x[chosen], None
    for _ in range(steps):
        before, owner = owner, ((centres * centres).sum(axis=1) - 2 * x @ centres.T).argmin(axis=1)
        if before is not None and (before == owner).all():
            break
        size = np.bincount(owner, minlength=len(centres))[:, None]
        sums = np.column_stack([np.bincount(owner, column, len(centres)) for column in x.T])
        centres = np.where(size > 0, sums / np.maximum(size, 1), centres)
    return centres


def neighbour_widths(centres: Array, neighbours: int) -> Array:
    """The root mean square distance from each centre to its nearest others, after Moody and Darken."""
    if len(centres) == 1:
        return np.ones(1)
    nearest = np.sort(squared_distances(centres, centres), axis=1)[:, 1 : neighbours + 1]
    return np.sqrt(np.maximum(nearest.mean(axis=1), 1e-12))


@dataclass(frozen=True, eq=False)
class Smoothed:
    """A network under hybrid learning, with λ₁...λ_L = `mixing @ w[1:]`.

    Plain weight decay on λ allows more where centres crowd. Decay on w penalises λᵀ Φ λ instead, Φ being the
    bumps at the centres: the roughness of regularisation theory, which hardly depends on the centres' places.
    """

    bumps: RadialNetwork
    mixing: Array  # (L, p - 1)
    linear = True

    @classmethod
    def of(cls, network: RadialNetwork) -> "Smoothed":
        phi = network.bumps(network.centres / network.stretch)
        values, vectors = np.linalg.eigh((phi + phi.T) / 2)
        kept = np.abs(values) > 1e-10 * np.abs(values).max()
        # Laid out by rows, as it is after storage, so that the rounding is the same.
        return cls(network, np.ascontiguousarray(vectors[:, kept] / np.sqrt(np.abs(values[kept]))))

    def heights(self, w: Array) -> Array:
        """λ."""
        return np.append(w[0], self.mixing @ w[1:])

    def value(self, w: Array, x: Array) -> Array:
        return self.bumps.value(self.heights(w), x)

    def value_and_slope(self, w: Array, x: Array) -> tuple[Array, Array]:
        return self.bumps.value_and_slope(self.heights(w), x)

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self.value_and_slope(w, x)[1]

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        return np.column_stack([np.ones(len(x)), self.bumps.bumps(x) @ self.mixing])
