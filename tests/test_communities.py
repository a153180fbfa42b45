import numpy as np
import pytest

from benchbed.api import communities
from tests.builders import corpus_of, train_set


def crowds(count, seed, density=0.15):
    blocks = np.kron(np.eye(count), np.ones((120, 90)))
    return np.argwhere(np.random.default_rng(seed).random(blocks.shape) < density * blocks)


def counted(pairs):
    return communities(train_set(corpus_of(pairs, ("user", "item"))))


@pytest.mark.parametrize("count", [1, 3, 12])
@pytest.mark.parametrize(("density", "least_share"), [(0.1, 0.5), (0.4, 0.75)])
def test_it_counts_separate_crowds(count, density, least_share):
    assert least_share * count < counted(crowds(count, count, density)) < 1.2 * count


def test_the_order_of_the_rows_changes_nothing():
    pairs = crowds(4, 0)
    assert counted(np.random.default_rng(0).permutation(pairs)) == pytest.approx(counted(pairs))


@pytest.mark.parametrize("pairs", [[[n % 3, n] for n in range(9)], [[n, n] for n in range(50)]])
def test_pairs_that_share_nothing_form_no_crowds(pairs):
    assert counted(np.array(pairs)) < 2
