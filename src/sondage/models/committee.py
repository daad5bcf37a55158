"""The default model: a weighted committee of kernel networks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Data, LeftOut, Model
from sondage.models.kernel.member import Member, View


@dataclass(frozen=True, eq=False)
class Committee(Model):
    """Its mean is the members' weighted mean. Its covariance is their disagreement plus their own."""

    members: tuple[Member, ...]
    weights: Array
    left_out: LeftOut

    def mean(self, x: Array) -> Array:
        return self.weights @ np.array([member.mean(x) for member in self.members])

    def slope(self, x: Array) -> Array:
        return np.tensordot(self.weights, [member.slope(x) for member in self.members], 1)

    def variance(self, x: Array) -> Array:
        views = self.views(x)
        return (self.dissent(views) ** 2).sum(axis=0) + self.weights @ np.array([v.variance for v in views])

    def covariance(self, a: Array, b: Array) -> Array:
        return self.between(self.views(a), self.views(b))

    def scatter(self, x: Array) -> Array:
        return self.weights @ np.array([m.scatter * m.scale.stretch(m.mean(x)) ** 2 for m in self.members])

    def voices(self) -> list[tuple[float, Callable[[Array], Array]]]:
        return [(float(w), member.mean) for w, member in zip(self.weights, self.members, strict=True)]

    def views(self, x: Array) -> list[View]:
        return [member.view(x) for member in self.members]

    def dissent(self, views: list[View]) -> Array:
        """Each member's departure from the mean, times the root of its weight."""
        means = np.array([view.mean for view in views])
        return np.sqrt(self.weights)[:, None] * (means - self.weights @ means)

    def between(self, a: list[View], b: list[View]) -> Array:
        total = self.dissent(a).T @ self.dissent(b)
        for weight, member, left, right in zip(self.weights, self.members, a, b, strict=True):
            total += member.covariance(left._replace(stretch=weight * left.stretch), right)
        return total


def fit_committee(data: Data, seed: int = 0) -> Committee:
    from scipy.optimize import minimize

    from sondage.models.committee_members import LOG_SCALE, PLAIN_SCALE
    from sondage.models.kernel.evidence import Evidence, inverse_root
    from sondage.models.kernel.network import KernelNetwork, layout_of
    from sondage.models.kernel.scales import Scale

    order = np.lexsort([data.y, *data.x.T])
    data, n = data.take(order), len(order)
    axes, rng = data.axes.covering(data.x), np.random.default_rng(seed)
    recipes = [(term, Scale()) for term in PLAIN_SCALE]
    if data.y.max() > 1.5 * data.y.min() > 0:
        recipes += [(term, Scale(side=1)) for term in LOG_SCALE]
    members, means, variances, losses = [], [], [], []
    for term, scale in recipes:
        scale = scale.standardising(data.y)
        z, declared = scale.forward(data.y), (np.nan_to_num(data.y_sd) / scale.stretch(data.y)) ** 2
        evidence = Evidence(term, layout_of(axes), axes.embed(data.x), z, declared)
        bounds, options = np.c_[evidence.low, evidence.high], {"maxiter": min(max(n, 30), 100)}
        theta = minimize(
            evidence, evidence.start(rng), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
        network, scatter = KernelNetwork(term, evidence.split(theta), axes, data.x), float(np.exp(theta[-1]))
        root = inverse_root(network.weight_jacobian(z, data.x), declared + scatter)
        if root is None:
            continue
        weights, precision = root.T @ (root @ z), (root**2).sum(axis=0)
        members.append(Member(network, scale, weights, root, scatter))
        means.append(mean := scale.back(z - weights / precision))
        variances.append(scale.stretch(mean) ** 2 / precision)
        losses.append(
            np.log(np.mean((mean - data.y) ** 2) + 1e-300) / 2
            + np.log(variances[-1]).mean() / 2
            + len(theta) / n
        )
    share = np.exp(-1.5 * (np.array(losses) - min(losses)))
    kept = np.flatnonzero(share >= 0.01 * share.sum())
    share, back = share[kept] / share[kept].sum(), np.argsort(order)
    left_out = LeftOut(
        (share @ np.array(means)[kept])[back], (share @ np.array(variances)[kept])[back], np.empty(0, np.intp)
    )
    return Committee(tuple(members[k] for k in kept), share, left_out)
