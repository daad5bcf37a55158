"""A run, and a change to a study's runs. Plain values: nothing here reads or writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Value = float | str  # a number in the user's own units, or a level's text
State = Literal["planned", "running", "done", "failed", "cancelled"]
STATES: tuple[State, ...] = ("planned", "running", "done", "failed", "cancelled")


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

    @property
    def state(self) -> State:
        return "done" if self.results else "failed" if self.failed else self.waiting

    @property
    def pending(self) -> bool:
        return self.state in ("planned", "running")


@dataclass(frozen=True)
class Change:
    """What recording a table does. The store numbers new runs, stamps times and derives the history."""

    added: tuple[Run, ...] = ()  # new runs, in the table's order
    updated: tuple[Run, ...] = ()  # known runs, whole, as they stand afterwards; only those that differ
    known: int = 0  # rows that were recorded already
    blank: int = 0  # rows that hold no result yet
    remarks: tuple[str, ...] = ()  # whole sentences, for the user

    def __bool__(self) -> bool:
        return bool(self.added or self.updated)
