"""The command that runs a study unattended."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from sondage.cli.options import HERE, Folder


def run(
    folder: Folder = HERE,
    *,
    command: Annotated[
        str,
        Option(
            metavar="CMD",
            help="The simulator. {name} stands for a factor's value. Its last line of output is a number, "
            "or a JSON object of responses.",
        ),
    ],
    budget: Annotated[int, Option(metavar="N", help="The study's total of done and failed runs.")],
    workers: Annotated[
        int | None, Option(metavar="K", help="Runs at once. By default 1, or all that a cluster takes.")
    ] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="End a run that takes longer.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler, or its scheduler file.")
    ] = None,
    template: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An input deck to fill in for each run.")
    ] = None,
    copy: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A file or folder to put in each run's folder.")
    ] = None,
    patience: Annotated[
        int | None,
        Option(metavar="N", help="Failures in a row that put the simulator in doubt. By default 6."),
    ] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Queue the failed runs again.")] = False,
) -> None:
    """Run a simulator until the target or the budget is reached."""
    from sondage import Command, Study
    from sondage.cli import terminal, views
    from sondage.cli.run_progress import watching

    simulator = Command(command, templates=template or (), copy=copy or (), timeout=timeout)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a batch system ends a job
    try:
        with watching() as watcher:
            study = Study.open(folder)
            status = study.run(
                simulator,
                budget,
                scheduler,
                workers=workers,
                patience=patience,
                retry_failed=retry_failed,
                progress=watcher,
            )
    except KeyboardInterrupt:
        terminal.say(
            "Interrupted. Every finished run is stored, and the same command resumes.", terminal.DOUBT
        )
        raise Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
    views.show_status(study, status, folder)
