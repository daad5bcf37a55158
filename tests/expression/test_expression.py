import math
import unicodedata

import numpy as np
import pytest

from sondage import limits
from sondage.errors import SondageError
from sondage.expression import FUNCTIONS, parse, parse_comparisons
from sondage.expression.formula import parameters
from sondage.models import storage

AT = {"a": 0.3, "b": 0.7, "c": 1.9}
PYTHON = {**vars(math), "abs": abs, "min": min, "max": max, "sign": lambda v: math.copysign(1, v)}
TEXTS = [
    *(f"{name}(a * b{', b / c' if count == 2 else ''})" for name, count in FUNCTIONS.items()),
    "a - b - c",
    "a - (b - c)",
    "a / b / c",
    "a / (b * c) * pi",
    "-a ** 2",
    "(-a) ** 2",
    "c ** -a",
    "a ** b ** c",
    "(a ** b) ** c",
    "- - a + -(b + c) * +2",
    "1e-3 * a + .5 - 2. * b + 1E2",
    "max(a, b, c) - min(c, a, b)",
]


@pytest.mark.parametrize("text", TEXTS)
def test_values_agree_with_python_and_survive_printing(text):
    tree = parse(text)
    assert tree.evaluate(AT) == pytest.approx(eval(text, dict(PYTHON), AT), rel=1e-14)
    assert parse(str(tree)) == tree == parse(text.replace("**", "^"))


@pytest.mark.parametrize("text", TEXTS)
def test_derivatives_agree_with_finite_differences(text):
    for tree in parse(text), parse(text).derivative("a"):
        for name, value in AT.items():
            up, down = (tree.evaluate(AT | {name: value + h}) for h in (1e-6, -1e-6))
            assert tree.derivative(name).evaluate(AT) == pytest.approx((up - down) / 2e-6, abs=1e-6, rel=1e-6)


@pytest.mark.parametrize("text, x", [("(x / k)^n", 0), ("sqrt(k * x) * n", 0), ("n / (1 + exp(k * x))", 1e4)])
def test_parameter_slopes_stay_finite_where_the_curve_is_flat_in_them(text, x):
    assert [parse(text).derivative(p).evaluate({"x": x, "k": 2, "n": 0.5}) for p in "kn"] == [0, 0]


def test_undefined_values_are_nan_and_integers_do_not_overflow():
    assert np.isnan(parse("log(x) + x^0.5").evaluate({"x": [-1]})).all()
    assert parse("x^x^x").evaluate({"x": np.array([9])}) == np.inf


def test_names_are_never_read_as_something_else():
    tree = parse("E + lambda * `flow rate` - `T (°C)` + x1 * x10 + débit + exp + e + `pi`")
    assert tree.names == ("E", "lambda", "flow rate", "T (°C)", "x1", "x10", "débit", "exp", "e", "pi")
    assert parse(str(tree)) == tree
    assert parse("pi").names == () and parse("pi", known=["pi"]).names == ("pi",)
    decomposed = unicodedata.normalize("NFD", "débit")
    assert parse("débit", known=[decomposed]).names == (decomposed,)


@pytest.mark.parametrize("text", ["`pi`", "`π`"])
def test_a_name_spelt_like_the_constant_stays_a_name_when_printed(text):
    assert parse(str(parse(text))).names == (text.strip("`"),)


def test_signs_pasted_from_a_document_are_read():
    assert parse_comparisons("2 × a − b² ≤ LN(c)") == parse_comparisons("2 * a - b^2 <= log(c)")


def test_a_chain_of_comparisons_gives_each_link():
    assert [str(link) for link in parse_comparisons("0 < a - b <= 5")] == ["0 < a - b", "a - b <= 5"]


@pytest.mark.parametrize(
    "text, place, advice",
    [
        ("2x", 2, "write \\*"),
        ("a + * b", 5, "should come here"),
        ("(a + b", 7, "closing bracket"),
        ("1,5 * a", 2, "with a point"),
        ("a + sqr(b)", 5, "did you mean sqrt"),
        ("exp(a, b)", 1, "one argument"),
        ("a + `b", 5, "in pairs"),
        ("y = a", 3, "right-hand side"),
        ("a.real", 2, "no meaning"),
        ("a * flow rate", 10, "`flow rate`"),
        ("a * feed-rate", 5, "`feed-rate`"),
        ("1e999", 1, "too large"),
        ("", 1, "should come here"),
    ],
)
def test_errors_point_at_the_place(text, place, advice):
    with pytest.raises(SondageError, match=f"character {place}: .*{advice}"):
        parse(text, known=["flow rate", "feed-rate"])


@pytest.mark.parametrize(
    "text", ["(" * 999 + "a", "-" * 999 + "a", "a^" * 999 + "a", "a*" * 999 + "a", "a+" * 9999]
)
def test_excessive_expressions_are_refused(text):
    with pytest.raises(SondageError, match="nested|shorten"):
        parse(text)


def test_the_deepest_and_longest_expressions_can_be_differentiated_and_stored():
    deep = parse("sin(" * (limits.EXPRESSION_DEPTH - 1) + "a" + ")" * (limits.EXPRESSION_DEPTH - 1))
    assert deep.derivative("a").evaluate({"a": 0}) == 1
    assert storage.load(storage.dump(deep)) == deep
    assert parse("+".join(["a"] * 3000)).derivative("a").evaluate({}) == 3000


def test_parameters_are_the_names_that_are_not_factors():
    formula = parse("T * exp(-t / t0) + time0 * time + time_max")
    assert parameters(formula, ["t", "time"], ["y"]) == ("T", "t0", "time0", "time_max")


@pytest.mark.parametrize("text", ["a * time / (b + tiem)", "a * Time", "a * X", "a * yield", "2 * time"])
def test_a_likely_slip_is_not_taken_for_a_parameter(text):
    with pytest.raises(SondageError):
        parameters(parse(text), ["time", "x"], ["yield"])
