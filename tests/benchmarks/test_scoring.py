import numpy as np
import pytest

for package in ("filelock", "uqtestfuns"):
    pytest.importorskip(package, reason="the benchmarks need the bench extra")

from benchmarks import fewest_runs, ours, ratios, trust  # noqa: E402
from benchmarks.curves import Curves  # noqa: E402
from benchmarks.peers.tuned_gp import Process, gaussian, matern  # noqa: E402
from benchmarks.pools import POOLS  # noqa: E402
from benchmarks.problems import FIRST  # noqa: E402
from benchmarks.second_suite import building, coating  # noqa: E402

RUNS = [10, 20, 40, 80]


def power_law(scale, power=2):
    return {"runs": RUNS, "error": [scale / n**power for n in RUNS]}


def test_interpolation_is_exact_on_a_power_law():
    assert ratios.runs_to_reach(power_law(1), 1 / 25**2) == pytest.approx(25)


def test_a_lucky_dip_does_not_count_as_reaching_an_error():
    assert ratios.runs_to_reach({"runs": RUNS, "error": [1, 0.1, 0.4, 0.1]}, 0.2) == pytest.approx(
        40 * 2**0.5
    )


def test_losing_gives_the_reciprocal_of_winning():
    assert ratios.runs_ratio(power_law(1), power_law(9)) == pytest.approx(3)
    assert ratios.runs_ratio(power_law(9), power_law(1)) == pytest.approx(1 / 3)


def test_a_runaway_lead_is_capped_and_pays_for_its_start():
    assert ratios.error_ratio(power_law(1), power_law(1e6)) == 10
    assert ratios.runs_ratio(power_law(1), power_law(1e6)) == 8


def test_each_ratio_is_against_the_best_of_its_own_references():
    mine = {"franke": {0: power_law(0.5), 1: power_law(2)}}
    peers = {
        "botorch": {"franke": {0: power_law(16), 1: power_law(16)}},
        "smt": {"franke": {0: power_law(4), 7: power_law(1e6)}},
        "dgpsi": {},
        "tuned_gp": {"franke": {0: power_law(3), 1: power_law(3)}},
    }
    row = fewest_runs.compare(mine, peers).loc["franke"]
    assert (row["fewer runs"], row["lower error"]) == pytest.approx((2, 3))
    assert fewest_runs.gaps(mine, peers) == [
        "smt has 1 of 2 seeds on franke.",
        "dgpsi has 0 of 2 seeds on franke.",
    ]


def believing(factor):
    runs = np.arange(10, 100, 2)
    return {"runs": runs, "error": 1 / runs, "coverage": [0.9] * 45} | dict.fromkeys(
        ["rmse", "rmse_high"], factor / runs
    )


def test_trust_tells_honest_from_rosy_and_timid_estimates():
    honest, rosy, timid, never = (trust.figures([believing(factor)]) for factor in (1, 0.4, 1.4, 50))
    assert (honest["within 2x"], honest["wrong stops"], honest["median late"]) == (1, 0, 0)
    assert (rosy["within 2x"], rosy["rosy by 1.5x"], rosy["wrong stops"]) == (0, 1, 1)
    assert timid["median late"] == pytest.approx(0.4, abs=0.05)
    assert (never["stopped"], never["median late"]) == (0, np.inf)


def test_predicting_the_mean_scores_one():
    problem = FIRST["ishigami"]
    assert problem.score(np.full(2048, problem.test_values.mean())) == pytest.approx(1)
    assert problem.sd**2 == pytest.approx(13.8446, rel=0.005)  # the function's exact variance


def test_noise_has_the_stated_size_however_runs_are_batched():
    problem = FIRST["front_noisy"]
    u = problem.test_points
    y = problem.measure(u, seed=3)
    assert problem.score(y) == pytest.approx(0.05, rel=0.05)
    assert np.array_equal(y[700:], problem.measure(u[700:], seed=3, done=700))


def test_one_row_in_each_twenty_is_spoilt():
    assert np.count_nonzero(ours.gross_errors(100, 0.05, seed=0).reshape(5, 20), axis=1).tolist() == [1] * 5


def test_a_pool_and_its_test_rows_share_out_the_table(reference_data):
    split = POOLS["yacht"].split(0)
    assert (len(split.pool), len(split.test_points)) == (206, 102)
    assert split.pool.merge(split.test_points).empty


def test_simulators_agree_with_closed_forms():
    assert coating(np.zeros((1, 2)))[0] == pytest.approx((0.52 / 2.52) ** 2)  # bare glass
    uniform = np.sqrt(1e8 / 1e5) * np.sin(np.pi / 34) / np.pi
    assert building(np.array([[1e8] * 8 + [1e5] * 7]))[0] == pytest.approx(uniform)


@pytest.mark.parametrize("shape", [gaussian, matern])
def test_the_baseline_descends_its_true_gradient(shape):
    u = np.random.default_rng(0).random((15, 2))
    cost, at = Process(shape, u, np.sin(5 * u.sum(axis=1)))._cost, np.array([-1, -0.5, 0.3, -3])
    differences = [(cost(at + step)[0] - cost(at - step)[0]) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert cost(at)[1] == pytest.approx(differences, rel=1e-5)


def test_adding_a_curve_keeps_the_others(tmp_path):
    for seed in (1, 0):
        Curves("method", tmp_path).add("franke", seed, power_law(seed + 1), {})
    assert Curves("method", tmp_path).by_problem() == {"franke": {0: power_law(1), 1: power_law(2)}}
