"""Counts, lists and units, as they stand in a sentence."""

from collections.abc import Iterable


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def titled(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit and not name.endswith(f"({unit})") else name


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items for a message: "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(items: Iterable[object], most: int = 12) -> str:
    return listing((f"'{item}'" for item in items), most)
