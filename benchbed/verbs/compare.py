"""`benchbed.compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchbed import registry
from benchbed.base.terminal import say
from benchbed.data.catalogue import Catalogue
from benchbed.datasets.loading import resolve_dataset
from benchbed.errors import BenchbedError, UserError
from benchbed.results.board import Board
from benchbed.results.comparison import (
    Comparison,
    Groups,
    by_attribute,
    by_quartile,
    contrasts,
    popularity_contrasts,
)
from benchbed.results.find import (
    Names,
    best_row,
    find_boards,
    name_in_records,
    require_rows,
    rows_named,
)
from benchbed.results.record import Record
from benchbed.results.significance import user_scores


def compare(
    a: str | type,
    b: str | type,
    dataset: Any,
    *,
    protocol: Names = None,
    metric: str | None = None,
    out: str | Path = "leaderboards",
) -> list[Comparison]:
    """Test row `a` against row `b`, on each board that holds both."""
    a, b = name_in_records(a), name_in_records(b)
    boards = find_boards(out, [dataset], protocol)
    require_rows(boards, a)
    require_rows(boards, b)
    shared = [board for board in boards if rows_named(board, a) and rows_named(board, b)]
    if not shared:
        raise UserError(
            f"{a} and {b} are on different boards. Run both with the same protocol, "
            "data settings and refit."
        )
    return [_compare_on(board, a, b, dataset, metric) for board in shared]


def _compare_on(board: Board, a: str, b: str, dataset: Any, metric: str | None) -> Comparison:
    rows = best_row(board, a), best_row(board, b)
    if rows[0].records == rows[1].records:
        raise UserError(f"{a} and {b} are the same row of {board.name}. Name two different ones.")
    metric = board.find_metric(metric, rows)
    rows = rows[0].having(metric), rows[1].having(metric)
    first = user_scores(board.out, rows[0], metric)
    second = user_scores(board.out, rows[1], metric, paired_with=first)
    if first is None or second is None:
        raise UserError(f"{metric} is not stored by user, so it has no paired test.")
    divisions = [("activity", by_quartile(first.activity))]
    if catalogue := _catalogue(board, dataset):
        divisions += _by_side_data(catalogue, first.users)
    (overall,) = contrasts("all", {"all": first.users >= 0}, first, second)
    breakdowns = [contrasts(by, some, first, second) for by, some in divisions if len(some) > 1]
    if by_popularity := popularity_contrasts(metric, *rows):
        breakdowns.insert(len(divisions[0][1]) > 1, by_popularity)
    return Comparison(board, metric, *rows, overall, breakdowns)


def _by_side_data(catalogue: Catalogue, users: np.ndarray) -> Iterator[tuple[str, Groups]]:
    if catalogue.links is not None:
        yield "links", by_quartile(np.diff(catalogue.links.indptr)[users])
    if catalogue.attributes:
        # Whole postal codes have a user or two each.
        attributes = catalogue.attributes.with_zip_prefix(1)
        yield from ((by, by_attribute(attributes, by, users)) for by in attributes.names)


def _latest_with(board: Board, setting: str) -> Record:
    """Runs with and without a file of side data share a board."""
    return next((r for r in reversed(board.records) if setting in r.changed), board.sample)


def _catalogue(board: Board, given: Any) -> Catalogue | None:
    """Records hold no dataset rows, so side data comes from the data, if it is still the same."""
    sample, linked = _latest_with(board, "data.users"), _latest_with(board, "data.links")
    changed = sample.changed | {k: v for k, v in linked.changed.items() if k == "data.links"}
    # Only the user's own words may name a file: a record must never cause an import.
    is_installed = sample.dataset in registry.names("dataset")
    named = name_in_records(given)
    source = sample.dataset if is_installed and board.answers_to(named) else given
    settings = {
        key.removeprefix("data."): value
        for key, value in changed.items()
        if key.startswith("data.")
    }
    try:
        corpus = resolve_dataset(source, settings).load()
    except BenchbedError as error:
        say(f"No breakdown by attribute or links, which needs the data itself. {error}", "yellow")
        return None
    links = (parts["links"] for r in board.records[::-1] if "links" in (parts := r.side_data or {}))
    now = corpus.catalogue.part_hashes(["links"])["links"]
    if corpus.fingerprint != sample.data.fingerprint or next(links, now) != now:
        say(f"No breakdown by attribute or links: {named} has changed since these runs.", "yellow")
        return None
    return corpus.catalogue
