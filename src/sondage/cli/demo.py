"""The whole loop on a simulated reactor, beside space-filling designs of the same sizes."""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from sondage import Numeric, Response, Study
from sondage.axes import Array
from sondage.cli.terminal import GOOD, QUIET, next_step, show, working

FACTORS = {
    "temperature": Numeric(20, 200, step=1, unit="°C"),
    "time": Numeric(2, 200, log=True, unit="min"),
    "catalyst": Numeric(0.5, 5, step=0.1, unit="mol%"),
}
NOISE = 0.2
RESPONSES = {"yield": Response(unit="%", sd=NOISE, target=0.5, low=0, high=100)}
FIRST, BATCH, BUDGET = 20, 10, 100
BAR = 24  # characters for the largest error


def true_yield(runs: pd.DataFrame) -> Array:
    """The share of B in A -> B -> C. Only the first step is catalysed; the second takes over when hot."""
    heat = 1 / 393.15 - 1 / (runs["temperature"].to_numpy(float) + 273.15)
    making = 0.04 * runs["catalyst"].to_numpy(float) * np.exp(11000 * heat)
    losing = 0.006 * np.exp(15000 * heat)
    time = runs["time"].to_numpy(float)
    return 100 * making / (making - losing) * (np.exp(-losing * time) - np.exp(-making * time))


def run_demo(folder: Path | None) -> None:
    names = (Path("sondage-demo" + f"-{k}" * (k > 1)) for k in count(1))
    folder = folder or next(name for name in names if not name.exists())
    study, rng = Study(FACTORS, RESPONSES, path=folder), np.random.default_rng(0)
    test = pd.DataFrame(study.space.decode(study.space.sample(2048, rng)))

    def true_error_after(n: int, subject: Study) -> float:
        with working():
            plan = subject.suggest(n)
            subject.record(
                plan.assign(**{"yield": (true_yield(plan) + rng.normal(0, NOISE, n)).clip(0, 100).round(2)})
            )
            return float(np.sqrt(np.mean((subject.predict(test)["yield"] - true_yield(test)) ** 2)))

    show("A simulated reactor: yield against temperature, time and catalyst.", "bold")
    show("Sondage plans a batch, the simulator measures it with noise, and the model is fitted again.")
    show("The true error, in % yield, is shown beside that of the same model on a space-filling design.\n")
    show(
        f"{'runs':>4}  {'space-filling':>13}  {'Sondage':>7}  {'':{BAR}}  {'its estimate':>12}  verdict",
        "bold",
    )
    first = None
    for size in range(FIRST, BUDGET + 1, BATCH):
        ours = true_error_after(BATCH if first else FIRST, study)
        # Sondage starts with a space-filling design itself, so the first errors are one and the same.
        rival = true_error_after(size, Study(FACTORS, RESPONSES, strategy="space-filling")) if first else ours
        first, status = first or ours, study.status()
        bar, estimate = "█" * round(BAR * min(ours / first, 1)), status.responses["yield"].rmse
        show(f"{size:>4}  {rival:>13.2f}  {ours:>7.2f}  {bar:{BAR}}  {estimate:>12.2f}  {status.verdict}")
        if status.verdict == "stop":
            break
    show()
    show(status.summary, GOOD if status.verdict == "stop" else "bold")
    show(f"The study is in {folder}.", QUIET)
    if not (settings := folder / "settings.csv").exists():
        study.write(test.head(8), settings)
    next_step("Where it stands", "status", folder)
    next_step("Its runs", "runs", folder)
    next_step("Its predictions", "predict", folder, settings)
    next_step("A study of your own", "init", "my-study")
