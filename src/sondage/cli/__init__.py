"""The `sondage` command: a thin layer over `Study`.

Each module holds a group of commands, as plain functions listed in COMMANDS. They import what is heavy only
when they run, so that `sondage --help` is quick.
"""

import io
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

import sondage
from sondage.cli import corrections, export, loop, optimize, report, run, serve, start
from sondage.errors import SondageError

COMMANDS: list[Callable[..., None]] = [
    start.demo,
    start.init,
    start.fit,
    serve.serve,
    loop.suggest,
    loop.record,
    loop.status,
    loop.predict,
    report.report,
    report.sensitivity,
    optimize.optimize,
    optimize.inverse,
    export.export,
    run.run,
    loop.runs,
    loop.sheet,
    loop.plan,
    corrections.cancel,
    corrections.fail,
    corrections.amend,
    corrections.exclude,
    corrections.include,
    corrections.history,
]

NO_MEMORY = "There is not enough memory for this. Close other programs, or take a table in smaller parts."

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help pages take longer to load than all the rest
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="New here? Try `sondage demo`. For options: `sondage COMMAND --help`.",
)
for command in COMMANDS:
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"sondage {sondage.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Sondage says what to measure next, how good the model is, and when to stop.

    The loop: `init` once, then `suggest`, measure, `record` and `status` until it says stop.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        # On Windows, Click would otherwise replace the formula a*x by the files that match it.
        app(arguments, prog_name="sondage", windows_expand_args=False)
    except (SondageError, OSError, MemoryError) as error:
        from sondage.cli import terminal

        terminal.complain(NO_MEMORY if isinstance(error, MemoryError) else str(error))
        sys.exit(1)
