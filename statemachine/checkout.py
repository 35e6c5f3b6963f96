"""One look at a working tree. What it reads is kept, so each attempt at an append gets a new one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from phasegate.statemachine.approvals import ledger
from phasegate.statemachine.git import blobs as git_blobs
from phasegate.statemachine.git import ignores as git_ignores
from phasegate.statemachine.git import tree as git_tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.shapes import Finding, State

Ledgers = Any  # the approvals room's, which imports this module


class Checkout:
    """Its parts are made when first used, as most hook calls need no git."""

    def __init__(
        self,
        home: Home,
        state: Callable[[], State] | None = None,
        ledgers: Callable[[], Ledgers] | None = None,
    ) -> None:
        """`state` is asked at each use, as a session's end or an adoption can change how files are told apart."""
        self.home = home
        self.lapses: dict[str, str] | None = None  # of borrowed checkpoints, where their lender was asked
        self.checked: dict[str, Finding] = {}  # by job, what checks found before this attempt
        self._state, self._ledgers = state, ledgers
        self._trees: dict[bool, git_tree.Tree] = {}
        self._ignores: git_ignores.IgnoreRules | None = None

    @property
    def tree(self) -> git_tree.Tree:
        state = self._state() if self._state else None
        modes = state["file_modes"] if state else False
        trunks = state["workflow"]["source"].get("trunks", []) if state else []
        if modes not in self._trees or self._trees[modes].trunks != trunks:
            other = self._trees.get(not modes)
            tree = self._trees[modes] = git_tree.Tree(self.home.root, modes, other.git if other else None)
            tree.trunks, tree.memory = trunks, self.home.cache
            tree.ledger = lambda: self.ledgers.at_hand(tree) if self._ledgers else ledger.Ledger()
        return self._trees[modes]

    @cached_property
    def ledgers(self) -> Ledgers:
        assert self._ledgers
        return self._ledgers()

    @cached_property
    def blobs(self) -> git_blobs.Blobs:
        return git_blobs.Blobs(self.home, self.tree)

    def ignores(self, state: State) -> git_ignores.IgnoreRules:
        self._ignores = self._ignores or git_ignores.IgnoreRules(self.home, self.tree, state)
        return self._ignores

    def save(self) -> None:
        """Keep the ignore rules that were pinned during this look, now that its events are stored."""
        if self._ignores:
            self._ignores.save()
