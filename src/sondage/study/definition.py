"""A study's definition: what study.toml says, checked as a whole."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from sondage import limits
from sondage.design import STRATEGIES
from sondage.design.options import read_options
from sondage.errors import SondageError
from sondage.expression.formula import parameters
from sondage.space import Categorical, Factor, Numeric, Space
from sondage.space import values as check
from sondage.space.constraints import read_constraint
from sondage.study.definition_text import read_toml, toml_key, write_toml
from sondage.study.response import MODELS, Response

RESERVED = ("run", "state", "note", "extrapolated")
SUFFIXES = ("_sd", "_low", "_high")
_SYNONYMS = {
    word: key
    for key, words in {
        "low": "min minimum",
        "high": "max maximum upper",
        "levels": "values choices",
        "sd": "noise sigma",
        "model": "formula",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True, eq=False, init=False)
class Definition:
    factors: Mapping[str, Factor]
    responses: Mapping[str, Response]
    constraints: tuple[str, ...]
    strategy: str
    seed: int
    candidates: str | None  # a table's path, relative to the study's folder
    dropped: tuple[str, ...]  # earlier factors and responses whose recorded values are to be ignored
    options: Mapping[str, Any]  # the strategy's

    def __init__(
        self,
        factors: Any,
        responses: Any,
        constraints: Any = (),
        strategy: str = "committee",
        seed: int = 0,
        candidates: str | Path | None = None,
        dropped: Any = (),
        options: Any = None,
    ) -> None:
        """Factors and responses are objects, or tables of their keys. `responses` may be just names."""
        if not isinstance(responses, Mapping):
            responses = {name: {} for name in _texts("responses", responses)}
        if isinstance(candidates, Path):
            candidates = candidates.as_posix()
        vars(self).update(
            factors=_entries("factors", factors),
            responses=_entries("responses", responses),
            constraints=_texts("constraints", constraints),
            strategy=check.choice("strategy", strategy, STRATEGIES),
            seed=_seed(seed),
            candidates=None if candidates is None else check.text("candidates", candidates),
            dropped=_texts("dropped", dropped),
            options=read_options(strategy, options),
        )
        self._check_names()
        if re.search(r"[\0-\x1f]", self.candidates or ""):  # "data\table.csv" holds a tab
            raise SondageError(
                f"candidates names no file: {self.candidates!r}. Write a path with / in place of \\."
            )
        links = 0
        for text in self.constraints:
            links += len(read_constraint(text, self.factors))
            if links > limits.CONSTRAINTS:
                raise SondageError(
                    f"There are more than {limits.CONSTRAINTS} constraints. Combine or drop some."
                )
        for name, response in self.responses.items():
            with _place(f"[responses.{toml_key(name)}]"):
                self._check_formula(response)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a study.toml. Messages name the file."""
        with _place(f"{path}:"):
            try:
                with open(path, encoding="utf-8") as file:
                    return cls.from_toml(file.read(limits.DEFINITION_LENGTH + 1))
            except UnicodeDecodeError:
                raise SondageError("This is not UTF-8 text. Save it again with the encoding UTF-8.") from None
            except OSError as error:
                raise SondageError(f"It cannot be read: {error.strerror}.") from None

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls._from_document(read_toml(text))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls._from_document(json.loads(text))

    def to_toml(self) -> str:
        return write_toml(self._document())

    def to_json(self) -> str:
        """The same text for the same meaning, whatever the comments, order of keys or spelling of numbers."""
        return json.dumps(_canonical(self._document()), ensure_ascii=False)

    def space(self, candidates: Any = None) -> Space:
        """The region, or the rows of `candidates` (a mapping of columns) within it. Refuses an empty one."""
        return self._region if candidates is None else Space(self.factors, self.constraints, candidates)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Definition) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    @cached_property
    def _region(self) -> Space:
        return Space(self.factors, self.constraints)

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        for key in document:
            if key not in _TOP_KEYS:
                advice = check.hint(key, _TOP_KEYS) or f" The keys at the top are {', '.join(_TOP_KEYS)}."
                raise SondageError(f"The key {key!r} is unknown.{advice}")
        return cls(**{"factors": {}, "responses": {}, **document})

    def _document(self) -> dict[str, Any]:
        optional = {key: getattr(self, key) for key in ("constraints", "candidates", "dropped", "options")}
        return {
            "seed": self.seed,
            "strategy": self.strategy,
            **{key: value for key, value in optional.items() if value},
            "factors": {name: factor.given() for name, factor in self.factors.items()},
            "responses": {name: response.given() for name, response in self.responses.items()},
        }

    def _check_names(self) -> None:
        names = [*self.factors, *self.responses]
        for name in names:
            if name != name.strip() or any(c == "`" or unicodedata.category(c) in ("Cc", "Cs") for c in name):
                cause = "a name holds no backtick, tab or line break, and no space at either end"
            elif name in RESERVED:
                cause = "Sondage's tables have a column of that name"
            elif name in self.factors and name in self.responses:
                cause = "it is both a factor and a response"
            elif name.endswith(SUFFIXES) and (stem := name.rpartition("_")[0]) in names:
                cause = f"in tables it stands for the uncertainty of {stem!r}"
            else:
                continue
            raise SondageError(f"{name!r} cannot be a name: {cause}. Choose another.")
        for name in self.dropped:
            if name in names:
                raise SondageError(
                    f"{name!r} is listed in dropped, but is still declared. Remove one of the two."
                )
        earlier = [q.was for q in (*self.factors.values(), *self.responses.values()) if q.was]
        for name in earlier:
            if earlier.count(name) > 1:
                raise SondageError(f'Two entries say was = "{name}". Keep it on the one that was renamed.')

    def _check_formula(self, response: Response) -> None:
        formula = response.formula(self.factors)
        if formula is None:
            return
        used = [name for name in formula.names if name in self.factors]
        if not used and len(formula.names) == 1 and response.model.isidentifier():
            check.choice("model, unless it is a formula,", response.model, MODELS)
        found = parameters(formula, self.factors, self.responses)
        if not used:
            raise SondageError(f"The formula uses none of the factors, which are {', '.join(self.factors)}.")
        for name in used:
            if not self.factors[name].numeric:
                raise SondageError(
                    f"The formula uses {name!r}, whose levels are not numbers. Use another model."
                )
        for name in response.start or ():
            if name not in found:
                raise SondageError(
                    f"start names {name!r}, but the formula's parameters are {', '.join(found)}."
                )


_TOP_KEYS = tuple(field.name for field in fields(Definition))


@contextmanager
def _place(where: str) -> Iterator[None]:
    try:
        yield
    except SondageError as error:
        raise SondageError(f"{where} {error}") from None


def _texts(key: str, value: Any) -> tuple[str, ...]:
    items = () if value is None else (value,) if isinstance(value, str) else check.sequence(key, value)
    return tuple(check.text(f"Each of {key}", item) for item in items)


def _seed(value: Any) -> int:
    if not check.is_number(value) or not 0 <= value < 2**64 or value != int(value):
        raise SondageError(f"seed must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def _entries(section: str, given: Any) -> dict[str, Any]:
    entries = check.table(section, given)
    if not entries:
        example = "[factors.temperature] with low and high" if section == "factors" else "[responses.yield]"
        raise SondageError(f"The study has no {section}. Add at least one, such as {example}.")
    if len(entries) > limits.QUANTITIES:
        raise SondageError(f"The study has {len(entries):,} {section}. Keep {limits.QUANTITIES} or fewer.")
    built = {}
    for name, entry in entries.items():
        check.text(f"Each name in {section}", name)
        with _place(f"[{section}.{toml_key(name)}]"):
            built[str(name)] = _entry(section, entry)
    return built


def _entry(section: str, entry: Any) -> Any:
    kinds: tuple[Any, ...] = (Numeric, Categorical) if section == "factors" else (Response,)
    if isinstance(entry, kinds):
        return entry
    if not isinstance(entry, Mapping):
        objects = " or ".join(f"sondage.{kind.__name__}(...)" for kind in kinds)
        raise SondageError(f"This must be a table of keys (in Python, {objects}), not {entry!r}.")
    kind = kinds[-1] if "levels" in entry else kinds[0]
    allowed = [field.name for field in fields(kind)]
    family = sorted({field.name for other in kinds for field in fields(other)})
    for key in entry:
        if key in _TOP_KEYS:
            raise SondageError(f"{key} belongs to the whole study. Move it above the first [table].")
        if key not in family:
            advice = check.hint(_SYNONYMS.get(key, str(key)), family) or f" The keys are {', '.join(family)}."
            raise SondageError(f"The key {key!r} is unknown.{advice}")
    for key in entry:
        if key not in allowed:
            raise SondageError(f"{key} cannot be used {'with' if kind is Categorical else 'without'} levels.")
    if kind is Numeric and not {"low", "high"} <= set(entry):
        raise SondageError("A factor needs both low and high, or a list of levels.")
    return kind(**entry)


def _canonical(part: Any, depth: int = 0) -> Any:
    """Whole numbers as ints, and keys sorted, except that factors and responses keep their order."""
    if isinstance(part, Mapping):
        return {key: _canonical(part[key], depth + 1) for key in (part if depth == 1 else sorted(part))}
    if isinstance(part, tuple):
        return [_canonical(item, depth + 1) for item in part]
    return int(part) if isinstance(part, float) and part.is_integer() and abs(part) < 2**53 else part
