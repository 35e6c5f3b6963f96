"""A submission with nothing new among its checkpoint's own `covers`, whose approval would be of earlier work.

Its `before` also lists the first of the covered files that stand unchanged, for a reviewer with no checkout.
One more entry, which can be no path, counts them all: it tells "there are none" from "none were listed".
"""

from __future__ import annotations

import re

from statemachine.model.patterns import matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from statemachine.model.shapes import Manifest, State, Workflow

MOST_FILES = 20
_COUNT = "/unchanged: "


def own_files(workflow: Workflow, name: str) -> Callable[[str], bool]:
    """A test for what a checkpoint's `covers` takes in, without the patterns of its gates."""
    return matcher(workflow, workflow["checkpoints"][name]["covers"][:1])


class Earlier:
    """`count` is of all the unchanged files, or None if that is not known."""

    def __init__(
        self, workflow: Workflow, name: str, manifest: Manifest, unchanged: Manifest, count: int | None
    ) -> None:
        own = list(filter(own_files(workflow, name), manifest))
        self.count = count
        self.patterns = [each["text"] for each in workflow["checkpoints"][name]["covers"][0]]
        self.name = name
        self.is_all = len(own) == len(manifest)  # nothing else changed either
        self.deleted = [path for path in own if not manifest[path]]
        self.retouched = {path: manifest[path] for path in own if manifest[path]}
        self.unchanged = dict(sorted(unchanged.items())[:MOST_FILES])
        self.files = self.retouched | self.unchanged

    def entries(self) -> Manifest:
        """What the submission's `before` gains."""
        return {**self.unchanged, f"{_COUNT}{self.count}": None} if self.patterns else {}


def as_listed(workflow: Workflow, name: str, manifest: Manifest, before: Manifest) -> Earlier:
    """What a submission with nothing new says of the unchanged files."""
    own = own_files(workflow, name)
    unchanged: Manifest = {p: blob for p, blob in before.items() if blob and p not in manifest and own(p)}
    counts = (int(found[1]) for key in before if (found := re.fullmatch(_COUNT + "([0-9]{1,9})", key)))
    return Earlier(workflow, name, manifest, unchanged, next(counts, None))


def recorded(state: State, name: str) -> Earlier | None:
    """As far as the log alone can tell."""
    if not (fixed := state["checkpoints"][name]["submission"]):
        return None
    found = as_listed(state["workflow"], name, fixed["manifest"], fixed["before"])
    return found if found.count is not None or not fixed["manifest"] else None
