import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public measurements and published answers."""
    folder = os.environ.get("SONDAGE_REFERENCE_DATA")
    if not folder:
        pytest.skip("SONDAGE_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It is closed after each module, since Playwright holds the thread's event loop."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    flags = ["--no-first-run", *(f"--disable-{name}" for name in quiet)]
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=flags)
        yield chromium
        chromium.close()
