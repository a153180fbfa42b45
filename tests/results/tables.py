"""Fills the manual's tables from the published records: `python -m tests.results.tables`.

A table is filled if the line above it is `<!-- from BOARD.md -->`. Its first columns name what
each line measures, and a column that is headed by a metric or a time gets the figures.

| First columns | A metric's cell |
|---|---|
| Model | the mean ± the standard deviation over seeds |
| A, B | A − B ± the half-width of its 95% interval over users and seeds |
| A, B, Known items | the same, for one quartile of the users' activity |

`Gap` is the first metric less the first figure under `Published`, as a share of that figure.
A table under `<!-- benchbed table BOARDS --models MODELS --ours MODEL -->` is that command's.
"""

import re
from functools import cache
from pathlib import Path
from statistics import fmean

from benchbed.results.comparison import by_quartile
from benchbed.results.find import best_row, find_boards
from benchbed.results.render import as_markdown
from benchbed.results.rows import shared_metrics
from benchbed.results.significance import paired_test, user_scores
from benchbed.results.table import duration
from benchbed.verbs.table import main_table

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "leaderboards/README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = re.compile(r"(<!-- from (\S+)\.md -->\n)((?:\|.*\n)+)")
MAIN_TABLE = re.compile(r"(<!-- benchbed table (\S+) --models (\S+) --ours (\S+) -->\n)(?:\|.*\n)+")
TIMES = {"Epoch": "epoch", "Train": "train", "Rank": "evaluate"}


@cache
def board_at(path):
    (board,) = find_boards(ROOT / Path(path).parent, [Path(path).name], [])
    return board


def filled(page):
    page = MAIN_TABLE.sub(lambda found: found[1] + printed_table(*found.groups()[1:]), page)
    return TABLE.sub(lambda found: found[1] + filled_table(board_at(found[2]), found[3]), page)


def printed_table(boards, models, ours):
    table = main_table(boards, models, ours, None, None, ROOT / "leaderboards").table()
    return "".join(re.findall(r"^\|.*\n", as_markdown(table), re.M))


def filled_table(board, table):
    header, rule, *lines = table.splitlines(keepends=True)
    for at, line in enumerate(lines):
        given = dict(zip(cells(header), cells(line), strict=True))
        new = [figure(board, given, column) or cell for column, cell in given.items()]
        lines[at] = f"| {' | '.join(new)} |\n"
    return "".join([header, rule, *lines])


def cells(line):
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]


def figure(board, line, column):
    """None for a column that is written by hand."""
    rows = [best_row(board, line[key].split("`")[1]) for key in ("Model", "A", "B") if key in line]
    row, metric = rows[0], column.lower()
    if column in TIMES:
        return duration(row.seconds(TIMES[column]))
    if column == "Minutes":
        minutes = (row.seconds("train") + row.seconds("evaluate")) / 60
        return f"{minutes:.1f}" if minutes >= 0.05 else "<0.1"
    if column == "Gap" and line["Published"]:
        first = next(name.lower() for name in line if name.lower() in shared_metrics(row))
        gap = row.mean(first) / float(re.search(r"0\.\d+", line["Published"])[0]) - 1
        return f"{round(gap, 3) + 0:+.1%}".replace("-", "−")
    if column == "Epochs":
        epochs = [record.best_epoch for record in row.records if record.best_epoch]
        return f"{fmean(epochs):.0f}" if epochs else "–"
    if metric not in shared_metrics(row):
        return None
    if len(rows) == 1:
        spread = row.std(metric)
        return f"{row.mean(metric):.4f}" + ("" if spread is None else f" ± {spread:.4f}")
    a, b = (user_scores(board.out, row, metric) for row in rows)
    group = line.get("Known items")
    users = by_quartile(a.activity)[group] if group else slice(None)
    gap = paired_test(a.values[:, users], b.values[:, users])
    return f"{gap.mean:+.4f} ± {gap.high - gap.mean:.4f}".replace("-", "−")


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
