"""Telling a simulator that fails at some settings from one that is broken.

Failures are recorded as they come. After too many in a row, runs that once succeeded are tried again. If
those fail too, or there are none, the failures say nothing about the region and are taken back.
"""

from collections.abc import Callable

from sondage.errors import SondageError
from sondage.runner.desk import Ended
from sondage.runner.jobs import Job, Outcome

PATIENCE = 6


class Streak:
    def __init__(self, patience: int, proven: Callable[[], list[Job]]) -> None:
        self._patience, self._proven = patience, proven
        self._failures: list[Ended] = []
        self._controls: list[Job] | None = None  # those left to try, once the simulator is in doubt
        self._worked = False

    def note(self, job: Job, outcome: Outcome, control: bool = False) -> None:
        if not outcome.fault:
            self._failures, self._controls, self._worked = [], None, True
        elif not control:
            self._failures.append((job, outcome))

    @property
    def untried(self) -> bool:
        """Whether the simulator has done nothing but crash, which is suspect however few the runs."""
        return not self._worked and {outcome.fault for _, outcome in self._failures} == {"crash"}

    @property
    def too_long(self) -> bool:
        return len(self._failures) >= self._patience

    @property
    def unfounded(self) -> list[int]:
        """The failures to take back. A timeout stands, or the same command would spend that time again."""
        if self._controls is None and not self.untried:
            return []
        return [job.number for job, outcome in self._failures if outcome.fault != "timeout"]

    def control(self) -> Job:
        """The next run with which to test the simulator. When none is left, it is taken to be broken."""
        first = self._controls is None
        if self._controls is None:
            self._controls = self._proven()
        if self._controls:
            return self._controls.pop()
        (job, outcome), n = self._failures[-1], len(self._failures)
        which = f"{n} runs in a row" if n > 1 else "a run"
        sentences = [f"Stopped, because {which} failed{'' if first else ', as do runs that once succeeded'}."]
        sentences.append(f"Run {job.number}: {outcome.reason.rstrip('.')}.")
        if job.folder and job.folder.is_dir():
            sentences.append(f"Its output is in {job.folder}.")
        if len(self.unfounded) < n:
            sentences.append("Runs that timed out stay failed: raise --timeout, and add --retry-failed.")
        else:
            sentences.append(
                "These failures were not counted. Mend the simulator or the command, and run again."
            )
        if first and self.too_long:
            sentences.append("If it does fail in most of the region, raise --patience.")
        raise SondageError(" ".join(sentences))
