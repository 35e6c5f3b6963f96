"""All that a reviewer needs in order to answer for one checkpoint."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from events.event import fingerprint
from phasegate.review.diffs import FileDiff, compare
from statemachine import advice, evidence
from statemachine.edge import blobs, content, upkeep
from statemachine.edge.project import Project
from statemachine.edge.turn import Turn
from statemachine.shapes import Json, Manifest, State, Verdict
from statemachine.text import listed


@dataclass
class Sheet:
    project: Project
    state: State
    name: str
    manifest: Manifest  # what an approval would fix
    before: Manifest  # what it is compared with
    after: Manifest
    is_partial: bool  # only what changed since this reviewer last looked is shown
    has_looked: bool

    @property
    def target(self) -> str:
        return self.state["session"]["target"] if self.state["session"] else ""

    @property
    def submission(self) -> str | None:
        fixed = self.state["checkpoints"][self.name]["submission"]
        return fixed["hash"] if fixed else None

    @property
    def mark(self) -> str:
        """Names exactly what is on screen."""
        return fingerprint([self.submission, self.manifest])

    @property
    def edited(self) -> list[str]:
        return self.state["checkpoints"][self.name]["drift"]

    @property
    def rejections(self) -> list[Verdict]:
        return self.state["checkpoints"][self.name]["rejections"]

    @cached_property
    def paths(self) -> list[str]:
        return sorted(path for path in self.after if self.after[path] != self.before[path])

    @property
    def evidence(self) -> Json:
        checkpoint = self.state["checkpoints"][self.name]
        return {
            key: evidence.summary(runs, checkpoint["content"]) for key, runs in checkpoint["runs"].items()
        }

    @property
    def obstacles(self) -> list[str]:
        """What would have an approval refused."""
        state = self.state
        unmet = advice.unmet(state, state["workflow"]["checkpoints"][self.name]["before"])
        breaches = state["breaches"] and f"Changed behind a shut gate: {listed(state['breaches'])}."
        return [
            each for each in (unmet, breaches, *advice.objections(state, self.name)) if isinstance(each, str)
        ]

    @property
    def opens(self) -> list[str]:
        workflow = self.state["workflow"]
        gates = [gate for gate in workflow["gates"] if gate["needs"] == self.name]
        opened = [
            f"{gate['action']} of {listed([each['text'] for each in gate['patterns']], 3)}" for gate in gates
        ]
        return opened + [
            f"work on {name}" for name, each in workflow["checkpoints"].items() if self.name in each["after"]
        ]

    def diff(self, path: str) -> FileDiff:
        old, new = self.before[path], self.after[path]
        kind = "added" if not old else "deleted" if not new else "changed"
        return compare(path, kind, *(self._contents.get(blob) if blob else b"" for blob in (old, new)))

    def fetch_only(self, paths: list[str]) -> None:
        """Spare the reading of all the other files."""
        self._contents = self._fetch(paths)

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        return self._fetch(self.paths)

    def _fetch(self, paths: list[str]) -> dict[str, bytes]:
        return blobs.fetch(
            self.project, [blob for path in paths for blob in (self.before[path], self.after[path]) if blob]
        )


def prepare(
    project: Project, name: str, reviewer: str, full: bool = False, as_it_stands: bool = False
) -> Sheet:
    def work(turn: Turn) -> Sheet:
        checkpoint = upkeep.look(turn)["checkpoints"][name]
        fixed = checkpoint["submission"]
        if fixed and not checkpoint["drift"] and not as_it_stands:
            manifest, base = fixed["manifest"], fixed["before"]
        else:
            facts = content.submission(turn, name)
            manifest, base = facts["manifest"], facts["before"]
            blobs.keep_files(project, manifest)
        seen = next(
            (each["submission"] for each in checkpoint["answered"] if each["by"]["name"] == reviewer), None
        )
        after, before = manifest, {path: base.get(path) for path in manifest}
        if seen and not full:  # a file that has left the manifest is back to what it was
            after = {path: seen["before"].get(path) for path in seen["manifest"]} | manifest
            before = before | seen["manifest"]
        return Sheet(project, turn.state, name, manifest, before, after, bool(seen) and not full, bool(seen))

    return project.transact(work)
