"""Asking the models for the best setting."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd
from nicegui import ui

from sondage.insight.digits import to_doubt
from sondage.insight.subject import Subject
from sondage.study.runs import numbered
from sondage.web.bench import Bench, aside
from sondage.web.grid import cell_text
from sondage.web.parts import Action, Field, Notice, View, box, button, card, select, text

AIMS = {
    "": "no aim",
    "maximize": "as high as possible",
    "minimize": "as low as possible",
    "want": "a given value",
}
FREE = -1


class Aim:
    def __init__(self, label: str, aim: str) -> None:
        line, notice = box("line"), Notice()
        with line:
            text(label, "name")
            self.aim = select(
                "Aim", AIMS, aim, lambda: self.value.input.set_visibility(self.aim.value == "want")
            )
            self.aim.classes("medium")
            self.value, self.least, self.most = (
                Field(words, "", notice) for words in ("Value", "At least", "At most")
            )
            self.value.input.set_visibility(False)
            for field in (self.value, self.least, self.most):
                field.input.classes("short")


class Best(View):
    def __init__(self, bench: Bench, explore: Callable[[Mapping[str, Any]], None]) -> None:
        super().__init__(bench)
        self._explore = explore
        self._shape: object = None
        self._answered: object = None
        with self.root:
            self._form, self._answer = card(), card()
            self._answer.set_visibility(False)

    async def draw(self) -> None:
        subject = self.bench.judged.subject
        if not (subject and subject.surfaces):
            self._shape = None
            self._answer.set_visibility(False)
            with self._form.clear():
                text("Best settings", tag="h2")
                waiting = "Once there are results, ask here for the highest, the lowest or a given value."
                text("Fitting…" if self.bench.fitting else self.bench.judged.problem or waiting, "quiet")
            return
        levels = {j: subject.levels(j) for j in subject.varied}
        if (shape := (subject.units, list(subject.surfaces), levels)) != self._shape:
            self._shape = shape
            self._answer.set_visibility(False)
            with self._form.clear():
                self._build(subject)
        elif self._answer.visible and self._answered != _results(subject):
            self._note.show(remarks=["The results have changed since this answer. Ask again."])

    def _build(self, subject: Subject) -> None:
        text("Best settings", tag="h2")
        text("Say what you want of each response. Two opposed aims give their trade-off.", "quiet")
        self._aims = {
            name: Aim(subject.label(name), "maximize" * (k == 0)) for k, name in enumerate(subject.surfaces)
        }
        text("Hold a factor", tag="h3")
        self._held: dict[str, Field | ui.select] = {}
        line, notice = box("fields"), Notice()
        with line:
            for j in subject.varied:
                name, levels = subject.space.names[j], subject.levels(j)
                self._held[name] = (
                    select(name, {FREE: "free", **dict(enumerate(levels))}, FREE)
                    if levels
                    else Field(subject.label(name), "", notice, hint="free")
                )
        self._surely = ui.checkbox("Limits must hold over the whole 95% interval").props("dense")
        self._robust = ui.checkbox("Allow for the noise on the factors").props("dense")
        self._robust.set_visibility(any(each.data.x_noise for each in subject.surfaces.values()))
        line, self._notice = box("line"), Notice()
        with line:
            Action("Find the best setting", self._find, self._notice, "main")

    def _wish(self) -> dict[str, Any]:
        aims = self._aims.items()
        wish: dict[str, Any] = {
            kind: [name for name, aim in aims if aim.aim.value == kind] for kind in ("maximize", "minimize")
        }
        wish["want"] = {
            name: aim.value.number(required=True) for name, aim in aims if aim.aim.value == "want"
        }
        wish["limits"] = [
            f"`{name}` {sign} {bound!r}"
            for name, aim in aims
            for sign, field in ((">=", aim.least), ("<=", aim.most))
            if (bound := field.number()) is not None
        ]
        held = {name: _held_value(each) for name, each in self._held.items()}
        wish["hold"] = {name: value for name, value in held.items() if value is not None}
        return wish | {"surely": self._surely.value, "robust": self._robust.value}

    async def _find(self) -> None:
        self._notice.show()
        self._answer.set_visibility(False)
        wish, study = self._wish(), self.bench.study
        subject, frame = await aside(lambda: (study.subject(), study.optimize(**wish)))
        self._answered = _results(subject)
        with self._answer.clear():
            text("The best setting" if len(frame) == 1 else "The trade-off", tag="h2")
            text("Each prediction comes with its 95% interval. Confirm a setting by measuring it.", "quiet")
            table, self._note = box("grid answer"), Notice()
            with table, box("", "table"):
                self._table(subject, frame)
            self._note.show(remarks=frame.attrs["remarks"])
        self._answer.set_visibility(True)
        ui.run_javascript(f"getHtmlElement({self._answer.id}).scrollIntoView({{block: 'nearest'}})")

    def _table(self, subject: Subject, frame: pd.DataFrame) -> None:
        responses = [name for name in subject.surfaces if name in frame]
        with box("", "thead"), box("", "tr"):
            for name in (*subject.space.names, *responses, ""):
                text(subject.label(name), tag="th")
        with box("", "tbody"):
            for row in frame.to_dict("records"):
                settings = {name: row[name] for name in subject.space.names}
                with box("", "tr"):
                    for value in settings.values():
                        text(cell_text(value), tag="td")
                    for name in responses:
                        _, mean, low, high = to_doubt(
                            *(row[name + end] for end in ("_sd", "", "_low", "_high"))
                        )
                        with box("", "td"):
                            text(mean, tag="b")
                            text(f"{low} to {high}", tag="small")
                    with box("actions", "td"):
                        button("Explore", partial(self._explore, settings), "quiet").props("dense")
                        Action(
                            "Plan this run", partial(self._plan, settings), self._note, "quiet"
                        ).button.props("dense")

    async def _plan(self, settings: dict[str, Any]) -> None:
        plan = await self.bench.change(lambda study: study.plan([settings], "confirmation"))
        self._note.show(good=f"Planned {numbered(plan['run'])}. It is waiting under Measure.")


def _held_value(control: Field | ui.select) -> Any:
    if isinstance(control, Field):
        return control.number()
    return None if control.value == FREE else control.options[control.value]


def _results(subject: Subject) -> list[bytes]:
    return [each.data.x.tobytes() + each.data.y.tobytes() for each in subject.surfaces.values()]
