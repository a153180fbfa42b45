"""Each graph model's output, loss and gradient against a plain dense formula."""

import pytest
import torch
from torch.nn.functional import leaky_relu, normalize, softplus
from torch.testing import assert_close

from tests.builders import CPU, all_scores, fitted, random_corpus, train_set

pytestmark = pytest.mark.usefixtures("both_forms")
M, N, L2 = 30, 20, 0.03
SMALL = {"dim": 6, "epochs": 2, "l2": L2, "negatives": 3}


@pytest.fixture
def data():
    return train_set(random_corpus(M, N))


def adjacency(data):
    r = torch.tensor(data.matrix.toarray())
    a = torch.cat([torch.cat([torch.zeros(M, M), r], 1), torch.cat([r.T, torch.zeros(N, N)], 1)])
    return a / torch.outer(a.sum(1), a.sum(1)).clamp(min=1).sqrt()


def bpr(final, base, batch):
    u, i, j = (
        x.flatten()
        for x in torch.broadcast_tensors(
            batch.users[:, None], M + batch.items[:, :1], M + batch.items[:, 1:]
        )
    )
    margins = (final[u] * (final[j] - final[i])).sum(1)
    return (softplus(margins) + L2 / 2 * sum(base[x].square().sum(1) for x in (u, i, j))).mean()


def assert_matches(model, data, final, extra=lambda batch: 0):
    assert_close(torch.tensor(all_scores(model, data)).float(), (final[:M] @ final[M:].T).detach())
    batch = next(data.sampler(CPU).epoch(40, 3))
    ours, plain = model.eval().loss(batch), bpr(final, model.embedding, batch) + extra(batch)
    assert_close(ours, plain)
    weights = list(model.parameters())
    assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights))


@pytest.mark.parametrize("weights", ["uniform", "learned", "personal", (0.5, 0.1, 0.3, 2.0)])
def test_nacf(data, weights):
    model = fitted("nacf", data, layers=3, layer_weights=weights, **SMALL)
    alpha, extra = torch.full((M + N, 4), 0.25), lambda batch: 0
    if weights == "learned":
        assert model.theta.abs().sum() > 0
        alpha = model.theta.softmax(0).expand(M + N, 4)
    elif weights == "personal":
        alpha = torch.cat([model.theta + model.user_theta, model.theta.expand(N, 4)]).softmax(1)
        extra = lambda batch: L2 / 2 * model.user_theta[batch.users].square().sum(1).mean()  # noqa: E731
    elif weights != "uniform":
        alpha = torch.tensor(weights).expand(M + N, 4)
    a = adjacency(data)
    final = sum(alpha[:, k, None] * (a.matrix_power(k) @ model.embedding) for k in range(4))
    assert_matches(model, data, final, extra)


def test_bprmf_is_nacf_with_no_layers(data):
    model = fitted("bprmf", data, lr=0.1, **SMALL)
    assert_matches(model, data, model.embedding)
    assert (
        all_scores(model, data) == all_scores(fitted("nacf", data, layers=0, lr=0.1, **SMALL), data)
    ).all()


def ngcf_formula(model, a):
    e, outputs = model.embedding, [model.embedding]
    for first, second in zip(model.sums, model.products, strict=True):
        s = a @ e
        e = leaky_relu((s + e) @ first.weight.T + (s * e) @ second.T + first.bias, 0.2)
        outputs.append(e / e.norm(dim=1, keepdim=True))
    return torch.cat(outputs, 1)


def test_ngcf(data):
    model = fitted("ngcf", data, layers=3, message_dropout=0.2, node_dropout=0.2, **SMALL)
    assert_matches(model, data, ngcf_formula(model, adjacency(data)))


def test_ngcf_node_dropout_drops_entries_in_both_passes(data, monkeypatch):
    model = fitted("ngcf", data, layers=2, message_dropout=0, node_dropout=0.5, **SMALL)
    values = model.graph.values * 2 * (torch.rand(len(model.graph.values)) < 0.5)
    monkeypatch.setattr(
        "benchbed_plugins.models.ngcf.dropout", lambda x, rate, on: values if rate else x
    )
    results = (
        model.train().propagate(),
        ngcf_formula(model, model.graph.with_values(values).dense()),
    )
    assert_close(*results)
    assert_close(
        *(torch.autograd.grad(y.sin().sum(), model.embedding) for y in results),
        atol=1e-4,
        rtol=1e-4,
    )


def test_simgcl(data, monkeypatch):
    model = fitted("simgcl", data, layers=2, noise=0.15, contrast_weight=0.4, **SMALL)
    a, noise = adjacency(data), torch.rand(M + N, 6)
    monkeypatch.setattr(torch, "rand_like", lambda like: noise.clone())

    def passed(length):
        e, layers = model.embedding, []
        for _ in range(2):
            e = a @ e
            e = e + length * e.sign() * normalize(noise)
            layers.append(e)
        return sum(layers) / 2

    def contrast(batch):
        total = 0
        for nodes in (batch.users.unique(), M + batch.items[:, 0].unique()):
            view = normalize(passed(0.15)[nodes])
            total = total - (view @ view.T / 0.2).log_softmax(1).diagonal().mean()
        return 0.4 * total

    assert_matches(model, data, passed(0), contrast)
