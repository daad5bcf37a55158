"""The four regressors. `sondage.estimators.base.Regressor` describes the parameters that they share."""

import re
import warnings
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from sondage.errors import SondageError
from sondage.estimators.base import Regressor
from sondage.expression import Expression, parse, quote
from sondage.expression.formula import parameters
from sondage.models.fitting import NETWORKS
from sondage.models.formula.fit import FormulaModel


class CommitteeRegressor(Regressor):
    """A committee of kernel networks: the default model of a study, and the most accurate on few rows.

    `x_sd` and `y_sd` are the noise on the inputs and on the response. `x_error` is "reading" or "setting".
    """

    def _model(self, names: list[str]) -> tuple[str, dict[str, Any]]:
        return "committee", {}


class RBFRegressor(Regressor):
    """A constant plus radial functions on k-means centres. What is left at None is chosen from the data.

    Parameters
    ----------
    centres : int or None
    width : "shared", "neighbours", a number or None
        One width for all, or each from its nearest centres. A number counts each feature's range as 2.
    neighbours : int
        How many nearest centres set a width.
    shape : "gaussian", "cauchy", "multiquadric" or "inverse-multiquadric"
    learning : "hybrid" or "direct"
        Train the weights alone, or the centres and widths too.
    stretch : bool
        Learn how much each feature counts in the distance.
    x_sd, y_sd, x_error, x_cov, criterion, random_state
        See `sondage.estimators.base.Regressor`.
    """

    def __init__(
        self,
        centres: int | None = None,
        *,
        width: float | str | None = None,
        neighbours: int = 2,
        shape: str = "gaussian",
        learning: str = "hybrid",
        stretch: bool = True,
        x_sd: Any = 0.0,
        y_sd: float | None = None,
        x_error: Any = "reading",
        x_cov: Any = None,
        criterion: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            x_sd=x_sd, y_sd=y_sd, x_error=x_error, x_cov=x_cov, criterion=criterion, random_state=random_state
        )
        self.centres, self.width, self.neighbours = centres, width, neighbours
        self.shape, self.learning, self.stretch = shape, learning, stretch

    def _model(self, names: list[str]) -> tuple[str, dict[str, Any]]:
        own = ("centres", "width", "neighbours", "shape", "learning", "stretch")
        return "rbf", {name: getattr(self, name) for name in own}


class MLPRegressor(Regressor):
    """A perceptron with one hidden layer, whose weight decay and noise are set by the evidence.

    Parameters
    ----------
    hidden : int or None
        The number of hidden units. None chooses it by cross-validation.
    activation : "tanh" or "softplus"
    starts : int
        How many random starts are trained; the best is kept.
    rounds : int
        The most rounds of 15 Levenberg-Marquardt steps.
    x_sd, y_sd, x_error, x_cov, criterion, random_state
        See `sondage.estimators.base.Regressor`.
    """

    def __init__(
        self,
        hidden: int | None = None,
        *,
        activation: str = "tanh",
        starts: int = 3,
        rounds: int = 12,
        x_sd: Any = 0.0,
        y_sd: float | None = None,
        x_error: Any = "reading",
        x_cov: Any = None,
        criterion: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            x_sd=x_sd, y_sd=y_sd, x_error=x_error, x_cov=x_cov, criterion=criterion, random_state=random_state
        )
        self.hidden, self.activation, self.starts, self.rounds = hidden, activation, starts, rounds

    def _model(self, names: list[str]) -> tuple[str, dict[str, Any]]:
        return "mlp", {name: getattr(self, name) for name in ("hidden", "activation", "starts", "rounds")}


class FormulaRegressor(Regressor):
    """A formula such as "a * x / (b + x)", in which every name that is not a feature is a parameter.

    Parameters
    ----------
    formula : str or None
        It calls features by a DataFrame's column names. An array's columns are x0, x1..., or x if there is
        only one. None fits a constant plus a multiple of each feature.
    start : dict or None
        Starting values for some or all parameters. The others are found.
    scale_errors : bool or None
        Whether chi-square scales the errors. None does so only when it is too large for the declared noise.
    x_sd, y_sd, x_error, x_cov, criterion, random_state
        See `sondage.estimators.base.Regressor`.

    Attributes
    ----------
    parameters_, errors_ : dicts by name. The error of a parameter that the data cannot identify is None.
    covariance_ : the parameters' covariance, in that order
    summary_ : all of this with chi-square, strong correlations and remarks; print it
    """

    _least_rows = 2

    def __init__(
        self,
        formula: str | None = None,
        *,
        start: dict[str, float] | None = None,
        scale_errors: bool | None = None,
        x_sd: Any = 0.0,
        y_sd: float | None = None,
        x_error: Any = "reading",
        x_cov: Any = None,
        criterion: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            x_sd=x_sd, y_sd=y_sd, x_error=x_error, x_cov=x_cov, criterion=criterion, random_state=random_state
        )
        self.formula, self.start, self.scale_errors = formula, start, scale_errors

    def fit(self, X: Any, y: Any, x_sd: Any = None, y_sd: Any = None) -> Self:
        super().fit(X, y, x_sd, y_sd)
        assert isinstance(self.model_, FormulaModel)
        self.summary_ = summary = self.model_.summary
        self.parameters_ = {p.name: p.value for p in summary.parameters}
        self.errors_ = {p.name: p.error for p in summary.parameters}
        self.covariance_ = self.model_.root @ self.model_.root.T
        self.criterion_ = summary.criterion
        if not summary.converged or None in self.errors_.values():
            warnings.warn(" ".join(summary.remarks[:-1]), ConvergenceWarning, stacklevel=2)
        return self

    def _names(self) -> list[str]:
        names = super()._names()
        lone = len(names) == 1 and not hasattr(self, "feature_names_in_") and self.formula is not None
        return ["x"] if lone and "x" in _parsed(self.formula, names).names else names

    def _model(self, names: list[str]) -> tuple[str, dict[str, Any]]:
        text = self.formula
        if text is None:
            text = " + ".join(["intercept", *(f"b{k} * {quote(name)}" for k, name in enumerate(names))])
        fitted = parameters(tree := _parsed(text, names), names)
        numbered = not hasattr(self, "feature_names_in_") and names != ["x"]
        strays = [name for name in fitted if numbered and re.fullmatch(r"x\d*", name)]
        if strays or text in NETWORKS or len(fitted) == len(tree.names) > 1:
            cause = f"uses {strays[0]}, which is not a feature" if strays else "uses none of the features"
            raise SondageError(
                f"The formula {text!r} {cause}. They are called {', '.join(names)}; "
                "a DataFrame can give them other names."
            )
        return text, {"start": self.start, "scale_errors": self.scale_errors}


def _parsed(formula: object, names: list[str]) -> Expression:
    if not isinstance(formula, str):
        raise SondageError(f'formula must be text such as "a + b * x", not {formula!r}.')
    return parse(formula, names)
