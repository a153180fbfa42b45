import numpy as np
import pytest
from scipy.stats import chisquare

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
FILLER = [("filler", item, 1_600_000_000 + item) for item in range(150)]


def test_the_latest_is_the_test_and_users_with_under_three_items_only_train():
    rows = [("a", 5, 1700000060), ("a", 6, 1700000001), ("a", 7, 1700000000)]
    rows += [("b", 1, 1700000000), ("b", 2, 1700000001)]
    split = protocol("loo99").split(corpus_of(rows + FILLER, TIMED))
    assert pairs_of(split.test.targets) == {(0, 5), (2, 149)}
    assert pairs_of(split.valid.targets) == {(0, 6), (2, 148)}


def test_equal_times_are_ordered_by_hash_not_by_row_or_item():
    rows = [(user, item, 1700000000) for user in range(300) for item in range(3)] + FILLER
    held = [
        protocol("loo99").split(corpus_of(r, TIMED)).test.targets.indices
        for r in (rows, rows[::-1])
    ]
    assert (held[0] == held[1]).all()
    assert chisquare(np.bincount(held[0][:300])).pvalue > 0.001


def test_negatives_are_distinct_unseen_uniform_and_blind_to_the_test_item():
    corpus = random_corpus(400, 160, 0.1)
    split = protocol("loo99").split(corpus)
    for fold in (split.valid, split.test):
        seen = (fold.known.matrix + fold.targets).toarray()
        assert all(len(set(row)) == 99 for row in fold.negatives)
        assert not np.take_along_axis(seen, fold.negatives, 1).any()
        expected = ((1 - seen) * 99 / (1 - seen).sum(1, keepdims=True)).sum(0, dtype=float)
        counts = np.bincount(fold.negatives.ravel())
        assert chisquare(counts, expected * counts.sum() / expected.sum()).pvalue > 0.001
    assert np.take_along_axis(split.test.targets.toarray(), split.valid.negatives, 1).any()
    assert (protocol("loo99").split(corpus).test.negatives == split.test.negatives).all()
    assert (protocol("loo99", seed=1).split(corpus).test.negatives != split.test.negatives).any()


def test_a_user_with_few_unseen_items_gets_them_all_and_is_counted():
    rows = [("a", item, 1_600_000_000 + item) for item in range(146)] + [
        ("b", i, 1_600_000_000 + i) for i in range(146, 150)
    ]
    chosen = protocol("loo99")
    fold = chosen.split(corpus_of(rows, TIMED)).test
    assert sorted(fold.negatives[0][fold.negatives[0] >= 0]) == [146, 147, 148, 149]
    found = evaluate_scores(chosen, fold, 0.0)
    assert found.counts == {"short_of_negatives": 1}
    assert found.per_user["hr@1"] == pytest.approx([1 / 5, 1 / 100])


@pytest.mark.usefixtures("both_forms")
def test_ranks_equal_a_plain_count():
    chosen = protocol("loo99")
    fold = chosen.split(random_corpus(50, 160, 0.1)).test
    scores = np.random.default_rng(0).random((50, 160))
    ranks = [
        1 + (scores[u, fold.negatives[u]] > scores[u, i]).sum()
        for u, i in sorted(pairs_of(fold.targets))
    ]
    assert evaluate_scores(chosen, fold, scores).per_user["mrr"] == pytest.approx(
        1 / np.array(ranks)
    )
    assert evaluate_scores(chosen, fold, 0.0).metrics()["hr@10"] == pytest.approx(0.1)


def test_data_with_no_times_is_held_out_by_hash_and_says_so():
    split = protocol("loo99").split(corpus_of(random_rows(20, 160, 0.1)[:, :2]))
    assert len(split.test.users) == 20
    assert "by hash" in split.notes[0]


def test_small_catalogues_and_test_sets_of_several_items_are_refused():
    with pytest.raises(Unfit, match="more than 100 items, and this data has 40"):
        protocol("loo99").split(random_corpus(20, 40))
    rows = [("a", item, "test" if item < 2 else "train") for item in range(150)]
    with pytest.raises(Unfit, match="one test item a user"):
        protocol("loo99").split(corpus_of(rows, ("user", "item", "part")))
