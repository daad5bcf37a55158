"""Starting a study in a form. The study checks every value; this only finds the field that it speaks of."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from nicegui import ui

from sondage.errors import SondageError
from sondage.space import Categorical, Factor, Numeric
from sondage.study.definition import Definition, Response
from sondage.study.study import Study
from sondage.web.bench import Bench, aside
from sondage.web.parts import (
    Action,
    Field,
    FieldError,
    Notice,
    View,
    box,
    button,
    card,
    icon_button,
    select,
    text,
)
from sondage.web.start_table import TableStart

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")  # 007 and 1e5 are labels


class Entry:
    """A row of the form: a name, then a field for each key."""

    def __init__(self, entries: list[Any], hint: str) -> None:
        self._entries, self.fields = entries, dict[str, Field]()
        with box("entry").props("role=group") as self._root:
            self.line, self._notice = box("line"), Notice()
        self.name = self.add("name", "Name", hint, "medium")
        entries.append(self)

    def add(self, key: str, label: str, hint: str = "", size: str = "short", lines: bool = False) -> Field:
        with self.line:
            field = self.fields[key] = Field(label, "", self._notice, hint=hint, lines=lines)
        field.input.classes(size)
        return field

    def close(self, kind: str) -> None:
        self._root.classes(kind)
        with self.line:
            icon_button("close", f"Remove this {kind}", self._remove).classes("push")

    def _remove(self) -> None:
        self._entries.remove(self)
        self._root.delete()

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Lay a mistake at the first field that its message names, under that field's label."""
        try:
            yield
        except FieldError:
            raise
        except SondageError as error:
            shown = {key: field for key, field in self.fields.items() if field.input.visible}
            named = re.search(r"\b(low|high|step|level|sd|target)", str(error))
            key = {"level": "levels"}.get(named[1], named[1]) if named else ""
            message = str(error).replace("log = true", "A log scale").replace("drop log", "untick it")
            raise FieldError(
                shown.get(key) or shown.get("low") or shown.get("levels") or self.name, message
            ) from None


class FactorEntry(Entry):
    def __init__(self, entries: list[Any]) -> None:
        super().__init__(entries, "e.g. temperature" * (not entries))
        with self.line:
            self._kind = select("Takes", ["a range", "levels"], "a range", self._switch).classes("kind")
        for key in ("low", "high", "step"):
            self.add(key, key.capitalize(), "any" * (key == "step"))
        self.add("levels", "Levels, one on each line", size="long", lines=True)
        self.add("unit", "Unit")
        self.add("sd", "Noise (sd)", "none", "short noise")
        with self.line:
            self._log = ui.checkbox("Log scale").props("dense")
        self.close("factor")
        self._switch()

    def _switch(self) -> None:
        ranged = self._kind.value == "a range"
        for key in ("low", "high", "step", "sd", "levels"):
            self.fields[key].input.set_visibility(ranged != (key == "levels"))
            self.fields[key].forgive()
        self._log.set_visibility(ranged)

    def read(self) -> Factor:
        f, unit = self.fields, self.fields["unit"].text
        if self._kind.value == "levels":
            return Categorical(self._levels(), unit=unit)
        low, high = (f[key].number(required=True) or 0 for key in ("low", "high"))
        return Numeric(
            low, high, f["step"].number(), unit=unit, sd=f["sd"].amount(), log=bool(self._log.value)
        )

    def _levels(self) -> list[Any]:
        field = self.fields["levels"]
        words = re.split(r"[,;] +|\t", field.text) if len(field.lines) == 1 else field.lines
        if not words or (len(words) == 1 and re.search("[,;]", words[0])):
            raise FieldError(field, "Write each level on a line of its own.")
        numeric = all(map(_NUMBER.fullmatch, words))
        return [(float if "." in word else int)(word) for word in words] if numeric else words


class ResponseEntry(Entry):
    def __init__(self, entries: list[Any]) -> None:
        super().__init__(entries, "e.g. yield" * (not entries))
        self.add("unit", "Unit")
        self.add("target", "Target error", "none", "kind")
        self.add("sd", "Noise (sd)", "unknown", "kind")
        self.add("low", "Never below", size="kind")
        self.add("high", "Never above", size="kind")
        self.close("response")

    def read(self) -> Response:
        f = self.fields
        limits = {"low": f["low"].number(), "high": f["high"].number()}
        return Response(unit=f["unit"].text, target=f["target"].amount(), sd=f["sd"].amount(), **limits)  # type: ignore[arg-type]


class Start(View):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._factors: list[FactorEntry] = []
        self._responses: list[ResponseEntry] = []
        with self.root:
            with box("welcome"):
                text("Start a study", tag="h1")
                text("Say what you set and what you measure. Sondage plans the runs, and says when to stop.")
                ways = {"form": "Describe the experiment", "table": "Start from a table"}
                self._way = ui.toggle(ways, value="form", on_change=self.refresh).props("no-caps unelevated")
            self._form, self.table = box("view"), TableStart(bench)
        with self._form:
            self._list(FactorEntry, self._factors, "factor", "What you set. A step of 1 gives whole numbers.")
            about = "What you measure. Stop once the model's error is below a target, such as 2 or 5%."
            self._list(ResponseEntry, self._responses, "response", about)
            with card(
                "Constraints",
                "Optional. A mixture is a + b + c == 1. Put `backticks` around a name with spaces.",
            ):
                self._constraints = Field(
                    "One on each line", hint="e.g. temperature + 10 * time <= 170", lines=True
                )
            self._notice = Notice()
            with box("line"):
                Action("Create the study", self._create, self._notice, "main")
                text(f"This writes {bench.folder / 'study.toml'}, which you can edit later.", "quiet")

    def _list(self, kind: Any, entries: list[Any], noun: str, about: str) -> None:
        def add() -> Entry:
            with rows:
                return kind(entries)

        with card(f"{noun.capitalize()}s", about):
            rows = box("entries")
            with box("line"):
                button(f"Add a {noun}", lambda: add().name.focus(), "quiet", "add")
        for _ in range(2 if noun == "factor" else 1):
            add()

    async def draw(self) -> None:
        self._form.set_visibility(self._way.value == "form")
        self.table.root.set_visibility(self._way.value == "table")

    async def _create(self) -> None:
        self._notice.show()
        names: dict[str, Field] = {}
        factors, responses = _read(self._factors, names, "factor"), _read(self._responses, names, "response")
        for field in (*names.values(), self._constraints):
            field.forgive()
        try:
            Definition(factors, responses)
        except SondageError as error:
            named = [field for name, field in names.items() if str(error).startswith(repr(name))]
            raise FieldError(named[0], str(error)) if named else error from None
        try:
            study = await aside(Study, factors, responses, self._constraints.lines)
        except SondageError as error:
            raise FieldError(self._constraints, str(error)) from None
        await aside(study.save, self.bench.folder)
        await self.bench.look()


def _read(entries: list[Any], names: dict[str, Field], noun: str) -> Mapping[str, Any]:
    """The rows that are not blank. `names` gathers the names that are taken."""
    found = {}
    for entry in [each for each in entries if any(field.text for field in each.fields.values())] or entries[
        :1
    ]:
        for field in entry.fields.values():
            field.forgive()
        if not (name := entry.name.text) or name in names:
            raise FieldError(
                entry.name, f"{name!r} is taken. Choose another name." if name else f"Name the {noun}."
            )
        with entry.blaming():
            found[name], names[name] = entry.read(), entry.name
    if not found:
        raise SondageError(f"Add at least one {noun}.")
    return found
