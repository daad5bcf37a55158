import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(os.name == "nt", reason="needs fork and SIGKILL")
def test_a_kill_at_any_moment_loses_and_repeats_nothing():
    """In a process of its own, since forking one that has threads is unsafe."""
    command = [sys.executable, "-m", "benchmarks.kills", "--kills", "12", "--seed", "1"]
    trial = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert trial.returncode == 0, trial.stderr
    assert "'kills': 12" in trial.stdout and "'studies finished': 1" in trial.stdout
