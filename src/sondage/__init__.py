"""Says what to measure next, fits a model that allows for noisy inputs, and says when to stop.

The public names load on first use, so that `import sondage` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from sondage.errors import SondageError
    from sondage.estimators import CommitteeRegressor, FormulaRegressor, MLPRegressor, RBFRegressor
    from sondage.runner.command import Command
    from sondage.space import Categorical, Numeric
    from sondage.study.definition import Response
    from sondage.study.fit import fit
    from sondage.study.status import Status
    from sondage.study.study import Study

_HOMES = {
    "Categorical": "space",
    "Command": "runner.command",
    "CommitteeRegressor": "estimators",
    "FormulaRegressor": "estimators",
    "MLPRegressor": "estimators",
    "Numeric": "space",
    "RBFRegressor": "estimators",
    "Response": "study.definition",
    "SondageError": "errors",
    "Status": "study.status",
    "Study": "study.study",
    "fit": "study.fit",
}

__all__ = [
    "Categorical",
    "Command",
    "CommitteeRegressor",
    "FormulaRegressor",
    "MLPRegressor",
    "Numeric",
    "RBFRegressor",
    "Response",
    "SondageError",
    "Status",
    "Study",
    "fit",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sondage' has no attribute {name!r}")
    return getattr(import_module(f"sondage.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
