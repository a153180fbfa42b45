"""Two rows of a board against each other, overall and in groups of users."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from benchbed.base.terminal import counted
from benchbed.data.catalogue import MISSING, Attributes
from benchbed.evaluation.hits import THIRDS, Hits
from benchbed.results.board import Board
from benchbed.results.rows import Row
from benchbed.results.significance import LEVEL, UserScores, holm, paired_test, results_by_seed
from benchbed.results.store import read_hits, read_per_user
from benchbed.results.table import (
    Cell,
    Column,
    Table,
    convergence_notes,
    external_notes,
    metric_title,
    seed_notes,
)

type Groups = dict[str, np.ndarray]
"""Each group's name, and a mask over the tested users."""

_MOST_VALUES = 24
_FEWEST_USERS = 5
_SMALLEST_P = 1e-4
_HEADING_NOTES = {
    "popularity": "Popularity: of the held-out items, with a third of the training pairs each.",
    "links": "Links: the number of users that a user is linked to.",
}


@dataclass(frozen=True)
class Contrast:
    """A against B among one group of users."""

    by: str
    group: str
    users: int
    a: float
    b: float
    difference: float
    low: float | None
    high: float | None
    p_value: float | None
    p_holm: float | None
    """Corrected across the groups of one `by`."""

    @property
    def is_significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


@dataclass(frozen=True)
class Comparison:
    board: Board
    metric: str
    a: Row
    b: Row
    overall: Contrast
    breakdowns: list[list[Contrast]]

    def entry(self) -> dict[str, Any]:
        """What `compare --json` prints."""
        return {
            "board": self.board.name,
            "metric": self.metric,
            "a": _identity(self.a),
            "b": _identity(self.b),
            "overall": asdict(self.overall),
            "groups": [asdict(contrast) for groups in self.breakdowns for contrast in groups],
        }

    def table(self) -> Table:
        lines = [[Cell("all users", tone="heading"), *_figures(self.overall)]]
        for groups in self.breakdowns:
            lines.append([Cell(groups[0].by, tone="heading"), *[Cell("")] * 6])
            lines += [[Cell(f" {contrast.group}"), *_figures(contrast)] for contrast in groups]
        names, *figures = zip(*lines, strict=True)
        headers = "Users", "A", "B", "A - B", "95% interval", "p"
        columns = [Column("Group", names, "left"), *map(Column, headers, figures, strict=True)]
        facts = [
            f"{letter}: {row.label} ({counted(row.seeds, 'seed')}"
            + (")" if row.external else f", {counted(row.tried, 'setting')} tried)")
            for letter, row in (("A", self.a), ("B", self.b))
        ]
        notes = [
            self._verdict(),
            *seed_notes([self.a, self.b]),
            *convergence_notes([row.label for row in (self.a, self.b) if row.converged is False]),
            *external_notes([self.a, self.b], [self.metric]),
            "Paired test over users and seeds. Activity: known items.",
            *filter(None, (_HEADING_NOTES.get(groups[0].by) for groups in self.breakdowns)),
            "p is Holm-corrected within each heading; the intervals are not.",
        ]
        return Table(columns, f"{metric_title(self.metric)} on {self.board.title}", facts, notes)

    def _verdict(self) -> str:
        if not self.overall.is_significant:
            return f"Over all users, the difference is not significant at {LEVEL}."
        better = self.a if self.overall.difference > 0 else self.b
        name = better.label if self.a.name == self.b.name else better.name
        return f"Over all users, {name} is significantly better at {LEVEL}."


def contrasts(by: str, groups: Groups, a: UserScores, b: UserScores) -> list[Contrast]:
    return _tested(by, {name: (a.values[:, own], b.values[:, own]) for name, own in groups.items()})


def popularity_contrasts(metric: str, a: Row, b: Row) -> list[Contrast]:
    """Within each third, only its items count as held out. Empty where the hits cannot tell."""
    kept = [[read_hits(row.out, record) for record in row.records] for row in (a, b)]
    sides = [[hits for hits in side if hits and hits.measure(metric) is not None] for side in kept]
    if sides != kept:
        return []
    groups = {}
    for third, name in enumerate(THIRDS):
        if any(hits.targets[:, third].any() for hits in sides[0]):
            groups[name] = (
                _within_third(a, sides[0], third, metric),
                _within_third(b, sides[1], third, metric),
            )
    return _tested("popularity", groups)


def _within_third(row: Row, kept: list[Hits], third: int, metric: str) -> np.ndarray:
    """seeds × the users who have a held-out item in this third."""
    runs = []
    for record, hits in zip(row.records, kept, strict=True):
        users = read_per_user(row.out, record, "users")["users"][hits.targets[:, third] > 0]
        runs.append({"users": users, metric: np.asarray(hits.of_third(third).measure(metric))})
    return np.array([seed[metric] for seed in results_by_seed(row, runs)])


def _tested(by: str, groups: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[Contrast]:
    pairs = groups.values()
    tests = [paired_test(*pair) for pair in pairs]
    corrected = holm([test.p for test in tests])
    return [
        Contrast(by, group, x.shape[1], float(x.mean()), float(y.mean()), *test, p)
        for group, (x, y), test, p in zip(groups, pairs, tests, corrected, strict=True)
    ]


def by_quartile(counts: np.ndarray) -> Groups:
    """Of a number that each user has, such as known items. Equal numbers stay together."""
    bands = np.searchsorted(np.quantile(counts, (0.25, 0.5, 0.75), method="lower"), counts)
    groups = {}
    for band in np.unique(bands):
        members = bands == band
        least, most = counts[members].min(), counts[members].max()
        groups[f"{least}–{most}" if least < most else str(least)] = members
    return groups


def by_attribute(attributes: Attributes, name: str, users: np.ndarray) -> Groups:
    """The common values of one attribute, and then the rare ones together."""
    index = attributes.names.index(name)
    codes = attributes.codes[users, index]
    sizes = np.bincount(codes)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_VALUES]
    common = np.sort(largest[sizes[largest] >= _FEWEST_USERS])
    values = [value if value != MISSING else "(missing)" for value in attributes.values[index]]
    groups = {values[code]: codes == code for code in common}
    rare = ~np.isin(codes, common)
    return groups | ({"(others)": rare} if rare.any() else {})


def _figures(contrast: Contrast) -> list[Cell]:
    gap, p = contrast.difference, contrast.p_holm
    return [
        *map(Cell, (f"{contrast.users:,}", f"{contrast.a:.4f}", f"{contrast.b:.4f}")),
        Cell(f"{gap:+.4f}", gap, ("good" if gap > 0 else "bad") if contrast.is_significant else ""),
        Cell("–" if p is None else f"[{contrast.low:+.4f}, {contrast.high:+.4f}]"),
        Cell("–" if p is None else f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.4f}"),
    ]


def _identity(row: Row) -> dict[str, Any]:
    return {
        "model": row.first.model,
        "similarity": row.first.similarity,
        "tuned": row.tuned,
        "external": row.external,
        "seeds_covered": row.seeds_covered,
        "converged": row.converged,
        "records": [record.id for record in row.records],
    }
