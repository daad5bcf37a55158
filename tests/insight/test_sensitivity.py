"""Shares of variance, against those that can be worked out by hand."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from sondage import Categorical, Numeric, Response, Study

UNIT = Numeric(0, 1)


def indices(study):
    return study.sensitivity().loc[[n for n in study.space.names if study.space.factors[n].scale.count > 1]]


def test_ishigami_gives_its_analytic_indices(known):
    factors = dict.fromkeys("abc", Numeric(-np.pi, np.pi))
    found = indices(known(factors, {"y": "sin(a) + 7 * sin(b)^2 + 0.1 * c^4 * sin(a)"}))
    assert found.attrs["method"] == "Sobol indices"
    assert_allclose(found["first"], [0.3139, 0.4424, 0], atol=0.01)
    assert_allclose(found["total"], [0.5576, 0.4424, 0.2437], atol=0.01)
    assert found["first_sd"].isna().all()  # a formula is no committee


def test_levels_and_logarithms_get_their_shares_with_a_spread(mixed):
    variances = np.array([4 / 12, 4 / 12, 9 * (1 / 7) * (6 / 7)])
    found = indices(mixed)
    assert_allclose(found[["first", "total"]].T, [variances / variances.sum()] * 2, atol=0.03)
    assert found["total_sd"].between(0, 0.1).all()
    assert mixed.sensitivity().index[0] == "</script>"


def test_a_held_factor_is_left_out_and_listed_numbers_count_equally(known):
    factors = {"a": Categorical([0, 1, 5]), "b": Numeric(0, 4, step=1), "c": Categorical([2])}
    found = indices(known(factors, {"y": "a + b + c"}))
    assert_allclose(found["first"], np.array([14 / 3, 2]) / (14 / 3 + 2), atol=0.01)


def test_on_a_triangle_a_factor_shares_credit_with_the_one_tied_to_it(known):
    # y = a on a + b <= 1: E[a | b] = (1 - b) / 2 has a quarter of the variance, and leaves three quarters.
    found = indices(known({"a": UNIT, "b": UNIT, "c": UNIT}, {"y": "a"}, ["a + b <= 1"]))
    assert found.attrs["method"] == "Kucherenko indices"
    assert_allclose(found["first"], [1, 0.25, 0], atol=0.02)
    assert_allclose(found["total"], [0.75, 0, 0], atol=0.04)


def test_in_a_mixture_the_other_parts_keep_their_proportions(known):
    # a = (1 - b) u, with u uniform and independent of b, so b's total is E[u^2] Var(b) / Var(a) = 1/3.
    found = indices(known(dict.fromkeys("abc", UNIT), {"y": "a"}, ["a + b + c == 1"]))
    assert_allclose(found["first"], [1, 0.25, 0.25], atol=0.03)
    assert_allclose(found["total"], [1, 1 / 3, 1 / 3], atol=0.06)


def test_a_factor_that_cannot_move_alone_has_no_total(known):
    factors = {"a": Numeric(1, 4), "b": Numeric(1, 4), "c": UNIT}
    found = indices(known(factors, {"y": "a + c"}, ["a * b == 4"]))
    assert found["total"].isna().tolist() == [True, True, False]
    assert_allclose(found["first"]["a"], found["first"]["b"], atol=0.01)


def test_candidates_give_correlation_ratios(known):
    table = pd.DataFrame(np.random.default_rng(0).random((400, 2)).round(3), columns=["a", "b"])
    found = indices(known({"a": UNIT, "b": UNIT}, {"y": "a"}, candidates=table))
    assert found.attrs["method"] == "correlation ratios"
    assert_allclose(found["first"], [1, 0], atol=0.04)


def test_a_flat_response_credits_no_factor():
    study = Study({"a": UNIT, "b": UNIT}, {"y": Response(model="c + 0 * a")})
    study.record({"a": [0, 0.5, 1], "b": [1, 0, 0.5], "y": [7, 7, 7]})
    assert (study.sensitivity()[["first", "total"]] == 0).all(axis=None)


def test_an_untested_factor_is_not_called_unimportant():
    study = Study({"a": UNIT, "t": Numeric(20, 80)}, ["y"])
    study.record({"a": np.linspace(0, 1, 10), "t": [25] * 10, "y": np.linspace(0, 1, 10) ** 2})
    assert any("t is untested" in remark for remark in study.sensitivity().attrs["remarks"])
    assert "t (untested)" in study.figures()["sensitivity"].layout.yaxis.ticktext
