"""The committee when its inputs are noisy.

Where the response is nearly straight across the noise, that noise is just more noise on y, and the usual
committee is told so. Where it is curved, kernels are learned from stand-ins for the rows, and then each
member's weights are fitted to the rows themselves (`refit`). The better the guide, the better its
stand-ins, so the two steps alternate, starting from one plain member.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from sondage.axes import Array, Indices
from sondage.models.committee import Committee, fit_committee
from sondage.models.committee.race import race
from sondage.models.contract import Criterion, Data, LeftOut
from sondage.models.criteria import Rows, joint
from sondage.models.kernel.learner import Learner
from sondage.models.kernel.maps import Amplitude, Series
from sondage.models.kernel.member import Member
from sondage.models.kernel.scales import Kind, Scales
from sondage.models.kernel.terms import Gain, Linear, Radial, Sum, Term
from sondage.models.marginal.inputs import TrueInputs, true_inputs
from sondage.models.noisy.basis import Basis
from sondage.models.noisy.refit import CANDIDATES, Refit, Scatter, Survey

PLAIN = Radial("gaussian")
# Input noise leaves little to learn maps from, so these few-parameter kernels join the usual members.
SPARE = (PLAIN, Gain(Amplitude(4.0), PLAIN), Sum((Gain(Amplitude(2.0), PLAIN), Linear(Series()))))

CURVED = 0.03  # the squared bias from curvature, as a share of the model's variance, that is worth removing
LEARN_ROWS = 400  # that the plain and spare kernels are learned from
STEPS = 35  # evaluations of their evidence
CHOOSE_ROWS = 2000  # that the members are chosen on
SEATS = 4  # for the usual committee's leading members
HEED = 0.6  # the weights go as the evidence to this power


@dataclass(frozen=True, eq=False, kw_only=True)
class NoisyCommittee(Committee):
    inputs: Array  # (n, d); the estimated true inputs
    beyond: Scatter | None  # None leaves the scatter to the members

    def scatter(self, x: Array) -> Array:
        return self.beyond(self.mean(x)) if self.beyond else super().scatter(x)


def fit_noisy_committee(data: Data, criterion: Criterion = "marginal", seed: int = 0) -> NoisyCommittee:
    assert data.x_noise is not None
    order = np.lexsort([data.y, *data.x.T])
    with np.errstate(all="ignore"):  # a node may lie below zero on a log axis, and then has no share
        model = _marginal(data := data.take(order), seed)
        if model.beyond and len(model.left_out.outliers):
            model = _without_outliers(model, data, seed)
        if criterion == "joint":
            model = _joint(model, data)
    back, left_out = np.argsort(order), model.left_out
    left_out = LeftOut(left_out.mean[back], left_out.variance[back], np.sort(order[left_out.outliers]))
    return replace(model, left_out=left_out, inputs=model.inputs[back])


class Passed(NamedTuple):
    """What a model says that the input noise does to each measurement."""

    slope: Array  # (n, a); in the noisy factors
    variance: Array
    scatter: Array  # the model's own, on top of that
    curved: bool

    def matters(self, data: Data, told: Array | float) -> bool:
        """Whether this variance, in place of what was told, changes the rows' noise by much."""
        rest = np.nan_to_num(data.y_sd) ** 2 + self.scatter
        return bool(np.mean(np.log((rest + self.variance) / (rest + told)) ** 2) > 0.1)


def _marginal(data: Data, seed: int) -> NoisyCommittee:
    inputs, rng = _true_inputs(data), np.random.default_rng(seed)
    normal = inputs.as_normal()
    exact = replace(data, x=normal.centre, x_noise=None)
    if len(data.y) < 4 or not np.ptp(data.y):
        return _with_inputs(fit_committee(exact, seed), exact.x)

    guide = _pilot(exact, rng)
    passed = _passed(Committee((guide,), np.ones(1), LeftOut(data.y, data.y, np.empty(0, int))), normal)
    if not passed.curved:
        # The pilot may have missed a front or been thrown by an outlier, so the committee has a second look.
        told = passed.variance * passed.matters(data, 0.0)
        committee = fit_committee(_noisier(exact, told), seed)
        if not (passed := _passed(committee, normal)).curved:
            if passed.matters(data, told):
                committee = fit_committee(_noisier(exact, passed.variance), seed)
            return _with_inputs(committee, _drawn_in(normal, passed, data.y, committee.left_out))
        guide = committee.members[0]
    return _curved(data, inputs, guide, seed)


def _curved(data: Data, inputs: TrueInputs, guide: Member, seed: int) -> NoisyCommittee:
    rng = np.random.default_rng(seed)
    rows = _some(len(data.y), CHOOSE_ROWS, rng)
    part, known = data.take(rows), inputs.take(rows)

    def following(fit: Refit) -> Survey:
        return Survey(part, known, fit.member, fit.review()[0])

    survey = following(Refit(guide, Survey(part, known, guide, None)))
    rivals = [survey.guide, _spare(PLAIN, guide, survey.stand_ins(False), rng)]
    survey = following(min((Refit(member, survey) for member in rivals), key=_cost))

    tame, raw = survey.stand_ins(False), survey.stand_ins(True)
    if (tame.y == raw.y).all():
        usual = race(tame.take(rng.permutation(len(rows))), seed)[0]
    else:  # the usual committee may find a narrow peak where the guide saw an outlier
        usual = fit_committee(raw, seed)
    members = [_spare(term, survey.guide, tame, rng) for term in SPARE]
    model, best = _seated([*members, *usual.members[:SEATS]], survey)
    if len(rows) == len(data.y):
        return model
    return _seated([best], Survey(data, inputs, best, model.beyond))[0]


def _seated(members: list[Member], survey: Survey) -> tuple[NoisyCommittee, Member]:
    """The members refitted and weighted, and the best of them. Refits are large, so only the best is kept."""
    costs, cautious, best = [], [], None
    for member in members:
        fit = Refit(member, survey)
        costs.append(_cost(fit))
        cautious.append(fit.cautious())
        if best is None or costs[-1] < min(costs[:-1]):
            best = fit
        del fit
    assert best
    order = np.argsort(costs, kind="stable")
    share = np.exp(HEED * (min(costs) - np.array(costs)[order]))
    share = share[share >= 0.02 * share.sum()]
    seated, (scatter, left_out) = tuple(cautious[k] for k in order[: len(share)]), best.review()
    model = NoisyCommittee(seated, share / share.sum(), left_out, inputs=best.inputs(), beyond=scatter)
    return model, best.member


def _without_outliers(model: NoisyCommittee, data: Data, seed: int) -> NoisyCommittee:
    """Outliers cannot sway the weights, but they swayed the first guide and the scales. So start again."""
    wild = model.left_out.outliers
    tame = np.setdiff1d(np.arange(len(data.y)), wild)
    clean = _marginal(data.take(tame), seed)
    mean, variance, inputs = np.empty(len(data.y)), np.empty(len(data.y)), data.x.copy()
    mean[tame], variance[tame], inputs[tame] = clean.left_out.mean, clean.left_out.variance, clean.inputs
    x, noise = data.x[wild], _passed(clean, _true_inputs(data).as_normal().take(wild)).variance
    mean[wild] = clean.mean(x)
    variance[wild] = clean.variance(x) + clean.scatter(x) + np.nan_to_num(data.y_sd[wild]) ** 2 + noise
    outliers = np.union1d(wild, tame[clean.left_out.outliers])
    return replace(clean, left_out=LeftOut(mean, variance, outliers), inputs=inputs)


def _joint(model: NoisyCommittee, data: Data) -> NoisyCommittee:
    """The leading member alone, refitted under the joint criterion, since true inputs belong to one curve."""
    member, tame = model.members[0], np.setdiff1d(np.arange(len(data.y)), model.left_out.outliers)
    variance = np.nan_to_num(data.y_sd) ** 2 + model.scatter(data.x) + 1e-6 * model.left_out.variance
    rows = Rows(data.x, data.y, variance, data.x_noise).take(tame)
    candidates = model.inputs[_some(len(data.y), CANDIDATES, np.random.default_rng(0))]
    leave = 1e-3 * np.median(model.left_out.variance / member.scale.stretch(member.mean(data.x)) ** 2)
    basis = Basis.choose(member, candidates, leave, CANDIDATES)
    start, inputs = basis.through(member), data.x.copy()
    fit = joint(basis, start, np.ones(len(start)), rows, steps=60, tolerance=1e-4)
    refitted = basis.member(fit.weights, fit.covariance)
    refitted = replace(refitted, scatter=member.scatter, even_scatter=member.even_scatter)
    inputs[tame] = fit.inputs
    return replace(model, members=(refitted,), weights=np.ones(1), inputs=inputs)


def _true_inputs(data: Data) -> TrueInputs:
    assert data.x_noise is not None
    inputs = true_inputs(data.x, data.x_noise)
    return replace(
        inputs, centre=np.where(data.axes.log, np.maximum(inputs.centre, data.x / 2), inputs.centre)
    )


def _pilot(data: Data, rng: np.random.Generator) -> Member:
    """One plain member, on the scale that the evidence prefers."""
    data = data.take(_some(len(data.y), LEARN_ROWS, rng))
    kinds: list[Kind] = ["plain", "log"] if Scales.suit("log", data.y) else ["plain"]
    pilots = [_learn(PLAIN, kind, data, rng, noise=-2.0) for kind in kinds]
    return min(pilots, key=lambda pilot: pilot.descent.value).learned().member


def _spare(term: Term, like: Member, data: Data, rng: np.random.Generator) -> Member:
    logged = like.scale.side and not like.scale.origin and Scales.suit("log", data.y)
    data = data.take(_some(len(data.y), LEARN_ROWS, rng))
    return _learn(term, "log" if logged else "plain", data, rng, noise=-6.0).learned().member


def _learn(term: Term, kind: Kind, data: Data, rng: np.random.Generator, noise: float) -> Learner:
    learner = Learner(term, kind, replace(data, axes=data.axes.covering(data.x)), rng, len(data.y), noise)
    learner.descent.advance(STEPS)
    return learner


def _cost(fit: Refit) -> float:
    """Minus the log evidence, with a price for the kernel's parameters, which were tuned to these rows."""
    network = fit.member.network
    prior, theta = np.vstack(network.term.prior(network.layout)), np.concatenate(network.thetas)
    return fit.cost + np.sum(((theta - prior[:, 0]) / prior[:, 1]) ** 2 + 1) / 2


def _passed(model: Committee, inputs: TrueInputs) -> Passed:
    """Probe the model at 1 sd on both sides of each row, in a direction of the noise drawn at random."""
    x, columns = inputs.centre, inputs.columns
    step = np.zeros_like(x)
    step[:, columns] = np.random.default_rng(0).choice([-1, 1], inputs.sd.shape) @ inputs.root.T * inputs.sd
    parts = []
    for start in range(0, len(x), 1024):
        at, by = x[start : start + 1024], step[start : start + 1024]
        bias = np.nan_to_num((model.mean(at + by) + model.mean(at - by)) / 2 - model.mean(at))
        parts.append(
            np.column_stack([bias, model.variance(at), model.scatter(at), model.slope(at)[:, columns]])
        )
    table = np.vstack(parts)
    (bias, doubt, scatter), slope = table[:, :3].T, table[:, 3:]
    variance = ((slope * inputs.sd @ inputs.root) ** 2).sum(axis=1) + 2 * bias**2
    return Passed(slope, variance, scatter, bool(np.mean(bias**2 / doubt) > CURVED))


def _noisier(data: Data, variance: Array) -> Data:
    return replace(data, y_sd=np.sqrt(np.nan_to_num(data.y_sd) ** 2 + variance))


def _drawn_in(inputs: TrueInputs, passed: Passed, y: Array, left_out: LeftOut) -> Array:
    """Each row's inputs, moved along the slope by their share of its miss."""
    along = inputs.sd * (passed.slope * inputs.sd @ inputs.root @ inputs.root.T)
    pull = (y - left_out.mean) / np.maximum(left_out.variance, passed.variance + 1e-300)
    pull[left_out.outliers] = 0
    found = inputs.centre.copy()
    found[:, inputs.columns] += pull[:, None] * along
    return found


def _with_inputs(committee: Committee, inputs: Array) -> NoisyCommittee:
    parts = {field.name: getattr(committee, field.name) for field in fields(committee)}
    return NoisyCommittee(**parts, inputs=inputs, beyond=None)


def _some(n: int, most: int, rng: np.random.Generator) -> Indices:
    return np.arange(n) if n <= most else np.sort(rng.choice(n, most, replace=False))
