import sys
from pathlib import Path

import pytest

from benchbed import registry

CELL = """
from benchbed.api import Model, while_scoring
SCALE, LOG = 2, []
def inner(x): return x + 3
def helper(x): return inner(x) if x else helper(1)
class Layer:
    def __call__(self): return 11
class Base(Model):
    def fit(self, data): LOG.append(4)
class Mine(Base):
    power = 5
    presets = {"paper": {"l2": 6}}
    def score(self, users, shift=7, *, gain=8): return [helper(u) * SCALE for u in users], Layer()
    @property
    def size(self): return 9
    @classmethod
    def defaults(cls, data): return {"l2": 10}
    @while_scoring
    def table(self): return 12
"""


def typed(source):
    cell = {"__name__": "notebook"}
    exec(source, cell)
    return cell


def hashed(model):
    return registry.resolve("model", model).origin.hash


@pytest.mark.parametrize(
    "text", ["= 2", "+ 3", "append(4", "= 5", ": 6", "=7", "=8", "n 9", ": 10", "n 11", "n 12"]
)
def test_each_edit_in_a_notebook_changes_the_hash(text):
    assert hashed(typed(CELL.replace(text, text + "0"))["Mine"]) != hashed(typed(CELL)["Mine"])


def test_running_a_cell_again_or_using_its_class_keeps_the_hash():
    cell = typed("\n\n" + CELL)
    cell["Mine"].fit(None, None)
    assert hashed(cell["Mine"]) == hashed(typed(CELL)["Mine"])


def test_a_helper_redefined_after_its_class_changes_the_hash():
    cell = typed(CELL)
    before = hashed(cell["Mine"])
    exec("def inner(x): return -x", cell)
    assert hashed(cell["Mine"]) != before


def test_a_base_class_in_another_file_counts(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text("from my_base import Base\nclass Mine(Base): pass\n")
    hashes = []
    for power in (1, 2, 1):
        Path("my_base.py").write_text(
            f"from benchbed.api import Model\nclass Base(Model): p = {power}"
        )
        entry = registry.resolve("model", "mine.py")
        hashes.append(entry.origin.hash)
        del sys.modules["my_base"], sys.modules[entry.cls.__module__]
    assert hashes[0] == hashes[2] != hashes[1]
