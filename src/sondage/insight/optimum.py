"""Best settings: the highest or lowest response, a wanted value, a trade-off, or the steadiest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from sondage import limits as sizes
from sondage.axes import Array
from sondage.errors import SondageError
from sondage.expression import Comparison, Expression, parse_comparisons
from sondage.insight.search import Marks, Search
from sondage.insight.subject import Subject, Surface, in_blocks
from sondage.space import Categorical, Numeric, Space, points
from sondage.space.values import hint, is_number, number

CAUTION = 2.0  # standard deviations of transmitted noise that a robust optimum allows for
MISTRUST = 0.2  # of the model's sd, counted as unsteadiness: a model goes flat where it knows nothing
TRUSTED = 0.05  # of a response's range: any of the model's sd beyond this counts against a setting
HIT = 0.005  # of a response's range: a wanted value is hit when this close


@dataclass(frozen=True)
class Wish:
    maximize: Sequence[str] = ()
    minimize: Sequence[str] = ()
    want: Mapping[str, float] = field(default_factory=dict)
    limits: Sequence[str] = ()  # comparisons among responses and factors
    hold: Mapping[str, Any] = field(default_factory=dict)
    robust: bool | str = False  # a name says whose transmitted noise to lessen
    surely: bool = False  # limits must hold over the whole 95% interval
    points: int = 9  # along a trade-off


@dataclass(frozen=True, eq=False)
class Optimum:
    x: Array  # one row, or one for each point of a trade-off
    transmitted: dict[str, Array]  # for a robust answer, the sd that the inputs' noise gives each response
    remarks: list[str]


def optimize(subject: Subject, wish: Wish) -> Optimum:
    question = _Question(subject, wish)
    search = question.search()

    def answer() -> Array:
        if len(question.aims) == 2:
            return _trade_off(question, search)
        return search.best(question.marks(question.cost))[None]

    # An answer that bears no penalty for doubt is also the best with that penalty, which is slow to compute.
    x, remarks = answer(), []
    if any(_guesswork(each, question.lift(x)).any() for each, _ in question.aims):
        question.wary, bold = True, question.lift(x)
        x = answer()
        remarks = list(question.passed_over(bold, question.lift(x)))
    question.refuse_breach(x[:1])
    x = question.lift(x)
    noisy = subject.surfaces if wish.robust else {}
    return Optimum(
        x, {name: shaken(each, x)[1] for name, each in noisy.items()}, [*question.remarks(x), *remarks]
    )


def shaken(surface: Surface, x: Array) -> tuple[Array, Array]:
    """The response's mean and standard deviation when the factors scatter by their noise around x."""
    sd = surface.input_sd(x)
    noisy = np.flatnonzero(sd.any(axis=0))
    if not len(noisy):
        return surface.model.mean(x), np.zeros(len(x))
    draws = _normal_draws(len(noisy))
    around = np.repeat(x[:, None], len(draws), axis=1)
    around[..., noisy] += sd[:, None, noisy] * draws
    around = np.where(surface.data.axes.log, np.maximum(around, 0.05 * x[:, None]), around)
    values = in_blocks(surface.model.mean, around.reshape(-1, x.shape[1])).reshape(len(x), -1)
    return values.mean(axis=1), values.std(axis=1)


def _guesswork(surface: Surface, x: Array) -> Array:
    """Left alone, a search goes to wherever the model strays furthest, which is where it has no runs."""
    return np.maximum(surface.predict(x).sd - TRUSTED * surface.span, 0)


@cache
def _normal_draws(k: int) -> Array:
    """Evenly spread draws in opposite pairs, with exactly the unit covariance."""
    from scipy.special import ndtri

    half = ndtri(points.sobol(max(16, 2 * k), k, np.random.default_rng(0)).clip(0.01, 0.99))
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.vstack([half, -half])


def _trade_off(question: "_Question", search: Search) -> Array:
    """Each response at its best, and between those the best of the first for even steps of the second."""
    first, second = (question.aim(*pair) for pair in question.aims)

    def mostly(main: Callable[[Array], Array], other: Callable[[Array], Array]) -> Callable[[Array], Array]:
        return lambda x: main(x) + 1e-3 * other(x)  # of settings that tie, the better on the other response

    found = [search.best(question.marks(mostly(*pair))) for pair in ((first, second), (second, first))]
    question.refuse_breach(found[0][None])
    worst, best = second(question.lift(np.array(found)))
    for cap in np.linspace(worst, best, question.wish.points)[1:-1]:
        marks = question.marks(mostly(first, second), lambda x, cap=cap: second(x) - cap)  # type: ignore[misc]
        found.append(search.best(marks, starts=2))
    x = points.distinct(np.array(found))
    x = x[question.marks(first)(x).breach == 0]
    a, b = first(question.lift(x)), second(question.lift(x))
    order = np.lexsort((b, a))
    return x[order[b[order] < np.minimum.accumulate(np.r_[np.inf, b[order]])[:-1] - 1e-6]]


class _Question:
    """A wish, checked against the study. The search sees held factors as factors with one value."""

    def __init__(self, subject: Subject, wish: Wish) -> None:
        self.subject, self.wish, self.wary = subject, wish, False
        self.aims = [(subject.surface(name), -1.0) for name in wish.maximize]
        self.aims += [(subject.surface(name), 1.0) for name in wish.minimize]
        self.wanted = [(subject.surface(k), number(f"The wanted {k}", v)) for k, v in wish.want.items()]
        self.held = subject.values(wish.hold)
        self.constraints = list(subject.space.constraints)
        self.limits: list[tuple[Comparison, Expression]] = []
        for text in wish.limits:
            self._read_limit(text)
        named = [surface for surface, _ in self.aims + self.wanted]
        self.steadied = [subject.surface(wish.robust)] if isinstance(wish.robust, str) else named
        if wish.robust and not self.steadied:
            self.steadied = [subject.surface()]
        self._check(named)

    def _check(self, named: list[Surface]) -> None:
        wish, space = self.wish, self.subject.space
        if not named and not wish.robust:
            raise SondageError("Say what is sought: maximize or minimize a response, or want a value of it.")
        if len(set(named)) < len(named):
            raise SondageError("A response is named in two aims. Keep one; a limit can bound it as well.")
        if len(self.aims) > 2:
            raise SondageError("A trade-off is between two responses. Put limits on the others.")
        if self.aims and not set(self.steadied) <= set(named):
            raise SondageError(
                f"Steadying {wish.robust!r} would compete with the aim. Maximize, minimize or want it too."
            )
        if not (is_number(wish.points) and wish.points in range(2, sizes.TRADE_OFF + 1)):
            raise SondageError(f"A trade-off has from 2 to {sizes.TRADE_OFF} points, not {wish.points!r}.")
        if wish.robust and not any(each.input_sd(each.data.x).any() for each in self.steadied):
            raise SondageError("A robust setting needs noise on the factors. Give some of them an sd.")
        for j, value in self.held.items():
            low, high = space.axes.low[j], space.axes.high[j]
            if not low <= value <= high:
                raise SondageError(
                    f"{space.names[j]!r} cannot be held at {value:g}: its range is {low:g} to {high:g}. "
                    "Choose a value within it, or widen the range."
                )

    def _read_limit(self, text: str) -> None:
        subject = self.subject
        for link in parse_comparisons(text, subject.units):
            for name in link.excess.names:
                if name not in subject.units:
                    advice = hint(name, subject.units) or f" The names are {', '.join(subject.units)}."
                    raise SondageError(f"The limit {text!r} uses the unknown name {name!r}.{advice}")
                if name in subject.space.names and subject.levels(subject.column(name)):
                    raise SondageError(f"The limit {text!r} uses {name!r}, which has levels. Hold it at one.")
            if not self._responses(link.excess):
                self.constraints.append(str(link))
            elif link.relation == "==":
                raise SondageError(f"The limit {text!r} is an equality. Use <= or >=, or want that value.")
            else:
                self.limits.append((link, link.excess))

    def _responses(self, excess: Expression) -> list[Surface]:
        return [self.subject.surface(name) for name in excess.names if name not in self.subject.space.names]

    def search(self) -> Search:
        subject, whole = self.subject, self.subject.space
        factors, candidates = dict(whole.factors), None
        for j, value in self.held.items():
            levels = subject.levels(j)
            factors[whole.names[j]] = Categorical([levels[int(value)]]) if levels else Numeric(value, value)
        if whole.candidates is not None:
            kept = whole.candidates[(self.lift(whole.candidates) == whole.candidates).all(axis=1)]
            if not len(kept):
                raise SondageError("No candidate has the values that are held. Hold others, or fewer.")
            candidates = whole.decode(kept)
        unchanged = not self.held and len(self.constraints) == len(whole.constraints)
        space = whole if unchanged else Space(factors, self.constraints, candidates)
        tried = np.clip(subject.runs["done"][1][-512:], space.axes.low, space.axes.high)
        search = Search(space, lambda x: subject.works(self.lift(x)), tried, subject.rng())
        if not len(search.pool):
            raise SondageError("Runs are likely to fail at every setting that is left. Hold or limit less.")
        self._sample = self.lift(search.pool[:256])
        self._sways = [float(np.nanstd(self._excess(tree, self._sample))) or 1.0 for _, tree in self.limits]
        self._typical = float(np.nanmean(self._doubt(self._sample))) or 1.0 if not self.aims else 1.0
        return search

    def lift(self, x: Array) -> Array:
        """The search's settings as the models read them."""
        x = x.copy()
        x[:, list(self.held)] = list(self.held.values())
        return x

    def aim(self, surface: Surface, sign: float) -> Callable[[Array], Array]:
        def cost(x: Array) -> Array:
            mean, sd = self._moments(surface, x)
            risk = CAUTION * sd + (_guesswork(surface, x) if self.wary else 0)
            return (sign * (mean - surface.data.y.mean()) + risk) / surface.span

        return cost

    def cost(self, x: Array) -> Array:
        return self.aim(*self.aims[0])(x) if self.aims else 0.1 * self._doubt(x) / self._typical

    def marks(
        self, cost: Callable[[Array], Array], *caps: Callable[[Array], Array]
    ) -> Callable[[Array], Marks]:
        def mark(x: Array) -> Marks:
            x = self.lift(x)
            excess = [
                self._excess(tree, x, self.wish.surely) / sway
                for (_, tree), sway in zip(self.limits, self._sways, strict=True)
            ]
            excess += [cap(x) for cap in caps]
            miss = [(self._moments(each, x)[0] - value) / each.span for each, value in self.wanted]
            return Marks(cost(x), *(np.reshape(part, (len(part), len(x))).T for part in (excess, miss)))

        return mark

    def _moments(self, surface: Surface, x: Array) -> tuple[Array, Array]:
        if self.wish.robust and surface in self.steadied:
            return shaken(surface, x)
        return in_blocks(surface.model.mean, x), np.zeros(len(x))

    def _doubt(self, x: Array) -> Array:
        """Many settings give a wanted value. The best is the steadiest, or else the best known."""
        if self.wish.robust:
            sds = [np.hypot(shaken(s, x)[1], MISTRUST * s.predict(x).sd) / s.span for s in self.steadied]
            return np.sum(sds, axis=0)
        return np.sum([each.predict(x).sd / each.span for each, _ in self.wanted], axis=0)

    def _excess(self, tree: Expression, x: Array, surely: bool = False) -> Array:
        """By how much a limit is passed; with `surely`, at the worse end of each response's interval."""
        surfaces = self._responses(tree)
        columns = dict(zip(self.subject.space.names, x.T, strict=True))
        columns |= {each.name: each.within_limits(in_blocks(each.model.mean, x)) for each in surfaces}
        excess = total = np.asarray(tree.evaluate(columns), float)
        for each in surfaces if surely else ():
            ends = [tree.evaluate(columns | {each.name: end}) for end in each.predict(x)[2:]]
            total = total + np.maximum(*ends) - excess
        return total

    def refuse_breach(self, x: Array) -> None:
        x = self.lift(x)
        for link, tree in self.limits:
            if not self._excess(tree, x, self.wish.surely)[0] <= 0:
                nearest = ", ".join(
                    f"{each.name} = {each.predict(x).mean[0]:.4g}" for each in self._responses(tree)
                )
                raise SondageError(
                    f"No setting {'surely ' * self.wish.surely}meets the limit {link}"
                    f"{' together with the others' * (len(self.limits) > 1)}. The nearest gives {nearest}. "
                    "Loosen a limit, or hold fewer factors."
                )

    def passed_over(self, bold: Array, x: Array) -> Iterator[str]:
        for each, sign in self.aims:
            there = each.predict(bold)
            k = (sign * there.mean).argmin()
            if (sign * (each.predict(x).mean - there.mean[k])).min() > TRUSTED * each.span:
                yield (
                    f"The model gives {each.name} = {there.mean[k]:.4g} at "
                    f"{self.subject.describe(bold[k], self.subject.varied)}, but with an sd of "
                    f"{there.sd[k]:.2g}, so that was passed over. A run there would settle it."
                )

    def remarks(self, x: Array) -> Iterator[str]:
        subject, space = self.subject, self.subject.space
        for each, value in self.wanted:
            got = each.within_limits(self._moments(each, x)[0])
            if abs((worst := got[np.abs(got - value).argmax()]) - value) > HIT * each.span:
                yield f"No allowed setting gives {each.name} = {value:g}. The nearest gives {worst:.4g}."
        for link, tree in self.limits:
            if (self._excess(tree, x, True) > 0).any():
                yield f"The limit {link} is met by the prediction, but not by all of its 95% interval."
        for each in dict.fromkeys([*(surface for surface, _ in self.aims + self.wanted), *self.steadied]):
            if (each.predict(x).sd > each.span / 8).any():
                yield f"The model knows little about {each.name} there. Measure it before relying on it."
        if len(self.aims) == 2 and len(x) == 1:
            yield "There is no trade-off: one setting is the best for both responses."
        edges = [
            j
            for j in subject.varied
            if space.axes.numeric[j] and space.scales[j].count > 2 and j not in self.held
            if x[0, j] in (space.axes.low[j], space.axes.high[j])
        ]
        if edges and len(self.aims) == len(x) == 1:
            yield f"At the end of its range, so a wider one might do better: {subject.describe(x[0], edges)}."
