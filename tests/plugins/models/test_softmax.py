"""`loss=softmax` as a setting of the whole pairwise family."""

from typing import Literal

import pytest

import benchbed
from benchbed.api import PairwiseModel, PairwiseParams, Unfit, setting
from benchbed.experiment.plan import make_plan
from benchbed.search.space import Space
from tests.builders import CPU


class Plain(PairwiseModel):
    """Adds nothing."""


class OwnBPR(PairwiseModel):
    """Doubles BPR."""

    def bpr(self, vectors, batch):
        return 2 * super().bpr(vectors, batch)


class OwnChoices(PairwiseParams):
    loss: Literal["hinge", "softmax"] = setting("hinge")


class OwnSetting(PairwiseModel[OwnChoices]):
    """Reads a setting that it declares itself."""

    def loss(self, batch):
        return self.bpr(self.propagate(), batch)


def planned(model, **settings):
    return make_plan("tune", model, "demo", settings=settings).runs[0]


@pytest.mark.parametrize("model", ["nacf", "bprmf", Plain])
def test_it_brings_its_own_defaults_and_ranges(model):
    bpr, softmax = planned(model), planned(model, loss="softmax")
    assert softmax.recipe.params["negatives"] == 512
    assert softmax.recipe.params["lr"] < bpr.recipe.params["lr"]
    axes, with_softmax = Space(bpr).axes, Space(softmax).axes
    assert "loss" not in axes
    assert with_softmax.keys() - axes.keys() == {"temperature"}
    assert with_softmax["l2"].range.high > axes["l2"].range.high
    assert Space(softmax).defaults.keys() == with_softmax.keys()


def test_a_pin_goes_over_what_it_brings():
    assert planned("nacf", loss="softmax", lr=0.3).recipe.params["lr"] == 0.3


@pytest.mark.parametrize("model", ["simgcl", "xsimgcl", "directau", OwnBPR])
def test_a_model_with_a_loss_of_its_own_refuses_it(model):
    with pytest.raises(Unfit, match="has a loss of its own"):
        benchbed.run(model, "demo", settings={"loss": "softmax"}, progress=False)


def test_a_subclass_may_keep_the_name_for_a_setting_of_its_own():
    run = planned(OwnSetting, loss="softmax")
    model = run.recipe.make(CPU, 0)
    model.build(run.benchmark.split.valid.fitted)
    assert model.factors()[0].equal(model.embedding[: model.n_users])
