"""Showing what a table would record, and then recording exactly that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nicegui import ui

from sondage import limits
from sondage.errors import SondageError
from sondage.insight.markup import Html, join, table, tag
from sondage.study.definition import Definition
from sondage.study.intake import read_for
from sondage.study.runs import Change, Run
from sondage.study.study import Study
from sondage.tables import Table
from sondage.tables.workbook import Workbook, is_workbook
from sondage.web.bench import Bench, aside
from sondage.web.grid import GRID, label, texts
from sondage.web.parts import Action, Notice, box, button, markup, text
from sondage.web.wording import REMEDIES, remedies_in
from sondage.words import counted

Options = dict[str, Any]
RENUMBER = "clear the run number to make the row a new run"


@dataclass(frozen=True)
class Preview:
    definition: Definition
    change: Change
    before: tuple[Run, ...]  # the runs that it updates, as they stand


@dataclass(frozen=True)
class Handed:
    """A table, or a file's content, with the options chosen for it so far."""

    source: Table | bytes
    name: str
    options: Options = field(default_factory=dict)

    def record(self, study: Study, preview: bool = False) -> Change:
        options = dict(self.options)
        reading = {key: options.pop(key, None) for key in ("sheet", "decimal")}
        rows = read_for(study.definition, self.source, name=self.name, **reading)
        return study.record(rows, preview=preview, **options)

    def preview(self, study: Study) -> Preview:
        now, change = study.snapshot(), self.record(study, preview=True)
        updated = [run.number for run in change.updated]
        return Preview(now.definition, change, tuple(now.runs[number - 1] for number in updated))

    def allowing(self, options: Options) -> "Handed":
        return Handed(self.source, self.name, self.options | options)

    def remedies(self, message: str) -> dict[str, Options]:
        """The ways out that a message names, by their buttons' labels."""
        found: dict[str, Options] = {}
        for flag in remedies_in(message):
            option, _, value = flag.removeprefix("--").replace("-", "_").partition(" ")
            if not self.options.get(option):
                found[REMEDIES[flag]] = {option: value or True}
        if "--sheet NAME" in message and isinstance(self.source, bytes) and is_workbook(self.source):
            found |= {f"Sheet {name}": {"sheet": name} for name in Workbook(self.source, self.name).sheets}
        return found


class Review:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        with ui.dialog() as self._dialog:
            self._card = box("card dialog wide")

    async def open(self, handed: Handed, done: Callable[[Change], None], warning: str = "") -> None:
        try:
            shown = await aside(handed.preview, self._bench.study)
        except SondageError as error:
            self._refuse(handed, done, str(error), await aside(handed.remedies, str(error)))
        else:
            self._offer(handed, done, shown, warning)
        self._dialog.open()

    def _refuse(
        self, handed: Handed, done: Callable[[Change], None], why: str, ways: dict[str, Options]
    ) -> None:
        with self._card.clear():
            text("Nothing was recorded", tag="h2")
            if handed.name == GRID:  # whose rows are runs, with numbers that cannot be cleared
                why = why.replace(f"{GRID}, row", "Run").replace(RENUMBER, "add a run of your own")
            Notice().show(problem=why)
            with box("line end"):
                button("Back", self._dialog.close, "quiet").props("autofocus")
                self._ways(handed, done, ways)

    def _ways(self, handed: Handed, done: Callable[[Change], None], ways: dict[str, Options]) -> None:
        for words, options in ways.items():
            button(words, partial(self.open, handed.allowing(options), done))

    def _offer(self, handed: Handed, done: Callable[[Change], None], shown: Preview, warning: str) -> None:
        def record_if_same(study: Study) -> Change | None:
            return handed.record(study) if handed.preview(study) == shown else None

        async def record() -> None:
            try:
                async with self._bench.writing:
                    change = await self._bench.change(record_if_same)
            except SondageError as error:
                return self._refuse(handed, done, str(error), handed.remedies(str(error)))
            if change is None:
                return await self.open(handed, done, "The study changed meanwhile. Check this again.")
            self._dialog.close()
            return done(change)

        change, count = shown.change, len(shown.change.added + shown.change.updated)
        with self._card.clear():
            text("Check before recording" if change else "Nothing new to record", tag="h2")
            text(change.summary.replace("Recorded", "This will record", 1).removeprefix("Nothing changed."))
            remarks = [remark.replace("Amended:", "This amends", 1) for remark in change.remarks]
            (notice := Notice()).show(problem=warning, remarks=remarks)
            if change:
                markup(_differences(shown))
            if count > limits.GRID_ROWS:
                text(f"These are the first {limits.GRID_ROWS:,}.", "quiet")
            with box("line end"):
                button("Back", self._dialog.close, "quiet")
                self._ways(handed, done, {} if change else handed.remedies(" ".join(change.remarks)))
                words = f"Record {counted(count, 'run')}" if change else "Done"
                Action(words, record, notice, "main").button.props("autofocus")


def _differences(shown: Preview) -> Html:
    """Each run as it will stand, with what is new marked, and what that replaces struck out."""
    runs = (shown.change.updated + shown.change.added)[: limits.GRID_ROWS]
    rows = texts(shown.definition, [*runs, *shown.before[: len(runs)]])
    after, before = rows[: len(runs)], rows[len(runs) :]

    def cell(name: str, new: str, old: str) -> object:
        if name == "run":
            return old or "new"
        if new == old or name == "state":
            return new
        return join([tag("del", old) if old else None, tag("ins", new)])

    before += [{}] * (len(after) - len(before))
    cells = (
        [cell(name, value, old.get(name, "")) for name, value in new.items()]
        for new, old in zip(after, before, strict=True)
    )
    return table([label(shown.definition, name) for name in after[0]], cells)
