"""HTML in which every string is text, unless it was made here."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup, which is not escaped again."""


def join(parts: Iterable[object]) -> Html:
    return Html("".join(p if isinstance(p, Html) else escape(str(p)) for p in parts if p is not None))


def tag(name: str, *children: object, **attributes: str) -> Html:
    """An element. `name` may carry classes, as in "p.quiet"."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    listed = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>{join(children)}</{name}>")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], kinds: Sequence[str] = ()) -> Html:
    """Columns that are empty are left out. `kinds` gives each row's class."""
    cells = list(rows)
    kept = [k for k in range(len(headers)) if any(row[k] not in ("", None) for row in cells)]
    body = (
        tag(f"tr.{kinds[i]}" if kinds and kinds[i] else "tr", *(tag("td", row[k]) for k in kept))
        for i, row in enumerate(cells)
    )
    head = tag("thead", tag("tr", *(tag("th", headers[k]) for k in kept)))
    return tag("div.scroll", tag("table" + ".wide" * (len(kept) > 10), head, tag("tbody", *body)))
