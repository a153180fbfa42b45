"""One searched setting: how Optuna stores its values, and where they lie from 0 to 1."""

import json
import math
from typing import Any, get_args

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic_core import to_jsonable_python

from benchbed.base.settings import Range

type Point = dict[str, Any]
"""One value for each axis, as Optuna stores it."""

_EDGE = 0.05


class Axis:
    """A range as a line of numbers. Choices are numbered, and by size if they are numbers."""

    def __init__(self, span: Range, annotation: Any = float) -> None:
        self.range = span
        self.distribution: BaseDistribution
        self._choices = list(dict.fromkeys(map(as_stored, span.choices)))
        self.ordered = all(type(choice) in (int, float) for choice in self._choices)
        types = (annotation, *get_args(annotation))
        self._log, self._whole = span.log, int in types and float not in types
        if span.low is None or span.high is None:
            self.distribution = CategoricalDistribution(self._choices)
            self._choices.sort(key=lambda choice: choice if self.ordered else 0)
            self._low, self._high = 0.0, len(self._choices) - 1.0
            self._log, self._whole = False, True
        elif self._whole:
            self._low, self._high = math.ceil(span.low), math.floor(span.high)
            self.distribution = IntDistribution(self._low, self._high, span.log)
        else:
            self._low, self._high = span.low, span.high
            self.distribution = FloatDistribution(span.low, span.high, span.log)
        self.size = (
            self._high - self._low + 1 if self._whole or self._low == self._high else math.inf
        )
        # The ends get as much of the line as the whole numbers between them.
        ends = np.array([self._low - self._whole / 2, self._high + self._whole / 2])
        self._start, end = np.log(ends) if self._log else ends
        self._length = end - self._start or 1.0

    def holds(self, stored: Any) -> bool:
        if self._choices:
            return stored in self._choices
        return isinstance(stored, int | float) and stored in self.range

    def value(self, stored: Any) -> Any:
        """The setting's value for what Optuna stores."""
        return next((c for c in self.range.choices if as_stored(c) == stored), stored)

    def place(self, stored: Any) -> float:
        """Where a value lies. One that the range lacks takes the nearest place, or the middle."""
        number: float
        if stored in self._choices:
            number = self._choices.index(stored)
        elif not (self.ordered and isinstance(stored, int | float)):
            return float(self.snapped(np.array(0.5)))
        elif self._choices:
            number = int(np.abs(np.array(self._choices) - stored).argmin())
        else:
            number = min(max(stored, self._low), self._high)
        return float(self._places(number))

    def at(self, place: float) -> Any:
        """The stored value that is nearest to a place."""
        number = float(self._numbers(place))
        if self._choices:
            return self._choices[round(number)]
        if self._whole:
            return round(number)
        # With the digits that a board prints, `--set` can repeat a winner exactly.
        short = float(f"{number:g}")
        return short if short in self.range and abs(self.place(short) - place) < 1e-4 else number

    def counts(self, places: np.ndarray) -> np.ndarray:
        """The values if they count something, such as layers, or else ones."""
        if not (self._whole and self.ordered and all(type(c) is int for c in self._choices)):
            return np.ones_like(places)
        numbers = self._numbers(places)
        return np.maximum(
            np.take(self._choices, numbers.astype(int)) if self._choices else numbers, 1
        )

    def beyond(self, stored: Any) -> float | None:
        """A value past the end that this one is at or near, if it is. Nothing lies past zero."""
        if not self.ordered or self.size < 3:
            return None
        for side, end in ((-1, self.at(-1)), (1, self.at(2))):
            if end and abs(self.place(stored) - self.place(end)) < _EDGE:
                if self._choices and type(end) is int and end > 0:
                    # A width may have to be a multiple of something.
                    return int(end * 2**side)
                return float(end + side * 1e-6 * abs(end)) if type(end) is float else end + side
        return None

    def snapped(self, places: np.ndarray) -> np.ndarray:
        """The nearest places that have a value."""
        return self._places(self._numbers(places))

    def _places(self, numbers: Any) -> np.ndarray:
        return np.asarray(
            ((np.log(numbers) if self._log else numbers) - self._start) / self._length
        )

    def _numbers(self, places: Any) -> np.ndarray:
        line = self._start + np.clip(places, -0.01, 1.01) * self._length
        numbers = np.clip(np.exp(line) if self._log else line, self._low, self._high)
        return np.asarray(np.rint(numbers) if self._whole else numbers)


def as_stored(value: Any) -> Any:
    """A choice that is a list or a dict is stored as JSON text."""
    plain = to_jsonable_python(value)
    return json.dumps(plain) if isinstance(plain, list | dict) else plain
