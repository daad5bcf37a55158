"""CPU time for a perceptron to reach the best test error of scikit-learn's MLPRegressor.

    python -m benchmarks.perceptron [coverage]

Both get 12 tanh units and standardised data. scikit-learn runs L-BFGS and Adam, each with two weight decays
and three limits on its steps, and is charged only for the one run with the best test error. Sondage runs for
1, 2, 3... rounds, and is charged for the first run that does as well.

`coverage` gives instead the share of the true values within the 95% intervals of both kinds of network.
"""

import sys
import time
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.neural_network import MLPRegressor as Peer
from threadpoolctl import threadpool_limits

from benchmarks.problems import FIRST, sobol
from sondage.estimators import MLPRegressor, RBFRegressor

CASES = {"franke": 100, "friedman": 100, "piston": 120, "borehole": 120}  # rows
COVERED = "front", "gramacy", "ishigami", "rotor", "piston_noisy"
HIDDEN, SEEDS = 12, 3


def compare(problem, rows, seed):
    """(error, seconds) for scikit-learn, for Sondage when it has caught up, and for Sondage at its end."""
    u = sobol(problem.d, rows, seed)
    y = problem.measure(u, seed)

    def run(regressor):
        began = time.process_time()
        regressor.fit((u - 0.5) * 12**0.5, (y - y.mean()) / y.std())
        seconds = time.process_time() - began
        predicted = regressor.predict((problem.test_points - 0.5) * 12**0.5)
        return problem.score(y.mean() + y.std() * predicted), seconds

    common = {"hidden_layer_sizes": [HIDDEN], "activation": "tanh", "random_state": seed}
    common |= {"tol": 0, "learning_rate_init": 0.01}
    peer = min(
        run(Peer(solver=solver, alpha=alpha, max_iter=steps, n_iter_no_change=steps, **common))
        for solver, alpha, steps in product(["lbfgs", "adam"], [1e-4, 1e-2], [200, 1000, 4000])
    )
    ours = [run(MLPRegressor(HIDDEN, starts=1, rounds=k, random_state=seed)) for k in (1, 2, 3, 4, 6, 8, 12)]
    return peer, next((result for result in ours if result[0] <= peer[0]), (np.nan, np.nan)), ours[-1]


def coverage():
    for name, regressor in product(COVERED, (MLPRegressor, RBFRegressor)):
        problem, shares = FIRST[name], []
        true = replace(problem, noise=0).measure(problem.test_points, 0)
        for seed in range(SEEDS):
            u = sobol(problem.d, problem.budget, seed)
            fitted = regressor(random_state=seed).fit(u, problem.measure(u, seed))
            mean, sd = fitted.predict(problem.test_points, return_std=True)
            shares.append(np.mean(np.abs(mean - true) < 1.96 * sd))
        print(f"{name:13} {problem.budget:4} rows  {regressor.__name__} {np.mean(shares):.0%}", flush=True)


def main():
    print("problem   scikit-learn: error, seconds   Sondage as good: seconds, times faster   at its end")
    ratios = []
    for name, rows in CASES.items():
        results = np.array([compare(FIRST[name], rows, seed) for seed in range(SEEDS)])
        peer, caught_up, end = np.exp(np.nanmean(np.log(results), axis=0))
        ratios.extend(faster := results[:, 0, 1] / results[:, 1, 1])
        print(
            f"{name:9} {peer[0]:19.4f} {peer[1]:8.3f} {caught_up[1]:26.4f} "
            f"{np.exp(np.nanmean(np.log(faster))):13.1f}   {end[0]:.4f} in {end[1]:.3f} s"
            f"   never as good: {np.isnan(faster).sum()} of {SEEDS}",
            flush=True,
        )
    print(f"geometric mean {np.exp(np.nanmean(np.log(ratios))):.1f} times faster")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # scikit-learn reports each limit on its steps
    with threadpool_limits(1):
        coverage() if "coverage" in sys.argv else main()
