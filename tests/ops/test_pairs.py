import pytest
import torch
from torch.testing import assert_close

from benchbed.ops.pairs import observed_product, pair_dots, pair_scores
from tests.builders import CPU, random_corpus, train_set

pytestmark = pytest.mark.usefixtures("both_forms")


def test_pair_scores_and_gradient_equal_plain_indexing():
    torch.manual_seed(0)
    table = torch.randn(50, 12, requires_grad=True)
    users, items, weights = (
        torch.randint(30, (200,)),
        torch.randint(20, (200, 3)),
        torch.randn(200, 3),
    )
    ours = pair_scores(table, 30, users, items)
    plain = torch.einsum("bd,bcd->bc", table[users], table[30 + items])
    assert_close(ours, plain)
    assert_close(*(torch.autograd.grad((y * weights).sum(), table)[0] for y in (ours, plain)))


def test_an_index_outside_the_table_is_an_error():
    with pytest.raises(IndexError):
        pair_dots(torch.ones(3, 2), torch.ones(4, 2), torch.tensor([0]), torch.tensor([[4]]))


def test_observed_product_equals_the_masked_dense_one():
    torch.manual_seed(0)
    matrix = train_set(random_corpus()).sparse(CPU)
    left, right = torch.randn(30, 7), torch.randn(20, 7)
    expected = (matrix.dense() * (left @ right.T)) @ right
    assert_close(observed_product(matrix, left, right), expected, atol=1e-4, rtol=1e-4)
