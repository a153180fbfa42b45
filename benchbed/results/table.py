"""The table: the cells and notes that a person reads, before any format's markup."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from statistics import fmean
from typing import Any, Literal

from benchbed.base.settings import spell
from benchbed.base.terminal import counted
from benchbed.errors import UserError
from benchbed.results.board import Board, merit, release
from benchbed.results.convergence import STILL_GAINING
from benchbed.results.record import Record
from benchbed.results.rows import Row
from benchbed.results.significance import LEVEL, user_scores

TIE, UNTESTED, STAR, DASH = "†", "?", "*", "–"
_ACRONYMS = ("ndcg", "hr", "mrr", "map", "auc")
_WORDS = ("recall", "precision", "coverage", "gini", "novelty", "popularity")


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """What a column of figures sorts by."""
    tone: Literal["", "good", "second", "bad", "heading"] = ""
    spread: str = ""
    mark: str = ""
    untuned: bool = False


@dataclass(frozen=True)
class Column:
    header: str
    cells: Sequence[Cell]
    side: Literal["left", "right"] = "right"
    group: str = ""
    """A heading above its own, which it shares with its neighbours."""


@dataclass(frozen=True)
class Table:
    """Any text may come from a user, so each renderer escapes all of it."""

    columns: Sequence[Column]
    """The first names the lines."""
    title: str = ""
    facts: Sequence[str] = ()
    """What stands under the title."""
    notes: list[str] = field(default_factory=list)
    """What stands under the table, the most important first."""
    rules: Sequence[int] = ()
    """The lines that have a rule above them."""

    @property
    def lines(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def groups(self) -> list[tuple[str, list[Column]]]:
        """Each run of columns under one heading, or under none."""
        runs = groupby(self.columns, lambda column: column.group)
        return [(group, list(columns)) for group, columns in runs]

    def parts(self, fits: Callable[[Table], bool]) -> list[Table]:
        """Cut between groups where it is too wide. Each part repeats the ungrouped columns."""

        def part(groups: list[str]) -> Table:
            return replace(self, columns=[c for c in self.columns if c.group in ("", *groups)])

        groups = [group for group, _ in self.groups if group]
        for count in range(1, len(groups) + 1):
            size = math.ceil(len(groups) / count)
            parts = [part(groups[at : at + size]) for at in range(0, len(groups), size)]
            if size == 1 or all(map(fits, parts)):
                return parts
        return [self]

    @property
    def has_untuned(self) -> bool:
        return any(cell.untuned for cell in self.columns[0].cells)


def board_table(board: Board) -> Table:
    rows = board.ranking
    columns = [_names(rows), *(_scores(board, metric) for metric in board.metrics)]
    if len({row.seeds for row in rows}) > 1:
        columns.append(Column("Seeds", [_count(row.seeds) for row in rows]))
    columns.append(Column("Tried", [_count(row.trials) for row in rows]))
    columns += [_times("Train", rows, "train"), _times("Rank", rows, "evaluate")]
    marks = {cell.mark for cell in columns[1].cells}
    return Table(columns, board.title, [_facts(board)], _notes(board, marks))


def times_table(board: Board) -> Table:
    rows = board.ranking
    epochs = ([r.best_epoch for r in row.records if r.best_epoch] for row in rows)
    columns = [
        _names(rows),
        _times("One epoch", rows, "epoch"),
        Column("Epochs", [_count(fmean(some)) if some else Cell("–") for some in epochs]),
        _times("Training", rows, "train"),
        _times("Ranking", rows, "evaluate"),
    ]
    note = "Means over seeds, of the fit that was tested and of its pass over the test users."
    return Table(columns, notes=[note])


def sources_table(board: Board) -> Table:
    """What a reader needs to run each row again."""
    rows, sample = board.ranking, board.sample
    texts = {
        "Model": [row.label for row in rows],
        "Settings": [spelt(row.settings) for row in rows],
        "Code": [release(row.first.plugin) for row in rows],
        "Hardware": ["; ".join(sorted({r.machine for r in row.records})) for row in rows],
        "Records": [" ".join(record.id for record in row.records) for row in rows],
    }
    columns = [Column(header, list(map(Cell, texts[header])), "left") for header in texts]
    basis = (
        f"Data fingerprint {sample.data.fingerprint}; protocol {sample.protocol} "
        f"from {release(sample.protocol_plugin)}; settings: {spelt(sample.protocol_params)}."
    )
    return Table(columns, "Behind the rows", [basis])


def metric_title(metric: str) -> str:
    """`ndcg@20` as a paper writes it."""
    family, at, cutoff = metric.partition("@")
    if family in _ACRONYMS:
        family = family.upper()
    elif family in _WORDS:
        family = family.title()
    return family + at + cutoff


def duration(seconds: float | None) -> str:
    """At most five characters, for any time from a millisecond to a month."""
    if seconds is None:
        return "–"
    if seconds < 0.001:
        return "<1ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    size, unit = (1, "s") if seconds < 999.5 else (60, "m") if seconds < 59_970 else (3600, "h")
    return f"{seconds / size:.{int(seconds / size < 9.95)}f}{unit}"


def external_notes(rows: Sequence[Row], metrics: Sequence[str]) -> list[str]:
    notes = ["External: it was trained and tuned elsewhere."] * any(row.external for row in rows)
    for row in rows:
        if short := [metric_title(name) for name in metrics if row.is_too_short_for(name)]:
            notes.append(
                f"The lists of {row.name} are too short for {', '.join(short)}, "
                "so it is not compared there."
            )
    return notes


def seed_notes(rows: Sequence[Row]) -> list[str]:
    """Says which rows' tests leave out the variation among seeds, if any do."""
    names = [row.label for row in rows if not row.seeds_covered]
    whose = "" if len(names) == len(rows) else f" for {'; '.join(names)}"
    note = f"Seeds are not covered{whose}: one seed cannot show how seeds vary."
    return [note] if names else []


def convergence_notes(names: Sequence[str]) -> list[str]:
    note = f"Not converged: {'; '.join(names)}. There, {STILL_GAINING}. Set more epochs."
    return [note] if names else []


def edge_notes(named: Sequence[tuple[str, Record]]) -> list[str]:
    """Names the winners' settings that a wider range might have bettered, if there are any."""
    found: dict[str, dict[str, None]] = {}
    for name, record in named:
        for key, edge in record.search.edges.items() if record.search else ():
            found.setdefault(name, {})[f"{key}={spell(record.settings[key])} ({edge})"] = None
    listed = "; ".join(f"{name} with {', '.join(edges)}" for name, edges in found.items())
    note = f"On the edge of its range: {listed}. Try values beyond it with run --tuned --sweep."
    return [note] if found else []


def spelt(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in sorted(settings.items())) or "none"


def _names(rows: Sequence[Row]) -> Column:
    cells = [
        Cell(row.title + " [not converged]" * (row.converged is False), untuned=row.untuned)
        for row in rows
    ]
    return Column("Model", cells, "left")


def _count(number: float | None) -> Cell:
    return Cell(DASH if number is None else f"{number:.0f}", number)


def _times(header: str, rows: Sequence[Row], stage: str) -> Column:
    return Column(header, [Cell(duration(row.seconds(stage)), row.seconds(stage)) for row in rows])


def _scores(board: Board, metric: str) -> Column:
    # Rounded first, so that figures which read the same are both bold.
    best = max(merit(metric, round(row.mean(metric), 4)) for row in board.rows)
    cells = []
    for place, row in enumerate(board.ranking):
        mean, std = row.mean(metric), row.std(metric)
        is_best = merit(metric, round(mean, 4)) == best
        spread, mark = "" if std is None else f"{std:.4f}", ""
        if place and metric == board.metric:
            mark = {True: TIE, False: "", None: UNTESTED}[board.ties_with_leader(row)]
        cells.append(Cell(f"{mean:.4f}", mean, "good" if is_best else "", spread, mark))
    return Column(metric_title(metric), cells, "left")


def _facts(board: Board) -> str:
    data = board.sample.data
    tested = board.sample.counts.get("users", data.users)
    users = f"{counted(tested, 'user')} tested" + f" of {data.users:,}" * (tested != data.users)
    sizes = counted(data.items, "item"), counted(data.interactions, "interaction")
    return f"{', '.join([users, *sizes])}; board {board.id}"


def _notes(board: Board, marks: set[str]) -> list[str]:
    rows = board.ranking
    seeds = {row.seeds for row in rows}
    over = "seeds" if len(seeds) > 1 else counted(max(seeds), "seed")
    figures = "One seed" if seeds == {1} else f"Mean ± standard deviation over {over}"
    if folds := board.sample.folds:
        figures = f"Mean ± standard deviation over {folds} folds, with {over} in each"
    notes = [f"{figures}. Tried: settings compared on validation."]
    test = f"paired test, {LEVEL:.0%} for the whole board"
    if TIE in marks:
        notes.append(f"{TIE} Not significantly different from the leader ({test}).")
    elif len(rows) > 1 and UNTESTED not in marks:
        notes.append(f"Every other row differs from the leader ({test}).")
    if board.p_values:
        notes += seed_notes(rows)
    if UNTESTED in marks and _is_overall(board):
        notes.append(f"{UNTESTED} Not tested: {board.metric} is not stored by user.")
    elif UNTESTED in marks:
        notes.append(f"{UNTESTED} Not tested against the leader, for want of per-user results.")
    if any(row.lacks_folds for row in rows):
        notes.append("A row that lacks folds comes last. Run or tune it again to complete it.")
    if any(row.converged is False for row in rows):
        notes.append(f"Not converged: {STILL_GAINING}. Run or tune it again with more epochs.")
    notes += edge_notes([(row.name, record) for row in rows for record in row.records])
    if any(row.first.tuned_start for row in rows):
        notes.append("From tuned: runs that started from a search's winner, whose trials count.")
    if shared := {key: rows[0].pins[key] for key in rows[0].captioned}:
        notes.append(f"Every row has {spelt(shared)}.")
    notes += external_notes(rows, board.metrics)
    earlier = {what for row in rows for what in row.earlier}
    if earlier - {"code"}:
        notes.append("Earlier side data: the model has since run on other attributes or titles.")
    if "code" in earlier:
        notes.append("Earlier code: the plugin has changed since. Run or tune it again.")
    if len({record.machine for row in rows for record in row.records if not row.external}) > 1:
        notes.append("The times come from different hardware.")
    return notes


def _is_overall(board: Board) -> bool:
    """Whether no row has the metric by user, as none has coverage."""
    try:
        return not any(user_scores(board.out, row, board.metric) for row in board.ranking)
    except UserError:
        return False
