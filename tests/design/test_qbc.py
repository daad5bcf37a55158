from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import maximum_filter
from scipy.spatial.distance import cdist, pdist

from sondage import Numeric, Response, SondageError, Study
from sondage.design import qbc
from sondage.design.options import Options
from sondage.design.situation import Goal, Situation
from sondage.models.contract import Data
from sondage.models.perceptron import choose_hidden
from sondage.space import Space
from sondage.study.definition import Definition

SQUARE = Space({"a": Numeric(0, 1), "b": Numeric(0, 1)})
NONE = np.empty((0, 2))


def situation(runs=30, seed=0, function=lambda a, b: np.sin(7 * a) * np.cos(5 * b), **options):
    x = SQUARE.sample(runs, np.random.default_rng(seed))
    data = Data(x, function(*x.T), SQUARE.axes, np.zeros(runs))
    goal = Goal(None, data, None, lambda at: np.full(len(at), 0.05))
    return Situation(SQUARE, (goal,), x, NONE, NONE, True, np.random.default_rng(seed), Options(**options))


@pytest.fixture(scope="module")
def surface():
    return qbc.Disagreement(situation().goals, 5, 0, SQUARE.sample(8, np.random.default_rng(0)))


def test_the_disagreement_is_the_members_variance_and_its_slope_matches(surface):
    x = np.random.default_rng(0).random((6, 2))
    variance = np.var([member.mean(x) for member in surface.committees[0]], axis=0)
    assert surface(x) == pytest.approx(variance / 0.05**2) and variance.min() > 0
    differences = [(surface(x + step) - surface(x - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert surface.slope(x) == pytest.approx(np.transpose(differences), rel=1e-4, abs=1e-6)


def test_the_climbs_find_the_maxima_that_a_fine_grid_shows(surface):
    now = situation(min_disagreement=0.05, min_distance=0.05)
    ends = qbc.climb(now, surface, SQUARE.pool(qbc.STARTS, now.rng))
    picks = qbc.select(now, ends, surface(ends), 50)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 201)] * 2), axis=-1).reshape(-1, 2)
    heights = surface(grid)
    tops = heights == maximum_filter(heights.reshape(201, 201), 3, mode="nearest").ravel()
    assert len(picks) > 1 and cdist(picks, grid[tops]).min(axis=1).max() < 0.02
    assert cdist(grid[tops & (heights > 0.2 * heights.max())], picks).min(axis=1).max() < 0.05


def test_each_tolerance_and_the_ceiling_thin_the_batch():
    peaks, heights = np.array([[0, 0], [0.05, 0], [0.3, 0], [1, 1], [0, 1]]), np.array([9, 10, 5, 2, 0.5])

    def kept(n=9, pending=NONE, **options):
        now = replace(situation(**options), pending=np.array(pending))
        return heights[cdist(qbc.select(now, peaks, heights, n), peaks).argmin(axis=1)].tolist()

    assert kept() == [10, 5, 2]
    assert kept(n=2) == kept(min_disagreement=0.4) == [10, 5]
    assert kept(min_distance=0.3) == [10, 2]
    assert kept(min_distance=0, min_disagreement=0) == [10, 9, 5, 2, 0.5]
    assert kept(pending=[[0.02, 0.02]]) == [5, 2]


def test_the_batch_follows_the_surface():
    batches = [qbc.suggest(situation(seed=seed, members=4), 20) for seed in range(4)]
    assert len({len(x) for x in batches}) > 1 and all(0 < len(x) < 20 for x in batches)
    assert min(pdist(x).min(initial=1) for x in batches) > 0.1


def test_agreement_on_few_runs_does_not_stop_it():
    assert len(qbc.suggest(situation(12, function=lambda a, b: a + b, members=3), 5))


def test_a_settled_disagreement_ends_the_study_until_the_file_says_otherwise(tmp_path):
    responses = {"y": Response(model="rbf")}
    study = Study({"x": Numeric(0, 1)}, responses, strategy="qbc", options={"members": 4}, path=tmp_path)
    x = np.random.default_rng(0).random(40)
    study.record({"x": x, "y": x**2})
    plan = study.suggest()
    assert plan.empty and "has settled" in plan.attrs["remarks"][0]
    file = tmp_path / "study.toml"
    file.write_text(file.read_text().replace("members = 4", "members = 4, stop = false"))
    assert len(study.suggest())


def test_a_random_study_sizes_its_perceptron_by_cross_validation():
    def hidden(function):
        study = Study({"x": Numeric(0, 1)}, {"y": Response(model="mlp")}, strategy="random")
        plan = study.suggest(48)
        study.record(plan.assign(y=function(plan.x) + np.random.default_rng(0).normal(0, 0.02, 48)))
        fitted = study.model()
        assert fitted.model.network.inner.hidden == choose_hidden(fitted.data)
        return fitted.model.network.inner.hidden

    assert hidden(lambda x: x) < hidden(lambda x: np.sin(16 * x))


def test_options_survive_the_file():
    made = Definition({"x": Numeric(0, 1)}, ["y"], strategy="qbc", options={"members": 7, "stop": False})
    assert Definition.from_toml(made.to_toml()).options == {"members": 7, "stop": False}


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"member": 3}, "Did you mean 'members'"),
        ({"members": 1}, "from 2 to"),
        ({"min_distance": 5}, "from 0 to 1"),
        ({"stop": "no"}, "true or false"),
        ({"augment": False}, 'belongs to strategy = "d-optimal"'),
    ],
)
def test_senseless_options_are_refused(options, cause):
    with pytest.raises(SondageError, match=cause):
        Study({"x": Numeric(0, 1)}, ["y"], strategy="qbc", options=options)
