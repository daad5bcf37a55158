"""Fitting a formula, as it is written: no prior, and no row is downweighted or transformed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtrit

from sondage.axes import Array, Mask
from sondage.errors import SondageError, nearest
from sondage.expression import parse
from sondage.expression.formula import parameters
from sondage.models.contract import Z95, Criterion, Data
from sondage.models.criteria import Distances, Rows, fitter, joint
from sondage.models.formula.network import Formula, Rotated
from sondage.models.formula.start import find_start
from sondage.models.formula.summary import Parameter, Summary
from sondage.models.parametric import NetworkModel
from sondage.models.residuals import (
    Linearised,
    leave_out,
    linearise,
    next_marginal_scatter,
    next_scatter,
    tangent_points,
)
from sondage.models.solver import Ending, square_root
from sondage.words import counted, listing

STRONG = 0.9  # a correlation worth reporting
LEVEL = 0.05  # of the chi-square test, as in ISO/TS 28037
RANK = 1e-11  # a singular value below this share of the largest is rounding error


@dataclass(frozen=True, eq=False, kw_only=True)
class FormulaModel(NetworkModel):
    network: Formula
    summary: Summary

    def fewest_runs(self, data: Data) -> int:
        """Undeclared noise has to be estimated too."""
        return len(self.summary.parameters) + (3 if np.isnan(data.y_sd).any() else 1)

    def margin(self, data: Data) -> float:
        """A formula vouches for its own shape."""
        return 1.25


class _Estimate(NamedTuple):
    weights: Array
    root: Array  # (p, rank); of the covariance in the directions that the data determine
    inputs: Array
    ending: Ending


@np.errstate(all="ignore")  # trial values may leave the formula's domain
def fit_formula(
    data: Data,
    text: str,
    names: Sequence[str],
    start: Mapping[str, float],
    criterion: Criterion = "least-squares",
    seed: int = 0,
    *,
    scale_errors: bool | None = None,
) -> FormulaModel:
    """Declared noise sets the errors, unless chi-square is too large for it. `scale_errors` overrules."""
    formula = _read(text, names, start, data)
    noise = data.x_noise and replace(data.x_noise, sd=data.x_noise.sd * formula.used)
    if noise is None or criterion == "least-squares" or not noise.sd.any():
        noise, criterion = None, "least-squares"
    exact = noise is None and bool((data.y_sd == 0).all())
    unknown = np.isnan(data.y_sd) | exact
    _check_count(formula, len(data.y), unknown)
    rows = Rows(data.x, data.y, np.nan_to_num(data.y_sd) ** 2, noise)
    plain = noise is None and bool(unknown.all())

    typical = float(np.mean(rows.y_variance[~unknown])) if not unknown.all() else 0.0
    scatter = (typical or float(data.y.var()) or 1.0) if unknown.any() else 0.0
    first = Rows(data.x, data.y, rows.y_variance + scatter * unknown)
    estimate, remarks = _first_fit(formula, first, start, np.random.default_rng(seed))
    if noise or (unknown.any() and not plain):
        estimate, scatter = _with_noise(formula, estimate.weights, rows, unknown, scatter, criterion)

    w, root = estimate.weights, estimate.root
    rows = replace(rows, y_variance=rows.y_variance + scatter * unknown)
    fit = linearise(formula, w, rows, tangent_points(criterion, estimate.inputs))
    known, lost = _directions(fit)
    dof = len(data.y) - known.shape[1]
    chi_square = float(fit.residual**2 @ (1 / fit.variance))
    too_large = not unknown.any() and dof > 0 and bool(chdtrc(dof, chi_square) < LEVEL)
    scaled = plain or (dof > 0 and (too_large if scale_errors is None else scale_errors))
    ratio = chi_square / dof if scaled else 1.0
    excess = scatter * ratio if unknown.any() else max(ratio - 1, 0) * float(np.median(fit.variance))

    left_out = leave_out(data.y, fit, known, fit.variance - scatter * unknown)
    root = root * math.sqrt(ratio)
    tangled = _tangled(formula, lost, fit)
    remarks += _doubts(estimate.ending, tangled) + [_scaling(unknown, plain, scaled, too_large, ratio)]
    summary = Summary(
        formula=str(formula.expression),
        criterion=criterion,
        parameters=(table := _table(formula, w, root, {name for group in tangled for name in group})),
        correlations=_correlations(table, root),
        chi_square=None if unknown.any() else chi_square,
        dof=dof,
        residual_sd=math.sqrt(excess) if unknown.any() else None,
        scaled=scaled or bool(unknown.any()),
        converged=estimate.ending == "converged",
        remarks=tuple(remarks),
    )
    # Where a prediction depends on what the data leave open, its error is far beyond the response's size.
    unbounded = lost * 1e3 * math.sqrt(np.sum(data.y**2 / fit.variance) or 1.0)
    return FormulaModel(
        network=formula,
        weights=w,
        root=np.hstack([root, unbounded]),
        precision=np.zeros(len(w)),
        inputs=estimate.inputs,
        left_out=replace(left_out, variance=left_out.variance * max(ratio, 1e-30)),
        excess=excess,
        exact=exact,
        reach=float(stdtrit(dof, 0.975)) if summary.scaled and dof else Z95,
        summary=summary,
    )


def _first_fit(
    formula: Formula, rows: Rows, start: Mapping[str, float], rng: np.random.Generator
) -> tuple[_Estimate, list[str]]:
    """Least squares from the user's starting values or, if those lead nowhere, from better ones."""
    w = find_start(formula, rows, start, rng)
    _check_defined(formula, w, rows.x, start)
    estimate = _descend(formula, w, rows, "least-squares")
    if not start or (estimate.ending == "converged" and estimate.root.shape[1] == len(w)):
        return estimate, []
    other, problem = find_start(formula, rows, {}, rng), Distances(formula, rows)
    if not np.linalg.norm(problem(other)[0]) < 0.999 * np.linalg.norm(problem(estimate.weights)[0]):
        return estimate, []
    remark = "The starting values led nowhere, so others were found."
    return _descend(formula, other, rows, "least-squares"), [remark]


def _descend(formula: Formula, w: Array, rows: Rows, criterion: Criterion, steps: int = 400) -> _Estimate:
    """Fit the parameters themselves, then their independent combinations, which lose no digits."""
    if criterion != "marginal":
        w = joint(formula, w, np.zeros(len(w)), rows, steps=steps).weights
    basis = _directions(linearise(formula, w, rows, None if criterion == "marginal" else rows.x))[0]
    rotated, zeros = Rotated(formula, w, basis), np.zeros(basis.shape[1])
    if not len(zeros):
        return _Estimate(w, basis, rows.x, "converged")
    if criterion == "marginal":
        fit = fitter(criterion)(rotated, zeros, zeros, rows)
        at_end = fitter(criterion)(rotated, fit.weights, zeros, rows, steps=0)
        fit = replace(fit, covariance=at_end.covariance)
    else:
        fit = joint(rotated, zeros, zeros, rows, steps=steps // 2, tolerance=1e-12 if rows.x_noise else 1e-15)
    if not np.isfinite(fit.covariance).all():
        raise SondageError(
            f"The formula {formula.expression} has no finite value or slope near some rows. Give other "
            "starting values, or leave out the rows at the edge of its domain."
        )
    root = basis @ square_root(fit.covariance)
    return _Estimate(rotated.weights(fit.weights), root, fit.inputs, fit.ending)


def _with_noise(
    formula: Formula, w: Array, rows: Rows, unknown: Mask, scatter: float, criterion: Criterion
) -> tuple[_Estimate, float]:
    """Fit under the criterion, in turn with the variance of the rows whose noise is `unknown`."""
    share, least = unknown.astype(float), 1e-20 * scatter
    # Least squares weighted by the slopes brings the start close, and the scatter near its size.
    stages: list[Criterion] = ["least-squares", criterion] if rows.x_noise else [criterion]
    for stage in stages:
        for left in reversed(range(40 if stage == criterion else 8)):
            now = replace(rows, y_variance=rows.y_variance + share * scatter)
            weighted = Rows(rows.x, rows.y, linearise(formula, w, now).variance)
            estimate = _descend(formula, w, now if stage == criterion else weighted, stage)
            w = estimate.weights
            if not (left and unknown.any()):
                break
            fit = linearise(formula, w, now, tangent_points(stage, estimate.inputs))
            leverage = fit.leverage(_directions(fit)[0])
            if stage == "marginal":
                better = next_marginal_scatter(scatter, share, fit, leverage, formula, w, now)
            else:
                better = max(next_scatter(scatter, share, fit, leverage), least)
            if abs(better - scatter) < (1e-2 if stage == "marginal" else 1e-4) * fit.variance[unknown].min():
                break
            scatter = better
    return estimate, scatter


def _directions(fit: Linearised) -> tuple[Array, Array]:
    """Bases for the combinations that the data determine, each a standard error long, and for the rest."""
    j = np.nan_to_num(fit.jacobian, posinf=0, neginf=0)
    size = _sizes(j)
    _, values, vectors = np.linalg.svd(np.linalg.qr(j / size, mode="r"))
    rank = int((values > RANK * values[0]).sum())
    vectors = vectors.T / size[:, None]
    return vectors[:, :rank] / values[:rank], vectors[:, rank:]


def _sizes(jacobian: Array) -> Array:
    size = np.linalg.norm(jacobian, axis=0)
    return np.where(np.isfinite(size) & (size > 1e-100), size, 1.0)


def _tangled(formula: Formula, lost: Array, fit: Linearised) -> list[list[str]]:
    """The groups of parameters that can change together without changing the fit."""
    unit = lost * _sizes(fit.jacobian)[:, None]
    linked = np.linalg.matrix_power(np.abs(unit @ unit.T) > 1e-8, len(unit))
    groups = dict.fromkeys(tuple(np.flatnonzero(row)) for row in linked if row.any())
    return [[formula.parameters[k] for k in group] for group in groups]


def _table(formula: Formula, w: Array, root: Array, unknown: set[str]) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(name, float(value), None if name in unknown else float(np.linalg.norm(row)))
        for name, value, row in zip(formula.parameters, w, root, strict=True)
    )


def _correlations(table: tuple[Parameter, ...], root: Array) -> tuple[tuple[str, str, float], ...]:
    units = [(p.name, row / p.error) for p, row in zip(table, root, strict=True) if p.error]
    pairs = [(a, b, float(u @ v)) for k, (a, u) in enumerate(units) for b, v in units[k + 1 :]]
    return tuple(sorted((pair for pair in pairs if abs(pair[2]) >= STRONG), key=lambda pair: -abs(pair[2])))


def _doubts(ending: Ending, tangled: list[list[str]]) -> list[str]:
    remarks = [
        f"{listing(group)} cannot be told apart by these data. Replace one by a number, or measure elsewhere."
        if len(group) > 1
        else f"{group[0]} has no effect on the fit, so the data cannot identify it."
        for group in tangled
    ]
    if ending != "converged":
        remarks.insert(
            0, "The fit did not converge, so do not trust these values. Try other starting values."
        )
    return remarks


def _scaling(unknown: Mask, plain: bool, scaled: bool, too_large: bool, ratio: float) -> str:
    if plain:
        return "No noise was declared, so the errors are scaled by the residuals."
    if unknown.any():
        return "The response's noise, where not declared, was estimated from the residuals."
    verdict = "Chi-square is too large for the declared noise: check the formula and the noise. " * too_large
    if scaled:
        return f"{verdict}The errors are scaled by chi-square, which multiplies them by {ratio**0.5:.3g}."
    return f"{verdict}The errors follow from the declared noise and are not scaled by chi-square."


def _read(text: str, names: Sequence[str], start: Mapping[str, float], data: Data) -> Formula:
    if len(names) != data.x.shape[1]:
        raise SondageError(
            f"A formula needs a name for each of the {data.x.shape[1]} factors, not {len(names)}."
        )
    expression = parse(text, names)
    formula = Formula(expression, tuple(names), parameters(expression, names))
    if len(worded := np.flatnonzero(formula.used & ~data.axes.numeric)):
        raise SondageError(
            f"{names[worded[0]]} has levels, not numbers, so a formula cannot use it. Leave it out of the "
            'formula, code its levels as numbers such as 0 and 1, or use the model "committee".'
        )
    for name, value in start.items():
        if name not in formula.parameters:
            close = nearest(name, formula.parameters)
            advice = f"Did you mean {close}?" if close else f"It has {listing(formula.parameters)}."
            raise SondageError(f"{name} has a starting value but is no parameter of the formula. {advice}")
        if not isinstance(value, Real) or not math.isfinite(value):
            raise SondageError(f"The starting value of {name} must be a finite number, not {value!r}.")
    return formula


def _check_count(formula: Formula, n: int, unknown: Mask) -> None:
    needed = len(formula.parameters) + bool(unknown.any())
    if n < needed:
        what = listing([*formula.parameters, *["the noise"] * bool(unknown.any())])
        raise SondageError(
            f"Fitting {what} takes at least {counted(needed, 'measurement')}, and there "
            f"{'is only one' if n == 1 else f'are {n}'}. Measure more, or use fewer parameters."
        )


def _check_defined(formula: Formula, w: Array, x: Array, start: Mapping[str, float]) -> None:
    bad = ~np.isfinite(formula.value(w, x) + formula.weight_jacobian(w, x).sum(axis=1))
    if bad.any():
        row = zip(formula.factors, x[bad.argmax()], formula.used, strict=True)
        where = listing([f"{name} = {value:g}" for name, value, used in row if used] or ["every row"])
        values = "the starting values" if len(start) == len(w) else "any starting values tried"
        raise SondageError(
            f"The formula {formula.expression} has no finite value at {where} with {values}. "
            "Give other starting values, or leave out the rows where it is undefined."
        )
