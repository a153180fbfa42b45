import numpy as np
import pytest
import pytrec_eval
from scipy.sparse import csr_array

from benchbed.evaluation.metrics import catalogue_metrics, list_metrics, rank_metrics


def matrix(rows, width):
    dense = np.zeros((len(rows), width))
    for user, items in enumerate(rows):
        dense[user, list(items)] = 1
    return csr_array(dense)


def test_worked_example():
    lists = np.array([[3, 4, 5], [3, 5, 6]]) - 1
    found = list_metrics(lists, matrix([[2, 4, 6, 7], [4]], 8), [3])
    expected = {
        "recall@3": [0.5, 1],
        "precision@3": [2 / 3, 1 / 3],
        "ndcg@3": [0.703918, 0.630930],
        "map@3": [0.555556, 0.5],
        "hr@3": [1, 1],
        "mrr@3": [1, 0.5],
    }
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, abs=1e-6), name
    assert catalogue_metrics(lists, matrix([[0], [0, 3]], 8), [3]) == pytest.approx(
        {"coverage@3": 0.5, "gini@3": 0.583333, "popularity@3": 0.166667, "novelty@3": 1.418296},
        abs=1e-6,
    )


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_trec_eval(seed):
    rng = np.random.default_rng(seed)
    targets = [rng.choice(90, rng.integers(1, 30), replace=False) for _ in range(40)]
    lists = np.array([rng.permutation(90)[:50] for _ in targets])
    lists[::5, 7:] = -1
    found = list_metrics(lists, matrix(targets, 90), [10, 20, 50])
    relevant = {str(u): {str(i): 1 for i in items} for u, items in enumerate(targets)}
    for k in (10, 20, 50):
        names = {
            "recall": "recall",
            "ndcg": "ndcg_cut",
            "precision": "P",
            "hr": "success",
            "map": "map_cut",
        }
        run = {
            str(u): {str(i): -float(r) for r, i in enumerate(row[:k]) if i >= 0}
            for u, row in enumerate(lists)
        }
        measures = {"recip_rank", *(f"{name}.{k}" for name in names.values())}
        for user, theirs in (
            pytrec_eval.RelevanceEvaluator(relevant, measures).evaluate(run).items()
        ):
            size = len(targets[int(user)])
            # trec_eval divides average precision by |T|, not by min(k, |T|).
            theirs[f"map_cut_{k}"] *= size / min(k, size)
            for ours, name in names.items():
                assert found[f"{ours}@{k}"][int(user)] == pytest.approx(theirs[f"{name}_{k}"])
            assert found[f"mrr@{k}"][int(user)] == pytest.approx(theirs["recip_rank"])


def test_the_ideal_gain_comes_from_the_held_out_set():
    found = list_metrics(np.array([[0, 5, 6], [0, 5, 1]]), matrix([[0, 1], [0, 1]], 8), [3])
    assert found["ndcg@3"] == pytest.approx([0.6131, 0.9197], abs=1e-4)


@pytest.mark.parametrize("cutoffs", [[10], [10, 20]])
def test_one_cutoff_does_not_change_another(cutoffs):
    found = list_metrics(np.arange(max(cutoffs))[None], matrix([range(20)], 30), cutoffs)
    assert (found["ndcg@10"][0], found["recall@10"][0]) == pytest.approx((1, 0.5))


def test_tied_ranks_average_the_metric_not_the_rank():
    found = rank_metrics(np.array([1, 0, 4]), np.array([2, 99, 0]), range(1, 11))
    first = {name: found[name][0] for name in ("hr@1", "hr@3", "ndcg@3", "mrr@3", "mrr")}
    assert list(first.values()) == pytest.approx(
        [0, 0.666667, 0.376977, 0.277778, 0.361111], abs=1e-6
    )
    constant = [found[name][1] for name in ("hr@10", "ndcg@10", "mrr@10", "mrr")]
    assert constant == pytest.approx([0.1, 0.045436, 0.029290, 0.051874], abs=1e-6)
    assert [found[name][2] for name in ("hr@4", "hr@5", "mrr")] == [0, 1, 0.2]
