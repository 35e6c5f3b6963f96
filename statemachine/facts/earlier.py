"""A submission with nothing new among its checkpoint's own `covers`, whose approval would be of earlier work.

Its `before` also lists the first of the covered files that stand unchanged, for a reviewer with no checkout.
One more entry, which can be no path, counts them all: it tells "there are none" from "none were listed".
"""

from __future__ import annotations

import re

from statemachine.model.patterns import matcher
from statemachine.wording.text import counted, listed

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
        self.where = f"for {name}" if len(own) == len(manifest) else f"in {listed(self.patterns)}"
        self.deleted = [path for path in own if not manifest[path]]
        self.retouched = {path: manifest[path] for path in own if manifest[path]}
        self.unchanged = dict(sorted(unchanged.items())[:MOST_FILES])
        self.files = self.retouched | self.unchanged

    def entries(self) -> Manifest:
        """What the submission's `before` gains."""
        return {**self.unchanged, f"{_COUNT}{self.count}": None} if self.patterns else {}

    def __str__(self) -> str:
        if not self.patterns:
            return "No covered file has changed."
        said = [f"Nothing new was written {self.where}."]
        if self.deleted:
            said.append(f"{_are(list(self.deleted))} deleted.")
        if self.retouched:
            said.append(
                f"{_are(list(self.retouched))} from earlier work, with only ticks or spacing changed."
            )
        if self.count is None:
            said.append(
                f"Any unchanged file that matches {listed(self.patterns)} is from earlier work. This submission"
                " does not list them, so look in its checkout."
            )
        elif self.count > len(self.unchanged):
            said.append(
                f"{counted(self.count, 'covered file')} are from earlier work, unchanged. A review shows the"
                f" first {len(self.unchanged)}, with {self.count - len(self.unchanged):,} left out."
            )
        elif self.unchanged:
            said.append(f"{_are(list(self.unchanged))} from earlier work, unchanged.")
        elif not self.retouched:
            said.append(f"There is no file that matches {listed(self.patterns)}.")
        return " ".join(said)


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


def _are(paths: list[str]) -> str:
    return f"{listed(paths)} {'is' if len(paths) == 1 else 'are'}"
