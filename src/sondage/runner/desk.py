"""All that a runner asks of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sondage.runner.jobs import Job, Outcome

Ended = tuple[Job, Outcome]


@dataclass(frozen=True)
class Moment:
    """The study as it stands."""

    done: int
    failed: int
    lacking: int  # runs that the first design still needs
    key: object  # differs whenever the models or the verdict might
    state: Any  # the desk's own

    @property
    def ended(self) -> int:
        return self.done + self.failed


@dataclass(frozen=True)
class View:
    """What the study made of one moment."""

    moment: Moment
    enough: bool  # the verdict is "stop"
    status: Any
    models: Any


class Desk(Protocol):
    """`judge` and `choose` are slow, change no run, and are called from other threads.

    A proposal is whatever `waiting` and `choose` return. Only `start` makes a run of it.
    """

    def look(self) -> Moment: ...

    def judge(self, moment: Moment) -> View: ...

    def waiting(self) -> list[Any]:
        """Proposals for the runs that are planned already."""

    def choose(self, view: View, now: Moment, queued: Sequence[Any], n: int) -> list[Any]:
        """Up to n proposals, best first. The queue, and every run that the view lacks, count as pending."""

    def start(self, proposals: Sequence[Any]) -> list[Job]:
        """Mark as running those proposals that still stand."""

    def finish(self, ended: Sequence[Ended]) -> None: ...

    def release(self, failures: Sequence[int], reason: str) -> None:
        """Make every running run planned again, and these failed ones too."""

    def proven(self) -> list[Job]:
        """A few runs that succeeded, with which to test the simulator."""
