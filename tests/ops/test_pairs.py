import pytest
import torch
from torch.testing import assert_close

from benchbed.ops.pairs import observed_product, pair_dots, pair_scores, penalised_scores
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


@pytest.mark.parametrize("propagated", [False, True])
def test_penalised_scores_and_gradient_equal_the_plain_formula(propagated):
    torch.manual_seed(0)
    table, weights = torch.randn(50, 12, requires_grad=True), torch.randn(50).relu()
    users, items = torch.randint(30, (200,)), torch.randint(20, (200, 3))
    vectors = table.roll(1, 0) if propagated else table
    ours = penalised_scores(vectors, 30, users, items, table, weights)
    scores = torch.einsum("bd,bcd->bc", vectors[users], vectors[30 + items])
    plain = scores, weights @ table.square().sum(1) / 2
    assert_close(ours, plain)
    losses = (scores.square().mean() + 3 * penalty for scores, penalty in (ours, plain))
    assert_close(*(torch.autograd.grad(loss, table, retain_graph=True) for loss in losses))
