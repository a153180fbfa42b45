"""The tables of a paper, beside its main one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from benchbed.base.settings import spell
from benchbed.manuscript.findings import Findings
from benchbed.results.board import Board
from benchbed.results.main_table import Line, MainTable, averaging, in_words, p_values, ranked_cells
from benchbed.results.rows import Row
from benchbed.results.significance import LEVEL, holm
from benchbed.results.table import DASH, STAR, Cell, Column, Table, duration, metric_title, spelt


def paper_tables(findings: Findings) -> dict[str, Table | None]:
    """By the stem of each one's file. Its title is its caption."""
    main = findings.main
    return {
        "datasets": _datasets(main),
        "results": replace(
            main.table(), title=f"Test results on {in_words([*main.headings.values()])}."
        ),
        "ablation": _ablation(findings),
        "times": _times(findings),
        "settings": _settings(findings),
    }


def _datasets(main: MainTable) -> Table:
    samples = [board.sample for board in main.metrics]
    sizes = [sample.data for sample in samples]
    texts = {
        "Users": [f"{data.users:,}" for data in sizes],
        "Items": [f"{data.items:,}" for data in sizes],
        "Interactions": [f"{data.interactions:,}" for data in sizes],
        "Density": [f"{100 * d.interactions / d.users / d.items:.3g}%" for d in sizes],
        "Tested": [_span(f"{r.counts['users']:,}" for r in b.records) for b in main.metrics],
    }
    columns = [_texts("Dataset", main.headings.values())]
    columns += [_texts(header, texts[header], "right") for header in texts]
    folds = " in a fold" * any(sample.folds for sample in samples)
    note = f"Tested: the users that a test figure averages{folds}."
    return Table(columns, "The datasets, after any filtering.", notes=[note])


def _ablation(findings: Findings) -> Table | None:
    ours, variants, main = findings.ours, list(findings.variants.values()), findings.main
    if not ours or not variants:
        return None
    lines = [ours, *variants]
    columns = [_texts("Model", (line.label for line in lines))]
    for board, metrics in main.metrics.items():
        rows = [line.rows.get(board) for line in lines]
        for metric in metrics:
            marks = zip(ranked_cells(rows, metric), _differing(board, metric, rows), strict=True)
            cells = [replace(cell, mark=STAR * differs) for cell, differs in marks]
            columns.append(Column(metric_title(metric), cells, "left", main.headings[board]))
    columns.append(Column("Trials", [main.trials(line) for line in lines]))
    rows_shown = [row for line in lines for row in line.rows.values()]
    notes = [f"{averaging(rows_shown)} The best is bold, and the second best underlined."]
    notes += [
        f"The variant “{line.label}” fixes {pins}."
        for line in variants
        if (pins := _own_pins(line, ours))
    ]
    if any(cell.mark for column in columns for cell in column.cells):
        notes.append(
            f"{STAR} Differs from {ours.label} (paired test, p < {LEVEL}, "
            "Holm-corrected within a column)."
        )
    if not all(row.seeds_covered for row in rows_shown):
        notes.append("Where a row has one seed, the tests do not cover how seeds vary.")
    notes += main.unconverged(lines)
    title = f"Ablation of {ours.label}, on the test sets."
    return Table(columns, title, notes=notes, rules=[1])


def _differing(board: Board, metric: str, rows: Sequence[Row | None]) -> list[bool]:
    """Whether each row differs from the first."""
    others = [row for row in rows[1:] if row]
    found = p_values(board, metric, rows[0], others) if rows[0] and others else None
    corrected = dict(zip(others, holm(found), strict=True)) if found else {}
    return [bool(row and (p := corrected.get(row)) is not None and p < LEVEL) for row in rows]


def _own_pins(variant: Line, ours: Line) -> str:
    pins = {
        key: value
        for board, row in variant.rows.items()
        for key, value in row.pins.items()
        if board not in ours.rows or (key, value) not in ours.rows[board].pins.items()
    }
    return spelt(pins) if pins else ""


def _times(findings: Findings) -> Table:
    main = findings.main
    columns = [_texts("Model", (line.label for line in main.lines))]
    for board, heading in main.headings.items():
        rows = [line.rows.get(board) for line in main.lines]
        for header, stage in (("Epoch", "epoch"), ("Train", "train"), ("Rank", "evaluate")):
            seconds = [row.seconds(stage) if row else None for row in rows]
            if any(value is not None for value in seconds):
                columns.append(
                    Column(header, [Cell(duration(s), s) for s in seconds], group=heading)
                )
    machines = {r.machine for line in main.lines for row in line.rows.values() for r in row.records}
    notes = [
        "Means over the tested fits, without the search. Rank: one pass over the test users.",
        f"Hardware{', which differs between runs' * (len(machines) > 1)}: "
        f"{'; '.join(sorted(machines))}.",
    ]
    return Table(columns, "Time to train and to rank.", notes=notes)


def _settings(findings: Findings) -> Table | None:
    headings = findings.main.headings
    body: list[list[str]] = []
    rules = []
    for line in findings.lines:
        rules.append(len(body))
        for place, (key, span) in enumerate(_ranges(line, findings).items()):
            chosen = [_chosen(line.rows.get(board), key) for board in headings]
            body.append(["" if place else line.label, key, span, *chosen])
    if not body:
        return None
    headers = ["Model", "Setting", "Range", *headings.values()]
    columns = list(map(_texts, headers, zip(*body, strict=True), strict=True))
    notes = ["Other settings are at the models' defaults or presets. Figures have three digits."]
    if any(_is_longer(row) for line in findings.lines for row in line.rows.values()):
        notes.append("Where the epochs were doubled, so were validate_every and patience.")
    if any(board.sample.folds for board in headings):
        notes.append(
            "Where the folds chose differently, the table gives the span of their choices."
        )
    title = "The ranges that were searched, and the settings that were tested."
    return Table(columns, title, notes=notes, rules=rules)


def _ranges(line: Line, findings: Findings) -> dict[str, str]:
    """What could differ from the model's defaults, each with how it was chosen."""
    spans: dict[str, list[str]] = {}
    for row in line.rows.values():
        search = row.first.search
        space = search.space if search else None
        if space is None:
            in_effect = (key for key in row.settings if key not in findings.idle[row])
            space = dict.fromkeys(in_effect, "not recorded" if search else "not searched")
        trained = {"epochs": "doubled"} if _is_longer(row) else {}
        trained |= {"best epoch": "validation"} if row.first.best_epoch else {}
        for key, span in (space | dict.fromkeys(row.pins, "fixed") | trained).items():
            spans.setdefault(key, []).append(span.replace(" | ", ", "))
    return {key: "; ".join(dict.fromkeys(texts)) for key, texts in spans.items()}


def _is_longer(row: Row) -> bool:
    return any(record.search and record.search.doublings for record in row.records)


def _chosen(row: Row | None, key: str) -> str:
    records = row.records if row else ()
    each = [record.settings | {"best epoch": record.best_epoch} for record in records]
    values: list[Any] = [settings[key] for settings in each if key in settings]
    if values and all(type(value) in (int, float) for value in values):
        return " to ".join(dict.fromkeys(map(_short, (min(values), max(values)))))
    return "; ".join(dict.fromkeys(map(spell, values))) or DASH


def _short(value: Any) -> str:
    return spell(float(f"{value:.3g}") if isinstance(value, float) else value)


def _span(texts: Iterable[str]) -> str:
    ordered = sorted(texts, key=lambda text: (len(text), text))
    return " to ".join(dict.fromkeys([ordered[0], ordered[-1]]))


def _texts(header: str, texts: Iterable[str], side: Any = "left") -> Column:
    return Column(header, list(map(Cell, texts)), side)
