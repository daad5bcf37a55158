"""One browser tab: the header, and whichever view the folder and the reader call for."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from nicegui import ui

from sondage.errors import SondageError
from sondage.export import FORMATS
from sondage.insight import report
from sondage.insight.chart import AMBER, BLUE, GREEN, RED
from sondage.study.sheets import sheet_bytes
from sondage.study.study import Study
from sondage.web.bench import Bench, aside, noted
from sondage.web.best import Best
from sondage.web.editor import Editor
from sondage.web.figures import Figures
from sondage.web.measure import Measure
from sondage.web.parts import Notice, View, box, icon_button, text
from sondage.web.profiler import Profiler
from sondage.web.runs import Runs
from sondage.web.start import Start


def _runs(study: Study) -> bytes:
    now = study.snapshot()
    return sheet_bytes(study.table(details=True), ".xlsx", now.definition, now.identifier)


DOWNLOADS: dict[str, tuple[str, Callable[[Study], bytes | None]]] = {
    "Report": ("report.html", lambda study: study.report().encode()),
    "All runs, for Excel": ("all-runs.xlsx", _runs),
    **{
        f"Model {words}": (f"model{FORMATS[format]}", partial(Study.export, format=format))
        for format, words in (("xlsx", "as an Excel workbook"), ("python", "in Python"), ("c", "in C"))
    },
}


class Page:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._views: dict[str, View] = {}  # each is built when it is first shown
        self._makers: dict[str, Callable[[Bench], View]] = {
            "Measure": Measure,
            "Runs": Runs,
            "Model": Figures,
            "Profiler": Profiler,
            "Best settings": partial(Best, explore=self._explore),
            "Study": Editor,
        }
        ui.page_title(f"{bench.folder.resolve().name} · Sondage")
        ui.colors(primary=BLUE, positive=GREEN, negative=RED, warning=AMBER)
        ui.add_head_html(report.style())
        ui.add_head_html(
            f"<style>{files(__package__).joinpath('page.css').read_text(encoding='utf-8')}</style>"
        )
        ui.on_exception(lambda error: self._announce(problem=_explain(error)))
        self._header()
        with box("content") as self._main:
            self._problem = Notice()
            with box("announcement") as self._announcement:
                self._notice = Notice()
                icon_button("close", "Dismiss", self._announce)
        self._announce()
        bench.listeners.add(self.refresh)
        ui.context.client.on_delete(lambda: bench.listeners.discard(self.refresh))
        self.refresh()

    def _header(self) -> None:
        with box("bar", "header"), box("inner"):
            with box("title"):
                text("Sondage", "brand", "span")
                text(self._bench.folder.resolve().name, tag="b")
            with ui.tabs().props("no-caps dense align=left") as self._tabs:
                for name in self._makers:
                    ui.tab(name)
            self._tabs.value = "Measure"
            self._tabs.on_value_change(self.refresh)
            with box("line push tools"):
                with box("line fitting").props("role=status") as self._fitting:
                    ui.spinner(size="16px")
                    text("Fitting…", "quiet")
                with ui.dropdown_button("Download", auto_close=True).props("no-caps outline") as self._menu:
                    for words, (name, make) in DOWNLOADS.items():
                        ui.item(words, on_click=partial(self._download, name, make))

    def refresh(self) -> None:
        seen = self._bench.seen
        shown = "Start" if seen.empty else "Study" if seen.problem else str(self._tabs.value)
        if seen.problem:
            self._tabs.value = "Study"
        if isinstance(start := self._views.get("Start"), Start) and seen.snapshot and start.table.remarks:
            self._announce(remarks=start.table.remarks)
            start.table.remarks = []
        self._problem.show(problem=seen.problem and f"The study cannot be used as it stands. {seen.problem}")
        self._tabs.set_visibility(bool(seen.snapshot))
        self._menu.set_visibility(bool(seen.snapshot))
        self._fitting.set_visibility(bool(seen.snapshot) and self._bench.fitting)
        view = self._view(shown)
        for each in self._views.values():
            each.root.set_visibility(each is view)
        view.refresh()

    def _view(self, name: str) -> View:
        if name not in self._views:
            with self._main:
                self._views[name] = self._makers.get(name, Start)(self._bench)
        return self._views[name]

    def _explore(self, settings: Mapping[str, Any]) -> None:
        assert isinstance(profiler := self._view("Profiler"), Profiler)
        profiler.go_to(settings)
        self._tabs.value = "Profiler"

    def _announce(self, *, problem: str = "", remarks: list[str] | None = None) -> None:
        self._notice.show(problem=problem, remarks=remarks or ())
        self._announcement.set_visibility(bool(problem or remarks))

    async def _download(self, name: str, make: Callable[[Study], bytes | None]) -> None:
        self._menu.props["loading"] = True
        try:
            content, remarks = await aside(noted, make, self._bench.study)
            ui.download.content(content or b"", name)
            self._announce(remarks=remarks)
        except SondageError as error:
            self._announce(problem=str(error))
        finally:
            self._menu.props["loading"] = False


def _explain(error: Exception) -> str:
    if isinstance(error, SondageError):
        return str(error)
    return f"Something went wrong ({error!r}). The terminal has the details."
