"""Each graph model's output, loss and gradient against a plain dense formula."""

import pytest
import torch
from torch.nn.functional import leaky_relu, normalize, softplus
from torch.testing import assert_close

from benchbed.api import Batch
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


def assert_loss(model, batch, plain):
    ours = model.loss(batch)
    assert_close(ours, plain)
    weights = list(model.parameters())
    assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights))


def positives_penalty(model, batch):
    rows = model.embedding[batch.users], model.embedding[M + batch.items[:, 0]]
    return L2 / 2 * sum(side.square().sum(1) for side in rows).mean()


def smoothed(model, data, layers):
    a = adjacency(data)
    return sum(a.matrix_power(k) @ model.embedding for k in range(layers + 1)) / (layers + 1)


def test_xsimgcl(data, monkeypatch):
    own = {"noise": 0.15, "contrast_weight": 0.4, "temperature": 0.3, "contrast_layer": 2}
    model = fitted("xsimgcl", data, layers=3, contrast_batch=12, contrast_groups=2, **own, **SMALL)
    a, noise = adjacency(data), torch.rand(M + N, 6)
    clean = sum(a.matrix_power(k) @ model.embedding for k in (1, 2, 3)).detach() / 3
    assert_close(torch.tensor(all_scores(model, data)).float(), clean[:M] @ clean[M:].T)

    monkeypatch.setattr(torch, "rand_like", lambda like: noise.clone())
    e, layers = model.embedding, []
    for _ in range(3):
        e = a @ e
        e = e + 0.15 * e.sign() * normalize(noise)
        layers.append(e)
    final, batch = sum(layers) / 3, next(data.sampler(CPU).epoch(40, 3))
    plain = bpr(final, model.embedding, batch)
    for side in (batch.users, M + batch.items[:, 0]):
        for nodes in (side[:12].unique(), side[12:24].unique()):
            cosines = normalize(final[nodes]) @ normalize(layers[1][nodes]).T
            plain = plain - 0.4 * (cosines / 0.3).log_softmax(1).diagonal().mean() / 2
    assert_loss(model, batch, plain)


@pytest.mark.parametrize(("layers", "group_size"), [(0, 256), (2, 12)])
def test_directau(data, layers, group_size):
    own = {"layers": layers, "group_size": group_size, "gamma": 0.7}
    model = fitted("directau", data, dim=6, epochs=2, l2=L2, **own)
    final, batch = smoothed(model, data, layers), next(data.sampler(CPU).epoch(36, 0))
    assert_close(torch.tensor(all_scores(model, data)).float(), (final[:M] @ final[M:].T).detach())
    users, items = normalize(final[batch.users]), normalize(final[M + batch.items[:, 0]])

    def spread(side):
        groups = side.split(group_size)
        return sum(torch.pdist(g).square().mul(-2).exp().mean().log() for g in groups) / len(groups)

    plain = (users - items).square().sum(1).mean() + 0.7 * (spread(users) + spread(items)) / 2
    assert_loss(model, batch, plain + positives_penalty(model, batch))


@pytest.mark.parametrize(("name", "layers"), [("bprmf", 0), ("nacf", 2)])
@pytest.mark.parametrize("pairs", [40, 1025])
def test_softmax(data, monkeypatch, name, layers, pairs):
    own = {"layers": layers} if layers else {}
    model = fitted(name, data, loss="softmax", temperature=0.2, **own, **SMALL)
    final = normalize(smoothed(model, data, layers))
    assert_close(torch.tensor(all_scores(model, data)).float(), (final[:M] @ final[M:].T).detach())

    batch, groups = (
        Batch(torch.randint(M, (pairs,)), torch.randint(N, (pairs, 1))),
        -(-pairs // 512),
    )
    drawn = torch.randint(N, (groups, 3))
    monkeypatch.setattr(torch, "randint", lambda *args, **kwargs: drawn)
    shared = drawn[torch.arange(pairs) // -(-pairs // groups)]
    candidates = final[M + torch.cat([batch.items, shared], 1)]
    logits = (final[batch.users, None] * candidates).sum(2) / 0.2
    assert_loss(model, batch, positives_penalty(model, batch) - logits.log_softmax(1)[:, 0].mean())
