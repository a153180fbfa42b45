import pytest
from pydantic import create_model

from benchbed import registry
from benchbed.experiment.recipe import Combination, make_recipe
from tests.builders import random_corpus, train_set


@pytest.mark.parametrize("name", ["bprmf", "nacf", "dlfr", "ucc-occf", "ials", "multvae"])
def test_a_subclass_keeps_each_default_that_it_declares(name):
    base = registry.resolve("model", name).cls
    data = train_set(random_corpus(2000, 2000, 0.001))
    sized = base.defaults(data)
    assert sized
    for setting in sized:
        own = create_model("Own", __base__=base.settings_type, **{setting: (object, "own")})
        subclass = type("Subclass", (base,), {})
        subclass.settings_type = own
        assert setting not in subclass.defaults(data)


@pytest.mark.parametrize(
    ("similarity", "density", "weighting"),
    [("cosine", 0.05, "bm25"), ("cosine", 0.005, "none"), ("jaccard", 0.05, "none")],
)
def test_itemknn_weights_by_bm25_where_it_can_and_the_data_is_dense(similarity, density, weighting):
    pair = Combination(*map(registry.resolve, ("model", "similarity"), ("itemknn", similarity)))
    data = train_set(random_corpus(1000, 1000, density))
    assert make_recipe(pair, data, {}, {}).params["weighting"] == weighting
    assert make_recipe(pair, data, {"weighting": "none"}, {}).params["weighting"] == "none"
