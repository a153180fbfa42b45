import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.stats import chisquare

from benchbed.errors import Unfit
from benchbed.ops.sampling import Sampler, Unseen
from benchbed.ops.sparse import Sparse
from tests.builders import CPU, pairs_of, random_corpus, train_set

pytestmark = pytest.mark.usefixtures("both_forms")


def drawn(matrix, negatives, sampling="edge"):
    torch.manual_seed(0)
    batches = list(Sampler(Sparse.from_scipy(matrix, CPU)).epoch(7, negatives, sampling))
    return torch.cat([b.users for b in batches]).numpy(), torch.cat(
        [b.items for b in batches]
    ).numpy()


def test_nth_unseen_lists_the_complement_in_order():
    data = train_set(random_corpus())
    unseen = Unseen(data.sparse(CPU))
    for user, row in enumerate(data.matrix.toarray()):
        missing = np.flatnonzero(row == 0)
        found = unseen.nth(torch.tensor([user]), torch.arange(len(missing))[None])
        assert found[0].tolist() == missing.tolist()


def test_an_epoch_visits_each_pair_once_with_uniform_unseen_negatives():
    matrix = train_set(random_corpus()).matrix
    users, items = drawn(matrix, 500)
    assert sorted(zip(users, items[:, 0], strict=True)) == sorted(pairs_of(matrix))
    dense = matrix.toarray()
    assert not dense[users[:, None], items[:, 1:]].any()
    counts = np.bincount(items[users == 0, 1:].ravel(), minlength=20)[dense[0] == 0]
    assert chisquare(counts).pvalue > 0.001


def test_negatives_follow_the_shares_of_the_unseen_items():
    rng = np.random.default_rng(0)
    dense, shares = rng.random((30, 12)) < 0.4, rng.integers(1, 9, 12)
    dense[3], dense[4], dense[-1] = False, True, False
    matrix = Sparse.from_scipy(csr_array(dense.astype(np.float32)), CPU)
    sampler = Sampler(matrix, torch.tensor(shares))
    for user, row in enumerate(dense):
        ranks = torch.arange(int(sampler.unseen.counts[user]))[None]
        found = sampler.unseen.nth(torch.tensor([user]), ranks)
        assert found[0].tolist() == np.arange(12).repeat(shares * ~row).tolist()
    batch = next(sampler.epoch(1000, 50))
    assert not dense[batch.users[:, None], batch.items[:, 1:]].any()


def test_user_sampling_draws_light_and_heavy_users_alike():
    dense = np.zeros((2, 1001))
    dense[0, :1] = dense[1, :999] = 1
    users, items = drawn(csr_array(dense), 1, "user")
    assert len(users) == 1000
    assert 0.44 < users.mean() < 0.56
    assert dense[users, items[:, 0]].all()


@pytest.mark.parametrize("sampling", ["edge", "user"])
def test_a_saturated_user_is_skipped_and_a_nearly_saturated_one_gets_the_last_item(sampling):
    dense = np.ones((2, 10))
    dense[1, 4] = 0
    users, items = drawn(csr_array(dense), 3, sampling)
    assert users.tolist() == [1] * 9
    assert (items[:, 1:] == 4).all()


def test_data_with_no_negatives_is_refused():
    with pytest.raises(Unfit, match="no negatives"):
        drawn(csr_array(np.ones((2, 3))), 1)
