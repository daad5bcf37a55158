"""Best settings, on models that are exactly right, so that any miss is the search's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sondage import Numeric, Response, SondageError, Study

UNIT, WIDE = Numeric(0, 1), Numeric(-5, 5)
BIRD = "sin(b) * exp((1 - cos(a))^2) + cos(a) * exp((1 - sin(b))^2) + (a - b)^2"


@pytest.fixture(scope="module")
def disc(known):
    return known({"a": UNIT, "b": UNIT}, {"output": "a + b", "cost": "a^2 + b^2"})


@pytest.mark.parametrize(
    ("factors", "formula", "constraints", "lowest"),
    [
        (
            {"a": Numeric(-5, 10), "b": Numeric(0, 15)},
            "(b - 5.1 / (4 * pi^2) * a^2 + 5 / pi * a - 6)^2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10",
            [],
            0.397887,
        ),
        ({"a": Numeric(-10, 0), "b": Numeric(-6.5, 0)}, BIRD, ["(a + 5)^2 + (b + 5)^2 <= 25"], -106.76454),
        (
            dict.fromkeys("abcd", WIDE),
            " + ".join(f"({v}^4 - 16*{v}^2 + 5*{v})/2" for v in "abcd"),
            [],
            -156.66466,
        ),
        (dict.fromkeys("abc", UNIT), "-a * b^2 * c^3", ["a + b + c == 1"], -1 / 432),
        (dict.fromkeys("ab", Numeric(0, 5, step=1)), "-3 * a - 5 * b", ["2 * a + 3 * b <= 11"], -18),
        (
            {"a": Numeric(1e-6, 1e3, log=True), "b": Numeric(0, 9, step=3)},
            "(log10(a) + 4)^2 + (b - 4)^2",
            [],
            1,
        ),
        (
            {f"x{k}": Numeric(0, 19, step=1) for k in range(12)},
            " + ".join(f"(x{k} - {k + 0.25})^2" for k in range(12)),
            [],
            12 * 0.25**2,
        ),
    ],
)
def test_the_known_minimum_is_found_at_a_setting_that_can_be_run(
    known, factors, formula, constraints, lowest
):
    study = known(factors, {"y": formula}, constraints)
    best = study.optimize(minimize="y")
    assert best["y"][0] == pytest.approx(lowest, rel=1e-4)
    x = study.space.encode(best)
    assert study.space.feasible(x).all() and (study.space.snap(x) == x).all()


def test_the_interval_is_that_of_predict(mixed):
    best = mixed.optimize(maximize="lambda")
    assert best.iloc[0, :3].tolist() == [1, 10, "007"]
    pd.testing.assert_frame_equal(best.iloc[:, 3:], mixed.predict(best.iloc[:, :3]).iloc[:, :4])
    assert "end of its range" in best.attrs["remarks"][0]


def test_held_factors_stay(mixed):
    best = mixed.optimize(minimize="lambda", hold={"</script>": "007", "flow rate": 2})
    assert best.iloc[0, :3].tolist() == [0, 2, "007"]
    assert best["lambda"][0] == pytest.approx(3 + np.log10(2), abs=0.1)


def test_a_limit_on_another_response_binds(disc):
    best = disc.optimize(maximize="output", limits="cost <= 0.5")
    assert best["cost"][0] <= 0.5 and best["output"][0] == pytest.approx(1, abs=1e-3)


def test_a_limit_may_name_factors(disc):
    best = disc.optimize(maximize="output", limits=["a <= 0.25", "cost <= 2 * a"])
    assert_allclose(best[["a", "b"]].iloc[0], [0.25, np.sqrt(0.5 - 0.25**2)], atol=1e-3)


def test_surely_keeps_the_whole_interval_within_a_limit(known):
    study = known({"a": UNIT}, {"y": "a", "z": "a^2"}, sd=0.1)
    plain, sure = (study.optimize(maximize="y", limits="z <= 0.5", surely=s) for s in (False, True))
    assert plain["z_high"][0] > 0.52 and "95% interval" in plain.attrs["remarks"][0]
    assert 0.499 < sure["z_high"][0] <= 0.5 and not sure.attrs["remarks"]


def test_a_wanted_value_is_hit_and_the_aim_chooses_among_those_that_hit_it(disc):
    best = disc.optimize(want={"output": 0.8}, minimize="cost")
    assert_allclose(best[["a", "b", "output"]].iloc[0], [0.4, 0.4, 0.8], atol=2e-3)
    both = disc.optimize(want={"output": 1, "cost": 0.68})
    assert_allclose(sorted(both[["a", "b"]].iloc[0]), [0.2, 0.8], atol=1e-3)


def test_a_value_out_of_reach_gets_the_nearest_and_a_remark(disc):
    best = disc.optimize(want={"output": 5})
    assert best["output"][0] == pytest.approx(2) and "No allowed setting" in best.attrs["remarks"][0]


def test_a_trade_off_follows_the_true_front_from_end_to_end(disc):
    front = disc.optimize(maximize="output", minimize="cost", points=5)
    assert_allclose(front["cost"], [2, 1.5, 1, 0.5, 0], atol=2e-3)
    assert_allclose(front["cost"], front["output"] ** 2 / 2, atol=1e-3)


def test_aims_that_agree_have_no_trade_off(disc):
    front = disc.optimize(maximize=["output", "cost"], points=4)
    assert len(front) == 1 and "no trade-off" in front.attrs["remarks"][0]


def test_a_robust_maximum_prefers_a_broad_hill_to_a_higher_spike(known):
    study = known({"a": Numeric(0, 10, sd=0.3)}, {"y": "exp(-(a - 2)^2 / 0.05) + 0.8 * exp(-(a - 7)^2 / 4)"})
    assert study.optimize(maximize="y")["a"][0] == pytest.approx(2, abs=0.01)
    assert study.optimize(maximize="y", robust=True)["a"][0] == pytest.approx(7, abs=0.01)


def test_the_steadiest_way_to_a_wanted_value_is_the_one_that_propagation_gives(known):
    # Var(a b) is about (0.1 b)^2 + (0.4 a)^2, which on a b = 16 is least at b = 4 a.
    study = known({"a": Numeric(1, 10, sd=0.1), "b": Numeric(1, 10, sd=0.4)}, {"y": "a * b"})
    best = study.optimize(want={"y": 16}, robust=True)
    assert_allclose(best[["a", "b", "y_transmitted_sd"]].iloc[0], [2, 8, 0.8 * np.sqrt(2)], rtol=0.02)
    assert study.optimize(robust=True).iloc[0, :2].tolist() == [1, 1]


def test_the_steadiest_setting_is_not_where_the_model_knows_nothing():
    study = Study({"a": Numeric(0, 10, sd=0.02)}, {"y": Response(sd=0.01)})
    a = np.linspace(0, 4, 16)
    study.record({"a": a, "y": np.sin(2 * a) + 2.5 * a})
    assert study.optimize(robust=True)["a"][0] == pytest.approx(np.pi / 2, abs=0.2)


def test_a_wild_guess_is_passed_over_for_a_measured_peak_and_named():
    study = Study({"a": Numeric(0, 10)}, {"y": Response(model="k * sin(a) + m * a^4", sd=0.05)})
    a = np.linspace(0, 3, 12)
    study.record({"a": a, "y": np.sin(a) + 2e-4 * a**4})
    best = study.optimize(maximize="y")
    assert study.predict({"a": [10]})["y"][0] > best["y"][0]
    assert best["a"][0] == pytest.approx(np.pi / 2, abs=0.02) and "passed over" in best.attrs["remarks"][0]


def test_the_answer_keeps_out_of_where_runs_fail():
    study, a = Study({"a": UNIT}, {"y": Response(model="k * a", sd=0.01)}), np.linspace(0, 1, 21)
    study.record({"a": a, "y": [v if v < 0.72 else "failed" for v in a]})
    assert 0.55 < study.optimize(maximize="y")["a"][0] < 0.75


def test_only_a_candidate_is_chosen_and_it_keeps_its_label(known):
    stock = pd.DataFrame({"a": [0.1, 0.9, 0.5, 0.7], "b": [0.2, 0.3, 0.2, 0.6], "part": list("pqrs")})
    study = known({"a": UNIT, "b": UNIT}, {"y": "a + b"}, n=4, candidates=stock)
    assert study.optimize(maximize="y")["part"][0] == "s"
    assert study.optimize(maximize="y", hold={"b": 0.2})["part"][0] == "r"


def test_only_confirm_changes_the_study(known):
    study = known({"a": UNIT}, {"y": "a * (1 - a)"}, n=5)
    first = study.optimize(maximize="y")
    assert len(study.runs) == 5
    confirmed = study.optimize(maximize="y", confirm=True)
    pd.testing.assert_frame_equal(confirmed.drop(columns="run"), first)
    assert study.runs.iloc[-1][["run", "state", "a", "note"]].tolist() == [6, "planned", 0.5, "confirmation"]


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({}, "Say what is sought"),
        ({"maximize": "cots"}, "Did you mean 'cost'"),
        ({"maximize": "cost", "minimize": "cost"}, "two aims"),
        ({"maximize": "cost", "hold": {"a": 3}}, "its range is 0 to 1"),
        ({"maximize": "cost", "hold": {"z": 3}}, "not a factor"),
        ({"maximize": "cost", "hold": {"a": "hot"}}, "takes numbers"),
        ({"maximize": "cost", "limits": "output >= 3"}, "nearest gives output = 2"),
        ({"maximize": "cost", "limits": "ouptut >= 1"}, "Did you mean 'output'"),
        ({"maximize": "cost", "limits": "output == 1"}, "want that value"),
        ({"maximize": "cost", "limits": "a + b >= 1.8", "hold": {"a": 0.5}}, "a is held at 0.5"),
        ({"maximize": "cost", "robust": True}, "needs noise on the factors"),
        ({"maximize": "cost", "minimize": "output", "points": 1}, "from 2 to"),
        ({"want": {"cost": float("nan")}}, "finite"),
    ],
)
def test_a_wish_that_cannot_be_met_is_refused_and_plans_nothing(disc, wish, message):
    with pytest.raises(SondageError, match=message):
        disc.optimize(**wish, confirm=True)
    assert disc.sheet().empty


def test_without_results_there_is_nothing_to_optimize():
    with pytest.raises(SondageError, match="no measurements yet"):
        Study({"a": UNIT}, ["y"]).optimize(maximize="y")
