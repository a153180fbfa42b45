import numpy as np
import pytest
from scipy.stats import ttest_rel

from benchbed.results.significance import holm, paired_test


@pytest.mark.parametrize("users", [2, 7, 5000])
def test_the_paired_test_agrees_with_scipy(users):
    first, second = np.random.default_rng(users).random((2, users))
    ours, theirs = paired_test(first, second), ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_degenerate_samples():
    same = np.array([0.25, 0.5])
    assert paired_test(same, same).p == 1
    assert paired_test(same + 1, same).p == 0
    assert paired_test(same[:1], same[1:]).p is None


def test_holm_on_a_worked_example():
    corrected = holm([0.01, 0.04, None, 0.03, 0.005])
    assert corrected == [pytest.approx(p) for p in (0.03, 0.06, None, 0.06, 0.02)]
    assert holm([0.7, 0.8]) == [1, 1]


def test_a_board_averages_seeds_then_tests_then_corrects(add, rows, cli):
    rng = np.random.default_rng(1)
    scores = {}
    for model, level in (("best", 0.5), ("near", 0.49), ("far", 0.3)):
        seeds = level + rng.normal(0, 0.1, (2, 100))
        scores[model] = seeds.mean(axis=0)
        for seed, values in enumerate(seeds):
            add(model, values, seed=seed)
    best, near, far = rows()
    raw = {model: ttest_rel(scores["best"], scores[model]).pvalue for model in ("near", "far")}
    assert best["p_value"] is None
    assert near["p_value"] == pytest.approx(raw["near"])
    assert far["p_value"] == pytest.approx(2 * raw["far"], abs=0)
    marked = [line.split()[0] for line in cli("leaderboard").out.splitlines() if "†" in line[1:]]
    assert marked == ["near"]


@pytest.mark.parametrize("fault", ["missing", "truncated", "other users"])
def test_a_row_without_sound_per_user_results_is_shown_as_untested(add, out, rows, cli, fault):
    add("best", 0.5)
    add("last", 0.1)
    path = out / "runs" / f"{add('bare', np.full(9, 0.3) if 'users' in fault else 0.3).id}.npz"
    if fault == "missing":
        path.unlink()
    elif fault == "truncated":
        path.write_bytes(path.read_bytes()[:100])
    assert [row["ties_with_leader"] for row in rows()] == [None, None, False]
    printed = cli("leaderboard")
    assert "0.3000?" in printed.out
    assert "No significance test for bare" in printed.err


def test_a_metric_of_the_whole_catalogue_sorts_but_is_not_tested(add, rows):
    for model, gini in (("uneven", 0.9), ("even", 0.1)):
        add(model, test={"ndcg@20": gini, "recall@20": 0, "gini@20": gini})
    found = [(row["model"], row["p_value"]) for row in rows("--metric", "gini@20")]
    assert found == [("even", None), ("uneven", None)]
