"""The history of a run, worked out from how it stood before and after each change."""

from collections.abc import Iterator
from typing import NamedTuple

from sondage.study.runs import Run, Value


class Event(NamedTuple):
    time: str
    run: int
    what: str  # "state", "note", a column's name, or "excluded"
    old: Value | None
    new: Value | None
    reason: str


def events(before: Run | None, after: Run, time: str, reason: str) -> Iterator[Event]:
    """One event for each value that differs. A new run's settings stand in the run, so they need none."""
    old, new = _values(before) if before else {}, _values(after, whole=before is not None)
    for key in new | old:
        if old.get(key) != new.get(key):
            yield Event(time, after.number, key[1], old.get(key), new.get(key), reason)


def _values(run: Run, whole: bool = True) -> dict[tuple[str, str], Value | None]:
    """Keyed by (kind, name), since a factor may be called "excluded" and another column "state"."""
    settings, extras = (run.settings, run.extras) if whole else ({}, {})
    return {
        **{("setting", name): value for name, value in settings.items()},
        **{("result", name): value for name, value in run.results.items()},
        **{("result", name): "failed" for name in sorted(run.failed)},
        **{("sd", f"{name}_sd"): value for name, value in run.sd.items()},
        **{("extra", name): value for name, value in extras.items()},
        ("note", "note"): run.note or None,
        ("excluded", "excluded"): run.excluded,
        ("state", "state"): run.state,
    }
