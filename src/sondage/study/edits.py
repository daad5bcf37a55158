"""What the edits to a definition mean for the values recorded before them.

A value is kept for good under the name, unit and label that it was recorded with, and translated when it is
read. So a mistaken multiplier or `earlier_value` can be mended later, and a dropped factor can come back.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sondage.errors import SondageError
from sondage.expression import Expression
from sondage.space import Categorical, Numeric
from sondage.space.factors import Quantity
from sondage.space.scales import tidy
from sondage.study.definition import Definition
from sondage.study.definition_text import toml_key, toml_value
from sondage.study.runs import Value


@dataclass(frozen=True)
class _Trail:
    """One factor or response, followed from the version in which a value was recorded."""

    section: str
    name: str | None  # what it is called now; None if it was dropped
    entries: tuple[Quantity, ...]  # how each version that holds it declares it, oldest first
    last_name: str
    last_version: int

    @property
    def heading(self) -> str:
        return f"[{self.section}.{toml_key(self.last_name)}]"


class Edits:
    """`versions` are a study's definitions, oldest first. The last one is in force."""

    def __init__(self, versions: Sequence[Definition]) -> None:
        self.versions = list(versions)
        self.current = self.versions[-1]
        self._trails: dict[tuple[int, str], _Trail] = {}

    def name(self, version: int, name: str) -> str | None:
        """What a factor or response of an earlier version is called now; None if it was dropped."""
        return self._trail(version, name).name

    def carry(self, version: int, name: str, value: Value) -> tuple[str, Value] | None:
        """A recorded value under today's name, in today's unit or with today's label; None if dropped."""
        trail = self._trail(version, name)
        if trail.name is None:
            return None
        if version == len(self.versions) - 1:
            return name, value
        now = trail.entries[-1]
        value = _relabel(trail, value)
        if isinstance(now, Categorical) and not now.numeric:
            if (at := now.find(value)) is None:
                raise SondageError(
                    f"{trail.heading} no longer has the level {value!r}, which recorded runs used. "
                    f'If it has a new label, add renamed = {{ {toml_key(str(value))} = "NEW LABEL" }}. '
                    f"To keep those runs but plan no more, add retired = [{toml_value(value)}]."
                )
            return trail.name, str(now.known[at])
        try:
            number = float(value)
        except ValueError:
            raise SondageError(
                f"{trail.heading} now takes numbers, but recorded runs used the level {value!r}. "
                f"List the numbers as levels, with renamed = {{ {toml_key(str(value))} = NUMBER }}, "
                "or put the levels back."
            ) from None
        for formula in _conversions(trail):
            number = float(formula.evaluate({"x": number}))
            if not np.isfinite(number):
                raise SondageError(
                    f"{trail.heading} from_unit gives no number for the recorded {value}. Mend it."
                )
            number = float(tidy(np.array(number)))
        if isinstance(now, Numeric | Categorical) and now.log and number <= 0:
            raise SondageError(
                f"{trail.heading} has log = true, but a recorded run has the value {number:g}. Drop log."
            )
        return trail.name, number

    def carry_sd(self, version: int, name: str, value: float, sd: float) -> float:
        """The uncertainty of a recorded value, in today's unit."""
        for formula in _conversions(self._trail(version, name)):
            sd *= abs(float(formula.derivative("x").evaluate({"x": value})))
            value = float(formula.evaluate({"x": value}))
        return sd

    @cached_property
    def earlier_values(self) -> dict[str, Value]:
        """For each factor that states one, or once did, its value in the runs made before it was a factor."""
        stated = {}
        for version, definition in enumerate(self.versions):
            for name, factor in definition.factors.items():
                if factor.earlier_value is not None and (now := self.name(version, name)):
                    value = factor.earlier_value if factor.numeric else str(factor.earlier_value)
                    stated[now] = version, name, value
        return dict(carried for cell in stated.values() if (carried := self.carry(*cell)))

    def check(self, cells: Iterable[tuple[int, str, Value]]) -> list[str]:
        """Refuse the current version if a recorded (version, name, value) is in doubt; else give remarks."""
        cells = list(dict.fromkeys(cells))
        gone: dict[str, tuple[_Trail, set[Value]]] = {}
        for version, name, value in cells:
            if (trail := self._trail(version, name)).name is None:
                gone.setdefault(trail.heading, (trail, set()))[1].add(value)
        remarks = [self._check_drop(trail, values) for trail, values in gone.values()]
        earlier = self.earlier_values
        for version in {version for version, name, _ in cells if name in self.versions[version].factors}:
            held = {self.name(version, name) for name in self.versions[version].factors}
            for name in self.current.factors:
                if name not in held and name not in earlier:
                    old = next((t.last_name for t, _ in gone.values() if t.section == "factors"), "OLD NAME")
                    raise SondageError(
                        f"[factors.{toml_key(name)}] is new, so earlier runs have no value for it. "
                        "Add earlier_value = ... with the value it had in them or, if it is a factor "
                        f"renamed, was = {toml_value(old)}."
                    )
        for cell in cells:
            self.carry(*cell)
        return [remark for remark in remarks if remark]

    def _check_drop(self, trail: _Trail, values: set[Value]) -> str | None:
        name, later = trail.last_name, self.versions[trail.last_version + 1 :]
        before = _section(self.versions[trail.last_version], trail.section)
        after = _section(later[0], trail.section)
        newcomers = [new for new, entry in after.items() if new not in before and entry.was not in before]
        doubtful = len(values) > 1 if trail.section == "factors" else bool(newcomers) and len(later) == 1
        if doubtful and not any(name in version.dropped for version in later):
            heir = f"[{trail.section}.{toml_key(newcomers[0])}]" if newcomers else "its new name"
            ways = [f"If it was renamed, add was = {toml_value(name)} under {heir}."]
            if trail.section == "factors":
                ways.append("To stop varying it and keep what was learned, put it back with a single level.")
            ways.append(f"To ignore its values, add dropped = [{toml_value(name)}] at the top of the file.")
            cause = "varied it" if trail.section == "factors" else "measured it"
            raise SondageError(f"{trail.heading} is gone, but recorded runs {cause}. {' '.join(ways)}")
        if len(later) > 1:
            return None
        return f"{name!r} has left the study. Its recorded values are kept, and return if you put it back."

    def _trail(self, version: int, name: str) -> _Trail:
        if (version, name) not in self._trails:
            self._trails[version, name] = self._follow(version, name)
        return self._trails[version, name]

    def _follow(self, version: int, name: str) -> _Trail:
        section = "factors" if name in self.versions[version].factors else "responses"
        entries, last = [_section(self.versions[version], section)[name]], version
        for at in range(version + 1, len(self.versions)):
            before, after = _section(self.versions[at - 1], section), _section(self.versions[at], section)
            # A `was` acts once, in the version that first has it. Afterwards the old name is free again.
            heirs = {
                entry.was: new
                for new, entry in after.items()
                if entry.was and (new not in before or before[new].was != entry.was)
            }
            if name in heirs:
                name = heirs[name]
            elif any(new == name and old in before for old, new in heirs.items()):
                break  # another entry has taken its name
            if name in after:
                entries.append(after[name])
                last = at
        return _Trail(section, name if last == len(self.versions) - 1 else None, tuple(entries), name, last)


def _section(definition: Definition, section: str) -> Mapping[str, Quantity]:
    return definition.factors if section == "factors" else definition.responses


def _relabel(trail: _Trail, value: Value) -> Value:
    """Apply each rename of a level once, in the version that first has it."""
    for before, after in pairwise(trail.entries):
        label = value if isinstance(value, str) else str(value).removesuffix(".0")
        new = _renames(after).get(label)
        if new is not None and new != _renames(before).get(label):
            value = str(new)
    return value


def _renames(entry: Quantity) -> Mapping[str, Value]:
    return (entry.renamed or {}) if isinstance(entry, Categorical) else {}


def _conversions(trail: _Trail) -> list[Expression]:
    """The formulas that lead from a value's unit to today's. The latest rule for a unit wins."""
    entries = [entry for entry in trail.entries if entry.unit]
    formulas, at = [], 0
    while entries and (unit := str(entries[at].unit)) != entries[-1].unit:
        rules = [
            (later, rule)
            for later in range(at + 1, len(entries))
            if (rule := entries[later].conversion(unit))
        ]
        if not rules:
            raise SondageError(
                f"{trail.heading} is now in {entries[-1].unit}, but runs were recorded in {unit}. "
                f"Say how to convert them: from_unit = {{ {toml_key(unit)} = MULTIPLIER }}, "
                'with 1 if only the spelling changed, or with a formula such as "x + 273.15".'
            )
        at, rule = rules[-1]
        formulas.append(rule)
    return formulas
