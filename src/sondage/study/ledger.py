"""A study at one moment, and the one way to change it: the definition and the store, read together."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.space import Space
from sondage.study.carry import carried, check_edit, rewritten
from sondage.study.claim import Claim
from sondage.study.definition import Definition
from sondage.study.edits import Edits
from sondage.study.folder import CANDIDATES, DEFINITION, STORE, Folder, create, read_bytes
from sondage.study.history import events
from sondage.study.intake import read_candidates, read_for
from sondage.study.runs import Change, Run, Value
from sondage.study.store import CannotWrite, Contents, Store, Version

log = logging.getLogger("sondage")  # progress is logged as INFO, and remarks as WARNING


@dataclass(frozen=True, eq=False)
class Scope:
    """A definition with its table of candidates, if any. What follows from them is worked out on demand."""

    definition: Definition
    text: str
    candidates: bytes | None = None  # the content of their file

    @cached_property
    def outline(self) -> str:
        return self.definition.to_json()

    @cached_property
    def box(self) -> Space:
        """The factors without the constraints: enough to lay out settings, and quick to make."""
        return Space(self.definition.factors)

    @cached_property
    def space(self) -> Space:
        return self.definition.space(None if self.candidates is None else self.stock[0])

    @cached_property
    def stock(self) -> tuple[dict[str, list[Value]], list[dict[str, Value]]]:
        """The candidates' settings by factor, and each one's labels."""
        assert self.candidates is not None
        return read_candidates(
            self.definition, read_for(self.definition, self.candidates, name=self.definition.candidates)
        )

    def matrix(self, settings: Sequence[Mapping[str, Value]]) -> Array:
        if not settings:
            return np.empty((0, len(self.box.names)))
        return self.box.encode({name: [row[name] for row in settings] for name in self.box.names})


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The study as it stood at one moment, with every run in the names and units of its definition."""

    scope: Scope
    runs: tuple[Run, ...]
    identifier: str
    stamp: str
    version: int
    edit: tuple[str, ...] | None  # remarks on a definition that is not stored yet

    @property
    def definition(self) -> Definition:
        return self.scope.definition

    def follows(self, earlier: "Snapshot") -> bool:
        """Whether nothing has happened since an earlier snapshot, but perhaps the making of the store."""
        return self.scope is earlier.scope and (self.stamp == earlier.stamp or not self.runs)

    def usable(self, *states: str) -> list[Run]:
        return [run for run in self.runs if run.state in states and run.excluded is None]

    def settings(self, *states: str) -> Array:
        return self.scope.matrix([run.settings for run in self.usable(*states)])


class Ledger:
    """The study in `folder`, whose study.toml is read afresh at every call; or `scope`, in memory.

    If it is `confined`, study.toml may name no file outside the folder.
    """

    def __init__(self, folder: Path | None, scope: Scope | None = None, *, confined: bool = False) -> None:
        self.folder, self._confined = folder, confined
        self.store = Store(folder and folder / STORE)
        self.claim = Claim(self.store)
        self._scope = scope
        self._latest: Snapshot | None = None

    def copy_to(self, path: Folder) -> "Ledger":
        """Make a folder of a study that is in memory."""
        scope = self._read_scope()
        others = {CANDIDATES: scope.candidates} if scope.candidates else {}
        others |= {STORE: self.store.content()} if self.store.read().stamp else {}
        return Ledger(create(path, scope.text, others).absolute(), scope)

    def check(self) -> None:
        """Refuse a store or a study.toml that cannot be read."""
        self.store.read()
        self._read_scope()

    def rehearse(self, text: str) -> tuple[str, ...]:
        """Refuse a text that would not do as study.toml, or remark on it. Nothing is changed."""
        definition = Definition.from_toml(text)
        scope = Scope(definition, text, self._candidates(definition))
        assert scope.space
        return Ledger(None, scope)._snapshot(self.store.read()).edit or ()

    def read(self) -> Snapshot:
        snapshot = self._snapshot(self.store.read())
        if snapshot.edit is not None and snapshot.runs:
            # Kept at once, so that a `was` or a `from_unit` may be deleted again after any command.
            with suppress(CannotWrite):
                self.change(lambda _: Change())
                snapshot = self._snapshot(self.store.read())
        if any(run.state == "running" for run in snapshot.runs) and not self.claim.held():
            lapsed = (replace(r, waiting="planned") if r.state == "running" else r for r in snapshot.runs)
            return replace(snapshot, runs=tuple(lapsed))
        return snapshot

    def change(
        self, decide: Callable[[Snapshot], Change], reason: str = "", *, unedited: bool = False
    ) -> Change:
        """Apply what `decide` makes of the study, and return it with its run numbers and times.

        Nobody else can write meanwhile, so `decide` must be quick. If it raises, nothing changes. With
        `unedited`, it sees the definition that was stored last, whatever study.toml now says.
        """
        with self.store.writing() as (contents, draft):
            snapshot = self._snapshot(contents, unedited)
            change = _stamped(decide(snapshot), snapshot, draft.time)
            if snapshot.edit is not None:
                draft.version = Version(snapshot.scope.text, snapshot.scope.outline)
            pairs = {run.number: (raw, run) for raw, run in zip(contents.runs, snapshot.runs, strict=True)}
            for run in change.updated + change.added:
                stored, before = pairs.get(run.number, (None, None))
                draft.runs.append((run.state, rewritten(stored, before, run) if stored and before else run))
                draft.events += events(before, run, draft.time, reason)
        for remark in snapshot.edit or ():
            log.warning(remark)
        return change

    def _snapshot(self, contents: Contents, unedited: bool = False) -> Snapshot:
        if unedited and contents.versions:
            scope = Scope(Definition.from_json(contents.versions[-1].outline), contents.versions[-1].text)
        else:
            scope = self._read_scope()
        if (latest := self._latest) and latest.scope is scope and latest.stamp == contents.stamp:
            return latest
        outlines = [version.outline for version in contents.versions]
        edited = outlines[-1:] != [scope.outline]
        edits = Edits([*map(Definition.from_json, outlines if edited else outlines[:-1]), scope.definition])
        try:
            remarks = tuple(check_edit(edits, contents.runs)) if edited else None
            runs = carried(edits, contents.runs)
        except SondageError as error:
            raise SondageError(f"{(self.folder or Path()) / DEFINITION}: {error}") from None
        latest = Snapshot(scope, runs, contents.identifier, contents.stamp, len(edits.versions) - 1, remarks)
        self._latest = latest
        return latest

    def _read_scope(self) -> Scope:
        scope = self._scope
        if self.folder is not None:
            text = read_bytes(self.folder / DEFINITION).decode(errors="replace")
            if scope is None or scope.text != text:
                scope = Scope(Definition.read(self.folder / DEFINITION), text)
            if (table := self._candidates(scope.definition)) != scope.candidates:
                scope = Scope(scope.definition, text, table)
            self._scope = scope
        assert scope
        return scope

    def _candidates(self, definition: Definition) -> bytes | None:
        if self.folder is None or not (name := definition.candidates):
            return None
        # By its spelling first: on Windows, merely resolving a network path contacts that machine.
        for settled in (os.path.abspath, os.path.realpath) if self._confined else ():
            if not Path(settled(self.folder / name)).is_relative_to(settled(self.folder)):
                raise SondageError(
                    f"candidates names {name!r}, which lies outside the study's folder. Copy the table into "
                    "the folder, and give its name there."
                )
        return read_bytes(self.folder / name)


def _stamped(change: Change, snapshot: Snapshot, now: str) -> Change:
    """Runs are never deleted, so counting on from the last one never reuses a number."""
    last = snapshot.runs[-1] if snapshot.runs else Run()

    def finished(run: Run) -> str:
        if run.state != "cancelled" and len(run.settings) < len(snapshot.definition.factors):
            missing = next(name for name in snapshot.definition.factors if name not in run.settings)
            raise SondageError(
                f"Run {run.number} has no value for {missing!r}, which was added or changed after the run "
                "was planned. Give it one in a column of that name."
            )
        return (run.finished or now) if run.state in ("done", "failed") else ""

    batch, version = last.batch + 1, snapshot.version
    added = [
        replace(run, number=number, batch=batch, created=now, finished=finished(run), version=version)
        for number, run in enumerate(change.added, last.number + 1)
    ]
    updated = [replace(run, finished=finished(run)) for run in change.updated]
    return replace(change, added=tuple(added), updated=tuple(updated))
