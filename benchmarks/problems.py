"""The first suite of problems, and the protocol that every method follows on it.

A method sees the unit cube, starts from the same Sobol points as every other, and adds batches up to the
budget. Its error is the RMSE on 2,048 other points, as a share of the true response's standard deviation.
"""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import qmc

Function = Callable[[np.ndarray], np.ndarray]
Ranges = list[tuple[float, float]]

SCORING_POINTS = 2048
SCORING_SEED = 12345


def sobol(d: int, n: int, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # n need not be a power of two here
        return qmc.Sobol(d, seed=seed).random(n)


def relative_rmse(predicted: np.ndarray, true: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.ravel(predicted) - true) ** 2)) / true.std())


def reference_table(name: str) -> pd.DataFrame:
    folder = os.environ.get("SONDAGE_REFERENCE_DATA")
    if not folder:
        raise SystemExit(f"Set SONDAGE_REFERENCE_DATA to the folder that holds {name}.")
    return pd.read_csv(Path(folder) / name)


def on_disk(function: Function, x: np.ndarray, name: str) -> np.ndarray:
    """`function(x)`, computed once a machine. Delete the folder after changing a function."""
    folder = Path(tempfile.gettempdir()) / "sondage-benchmarks"
    path = folder / f"{name}-{hashlib.sha256(x.tobytes()).hexdigest()[:12]}.npy"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.npy")
        np.save(draft, function(x))
        draft.replace(path)
    return np.load(path)


@dataclass(frozen=True)
class Problem:
    name: str
    start: int
    batch: int
    budget: int
    function: Function  # of rows in the factors' own units
    ranges: Ranges
    noise: float = 0.0  # as a share of the response's standard deviation
    slow: bool = False  # keep the values at the scoring points on disk

    @property
    def d(self) -> int:
        return len(self.ranges)

    @property
    def sizes(self) -> list[int]:
        """The numbers of runs at which a method is scored."""
        return [*range(self.start, self.budget, self.batch), self.budget]

    def truth(self, u: np.ndarray) -> np.ndarray:
        low, high = np.array(self.ranges, dtype=float).T
        return np.asarray(self.function(np.clip(low + u * (high - low), low, high)), dtype=float)

    def start_points(self, seed: int) -> np.ndarray:
        return sobol(self.d, self.start, seed)

    def measure(self, u: np.ndarray, seed: int, done: int = 0) -> np.ndarray:
        """The results of the runs that follow `done` others. Every method's i-th run gets the same noise."""
        draws = np.random.default_rng([seed, 1]).standard_normal(done + len(u))[done:]
        return self.truth(u) + self.noise * self.sd * draws

    @cached_property
    def test_points(self) -> np.ndarray:
        return sobol(self.d, SCORING_POINTS, SCORING_SEED)

    @cached_property
    def test_values(self) -> np.ndarray:
        u = self.test_points
        return on_disk(self.truth, u, self.name) if self.slow else self.truth(u)

    @property
    def sd(self) -> float:
        return float(self.test_values.std())

    def score(self, predicted: np.ndarray) -> float:
        """The error of predictions at `test_points`."""
        return relative_rmse(predicted, self.test_values)


def grid(file: str, d: int, response: str) -> Function:
    """Cubic interpolation in a table whose first `d` columns form a full grid."""

    @cache
    def interpolator() -> RegularGridInterpolator:
        table = reference_table(f"grids/{file}.csv")
        factors = list(table.columns[:d])
        axes = [np.unique(table[name]).astype(float) for name in factors]
        values = table.sort_values(factors)[response].to_numpy(float).reshape([len(a) for a in axes])
        return RegularGridInterpolator(axes, values, method="cubic")

    return lambda x: interpolator()(x)


def published(name: str, **options: str) -> tuple[Function, Ranges]:
    """A function from UQTestFuns whose inputs are all uniform, and their ranges."""
    import uqtestfuns

    function = getattr(uqtestfuns, name)(**options)
    return function, [(float(m.lower), float(m.upper)) for m in function.prob_input.marginals]


def peaks(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return (
        3 * (1 - a) ** 2 * np.exp(-(a**2) - (b + 1) ** 2)
        - 10 * (a / 5 - a**3 - b**5) * np.exp(-(a**2) - b**2)
        - np.exp(-((a + 1) ** 2) - b**2) / 3
    )


def gramacy(x: np.ndarray) -> np.ndarray:
    return x[:, 0] * np.exp(-(x**2).sum(axis=1))


def front(x: np.ndarray) -> np.ndarray:
    a, b, c = x.T
    return np.tanh(14 * (a + 0.6 * b**2 - 0.4 * c - 0.55)) + 0.5 * c


def ishigami(x: np.ndarray) -> np.ndarray:
    a, b, c = x.T
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def friedman(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e = x.T
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


CO2_RANGES: Ranges = [(306, 380), (6e6, 16e6)]  # K, Pa
B777_RANGES: Ranges = [(0, 0.9), (0, 13.1064), (0.05, 1)]  # Mach, km, throttle
F16_RANGES: Ranges = [(-20, 90), (-30, 30), (-25, 25)]  # attack, sideslip and elevator, in degrees
ROTOR_RANGES: Ranges = [(2, 14.5), (-5, 30)]  # tip speed ratio, pitch in degrees


@cache
def _co2_interpolator() -> RegularGridInterpolator:
    def density(x: np.ndarray) -> np.ndarray:
        from CoolProp.CoolProp import PropsSI

        return PropsSI("D", "T", x[:, 0].copy(), "P", x[:, 1].copy(), "CO2")

    axes = [np.linspace(low, high, 149) for low, high in CO2_RANGES]
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    return RegularGridInterpolator(axes, on_disk(density, nodes, "co2").reshape(149, 149), method="cubic")


def co2(x: np.ndarray) -> np.ndarray:
    return _co2_interpolator()(x)


FIRST = {
    problem.name: problem
    for problem in [
        Problem("franke", 10, 5, 60, *published("Franke1")),
        Problem("peaks", 20, 6, 80, peaks, [(-3, 3)] * 2),
        Problem("gramacy", 20, 6, 80, gramacy, [(-2, 6)] * 2),
        Problem("front", 15, 8, 95, front, [(0, 1)] * 3),
        Problem("ishigami", 20, 8, 100, ishigami, [(-np.pi, np.pi)] * 3),
        Problem("friedman", 20, 8, 100, friedman, [(0, 1)] * 5),
        Problem("otl", 20, 8, 100, *published("OTLCircuit")),
        Problem("piston", 20, 10, 120, *published("Piston")),
        Problem("borehole", 20, 10, 120, *published("Borehole", input_id="Morris1993")),
        Problem("wing", 30, 10, 130, *published("WingWeight")),
        Problem("co2", 10, 5, 60, co2, CO2_RANGES),
        Problem("volcano", 40, 5, 80, grid("volcano", 2, "height_m"), [(0, 860), (0, 600)]),
        Problem("rotor", 10, 5, 60, grid("nrel5mw_rotor", 2, "Cp"), ROTOR_RANGES),
        Problem("b777", 15, 8, 95, grid("b777_engine", 3, "sfc_N_per_N_s"), B777_RANGES),
        Problem("f16", 20, 10, 120, grid("f16_aero", 3, "Cm"), F16_RANGES),
    ]
}
REAL_SURFACES = ["co2", "volcano", "rotor", "b777", "f16"]
NOISY = ["franke_noisy", "front_noisy", "piston_noisy"]
FIRST |= {name: replace(FIRST[name.removesuffix("_noisy")], name=name, noise=0.05) for name in NOISY}
