import time

import psutil
import pytest

from sondage import Numeric, Response, Study
from sondage.cli import main


@pytest.fixture
def make(tmp_path, monkeypatch):
    """A study in ./s of y over a and b, whose formula model and strategy cost next to nothing."""
    monkeypatch.chdir(tmp_path)

    def make(factors=None, responses=None, **options):
        factors = factors or {"a": Numeric(0, 1), "b": Numeric(0, 1)}
        responses = responses or {"y": Response(model="p + q * a", sd=0)}
        return Study(factors, responses, **{"strategy": "random", "path": "s"} | options)

    return make


@pytest.fixture
def cli(capsys):
    def cli(*words, code=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        err = capsys.readouterr().err
        assert ended.value.code == code, err
        return err

    return cli


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return until


@pytest.fixture
def gone():
    def gone(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return gone
