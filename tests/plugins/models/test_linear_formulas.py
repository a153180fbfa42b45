"""The models with no neural layers, against plain float64 formulas."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet

from benchbed.api import (
    Sparse,
    TrainSet,
    Unfit,
    hash_pairs,
    nonnegative_elastic_net,
    refit_factors,
    salt,
)
from benchbed.errors import TooLarge
from tests.builders import CPU, all_scores, fitted, random_corpus, train_set

pytestmark = pytest.mark.usefixtures("both_forms")


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr("benchbed.ops.device._CPU_BLOCK_CELLS", 400)
    return train_set(random_corpus(60, 40, 0.3))


@pytest.fixture
def r(data):
    return data.matrix.toarray().astype(float)


def power(degrees, exponent):
    return np.where(degrees > 0, degrees.clip(min=1) ** exponent, 0)


def best_in_rows(weights, k, hashes):
    weights = weights * (1 - np.eye(len(weights)))
    ties = hash_pairs(hashes[:, None], hashes, salt("neighbour ties"))
    np.put_along_axis(weights, np.lexsort((ties, weights.round(12)))[:, :-k], 0, 1)
    return weights


def test_pop(data, r):
    assert (all_scores(fitted("pop", data), data) == r.sum(0)).all()


SHAPES = pytest.mark.parametrize("shape", [(90, 70), (20, 70)], ids=["tall", "wide"])


def shaped(shape):
    data = train_set(random_corpus(*shape, 0.2))
    return data, data.matrix.toarray().astype(float)


@SHAPES
@pytest.mark.parametrize(
    ("name", "zeros"), [("ease", ()), ("dan", ("alpha", "beta", "dropout", "xi"))]
)
def test_ease_and_dan_with_zeros(shape, name, zeros):
    data, r = shaped(shape)
    p = np.linalg.inv(r.T @ r + 7 * np.eye(70))
    model = fitted(name, data, l2=7, **dict.fromkeys(zeros, 0))
    assert model.weights.shape == (70, min(shape))
    assert_allclose(all_scores(model, data), r @ (np.eye(70) - p / np.diag(p)), atol=1e-5)


@SHAPES
def test_dan(shape):
    data, r = shaped(shape)
    d = r.sum(0)
    penalties = 3 + d * 0.4 / 0.6
    q = np.linalg.inv(r.T * power(r.sum(1), -0.3) @ r + np.diag(penalties))
    # The bound then binds for half of the items.
    xi = np.median(1 - np.diag(q) * penalties)
    mu = np.maximum(0, (1 - xi) / np.diag(q) - penalties)
    w = power(d, 0.2)[:, None] * (np.eye(70) - q * (penalties + mu)) * power(d, -0.2)
    model = fitted("dan", data, l2=3, alpha=0.2, beta=0.3, dropout=0.4, xi=xi)
    assert_allclose(all_scores(model, data), r @ (w * (1 - np.eye(70))), atol=1e-5)


@pytest.mark.parametrize(
    ("users", "message"),
    [(2_000_000, r"2,000,000 items squared needs 16,041.0 GB"), (500_000, "500,000 users")],
)
def test_ease_is_refused_before_it_allocates(data, users, message):
    large = TrainSet(csr_array((users, 2_000_000), dtype=np.float32), data.catalogue)
    with pytest.raises(TooLarge, match=message):
        fitted("ease", large)


@SHAPES
@pytest.mark.parametrize(("order", "terms"), [(8, 1 << 28), (8, 0), (5, 1 << 28), (1, 0)])
def test_chebycf(shape, order, terms, monkeypatch):
    monkeypatch.setattr("benchbed_plugins.models.chebycf._LARGEST_TERMS", terms)
    data, r = shaped(shape)
    d = r.sum(0)
    tilde = power(r.sum(1), -0.5)[:, None] * r * power(d, -0.5)
    spectrum, v = np.linalg.eigh(tilde.T @ tilde)
    nodes = np.cos(np.pi * (np.arange(order + 1) + 0.5) / (order + 1))
    polynomial = np.polyfit(nodes, 0.5 - 0.5 * np.sign(nodes) * np.abs(nodes) ** 2.5, order)
    gains = np.polyval(polynomial, 1 - 2 * spectrum) + 0.3 * (np.arange(70) >= 65)
    expected = (r * power(d, -0.4)) @ (v * gains) @ v.T * power(d, 0.4)
    model = fitted("chebycf", data, order=order, phi=2.5, dim=5, alpha=0.3, beta=0.4)
    assert_allclose(all_scores(model, data), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["itemknn", "userknn"])
@pytest.mark.parametrize(
    ("similarity", "weighting"),
    [("cosine", "none"), ("cosine", "tfidf"), ("cosine", "bm25"), ("jaccard", "none")],
)
def test_knn(data, r, name, similarity, weighting):
    x, hashes = (
        (r.T, data.catalogue.item_hashes) if name == "itemknn" else (r, data.catalogue.user_hashes)
    )
    d, idf = x.sum(1), np.log(len(x) / (1 + x.sum(0)))
    if weighting != "none":
        x = x * idf
    if weighting == "bm25":
        x = x * 2.2 / (1 + 1.2 * (0.25 + 0.75 * d / d.mean()))[:, None]
    c, norms = x @ x.T, np.linalg.norm(x, axis=1)
    w = c / ((np.outer(norms, norms) if similarity == "cosine" else d[:, None] + d - c) + 2)
    w = best_in_rows(w, 6, hashes)
    model = fitted(name, data, similarity, neighbors=6, shrink=2, weighting=weighting)
    assert_allclose(all_scores(model, data), r @ w.T if name == "itemknn" else w @ r, atol=1e-5)


def test_jaccard_takes_no_weighting(data):
    with pytest.raises(Unfit, match="needs --similarity cosine"):
        fitted("itemknn", data, "jaccard", weighting="bm25")


@pytest.mark.parametrize("normalize", [True, False])
def test_rp3beta(data, r, normalize):
    to_users, to_items = r.T * power(r.sum(0), -1)[:, None], r * power(r.sum(1), -1)[:, None]
    w = best_in_rows(
        to_users**0.8 @ to_items**0.8 * power(r.sum(0), -0.4), 6, data.catalogue.item_hashes
    )
    if normalize:
        w /= w.sum(1, keepdims=True).clip(min=1e-30)
    w = best_in_rows(w.T, 6, data.catalogue.item_hashes).T
    model = fitted("rp3beta", data, alpha=0.8, beta=0.4, neighbors=6, normalize=normalize)
    assert_allclose(all_scores(model, data), r @ w, atol=1e-5)


def test_puresvd(data, r):
    v = np.linalg.svd(r)[2][:5].T
    assert_allclose(all_scores(fitted("puresvd", data, dim=5), data), r @ v @ v.T, atol=1e-4)


def test_gfcf(data, r):
    d = r.sum(0)
    tilde = power(r.sum(1), -0.5)[:, None] * r * power(d, -0.5)
    v = np.linalg.svd(tilde)[2][:5].T
    expected = r @ (tilde.T @ tilde + 0.3 * power(d, -0.5)[:, None] * (v @ v.T) * power(d, 0.5))
    assert_allclose(all_scores(fitted("gfcf", data, dim=5, gamma=0.3), data), expected, atol=1e-4)


def test_slim_equals_scikit_learns_elastic_net(data, r):
    w = np.zeros((40, 40))
    for j in range(39):
        solver = ElasticNet(0.05, l1_ratio=0.4, positive=True, fit_intercept=False, tol=1e-10)
        w[j] = solver.fit(r * (np.arange(40) != j), r[:, j]).coef_
    model = fitted("slim", data, alpha=0.05, l1_ratio=0.4, neighbors=4, tolerance=1e-7, sweeps=200)
    assert_allclose(
        all_scores(model, data), r @ best_in_rows(w, 4, data.catalogue.item_hashes).T, atol=1e-4
    )


def test_slims_solver_gives_the_same_weights_on_a_sparse_gram_matrix():
    r = train_set(random_corpus(20, 60, 0.05)).matrix
    together = Sparse.from_scipy(r.T @ r, CPU)
    sparse, dense = (
        nonnegative_elastic_net(form, 0.1, 1, 30, 1e-6) for form in (together, together.dense())
    )
    assert 0 < dense.count_nonzero() < len(together.values) < 60**2 / 2
    assert_allclose(sparse.dense(), dense, atol=1e-6)


@pytest.mark.parametrize("accelerate", [False, True])
def test_ials_solves_its_systems_and_reports_its_objective(data, r, accelerate):
    settings = {"dim": 4, "l2": 0.02, "unobserved_weight": 0.2, "accelerate": accelerate}
    model = fitted("ials", data, cg_steps=6, epochs=150 if accelerate else 5, **settings)
    p, q = model.users.double().numpy(), model.items.double().numpy()
    of_users, of_items = 0.02 * (r.sum(1) + 0.2 * 40), 0.02 * (r.sum(0) + 0.2 * 60)
    for item, column in enumerate(r.T):
        own = p[column > 0]
        exact = np.linalg.solve(
            own.T @ own + 0.2 * p.T @ p + of_items[item] * np.eye(4), own.sum(0)
        )
        assert_allclose(q[item], exact, atol=1e-4)
    s = p @ q.T
    objective = (
        (r * (s - 1) ** 2).sum()
        + 0.2 * (s**2).sum()
        + of_users @ (p**2).sum(1)
        + of_items @ (q**2).sum(1)
    )
    assert model.losses[-1] == pytest.approx(objective / r.sum(), rel=1e-4)
    assert model.losses[:5] == sorted(model.losses[:5], reverse=True)


@pytest.mark.parametrize("precondition", [False, True])
def test_one_step_of_refit_factors_is_a_line_search_that_overshoots(data, r, precondition):
    rng = np.random.default_rng(0)
    p, penalties = rng.normal(size=(60, 3)), rng.uniform(1, 2, 60)
    q = np.linalg.qr(rng.normal(size=(40, 3)))[0] * [1, 3, 9]
    tensors = map(torch.tensor, (p, q, penalties))
    own, other, objective = refit_factors(data.sparse(CPU), *tensors, 0.2, 1, 1.4, precondition)
    for user, row in enumerate(r):
        shared = 0.2 * q.T @ q + penalties[user] * np.eye(3)
        system, guess = (
            q.T * row @ q + shared,
            np.diag(shared) + row.sum() * r.sum(0) @ q**2 / r.sum(),
        )
        residual = row @ q - system @ p[user]
        direction = residual / guess if precondition else residual
        p[user] += 1.4 * direction * (direction @ residual) / (direction @ system @ direction)
    s = p @ q.T
    assert_allclose(own @ other.T, s, atol=1e-8)
    expected = (r * (s - 1) ** 2).sum() + 0.2 * (s**2).sum() + penalties @ (p**2).sum(1)
    assert objective.item() == pytest.approx(expected)
