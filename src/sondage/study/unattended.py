"""Setting a runner to work on a study."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from sondage import limits
from sondage.errors import SondageError
from sondage.runner.command import Command
from sondage.runner.jobs import Setting
from sondage.runner.loop import Loop, Progress
from sondage.runner.streak import PATIENCE
from sondage.runner.workers import Simulator, Workers, cluster
from sondage.space import Categorical
from sondage.space.values import is_number
from sondage.study.definition import Definition
from sondage.study.desk import StudyDesk
from sondage.study.ledger import Ledger, log
from sondage.study.modelling import Models
from sondage.study.planning import SETTLED, has_untried, situation
from sondage.study.status import Status
from sondage.study.verdict import judge


def run(
    ledger: Ledger,
    models: Models,
    simulator: Simulator | str,
    budget: int,
    executor: Any,
    workers: int | None,
    patience: int | None,
    retry_failed: bool,
    progress: Callable[[Progress], object] | None,
) -> Status:
    budget = _count("The budget", budget, limits.BUDGET)
    workers = None if workers is None else _count("The number of workers", workers, limits.WORKERS)
    patience = PATIENCE if patience is None else _count("The patience", patience, limits.BUDGET)
    now = ledger.read()
    assert now.scope.space  # an empty region is refused before anything is written
    simulator = Command(simulator) if isinstance(simulator, str) else simulator
    if isinstance(simulator, Command):
        varied = [name for name, factor in now.definition.factors.items() if factor.scale.count > 1]
        for remark in simulator.check(_examples(now.definition), varied):
            log.warning(remark)
    elif not callable(simulator):
        raise SondageError(f"The simulator must be a function or a command, not {simulator!r}.")
    with ledger.claim.holding(), ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(cluster(executor))
        team, desk = Workers(simulator, executor, workers), StudyDesk(ledger, models)
        if now.runs:
            again = [run.number for run in now.usable("failed")] if retry_failed else []
            desk.release(again, "queued again")
        last = Loop(desk, team, budget, patience, progress or (lambda _: None)).run()
    if last.ending == "exhausted":
        now = ledger.read()
        if now.definition.strategy == "qbc" and has_untried(situation(now)):
            log.warning(SETTLED)
        else:
            log.warning("There is nothing left to run: every setting is measured, pending or likely to fail.")
    return last.status or judge(ledger.read(), models)


def _count(what: str, value: Any, most: int) -> int:
    if not (is_number(value) and 1 <= value <= most and value == int(value)):
        raise SondageError(f"{what} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


def _examples(definition: Definition) -> list[dict[str, Setting]]:
    """Settings that show every level, and each number in the type that the simulator will get."""
    options: dict[str, Any] = {}
    for name, factor in definition.factors.items():
        if isinstance(factor, Categorical) and not factor.numeric:
            options[name] = factor.levels
        else:
            options[name] = [(int if factor.integer else float)(factor.low)]
    rows = range(max(map(len, options.values())))
    return [{name: values[k % len(values)] for name, values in options.items()} for k in rows]
