"""What views are made of. Users' text goes in as a label or a prop's value: never as markup or a template."""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from nicegui import background_tasks, events, json, ui

from sondage import limits
from sondage.errors import SondageError
from sondage.insight.chart import CONFIG, Spec
from sondage.tables.cells import read_number
from sondage.web.bench import Bench
from sondage.web.guard import TOO_LARGE
from sondage.web.wording import worded


class View(ABC):
    """A part of the page. It draws only while it shows, once at a time, and last for the latest state."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.root = bench, box("view")
        self._stale = self._drawing = False

    @abstractmethod
    async def draw(self) -> None: ...

    def refresh(self) -> None:
        self._stale = True
        if self.root.visible and not self._drawing:
            self._drawing = True
            background_tasks.create(self._draw(), name="draw", context=self.root)

    async def _draw(self) -> None:
        try:
            while self._stale and not self.root.is_deleted:
                self._stale = False
                await self.draw()
        finally:
            self._drawing = False


def box(classes: str, tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def text(words: str, classes: str = "", tag: str = "p") -> ui.label:
    label = ui.label(words).classes(classes)
    label.tag = tag
    return label


def card(title: str = "", about: str = "") -> ui.element:
    with box("card", "section") as section:
        if title:
            text(title, tag="h2")
        if about:
            text(about, "quiet")
    return section


def markup(html: str = "") -> ui.html:
    """For what `insight.markup` made, in which users' text is escaped."""
    return ui.html(html, sanitize=False).classes("sondage")


def button(
    label: str, on_click: Callable[..., Any] | None = None, kind: str = "", icon: str = ""
) -> ui.button:
    look = {"": "outline", "main": "unelevated", "quiet": "flat"}[kind]
    return ui.button(label, on_click=on_click, icon=icon or None).props(f"no-caps {look}")


def icon_button(icon: str, label: str, on_click: Callable[..., Any]) -> ui.button:
    made = ui.button(icon=icon, on_click=on_click).props("flat round dense color=grey-7")
    made.props.update({"aria-label": label, "title": label})
    return made


def select(label: str, options: Any, value: Any, on_change: Callable[..., Any] | None = None) -> ui.select:
    return ui.select(options, label=label, value=value, on_change=on_change).props(
        "outlined dense options-dense"
    )


class Notice:
    """A place for what came of an action, beside whatever caused it."""

    def __init__(self) -> None:
        self.root = box("notice").props("role=status")

    def show(self, *, good: str = "", problem: str = "", remarks: Iterable[str] = ()) -> None:
        with self.root.clear():
            for kind, words in (("good", good), ("problem", problem), *(("remark", r) for r in remarks)):
                if words:
                    text(worded(words), kind)


class FieldError(SondageError):
    def __init__(self, field: "Field", message: str) -> None:
        super().__init__(message)
        self.field = field


class Field:
    """A box to type in. Its errors show in `notice`, or else under it."""

    def __init__(
        self,
        label: str,
        value: str = "",
        notice: Notice | None = None,
        *,
        hint: str = "",
        lines: bool = False,
    ) -> None:
        self.label, self.notice = label, notice
        self.input = (ui.textarea if lines else ui.input)(label, value=value, placeholder=hint or None)
        self.input.props("outlined dense stack-label hide-bottom-space no-error-icon autocomplete=off")
        self.input.props("spellcheck=false" + " autogrow" * lines).without_auto_validation()
        self.input.on_value_change(self.forgive)

    @property
    def text(self) -> str:
        return (self.input.value or "").strip()

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.text.splitlines() if line.strip()]

    def number(self, *, required: bool = False) -> float | None:
        """Either decimal mark will do, unless a comma might be between thousands."""
        if not self.text and not required:
            return None
        found = read_number(self.text)
        values = (
            [v for v in (found.point, found.comma) if v is not None] if found and not found.suffix else []
        )
        if not values or not math.isfinite(values[0]):
            raise FieldError(self, f"{self.label} needs a number{f', not {self.text!r}' * bool(self.text)}.")
        if "," in self.text and len(set(values)) > 1:
            raise FieldError(self, f"{self.text} is ambiguous. Write {values[0]:.12g} or {values[1]:.12g}.")
        return int(values[0]) if values[0] % 1 == 0 and abs(values[0]) < 1e15 else values[0]

    def amount(self) -> float | str | None:
        """A number, or a percentage."""
        return self.text.replace(",", ".") if self.text.endswith("%") else self.number()

    def focus(self) -> None:
        """Quasar's own way does not scroll to it."""
        self.input.client.run_javascript(f"getHtmlElement({self.input.id}).focus()")

    def blame(self, message: str) -> None:
        self.input.props["error"] = True
        if self.notice:
            self.notice.show(problem=message)
        else:
            self.input.props["error-message"] = worded(message)

    def forgive(self) -> None:
        if self.input.props.get("error"):
            self.input.props["error"] = False
            if self.notice:
                self.notice.show()


class Action:
    """A button that is busy while its work lasts. A mistake shows at its field, or else in `notice`."""

    def __init__(
        self, label: str, work: Callable[[], Awaitable[Any]], notice: Notice, kind: str = "", icon: str = ""
    ) -> None:
        self.button, self._work, self._notice = button(label, self.press, kind, icon), work, notice
        self._busy = False

    async def press(self) -> None:
        if self._busy:
            return
        self._busy = self.button.props["loading"] = True
        try:
            await self._work()
        except FieldError as error:
            error.field.blame(str(error))
            error.field.focus()
        except SondageError as error:
            self._notice.show(problem=str(error))
        finally:
            self._busy = False
            if not self.button.is_deleted:
                self.button.props["loading"] = False


def drop_zone(label: str, take: Callable[[bytes, str], Awaitable[None]], notice: Notice) -> None:
    """`take` gets a file's content, and its name for use in messages."""

    async def received(event: events.UploadEventArguments) -> None:
        content = await event.file.read()
        upload.reset()
        notice.show()
        await take(content, event.file.name)

    def failed() -> None:
        upload.reset()
        notice.show(
            problem="The file did not arrive. If Excel has it open, save and close it, and try again."
        )

    upload = ui.upload(on_upload=received, auto_upload=True, max_file_size=limits.UPLOAD_BYTES)
    upload.on_rejected(lambda: notice.show(problem=TOO_LARGE)).on("failed", failed, [])
    with upload.props("flat").classes("drop").add_slot("header"):
        button(label, icon="upload_file").on("click", js_handler="() => props.pickFiles()")
        text(
            f"or drop it here: .xlsx, .csv, .xls or .ods, up to {limits.UPLOAD_BYTES / 1e6:,.0f} MB", "quiet"
        )
        box("", "q-uploader-add-trigger").classes("hidden")


def plot_text(spec: Spec, *, tools: bool = True) -> str:
    config = CONFIG | {"responsive": False, "displayModeBar": tools and "hover"}
    return json.dumps(spec | {"config": config})


class Plot(ui.element, component="plot.js", default_props="role=img"):
    """A figure travels as text, which spares both ends from watching each of its numbers for changes."""

    def show(self, figure: str, label: str) -> None:
        self.props.update({"figure": figure, "aria-label": label})
