"""The neural models' scores against their formulas, written out for one pair at a time."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from torch.testing import assert_close

import benchbed
from benchbed.api import Dataset, PointwiseModel, PointwiseParams, Tables, TrainSet
from tests.builders import CPU, all_scores, fitted, random_corpus, train_set

SMALL = {"dim": 4, "epochs": 2, "lr": 0.03, "batch_size": 100}


@pytest.fixture
def data():
    return train_set(random_corpus(12, 10, 0.4))


def assert_formula(model, data, formula):
    with torch.no_grad():
        expected = np.array([[formula(u, i).item() for i in range(10)] for u in range(12)])
    assert np.ptp(expected) > 0.01
    assert_allclose(all_scores(model, data), expected, atol=2e-5)


def test_dlfr(data):
    m = fitted("dlfr", data, initial_bias=0.1, l2=0, **SMALL)
    assert_formula(m, data, lambda u, i: m.output(m.fuse_latent(m.latent(m.p[u] * m.q[i])).relu()))


@pytest.mark.parametrize(("mix", "join"), [("concat", "product"), ("mean", "concat")])
def test_ucc_occf(data, mix, join):
    m = fitted("ucc-occf", data, neighbors=50, mix=mix, join=join, l2=1e-5, **SMALL)
    assert m.circle.shape == (12, 12) and m.circle[:, 0].tolist() == list(range(12))

    def formula(u, i):
        circle = m.members[m.circle[u]]
        mixed = m.mixer(circle.flatten() if mix == "concat" else circle.mean(0))
        genres = torch.tensor(data.categories.toarray()[i]) @ m.genres
        z_n = m.common(mixed * genres if join == "product" else torch.cat([mixed, genres]))
        fusion = torch.cat([m.fuse_latent.weight, m.fuse_common], 1)
        both = torch.cat([m.latent(m.p[u] * m.q[i]), z_n])
        return m.output((fusion @ both + m.fuse_latent.bias).relu())

    assert_formula(m, data, formula)


@pytest.mark.parametrize("pretrain", [0, 2])
def test_neumf(data, pretrain):
    m = fitted("neumf", data, pretrain=pretrain, **SMALL)

    def formula(u, i):
        deep = m.rest(m.first(torch.cat([m.p_mlp[u], m.q_mlp[i]])).relu())
        return m.output(torch.cat([m.p[u] * m.q[i], deep]))

    assert_formula(m, data, formula)


def test_the_pointwise_penalty_is_a_mean_over_samples(data):
    m = fitted("neumf", data, l2=0.1, **SMALL)
    batch = next(data.sampler(CPU).epoch(9, 4))
    rows = [table[batch.users, None] for table in (m.p, m.p_mlp)] + [
        table[batch.items] for table in (m.q, m.q_mlp)
    ]
    assert_close(m.penalty(batch), 0.05 * sum(row.square().sum(2) for row in rows).mean())


@pytest.mark.parametrize("power", [0, 1])
def test_the_way_of_drawing_negatives_leaves_the_best_scores_as_they_are(power):
    """With one item for each user, the best logit of an item is known in closed form."""

    class Biases(PointwiseModel[PointwiseParams]):
        def build(self, data):
            super().build(data)
            self.bias = torch.nn.Parameter(torch.zeros(data.n_items))

        def logits(self, users, items):
            return self.bias[items].expand(len(users), -1)

    degrees = np.repeat([80, 20, 5], 20)
    matrix = csr_array(np.eye(60, dtype=np.float32).repeat(degrees, 0))
    data = TrainSet(matrix, random_corpus(*matrix.shape).catalogue)
    settings = {"lr": 0.1, "weight_decay": 0, "batch_size": 2500, "epochs": 40}
    model = fitted(Biases, data, negative_power=power, **settings)
    best = np.log(degrees / degrees.mean() / 4)
    found = model.bias.detach().numpy()
    assert_allclose(found.reshape(3, 20).mean(1), best[::20], atol=0.08)


def test_widedeep_and_its_wide_part_orders_items_by_user(data):
    m = fitted("widedeep", data, item_crosses=True, **SMALL)
    assert m.features.shape == (12, 3)

    def formula(u, i):
        genres = data.categories[[i]].indices.tolist()
        wide = m.bias[i] + sum(m.by_genre[f, g] for f in m.features[u] for g in genres)
        wide = wide + m.by_item.view(-1, 10)[m.values[u], i].sum()
        joined = torch.cat(
            [m.p[u], *m.value_table[m.values[u]], m.q[i], m.genre_table[genres].sum(0)]
        )
        return wide + m.output(m.rest(m.first(joined).relu()))

    assert_formula(m, data, formula)
    plain = fitted("widedeep", data, **SMALL)
    orders = plain.wide(torch.arange(12), torch.arange(10)[None]).argsort(1)
    assert len(orders.unique(dim=0)) > 1


def deepicf_formula(m, data):
    def formula(u, i):
        history = [j for j in data.matrix[[u]].indices.tolist() if j != i]
        products = m.p[history] * m.q[i]
        if not history:
            v = torch.zeros(4)
        elif m.params.attention:
            t = (m.attend(products).relu() @ m.h).exp()
            v = t @ products / t.sum() ** 0.7
        else:
            v = products.sum(0) / len(history) ** 0.4
        return m.output(m.mlp(v)) + m.bias[i]

    return formula


@pytest.mark.parametrize("attention", [False, True])
def test_deepicf_scores_and_trains_without_the_target_in_its_history(data, attention):
    m = fitted(
        "deepicf", data, attention=attention, alpha=0.4, beta=0.7, pretrain=2, l2=1e-6, **SMALL
    )
    formula = deepicf_formula(m, data)
    assert_formula(m, data, formula)
    m.params = m.params.model_copy(update={"history_sample": 50_000})
    batch = next(data.sampler(CPU).epoch(8, 2))
    expected = [
        [formula(u, i).item() for i in row]
        for u, row in zip(batch.users.tolist(), batch.items.tolist(), strict=True)
    ]
    assert_allclose(
        m.train().logits(batch.users, batch.items).detach(),
        expected,
        atol=5e-3 if attention else 2e-5,
    )


def test_multvae(data, monkeypatch):
    m = fitted("multvae", data, dim=3, hidden=7, epochs=3)
    r = torch.tensor(data.matrix.toarray())
    hidden = (torch.nn.functional.normalize(r) @ m.input + m.input_bias).tanh()
    mean, log_variance = m.encoder(hidden).chunk(2, 1)
    assert_formula(m, data, lambda u, i: m.output(m.decoder(mean[u]).tanh())[i])
    monkeypatch.setattr(torch, "randn_like", torch.ones_like)
    code = torch.distributions.Normal(mean, (log_variance / 2).exp())
    kl = torch.distributions.kl_divergence(code, torch.distributions.Normal(0, 1)).sum(1)
    likelihood = (m.output(m.decoder(mean + code.scale).tanh()).softmax(1).log() * r).sum(1)
    assert_close(m.eval().loss(data.sparse(CPU), 0.2), (0.2 * kl - likelihood).mean())


def light_users(shuffled):
    """Users with three items each, mostly from the genre that their attributes favour."""

    class LightUsers(Dataset):
        def load(self):
            rng = np.random.default_rng(0)
            group = rng.integers(12, size=1500)
            genre = np.where(
                rng.random((1500, 3)) < 0.6, group[:, None], rng.integers(12, size=(1500, 3))
            )
            items = genre * 15 + np.array([rng.choice(15, 3, replace=False) for _ in group])
            told = rng.permutation(group) if shuffled else group
            return Tables(
                pd.DataFrame({"user": np.arange(1500).repeat(3), "item": items.ravel()}),
                pd.DataFrame({"user": range(1500), "gender": told % 2, "age": told // 2}),
                pd.DataFrame(
                    {"item": range(180), "categories": [[f"g{i // 15}"] for i in range(180)]}
                ),
            )

    return LightUsers


def test_the_neighbour_branch_gains_only_from_real_attributes():
    def hit_rates(models, shuffled):
        records = benchbed.run(models, light_users(shuffled), protocol="loo99", progress=False)
        return [record.test["hr@10"] for record in records]

    (ucc, dlfr), (shuffled,) = hit_rates("ucc-occf,dlfr", False), hit_rates("ucc-occf", True)
    assert ucc > dlfr + 0.3
    assert shuffled < dlfr + 0.05
