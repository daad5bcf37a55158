import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from sondage import Study


def test_the_combustor_runs_as_its_page_says(tmp_path, monkeypatch, cli):
    pytest.importorskip("cantera")
    source = Path(__file__).parents[2] / "examples/combustor"
    for name in ("study.toml", "combustor.py"):
        shutil.copy(source / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "PATH", str(Path(sys.executable).parent), prepend=":" if sys.platform != "win32" else ";"
    )
    line = re.search(r"^sondage (run .*)", (source / "README.md").read_text("utf-8"), re.MULTILINE)[1]
    cli(*shlex.split(re.sub(r"--budget \d+", "--budget 3", line)))
    done = Study.open(".").runs.dropna(subset="NO").sort_values("flame temperature")
    assert len(done) >= 2 and done["flame temperature"].between(1400, 2500).all()
    assert done["NO"].iloc[-1] > done["NO"].iloc[0] > 0  # thermal NO
