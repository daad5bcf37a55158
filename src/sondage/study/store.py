"""The SQLite file that holds a study's runs, their history, its definitions and a cache of fitted models.

Every change is one transaction under the rollback journal, which also works on network drives. A file is
connected to only for the length of a transaction, so nothing needs closing and any thread may call.
"""

import json
import sqlite3
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sondage.errors import SondageError
from sondage.study.history import Event
from sondage.study.runs import Run, State

FORMAT = 1
APPLICATION = 0x536F6E64  # "Sond"
PATIENCE = 60.0  # seconds to wait for another process's transaction

SCHEMA = (
    "CREATE TABLE study (identifier TEXT NOT NULL, created TEXT NOT NULL, stamp TEXT NOT NULL)",
    "CREATE TABLE definitions (version INTEGER PRIMARY KEY, time TEXT NOT NULL, text TEXT NOT NULL,"
    " outline TEXT NOT NULL)",
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, state TEXT NOT NULL, record TEXT NOT NULL)",
    "CREATE TABLE history (id INTEGER PRIMARY KEY, definition INTEGER NOT NULL, time TEXT NOT NULL,"
    " run INTEGER NOT NULL, what TEXT NOT NULL, old, new, reason TEXT NOT NULL)",
    "CREATE TABLE cache (slot TEXT PRIMARY KEY, key TEXT NOT NULL, content BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class CannotWrite(SondageError):
    """The disk, not the request, is at fault."""


@dataclass(frozen=True)
class Version:
    """A definition as it once stood."""

    text: str  # study.toml, word for word
    outline: str  # what it meant, as JSON
    time: str = ""


@dataclass(frozen=True, eq=False)
class Contents:
    """What the store held at one moment."""

    identifier: str = ""
    stamp: str = ""  # differs after every change
    versions: tuple[Version, ...] = ()
    runs: tuple[Run, ...] = ()  # by number


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass
class Draft:
    """What one transaction adds."""

    version: Version | None = None
    # New runs, or in place of those with the same numbers. One whose results are all `later` hides its state.
    runs: list[tuple[State, Run]] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    time: str = field(default_factory=_now)


class Store:
    """The store in the file `path`, which the first change creates; or in memory, if that is None."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._memory = None if path else _connect(":memory:")
        self._lock = threading.RLock()
        self._open: sqlite3.Connection | None = None
        self._seen = Contents()
        self._parsed: dict[tuple[int, str], Run] = {}  # so that only the runs that changed are parsed again

    def __del__(self) -> None:
        if self._memory:
            self._memory.close()

    def read(self) -> Contents:
        with self._transaction() as db:
            return self._contents(db) if db else Contents()

    @contextmanager
    def writing(self) -> Iterator[tuple[Contents, Draft]]:
        """The contents, and a draft that is written whole when the block ends without an error.

        Nobody else can write meanwhile, so the block must be quick.
        """
        with self._transaction(write=True) as db:
            assert db
            yield self._contents(db), (draft := Draft())
            if draft.version:
                row = (draft.time, draft.version.text, draft.version.outline)
                db.execute(
                    "INSERT INTO definitions VALUES ((SELECT count(*) FROM definitions), ?, ?, ?)", row
                )
            rows = ((run.number, state, _pack(run)) for state, run in draft.runs)
            db.executemany("REPLACE INTO runs VALUES (?, ?, ?)", rows)
            db.executemany(
                "INSERT INTO history VALUES (NULL, (SELECT max(version) FROM definitions), ?, ?, ?, ?, ?, ?)",
                draft.events,
            )
            if draft.version or draft.runs:
                db.execute("UPDATE study SET stamp = ?", (uuid.uuid4().hex,))

    def history(self, *, amendments: bool = False) -> list[Event]:
        """Every event, or just those in which a value was replaced."""
        only = "WHERE old IS NOT NULL AND what != 'state'" if amendments else ""
        with self._transaction() as db:
            query = f"SELECT time, run, what, old, new, reason FROM history {only} ORDER BY id"
            return [Event(*row) for row in db.execute(query)] if db else []

    def content(self) -> bytes:
        """The whole store, as its file would hold it."""
        with self._transaction() as db:
            return db.serialize() if db else b""

    def cached(self, slot: str, key: str) -> bytes | None:
        with self._transaction() as db:
            query = "SELECT content FROM cache WHERE slot = ? AND key = ?"
            row = db.execute(query, (slot, key)).fetchone() if db else None
            return row and row[0]

    def cache(self, slot: str, key: str, content: bytes) -> None:
        """Keep something that can be worked out again. A disk that refuses it costs only time."""
        with suppress(CannotWrite), self._transaction(write=True) as db:
            assert db
            db.execute("REPLACE INTO cache VALUES (?, ?, ?)", (slot, key, content))

    def _contents(self, db: sqlite3.Connection) -> Contents:
        identifier, stamp = db.execute("SELECT identifier, stamp FROM study").fetchone()
        if stamp != self._seen.stamp:
            versions = db.execute("SELECT text, outline, time FROM definitions ORDER BY version").fetchall()
            rows, known = db.execute("SELECT number, record FROM runs ORDER BY number"), self._parsed
            try:
                self._parsed = {row: known.get(row) or _unpack(*row) for row in rows}
            except (ValueError, TypeError, AttributeError) as error:
                raise sqlite3.DatabaseError("a run cannot be read") from error
            runs = tuple(self._parsed.values())
            self._seen = Contents(identifier, stamp, tuple(Version(*row) for row in versions), runs)
        return self._seen

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection | None]:
        """A connection inside a transaction; None when reading a store that nothing was written to yet."""
        with self._lock:
            if self._open or (not write and self.path and not self.path.exists()):
                yield self._open  # a read within a change shares its transaction
                return
            try:
                with self._connection() as db, db:
                    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    ready = self._check_format(db)
                    if write and not ready:
                        _create(db)
                    self._open = db if write or ready else None
                    yield self._open
            except sqlite3.Error as error:
                raise self._explain(error) from error
            finally:
                self._open = None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._memory:
            yield self._memory
        else:
            with closing(_connect(str(self.path))) as db:
                yield db

    def _check_format(self, db: sqlite3.Connection) -> bool:
        """Whether the tables exist. A file that this version does not understand is refused."""
        if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return False
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
            raise SondageError(f"{self.path} belongs to another program. Move it out of the study's folder.")
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise SondageError(
                f"{self.path} was written by a newer Sondage (format {found}; this one reads {FORMAT}). "
                "It was left untouched. Upgrade Sondage to open it."
            )
        return True

    def _explain(self, error: sqlite3.Error) -> SondageError:
        code, where = getattr(error, "sqlite_errorcode", 0) & 0xFF, self.path or "The study"
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            cause, remedy = "another program is holding it", "Close that program"
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            cause, remedy = "it or its folder is read-only", "Allow writing or copy the folder elsewhere"
        elif code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_TOOBIG):
            cause, remedy = "the disk is full or cannot be reached", "Free some space"
        else:
            return SondageError(
                f"{where} is damaged ({error}). It was left untouched. Restore it from a backup, or move it "
                "away and record the sheets again."
            )
        return CannotWrite(f"{where} cannot be used: {cause}. Nothing was changed. {remedy}, and try again.")


def _connect(target: str) -> sqlite3.Connection:
    return sqlite3.connect(target, timeout=PATIENCE, isolation_level=None, check_same_thread=False)


def _create(db: sqlite3.Connection) -> None:
    for statement in SCHEMA:
        db.execute(statement)
    db.execute("INSERT INTO study VALUES (?, ?, ?)", (uuid.uuid4().hex, _now(), uuid.uuid4().hex))


_BLANK = vars(Run())


def _pack(run: Run) -> str:
    record = {name: value for name, value in vars(run).items() if value != _BLANK[name] and name != "number"}
    return json.dumps(record, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, frozenset | set) else value.item()


def _unpack(number: int, text: str) -> Run:
    record = json.loads(text)
    record["failed"] = frozenset(record.get("failed", ()))
    record["forecast"] = {name: tuple(pair) for name, pair in record.get("forecast", {}).items()}
    record["later"] = tuple(map(tuple, record.get("later", ())))
    return Run(number, **record)
