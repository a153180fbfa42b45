import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from benchbed.results.record import Record
from benchbed.results.store import save_record

(STORED,) = (Path(__file__).parent / "format1" / "runs").glob("*.json")
USERS = 200


@pytest.fixture
def stored():
    """A real record of the demo, as format 1 wrote it."""
    return STORED


@pytest.fixture
def out(tmp_path):
    """Where the commands look by default."""
    return tmp_path / "leaderboards"


@pytest.fixture
def add(out):
    """Stores a made-up run. `score` is its NDCG@20: one for each user, or their mean."""
    template, serial = json.loads(STORED.read_text()), itertools.count()
    # Made-up runs have converged, unless a test gives them curves of its own.
    template["curves"]["valid"][-1] = template["curves"]["valid"][-2]

    def add(model, score=0.3, valid=0.2, trials=None, **fields):
        number = next(serial)
        if np.isscalar(score):
            noise = np.random.default_rng(number).normal(0, 0.05, USERS)
            score = score + noise - noise.mean()
        per_user = {"ndcg@20": score, "recall@20": 1 - score}
        made = {
            "id": f"run-{number}",
            "created": f"2030-01-01T00:00:00.{number:06}+00:00",
            "model": model,
            "params": {},
            "valid": {"ndcg@20": valid},
            "test": {name: float(values.mean()) for name, values in per_user.items()},
            "search": trials and {"study": f"study-{trials}", "trials": trials},
        }
        record = Record.model_validate(template | made | fields)
        users = np.arange(len(score))
        save_record(out, record, per_user | {"users": users, "activity": 1 + users % 8})
        return record

    return add


@pytest.fixture
def rows(cli):
    """What `benchbed leaderboard --format json` prints."""

    def rows(*arguments):
        printed = cli("leaderboard", *arguments, "--format", "json")
        assert printed.status == 0, printed.err
        return json.loads(printed.out)

    return rows


@pytest.fixture
def odd_names(add):
    """A board of models whose names mean something in one format or another."""
    names = [
        *("[red]x[/]", "<script>", "=1+1", "a_b&c%", "a|b", "$x^2$", "_a_ *b*"),
        *("\\input{x}", ":smile:", "#1 ~a--b", "</svg>", "&amp;", "@é"),
    ]
    for place, name in enumerate(names):
        add(name, 0.9 - 0.05 * place)
    return names


@pytest.fixture
def crowded(add):
    """27 rows of three metrics and three seeds, with the longest built-in names."""
    rng = np.random.default_rng(0)
    headline = ["ndcg@10", "hr@10", "mrr"]
    names = [("ucc-occf", "pearson"), ("itemknn", "asymmetric")]
    names += [(f"model{n}", None) for n in range(25)]
    for place, (model, similarity) in enumerate(names):
        for seed in range(3 - (place == 26)):
            test = {name: 0.6 - 0.01 * place + rng.normal(0, 0.002) for name in headline}
            seconds = {"train": 1.6**place / 100, "epoch": None, "evaluate": 0.123}
            record = add(model, trials=50 * (place % 5 > 0) or None).model_dump()
            changes = {"similarity": similarity, "seed": seed, "headline": headline}
            changes |= {"valid": test, "test": test, "seconds": seconds}
            users = np.arange(USERS)
            by_user = {name: mean + rng.normal(0, 0.2, USERS) for name, mean in test.items()}
            record = Record.model_validate(record | changes)
            save_record(Path("leaderboards"), record, by_user | {"users": users, "activity": users})
