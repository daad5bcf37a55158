import itertools

import numpy as np
import pandas as pd
import pytest

from sondage import Categorical, Numeric, Response, Study

pytestmark = pytest.mark.filterwarnings("error")


def design(factors, model, n, start=None, earlier=None, sd=None, **more):
    study = Study(factors, {"y": Response(model=model, start=start, sd=sd)}, strategy="d-optimal", **more)
    if earlier is not None:
        study.plan(earlier)
    return study.suggest(n)[list(factors)]


def polynomial(d, kind):
    """Each term as the columns that it multiplies."""
    pairs = itertools.combinations_with_replacement if kind == "full quadratic" else itertools.combinations
    return [()] * (kind != "Scheffe quadratic") + [(j,) for j in range(d)] + list(pairs(range(d), 2))


@pytest.mark.parametrize(
    "case",
    ["quad3_n14", "quad3_5level_n15", "quad3_augment_n15", "twolevel7_n34", "twolevel7_n32"]
    + ["mixture3_n8", "quad2_n6", "quad3_n20"],
)
def test_linear_designs_are_as_good_as_the_published_ones(reference_data, case):
    row = pd.read_csv(reference_data / "designs/linear_references.csv", index_col="case").loc[case]
    names, terms, more = [f"x{j + 1}" for j in range(row.factors)], polynomial(row.factors, row.model), {}
    if row.candidates.startswith("simplex"):
        thirds = [parts for parts in itertools.product(range(4), repeat=3) if sum(parts) == 3]
        factor, more["candidates"] = Numeric(0, 1), pd.DataFrame(thirds, columns=names) / 3
    elif row.candidates.startswith("continuous"):
        factor = Numeric(-1, 1)
    else:
        factor = Categorical([int(level) for level in row.candidates.split()])
        if row.fixed_runs:  # the imposed runs lie between the levels
            factor = Numeric(factor.low, factor.high, step=1)
            printed = pd.read_csv(reference_data / f"designs/algdesign_{case}.csv")
            more["earlier"] = printed.loc[printed.fixed == 1, names]
    model = " + ".join("*".join([f"b{k}", *(names[j] for j in term)]) for k, term in enumerate(terms))
    runs = design(dict.fromkeys(names, factor), model, int(row.runs - row.fixed_runs), **more)

    def determinant(table):
        matrix = np.column_stack([table.to_numpy(float)[:, list(term)].prod(axis=1) for term in terms])
        assert len(matrix) == row.runs
        return np.linalg.det(matrix.T @ matrix)

    ours = determinant(pd.concat([more.get("earlier"), runs]))
    if np.isnan(row.published):
        assert ours >= determinant(pd.read_csv(reference_data / f"designs/algdesign_{case}.csv")) * (1 - 1e-9)
    elif row.measure == "D":
        digits = len(str(row.published).split(".")[1])
        assert round(ours ** (1 / len(terms)) / row.runs, digits) >= row.published
    else:
        assert 1 / ours <= row.published


@pytest.mark.parametrize(
    "case", ["compartmental", "michaelis_menten", "emax", "exponential", "mixed_inhibition"]
)
def test_locally_optimal_designs_are_the_published_ones(reference_data, case):
    rows = pd.read_csv(reference_data / "designs/locally_d_optimal.csv").query("case == @case")
    first = rows.iloc[0]
    start = {name: float(value) for name, value in (pair.split("=") for pair in first.parameters.split())}
    ranges = dict(part.split() for part in first.region.split(";"))
    factors = {name: Numeric(*map(float, span.split(".."))) for name, span in ranges.items()}
    ours, published = design(factors, first.model, len(rows), start), rows[list(factors)]

    def log_determinant(table):  # by complex steps, so that none of Sondage's derivatives is trusted
        columns = [
            pd.eval(first.model, engine="python", resolvers=[dict(table), start | {k: v + 1e-30j}])
            for k, v in start.items()
        ]
        return 2 * np.linalg.slogdet(np.imag(columns) * 1e30)[1]

    assert log_determinant(ours) > log_determinant(published) - 1e-4  # settings are rounded for the sheet
    gaps = np.abs(ours.to_numpy()[:, None] - published.to_numpy()) / [f.high for f in factors.values()]
    assert gaps.max(axis=2).min(axis=0).max() < 0.005


def test_a_line_is_measured_at_its_ends_unless_replicates_are_worthless():
    assert sorted(design({"x": Numeric(2, 5)}, "a + b * x", 6).x) == [2, 2, 2, 5, 5, 5]
    exact = np.sort(design({"x": Numeric(2, 5)}, "a + b * x", 6, sd=0).x)
    assert np.diff(exact).min() > 0.05 and exact[2] < 2.5 and exact[3] > 4.5


def test_a_cubic_in_the_calendar_year_gets_legendres_points():
    x = np.sort(design({"t": Numeric(1990, 2010)}, "a + b*t + c*t^2 + d*t^3", 4).t)
    assert (x - 2000) / 10 == pytest.approx([-1, -(0.2**0.5), 0.2**0.5, 1], abs=0.005)


def test_a_mixture_gets_the_simplex_lattice():
    factors, model = dict.fromkeys("pqr", Numeric(0, 1)), "a*p + b*q + c*r + d*p*q + e*p*r + f*q*r"
    runs = design(factors, model, 6, constraints=["p + q + r == 1"]).to_numpy()
    assert np.abs(2 * runs - np.rint(2 * runs)).max() < 0.02 and np.allclose(runs.sum(axis=1), 1)


def test_relative_noise_sends_runs_to_where_the_response_is_small():
    model, start = "a * exp(-k * t)", {"k": 1}
    assert sorted(design({"t": Numeric(0, 3)}, model, 2, start).t) == pytest.approx([0, 1], abs=0.01)
    assert sorted(design({"t": Numeric(0, 3)}, model, 2, start, sd="2%").t) == [0, 3]


def test_augmenting_fills_what_the_runs_lack_and_the_rule_as_stated_ignores_them():
    def added(**options):
        responses = {"y": Response(model="a + b * x")}
        study = Study({"x": Numeric(0, 1)}, responses, strategy="d-optimal", options=options)
        study.record({"x": [0.0, 0.01, 0.05, 0.1], "y": [1.0, 1.2, 0.9, 1.3]})
        return np.sort(study.suggest(2).x)

    assert added().tolist() == [1, 1]
    assert added(augment=False) == pytest.approx([0, 1], abs=0.1)


def test_fitted_values_replace_the_starting_ones():
    responses = {"y": Response(model="a * x / (b + x)", start={"b": 0.1})}
    study = Study({"x": Numeric(0, 3)}, responses, strategy="d-optimal")
    x = np.array([0.05, 0.1, 2.8, 2.9, 3])
    study.record({"x": x, "y": x / (2 + x) + 1e-4 * np.array([1, -1, 1, -1, 0])})
    assert study.suggest(1).x[0] == pytest.approx(6 / 7, abs=0.05)


def test_a_nonlinear_formula_without_starting_values_says_so():
    study = Study({"x": Numeric(0, 3)}, {"y": Response(model="a * x / (b + x)")}, strategy="d-optimal")
    plan = study.suggest(4)
    assert plan.x.nunique() == 4 and "not linear in b" in plan.attrs["remarks"][0]


def test_two_formulas_share_one_design():
    responses = {"u": Response(model="a + b * p"), "v": Response(model="c + d * q + e * q^2")}
    plan = Study(dict.fromkeys("pq", Numeric(-1, 1)), responses, strategy="d-optimal").suggest(6)
    assert sorted(plan.p) == [-1] * 3 + [1] * 3
    assert sorted(plan.q) == pytest.approx([-1, -1, 0, 0, 1, 1], abs=0.01)


def test_places_where_a_formula_is_undefined_are_passed_over():
    assert sorted(design({"x": Numeric(-2, 5, step=1)}, "a + b * log(x)", 2).x) == [1, 5]


@pytest.mark.parametrize("augment", [True, False])
def test_the_default_model_borrows_a_perceptron_and_looks_where_runs_are_lacking(augment):
    study = Study({"x": Numeric(0, 1)}, ["y"], strategy="d-optimal", options={"augment": augment})
    x = np.linspace(0, 0.4, 12)
    study.record({"x": x, "y": np.sin(12 * x)})
    new = study.suggest(3).x
    assert new.nunique() == 3 and new.max() > 0.8
