"""Rewriting and showing the boards that new records belong to."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from filelock import FileLock

from benchbed.files import write_atomically
from benchbed.results.board import Board, board_key, load_boards
from benchbed.results.formats.markdown import as_markdown
from benchbed.results.formats.table import print_boards
from benchbed.results.ownership import carries, may_write
from benchbed.results.record import Record
from benchbed.results.standings import Standings, rank
from benchbed.terminal import say


def publish(out: Path, records: Sequence[Record], show: bool) -> None:
    """Rewrite the board of each of `records` under `out`, and print it if `show`."""
    if not records:
        return
    keys = set(map(board_key, records))
    with board_lock(out):
        ranked = [rank(board) for board in load_boards(out) if board_key(board.sample) in keys]
        write_boards(ranked)
    if show:
        print_boards(ranked)


def board_lock(out: Path) -> FileLock:
    """Hold it from reading records to writing boards, so that the last writer has seen all."""
    return FileLock(out / "runs" / ".benchbed.lock")


def write_boards(ranked: Iterable[Standings]) -> None:
    for standings in ranked:
        board = standings.board
        mark = f"<!-- benchbed board {board.id}: derived from runs/, so edits here are lost. -->"
        content = f"{mark}\n\n{as_markdown(standings)}".encode()
        path = _file_of(board, mark)
        if path and not (path.exists() and path.read_bytes() == content):
            write_atomically(path, content)


def _file_of(board: Board, mark: str) -> Path | None:
    """The plain name belongs to whoever took it first: this board, another, or the user."""
    usual, spare = (board.out / f"{stem}.md" for stem in (board.name, f"{board.name}-{board.id}"))
    if carries(spare, mark):
        return spare
    if may_write(usual, mark):
        return usual
    if may_write(spare, mark):
        say(f"{usual} is another board, or a file of yours. This board is in {spare}.", "yellow")
        return spare
    say(f"This board is not written: {usual} and {spare} are other files.", "yellow")
    return None
