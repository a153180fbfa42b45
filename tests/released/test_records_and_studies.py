"""Records and studies that the first release wrote open whole, and today's runs go on from them.

They are never written again. `boards.json` is what that release's `leaderboard` printed.
"""

import json
import shutil
from pathlib import Path

import pytest

import benchbed
from benchbed.api import PairwiseModel, search
from benchbed.results.board import load_boards
from benchbed.results.store import read_per_user, read_record
from benchbed_plugins.models import bprmf, ease

RECORDS, STUDIES = Path(__file__).parent / "records", Path(__file__).parent / "studies"
FILES = sorted(RECORDS.glob("runs/*.json"))
OUT, SHOP = Path("leaderboards"), RECORDS / "shop.csv"
QUIET = {"device": "cpu", "progress": False}


@pytest.fixture(autouse=True)
def as_it_was_left(in_empty_folder):
    shutil.copytree(RECORDS, OUT)
    shutil.copytree(STUDIES, OUT / "studies")


def boards():
    return {board.id for board in load_boards(OUT)}, {path.name for path in OUT.glob("*.md")}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_record_opens_whole_and_is_reproduced(path):
    record = read_record(path)
    assert record.model_dump(exclude_unset=True) == json.loads(path.read_text())
    (by_user,) = read_per_user(RECORDS, record, record.metric).values()
    assert by_user.mean() == pytest.approx(record.test[record.metric], abs=1e-6)
    again = benchbed.reproduce(path, dataset=SHOP if record.dataset == "shop" else None, **QUIET)
    assert again.same_data and again.agrees


def test_the_boards_keep_their_ids_files_rows_and_figures(cli):
    for board in load_boards(OUT):
        assert f"board {board.id}:" in (RECORDS / f"{board.name}.md").read_text("utf-8")
    before, printed = boards(), cli("leaderboard", "--format", "json")
    assert (printed.err, boards()) == ("", before)
    then = json.loads((RECORDS / "boards.json").read_text())
    for old, new in zip(then, json.loads(printed.out), strict=True):
        del old["p_value"], old["ties_with_leader"]
        assert old.items() <= new.items()


def test_new_runs_share_their_boards_and_rows():
    before = boards()
    benchbed.run("pop,itemknn", SHOP, seeds=2, **QUIET)
    benchbed.run("pop", SHOP, refit=False, settings={"protocol.split": "last"}, **QUIET)
    settings = {"ucc-occf.epochs": 1}
    benchbed.run("ucc-occf", "demo", protocol="loo99", similarity="hamming", settings=settings)
    assert boards() == before
    labels = {board.name: sorted(row.label for row in board.rows) for board in load_boards(OUT)}
    assert labels["demo-loo99"] == ["pop, untuned", "ucc-occf (hamming), untuned"]
    untuned = [f"{name}, untuned" for name in ("bprmf", "itemknn (cosine)", "pop")]
    assert labels["shop-full"] == ["bprmf", *untuned]


class FirstSettings(bprmf.Settings):
    dim: int = search(64, choices=(16, 32, 64, 128, 256))
    lr: float = search(0.05, low=0.002, high=0.5, log=True)
    l2: float = search(0.1, low=1e-6, high=0.1, log=True)


@pytest.fixture
def first_bprmf(monkeypatch):
    """With the revision, defaults and ranges that its study was made with."""
    (old,) = (r for r in map(read_record, FILES) if r.search and r.model == "bprmf")
    sized = {key: old.params[key] for key in ("batch_size", "validate_every")}
    monkeypatch.setattr(PairwiseModel, "revision", 1)
    monkeypatch.setattr(bprmf.BPRMF, "settings_type", FirstSettings)
    monkeypatch.setattr(bprmf.BPRMF, "defaults", classmethod(lambda cls, data: sized))


class FirstEaseSettings(ease.Settings):
    l2: float = search(500.0, low=1, high=1e5, log=True)


@pytest.fixture
def first_ease(monkeypatch):
    monkeypatch.setattr(ease.EASE, "revision", 1)
    monkeypatch.setattr(ease.EASE, "settings_type", FirstEaseSettings)


@pytest.mark.usefixtures("first_bprmf", "first_ease")
@pytest.mark.parametrize(
    ("model", "data", "pins", "label"),
    [("ease", "demo", {}, "ease"), ("bprmf", SHOP, {"epochs": 8}, "bprmf epochs=8")],
)
def test_a_study_resumes_and_keeps_one_row(model, data, pins, label):
    (old,) = (r for r in map(read_record, FILES) if r.search and r.model == model)
    before = boards()
    (new,) = benchbed.tune(model, data, protocol="full", trials=4, settings=pins, **QUIET)
    assert (new.search.study, new.search.trials) == (old.search.study, 4)
    assert new.search.scores[:3] == old.search.scores
    journal = f"{old.search.study}.log"
    assert (OUT / "studies" / journal).read_bytes().startswith((STUDIES / journal).read_bytes())
    (board,) = (board for board in load_boards(OUT) if board.holds(new))
    assert [(row.label, row.tried) for row in board.rows if row.tuned] == [(label, 4)]
    assert boards() == before


@pytest.mark.usefixtures("first_ease")
def test_a_finished_study_fits_nothing_more():
    (record,) = benchbed.tune("ease", "demo", protocol="full", trials=3, **QUIET)
    assert f"{record.id}.json" in {path.name for path in FILES}


@pytest.mark.usefixtures("first_ease")
def test_a_new_revision_ends_a_study(monkeypatch):
    monkeypatch.setattr("benchbed_plugins.models.ease.EASE.revision", 2)
    (record,) = benchbed.tune("ease", "demo", protocol="full", trials=1, **QUIET)
    assert record.search.trials == 1
