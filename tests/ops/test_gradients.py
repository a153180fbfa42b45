"""Every op of the api gives the plain formula's value and gradients, to second order, or raises."""

from inspect import getmembers, isclass
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
from scipy.sparse import csr_array
from torch.autograd import forward_ad
from torch.func import functional_call
from torch.nn.functional import leaky_relu, normalize, softplus
from torch.testing import assert_close

from benchbed import api
from benchbed.api import Sparse
from tests.builders import CPU, random_corpus, train_set

DRAWS = torch.Generator().manual_seed(0)


def normal(*shape):
    return torch.randn(shape, generator=DRAWS, dtype=torch.float64)


def below(limit, *shape):
    return torch.randint(limit, shape, generator=DRAWS)


class Layout:
    """Where a matrix's entries lie: given values, it is a `Sparse` or a dense tensor."""

    def __init__(self, rows, columns, density, symmetric=False):
        mask = torch.rand(rows, columns, generator=DRAWS) < density
        mask[1] = mask[:, 1] = False
        self.mask = mask | mask.T if symmetric else mask
        self.ones = Sparse.from_scipy(csr_array(self.mask.numpy()), CPU, symmetric)
        self.sparse, self.values = self.ones.with_values, normal(int(self.mask.sum())).abs() + 0.1

    def dense(self, values):
        return values.new_zeros(self.mask.shape).masked_scatter(self.mask, values)


A, B, GRAPH = Layout(9, 7, 0.5), Layout(7, 8, 0.4), Layout(9, 9, 0.3, symmetric=True)
FULL, THIN = Layout(90, 80, 0.9), Layout(300, 300, 0.002)
# Several ops take a kernel only for a batch as large as this.
ROWS, MANY = torch.tensor([5, 0, 5, 8]), 1100
INDEX, LISTS = below(9, MANY, 2), torch.tensor([[3, -1, 0], [2, 2, 4], [-1, -1, -1]])
HASHES = below(2**62, 300)
DATA = train_set(random_corpus(12, 9))
BATCH = api.Batch(below(12, 20), below(9, 20, 3))
CANDIDATES = below(7, 9, 2)
OTHERS = A.mask[:, None] & (torch.arange(7) != CANDIDATES[..., None])


def plain_mlp(x, *weights):
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        x = (x @ weight.T + bias).relu()
    return x


def through(module, x, *weights):
    return functional_call(module, dict(zip(module.state_dict(), weights, strict=True)), x)


def mlp_case(join, rows):
    def ours(users, items, head, *weights):
        layers = [SimpleNamespace(weight=w, bias=b) for w, b in list(pairwise(weights))[::2]]
        return api.mlp_scores(users, items, join, layers, head)

    def plain(users, items, head, *weights):
        x = users[:, None] * items if join == "product" else (users[:, None] + items).relu()
        return plain_mlp(x, *weights) @ head

    return ours, plain, normal(4, 3), normal(rows, 300, 3), normal(5), normal(5, 3), normal(5)


def product_case(layout, *shape):
    operands = layout.values, normal(*shape)
    return lambda v, x: layout.sparse(v) @ x, lambda v, x: layout.dense(v) @ x, *operands


def compact_case(left, right):
    def ours(v, w):
        product = left.sparse(v).compact_product(right.sparse(w))
        assert isinstance(product, Sparse) == (left is THIN)
        return product.dense() if left is THIN else product

    return ours, lambda v, w: left.dense(v) @ right.dense(w), left.values, right.values


def nearest_case(layout):
    size = len(layout.mask)
    return (
        lambda v: api.nearest(lambda rows: layout.sparse(v)[rows], HASHES[:size], 2)[1],
        lambda v: (layout.dense(v) * (1 - torch.eye(size))).topk(2).values.relu(),
        layout.values,
    )


def seeded(function, *arguments):
    torch.manual_seed(0)
    return function(*arguments)


def projector(vectors):
    return vectors @ vectors.T


def positive_definite(x):
    return x @ x.T + torch.eye(len(x))


def bpr(vectors, embedding):
    model = api.PairwiseModel(api.PairwiseParams(l2=0.3), CPU)
    model.n_users, model.embedding = DATA.n_users, embedding
    return model.bpr(vectors, BATCH)


def plain_bpr(vectors, embedding):
    users, items = BATCH.users[:, None], BATCH.items + DATA.n_users
    scores, squares = (vectors[users] * vectors[items]).sum(2), embedding.square().sum(1)
    penalty = squares[users] + squares[items[:, :1]] + squares[items[:, 1:]]
    return (softplus(scores[:, 1:] - scores[:, :1]) + 0.3 / 2 * penalty).mean()


def penalty(p, q):
    model = api.PointwiseModel(api.PointwiseParams(l2=0.3), CPU)
    model.tables = lambda: ([p], [q])
    return model.penalty(BATCH)


def concat(p, x, q, weight):
    layers = [SimpleNamespace(weight=weight, bias=weight[:, 0])]
    users = [(p, ROWS), x[ROWS.flip(0)]]
    return api.concat_scores(users, (q, INDEX[:4]), layers, weight[:, 1])


def plain_concat(p, x, q, weight):
    users = torch.cat([p[ROWS], x[ROWS.flip(0)]], 1)[:, None].expand(-1, 2, -1)
    return plain_mlp(torch.cat([users, q[INDEX[:4]]], 2), weight, weight[:, 0]) @ weight[:, 1]


def attend(t, table):
    others = api.Others(A.ones, CANDIDATES)
    return others.attend(lambda items, own: t[items[..., None], own[:, None]], table, 0.7, 1)


def plain_attend(t, table):
    a = t[CANDIDATES].exp() * OTHERS
    return a / (a.sum(2, keepdim=True) + ~OTHERS.any(2, keepdim=True)) ** 0.7 @ table


def with_factors(p, q):
    model = api.Model(api.Params(), CPU)
    model.factors = lambda: (p, q)
    return model


# An op, and after a space the path through it: our form, the plain one, and the operands.
CASES = {
    "lookup": (lambda t: api.lookup(t, INDEX), lambda t: t[INDEX], normal(9, 3)),
    "filled_gram": (
        lambda v: api.filled_gram(Sparse.from_lists(torch.arange(3).expand(9, 3), v, 3)),
        lambda v: v.T @ v,
        normal(9, 3),
    ),
    "lookup few": (lambda t: api.lookup(t, ROWS), lambda t: t[ROWS], normal(9)),
    "once_each": (
        lambda t: api.once_each(lambda rows: t[rows].cos(), INDEX),
        lambda t: t[INDEX].cos(),
        normal(9, 3),
    ),
    "once_each_column": (
        lambda t: api.once_each_column(lambda columns: t[:, columns[0]], INDEX.T[:1], 9),
        lambda t: t[:, INDEX[:, 0]],
        normal(3, 9),
    ),
    "concat_scores": (concat, plain_concat, *(normal(9, d) for d in (2, 3, 1)), normal(4, 6)),
    "Others.sum": (
        lambda t: api.Others(A.ones, CANDIDATES).sum(t),
        lambda t: OTHERS.to(t.dtype) @ t,
        normal(7, 3),
    ),
    "Others.attend": (attend, plain_attend, normal(7, 7), normal(7, 3)),
    "project": (
        lambda t, w: api.project(t, INDEX, w),
        lambda t, w: t[INDEX] @ w.T,
        *(normal(9, 3), normal(2, 3)),
    ),
    "dots": (
        lambda v, t: api.dots(v, t, INDEX),
        lambda v, t: (v[:, None] * t[INDEX]).sum(2),
        *(normal(MANY, 3), normal(9, 3)),
    ),
    "dots shared": (
        lambda v, t: api.dots(v, t, ROWS[None]),
        lambda v, t: v @ t[ROWS].T,
        *(normal(5, 3), normal(9, 3)),
    ),
    "products": (
        lambda v, t: api.products(v, t, INDEX),
        lambda v, t: v[:, None] * t[INDEX],
        *(normal(MANY, 3), normal(9, 3)),
    ),
    "rectified": (
        lambda x, w, b: api.rectified(x, w, b, 0.2),
        lambda x, w, b: leaky_relu(x @ w.T + b, 0.2),
        *(normal(MANY, 3), normal(4, 3), normal(4)),
    ),
    "rectified learned": (
        api.rectified,
        lambda x, w, b, slope: torch.prelu(x @ w.T + b, slope),
        *(normal(MANY, 3), normal(4, 3), normal(4), normal(1)),
    ),
    "MLP": (
        lambda *operands: through(api.MLP((3, 4, 2), CPU), *operands),
        plain_mlp,
        *(normal(MANY, 3), normal(4, 3), normal(4), normal(2, 4), normal(2)),
    ),
    "mlp_scores product": mlp_case("product", 4),
    "mlp_scores shared sum": mlp_case("sum", 1),
    "unit_rows": (api.unit_rows, normalize, normal(6, 3)),
    "dropout": (
        lambda x: seeded(api.dropout, x, 0.25, True),
        lambda x: x * (seeded(api.dropout, torch.ones(x.shape), 0.25, True) > 0) / 0.75,
        normal(6, 3),
    ),
    "all_dots": (api.all_dots, lambda a, b: a @ b.T, normal(20, 3), normal(70, 3)),
    "power": (
        lambda x, e: api.power(x.relu(), e),
        lambda x, e: x.abs() ** e * (x > 0),
        *(normal(9), torch.tensor(-0.5).double()),
    ),
    "gram": (lambda v: api.gram(A.sparse(v)), lambda v: projector(A.dense(v).T), A.values),
    "invert_positive_definite": (
        lambda x: api.invert_positive_definite(positive_definite(x)),
        lambda x: positive_definite(x).inverse(),
        normal(5, 5),
    ),
    "right_singular_vectors": (
        lambda v: projector(seeded(api.right_singular_vectors, FULL.sparse(v), 1, 4)),
        lambda v: projector(torch.linalg.eigh(projector(FULL.dense(v).T)).eigenvectors[:, -1:]),
        FULL.values,
    ),
    "conjugate_gradient": (
        lambda x, y: api.conjugate_gradient(lambda z: z @ positive_definite(x), y, y / 2, 3)[0],
        lambda x, y: y @ positive_definite(x).inverse(),
        *(normal(3, 3), normal(4, 3)),
    ),
    "observed_product": (
        lambda p, q: api.observed_product(A.ones, p, q),
        lambda p, q: (A.mask * (p @ q.T)) @ q,
        *(normal(9, 3), normal(7, 3)),
    ),
    "nearest": nearest_case(GRAPH),
    "nearest among entries": nearest_case(THIN),
    "row_batches": (
        lambda v: torch.cat([m.dense() for m in seeded(api.row_batches, A.sparse(v), ROWS, 3)]),
        lambda v: A.dense(v)[ROWS[seeded(torch.randperm, 4)]],
        A.values,
    ),
    "Sparse.__matmul__": product_case(A, 7, 3),
    "Sparse.__matmul__ vector": product_case(A, 7),
    "Sparse.__matmul__ symmetric": product_case(GRAPH, 9, 3),
    "Sparse.__matmul__ in halves and strips": product_case(FULL, 80, 130),
    "Sparse.__matmul__ sparse": (
        lambda v, w: A.sparse(v) @ B.sparse(w),
        lambda v, w: A.dense(v) @ B.dense(w),
        *(A.values, B.values),
    ),
    "Sparse.compact_product": compact_case(THIN, THIN),
    "Sparse.compact_product dense": compact_case(A, B),
    "Sparse.__getitem__": (
        lambda v: A.sparse(v)[ROWS].dense(),
        lambda v: A.dense(v)[ROWS],
        A.values,
    ),
    "Sparse.T": (lambda v: GRAPH.sparse(v).T.dense(), lambda v: GRAPH.dense(v).T, GRAPH.values),
    "Sparse.with_values": (lambda v: A.sparse(v).values, lambda v: v, A.values),
    "Sparse.arrays": (lambda v: A.sparse(v).arrays()[2], lambda v: v, A.values),
    "Sparse.from_arrays": (
        lambda v: Sparse.from_arrays(*A.sparse(v).arrays(), 7).dense(),
        A.dense,
        A.values,
    ),
    "Sparse.dense": (lambda v: A.sparse(v).dense(), A.dense, A.values),
    "Sparse.row_sums": (lambda v: A.sparse(v).row_sums(), lambda v: A.dense(v).sum(1), A.values),
    "Sparse.split": (
        lambda v: list(A.sparse(v).split(4))[1].dense(),
        lambda v: A.dense(v)[4:8],
        A.values,
    ),
    "Sparse.stacked": (
        lambda v, w: A.sparse(v).stacked(B.sparse(w).T).dense(),
        lambda v, w: torch.cat([A.dense(v), B.dense(w).T]),
        *(A.values, B.values),
    ),
    "Sparse.scaled": (
        lambda v, r, c: A.sparse(v).scaled(r, c).dense(),
        lambda v, r, c: r[:, None] * A.dense(v) * c,
        *(A.values, normal(9), normal(7)),
    ),
    "Sparse.from_lists": (
        lambda v: Sparse.from_lists(LISTS, v, 5).dense(),
        lambda v: v.new_zeros(3, 6).scatter_add(1, LISTS + 1, v)[:, 1:],
        normal(3, 3),
    ),
    "in_groups": (lambda x: api.in_groups(x, 3, 2), lambda x: x[:6].view(2, 3, 4), normal(11, 4)),
    "info_nce": (
        lambda a, b: api.info_nce(a, b, torch.tensor([[4, 0, 4, 2]]), 0.3),
        lambda a, b: -(normalize(a[::2]) @ normalize(b[::2]).T / 0.3).log_softmax(1).diag().mean(),
        *(normal(5, 3), normal(5, 3)),
    ),
    "uniformity": (
        lambda x: api.uniformity(normalize(x)[None]),
        lambda x: (
            (normalize(x)[:, None] - normalize(x))[~torch.eye(6, dtype=bool)]
            .square()
            .sum(1)
            .mul(-2)
            .exp()
            .mean()
            .log()
        ),
        normal(6, 3),
    ),
    "PairwiseModel.bpr": (bpr, plain_bpr, normal(21, 3), normal(21, 4)),
    "PairwiseModel.bpr of one table": (
        lambda e: bpr(e, e),
        lambda e: plain_bpr(e, e),
        normal(21, 3),
    ),
    "PointwiseModel.penalty": (
        penalty,
        lambda p, q: 0.15 * (p[BATCH.users, None].square() + q[BATCH.items].square()).sum(2).mean(),
        *(normal(12, 3), normal(9, 3)),
    ),
    "Model.score": (
        lambda p, q: with_factors(p, q).score(ROWS),
        lambda p, q: p[ROWS] @ q.T,
        *(normal(12, 3), normal(9, 3)),
    ),
    "Model.score_candidates": (
        lambda p, q: with_factors(p, q).score_candidates(BATCH.users, BATCH.items),
        lambda p, q: (p[BATCH.users, None] * q[BATCH.items]).sum(2),
        *(normal(12, 3), normal(9, 3)),
    ),
}
REFUSALS = {
    "nonnegative_elastic_net": lambda x: api.nonnegative_elastic_net(x * torch.eye(3), 0, 1, 1, 0),
    "refit_factors": lambda x: api.refit_factors(
        A.ones, x * torch.ones(9, 2), torch.ones(7, 2), torch.ones(9), 0.1, 1
    ),
    "dropout rate": lambda x: api.dropout(torch.ones(3), x / 2, True),
}
# These take or give no real numbers that could be learned, or are made of torch's own layers.
WITHOUT_OPERANDS = {
    *("Batch", "EpochParams", "GradientParams", "blocks", "dense", "draw_below", "table"),
    *("distinct", "Others.sizes", "Others.users", "Transformer"),
    *("inverse_memory", "nearest_by_attributes", "require_memory", "top_k", "train"),
    *(f"Sparse.{name}" for name in ("columns", "degrees", "device", "from_scipy", "rows")),
    *("Sparse.shape", "Sparse.symmetric"),
}


def test_every_op_of_the_api_is_listed():
    ops = {n: op for n, op in getmembers(api) if ".ops." in getattr(op, "__module__", "")}
    members = {
        f"{name}.{member}"
        for name, op in ops.items()
        if isclass(op) and name not in {*CASES, *WITHOUT_OPERANDS}
        for member in vars(op)
        if not member.startswith("_") or member.endswith(("mul__", "add__", "sub__", "item__"))
    }
    listed = {case.split()[0] for case in (*CASES, *REFUSALS, *WITHOUT_OPERANDS)}
    assert members | ops.keys() <= listed | {member.split(".")[0] for member in members}


def derivatives(function, operands, learned):
    """The value, a loss's gradient by both kinds of backward pass, and a Hessian-vector product."""
    leaves = [x.clone().requires_grad_(i in learned) for i, x in enumerate(operands)]
    free, value = [leaves[i] for i in learned], function(*leaves)
    loss = (value + 0.3).sin().sum()
    once = torch.autograd.grad(loss, free, retain_graph=True)
    first = torch.autograd.grad(loss, free, create_graph=True)
    along = sum((g.flatten() * torch.arange(g.numel()).cos()).sum() for g in first)
    return value, *once, *first, *torch.autograd.grad(along, free)


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("name", CASES)
def test_the_value_and_gradients_are_the_plain_formulas(name):
    ours, plain, *operands = CASES[name]
    everything = range(len(operands))
    for learned in {tuple(everything), *((i,) for i in everything)}:
        found = derivatives(ours, [x.float() for x in operands], learned)
        for got, expected in zip(found, derivatives(plain, operands, learned), strict=True):
            assert_close(got.double(), expected, rtol=0, atol=1e-3 * expected.abs().max().item())


@pytest.mark.parametrize("name", CASES)
def test_forward_mode_is_exact_or_raises(name):
    ours, plain, *operands = CASES[name]
    for mode in (torch.enable_grad, torch.no_grad):
        with mode(), forward_ad.dual_level():
            duals = [forward_ad.make_dual(x.float(), x.float().cos()) for x in operands]
            try:
                found = forward_ad.unpack_dual(ours(*duals)).tangent
            except NotImplementedError:
                continue
            expected = forward_ad.unpack_dual(plain(*duals)).tangent
        assert_close(found, expected, rtol=0, atol=1e-3 * expected.abs().max().item())


@pytest.mark.parametrize("name", REFUSALS)
def test_an_op_with_no_gradient_refuses_what_is_learned(name):
    with pytest.raises(ValueError, match=r"no gradient|plain number"):
        REFUSALS[name](torch.ones((), requires_grad=True))


def test_edge_weights_train_as_they_do_in_a_dense_graph(both_forms):
    graph, x = DATA.graph(CPU), normal(21, 3).float()
    ours, plain = (graph.values.clone().requires_grad_() for _ in range(2))
    # Made once, so that a copy of its values that outlived a step would show.
    learned, mask = graph.with_values(ours), graph.dense() != 0
    products = {
        ours: lambda y: learned @ y,
        plain: lambda y: torch.zeros(21, 21).masked_scatter(mask, plain) @ y,
    }
    for weights, times in products.items():
        loss = lambda _, times=times: (times(times(x)) - x).square().mean()  # noqa: E731
        list(api.train([weights], lambda: range(5), loss, 5, api.GradientParams(lr=0.05, epochs=2)))
    assert (ours - graph.values).abs().min() > 0
    assert_close(ours, plain)
