"""The one way in to every kind of model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from sondage.errors import SondageError
from sondage.models.contract import Criterion, Data, Model
from sondage.threads import one_thread

NETWORKS = ("committee", "rbf", "mlp")


@one_thread()
def fit_model(
    data: Data,
    model: str = "committee",
    *,
    names: Sequence[str] = (),
    start: Mapping[str, float] | None = None,
    criterion: Criterion | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Fit "committee", "rbf", "mlp" or a formula.

    A formula needs the factors' `names`, and may have `start` values. `options` go to `fit_rbf`,
    `fit_perceptron` or `fit_formula`.
    """
    criterion = choose_criterion(data, model, criterion)
    if not _has_input_noise(data):
        data = replace(data, x_noise=None)
    if model in NETWORKS and not len(data.y):
        raise SondageError("There are no measurements to fit. Record some first.")
    if model == "committee" and criterion == "least-squares":
        from sondage.models.committee import fit_committee

        return fit_committee(data, seed, **options)
    if model == "committee":
        from sondage.models.noisy.committee import fit_noisy_committee

        return fit_noisy_committee(data, criterion, seed, **options)
    if model == "rbf":
        from sondage.models.rbf.fit import fit_rbf

        return fit_rbf(data, criterion, seed, **options)
    if model == "mlp":
        from sondage.models.perceptron import fit_perceptron

        return fit_perceptron(data, criterion, seed, **options)
    from sondage.models.formula.fit import fit_formula

    return fit_formula(data, model, names, start or {}, criterion, seed, **options)


def choose_criterion(data: Data, model: str, asked: Criterion | None = None) -> Criterion:
    """The criterion that `fit_model` uses. With exact inputs all three are least squares."""
    if asked is not None and asked not in get_args(Criterion):
        raise SondageError(f'There is no criterion {asked!r}. Use "marginal", "joint" or "least-squares".')
    if data.x_noise is None or not _has_input_noise(data):
        return "least-squares"
    all_read = data.x_noise.reading[data.x_noise.sd.any(axis=0)].all()
    return asked or ("joint" if model not in NETWORKS and all_read else "marginal")


def _has_input_noise(data: Data) -> bool:
    return data.x_noise is not None and bool(data.x_noise.sd.any())
