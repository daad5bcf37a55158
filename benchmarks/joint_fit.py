"""The joint fit of an RBF network beside odrpack, and how its time grows with the rows.

    python -m benchmarks.joint_fit

Both start from the least-squares weights and get the same network, with its exact derivatives.
"""

import time

import numpy as np
import odrpack
from threadpoolctl import threadpool_limits

from benchmarks.noisy_problems import Problem, bump, hump, waves
from sondage.models.contract import InputNoise
from sondage.models.criteria import Rows, joint, least_squares
from sondage.models.rbf.network import RadialNetwork, k_means, neighbour_widths

CASES = [  # a problem and its number of centres
    (Problem("hump", hump, 1, 200, 0.02, 0.05), 14),
    (Problem("waves", waves, 2, 1000, 0.03, 0.05), 40),
    (Problem("bump", bump, 3, 2000, 0.03, 0.05), 60),
    *((Problem("hump", hump, 1, rows, 0.02, 0.05), 14) for rows in (1000, 10_000, 100_000)),
]


def timed(call, repeats):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = call()
        times.append(time.process_time() - began)
    return min(times), result


def compare(problem, count, seed):
    """Our CPU time and sum of squares, then odrpack's."""
    x, y = problem.draw("reading", seed)
    centres = k_means(x[:2000], count, np.random.default_rng(seed))
    network = RadialNetwork(centres, 1.5 * neighbour_widths(centres, 2), np.ones(problem.factors))
    noise = InputNoise(np.full(x.shape, problem.x_sd), np.ones(problem.factors, bool))
    rows, flat = Rows(x, y, np.full(len(y), problem.y_sd**2), noise), np.zeros(count + 1)
    start, repeats = least_squares(network, flat, flat, rows).weights, 3 if len(y) <= 1000 else 1

    def adapted(method):
        return lambda z, w: method(w, np.atleast_2d(z).T).T.squeeze()

    ours, fit = timed(lambda: joint(network, start, flat, rows), repeats)
    theirs, peer = timed(
        lambda: odrpack.odr_fit(
            adapted(network.value),
            x.T.squeeze().copy(),
            y,
            start,
            weight_x=problem.x_sd**-2,
            weight_y=problem.y_sd**-2,
            jac_beta=adapted(network.weight_jacobian),
            jac_x=adapted(network.input_jacobian),
            maxit=200,
        ),
        repeats,
    )
    # Ours is recomputed from the estimated true inputs, so that both are the same sum.
    misses = (y - network.value(fit.weights, fit.inputs)) / problem.y_sd, (x - fit.inputs) / problem.x_sd
    return ours, sum(np.sum(miss**2) for miss in misses), theirs, peer.sum_square


def main():
    print("function     rows  centres  seconds  odrpack  times faster  objective over odrpack's (each draw)")
    for problem, count in CASES:
        draws = range(3 if problem.rows <= 10_000 else 1)
        ours, cost, theirs, peer_cost = np.array([compare(problem, count, seed) for seed in draws]).T
        print(
            f"{problem.name:8} {problem.rows:8,} {count:8} {ours.mean():8.4f} {theirs.mean():8.4f} "
            f"{theirs.sum() / ours.sum():13.1f}  {'  '.join(f'{r:.6f}' for r in cost / peer_cost)}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
