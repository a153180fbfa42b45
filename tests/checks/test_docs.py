"""The pages on plugins and saved models run as written, and leave nothing out."""

import re
import shlex
import sys
from inspect import getmembers
from pathlib import Path

import pytest
import torch

from benchbed import api
from benchbed.testing import check
from benchbed.testing.contract import KINDS
from benchbed.testing.rule import COMMON_RULES

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def follow(name, cli):
    """Blocks marked `console` install a package, so tests/install runs those."""
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page(name), re.S):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, {})
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                printed = cli(*arguments)
                assert (program, printed.status) == ("benchbed", 0), printed.out + printed.err
                assert "warning" not in printed.out


def test_the_model_tutorial_runs(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    try:
        follow("plugins.md", cli)
        tests = {}
        exec(Path("test_my_model.py").read_text(), tests)
    finally:
        sys.modules.pop("my_model", None)
    (parametrized,) = tests["test_contract"].pytestmark
    for case in parametrized.args[1]:
        tests["test_contract"](case)
    board = Path("leaderboards/demo-full.md").read_text(encoding="utf-8")
    assert "MyModel" in board
    assert "Walk" in board


def test_the_page_on_protocols_runs(cli):
    follow("protocols.md", cli)
    assert Path("leaderboards/demo-loo99.md").exists()


def test_the_page_on_recommending_runs(cli):
    follow("recommend.md", cli)
    assert Path("saved/benchbed.json").exists()


def test_the_examples_of_the_api_keep_the_contract():
    names = {"torch": torch, **dict(getmembers(api)), "__name__": "examples"}
    for code in re.findall(r"```python\n(.*?)```", page("api.md"), re.S):
        exec(code, names)
    assert names["Settings"]().idle() == {"damping"}
    assert [verdict for verdict in check(names["Last"]) if verdict.status == "failed"] == []


@pytest.mark.parametrize("kind", KINDS)
def test_every_rule_is_documented(kind):
    for rule in (*COMMON_RULES, *KINDS[kind][1]):
        row = f"| `{rule.name}` | {rule.statement}{' *Advisory.*' * rule.advisory} |"
        assert row in page("plugins.md")


def test_every_name_of_the_api_is_documented_and_no_other():
    first_cells = re.findall(r"^\| \[?(`.*?) \|", page("api.md"), re.M)
    # A member, such as `Model.fit`, has a dot after its first word.
    documented = {name for cell in first_cells for name in re.findall(r"`(\w+)[`(\[]", cell)}
    assert documented == {name for name in vars(api) if not name.startswith("_")}


def test_the_page_on_external_models_runs(cli):
    follow("external.md", cli)
    assert "my-pop" in Path("leaderboards/demo-full.md").read_text(encoding="utf-8")


def test_the_page_for_users_of_recbole_runs(cli):
    follow("recbole.md", cli)
    assert Path("mine/mine.train.inter").exists()
