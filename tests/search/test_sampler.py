import math

import numpy as np
import pytest
from optuna.trial import TrialState, create_trial

from benchbed.base.settings import Range
from benchbed.search.axis import Axis
from benchbed.search.pruning import Bar, gains_to_come, least_scores
from benchbed.search.sampler import Sampler

AXES = {
    "rate": Axis(Range(1e-4, 1, log=True)),
    "share": Axis(Range(0, 1)),
    "width": Axis(Range(choices=(64, 16, 256, 32, 128)), int),
    "kind": Axis(Range(choices=("a", "b", "c")), str),
}
NEAR = {"rate": 0.004, "share": 0.4, "width": 64, "kind": "a"}
FAR = {"rate": 0.9, "share": 0.05, "width": 16, "kind": "c"}


def hill(point):
    """Its top is 1."""
    loss = 0.3 * math.log10(point["rate"] / 0.01) ** 2 + 0.5 * (point["share"] - 0.6) ** 2
    return 1 / (
        1 + loss + 0.01 * math.log2(point["width"] / 64) ** 2 + 0.1 * (point["kind"] != "a")
    )


def trial_at(number, point, axes, value=None):
    trial = create_trial(
        state=TrialState.RUNNING if value is None else TrialState.COMPLETE,
        value=value,
        params=point,
        distributions={key: axis.distribution for key, axis in axes.items()},
    )
    trial.number = number
    return trial


def search(score, start, count, axes=AXES):
    sampler, trials = Sampler(axes, start), []
    for number in range(count):
        point = sampler.ask(trials) if trials else start
        trials.append(trial_at(number, point, axes, score(point)))
        sampler.tell(trials[-1])
    return trials


def test_ten_trials_make_fair_defaults_nearly_the_best():
    scores = [trial.value for trial in search(hill, NEAR, 10)]
    assert 0.93 < scores[0] < 0.94 and max(scores) > 0.98
    # A random point scores a median of 0.65.
    assert np.median(scores) > 0.85


@pytest.mark.parametrize(
    "score",
    [hill, lambda point: max(hill(point), 0.7), lambda point: hill(point) - 2],
    ids=["slope", "plain", "negative"],
)
def test_poor_defaults_are_left_behind(score):
    assert hill(FAR) < 0.5
    assert max(hill(trial.params) for trial in search(score, FAR, 50)) > 0.98


def test_a_sampler_that_is_told_the_past_goes_on_as_the_first_did():
    trials, resumed = search(hill, NEAR, 15), Sampler(AXES, NEAR)
    for trial in trials[:14]:
        resumed.tell(trial)
    assert resumed.ask(trials[:14]) == trials[14].params


@pytest.mark.parametrize("ended", [0, 4])
def test_running_trials_are_not_proposed_again_and_a_small_space_is_used_up(ended):
    axes = {"depth": Axis(Range(1, 4), int), "kind": AXES["kind"]}
    sampler, trials = Sampler(axes, point := {"depth": 1, "kind": "a"}), []
    for number in range(12):
        point = sampler.ask(trials) if trials else point
        trials.append(trial_at(number, point, axes, point["depth"] if number < ended else None))
        if number < ended:
            sampler.tell(trials[-1])
    assert len({tuple(trial.params.values()) for trial in trials}) == 12


def test_a_count_that_makes_no_difference_is_kept_small():
    axes = {"share": AXES["share"], "width": Axis(Range(4, 1024, log=True), int)}
    trials = search(lambda p: 1 - (p["share"] - 0.6) ** 2, {"share": 0.4, "width": 64}, 30, axes)
    assert np.median([trial.params["width"] for trial in trials]) < 32


def test_values_have_their_places_on_the_axis():
    assert AXES["rate"].place(0.01) == pytest.approx(0.5)
    assert [AXES["width"].at(place) for place in (0, 0.3, 0.5, 0.7, 1)] == [16, 32, 64, 128, 256]
    assert (AXES["share"].place(3.0), AXES["width"].place(20)) == (1, AXES["width"].place(16))
    assert AXES["share"].at(1 / 3) == 0.333333
    assert Axis(Range(0.9999991, 0.9999999)).at(0.5) == pytest.approx(0.9999995, abs=1e-12)


@pytest.mark.parametrize(
    ("span", "kind", "value", "side"),
    [
        (Range(1e-4, 1, log=True), float, 1.2e-4, -1),
        (Range(1e-4, 1, log=True), float, 1e-3, 0),
        (Range(0, 2), float, 0.0, 0),
        (Range(0, 2), float, 1.95, 1),
        (Range(-1, 2), float, -1.0, -1),
        (Range(1, 4), int, 4, 1),
        (Range(1, 4), int, 3, 0),
        (Range(choices=(64, 16, 32)), int, 64, 1),
        (Range(choices=(64, 16, 32)), int, 32, 0),
        (Range(choices=(0.1, 0.2, 0.4)), float, 0.1, -1),
        (Range(choices=(16, 32)), int, 32, 0),
        (Range(choices=("a", "b", "c")), str, "c", 0),
    ],
)
def test_only_a_value_at_an_end_of_some_numbers_has_one_beyond_it(span, kind, value, side):
    beyond = Axis(span, kind).beyond(value)
    assert (0 if beyond is None else np.sign(beyond - value)) == side
    assert beyond is None or beyond not in span


def make_bar(curves, distances, best):
    return Bar(best, least_scores(curves, distances, best))


SLOW, QUICK = {1: 0.2, 5: 0.5, 10: 0.9}, {1: 0.8, 5: 1.0, 10: 0.9}


def test_a_trial_is_expected_to_gain_what_its_neighbours_did():
    assert gains_to_come([SLOW, QUICK], np.array([0.3, 0.3])) == pytest.approx(
        {1: 0.45, 5: 0.2, 10: 0}
    )
    behind = {1: 0.4, 5: 0.7}
    assert make_bar([SLOW, QUICK], np.array([0.5, 0.05]), 1.0).stops(behind)
    assert not make_bar([SLOW, QUICK], np.array([0.05, 0.5]), 1.0).stops(behind)


def test_a_trial_far_from_all_others_has_more_room():
    near, far = (make_bar([QUICK], np.array([distance]), 1.0) for distance in (0.0, 0.8))
    assert near.least == pytest.approx({1: 0.8, 5: 1.0})
    assert near.stops({5: 0.95}) and not far.stops({5: 0.95})


def test_there_is_no_bar_in_the_warm_up_or_without_a_complete_trial():
    assert make_bar([dict.fromkeys(range(1, 31), 1.0)], np.zeros(1), 1.0).least.keys() == {
        *range(3, 30)
    }
    assert not make_bar([], np.zeros(0), 0).stops({1: -1.0})


def test_a_trial_that_has_beaten_the_best_goes_on():
    bar = Bar(1.0, {2: 0.9})
    assert bar.stops({1: 0.95, 2: 0.8}) and not bar.stops({1: 1.1, 2: 0.8})


def test_a_larger_trial_must_be_heading_higher_and_a_smaller_one_no_lower():
    axes = {"width": Axis(Range(4, 1024, log=True), int)}
    sampler, first = Sampler(axes, {"width": 64}), trial_at(0, {"width": 64}, axes, 1.0)
    first.intermediate_values = {999: 1.0, 1000: 1.0}
    sampler.tell(first)
    smaller, larger = (sampler.bar(trial_at(n, {"width": n}, axes)) for n in (16, 256))
    assert larger.least[999] - smaller.least[999] == pytest.approx(2 * 0.004, abs=1e-4)
    assert larger.stops({999: 1.0}) and not smaller.stops({999: 1.0})
