"""A simulator that is a program: its input files, its working folder and its last line of output."""

import json
import math
import os
import re
import shutil
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sondage import limits
from sondage.errors import SondageError
from sondage.runner import folders, line, placeholders, processes
from sondage.runner.jobs import Job, Outcome, Setting, failure, understand

File = str | os.PathLike[str]
INPUTS, STDOUT, STDERR = "inputs.json", "stdout.txt", "stderr.txt"
ROOM = 16_384  # bytes free, below which a run's output may have been cut short


class Command:
    """A command line in which {name} stands for a factor's value. It runs in a folder of its own.

    Each of `templates` is filled in the same way and written to that folder, and the files and folders in
    `copy` are put there as they are. After `timeout` seconds a run is ended, and has failed.
    """

    def __init__(
        self,
        text: str,
        *,
        templates: File | Iterable[File] = (),
        copy: File | Iterable[File] = (),
        timeout: float | None = None,
    ) -> None:
        if not isinstance(text, str) or not text.strip() or "\0" in text:
            raise SondageError('Give the command as text, as in "python simulate.py {temperature}".')
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise SondageError(f"The timeout must be a number of seconds above 0, not {timeout!r}.")
        self.text, self.timeout, self.origin = text.strip(), timeout, Path.cwd()
        self._copies = dict(_read(copy))
        self._templates = {
            re.sub(r"\.(template|tmpl|tpl)$", "", name): (content.decode(errors="surrogateescape"), mode)
            for name, (content, mode) in _read(templates, beside=self._copies)
        }

    def __repr__(self) -> str:
        return f"Command({self.text!r})"

    def check(self, examples: Sequence[Mapping[str, Setting]], varied: Iterable[str]) -> list[str]:
        """Refuse what would go wrong at these settings, which hold every level. Returns remarks."""
        texts = {"The command": self.text} | {name: text for name, (text, _) in self._templates.items()}
        used = placeholders.named("\n".join(texts.values()), [*examples[0], "inputs"])
        for where, text in texts.items():
            placeholders.refuse_slips(text, examples[0].keys() - used, where)
        for settings in examples:
            self._prepare(Job(1, settings, ()))
        unused = [name for name in varied if name not in used]
        if not unused or "inputs" in used - examples[0].keys() or INPUTS in self.text:
            return []
        return [f"No placeholder names {', '.join(unused)}, which the simulator can find only in {INPUTS}."]

    def evaluate(self, job: Job, wanted: Callable[[], bool], away: bool = False) -> Outcome:
        """Run one job in its folder or, if that is `away` on another machine, in a temporary one."""
        try:
            if job.folder and not away:
                return self._run(job, folders.fresh(job.folder), wanted)
            with TemporaryDirectory(prefix="sondage-", ignore_cleanup_errors=True) as scratch:
                outcome = self._run(job, Path(scratch), wanted)
                if not job.folder:
                    return outcome
                files, remarks = folders.gather(Path(scratch), (STDOUT, STDERR), self._copies)
                return replace(outcome, files=files, remarks=remarks)
        except OSError as error:
            raise folders.unwritable(error, job.folder) from None

    def _prepare(self, job: Job) -> tuple[line.Line, dict[str, tuple[bytes, int]]]:
        values = {"inputs": INPUTS, **job.settings, "run": job.number}
        files = self._copies | {INPUTS: (json.dumps(job.settings, indent=2).encode() + b"\n", 0o644)}
        for name, (text, mode) in self._templates.items():
            if text.startswith("#!") or name.lower().endswith((".sh", ".bash", ".bat", ".cmd", ".ps1")):
                for used in placeholders.named(text, values):
                    line.refuse_as_code(placeholders.spelt(values[used]), f"The template {name}")
            files[name] = placeholders.fill(text, values).encode(errors="surrogateescape"), mode
        own = {Path(name).parts[0] for name in (*files, STDOUT, STDERR)}
        return line.build(self.text, values, self.origin, own), files

    def _run(self, job: Job, folder: Path, wanted: Callable[[], bool]) -> Outcome:
        command, files = self._prepare(job)
        for name, (content, mode) in files.items():
            folders.write(folder / name, content).chmod(mode | 0o200)
        ours = {"SONDAGE_RUN": str(job.number), "SONDAGE_ORIGIN": str(self.origin), "PWD": str(folder)}
        options = {"cwd": folder, "env": os.environ | ours | command.variables}
        before, started = _stamps(command.shared, folder), time.monotonic()
        with (folder / STDOUT).open("wb") as out, (folder / STDERR).open("wb") as err:
            try:
                status = processes.run(
                    command.arguments, self.timeout, wanted, stdout=out, stderr=err, **options
                )
            except (FileNotFoundError, PermissionError) as error:
                return failure("crash", f"{command.arguments[0]} cannot be started: {error.strerror}")
        seconds = time.monotonic() - started
        if _signal(status) == signal.SIGTERM:
            # A shutdown or a batch system signals every process. If ours ends too, the run has not failed.
            time.sleep(processes.GRACE)
        if (disk := shutil.disk_usage(folder)).total and disk.free < ROOM:
            raise OSError(0, "the disk is full", str(folder))
        after = _stamps(command.shared, folder)
        changed = sorted(str(path) for path in before | after if before.get(path) != after.get(path))
        return replace(self._outcome(status, folder, job), seconds=seconds, changed=next(iter(changed), ""))

    def _outcome(self, status: int | None, folder: Path, job: Job) -> Outcome:
        if status is None:
            return failure("timeout", f"timed out after {self.timeout or 0:g} s")
        last = _last_line(folder / STDOUT)
        if status:
            said = _last_line(folder / STDERR) or last
            return failure("crash", _ending(status) + f": {said}" * bool(said))
        if not last:
            return failure("answer", "it printed nothing")
        try:
            answer = json.loads(last) if last[0] == "{" else float(re.sub(r"(?<=[\d.])[dD]", "e", last))
        except (ValueError, RecursionError):
            return failure("answer", f"its last line is neither a number nor a JSON object: {last}")
        return understand(answer, job)


def _ending(status: int) -> str:
    if not (killer := _signal(status)):
        return f"exit status {status}"
    return f"killed by {killer.name}" if status < 0 else f"exit status {status} ({killer.name})"


def _signal(status: int | None) -> signal.Signals | None:
    """A shell reports that its program was killed as 128 plus the signal."""
    with suppress(ValueError):
        return signal.Signals(-status if status < 0 else status - 128) if status else None
    return None


def _last_line(path: Path) -> str:
    tail = folders.tail(path, limits.ANSWER_BYTES) if path.is_file() else b""
    text = re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", tail.decode("utf-8-sig", "replace"))
    return re.split(r"[\r\n]", text.strip())[-1].strip()


def _stamps(shared: Iterable[Path], own: Path) -> dict[Path, tuple[int, int]]:
    """The time and size of each file that the runs share. A folder around the run's own always changes."""
    stamps = {}
    for top in shared:
        inside = () if own.resolve().is_relative_to(top.resolve()) else top.rglob("*")
        for path in (top, *inside):
            with suppress(OSError):  # another run may have just removed it
                if path.is_file() and path.suffix != ".pyc":
                    stamps[path] = (found := path.stat()).st_mtime_ns, found.st_size
    return stamps


def _read(
    given: File | Iterable[File], beside: Iterable[str] = ()
) -> Iterator[tuple[str, tuple[bytes, int]]]:
    """Files by their name in a run's folder. One inside a copied folder keeps its place there."""
    size, seen = 0, set()
    for top in map(Path, [given] if isinstance(given, str | os.PathLike) else given):
        top = Path(os.path.abspath(top.expanduser()))
        for path in sorted(filter(Path.is_file, top.rglob("*"))) if top.is_dir() else [top]:
            places = [name for name in beside if path.as_posix().endswith(f"/{name}")]
            name = max(places, key=len, default=path.relative_to(top.parent).as_posix())
            if name in seen:
                raise SondageError(f"Two files would be called {name} in a run's folder. Rename one.")
            seen.add(name)
            try:
                if (size := size + path.stat().st_size) > limits.RUN_FILES_BYTES:
                    raise SondageError(
                        f"With {top}, each run would get over {limits.RUN_FILES_BYTES // 10**6} MB of files. "
                        "Name large files in the command instead, so that the runs share them."
                    )
                yield name, (path.read_bytes(), path.stat().st_mode & 0o777)
            except OSError as error:
                raise SondageError(f"{path} cannot be read ({error.strerror}). Check the name.") from None
