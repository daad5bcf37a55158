"""What a request must show before anything behind this sees it."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sondage import limits

HOST = "127.0.0.1"
TOO_LARGE = (
    f"The file is over the page's limit of {limits.UPLOAD_BYTES / 1e6:,.0f} MB. "
    "Split it, or hand it in on the command line."
)
_ENVELOPE = 10_000  # bytes of a form around its file
_REFUSED = 403, "Open the whole address that `sondage serve` printed. It is new at every start."


class Guard:
    """Every path starts with the token, which a cookie could not hold: other local servers would get it."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self._token = app, token.encode()
        self._hosts = {name + f":{port}" * (port != 80) for name in (HOST, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)

        async def fenced(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_fence(headers["host"]))
            await send(message)

        if not (refusal := self._refusal(scope["path"], headers)):
            return await self.app(scope, receive, fenced)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        return await PlainTextResponse(refusal[1], refusal[0])(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, token = headers.get("host"), path.removeprefix("/").partition("/")[0]
        if host not in self._hosts or any(origin != f"http://{host}" for origin in headers.getlist("origin")):
            return _REFUSED
        if not secrets.compare_digest(token.encode(errors="replace"), self._token):
            return _REFUSED
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        if int(headers.get("content-length", 0)) > limits.UPLOAD_BYTES + _ENVELOPE:
            return 413, TOO_LARGE
        return None


def _fence(host: str) -> dict[str, str]:
    """The page may reach this server alone, and no other page may frame it. Vue compiles its templates."""
    own = f"'self' ws://{host} data: blob: 'unsafe-inline' 'unsafe-eval'"
    return {
        "content-security-policy": f"default-src {own}; frame-ancestors 'none'; form-action 'none'",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
    }
