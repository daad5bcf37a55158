"""A study as its runner sees it: `runner.desk.Desk`, on the ledger and the models."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sondage.axes import Array
from sondage.errors import SondageError
from sondage.runner.desk import Ended, Moment, View
from sondage.runner.jobs import Job, Outcome
from sondage.study import planning
from sondage.study.carry import carried
from sondage.study.definition import RESERVED, SUFFIXES, Definition
from sondage.study.edits import Edits
from sondage.study.fitted import Fitted
from sondage.study.ledger import Ledger, Snapshot, log
from sondage.study.modelling import Models
from sondage.study.runs import Change, Run
from sondage.study.verdict import judge

RUNS = "runs"  # the folder of the runs' folders
CONTROLS = 3
REASON = "the runner"
_TAKEN = "planned", "running", "done", "failed"
_FAILURE = re.compile(r"(^|; )Failed: .*", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Proposal:
    """A run that is chosen but not in the study, so that a better fit can replace it without a trace."""

    x: Array
    seen: Snapshot
    models: Mapping[str, Fitted]


class StudyDesk:
    def __init__(self, ledger: Ledger, models: Models) -> None:
        self._ledger, self._models = ledger, models
        self._first = self._now = ledger.read()
        self._versions: dict[int, int] = {}  # of the definition under which each of our runs started

    def look(self) -> Moment:
        self._now = now = self._ledger.read()
        if _terms(now.definition) != _terms(self._first.definition):
            raise SondageError(
                "A name or a unit changed in study.toml. Check that the simulator agrees, and start again."
            )
        ended = [run for run in now.runs if run.state in ("done", "failed")]
        done = sum(run.state == "done" for run in ended)
        key = now.scope.outline, now.scope.candidates, ended
        lacking = planning.first_design(now) - len(now.usable(*_TAKEN))
        return Moment(done, len(ended) - done, max(lacking, 0), key, now)

    def judge(self, moment: Moment) -> View:
        try:
            status = judge(moment.state, self._models)
        except (ArithmeticError, np.linalg.LinAlgError, MemoryError) as error:  # not worth a night's runs
            log.warning("A fit failed (%r), so the next runs just fill the region.", error)
            return View(moment, False, None, {})
        return View(moment, status.verdict == "stop", status, self._models.available(moment.state))

    def waiting(self) -> list[int | Proposal]:
        """Runs that are planned later are somebody else's to make."""
        return [run.number for run in self._ledger.read().runs if run.pending]

    def choose(self, view: View, now: Moment, queued: Sequence[int | Proposal], n: int) -> list[Proposal]:
        seen, latest = view.moment.state, now.state
        known = {run.number for run in seen.usable("done", "failed")}
        unknown = [run for run in latest.usable(*_TAKEN) if run.number not in known]
        ahead = [each.x for each in queued if isinstance(each, Proposal)]
        if not _alike(seen, latest):
            return []
        rng = np.random.default_rng([seen.definition.seed, len(latest.runs) + len(ahead)])
        pending = np.vstack([seen.scope.matrix([run.settings for run in unknown]), *ahead])
        told = replace(planning.situation(seen, view.models.values(), rng), pending=pending)
        return [Proposal(x, latest, view.models) for x in planning.pick(seen, view.models, told, n)[0]]

    def start(self, proposals: Sequence[int | Proposal]) -> list[Job]:
        def decide(now: Snapshot) -> Change:
            if now.scope.outline != self._now.scope.outline:
                return Change()
            now, added = replace(now, scope=self._now.scope), list[Run]()
            for each in proposals:
                if isinstance(each, Proposal) and _alike(each.seen, now):
                    before = replace(now, runs=(*now.runs, *added))
                    (run,) = planning.planned_runs(before, each.models, each.x[None], now.definition.strategy)
                    twin = run.replicate_of or 0
                    if not len(each.seen.runs) < twin <= len(now.runs) or twin in self._versions:
                        added.append(replace(run, number=len(before.runs) + 1, waiting="running"))
            planned = [run for run in now.runs if run.pending and run.number in proposals]
            return Change(tuple(added), tuple(replace(run, waiting="running") for run in planned))

        change = self._ledger.change(decide, REASON, unedited=bool(self._now.runs))
        runs = change.updated + change.added
        self._versions |= {run.number: run.version for run in runs}
        return [self._job(run) for run in runs]

    def finish(self, ended: Sequence[Ended]) -> None:
        """Needs no study.toml, so that a slip in an edit to it loses no result."""

        def decide(now: Snapshot) -> Change:
            runs = [(now.runs[job.number - 1], self._answer(now, job, outcome)) for job, outcome in ended]
            return Change(
                updated=tuple(_completed(run, answer) for run, answer in runs if not run.finished),
                remarks=tuple(
                    f"Run {run.number} was recorded meanwhile, and that stands. "
                    f"The simulator gave {answer.results}."
                    for run, answer in runs
                    if run.finished and answer.results and answer.results != run.results
                ),
            )

        for remark in self._ledger.change(decide, REASON, unedited=True).remarks:
            log.warning(remark)

    def release(self, failures: Sequence[int], reason: str) -> None:
        def decide(now: Snapshot) -> Change:
            again = [
                r for r in now.runs if r.state == "running" or (r.state == "failed" and r.number in failures)
            ]
            cleared = (replace(r, failed=frozenset(), note=_FAILURE.sub("", r.note)) for r in again)
            return Change(updated=tuple(replace(run, waiting="planned") for run in cleared))

        self._ledger.change(decide, reason, unedited=True)

    def proven(self) -> list[Job]:
        done = self._now.usable("done")
        if not done:
            return []
        inside = self._now.definition.space().contains(self._now.settings("done"))
        runs = [run for run, good in zip(done, inside, strict=True) if good][-CONTROLS:]
        return [self._job(run, "-check") for run in runs]

    def _job(self, run: Run, suffix: str = "") -> Job:
        scope = self._now.scope
        columns = scope.box.decode(scope.matrix([run.settings]))
        folder: Path | None = self._ledger.folder and self._ledger.folder / RUNS / f"{run.number:04}{suffix}"
        settings = {name: column.tolist()[0] for name, column in columns.items()}
        return Job(run.number, settings, tuple(scope.definition.responses), folder)

    def _answer(self, now: Snapshot, job: Job, outcome: Outcome) -> Run:
        """The outcome in today's names and units, which may not be those that its run started under."""
        taken = (
            *RESERVED,
            "excluded",
            *(name + end for name in (*job.settings, *job.responses) for end in SUFFIXES),
        )
        answer = Run(
            results=outcome.results,
            failed=frozenset(job.responses) - outcome.results.keys(),
            sd=outcome.sd,
            extras={name: value for name, value in outcome.extras.items() if name not in taken},
            note=f"Failed: {outcome.reason}" if outcome.reason else "",
            version=self._versions[job.number],
        )
        if answer.version == now.version:
            return answer
        versions = [Definition.from_json(version.outline) for version in self._ledger.store.read().versions]
        (today,) = carried(Edits(versions), [answer])
        if len(today.results) < len(answer.results):
            log.warning(
                "Run %d gave %s, but study.toml no longer has a place for it all.", job.number, answer.results
            )
        return today


def _completed(run: Run, answer: Run) -> Run:
    return replace(
        run,
        results=answer.results,
        failed=answer.failed,
        sd={**run.sd, **answer.sd},
        extras={**answer.extras, **run.extras},
        note="; ".join(filter(None, (run.note, answer.note))),
        waiting="planned",
    )


def _alike(a: Snapshot, b: Snapshot) -> bool:
    return (a.scope.outline, a.scope.candidates) == (b.scope.outline, b.scope.candidates)


def _terms(definition: Definition) -> list[dict[str, str | None]]:
    """What the study and the simulator must agree on."""
    parts = definition.factors, definition.responses
    return [{name: quantity.unit for name, quantity in part.items()} for part in parts]
