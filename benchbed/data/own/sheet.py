"""One table from a text file, a Parquet file or a DataFrame, before its columns have a meaning."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchbed.data.own.files import PARQUET_SUFFIXES, suffix_of
from benchbed.data.own.layout import recognise
from benchbed.data.own.parsing import parse_table
from benchbed.data.own.roles import Roles
from benchbed.data.own.settings import AUTO
from benchbed.data.text import read_utf8
from benchbed.errors import UserError

MOST_ROWS = 200_000_000


@dataclass(frozen=True)
class Sheet:
    origin: str
    """The file, for messages."""
    form: str
    """Its format, in words."""
    names: list[str]
    """One for each column; all empty without a header."""
    column: Callable[[int], pd.Series]
    place: Callable[[int], str]
    """Names a row, counted from 0, as the user would look for it."""
    notes: list[str] = field(default_factory=list)

    def ids(self, at: int) -> pd.Series:
        """A column of ids. One that was saved as floats throughout gets its integers back."""
        column = self.column(at)
        if not (len(column) and _whole_floats(column[:100]) and _whole_floats(column.unique())):
            return column
        self.notes.append(f"Ids such as {column.iloc[0]} in {self.origin} are read without .0.")
        return column.str.removesuffix(".0")


def _whole_floats(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) and re.fullmatch(r"\d+\.0", value) for value in values)


def read_sheet(
    source: Path | pd.DataFrame,
    roles: Roles,
    encoding: str | None,
    separator: str = AUTO,
    header: bool | None = None,
) -> Sheet:
    """The table in `source`. `roles` help to find a text file's header."""
    if not isinstance(source, Path):
        return _from_frame(source)
    if suffix_of(source) in PARQUET_SUFFIXES:
        return _from_parquet(source)
    if suffix_of(source) in (".json", ".jsonl", ".ndjson"):
        raise UserError(f"{source} is JSON. Save it as CSV or Parquet, or pass a DataFrame.")
    return _from_text(source, roles, encoding, separator, header)


def _from_frame(frame: pd.DataFrame) -> Sheet:
    if not isinstance(frame, pd.DataFrame):
        kind = type(frame).__name__
        raise UserError(f"A dataset is a name, a path or a pandas DataFrame, not {kind}.")
    _refuse_too_many("The DataFrame", len(frame))
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(levels or None, drop=not levels).reset_index(drop=True)
    return Sheet(
        "the DataFrame",
        "in memory",
        [name if isinstance(name, str) else "" for name in table.columns],
        lambda at: table.iloc[:, at],
        lambda row: f"Row {row + 1} of the DataFrame",
    )


def _from_parquet(path: Path) -> Sheet:
    from pyarrow.dataset import dataset

    def read(use: Callable[[], pa.Table]) -> pa.Table:
        try:
            return use()
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{path} is not a readable Parquet file: {error}") from None

    table = read(lambda: dataset(str(path), format="parquet"))
    _refuse_too_many(str(path), read(table.count_rows))
    names = table.schema.names
    return Sheet(
        str(path),
        "Parquet",
        names,
        lambda at: _as_series(read(lambda: table.to_table([names[at]])).column(0)),
        lambda row: f"{path}, row {row + 1}",
    )


def _refuse_too_many(origin: str, rows: int) -> None:
    if rows > MOST_ROWS:
        raise UserError(f"{origin} has {rows:,} rows, and the limit is {MOST_ROWS:,}.")


def _as_series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.to_pandas(types_mapper=pd.ArrowDtype)


def _from_text(
    path: Path, roles: Roles, encoding: str | None, separator: str, header: bool | None
) -> Sheet:
    text, found_encoding = read_utf8(path, encoding)
    _refuse_too_many(str(path), text.count(b"\n"))
    layout = recognise(path, text, roles, separator, header)
    table = parse_table(text, layout)
    notes = list(layout.notes)
    if found_encoding == "cp1252" and not encoding:
        notes.append(f"{path.name} is read as Windows-1252; data.encoding names another.")

    def place(row: int) -> str:
        # Read again, rather than kept in memory for a message that is seldom needed.
        rows = layout.dialect.rows(read_utf8(path, encoding)[0], layout.first_line, strict=False)
        return f"{path}, line {next(islice(rows, row, None))[0]}"

    return Sheet(
        str(path),
        f"{found_encoding.replace('_', '-')}, separated by {layout.dialect.separator!r}",
        layout.names,
        lambda at: _as_series(table.column(at)),
        place,
        notes,
    )
