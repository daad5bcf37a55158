"""The commands for second thoughts."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sondage.cli.options import HERE, RUNS, Folder, Out, Reason, assignments, opened, run_numbers
from sondage.errors import SondageError

if TYPE_CHECKING:
    from sondage.study.runs import Change


def cancel(
    folder: Folder = HERE,
    runs: Annotated[list[str] | None, RUNS] = None,
    everything: Annotated[bool, Option("--all", help="Every pending run.")] = False,
    reason: Reason = "",
) -> None:
    """Give up planned runs."""
    if bool(runs) == everything:
        raise SondageError("Give the study's folder, then either the runs to cancel or --all.")
    with opened(folder) as study:
        change = study.cancel(run_numbers(runs) if runs else None, reason)
    _report(change, "Cancelled", "no such run is pending")


def fail(folder: Folder, runs: Annotated[list[str], RUNS], reason: Reason = "") -> None:
    """Mark runs as failed, so that the study keeps away."""
    with opened(folder) as study:
        change = study.fail(run_numbers(runs), reason)
    _report(change, "Marked as failed:", "they had failed already")


def amend(
    folder: Folder,
    run: Annotated[int, Argument(metavar="RUN", help="The run's number.")],
    values: Annotated[
        list[str],
        Argument(
            metavar="NAME=VALUE...", help="A result, a setting, NAME_sd or note. NAME= withdraws a value."
        ),
    ],
    reason: Reason = "",
) -> None:
    """Correct a run's values. The history keeps the old ones."""
    with opened(folder) as study:
        change = study.amend(run, assignments(values, "yield=4.1"), reason)
    _report(change, "Amended", "it has those values already")


def exclude(folder: Folder, runs: Annotated[list[str], RUNS], reason: Reason) -> None:
    """Keep runs out of the model, for a reason."""
    with opened(folder) as study:
        change = study.exclude(run_numbers(runs), reason)
    _report(change, "Excluded", "they are excluded already")


def include(folder: Folder, runs: Annotated[list[str], RUNS], reason: Reason = "") -> None:
    """Let excluded runs back into the model."""
    with opened(folder) as study:
        change = study.include(run_numbers(runs), reason)
    _report(change, "Included", "they are not excluded")


def history(
    folder: Folder = HERE,
    runs: Annotated[list[str] | None, RUNS] = None,
    out: Out = None,
    definition: Annotated[
        bool, Option("--definition", help="Print the study.toml last stored instead.")
    ] = False,
) -> None:
    """List every change to the runs."""
    from sondage.cli import terminal

    if definition:
        from sondage.study.folder import STORE
        from sondage.study.store import Store

        if not (versions := Store(folder / STORE).read().versions):
            raise SondageError(f"{folder} has no stored definition, since it has no runs.")
        print(versions[-1].text.replace("\r\n", "\n"), end="")
        return
    with opened(folder) as study:
        frame = study.history(run_numbers(runs) if runs else None)
    terminal.deliver(frame, study, out)


def _report(change: "Change", verb: str, why_not: str) -> None:
    from sondage.cli import terminal
    from sondage.study.runs import numbered

    numbers = [run.number for run in change.updated]
    terminal.show(f"{verb} {numbered(numbers)}." if numbers else f"Nothing changed: {why_not}.")
