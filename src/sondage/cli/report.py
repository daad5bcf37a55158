"""The commands that show what a model says."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sondage.cli.options import HERE, Folder, opened


def report(
    folder: Folder = HERE,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A .html file; by default DIR/report.html.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="By default the folder's name.")] = None,
    show: Annotated[bool, Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Write the report: one HTML file that opens offline."""
    from sondage.cli import terminal

    with opened(folder) as study:
        out = out or (folder if folder.is_dir() else folder.parent) / "report.html"
        study.report(out, title=title)
    terminal.say(f"Wrote {out}.")
    if show:
        import webbrowser

        webbrowser.open(out.resolve().as_uri())


def sensitivity(
    folder: Folder = HERE,
    response: Annotated[
        str | None, Option("--response", "-r", metavar="NAME", help="Needed if there are several.")
    ] = None,
) -> None:
    """Say which factors matter."""
    from sondage.cli import terminal

    with opened(folder) as study:
        frame = study.sensitivity(response)
    terminal.say(f"Shares of the variance: {frame.attrs['method']}.", terminal.QUIET)
    terminal.deliver(frame.round(3).reset_index(), study, None)
