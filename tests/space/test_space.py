import itertools
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from sondage.design import strategy
from sondage.design.situation import Situation
from sondage.errors import SondageError
from sondage.space import Categorical, Numeric, Space


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def parts(count, **options):
    return {f"x{i}": Numeric(0, 1, **options) for i in range(count)}


def written(space, x):
    """Rows as exact fractions of the text on a sheet."""
    columns = {name: column.tolist() for name, column in space.decode(x).items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return [{k: v if isinstance(v, str) else Fraction(repr(v)) for k, v in row.items()} for row in rows]


def random_factor(rng):
    """A factor, and one of its values."""
    unit = Decimal(10) ** int(rng.integers(-7, 5))
    low, step, count = int(rng.integers(-20, 20)), int(rng.choice([1, 2, 5, 25])), int(rng.integers(2, 40))
    kind = rng.choice(["plain", "plain", "stepped", "log", "log stepped", "listed", "text", "fixed"])
    low = abs(low) + 1 if "log" in kind else low
    grid = [float((low + k * step) * unit) for k in range(count + 1)]
    value = grid[rng.integers(1, count)]
    if kind == "text":
        return Categorical([f"level {k}" for k in range(count // 4 + 1)]), None
    if kind in ("listed", "fixed"):
        return Categorical(sorted({value, *grid[::7]}) if kind == "listed" else [value]), value
    return Numeric(
        grid[0], grid[-1], float(step * unit) if "stepped" in kind else None, log="log" in kind
    ), value


def random_space(rng):
    """Factors, with constraints built around a point that meets them; and each constraint as a function."""
    made = {f"f{i}": random_factor(rng) for i in range(rng.integers(1, 8))}
    factors = {name: factor for name, (factor, _) in made.items()}
    point = {name: Fraction(repr(value)) for name, (_, value) in made.items() if value is not None}
    texts, checks = [], []
    for _ in range(rng.integers(0, 4) if point else 0):
        names = rng.choice(list(point), rng.integers(1, min(len(point), 4) + 1), replace=False).tolist()
        sizes = [
            Fraction(10) ** int(np.ceil(np.log10(max(-factors[n].low, factors[n].high) or 1))) for n in names
        ]
        terms = [
            (int(rng.choice([-2, 1, 1, 3])), n, s, int(rng.choice([1, 1, 1, 2])))
            for n, s in zip(names, sizes, strict=True)
        ]

        def total(row, terms=terms):
            return sum(c * (row[n] / s) ** p for c, n, s, p in terms)

        relation = rng.choice(["<=", ">=", "=="], p=[0.4, 0.35, 0.25])
        bound = total(point) + {"<=": 1, ">=": -1, "==": 0}[relation] * Fraction(
            str(rng.choice([0.001, 0.02, 0.3]))
        )
        left = " + ".join(f"{c} * ({n} / {float(s)})" + ("^2" if p == 2 else "") for c, n, s, p in terms)
        texts.append(f"{left} {relation} {float(bound)}")
        checks.append((total, relation, bound))
    return factors, texts, checks


@pytest.mark.parametrize("seed", range(40))
def test_every_run_is_in_range_on_step_feasible_and_distinct(seed):
    rng = np.random.default_rng(seed)
    factors, texts, checks = random_space(rng)
    space, none = Space(factors, texts), np.empty((0, len(factors)))
    pool, sample = space.pool(64, rng), space.sample(16, rng)
    first = strategy("random")(Situation(space, (), none, none, none, True, rng), 3)
    second = strategy("space-filling")(Situation(space, (), none, first, none, True, rng), 3)
    assert len(sample) == 16 and len(first) + len(second) >= min(6, len(pool)) > 0
    for x in pool, np.vstack([first, second]):
        assert len(np.unique(x, axis=0)) == len(x)
    x = np.vstack([pool, sample, first, second, space.nudge(sample, 0.2, rng)])
    assert space.feasible(x).all() and space.contains(x).all()
    assert (space.encode(space.decode(x)) == x).all()
    assert space.feasible(again := space.snap(x)).all()
    assert space.axes.to_unit(again) == pytest.approx(space.axes.to_unit(x), abs=1e-3)
    for row in written(space, x):
        for name, factor in factors.items():
            if isinstance(factor, Categorical):
                assert (float(row[name]) if factor.numeric else row[name]) in factor.levels
            else:
                assert factor.low <= float(row[name]) <= factor.high
                assert (
                    not factor.step
                    or (row[name] - Fraction(repr(factor.low))) % Fraction(repr(factor.step)) == 0
                )
        for total, relation, bound in checks:
            over = total(row) - bound
            assert {"<=": over, ">=": -over, "==": abs(over)}[relation] <= 1e-9


def test_values_are_short_and_integers_are_ints(rng):
    space = Space(
        {
            "a": Numeric(0.003, 0.7, log=True),
            "b": Numeric(0, 1, 0.1),
            "c": Numeric(20, 80),
            "n": Numeric(1, 6, 1),
        }
    )
    columns = space.decode(space.pool(500, rng))
    assert set(map(repr, columns["b"].tolist())) == {f"{k / 10:.1f}" for k in range(11)}
    assert all(float(f"{v:.4g}") == v for v in [*columns["a"], *columns["c"]])
    assert columns["n"].dtype == np.int64 and (columns["a"].min(), columns["a"].max()) == (0.003, 0.7)
    assert space.decode(np.array([[0.1, 0.1, 19.6, 2.5]]))["n"] == 2.5


@pytest.mark.parametrize("unit", [1e-30, 1e-9, 1e12])
def test_a_change_of_unit_gives_the_same_points(unit):
    def points(unit):
        factors = {"a": Numeric(0, unit), "b": Numeric(unit / 100, unit, log=True)}
        return Space(factors, [f"a + b <= {unit}"]).sample(50, np.random.default_rng(0)) / unit

    assert points(unit) == pytest.approx(points(1.0), abs=2e-4)


def test_every_step_and_listed_number_has_an_equal_share(rng):
    x = Space({"a": Numeric(1, 4, 1), "b": Categorical([1, 2, 50, 100])}).sample(256, rng)
    assert [np.unique(column, return_counts=True)[1].tolist() for column in x.T] == [[64] * 4] * 2


@pytest.mark.parametrize(
    "relation, test", [("<=", lambda v: v <= 11), ("<", lambda v: v < 11), ("==", lambda v: v == 11)]
)
def test_a_small_grid_is_offered_whole(relation, test, rng):
    space = Space({"a": Numeric(0, 5, 1), "b": Categorical([0, 1, 2, 5])}, [f"2*a + 3*b {relation} 11"])
    cells = [(a, b) for a, b in itertools.product(range(6), [0, 1, 2, 5]) if test(2 * a + 3 * b)]
    assert sorted(map(tuple, space.pool(4, rng))) == cells


@pytest.mark.parametrize(
    "count, rule, total, others", [(3, "==", 1, 2), (10, "==", 1, 9), (3, "<=", 0.084, 3), (12, "<=", 1, 12)]
)
def test_a_simplex_is_sampled_uniformly(count, rule, total, others, rng):
    x = Space(parts(count), [f"{' + '.join(parts(count))} {rule} {total}"]).sample(600, rng)
    assert max(stats.kstest(column / total, stats.beta(1, others).cdf).statistic for column in x.T) < 0.08


def test_a_tiny_curved_region_is_sampled_uniformly(rng):
    x = Space(parts(4), [" + ".join(f"({name} - 0.4)^2" for name in parts(4)) + " <= 0.002"]).sample(600, rng)
    assert stats.kstest((((x - 0.4) ** 2).sum(axis=1) / 0.002) ** 2, "uniform").statistic < 0.08


def test_an_equality_between_integers_yields_many_solutions(rng):
    x = Space({name: Numeric(0, 100, 1) for name in "abcd"}, ["7*a + 11*b + 13*c + 17*d == 1500"]).sample(
        200, rng
    )
    assert (x @ [7, 11, 13, 17] == 1500).all() and len(np.unique(x, axis=0)) > 150


def test_mixtures_sum_exactly_and_the_pool_reaches_their_corners(rng):
    space = Space(parts(4), ["x0 + x1 + x2 + x3 == 1"])
    pool = space.pool(1000, rng)
    assert all(sum(row.values()) == 1 for row in written(space, pool))
    assert (pool.max(axis=0) > 0.99).all() and (np.round(pool, 4) == pool).all()


def test_the_pool_reaches_a_curved_boundary(rng):
    radius = np.hypot(*Space(parts(2), ["x0^2 + x1^2 <= 0.5"]).pool(400, rng).T) / 0.5**0.5
    assert radius.max() <= 1 + 1e-11 and (radius > 0.999).sum() > 20


def test_huge_spaces_are_not_enumerated(rng):
    levels = {f"c{i}": Categorical([f"L{k}" for k in range(30)]) for i in range(4)}
    spaces = [(parts(12, step=0.05), []), (levels | parts(4, step=0.01), ["x0 + x1 + x2 + x3 == 1"])]
    Space(parts(1)).sample(1, rng)  # imports are not counted
    tracemalloc.start()
    sizes = [len(Space(*space).pool(1000, rng)) for space in spaces]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert min(sizes) > 950 and peak < 50e6


def test_a_clash_names_the_guilty_constraints_alone():
    with pytest.raises(SondageError) as caught:
        Space(parts(3), ["x0 + x1 <= 0.6", "x2 <= 0.9", "x0 * x1 >= 0.2"])
    assert "'x0 + x1 <= 0.6' and 'x0 * x1 >= 0.2'" in str(caught.value) and "x2" not in str(caught.value)


def test_a_held_factor_takes_part_in_constraints(rng):
    x = Space({"a": Categorical([0.5]), "b": Numeric(0, 1)}, ["a + b <= 0.6"]).pool(100, rng)
    assert (x[:, 0] == 0.5).all() and x[:, 1].max() == 0.1
    with pytest.raises(SondageError, match="a is held at 0.7"):
        Space({"a": Categorical([0.7]), "b": Numeric(0, 1)}, ["a + b <= 0.6"])


def test_recorded_blends_are_inside_though_not_exact():
    space = Space(parts(3), ["x0 + x1 + x2 == 1"])
    x = np.array([[0.33, 0.33, 0.33], [0.34, 0.34, 0.33], [0.3, 0.3, 0.3], [1.1, 0, -0.1]])
    assert space.contains(x).tolist() == [True, True, False, False] and not space.feasible(x).any()


def test_candidates_are_offered_once_each_and_traced_to_their_rows(rng):
    table = {"t": [21.37, 21.37, 95, 40, 60, 30], "s": ["a", "a", "a", "b", "b", "old"]}
    space = Space(
        {"t": Numeric(20, 80, 5), "s": Categorical(["a", "b"], retired=["old"])}, ["t <= 50"], table
    )
    assert sorted(space.candidate_rows(space.pool(10, rng))) == [0, 3]
    assert set(space.candidate_rows(space.nudge(space.sample(20, rng), 0.5, rng))) == {0, 3}
    with pytest.raises(SondageError, match="None of the 6 candidates"):
        Space(space.factors, ["t >= 70"], table)


def test_levels_keep_their_text_and_an_unseen_one_is_named():
    levels = ["None", "NA", "007", "7", "+", "=1+1", "T", "t"]
    space = Space({"s": Categorical(levels)})
    assert space.decode(space.encode({"s": levels}))["s"].tolist() == levels
    with pytest.raises(SondageError, match="'Nonee' is not a level of 's'. Did you mean 'None'"):
        space.encode({"s": ["Nonee"]})


def test_answers_do_not_depend_on_earlier_calls_or_touch_global_state():
    used, fresh = (Space(parts(3), ["x0 + x1 + x2 == 1"]) for _ in range(2))
    state = np.random.get_state()[1:3]  # noqa: NPY002
    used.pool(50, np.random.default_rng(5))
    assert (used.sample(9, np.random.default_rng(1)) == fresh.sample(9, np.random.default_rng(1))).all()
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002
