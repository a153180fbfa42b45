"""A paper's main table: a line for each model, and a column for each dataset and metric."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from benchbed.base.terminal import counted, say
from benchbed.errors import UserError
from benchbed.results.board import Board, distinct_names, merit
from benchbed.results.rows import Row
from benchbed.results.significance import LEVEL, paired_test, user_scores
from benchbed.results.table import (
    DASH,
    STAR,
    Cell,
    Column,
    Table,
    convergence_notes,
    external_notes,
    metric_title,
    spelt,
)

_NO_FIGURE = Cell(DASH)


@dataclass(frozen=True, eq=False)
class Line:
    """One model across the boards."""

    name: str
    """As one would type it."""
    label: str
    rows: dict[Board, Row]
    """It lacks the boards on which the model has not run."""

    def row(self, board: Board, metric: str) -> Row | None:
        """The row, if it has a figure that can stand beside the others'."""
        row = self.rows.get(board)
        return None if row is None or row.is_too_short_for(metric) else row


class Gain(NamedTuple):
    fraction: float | None
    p_value: float | None
    """The largest of the comparisons with each rival. None if one of them could not be made."""
    is_significant: bool


@dataclass(frozen=True, eq=False)
class MainTable:
    metrics: dict[Board, list[str]]
    """The columns of each board, in order."""
    baselines: Sequence[Line]
    ours: Line | None = None

    @property
    def lines(self) -> list[Line]:
        return [*self.baselines, self.ours] if self.ours else list(self.baselines)

    @cached_property
    def headings(self) -> dict[Board, str]:
        """The dataset's name, or the board's where a dataset has several."""
        datasets = [board.sample.dataset for board in self.metrics]
        names = zip(self.metrics, datasets, distinct_names(list(self.metrics)), strict=True)
        return {board: own if datasets.count(own) == 1 else name for board, own, name in names}

    @cached_property
    def gains(self) -> dict[tuple[Board, str], Gain]:
        return {
            (board, metric): gain(board, metric, self.ours, self.baselines)
            for board, metrics in self.metrics.items()
            for metric in metrics
            if self.ours and self.baselines
        }

    def entries(self) -> Iterator[dict[str, Any]]:
        """One for each cell, for programs."""
        for board, metrics in self.metrics.items():
            for line in self.lines:
                for metric in metrics:
                    row = line.row(board, metric)
                    entry = {
                        "dataset": self.headings[board],
                        "model": line.name,
                        "metric": metric,
                        "mean": row and row.mean(metric),
                        "std": row and row.std(metric),
                        "trials": row and row.trials,
                        "converged": row and row.converged,
                    }
                    if line is self.ours:
                        fraction, p_value, _ = self.gains.get((board, metric), (None,) * 3)
                        entry |= {"gain": fraction, "p_value": p_value}
                    yield entry

    def table(self) -> Table:
        foot = [Cell("Gain")] * bool(self.gains)
        columns = [Column("Model", [*(Cell(line.label) for line in self.lines), *foot], "left")]
        for board, metrics in self.metrics.items():
            for metric in metrics:
                cells = ranked_cells([line.row(board, metric) for line in self.lines], metric)
                if self.gains:
                    cells.append(gain_cell(self.gains[board, metric]))
                columns.append(Column(metric_title(metric), cells, "left", self.headings[board]))
        trials = [self.trials(line) for line in self.lines]
        columns.append(Column("Trials", [*trials, *[Cell("")] * len(foot)]))
        rules = [len(self.baselines)] * len(foot)
        return Table(columns, self.title, notes=self._notes() + self.warnings(), rules=rules)

    @property
    def title(self) -> str:
        """As in `ml100k and lastfm, full`."""
        endings = {board.title.removeprefix(board.sample.dataset) for board in self.metrics}
        if len(endings) == 1:
            return in_words([board.sample.dataset for board in self.metrics]) + endings.pop()
        return "; ".join(board.title for board in self.metrics)

    def warnings(self) -> list[str]:
        """What makes the comparison less fair than it looks."""
        found = []
        for line in self.lines:
            codes = {row.first.plugin.code for row in line.rows.values()}
            earlier = {what for row in line.rows.values() for what in row.earlier}
            if len(codes) > 1 or "code" in earlier:
                found.append(f"Some figures of {line.label} come from earlier code.")
            if earlier - {"code"}:
                found.append(f"Some figures of {line.label} come from earlier side data.")
        found += self.unconverged(self.lines)
        outspent: dict[str, list[str]] = {}
        for board, ours in self.ours.rows.items() if self.ours else ():
            rivals = ((line, line.rows.get(board)) for line in self.baselines)
            fewer = [
                f"{line.label} ({row.tried})"
                for line, row in rivals
                if row and row.tried < ours.tried and not row.tried_everything
            ]
            if fewer and self.ours:
                what = f"{self.ours.label} had more trials ({ours.tried}) than {in_words(fewer)}"
                outspent.setdefault(what, []).append(self.headings[board])
        return found + [f"On {in_words(where)}, {what}." for what, where in outspent.items()]

    def unconverged(self, lines: Sequence[Line]) -> list[str]:
        """A note that names the lines which needed more epochs, and where, if there are any."""
        names = []
        for line in lines:
            where = [self.headings[b] for b, row in line.rows.items() if row.converged is False]
            names += [f"{line.label} on {in_words(where)}"] * bool(where)
        return convergence_notes(names)

    def trials(self, line: Line) -> Cell:
        counts = [str((row and row.trials) or DASH) for row in map(line.rows.get, self.metrics)]
        alike = set(counts) - {DASH}
        return Cell("/".join(counts) if len(alike) > 1 else min(alike, default=DASH))

    def _notes(self) -> list[str]:
        rows = [row for line in self.lines for row in line.rows.values()]
        notes = [f"{averaging(rows)} The best is bold, and the second best underlined."]
        if self.ours and self.gains:
            notes.append(f"Gain: of {self.ours.label} on the best other row.")
        if any(one.is_significant for one in self.gains.values()):
            notes.append(f"{STAR} Better than every baseline (paired tests, each p < {LEVEL}).")
        if self.gains and not all(row.seeds_covered for row in rows):
            notes.append("Where a row has one seed, the tests do not cover how seeds vary.")
        notes.append("Trials: settings compared on validation.")
        if untuned := [name for line in self.lines if (name := self._untuned(line))]:
            notes.append(f"Not searched: {'; '.join(untuned)}.")
        if shared := shared_pins(rows):
            notes.append(f"Fixed in each model that has the setting: {spelt(shared)}.")
        for board, metrics in self.metrics.items():
            notes += external_notes([n.rows[board] for n in self.lines if board in n.rows], metrics)
        return list(dict.fromkeys(notes)) + list(self._differences())

    def _untuned(self, line: Line) -> str:
        where = [self.headings[board] for board, row in line.rows.items() if row.untuned]
        somewhere = f" on {in_words(where)}" * (len(where) < len(line.rows))
        return line.label + somewhere if where else ""

    def _differences(self) -> Iterator[str]:
        """Where one name stands for unlike rows on different boards."""
        for line in self.lines:
            if len({(row.first.similarity, spelt(row.pins)) for row in line.rows.values()}) > 1:
                each = (f"{row.name} on {self.headings[b]}" for b, row in line.rows.items())
                yield f"{line.label} is {in_words(list(each))}."


def shared_pins(rows: Sequence[Row]) -> dict[str, Any]:
    """Those of several models, which every row has that has such a setting."""
    shared = {}
    for key, value in {key: value for row in rows for key, value in row.pins.items()}.items():
        takers = [row for row in rows if key in row.settings]
        is_everywhere = len(takers) == len(rows) or len({row.first.model for row in takers}) > 1
        if is_everywhere and all((key, value) in row.pins.items() for row in takers):
            shared[key] = value
    return shared


def gain(board: Board, metric: str, line: Line, rivals: Sequence[Line]) -> Gain:
    """Of `line` on the best of its rivals. To beat all needs no correction for their number."""
    own = line.row(board, metric)
    others = [row for rival in rivals if (row := rival.row(board, metric))]
    if not own or not others:
        return Gain(None, None, False)
    best = max(merit(metric, row.mean(metric)) for row in others)
    ahead = merit(metric, own.mean(metric)) - best
    found = p_values(board, metric, own, others)
    p_value = None if None in found else max(filter(None, found), default=0.0)
    beats_all = ahead > 0 and len(others) == len(rivals) and p_value is not None and p_value < LEVEL
    return Gain(ahead / abs(best) if best else None, p_value, beats_all)


def p_values(board: Board, metric: str, own: Row, others: Sequence[Row]) -> list[float | None]:
    """Of each row against `own`. None where there are no per-user results."""
    try:
        first = user_scores(board.out, own, metric)
        scores = [user_scores(board.out, row, metric, first) for row in others]
    except UserError as error:
        say(f"No significance test on {board.name}. {error}", "yellow")
        return [None] * len(others)
    return [paired_test(first.values, one.values).p if first and one else None for one in scores]


def gain_cell(found: Gain) -> Cell:
    if found.fraction is None:
        return _NO_FIGURE
    return Cell(f"{found.fraction:+.2%}", found.fraction, mark=STAR * found.is_significant)


def ranked_cells(rows: Sequence[Row | None], metric: str) -> list[Cell]:
    """Rounded first, so that figures which read the same are marked the same."""
    merits = {row: merit(metric, round(row.mean(metric), 4)) for row in rows if row}
    ranks = sorted(set(merits.values()), reverse=True)
    tones: dict[float, Any] = dict(zip(ranks, ("good", "second"), strict=False))

    def cell(row: Row) -> Cell:
        mean, std = row.mean(metric), row.std(metric)
        spread = f"{std:.4f}" if std else ""
        return Cell(f"{mean:.4f}", mean, tones.get(merits[row], ""), spread)

    return [cell(row) if row else _NO_FIGURE for row in rows]


def averaging(rows: Sequence[Row]) -> str:
    """What a figure is the mean of."""
    seeds = sorted({row.seeds for row in rows}) or [1]
    span = f"{seeds[0]} to " * (len(seeds) > 1) + counted(seeds[-1], "seed")
    if crossed := [row for row in rows if row.first.folds]:
        otherwise = ", or else over seeds" * (len(crossed) < len(rows))
        return f"Mean ± standard deviation over folds, with {span} in each{otherwise}."
    if seeds == [1]:
        return "One seed."
    return f"Mean ± standard deviation over {span}, where they differ."


def in_words(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
