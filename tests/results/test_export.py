import json
import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def run(stored, out):
    """The name of a real run's `.npz`, which holds every metric."""
    shutil.copytree(stored.parent, out / "runs")
    return stored.with_suffix(".npz").name


def arrays(folder, name):
    with np.load(Path(folder) / "runs" / name) as stored:
        return {name: stored[name].tolist() for name in stored.files}


def test_the_copy_has_the_same_boards(add, cli, out):
    for seed in range(2):
        add("a", 0.3, seed=seed)
        add("b", 0.299, seed=seed)
    add("a", dataset="other")
    cli("leaderboard")
    assert cli("export", "demo", "--to", "sent").err == "Copied 1 board and 4 records to sent.\n"
    (board,) = Path("sent").glob("*.md")
    assert board.read_bytes() == (out / board.name).read_bytes()
    assert "†" in board.read_text()


def test_only_the_headline_and_the_named_metrics_stay_by_user(run, cli, out):
    whole = arrays(out, run)
    usual = {"users", "activity", "ndcg@20", "recall@20"}
    cli("export", "--to", "sent")
    assert arrays("sent", run) == {name: whole[name] for name in usual}
    cli("export", "--to", "sent", "--keep", "recall@50,coverage@20")
    assert arrays("sent", run) == {name: whole[name] for name in usual | {"recall@50"}}
    assert arrays(out, run) == whole


def test_scores_that_follow_from_the_ranks_are_left_out_and_test_alike(cli, out):
    cli("run", "ease,pop", "demo")
    cli("export", "--to", "sent")
    assert not any("ndcg@20" in np.load(path) for path in Path("sent/runs").glob("*.npz"))
    whole, sent = (cli("compare", "ease", "pop", "demo", "--out", at).out for at in (out, "sent"))
    assert whole == sent and "significantly better" in sent


def test_exporting_back_loses_nothing(run, cli, out):
    whole = arrays(out, run)
    cli("export", "--to", "sent")
    assert cli("export", "--out", "sent", "--to", out).status == 0
    assert arrays(out, run) == whole


def test_a_run_without_results_by_user_is_copied(run, cli, out):
    (out / "runs" / run).unlink()
    assert cli("export", "--to", "sent").status == 0
    assert [path.suffix for path in Path("sent/runs").glob("[!.]*")] == [".json"]


def outside(*folders):
    return [path for path in Path().rglob("*") if path.parts[0] not in folders]


@pytest.mark.parametrize("name", ["../../x", "{here}/x", "..\\..\\x", "C:x", "..", "x\n", ""])
def test_a_record_whose_id_is_no_plain_name_is_skipped(add, cli, out, name):
    add("sound")
    path = out / "runs" / f"{add('odd').id}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"id": name.format(here=Path.cwd())}))
    printed = cli("export", "--to", "sent")
    assert f"{path.name} is damaged" in printed.err and "1 record" in printed.err
    assert outside("leaderboards", "sent") == []


@pytest.mark.parametrize("name", ["../../../x", "{here}/x"])
def test_no_other_name_in_a_record_leads_outside_the_folder(add, cli, name):
    name = name.format(here=Path.cwd())
    names = dict.fromkeys(["dataset", "protocol", "similarity"], name)
    for value in (1, 2):
        add(name, params={name: value}, changed={name: name}, **names)
    assert cli("export", "--to", "a/b/c").status == cli("report", "--out", "a/b/c").status == 0
    assert outside("leaderboards", "a") == []
    assert [*Path("a").iterdir(), *Path("a/b").iterdir()] == [Path("a/b"), Path("a/b/c")]
    assert len(list(Path("a/b/c").glob("*.md"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--to", "sent", "--keep", "recal@50"], "recall@50"), (["--to", "leaderboards"], "already")],
)
def test_a_mistake_writes_nothing(run, cli, arguments, message):
    before = sorted(Path().rglob("*"))
    printed = cli("export", *arguments)
    assert printed.status == 2 and message in printed.err
    assert sorted(Path().rglob("*")) == before
