"""A winner that is still improving is fitted again with twice the epochs."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import benchbed
from benchbed.results.convergence import has_converged, wants_longer
from benchbed.results.record import Search
from benchbed.search.schedule import Deadline
from benchbed.search.study import Study


@pytest.mark.parametrize(
    ("settings", "longer", "epochs", "converged"),
    [
        ({"needs": 2}, 0, 4, True),
        ({"needs": 6}, 1, 8, True),
        ({"needs": 12}, 2, 16, True),
        # It gains until its last epoch however many it has, as under a falling rate.
        ({}, 1, 4, True),
        ({"needs": 12, "breaks_after": 4}, 1, 4, False),
        ({"epochs": 4}, 0, 4, False),
    ],
)
def test_the_epochs_double_while_that_helps(lab, settings, longer, epochs, converged):
    (record,) = lab.tune("Slow", settings=settings, trials=2)
    assert (len(record.search.longer), record.params["epochs"]) == (longer, epochs)
    assert has_converged([record]) is converged
    assert record.search.trials == len(lab.trials()) == 2 and len(lab.fits()) == 2 + longer + 1
    scores = [*record.search.scores, *record.search.longer]
    assert record.valid[record.metric] == max(filter(None, scores))


def test_they_double_three_times_at_most():
    searches = [Search(study="s", trials=1, scores=[1], longer=[2, 3, 4][:n]) for n in range(4)]
    assert [wants_longer(search, (1, 2)) for search in searches] == [True, True, True, False]


def test_the_longer_winner_is_what_a_plain_run_gives_and_is_not_fitted_twice(lab, capsys):
    (record,) = lab.tune("Slow", settings={"needs": 6}, trials=2)
    assert "with 2 times the epochs" in capsys.readouterr().err
    (plain,) = benchbed.run(lab.toy("Slow"), lab.data, settings=record.params | {"log": ""})
    assert (plain.best_epoch, plain.test) == (record.best_epoch, record.test)
    fits = lab.fits()
    assert lab.tune("Slow", settings={"needs": 6}, trials=2) == [record] and lab.fits() == fits


def test_the_time_left_counts_the_longer_fit_and_the_longer_tests(lab, monkeypatch, capsys):
    tell = Study.tell
    monkeypatch.setattr(Study, "tell", lambda s, n, result: tell(s, n, replace(result, seconds=60)))
    monkeypatch.setattr("benchbed.search.display._LOG_SECONDS", 0)
    lab.tune("Slow", settings={"needs": 6}, trials=1, seeds=2)
    # One trial of a minute leaves three fits of two minutes.
    left = re.findall(r"about (\d+)m00s left", capsys.readouterr().err)
    assert list(dict.fromkeys(left)) == ["6", "4", "2"]


def test_more_trials_never_lose_a_longer_fit(lab):
    (first,), (later,) = (lab.tune("Slow", settings={"needs": 6}, trials=n) for n in (1, 6))
    assert first.search.doublings and later.valid[later.metric] >= first.valid[first.metric]


def test_a_longer_fit_that_fails_says_why(lab, capsys):
    lab.tune("Slow", settings={"needs": 12, "breaks_after": 4}, trials=1)
    assert re.search("That failure: .*nan", capsys.readouterr().err)


def test_a_paper_lengthens_a_winner_that_ran_out_of_time(lab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Deadline, "passed", lambda self: bool(lab.fits()))
        (short,) = lab.tune("Slow", settings={"needs": 6}, trials=1)
    assert has_converged([short]) is False
    Path("p.toml").write_text(
        f"datasets = ['{lab.data}']\nbaselines = ['{lab.toy('Slow')}']\ntrials = 1\n"
        f"[settings]\nneeds = 6\nlog = '{lab.log}'"
    )
    monkeypatch.setattr("benchbed.results.pages.draw", lambda _, stem, m: (f"<svg/>{m}", m))
    for _ in range(2):
        found = []
        folder = benchbed.paper("p.toml", out=lab.out, on_record=found.append)
        assert [record.params["epochs"] for record in found] == [8] and len(lab.fits()) == 4
    assert "doubled" in (folder / "settings.tex").read_text()
    assert list(benchbed.leaderboard(out=lab.out)["converged"]) == [True]
