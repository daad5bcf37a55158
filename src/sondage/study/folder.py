"""The files of a study's folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from sondage import limits
from sondage.errors import SondageError

DEFINITION, STORE, CANDIDATES = "study.toml", "study.db", "candidates.csv"

Folder = str | os.PathLike[str]


def find(path: Folder) -> Path:
    """The folder of an existing study. One of its own two files may stand for it."""
    folder = Path(os.path.expanduser(path))
    if folder.name in (DEFINITION, STORE) and folder.is_file():
        folder = folder.parent
    if (folder / DEFINITION).is_file():
        return folder
    if (folder / STORE).exists():
        raise SondageError(
            f"{folder} has lost its {DEFINITION}. Put it back, or write the last one again with "
            f"`sondage history {folder} --definition`."
        )
    if folder.is_file():
        raise SondageError(f"{folder} is a file. Name the study's folder, which holds {DEFINITION}.")
    cause = f"{folder} holds no {DEFINITION}" if folder.is_dir() else f"There is no folder {folder}"
    raise SondageError(f"{cause}. Check the name, or start a study with `sondage init {folder}`.")


def check_free(path: Folder) -> Path:
    folder = Path(os.path.expanduser(path))
    if folder.is_file():
        raise SondageError(f"{folder} is a file. Name a folder for the study.")
    if (folder / DEFINITION).exists() or (folder / STORE).exists():
        raise SondageError(
            f"{folder} already holds a study, which was left alone. Choose another folder, or go on with "
            "that study (in Python, Study.open)."
        )
    return folder


def create(path: Folder, text: str, others: Mapping[str, bytes] | None = None) -> Path:
    """Make a study from the text of its study.toml. No file is ever overwritten."""
    folder, written = check_free(path), []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in {**(others or {}), DEFINITION: text.encode()}.items():
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(content)
    except OSError as error:
        for partial in written:
            partial.unlink()
        raise SondageError(
            f"{error.filename or folder} cannot be written ({error.strerror}). Choose another folder."
        ) from None
    return folder


def read_bytes(path: Path) -> bytes:
    """A study's definition or its table of candidates."""
    try:
        if path.stat().st_size > limits.TABLE_BYTES:
            raise SondageError(
                f"{path} is over the limit of {limits.TABLE_BYTES / 1e6:,.0f} MB. Is it the right file?"
            )
        return path.read_bytes()
    except OSError as error:
        raise SondageError(
            f"{path} cannot be read ({error.strerror}). The study needs it: put it back."
        ) from None
