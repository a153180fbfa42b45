"""The quick commands import no torch, and what they remember is never out of date."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PLUGIN = """
import os
from pathlib import Path
import acme_helper
from benchbed.api import Dataset

print("imported")
try:
    import acme_optional
    OPTIONAL = "present"
except ImportError:
    OPTIONAL = "absent"
NOTE = Path(__file__).with_name("note.txt").read_text()

class Mine(Dataset):
    __doc__ = f"first {acme_helper.WORD} {NOTE} {OPTIONAL} {os.environ.get('ACME_MOOD')}"
"""
REPORTING = """
import atexit, sys
from benchbed.cli.main import main
atexit.register(lambda: print("loaded:", *sorted({"torch", "numba"} & set(sys.modules))))
main()
"""


def fresh(*words):
    command = [sys.executable, "-c", REPORTING, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def site(tmp_path, monkeypatch):
    info = tmp_path / "site" / "acme-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0")
    (info / "entry_points.txt").write_text("[benchbed.datasets]\nmine = acme:Mine")
    (info.parent / "acme.py").write_text(PLUGIN)
    (info.parent / "acme_helper.py").write_text("WORD = 'old'")
    (info.parent / "note.txt").write_text("short")
    monkeypatch.setenv("PYTHONPATH", str(info.parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("BENCHBED_CACHE", str(tmp_path / "cache"))
    return info.parent


def test_list_and_show_say_the_same_again_without_torch(site):
    (site / "acme.py").write_text(PLUGIN.replace('print("imported")', ""))
    first = fresh("list")
    assert first.endswith("loaded: torch\n") and "Also: lightgcn." in first
    assert fresh("list") == first.replace("loaded: torch", "loaded:")
    shown = fresh("show", "ucc-occf")
    assert shown.endswith("loaded:\n") and "coupled, friends, hamming, pearson" in shown


def test_data_and_compare_import_no_torch(cli):
    cli("run", "pop,random", "demo")
    assert fresh("data", "demo").endswith("loaded:\n")
    assert fresh("compare", "pop", "random", "demo").endswith("loaded:\n")


def test_a_run_on_small_data_compiles_nothing():
    assert fresh("run", "nacf,ease", "demo", "--set", "epochs=1").endswith("loaded: torch\n")


def test_whatever_a_plugin_read_is_watched(site, monkeypatch):
    assert "imported" in fresh("show", "mine")
    again = fresh("show", "mine")
    assert "imported" not in again and "first old short absent None" in again
    for file, text, expected in (
        ("acme.py", PLUGIN.replace("first", "later"), "later old short absent None"),
        ("acme_helper.py", "WORD = 'new'", "later new short absent None"),
        ("note.txt", "brief", "later new brief absent None"),
        ("acme_optional.py", "", "later new brief present None"),
        ("acme-1.0.dist-info/METADATA", "Name: acme\nVersion: 1.1", "acme 1.1"),
    ):
        (site / file).write_text(text)
        assert expected in fresh("show", "mine")
    monkeypatch.setenv("ACME_MOOD", "secret")
    assert "present secret" in fresh("show", "mine")


def test_a_plugin_that_breaks_or_is_mended_is_seen_at_once(site):
    assert "first" in fresh("list", "datasets")
    (site / "acme_helper.py").write_text("raise RuntimeError('unplugged')")
    assert "unplugged" in fresh("list", "datasets")
    (site / "acme_helper.py").write_text("WORD = 'mended'")
    assert "mended" in fresh("list", "datasets")


def test_a_new_clash_of_names_is_seen(site):
    assert "registered by" not in fresh("list", "datasets")
    (site / "acme-1.0.dist-info/entry_points.txt").write_text("[benchbed.datasets]\ndemo = acme:X")
    assert "registered by acme and benchbed" in " ".join(fresh("list", "datasets").split())


def test_a_damaged_or_unwritable_cache_costs_only_time(site, monkeypatch):
    first = fresh("show", "mine")
    (stored,) = Path("cache/plugins").iterdir()
    for damaged in ("[]", stored.read_text().replace("first old", "wrong old")):
        stored.write_text(damaged)
        assert fresh("show", "mine") == first
    monkeypatch.setenv("BENCHBED_CACHE", str(site / "note.txt"))
    assert fresh("show", "mine") == first
