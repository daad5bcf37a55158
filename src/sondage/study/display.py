"""A study and its status as HTML, for notebooks and for the report."""

from datetime import date

import sondage
from sondage import limits
from sondage.insight import report
from sondage.insight.chart import Chart
from sondage.insight.markup import Html, join, table, tag
from sondage.insight.subject import Subject
from sondage.space import Categorical, Factor
from sondage.study import frames
from sondage.study.definition import Definition
from sondage.study.ledger import Snapshot, log
from sondage.study.runs import by_state, tally
from sondage.study.status import Status
from sondage.tables.cells import show
from sondage.tables.read import frame_cells

WORDS = {
    "too-few": "Too few runs",
    "continue": "Continue",
    "noise-limited": "Limited by noise",
    "stop": "Stop",
}
LEVELS = 24  # of a factor that are listed


def status_display(status: Status) -> str:
    return tag("div.sondage", report.style(), _verdict(status), *_formulas(status).values())


def study_display(snapshot: Snapshot, place: str) -> str:
    """Nothing is fitted for it, so that looking at a study is always quick."""
    heading = tag("p", tag("b", "Study"), f" in {place}. Runs: {tally(by_state(snapshot.runs))}.")
    return tag("div.sondage", report.style(), heading, _definition(snapshot.definition))


def report_page(snapshot: Snapshot, subject: Subject, status: Status, title: str | None) -> str:
    sections: list[tuple[str, list[Chart | Html]]] = []
    formulas = _formulas(status)
    for name, surface in subject.surfaces.items():
        log.info("Drawing %s", name)
        parts: list[Chart | Html] = [formulas[name]] if name in formulas else []
        parts += [*report.charts(subject, surface, status.responses[name]), report.doubtful(subject, surface)]
        sections.append((subject.label(name), parts))
    region: list[Chart | Html] = [
        _definition(snapshot.definition),
        *([] if subject.surfaces else report.plan_charts(subject)),
    ]
    sections += [("The study", region), ("The runs", [_runs(snapshot, subject, status)])]
    byline = f"Report of {date.today().isoformat()}, by Sondage {sondage.__version__}"
    title = title or f"Study of {', '.join(snapshot.definition.responses)}"
    return report.page(title, byline, _verdict(status), sections)


def _verdict(status: Status) -> Html:
    lines = tag("p.word", WORDS[status.verdict]), tag("p.summary", status.summary), tag("p", status.advice)
    rows = status.figures()
    return join(
        [
            tag(f"div.verdict.{status.verdict}", *lines),
            table(list(rows[0]), [list(row.values()) for row in rows]) if rows else None,
            tag("p.quiet", f"Runs: {status.tally}."),
            *(tag("p.remark", remark) for remark in status.remarks),
        ]
    )


def _formulas(status: Status) -> dict[str, Html]:
    return {
        name: tag("pre", f"{name} = {each.formula}")
        for name, each in status.responses.items()
        if each.formula
    }


def _definition(definition: Definition) -> Html:
    factors = [
        (name, _extent(f), f.unit, "" if f.sd is None else f"{f.sd}, in the {f.error}")
        for name, f in definition.factors.items()
    ]
    responses = [(name, r.unit, r.sd, r.target, r.model) for name, r in definition.responses.items()]
    return join(
        [
            table(("factor", "values", "unit", "noise (sd)"), factors),
            table(("response", "unit", "noise (sd)", "target", "model"), responses),
            *(tag("p", "Constraint: ", tag("code", text)) for text in definition.constraints),
            tag("p", f"Runs are chosen among the rows of {definition.candidates}.")
            if definition.candidates
            else None,
        ]
    )


def _extent(factor: Factor) -> str:
    if isinstance(factor, Categorical):
        more = len(factor.levels) - LEVELS
        return ", ".join(map(str, factor.levels[:LEVELS])) + f" and {more:,} more" * (more > 0)
    steps = f", in steps of {factor.step}" if factor.step else ""
    return f"{factor.low:.10g} to {factor.high:.10g}{steps}{', on a log scale' * factor.log}"


def _runs(snapshot: Snapshot, subject: Subject, status: Status) -> Html:
    runs = snapshot.runs[-limits.REPORT_ROWS :]
    if not runs:
        return tag("p.quiet", "None yet. `sondage suggest` plans the first.")
    frame = frames.runs_frame(snapshot.definition, runs, words=True, details=False)
    doubtful = {number for each in status.responses.values() for number in each.outliers}
    frame["state"] = [run.state + ", doubtful" * (run.number in doubtful) for run in runs]
    kinds = [
        "aside" if run.excluded is not None or run.state == "cancelled"
        else "doubtful" if run.number in doubtful
        else "pending" if run.pending
        else run.state
        for run in runs
    ]  # fmt: skip
    columns = [
        [f"{cell:.8g}" if isinstance(cell, float) else show(cell) for cell in frame_cells(values)]
        for _, values in frame.items()
    ]
    cut = f"These are the last {len(runs):,} of {len(snapshot.runs):,}. `sondage runs` lists them all."
    listing = table([subject.label(name) for name in frame.columns], zip(*columns, strict=True), kinds)
    return join([tag("p.quiet", cut) if len(runs) < len(snapshot.runs) else None, listing])
