import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

REAL_DATA = os.environ.get("BENCHBED_DATA")


def pytest_xdist_auto_num_workers(config):
    """The whole quick suite takes two workers. Any other choice of tests keeps all threads."""
    if config.option.markexpr != "not slow" or config.args_source == config.ArgsSource.ARGS:
        return 0
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    return 2


@pytest.fixture(scope="session", autouse=True)
def sealed(tmp_path_factory):
    """No test downloads, or touches the user's data and cache, unless it asks to."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHBED_OFFLINE", "1")
        patch.setenv("BENCHBED_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("BENCHBED_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("BENCHBED_MIRROR", raising=False)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data(monkeypatch):
    """The folder of real datasets that BENCHBED_DATA named when the tests started."""
    folders = ("ml-100k", "ml-1m", "ncf-ml-1m", "gowalla", "yelp2018")
    if not REAL_DATA or not all((Path(REAL_DATA) / name).is_dir() for name in folders):
        pytest.skip("BENCHBED_DATA does not hold the real datasets")
    monkeypatch.setenv("BENCHBED_DATA", REAL_DATA)
    return Path(REAL_DATA)


@dataclass
class Printed:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `benchbed ...` in this process. A traceback fails the test."""
    from benchbed.cli.main import main

    def invoke(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["benchbed", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Printed(ended.value.code or 0, *capsys.readouterr())

    return invoke


@pytest.fixture(params=["kernels", "portable"])
def both_forms(request, monkeypatch):
    """Runs a test with the CPU's shortcuts, and again with the torch code that a GPU takes."""
    monkeypatch.setattr("benchbed.ops.device._SMALL_PAIRS", -1)
    if request.param == "portable":
        monkeypatch.setattr("benchbed.ops.device.has_kernels", lambda tensor: False)
