"""The one exception that a user's mistake raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class SondageError(ValueError):
    """A mistake that the user can mend. The message names the cause and the way out."""


def missing_extra(extra: str, needed_by: str) -> SondageError:
    return SondageError(
        f'{needed_by} needs the extra "{extra}". In a clone of Sondage, run: pip install ".[{extra}]"'
    )


def nearest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The known word that `word` is probably a slip for, whatever its letter case."""
    folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None
