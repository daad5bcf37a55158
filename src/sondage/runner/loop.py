"""The runner: it starts runs as workers come free, and stores each result as it arrives."""

import logging
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Literal

from sondage.errors import SondageError
from sondage.runner import folders
from sondage.runner.desk import Desk, Ended, Moment
from sondage.runner.jobs import Job, Outcome, crash
from sondage.runner.streak import Streak
from sondage.runner.supply import Supply
from sondage.runner.workers import Workers

log = logging.getLogger("sondage")
Ending = Literal["budget", "stop", "exhausted"]
TICK = 0.5  # seconds between looks at the study and the cluster while nothing happens


@dataclass(frozen=True)
class Progress:
    done: int  # in the whole study, as is `failed`
    failed: int
    running: int
    budget: int
    workers: int
    status: Any  # the latest Status, which may lag a few runs behind; None before the first
    stored: tuple[Ended, ...] = ()  # since the last report
    ending: Ending | None = None  # in the last report only


class Loop:
    def __init__(
        self, desk: Desk, workers: Workers, budget: int, patience: int, report: Callable[[Progress], object]
    ) -> None:
        self._desk, self._workers, self._budget, self._report = desk, workers, budget, report
        self._events: SimpleQueue[Future[Any]] = SimpleQueue()
        self._supply, self._streak = Supply(desk, self._events.put), Streak(patience, desk.proven)
        self._flying: dict[Future[Outcome], Job] = {}
        self._overlapped: set[Future[Outcome]] = set()  # those that have had another in flight beside them
        self._control: Future[Outcome] | None = None
        self._unsaved: list[Ended] = []
        self._stored: list[Ended] = []
        self._said: set[str] = set()
        self._last: Progress | None = None

    def run(self) -> Progress:
        try:
            try:
                while not (progress := self._step()).ending:
                    self._wait()
                return progress
            except Exception as error:
                self._drain(error)
                raise
        finally:
            self._close()

    def _step(self) -> Progress:
        supply, streak = self._supply, self._streak
        self._land()
        self._store()
        supply.collect()
        now, size = self._desk.look(), self._workers.size()
        ending = None if self._flying else self._ending(now)
        if streak.too_long or (ending and streak.untried):
            ending = None
            if not self._flying:  # slow successes may still be on their way behind quick failures
                job = streak.control()
                self._remark(f"Testing the simulator on run {job.number}, which once succeeded.")
                self._control = self._submit(job)
        elif not ending:
            while taken := supply.take(min(size, self._budget - now.ended) - len(self._flying)):
                for job in self._desk.start(taken):
                    self._submit(job)
                now = self._desk.look()
            supply.tend(now, size, len(self._flying), self._budget - now.ended - len(self._flying))
        status, stored, self._stored = supply.view and supply.view.status, tuple(self._stored), []
        progress = Progress(
            now.done, now.failed, len(self._flying), self._budget, size, status, stored, ending
        )
        if progress != self._last:
            self._last = progress
            self._report(progress)
        return progress

    def _ending(self, now: Moment) -> Ending | None:
        supply = self._supply
        if supply.view is None or supply.busy or not supply.current(now):
            return None
        if supply.view.enough:
            return "stop"
        return "budget" if now.ended >= self._budget else "exhausted" if supply.exhausted(now) else None

    def _submit(self, job: Job) -> Future[Outcome]:
        future = self._workers.submit(job)
        self._flying[future] = job
        if len(self._flying) > 1:
            self._overlapped.update(self._flying)
        future.add_done_callback(self._events.put)
        return future

    def _wait(self) -> None:
        self._workers.work()
        with suppress(Empty):
            self._events.get(timeout=TICK)
            while True:
                self._events.get_nowait()

    def _land(self) -> None:
        """Move what has finished to the unsaved results. Trouble that is no run's own is raised."""
        for future in [future for future in self._flying if future.done()]:
            job = self._flying[future]
            try:
                outcome = _outcome(future, job)
                if outcome.changed:
                    self._doubt(outcome.changed, future in self._overlapped)
                if future is not self._control:
                    self._unsaved.append((job, outcome))
            finally:
                del self._flying[future]
                self._overlapped.discard(future)
            self._streak.note(job, outcome, control=future is self._control)
            if not outcome.fault:
                self._supply.durations.append(outcome.seconds)
            for remark in outcome.remarks:
                self._remark(remark)
            if job.folder and outcome.files:
                folders.keep(job.folder, outcome.files)

    def _doubt(self, path: str, overlapped: bool) -> None:
        """A run beside which another wrote to the same file may have read that one's answer."""
        cause = f"{path} changed during a run, and all runs share it."
        way_out = "If the simulator writes it, move it away or use --copy, so that each run has its own."
        if overlapped:
            raise SondageError(
                f"{cause} Runs that overlapped may have read each other's results, so they stay planned. "
                f"{way_out} If it is safe to share, give its full path."
            )
        self._remark(f"{cause} {way_out}")

    def _store(self) -> None:
        if self._unsaved:
            self._desk.finish(self._unsaved)
            self._stored += self._unsaved
            self._unsaved = []

    def _drain(self, error: Exception) -> None:
        """Whatever stops new runs, those under way may have cost hours, so they are seen to their end."""
        if any(not future.done() for future in self._flying):
            self._remark(f"{error} No more runs will start. Waiting for those under way; Ctrl-C ends them.")
        while self._flying:
            self._workers.size()  # raises if the cluster has gone, and the runs with it
            with suppress(SondageError):
                self._land()
            with suppress(SondageError):
                self._store()
            if self._flying:
                self._wait()

    def _close(self) -> None:
        try:
            # What stopped the runner may have killed these runs too, so their failures are not believed.
            self._flying = {future: job for future, job in self._flying.items() if future.done()}
            while self._flying:
                with suppress(SondageError, KeyboardInterrupt):
                    self._land()
            self._unsaved = [(job, outcome) for job, outcome in self._unsaved if not outcome.fault]
            self._store()
        except SondageError as error:
            lost = "; ".join(f"run {job.number}: {dict(outcome.results)}" for job, outcome in self._unsaved)
            raise SondageError(
                f"{error} Not stored, and to be run again unless you record them: {lost}."
            ) from None
        finally:
            self._workers.close()
        with suppress(SondageError):  # the claim lapses anyway
            self._desk.release(self._streak.unfounded, "the runner stopped")

    def _remark(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning(text)


def _outcome(future: Future[Outcome], job: Job) -> Outcome:
    try:
        return future.result()
    except SondageError:
        raise
    except (BrokenExecutor, CancelledError) as error:
        raise SondageError(
            f"The executor broke down during run {job.number} ({str(error) or 'it was cancelled'}). Start "
            "again with a new one. If that run is what kills its worker, mark it as failed first."
        ) from None
    except Exception as error:  # such as Dask's KilledWorker, or a function that cannot be sent
        return crash(error)
