from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydantic import create_model
from scipy.sparse import csr_array

from benchbed import registry
from benchbed.api import Model, Params, TrainSet, by_evidence, setting
from benchbed.experiment.plan import resolve_all
from benchbed.experiment.recipe import Recipe, combine
from tests.builders import random_corpus, train_set


@pytest.mark.parametrize("name", ["bprmf", "nacf", "dlfr", "ucc-occf", "neumf"])
def test_a_subclass_keeps_each_default_that_it_declares(name):
    base = registry.resolve("model", name).cls
    data = train_set(random_corpus(2000, 2000, 0.001))
    sized = base.defaults(data)
    assert sized
    for key in sized:
        own = create_model("Own", __base__=base.settings_type, **{key: (object, "own")})
        subclass = type("Subclass", (base,), {})
        subclass.settings_type = own
        assert key not in subclass.defaults(data)


def recipe_of(model, similarity=None):
    return combine(resolve_all("model", model), resolve_all("similarity", similarity))[0]


@pytest.mark.parametrize("model", ["itemknn", "userknn"])
@pytest.mark.parametrize(("similarity", "weighting"), [("cosine", "tfidf"), ("jaccard", "none")])
def test_neighbours_are_weighted_where_the_similarity_can(model, similarity, weighting):
    recipe, data = recipe_of(model, similarity), train_set(random_corpus())
    assert recipe.settle(data).params["weighting"] == weighting
    assert recipe.settle(data, {"weighting": "none"}).params["weighting"] == "none"


def of_matrix(matrix):
    hashes = np.random.default_rng(0).integers(-(2**63), 2**63, matrix.shape[1])
    return TrainSet(matrix, replace(random_corpus().catalogue, item_hashes=hashes))


def full(users, items):
    return of_matrix(csr_array(np.ones((users, items), np.float32)))


@pytest.mark.parametrize(
    ("users", "expected"), [(2, (0, 800)), (25, (0, 800)), (200, (0.3, 400)), (5000, (0.6, 200))]
)
def test_a_default_moves_with_the_evidence_between_its_ends(users, expected):
    data = full(users, 10)
    assert (by_evidence(0.0, 0.6)(data), by_evidence(800, 200, log=True)(data)) == expected


@cache
def extreme_data():
    rng = np.random.default_rng(0)
    users = np.arange(300_000)
    spread = [(users, rng.permutation(users)), (users, users % 3), (users % 3, users)]
    spread.append((users // 2, np.where(users % 2, 0, users + 1)))
    matrices = (csr_array((np.ones(len(users), np.float32), pairs)) for pairs in spread)
    return [full(1, 1), full(2, 3), full(900, 700), *map(of_matrix, matrices)]


@pytest.mark.parametrize(
    "model",
    [
        "ease",
        "dan",
        "slim",
        "ials",
        "puresvd",
        "gfcf",
        "chebycf",
        "rp3beta",
        "itemknn",
        "userknn",
        "pctm",
        "recent",
        "nacf",
        "bprmf",
        "ngcf",
        "simgcl",
        "xsimgcl",
        "directau",
        "dlfr",
        "ucc-occf",
        "neumf",
        "deepicf",
        "widedeep",
        "multvae",
        "sasrec",
    ],
)
def test_each_range_holds_its_default_on_data_of_any_shape(model):
    recipe = recipe_of(model)
    for data in extreme_data():
        params = dict(recipe.model.cls.settings_type(**recipe.settle(data).params))
        space = recipe.model.cls.search_space(data, recipe.similarity and recipe.similarity.cls)
        assert {name: params[name] for name in space if params[name] not in space[name]} == {}


def test_a_mixin_may_annotate_with_a_name_that_only_type_checkers_see():
    class Base(Params):
        dim: int = setting(1)
        lr: float = setting(0.1)

    class Wide:
        dim: int = 64
        _table: Unimported  # noqa: F821

    class Own(Wide, Base):
        pass

    assert Own.inherited(Base, {"dim": 8, "lr": 0.5}) == {"lr": 0.5}


def test_a_default_follows_the_data_until_a_subclass_declares_its_own():
    class Sized(Params):
        width: int = setting(1, follows=lambda data: data.n_items)
        depth: int = setting(1, follows=lambda data: data.n_users)

    class Shallow(Sized):
        depth: int = 1

    class Mine(Model[Shallow]):
        pass

    recipe, data = Recipe(registry.resolve("model", Mine)), train_set(random_corpus(30, 20))
    assert recipe.settle(data).params == {"width": 20, "depth": 1}
    assert recipe.settle(data, {"width": 3}).params["width"] == 3


def test_a_retired_class_method_is_refused_with_what_replaces_it():
    with pytest.raises(TypeError, match=r"idle_settings is no longer called\. Pass when="):
        type("Old", (Model,), {"idle_settings": classmethod(lambda cls, settings: ())})
