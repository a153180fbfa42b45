"""A built-in plugin's scores move only with its `revision`, whichever layer computes them.

After raising a revision, or adding a plugin, run `python -m tests.plugins.test_revisions`.
"""

import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from benchbed import registry
from benchbed.api import AttributeSimilarity, InteractionSimilarity
from benchbed.experiment.settings import settings_type
from tests.builders import CPU, all_scores, corpus_of, evaluate_scores, fitted, protocol, train_set

HELD = Path(__file__).with_name("held_scores.json")
ROUNDING = 1e-3
"""Of the scores' spread. Processors add in different orders, and training magnifies that."""


def scatter(rows, columns):
    """Numbers from 0 to 100 that look random, and that no library's generator can change."""
    row, column = np.indices((rows, columns)) + 1
    return (row * row * column + 7 * column * column * row + 13 * row + 31 * column) % 1009 % 101


@cache
def corpus(users, items):
    pairs = np.argwhere(scatter(users, items) < np.linspace(50, 15, items))
    times = 1_600_000_000 + scatter(items, users)[pairs[:, 1], pairs[:, 0]]
    user, item = np.arange(users), np.arange(items)
    return corpus_of(
        np.column_stack([pairs, times]),
        ("user", "item", "time"),
        users=pd.DataFrame({"user": user, "gender": user % 2, "age": user % 5, "job": user // 9}),
        items=pd.DataFrame({"item": item, "categories": [list("abc"[: n % 4]) for n in item]}),
        links=pd.DataFrame({"user": user, "friend": user * user % 11}),
    )


def model_scores(entry, preset):
    data, settings = train_set(corpus(40, 24)), dict(entry.cls.presets.get(preset, {}))
    if "epochs" in settings_type(entry).model_fields:
        settings["epochs"] = 3
    return all_scores(fitted(entry.name, data, **settings), data)[[0, 20]]


def similarity_scores(entry):
    data, similarity = train_set(corpus(40, 24)), entry.cls(entry.cls.settings_type())
    if isinstance(similarity, AttributeSimilarity):
        similarity.fit(*torch.tensor(data.attributes.codes).unique(dim=0, return_counts=True))
    elif isinstance(similarity, InteractionSimilarity):
        similarity.fit(data.sparse(CPU), 2.0)
    else:
        similarity.fit(data, 2.0, CPU)
    return similarity.score(torch.tensor([0, 20])).numpy()


def protocol_figures(entry, settings):
    """Each metric of one table of scores, which has ties, on validation and on the test."""
    chosen = protocol(entry.name, **settings)
    split = chosen.split(corpus(30, 180))
    scores = scatter(*split.test.targets.shape[::-1]).T.astype(np.float32) // 2
    figures = [
        evaluate_scores(chosen, fold, scores).metrics() for fold in (split.valid, split.test)
    ]
    return np.array([[metrics[name] for name in sorted(metrics)] for metrics in figures])


def cases():
    """Each case's name, its plugin, and a function for its numbers."""
    for kind in ("model", "similarity", "protocol"):
        for name, entry in registry.survey(kind):
            if not isinstance(entry, registry.Entry) or entry.origin.distribution != "benchbed":
                continue
            if kind == "model":
                for preset in ("defaults", *entry.cls.presets):
                    yield f"{name} {preset}", entry, partial(model_scores, entry, preset)
            elif kind == "similarity":
                yield name, entry, partial(similarity_scores, entry)
            else:
                yield name, entry, partial(protocol_figures, entry, {})
    for name, split in (("full", "last"), ("full", "temporal"), ("loo", "temporal")):
        entry = registry.resolve("protocol", name)
        yield f"{name} {split}", entry, partial(protocol_figures, entry, {"split": split})


@pytest.mark.parametrize(("name", "entry", "numbers"), [pytest.param(*c, id=c[0]) for c in cases()])
def test_scores_move_only_with_the_revision(name, entry, numbers, both_forms):
    held = json.loads(HELD.read_text()).get(name, {"revision": "not held"})
    assert entry.origin.revision == held["revision"], f"Run: python -m {__name__}"
    then, advice = (
        np.array(held["scores"]),
        f"If this is meant, raise the revision of {entry.name}.",
    )
    margin = 1e-5 if entry.kind == "protocol" else ROUNDING * np.ptp(then)
    np.testing.assert_allclose(numbers(), then, rtol=1e-5, atol=margin, err_msg=advice)


def hold_new_revisions():
    """Scores that are held for a plugin's present revision are never written again."""
    held, lines = json.loads(HELD.read_text()), []
    for name, entry, numbers in cases():
        if name not in held or held[name]["revision"] != entry.origin.revision:
            scores = [[float(f"{value:.7g}") for value in row] for row in numbers()]
            held[name] = {"revision": entry.origin.revision, "scores": scores}
        lines.append(f"{json.dumps(name)}: {json.dumps(held[name])}")
    HELD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    hold_new_revisions()
