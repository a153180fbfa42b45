"""A board as Markdown."""

import re
from collections.abc import Sequence

from benchbed.results.sheet import Cell, make_sheet, provenance
from benchbed.results.standings import Standings

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore between letters or digits never starts emphasis.
_SPECIAL = re.compile(r"[<>&\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")


def as_markdown(standings: Standings) -> str:
    sheet = make_sheet(standings)
    figures = [
        [escape(line.name) + ("" if line.tuned else " *untuned*"), *map(_cell, line.cells)]
        for line in sheet.lines
    ]
    sources = [provenance(row) for row in standings.rows]
    blocks = [
        f"# {escape(sheet.title)}",
        escape(sheet.facts),
        _table(["Model", *map(escape, sheet.headers)], figures),
        *map(escape, sheet.notes),
        "## Behind the rows",
        escape(sheet.basis),
        *(_entry(source) for source in sources),
    ]
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), text)


def _cell(cell: Cell) -> str:
    text = f"**{cell.text}**" if cell.best else escape(cell.text)
    return text + (f" ± {cell.spread}" if cell.spread else "") + f" {cell.mark}".rstrip()


def _entry(source: dict[str, str]) -> str:
    (_, name), *details = source.items()
    return "\n".join([f"### {escape(name)}\n", *(f"- {k}: {escape(v)}" for k, v in details)])


def _table(headers: list[str], body: Sequence[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(headers, *body, strict=True)]
    rule = [":" + "-" * (width - 1) for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in (headers, rule, *body)
    )
