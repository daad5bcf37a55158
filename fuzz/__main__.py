"""Fuzz one parser with Atheris: python -m fuzz TARGET SECONDS FOLDER

FOLDER keeps the inputs that reach new code, and one input for each finding: an exception other than
SondageError, a numerical warning, or an answer that takes too long. The exit status is 1 if there is any.
"""

import os
import sys
import time
import traceback
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sondage"], enable_loader_override=False):
    from fuzz.targets import TARGETS
    from sondage.errors import SondageError

SLOW = 5.0  # CPU seconds, with the code instrumented


def main(name: str, seconds: str, folder: str) -> None:
    target, corpus = TARGETS[name], Path(folder, name)
    corpus.mkdir(parents=True, exist_ok=True)
    for k, seed in enumerate(target.seeds):
        (corpus / f"seed-{k}").write_bytes(seed)
    words = corpus.with_suffix(".dict")
    words.write_text(
        "".join('"\\x' + word.encode().hex(" ").replace(" ", "\\x") + '"\n' for word in target.words)
    )
    warnings.simplefilter("error", RuntimeWarning)
    findings: set[str] = set()
    executions, end, cpu = 0, time.monotonic() + float(seconds), time.process_time()

    def note(finding: str, data: bytes) -> None:
        if finding not in findings:
            findings.add(finding)
            Path(folder, f"{name}-{finding}").write_bytes(data)

    def execute(data: bytes) -> None:
        nonlocal executions
        if time.monotonic() > end:
            spent = time.process_time() - cpu
            print(f"{name}: {executions:,} executions, {spent:.0f} CPU seconds, findings: {sorted(findings)}")
            sys.stdout.flush()
            os._exit(bool(findings))  # Atheris would take SystemExit for a crash
        executions, started = executions + 1, time.process_time()
        try:
            target.check(data)
        except SondageError:
            pass
        except BaseException as error:  # a panic in a Rust library is no Exception
            place = traceback.extract_tb(error.__traceback__)[-1]
            note(f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}", data)
        if time.process_time() - started > SLOW:
            note("slow", data)

    options = [
        f"-dict={words}",
        f"-artifact_prefix={corpus}-",
        "-max_len=4096",
        "-mutate_depth=2",  # more changes at once seldom leave an input valid
        "-timeout=120",
        "-verbosity=0",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *options], execute)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
