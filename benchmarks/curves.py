"""Learning curves kept in `results/`, one JSON file a method.

A curve is a dict of equally long lists: `runs`, `error`, cumulative CPU `seconds`, and whatever else the
method records at each step. A file holds one curve a line, under the key "problem/seed".
"""

import json
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

RESULTS = Path(__file__).parent / "results"

Curve = dict[str, list]


def trace(steps: Iterable[dict]) -> Curve:
    """Run a method's steps, and gather what each yields to five digits."""
    began = time.process_time()
    rows = [step | {"seconds": round(time.process_time() - began, 1)} for step in steps]
    return {
        key: [float(f"{row[key]:.5g}") if isinstance(row[key], float) else row[key] for row in rows]
        for key in rows[0]
    }


def versions(*packages: str) -> dict[str, str]:
    return {name: version(name) for name in (*packages, "numpy", "scipy")}


class Curves:
    """One method's file. Several processes may add to it at once."""

    def __init__(self, method: str, folder: Path = RESULTS) -> None:
        self.path = folder / f"{method}.json"

    def read(self) -> dict:
        if not self.path.exists():
            return {"about": {}, "curves": {}}
        return json.loads(self.path.read_text(encoding="utf-8"))

    def by_problem(self) -> dict[str, dict[int, Curve]]:
        found: dict[str, dict[int, Curve]] = {}
        for key, curve in self.read()["curves"].items():
            problem, seed = key.split("/")
            found.setdefault(problem, {})[int(seed)] = curve
        return found

    def has(self, problem: str, seed: int) -> bool:
        return f"{problem}/{seed}" in self.read()["curves"]

    def add(self, problem: str, seed: int, curve: Curve, about: dict) -> None:
        with FileLock(self.path.with_suffix(".lock")):
            curves = self.read()["curves"] | {f"{problem}/{seed}": curve}
            lines = ",\n".join(
                f'"{key}":{json.dumps(curves[key], separators=(",", ":"))}' for key in sorted(curves)
            )
            draft = self.path.with_suffix(".draft")
            draft.write_text(f'{{"about":{json.dumps(about)},"curves":{{\n{lines}\n}}}}\n', encoding="utf-8")
            draft.replace(self.path)
