"""What the four regressors share: reading tables, predicting, and a score that allows for input noise."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from sondage.axes import Array, Axes
from sondage.errors import SondageError
from sondage.estimators.noise import check_units, feature_noise, response_noise, row_noise
from sondage.models.contract import BLOCK, Data, InputNoise, Model
from sondage.models.fitting import choose_criterion, fit_model
from sondage.threads import one_thread

KEPT = 2000  # training rows that `score` remembers, to know how the true inputs are spread


class Regressor(RegressorMixin, BaseEstimator):
    """Every regressor takes these parameters, and scales its own data.

    Parameters
    ----------
    x_sd : number, one number for each feature, or dict by feature name
        The noise on the inputs, in the units of X. 0 means exact.
    y_sd : number or None
        The noise on the response. None estimates it, and 0 means exact.
    x_error : "reading" or "setting"; or one for each feature, or a dict
        Whether X was misread, or was the set point and something else was delivered.
    x_cov : matrix of shape (n_features, n_features), or None
        The covariance of correlated input noise, in place of `x_sd`.
    criterion : "marginal", "joint", "least-squares" or None
        None takes "marginal", or "joint" for a formula with reading errors.
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : the fitted `sondage.models.contract.Model`
    criterion_ : the criterion that was used
    inputs_ : the estimated true inputs, shape (n_samples, n_features)
    outliers_ : the positions of the rows that are at odds with the others
    levels_ : the categories of each text or categorical column of a DataFrame
    """

    _least_rows = 1

    def __init__(
        self,
        *,
        x_sd: Any = 0.0,
        y_sd: float | None = None,
        x_error: Any = "reading",
        x_cov: Any = None,
        criterion: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.x_sd, self.y_sd, self.x_error, self.x_cov = x_sd, y_sd, x_error, x_cov
        self.criterion, self.random_state = criterion, random_state

    def fit(self, X: Any, y: Any, x_sd: Any = None, y_sd: Any = None) -> Self:
        """`x_sd`, of shape (n_samples,) or that of X, and `y_sd` give each row's own noise.

        Where they hold NaN, the constructor's values apply.
        """
        self.levels_ = {
            name: list(dict.fromkeys(sorted(column.dropna(), key=str)))
            for name, column in (X.items() if hasattr(X, "iloc") and X.ndim == 2 else ())
            if column.dtype.name == "category" or any(isinstance(value, str) for value in column.head(100))
        }
        x, y = self._read(X, y, y_numeric=True, ensure_min_samples=self._least_rows)
        names, n = self._names(), len(y)
        levels = np.array([len(self.levels_.get(name, ())) for name in getattr(X, "columns", names)], np.intp)
        noise = row_noise(x_sd, feature_noise(self.x_sd, self.x_cov, self.x_error, names), names, n)
        axes = replace(Axes.around(x), levels=levels)
        if noise.sd.any():
            check_units(x, noise, axes.numeric, names)
        data = Data(x, y.astype(float), axes, response_noise(y_sd, self.y_sd, n), noise)

        state, (model, options) = self.random_state, self._model(names)
        seed = int(state) if isinstance(state, Integral) else int(check_random_state(state).randint(2**31))
        self.model_ = fit_model(data, model, names=names, criterion=self.criterion, seed=seed, **options)
        self.criterion_ = choose_criterion(data, model, self.criterion)
        self.inputs_ = np.array(getattr(self.model_, "inputs", x))
        self.outliers_ = self.model_.left_out.outliers
        kept = np.linspace(0, n - 1, min(n, KEPT)).astype(np.intp)
        self._seen = x[kept], replace(noise, sd=noise.sd[kept])
        return self

    @one_thread()
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The true response at the true inputs X and, on request, its standard deviation."""
        check_is_fitted(self, "model_")
        x = self._read(X, reset=False)
        if return_std:
            return tuple(self.model_.predict(x)[:2])
        return np.concatenate([self.model_.mean(x[k : k + BLOCK]) for k in range(0, len(x), BLOCK)])

    @one_thread()
    def score(self, X: Any, y: Any, sample_weight: Any = None, x_sd: Any = None) -> float:
        """R², which with noisy inputs is taken from the marginal likelihood.

        Plain residuals at noisy inputs favour a curve that is too flat. So the score is Cox and Snell's
        1 - (L₀ / L)^(2/n), where L is the likelihood with the true inputs integrated out and L₀ that of a
        constant. It tends to the usual R² as the input noise vanishes. Rows without an `x_sd` take
        the root mean square of the training rows'.
        """
        check_is_fitted(self, "model_")
        x, y = self._read(X, y, reset=False, y_numeric=True)
        seen, noise = self._seen
        usual = replace(noise, sd=np.sqrt(np.mean(noise.sd**2, axis=0, keepdims=True)))
        sd = row_noise(x_sd, usual, self._names(), len(y)).sd
        if not sd.any() or not np.ptp(y):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        together = replace(noise, sd=np.vstack([sd, noise.sd]))
        return _explained(self.model_, np.vstack([x, seen]), together, y.astype(float), sample_weight)

    def _model(self, names: list[str]) -> tuple[str, dict[str, Any]]:
        """What to ask of `fit_model`."""
        raise NotImplementedError

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.n_features_in_)]))

    def _read(self, X: Any, y: Any = "no_validation", **checks: Any) -> Any:
        for name in self.levels_.keys() & set(getattr(X, "columns", ())):
            levels, given, X = self.levels_[name], X[name], X.copy()
            X[name] = given.astype(object).map({level: k for k, level in enumerate(levels)})
            if unknown := given[X[name].isna()].tolist():
                raise SondageError(f"{name} holds {unknown[0]!r}, which is not one of its levels: {levels}.")
        try:
            return validate_data(self, X, y, dtype=np.float64, **checks)
        except ValueError as error:
            raise SondageError(str(error)) from None


def _explained(model: Model, x: Array, noise: InputNoise, y: Array, weights: Any) -> float:
    """The score on the first len(y) rows of x, at the noise on y that suits them best, as R² takes it."""
    from scipy.optimize import minimize_scalar

    from sondage.models.marginal.inputs import true_inputs
    from sondage.models.marginal.nodes import place

    nodes = place(true_inputs(x, noise).take(slice(len(y))), model.mean, model.slope)
    f = nodes.evaluate(model.mean)
    total = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)

    def cost(log_share: float) -> float:
        likelihood = nodes.weigh(f, y, np.full(len(y), total * np.exp(log_share)))[0]
        return -float(np.average(likelihood, weights=weights))

    least = minimize_scalar(cost, bounds=(-30, 15), method="bounded", options={"xatol": 1e-3}).fun
    return float(1 - np.exp(2 * least - 1) / (2 * np.pi * total))
