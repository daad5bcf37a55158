"""The commands that ask a model for settings."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sondage.cli.options import (
    HERE,
    Decimal,
    Folder,
    Out,
    Sheet,
    assignments,
    check_apart,
    number,
    opened,
    source,
)
from sondage.errors import SondageError

Hold = Annotated[list[str] | None, Option(metavar="FACTOR=VALUE", help="Keep a factor at one value.")]


def optimize(
    folder: Folder = HERE,
    maximize: Annotated[
        list[str] | None, Option("--maximize", "--maximise", metavar="NAME", help="A response to make high.")
    ] = None,
    minimize: Annotated[
        list[str] | None,
        Option(
            "--minimize", "--minimise", metavar="NAME", help="One to make low. Two aims give their trade-off."
        ),
    ] = None,
    want: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A value to hit.")] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="TEXT", help='On responses or factors, as in "impurity <= 2".')
    ] = None,
    surely: Annotated[bool, Option("--surely", help="Limits hold for the whole 95% interval.")] = False,
    hold: Hold = None,
    robust: Annotated[bool, Option("--robust", help="Allow for the declared noise on the factors.")] = False,
    steady: Annotated[
        str | None, Option(metavar="NAME", help="Seek where that noise moves this response least.")
    ] = None,
    points: Annotated[int, Option(metavar="N", help="Settings along a trade-off.")] = 9,
    confirm: Annotated[bool, Option("--confirm", help="Plan the answer as a run.")] = False,
    out: Out = None,
) -> None:
    """Find the best setting, or one that gives a wanted value."""
    from sondage.cli import answers, terminal
    from sondage.study.runs import numbered

    wanted = {name: number(name, text) for name, text in assignments(want, "--want yield=80").items()}
    if not (maximize or minimize or wanted or robust or steady):
        raise SondageError(
            "Say what is sought: --maximize NAME, --minimize NAME, --want NAME=VALUE or --steady NAME."
        )
    with opened(folder) as study:
        if out is not None:
            study.check_out(out)
        frame = study.optimize(
            maximize=maximize or (),
            minimize=minimize or (),
            want=wanted,
            limits=limit or (),
            hold=assignments(hold, "--hold time=5"),
            robust=steady or robust,
            surely=surely,
            points=points,
            confirm=confirm,
        )
    numbers = frame.pop("run") if confirm else None
    if out is None and terminal.is_terminal():
        answers.show_optimum(study, frame)
    else:
        terminal.deliver(frame, study, out)
    if numbers is not None:
        terminal.say(f"Planned {numbered(numbers)}.")
        terminal.next_step("For a sheet to fill in", "sheet", folder, "--out", "runs.xlsx")
    elif terminal.is_terminal():
        terminal.say("To check it by measuring, add --confirm.", terminal.QUIET)


def inverse(
    folder: Folder,
    readings: Annotated[
        list[str] | None,
        Argument(metavar="NAME=READING...", help="Readings of one response.", show_default=False),
    ] = None,
    sd: Annotated[
        str | None,
        Option("--sd", metavar="SD", help="Their noise, as a number or a percentage. By default a run's."),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Take readings, and any NAME_sd, from a table.")
    ] = None,
    response: Annotated[
        str | None, Option("--response", "-r", metavar="NAME", help="Its column, if several could be meant.")
    ] = None,
    factor: Annotated[
        str | None, Option("--factor", "-f", metavar="NAME", help="The unknown, if it is part of a mixture.")
    ] = None,
    hold: Hold = None,
    out: Out = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """From a reading, find the input that gave it."""
    from sondage.cli import answers, terminal

    pairs = [pair for word in readings or () for pair in assignments([word], "signal=0.258").items()]
    if bool(pairs) == (table is not None):
        raise SondageError("Give either readings, as in signal=0.258, or --table FILE.")
    if len({name for name, _ in pairs} | ({response} if response else set())) > 1:
        raise SondageError("The readings are of different responses. Give those of one at a time.")
    check_apart(out, table, "readings")
    with opened(folder) as study:
        if out is not None:
            study.check_out(out)
        frame = study.inverse(
            source(table) if table else [number(*pair) for pair in pairs],
            sd if sd is None or sd.strip().endswith("%") else number("--sd", sd),
            response=pairs[0][0] if pairs else response,
            factor=factor,
            hold=assignments(hold, "--hold temperature=20"),
            sheet=sheet,
            decimal=decimal,
        )
    if out is None and terminal.is_terminal():
        answers.show_inverse(study, frame)
    else:
        terminal.deliver(frame, study, out)
