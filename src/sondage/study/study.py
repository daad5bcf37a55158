"""`Study`, which joins a definition and its runs to models and designs."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from sondage.errors import SondageError
from sondage.space import Factor, Space
from sondage.space.values import choice
from sondage.study import corrections, folder, frames, planning, sheets
from sondage.study.corrections import Numbers
from sondage.study.definition import Definition, Response
from sondage.study.fitted import Fitted
from sondage.study.inquiry import Inquiry
from sondage.study.intake import intake, read_candidates, read_for, read_settings
from sondage.study.ledger import Ledger, Scope, Snapshot, log
from sondage.study.modelling import Models
from sondage.study.runs import Change
from sondage.study.status import Status
from sondage.tables import Source, table_bytes
from sondage.words import counted

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from sondage.runner.command import Command
    from sondage.runner.loop import Progress

File = str | os.PathLike[str]


class Study(Inquiry):
    """A region to explore, the runs made in it, and a model of each response.

    With `path`, the study is kept in that folder and `Study.open` finds it again; its study.toml may be
    edited between any two calls. Without, it lives in memory. Any thread or process may use a study.

    Remarks travel with each result (`.remarks`, or a DataFrame's `.attrs["remarks"]`), and are also logged
    as warnings by the logger "sondage".
    """

    def __init__(
        self,
        factors: Mapping[str, Factor],
        responses: Mapping[str, Response] | Iterable[str],
        constraints: Iterable[str] = (),
        strategy: str = "committee",
        seed: int = 0,
        candidates: Source | None = None,
        path: File | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        copy = None if candidates is None else folder.CANDIDATES
        definition = Definition(factors, responses, constraints, strategy, seed, copy, options=options)
        stock = None
        if candidates is not None:
            settings, labels = read_candidates(definition, candidates)
            stock = table_bytes(pd.DataFrame(settings).join(pd.DataFrame(labels)), ".csv")
        scope = Scope(definition, definition.to_toml(), stock)
        assert scope.space  # an empty region is refused before anything is written
        self._use(Ledger(None, scope))
        if path is not None:
            self.save(path)

    @classmethod
    def open(cls, path: File, *, confined: bool = False) -> Self:
        """The study in a folder. A hand-written study.toml is all that it needs.

        With `confined`, a study.toml that names a file outside the folder is refused.
        """
        study = cls.__new__(cls)
        study._use(Ledger(folder.find(path).absolute(), confined=confined))
        study._ledger.check()
        return study

    def save(self, path: File) -> None:
        """Move a study from memory to a new folder, which then holds every later change too."""
        if self.path is not None:
            raise SondageError(
                f"This study is kept in {self.path} already. To duplicate it, copy that folder."
            )
        self._use(self._ledger.copy_to(path))

    def _use(self, ledger: Ledger) -> None:
        self._ledger, self._models, self._planning = ledger, Models(ledger.store), threading.Lock()

    @property
    def path(self) -> Path | None:
        return self._ledger.folder

    def __repr__(self) -> str:
        now = self._ledger.read()
        subject = f"{', '.join(now.definition.responses)} over {', '.join(now.definition.factors)}"
        return f"<Study of {subject}: {counted(len(now.runs), 'run')}, in {self.path or 'memory'}>"

    def snapshot(self) -> Snapshot:
        """The definition and the runs at this moment, as plain values that never change."""
        return self._ledger.read()

    @property
    def definition(self) -> Definition:
        return self._ledger.read().definition

    @property
    def space(self) -> Space:
        """The region that runs are chosen from."""
        return self._ledger.read().scope.space

    def suggest(self, n: int | None = None, *, out: File | None = None) -> pd.DataFrame:
        """Plan n runs, which are then pending, and return them in random order: run, then the factors.

        Candidates' labels follow, and a `note` if some run is a replicate. There are fewer than n when
        nothing useful is left. `out` is a .xlsx or .csv run sheet to write.
        """
        return self._planned(lambda: planning.suggest(self._ledger, self._models, n), out)

    def plan(
        self,
        table: Source,
        note: str = "",
        *,
        out: File | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
    ) -> pd.DataFrame:
        """Plan runs at settings of your own, such as one to confirm an optimum."""
        rows = read_for(self.definition, table, sheet=sheet, decimal=decimal)
        return self._planned(lambda: planning.add(self._ledger, self._models, rows, note), out)

    def _planned(self, enter: Callable[[], Change], out: File | None) -> pd.DataFrame:
        if out is not None:  # first, so that a file that cannot be written plans nothing
            self.check_out(out)
        with self._planning:
            change = enter()
        if out is not None:
            try:
                self.sheet([run.number for run in change.added], out=out)
            except SondageError as error:
                raise SondageError(
                    f"{error} The runs are planned: `sondage sheet` writes them out."
                ) from None
        return frames.remarked(frames.plan_frame(self.definition, change.added), change.remarks)

    def sheet(self, runs: Numbers | None = None, *, out: File | None = None) -> pd.DataFrame:
        """The sheet to fill in for these runs, or for all that are pending. It plans nothing."""
        snapshot = self._ledger.read()
        chosen = corrections.find_or_pending(snapshot, runs)
        frame = frames.sheet_frame(snapshot.definition, chosen)
        if out is not None and chosen:
            self.write(frame, out, fill_in=True)
        return frame

    def check_out(self, out: File) -> None:
        """Refuse, before any work is done, a file that `write` would refuse."""
        now, history = self._ledger.read(), self._ledger.store.history(amendments=True)
        sheets.check_target(out, now.definition, now.runs, now.identifier, history=history)

    def write(self, table: pd.DataFrame, out: File, *, fill_in: bool = False) -> None:
        """Write one of this study's tables as .xlsx or .csv, unless that file holds unrecorded results."""
        now, history = self._ledger.read(), self._ledger.store.history(amendments=True)
        sheets.save(table, out, now.definition, now.runs, now.identifier, fill_in=fill_in, history=history)

    def record(
        self,
        table: Source,
        *,
        amend: bool = False,
        as_used: bool = False,
        new: bool = False,
        skip_known: bool = False,
        sheet: str | None = None,
        decimal: str | None = None,
        preview: bool = False,
    ) -> Change:
        """Take in a table of results, whole or not at all. With `preview`, only say what that would do.

        `amend` lets it correct recorded values, and `as_used` accepts settings far from their plan. Where
        rows without a run number repeat recorded ones, `new` adds them again and `skip_known` leaves them
        out. `sheet` names a worksheet, and `decimal` ("point" or "comma") settles numbers such as 1,234.
        """
        seen = self._ledger.read()
        rows = read_for(seen.definition, table, sheet=sheet, decimal=decimal)
        source = Path(rows.name).name
        options = {"amend": amend, "as_used": as_used, "new": new, "skip_known": skip_known}

        def work_out(now: Snapshot) -> Change:
            history = self._ledger.store.history(amendments=True)
            change = intake(rows, now.definition, now.runs, now.identifier, history=history, **options)
            return replace(change, added=tuple(replace(run, source=source) for run in change.added))

        change = work_out(seen)  # before locking the store, so that others wait only if they wrote meanwhile
        if preview:
            return change
        if not change:
            return _logged(change)
        done = self._ledger.change(lambda now: change if now.follows(seen) else work_out(now), source)
        return _logged(done)

    def run(
        self,
        function: "Callable[..., Any] | Command | str",
        budget: int = 80,
        executor: "Executor | str | Any" = None,
        *,
        workers: int | None = None,
        patience: int | None = None,
        retry_failed: bool = False,
        progress: "Callable[[Progress], object] | None" = None,
    ) -> Status:
        """Plan, simulate and record until the verdict is "stop", or `budget` runs are done or failed.

        `function(**factors)` returns a number or a dict of responses; a `Command`, or its text, runs a
        program instead. `executor` is an Executor, a Dask Client or a Dask scheduler's address, and `workers`
        how many runs to keep going. After `patience` failures in a row, the simulator itself is tested.
        Calling again resumes.
        """
        from sondage.study.unattended import run

        options = executor, workers, patience, retry_failed, progress
        return run(self._ledger, self._models, function, budget, *options)

    @property
    def runs(self) -> pd.DataFrame:
        """Every run: run, state, the factors and the responses, then any sd, exclusion, label or note."""
        return self.table(words=False)

    def table(self, *, words: bool = True, details: bool = False) -> pd.DataFrame:
        """`runs`, with failures spelt out. `details` adds plans, forecasts, batches, sources and times."""
        snapshot = self._ledger.read()
        return frames.runs_frame(snapshot.definition, snapshot.runs, words, details)

    def predict(
        self,
        table: Source,
        *,
        measurement: bool = False,
        settings: bool = False,
        sheet: str | None = None,
        decimal: str | None = None,
    ) -> pd.DataFrame:
        """For each row and response: NAME, NAME_sd, NAME_low and NAME_high (95%); then `extrapolated`.

        These are for the true response at the true settings or, with `measurement`, for the next measurement.
        With `settings`, the factors' columns come first.
        """
        snapshot = self._ledger.read()
        rows = read_for(snapshot.definition, table, sheet=sheet, decimal=decimal)
        x = read_settings(snapshot.definition, rows)
        fits, missing = self._models.attempt(snapshot)
        remarks = [*rows.remarks, *missing.values()]
        if not fits:
            raise SondageError(f"There is no model to predict with. {remarks[-1]}")
        log.info("Predicting at %s", counted(len(x), "setting"))
        predictions = {
            name: fits[name].predict(x, measurement) if name in fits else None
            for name in snapshot.definition.responses
        }
        frame = frames.prediction_frame(predictions, snapshot.definition.space().contains(x))
        if settings:
            frame = pd.DataFrame(snapshot.scope.box.decode(x)).join(frame)
        if isinstance(table, pd.DataFrame):
            frame.index = table.index
        return frames.remarked(frame, remarks)

    def status(self) -> Status:
        """The verdict, what to do next, and each response's estimated error."""
        return self._status_at(self._ledger.read())

    def model(self, response: str | None = None) -> Fitted:
        """A response's fitted model and its data, on matrices of settings (see `space.encode`)."""
        snapshot = self._ledger.read()
        names = list(snapshot.definition.responses)
        name = names[0] if response is None and len(names) == 1 else choice("The response", response, names)
        return self._models.fitted(snapshot, name)

    def export(
        self,
        out: File | None = None,
        format: str | None = None,
        *,
        responses: str | Iterable[str] | None = None,
        rows: int = 20,
    ) -> bytes | None:
        """Write the models as "python", "c" or "xlsx", to `out` or, without it, as the bytes returned.

        The format is by default the one that `out` implies. `rows` is the length of a workbook's table.
        """
        from sondage.study import exporting

        path = None if out is None else Path(os.path.expanduser(out))
        return exporting.write(self._ledger.read(), self._models, self.path, path, format, responses, rows)

    def cancel(self, runs: Numbers | None = None, reason: str = "") -> Change:
        """Give up these planned runs, or all that are pending. A result that still comes in is accepted."""
        # Cancelling needs no study.toml, and is a way out when an edit to it clashes with planned runs.
        return self._ledger.change(lambda now: corrections.cancel(now, runs), reason, unedited=True)

    def exclude(self, runs: Numbers, reason: str) -> Change:
        """Keep these runs, but build the models as if they had never been made."""
        return self._ledger.change(lambda now: corrections.exclude(now, runs, reason), reason)

    def include(self, runs: Numbers, reason: str = "") -> Change:
        """Undo `exclude`."""
        return self._ledger.change(lambda now: corrections.include(now, runs), reason)

    def fail(self, runs: Numbers, reason: str = "") -> Change:
        """Mark these runs' missing results as failed. The study keeps away from where runs fail."""
        return self._ledger.change(lambda now: corrections.fail(now, runs, reason), reason)

    def amend(self, run: int, values: Mapping[str, Any], reason: str = "") -> Change:
        """Correct a run's results, settings, NAME_sd or note. None withdraws a value."""
        return _logged(
            self._ledger.change(lambda now: corrections.amend(now, run, values), reason or "amended")
        )

    def history(self, runs: Numbers | None = None) -> pd.DataFrame:
        """Every change to these runs, or to all, oldest first: when, run, what, old, new, reason."""
        events = self._ledger.store.history()
        if runs is not None:
            wanted = {run.number for run in corrections.find(self._ledger.read(), runs)}
            events = [event for event in events if event.run in wanted]
        return frames.history_frame(events)


def _logged(change: Change) -> Change:
    for remark in change.remarks:
        log.warning(remark)
    return change
