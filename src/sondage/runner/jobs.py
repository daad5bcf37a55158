"""What goes to a worker and what comes back. This module is loaded by workers, so it imports little."""

import math
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from sondage import limits
from sondage.errors import nearest

Setting = float | int | bool | str
Fault = Literal["crash", "answer", "timeout"]  # it broke; it gave no usable value; it was ended


@dataclass(frozen=True)
class Job:
    number: int
    settings: Mapping[str, Setting]
    responses: tuple[str, ...]
    folder: Path | None = None  # where its output is kept, on the runner's machine
    session: str = ""  # differs for each runner, so that an executor never takes two jobs for one


@dataclass(frozen=True)
class Outcome:
    results: Mapping[str, float] = field(default_factory=dict)
    sd: Mapping[str, float] = field(default_factory=dict)
    extras: Mapping[str, float | str] = field(default_factory=dict)
    reason: str = ""  # why some response has no value
    fault: Fault | None = None  # set when none has
    seconds: float = 0.0
    files: Mapping[str, bytes] = field(default_factory=dict)  # output that is not in the job's folder yet
    remarks: tuple[str, ...] = ()
    changed: str = ""  # a file that all runs share, and that changed during this one


def failure(fault: Fault, reason: str) -> Outcome:
    return Outcome(fault=fault, reason=brief(reason))


def brief(text: str) -> str:
    """One printable line, short enough for a note."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))
    return line if len(line) <= limits.REASON_LENGTH else line[: limits.REASON_LENGTH - 3] + "..."


def call(function: Callable[..., Any], job: Job) -> Outcome:
    started = time.monotonic()
    try:
        outcome = understand(function(**job.settings), job)
    except (Exception, SystemExit) as error:
        outcome = crash(error)
    return replace(outcome, seconds=time.monotonic() - started)


def crash(error: BaseException) -> Outcome:
    trace = "".join(traceback.format_exception(error)).encode(errors="replace")
    reason = f"{type(error).__name__}: {error}".removesuffix(": ")
    return replace(failure("crash", reason), files={"traceback.txt": trace})


def understand(answer: Any, job: Job) -> Outcome:
    """Read a number, or a mapping of responses that may also hold NAME_sd and other values."""
    names = job.responses
    if not hasattr(answer, "keys"):
        if len(names) > 1:
            return failure("answer", f"{answer!r} does not name the responses, which are {', '.join(names)}")
        answer = {names[0]: answer}
    given = {str(key): value for key, value in dict(answer).items()}
    sd_keys = {f"{name}_sd": name for name in names}
    others = [key for key in given if key not in (*names, *sd_keys, *job.settings)]
    for name in names:
        if name not in given and (slip := nearest(name, others, cutoff=0.8)):
            return failure("answer", f"the result has {slip!r} where the study has {name!r}")
    results = {name: value for name in names if (value := _number(given.get(name))) is not None}
    reason = _complaint([name for name in names if name not in results], given)
    if not results:
        return failure("answer", reason)
    sds = {name: _number(given.get(key)) for key, name in sd_keys.items() if name in results}
    extras = {
        key: brief(given[key]) if isinstance(given[key], str) else _number(given[key]) for key in others
    }
    return Outcome(
        results,
        {name: sd for name, sd in sds.items() if sd is not None and sd >= 0},
        {brief(key): value for key, value in extras.items() if value is not None},
        brief(reason),
    )


def _complaint(missing: Sequence[str], given: Mapping[str, Any]) -> str:
    def said(value: Any) -> str:
        return repr(value) if isinstance(value, str) else str(value)

    return "; ".join(f"{name} is {said(given[name]) if name in given else 'missing'}" for name in missing)


def _number(value: Any) -> float | None:
    if getattr(value, "size", None) == 1 and hasattr(value, "item"):
        value = value.item()
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) <= limits.MAGNITUDE else None
