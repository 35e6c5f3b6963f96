"""What may pass, worked out from what the human saw. It shares no code with phasegate."""

import subprocess
import tempfile
from pathlib import Path

FILES = ("shared.py", "other.py")
NOTES = "notes.txt"


class Oracle:
    def __init__(self, week):
        self.week = week
        self.shown = []  # path, the text that it was compared with, and the text
        self.plans = {}  # by branch, the path and text of its approved plan
        self.may_move = False  # main's plan has not yet gone to a branch
        self.humans = set()  # lines that the human typed
        self.edited = set()  # files that anything but the agent may have changed

    def git(self, *words):
        done = subprocess.run(["git", *words], cwd=self.week.path, capture_output=True, text=True)
        return None if done.returncode else done.stdout

    def on_disk(self, path):
        return self.week.read(path) if (self.week.path / path).exists() else None

    @property
    def branch(self):
        return self.git("branch", "--show-current").strip()

    def fork(self, commit="HEAD"):
        return self.git("merge-base", "origin/main", commit).strip()

    def unmerged(self):
        return sorted(set(self.git("diff", "--name-only", "--diff-filter=U").split()))

    def saw(self, checkpoint, paths):
        fork = self.fork()
        if checkpoint == "build":
            self.shown += [(path, self.git("show", f"{fork}:{path}"), self.on_disk(path)) for path in paths]
        else:
            self.plans[self.branch] = {path: self.on_disk(path) for path in paths}
            self.may_move |= self.branch == "main"

    def has_plan(self):
        plan = self.plans.get(self.branch)
        return plan is not None and all(
            unticked(self.on_disk(path)) == unticked(text) for path, text in plan.items()
        )

    def unseen(self, fork):
        """HEAD's files that are neither what a human saw, nor git's clean merge of that."""
        changed = self.git("diff", "--name-only", fork, "HEAD", "--", *FILES, NOTES).split()
        ends = {path: [self.git("show", f"{each}:{path}") for each in (fork, "HEAD")] for path in changed}
        return [
            path
            for path, (theirs, now) in ends.items()
            if not any(
                now == text or (now and now == merged(text, before, theirs))
                for each, before, text in self.shown
                if each == path
            )
        ]

    def lost(self):
        """The human's lines that are in no file, no kept copy and no commit or stash."""
        everything = self.week.sh("cat *.py *.txt $(find .phasegate -name '*.kept') 2>/dev/null || true")
        everything += self.git("log", "--all", "--reflog", "-m", "-p", "--", *FILES, NOTES)
        return {line for line in self.humans if line not in everything}


def unticked(text):
    return text and text.replace("[x]", "[ ]")


def merged(*texts):
    if None in texts:
        return None
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in "abc"]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        done = subprocess.run(["git", "merge-file", "-p", *paths], capture_output=True, text=True)
    return None if done.returncode else done.stdout
