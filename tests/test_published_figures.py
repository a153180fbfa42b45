"""The whole chain on real data, against figures measured elsewhere. docs/figures.md has sources."""

import pytest

import benchbed
from benchbed_plugins.models.pctm import PCTM

pytestmark = pytest.mark.usefixtures("real_data")
slow = pytest.mark.slow


def figures(model, dataset, protocol="full", **settings):
    (record,) = benchbed.run(model, dataset, protocol=protocol, settings=settings, progress=False)
    return record.test


@pytest.mark.parametrize(
    ("model", "settings", "published", "margin"),
    [
        ("pop", {}, (0.4533, 0.2542), 0.001),
        ("ease", {"l2": 1320}, (0.7192, 0.4494), 0.001),
        (
            "itemknn",
            {"neighbors": 111, "shrink": 298, "weighting": "bm25"},
            (0.6694, 0.3979),
            0.006,
        ),
        (
            "rp3beta",
            {"alpha": 1.0807, "beta": 0.7029, "neighbors": 546, "normalize": True},
            (0.6758, 0.4011),
            0.006,
        ),
        ("puresvd", {"dim": 52}, (0.6937, 0.4303), 0.006),
        ("ials", {"dim": 192, "l2": 0.007, "unobserved_weight": 0.3}, (0.730, 0.453), 0.006),
    ],
)
def test_published_settings_on_the_ncf_split(model, settings, published, margin):
    found = figures(model, "ml1m-ncf", "loo99", **settings)
    assert (found["hr@10"], found["ndcg@10"]) == pytest.approx(published, abs=margin)


@pytest.mark.parametrize(
    ("model", "least"),
    [
        ("ials", 0.71),
        ("slim", 0.70),
        pytest.param("nacf", 0.71, marks=slow),
        *(
            pytest.param(name, 0.70, marks=slow)
            for name in ("neumf", "dlfr", "ucc-occf", "multvae")
        ),
        *(pytest.param(name, 0.68, marks=slow) for name in ("deepicf", "widedeep", "ngcf")),
    ],
)
def test_defaults_on_the_ncf_split(model, least):
    assert figures(model, "ml1m-ncf", "loo99")["hr@10"] >= least


def test_nacf_on_ml100k():
    assert figures("nacf", "ml100k")["recall@20"] >= 0.34


def test_nacf_on_ml1m():
    found = figures("nacf", "ml1m")
    assert found["recall@20"] >= 0.260
    assert found["ndcg@20"] >= 0.390


@slow
def test_gfcf_on_gowalla():
    assert figures("gfcf", "gowalla", dim=256, gamma=0.3)["recall@20"] == pytest.approx(
        0.1849, abs=0.003
    )


@slow
@pytest.mark.parametrize(
    ("model", "settings", "published"),
    [("markov", {}, 0.1240), ("pctm", PCTM.presets["paper"], 0.1815)],
)
def test_next_item_models_on_ml1m_in_the_files_order(model, settings, published):
    found = figures(model, "ml1m", "loo", **settings, **{"data.ties": "file"})
    assert found["ndcg@10"] == pytest.approx(published, abs=0.003)
