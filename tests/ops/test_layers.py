from itertools import pairwise

import pytest
import torch
from torch.nn.functional import leaky_relu, normalize
from torch.testing import assert_close

from benchbed.ops.layers import lookup, products, unit_rows
from benchbed.ops.tiled import all_dots, mlp_scores, rectified


def gradients(output, inputs, **options):
    return torch.autograd.grad(output.sin().mean(), inputs, **options)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(7, 5, 3), (1501, 33, 9), (900, 672, 32)])
@pytest.mark.parametrize("slope", [0, 0.25])
def test_rectified_and_its_gradients_equal_the_plain_formula(
    rows, inputs, outputs, slope, both_forms
):
    torch.manual_seed(0)
    # Whole numbers make every sum exact, so no ReLU flips by rounding.
    leaves = [
        torch.randint(-2, 3, shape).float().requires_grad_()
        for shape in ((3, rows, inputs), (outputs, inputs), (outputs,))
    ]
    x, weight, bias = leaves
    ours, plain = rectified(x, weight, bias, slope), leaky_relu(x @ weight.T + bias, slope)
    assert torch.equal(ours, plain)
    assert_close(gradients(ours, leaves), gradients(plain, leaves), atol=1e-7, rtol=1e-4)


def test_rectified_passes_nan_on_and_refuses_other_widths():
    x, weight, bias = torch.ones(2000, 4), torch.ones(3, 4), torch.zeros(3)
    x[5, 0] = torch.nan
    assert rectified(x, weight, bias).isnan().nonzero()[:, 0].tolist() == [5, 5, 5]
    with pytest.raises(RuntimeError):
        rectified(x, weight, torch.zeros(4))


def test_the_gradient_of_a_lookup_equals_plain_indexing(both_forms):
    torch.manual_seed(0)
    table, index = torch.randn(41, 6, requires_grad=True), torch.randint(40, (900, 3))
    assert torch.equal(lookup(table, index), table[index])
    assert_close(gradients(lookup(table, index), table), gradients(table[index], table))


def test_a_penalty_on_the_gradient_can_be_differentiated():
    torch.manual_seed(0)
    table, weight = torch.randn(40, 6, requires_grad=True), torch.randn(4, 6, requires_grad=True)
    index, bias = torch.randint(40, (3000,)), torch.zeros(4)

    def second(output):
        (first,) = gradients(output, table, create_graph=True)
        return torch.autograd.grad(first.square().sum(), [table, weight])

    ours = second(rectified(lookup(table, index), weight, bias))
    assert_close(ours, second((table[index] @ weight.T).relu()), atol=1e-8, rtol=1e-3)


@pytest.mark.parametrize("join", ["product", "sum"])
@pytest.mark.parametrize("sizes", [(6,), (6, 20, 3, 5)])
def test_mlp_scores_equal_the_plain_formula(join, sizes, both_forms):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*pair) for pair in pairwise(sizes)]
    users, items, head = torch.randn(7, 6), torch.randn(1, 301, 6), torch.randn(sizes[-1])
    with torch.no_grad():
        x = users[:, None] * items if join == "product" else (users[:, None] + items).relu()
        for layer in layers:
            x = layer(x).relu()
        assert_close(mlp_scores(users, items, join, layers, head), x @ head)


@pytest.mark.parametrize("join", ["product", "sum"])
@pytest.mark.parametrize("sizes", [(6,), (6, 9, 4), (6, 20, 3, 5)])
@pytest.mark.parametrize("shape", [(2, 1), (3, 301), (901, 5)])
def test_mlp_scores_of_a_batch_have_the_plain_gradients(join, sizes, shape, both_forms):
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise(sizes))
    users, items, head = torch.randn(shape[0], 6), torch.randn(*shape, 6), torch.randn(sizes[-1])
    inputs = [*(one.requires_grad_() for one in (users, items, head)), *layers.parameters()]
    x = users[:, None] * items if join == "product" else (users[:, None] + items).relu()
    for layer in layers:
        x = layer(x).relu()
    weights = torch.randn(shape)
    ours, plain = (
        (scores, *torch.autograd.grad(scores, inputs, weights))
        for scores in (mlp_scores(users, items, join, layers, head), x @ head)
    )
    assert_close(ours, plain, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("rows", [3, 300])
def test_all_dots_equal_a_matrix_product(rows, both_forms):
    torch.manual_seed(0)
    left, right = torch.randn(9, rows).T, torch.randn(9, 101).T
    with torch.no_grad():
        assert_close(all_dots(left, right), left @ right.T)


def test_unit_rows_and_gradient_equal_torchs_normalize():
    torch.manual_seed(0)
    x = torch.randn(20, 5).index_fill_(0, torch.tensor(3), 0).requires_grad_()
    assert_close(unit_rows(x), normalize(x))
    assert_close(gradients(unit_rows(x), x), gradients(normalize(x), x))


def test_products_and_their_gradients_equal_plain_indexing(both_forms):
    torch.manual_seed(0)
    leaves = torch.randn(901, 6, requires_grad=True), torch.randn(41, 6, requires_grad=True)
    index = torch.randint(40, (901, 3))
    ours, plain = products(*leaves, index), leaves[0][:, None] * leaves[1][index]
    assert torch.equal(ours, plain)
    assert_close(gradients(ours, leaves), gradients(plain, leaves), atol=1e-8, rtol=1e-4)
