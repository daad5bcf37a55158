"""Learning a member's parameters, by maximising the evidence times the prior.

With C the covariance of the runs, noise included, and a = C⁻¹ z, the negative log evidence is
(zᵀa + log det C) / 2 - Σ log dz/dy. Its gradient in C is (C⁻¹ - a aᵀ) / 2, which the terms pull back to their
parameters. The parameters are the term's, then the scale's, then the logarithms of two scatters: one that is
even in the user's units (for learned scales only), and one that is even on the member's scale.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Data
from sondage.models.kernel.descent import Descent
from sondage.models.kernel.maps import normal
from sondage.models.kernel.member import Member
from sondage.models.kernel.network import KernelNetwork, layout_of
from sondage.models.kernel.posterior import JITTER, condition, inverse_root
from sondage.models.kernel.scales import Kind, Scales
from sondage.models.kernel.terms import Term

FAILED = 1e10  # the cost where rounding has spoilt the covariance


class Learned(NamedTuple):
    """A member, and what it predicts for each run without that run, in the user's units."""

    member: Member
    left_out: Array
    left_out_variance: Array  # with the noise
    noise: Array
    occam: float  # the price of having tuned the parameters, in log evidence


class Learner:
    """One member in training. It learns from the first `rows` rows of the data, which `widen` can raise."""

    def __init__(
        self, term: Term, kind: Kind, data: Data, rng: np.random.Generator, rows: int, noise: float = -6.0
    ) -> None:
        self.term, self.data, self.layout, self.scales = (
            term,
            data,
            layout_of(data.axes),
            Scales(kind, data.y),
        )
        scatters = normal(2 if len(self.scales.prior) else 1, -6, 100, noise, bounds=(-20, 0))
        blocks = [*term.prior(self.layout), self.scales.prior, scatters]
        ends = np.cumsum([len(block) for block in blocks])
        *self._parts, self._margins, _ = (slice(e - len(b), e) for b, e in zip(blocks, ends, strict=True))
        self._mean, self._sd, start, scatter, low, high = np.vstack(blocks).T.copy()
        self._use(rows)
        start += scatter * rng.standard_normal(len(start))
        self.descent = Descent(self.cost, start, np.minimum(self._sd, 3), low, high)

    def widen(self, rows: int) -> None:
        if (before := len(self._y)) < min(rows, len(self.data.y)):
            self._use(rows)
            self.descent.aim(self.cost, before / len(self._y))

    @property
    def rows(self) -> int:
        return len(self._y)

    def cost(self, theta: Array) -> tuple[float, Array]:
        """Minus the log of the evidence times the prior, and its gradient."""
        code, unencode = self.term.encode((theta[part] for part in self._parts), self._v, self.layout)
        kernel, back = self.term.between(code, code)
        scatter, free = np.exp(theta[-1]), len(self.scales.prior) > 0
        if free:
            z, steep, in_z, in_log_steep = self.scales.learned(theta[self._margins], self._y)
            even = np.exp(theta[-2]) * (steep * (len(z) / steep.sum())) ** 2
        else:
            z, steep, even = self._z, self._steep, 0.0
        declared = self._declared * steep**2
        root = inverse_root(1 + kernel, declared + (even + scatter))
        if root is None:
            return FAILED, np.zeros_like(theta)
        white = root @ z
        a = white @ root
        twice = root.T @ root  # twice the gradient in C
        twice -= a[:, None] * a
        in_noise = twice.diagonal() / 2
        twice.reshape(-1)[:: len(a) + 1] *= 1 + JITTER
        gradients = unencode(back(twice))[0]
        if free:
            in_even = in_noise @ even
            in_steep = 2 * in_noise * (declared + even) - 2 * in_even * steep / steep.sum() - 1
            gradients += [in_z @ a + in_log_steep @ in_steep, np.array([in_even])]
        pull = (theta - self._mean) / self._sd
        cost = (white @ white + pull @ pull) / 2 - np.log(root.diagonal() * steep).sum()
        gradient = np.concatenate([*gradients, [scatter * in_noise.sum()]]) + pull / self._sd
        return (cost, gradient) if np.isfinite(cost) else (FAILED, np.zeros_like(theta))

    def learned(self, rows: int | None = None) -> Learned:
        """The member as it stands, conditioned on this many rows, or on all."""
        theta, x, y = self.descent.x, self.data.x[:rows], self.data.y[:rows]
        scale, scatter, even = self.scales.scale(theta[self._margins]), float(np.exp(theta[-1])), 0.0
        if len(self.scales.prior):
            scale = replace(scale.standardising(self._y), reach=scale.reach)  # as it was while learning
            even = float(np.exp(theta[-2]) / np.mean(1 / scale.stretch(self._y)) ** 2)
        stretch = scale.stretch(y)
        noise = (np.nan_to_num(self.data.y_sd[:rows]) ** 2 + even) / stretch**2 + scatter
        network = KernelNetwork(self.term, tuple(theta[part] for part in self._parts), self.data.axes, x)
        network, weights, root, left_out, variance = condition(network, scale.forward(y), noise)
        mean = scale.back(left_out)
        squared = scale.stretch(mean) ** 2
        member = Member(network, scale, weights, root, scatter, even)
        return Learned(member, mean, variance * squared, noise * squared, 0.4 * len(theta))

    def sensitivity(self, weights: Array, x: Array, mean: Array) -> Array:
        """How each parameter, moved by its prior sd, shifts the member against the response.

        The rows are the runs, then the points x, where the response is taken to be `mean`.
        """
        theta, step = self.descent.x, 1e-3
        v, y = np.vstack([self._v, self.data.axes.embed(x)]), np.concatenate([self._y, mean])
        weights = np.concatenate([weights, np.zeros(len(x))])

        def fitted(theta: Array) -> Array:
            code = self.term.encode((theta[part] for part in self._parts), v, self.layout)[0]
            return self.term.between(code, code)[0] @ weights

        def response(theta: Array) -> Array:
            return -self.scales.scale(theta[self._margins]).forward(y)

        moved, first = theta + step * np.eye(len(theta))[: self._margins.stop], self._margins.start
        changes = [np.array([fitted(each) for each in moved[:first]]) - fitted(theta)]
        changes += [response(each) - response(theta) for each in moved[first:]]
        return np.vstack(changes).T * np.minimum(self._sd[: len(moved)], 2) / step

    def _use(self, rows: int) -> None:
        data = self.data
        self._v, self._y = data.axes.embed(data.x[:rows]), data.y[:rows]
        self._declared = np.nan_to_num(data.y_sd[:rows]) ** 2
        if not len(self.scales.prior):
            scale = self.scales.scale(np.empty(0))
            self._z, self._steep = scale.forward(self._y), 1 / scale.stretch(self._y)
