"""Running a program so that neither it nor its children outlive their run, or the process that started them.

Run as a script, this file is the guard: it is told which programs are running, and ends them when its
standard input closes, which happens however its parent dies.
"""

import atexit
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

GRACE = 2.0  # seconds between asking a program to end and killing it, so that it can hand back a licence
POLL = 0.2

# Apart from the terminal's Ctrl-C, which would make an interrupted run look like a failed one.
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def run(
    arguments: Sequence[str], timeout: float | None, wanted: Callable[[], bool], **options: Any
) -> int | None:
    """The program's exit status; None if it ran out of time or was no longer wanted."""
    _guard.tell("")  # started first, to leave no gap in which a kill would orphan the program
    process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, **_APART, **options)
    deadline = time.monotonic() + (timeout or float("inf"))
    try:
        _guard.tell(f"+{process.pid}\n")
        while (left := deadline - time.monotonic()) > 0 and wanted():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(POLL, left))
        return process.poll()
    finally:
        if process.returncode is None:
            end([process.pid])
            process.wait()
        _signal_group(process.pid, "SIGKILL")
        _guard.tell(f"-{process.pid}\n")


def end(leaders: Iterable[int]) -> None:
    """End these programs: their process groups, which hold orphans, and descendants that left the group."""
    import psutil

    leaders, family = list(leaders), []
    for pid in leaders:
        with suppress(psutil.Error):
            family += [leader := psutil.Process(pid), *leader.children(recursive=True)]

    def alive(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
        return False

    for name, action in (("SIGTERM", psutil.Process.terminate), ("SIGKILL", psutil.Process.kill)):
        for pid in leaders:
            _signal_group(pid, name)
        for process in family:
            with suppress(psutil.Error):
                action(process)
        deadline = time.monotonic() + GRACE
        while any(map(alive, family)) and time.monotonic() < deadline:
            time.sleep(0.02)


def _signal_group(leader: int, name: str) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, getattr(signal, name))


class _Guard:
    """This process's line to its guard, which is started on first use."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def tell(self, line: str) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", __file__],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    **_APART,
                )
            assert self._process.stdin
            with suppress(OSError):
                self._process.stdin.write(line.encode())

    def let_go(self) -> None:
        """At exit; and in a forked child, which would hold the line open after its parent's death."""
        process, self._process, self._lock = self._process, None, threading.Lock()
        if process:
            process.communicate()


_guard = _Guard()
atexit.register(_guard.let_go)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_guard.let_go)


def _stand_guard() -> None:
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    if running:
        end(running)


if __name__ == "__main__":
    _stand_guard()
