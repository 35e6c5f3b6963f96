"""A module for each kind of request: `decide` gives its events, and `evolve` folds one into a copied state."""

from __future__ import annotations

from importlib import import_module
from typing import Protocol, cast

from events.store import Event
from statemachine.model.catalogue import REQUESTS
from statemachine.model.shapes import Draft, Facts, Request, State


class Rule(Protocol):
    def decide(self, state: State, request: Request, facts: Facts) -> list[Draft]: ...

    def evolve(self, state: State, event: Event) -> None: ...


def rule_of(action: str) -> Rule:
    return cast(
        Rule, import_module(f"{__name__}.{'transition' if REQUESTS[action].is_transition else action}")
    )
