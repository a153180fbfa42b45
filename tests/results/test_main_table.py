import csv
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import benchbed
from benchbed import registry

SET = {"params": {"l2": 1}}


@pytest.fixture
def cells(cli):
    def cells(*arguments):
        printed = cli("table", *arguments, "--json")
        assert printed.status == 0, printed.err
        return {(e["dataset"], e["model"], e["metric"]): e for e in json.loads(printed.out)}

    return cells


def line_of(name, text):
    return next(line for line in text.splitlines() if line.startswith((f"| {name} ", name)))


def test_the_gain_is_on_the_best_other_row_and_its_p_value_is_the_largest(add, cells):
    rng = np.random.default_rng(0)
    ours = rng.uniform(0.4, 0.6, 200)
    # The weaker baseline varies more, and so is the harder one to tell from ours.
    near, noisy = ours - 0.02 + rng.normal(0, 0.01, 200), ours - 0.05 + rng.normal(0, 0.4, 200)
    for name, scores in {"mine": ours, "near": near, "noisy": noisy}.items():
        add(name, scores)
    found = cells("--ours", "mine", "--metrics", "NDCG@20")
    assert [model for _, model, _ in found] == ["noisy", "near", "mine"]
    mine = found["demo", "mine", "ndcg@20"]
    assert mine["gain"] == pytest.approx(ours.mean() / near.mean() - 1)
    assert mine["p_value"] == pytest.approx(ttest_rel(ours, noisy).pvalue, rel=1e-4)
    assert list(found["demo", "near", "ndcg@20"]) == [
        *("dataset", "model", "metric", "mean", "std", "trials", "converged")
    ]


def test_the_best_is_bold_the_second_underlined_and_only_a_clear_win_starred(add, cli):
    for name, score in {"mine": 0.5, "near": 0.4, "far": 0.1}.items():
        add(name, score)
    asked = "table", "--ours", "mine", "--metrics", "ndcg@20,recall@20", "--format"
    md, latex = cli(*asked, "md").out, cli(*asked, "latex").out
    assert "**0.5000**" in line_of("mine", md) and "<ins>0.4000</ins>" in line_of("near", md)
    # Recall@20 is 1 − NDCG@20 here, so ours clearly loses on it.
    assert r"Gain & +25.00\%$^\ast$ & $-$44.44\% &" in latex
    assert r"near & \underline{0.4000} & \underline{0.6000} & 1" in latex
    assert r"\multicolumn{2}{c}{demo}" in latex


def test_a_missing_cell_is_a_dash_with_its_command_and_costs_the_star(add, cli):
    for dataset in ("ml1m", "demo"):
        add("mine", 0.5, trials=2, dataset=dataset)
        add("pop", 0.1, trials=2, dataset=dataset)
    add("ease", 0.2, trials=2, dataset="ml1m")
    printed = cli("table", "ml1m,demo", "--ours", "mine", "--metrics", "ndcg@20", "--format", "md")
    assert line_of("ease", printed.out).split("|")[3].strip() == "–"
    assert [cell.count("*") for cell in line_of("Gain", printed.out).split("|")[2:4]] == [1, 0]
    command = printed.err.partition("ease is missing on demo: benchbed ")[2]
    assert command.split() == ["tune", "ease", "demo", "--protocol", "full", "--trials", "2"]
    assert cli(*shlex.split(command)).status == 0


def test_it_warns_where_ours_had_more_trials_than_a_baseline_could_have_used(add, cli):
    add("mine", trials=50, **SET)
    add("starved", trials=5, **SET)
    add("plain")
    add("small", search={"study": "s", "trials": 2, "exhaustive": True}, **SET)
    assert "mine had more trials (50) than starved (5)." in cli("table", "--ours", "mine").err
    assert not cli("table", "--ours", "starved").err


def test_a_row_is_the_tuned_one_and_a_variant_is_named_as_typed(add, cells):
    pinned = {"study": "pinned", "trials": 3, "pins": {"l2": 1}}
    add("m", 0.9, **SET)
    add("m", 0.3, trials=3, **SET)
    add("m", 0.2, search=pinned, **SET)
    add("m", 0.7, search=pinned | {"study": "other"}, dataset="other", **SET)
    for named in ((), ("--models", "m,m:l2=1")):
        means = {key[:2]: e["mean"] for key, e in cells("--metrics", "ndcg@20", *named).items()}
        assert means == pytest.approx(
            {("demo", "m"): 0.3, ("demo", "m:l2=1"): 0.2}
            | {("other", "m"): None, ("other", "m:l2=1"): 0.7}
        )


def test_a_pin_that_every_row_shares_stands_once_in_the_caption(add, cli):
    for name in "ab":
        add(name, search={"study": name, "trials": 3, "pins": {"dim": 8}}, params={"dim": 8})
    add("pop")
    assert cli("table", "--format", "latex").out.count("dim=8") == 1


def test_figures_of_unlike_code_are_pointed_out(add, cli):
    add("m", plugin={"file": "m.py", "hash": "old"})
    add("m", plugin={"file": "m.py", "hash": "new"}, dataset="other")
    assert "Some figures of m come from earlier code." in cli("table").err


def test_python_and_csv_give_the_same_entries(add, cli):
    add("=mine", 0.5)
    add("other", 0.25)
    frame = benchbed.table("demo", ours="=mine", metrics=["ndcg@20"])
    printed = cli("table", "--ours", "=mine", "--metrics", "ndcg@20", "--format", "csv").out
    other, mine = csv.DictReader(printed.splitlines())
    assert list(frame) == list(mine) and mine["model"] == "'=mine" and not other["gain"]
    assert frame["gain"][1] == float(mine["gain"]) == pytest.approx(1)


def test_a_wide_table_is_cut_between_datasets(add, cli):
    for number in range(9):
        add("m", dataset=f"data{number}")
    printed = cli("table").out
    assert printed.count("0.3000") == 9 and printed.count("Model") > 1


@pytest.mark.parametrize("option", ["--models", "--ours", "--metrics"])
def test_a_misspelt_name_is_an_error(add, cli, option):
    add("m")
    printed = cli("table", option, "nonesuch")
    assert printed.status == 2 and "nonesuch" in printed.err


@pytest.mark.parametrize(("tuned", "run"), [("ials", "ials:dim=8"), ("ials:dim=8", "ials")])
def test_a_search_does_not_stand_for_another_variant_that_was_only_run(cli, cells, tuned, run):
    small = {"settings": {"data.n_users": 60}, "progress": False}
    benchbed.tune(tuned, "demo", protocol="full", trials=2, seeds=1, workers=1, **small)
    benchbed.run(run, "demo", **small)
    for named in ((), ("--models", f"{tuned},{run}")):
        found = cells("--metrics", "ndcg@20", *named)
        assert {model: cell["trials"] for (_, model, _), cell in found.items()} == {
            tuned: 2,
            run: 1,
        }


def test_a_similarity_is_in_the_name_unless_it_is_the_default(cli, cells):
    assert cli("run", "itemknn:jaccard,userknn", "demo", "--set", "data.n_users=60").status == 0
    assert {model for _, model, _ in cells()} == {"itemknn:jaccard", "userknn"}


def test_the_classes_and_the_frame_that_were_run_name_their_rows_and_board(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": rng.integers(30, size=400), "item": rng.integers(50, size=400)})
    ease, pop = (registry.resolve("model", name).cls for name in ("ease", "pop"))
    benchbed.run([ease, pop], frame, progress=False)
    found = benchbed.table([frame], models=[pop], ours=ease, metrics="ndcg@20")
    assert found.equals(benchbed.table("dataframe", models="pop", ours="ease", metrics="ndcg@20"))
    (comparison,) = benchbed.compare(ease, pop, frame)
    assert comparison.overall == benchbed.compare("ease", "pop", "dataframe")[0].overall


def test_a_model_that_has_not_run_does_not_get_the_figures_of_its_variant(cli):
    assert cli("run", "pop,ease:l2=10", "demo", "--set", "data.n_users=60").status == 0
    printed = cli("table", "--models", "pop,ease", "--metrics", "ndcg@20", "--format", "md")
    assert line_of("ease", printed.out).split("|")[2].strip() == "–"
    assert "ease is missing on demo: benchbed run ease demo" in printed.err
