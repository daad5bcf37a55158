"""study.toml as text: reading it with helpful messages, writing it, and the commented template."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from typing import Any

from sondage import limits
from sondage.errors import SondageError

TEMPLATE = """\
# A Sondage study. Replace the examples with your own factors and responses.
# You may edit this file at any time; Sondage never rewrites it.

seed = 0
# strategy = "committee"        # or "qbc", "d-optimal", "space-filling", "random"
# constraints = ["temperature + 10 * time <= 170"]   # <=, >= or ==; a mixture is "a + b + c == 1"
# candidates = "stock.csv"      # choose only among the rows of this table

# One table for each thing that you set. Quote a name with spaces or accents: [factors."flow rate"]
[factors.temperature]
low = 20
high = 120
step = 5                        # leave it out to allow any value; 1 makes an integer factor
unit = "°C"
# sd = 0.5                      # noise on this input, as a standard deviation, or "2%"
# error = "setting"             # "setting": what is delivered differs from what was asked
                                # "reading": what was written down differs from what was there

[factors.time]
low = 0.1
high = 10
log = true                      # spread the runs evenly over the decades
unit = "h"

[factors.solvent]
levels = ["water", "ethanol"]   # or numbers, [1, 2, 5]; a single level holds a factor fixed

# One table for each thing that you measure. Every key is optional.
[responses.yield]
unit = "%"
# target = 2.0                  # stop once the model's RMS error is below this, or "5%" of the value
# sd = 1.5                      # the instrument's noise; 0 for a deterministic simulation
# low = 0                       # physical limits, which predictions respect
# high = 100
# model = "committee"           # or "rbf", "mlp", or a formula: "a * time / (b + time)"
# start = { a = 90, b = 2 }     # starting values for a formula's parameters
"""

# What a line that TOML refuses often looks like, and the way out.
_SLIPS = (
    (r"[“”‘’«»]", 'Use straight quotes, as in "water".'),
    (r"^\s*\[[^\"']*[^\w\s.\[\]\"'-]|^\s*\[[^\"']*\w\s+\w", 'Put the name in quotes: [factors."flow rate"].'),
    (r"=\s*-?\d+,\d+", "Write decimals with a point."),
    (r"=\s*[\d.]+\s*%", 'Put a percentage in quotes: "2%".'),
    (r"=\s*-?(\.\d|\d+\.(\s|$))", "Write a digit on each side of the point: 0.5."),
    (r"=\s*(True|False|TRUE|FALSE)", "Write true or false in lower case."),
    (r"=\s*\".*\\", "Write a path with / in place of \\."),
    (r"=\s*-?[\d.]+\s*[^\d\s.#]", 'Write the number alone, and its unit on a line of its own: unit = "mL".'),
    (r"=\s*\[?\s*[^\d\s\"'\[{+-]", 'Put text in quotes, as in "water".'),
)
# The parser takes minutes over a key of very many parts, and Python cannot print a huge hexadecimal number.
_UNWIELDY = re.compile(rf"""(\.[ \t]*["']?[\w-]++["']?[ \t]*){{{limits.KEY_PARTS}}}|0[xob]\w{{1000}}""")


def read_toml(text: str) -> dict[str, Any]:
    if len(text) > limits.DEFINITION_LENGTH:
        raise SondageError(
            f"It is longer than {limits.DEFINITION_LENGTH:,} characters. Is it the right file?"
        )
    if _UNWIELDY.search(text):
        raise SondageError("It holds a key or a number that is far too long. Is it the right file?")
    text = text.removeprefix("\ufeff")  # the mark that Notepad puts first
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SondageError("Its brackets are nested too deeply. Is it the right file?") from None
    except ValueError as error:
        raise SondageError(_explained(str(error), text)) from None


def _explained(complaint: str, text: str) -> str:
    """The parser's complaint, with the way out and the line at fault."""
    message = f"This is not valid TOML: {complaint}."
    if place := re.search(r"at line (\d+), column (\d+)\)$", complaint):
        line = text.split("\n")[int(place[1]) - 1]
        culprit = line[int(place[2]) - 1 :][:1]
    elif complaint.endswith("(at end of document)"):
        line, culprit = text.rstrip().split("\n")[-1], ""
    else:
        return message
    line = line.strip()[:200]
    if not culprit.isascii() and unicodedata.category(culprit) in ("Zs", "Cf"):
        name = unicodedata.name(culprit).lower()
        advice = f"An unusual space stands there ({name}), as in pasted text. Delete it, or type a plain one."
    elif "twice" in complaint or "overwrite" in complaint:
        advice = "Each name and key may appear only once."
    else:
        advice = next((way for slip, way in _SLIPS if re.search(slip, line.split("#")[0], re.ASCII)), "")
    return f"{message} {advice}".rstrip() + f"\n    {line}"


def write_toml(document: Mapping[str, Any]) -> str:
    sections = {key: document[key] for key in ("factors", "responses")}
    blocks = [_pairs({key: value for key, value in document.items() if key not in sections})]
    for section, entries in sections.items():
        blocks += [[f"[{section}.{toml_key(name)}]", *_pairs(entry)] for name, entry in entries.items()]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, tuple | list):
        items = [toml_value(item) for item in value]
        line = ", ".join(items)
        return f"[{line}]" if len(line) <= 90 else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{toml_key(key)} = {toml_value(value)}" for key, value in table.items()]
