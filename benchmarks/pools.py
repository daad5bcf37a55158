"""Measured tables as pools: a method may only ask for rows that were really measured.

A third of the rows is held out for scoring, and up to 700 of the rest form the pool. A method starts from
20 random rows of the pool and adds batches of 10.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.problems import reference_table, relative_rmse


@dataclass(frozen=True)
class Split:
    """Numeric factors on [0, 1] and categories as text. The pool's order is random: start from its head."""

    pool: pd.DataFrame
    values: np.ndarray
    test_points: pd.DataFrame
    test_values: np.ndarray

    def score(self, predicted: np.ndarray) -> float:
        return relative_rmse(predicted, self.test_values)

    def one_hot(self) -> tuple[np.ndarray, np.ndarray]:
        """The pool and the test points as numbers, with a column for each level of a category."""
        coded = pd.get_dummies(pd.concat([self.pool, self.test_points])).to_numpy(float)
        return coded[: len(self.pool)], coded[len(self.pool) :]


@dataclass(frozen=True)
class Pool:
    name: str
    budget: int
    log: tuple[str, ...] = ()
    start: int = 20
    batch: int = 10

    @property
    def sizes(self) -> list[int]:
        return [*range(self.start, self.budget, self.batch), self.budget]

    def split(self, seed: int) -> Split:
        table = reference_table(f"pools/{self.name}.csv")
        table = table.iloc[np.random.default_rng(seed).permutation(len(table))]
        x, y = table.iloc[:, :-1].copy(), table.iloc[:, -1].to_numpy(float)
        for name in x.select_dtypes("number"):
            column = np.log(x[name]) if name in self.log else x[name]
            x[name] = (column - column.min()) / (column.max() - column.min())
        held = len(table) // 3
        pool = slice(held, held + 700)
        return Split(x[pool].reset_index(drop=True), y[pool], x[:held].reset_index(drop=True), y[:held])


POOLS = {
    pool.name: pool
    for pool in [
        Pool("yacht", 60),
        Pool("airfoil_self_noise", 100, log=("frequency_Hz", "displacement_thickness_m")),
        Pool("concrete", 100, log=("age",)),
        Pool("direct_arylation", 100),
    ]
}
