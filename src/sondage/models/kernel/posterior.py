"""Conditioning a kernel with fixed parameters on the runs.

Up to `CENTRES` runs, each is a centre and the result is exact. Past that the centres are a subset, and what
they cannot carry of a run's prior variance counts as its noise (FITC), so time grows in step with the runs.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sondage.axes import Array
from sondage.models.contract import BLOCK
from sondage.models.kernel.network import KernelNetwork

CENTRES = 1000
JITTER = 1e-11  # the diagonal is raised by this share of itself


class Posterior(NamedTuple):
    network: KernelNetwork
    weights: Array
    root: Array  # as in `Member`
    left_out: Array  # each run's prediction from the others
    left_out_variance: Array  # with its noise


def inverse_root(covariance: Array, noise: Array) -> Array | None:
    """The lower triangle R with RᵀR = C⁻¹, or None if rounding has spoilt C. Overwrites `covariance`."""
    diagonal = covariance.reshape(-1)[:: len(noise) + 1]
    diagonal += noise + JITTER * diagonal
    lower, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    return None if failed else lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]


def choose_centres(
    network: KernelNetwork, candidates: Array, leave: float, most: int
) -> tuple[KernelNetwork, Array]:
    """Make the least explained candidate a centre, until none has more variance left than `leave`.

    Also returns L⁻¹, where L Lᵀ is the kernel among the centres.
    """
    code = network.encode(candidates)
    kernel = network.between(code, code)
    lower, order, rank, _ = lapack.dpstrf(
        kernel, lower=True, tol=max(leave, JITTER * kernel.diagonal().max())
    )
    rank = max(min(rank, most), 1)
    whiten = np.tril(lapack.dtrtri(lower[:rank, :rank], lower=True)[0])
    return replace(network, centres=candidates[order[:rank] - 1]), whiten


def root_from_weights(whiten: Array, covariance: Array) -> Array:
    """A member's root, given the covariance of weights on whitened features."""
    kept, axes = np.linalg.eigh(covariance)
    return (axes * np.sqrt(np.clip(1 - kept, 0, 1))).T @ whiten


def condition(network: KernelNetwork, z: Array, noise: Array) -> Posterior:
    """Condition on values z at the network's centres."""
    if len(z) > CENTRES:
        return _sparse(network, z, noise)
    code = network.centre_code
    while (root := inverse_root(network.between(code, code), noise)) is None:
        noise = noise + np.maximum(9 * noise.min(), 1e-10 * network.diagonal(code).max())
    weights, precision = root.T @ (root @ z), np.einsum("ij,ij->j", root, root)
    return Posterior(network, weights, root, z - weights / precision, 1 / precision)


def _sparse(network: KernelNetwork, z: Array, noise: Array) -> Posterior:
    x, blocks = network.centres, [slice(at, at + BLOCK) for at in range(0, len(z), BLOCK)]
    candidates = x[np.sort(np.random.default_rng(0).permutation(len(x))[: 2 * CENTRES])]
    network, whiten = choose_centres(network, candidates, 0.01 * noise.min(), CENTRES)
    precision, pull, noise = np.eye(len(whiten)), np.zeros(len(whiten)), noise.copy()
    for rows in blocks:
        code = network.encode(x[rows])
        features, prior = network.between(code, network.centre_code) @ whiten.T, network.diagonal(code)
        noise[rows] += np.maximum(prior - np.vecdot(features, features), JITTER * prior)
        features /= np.sqrt(noise[rows, None])
        precision += features.T @ features
        pull += z[rows] / np.sqrt(noise[rows]) @ features
    sizes, axes = np.linalg.eigh(precision)
    sizes, turned = np.maximum(sizes, 1), axes.T @ whiten
    weights, fitted, leverage = (pull @ axes / sizes) @ turned, np.empty(len(z)), np.empty(len(z))
    for rows in blocks:
        kernel = network.weight_jacobian(weights, x[rows])
        fitted[rows], leverage[rows] = kernel @ weights, (kernel @ turned.T) ** 2 @ (1 / sizes) / noise[rows]
    slack = np.maximum(1 - leverage, 1e-9)
    root = np.sqrt(1 - 1 / sizes)[:, None] * turned
    return Posterior(network, weights, root, z - (z - fitted) / slack, noise / slack)
