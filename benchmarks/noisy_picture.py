"""Draw docs/noisy-inputs.svg: what each kind of input error does to a least-squares fit."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.noisy_problems import Problem
from sondage.estimators import CommitteeRegressor, FormulaRegressor

PICTURE = Path(__file__).parents[1] / "docs" / "noisy-inputs.svg"
PANELS = (
    ("Reading error: a slope flattens", Problem("line", lambda x: 2 * x, 1, 300, 0.35, 0.1), "reading"),
    ("Setting error: a slope is safe", Problem("line", lambda x: 2 * x, 1, 300, 0.35, 0.1), "setting"),
    (
        "Either error: a peak sinks",
        Problem("peak", lambda x: np.exp(-16 * x**2), 1, 300, 0.17, 0.03),
        "setting",
    ),
)
CURVES = {"least-squares": "#d55e00", "marginal": "#0072b2"}


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sondage", "font.size": 9})
    figure, panels = plt.subplots(1, 3, figsize=(9, 2.7), layout="constrained")
    grid = np.linspace(-1, 1, 101)[:, None]
    for panel, (title, problem, error) in zip(panels, PANELS, strict=True):
        x, y = problem.draw(error, seed=0)
        panel.plot(x[::2], y[::2], ".", color="0.75", markersize=3)
        for criterion, colour in CURVES.items():
            options = {"x_sd": problem.x_sd, "x_error": error, "criterion": criterion}
            line = problem.name == "line"
            model = FormulaRegressor("a + b * x", **options) if line else CommitteeRegressor(**options)
            panel.plot(grid, model.fit(x, y).predict(grid), color=colour, linewidth=2, label=criterion)
        panel.plot(grid, problem.function(grid), "k--", linewidth=1, label="truth")
        panel.set(title=title, xlabel="recorded x", xticks=[], yticks=[])
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[:2]:
        panel.set(xlim=(-1.7, 1.7), ylim=(-3, 3))
    panels[0].set_ylabel("y")
    panels[0].legend(frameon=False)
    figure.savefig(PICTURE, metadata={"Date": None})


if __name__ == "__main__":
    main()
