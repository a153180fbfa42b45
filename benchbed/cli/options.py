"""Options that several commands share, and the parsing of their text."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from benchbed.errors import UserError

DEFAULT_OUT = Path("leaderboards")

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder of records and boards.")]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Seeds = Annotated[int, typer.Option(min=1, metavar="N", help="Test with seeds 0 to N-1.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one record a line on stdout, and nothing else.")
]
JsonFormat = Annotated[bool, typer.Option("--json", help="The same as --format json.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A setting: layers=3, ease.l2=500, data.min_rating=4, protocol.split=temporal.",
    ),
]
BoardDatasets = Annotated[
    str | None, typer.Argument(help="Datasets or boards, with commas between. All by default.")
]
BoardProtocols = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Only the boards of these protocols.")
]
BoardMetric = Annotated[
    str | None, typer.Option(metavar="NAME", help="In place of the protocol's main metric.")
]


def key_values(texts: Iterable[str] | None, option: str = "--set") -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise UserError(f"{option} takes KEY=VALUE, not {text!r}.")
        if pairs.setdefault(key.strip(), value) != value:
            raise UserError(f"{option} gives {key.strip()} twice.")
    return pairs


def require_json_format(form: str | None) -> None:
    if form not in (None, "json"):
        raise UserError(f"Choose either --json or --format {form}.")


def comma_list(text: str) -> list[str]:
    """Split at the commas that lie outside square brackets."""
    return [part.strip() for part in re.split(r",(?![^\[]*\])", text) if part.strip()]
