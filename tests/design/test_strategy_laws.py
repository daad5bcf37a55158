"""What the strategies that rest on a perceptron owe to any space, once there are results."""

import numpy as np
import pytest

from sondage import Categorical, Numeric
from sondage.design import strategy
from sondage.design.options import Options
from sondage.design.situation import Goal, Situation
from sondage.models.contract import Data
from sondage.models.fitting import fit_model
from sondage.space import Space, points

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("name, augment", [("qbc", True), ("d-optimal", True), ("d-optimal", False)]),
]
UNIT = Numeric(0, 1)
SPACES = {
    "mixed": lambda: Space(
        {"t": Numeric(20, 120, 5), "h": Numeric(0.1, 10, log=True), "s": Categorical(list("abc"))}
        | {"held": Categorical([2])},
        ["t + 10 * h <= 170"],
    ),
    "mixture": lambda: Space(dict.fromkeys("abc", UNIT), ["a + b + c == 1"]),
    "labels": lambda: Space({"p": Categorical(list("abcde")), "q": Categorical(list("vwxyz"))}),
    "stock": lambda: Space(
        dict.fromkeys("ab", UNIT),
        candidates=dict(zip("ab", np.random.default_rng(0).random((2, 60)), strict=True)),
    ),
}


def ask(name, augment, space, measured, n, pending=(), failed=(), exact=True):
    x, pending, failed = (np.reshape(r, (-1, len(space.names))) * 1.0 for r in (measured, pending, failed))
    y = np.sin(2 * space.axes.to_unit(x) + 1).sum(axis=1)
    data = Data(x, y, space.axes, np.full(len(y), 0.0 if exact else np.nan))
    model = fit_model(data, "mlp", hidden=3, starts=1, rounds=3)
    goal = Goal(model, data, model.scatter, lambda at: np.full(len(at), 0.05))
    options, rng = Options(members=3, augment=augment), np.random.default_rng(0)
    return strategy(name)(Situation(space, (goal,), x, pending, failed, exact, rng, options), n)


@pytest.mark.parametrize("kind", SPACES)
def test_runs_are_feasible_new_and_ready_for_the_sheet(name, augment, kind):
    space = SPACES[kind]()
    earlier = points.distinct(space.sample(14, np.random.default_rng(0)))
    x = ask(name, augment, space, earlier[1:], 4, pending=earlier[:1])
    assert len(x) == 4 or (name == "qbc" and 0 < len(x) < 4)
    assert space.feasible(x).all() and (space.snap(x) == x).all()
    assert len(points.distinct(np.vstack([earlier, x]))) == len(earlier) + len(x)


def test_a_used_up_space_gives_nothing_or_replicates(name, augment):
    space, measured = Space({"n": Numeric(1, 6, 1)}), [1, 2, 3, 5, 6]
    assert ask(name, augment, space, measured, 1).tolist() == [[4]]
    assert ask(name, augment, space, measured, 1, pending=[4]).shape == (0, 1)
    assert len(ask(name, augment, space, measured, 2, pending=[4], exact=False)) == 2


def test_a_corner_where_runs_fail_is_avoided(name, augment):
    space = Space(dict.fromkeys("ab", UNIT))
    x = space.sample(40, np.random.default_rng(0))
    bad = x.sum(axis=1) > 1.3
    new = ask(name, augment, space, x[~bad], 5, failed=x[bad])
    assert len(new) and new.sum(axis=1).max() < 1.45


def test_too_few_results_give_a_filling_design(name, augment):
    assert len(np.unique(ask(name, augment, Space({"x": UNIT}), [0.2, 0.4], 6))) == 6
