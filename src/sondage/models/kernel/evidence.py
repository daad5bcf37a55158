"""Learning a kernel's parameters, by maximising the evidence times the prior.

With C the covariance of the runs, noise included, and a = C⁻¹ z, the negative log evidence is
(zᵀa + log det C) / 2, and its gradient in C is (C⁻¹ - a aᵀ) / 2. The terms pull that back to their parameters.
"""

import numpy as np
from scipy.linalg import lapack

from sondage.axes import Array
from sondage.models.kernel.maps import Layout, normal
from sondage.models.kernel.terms import Term

JITTER = 1e-11  # the diagonal is raised by this share of itself
NOISE = normal(1, -6, 100, bounds=(-20, 0))  # the log variance of the scatter, which is the last parameter


def inverse_root(covariance: Array, noise: Array) -> Array | None:
    """The lower triangle R with RᵀR = C⁻¹, or None if rounding has spoilt C. Overwrites `covariance`."""
    diagonal = covariance.reshape(-1)[:: len(noise) + 1]
    diagonal += noise + JITTER * diagonal
    upper, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    return None if failed else lapack.dtrtri(upper, lower=True, overwrite_c=True)[0]


class Evidence:
    """The cost of a term's parameters, given points v, standardised responses z and their declared variances."""

    def __init__(self, term: Term, layout: Layout, v: Array, z: Array, declared: Array) -> None:
        self.term, self.layout, self.v, self.z, self.declared = term, layout, v, z, declared
        blocks = [*term.prior(layout), NOISE]
        ends = np.cumsum([len(block) for block in blocks])
        self.slices = [slice(end - len(block), end) for block, end in zip(blocks, ends, strict=True)]
        self.mean, self.sd, self._start, self._scatter, self.low, self.high = np.vstack(blocks).T.copy()

    def start(self, rng: np.random.Generator) -> Array:
        return self._start + self._scatter * rng.standard_normal(len(self._start))

    def split(self, theta: Array) -> tuple[Array, ...]:
        return tuple(theta[part] for part in self.slices[:-1])

    def __call__(self, theta: Array) -> tuple[float, Array]:
        code, unencode = self.term.encode(iter(self.split(theta)), self.v, self.layout)
        kernel, back = self.term.between(code, code)
        scatter = np.exp(theta[-1])
        root = inverse_root(1 + kernel, self.declared + scatter)
        if root is None:
            return 1e10, np.zeros_like(theta)
        white = root @ self.z
        a = white @ root
        twice = root.T @ root  # twice the gradient in C
        twice -= a[:, None] * a
        twice.reshape(-1)[:: len(a) + 1] *= 1 + JITTER
        gradient = np.concatenate([*unencode(back(twice))[0], [scatter * twice.trace() / 2]])
        pull = (theta - self.mean) / self.sd
        cost = (white @ white + pull @ pull) / 2 - np.log(root.diagonal()).sum()
        return cost, gradient + pull / self.sd
