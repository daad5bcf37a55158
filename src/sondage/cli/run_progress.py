"""A runner's progress: a line for each run, under a live summary on a terminal and with one in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from sondage.cli import terminal
from sondage.runner.desk import Ended
from sondage.runner.loop import Progress

ENDINGS = {
    "stop": "Stopped, since the target is reached.",
    "budget": "The budget of {:,} runs is spent. To go on, run again with a larger one.",
}


@contextmanager
def watching() -> Iterator[Callable[[Progress], None]]:
    with terminal.working(steps=False) as headline:
        waiting = False

        def watch(progress: Progress) -> None:
            nonlocal waiting
            summary = _summary(progress)
            for ended in progress.stored:
                line = f"{time.strftime('%H:%M:%S')} {_run(ended)}"
                terminal.say(
                    line if headline else f"{line} [{summary}]", terminal.DOUBT * bool(ended[1].reason)
                )
            if not progress.workers and not waiting:
                terminal.say("Waiting for the cluster's workers.", terminal.DOUBT)
            waiting = not progress.workers
            if headline:
                headline(summary)
            if progress.ending in ENDINGS:
                terminal.say(ENDINGS[progress.ending].format(progress.budget))

        yield watch


def _run(ended: Ended) -> str:
    job, outcome = ended
    took = f"{outcome.seconds:.1f} s" if outcome.seconds < 60 else timedelta(seconds=round(outcome.seconds))
    values = ", ".join(f"{name} = {value:.6g}" for name, value in outcome.results.items())
    said = "; ".join(filter(None, (values, outcome.reason)))
    return f"Run {job.number} {'failed' if outcome.fault else 'done'} in {took}: {said}"


def _summary(progress: Progress) -> str:
    parts = [
        f"{progress.done} done, {progress.failed} failed, {progress.running} running of {progress.budget}"
    ]
    if status := progress.status:
        for name, each in status.responses.items():
            if each.rmse is not None and each.verdict != "too-few":
                parts.append(f"{name} error {each.amount(each.rmse)}")
        parts.append(status.verdict)
    return "; ".join(parts)
