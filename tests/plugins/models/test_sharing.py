"""What trials share through `TrainSet.shared` changes no score, and stays within its bound."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchbed.api import Sparse, right_singular_vectors
from tests.builders import CPU, all_scores, fitted, random_corpus, train_set


@pytest.mark.parametrize(
    ("name", "earlier", "settings"),
    [
        ("puresvd", [{"dim": 40}, {"dim": 7}, {"dim": 9, "seed": 1}], {"dim": 9}),
        ("gfcf", [{"dim": 40}, {"dim": 7}, {"dim": 9, "seed": 1}], {"dim": 9}),
        ("chebycf", [{"order": 4}, {"phi": 7, "beta": 0}], {"phi": 2}),
        ("itemknn", [{"weighting": "bm25"}, {"weighting": "none"}], {"weighting": "tfidf"}),
        ("userknn", [{"shrink": 1}, {"neighbors": 3}], {"shrink": 9, "neighbors": 8}),
        ("rp3beta", [{"alpha": 1}, {"alpha": 0.5, "beta": 1}], {"alpha": 0.5}),
        ("dan", [{"beta": 0}, {"beta": 0.5}], {"beta": 0, "l2": 3}),
    ],
)
def test_a_fit_scores_the_same_whatever_ran_before(name, earlier, settings):
    data = train_set(random_corpus(150, 120, 0.25))
    alone = all_scores(fitted(name, replace(data, _shared={}), **settings), data)
    for other in earlier:
        fitted(name, data, **other)
    assert np.array_equal(all_scores(fitted(name, data, **settings), data), alone)


def test_ranks_share_one_svd_and_seeds_do_not(monkeypatch):
    data, calls = train_set(random_corpus(150, 120, 0.1)), []

    def counted(*arguments):
        calls.append(arguments[1:])
        return right_singular_vectors(*arguments)

    monkeypatch.setattr("benchbed_plugins.models.puresvd.right_singular_vectors", counted)
    models = [
        fitted("puresvd", data, dim=dim, seed=seed, rounds=1)
        for dim, seed in [(9, 0), (20, 0), (9, 1)]
    ]
    assert calls == [(32, 1, 0), (32, 1, 1)]
    assert all(model._seed_was_read for model in models)
    assert not torch.allclose(models[0].item_factors.abs(), models[2].item_factors.abs())


def test_what_earlier_fits_shared_is_dropped_oldest_first(monkeypatch):
    monkeypatch.setattr("benchbed.data.trainset._MOST_KEPT_BYTES", 1000)
    data, built = train_set(random_corpus()), []

    def ask(copy, key):
        copy.shared(key, lambda: built.append(key) or (np.zeros(25), torch.zeros(50)))

    for key in "abacdab":
        ask(data.lend(), key)
    assert "".join(built) == "abcdb"
    one_fit = data.lend()
    for key in "vwxyzvwxyz":
        ask(one_fit, key)
    assert "".join(built) == "abcdbvwxyz"


@pytest.mark.parametrize("top", [1.0, 1e3])
@pytest.mark.parametrize("fall", [0.97, 0.7])
def test_the_svd_is_right_on_flat_and_steep_spectra_of_any_size(top, fall):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 80)))[0] for rows in (100, 80))
    matrix = Sparse.from_scipy(left * top * fall ** np.arange(80) @ right.T, CPU)
    found = right_singular_vectors(matrix, 8, 20, seed=0).numpy()
    np.testing.assert_allclose(np.abs(right[:, :8].T @ found), np.eye(8), atol=2e-3)
