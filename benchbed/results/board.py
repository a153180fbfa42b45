"""Which records may be ranked together, and what their board is called."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchbed.errors import UserError
from benchbed.results.record import Origin, Record
from benchbed.results.rows import Row, canonical, choose_rows, group_by
from benchbed.results.store import load_records
from benchbed.settings import spell

_LONGEST_NAME_BYTES = 120


@dataclass(frozen=True, eq=False)
class Board:
    out: Path
    records: Sequence[Record]
    """Oldest first."""

    @cached_property
    def sample(self) -> Record:
        """The record that describes the board: different settings can give the same data."""
        return min(self.records, key=lambda record: len(record.changed))

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(board_key(self.sample).encode()).hexdigest()[:8]

    @cached_property
    def rows(self) -> list[Row]:
        return choose_rows(self.records)

    @property
    def variant(self) -> list[str]:
        """How it departs from the defaults."""
        changed = [f"{key}={spell(value)}" for key, value in sorted(self.sample.changed.items())]
        return changed + ["no refit"] * (not self.sample.refit)

    @property
    def title(self) -> str:
        variant = f" ({', '.join(self.variant)})" if self.variant else ""
        return f"{self.sample.dataset}, {self.sample.protocol}{variant}"

    @property
    def name(self) -> str:
        """The stem of its file. Boards of one name differ in their `id`."""
        variant = (re.sub(r"^(data|protocol)\.", "", part) for part in self.variant)
        return file_stem(self.sample.dataset, self.sample.protocol, *variant)

    @property
    def long_name(self) -> str:
        return f"{self.name}-{self.id}"

    def answers_to(self, text: str) -> bool:
        return text in (self.name, self.id, self.long_name)


def board_key(record: Record) -> str:
    """Equal for the records whose figures are comparable."""
    return canonical(
        record.dataset,
        record.data.fingerprint,
        record.protocol,
        record.protocol_params,
        release(record.protocol_plugin),
        record.refit,
    )


def release(origin: Origin) -> str:
    """A plugin's distribution and version, or the hash of one that is not installed."""
    if origin.distribution:
        return f"{origin.distribution} {origin.version}"
    return f"source {origin.hash}"


def file_stem(*words: str) -> str:
    """Outside text as a name that is safe in any file system and in a link."""
    stem = re.sub(r"[^\w.]+", "-", " ".join(words))
    return stem.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip("-.") or "board"


def distinct_names(boards: Sequence[Board]) -> list[str]:
    """Each board's name, with its id where two have one name."""
    uses = Counter(board.name.lower() for board in boards)
    return [b.name if uses[b.name.lower()] == 1 else b.long_name for b in boards]


def load_boards(out: Path) -> list[Board]:
    """Every board of the records under `out`, the one with the oldest record first."""
    return [Board(out, records) for records in group_by(load_records(out), board_key)]


def select_boards(out: Path, datasets: Sequence[str], protocols: Sequence[str]) -> list[Board]:
    """The boards of these datasets and protocols, oldest first. An empty list stands for all."""
    every = boards = load_boards(out)
    if not boards:
        raise UserError(
            f"There are no records in {out / 'runs'}. Make some with `benchbed run`, "
            "or name another folder with --out."
        )
    if datasets:
        boards = [board for text in datasets for board in _of_dataset(every, text)]
    if protocols:
        boards = [board for text in protocols for board in _of_protocol(boards, text)]
    return [board for board in every if board in boards]


def _of_dataset(boards: Sequence[Board], text: str) -> list[Board]:
    """`text` is a dataset's name or path, or a board's name or id."""
    from benchbed.data.own.files import name_of

    spellings = [text, text.lower(), text.rpartition(".py:")[2], name_of(Path(text))]
    for name in spellings:
        found = [board for board in boards if name == board.sample.dataset]
        if found := found or [board for board in boards if board.answers_to(name)]:
            return found
    raise _absent("dataset", text, {board.sample.dataset for board in boards})


def _of_protocol(boards: Sequence[Board], text: str) -> list[Board]:
    name = text.rpartition(".py:")[2].lower()
    if found := [board for board in boards if board.sample.protocol.lower() == name]:
        return found
    raise _absent("protocol", text, {board.sample.protocol for board in boards})


def _absent(what: str, name: str, known: set[str]) -> UserError:
    names = ", ".join(sorted(known))
    return UserError(f"No board has the {what} {name!r}. There are boards for: {names}.")
