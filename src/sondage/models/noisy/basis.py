"""A member's kernel network on few centres, in weights whose prior is standard normal.

With L Lᵀ the kernel among the centres, the features are k(x, centres) L⁻ᵀ. They carry all of the process's
variance but a remainder, which vanishes near the centres and is the whole of it far away.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sondage.axes import Array
from sondage.models.kernel.member import Member
from sondage.models.kernel.network import KernelNetwork
from sondage.models.kernel.posterior import choose_centres, root_from_weights
from sondage.models.kernel.scales import Scale


@dataclass(frozen=True, eq=False)
class Basis:
    """A `Network` whose value is in the user's units."""

    network: KernelNetwork
    scale: Scale
    whiten: Array  # L⁻¹

    @classmethod
    def choose(cls, member: Member, candidates: Array, leave: float, most: int) -> Self:
        """At most so many centres, and enough to leave no more variance than `leave` at any candidate."""
        network, whiten = choose_centres(member.network, candidates, leave, most)
        return cls(network, member.scale, whiten)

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
        root = root_from_weights(self.whiten, covariance)
        return Member(self.network, self.scale, w @ self.whiten, root, 0.0)

    def value(self, w: Array, x: Array) -> Array:
        return self.scale.back(self.network.value(w @ self.whiten, x))

    def weight_jacobian(self, w: Array, x: Array) -> Array:
        features = self.features(x)[0]
        return features * self.scale.stretch(self.scale.back(features @ w))[:, None]

    def input_jacobian(self, w: Array, x: Array) -> Array:
        return self.scale.stretch(self.value(w, x))[:, None] * self.network.input_jacobian(w @ self.whiten, x)
