"""One runner at a time. Its claim is a lock on a file, so it lapses the moment that the runner dies.

The lock is SQLite's: it works wherever the store does, and a forked worker does not inherit it.
"""

import os
import platform
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from sondage.errors import SondageError
from sondage.study.store import Store

LOCK = "runner.lock"


class Claim:
    def __init__(self, store: Store) -> None:
        self._store, self._path = store, store.path and store.path.with_name(LOCK)
        self._here = threading.Lock()

    @contextmanager
    def holding(self) -> Iterator[None]:
        if not self._here.acquire(blocking=False):
            raise self._taken()
        try:
            with closing(self._lock()):
                who = f"process {os.getpid()} on {platform.node()}, since {datetime.now():%Y-%m-%d %H:%M}"
                self._store.cache("runner", "", who.encode())
                yield
        finally:
            self._here.release()

    def held(self) -> bool:
        if self._here.locked() or not self._path or not self._path.exists():
            return self._here.locked()
        try:
            with closing(sqlite3.connect(self._path, timeout=0)) as db:
                db.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return _busy(error)
        return False

    def _lock(self) -> sqlite3.Connection:
        try:
            db = sqlite3.connect(self._path or ":memory:", timeout=0.5, isolation_level=None)
            db.execute("PRAGMA journal_mode = MEMORY")
            db.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if _busy(error):
                raise self._taken() from None
            raise SondageError(
                f"{self._path} cannot be locked ({error}). Allow writing to its folder."
            ) from None
        return db

    def _taken(self) -> SondageError:
        who = (self._store.cached("runner", "") or b"it has just started").decode()
        return SondageError(
            f"Another runner holds this study ({who}). Wait for it, or stop it and start again with more "
            "workers."
        )


def _busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
