"""Recognising units and comparing their spellings. No value is ever converted from one unit to another."""

import re
import unicodedata

_SYMBOL = re.compile(
    r"[pnμmcdhkMG]?(m|g|s|A|K|mol|Hz|N|Pa|J|W|V|F|Ω|T|L|M|bar|eV|Wh|Ah|cal|rad)"
    r"|min|h|d|t|°[CF]?|%|ppm|ppb|rpm|psi|atm|Torr|dB|cP|in|ft|lb|eq|equiv"
)
_SPELLINGS = {
    "°C": "degc deg.c c oc celsius degreesc degreec degreescelsius",
    "°F": "degf deg.f fahrenheit",
    "°": "deg degree degrees",
    "K": "kelvin °k",
    "%": "percent pct",
    "s": "sec secs second seconds seconde secondes sekunden",
    "min": "mins minute minutes minuten",
    "h": "hr hrs hour hours heure heures stunden",
    "d": "day days jours tage",
    "M": "mol/l",
    "mM": "mmol/l",
    "Ω": "ohm ohms",
    "V": "volt volts",
    "m": "metre metres meter meters",
    "g": "gram grams",
    "bar": "bars",
    "": "- – — 1 none unit units",
}
_STANDARD = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}


def bare(text: str) -> str:
    """A unit without the brackets around it."""
    text = text.strip()
    return text[1:-1].strip() if re.fullmatch(r"\([^()]*\)|\[.*\]|（.*）", text) else text


def standard(unit: str) -> str:
    """One spelling for each unit; empty for a mark that means no unit."""
    unit = unicodedata.normalize("NFKC", bare(unit).replace("º", "°").replace("˚", "°"))
    unit = re.sub(r"[\s^*·]", "", unit).replace("−", "-")
    unit = _STANDARD.get(unit.lower(), unit)
    unit = re.sub(r"\bu(?=[a-zA-Z])", "μ", unit)
    return re.sub(r"\b([nμmcd]?)l\b", r"\1L", unit)


def is_unit(text: str) -> bool:
    """Whether the text is a usual unit, or a product or ratio of such."""
    unit = standard(text)
    parts = [part for part in re.split(r"[/.()]|-?\d", unit) if part]
    usual = bool(parts) and all(_SYMBOL.fullmatch(standard(part)) for part in parts)
    return (usual or "%" in unit) and not re.match(r"[-+.,<>~]|\d(?!/)", unit)


def same_unit(one: str, other: str) -> bool:
    """Letter case counts only where it tells two real units apart: mM is not mm, but MIN is min."""
    one, other = standard(one), standard(other)
    return one == other or (one.casefold() == other.casefold() and not (is_unit(one) and is_unit(other)))


def is_percent(unit: str | None) -> bool:
    return "%" in standard(unit or "")
