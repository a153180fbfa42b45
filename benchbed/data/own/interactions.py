"""Giving the columns of a table of interactions their meaning."""

import pandas as pd

from benchbed.data.columns import as_texts, distinct_texts
from benchbed.data.own.files import PART_WORDS
from benchbed.data.own.roles import INTERACTIONS, Roles, listed, simplified
from benchbed.data.own.settings import AUTO, OwnParams
from benchbed.data.own.sheet import Sheet
from benchbed.errors import UserError

_BY_POSITION = ("user", "item", "rating", "time")


def interaction_roles(params: OwnParams) -> Roles:
    return Roles(INTERACTIONS, {role: getattr(params, f"{role}_column") for role in _BY_POSITION})


def as_interactions(sheet: Sheet, roles: Roles) -> tuple[pd.DataFrame, dict[str, int]]:
    """The table as `Tables.interactions` takes it, and the position of each of its columns."""
    found = roles.assign(sheet.names, sheet.origin)
    if not any(sheet.names):
        found = _by_position(sheet, roles, found)
    for role in ("user", "item"):
        if role not in found:
            raise UserError(
                f"Found no {role} column in {sheet.origin}, whose columns are "
                f"{listed(sheet.names)}. Name it with data.{role}_column."
            )
    columns = {
        role: sheet.ids(at) if role in ("user", "item") else sheet.column(at)
        for role, at in found.items()
    }
    table = pd.DataFrame(columns, copy=False)
    if table.empty:
        raise UserError(f"There are no rows in {sheet.origin}.")
    _refuse_rows_that_are_not_data(sheet, table, found)
    if "part" in table and (parts := _as_parts(table.pop("part"))) is not None:
        table["part"] = parts
    return table, {role: found[role] for role in INTERACTIONS if role in table}


def _by_position(sheet: Sheet, roles: Roles, chosen: dict[str, int]) -> dict[str, int]:
    width = len(sheet.names)
    if width > len(_BY_POSITION):
        if not {"user", "item"} <= chosen.keys():
            raise UserError(
                f"Found no header above the {width} columns of {sheet.origin}. Give their "
                "positions from 1, as in data.user_column=1 and data.item_column=2."
            )
        return chosen
    order = (
        ("user", "item", "time") if width == 3 and _holds_times(sheet.column(2)) else _BY_POSITION
    )
    return chosen | {
        role: at
        for at, role in enumerate(order[:width])
        if roles.choice(role) == AUTO and at not in chosen.values()
    }


def _holds_times(column: pd.Series) -> bool:
    """No rating is as long as an epoch time or a date."""
    texts = pd.Series(as_texts(column[:1000]), dtype=object)
    return bool(texts.str.contains(r"^\d{8}|\d[-/. ]\w+[-/. ]\d|\d,? \d{4}").mean() > 0.5)


def _as_parts(column: pd.Series) -> pd.Series | None:
    """A column that marks a ready split; None for one that merely has such a name."""
    codes, texts = distinct_texts(column)
    part_of = {word: part for part, words in PART_WORDS.items() for word in words}
    parts = [part_of.get(text.lower(), text) for text in texts]
    if not {"train", "test"} <= set(parts):
        return None
    return pd.Series(pd.Categorical(parts)[codes])


def _refuse_rows_that_are_not_data(
    sheet: Sheet, table: pd.DataFrame, found: dict[str, int]
) -> None:
    """A second header or a row of totals would pass for one more user."""
    users, items = table["user"], table["item"]
    user_name, item_name = sheet.names[found["user"]], sheet.names[found["item"]]
    if user_name and pd.api.types.is_string_dtype(users) and pd.api.types.is_string_dtype(items):
        repeats = ((users == user_name) & (items == item_name)).to_numpy(bool, na_value=False)
        if repeats.any():
            raise UserError(f"{sheet.place(int(repeats.argmax()))}: the header occurs again.")
    first = table.get(next((role for role, at in found.items() if at == 0), "user"))
    last = first.iloc[-1]
    is_label = isinstance(last, str) and simplified(last) in ("total", "totals", "grandtotal")
    if is_label and (first == last).sum() == 1:
        raise UserError(f"{sheet.place(len(table) - 1)}: this is a row of totals. Remove it.")
