"""What a user may set about a strategy: the `[options]` table of study.toml."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sondage import limits
from sondage.errors import SondageError
from sondage.space import values as check


@dataclass(frozen=True)
class Options:
    members: int = 10  # perceptrons in the committee
    min_disagreement: float = 0.1  # a maximum is kept above this share of the highest one's variance
    min_distance: float = 0.1  # closer maxima are merged; each factor's range counts as 1
    stop: bool = True  # suggest nothing once the disagreement has settled
    augment: bool = True  # count the earlier runs and the weights' prior in the information matrix


def read_options(strategy: str, given: Any) -> Mapping[str, Any]:
    """The checked keys, which are arguments for `Options`."""
    checked = {}
    for key, value in check.table("options", {} if given is None else given).items():
        owner, read = _KEYS[check.choice("Each key of [options]", key, _KEYS)]
        if owner != strategy:
            raise SondageError(
                f'The option {key} belongs to strategy = "{owner}", not "{strategy}". '
                "Remove it, or change the strategy above the first [table]."
            )
        checked[key] = read(key, value)
    return checked


def _members(key: str, value: Any) -> int:
    if (count := check.number(key, value)) != int(count) or not 2 <= count <= limits.MEMBERS:
        raise SondageError(f"{key} must be a whole number from 2 to {limits.MEMBERS:,}, not {value!r}.")
    return int(count)


def _share(key: str, value: Any) -> float:
    if not 0 <= (share := check.number(key, value)) <= 1:
        raise SondageError(f"{key} is a share, so it must be from 0 to 1, not {value!r}.")
    return share


_KEYS = {
    "members": ("qbc", _members),
    "min_disagreement": ("qbc", _share),
    "min_distance": ("qbc", _share),
    "stop": ("qbc", check.flag),
    "augment": ("d-optimal", check.flag),
}
