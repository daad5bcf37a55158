"""Results must not depend on how many threads BLAS was given."""

import threading

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import sondage
from sondage.models.formula.network import Formula
from sondage.threads import one_thread


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    import scipy.linalg  # noqa: F401

    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS cannot be given two threads")
        yield


def test_every_use_of_a_model_runs_on_one_thread_and_leaves_the_setting(monkeypatch):
    seen, value = [], Formula.value
    pool = ThreadpoolController().select(user_api="blas")
    monkeypatch.setattr(
        Formula, "value", lambda *a: seen.extend(lib.num_threads for lib in pool.lib_controllers) or value(*a)
    )
    table = {"x": np.linspace(0, 1, 8), "y": [1.0, 1.4, 1.5, 2.0, 2.1, 2.4, 2.8, 3.0]}
    study = sondage.fit(table, "y", model="a + b * x")
    regressor = sondage.FormulaRegressor().fit(table["x"][:, None], table["y"])
    study.suggest(1), study.status(), study.predict(table, measurement=True), regressor.predict([[0.5]])
    study.optimize(maximize="y"), study.inverse(2.0), study.charts(), study.export(format="c")
    assert set(seen) == {1} and threads() == {2}


def test_blocks_that_overlap_in_two_threads_hold_the_limit_until_both_end():
    entered, left, seen = threading.Event(), threading.Event(), []

    @one_thread()
    def outlast():
        entered.set()
        left.wait(10)
        seen.append(threads())

    with one_thread():
        (other := threading.Thread(target=outlast)).start()
        entered.wait(10)
    left.set()
    other.join()
    assert seen == [{1}] and threads() == {2}
