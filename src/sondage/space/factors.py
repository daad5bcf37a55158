"""What a user declares about a factor."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sondage import limits
from sondage.axes import Array
from sondage.errors import SondageError
from sondage.expression import Apply, Expression, Name, Number, parse
from sondage.space import values as check
from sondage.space.scales import Continuous, Listed, Scale, Stepped, decimals_of
from sondage.space.values import Amount

Level = str | float | bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Quantity:
    """What factors and responses have in common."""

    unit: str | None = None
    sd: Amount | None = None
    was: str | None = None  # its name before a rename
    from_unit: Mapping[str, float | str] | None = None  # by earlier unit: a multiplier, or a formula in x

    def __post_init__(self) -> None:
        if self.unit == "":
            object.__setattr__(self, "unit", None)
        check.settle(self, unit=check.text, sd=check.amount, was=check.text, from_unit=_conversions)

    def sd_at(self, values: ArrayLike) -> Array:
        """The declared noise at each value; NaN if there is none."""
        return check.amount_at(self.sd, values)

    def conversion(self, unit: str) -> Expression | None:
        """The formula, in x, that takes a value in an earlier unit to the present one."""
        rule = (self.from_unit or {}).get(unit)
        if rule is None:
            return None
        return parse(rule) if isinstance(rule, str) else Apply("*", (Number(float(rule)), Name("x")))

    def given(self) -> dict[str, Any]:
        """The fields that differ from their defaults, the positional ones first."""
        ordered = sorted(self.__dataclass_fields__.values(), key=lambda f: f.kw_only is True)
        return {f.name: value for f in ordered if (value := getattr(self, f.name)) != f.default}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.given().items())})"


@dataclass(frozen=True, kw_only=True, repr=False)
class _Factor(Quantity):
    log: bool = False
    error: Literal["setting", "reading"] = "setting"

    def __post_init__(self) -> None:
        super().__post_init__()
        check.settle(self, log=check.flag, error=partial(check.choice, options=("setting", "reading")))

    def _check_log(self, low: float) -> None:
        if self.log and low <= 0:
            raise SondageError(f"log = true needs values above 0, not {low}. Raise that value, or drop log.")


@dataclass(frozen=True, repr=False)
class Numeric(_Factor):
    """A factor that takes any value from `low` to `high` or, with `step`, low, low + step, and so on.

    `sd` is the noise on it, in its own units or as "2%"; `error` says whether that noise is in the "setting"
    or in the "reading". With `log`, runs are spread and modelled evenly in its logarithm.
    """

    low: float
    high: float
    step: float | None = None
    earlier_value: float | None = field(default=None, kw_only=True)  # in runs made before it was a factor

    numeric = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("low", "high"):
            object.__setattr__(self, key, check.number(key, getattr(self, key)))
        check.settle(self, step=check.number, earlier_value=check.number)
        if self.low > self.high:
            raise SondageError(f"low ({self.low}) is above high ({self.high}). Swap them.")
        self._check_log(min(self.low, self.low if self.earlier_value is None else self.earlier_value))
        span = self.high - self.low
        if 0 < span < 1 / limits.MAGNITUDE or (self.log and self.low < 1 / limits.MAGNITUDE):
            raise SondageError("low or high is too small to compute with. Use a smaller unit.")
        if self.step is not None and self.step <= 0:
            raise SondageError(f"step must be above 0, not {self.step}. Leave it out to allow any value.")
        if self.step is not None and span > self.step * limits.MAGNITUDE:
            raise SondageError(
                f"step ({self.step}) is too fine to compute with. Leave it out to allow any value."
            )
        if self.step is not None and 0 < span < self.step * (1 - 1e-9):
            raise SondageError(
                f"step ({self.step}) is wider than the range {self.low} to {self.high}. Use a smaller step "
                f"or, to hold the factor fixed, write levels = [{self.low}]."
            )

    @property
    def integer(self) -> bool:
        return self.decimals == 0 and self.step is not None and max(-self.low, self.high) < 2**53

    @property
    def decimals(self) -> int | None:
        """The decimal places that its steps need; None if it has no steps."""
        return None if self.step is None else decimals_of(self.low, self.step)

    @cached_property
    def scale(self) -> Scale:
        if self.low == self.high:
            return Listed(np.array([self.low], float))
        if self.step is None:
            return Continuous(self.low, self.high, self.log)
        return Stepped(self.low, self.high, self.step, self.log)


@dataclass(frozen=True, repr=False)
class Categorical(_Factor):
    """A factor that takes one of `levels`. Listed numbers are numeric to models and constraints."""

    levels: Sequence[Level]
    retired: Sequence[Level] = field(default=(), kw_only=True)  # valid in data, but no longer suggested
    renamed: Mapping[str, Level] | None = field(default=None, kw_only=True)  # old label: new label
    earlier_value: Level | None = field(default=None, kw_only=True)

    step = None

    def __post_init__(self) -> None:
        super().__post_init__()
        levels, retired = check.sequence("levels", self.levels), check.sequence("retired", self.retired)
        if not levels or len(levels + retired) > limits.LEVELS:
            raise SondageError(f"levels must list from 1 to {limits.LEVELS:,} values, retired ones included.")
        known = [_level("a level", level) for level in levels + retired]
        if len({(isinstance(level, str), isinstance(level, bool)) for level in known}) > 1:
            known = [str(level) for level in known]
        commonest, count = Counter(known).most_common(1)[0]
        if count > 1:
            raise SondageError(f"the level {commonest!r} is listed twice. Keep one.")
        object.__setattr__(self, "levels", tuple(known[: len(levels)]))
        object.__setattr__(self, "retired", tuple(known[len(levels) :]))
        if not self.numeric and (self.sd is not None or self.log):
            raise SondageError("sd and log need levels that are all numbers, written without quotes.")
        self._check_log(self.low)
        check.settle(self, earlier_value=self._own, renamed=self._own_renames)

    @cached_property
    def numeric(self) -> bool:
        return check.is_number(self.levels[0])

    @property
    def known(self) -> tuple[Level, ...]:
        """The levels, then the retired ones. A categorical column holds positions in this."""
        return (*self.levels, *self.retired)

    @property
    def low(self) -> float:
        return self.scale.low

    @property
    def high(self) -> float:
        return self.scale.high if self.numeric else len(self.known) - 1

    @property
    def integer(self) -> bool:
        return self.decimals == 0 and max(-self.low, self.high) < 2**53

    @property
    def decimals(self) -> int | None:
        return decimals_of(*map(float, self.levels)) if self.numeric else None

    @cached_property
    def scale(self) -> Scale:
        if self.numeric:
            return Listed(np.sort(np.array(self.levels, float)))
        return Listed(np.arange(len(self.levels), dtype=float))

    def find(self, value: Any) -> int | None:
        """A value's position in `known`. An exact label beats one in another letter case."""
        label = _label(value)
        return self._positions.get(label, self._positions.get(label.casefold()))

    @cached_property
    def _positions(self) -> dict[str, int]:
        labels = [_label(level) for level in self.known]
        folded: dict[str, list[int]] = {}
        for at, label in enumerate(labels):
            folded.setdefault(label.casefold(), []).append(at)
        unambiguous = {label: places[0] for label, places in folded.items() if len(places) == 1}
        return unambiguous | {label: at for at, label in enumerate(labels)}

    def _own(self, key: str, value: Any) -> Level:
        if self.numeric:
            self._check_log(result := check.number(key, value))
            return result
        if (at := self.find(value)) is None:
            raise SondageError(
                f"{key} is {value!r}, which is not a level.{check.hint(str(value), map(str, self.known))} "
                "Add it to levels, or to retired if it should not be suggested."
            )
        return self.known[at]

    def _own_renames(self, key: str, value: Any) -> dict[str, Level]:
        return {str(old): self._own(f"{key}.{old}", new) for old, new in check.table(key, value).items()}


Factor = Numeric | Categorical


def _level(key: str, value: Any) -> Level:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return check.number(key, value) if check.is_number(value) else check.text(key, value)


def _label(value: Any) -> str:
    """A level as text, so that 2, 2.0 and "2" agree."""
    return str(value).removesuffix(".0") if check.is_number(value) else str(value).strip()


def _conversions(key: str, value: Any) -> dict[str, float | str]:
    rules: dict[str, float | str] = {}
    for unit, rule in check.table(key, value).items():
        rule = str(rule) if isinstance(rule, str) else check.number(key, rule)
        if rule == 0 or (isinstance(rule, str) and parse(rule).names != ("x",)):
            raise SondageError(
                f'{key} needs a multiplier, or a formula in x such as "x + 273.15", for {unit}.'
            )
        rules[check.text(key, unit)] = rule
    return rules
