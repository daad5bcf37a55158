"""One server for all these tests. It follows its folder, so each test empties that and starts afresh."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sondage import Numeric, Response, Study

PATIENCE = 60_000  # milliseconds; only a failure waits that long


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    pytest.importorskip("nicegui")
    home = tmp_path_factory.mktemp("web")
    command = [sys.executable, "-m", "sondage", "serve", "reactor"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, cwd=home) as process,
    ):
        try:
            address = process.stdout.readline().strip()
            assert address, (home / "log").read_text()
            yield SimpleNamespace(address=address, folder=home / "reactor", pid=process.pid)
        finally:
            process.terminate()
    assert "Traceback" not in (home / "log").read_text(), (home / "log").read_text()


@pytest.fixture
def folder(server):
    shutil.rmtree(server.folder, ignore_errors=True)
    return server.folder


@pytest.fixture
def study(folder):
    """Three planned runs, and a model that is quick to fit."""
    made = Study({"x": Numeric(0, 10)}, {"y": Response(model="a + b * x")}, strategy="random", path=folder)
    made.plan({"x": [1, 5, 9]})
    return made


class Tab:
    """A page, with the few gestures that a user has."""

    def __init__(self, page):
        from playwright.sync_api import expect

        expect.set_options(timeout=PATIENCE)
        self.page, self.expect = page, expect

    def field(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true")

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def view(self, name):
        self.page.get_by_role("tab", name=name).click()

    def choose(self, place, option):
        place.click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def sees(self, words):
        self.expect(self.page.get_by_text(words).locator("visible=true").first).to_be_visible()

    def settle(self):
        """Wait for the dialog to close."""
        self.expect(self.page.get_by_role("dialog")).to_have_count(0)

    def paste(self, label, text):
        self.field(label).evaluate(
            """(cell, text) => {
                const clipboardData = new DataTransfer();
                clipboardData.setData("text/plain", text);
                cell.dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
            }""",
            text,
        )

    def upload(self, button, file):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name=button).first.click()
        chooser.value.set_files(file)

    def download(self, folder, *clicks):
        with self.page.expect_download() as download:
            for words in clicks:
                self.page.get_by_text(words, exact=True).click()
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path


@pytest.fixture(scope="module")
def context(browser):
    """Shared, so that scripts are fetched and compiled once."""
    shared = browser.new_context(viewport={"width": 1100, "height": 900})
    shared.set_default_timeout(PATIENCE)
    shared.add_init_script(
        """addEventListener("DOMContentLoaded", () =>
             addStyle("*, ::before, ::after { transition: none !important; animation: none !important }"))"""
    )
    yield shared
    shared.close()


@pytest.fixture
def new_tab(context, server):
    """Opens tabs. None may raise an error, or ask anything of another address."""
    faults = []

    def check(request):
        if not request.url.startswith((server.address, "blob:", "data:")):
            faults.append(request.url)

    def opened():
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", check)
        page.on(
            "dialog", lambda box: box.accept() if box.type == "beforeunload" else faults.append(box.message)
        )
        page.goto(server.address)
        return Tab(page)

    yield opened
    for page in context.pages:
        page.close()
    assert not faults
