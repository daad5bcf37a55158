"""{name} and {name:format} in commands and input decks. Other braces, and ${name}, are left as they are."""

import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal

from sondage.errors import SondageError, nearest
from sondage.runner.jobs import Setting

_FORMAT = r"(?::([<>^]?[+ ]?#?\d{0,3}(?:\.\d{1,2})?[deEfFgGs]?))?"


def _pattern(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\$)\{{({'|'.join(map(re.escape, names))}){_FORMAT}\}}")


def named(text: str, names: Iterable[str]) -> set[str]:
    return {found[1] for found in _pattern(names).finditer(text)}


def fill(text: str, values: Mapping[str, Setting], wrap: Callable[[str], str] = str) -> str:
    """One pass, so a value that looks like a placeholder stays as it is."""

    def written(found: re.Match[str]) -> str:
        value = values[found[1]]
        try:
            return wrap(format(value, found[2]) if found[2] else spelt(value))
        except ValueError:
            raise SondageError(f"{found[0]} is not a format for {value!r}. Write {{{found[1]}}}.") from None

    return _pattern(values).sub(written, text)


def spelt(value: Setting) -> str:
    """Every digit, and no exponent unless it is extreme: option parsers take -1e-05 for an option."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and 1e-12 <= abs(value) < 1e-4:
        return format(Decimal(repr(value)), "f")
    return str(value)


def refuse_slips(text: str, names: Iterable[str], where: str) -> None:
    """A near miss of a name that is used nowhere is a slip, and would leave that factor out of every run."""
    names = list(names)
    for word in re.findall(r"(?<!\$)\{([^{}:\n]{1,80})(?::[^{}\s]*)?\}", text):
        if close := nearest(word.strip(), names):
            raise SondageError(
                f"{where} has a placeholder {{{word}}} that cannot be filled. Write {{{close}}}."
            )
