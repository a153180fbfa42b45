"""The models that count what follows what, against loops over plain lists."""

import numpy as np
import pytest
import torch

from benchbed.api import Histories
from benchbed.ops import transitions
from benchbed_plugins.models import pctm
from tests.builders import CPU, all_scores, fitted, random_corpus, train_set

DATA = train_set(random_corpus(25, 30, 0.3))
DEGREES = DATA.matrix.toarray().sum(0)
NEW = [[], [4], [9, 2, 29], list(range(7)), list(range(8)), list(range(29, 3, -1))]


def in_order(data):
    rows = map(slice, data.matrix.indptr, data.matrix.indptr[1:], strict=False)
    return [data.matrix.indices[row][data.timestamps[row].argsort()].tolist() for row in rows]


def followers(distance):
    counts = np.zeros((DATA.n_items, DATA.n_items))
    for items in in_order(DATA):
        for earlier, later in zip(items, items[distance:], strict=False):
            counts[earlier, later] += 1
    return counts


def assert_scores(model, formula):
    """Of the fitted users, and of histories that the fit never saw."""
    new = model.score_histories(Histories.from_lists(NEW, DATA.n_items, CPU)).numpy()
    expected = [formula(items) for items in in_order(DATA) + NEW]
    np.testing.assert_allclose(np.vstack([all_scores(model, DATA), new]), expected, atol=1e-5)


def test_markov(both_forms):
    counts = followers(1)
    assert_scores(
        fitted("markov", DATA),
        lambda items: counts[items[-1:]].sum(0) + DEGREES / (DATA.n_users + 1),
    )


@pytest.mark.parametrize("dense_rows", [0, 3, DATA.n_items])
@pytest.mark.parametrize(("window", "power", "decay"), [(1, 0, 0.6), (4, 0.5, 0.9), (30, 1.5, 0.3)])
def test_pctm(both_forms, window, power, decay, dense_rows, monkeypatch):
    monkeypatch.setattr(pctm, "_MOST_DENSE_CELLS", dense_rows * DATA.n_items)
    counts = sum(distance**-power * followers(distance) for distance in range(1, window + 1))

    def formula(items):
        weights = decay ** np.arange(min(len(items), 7))
        weights /= weights.sum()
        if (older := len(items) - 7) > 0:
            weights = np.r_[0.8 * weights, np.full(older, 0.2 / older)]
        evidence = np.log(1 + counts[items[::-1]] * DATA.n_items / 20)
        return weights @ evidence - 0.3 * np.log(DEGREES + 1)

    settings = {"window": window, "power": power, "decay": decay}
    assert_scores(fitted("pctm", DATA, smoothing=20, popularity=-0.3, **settings), formula)


@pytest.mark.parametrize("share", [0.005, 0.25, 1])
def test_recent(share):
    newest = DATA.matrix.indices[DATA.timestamps.argsort()][-round(share * DATA.n_pairs) :]
    scores = np.bincount(newest, minlength=DATA.n_items) + DEGREES / (DATA.n_users + 1)
    assert_scores(fitted("recent", DATA, share=share), lambda items: scores)


@pytest.mark.parametrize(("pairs", "cells"), [(1, 0), (50, 0), (50, 10**6)])
def test_transitions_are_the_same_in_any_blocks_and_hold_no_zeros(monkeypatch, pairs, cells):
    monkeypatch.setattr(transitions, "_PAIRS_IN_A_BLOCK", pairs)
    monkeypatch.setattr(transitions, "_CELLS_PER_PAIR", cells)
    counts = DATA.histories(CPU).transitions(torch.tensor([1.0, 0.25]))
    expected = followers(1) + 0.25 * followers(2)
    assert ((counts @ torch.eye(DATA.n_items)).numpy() == expected).all()
    assert len(counts.values) == np.count_nonzero(expected)


@pytest.mark.parametrize("name", ["markov", "pctm"])
def test_the_state_grows_with_the_pairs_and_not_with_the_items_squared(name):
    data = train_set(random_corpus(400, 2000, 0.001))
    assert sum(map(torch.numel, fitted(name, data).state().values())) < 20 * data.n_pairs
