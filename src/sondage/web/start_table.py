"""Starting a study from a table: say which columns are which."""

from dataclasses import dataclass
from functools import partial

from nicegui import ui

from sondage.errors import SondageError
from sondage.study.fit import fit, likely_factors
from sondage.tables import Column, Table, read_table
from sondage.web.bench import Bench, aside, noted
from sondage.web.parts import Action, Field, Notice, box, button, card, drop_zone, text
from sondage.web.review import Handed
from sondage.words import counted

ROLES = {"factor": "Factor", "response": "Response", "": "Neither"}


@dataclass
class Choice:
    column: Column
    role: ui.toggle
    sd: Field
    log: ui.checkbox


class TableStart:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.remarks: list[str] = []  # on the table that became the study
        with box("view") as self.root:
            with card(
                "Your table", "One row for each run, under a row of column names. The file is not changed."
            ):
                line, self._notice, self._ways = box("line"), Notice(), box("line")
                with line:
                    drop_zone("Choose a table", lambda *file: self._read(Handed(*file)), self._notice)
            self._columns = card()
            self._columns.set_visibility(False)

    async def _read(self, handed: Handed) -> None:
        def read() -> tuple[Table, list[Column]]:
            table = read_table(handed.source, name=handed.name, **handed.options)
            table.require_rows()
            return table, list(noted(likely_factors, table)[0].values())

        self._ways.clear()
        self._columns.set_visibility(False)
        try:
            table, likely = await aside(read)
        except SondageError as error:
            return await self._refuse(handed, error, self._notice, self._ways)
        self._notice.show(remarks=table.remarks)
        self._columns.set_visibility(True)
        with self._columns.clear():
            return self._build(handed, table, likely)

    async def _refuse(self, handed: Handed, error: SondageError, notice: Notice, place: ui.element) -> None:
        notice.show(problem=str(error))
        ways = await aside(handed.remedies, str(error))
        with place.clear():
            for words, options in ways.items():
                again = handed.allowing(options)
                button(words, partial(self._create if "decimal" in options else self._read, again))

    def _build(self, handed: Handed, table: Table, likely: list[Column]) -> None:
        text("Which columns are which?", tag="h2")
        text(f"{table.name} has {counted(len(table), 'row')}. The ticks are a guess: check them.", "quiet")
        response = next((column for column in reversed(likely) if table.is_numeric(column)), None)
        with box("entries"):
            self._choices = [
                _choice(table, column, "response" if column is response else "factor" * (column in likely))
                for column in table.columns
                if column.header
            ]
        self._outcome, self._retry = Notice(), box("line")
        with box("line"):
            Action("Create the study", partial(self._create, handed), self._outcome, "main")
            text(
                "Its ranges will be the table's. You can widen them, and set a target, under Study.", "quiet"
            )

    async def _create(self, handed: Handed) -> None:
        self._outcome.show()
        self._retry.clear()
        short = [choice.column.name for choice in self._choices]
        used = {
            c.column.name if short.count(c.column.name) == 1 else c.column.header: c
            for c in self._choices
            if c.role.value
        }
        factors, responses = (
            {name: [c.column.header] for name, c in used.items() if c.role.value == role}
            for role in ("factor", "response")
        )
        sd = {name: amount for name, c in used.items() if (amount := c.sd.amount()) is not None}
        logs = [name for name in factors if used[name].log.value]

        def create() -> None:
            if not (factors and responses):
                raise SondageError("Tick at least one factor and one response.")
            table = read_table(handed.source, name=handed.name, **handed.options)
            fit(table, responses, factors, sd=sd, log_factors=logs, study=self._bench.folder)

        try:
            _, self.remarks = await aside(noted, create)
        except SondageError as error:
            return await self._refuse(handed, error, self._outcome, self._retry)
        return await self._bench.look()


def _choice(table: Table, column: Column, role: str) -> Choice:
    def switch() -> None:
        sd.input.set_visibility(numeric and bool(toggle.value))
        log.set_visibility(numeric and toggle.value == "factor")

    numeric = table.is_numeric(column)
    with box("entry").props("role=group") as entry:
        entry.props["aria-label"] = column.header
        line, notice = box("line"), Notice()
    with line:
        with box("name sample"):
            text(column.header, tag="b")
            text(
                " · ".join(list(filter(None, dict.fromkeys(table.texts(column))))[:8]) or "empty", tag="small"
            )
        toggle = ui.toggle(ROLES, value=role, on_change=switch).props("no-caps unelevated")
        sd, log = Field("Noise (sd)", "", notice, hint="unknown"), ui.checkbox("Log scale").props("dense")
        sd.input.classes("kind")
    switch()
    return Choice(column, toggle, sd, log)
