"""The boards in leaderboards/ and the manual's figures, against the records behind them."""

import re
import shutil
from pathlib import Path

import pytest

import benchbed
from benchbed.results.board import load_boards
from benchbed.results.find import best_row
from tests.results import tables

PUBLISHED = tables.ROOT / "leaderboards"
FOLDERS = [PUBLISHED, PUBLISHED / "papers"]
TABLE = "results.tex"
OF_THE_FIRST_RELEASE = PUBLISHED / "papers/ml100k-loo99-no-refit"
"""The board that no file makes."""
POPULAR = """
from benchbed.api import Model

class Mine(Model):
    def fit(self, data):
        self.counts = data.sparse(self.device).T.degrees.float()

    def score_histories(self, histories):
        return self.counts.repeat(len(histories), 1)
"""


def current_boards(folder):
    return [board for board in load_boards(folder) if folder / board.name != OF_THE_FIRST_RELEASE]


def boards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.md") if path.stem != "README"}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_records_rebuild_the_boards_byte_for_byte(cli, tmp_path, folder):
    shutil.copytree(folder / "runs", tmp_path / "out" / "runs")
    printed = cli("leaderboard", "--out", "out")
    assert (printed.status, printed.err) == (0, "")
    assert boards(tmp_path / "out") == boards(folder) != {}


def test_the_folder_stays_compact():
    assert 0 < sum(path.stat().st_size for path in PUBLISHED.rglob("runs/*")) < 28e6


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_no_run_warns_against_citing_it(folder):
    rows = (row for board in current_boards(folder) for own in board.rows for row in own.candidates)
    assert [row.first.id for row in rows if row.converged is False or row.earlier] == []


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_files_take_every_record_and_fit_nothing(folder, tmp_path, monkeypatch):
    copy, taken = shutil.copytree(folder, tmp_path / "copy"), []
    monkeypatch.setattr("benchbed.verbs.paper.search", lambda *_: pytest.fail("It would search."))
    monkeypatch.setattr("benchbed.verbs.paper.execute", lambda *_: pytest.fail("It would fit."))
    for file in sorted(copy.glob("*.toml")):
        shutil.rmtree(file.with_suffix(""))
        written = benchbed.paper(file, progress=False, on_record=taken.append)
        assert (written / TABLE).read_bytes() == (folder / file.stem / TABLE).read_bytes()
    stored = {record.id for board in current_boards(folder) for record in board.records}
    assert {record.id for record in taken} == stored


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("file", sorted(PUBLISHED.glob("*.toml")), ids=lambda file: file.stem)
def test_a_model_joins_a_board_with_one_command(cli, file):
    shutil.copytree(PUBLISHED, "boards")
    Path("mine.py").write_text(POPULAR)
    printed = cli("paper", Path("boards", file.name), "--ours", "mine.py:Mine")
    assert printed.status == 0, printed.err
    added = {path.name for path in Path("boards/runs").iterdir()}
    added -= {path.name for path in (PUBLISHED / "runs").iterdir()} | {".benchbed"}
    assert added and all("-mine-" in name for name in added)
    assert "| Mine" in Path("boards", file.stem + ".md").read_text("utf-8")
    assert "Gain: of Mine" in Path(f"{file.stem}-ours", TABLE).read_text("utf-8")


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("board", load_boards(PUBLISHED), ids=lambda board: board.name)
def test_a_new_run_lands_on_the_published_board(board, tmp_path):
    sample = board.sample
    benchbed.run(
        "pop", sample.dataset, protocol=sample.protocol, settings=sample.changed, out=tmp_path
    )
    assert [new.id for new in load_boards(tmp_path)] == [board.id]


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: str(page.relative_to(tables.ROOT)))
def test_the_manual_agrees_with_the_records(page):
    text = page.read_text("utf-8")
    assert text == tables.filled(text), "Run: python -m tests.results.tables"
    assert text.count("<!-- from ") == len(tables.TABLE.findall(text))
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_a_stale_figure_is_mended():
    stale = "<!-- from leaderboards/ml1m-ncf-loo99.md -->\n| Model | HR@10 | Note |\n|-|-|-|\n"
    found = best_row(tables.board_at("leaderboards/ml1m-ncf-loo99"), "pop").first.test["hr@10"]
    mended = tables.filled(stale + "| `pop` | 0.9 | 0.9 |\n")
    assert mended == stale + f"| `pop` | {found:.4f} | 0.9 |\n"
