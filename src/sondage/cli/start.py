"""The three ways to start: a demonstration, an empty study, or a table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sondage.cli.options import Decimal, Folder, Json, Sheet, TableFile, assignments, number, source


def demo(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="Where to leave the study; by default sondage-demo.")
    ] = None,
) -> None:
    """Watch the whole loop on a simulated reactor."""
    from sondage.cli.demo import run_demo

    run_demo(folder)


def init(folder: Folder) -> None:
    """Start a study: write a commented study.toml."""
    from sondage.cli import terminal
    from sondage.study.definition_text import TEMPLATE
    from sondage.study.folder import DEFINITION, create

    terminal.show(f"Wrote {create(folder, TEMPLATE) / DEFINITION}. Put your own factors and responses in it.")
    terminal.next_step("Then", "suggest", folder, "--out", "runs.xlsx")


def fit(
    table: TableFile,
    response: Annotated[
        list[str],
        Option(
            "--response", "-r", metavar="NAME", help="A column to model, or repeated readings: S=S1,S2,S3."
        ),
    ],
    factor: Annotated[
        list[str] | None,
        Option(
            "--factor", "-f", metavar="NAME", help="Likewise. By default the other columns, or the formula's."
        ),
    ] = None,
    sd: Annotated[
        list[str] | None, Option(metavar="NAME=SD", help="Noise, as a number, a percentage or a column.")
    ] = None,
    error: Annotated[
        list[str] | None,
        Option(
            metavar="reading|setting",
            help="The kind of noise on the factors, or NAME=KIND. [default: reading]",
        ),
    ] = None,
    model: Annotated[
        str, Option(metavar="M", help='committee, rbf, mlp, or a formula such as "a * x / (b + x)".')
    ] = "committee",
    start: Annotated[
        list[str] | None, Option(metavar="NAME=NUMBER", help="A parameter's starting value.")
    ] = None,
    criterion: Annotated[str | None, Option(metavar="NAME", help="marginal, joint or least-squares.")] = None,
    log: Annotated[list[str] | None, Option(metavar="NAME", help="Take a factor on a log scale.")] = None,
    study: Annotated[
        Path | None, Option(metavar="DIR", help="Keep it as a study, to predict or go on.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For the fit's random starts.")] = 0,
    as_json: Json = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Model an existing table, with noise on both axes."""
    from sondage.cli import terminal

    kinds = error or ["reading"]
    for_all = len(kinds) == 1 and "=" not in kinds[0]
    starts = assignments([pair for word in start or () for pair in word.split(",")], "--start a=1.5")
    with terminal.working():
        import sondage
        from sondage.cli import views

        result = sondage.fit(
            source(table),
            response,
            factor,
            sd=assignments(sd, "--sd x=0.5"),
            error=kinds[0] if for_all else assignments(kinds, "--error x=setting"),
            model=model,
            start={name: number(f"--start {name}", text) for name, text in starts.items()},
            criterion=criterion,
            log_factors=log or (),
            seed=seed,
            sheet=sheet,
            decimal=decimal,
            study=study,
        )
        status = result.status()
    if as_json:
        views.print_json(status)
    else:
        views.show_fit(result, status)
    if study is not None:
        terminal.say(f"Kept as a study in {study}. Its study.toml has the table's ranges: edit them at will.")
        terminal.next_step("To predict", "predict", study, "TABLE")
        terminal.next_step("To plan more runs", "suggest", study, "--out", "runs.xlsx")
