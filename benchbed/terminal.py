"""The two consoles, and the way that outside text reaches them."""

import re

from rich.console import Console
from rich.text import Text

# Markup is off, so that a name such as "[red]x" is never read as a style.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(value: object, style: str = "") -> Text:
    """`value` as literal text, with control characters spelt out rather than obeyed."""
    return Text(_CONTROL.sub(lambda found: repr(found[0])[1:-1], str(value)), style=style)


def say(message: object, style: str = "") -> None:
    """Print a message on stderr, with no line breaks added."""
    stderr.print(plain(message, style), soft_wrap=True)
