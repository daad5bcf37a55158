"""Refitting a kernel network's weights under the marginal criterion.

A `Survey` lays the nodes around a guide, the best member so far, and then serves every member. The guide's
own uncertainty is added to each node's variance. That smooths the likelihood as averaging over the weights
would, so its mode lands near their posterior mean, which with few rows is the better estimate.

n is the number of rows, K of nodes and r of centres. Values are in the user's units.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sondage.axes import Array
from sondage.models.contract import Data, LeftOut
from sondage.models.kernel.member import Member
from sondage.models.marginal.criterion import descend
from sondage.models.marginal.inputs import TrueInputs, drifts
from sondage.models.marginal.nodes import Nodes, place
from sondage.models.noisy.basis import Basis

WILD = 0.05  # the prior chance that a table has a measurement that has nothing to do with its inputs
CANDIDATES = 700  # for the centres
FEATURES = 120_000_000  # the most that are held
DOUBLES = 25_000_000  # past this many, they are held in single precision


@dataclass(frozen=True)
class Scatter:
    """The variance of a measurement beyond the declared noise: steady + (relative * value)²."""

    steady: float = 0.0
    relative: float = 0.0

    def __call__(self, value: Array) -> Array:
        return self.steady + (self.relative * value) ** 2


class Survey:
    def __init__(self, data: Data, inputs: TrueInputs, guide: Member, scatter: Scatter | None) -> None:
        """With no `scatter` given, the guide's residuals supply a first one."""
        self.data, self.inputs, self.guide = data, inputs, guide
        self.declared = np.nan_to_num(data.y_sd) ** 2 + 1e-14 * np.mean(data.y**2)
        self.bare = place(inputs, guide.mean, guide.slope)
        self.f, doubt = self.bare.evaluate(lambda z: np.column_stack(guide.view(z)[:2])).transpose(2, 0, 1)
        away = np.abs(data.y - np.median(data.y))  # such a measurement has a Cauchy density
        self.wild = np.log(WILD / len(away) * away.mean() / (np.pi * (away.mean() ** 2 + away**2)))
        self.scatter = scatter or self.likeliest_scatter(self.f, doubt)
        self.nodes = self.blurred(doubt + self.scatter(self.f))

    def blurred(self, variance: Array) -> Nodes:
        return replace(self.bare, blur=self.bare.blur + variance)

    def weigh(self, nodes: Nodes, f: Array) -> tuple[Array, Array, Array]:
        """Each row's log likelihood, the chance that it is not wild, and the former's derivative in f."""
        tame, _, pull = nodes.weigh(f, self.data.y, self.declared)
        either = np.logaddexp(tame, self.wild)
        chance = np.exp(tame - either)
        return either, chance, pull * chance[:, None]

    def likeliest_scatter(self, f: Array, doubt: Array) -> Scatter:
        """Given values at the nodes and their variance. A declared noise stands unless the rows say more.

        That variance is doubled, lest the model's own error be blamed on the measurements.
        """
        y = self.data.y

        def cost(scatter: Scatter) -> float:
            return -self.weigh(self.blurred(2 * doubt + scatter(f)), f)[0].sum()

        def best(field: str, top: float, power: int) -> Scatter:
            size = top / 20
            for step in (4.0, 2.0, 2**0.5, 2**0.25):
                sizes = size * step ** np.arange(-2, 3) if step == 4 else size * step ** np.arange(-1, 2)
                size = min(sizes, key=lambda s: cost(Scatter(**{field: s**power})))
            return Scatter(**{field: float(size**power)})

        rivals = [(best("steady", y.std(), 2), 0.0)]
        if y.min() * y.max() > 0:
            rivals.append((best("relative", 0.5, 1), 1.0))
        rivals.append((Scatter(), 0.0 if np.isnan(self.data.y_sd).any() else -1.5))
        return min(rivals, key=lambda rival: cost(rival[0]) + rival[1])[0]

    def information(self, rows: slice) -> Array:
        return self.nodes.take(rows).information(self.f[rows], self.declared[rows])

    @cached_property
    def roots(self) -> list[tuple[slice, Array]]:
        """The root of each row's Fisher information on f at its nodes, (rows, K, K), block by block."""
        chance = np.sqrt(self.weigh(self.nodes, self.f)[1])[:, None, None]
        return [(rows, self.information(rows) * chance[rows]) for rows in self.nodes.blocks()]

    @cached_property
    def drift(self) -> list[Array]:
        """For each block of `roots`, the root times the `drifts`. Empty without reading errors."""
        noise = self.data.x_noise
        if noise is None or not noise.reading[self.inputs.columns].any():
            return []
        drift = drifts(self.inputs, noise, self.guide.slope)
        return [root @ self.nodes.take(rows).evaluate(drift) for rows, root in self.roots]

    def stand_ins(self, keep_wild: bool) -> Data:
        """Rows with exact inputs and normal noise that say the same, to first order, about a local rise in f.

        Each lies where its row's information is centred, which does not depend on its y. Its miss is the
        row's score over that information, and its variance one over it. Kernels can be learned from them by
        the usual evidence, without chasing the input noise.
        """
        z, y = self.nodes.z, self.data.y
        part = np.concatenate(
            [(r.sum(axis=2)[:, None] @ r)[:, 0] for r in map(self.information, self.nodes.blocks())]
        )
        information = part.sum(axis=1)
        x = self.nodes.mean_point(part / information[:, None]).clip(z.min(axis=1), z.max(axis=1))
        _, chance, pull = self.weigh(self.nodes, self.f)
        value = self.guide.mean(x) + pull.sum(axis=1) / information
        if keep_wild:
            x, value = np.where(chance[:, None] < 0.5, z[:, 0], x), np.where(chance < 0.5, y, value)
        if y.min() * y.max() > 0:  # a response of one sign keeps it, and so its logarithm
            value = np.sign(y) * np.maximum(np.sign(y) * value, np.abs(y).min() / 2)
        return Data(x, value, self.data.axes.covering(x), information**-0.5, region=self.data.region)

    @cached_property
    def candidates(self) -> Array:
        """For centres: the rows themselves, and then nodes around them."""
        rng, (n, count) = np.random.default_rng(0), self.f.shape
        rows = rng.permutation(n)[:CANDIDATES]
        around = rng.integers(n, size=min(max(n // 2, 150), CANDIDATES - len(rows)))
        nodes = rng.integers(count // 5, count - count // 5, len(around))
        return np.vstack([self.nodes.z[rows, 0], self.nodes.z[around, nodes]])


class Refit:
    """A member with its kernel kept and its weights fitted afresh. `cost` is minus its log evidence."""

    def __init__(self, member: Member, survey: Survey) -> None:
        self.survey, scale, (n, count) = survey, member.scale, survey.f.shape
        noise = survey.declared + np.median(survey.nodes.blur, axis=1)
        some = slice(None, None, n // 100 + 1)
        leave = 0.02 * np.median(noise[some] / scale.stretch(member.mean(survey.nodes.z[some, 0])) ** 2)
        self.basis = Basis.choose(member, survey.candidates, leave * min(1, 400 / n), FEATURES // (n * count))

        own = self.basis.through(member)
        self._kind: Any = np.float64 if n * count * len(own) <= DOUBLES else np.float32
        self.features: Array = np.empty((n, count, len(own)), self._kind)
        remainder = np.empty((n, count))
        for rows in survey.nodes.blocks():
            features, left = self.basis.features(survey.nodes.z[rows].reshape(-1, survey.data.x.shape[1]))
            self.features[rows] = features.reshape(-1, count, len(own))
            remainder[rows] = left.reshape(-1, count)
        f = self._values(own)
        self.stretch = scale.stretch(f)
        self.remainder = remainder * self.stretch**2
        self.nodes = replace(survey.nodes, blur=survey.nodes.blur + self.remainder)

        curvature, to_guide = np.eye(len(own)), -own
        for rows, root in survey.roots:
            scores = self._scores(rows, root).reshape(-1, len(own))
            curvature += scores.T @ scores
            to_guide += (root @ (survey.f[rows] - f[rows])[:, :, None]).ravel() @ scores
        self.covariance: Array = np.linalg.inv(curvature).astype(float)
        start = min(own, own + self.covariance @ to_guide, key=lambda w: self._cost(w)[0])
        self.w, cost = descend(self._cost, start, self.covariance, steps=25, gain=0.03)
        self.cost = cost + np.linalg.slogdet(curvature)[1] / 2
        self.member = self.basis.member(self.w, self.covariance)

    def _scores(self, rows: slice, root: Array) -> Array:
        return (root * self.stretch[rows, None]) @ self.features[rows]

    def _values(self, w: Array) -> Array:
        return self.basis.scale.back(np.tensordot(self.features, w.astype(self._kind), 1).astype(float))

    def _cost(self, w: Array) -> tuple[float, Callable[[], Array]]:
        f = self._values(w)
        log_likelihood, _, pull = self.survey.weigh(self.nodes, f)
        cost = float(np.nan_to_num(w @ w / 2 - log_likelihood.sum(), nan=np.inf))
        pull = (pull * self.basis.scale.stretch(f)).astype(self._kind)
        return cost, lambda: w - np.tensordot(pull, self.features, 2)

    def cautious(self) -> Member:
        """The member with its variance widened for the kernel's parameters and the true inputs' spread."""
        kept, axes = np.linalg.eigh(self.covariance)
        tuned = sum(len(block) for block in self.basis.network.thetas)
        widen = min(1.1 + 0.8 * tuned / max((1 - kept).sum(), 1), 2.5)
        covariance = (axes * (widen * kept / (1 + (widen - 1) * kept))) @ axes.T
        if drift := self.survey.drift:
            blocks = zip(self.survey.roots, drift, strict=True)
            sway = self.covariance @ sum(
                np.tensordot(self._scores(*at), by, ((0, 1), (0, 1))) for at, by in blocks
            )
            covariance += sway @ sway.T
        return self.basis.member(self.w, covariance)

    def inputs(self) -> Array:
        return self.nodes.inputs(self._values(self.w), self.survey.data.y, self.survey.declared)

    def without_each(self) -> tuple[Array, Array]:
        """The mean and variance of f at each row's nodes, had that row been left out: one Newton step."""
        f = self._values(self.w)
        pull, variance = self.survey.weigh(self.nodes, f)[2], np.empty_like(f)
        for rows, root in self.survey.roots:
            features = self.features[rows] * self.stretch[rows, :, None]
            known = features @ self.covariance @ features.mT
            shared = root @ known
            free = (1 + 1e-9) * np.eye(f.shape[1]) - shared @ root.mT
            known += shared.mT @ np.linalg.solve(free, shared)
            f[rows] -= (known @ pull[rows, :, None])[:, :, 0]
            variance[rows] = np.einsum("ijj->ij", known)
        return f, variance.clip(0) + self.remainder

    def review(self) -> tuple[Scatter, LeftOut]:
        """What leaving each row out says about the scatter, and about that row."""
        f, doubt = self.without_each()
        survey = self.survey
        scatter = survey.likeliest_scatter(f, doubt)
        nodes = survey.blurred(doubt + scatter(f))
        mean = (nodes.share * f).sum(axis=1, keepdims=True)
        variance = survey.declared + (nodes.share * (nodes.blur + (f - mean) ** 2)).sum(axis=1)
        outliers = np.flatnonzero(survey.weigh(nodes, f)[1] < 0.05)
        return scatter, LeftOut((mean + nodes.shift)[:, 0], variance, outliers)
