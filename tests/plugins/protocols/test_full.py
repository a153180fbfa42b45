import numpy as np
import pytest

from benchbed.errors import Unfit
from tests.builders import (
    corpus_of,
    evaluate_scores,
    pairs_of,
    protocol,
    random_corpus,
    random_rows,
)

TIMED = ("user", "item", "time")


def parts(split):
    return [
        pairs_of(m) for m in (split.valid.known.matrix, split.valid.targets, split.test.targets)
    ]


def test_each_users_share_is_rounded_and_leaves_one_to_train_on():
    sizes = [1, 2, 3, 7, 8, 13, 100]
    split = protocol("full").split(
        corpus_of([(u, i) for u, n in enumerate(sizes) for i in range(n)])
    )
    assert np.diff(split.test.targets.indptr).tolist() == [0, 1, 1, 1, 2, 3, 20]
    assert np.diff(split.valid.targets.indptr).tolist() == [0, 0, 1, 1, 1, 1, 8]
    assert split.test.users.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("how", ["random", "temporal", "last"])
def test_parts_are_a_partition_that_ignores_row_order_and_repeats(how):
    rows = random_rows(40, 30, 0.4)
    rows[:, 2] -= rows[:, 2] % 50_000
    again = np.random.default_rng(0).permutation(
        np.vstack([rows, np.add(rows[::3], [0, 0, 10**6])])
    )
    split = protocol("full", split=how).split(corpus_of(rows, TIMED))
    train, valid, test = parts(split)
    assert len(train) + len(valid) + len(test) == len(train | valid | test) == len(rows)
    assert pairs_of(split.test.known.matrix) == train | valid
    assert parts(protocol("full", split=how).split(corpus_of(again, TIMED))) == [train, valid, test]


def test_the_seed_changes_the_split_and_other_users_do_not():
    rows = random_rows(40, 30, 0.4)
    test = parts(protocol("full").split(corpus_of(rows, TIMED)))[2]
    assert parts(protocol("full", seed=1).split(corpus_of(rows, TIMED)))[2] != test
    more = np.vstack([rows, [(999, item, 1_600_000_000) for item in range(30)]])
    assert test < parts(protocol("full").split(corpus_of(more, TIMED)))[2]


def test_time_splits_hold_out_the_latest():
    rows = random_rows(40, 30, 0.4)
    time = {(user, item): when for user, item, when in rows.tolist()}
    corpus = corpus_of(rows, TIMED)
    train, valid, test = (
        [time[p] for p in part] for part in parts(protocol("full", split="temporal").split(corpus))
    )
    assert max(train) < min(valid) and max(valid) < min(test)
    assert len(test) / len(rows) == pytest.approx(0.2, abs=0.01)
    for user in range(40):
        by_part = parts(protocol("full", split="last").split(corpus))
        times = [t for part in by_part for t in sorted(time[p] for p in part if p[0] == user)]
        assert times == sorted(times)


def test_a_time_split_without_times_is_refused():
    with pytest.raises(Unfit, match="needs times"):
        protocol("full", split="temporal").split(corpus_of(random_rows(9, 9, 0.5)[:, :2]))


def test_a_published_split_is_kept_and_cold_users_and_items_are_counted():
    rows = [("a", i, "train") for i in range(5)] + [("b", 0, "train"), ("b", 1, "train")]
    rows += [("a", 9, "test"), ("cold", 0, "test")]
    chosen = protocol("full")
    fold = chosen.split(corpus_of(rows, ("user", "item", "part"))).test
    assert pairs_of(fold.targets) == {(0, 5), (2, 0)}
    assert fold.counts() == {"users": 1, "cold_users": 1, "cold_items": 1, "saturated_users": 0}
    assert evaluate_scores(chosen, fold, np.zeros(6)).metrics()["ndcg@10"] == 1


def test_who_is_averaged():
    rows = [(user, item, "train") for user in "abc" for item in (0, 1)] + [
        ("c", i, "train") for i in range(2, 30)
    ]
    rows += [("a", 2, "test"), ("b", 29, "test")]
    chosen = protocol("full")
    fold = chosen.split(corpus_of(rows, ("user", "item", "part"))).test
    assert evaluate_scores(chosen, fold, -np.arange(30)).per_user["hr@10"].tolist() == [1, 0]


@pytest.mark.parametrize("refit", [True, False])
def test_validation_items_are_masked_in_the_test(refit):
    chosen = protocol("full")
    split = chosen.split(random_corpus())
    scores = 2 * split.valid.targets.toarray() + split.test.targets.toarray()
    assert evaluate_scores(chosen, split.test_fold(refit), scores).metrics()["mrr@10"] == 1


def test_a_constant_model_scores_like_chance_though_low_ids_are_popular():
    chosen = protocol("full")
    fold = chosen.split(random_corpus(1500, 200, 0.1)).test
    chance = np.mean(20 / (200 - np.diff(fold.known.matrix.indptr)))
    recall = [
        evaluate_scores(chosen, fold, s).metrics()["recall@20"] for s in (0.0, -np.arange(200))
    ]
    assert recall[0] == pytest.approx(chance, abs=0.012)
    assert recall[1] > 1.5 * chance


def test_a_user_with_every_item_is_counted():
    rows = [("all", item, "train") for item in range(10)]
    rows += [("a", item, "train" if item < 9 else "test") for item in range(10)]
    fold = protocol("full").split(corpus_of(rows, ("user", "item", "part"))).test
    assert fold.counts()["saturated_users"] == 1
