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
        {"plugin": {"distribution": "benchbed", "version": "9"}},
        {"similarity_params": {"shrink": 5}},
        {"metric": "recall@20"},
    ],
)
def test_seeds_of_other_code_or_settings_are_not_averaged(add, rows, difference):
    add("m", 0.2, valid=0.5)
    add("m", 0.8, seed=1, **difference)
    (row,) = rows()
    assert (row["seeds"], row["ndcg@20_std"]) == (1, None)
    assert row["ndcg@20"] == pytest.approx(0.2)


def test_each_similarity_has_a_row(add, rows):
    add("knn", 0.2, similarity="cosine")
    add("knn", 0.3, similarity="jaccard")
    assert [row["similarity"] for row in rows()] == ["jaccard", "cosine"]
