"""The quick suite runs on one thread, so this is where the kernels share out their work."""

import os

import pytest
import torch
from numpy.testing import assert_allclose

from tests.builders import all_scores, fitted, random_corpus, train_set

IN_EPOCHS = "ials", "nacf", "neumf"


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="It needs two cores.")
@pytest.mark.parametrize("name", ["itemknn", "ease", "slim", *IN_EPOCHS])
def test_two_threads_give_the_scores_of_one(name, monkeypatch):
    monkeypatch.setattr("benchbed.ops.device._SMALL_PAIRS", -1)
    settings = {"epochs": 1} if name in IN_EPOCHS else {}
    before, scores = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            data = train_set(random_corpus(200, 150, 0.1))
            scores.append(all_scores(fitted(name, data, **settings), data))
    finally:
        torch.set_num_threads(before)
    assert_allclose(*scores, rtol=1e-3, atol=1e-3)
