"""Finding the rows that a user means by a model's name."""

import re
from collections.abc import Sequence
from contextlib import suppress

from benchbed import registry
from benchbed.errors import BenchbedError, UserError
from benchbed.results.board import Board
from benchbed.results.rows import Row


def rows_named(board: Board, text: str) -> list[Row]:
    """The rows that fit `MODEL[:SIMILARITY][:tuned|untuned]`, or a name as a board spells it."""
    wanted = text.rpartition(".py:")[2].strip().lower()
    if exact := [row for row in board.rows if wanted in (row.name.lower(), row.label.lower())]:
        return exact
    model, *narrowing = re.split(r"[:(), ]+", wanted.rstrip(")"))
    if not any(row.first.model.lower() == model for row in board.rows):
        model = _main_name(model)
    return [
        row
        for row in board.rows
        if row.first.model.lower() == model and set(narrowing) <= _qualifiers(row)
    ]


def require_rows(boards: Sequence[Board], text: str) -> None:
    if not any(rows_named(board, text) for board in boards):
        known = ", ".join(sorted({row.name for board in boards for row in board.rows}))
        where = " or ".join(dict.fromkeys(board.name for board in boards))
        raise UserError(f"No row of {where} is {text!r}. There are rows for: {known}.")


def _qualifiers(row: Row) -> set[str]:
    return {(row.first.similarity or "").lower(), "tuned" if row.tuned else "untuned"}


def _main_name(model: str) -> str:
    """Records hold main names, and users may type an alias."""
    with suppress(BenchbedError):
        if model in registry.names("model"):
            return registry.resolve("model", model).name.lower()
    return model
