"""Functions on [-1, 1]^d, measured with noise on the inputs as well as on the response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from sondage.axes import Array


@dataclass(frozen=True)
class Problem:
    name: str
    function: Callable[..., Array]  # takes one array for each factor
    factors: int
    rows: int
    x_sd: float
    y_sd: float

    def __str__(self) -> str:
        return f"{self.name}, {self.rows} rows, sd {self.x_sd} and {self.y_sd}"

    def draw(self, error: str, seed: int) -> tuple[Array, Array]:
        """Recorded inputs and responses. Set points are uniform or, with reading errors, true inputs."""
        rng = np.random.default_rng([seed, self.rows, self.factors])
        uniform = rng.uniform(-1, 1, (self.rows, self.factors))
        blurred = uniform + self.x_sd * rng.standard_normal(uniform.shape)
        recorded, true = (uniform, blurred) if error == "setting" else (blurred, uniform)
        return recorded, self.function(*true.T) + self.y_sd * rng.standard_normal(self.rows)

    def truth(self) -> tuple[Array, Array]:
        x = 2 * qmc.Sobol(self.factors, seed=0).random(1024) - 1
        return x, self.function(*x.T)


def hump(x):
    """Seghouane and Fleury's example, its range [-4, 4] mapped onto [-1, 1]."""
    return (1 + 8 * x - 16 * x**2) * np.exp(-16 * x**2)


def waves(a, b):
    return np.sin(4 * a) * np.cos(3 * b)


def bump(a, b, c):
    return np.exp(-3 * (a**2 + b**2)) + 0.5 * np.sin(3 * c)


def resonance(x):
    return 1 / np.hypot(1 - (x + 1.1) ** 2, 0.4 * (x + 1.1))


def conversion(a, b):
    return 1 - np.exp(-np.exp(2.5 * a) * (1.5 + b))


def ridge(a, b, c):
    return np.tanh(3 * a + 1.5 * b) * (1 + 0.3 * c)


def saddle(a, b, c, d):
    return np.sin(2 * a + b) + c * d


def kink(a, b, c, d, e, f):
    return np.hypot(a - 0.2, 0.1) + 0.5 * np.cos(3 * b) + 0.4 * c * d + 0.2 * e + 0 * f


def gentle(*x):
    return np.exp(sum(column / (j + 2) for j, column in enumerate(x))) - 0.5 * x[1] ** 2


TUNED_ON = (
    Problem("hump", hump, 1, 200, 0.075, 0.05),
    Problem("hump", hump, 1, 400, 0.075, 0.15),
    Problem("hump", hump, 1, 200, 0.125, 0.1),
    Problem("hump", hump, 1, 60, 0.075, 0.05),
    Problem("waves", waves, 2, 300, 0.12, 0.03),
    Problem("waves", waves, 2, 100, 0.12, 0.03),
    Problem("bump", bump, 3, 400, 0.15, 0.03),
)

# Fixed before any tuning, and run only to check.
HELD_OUT = (
    Problem("resonance", resonance, 1, 150, 0.08, 0.05),
    Problem("conversion", conversion, 2, 120, 0.12, 0.02),
    Problem("ridge", ridge, 3, 200, 0.12, 0.05),
    Problem("saddle", saddle, 4, 150, 0.1, 0.05),
    Problem("kink", kink, 6, 200, 0.1, 0.05),
    Problem("gentle", gentle, 8, 120, 0.08, 0.1),
)
