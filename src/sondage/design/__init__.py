"""Strategies: given what is known and what is pending, which runs come next."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sondage.design.situation import Strategy

# Each strategy's module and function. They are imported on first use, since some load much.
STRATEGIES = {
    "committee": ("committee", "suggest"),
    "qbc": ("qbc", "suggest"),
    "d-optimal": ("d_optimal", "suggest"),
    "space-filling": ("filling", "space_filling"),
    "random": ("filling", "random"),
}


def strategy(name: str) -> "Strategy":
    module, function = STRATEGIES[name]
    return getattr(import_module(f"{__name__}.{module}"), function)
