import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

from benchbed.data.catalogue import Attributes
from benchbed.datasets.loading import resolve_dataset
from benchbed.results.comparison import by_attribute, by_quartile


@pytest.fixture
def compared(cli):
    def compared(*arguments):
        printed = cli("compare", *arguments, "--json")
        assert printed.status == 0, printed.err
        return json.loads(printed.out)

    return compared


@pytest.fixture
def own_data(add):
    """40 users, of whom the even ones are in the team `[red]x[/]`, where `a` gains 0.3."""
    pairs = "".join(f"{user},{(user + k) % 30}\n" for user in range(40) for k in range(5))
    Path("plays.csv").write_text("user,item\n" + pairs)
    teams = "".join(f"{user},{'<script>' if user % 2 else '[red]x[/]'}\n" for user in range(40))
    Path("teams.csv").write_text("user,team\n" + teams)
    corpus = resolve_dataset("plays.csv", {"users": "teams.csv"}).load()
    data = {"users": 40, "items": 30, "interactions": 200, "fingerprint": corpus.fingerprint}
    data["interactions_fingerprint"] = corpus.interactions_fingerprint
    a, b = np.random.default_rng(0).uniform(0.3, 0.4, (2, 40))
    a[::2] += 0.3
    for model, values in (("a", a), ("b", b)):
        add(model, values, dataset="plays", data=data, changed={"data.users": "teams.csv"})
    return a, b


def test_the_differences_agree_with_scipy(own_data, compared):
    a, b = own_data
    found = compared("a", "b", "plays.csv")
    groups = {(group["by"], group["group"]): group for group in found["groups"]}
    everyone = np.arange(40)
    expected = [
        (found["overall"], everyone),
        (groups["team", "[red]x[/]"], everyone[::2]),
        (groups["team", "<script>"], everyone[1::2]),
        (groups["activity", "1–2"], everyone[everyone % 8 < 2]),
    ]
    for ours, users in expected:
        theirs = ttest_rel(a[users], b[users])
        assert ours["users"] == len(users)
        assert ours["difference"] == pytest.approx(a[users].mean() - b[users].mean())
        assert (ours["low"], ours["high"]) == pytest.approx(tuple(theirs.confidence_interval()))
        assert ours["p_value"] == pytest.approx(max(theirs.pvalue, 2.0 ** (1 - len(users))))
    gaining = groups["team", "[red]x[/]"]
    assert gaining["p_holm"] == 2 * gaining["p_value"]


def test_users_are_grouped_by_their_number_of_links(own_data, add, compared):
    """The last ten users know each other, and the others know nobody."""
    links = "".join(f"{u},{v}\n" for u in range(30, 40) for v in range(30, u))
    Path("friends.csv").write_text("user,friend\n" + links)
    corpus = resolve_dataset("plays.csv", {"links": "friends.csv"}).load()
    data = {"users": 40, "items": 30, "interactions": 200, "fingerprint": corpus.fingerprint}
    data["interactions_fingerprint"] = corpus.interactions_fingerprint
    b = own_data[1]
    for model, values in (("c", b + 0.2 * (np.arange(40) >= 30)), ("d", b)):
        add(model, values, dataset="plays", data=data, changed={"data.links": "friends.csv"})
    groups = [one for one in compared("c", "d", "plays.csv")["groups"] if one["by"] == "links"]
    assert [(one["group"], one["users"]) for one in groups] == [("0", 30), ("9", 10)]
    assert [one["difference"] for one in groups] == pytest.approx([0, 0.2])
    assert {"team", "links"} < {one["by"] for one in compared("a", "c", "plays.csv")["groups"]}
    edited = {"changed": {"data.links": "friends.csv"}, "side_data": {"links": "other"}}
    add("e", b, dataset="plays", data=data, **edited)
    assert "links" not in {one["by"] for one in compared("c", "e", "plays.csv")["groups"]}


def test_the_table_names_the_groups_and_the_winner(own_data, cli):
    printed = cli("compare", "b", "a", "plays.csv").out
    assert " [red]x[/] " in printed and " <script> " in printed
    assert "a is significantly better" in printed


@pytest.mark.parametrize(("fault", "message"), [("edited", "has changed"), ("gone", "no file")])
def test_other_data_gives_no_attributes(own_data, cli, fault, message):
    path = Path("plays.csv")
    path.write_text(path.read_text() + "99,1\n")
    if fault == "gone":
        path.unlink()
    printed = cli("compare", "a", "b", "plays.csv")
    assert printed.status == 0 and message in printed.err
    assert "activity" in printed.out and "<script>" not in printed.out


def test_a_record_never_causes_an_import(add, rows, cli):
    Path("data.py").write_text("open('imported', 'w').close()")
    for model in "ab":
        add(model, dataset="data.py:Data")
    assert cli("compare", "a", "b", rows()[0]["board"]).status == 0
    assert not Path("imported").exists()


def test_which_row_a_name_means(add, compared):
    add("nacf")
    runs = {
        "knn": add("knn", 0.1, valid=0.3, similarity="jaccard", trials=5),
        "knn:cosine": add("knn", 0.5, valid=0.2, similarity="cosine", trials=5),
        "knn (cosine):untuned": add("knn", 0.9, valid=0.9, similarity="cosine"),
        "my/model.py:Mine": add("Mine"),
    }
    for name, record in runs.items():
        found = compared(name, "lightgcn", "demo")
        assert (found["a"]["records"], found["b"]["model"]) == ([record.id], "nacf")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "nope"], "rows for: a, apart, b"),
        (["a", "a"], "same row"),
        (["a", "apart"], "different boards"),
        (["a", "b", "--metric", "gini@20"], "not stored by user"),
    ],
)
def test_bad_input_is_refused(add, cli, arguments, message):
    for model in "ab":
        add(model, test={"ndcg@20": 0.1, "recall@20": 0.1, "gini@20": 0.5})
    add("apart", refit=False)
    printed = cli("compare", *arguments, "demo")
    assert printed.status == 2 and message in printed.err


def test_users_of_equal_activity_stay_together():
    groups = by_quartile(np.array([3, 3, 3, 3, 3, 4, 9, 20]))
    assert {name: int(mask.sum()) for name, mask in groups.items()} == {"3": 5, "4": 1, "9–20": 2}


def test_rare_values_are_pooled_among_the_tested_users():
    column = ["untested"] * 9 + ["x"] * 5 + [""] * 6 + ["y", "z"]
    groups = by_attribute(Attributes.from_columns({"job": column}), "job", np.arange(9, 22))
    sizes = {name: int(mask.sum()) for name, mask in groups.items()}
    assert sizes == {"x": 5, "(missing)": 6, "(others)": 2}


@pytest.fixture
def swept(add):
    """Validation prefers 3 layers with the small penalty, and the test the large one."""
    return {
        (layers, l2): add("a", test, valid, params={"layers": layers, "l2": l2, "mix": "Mean"}).id
        for layers, l2, test, valid in [
            (2, 1e-4, 0.2, 0.1),
            (3, 1e-4, 0.3, 0.3),
            (3, 0.01, 0.4, 0.2),
        ]
    }


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("a:layers=3", (3, 1e-4)),
        ("a:l2=1e-2", (3, 0.01)),
        ("A:untuned:mix=Mean:l2=0.01:layers=3", (3, 0.01)),
    ],
)
def test_settings_name_the_runs_of_a_sweep(swept, compared, text, settings):
    found = compared(text, "a:layers=2", "demo")
    assert found["a"]["records"] == [swept[settings]]
    assert found["b"]["records"] == [swept[2, 1e-4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a:layers=4", "No run"), ("a:depth=3", "No run"), ("a:layers=3", "the same row")],
)
def test_settings_that_name_no_other_runs_are_refused(swept, cli, text, message):
    printed = cli("compare", text, "a", "demo")
    assert printed.status == 2 and message in printed.err


def test_a_report_plots_the_runs_that_settings_name(swept, cli):
    assert cli("report", "--models", "a:layers=2,a:l2=0.01").status == 0
    bars = Path("leaderboards/report/figures/demo-full-ndcg-20.svg").read_text()
    assert all(text in bars for text in ("a layers=2", "0.2000", "a l2=0.01", "0.4000"))
    assert "0.3000" not in bars
