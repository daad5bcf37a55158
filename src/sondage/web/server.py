"""Serving one folder to this computer alone."""

import os
import secrets
import socket
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse
from nicegui import app, ui

from sondage.errors import SondageError
from sondage.study.folder import DEFINITION, STORE
from sondage.web.bench import Bench
from sondage.web.guard import HOST, Guard
from sondage.web.page import Page

PATIENCE = 120  # seconds for which a tab that lost its connection keeps its place
ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="7" '
    'fill="#1f64a8"/><path d="M5 23C15 23 15 9 27 9" fill="none" stroke="white" stroke-width="4"/></svg>'
)


def serve(folder: Path, port: int = 0, announce: Callable[[str], object] = print) -> None:
    """Serve until interrupted, once in a process. `announce` gets the address. Port 0 is any free one."""
    folder = Path(os.path.expanduser(folder)).absolute()
    if folder.is_file() and folder.name not in (DEFINITION, STORE):
        raise SondageError(f"{folder} is a file. Name a folder: the page can start a study from a table.")
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        raise SondageError(f"Port {port} is taken or not allowed. Leave it out to get a free one.") from None
    with listener:
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        site = Guard(_site(Bench(folder.parent if folder.is_file() else folder), token), token, port)
        config = uvicorn.Config(site, log_level="error", proxy_headers=False, timeout_graceful_shutdown=1)
        announce(f"http://{HOST}:{port}/{token}/")
        uvicorn.Server(config).run([listener])


def _site(bench: Bench, token: str) -> FastAPI:
    @ui.page("/", response_timeout=PATIENCE)
    async def page() -> None:
        await bench.look()
        Page(bench)

    @app.get("/plotly.js")
    def plotly() -> FileResponse:
        """The very script that the report holds."""
        return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"))

    app.on_startup(bench.watch)
    site = FastAPI(openapi_url=None)
    ui.run_with(
        site,
        mount_path=f"/{token}",
        title="Sondage",
        favicon=ICON,
        language="en-US",
        tailwind=False,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
        reconnect_timeout=PATIENCE,
        show_welcome_message=False,
    )
    return site
