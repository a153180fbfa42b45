"""The experimental set-up in words. Each statement is read from the records."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from benchbed.base.terminal import counted
from benchbed.experiment.benchmark import MOST_VALIDATED_USERS
from benchbed.manuscript.citations import Citation, Citations
from benchbed.manuscript.findings import Findings
from benchbed.results.board import Board
from benchbed.results.main_table import Line, in_words, shared_pins
from benchbed.results.rows import Row, group_by
from benchbed.results.significance import LEVEL
from benchbed.results.table import metric_title, spelt

type Words = list[str | Citation]

_ORDERS = {
    ("time_column", "row"): "the order of a user’s items is that of the file’s rows",
    ("ties", "file"): "items with equal times keep the order that they have in the file",
}


def setup_paragraphs(findings: Findings, citations: Citations) -> dict[str, Words]:
    """By heading."""
    paragraphs = {
        "Datasets": _datasets(findings, citations),
        "Protocol": _protocols(findings, citations),
        "Models": _models(findings, citations),
        "Tuning": _tuning(findings),
        "Statistics": _statistics(findings),
        "Software and hardware": _software(findings),
    }
    return {heading: list(words) for heading, words in paragraphs.items()}


def _datasets(findings: Findings, citations: Citations) -> Iterator[str | Citation]:
    def named(board: Board) -> Words:
        sample, data = board.sample, board.sample.data
        cited = _cited(citations, "dataset", sample.dataset) if sample.dataset_plugin else []
        sizes = (
            f"{counted(data.users, 'user')}, {counted(data.items, 'item')} and "
            f"{counted(data.interactions, 'interaction')}"
        )
        filters = {
            key: value
            for key, value in sample.dataset_params.items()
            if key in ("min_rating", "k_core", "keep") and value
        }
        return [sample.dataset, *cited, f" ({sizes}{f'; {spelt(filters)}' * bool(filters)})"]

    yield "We use "
    yield from _joined(map(named, findings.metrics))
    yield ". The feedback is implicit: a user either has an item or does not."
    for (key, value), words in _ORDERS.items():
        boards = [b for b in findings.metrics if b.sample.dataset_params.get(key) == value]
        if boards:
            yield f" In {in_words([findings.main.headings[board] for board in boards])}, {words}."


def _protocols(findings: Findings, citations: Citations) -> Iterator[str | Citation]:
    headings, splits = findings.main.headings, findings.splits
    groups = group_by(headings, lambda b: (b.sample.protocol, splits[b], *findings.metrics[b]))
    for boards in groups:
        sample = boards[0].sample
        yield f"On {in_words([headings[b] for b in boards])} we" if len(groups) > 1 else "We"
        yield f" follow benchbed’s protocol “{sample.protocol}”"
        yield from _cited(citations, "protocol", sample.protocol)
        yield f". {splits[boards[0]]} "
        titles = in_words(list(map(metric_title, findings.metrics[boards[0]])))
        yield f"We report {titles} on the test set. "
    yield "On each dataset, every model meets the same split."


def _models(findings: Findings, citations: Citations) -> Iterator[str | Citation]:
    def named(line: Line) -> Words:
        first = next(iter(line.rows.values())).first
        cited = [
            *_cited(citations, "model", first.model),
            *_cited(citations, "similarity", first.similarity or ""),
        ]
        where = in_words([findings.main.headings[board] for board in line.rows])
        return [
            line.label,
            *cited,
            f" (on {where} only)" * (len(line.rows) < len(findings.metrics)),
        ]

    baselines = [line for line in findings.baselines.values() if line.rows]
    ours = named(findings.ours) if findings.ours and findings.ours.rows else []
    yield "We compare " if baselines else "We test "
    yield from [*ours, " with "] if ours and baselines else ours
    yield from _joined(map(named, baselines))
    yield "."
    if pins := shared_pins([row for line in findings.main.lines for row in line.rows.values()]):
        each = in_words([spelt({key: value}) for key, value in pins.items()])
        yield f" We fix {each} in each model that has the setting."


def _tuning(findings: Findings) -> Iterator[str]:
    rows = [row for line in findings.lines for row in line.rows.values()]
    records = [record for row in rows for record in row.records]
    metrics = in_words(sorted({metric_title(record.metric) for record in records}))
    if any(row.tuned and row.settings for row in rows):
        each = "fold" if records[0].folds else "dataset"
        yield f"We search the settings on each {each}, and choose by {metrics} on validation. "
    for budget, names in _grouped(findings, _budget).items():
        yield f"For {names}, {budget}. "
    if any(record.best_epoch for record in records):
        yield f"Validation {metrics} also chooses the number of epochs. "
    if any(record.search and record.search.longer for record in records):
        yield "A winner that is still improving at its last epoch is also tried with more epochs. "
    if any(r.counts.get("validated_users") == MOST_VALIDATED_USERS for r in records):
        yield f"Validation averages at most {MOST_VALIDATED_USERS:,} users. "
    if records[0].refit:
        yield "Each model is then fitted again on the training and validation parts, and tested."
    else:
        yield "Each model is fitted on the training part alone, and tested."


def _budget(row: Row) -> str:
    searches = [record.search for record in row.records if record.search]
    if not row.settings or (searches and searches[0].space == {}):
        return f"there is no {'other ' * bool(row.pins)}setting to search"
    if not searches:
        preset = row.first.preset
        start = f"the preset “{preset}”" if preset else "the defaults"
        return f"we take {start}{' for what is not fixed' * bool(row.pins)}, with no search"
    counts = sorted({search.trials for search in searches})
    trials = f"{counts[0]} to " * (len(counts) > 1) + counted(counts[-1], "trial")
    whole = ", which is every point of its space" * all(one.exhaustive for one in searches)
    return f"the search has {trials}{whole}"


def _statistics(findings: Findings) -> Iterator[str]:
    seeds = _grouped(findings, lambda row: counted(row.seeds, "seed"))
    each = [f"{count} for {names}" for count, names in seeds.items()]
    yield f"We test with {'; '.join(each) if len(seeds) > 1 else next(iter(seeds))}"
    if folds := next(iter(findings.metrics)).sample.folds:
        yield f", in each of {folds} folds. We report the mean and standard deviation over folds."
    elif list(seeds) != ["1 seed"]:
        yield ". We report the mean and standard deviation over seeds."
    else:
        yield "."
    if findings.ours and any(gain.p_value is not None for gain in findings.main.gains.values()):
        yield (
            f" A gain has a star if {findings.ours.label} is better than every baseline, each in a "
            f"two-sided paired test over users and seeds at p < {LEVEL}."
        )
        rows = (row for line in findings.main.lines for row in line.rows.values())
        if not all(row.seeds_covered for row in rows):
            yield " For a model with one seed, the test does not cover how seeds vary."


def _software(findings: Findings) -> Iterator[str]:
    records = [record for board in findings.metrics for record in board.records]
    versions = [
        f"{title} {' or '.join(found)}"
        for name, title in (("benchbed", "benchbed"), ("torch", "PyTorch"), ("python", "Python"))
        if (found := sorted({r.versions[name] for r in records if name in r.versions}))
    ]
    machines = "; ".join(sorted({record.machine for record in records}))
    yield f"The tested runs used {in_words(versions)}, on this hardware: {machines}."


def _grouped(findings: Findings, fact: Callable[[Row], str]) -> dict[str, str]:
    """Each value of a fact, with the models that have it, and where if that differs."""
    names: dict[str, list[str]] = {}
    headings = findings.main.headings
    for line in findings.lines:
        label = f"the variant “{line.label}”" if line.label in findings.variants else line.label
        facts = {board: fact(row) for board, row in line.rows.items()}
        for boards in group_by(facts, facts.get):
            where = f" on {in_words([headings[b] for b in boards])}" * (len(boards) < len(facts))
            names.setdefault(facts[boards[0]], []).append(label + where)
    return {value: in_words(own) for value, own in names.items()}


def _cited(citations: Citations, kind: str, name: str) -> Sequence[Citation]:
    return [citations[kind, name]] if (kind, name) in citations else []


def _joined(phrases: Iterable[Words]) -> Iterator[str | Citation]:
    every = list(phrases)
    for place, words in enumerate(every):
        yield "" if not place else " and " if place == len(every) - 1 else ", "
        yield from words
