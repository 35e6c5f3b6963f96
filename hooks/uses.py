"""What the entries of a `run` gate take in of one call, and all that a human is to be shown of that."""

from __future__ import annotations

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from functools import cached_property

from phasegate.events.event import fingerprint, new_id
from phasegate.hooks.bash import effects, reach
from phasegate.hooks.bash import git as bash_git
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.hooks.call import Call
from phasegate.statemachine import disk
from phasegate.statemachine.asks import messages, targets, trees
from phasegate.statemachine.asks.entries import Entries, is_list
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.gate import matches
from phasegate.statemachine.masking import hides_code, masked_command, masked_whole
from phasegate.statemachine.patterns import JUDGED
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Asked, Attempt, State, Workflow

_MOST_SCRIPT_LINES, _MOST_SCRIPT_LINE, _MOST_SHOWN, _MOST_FILES = 15, 200, 5, 1000
_SALT = "salt.json"


class Use:
    """One call, with what the entries of one project take in of it."""

    def __init__(self, call: Call, script: Script | None, project: Project, workflow: Workflow) -> None:
        self.call, self.script, self.project, self.workflow = call, script, project, workflow
        entries = Entries(workflow)
        self.reach = reach.Reach(script, entries.may_be_in) if script else None
        self.gated: list[reach.Command] = []
        found = list(self._of_tool(entries))
        for each in self.reach.commands if self.reach else ():
            path = each.path and disk.relative(each.path, project.root)
            for entry in entries.taking_in(each.words, path, each.text):
                if not (is_list(entry) and each.first in self._pinned):
                    found.append(entry)
                    self.gated.append(each)
        self.entries = list(dict.fromkeys(found))
        statements = [source for each in self.gated for source in each.statements()]
        self.sources = list(dict.fromkeys([*(self.reach.sources if self.reach else ()), *statements]))

    @cached_property
    def text(self) -> str:
        if not (tool := self.call.tool):
            return self.call.command or ""
        return f"{tool[0]} {json.dumps(tool[1], ensure_ascii=False, sort_keys=True)}"

    @property
    def can_be_shown(self) -> bool:
        return len(self.text) <= messages.MOST_COMMAND

    def attempt(self, standing: trees.Standing) -> Attempt:
        local = self.project.home.local
        if not local.get(_SALT):  # with it, no digest in the log lets anyone guess at a password
            local.put(_SALT, new_id())
        sources = [[each.path, each.whole] for each in self.sources]
        steps = [[each.step.argv, each.step.cwd] for each in self.gated]
        mark = fingerprint([local.get(_SALT), self.text, self.call.cwd, steps, sources, self._targets])
        folder = (self.gated and self.gated[0].first.cwd) or self.call.cwd
        inside = disk.relative(os.path.realpath(folder), self.project.root)
        return {
            "command": (masked_whole if self.can_be_shown else masked_command)(self.text),
            "folder": folder if inside is None else inside or ".",
            "commit": standing.commit,
            "branch": standing.branch,
            "uncommitted": standing.uncommitted,
            "entries": self.entries,
            "mark": mark,
            "exact": fingerprint([mark, standing.mark, self._named_files()]),
            "now": int(time.time()),
        }

    def asked(
        self, run: Attempt, standing: trees.Standing, needs: str | None, unapproved: list[str]
    ) -> Asked:
        firsts = [each.first for each in self.gated]
        sources = [each for each in self.sources if each.first in firsts]
        gated = dict.fromkeys(_excerpt(_typed(each.step)) for each in self.gated)
        scripts: dict[str, str] = {}
        for each in sources[:_MOST_SHOWN]:
            name = disk.relative(os.path.realpath(each.path), self.project.root) or each.path
            scripts[name] = f"{scripts.get(name, '')}\n{each.code}"
        return {
            "action": "run",
            "command": run["command"],
            "folder": run["folder"],
            "commit": run["commit"],
            "branch": run["branch"],
            "entries": run["entries"],
            "mark": run["mark"],
            "tree": standing.mark,
            "exact": run["exact"],
            "needs": needs,
            "uncommitted": run["uncommitted"],
            "unapproved": unapproved,
            "gated": list(gated)[:_MOST_FILES],
            "scripts": {name: _excerpt(code) for name, code in scripts.items()},
            "targets": [masked_whole(each) for each in self._targets],
            "hides_code": hides_code(self.text),
        }

    def changes_the_tree_first(self, checkout: Checkout, state: State) -> bool:
        """Whether an earlier step of the call is seen to change what has just been judged."""
        if not (self.script and self.gated):
            return False
        earlier = self.script.direct[: max(self.script.direct.index(each.first) for each in self.gated)]
        changes = (change.path for step in earlier for change in effects.changes(step))
        inside = [
            path for each in changes if (path := disk.relative(os.path.realpath(each), self.project.root))
        ]
        gated = [path for action in JUDGED for path, _, _ in matches(self.workflow, action, inside)]
        verbs = {bash_git.git_command(step).verb for step in earlier}
        if not verbs.isdisjoint((*bash_git.BRINGING, "apply", "am", "cherry-pick", "reset", "revert")):
            return True
        return bool(gated) and bool(set(gated) - set(checkout.ignores(state).left_out(gated)))

    def _of_tool(self, entries: Entries) -> Iterator[str]:
        if not self.call.tool or any(
            re.fullmatch("(?i)dry.?run", key) and value is True for key, value in self.call.tool[1].items()
        ):
            return
        name, given = self.call.tool
        for each in dict.fromkeys([name, *self.call.tool_names]):
            yield from entries.taking_in(
                [each], None, lambda: "\n".join([*map(str, given.values()), self.text])
            )

    @cached_property
    def _pinned(self) -> list[Step]:
        """The call's steps that are those of a pinned test command, perhaps with more options."""
        steps, found = self.script.direct if self.script else [], []
        for definition in self.workflow["checkpoints"].values():
            for spec in definition["evidence"].values():
                pinned = [each.argv for each in Script(spec.get("command", ""), self.call.cwd).direct]
                for at in range(len(steps) - len(pinned) + 1):
                    run = steps[at : at + len(pinned)]
                    found += run if all(map(_is_or_narrows, (each.argv for each in run), pinned)) else []
        return found

    @cached_property
    def _targets(self) -> list[str]:
        code = "\n".join([self.text, *(each.code for each in self.sources)])
        found = (targets.of(each.step.argv, each.step.cwd, each.step.env, code) for each in self.gated)
        return list(dict.fromkeys(each.replace(UNKNOWN, "…") for own in found for each in own))

    def _named_files(self) -> list[str | None]:
        """Git may ignore them, as it does a saved plan or a package that was built."""
        named = set()
        for each in self.gated:
            moved = [word.removeprefix("-chdir=") for word in each.words if word.startswith("-chdir=")]
            cwd = each.step.cwd and os.path.join(each.step.cwd, *moved[:1])
            places = (path for word in each.inputs() if word not in moved for path in paths(word, cwd))
            for path in map(os.path.normpath, places):
                is_a_folder = (
                    os.path.isdir(path) and disk.relative(self.call.cwd, path) is None
                )  # not the tree
                named |= {os.path.join(path, name) for name in os.listdir(path)} if is_a_folder else {path}
        return [disk.stamp(path) for path in sorted(named)[:_MOST_FILES] if os.path.isfile(path)]


def _is_or_narrows(words: list[str], pinned: list[str]) -> bool:
    more = words[len(pinned) :]
    is_narrower = more[:1] == ["--"] or all(word.startswith("-") or "=" in word for word in more)
    return words[: len(pinned)] == pinned and is_narrower


def _typed(step: Step) -> str:
    return shlex.join(step.argv).replace(UNKNOWN, "…")


def _excerpt(code: str) -> str:
    lines = [line.strip() for line in code.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    first = masked_whole("\n".join(lines[:_MOST_SCRIPT_LINES])[: messages.MOST_COMMAND]).split("\n")
    shown = [line if len(line) <= _MOST_SCRIPT_LINE else f"{line[:_MOST_SCRIPT_LINE]}…" for line in first]
    return "\n".join([*shown, *[f"… and {len(lines) - len(shown)} more lines"] * (len(lines) > len(shown))])
