"""From the command as it was typed to the arguments of one run.

The command goes to sh, but text that is not a plain word reaches it only as a variable's value, which a
shell never reads as syntax. cmd.exe has no such guarantee, so on Windows no shell is used.
"""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from sondage.errors import SondageError
from sondage.runner.jobs import Setting
from sondage.runner.placeholders import fill

PLAIN = re.compile(r"[\w.,+:/@-]+")
_HELD = re.compile(r"\0(\d+)\0")  # stands for a value while the command is taken apart
_QUOTED = r""""(?:\\.|[^"\\])*"|'[^']*'"""
_WORD = re.compile(rf"""(?:{_QUOTED}|\\.|[^\s|&;<>()`'"\\])+""", re.DOTALL)
_WINDOWS_WORD = re.compile(r'(?:"[^"]*"|[^\s"])+')
_OUTPUT = re.compile(r"-o|--?(out|log|result)[\w-]*")
_INTERPRETER = re.compile(r"(ba|da|z|k|t?c|fi)?sh|python[\d.]*|perl|ruby|julia|node|rscript")
_REREADS = re.compile(r"eval|ssh|su|cmd|powershell|pwsh|.*\.(bat|cmd)")


@dataclass
class Line:
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    shared: list[Path] = field(default_factory=list)  # data that it names in the folder where it was typed


def build(
    text: str,
    values: Mapping[str, Setting],
    origin: Path,
    own: Collection[str],
    windows: bool = os.name == "nt",
) -> Line:
    """`own` names the files in the run's folder, which take precedence over those in `origin`."""
    held: list[str] = []

    def hold(value: str) -> str:
        held.append(value)
        return f"\0{len(held) - 1}\0"

    def restored(word: str) -> str:
        return _HELD.sub(lambda found: held[int(found[1])], word)

    text, line = fill(text, values, hold), Line()
    words = list(_words(text, windows))
    _refuse_rereading([word for _, word, _ in words], held)
    local = {*own, *(restored(word) for _, word, role in words if role == "output")}
    pieces, at = [], 0
    for match, word, role in words:
        option = re.match(r"(-[\w-]+=|\w+=|@)?", word)
        start = option.end() if option else 0
        name, raw = restored(word[start:]), match[0]
        is_value = _HELD.fullmatch(word[start:])  # a level stays that text, even if a file has its name
        if (
            not is_value
            and not _OUTPUT.fullmatch(word[: max(start - 1, 0)])
            and _names_file(name, role, origin, local)
        ):
            is_script = role == "verb" and _INTERPRETER.fullmatch(_program(line.arguments[-1]))
            if role != "program" and not is_script:
                line.shared.append(origin / name)
            raw = word = word[:start] + hold(str(origin / name))
        if role == "module":
            search = [os.environ.get("PYTHONPATH"), str(origin)]
            line.variables["PYTHONPATH"] = os.pathsep.join(filter(None, search))
        line.arguments.append(restored(word))
        pieces += [text[at : match.start()], raw]
        at = match.end()
    if not windows:
        line.arguments = ["/bin/sh", "-c", _script("".join(pieces) + text[at:], held, line.variables)]
    return line


def _words(text: str, windows: bool) -> Iterator[tuple[re.Match[str], str, str]]:
    """Each word, what it says once unquoted, and its role in the command."""
    pattern, at, previous, role = _WINDOWS_WORD if windows else _WORD, 0, "", ""
    if re.search('"' if windows else "['\"]", pattern.sub("", text)):
        raise SondageError("The command has a quotation mark that is never closed. Close it.")
    for match in pattern.finditer(text):
        gap, word = (
            text[at : match.start()],
            match[0].replace('"', "") if windows else shlex.split(match[0])[0],
        )
        if windows and re.fullmatch(r"[|&]+|\d?[<>].*", match[0]):
            raise SondageError(
                f"On Windows no shell reads the command, so {word} has no effect. Use a script."
            )
        if ">" in gap or _OUTPUT.fullmatch(previous):
            role = "output"
        elif not at or re.search(r"[|&;(`\n]", gap) or (role == "program" and re.match(r"\w+=", previous)):
            role = "program"
        elif role == "program" and not word.startswith("-") and "<" not in gap:
            role = "verb"
        else:
            role = "module" if previous in ("-m", "-c") and "python" in text[:at] else "argument"
        yield match, word, role
        at, previous = match.end(), word


def _names_file(name: str, role: str, origin: Path, local: Collection[str]) -> bool:
    path = Path(name)
    if not path.parts or path.is_absolute() or name in local or path.parts[0] in local:
        return False
    bare = path.name == name
    if bare and role == "program" and shutil.which(name, path=os.environ.get("PATH")):
        return False
    if bare and role in ("program", "verb", "module"):  # `docker run` does not mean a folder called run
        return os.path.isfile(origin / name)
    return os.path.exists(origin / name)


def _script(text: str, held: list[str], variables: dict[str, str]) -> str:
    def within(part: re.Match[str]) -> str:
        quote = {"'": "'\"{}\"'", '"': "{}"}.get(part[0][0], '"{}"')

        def reference(found: re.Match[str]) -> str:
            if PLAIN.fullmatch(value := held[int(found[1])]):
                return value
            variables[name := f"SONDAGE_VALUE_{found[1]}"] = value
            return quote.format(f"${{{name}}}")

        return _HELD.sub(reference, part[0])

    return re.sub(rf"{_QUOTED}|\\[^\0]|\0\d+\0", within, text, flags=re.DOTALL)


def _program(word: str) -> str:
    return PureWindowsPath(word).name.lower().removesuffix(".exe")


def _refuse_rereading(words: list[str], held: list[str]) -> None:
    """Some programs take their arguments as code, and would run a level's text after all."""
    programs = list(map(_program, words))
    for i, word in enumerate(words):
        script = (
            i and re.fullmatch(r"-\w*[ce]", words[i - 1]) and any(map(_INTERPRETER.fullmatch, programs[:i]))
        )
        if script or any(map(_REREADS.fullmatch, programs[:i])):
            for index in _HELD.findall(word):
                refuse_as_code(held[int(index)], "The command")


def refuse_as_code(value: str, where: str) -> None:
    if not re.fullmatch(r"[\w .,+:/@-]*", value):
        raise SondageError(
            f"{where} would have {value!r} read as code. Pass it as an argument of its own, as in "
            """sh -c 'solver "$1"' sh {name}, or read it from inputs.json."""
        )
