"""Each run's working folder, and bringing it back from a worker that cannot reach the study."""

import os
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path

from sondage import limits
from sondage.errors import SondageError


def fresh(folder: Path) -> Path:
    """An empty folder of this name. What an earlier attempt left is kept beside it, as NAME.1, NAME.2..."""
    if folder.exists():
        names = (folder.with_name(f"{folder.name}.{k}") for k in count(1))
        folder.rename(next(name for name in names if not name.exists()))
    folder.mkdir(parents=True)
    return folder


def write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read(size)


def gather(
    folder: Path, logs: Sequence[str], skip: Collection[str]
) -> tuple[dict[str, bytes], tuple[str, ...]]:
    """The end of each log, then the other files, smallest first, as far as the limit allows; and remarks."""
    room = limits.RUN_FILES_BYTES
    files = {name: tail(folder / name, room // 4) for name in logs if (folder / name).is_file()}
    room -= sum(map(len, files.values()))
    paths = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    for size, path in sorted((path.stat().st_size, path) for path in paths):
        if (name := path.relative_to(folder).as_posix()) not in files and name not in skip:
            if (room := room - size) < 0:
                most = limits.RUN_FILES_BYTES // 10**6
                return files, (f"Only {most} MB of a run's output comes back, so {name} was not kept.",)
            files[name] = path.read_bytes()
    return files, ()


def keep(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        fresh(folder)
        for name, content in files.items():
            if (folder / name).resolve().is_relative_to(folder.resolve()):
                write(folder / name, content)
    except OSError as error:
        raise unwritable(error, folder) from None


def unwritable(error: OSError, folder: Path | None) -> SondageError:
    where = error.filename or folder or "A run's folder"
    return SondageError(f"{where} cannot be written ({error.strerror}). Free some space, or allow writing.")
