"""The commands that ask a model for settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    import pandas as pd

    from sondage import Study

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
    from sondage.cli import terminal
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
        _show_optimum(study, frame)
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
    from sondage.cli import terminal

    pairs = [pair for word in readings or () for pair in assignments([word], "signal=0.258").items()]
    if bool(pairs) == (table is not None):
        raise SondageError("Give either readings, as in signal=0.258, or --table FILE.")
    if len({name for name, _ in pairs} | ({response} if response else set())) > 1:
        raise SondageError("The readings are of different responses. Give those of one at a time.")
    check_apart(out, table, "readings")
    with opened(folder) as study:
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
        _show_inverse(study, frame)
    else:
        terminal.deliver(frame, study, out)


def _show_optimum(study: "Study", frame: "pd.DataFrame") -> None:
    from sondage.cli.columns import readable
    from sondage.cli.terminal import show, show_table

    responses = study.subject().surfaces
    settings = readable(frame.iloc[:, : frame.columns.get_loc(next(iter(responses)))], study.definition)
    blocks = []
    for name in responses:
        blocks.append(readable(frame[[name + end for end in ("", "_sd", "_low", "_high")]], study.definition))
        if (shaken := frame.get(f"{name}_transmitted_sd")) is not None:
            blocks[-1].append(("sd from the factors", [f"{sd:.2g}" for sd in shaken]))
    if len(frame) > 1:
        show_table(settings + [column for block in blocks for column in block if column[0] != "sd"])
    else:
        show_table(
            [("factor", [name for name, _ in settings]), ("setting", [cell for _, (cell,) in settings])]
        )
        show()
        headers = ["predicted", *(header for header, _ in blocks[0][1:])]
        figures = [(header, [block[k][1][0] for block in blocks]) for k, header in enumerate(headers)]
        show_table([("response", [block[0][0] for block in blocks]), *figures])
    show()


def _show_inverse(study: "Study", frame: "pd.DataFrame") -> None:
    from sondage.cli.columns import readable
    from sondage.cli.terminal import ROWS, say, show_table
    from sondage.insight.digits import to_doubt

    rows, shown, label = [], frame.head(ROWS), study.subject().label
    for reading, noise, value, sd, low, high, count, beyond, *_ in shown.itertuples(index=False):
        sd, value, low, high = to_doubt(sd, value, low, high)
        note = ", ".join([f"one of {count}"] * (count > 1) + ["extrapolated"] * beyond)
        found = [f"{noise:.3g}", value, sd, f"{low} to {high}", note] if count else [*[""] * 4, "no solution"]
        rows.append([f"{reading:.10g}", *found])
    headers = label(frame.columns[0]), "sd", label(frame.columns[2]), "sd", "95% interval", "note"
    columns = [(header, list(cells)) for header, *cells in zip(headers, *rows, strict=True)]
    beside = readable(shown.iloc[:, 8:], study.definition)
    show_table(beside + [(header, cells) for header, cells in columns if header != "note" or any(cells)])
    if len(frame) > ROWS:
        say("More rows are not shown. For them all, use --out FILE or a pipe.")
