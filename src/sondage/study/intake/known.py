"""Telling which rows without a run number have been recorded before."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from sondage.study.history import Event
from sondage.study.runs import Run, Value
from sondage.tables import FAILED

_DIGITS = 8  # the fewest that a spreadsheet keeps when it saves a number as CSV


def same(given: Value | None, known: Value | None) -> bool:
    """Whether a cell holds a known value, perhaps with the last digits lost in a spreadsheet."""
    if given == known:
        return True
    if given is None or known is None or isinstance(given, str) or isinstance(known, str):
        return str(given) == str(known)
    return any(given == float(f"{known:.{digits}g}") for digits in range(_DIGITS, 17))


def outcomes(run: Run) -> dict[str, Value]:
    return {**run.results, **dict.fromkeys(run.failed, FAILED)}


def sd_cells(sd: Mapping[str, Value]) -> dict[str, Value]:
    """Uncertainties by the name of their column."""
    return {f"{name}_sd": value for name, value in sd.items()}


def cells(run: Run) -> dict[str, Value]:
    """What a run's row holds, by the name of each column, but for its labels and its note."""
    return {**run.settings, **outcomes(run), **sd_cells(run.sd)}


def find_known(
    rows: Mapping[int, Run], runs: Sequence[Run], factors: Sequence[str], history: Iterable[Event]
) -> dict[int, Run]:
    """The recorded run that each row repeats, by the row's position. A run answers for one row only.

    A row repeats a run if they have the same settings, share a result and differ in none. It is returned as
    it stood when the row was true of it, which may be before an amendment.
    """
    known: dict[int, Run] = {}
    taken: set[int] = set()
    runs = [run for run in runs if run.results or run.failed]
    for versions in (runs, _before_amendment(runs, history)):
        for whole in (True, False):  # so that a partly filled row cannot take the twin of a full one
            if not versions or len(known) == len(rows):
                break
            waiting: dict[Hashable, deque[Run]] = defaultdict(deque)
            for run in versions:
                for key in _keys(run, factors, whole) if run.number not in taken else ():
                    waiting[key].append(run)
            for i, row in rows.items():
                for key in _keys(row, factors, whole) if i not in known else ():
                    queue = waiting.get(key)
                    while queue and queue[0].number in taken:
                        queue.popleft()
                    twins = (run for run in queue or () if run.number not in taken and _agree(row, run))
                    if twin := next(twins, None):
                        known[i] = twin
                        taken.add(twin.number)
                        break
    return known


def _keys(run: Run, factors: Sequence[str], whole: bool) -> list[Hashable]:
    settings = tuple([_rough(run.settings.get(name)) for name in factors])
    results = [(name, _rough(value)) for name, value in outcomes(run).items()]
    return [(settings, frozenset(results))] if whole else [(settings, result) for result in results]


def _rough(value: Value | None) -> str:
    if value is None or isinstance(value, str | bool):
        return str(value)
    return f"{value + 0.0:.{_DIGITS - 1}g}"


def _agree(row: Run, run: Run) -> bool:
    held = {**run.settings, **outcomes(run)}
    return all(
        same(value, held.get(name, value)) for name, value in {**row.settings, **outcomes(row)}.items()
    )


def _before_amendment(runs: Sequence[Run], history: Iterable[Event]) -> list[Run]:
    first: dict[int, dict[str, Value]] = defaultdict(dict)
    for event in history:
        if event.old is not None and event.what != "state":
            first[event.run].setdefault(event.what, event.old)
    versions = []
    for run in runs:
        if old := first.get(run.number):
            settings = {name: old.get(name, value) for name, value in run.settings.items()}
            versions.append(
                with_outcomes(replace(run, settings=settings), {n: old[n] for n in outcomes(run) if n in old})
            )
    return versions


def with_outcomes(run: Run, changes: Mapping[str, Value]) -> Run:
    merged = {**outcomes(run), **changes}
    results = {name: value for name, value in merged.items() if not isinstance(value, str)}
    return replace(run, results=results, failed=frozenset(merged.keys() - results.keys()))
