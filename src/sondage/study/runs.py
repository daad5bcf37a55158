"""A run, and a change to a study's runs. Plain values: nothing here reads or writes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from sondage.words import counted

Value = float | str  # a number in the user's own units, or a level's text
State = Literal["planned", "running", "done", "failed", "cancelled"]
STATES: tuple[State, ...] = ("planned", "running", "done", "failed", "cancelled")
Cell = tuple[int, str, str, Any]  # (version of the definition, field of Run, name, value or None)


@dataclass(frozen=True)
class Run:
    """One measurement, planned or made. Mappings are keyed by name; what is not known is left out."""

    number: int = 0  # 0 until the store gives it one
    settings: Mapping[str, Value] = field(default_factory=dict)  # as used, or as planned until then
    planned: Mapping[str, Value] = field(default_factory=dict)  # empty unless the study suggested the run
    results: Mapping[str, float] = field(default_factory=dict)
    failed: frozenset[str] = frozenset()  # responses marked as failed; none of them is in `results`
    sd: Mapping[str, float] = field(default_factory=dict)  # this row's uncertainty on a factor or response
    extras: Mapping[str, Value] = field(default_factory=dict)  # other columns, such as a candidate's label
    note: str = ""
    waiting: Literal["planned", "running", "cancelled"] = "planned"  # its state while it has no outcome
    excluded: str | None = None  # why the models must ignore it
    replicate_of: int | None = None  # the earlier run that it was planned to repeat
    forecast: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # (mean, sd), before measuring
    batch: int = 0  # runs that entered the study together share one
    source: str = ""  # the strategy that chose it, or the table it came from
    created: str = ""  # times are ISO 8601, in UTC
    finished: str = ""
    version: int = 0  # the definition, counting from 0, whose names and units the mappings use
    later: tuple[Cell, ...] = ()  # in the store only: the values written under later definitions

    @property
    def state(self) -> State:
        return "done" if self.results else "failed" if self.failed else self.waiting

    @property
    def pending(self) -> bool:
        return self.state in ("planned", "running")


@dataclass(frozen=True, repr=False)
class Change:
    """What recording a table does. The ledger numbers new runs, stamps times and derives the history."""

    added: tuple[Run, ...] = ()  # new runs, in the table's order
    updated: tuple[Run, ...] = ()  # known runs, whole, as they stand afterwards; only those that differ
    known: int = 0  # rows that were recorded already
    blank: int = 0  # rows that hold no result yet
    remarks: tuple[str, ...] = ()  # whole sentences, for the user

    def __bool__(self) -> bool:
        return bool(self.added or self.updated)

    def __repr__(self) -> str:
        return self.summary

    @property
    def summary(self) -> str:
        changed = self.added + self.updated
        new = f", {len(self.added)} of them new" if self.added and self.updated else ""
        runs = counted(len(changed), "run" if self.updated else "new run")
        sentences = [f"Recorded {runs}{new}: {tally(by_state(changed))}." if self else "Nothing changed."]
        if self.known:
            sentences.append(f"{counted(self.known, 'row')} had been recorded already.")
        if self.blank:
            sentences.append(f"No result yet in {counted(self.blank, 'row')}.")
        return " ".join(sentences)


def by_state(runs: Iterable[Run]) -> dict[str, int]:
    counts = Counter(run.state for run in runs)
    return {state: counts[state] for state in STATES}


def tally(counts: Mapping[str, int]) -> str:
    """Counts in a sentence: "2 planned, 30 done", or "none"."""
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "none"


def numbered(numbers: Iterable[int]) -> str:
    """Run numbers in a sentence: "run 4", or "runs 1-5, 8"."""
    numbers, spans = sorted(numbers), []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        span = [str(number) for _, number in group]
        spans += [f"{span[0]}-{span[-1]}"] if len(span) > 2 else span
    return f"run{'s' * (len(numbers) != 1)} {', '.join(spans[:12])}{' and others' * (len(spans) > 12)}"
