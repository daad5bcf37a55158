"""Every run, and second thoughts about one."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from nicegui import ui

from sondage.errors import SondageError
from sondage.insight.markup import table
from sondage.study.definition import Definition
from sondage.study.runs import STATES, Run
from sondage.study.study import Study
from sondage.tables.table import CellError
from sondage.web.bench import Bench, aside
from sondage.web.grid import Grid, cell_text, label, levels, texts
from sondage.web.parts import Action, Field, FieldError, Notice, View, box, button, card, markup, select, text
from sondage.words import counted

PAGE = 50  # runs


class Runs(View):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        with self.root, card("All runs"):
            self._about = text("", "quiet")
            with box("line") as self._choices:
                self._kind = select("Show", ["all", *STATES, "doubtful", "excluded"], "all", self.refresh)
                self._kind.classes("medium")
                self._pages = ui.pagination(1, 1, direction_links=True, on_change=self.refresh)
                self._pages.props("max-pages=7").classes("push")
            self._grid, dialog = Grid(editable=False), RunDialog(bench)
            self._grid.on("open", lambda event: dialog.open(int(event.args)))

    async def draw(self) -> None:
        if (now := self.bench.seen.snapshot) is None:
            return
        status, kind = self.bench.judged.status, self._kind.value
        doubtful = {n for each in status.responses.values() for n in each.outliers} if status else set()

        def kinds(run: Run) -> tuple[str, ...]:
            marks = "doubtful" * (run.number in doubtful), "excluded" * (run.excluded is not None)
            return "all", run.state, *marks

        runs = [run for run in reversed(now.runs) if kind in kinds(run)]
        self._pages.max = max(-(-len(runs) // PAGE), 1)
        self._pages.value = page = min(self._pages.value or 1, self._pages.max)
        self._pages.set_visibility(self._pages.max > 1)
        self._choices.set_visibility(bool(now.runs))
        self._grid.show(now.definition, runs[(page - 1) * PAGE : page * PAGE], doubtful)
        about = f"{counted(len(runs), 'run')}, the latest first. Open one to amend, exclude or cancel it."
        none = f"No run is {kind}." if now.runs else "There are none yet. Plan the first under Measure."
        self._about.set_text(about if runs else none)


class RunDialog:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        with ui.dialog() as self._dialog:
            self._card = box("card dialog wide")

    async def open(self, number: int) -> None:
        now, history = await aside(lambda: (self._bench.study.snapshot(), self._bench.study.history(number)))
        run, definition = now.runs[number - 1], now.definition
        (self._shown,) = texts(definition, [run])
        self._number = number
        with self._card.clear():
            text(f"Run {number}: {run.state}", tag="h2")
            if run.excluded is not None:
                text(f"Excluded from the model: {run.excluded}", "remark")
            self._form(definition)
            with box("line end"):
                button("Close", self._dialog.close, "quiet")
                for words, work in self._choices(definition, run).items():
                    Action(words, partial(self._apply, work), self._notice)
                Action("Save changes", partial(self._apply, self._amend), self._notice, "main")
            text("History", tag="h3")
            events = [
                [_local(when), *map(cell_text, rest)] for when, _, *rest in history.itertuples(index=False)
            ]
            markup(table(("when", "what", "from", "to", "reason"), events))
        self._dialog.open()

    def _form(self, definition: Definition) -> None:
        sds = [name for name in self._shown if name.removesuffix("_sd") in definition.responses]
        names = dict.fromkeys([*definition.factors, *sds, "note"])
        line, self._notice = box("fields"), Notice()
        with line:
            self._fields = {
                name: Field(label(definition, name), self._shown.get(name, ""), self._notice)
                for name in names
            }
            for name, field in self._fields.items():
                field.input.set_autocomplete(levels(definition, name))
            self._reason = Field("Reason, kept in the history", notice=self._notice)
            self._reason.input.classes("whole")

    def _choices(self, definition: Definition, run: Run) -> dict[str, Callable[[Study], object]]:
        def exclude(study: Study) -> None:
            try:
                study.exclude(run.number, self._reason.text)
            except SondageError as error:
                raise FieldError(self._reason, str(error)) from None

        choices: dict[str, Callable[[Study], object]] = {}
        if run.pending:
            choices["Cancel the run"] = lambda study: study.cancel(run.number, self._reason.text)
        if len(run.results) + len(run.failed) < len(definition.responses):
            choices["Mark as failed"] = lambda study: study.fail(run.number, self._reason.text)
        if run.excluded is not None:
            choices["Include again"] = lambda study: study.include(run.number, self._reason.text)
        elif run.finished:
            choices["Exclude"] = exclude
        return choices

    def _amend(self, study: Study) -> None:
        now = study.snapshot()
        (held,) = texts(now.definition, [now.runs[self._number - 1]])
        values = {name: f.text for name, f in self._fields.items() if f.text != self._shown.get(name, "")}
        for name, value in values.items():
            if (theirs := held.get(name, "")) not in (self._shown.get(name, ""), value):
                self._shown[name] = theirs
                raise FieldError(
                    self._fields[name],
                    f"{name} was changed to {theirs or 'a blank'} meanwhile. Save again to replace that.",
                )
        try:
            if values:
                study.amend(self._number, values, self._reason.text)
        except CellError as error:
            if error.header not in self._fields:
                raise
            raise FieldError(self._fields[error.header], f"{error.header}: {error.problem}") from None

    async def _apply(self, work: Callable[[Study], object]) -> None:
        if work != self._amend:
            for name, field in self._fields.items():
                if field.text != self._shown.get(name, ""):
                    raise FieldError(field, f"You changed {name}. Save that first, or put it back.")
        async with self._bench.writing:
            await self._bench.change(work)
        self._dialog.close()


def _local(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M")
