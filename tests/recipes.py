"""A project that follows a preset, or a recipe of the manual."""

import re

from tests.support import SOURCE
from tests.week import Week

FILES = {
    "src/app.py": "x = 1\n",
    "check.sh": "! grep -q bad src/app.py\n",
    "Makefile": "test:\n\tsh check.sh\n",
}


def recipes():
    """The YAML examples of the page, by their section's heading."""
    sections = re.split(r"(?m)^## (.*)\n", (SOURCE / "docs/guides/recipes.md").read_text())[1:]
    return {
        heading: re.findall(r"```yaml\n(.*?)```", text, re.S)
        for heading, text in zip(sections[::2], sections[1::2], strict=True)
    }


class Cook(Week):
    def following(self, workflow=None, preset=None, files=(), branch="feature"):
        self.set_up(FILES | dict(files), preset=preset, test=preset and "sh check.sh", workflow=workflow)
        self.add_remote()
        if branch:
            self.sh(f"git switch -qc {branch}")
        return self

    def drafts(self, files):
        for name, text in files.items():
            assert not (denial := self.writes(name, text).denial), denial
        return self

    def passes(self, checkpoint, files=()):
        """The agent writes these and ends its turn, and the human approves. Returns what they were told."""
        told = self.drafts(dict(files)).stops()
        assert f"{checkpoint} is waiting" in told, told
        self.approves()
        return told

    def ships(self):
        self.runs("git add -A && git commit -qm work")
        self.pushes()
        result = self.in_ci()
        assert result["verified"] and result["files"] and self.is_sound(), result

    def is_open(self, name="src/app.py"):
        return super().is_open(name)

    def name(self):
        return (self.status()["session"] or {}).get("name")

    def stale(self):
        return [name for name, each in self.status()["checkpoints"].items() if each["stale"]]


def recipe(heading):
    return recipes()[heading][0]


def project(folder, files, **options):
    """On a new branch, with a remote."""
    week = Week(folder / "project").set_up(files, **options)
    week.add_remote()
    week.sh("git switch -qc feature")
    return week


def rebased_on(week, old, new):
    """CI's verdict on the pushed branch, had the base's workflow been another."""
    assert old in week.read("phasegate.yaml")
    week.teammate_pushes({"phasegate.yaml": week.read("phasegate.yaml").replace(old, new)})
    return week.in_ci()
