import json

import numpy as np
import pytest

from benchbed.errors import UserError
from benchbed.results.store import load_records, read_per_user, read_record


def test_a_format_1_record_still_opens_with_every_field_as_stored(stored):
    fields = json.loads(stored.read_text())
    assert read_record(stored).model_dump(exclude_unset=True) == fields


def test_format_1_per_user_results_average_to_the_record(stored):
    record = read_record(stored)
    users, ndcg = read_per_user(stored.parents[1], record, "users", "ndcg@20").values()
    assert len(np.unique(users)) == 500
    assert ndcg.mean() == pytest.approx(0.5435786, abs=1e-6)


@pytest.mark.parametrize("other_fields", [True, False])
def test_a_newer_format_is_named_whether_or_not_it_would_parse(stored, tmp_path, other_fields):
    path = tmp_path / "new.json"
    fields = json.loads(stored.read_text()) if other_fields else {}
    path.write_text(json.dumps(fields | {"format": 2}))
    with pytest.raises(UserError, match=r"new\.json has record format 2.*Upgrade"):
        read_record(path)


def test_a_missing_record_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read the record .*gone\.json"):
        read_record(tmp_path / "gone.json")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:200],
        lambda text: "",
        lambda text: "[1]",
        lambda text: "[" * 100_000,
        lambda text: '{"format": "one"}',
        lambda text: text.replace('"headline":["ndcg@20"', '"headline":["other"'),
        lambda text: text.replace('"valid":{"ndcg@20":0.2}', '"valid":{"ndcg@20":NaN}'),
        lambda text: text.replace('"valid_epochs":[4,', '"valid_epochs":['),
    ],
)
def test_a_damaged_record_is_named_and_the_others_still_show(add, out, cli, spoil):
    add("sound")
    path = out / "runs" / f"{add('spoilt').id}.json"
    path.write_text(spoil(path.read_text()))
    printed = cli("leaderboard")
    assert printed.status == 0
    assert "sound" in printed.out and "spoilt" not in printed.out
    assert path.name in printed.err


def test_records_load_oldest_first_whatever_their_names(add, out):
    add("a", id="z")
    add("b", id="a")
    assert [record.model for record in load_records(out)] == ["a", "b"]
