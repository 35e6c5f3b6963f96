"""One look at a working tree. What it reads is kept, so each attempt at an append gets a new one."""

from __future__ import annotations

from functools import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import State
    from statemachine.worktree.blobs import Blobs
    from statemachine.worktree.home import Home
    from statemachine.worktree.ignores import IgnoreRules
    from statemachine.worktree.tree import Tree


class Checkout:
    """Its parts are made when first used, as most hook calls need no git."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._ignores: IgnoreRules | None = None

    @cached_property
    def tree(self) -> Tree:
        from statemachine.worktree.tree import Tree  # noqa: PLC0415 - loads `subprocess`

        return Tree(self.home.root)

    @cached_property
    def blobs(self) -> Blobs:
        from statemachine.worktree.blobs import Blobs  # noqa: PLC0415 - as above

        return Blobs(self.home, self.tree)

    def ignores(self, state: State) -> IgnoreRules:
        from statemachine.worktree.ignores import IgnoreRules  # noqa: PLC0415 - as above

        self._ignores = self._ignores or IgnoreRules(self.home, self.tree, state)
        return self._ignores

    def save(self) -> None:
        """Keep the ignore rules that were pinned during this look, now that its events are stored."""
        if self._ignores:
            self._ignores.save()
