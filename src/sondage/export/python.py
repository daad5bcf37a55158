"""A Python module that needs only NumPy."""

from collections.abc import Iterable
from string import Template

from sondage.export.contents import MARK, Contents, held, levels, printable
from sondage.export.spelling import Source


class _Python(Source):
    language, infinity, undefined = "python", "np.inf", "np.nan"
    statement = "{} = {}"
    call = "_bumps(_{shape}, _TABLE_{table}, {at})"


def write(contents: Contents, name: str) -> bytes:
    factors, source = contents.space.factors, _Python()
    responses = source.body(contents.predictions, _returning)
    checks = source.body([check for _, check in contents.checks], _returning)
    extras = [
        f"def _{shape}(r2):\n{_Python('r2').body([value], lambda texts: [f'return {texts[0]}'])}\n"
        for shape, value in source.shapes.items()
    ]
    if source.tables:
        tables = (f"_TABLE_{k} = np.array([\n{rows}])\n" for k, rows in enumerate(source.tables, 1))
        extras += [_BUMPS, "# For each centre: its weight, its scale and its place.\n" + "".join(tables)]
    if "_erf(" in responses + checks:
        extras.append("_erf = np.vectorize(math.erf, otypes=[float])\n")

    entries = {}
    for key, factor in factors.items():
        labels = levels(factor)
        entry = {"levels": labels} if labels else {"low": factor.low, "high": factor.high, "log": factor.log}
        default = {"default": labels[0] if labels else factor.low} if held(factor) else {}
        entries[key] = {"unit": factor.unit, **entry, **default}
    example = {key: column.tolist()[0] for key, column in contents.space.decode(contents.example).items()}
    head = [
        f"{MARK}: {printable(contents.title)}.",
        "",
        f"    from {name if name.isidentifier() else 'model'} import predict",
        f"    predict(**{example!r})",
        "",
        *contents.description(),
    ]
    return _MODULE.substitute(
        head="\n".join(head).replace("\\", "\\\\").replace('"""', '\\"\\"\\"'),
        imports="import math\n" * ("_erf(" in responses + checks),
        factors=_lines(f"{key!r}: {entry!r}" for key, entry in entries.items()),
        constraints=repr(list(contents.space.constraints)),
        units=_lines(f"{output.name!r}: { {'unit': output.unit}!r}" for output in contents.outputs),
        breaches=_lines(repr(words) for words, _ in contents.checks),
        responses=responses,
        checks=checks,
        extras="".join(f"\n\n{extra}" for extra in extras),
    ).encode()


def _returning(texts: list[str]) -> list[str]:
    return ["return [", *(f"    {text}," for text in texts), "]"]


def _lines(items: Iterable[str]) -> str:
    return "\n".join(f"    {item}," for item in items)


_BUMPS = """def _bumps(shape, table, *features):
    weights, scales, *places = table.reshape(-1, 2 + len(features)).T.copy()
    r2 = sum((np.reshape(feature, (-1, 1)) - place) ** 2 for feature, place in zip(features, places))
    return (shape(scales * r2) * weights).sum(axis=1)
"""

_MODULE = Template('''"""$head
"""

${imports}import unicodedata
import warnings

import numpy as np

FACTORS = {
$factors
}
CONSTRAINTS = $constraints
RESPONSES = {
$units
}


class ExtrapolationWarning(UserWarning):
    """Some settings lie outside the region in which the model is valid."""


def predict(table=None, /, **factors):
    """A dict of the responses: numbers for numbers, and arrays for arrays, which are broadcast.

    Give the factors as keywords, or in a dict or DataFrame. Settings outside the valid region draw an
    ExtrapolationWarning. Those that cannot be used, such as an unknown level, raise ValueError.
    """
    x, shape = _settings(table, factors)
    for breach, met in zip(_BREACHES, _in_blocks(_checks, x, len(_BREACHES))):
        if not met.all():
            warnings.warn(f"Extrapolated: {breach}.", ExtrapolationWarning, stacklevel=2)
    rows = _in_blocks(_responses, x, len(RESPONSES))
    return {name: row.reshape(shape) if shape else float(row[0]) for name, row in zip(RESPONSES, rows)}


def inside(table=None, /, **factors):
    """Whether the settings lie within the ranges and meet the constraints."""
    x, shape = _settings(table, factors)
    met = _in_blocks(_checks, x, len(_BREACHES)).all(axis=0)
    return met.reshape(shape) if shape else bool(met[0])


def _settings(table, factors):
    given = {name: table[name] for name in FACTORS if table is not None and name in table}
    for key, value in factors.items():
        # Python respells some keywords: a micro sign arrives as a Greek mu.
        names = [key] if key in FACTORS else [n for n in FACTORS if unicodedata.normalize("NFKC", n) == key]
        if len(names) != 1:
            raise ValueError(f"{key!r} is not a factor. The factors are {list(FACTORS)}.")
        given[names[0]] = value
    columns = []
    for name, factor in FACTORS.items():
        if name not in given and "default" not in factor:
            raise ValueError(f"The factor {name!r} is missing. Give it a value.")
        read = _positions if "levels" in factor else _numbers
        columns.append(read(name, factor, given.get(name, factor.get("default"))))
    columns = np.broadcast_arrays(*columns)
    return np.array([column.ravel() for column in columns]), columns[0].shape


def _numbers(name, factor, value):
    try:
        numbers = np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The factor {name!r} takes numbers: {error}.") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"The factor {name!r} has a blank or infinite value. Give it a number.")
    if factor["log"] and (numbers <= 0).any():
        raise ValueError(f"The factor {name!r} is on a log scale, so it must be above 0.")
    return numbers


def _positions(name, factor, value):
    cells, levels, found = np.asarray(value, dtype=object), factor["levels"], {}
    labels = [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in cells.flat]
    for label in dict.fromkeys(labels):
        alike = [level for level in levels if level.strip().casefold() == label.casefold()]
        if label not in levels and len(alike) != 1:
            raise ValueError(f"{label!r} is not a level of {name!r}. Its levels are {levels}.")
        found[label] = levels.index(label if label in levels else alike[0])
    return np.array([found[label] for label in labels], dtype=float).reshape(cells.shape)


def _in_blocks(function, x, count, size=1024):
    out = np.empty((count, x.shape[1]))
    with np.errstate(all="ignore"):
        for start in range(0, x.shape[1], size):
            for row, values in zip(out, function(x[:, start : start + size])):
                row[start : start + size] = values
    return out


_BREACHES = [
$breaches
]


def _checks(x):
$checks


def _responses(x):
$responses
$extras''')
