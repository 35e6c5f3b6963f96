"""A project of version 2 over several days, with a teammate and a remote."""

import os
import shutil
from unittest import mock

from tests.flow import PLAN, Flow
from tests.support import Repo

LINES = [f"line {number}" for number in range(1, 31)]


def text(**changes):
    """The shared file, with some lines replaced: `text(at3="mine")`."""
    return "".join(f"{changes.get(f'at{number}', line)}\n" for number, line in enumerate(LINES, 1))


class Week(Flow):
    """Calls are answered in this process. Without `quick`, each starts the installed hook."""

    quick = True

    def send(self, payload):
        return super().send(payload) if self.quick else self.hook(payload)

    def prepared(self, edit=("", "")):
        self.ready(edit)
        self.sh("git switch -q main; git branch -qD feature")
        self.teammate_pushes({"shared.py": text()})
        self.sh("git pull -q")
        return self

    def copy_to(self, folder):
        shutil.copytree(self.path.parent, folder, symlinks=True, dirs_exist_ok=True)
        copy = type(self)(folder / self.path.name)
        copy.theirs.sh("git remote set-url origin ../origin")
        return copy

    @property
    def theirs(self):
        return Repo(self.path.parent / "theirs")

    def teammate_pushes(self, files):
        self.theirs.sh("git switch -q main; git pull -q")
        self.theirs.put(files)
        self.theirs.sh("git add -A; git commit -qm theirs; git push -q")

    def runs(self, command):
        reply = self.bash(command)
        assert not reply.refused and "BREACH" not in reply.context, reply.refused or reply.context
        return reply

    def plans(self, title="Add hello"):
        self.dialog(PLAN.replace("Add hello", title))
        assert self.standing() == ["approved", "in_progress"]
        return self

    def hands_in(self):
        """The agent runs the tests and ends its turn. Returns what the human is told."""
        self.runs("sh check.sh")
        return self.stops()

    def approves(self):
        reply = self.types("approve")
        assert "is approved" in reply.json.get("systemMessage", ""), reply.json

    def builds(self, files):
        for name, content in files.items():
            assert not (denial := self.writes(name, content).denial), denial
        self.hands_in()
        self.approves()
        self.runs("git add -A && git commit -qm work")
        return self

    def is_open(self, name="app.py"):
        return not self.tool("Write", {"file_path": f"{self.path}/{name}", "content": "x"}).denial

    def pushes(self):
        self.runs("git push -q --force-with-lease -u origin HEAD")
        assert self.sh("git rev-parse HEAD") == self.sh(
            "git ls-remote origin $(git branch --show-current) | cut -f1"
        )

    def in_ci(self, squashed=False, branch=None):
        """`verify --base` in a fresh clone, which has none of the commits that a rebase left behind."""
        branch = branch or self.sh("git branch --show-current")
        self.sh("rm -rf ../ci; git clone -q --no-local --single-branch ../origin ../ci")
        ci = Repo(self.path.parent / "ci")
        ci.sh(f"git fetch -q origin {branch}; git switch -q --detach FETCH_HEAD")
        if squashed:
            ci.sh("git switch -q main; git merge -q --squash FETCH_HEAD; git commit -qm squashed")
        return ci.verify(base="origin/main")

    def clients_worktree(self, name, agent=None):
        """As the client makes one: for its main agent, or for the sub-agent with this id."""
        path = self.path / ".claude/worktrees" / name
        self.sh(f"git remote set-url origin {self.path.parent}/origin")
        self.sh(f"git worktree add -q --no-track -b worktree-{name} {path} origin/main")
        self.sh(f"git rev-parse origin/main > .git/worktrees/{name}/CLAUDE_BASE")
        return Worktree(path, self.path, agent)

    def shown(self):
        """What a reviewer sees in the terminal."""
        return self.cli("approve", typed="n\n").text

    def target(self):
        return (self.status()["session"] or {}).get("target")

    def parked(self):
        return [(each["target"], each["branch"]) for each in self.status()["parked"]]

    def is_sound(self):
        records = sorted((self.path / ".phasegate/records").glob("*.jsonl"))
        results = [self.verify(), *(self.verify(file=each) for each in records)]
        assert [each["error"] for each in results] == [None] * len(results)
        return True


class Worktree(Week):
    """A linked tree, worked in by a client that was started in `began`."""

    def __init__(self, path, began, agent=None):
        super().__init__(path)
        self.began, self.agent = began, agent

    def payload(self, *given, **more):
        return super().payload(*given, **more) | ({"agent_id": self.agent} if self.agent else {})

    def send(self, payload):
        with mock.patch.dict(os.environ, CLAUDE_PROJECT_DIR=str(self.began)):
            return super().send(payload)
