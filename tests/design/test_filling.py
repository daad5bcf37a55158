import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from sondage.design import failures, strategy
from sondage.design.situation import Situation
from sondage.space import Categorical, Numeric, Space

fill = strategy("space-filling")
both = pytest.mark.parametrize("suggest", [fill, strategy("random")])


def box(d):
    return Space({f"x{i}": Numeric(0, 1) for i in range(d)})


def situation(space, measured=(), pending=(), failed=(), exact=True, seed=0):
    runs = (np.reshape(np.array(x, float), (-1, len(space.names))) for x in (measured, pending, failed))
    return Situation(space, (), *runs, exact, np.random.default_rng(seed))


@both
def test_measured_cells_of_a_grid_are_not_offered(suggest):
    measured = [(0, 0), (1, 1), (2, 2), (0, 2)]
    x = suggest(situation(Space({"a": Numeric(0, 2, 1), "b": Numeric(0, 2, 1)}), measured), 4)
    assert len(set(map(tuple, x)) - set(measured)) == 4


@both
def test_a_used_up_space_gives_nothing_or_even_replicates(suggest):
    space, measured = Space({"n": Numeric(1, 6, 1)}), [1, 2, 3, 5, 6]
    assert suggest(situation(space, measured), 1).tolist() == [[4]]
    assert suggest(situation(space, measured, [4]), 1).shape == (0, 1)
    assert sorted(suggest(situation(space, measured, [4, 1], exact=False), 5)[:, 0]) == [2, 3, 4, 5, 6]


@both
def test_candidates_listed_twice_are_offered_once(suggest):
    space = Space({"t": Numeric(0, 10)}, candidates={"t": [1, 2, 3, 4, 5, 6] * 2})
    assert sorted(suggest(situation(space, [2, 5]), 4)[:, 0]) == [1, 3, 4, 6]


@pytest.mark.parametrize("batches", [(5, 5), (30,), (150,), (400,), (1,) * 6])
def test_runs_fill_the_gap_clear_of_each_other(batches):
    measured, new = np.linspace(0, 0.3, 10 if sum(batches) < 99 else 40), np.empty((0, 1))
    for n in batches:
        new = np.vstack([new, fill(situation(box(1), measured, new), n)])
    even = 1 / (len(new) + len(measured)) if len(new) > 99 else 0.7 / len(new)
    gaps = np.diff(np.sort([*measured, *new[:, 0], 1]))
    assert len(new) == sum(batches) and gaps.max() < 2.2 * even
    assert min(pdist(new).min(), cdist(new, measured[:, None]).min()) > 0.25 * even


def test_a_first_design_shows_every_level_with_uncorrelated_columns():
    space = Space(box(3).factors | {"c": Categorical(list("abcdef"))})
    for seed in range(20):
        x = fill(situation(space, seed=seed), 12)
        assert set(x[:, 3]) == set(range(6))
        assert np.abs(np.corrcoef(x[:, :3].T) - np.eye(3)).max() < 0.5


def test_a_first_design_shows_every_listed_number():
    space = Space(box(2).factors | {"c": Categorical([1, 2, 5, 10, 50, 100])})
    assert len(set(fill(situation(space), 7)[:, 2])) == 6


def test_a_first_design_covers_the_box_better_than_sobol_points():
    probes = np.random.default_rng(0).random((4000, 2))
    sobol = [cdist(probes, qmc.Sobol(2, rng=seed).random(16)).min(axis=1).mean() for seed in range(9)]
    assert cdist(probes, fill(situation(box(2)), 16)).min(axis=1).mean() < np.median(sobol)


def test_a_widened_range_and_a_new_level_are_visited():
    measured = fill(situation(Space({"t": Numeric(0, 1), "c": Categorical(["a", "b"])})), 8)
    x = fill(situation(Space({"t": Numeric(0, 2), "c": Categorical(["a", "b", "c"])}), measured), 4)
    assert (x[:, 0] > 1).sum() >= 3 and 2 in x[:, 1]


@both
def test_thousands_of_runs_are_distinct(suggest):
    first = suggest(situation(box(10)), 2000)
    assert len(np.unique(np.vstack([first, suggest(situation(box(10), first), 1000)]), axis=0)) == 3000


def test_the_loop_learns_to_keep_out_of_a_failing_corner():
    x = np.empty((0, 2))
    for seed in range(6):
        bad = x.sum(axis=1) > 1.4
        x = np.vstack([x, fill(now := situation(box(2), x[~bad], failed=x[bad], seed=seed), 10)])
    assert (x[30:].sum(axis=1) > 1.4).sum() <= 2  # 5.4 by chance
    total = failures.region(now, 500).sum(axis=1)
    assert (total > 1.5).mean() < 0.01 and len(total) > 0.85 * 0.82 * 500


def test_a_level_that_always_fails_is_avoided():
    space = Space(box(3).factors | {"c": Categorical(list("abcd"))})
    x = space.sample(20, np.random.default_rng(0))
    left = failures.choices(situation(space, x[x[:, 3] != 2], failed=x[x[:, 3] == 2]), 200)
    assert set(left[:, 3]) == {0, 1, 3}


@pytest.mark.parametrize("runs, lost", [(10, 1), (60, 20)])
def test_random_failures_close_off_nothing(runs, lost):
    rng, open_shares = np.random.default_rng(0), []
    for _ in range(8):
        x = rng.random((runs, 2))
        now = situation(box(2), x[lost:], failed=x[:lost])
        open_shares.append(failures.promising(now, probes := rng.random((300, 2))).mean())
        assert failures.success(now, probes).mean() == pytest.approx(1 - lost / runs, abs=0.12)
    assert np.mean(open_shares) > 0.97


def test_nothing_but_failures_does_not_end_the_search():
    assert len(fill(situation(box(2), failed=[(0.2, 0.2), (0.5, 0.8)]), 5)) == 5
