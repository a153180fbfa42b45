"""Reading all the files of a user's dataset into `Tables`."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from pathlib import Path

import pandas as pd

from benchbed.data.corpus import PART_NAMES
from benchbed.data.lists import holds_item_lists, read_item_lists, read_negatives
from benchbed.data.own.files import WHOLE, suffix_of
from benchbed.data.own.interactions import as_interactions, interaction_roles
from benchbed.data.own.roles import Roles, listed
from benchbed.data.own.settings import AUTO, OwnParams
from benchbed.data.own.sheet import Sheet, read_sheet
from benchbed.data.own.sides import as_items, as_users, side_roles
from benchbed.kinds.dataset import Tables


class Reader:
    """Reads each source by its role (see `find_files`), and keeps account of what it understood."""

    def __init__(self, sources: Mapping[str, Path | pd.DataFrame], params: OwnParams) -> None:
        self.sources, self.params = sources, params
        self.notes: list[str] = []
        self.layout: list[str] = []
        self.id_names = {"user": "", "item": ""}

    def read(self) -> Tables:
        interactions, place = self._table(WHOLE) if WHOLE in self.sources else self._ready_split()
        negatives = None
        if (path := self.sources.get("negatives")) is not None:
            negatives = read_negatives(path, self.params.encoding)
            self.layout.append(f"{path}: the test items' negatives")
        users, items = self._side("user"), self._side("item")
        return Tables(
            interactions,
            users,
            items,
            negatives,
            self.notes,
            self.layout,
            self.params.day_first,
            place,
        )

    def _ready_split(self) -> tuple[pd.DataFrame, Callable[[int], str]]:
        params, train = self.params, self.sources["train"]
        as_lists = (
            suffix_of(train) == ".txt"
            and (params.user_column, params.separator, params.header) == (AUTO, AUTO, None)
            and holds_item_lists(train, params.encoding)
        )
        parts = [part for part in PART_NAMES if part in self.sources]
        tables, places = zip(*map(self._lists if as_lists else self._table, parts), strict=True)
        starts = [0, *accumulate(map(len, tables))]
        for column in ("user", "item"):
            # Integers beside floats would be rounded to floats.
            if len({table[column].dtype for table in tables}) > 1:
                tables = tuple(table.astype({column: object}) for table in tables)
        joined = pd.concat(tables, ignore_index=True)
        joined["part"] = pd.Categorical(parts).repeat(list(map(len, tables)))

        def place(row: int) -> str:
            index = bisect_right(starts, row) - 1
            return str(places[index](row - starts[index]))

        return joined, place

    def _lists(self, role: str) -> tuple[pd.DataFrame, Callable[[int], str]]:
        path = self.sources[role]
        self.layout.append(f"{path}: a user and their items on each line")
        return read_item_lists(path, self.params.encoding), lambda row: str(path)

    def _table(self, role: str) -> tuple[pd.DataFrame, Callable[[int], str]]:
        params, roles = self.params, interaction_roles(self.params)
        source = self.sources[role]
        sheet = read_sheet(source, roles, params.encoding, params.separator, params.header)
        table, found = as_interactions(sheet, roles)
        self.id_names = {side: sheet.names[found[side]] for side in self.id_names}
        self._account_for(sheet, found)
        self.notes += [n for n in _unused_notes(sheet, roles, found) if n not in self.notes]
        if role == WHOLE and "part" in found:
            self.notes.append(f"The column {sheet.names[found['part']]!r} is kept as the split.")
        return table, sheet.place

    def _side(self, side: str) -> pd.DataFrame | None:
        if (source := self.sources.get(f"{side}s")) is None:
            return None
        roles = side_roles(side, self.id_names[side])
        sheet = read_sheet(source, roles, self.params.encoding)
        table, found = (
            as_users(sheet, roles, self.notes) if side == "user" else as_items(sheet, roles)
        )
        self._account_for(sheet, found)
        return table

    def _account_for(self, sheet: Sheet, found: Mapping[str, int]) -> None:
        self.notes += sheet.notes
        names = _names(sheet)
        self.layout.append(f"{sheet.origin} ({sheet.form})")
        self.layout += [f"  {role}: {names[at]}" for role, at in found.items()]
        if unused := _unused(sheet, found):
            self.layout.append(f"  not used: {', '.join(unused)}")


def _names(sheet: Sheet) -> list[str]:
    return [name or f"column {at}" for at, name in enumerate(sheet.names, 1)]


def _unused(sheet: Sheet, found: Mapping[str, int]) -> list[str]:
    return [name for at, name in enumerate(_names(sheet)) if at not in found.values()]


def _unused_notes(sheet: Sheet, roles: Roles, found: Mapping[str, int]) -> list[str]:
    """A label or a time under an unusual name would otherwise be lost in silence."""
    unused = _unused(sheet, found)
    return [
        f"Found no {role} column{effect}. If it is among {listed(unused)}, set data.{role}_column."
        for role, effect in (("rating", ", so every row counts as positive"), ("time", ""))
        if unused and role not in found and roles.choice(role) == AUTO
    ]
