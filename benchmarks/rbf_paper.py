"""The example of Seghouane and Fleury, who report an MSE of 0.0105 for least squares and 0.0039 for joint.

    python -m benchmarks.rbf_paper

Three Gaussians of one width on k-means centres fit (1 + 2x - x²) exp(-x²), with noise levels of 0.02 on x and
0.15 on y. The paper calls the levels variances but uses them as standard deviations, and gives neither the
inputs' number nor their distribution. So every reading is run. The MSE is against the true curve, evenly over
[-4, 4]. Direct learning, which trains the centres and widths too, is shown beside it.
"""

from itertools import product

import numpy as np

from benchmarks.noisy_problems import hump
from sondage.estimators import RBFRegressor

DRAWS = 20
GRID = np.linspace(-4, 4, 401)
INPUTS = {
    "uniform": lambda rng, n: rng.uniform(-4, 4, n),
    "concentrated": lambda rng, n: rng.normal(0, 0.7, n),  # k-means puts three centres near 0 and ±0.85
}
FITS = [("hybrid", "least-squares"), ("hybrid", "joint"), ("hybrid", "marginal")]
FITS += [("direct", "least-squares"), ("direct", "joint")]


def errors(inputs, power, rows, seed):
    rng, x_sd, y_sd = np.random.default_rng(seed), 0.02**power, 0.15**power
    true = INPUTS[inputs](rng, rows)
    x, y = true + x_sd * rng.standard_normal(rows), hump(true / 4) + y_sd * rng.standard_normal(rows)
    for learning, criterion in FITS:
        network = RBFRegressor(
            3, width="shared", learning=learning, criterion=criterion, x_sd=x_sd, y_sd=y_sd
        )
        yield np.mean((network.fit(x[:, None], y).predict(GRID[:, None]) - hump(GRID / 4)) ** 2)


def main():
    print(f"Median MSE of {DRAWS} draws; the ratio is hybrid least squares over hybrid joint, draw by draw")
    print("inputs | levels | rows |", " | ".join(map(" ".join, FITS)), "| median ratio | largest ratio")
    for inputs, (levels, power), rows in product(INPUTS, [("sd", 1), ("variance", 0.5)], [30, 200]):
        mse = np.array([list(errors(inputs, power, rows, seed)) for seed in range(DRAWS)])
        ratio, cells = mse[:, 0] / mse[:, 1], [f"{value:.4f}" for value in np.median(mse, axis=0)]
        print(
            inputs,
            levels,
            rows,
            *cells,
            f"{np.median(ratio):.2f}",
            f"{ratio.max():.2f}",
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
