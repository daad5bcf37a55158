"""The quadrature behind the marginal criterion: a row's likelihood as a mixture of normal distributions.

    ∫ N(y; f(z), v) p(z | x) dz  ≈  Σ_k share_k N(y; f(z_k) + shift, v + blur_k)

When v is small the integrand is a thin ridge across the slope, which plain nodes would step over. So the
nodes are evenly spaced along each row's slope, and each stands for a small normal patch of inputs: `blur` is
the variance of f over that patch, and `shift` the mean that curvature adds. Node 0 is the row's centre. It
has a tiny share and the whole row's spread, which gives the mixture the right tails.

n is the number of rows, K of nodes, d of factors and a of noisy factors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.special import ndtri

from sondage.axes import Array
from sondage.models.marginal.inputs import Function, TrueInputs

POINTS = 8192  # nodes evaluated at once, which bounds the working memory
TAIL = 1e-3  # the share of node 0
ACROSS = 0.6  # a patch's sd across the slope, as a share of the noise's


@dataclass(frozen=True, eq=False)
class Nodes:
    z: Array  # (n, K, d)
    share: Array  # (n, K); 0 where f is undefined
    blur: Array  # (n, K)
    shift: Array  # (n, 1)

    def take(self, rows: slice | np.ndarray) -> Self:
        return replace(self, **{name: part[rows] for name, part in vars(self).items()})

    def blocks(self) -> Iterator[slice]:
        return blocks(*self.share.shape)

    def evaluate(self, function: Function) -> Array:
        """A function's values at the nodes, shape (n, K, ...)."""
        return np.concatenate([_at(function, self.z[rows]) for rows in self.blocks()])

    def weigh(self, f: Array, y: Array, variance: Array) -> tuple[Array, Array, Array]:
        """Each row's log likelihood, each node's posterior share, and the former's derivative in f."""
        precision = 1 / (variance[:, None] + self.blur)
        miss = y[:, None] - self.shift - f
        pull = miss * precision
        exponent = np.where(self.share > 0, -0.5 * miss * pull, -np.inf)
        top = exponent.max(axis=-1, keepdims=True)
        mass = np.exp(exponent - top) * (self.share * np.sqrt(precision / (2 * np.pi)))
        total = mass.sum(axis=-1, keepdims=True)
        mass /= total
        return (np.log(total) + top)[..., 0], mass, mass * pull

    def inputs(self, f: Array, y: Array, variance: Array) -> Array:
        """The mean of each row's true inputs given its y as well, shape (n, d)."""
        mass = self.weigh(f, y, variance)[1]
        return np.vstack([self.take(rows).mean_point(mass[rows]) for rows in self.blocks()])

    def mean_point(self, weights: Array) -> Array:
        """Each row's weighted mean node. Its exact factors stay exactly as they are."""
        return self.z[:, 0] + (weights[:, None] @ (self.z - self.z[:, :1]))[:, 0]

    def information(self, f: Array, variance: Array) -> Array:
        """A root R of each row's Fisher information RᵀR on f at its nodes, shape (n, K, K).

        The mean over y is taken at one sd above and below each node's value in turn.
        """
        sd = np.sqrt(variance[:, None] + self.blur)
        y = f + sd * (-1.0) ** np.arange(f.shape[1])
        miss = (y[:, :, None] - f[:, None]) / sd[:, None]
        mass = np.exp(-0.5 * np.minimum(miss * miss, 200)) * (self.share / sd)[:, None]
        return mass * miss / sd[:, None] * (np.sqrt(self.share) / mass.sum(axis=2))[:, :, None]


def blocks(rows: int, count: int) -> Iterator[slice]:
    size = POINTS // count
    return (slice(start, start + size) for start in range(0, rows, size))


def node_count(rows: int, noisy: int) -> int:
    """Enough for the integral's error to stay below the statistical one, within a budget for big tables."""
    return int(np.clip(1_000_000 // rows, 10, 32 if noisy == 1 else 24))


@np.errstate(all="ignore")  # a formula may be undefined at some nodes
def place(inputs: TrueInputs, value: Function, slope: Function, count: int | None = None) -> Nodes:
    """Lay nodes for the function with this value and slope. They also serve functions close to it."""
    n, a = inputs.sd.shape
    t, share, along = _rule(count or node_count(n, a), a)
    patch = np.array([along, ACROSS]) ** 2
    # Mirroring the rule at random keeps its errors from adding up. Rows draw by rank, not by position.
    mirror = np.random.default_rng(0).choice([-1.0, 1.0], (n, a))[np.lexsort(inputs.centre.T).argsort()]
    size = (n, len(t))
    nodes = Nodes(np.empty((*size, inputs.centre.shape[1])), np.empty(size), np.empty(size), np.empty((n, 1)))
    for rows in blocks(*size):
        part = inputs.take(rows)
        steepest = _unit(_finite(slope(part.centre)[:, part.columns] * part.sd) @ part.root)
        turned = _turned(t * mirror[rows, None], steepest)
        z = part.place(turned)
        f = _at(value, z)
        defined = np.isfinite(f)
        z, f = np.where(defined[:, :, None], z, part.centre[:, None]), _finite(f)
        shares = share * defined
        shares /= shares.sum(axis=1, keepdims=True)
        rise = _finite(_at(slope, z)[:, :, part.columns] * part.as_normal().sd[:, None]) @ part.root

        # By Stein's lemma, the mean of offset times slope along an axis is its variance times the curvature.
        bend = _split(rise - _mean(shares, rise), turned, steepest) @ (patch / (1 - patch))
        nodes.shift[rows] = _mean(shares, bend) / 2
        blur = _split(rise, rise, steepest).clip(0) @ patch
        blur[:, :1] = _mean(shares, blur + (f - _mean(shares, f)) ** 2)
        nodes.z[rows], nodes.share[rows], nodes.blur[rows] = z, shares, blur
    return nodes


@cache
def _rule(count: int, a: int) -> tuple[Array, Array, float]:
    """Nodes (K, a) and shares for a standard normal, and the patches' sd along the first axis."""
    reach = min(1.5 + count**0.5 * 0.42, 5.0)
    first = np.linspace(-reach, reach, count - 1)
    along = 0.65 * (first[1] - first[0])
    share = np.exp(-0.5 * first**2 / (1 - along**2))
    share /= share.sum()

    # The other axes follow Kronecker sequences, made uncorrelated as far as there are nodes to do it with.
    primes = [p for p in range(2, 8 * a + 8) if all(p % q for q in range(2, p))][: a - 1]
    strides = np.sqrt(primes) % 1
    strides[:1] = (5**0.5 - 1) / 2
    others = ndtri(np.clip(((np.arange(count - 1) - count // 2)[:, None] * strides + 0.7) % 1, 0.01, 0.99))
    axes = [np.ones(count - 1), first / np.sqrt(share @ first**2)]
    for axis in others.T:
        for earlier in axes[: count // 3]:
            axis = axis - earlier * (share @ (axis * earlier))
        axes.append(axis / np.sqrt(share @ axis**2))
    t = np.column_stack(axes[1:]) * np.sqrt(1 - np.append(along, np.full(a - 1, ACROSS)) ** 2)
    return np.vstack([np.zeros(a), t]), np.append(TAIL, (1 - TAIL) * share), along


def _turned(t: Array, direction: Array) -> Array:
    """Reflect each row's nodes so that their first axis lies along its direction."""
    normal = direction.copy()
    normal[:, 0] += np.copysign(1, normal[:, 0])
    normal = _unit(normal)
    return t - 2 * (t @ normal[:, :, None]) * normal[:, None]


def _split(u: Array, v: Array, direction: Array) -> Array:
    """The dot product of u and v, (n, K, a), as its parts along each row's direction and across it."""
    along = np.vecdot(u, direction[:, None]) * np.vecdot(v, direction[:, None])
    return np.stack([along, np.vecdot(u, v) - along], axis=2)


def _mean(shares: Array, values: Array) -> Array:
    return np.einsum("ik,ik...->i...", shares, values)[:, None]


def _unit(v: Array) -> Array:
    length = np.linalg.norm(v, axis=1, keepdims=True)
    return np.where(length > 0, v / length, np.eye(1, v.shape[1]))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


def _at(function: Function, z: Array) -> Array:
    values = function(z.reshape(-1, z.shape[2]))
    return values.reshape(*z.shape[:2], *values.shape[1:])
