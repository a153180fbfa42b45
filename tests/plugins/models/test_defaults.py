import pytest
from pydantic import create_model

from benchbed import registry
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
