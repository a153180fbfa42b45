"""The mark on a row whose model was still improving when its epochs ran out."""

import json

import pytest

import benchbed
from benchbed.results.convergence import has_converged

RISING, LEVEL = {2: 0.1, 4: 0.15, 6: 0.2, 8: 0.205}, {2: 0.1, 4: 0.15, 6: 0.2, 8: 0.203}


def trained(scores, metric="ndcg@20", **params):
    """A record's fields, for these validation scores by epoch."""
    valid = [{"ndcg@20": 0.5, metric: score} for score in scores.values()]
    return {
        "params": {"epochs": max(scores), "patience": 20} | params,
        "metric": metric,
        "best_epoch": max(scores, key=scores.get),
        "curves": {"loss": [1.0] * max(scores), "valid_epochs": list(scores), "valid": valid},
    }


@pytest.mark.parametrize(
    ("fields", "converged"),
    [
        (trained(RISING), False),
        (trained(LEVEL), True),
        (trained(RISING, "recall@20"), False),
        # Coming back from a dip is no gain, and a dip at the very end hides none.
        (trained({4: 0.2, 6: 0.1, 8: 0.203}), True),
        (trained({6: 0.2, 7: 0.21, 8: 0.19}), False),
        # Epoch 6 lies halfway, at 0.203 and 0.205.
        (trained({4: 0.2, 8: 0.206}), True),
        (trained({4: 0.2, 8: 0.21}), False),
        (trained({7: 0.1, 8: 0.2}), None),
        (trained({8: 0.2}), None),
        (trained({6: 0.0, 8: 0.1}), False),
        (trained({6: 0.0, 8: 0.0}), True),
        (trained({6: -1.0, 8: -0.99}), True),
        (trained({6: -1.0, 8: -0.9}), False),
        # Patience ran out.
        (trained({15: 0.1, 16: 0.2, 18: 0.19}, epochs=20, patience=2), True),
        # --tuned kept the winner's epoch, before the last quarter or within it.
        (trained({2: 0.1, 4: 0.2}, epochs=8), True),
        (trained({6: 0.1, 7: 0.2}, epochs=8), False),
        # The fit did more work after its epochs.
        (trained(RISING) | {"best_epoch": None}, None),
        ({"best_epoch": None, "curves": {}}, None),
    ],
)
def test_what_a_curve_tells(add, fields, converged):
    assert has_converged([add("model", **fields)]) is converged


@pytest.mark.parametrize(("other", "converged"), [(0.2, True), (0.204, False)])
def test_seeds_are_judged_together(add, rows, other, converged):
    add("model", seed=0, **trained(RISING))
    add("model", seed=1, **trained({6: 0.2, 8: other}))
    assert [row["converged"] for row in rows()] == [converged]


def test_a_longer_run_that_validates_better_lifts_the_mark(add, rows):
    add("model", valid=0.205, **trained(RISING))
    assert [row["converged"] for row in rows()] == [False]
    add("model", valid=0.21, **trained({12: 0.209, 16: 0.21}))
    assert [row["converged"] for row in rows()] == [True]


@pytest.fixture
def board(add):
    add("short", 0.2, trials=5, **trained(RISING))
    add("long", 0.3, trials=5, **trained(LEVEL))


@pytest.mark.usefixtures("board")
@pytest.mark.parametrize("form", ["table", "md", "latex"])
def test_a_board_marks_the_row_and_says_what_to_do(cli, form):
    printed = " ".join(cli("leaderboard", "--format", form).out.split())
    assert printed.count("not converged") == 1 and "with more epochs" in printed
    assert printed.index("long") < printed.index("short") < printed.index("not converged")


@pytest.mark.usefixtures("board")
def test_the_other_commands_name_the_row(cli):
    printed = cli("table", "demo", "--ours", "long", "--format", "json")
    assert "Not converged: short on demo." in printed.err
    found = {entry["model"]: entry["converged"] for entry in json.loads(printed.out)}
    assert found == {"short": False, "long": True}
    assert "Not converged: short." in cli("compare", "long", "short", "demo").out
    assert "short [not converged]" in benchbed.report().read_text("utf-8")


def test_a_run_says_so_at_once(cli):
    printed = cli("run", "bprmf:epochs=4:validate_every=1:lr=0.01,pop", "demo")
    assert printed.err.count("not converged: set more epochs") == 1
    assert "Not converged" in printed.out
