"""The models as scikit-learn regressors."""

from sondage.estimators.regressors import CommitteeRegressor, FormulaRegressor, MLPRegressor, RBFRegressor

__all__ = ["CommitteeRegressor", "FormulaRegressor", "MLPRegressor", "RBFRegressor"]
