"""A member's kernel network on few centres, in weights whose prior is standard normal.

With L Lᵀ the kernel among the centres, the features are k(x, centres) L⁻ᵀ. They carry all of the process's
variance but a remainder, which vanishes near the centres and is the whole of it far away.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from sondage.axes import Array
from sondage.models.kernel.member import Member
from sondage.models.kernel.network import KernelNetwork
from sondage.models.kernel.scales import Scale


@dataclass(frozen=True, eq=False)
class Basis:
    """A `Network` whose value is in the user's units."""

    network: KernelNetwork
    scale: Scale
    whiten: Array  # L⁻¹

    @classmethod
    def choose(cls, network: KernelNetwork, scale: Scale, candidates: Array, leave: float, most: int) -> Self:
        """Take the least explained candidate as a centre, until none has more variance left than `leave`."""
        code = network.encode(candidates)
        kernel = network.between(code, code)
        leave = max(leave, 1e-11 * kernel.diagonal().max())
        lower, order, rank, _ = lapack.dpstrf(kernel, lower=True, tol=leave)
        rank = min(rank, most)
        whiten = np.tril(lapack.dtrtri(lower[:rank, :rank], lower=True)[0])
        return cls(replace(network, centres=candidates[order[:rank] - 1]), scale, whiten)

    def features(self, x: Array) -> tuple[Array, Array]:
        """Shape (m, rank), and the prior variance that they leave out, both on the member's scale."""
        code = self.network.encode(x)
        features = self.network.between(code, self.network.centre_code) @ self.whiten.T
        return features, np.maximum(
            self.network.diagonal(code) - np.einsum("ij,ij->i", features, features), 0
        )

    def through(self, member: Member) -> Array:
        """The weights that match a member with the same kernel at the centres."""
        return self.whiten @ member.network.value(member.weights, self.network.centres)

    def member(self, w: Array, covariance: Array) -> Member:
        """The member with these weights. Its variance is theirs plus the remainder."""
        kept, axes = np.linalg.eigh(covariance)
        root = (axes * np.sqrt(np.clip(1 - kept, 0, 1))).T @ self.whiten
        return Member(self.network, self.scale, w @ self.whiten, root, 0.0)

    def value(self, w: Array, x: Array) -> Array:
        return self.scale.back(self.network.value(w @ self.whiten, x))

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        features = self.features(x)[0]
        return features * self.scale.stretch(self.scale.back(features @ w))[:, None]

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self.scale.stretch(self.value(w, x))[:, None] * self.network.input_jacobian(w @ self.whiten, x)
