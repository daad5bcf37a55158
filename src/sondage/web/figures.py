"""The verdict and the report's figures."""

from nicegui import ui

from sondage.errors import SondageError
from sondage.insight.chart import Chart
from sondage.insight.report import doubtful
from sondage.insight.subject import Subject
from sondage.web.bench import Bench, aside
from sondage.web.parts import Notice, Plot, View, box, card, markup, plot_text, select, text

AUTOMATIC = -1


class Figure:
    def __init__(self, chart: Chart) -> None:
        with box("narrow" * chart.narrow, "figure") as self.root:
            self._title, self._plot, self._caption = text("", tag="h3"), Plot(), text("", tag="figcaption")

    def show(self, chart: Chart, figure: str) -> None:
        self._title.set_text(chart.title)
        self._caption.set_text(chart.caption)
        self._plot.style(f"height: {chart.spec['layout']['height']}px").show(figure, chart.title)


class Figures(View):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._drawn: object = None
        self._figures: dict[str, Figure] = {}
        with self.root:
            with card():
                self._verdict, self._notice = markup(), Notice()
            with card() as self._card:
                with box("line"):
                    self._response = select("Response", [], None, self.refresh).classes("medium")
                    self._spinner = ui.spinner(size="24px")
                self._charts = box("figures")
                with box("line"):
                    self._pair = [select(words, [], None, self.refresh) for words in ("Map across", "Map up")]
                self._maps, self._doubtful = box("figures"), markup()

    async def draw(self) -> None:
        judged = self.bench.judged
        self._verdict.set_content(judged.status._repr_html_() if judged.status else "")
        self._verdict.classes(**{"add" if self.bench.fitting else "remove": "stale"})
        if (subject := judged.subject) is None:
            self._card.set_visibility(False)
            self._notice.show(problem=judged.problem, remarks=["Fitting…"] * self.bench.fitting)
            return
        response, pair = self._choices(subject)
        if self._drawn == (judged, response, pair) or (self.bench.fitting and self._drawn):
            return
        self._drawn = judged, response, pair
        self._spinner.set_visibility(True)
        self._card.set_visibility(bool(subject.surfaces or self._figures))
        self._notice.show(
            remarks=["Figures of the model come with the first results."] * (not subject.surfaces)
        )

        def work_out() -> list[tuple[Chart, str]]:
            return [
                (chart, plot_text(chart.spec)) for chart in self.bench.study.charts(response, factors=pair)
            ]

        try:
            self._show(await aside(work_out))
        except SondageError as error:
            self._notice.show(problem=str(error))
        self._doubtful.set_content(doubtful(subject, subject.surface(response)) if response else "")
        self._spinner.set_visibility(False)

    def _choices(self, subject: Subject) -> tuple[str | None, list[str] | None]:
        names, varied = list(subject.surfaces), {j: subject.space.names[j] for j in subject.varied}
        chosen = self._response.value
        self._response.set_options(names, value=chosen if chosen in names else next(iter(names), None))
        self._response.set_visibility(len(names) > 1)
        for each in self._pair:
            value = each.value if each.value in varied else AUTOMATIC
            each.classes("medium").set_options({AUTOMATIC: "automatic", **varied}, value=value)
            each.set_visibility(len(varied) > 2)
        across, up = (varied.get(each.value) for each in self._pair)
        others = [name for name in varied.values() if name != (across or up)]
        if not (across or up) or not others:
            return self._response.value, None
        return self._response.value, [across or others[0], up if up and up != across else others[0]]

    def _show(self, charts: list[tuple[Chart, str]]) -> None:
        """Figures are redrawn where they stand, so that the page does not jump under its reader."""
        if [chart.key for chart, _ in charts] != list(self._figures):
            keys = [chart.key for chart, _ in charts]
            for key in self._figures.keys() - set(keys):
                self._figures[key].root.delete()
            self._figures = {chart.key: self._figures.get(chart.key) or Figure(chart) for chart, _ in charts}
            for key, each in self._figures.items():
                each.root.move(self._maps if key.startswith("map") else self._charts)
        for chart, figure in charts:
            self._figures[chart.key].show(chart, figure)
        self._card.set_visibility(bool(charts))
