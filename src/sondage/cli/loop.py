"""The commands of the main loop."""

from typing import Annotated

from typer import Option

from sondage.cli.options import (
    HERE,
    Decimal,
    Folder,
    Json,
    Out,
    Sheet,
    TableFile,
    check_apart,
    opened,
    source,
)


def suggest(
    folder: Folder = HERE,
    n: Annotated[
        int | None,
        Option(
            "-n", "--runs", metavar="N", help="How many. By default a first design, and then 5 at a time."
        ),
    ] = None,
    out: Out = None,
) -> None:
    """Plan the next runs, and write their sheet."""
    from sondage.cli import terminal
    from sondage.study.runs import numbered

    with opened(folder) as study:
        earlier = study.sheet()["run"].tolist()
        numbers = study.suggest(n, out=out)["run"].tolist()
    if out is None:
        terminal.deliver(study.sheet(numbers), study, None)
    if numbers:
        terminal.say(f"Planned {numbered(numbers)}{f' in {out}' if out else ''}.")
    if earlier:
        terminal.say(
            f"Still pending from before: {numbered(earlier)}. `sondage sheet` lists all.", terminal.DOUBT
        )
    if numbers and out:
        terminal.next_step("Fill in the results, then", "record", folder, out)
    elif numbers:
        terminal.next_step("For a sheet to fill in", "sheet", folder, "--out", "runs.xlsx")


def record(
    folder: Folder,
    table: TableFile,
    amend: Annotated[bool, Option("--amend", help="Let it correct values that are recorded.")] = False,
    as_used: Annotated[bool, Option("--as-used", help="Accept settings far from their plan.")] = False,
    new: Annotated[bool, Option("--new", help="Add unnumbered rows even if they repeat runs.")] = False,
    skip_known: Annotated[
        bool, Option("--skip-known", help="Leave out unnumbered rows that repeat runs.")
    ] = False,
    preview: Annotated[bool, Option("--preview", help="Only say what would be recorded.")] = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Take in a filled sheet, or earlier data."""
    from sondage.cli import terminal

    with opened(folder) as study:
        change = study.record(
            source(table),
            amend=amend,
            as_used=as_used,
            new=new,
            skip_known=skip_known,
            sheet=sheet,
            decimal=decimal,
            preview=preview,
        )
    if preview:
        for remark in change.remarks:
            terminal.say(remark, terminal.DOUBT)
        terminal.show(
            change.summary.replace("Recorded", "Would record", 1).replace("changed", "would change")
        )
    else:
        terminal.show(change.summary)
        if change:
            terminal.next_step("Next", "status", folder)


def status(folder: Folder = HERE, as_json: Json = False) -> None:
    """Say how good the model is, and whether to stop."""
    with opened(folder) as study:
        from sondage.cli import views

        result = study.status()
    if as_json:
        views.print_json(result)
    else:
        views.show_status(study, result, folder)


def predict(
    folder: Folder,
    table: TableFile,
    out: Out = None,
    measurement: Annotated[
        bool, Option("--measurement", help="Give the interval of the next measurement, noise included.")
    ] = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Predict at a table's settings, with 95% intervals."""
    from sondage.cli import terminal

    check_apart(out, table, "settings")
    with opened(folder) as study:
        if out is not None:
            study.check_out(out)
        frame = study.predict(
            source(table), measurement=measurement, settings=True, sheet=sheet, decimal=decimal
        )
    terminal.deliver(frame, study, out)
    if outside := int(frame["extrapolated"].sum()):
        terminal.say(
            f"Outside the study's region, so extrapolated: {outside:,} of {len(frame):,}.", terminal.DOUBT
        )


def runs(
    folder: Folder = HERE,
    out: Out = None,
    details: Annotated[
        bool, Option("--details", help="Add plans, forecasts, batches, sources and times.")
    ] = False,
) -> None:
    """List every run and its state."""
    from sondage.cli import terminal

    with opened(folder) as study:
        frame = study.table(details=details)
    terminal.deliver(frame, study, out)


def sheet(folder: Folder = HERE, out: Out = None) -> None:
    """Write the sheet of the pending runs again."""
    from sondage.cli import terminal
    from sondage.study.runs import numbered

    with opened(folder) as study:
        frame = study.sheet(out=out)
    if out is None:
        terminal.deliver(frame, study, None)
    if frame.empty:
        terminal.say("No run is pending.")
        terminal.next_step("To plan some", "suggest", folder, "--out", out or "runs.xlsx")
    elif out:
        terminal.say(f"Wrote {numbered(frame['run'])} to {out}.")
        terminal.next_step("Fill in the results, then", "record", folder, out)


def plan(
    folder: Folder,
    table: TableFile,
    out: Out = None,
    note: Annotated[str, Option(metavar="TEXT", help="Shown on the sheet.", show_default=False)] = "",
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Plan runs at settings of your own."""
    from sondage.cli import terminal
    from sondage.study.runs import numbered

    with opened(folder) as study:
        numbers = study.plan(source(table), note, out=out, sheet=sheet, decimal=decimal)["run"].tolist()
    if out is None:
        terminal.deliver(study.sheet(numbers), study, None)
    terminal.say(f"Planned {numbered(numbers)}{f' in {out}' if out else ''}.")
