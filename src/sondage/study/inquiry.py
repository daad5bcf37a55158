"""The methods of `Study` that question its models. What they need is imported when they are called."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sondage.errors import SondageError
from sondage.study.frames import remarked
from sondage.study.intake import read_for
from sondage.study.ledger import Ledger, Snapshot
from sondage.study.modelling import Models
from sondage.study.status import Status
from sondage.study.verdict import judge
from sondage.tables import Source, check_writable, write_file
from sondage.threads import one_thread

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from sondage.insight.chart import Chart
    from sondage.insight.subject import Subject

Names = str | Iterable[str]
Settings = Mapping[str, Any] | None


class Inquiry(ABC):
    _ledger: Ledger
    _models: Models
    _subject: "tuple[Snapshot, Subject] | None" = None

    @abstractmethod
    def plan(self, table: Source, note: str = "") -> pd.DataFrame: ...

    def subject(self) -> "Subject":
        """The study as it stands, with its models, for the functions of `sondage.insight`."""
        return self._subject_at(self._ledger.read())

    def _subject_at(self, snapshot: Snapshot) -> "Subject":
        from sondage.study.questions import subject_of

        if (latest := self._subject) is None or latest[0] is not snapshot:
            latest = self._subject = snapshot, subject_of(snapshot, self._models)
        return latest[1]

    def _status_at(self, snapshot: Snapshot) -> Status:
        return judge(snapshot, self._models)

    def _doubts(self, responses: Iterable[str]) -> list[str]:
        """Why an answer from these responses' models may be far off."""
        status, doubts = self._status_at(self._ledger.read()), []
        for name, each in status.responses.items():
            if name in responses and each.verdict == "too-few" and not each.formula:
                doubts.append(f"The model of {name} cannot be judged yet, so take this as a guess.")
            elif name in responses:
                doubts += [f"{factor} is untested: {why}." for factor, why in each.untested.items()]
        return list(dict.fromkeys(doubts))

    def sensitivity(self, response: str | None = None) -> pd.DataFrame:
        """Each factor's share of a response's variance, largest first: first, first_sd, total, total_sd.

        The sd are over the committee. `.attrs["method"]` names the measure, which is Sobol's where the
        factors are independent.
        """
        from sondage.study.questions import sensitivity_frame

        subject = self.subject()
        return remarked(sensitivity_frame(subject, response), self._doubts([subject.surface(response).name]))

    def optimize(
        self,
        *,
        maximize: Names = (),
        minimize: Names = (),
        want: Mapping[str, float] | None = None,
        limits: Names = (),
        hold: Settings = None,
        robust: bool | str = False,
        surely: bool = False,
        points: int = 9,
        confirm: bool = False,
    ) -> pd.DataFrame:
        """The best setting, then each response there with its 95% interval.

        Two responses to maximize or minimize give up to `points` rows along their trade-off. `want` gives
        values to hit, and `hold` factors to keep fixed. `limits` are comparisons such as "impurity <= 2";
        with `surely` they hold for the whole interval. `robust` allows for the declared noise on the factors;
        alone, it seeks the steadiest setting, and may name the response. `confirm` plans the rows as runs.
        """
        from sondage.insight.optimum import Wish
        from sondage.study.questions import names, optimum_frame

        subject = self._subject_at(snapshot := self._ledger.read())
        aims = names(maximize), names(minimize)
        wish = Wish(*aims, dict(want or {}), names(limits), dict(hold or {}), robust, surely, points)
        frame, remarks = optimum_frame(snapshot, subject, wish)
        remarks += self._doubts(subject.surfaces)
        if confirm:
            planned = self.plan(frame[list(subject.space.names)], "confirmation")
            frame.insert(0, "run", planned["run"].to_numpy())
        return remarked(frame, remarks)

    def inverse(
        self,
        readings: float | Sequence[float] | Source,
        sd: float | str | Sequence[float] | None = None,
        *,
        response: str | None = None,
        factor: str | None = None,
        hold: Settings = None,
        sheet: str | None = None,
        decimal: str | None = None,
    ) -> pd.DataFrame:
        """From readings of a response, the true value of the one factor that is not in `hold`.

        `readings` is a number, a list, or a table with the response's column and perhaps NAME_sd, known
        factors and labels. Without an `sd`, each is as noisy as one run. There is a row for each solution,
        indexed by its reading's position; `solutions` counts them, and a reading with none gets a row of NaN.
        """
        from sondage.study.questions import inverse_frame

        snapshot, given = self._ledger.read(), readings
        if isinstance(given, str | bytes | os.PathLike | pd.DataFrame | Mapping):
            given = read_for(snapshot.definition, given, sheet=sheet, decimal=decimal)
        frame, remarks = inverse_frame(self._subject_at(snapshot), given, sd, response, factor, hold)
        return remarked(frame, remarks + self._doubts([frame.columns[0]]))

    @one_thread()
    def charts(
        self, response: str | None = None, *, factors: Sequence[str] | None = None, at: Settings = None
    ) -> "list[Chart]":
        """`figures`, each with its `key`, `title` and `caption`, and as a plain dictionary, `spec`."""
        from sondage.insight import report

        subject = self._subject_at(snapshot := self._ledger.read())
        if not subject.surfaces:
            return report.plan_charts(subject, factors, at)
        surface = subject.surface(response)
        return report.charts(subject, surface, self._status_at(snapshot).responses[surface.name], factors, at)

    def figures(
        self, response: str | None = None, *, factors: Sequence[str] | None = None, at: Settings = None
    ) -> "dict[str, Figure]":
        """The report's Plotly figures for one response, by name.

        `factors` chooses the two of the map, and `at` the setting through which effects and maps are cut.
        """
        return {chart.key: chart.figure for chart in self.charts(response, factors=factors, at=at)}

    @one_thread()
    def report(self, out: str | os.PathLike[str] | None = None, *, title: str | None = None) -> str:
        """The report, as one HTML page that opens offline. With `out`, it is also written to that file."""
        from sondage.study.display import report_page

        path = None if out is None else Path(os.path.expanduser(out))
        if path:
            _check_report_file(path)
        snapshot, folder = self._ledger.read(), self._ledger.folder
        title = title or (folder.resolve().name if folder else None)
        page = Page(report_page(snapshot, self._subject_at(snapshot), self._status_at(snapshot), title))
        if path:
            write_file(path, page.encode())
        return page

    def _repr_html_(self) -> str:
        from sondage.study.display import study_display

        return study_display(self._ledger.read(), str(self._ledger.folder or "memory"))


class Page(str):
    """A page's text, which a prompt or a notebook does not echo: it is megabytes long."""

    def __repr__(self) -> str:
        return f"<HTML report, {len(self) / 1e6:.1f} MB>"


def _check_report_file(path: Path) -> None:
    from sondage.insight.report import SIGNATURE

    check_writable(path, (".html", ".htm"))
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1024)
        if start and SIGNATURE.encode() not in start:
            raise SondageError(f"{path} exists and is not a report of Sondage's. Choose another name.")
