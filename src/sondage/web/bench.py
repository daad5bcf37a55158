"""The study behind every open tab, kept up with its folder."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nicegui import background_tasks

from sondage.errors import SondageError
from sondage.insight.subject import Subject
from sondage.study.folder import DEFINITION, STORE, read_bytes
from sondage.study.ledger import Snapshot, log
from sondage.study.status import Status
from sondage.study.study import Study

T = TypeVar("T")
PERIOD = 1.0  # seconds between two looks at the folder


async def aside(work: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call a function in a thread of its own, which Ctrl-C does not wait for."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def noted(work: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, list[str]]:
    """A function's result, and the remarks that it logged."""
    remarks, thread = [], threading.get_ident()

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                remarks.append(record.getMessage())

    log.addHandler(listener := Listener(logging.WARNING))
    try:
        return work(*arguments, **options), remarks
    finally:
        log.removeHandler(listener)


@dataclass(frozen=True, eq=False)
class Seen:
    """The folder at one moment."""

    file: bytes | None = None  # study.toml
    snapshot: Snapshot | None = None
    problem: str = ""  # why there is no snapshot, unless there is no study yet

    @property
    def empty(self) -> bool:
        return not (self.snapshot or self.problem)

    @property
    def key(self) -> tuple[object, ...]:
        """A runner that dies leaves the stamp as it was, and its runs planned again."""
        now = self.snapshot
        study = (now.scope, now.stamp, any(run.state == "running" for run in now.runs)) if now else ()
        return self.file, self.problem, *study


@dataclass(frozen=True, eq=False)
class Judged:
    """The models and the verdict, which follow what is seen as soon as a fit allows."""

    seen: Seen
    subject: Subject | None = None
    status: Status | None = None
    problem: str = ""


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.seen = Seen()
        self.judged = Judged(self.seen)
        self.listeners: set[Callable[[], None]] = set()  # one for each open tab
        self.writing = asyncio.Lock()  # held from checking what a tab saw until its change is made
        self._looking = asyncio.Lock()
        self._study: Study | None = None

    @property
    def study(self) -> Study:
        self._study = self._study or Study.open(self.folder, confined=True)
        return self._study

    @property
    def fitting(self) -> bool:
        return self.judged.seen is not self.seen

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(PERIOD)
            if self.listeners:
                await self.look()

    async def look(self) -> None:
        async with self._looking:
            seen = await aside(self._read)
            if seen.key != self.seen.key:
                self.seen = seen
                background_tasks.create_lazy(self._judge(), name="judge")
                self._tell()

    async def change(self, work: Callable[[Study], T]) -> T:
        """Do something to the study, and show every tab what came of it."""
        try:
            return await aside(lambda: work(self.study))
        finally:
            await self.look()

    def _read(self) -> Seen:
        file = None
        try:
            if (self.folder / DEFINITION).exists():
                file = read_bytes(self.folder / DEFINITION)
            elif not (self.folder / STORE).exists():
                return Seen()
            return Seen(file, self.study.snapshot())
        except (SondageError, OSError) as error:
            return Seen(file, problem=str(error))

    async def _judge(self) -> None:
        seen = self.seen
        try:
            found = await aside(lambda: (self.study.subject(), self.study.status())) if seen.snapshot else ()
            self.judged = Judged(seen, *found)
        except SondageError as error:
            self.judged = Judged(seen, problem=str(error))
        except Exception as error:  # results can still be recorded, so the page must go on
            log.exception("A fit failed")
            self.judged = Judged(seen, problem=f"The fit failed ({error!r}). No result is lost.")
        self._tell()

    def _tell(self) -> None:
        for listener in list(self.listeners):
            listener()
