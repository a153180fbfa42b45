import json
from collections import Counter

import pytest

import benchbed
from benchbed.errors import BenchbedError
from benchbed.results.store import load_records
from benchbed.search import display, schedule


def test_the_search_starts_at_the_defaults_and_finds_the_optimum(lab):
    (record,) = lab.tune("Bowl", trials=30)
    study = lab.studies()[0]
    xs = [trial.params["x"] for trial in study.trials]
    assert xs[0] == 0.0 and len(set(xs)) == 30
    assert record.params["x"] == study.best_params["x"] == pytest.approx(0.7, abs=0.1)
    assert record.valid["ndcg@20"] == study.best_value > study.trials[0].value
    assert record.search.scores == [trial.value for trial in study.trials]
    assert (record.search.study, record.search.trials) == (study.study_name, 30)
    assert "Bowl" in (lab.out / "tiny-full.md").read_text()


def test_the_winner_is_refitted_and_tested_for_each_seed_as_a_run_would_be(lab):
    records = lab.tune("Bowl", trials=3, seeds=2)
    pairs = Counter(fit["pairs"] for fit in lab.fits())
    assert [pairs[size] for size in sorted(pairs)] == [3, 2]
    assert len({fit["build"] for fit in lab.fits()}) == 2
    plain = benchbed.run(lab.toy("Bowl"), lab.data, settings=records[0].params, seeds=2, out="runs")
    assert [(r.seed, r.test) for r in records] == [(r.seed, r.test) for r in plain]


def test_every_seed_trains_to_the_epoch_that_the_winning_trial_chose(lab):
    options = {"settings": {"lr": 0.5, "schedule": "constant"}, "protocol": "full", "device": "cpu"}
    records = benchbed.tune("bprmf", lab.data, trials=1, seeds=3, **options)
    plain = benchbed.run("bprmf", lab.data, seeds=3, out="plain", **options)
    assert len({record.best_epoch for record in plain}) > 1
    chosen = plain[0].best_epoch, plain[0].valid, plain[0].curves
    assert [(r.best_epoch, r.valid, r.curves) for r in records] == [chosen] * 3
    assert records[0].test == plain[0].test != records[1].test
    for record in records:
        assert benchbed.reproduce(record, dataset=lab.data, device="cpu", tolerance=0).agrees


def test_other_test_items_change_neither_the_trials_nor_the_winner(lab, tmp_path):
    shuffled = lab.table.sample(frac=1, random_state=0)
    train, rest = shuffled[:600], shuffled[600:]
    rest = rest[rest.user.isin(train.user) & rest.item.isin(train.item)]
    found = []
    for name, test in (("a", rest[::2]), ("b", rest[1::2])):
        folder = tmp_path / name
        folder.mkdir()
        train.to_csv(folder / "train.csv", index=False)
        test.to_csv(folder / "test.csv", index=False)
        out = tmp_path / f"out-{name}"
        options = {"protocol": "full", "settings": {"epochs": 8}, "device": "cpu", "out": out}
        (record,) = benchbed.tune("bprmf", folder, trials=13, **options)
        found.append((record, lab.history(out)))
    (a, trials_a), (b, trials_b) = found
    assert a.data.fingerprint != b.data.fingerprint and a.test != b.test
    assert trials_a == trials_b
    assert (a.params, a.best_epoch, a.valid) == (b.params, b.best_epoch, b.valid)


def test_poor_trials_are_pruned_but_never_the_defaults_or_the_winner(lab):
    (record,) = lab.tune("Epochal", trials=14)
    trials = lab.trials()
    pruned = [trial for trial in trials if trial.state.name == "PRUNED"]
    assert pruned and all(len(trial.intermediate_values) < 6 for trial in pruned)
    assert len(trials[0].intermediate_values) == 6
    assert record.params["x"] not in [trial.params["x"] for trial in pruned]
    assert (record.search.trials, record.search.scores.count(None)) == (14, len(pruned))


def test_a_small_space_is_tried_once_and_keeps_its_types(lab):
    (record,) = lab.tune("Grid", trials=50)
    assert len({str(trial.params) for trial in lab.trials()}) == record.search.trials == 6
    assert (record.params["depth"], record.params["sizes"]) == (2, [8, 4])


def test_a_winner_on_an_edge_is_pointed_out_unless_nothing_lies_beyond(lab, capsys):
    cramped, limited = lab.tune("Cramped,Limited", trials=10)
    assert min(cramped.params["x"], limited.params["x"]) > 0.48
    assert (cramped.search.edges, limited.search.edges) == ({"x": "high"}, {})
    edge = f"with x={cramped.params['x']:g} (high). Try values beyond it"
    assert f"Cramped on tiny, full {edge}" in capsys.readouterr().err
    assert f"its range: Cramped {edge}" in (lab.out / "tiny-full.md").read_text()


def test_a_pinned_setting_is_not_searched(lab):
    (record,) = lab.tune("Bowl", settings={"x": 5.0})
    assert (record.params["x"], record.search.trials) == (5.0, 1)


def test_defaults_outside_the_range_are_still_the_first_trial(lab):
    lab.tune("Outlier", trials=12)
    assert lab.fits()[0]["x"] == 3.0
    assert all(fit["x"] <= 1 for fit in lab.fits()[1:])


def test_a_similarity_has_its_own_ranges_searched(lab):
    options = {"similarity": lab.toy("Weighted"), "settings": {"x": 0}, "trials": 6}
    (record,) = lab.tune("Neighbourly", **options)
    weights = [trial.params["similarity.weight"] for trial in lab.trials()]
    assert len(set(weights)) == 6 and record.similarity_params["weight"] in weights[1:]


def test_the_metric_chooses_the_winner(lab):
    (record,) = lab.tune("Bowl", trials=4, metric="recall@10")
    assert record.metric == "recall@10"
    assert record.valid["recall@10"] == lab.studies()[0].best_value != record.valid["ndcg@20"]


@pytest.mark.parametrize(("model", "cause"), [("Diverging", "epoch 2"), ("Hungry", "of memory")])
def test_a_failed_trial_is_recorded_and_avoided(lab, model, cause):
    (record,) = lab.tune(model, trials=30)
    trials = lab.trials()
    failed = [trial for trial in trials if trial.state.name == "FAIL"]
    doomed = [trial for trial in trials if trial.params["x"] > 0.5]
    # Some are pruned before they can diverge.
    assert failed == [trial for trial in doomed if trial.state.name != "PRUNED"] != []
    assert all(cause in trial.user_attrs["error"] for trial in failed)
    assert record.search.trials == 30 and record.params["x"] <= 0.5
    assert sum(trial.number >= 10 for trial in doomed) < 10


def test_settings_that_contradict_each_other_fail_only_their_trial(lab):
    lab.tune("Capped", trials=8)
    states = {(trial.params["x"] <= 0.5, trial.state.name) for trial in lab.trials()}
    assert states == {(True, "COMPLETE"), (False, "FAIL")}


def test_a_combination_that_always_fails_is_reported_and_spoils_no_other(lab, cli):
    for _ in ("first", "resumed"):
        printed = cli("tune", f"{lab.toy('Broken')},pop", lab.data, "--trials", 3, "--json")
        assert printed.status == 1
        assert "every trial failed" in printed.err and "ValueError: [red]no[/]" in printed.err
        assert [json.loads(line)["model"] for line in printed.out.splitlines()] == ["pop"]


def test_a_timeout_leaves_even_turns_and_tests_the_winners_so_far(lab, monkeypatch, capsys):
    monkeypatch.setattr(schedule, "monotonic", lambda: len(lab.fits()))
    records = lab.tune("Bowl,Other", [lab.data, "demo"], timeout=5)
    assert [fit["model"] for fit in lab.fits()[:5]] == ["Bowl", "Other"] * 2 + ["Bowl"]
    assert [(r.dataset, r.search.trials) for r in records] == [("tiny", 3), ("tiny", 2)]
    assert "Other" in (lab.out / "tiny-full.md").read_text()
    assert "Out of time" in capsys.readouterr().err


def test_small_datasets_come_first_and_are_published_before_the_next(lab):
    seen = []
    lab.tune(
        "Bowl",
        ["demo", lab.table],
        trials=1,
        on_record=lambda r: seen.append(
            (r.dataset, len(lab.journals()), len([*lab.out.glob("*.md")]))
        ),
    )
    assert seen == [("dataframe", 1, 1), ("demo", 2, 2)]


def test_python_raises_after_the_other_winners_are_stored(lab):
    with pytest.raises(BenchbedError, match="Broken on tiny, full: every trial failed"):
        lab.tune("Broken,Bowl", trials=2)
    assert [record.model for record in load_records(lab.out)] == ["Bowl"]


def test_a_terminal_shows_trials_best_scores_and_time_left(lab, monkeypatch, capsys):
    monkeypatch.setattr(type(display.stderr), "is_terminal", True)
    monkeypatch.setattr(display.stderr, "is_interactive", True)
    monkeypatch.setenv("TERM", "xterm")
    lab.tune("Bowl", trials=3)
    shown = capsys.readouterr().err
    assert f"3/3  {lab.studies()[0].best_value:.4f}" in shown
    assert "tiny: 3 of 3 trials, about" in shown
