"""A real Dask scheduler and worker processes, all on the loopback interface."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sondage import Command

pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="the simulator here is an sh script")

SCRIPT = """
if [ -e "$1/hold" ] && mkdir "$1/held"; then echo $$ $PWD > "$1/held/by"; sleep 600; fi
echo "field $2" > field.txt
echo $2
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's file, and each worker's process by its temporary folder."""
    home, processes = tmp_path_factory.mktemp("cluster"), {}
    file = home / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    worker = ["dask_worker", "--nthreads", "1", "--no-nanny"]
    try:
        for name, (program, *own) in {
            "s": ["dask_scheduler", "--port", "0"],
            "a": worker,
            "b": worker,
        }.items():
            (home / name).mkdir()
            processes[home / name] = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.{program}", *own, *common],
                cwd=home,
                env=os.environ | {"TMPDIR": str(home / name)},
                stderr=subprocess.DEVNULL,
            )
        yield file, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


@pytest.fixture
def address(cluster, until):
    until(lambda: cluster[0].exists() and cluster[0].read_text().endswith("}"))
    return json.loads(cluster[0].read_text())["address"]


@pytest.fixture
def held(make):
    """A command whose first run hangs, and a function that gives that run's process and folder."""
    Path("sim.sh").write_text(SCRIPT)
    Path("hold").touch()
    by = Path("held/by")
    return f"sh sim.sh {Path.cwd()} {{a}} {{b}}", lambda: by.read_text().split() if by.exists() else []


def test_an_interrupted_runner_ends_its_runs_on_the_workers(make, held, address, until, gone):
    def interrupt(progress):
        if progress.running:
            until(held[1])
            raise KeyboardInterrupt

    study = make()
    with pytest.raises(KeyboardInterrupt):
        study.run(held[0], 1, address, progress=interrupt)
    until(lambda: gone(held[1]()[0]))
    assert study.runs["state"].tolist() == ["planned"]


def test_a_study_outlives_a_worker_killed_in_mid_run(make, held, cluster, address, until, gone):
    study, command, killed = make(), Command(held[0], copy="sim.sh"), []
    Path("sim.sh").unlink()  # so the workers can only have been sent it

    def kill(progress):
        if not killed and progress.done >= 2 and held[1]():
            killed.append(cluster[1][Path(held[1]()[1]).parent])
            killed[0].kill()

    study.run(command, 12, address, progress=kill)
    runs = study.runs
    assert killed[0].wait() == -9
    assert runs["state"].tolist() == ["done"] * 12 and runs["y"].equals(runs["a"])
    for number, a in zip(runs["run"], runs["a"], strict=True):
        assert float(Path(f"s/runs/{number:04}/field.txt").read_text().split()[1]) == a
    until(lambda: gone(held[1]()[0]))


def test_the_command_line_and_a_client_reach_the_same_cluster(make, cli, cluster, address):
    from distributed import Client

    study = make()
    cli("run", "s", "--command", "echo {b}; echo {a}", "--budget", 2, "--scheduler", cluster[0])
    with Client(address, set_as_default=False) as client:
        study.run(lambda a, b: a, 4, client.get_executor())
    assert study.runs["y"].tolist() == study.runs["a"].tolist() and len(study.runs) == 4
