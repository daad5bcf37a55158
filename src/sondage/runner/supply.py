"""The queue of runs that are ready to start, and the background work that keeps it filled.

Fitting and choosing have a thread each. Choosing is quick and uses the latest fit, so the queue can be
short and no worker waits for a fit. Each new fit replaces the queue, so no run rests on an old one.

With one worker, or runs that are quicker than a fit, that would spend the budget on the first model or tie
the design to the clock. The supply then goes in rounds: one fit, one batch.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from statistics import fmean, median
from typing import Any

from sondage.runner.desk import Desk, Moment, View

QUICK = 1.0  # seconds; a worker never waits for a fit on account of runs that take longer
ROUND = 0.1  # a round's batch, as a share of the runs so far
MARGIN = 3  # the queue lasts this many times as long as choosing takes


class Supply:
    def __init__(self, desk: Desk, wake: Callable[[Any], None]) -> None:
        self._desk, self._wake = desk, wake
        self.queue = desk.waiting()
        self.view: View | None = None
        self.durations: deque[float] = deque(maxlen=64)
        self._planned = len(self.queue)  # those at the head that are in the study, and are never replaced
        self._fitting: Future[tuple[View, float]] | None = None
        self._choosing: Future[tuple[list[Any], float]] | None = None
        self._fit_time = self._choice_time = self._last_taken = 0.0
        self._used = False  # whether the view has been chosen from
        self._dry = False  # and has nothing more to give

    @property
    def busy(self) -> bool:
        return bool(self._fitting or self._choosing)

    def exhausted(self, now: Moment) -> bool:
        return self._dry and not self.queue and self.current(now)

    def current(self, now: Moment) -> bool:
        return self.view is not None and self.view.moment.key == now.key

    def collect(self) -> None:
        """Take in what the background has finished, or raise its error."""
        if (choosing := self._choosing) and choosing.done():
            self._choosing = None
            chosen, self._choice_time = choosing.result()
            self.queue += chosen
            self._dry = not chosen and self._used
        if (fitting := self._fitting) and fitting.done():
            self._fitting = None
            self.view, self._fit_time = fitting.result()
            self._used = self._dry = False

    def take(self, n: int) -> list[Any]:
        if self.view is None or self.view.enough or n <= 0 or not self.queue:
            return []
        taken, self.queue = self.queue[:n], self.queue[n:]
        self._planned, self._last_taken = max(0, self._planned - n), time.monotonic()
        return taken

    def tend(self, now: Moment, workers: int, flying: int, room: int) -> None:
        """Start whatever background work is due. `room` is how many more runs the budget allows."""
        view, stale = self.view, not self.current(now)
        if view is None or view.enough or room <= 0:
            if stale and (view is None or not flying):
                self._fit(now)
        elif workers <= 1 or (self.durations and median(self.durations) < min(self._fit_time, QUICK)):
            self._in_rounds(now, workers, flying, room)
        else:
            self._in_stream(view, now, workers, flying, room)

    def _in_rounds(self, now: Moment, workers: int, flying: int, room: int) -> None:
        """A lone worker's next round is prepared during its last run, whichever of the two ends first."""
        if self.queue or self.busy:
            return
        if self._used and not self.current(now):
            usual = 2 * median(self.durations or [0]) + 0.05
            if workers <= 1 or not flying or time.monotonic() > self._last_taken + usual:
                self._fit(now)
        elif not self._used or (flying < workers and not self._dry):
            self._choose(now, room, max(workers, 2, round(ROUND * now.ended)))

    def _in_stream(self, view: View, now: Moment, workers: int, flying: int, room: int) -> None:
        unseen = now.ended - view.moment.ended
        if not self.current(now) and (not now.lacking or flying < workers):
            self._fit(now)
        if self._choosing or self._dry or unseen > 2 * workers + now.ended / 4:
            return
        rate = workers / max(fmean(self.durations), 1e-3) if self.durations else 0
        reserve = min(workers, int(MARGIN * rate * self._choice_time))
        if not self._used:
            del self.queue[max(reserve, self._planned, now.lacking) :]
        if not self._used or len(self.queue) <= reserve:
            wanted = max(workers - flying, 0) + reserve + max(reserve, math.ceil(workers / 4))
            self._choose(now, room, wanted)

    def _fit(self, now: Moment) -> None:
        self._fitting = self._fitting or self._background(self._desk.judge, now)

    def _choose(self, now: Moment, room: int, wanted: int) -> None:
        self._used = True
        if (n := min(room, max(wanted, now.lacking)) - len(self.queue)) > 0:
            self._choosing = self._background(self._desk.choose, self.view, now, list(self.queue), n)

    def _background(self, function: Callable[..., Any], *arguments: Any) -> Future[tuple[Any, float]]:
        """On a daemon thread, since an executor's would hold up Ctrl-C until a fit had ended."""
        future: Future[tuple[Any, float]] = Future()
        future.add_done_callback(self._wake)

        def work() -> None:
            started = time.monotonic()
            try:
                future.set_result((function(*arguments), time.monotonic() - started))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, name="sondage", daemon=True).start()
        return future
