"""Boards for programs: one flat entry for each row, with every metric at full precision."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

from benchbed.base.terminal import literal_cell
from benchbed.results.board import Board, distinct_names, release
from benchbed.results.rows import shared_metrics


def as_csv(entries: Sequence[dict[str, Any]]) -> str:
    columns = dict.fromkeys(name for entry in entries for name in entry)
    lines: list[list[Any]] = [list(columns), *([*map(entry.get, columns)] for entry in entries)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_field, line) for line in lines)
    return text.getvalue()


def _csv_field(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else literal_cell(value)


def board_entries(boards: Sequence[Board]) -> Iterator[dict[str, Any]]:
    for name, board in zip(distinct_names(boards), boards, strict=True):
        for place, row in enumerate(board.ranking, 1):
            first = row.first
            entry = {
                "board": name,
                "dataset": first.dataset,
                "protocol": first.protocol,
                "tested_users": first.counts.get("users"),
                "rank": place,
                "model": first.model,
                "similarity": first.similarity,
                "pins": dict(row.pins),
                "tuned": row.tuned,
                "external": row.external,
                "seeds": row.seeds,
                "folds": len(row.by_fold) if first.folds else None,
                "seeds_covered": row.seeds_covered,
                "converged": row.converged,
                "tried": row.trials,
                "metric": board.metric,
                "p_value": board.p_values.get(row),
                "ties_with_leader": board.ties_with_leader(row),
                "train_seconds": row.seconds("train"),
                "epoch_seconds": row.seconds("epoch"),
                "evaluate_seconds": row.seconds("evaluate"),
                "valid": None if row.external else row.valid,
            }
            for metric in dict.fromkeys([*board.metrics, *shared_metrics(row)]):
                entry |= {metric: row.mean(metric), f"{metric}_std": row.std(metric)}
            yield entry | {
                "settings": row.settings,
                "code": release(first.plugin),
                "earlier_code": "code" in row.earlier,
                "earlier_side_data": any(what != "code" for what in row.earlier),
                "refit": first.refit,
                "fingerprint": first.data.fingerprint,
                "records": [record.id for record in row.records],
            }
