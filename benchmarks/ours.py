"""Sondage under the protocol, through its public interface and with its default settings."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import sondage
from benchmarks.curves import Curve, trace
from benchmarks.pools import Pool, Split
from benchmarks.problems import Problem
from benchmarks.suites import ALL


def source_digest() -> str:
    """Tells curves made by other code from those of the code that is installed now."""
    files = sorted(Path(sondage.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:10]


def unit_study(d: int, seed: int, **noise: float) -> sondage.Study:
    factors = {name: sondage.Numeric(0, 1, **noise) for name in unit_table(np.empty((0, d)))}
    return sondage.Study(factors=factors, responses=["y"], seed=seed)


def unit_table(u: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(u, columns=[f"x{i + 1}" for i in range(u.shape[1])])


def gross_errors(n: int, share: float, seed: int) -> np.ndarray:
    """What to add to n results, in standard deviations of the response: 3 to 10, on one in each 1 / share."""
    errors = np.zeros(n)
    if share:
        rng, block = np.random.default_rng([seed, 2]), round(1 / share)
        rows = np.arange(0, n, block) + rng.integers(block, size=-(-n // block))
        rows = rows[rows < n]
        errors[rows] = rng.uniform(3, 10, len(rows)) * rng.choice([-1, 1], len(rows))
    return errors


def _assess(study: sondage.Study, runs: int, test: pd.DataFrame, scorer: Problem | Split) -> dict:
    """The true error beside what the study says of itself, all as shares of the response's deviation."""
    predicted, true = study.predict(test), scorer.test_values
    said = study.status().responses["y"]
    return {
        "runs": runs,
        "error": scorer.score(predicted["y"].to_numpy()),
        "coverage": float(np.mean((predicted["y_low"] <= true) & (true <= predicted["y_high"]))),
        "rmse": None if said.rmse is None else float(said.rmse / true.std()),
        "rmse_high": None if said.rmse_high is None else float(said.rmse_high / true.std()),
    }


def steps(problem: Problem, seed: int, outliers: float = 0.0) -> Iterator[dict]:
    study, test = unit_study(problem.d, seed), unit_table(problem.test_points)
    slips = problem.sd * gross_errors(problem.budget, outliers, seed)
    plan, done = unit_table(problem.start_points(seed)), 0
    for size in problem.sizes:
        if done:
            plan = study.suggest(size - done)
        y = problem.measure(plan[test.columns].to_numpy(float), seed, done) + slips[done:size]
        study.record(plan.assign(y=y))
        done = size
        yield _assess(study, done, test, problem)


def pool_steps(pool: Pool, seed: int) -> Iterator[dict]:
    split = pool.split(seed)
    rows = split.pool
    numeric = list(rows.select_dtypes("number"))
    factors = {
        name: sondage.Numeric(0, 1) if name in numeric else sondage.Categorical(sorted(set(rows[name])))
        for name in rows
    }
    study = sondage.Study(factors=factors, responses=["y"], candidates=rows, seed=seed)
    taken = list(range(pool.start))
    study.record(rows.iloc[taken].assign(y=split.values[taken]))
    for size in pool.sizes:
        if size > len(taken):
            plan = study.suggest(size - len(taken))
            for _, run in plan.iterrows():
                same = np.isclose(rows[numeric], run[numeric].to_numpy(float), rtol=0, atol=1e-6).all(axis=1)
                for name in rows.columns.difference(numeric):
                    same &= (rows[name] == run[name]).to_numpy()
                # A row asked for again costs a run, and gives the value that it gave before.
                taken.append(int(min(np.flatnonzero(same), key=taken.count)))
            study.record(plan.assign(y=split.values[taken[-len(plan) :]]))
        yield _assess(study, size, split.test_points, split)


def curve(name: str, seed: int, outliers: float = 0.0) -> Curve:
    problem = ALL[name]
    with threadpool_limits(1):
        return trace(
            pool_steps(problem, seed) if isinstance(problem, Pool) else steps(problem, seed, outliers)
        )
