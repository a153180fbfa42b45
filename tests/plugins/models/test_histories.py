"""Histories, and the scores of users that a fit never saw."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from benchbed import registry
from benchbed.api import Histories, InteractionSimilarity, Model, Params, TrainSet, Unfit
from benchbed.evaluation.scorer import scoring
from tests.builders import (
    CPU,
    all_scores,
    corpus_of,
    fitted,
    protocol,
    random_corpus,
    random_rows,
    train_set,
)

NEW = [[3, 0, 17], [], [39], list(range(0, 40, 2))]
ROWS = np.array([np.isin(np.arange(40), items) for items in NEW], float)
BY_FORMULA = {"pop", "random", "itemknn", "userknn", "ease", "slim", "rp3beta", "puresvd", "gfcf"}
BY_FORMULA |= {"multvae", "deepicf", "dan", "chebycf"}


@pytest.fixture(scope="module")
def data():
    return train_set(random_corpus(60, 40))


def scores_of(model, histories=None):
    histories = histories or Histories.from_lists(NEW, 40, CPU)
    with scoring(model, "model", 40) as scorer:
        return scorer.history_scores(histories).double().numpy()


def test_a_worked_example():
    histories = Histories.from_lists([[4, 1, 4, 2], [], [3]], 5, CPU)
    assert histories.padded(2).tolist() == [[1, 2], [-1, -1], [-1, 3]]
    some = histories[torch.tensor([2, 0])]
    assert some.padded(4).tolist() == [[-1, -1, -1, 3], [-1, 4, 1, 2]]
    assert some.matrix.dense().tolist() == [[0, 0, 0, 1, 0], [0, 1, 1, 0, 1]]
    assert (some.items.tolist(), some.lengths.tolist()) == ([3, 4, 1, 2], [1, 3])
    assert Histories.from_lists([[]], 5, CPU).padded(1).tolist() == [[-1]]


def test_histories_follow_the_times():
    rows = [("u", "b", 1_600_000_000), ("u", "c", 1_600_000_900), ("u", "a", 1_600_000_500)]
    corpus = corpus_of(rows, ("user", "item", "time"))
    untimed = TrainSet(train_set(corpus, cold=False).matrix, corpus.catalogue)
    timed = TrainSet(untimed.matrix, corpus.catalogue, corpus.times)
    assert timed.histories(CPU).padded(4).tolist() == [[-1, 1, 0, 2]]
    with pytest.raises(Unfit, match="no times"):
        untimed.histories(CPU).padded(1)


@pytest.mark.parametrize(
    ("name", "settings"), [("loo99", {"seed": 3}), ("full", {"split": "last"})]
)
def test_equal_times_stand_as_the_protocol_ordered_them(name, settings):
    rows = random_rows(30, 120, 0.1)
    rows[:, 2] = 1_600_000_000 + rows[:, 2] % 2
    split = protocol(name, **settings).split(corpus_of(rows, ("user", "item", "time")))
    before, after = (
        fold.known.lend().histories(CPU).padded(120).tolist() for fold in (split.valid, split.test)
    )
    for shorter, longer in zip(before, after, strict=True):
        shorter, longer = ([item for item in row if item >= 0] for row in (shorter, longer))
        assert longer[: len(shorter)] == shorter != longer


def test_which_models_take_histories(data):
    models = {entry.name: entry.cls for _, entry in registry.survey("model")}
    takers = {name for name, cls in models.items() if cls.takes_histories()}
    assert takers >= BY_FORMULA | {"ials", "bprmf", "nacf", "ngcf", "simgcl"}
    assert not takers & {"dlfr", "neumf", "widedeep", "ucc-occf"}
    assert not Model.takes_histories()
    assert not type("OwnScore", (models["nacf"],), {"score": Model.score}).takes_histories()
    with pytest.raises(Unfit, match="only the users that it was fitted on"):
        scores_of(fitted("dlfr", data, epochs=1))


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("userknn", {"neighbors": 5, "weighting": "bm25"}),
        ("userknn", {"neighbors": 5, "similarity": "jaccard"}),
        ("puresvd", {"dim": 5}),
    ],
)
def test_a_fitted_users_history_scores_as_the_user_does(data, name, settings):
    model = fitted(name, data, **settings)
    assert_allclose(scores_of(model, data.histories(CPU)), all_scores(model, data), atol=1e-5)


def test_userknn_takes_the_nearest_fitted_users(data):
    r = data.matrix.toarray()
    cosines = ROWS @ r.T / (np.sqrt(np.outer(ROWS.sum(1), r.sum(1))) + 2)
    model = fitted("userknn", data, neighbors=60, shrink=2, weighting="none")
    assert_allclose(scores_of(model), cosines @ r, atol=1e-5)


def test_new_rows_do_not_reach_each_others_statistics():
    class RareOverlap(InteractionSimilarity):
        def score(self, block):
            rows = self.rows.dense()
            return rows[block] / rows.sum(0) @ rows.T

    def ones(lists):
        return Histories.from_lists(lists, 2, CPU).matrix

    scores = RareOverlap(Params()).score_new(ones([[0], [0, 1]]), ones([[0], [0, 1]]), 0)
    assert_allclose(scores, [[1 / 3, 1 / 3], [1 / 3, 1 / 3 + 1 / 2]], atol=1e-6)


def test_ials_solves_a_new_users_equation(data):
    model = fitted("ials", data, dim=6, l2=0.02, unobserved_weight=0.2, epochs=3)
    q = model.items.double().numpy()
    for row, scores in zip(ROWS, scores_of(model), strict=True):
        system = q.T * (row + 0.2) @ q + 0.02 * (row.sum() + 0.2 * 40) * np.eye(6)
        assert_allclose(scores, q @ np.linalg.solve(system, row @ q), atol=1e-5)


@pytest.mark.parametrize("name", ["bprmf", "nacf", "ngcf"])
def test_the_pairwise_family_maps_the_mean_of_a_new_users_items(data, name):
    model = fitted(name, data, dim=4, epochs=3)
    p, q = (side.detach().double().numpy() for side in model.eval().factors())
    r = data.matrix.toarray()[:-1]
    mapping = np.linalg.lstsq(r @ q / r.sum(1)[:, None], p[:-1], rcond=None)[0]
    expected = ROWS @ q / ROWS.sum(1).clip(1)[:, None] @ mapping @ q.T
    assert_allclose(scores_of(model), expected, atol=1e-3 * np.abs(expected).max())
