"""Sets of points: drawing them evenly, thinning them, and matching their rows."""

import math
from collections.abc import Sequence

import numpy as np

from sondage.axes import Array, Indices
from sondage.space.scales import Scale


def sobol(n: int, d: int, rng: np.random.Generator) -> Array:
    """n scrambled Sobol points in the unit cube."""
    from scipy.stats import qmc

    return qmc.Sobol(d, rng=int(rng.integers(2**63))).random_base2(max(n - 1, 0).bit_length())[:n]


def spread(scales: Sequence[Scale], u: Array) -> Array:
    return np.column_stack([scale.spread(column) for scale, column in zip(scales, u.T, strict=True)])


def snap(scales: Sequence[Scale], x: Array) -> Array:
    return np.column_stack([scale.snap(column) for scale, column in zip(scales, x.T, strict=True)])


def size(scales: Sequence[Scale]) -> float:
    return math.prod(float(scale.count) for scale in scales)


def product(*tables: Array) -> Array:
    """Every way of joining one row from each table."""
    joined = np.empty((1, 0))
    for table in tables:
        joined = np.hstack([np.repeat(joined, len(table), axis=0), np.tile(table, (len(joined), 1))])
    return joined


def first_rows(x: Array) -> Indices:
    """Where each distinct row first stands, in order."""
    return np.sort(np.unique(_keys(x), return_index=True)[1])


def distinct(x: Array) -> Array:
    return x[first_rows(x)]


def locate(x: Array, table: Array) -> Indices:
    """For each row of x, the first equal row of the table, or -1."""
    if not len(table):
        return np.full(len(x), -1)
    keys, first = np.unique(_keys(table), return_index=True)
    at = np.searchsorted(keys, wanted := _keys(x)).clip(max=len(keys) - 1)
    return np.where(keys[at] == wanted, first[at], -1)


def closest(a: Array, b: Array) -> tuple[Indices, Array]:
    """For each row of a, the nearest row of b and its squared distance, in bounded memory."""
    index, block, norms = np.empty(len(a), np.intp), max(1, 2**20 // len(b)), (b * b).sum(axis=1) / 2
    for start in range(0, len(a), block):
        index[start : start + block] = (norms - a[start : start + block] @ b.T).argmin(axis=1)
    return index, ((a - b[index]) ** 2).sum(axis=1)


def thin(u: Array, n: int, rng: np.random.Generator) -> Indices:
    """n rows that stand for u more evenly than a random draw. Rows repeat only if there are too few.

    Cells are halved along their widest column, which puts neighbours together; then rows are taken at
    equal intervals.
    """
    order = np.arange(len(u))
    for level in range(min(n, len(u)).bit_length()):
        cell = np.arange(len(u)) * 2**level // len(u)
        starts, rows = np.flatnonzero(np.diff(cell, prepend=-1)), u[order]
        widest = (np.maximum.reduceat(rows, starts) - np.minimum.reduceat(rows, starts)).argmax(axis=1)
        order = order[np.lexsort((rows[np.arange(len(u)), widest[cell]], cell))]
    offsets = rng.random(n if len(u) >= 4 * n else 1)
    return rng.permutation(order[((np.arange(n) + offsets) * len(u) / max(n, 1)).astype(np.intp)])


def _keys(x: Array) -> np.ndarray:
    return np.ascontiguousarray(x + 0.0).view(f"V{8 * x.shape[1]}").ravel()
