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
_guards: dict[int, subprocess.Popen[bytes]] = {}  # by parent, since a forked worker needs its own
_lock = threading.Lock()


def run(
    arguments: Sequence[str], timeout: float | None, wanted: Callable[[], bool], **options: Any
) -> int | None:
    """The program's exit status; None if it ran out of time or was no longer wanted."""
    _tell("")
    process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, **_APART, **options)
    deadline = time.monotonic() + (timeout or float("inf"))
    try:
        _tell(f"+{process.pid}\n")
        while (left := deadline - time.monotonic()) > 0 and wanted():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(POLL, left))
        return process.poll()
    finally:
        if process.returncode is None:
            end([process.pid])
            process.wait()
        _signal_group(process.pid, "SIGKILL")
        _tell(f"-{process.pid}\n")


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


def _tell(line: str) -> None:
    with _lock:
        guard = _guards.get(os.getpid())
        if guard is None or guard.poll() is not None:
            guard = _guards[os.getpid()] = subprocess.Popen(
                [sys.executable, "-P", __file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                **_APART,
            )
            atexit.register(guard.communicate)
        assert guard.stdin
        with suppress(OSError):
            guard.stdin.write(line.encode())


def _guard() -> None:
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    if running:
        end(running)


if __name__ == "__main__":
    _guard()
