"""A simulator on an Executor: how many jobs it takes at once, and how to call them off."""

import logging
import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from sondage.errors import SondageError, missing_extra
from sondage.runner.command import Command
from sondage.runner.jobs import Job, Outcome, call

Simulator = Command | Callable[..., Any]
CONNECT = 30  # seconds to wait for a Dask scheduler

_abandoned: set[str] = set()  # sessions whose commands, if they run in this process, must end


class Workers:
    """With no executor, `size` threads; but a function on one worker runs in the calling thread."""

    def __init__(self, simulator: Simulator, executor: Any = None, size: int | None = None) -> None:
        self._simulator, self._size, self._session = simulator, size, uuid.uuid4().hex
        self._client = _dask_client(executor)
        self._deferred: list[tuple[Future[Outcome], Job]] = []
        self._futures: set[Future[Outcome]] = set()
        self._own = executor is None or executor is self._client
        if executor is None:
            self._size = size = size or 1
            executor = ThreadPoolExecutor(size) if size > 1 or isinstance(simulator, Command) else None
        elif executor is self._client:
            executor = executor.get_executor(pure=False)
        elif not hasattr(executor, "submit"):
            raise SondageError(f"executor must be an Executor or a Dask Client, not {executor!r}.")
        self._executor: Executor | None = executor
        self._local = isinstance(executor, ThreadPoolExecutor)

    def size(self) -> int:
        """A cluster's size changes as its workers come and go, and may be 0."""
        if self._client is None:
            return self._size or getattr(self._executor, "_max_workers", None) or os.cpu_count() or 1
        try:
            if self._client.status == "running":
                threads: int = sum(self._client.nthreads().values())
                return min(threads, self._size or threads)
        except OSError:
            pass
        raise SondageError("The connection to the Dask scheduler was lost. Start it again, and resume.")

    def submit(self, job: Job) -> Future[Outcome]:
        future: Future[Outcome]
        job = replace(job, session=self._session)
        if self._executor is None:
            self._deferred.append((future := Future(), job))
            return future
        try:
            future = self._executor.submit(evaluate, self._simulator, job, self._local, bool(self._client))
        except Exception as error:
            raise SondageError(f"The executor does not take the runs: {error}") from error
        self._futures = {future, *(other for other in self._futures if not other.done())}
        return future

    def work(self) -> None:
        """Do the jobs that belong to the calling thread."""
        while self._deferred:
            future, job = self._deferred.pop()
            future.set_result(evaluate(self._simulator, job, True, False))

    def close(self) -> None:
        """End the commands that are running. A running function cannot be ended, and is not waited for."""
        _abandoned.add(self._session)
        for future in self._futures:
            future.cancel()
        if self._own and self._executor:
            with suppress(Exception):  # a scheduler that has gone needs no telling
                self._executor.shutdown(wait=self._local and isinstance(self._simulator, Command))


def evaluate(simulator: Simulator, job: Job, local: bool, on_dask: bool) -> Outcome:
    if not isinstance(simulator, Command):
        return call(simulator, job)
    wanted = _dask_task_wanted() if on_dask else lambda: job.session not in _abandoned
    return simulator.evaluate(job, wanted, away=not local)


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, or of the one that a scheduler file describes."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise missing_extra("cluster", "A Dask cluster") from None
    if not address.strip() or (address.endswith(".json") and not os.path.isfile(address)):
        raise SondageError(f"{address!r} is neither a scheduler's address nor its file. Check the name.")
    try:
        where = {"scheduler_file" if os.path.isfile(address) else "address": address}
        client = Client(**where, timeout=CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SondageError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that it printed."
        ) from None
    try:
        yield client
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # or a scheduler that has gone prints tracebacks
            client.close()


def _dask_client(executor: Any) -> Any:
    """The Dask Client that this is, or that it belongs to."""
    candidates = executor, getattr(executor, "_client", None)
    return next((each for each in candidates if hasattr(each, "get_executor")), None)


def _dask_task_wanted() -> Callable[[], bool]:
    """Dask never stops a running task, but marks it once its client has cancelled it or has gone."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state != "cancelled"
