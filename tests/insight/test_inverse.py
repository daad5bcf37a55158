"""From readings back to inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sondage
from benchmarks import insight as benchmark
from sondage import Numeric, SondageError
from sondage.insight.digits import to_doubt

UNIT = Numeric(0, 1)


@pytest.fixture(scope="module")
def hill(known):
    return known({"x": Numeric(0, 4)}, {"y": "x * (4 - x)"}, sd=0.05)


@pytest.mark.parametrize("example", benchmark.ISO_6143)
def test_iso_6143_unknowns_get_their_published_contents(reference_data, example):
    found, published = benchmark.iso_answers(reference_data, example)
    assert (np.abs(found["content"] - published[:, 0]) < 0.06 * published[:, 1]).all()
    assert_allclose(found["content_sd"], published[:, 1], rtol=0.005)
    assert_allclose(found["content_high"] - found["content_low"], 2 * 1.96 * published[:, 1], rtol=0.01)


def test_intervals_cover_the_true_input():
    assert 0.92 <= benchmark.coverage("saturating", "formula", calibrations=25) <= 0.98


def test_a_line_gives_the_textbook_sd_and_fiellers_interval():
    from scipy.stats import t

    x, y = np.arange(8.0), np.array([0.3, 0.7, 2.4, 2.7, 4.5, 4.6, 6.3, 6.8])
    (b, a), (squares,), *_ = np.polyfit(x, y, 1, full=True)
    s2, sxx, value = squares / 6, ((x - 3.5) ** 2).sum(), (5 - a) / b
    k = t.ppf(0.975, 6) ** 2 * s2
    ends = 3.5 + np.sort(np.roots([b**2 - k / sxx, -2 * b * (5 - y.mean()), (5 - y.mean()) ** 2 - k * 9 / 8]))
    found = sondage.fit({"x": x, "y": y}, "y", model="a + b * x").inverse(5).iloc[0]
    sd = np.sqrt(s2 * (9 / 8 + (value - 3.5) ** 2 / sxx)) / b
    assert_allclose(found[["x", "x_sd", "x_low", "x_high"]].astype(float), [value, sd, *ends], rtol=1e-5)


def test_several_solutions_and_none_are_said_so(hill):
    found = hill.inverse([3, 9, 4.02])
    assert found.index.tolist() == [0, 0, 1, 2] and found["solutions"].tolist() == [2, 2, 0, 0]
    assert_allclose(found["x"], [1, 3, np.nan, np.nan], atol=1e-6)
    none, grazing, several = found.attrs["remarks"]
    assert "9, 4.02, there is no solution" in none and "= 4.02, the curve does come" in grazing
    assert "several values of x" in several


def test_solutions_that_noise_cannot_tell_apart_share_their_interval(hill):
    found = hill.inverse(3.99)
    assert found["x_low"].max() < 1.9 and found["x_high"].min() > 2.1


def test_a_solution_just_past_the_range_is_marked(known):
    found = known({"x": UNIT}, {"y": "2 * x"}).inverse([2.1, 2, 0, 50])
    assert_allclose(found["x"], [1.05, 1, 0, np.nan], atol=1e-9)
    assert found["extrapolated"].tolist() == [True, False, False, False]


def test_a_plateau_sets_no_upper_bound(known):
    found = known({"x": Numeric(0, 8)}, {"y": "1 - exp(-x)"}, sd=0.02).inverse(0.99).iloc[0]
    assert 2 < found["x_low"] < found["x"] and found["x_high"] == np.inf


def test_a_pole_is_no_solution(known):
    found = known({"x": UNIT}, {"y": "1 / (x - 0.4321)"}).inverse(5)
    assert_allclose(found["x"], [0.6321])


def test_the_noise_of_held_factors_is_passed_on(known):
    study = known({"x": Numeric(1, 100, log=True), "t": Numeric(0, 9, sd=0.3)}, {"y": "x + t"}, n=60)
    found = study.inverse(12, 0.4, hold={"t": 2}).iloc[0]
    assert_allclose([found["x"], found["x_sd"]], [10, 0.5], rtol=0.01)


def test_the_other_part_of_a_mixture_makes_up_the_rest(known):
    study = known(dict.fromkeys("abc", UNIT), {"y": "3 * a + b"}, ["a + b + c == 1"])
    assert_allclose(study.inverse(1.3, factor="a", hold={"c": 0.2})["a"], [0.25], rtol=1e-6)


def test_a_committee_is_inverted_at_a_held_level(mixed):
    found = mixed.inverse(4, hold={"flow rate": 1, "</script>": "007"})
    assert_allclose(found["T (°C)"], [0.5], atol=0.05)


def test_each_row_of_a_table_keeps_its_label_and_its_own_known_factors(known):
    study = known({"x": UNIT, "t": Numeric(0, 9)}, {"y": "x + t"})
    found = study.inverse(
        {"sample": ["007", "p", "q"], "y": [5.5, 2.25, 5.75], "t": [5, 2, 5], "x": [None] * 3}
    )
    assert_allclose(found["x"], [0.5, 0.25, 0.75])
    assert found["sample"].tolist() == ["007", "p", "q"] and found["t"].tolist() == [5, 2, 5]


def test_a_table_a_list_and_a_percentage_say_the_same(hill):
    listed = hill.inverse([1, 2], [0.1, 0.2])
    pd.testing.assert_frame_equal(hill.inverse([1, 2], "10%"), listed)
    pd.testing.assert_frame_equal(hill.inverse(pd.DataFrame({"Y": [1, 2], "y_sd": [None, 0.2]}), 0.1), listed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"readings": 1}, "Hold all but one of"),
        ({"readings": 1, "hold": {"T (°C)": 1, "flow rate": 1}}, "has levels"),
        ({"readings": 1, "factor": "flow rate", "hold": {"flow rate": 1}}, "is held"),
        ({"readings": [np.nan]}, "no blank"),
        ({"readings": [1, 2], "sd": [1]}, "2 readings and 1 sd"),
        ({"readings": 1, "sd": -1}, "0 or more"),
    ],
)
def test_a_question_without_an_answer_is_refused(mixed, arguments, message):
    with pytest.raises(SondageError, match=message):
        mixed.inverse(**arguments)


def test_values_are_written_to_the_place_of_their_doubt():
    assert to_doubt(0.16377, 5.99230, -0.001, np.inf) == ["0.16", "5.99", "0.00", "inf"]
    assert to_doubt(1234, 987654) == ["1200", "987700"]
    assert to_doubt(2e-14, 1.2341e-12) == ["2.0e-14", "1.234e-12"]
