"""Allowing for what the runs leave unsettled about a member's parameters.

A member takes its learned maps for certain, so with as many parameters as runs it can pass through every run
and expect no error at all. To first order a parameter acts as one more feature: the change Φ that it makes in
the mean. With A = R Φ(runs), the parameters' precision is I + AᵀA in units of their priors, and they add
g (I + AᵀA)⁻¹ gᵀ to the variance at x, where g is the part of Φ(x) that the kernel cannot absorb.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from sondage.axes import Array
from sondage.models.kernel.learner import Learned, Learner

ROWS = 160  # past this the allowance is small, and is taken from the count of parameters
POINTS = 48


def with_doubt(learner: Learner, learned: Learned) -> Learned:
    """Widen a member's variance by one factor, and correct its left-out predictions."""
    member, data = learned.member, learner.data
    n = len(data.y)
    if n > min(ROWS, learner.rows):
        return learned._replace(member=replace(member, doubt=1 + len(learner.descent.x) / learner.rows))
    x = _between_runs(learner) if data.region is None else data.region[:POINTS]
    view = member.view(x)
    features = np.nan_to_num(learner.sensitivity(member.weights, x, view.mean))
    seen = member.root @ features[:n]
    root = np.asarray(np.linalg.qr(np.vstack([seen, np.eye(seen.shape[1])]), mode="r"))
    unseen = np.hstack([(features[n:] - view.explained @ seen).T * view.stretch, seen.T @ member.root])
    extra = (solve_triangular(root, unseen, trans="T", check_finite=False) ** 2).sum(axis=0)
    doubt = 1 + extra[: len(x)].sum() / (view.variance.sum() + 1e-300)
    slack = np.maximum(1 - extra[len(x) :] / (member.root**2).sum(axis=0), 1e-6)
    return learned._replace(
        member=replace(member, doubt=float(doubt)),
        left_out=data.y + (learned.left_out - data.y) / slack,
        left_out_variance=learned.left_out_variance / slack,
        occam=float(np.log(np.abs(root.diagonal())).sum()),
    )


def _between_runs(learner: Learner) -> Array:
    """Points like the runs: each lies part of the way from one run to the next."""
    axes, x = learner.data.axes, learner.data.x[: POINTS + 1]
    return x + (np.roll(x, 1, axis=0) - x) * axes.numeric / 3
