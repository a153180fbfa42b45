"""`benchbed check`, the cases for pytest, and what a broken model does to a run."""

import json
from pathlib import Path

import pytest

from benchbed.testing import cases

MODELS = '''
import torch
from benchbed.api import Model, Params, TrainSet, search


class Settings(Params):
    power: float = search(1.0, low=0.1, high=2.0)


class Damped(Model[Settings]):
    """Ranks items by popularity raised to a power."""

    def fit(self, data: TrainSet) -> None:
        counts = torch.as_tensor(data.matrix.sum(axis=0), device=self.device)
        self.weights = counts.float() ** self.params.power

    def score(self, users: torch.Tensor) -> torch.Tensor:
        return self.weights.expand(len(users), -1)


class Flat(Damped):
    def score(self, users):
        return self.weights


class Nan(Damped):
    def score(self, users):
        return super().score(users) * torch.nan


class Erases(Damped):
    def fit(self, data):
        super().fit(data)
        data.matrix.data[:] = 0
        data.sparse(self.device).values.zero_()


class Marked(Damped):
    def fit(self, data):
        raise ValueError("[red]x[/] :smile: \\x1b[2J")
'''


@pytest.fixture(autouse=True)
def models(in_empty_folder):
    Path("mine.py").write_text(MODELS)


def case_of(plugin, rule):
    return next(case for case in cases(plugin) if case.rule.name == rule)


def test_a_yardstick_passes_with_a_warning(cli):
    printed = cli("check", "mine.py:Damped")
    assert printed.status == 0
    assert "warning  learns" in printed.out
    assert "failed" not in printed.out


def test_a_failure_names_the_rule_and_the_mend_once(cli):
    printed = cli("check", "mine.py:Flat")
    assert printed.status == 1
    assert "failed   scores-every-item" in printed.out
    assert "Mend: Return a dense torch.Tensor" in printed.out
    assert printed.out.count("returned the shape (400,)") == 1


def test_a_plugins_words_stay_text(cli):
    assert "[red]x[/] :smile: \\x1b[2J" in cli("check", "mine.py:Marked").out


def test_settings_reach_the_plugin(cli):
    printed = cli("check", "demo", "--set", "data.min_items=1", "--set", "data.max_items=1")
    assert "failed   can-be-split" in printed.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["eaze"], "Did you mean 'ease'"),
        (["ease", "--kind", "modle"], "Did you mean 'model'"),
        (["ease", "--set", "l3=1"], "Did you mean 'l2'"),
        (["ease", "--set", "data.users=5"], "checked on the demo"),
        (["demo", "--set", "data.user=5"], "Did you mean 'n_users'"),
        (["mine.py"], "mine.py:Damped"),
    ],
)
def test_bad_input_is_refused(cli, arguments, words):
    printed = cli("check", *arguments)
    assert (printed.status, printed.out) == (2, "")
    assert words in printed.err


def test_a_case_fails_alone_when_the_rule_before_it_is_broken():
    with pytest.raises(AssertionError, match="Flat breaks the rule scores-every-item"):
        case_of("mine.py:Flat", "candidates-match").verify()


def test_an_advisory_case_warns_unless_strict():
    case = case_of("mine.py:Damped", "learns")
    with pytest.warns(UserWarning, match="learns"):
        case.verify()
    with pytest.raises(AssertionError, match="learns"):
        case.verify(strict=True)


@pytest.mark.parametrize(
    ("name", "words"), [("Flat", "shape"), ("Nan", "NaN"), ("Erases", "changed the data")]
)
def test_a_broken_model_spoils_no_other_run_and_reaches_no_board(cli, name, words):
    alone = json.loads(cli("run", "ease", "demo", "--json", "--out", "alone").out)
    printed = cli("run", f"mine.py:{name},ease", "demo", "--json", "--out", "both")
    assert printed.status == 1
    assert name in printed.err
    assert words in printed.err
    assert json.loads(printed.out)["test"] == alone["test"]
    assert len(list(Path("both/runs").glob("*.json"))) == 1
    assert name not in Path("both/demo-full.md").read_text(encoding="utf-8")
