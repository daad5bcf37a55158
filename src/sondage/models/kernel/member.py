"""One member of the committee: a kernel network, with the uncertainty of the Gaussian process behind it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from sondage.axes import Array
from sondage.models.kernel.network import KernelNetwork
from sondage.models.kernel.scales import Scale
from sondage.models.kernel.terms import Code


class View(NamedTuple):
    """What a member makes of some points. Means and variances are in the user's units."""

    mean: Array
    variance: Array
    stretch: Array  # from the member's scale to the user's
    code: Code
    explained: Array  # (m, rank): the runs explain `explained @ explained.T` of the prior covariance


@dataclass(frozen=True, eq=False)
class Member:
    """On its own scale, the mean is k(x) @ weights and the covariance k(x, x') - k(x) rootᵀ root k(x')."""

    network: KernelNetwork
    scale: Scale
    weights: Array
    root: Array
    scatter: float  # the variance of a measurement beyond the declared noise, on the member's scale...
    even_scatter: float = 0.0  # ...plus this, in the user's units
    doubt: float = 1.0  # multiplies the covariance, to allow for the uncertainty of the kernel's parameters

    def mean(self, x: Array) -> Array:
        return self.scale.back(self.network.value(self.weights, x))

    def slope(self, x: Array) -> Array:
        return self.scale.stretch(self.mean(x))[:, None] * self.network.input_jacobian(self.weights, x)

    def scatter_at(self, mean: Array) -> Array:
        return self.scatter * self.scale.stretch(mean) ** 2 + self.even_scatter

    def scaled(self, factor: float) -> Self:
        """The same mean, with the variance multiplied, and the scatter too if that makes it larger."""
        more = max(factor, 1.0)
        return replace(
            self,
            doubt=factor * self.doubt,
            scatter=more * self.scatter,
            even_scatter=more * self.even_scatter,
        )

    def view(self, x: Array) -> View:
        code = self.network.encode(x)
        features = self.network.between(code, self.network.centre_code)
        z, explained, prior = features @ self.weights, features @ self.root.T, self.network.diagonal(code)
        left = self.doubt * np.maximum(prior - np.vecdot(explained, explained), 1e-14 * prior)
        stretch = self.scale.stretch_across(z, left)
        return View(self.scale.back(z), left * stretch**2, stretch, code, explained)

    def covariance(self, a: View, b: View) -> Array:
        left = self.network.between(a.code, b.code)
        left -= a.explained @ b.explained.T
        left *= a.stretch[:, None]
        left *= self.doubt * b.stretch
        return left
