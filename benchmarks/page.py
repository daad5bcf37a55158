"""What the workbench costs with 200 runs of 8 factors: python -m benchmarks.page

Chromium moves a profiler control. The server's whole CPU time for each move is set beside the model's bare
`predict` of the same points. Then a result is recorded from outside, and the page is timed during the fit.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from itertools import cycle

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page, sync_playwright
from threadpoolctl import threadpool_limits

from sondage import Numeric, Study
from sondage.insight.slices import POINTS

RUNS, FACTORS, MOVES = 200, 8, 60
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
# Resolves, with the milliseconds since the key went down, when the server's answer has reached the page.
WATCH = """() => { window.answered = new Promise(resolve => {
  let start;
  addEventListener("keydown", () => start = performance.now(), {once: true, capture: true});
  const listen = (message) => Object.values(message).some(element => element?.props?.figure)
    && (socket.off("update", listen), resolve(performance.now() - start));
  socket.on("update", listen);
}) }"""


def measured(study: Study, n: int, rng: np.random.Generator) -> pd.DataFrame:
    u = rng.random((n, FACTORS))
    y = np.sin(3 * u[:, 0] + 2 * u[:, 1] * u[:, 2]) + np.exp(u[:, 3:] @ np.linspace(0.8, 0.1, FACTORS - 3))
    return pd.DataFrame(u, columns=list(study.definition.factors)).assign(y=y + rng.normal(0, 0.03, n))


def move(page: Page, key: str) -> float:
    page.evaluate(WATCH)
    page.keyboard.press(key)
    return page.evaluate("answered")


def fetch(address: str) -> float:
    start = time.perf_counter()
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address + "favicon.ico").close()
    return 1e3 * (time.perf_counter() - start)


def cpu(work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return 1e3 * (time.process_time() - start)


def spread(times: list[float]) -> str:
    return f"median {np.median(times):.0f} ms, worst {max(times):.0f} ms of {len(times)}"


def trial(study: Study, page: Page, server: psutil.Process, address: str, rng: np.random.Generator) -> None:
    model, x = study.model(), rng.random((1 + FACTORS * POINTS, FACTORS))
    table, keys = pd.DataFrame(x, columns=list(study.definition.factors)), cycle(["PageUp", "PageDown"])
    page.goto(address)
    page.get_by_role("tab", name="Profiler").click()
    page.locator(".profiler .main-svg").first.wait_for()
    page.get_by_role("slider").first.focus()
    move(page, next(keys))

    spent, start = sum(server.cpu_times()[:2]), time.perf_counter()
    time.sleep(5)
    idle = (sum(server.cpu_times()[:2]) - spent) / (time.perf_counter() - start)
    spent, start = sum(server.cpu_times()[:2]), time.perf_counter()
    waits, bare, public = zip(
        *((move(page, next(keys)), cpu(model.predict, x), cpu(study.predict, table)) for _ in range(MOVES)),
        strict=True,
    )
    cost = 1e3 * (sum(server.cpu_times()[:2]) - spent - idle * (time.perf_counter() - start)) / MOVES
    print(f"Server with an idle tab: {1e3 * idle:.1f} CPU-ms a second, which is left out below")
    print(f"Server, for one move:    {cost:.1f} CPU-ms")
    for name, times in (("the model's predict", bare), ("Study.predict", public)):
        print(
            f"  {name} of those {len(x)} points: {np.mean(times):.1f} CPU-ms, so {cost / np.mean(times):.2f}x"
        )
    print(f"At rest, key to new curves: {spread(list(waits))}")
    print(f"At rest, a plain request:   {spread([fetch(address) for _ in range(20)])}")

    study.record(measured(study, 1, rng))
    (fitting := page.locator(".fitting")).wait_for()
    start, moves, requests = time.perf_counter(), [], []
    while fitting.is_visible():
        moves.append(move(page, next(keys)))
        requests.append(fetch(address))
    print(f"During a fit of {time.perf_counter() - start:.1f} s, key to new curves: {spread(moves)}")
    print(f"During that fit, a plain request: {spread(requests)}")


def main() -> None:
    rng, one_thread = np.random.default_rng(0), {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), sync_playwright() as driver:
        study = Study({f"x{j + 1}": Numeric(0, 1) for j in range(FACTORS)}, ["y"], path=folder)
        study.record(measured(study, RUNS, rng))
        study.status()
        command = [sys.executable, "-m", "sondage", "serve", folder]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | one_thread) as server:
            try:
                flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
                page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
                page.set_default_timeout(120_000)
                trial(study, page, server, server.stdout.readline().strip(), rng)
                print(f"Load average: {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
