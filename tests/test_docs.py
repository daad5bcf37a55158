"""The manual's snippets run, page by page, each page in an empty folder.

A block whose fence says title="path/name" is written to that file. Python blocks run in one namespace, and
each line of an sh block that starts with `sondage` is run. A fence that says skip is passed over.
"""

import re
import shlex
import textwrap
from pathlib import Path

import pytest

from sondage.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def run_command(line, capsys):
    words, target = shlex.split(line, comments=True)[1:], None
    if words[-2:-1] == [">"]:
        *words, _, target = words
    capsys.readouterr()
    with pytest.raises(SystemExit) as ended:
        main(words)
    out, err = capsys.readouterr()
    assert ended.value.code == 0, f"{line}\n{err}"
    if target:
        Path(target).write_text(out, "utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, options, body = block[2], block[3], textwrap.dedent(block[4])
        if "skip" in options.split():
            continue
        if title := re.search(r'title="([^"]+)"', options):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(body, "utf-8")
        elif language == "python":
            above = "\n" * text.count("\n", 0, block.start(4))  # so that a traceback has the page's line
            exec(compile(above + body, page, "exec"), namespace)
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("sondage "):
                    run_command(line, capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s:]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists():
            broken.append(link)
        elif anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            broken += [link] * (anchor not in anchors)
    assert broken == []
