"""Every request here goes to the test's own server. A foreign Host or Origin is only a header's value."""

import http.client
import re
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest

from sondage import SondageError, Study, limits
from sondage.study.ledger import Ledger

SOCKET = "_nicegui_ws/socket.io/?EIO=4&transport="
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}
FORM = {"Content-Type": "multipart/form-data; boundary=B"}
FILE = b'--B\r\nContent-Disposition: form-data; name="f"; filename="f.csv"\r\n\r\nrun,y\n1,5\r\n--B--\r\n'


def ask(server, path, headers=(), body=None, token=None):
    address = urlsplit(server.address)
    with closing(http.client.HTTPConnection(address.hostname, address.port, timeout=60)) as connection:
        prefix = address.path if token is None else token
        connection.request("GET" if body is None else "POST", prefix + path, body, dict(headers))
        answer = connection.getresponse()
        return answer.status, b"" if answer.status == 101 else answer.read(), answer.headers


@pytest.fixture
def doors(server, study):
    """The page, a script, the socket in both its forms, and an upload: (path, headers, body, success)."""
    upload = re.search(r"/(_nicegui/client/[\w-]+/upload/\d+)", ask(server, "")[1].decode())[1]
    return [
        ("", {}, None, 200),
        ("plotly.js", {}, None, 200),
        (SOCKET + "polling", {}, None, 200),
        (SOCKET + "websocket", UPGRADE, None, 101),
        (upload, FORM, FILE, 200),
    ]


def test_only_the_token_from_our_own_host_and_origin_opens_any_door(server, doors):
    address = urlsplit(server.address)
    own, token = f"http://{address.netloc}", address.path.strip("/")
    strangers = [
        {"token": wrong} for wrong in ("/", f"/{token[:-1]}/", f"/{token}x/", "/%C3%A9/", f"/x/../{token}/")
    ]
    strangers += [
        {"Origin": o} for o in ("http://other.example", "null", "http://127.0.0.1:1", own + ".example")
    ]
    strangers += [{"Host": host} for host in ("other.example", f"other.example:{address.port}", "127.0.0.1")]
    strangers += [{"Host": f"other.example:{address.port}", "Origin": f"http://other.example:{address.port}"}]
    before = {path.name: path.read_bytes() for path in server.folder.glob("*.toml")}, _history(server)
    for path, headers, body, _ in doors:
        for stranger in strangers:
            extra = {name: value for name, value in stranger.items() if name != "token"}
            status, content, sent = ask(server, path, headers | extra, body, stranger.get("token"))
            assert status == 403, (path, stranger)
            assert len(content) < 100 and token not in f"{content}{sent}"
    assert before == (
        {path.name: path.read_bytes() for path in server.folder.glob("*.toml")},
        _history(server),
    )
    for path, headers, body, success in doors:
        assert ask(server, path, headers | {"Origin": own}, body)[0] == success, path


def _history(server):
    return Study.open(server.folder).history().to_dict()


def test_an_upload_over_the_limit_is_refused_unread(server, doors):
    upload = doors[-1][0]
    status, content, _ = ask(server, upload, FORM | {"Content-Length": str(2 * limits.UPLOAD_BYTES)}, b"")
    assert status == 413 and b"50 MB" in content
    assert ask(server, upload, FORM | {"Transfer-Encoding": "chunked"}, b"")[0] == 411


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_the_page_cannot_be_framed_or_pass_its_address_on(server, study):
    headers = ask(server, "")[2]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Referrer-Policy"] == "same-origin" and "Set-Cookie" not in headers


@pytest.mark.parametrize("name", ["../stock.csv", "{outside}", "link.csv"])
def test_candidates_outside_the_folder_are_not_read(server, study, name):
    outside, definition = server.folder.parent / "stock.csv", server.folder / "study.toml"
    outside.write_text("x,label\n1,private\n")
    (server.folder / "link.csv").symlink_to(outside)
    text = f"candidates = '{name.format(outside=outside)}'\n{definition.read_text()}"
    with pytest.raises(SondageError, match="outside the study's folder"):
        Ledger(server.folder, confined=True).rehearse(text)
    definition.write_text(text)
    page = ask(server, "")[1].decode()
    assert "outside the study" in page and "private" not in page
    assert Study.open(server.folder).snapshot().scope.candidates  # the command line may read it
