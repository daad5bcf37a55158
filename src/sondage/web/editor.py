"""study.toml in an editor. It is checked as it is typed, and written only on request."""

import re

from nicegui import ui

from sondage.errors import SondageError
from sondage.study.definition_text import TEMPLATE
from sondage.study.folder import DEFINITION, read_bytes
from sondage.study.ledger import Ledger
from sondage.tables import write_file
from sondage.web.bench import Bench, aside
from sondage.web.parts import Action, Notice, View, box, button, card, text

CHANGED = "The file changed on disk meanwhile. Saving replaces that version; “Discard my edits” shows it."


class Editor(View):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._path, self._ledger = bench.folder / DEFINITION, Ledger(bench.folder, confined=True)
        self._base = bench.seen.file  # what the edits were made to
        self._warned = self._base
        with self.root:
            with card(DEFINITION, "Change a range, a target or a constraint here. Recorded runs are kept."):
                self._area = ui.textarea(value=_text(self._base), on_change=self._typed).classes("editor")
                self._area.props(
                    f"outlined autogrow spellcheck=false autocapitalize=off aria-label={DEFINITION}"
                )
                with box("footer"):
                    self._notice = Notice()
                    with box("line"):
                        self._save = Action("Save", self._write, self._notice, "main")
                        self._discard = button("Discard my edits", self._load, "quiet")
                        self._state = text("", "quiet")
            with card(), ui.expansion("What the file can hold").props("dense"):
                text(TEMPLATE.partition("\n\n")[2], tag="pre")

    @property
    def _edited(self) -> bool:
        return self._area.value != _text(self._base)

    def _typed(self) -> None:
        self.refresh()

    def _load(self) -> None:
        self._base = self.bench.seen.file
        self._area.value = _text(self._base)
        self.refresh()

    async def draw(self) -> None:
        file = self.bench.seen.file
        if file != self._base and (not self._edited or self._area.value == _text(file)):
            self._load()
        self._save.button.set_enabled(self._edited)
        self._discard.set_enabled(self._edited)
        self._state.set_text("Not saved yet." if self._edited else "This is the file as saved.")
        self._save.button.set_text("Save" if file == self._base else "Save over it")
        problem, remarks = "", [CHANGED] * (file != self._base)
        try:
            remarks += await aside(self._ledger.rehearse, self._area.value)
        except SondageError as error:
            problem = str(error).removeprefix(f"{DEFINITION}: ")
        self._notice.show(problem=problem, remarks=remarks)
        self._warned = file

    async def _write(self) -> None:
        draft, known = self._area.value, self._warned

        def write() -> bytes:
            self._ledger.rehearse(draft)
            if (read_bytes(self._path) if self._path.exists() else None) != known:
                raise SondageError(CHANGED)
            content = (draft.replace("\n", "\r\n") if b"\r\n" in (known or b"") else draft).encode()
            write_file(self._path, content)
            return content

        async with self.bench.writing:
            self._base = await aside(write)
        await self.bench.look()


def _text(file: bytes | None) -> str:
    return re.sub(r"\r\n?", "\n", (file or b"").decode("utf-8-sig", errors="replace"))
