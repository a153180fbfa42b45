import numpy as np
import pytest


def test_settings_are_chosen_on_validation_and_never_on_test(add, rows):
    add("m", 0.9, valid=0.1, params={"l2": 1})
    add("m", 0.2, valid=0.3, params={"l2": 2})
    add("m", 0.8, valid=0.2, params={"l2": 3})
    (row,) = rows()
    assert (row["settings"], row["tried"], row["tuned"]) == ({"l2": 2}, 3, False)
    assert row["ndcg@20"] == pytest.approx(0.2)
    assert rows("--metric", "recall@20")[0]["settings"] == {"l2": 2}


def test_a_tie_on_validation_is_not_broken_by_the_test_score(add, rows):
    for model, scores in (("a", (0.2, 0.9)), ("b", (0.9, 0.2))):
        for l2, score in enumerate(scores):
            add(model, score, params={"l2": l2})
    assert [row["settings"] for row in rows()] == [{"l2": 0}, {"l2": 0}]


def test_validation_is_averaged_over_seeds(add, rows):
    add("m", valid=0.5, params={"l2": 1})
    add("m", valid=0.1, params={"l2": 1}, seed=1)
    add("m", valid=0.4, params={"l2": 2})
    assert rows()[0]["settings"] == {"l2": 2}


def test_the_largest_search_owns_the_row_and_plain_runs_have_their_own(add, rows):
    add("m", 0.9, valid=0.9, trials=10, params={"l2": 1})
    add("m", 0.3, valid=0.1, trials=50, params={"l2": 2})
    add("m", 0.2, valid=0.95, params={"l2": 2}, seed=1)
    found = [(row["tuned"], row["tried"], row["seeds"], row["settings"]) for row in rows()]
    assert found == [(True, 50, 1, {"l2": 2}), (False, 1, 1, {"l2": 2})]


def test_each_seed_counts_once_by_its_latest_run(add, rows):
    for seed, score in ((0, 0.9), (0, 0.2), (1, 0.3), (2, 0.7)):
        add("m", score, seed=seed)
    (row,) = rows()
    assert (row["seeds"], row["tried"]) == (3, 1)
    assert row["ndcg@20"] == pytest.approx(0.4)
    assert row["ndcg@20_std"] == pytest.approx(np.sqrt((0.04 + 0.01 + 0.09) / 2))


@pytest.mark.parametrize(
    "difference",
    [
        {"similarity_params": {"shrink": 5}},
        {"metric": "recall@20"},
    ],
)
def test_seeds_of_other_settings_are_not_averaged(add, rows, difference):
    add("m", 0.2, valid=0.5)
    add("m", 0.8, seed=1, **difference)
    (row,) = rows()
    assert (row["seeds"], row["ndcg@20_std"]) == (1, None)
    assert row["ndcg@20"] == pytest.approx(0.2)


def test_each_similarity_has_a_row(add, rows):
    add("knn", 0.2, similarity="cosine")
    add("knn", 0.3, similarity="jaccard")
    assert [row["similarity"] for row in rows()] == ["jaccard", "cosine"]


@pytest.mark.parametrize("part", ["plugin", "similarity_plugin"])
def test_only_the_newest_code_competes_and_older_rows_are_marked(add, rows, cli, part):
    old, new = ({"similarity": "s", part: {"file": "m.py", "hash": code}} for code in "ab")
    add("m", 0.8, valid=0.9, **old)
    add("m", 0.9, valid=0.9, trials=50, **old)
    add("m", 0.2, valid=0.1, seed=1, **new)

    def shown():
        return [(r["tuned"], round(r["ndcg@20"], 2), r["earlier_code"]) for r in rows()]

    assert shown() == [(True, 0.9, True), (False, 0.2, False)]
    for form in ("table", "md", "latex"):
        assert "earlier code" in cli("leaderboard", "--format", form).out
    add("m", 0.3, valid=0.1, trials=4, **new)
    assert shown() == [(True, 0.3, False), (False, 0.2, False)]


def test_json_is_short_for_its_format(add, cli):
    add("m")
    assert cli("leaderboard", "--json").out == cli("leaderboard", "--format", "json").out
    assert cli("leaderboard", "--json", "--format", "csv").status == 2


def test_a_metric_that_is_not_per_user_is_called_so(add, cli):
    for model in "ab":
        add(model, test={"ndcg@20": 0.3, "recall@20": 0.7, "coverage@20": 0.5})
    assert "not stored by user" in cli("leaderboard", "--metric", "coverage@20").out
