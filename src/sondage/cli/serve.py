"""The workbench in the browser."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from sondage.cli.options import HERE, Folder
from sondage.errors import missing_extra


def serve(
    folder: Folder = HERE,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="By default, any free one.", show_default=False)
    ] = 0,
    show: Annotated[bool, Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Work on a study, or start one, in the browser."""
    if find_spec("nicegui") is None:
        raise missing_extra("web", "The page")
    import logging
    import threading
    import webbrowser

    from sondage.cli import terminal
    from sondage.web import server

    def announce(address: str) -> None:
        terminal.say(
            "Open this address in a browser on this computer. Whoever has it here can change the study."
        )
        print(address, flush=True)
        terminal.say("Keep this window open while you work. Ctrl-C stops it.", terminal.QUIET)
        if show:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    logging.getLogger("sondage").addHandler(faults := logging.StreamHandler())
    faults.setLevel(logging.ERROR)  # remarks belong on the page
    with suppress(KeyboardInterrupt):
        server.serve(folder, port, announce)
