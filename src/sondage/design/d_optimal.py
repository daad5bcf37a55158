"""D-optimal designs: the runs that maximise the determinant of the information on a model's weights.

With φ(x) the model's weight Jacobian at x over the noise's sd there, the information is M = M₀ + Σ φ φᵀ over
the n new runs. M₀ holds the weights' prior and the done and pending runs; as Gilardi and Faraj state the rule
(`augment = false`), it is zero. With several responses, the product of their determinants is maximised.

The search is Fedorov's exchange over a pool of m runs, shaken and restarted. In a space too large to list,
the design's own neighbours then serve as the pool, ever closer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from sondage.axes import Array
from sondage.design.failures import choices, promising, taken
from sondage.design.filling import space_filling
from sondage.design.moves import landed, neighbours, places
from sondage.design.situation import Goal, Guess, Situation
from sondage.models.fitting import fit_model
from sondage.models.parametric import NetworkModel
from sondage.space import points
from sondage.space.space import SMALL

POOL = 512
RIDGE = 1e-6  # on whitened information; it ranks designs that have fewer runs than weights
RANK = 1e-11  # a singular value below this share of the largest is rounding error
GAIN = 1e-7  # an exchange must raise the determinant by this share
APART = 0.02  # at most, for a formula whose replicates are ruled out; each range counts as 1
WORK = 6e8  # roughly the multiplications that a search may spend on restarts
SHAKES = 150
WIDE = 20  # hidden units. A cross-validated network is too small to doubt itself inside the region
POLISHES = 30, 200  # the fewest and the most rounds, which follow the number of coordinates

Features = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Information:
    """One response's φ and M₀, in a basis where a typical design's M is about the identity."""

    features: Features
    given: Array


def suggest(situation: Situation, n: int) -> Array:
    """Replicates come only for formulas under noise: a network's misfit does not average out."""
    space = situation.space
    models = [*situation.guesses, *filter(None, (_guess(situation, goal) for goal in situation.goals))]
    formulas = not any(model.precision.any() for model in models)
    repeat = formulas and situation.options.augment and not situation.exact
    if not models or len(pool := _pool(situation, n, repeat)) <= (0 if repeat else n):
        return space_filling(situation, n)
    informations = [each for model in models if len((each := _information(situation, model, pool, n)).given)]
    if not informations:
        return space_filling(situation, n)
    listed = space.finite is not None and len(space.finite) <= SMALL
    apart = None if repeat else 0.0 if listed else min(_spacing(situation, n), APART if formulas else 1)
    search = Search(situation, informations, pool, apart)
    if not repeat and search.room() < n:
        return space_filling(situation, n)

    # Restarts pay where the model is taken as true. A network's linearisation is too rough to deserve many.
    work = WORK if formulas else WORK / 30
    shakes = int(min(SHAKES, work / (n * (len(pool) * sum(len(i.given) for i in informations) + 1e5))))
    if listed:
        return pool[search.best(n, shakes)]
    starts = min(1 + shakes // 30, 4)
    designs = [_polish(search, pool[search.best(n, shakes // 8)]) for _ in range(starts)]
    return max(designs, key=lambda pair: pair[0])[1]


class Search:
    """A design as positions in a pool. `apart` is the least distance between runs; None allows replicates."""

    def __init__(
        self, situation: Situation, informations: Sequence[Information], pool: Array, apart: float | None
    ) -> None:
        self.situation, self.informations, self.apart = situation, informations, apart
        self.rows = [each.features(pool) for each in informations]
        self.at, self.closed = places(situation.space, pool), np.zeros(len(pool), int)
        if apart is not None and len(earlier := taken(situation)):
            self.closed += points.closest(self.at, places(situation.space, earlier))[1] <= apart**2

    def room(self) -> int:
        return int((self.closed == 0).sum())

    def best(self, n: int, shakes: int) -> list[int]:
        """Exchange from a greedy design; then, again and again, from the latest with some runs redrawn."""
        rng = self.situation.rng
        best = latest = self.exchange(self.complete([], n, drawn=1))
        for turn in range(shakes):
            redrawn = n if turn % 15 == 14 else int(rng.integers(1, n // 3 + 2))
            kept = [int(pick) for pick in rng.permutation(latest[1])[redrawn:]]
            found = self.exchange(self.complete(kept, n, drawn=redrawn // 2 + 1))
            latest = found if found[0] > latest[0] or redrawn == n else latest
            best = max(best, found, key=lambda pair: pair[0])
        return best[1]

    def complete(self, picks: list[int], n: int, drawn: int) -> list[int]:
        """Add runs up to n: the first `drawn` at random, and then those that raise the determinant most."""
        self._set(picks)
        for turn in range(n - len(picks)):
            worth = (
                self.situation.rng.random(len(self.at)) if turn < drawn else np.log1p(self.leverage).sum(0)
            )
            if self.crowding.all():
                break
            picks.append(pick := int(np.where(self.crowding, -np.inf, worth).argmax()))
            self._update(pick, 1)
        return picks

    def exchange(self, picks: list[int], sweeps: int = 12) -> tuple[float, list[int]]:
        """Let each run give way to the best other, until none does. Returns the log determinant too."""
        for _ in range(sweeps):
            self._set(picks)
            before = list(picks)
            for place, old in enumerate(picks):
                ratio = np.ones(len(self.at))
                for rows, inverse, leverage in zip(self.rows, self.inverses, self.leverage, strict=True):
                    ratio *= (1 + leverage) * (1 - leverage[old]) + (rows @ (inverse @ rows[old])) ** 2
                if self.apart is not None:
                    ratio[self.crowding > self._near(old)] = 0.0
                if ratio[new := int(ratio.argmax())] > max(ratio[old], 1) + GAIN:
                    self._update(new, 1)
                    self._update(old, -1)
                    picks[place] = new
            if picks == before:
                break
        return sum(np.linalg.slogdet(matrix)[1] for matrix in self._matrices(picks)), picks

    def _matrices(self, picks: list[int]) -> list[Array]:
        return [i.given + r[picks].T @ r[picks] for i, r in zip(self.informations, self.rows, strict=True)]

    def _set(self, picks: list[int]) -> None:
        self.inverses = [np.linalg.inv(matrix) for matrix in self._matrices(picks)]
        self.leverage = np.array(
            [np.einsum("mp,mp->m", r @ v, r) for r, v in zip(self.rows, self.inverses, strict=True)]
        )
        self.crowding = self.closed + (0 if self.apart is None else sum(map(self._near, picks)))

    def _update(self, pick: int, sign: int) -> None:
        """Add or remove a run, by Sherman and Morrison's formula."""
        for rows, inverse, leverage in zip(self.rows, self.inverses, self.leverage, strict=True):
            pull = inverse @ rows[pick]
            share = sign / max(1 + sign * (rows[pick] @ pull), 1e-12)
            inverse -= share * pull[:, None] * pull
            leverage -= share * (rows @ pull) ** 2
        if self.apart is not None:
            self.crowding = self.crowding + sign * self._near(pick)

    def _near(self, pick: int) -> Array:
        gaps = self.at - self.at[pick]
        return np.einsum("md,md->m", gaps, gaps) <= (self.apart or 0.0) ** 2


def _polish(search: Search, design: Array) -> tuple[float, Array]:
    situation, n = search.situation, len(design)
    rounds = int(np.clip(design.size // 4, *POLISHES)) if n <= POOL else 1
    for reach in np.geomspace(2, 0.001, rounds):
        origins = np.resize(design, (POOL, design.shape[1]))
        near = neighbours(situation, origins, reach * 10 ** situation.rng.uniform(-1, 0.3, POOL))
        pool = np.vstack([design, near])
        local = Search(situation, search.informations, pool, search.apart)
        value, picks = local.exchange(list(range(n)), sweeps=2)
        design = pool[picks]
    return value, design


def _pool(situation: Situation, n: int, repeat: bool) -> Array:
    """Untried runs; the ends and middles of the ranges, where optimal runs often lie; and earlier runs."""
    space, rng = situation.space, situation.rng
    pool = choices(situation, POOL if repeat else max(POOL, 3 * n))
    if space.candidates is None and len(pool):
        some = pool[:POOL]
        lattice = space.axes.from_unit(rng.choice([-1.0, 0.0, 1.0], some.shape, p=[0.4, 0.2, 0.4]))
        pool = np.vstack([pool, landed(situation, np.where(space.axes.numeric, lattice, some), some)])
    if repeat and len(again := points.distinct(np.vstack([situation.measured, situation.pending]))[-SMALL:]):
        again = again[space.feasible(again) & (space.snap(again) == again).all(axis=1)]
        pool = np.vstack([pool, again[promising(situation, again)]])
    pool = points.distinct(pool)
    return pool[points.locate(pool, situation.failed if repeat else taken(situation)) < 0]


def _spacing(situation: Situation, n: int) -> float:
    """A third of the gap between neighbours, were all the runs evenly spread. Closer ones repeat."""
    space, total = situation.space, max(n + len(taken(situation)), 2)
    gaps = KDTree(at := places(space, space.sample(total, situation.rng))).query(at[:POOL], k=2)[0][:, 1]
    return float(np.median(gaps)) / 3


def _guess(situation: Situation, goal: Goal) -> Guess | None:
    """The response's own network or formula or, for the default model, a perceptron fitted here."""
    model, data = goal.model, goal.data
    if not goal.informative and not (isinstance(model, NetworkModel) and not model.precision.any()):
        return None
    if not isinstance(model, NetworkModel):
        seed, hidden = int(situation.rng.integers(2**31)), WIDE if situation.options.augment else None
        model = fit_model(data, "mlp", criterion="least-squares", seed=seed, hidden=hidden)
        assert isinstance(model, NetworkModel)
        scatter, declared = model.scatter, np.mean(np.nan_to_num(data.y_sd) ** 2)
        goal = replace(goal, noise=lambda x: scatter(x) + declared)
    misfit = model.exact * model.excess
    return Guess(model.network, model.weights, model.precision, data.x, lambda x: goal.noise(x) + misfit)


@np.errstate(all="ignore")  # a formula may be undefined in places, where a run then teaches nothing
def _information(situation: Situation, model: Guess, pool: Array, n: int) -> Information:
    noise = model.noise(pool)
    floor = 1e-4 * np.median(noise[noise > 0]) if (noise > 0).any() else 1.0  # a relative sd can reach zero

    @np.errstate(all="ignore")
    def raw(x: Array) -> Array:
        rows = model.network.weight_jacobian(model.weights, x) / np.sqrt(model.noise(x) + floor)[:, None]
        return np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, 0.0)

    given = np.diag(np.sqrt(model.precision))
    if len(earlier := np.vstack([model.measured, situation.pending])):
        given = np.vstack([given, raw(earlier)])
    given = given * situation.options.augment
    both = np.vstack([given, raw(pool) * np.sqrt(n / len(pool))])
    size = np.linalg.norm(both, axis=0) + 1e-300
    _, values, vectors = np.linalg.svd(np.linalg.qr(both / size, mode="r"), full_matrices=False)
    kept = values > RANK * values[0]
    basis = vectors[kept].T / values[kept] / size[:, None]
    given = given @ basis
    return Information(lambda x: raw(x) @ basis, given.T @ given + RIDGE * np.eye(kept.sum()))
