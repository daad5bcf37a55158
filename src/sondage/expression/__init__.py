"""The one small language of constraints and formulas. Text becomes a tree and is never executed."""

from sondage.expression.parser import parse, parse_comparisons
from sondage.expression.tree import FUNCTIONS, Apply, Comparison, Expression, Name, Number, quote

__all__ = [
    "FUNCTIONS",
    "Apply",
    "Comparison",
    "Expression",
    "Name",
    "Number",
    "parse",
    "parse_comparisons",
    "quote",
]
