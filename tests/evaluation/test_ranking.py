import numpy as np
import pytest
import torch

from benchbed.errors import Diverged
from benchbed.evaluation.ranking import top_unseen
from benchbed.evaluation.scorer import scoring
from tests.builders import (
    CPU,
    Fixed,
    corpus_of,
    evaluate_scores,
    protocol,
    random_corpus,
    train_set,
)

pytestmark = pytest.mark.usefixtures("both_forms")


@pytest.mark.parametrize("score", [1.0, -np.inf, np.inf])
def test_lists_hold_only_unseen_items_and_the_models_scores_are_left_alone(score):
    data = train_set(corpus_of([(0, 0), (0, 1), (0, 2), (1, 3), (1, 4)]), cold=False)
    model = Fixed(Fixed.settings_type(), CPU)
    model.table = torch.full((2, 5), score)
    with scoring(model, "fixed", 5) as scorer:
        (found,) = top_unseen(scorer, data, np.array([0]), 10)
    assert sorted(found[:2]) == [3, 4]
    assert (found[2:] == -1).all()
    assert (model.table == score).all()


@pytest.mark.parametrize("name", ["full", "loo99"])
def test_block_size_changes_nothing_and_bounds_each_request(name, monkeypatch):
    chosen = protocol(name)
    fold = chosen.split(random_corpus(60, 150, 0.1)).test
    scores = np.random.default_rng(0).integers(0, 9, (60, 150))
    whole = evaluate_scores(chosen, fold, scores).metrics()
    asked = []
    monkeypatch.setattr("benchbed.ops.device._CPU_BLOCK_CELLS", 150)
    monkeypatch.setattr(
        Fixed, "score", lambda self, users: asked.append(len(users)) or self.table[users]
    )
    assert evaluate_scores(chosen, fold, scores).metrics() == whole
    assert set(asked) == {1}


@pytest.mark.parametrize("name", ["full", "loo99"])
def test_one_nan_fails_and_names_the_model(name):
    chosen, scores = protocol(name), np.zeros((60, 150))
    scores[3, 7] = np.nan
    with pytest.raises(Diverged, match=r"^fixed gave a NaN"):
        evaluate_scores(chosen, chosen.split(random_corpus(60, 150, 0.1)).test, scores)


def test_scores_that_would_tie_in_float32_keep_their_order():
    chosen = protocol("full")
    fold = chosen.split(random_corpus(60, 150, 0.1)).test
    for scores in (
        2**40 + fold.targets.toarray().astype(int),
        1 + 1e-12 * fold.targets.toarray().astype(float),
    ):
        assert evaluate_scores(chosen, fold, scores).metrics()["ndcg@20"] == pytest.approx(1)
