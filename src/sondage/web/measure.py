"""The loop at the bench: plan runs, and enter their results."""

from functools import partial

from nicegui import events, ui

from sondage import limits
from sondage.errors import SondageError
from sondage.study.display import WORDS
from sondage.study.ledger import Snapshot
from sondage.study.planning import usual_batch
from sondage.study.runs import Change, Run, numbered
from sondage.study.sheets import sheet_bytes
from sondage.study.study import Study
from sondage.tables.table import CellError
from sondage.web.bench import Bench, aside
from sondage.web.grid import GRID, MARK, Drafts, Grid, as_table
from sondage.web.parts import Action, Field, FieldError, Notice, View, box, button, card, drop_zone, text
from sondage.web.review import Handed, Review
from sondage.web.runs import RunDialog
from sondage.web.wording import worded
from sondage.words import counted

MISTAKES = 20  # that are pointed out at once


class Measure(View):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._drafts: Drafts = {}
        self._drawn: object = None
        self._usual = ""
        with self.root:
            self._review, self._run = Review(bench), RunDialog(bench)
            with box("top"):
                self._verdict = box("sondage").props("aria-live=polite")
                self._planning()
            self._results()
            self._sheets()

    def _planning(self) -> None:
        with card("Plan runs"):
            line, self._planned = box("line"), Notice()
            with line:
                self._count = Field("How many", notice=self._planned)
                plan = Action("Plan runs", self._plan, self._planned, "main")
                self._count.input.classes("short").props("inputmode=numeric").on(
                    "keydown.enter", plan.press, []
                )

    def _results(self) -> None:
        with card("Enter results"):
            self._about = text("", "quiet")
            self._partial = ui.checkbox(on_change=self.refresh).props("dense")
            self._grid = Grid(editable=True)
            self._notice = Notice()
            with box("line"):
                self._submit = Action("Review and record", self._check, self._notice, "main")
                self._unsaved = text("", "unsaved")
                button("Add a run of your own", lambda: self._grid.run_method("add"), "quiet", "add")
                self._cancel = button("Cancel all planned runs", self._ask_to_cancel, "quiet").classes("push")
        self._grid.on("drafts", self._typed).on("submit", self._submit.press).on("table", self._pasted)
        self._grid.on("open", lambda event: self._run.open(int(event.args)))

    def _sheets(self) -> None:
        with card(
            "Or work in a spreadsheet", "Fill in the sheet and upload it. Earlier data comes in the same way."
        ):
            line, self._filed = box("line"), Notice()
            with line:
                self._downloads = [
                    Action(words, partial(self._download, suffix), self._filed, kind, icon).button
                    for words, suffix, kind, icon in (
                        ("Download the sheet", ".xlsx", "", "download"),
                        ("as CSV", ".csv", "quiet", ""),
                    )
                ]
                drop_zone("Upload results", self._uploaded, self._filed)

    async def draw(self) -> None:
        self._show_verdict()
        if (now := self.bench.seen.snapshot) is None:
            return
        if self._count.text == self._usual:
            self._count.input.value = self._usual = str(usual_batch(now))
        typed = sum(map(bool, self._drafts.values()))
        self._submit.button.set_enabled(bool(typed))
        self._unsaved.set_text(f"{counted(typed, 'run')} not recorded yet" * bool(typed))
        if (drawn := (now, list(self._drafts), self._partial.value)) != self._drawn:
            self._drawn = drawn
            self._show_runs(now)

    def _show_verdict(self) -> None:
        status = self.bench.judged.status
        stale = " stale" * self.bench.fitting
        with self._verdict.clear(), box(f"verdict {status.verdict if status else 'too-few'}{stale}"):
            if status:
                text(WORDS[status.verdict] if any(status.runs.values()) else "Ready", "word")
                text(status.summary, "summary")
                text(status.advice)
                for remark in status.remarks[:2]:
                    text(remark, "remark")
            else:
                text(self.bench.judged.problem or "Reading the results…", "summary")

    def _show_runs(self, now: Snapshot) -> None:
        def lacks(run: Run) -> bool:
            return len(run.results) + len(run.failed) < len(now.definition.responses)

        pending = [run for run in now.runs if run.pending]
        partly = [run for run in now.usable("done", "failed") if lacks(run)]
        waiting = (pending + partly * self._partial.value)[: limits.GRID_ROWS]
        wanted = {str(run.number) for run in waiting} | self._drafts.keys()
        self._grid.show(now.definition, [run for run in now.runs if str(run.number) in wanted])
        self._partial.set_text(f"Also show {counted(len(partly), 'run')} with a result missing")
        self._partial.set_visibility(bool(partly))
        self._cancel.set_visibility(any(run.state == "planned" for run in pending))
        for download in self._downloads:
            download.set_enabled(bool(pending))
        about = (
            "Type each result, or “failed”, or paste from Excel. If you used another setting, type over it."
        )
        if running := [run.number for run in pending if run.state == "running"]:
            about = f"A runner is at work on {numbered(running)}. {about}"
        if len(pending + partly * self._partial.value) > len(waiting):
            about += f" These are the first {len(waiting):,}; the sheet holds every planned run."
        self._about.set_text(about if wanted else "No run is waiting for a result. Plan some above.")

    def _typed(self, event: events.GenericEventArguments) -> None:
        if any(draft != self._drafts.get(key) for key, draft in event.args.items()):
            self._notice.show()  # or "Recorded" would stand under values that are not
        self._drafts = event.args
        self.refresh()

    async def _plan(self) -> None:
        count = self._count.number(required=True)
        self._planned.show()
        try:
            plan = await self.bench.change(lambda study: study.suggest(count))  # type: ignore[arg-type]
        except SondageError as error:
            raise FieldError(self._count, str(error)) from None
        self._notice.show()
        self._filed.show()
        self._planned.show(
            good=f"Planned {numbered(plan['run'])}." * bool(len(plan)), remarks=plan.attrs["remarks"]
        )
        if len(plan):
            await self.draw()
            self._grid.run_method("start", str(plan["run"].iloc[0]))

    async def _check(self) -> None:
        self._notice.show()
        self._planned.show()
        if not (drafts := {key: draft for key, draft in self._drafts.items() if draft}):
            return
        mistakes = await aside(_mistakes, self.bench.study, drafts)
        self._grid.run_method("blame", mistakes)
        if mistakes:
            raise SondageError("Nothing was recorded. Mend what is marked in red, and try again.")

        def recorded(change: Change) -> None:
            # A new row stays unless it was taken, which one without a result is not.
            results = {MARK + name for name in definition.responses if change}
            self._grid.run_method("forget", [k for k in drafts if k.isdigit() or results & drafts[k].keys()])
            self._recorded(self._notice, change)

        definition = await aside(lambda: self.bench.study.definition)
        await self._review.open(Handed(as_table(definition, drafts), GRID), recorded)

    async def _pasted(self, event: events.GenericEventArguments) -> None:
        handed = Handed(str(event.args).encode(errors="replace"), "The pasted table")
        await self._review.open(handed, partial(self._recorded, self._notice))

    async def _uploaded(self, content: bytes, name: str) -> None:
        await self._review.open(Handed(content, name), partial(self._recorded, self._filed))

    def _recorded(self, notice: Notice, change: Change) -> None:
        self._planned.show()
        notice.show(good=change.summary)

    async def _download(self, suffix: str) -> None:
        def sheet(study: Study) -> tuple[bytes, str]:
            now, frame = study.snapshot(), study.sheet()
            if frame.empty:
                raise SondageError("No run is pending. Plan some first.")
            name = f"runs-{frame['run'].min()}-{frame['run'].max()}{suffix}"
            return sheet_bytes(frame, suffix, now.definition, now.identifier, fill_in=True), name

        ui.download.content(*await aside(sheet, self.bench.study))

    def _ask_to_cancel(self) -> None:
        now = self.bench.seen.snapshot
        numbers = [run.number for run in now.runs if run.state == "planned"] if now else []

        async def cancel() -> None:
            await self.bench.change(lambda study: study.cancel(numbers))
            dialog.close()
            self._planned.show()
            self._notice.show(good=f"Cancelled {numbered(numbers)}.")

        with self.root, ui.dialog(value=True) as dialog, box("card dialog"):
            text(f"Cancel {numbered(numbers)}?", tag="h2")
            text("You can then plan others in their place. A result that still comes in is accepted.")
            notice = Notice()
            with box("line end"):
                button("Keep them", dialog.close, "quiet").props("autofocus")
                Action("Cancel them", cancel, notice, "main")
        dialog.on("hide", dialog.delete)


def _mistakes(study: Study, drafts: Drafts) -> dict[str, dict[str, str]]:
    """The cells that need mending. What a choice can settle is left to the review, which offers it."""
    found: dict[str, dict[str, str]] = {}
    while (rest := {key: row for key, row in drafts.items() if key not in found}) and len(found) < MISTAKES:
        handed = Handed(as_table(study.definition, rest), GRID, {"amend": True, "as_used": True})
        try:
            handed.record(study, preview=True)
        except CellError as error:
            if not handed.remedies(error.problem):
                problem = worded(f"{error.header}: {error.problem}")
                found[list(rest)[error.position]] = {"column": f"{MARK}{error.header}", "problem": problem}
                continue
        except SondageError:
            pass
        break
    return found
