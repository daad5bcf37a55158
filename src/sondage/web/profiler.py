"""One control for each factor, and every response's curves through that setting."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from nicegui import ui

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.insight.digits import to_doubt
from sondage.insight.effects import profile_spec
from sondage.insight.slices import Profile, moved, profile, ticks
from sondage.insight.subject import Subject
from sondage.study.runs import numbered
from sondage.web.bench import Bench, aside
from sondage.web.grid import cell_text
from sondage.web.parts import (
    Action,
    Field,
    FieldError,
    Notice,
    Plot,
    View,
    box,
    button,
    card,
    plot_text,
    select,
    text,
)

STOPS = 201  # of a slider at most


class Control:
    """A list for levels. For numbers, a slider and a box that takes any value."""

    def __init__(self, subject: Subject, j: int, move: Callable[[int, float], None]) -> None:
        self._j, self._move, self._value = j, move, np.nan
        label, levels = subject.label(subject.space.names[j]), subject.levels(j)
        self._log, self._stops = bool(subject.space.axes.log[j]), _stops(subject, j)
        self._field: Field | None = None
        with box("control"):
            if levels:
                self._input: Any = select(label, {k: levels[int(v)] for k, v in enumerate(self._stops)}, 0)
            else:
                self._field = Field(label)
                self._field.input.on("keydown.enter", self._typed, []).on("blur", self._typed, [])
                self._input = ui.slider(min=0, max=len(self._stops) - 1, value=0).props("dense")
                self._input.props["aria-label"] = label
            self._input.on_value_change(self._slid)

    def show(self, value: float) -> None:
        if value != self._value:
            self._value = value
            self._input.value = self._place(value)
            if self._field:
                self._field.input.value = f"{value:.10g}"

    def _place(self, value: float) -> int:
        return int(np.abs(self._stops - value).argmin())

    def _slid(self) -> None:
        if self._input.value != self._place(self._value) or np.isnan(self._value):
            self._choose(float(self._stops[self._input.value]))

    def _typed(self) -> None:
        assert self._field
        try:
            value = self._field.number(required=True) or 0.0
            if self._log and value <= 0:
                raise FieldError(self._field, "This factor is on a log scale, so it must be above 0.")
        except FieldError as error:
            self._field.blame(str(error))
        else:
            if self._field.text != f"{self._value:.10g}":
                self._choose(value)

    def _choose(self, value: float) -> None:
        self.show(value)
        self._move(self._j, value)


def _stops(subject: Subject, j: int) -> Array:
    scale = subject.space.scales[j]
    if scale.count <= STOPS or subject.levels(j):
        return scale.values()
    even = ticks(subject.space, j, STOPS)
    inner = [
        float(to_doubt(10 * gap, value)[1]) for gap, value in zip(np.diff(even), even[1:-1], strict=False)
    ]
    return np.unique(scale.snap(np.array([even[0], *inner, even[-1]])))


@dataclass
class Panel:
    value: ui.label
    interval: ui.label
    plot: Plot
    span: tuple[float, float]  # of its axis, which only grows, so that curves move and the scale does not


class Profiler(View):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._subject: Subject | None = None
        self._x = np.empty(0)
        self._kept: dict[str, Any] = {}  # the setting by name, which outlasts a new fit or an edit
        self._drawn: object = None
        self._shape: object = None
        self._controls: dict[int, Control] = {}
        self._panels: dict[str, Panel] = {}
        with self.root:
            with card("Profiler") as self._empty:
                self._why = text("", "quiet")
            with box("profiler") as self._body:
                with card().classes("controls"):
                    self._knobs = box("knobs")
                    line, self._notice = box("line"), Notice()
                    with line:
                        Action("Plan a run here", self._plan, self._notice)
                        button("Centre", lambda: self.go_to({}), "quiet")
                with box("view"):
                    self._warning, self._curves = text("", "remark"), box("view")

    def go_to(self, settings: Mapping[str, Any]) -> None:
        self._kept, self._subject = dict(settings), None
        self.refresh()

    async def draw(self) -> None:
        subject = self.bench.judged.subject
        ready = bool(subject and subject.surfaces and subject.varied)
        self._empty.set_visibility(not ready)
        self._body.set_visibility(ready)
        if not (subject and ready):
            waiting = "Once there are results, move each factor here and see every response follow."
            self._why.set_text("Fitting…" if self.bench.fitting else self.bench.judged.problem or waiting)
            return
        if subject is not self._subject:
            x = await aside(_start, subject, self._kept)
            self._subject, self._x = subject, x
            self._build(subject)
        if self._drawn != (drawn := (subject, self._x.tobytes())):
            self._drawn = drawn
            self._show(subject, *await aside(self._work_out, subject, self._settings()))

    def _build(self, subject: Subject) -> None:
        stops = [(subject.levels(j), _stops(subject, j).tobytes()) for j in subject.varied]
        shape = subject.units, subject.varied, list(subject.surfaces), stops
        if shape != self._shape:
            self._shape, self._drawn = shape, None
            with self._knobs.clear():
                self._controls = {j: Control(subject, j, self._move) for j in subject.varied}
            with self._curves.clear():
                self._panels = {name: _panel(subject.label(name)) for name in subject.surfaces}
        for name, surface in subject.surfaces.items():
            y = np.delete(surface.data.y, surface.model.left_out.outliers)
            self._panels[name].span = float(y.min()), float(y.max())
        self._follow()

    def _move(self, j: int, value: float) -> None:
        if self._subject:
            self._x = moved(self._subject.space, self._x[None], {j: value})[0]
            self._kept = self._settings()
            self._notice.show()
            self._follow()
            self.refresh()

    def _follow(self) -> None:
        for j, control in self._controls.items():
            control.show(float(self._x[j]))

    def _settings(self) -> dict[str, Any]:
        assert self._subject
        return self._subject.settings(self._x)

    def _work_out(self, subject: Subject, settings: dict[str, Any]) -> tuple[Profile, dict[str, str]]:
        found, figures = profile(subject, settings), {}
        for name, panel in self._panels.items():
            ends = np.concatenate([each[name][k] for each in _parts(found) for k in (2, 3)] + [panel.span])
            panel.span = low, high = (
                float(ends[np.isfinite(ends)].min()),
                float(ends[np.isfinite(ends)].max()),
            )
            spec, margin = profile_spec(subject, found, name), 0.05 * (high - low or abs(high) or 1)
            for key, axis in spec["layout"].items():
                if key.startswith(("xaxis", "yaxis")):
                    axis |= {"fixedrange": True} | (
                        {"range": [low - margin, high + margin]} if key[0] == "y" else {}
                    )
            layout = spec["layout"]  # low enough for two responses to show at once
            layout |= {"height": layout["height"] - 70, "margin": layout["margin"] | {"t": 8}}
            figures[name] = plot_text(spec, tools=False)
        return found, figures

    def _show(self, subject: Subject, found: Profile, figures: dict[str, str]) -> None:
        for name, panel in self._panels.items():
            mean, sd, low, high = (float(values[0]) for values in found.responses[name])
            _, *words = to_doubt(sd, mean, low, high)
            panel.value.set_text(words[0])
            panel.interval.set_text(f"95% interval: {words[1]} to {words[2]}")
            panel.plot.show(figures[name], f"{name} as each factor moves")
        status = self.bench.judged.status
        early = status and status.verdict == "too-few"
        outside = "This setting is outside the study's region, so the prediction is extrapolated."
        self._warning.set_text(
            outside if not found.allowed else "Too few runs: take this as a guess." * bool(early)
        )

    async def _plan(self) -> None:
        assert self._subject
        space = self._subject.space
        row = space.decode(space.snap(self._x[None])) if space.contains(self._x[None])[0] else None
        if row is None:
            raise SondageError("A run cannot be planned outside the region. Move back, or edit the study.")
        plan = await self.bench.change(lambda study: study.plan(row, "from the profiler"))
        where = ", ".join(f"{name} = {cell_text(plan[name].tolist()[0])}" for name in space.names)
        self._notice.show(good=f"Planned {numbered(plan['run'])}: {where}.", remarks=plan.attrs["remarks"])


def _parts(found: Profile) -> list[dict[str, Any]]:
    """The predictions that are drawn: at the setting, and where each curve is allowed."""
    curves = [
        {name: [values[curve.allowed] for values in each] for name, each in curve.responses.items()}
        for curve in found.curves.values()
    ]
    return [found.responses, *curves]


def _start(subject: Subject, kept: Mapping[str, Any]) -> Array:
    """The region's centre, but for those kept values that still make sense."""
    values: dict[int, float] = {}
    for name, value in kept.items():
        with suppress(SondageError):
            values |= subject.values({name: value})
    free = {j: value for j, value in values.items() if j in subject.varied}
    return moved(subject.space, subject.centre[None], free)[0]


def _panel(label: str) -> Panel:
    with card():
        with box("readout"):
            text(label, tag="h2")
            value, interval = text("", "value", "output"), text("", "quiet")
        return Panel(value, interval, Plot(), (0.0, 1.0))
