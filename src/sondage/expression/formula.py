"""Which names of a formula are its parameters."""

import re
from collections.abc import Iterable

from sondage.errors import SondageError, nearest
from sondage.expression.tree import Expression, quote


def parameters(formula: Expression, factors: Iterable[str], others: Iterable[str] = ()) -> tuple[str, ...]:
    """Every name that is not a factor, in order of appearance. `others` are the table's other columns."""
    factors, others = list(factors), list(others)
    found = tuple(name for name in formula.names if name not in factors)
    for name in found:
        if name in others:
            raise SondageError(
                f"The formula uses {name!r}, which is a column but not a factor. "
                "Make it a factor or, if it is a parameter, give it another name."
            )
        for column in factors + others:
            if _slip(name, column, missing=column in factors and column not in formula.names):
                raise SondageError(
                    f"The formula would take {name!r} as a parameter, but it looks like a slip for "
                    f"{quote(column)}. Mend the spelling, or give the parameter a more distinct name."
                )
    if not found:
        raise SondageError(f"The formula {formula} has no parameter to fit. Add one, as in a * ({formula}).")
    return found


def _slip(name: str, column: str, missing: bool) -> bool:
    """Short names differ on purpose (t and T, x and x0), unless the formula then lacks the factor."""
    if min(len(name), len(column)) < 4:
        return missing and name.casefold() == column.casefold()
    derived = re.fullmatch(rf"(\w+_)?{re.escape(column)}(\d+|_\w+|[a-zA-Z]{{3,}})?", name)
    return (missing or not derived) and nearest(name, [column]) is not None
