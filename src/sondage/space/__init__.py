"""Factors, constraints and feasible sampling. Nothing here knows a model or a file."""

from sondage.space.factors import Categorical, Factor, Numeric
from sondage.space.space import Space

__all__ = ["Categorical", "Factor", "Numeric", "Space"]
