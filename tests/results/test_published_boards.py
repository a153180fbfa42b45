"""The boards in leaderboards/, against the records beside them."""

import shutil
from pathlib import Path

PUBLISHED = Path(__file__).resolve().parents[2] / "leaderboards"


def boards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.md") if path.stem != "README"}


def test_the_records_rebuild_the_boards_byte_for_byte(cli, tmp_path):
    shutil.copytree(PUBLISHED / "runs", tmp_path / "out" / "runs")
    printed = cli("leaderboard", "--out", "out")
    assert (printed.status, printed.err) == (0, "")
    assert boards(tmp_path / "out") == boards(PUBLISHED) != {}


def test_the_records_stay_compact():
    files = [path for folder in PUBLISHED.rglob("runs") for path in folder.iterdir()]
    assert 0 < sum(path.stat().st_size for path in files) < 15e6
