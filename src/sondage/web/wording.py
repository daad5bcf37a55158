"""The library's messages name the command line's options. The page has buttons in their place."""

import re

REMEDIES = {
    "--amend": "Replace recorded values",
    "--as-used": "Accept these settings",
    "--new": "Add as new runs",
    "--skip-known": "Skip known rows",
    "--decimal point": "Decimal point",
    "--decimal comma": "Decimal comma",
}
# A word of its own, and so no part of a file's name or of a quoted cell.
_REMEDY = re.compile(rf"(?<= )(?:{'|'.join(REMEDIES)})(?=[.,;]?(?:\s|$))")
_WORDING = (
    (r" \(in Python, [^)]*\)", ""),
    (r"with --sheet NAME", "below"),
    (r"use --sheet", "upload a file that holds it alone"),
    (
        r"\b([Aa])dd(ing)? (?=--)",
        lambda m: ("C" if m[1] == "A" else "c") + ("hoosing " if m[2] else "hoose "),
    ),
    (r"(?<=--as-used) (?=--amend)", " and "),
    (_REMEDY.pattern, lambda m: f"“{REMEDIES[m[0]]}”"),
    (r" instead: `sondage cancel [^`]*`", " instead, under Measure"),
    (r"`sondage exclude`", "“Exclude”, under Runs,"),
)


def remedies_in(message: str) -> list[str]:
    return _REMEDY.findall(message)


def worded(message: str) -> str:
    for pattern, words in _WORDING:
        message = re.sub(pattern, words, message)
    return message
