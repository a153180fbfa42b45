"""CSV in which users' text stays text."""

from collections.abc import Iterable
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def literal_cell(value: Any) -> Any:
    """A spreadsheet takes a leading apostrophe to mean text, so a formula gets one."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return "'" + value if is_formula else value


def line_ending(cells: Iterable[Any]) -> str:
    """The csv module quotes a carriage return only where lines end in one."""
    return "\r\n" if any(isinstance(cell, str) and "\r" in cell for cell in cells) else "\n"
