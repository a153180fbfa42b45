"""What a rule of the contract is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Broken(Exception):
    """What a rule saw that it forbids."""


class DoesNotApply(Exception):
    """Why a rule has nothing to test in this plugin."""


@dataclass(frozen=True)
class Rule:
    test: Callable[[Any], object]
    """Takes the subject. Its name is the rule's, and its docstring states the rule."""
    mend: str
    after: "Rule | None"
    """The rule that must hold for this one's verdict to mean anything."""
    advisory: bool
    """Whether breaking it is only a warning."""

    @property
    def name(self) -> str:
        return self.test.__name__.replace("_", "-")

    @property
    def statement(self) -> str:
        return self.test.__doc__ or ""


class Rulebook(list[Rule]):
    """The rules of one kind of plugin, in the order in which they are tested."""

    def rule(
        self, mend: str, after: Rule | None = None, advisory: bool = False
    ) -> Callable[[Callable[[Any], object]], Rule]:
        def add(test: Callable[[Any], object]) -> Rule:
            self.append(Rule(test, mend, after, advisory))
            return self[-1]

        return add


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)
