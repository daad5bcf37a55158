"""The example of Seghouane and Fleury, who report an MSE of 0.0105 for least squares and 0.0039 for joint.

    python -m benchmarks.rbf_paper

Three Gaussians of one width on k-means centres fit (1 + 2x - x²) exp(-x²), with noise levels of 0.02 on x and
0.15 on y. The paper calls the levels variances but uses them as standard deviations, and gives neither the
inputs' number nor their distribution. So every reading is run. Nor does it give the width: here it is the one
with the least sum of squares, and all criteria share it and the centres. The MSE is against the true curve,
evenly over [-4, 4]. Direct learning, which trains centres and widths too, is shown beside it.
"""

from itertools import product

import numpy as np

from benchmarks.noisy_problems import hump
from sondage.estimators import RBFRegressor
from sondage.models.contract import InputNoise
from sondage.models.criteria import Rows, joint, least_squares
from sondage.models.marginal.criterion import marginal
from sondage.models.rbf.network import RadialNetwork, k_means

DRAWS = 20
GRID = np.linspace(-4, 4, 401)[:, None]
INPUTS = {
    "uniform": lambda rng, n: rng.uniform(-4, 4, (n, 1)),
    "concentrated": lambda rng, n: rng.normal(0, 0.7, (n, 1)),  # k-means puts the centres near 0 and ±0.85
}


def errors(inputs, power, n, seed):
    """The MSE under least squares, joint and marginal, then with direct learning."""
    rng, x_sd, y_sd = np.random.default_rng(seed), 0.02**power, 0.15**power
    true = INPUTS[inputs](rng, n)
    x, y = true + x_sd * rng.standard_normal((n, 1)), hump(true[:, 0] / 4) + y_sd * rng.standard_normal(n)
    rows = Rows(x, y, np.full(n, y_sd**2), InputNoise(np.full((n, 1), x_sd), np.array([True])))
    centres, flat = k_means(x, 3, rng, steps=200), np.zeros(4)
    networks = [RadialNetwork(centres, np.full(3, width), np.ones(1)) for width in np.geomspace(0.4, 3, 25)]
    fits = [least_squares(network, flat, flat, rows) for network in networks]
    best = np.argmin([fit.objective for fit in fits])
    network, start = networks[best], fits[best].weights
    weights = [start, *(criterion(network, start, flat, rows).weights for criterion in (joint, marginal))]
    curves = [network.value(w, GRID) for w in weights]
    curves.append(RBFRegressor(3, learning="direct", y_sd=y_sd).fit(x, y).predict(GRID))
    return np.mean((curves - hump(GRID[:, 0] / 4)) ** 2, axis=1)


def main():
    print(f"Median MSE of {DRAWS} draws; the ratio is least squares over joint, draw by draw")
    print("inputs | levels | rows | least squares | joint | marginal | direct | median ratio | largest ratio")
    for inputs, (levels, power), n in product(INPUTS, [("sd", 1), ("variance", 0.5)], [30, 200]):
        mse = np.array([errors(inputs, power, n, seed) for seed in range(DRAWS)])
        ratio, cells = mse[:, 0] / mse[:, 1], [f"{value:.4f}" for value in np.median(mse, axis=0)]
        print(inputs, levels, n, *cells, f"{np.median(ratio):.2f}", f"{ratio.max():.2f}", sep=" | ")


if __name__ == "__main__":
    main()
