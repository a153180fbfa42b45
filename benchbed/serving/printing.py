"""Recommendations on stdout."""

import sys

import pandas as pd
from rich import box
from rich.table import Table

from benchbed.spreadsheet import line_ending, literal_cell
from benchbed.terminal import plain, stdout

_ROWS_AT_ONCE = 100_000


def print_table(rows: pd.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in rows.columns:
        numeric = name in ("rank", "score")
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows.assign(score=rows["score"].map("{:.4g}".format)).itertuples(index=False):
        table.add_row(*map(plain, row))
    stdout.print(table)


def print_csv(rows: pd.DataFrame) -> None:
    texts = rows.columns.intersection(["user", "item", "title"])
    rows = rows.assign(**{name: rows[name].map(literal_cell) for name in texts})
    if sys.stdout.isatty():
        stdout.print(plain(rows.to_csv(index=False, lineterminator="\n")), soft_wrap=True, end="")
        return
    sys.stdout.flush()
    ending = line_ending(cell for name in texts for cell in rows[name].unique())
    rows.to_csv(sys.stdout.buffer, index=False, mode="wb", encoding="utf-8", lineterminator=ending)


def print_json(rows: pd.DataFrame) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        sys.stdout.write(some.to_json(orient="records", lines=True, double_precision=15))


PRINTERS = {"table": print_table, "csv": print_csv, "json": print_json}
