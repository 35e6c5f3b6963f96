"""The main job, by the installed programs and git alone. It passes on each system, and runs under Wine too."""

import os
import re
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request

import pytest

from phasegate.statemachine import system
from tests.flow import ATTENDED, PLAN, SAVED, Flow
from tests.support import AGENT, Repo

pytestmark = pytest.mark.long
TESTS = f"{system.program_name(sys.executable)} check.py"
CODE = "src/café.py"


class Story(Flow):
    """Each of the client's calls is a run of `phasegate-hook`."""

    def send(self, payload):
        return self.hook(payload)

    def git(self, *words, env=(), passes=True):
        done = subprocess.run(
            [shutil.which("git"), *words],
            cwd=self.path,
            env=os.environ | dict(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert (done.returncode == 0) == passes, done.stdout + done.stderr
        return done.stdout + done.stderr

    def begin(self):
        self.put({"check.py": "assert 1 + 1 == 2\r\n", "src/app.py": "x = 1\r\n"})
        self.git("init", "-q")
        self.git("init", "-q", "--bare", "../origin")
        self.git("remote", "add", "origin", "../origin")
        assert self.cli("init", "--auto", "--test", TESTS).returncode == 0
        self.git("add", "-A")
        self.git("commit", "-qm", "Begin")
        self.git("push", "-qu", "origin", "main")
        self.git("switch", "-qc", "feature")
        return self

    def tests(self):
        payload = self.payload("PreToolUse", "Bash", {"command": TESTS})
        assert not self.send(payload).denial
        subprocess.run([sys.executable, "check.py"], cwd=self.path, check=True)
        return self.send(self.after(payload, ""))


def in_the_chat(story):
    assert "is approved" in story.types("approve").context


def in_a_terminal(story):
    assert (
        story.cli("approve", "--yes").returncode
        == story.cli("approve", typed="y\n", env=AGENT).returncode
        == 1
    )
    done = story.cli("approve", typed="y\n")
    assert done.returncode == 0, done.text


def on_the_page(story):
    browser = f'"{sys.executable}" -c pass %s'.replace("\\", "/")
    reply = story.hook(story.typing("review"), env={**ATTENDED, "BROWSER": browser})
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with opener.open(reply.json["reason"].rpartition(" ")[2], timeout=60) as page:
        form = dict(re.findall(r'name="(csrf|mark)" value="(.*?)"', page.read().decode()), action="approve")
        opener.open(f"{page.url}answer", urllib.parse.urlencode(form).encode(), timeout=60).close()


def test_a_feature_goes_from_its_plan_to_verify(tmp_path):
    story = Story(tmp_path / "my project").begin()
    assert f"BLOCKED: {CODE}" in story.writes(CODE).denial
    story.writes(SAVED, PLAN)
    assert "plan is waiting" in story.stops()
    in_the_chat(story)

    assert not story.writes(CODE, "y = 2\r\n").denial
    story.git("add", "src", "docs", env=AGENT)
    story.git("commit", "-qm", "Add", env=AGENT)
    assert f"carries {CODE}" in story.refusal("git push origin feature")
    assert f"carries {CODE}" in story.git("push", "origin", "feature", env=AGENT, passes=False)
    assert "Passed" in story.tests().context and "build is waiting" in story.stops()
    in_a_terminal(story)

    story.git("add", "-A", env=AGENT)
    story.git("commit", "-qm", "Record", env=AGENT)
    assert not story.refusal("git push origin feature")
    story.git("push", "origin", "feature", env=AGENT)
    verified = story.cli("verify", "--base", "origin/main")
    assert verified.returncode == 0 and f"✓ {CODE}  approved at build" in verified.text
    assert story.cli("verify").returncode == 0


def test_a_plan_is_approved_on_the_page(tmp_path):
    story = Story(tmp_path / "project").begin()
    story.writes(SAVED, PLAN)
    story.stops()
    on_the_page(story)
    assert story.standing() == ["approved", "in_progress"] and not story.writes("src/app.py").denial


def test_checks_judge_a_write(tmp_path):
    checks = "checks:\n  keys: {files: ['*.py'], forbid: KEY}\n  full: {files: ['*.txt'], command: 'test -s {file}'}\n"
    repo = Repo(tmp_path / "project").set_up(workflow=f"version: 1\ncheckpoints: {{plan: {{}}}}\n{checks}")
    assert "keys" in repo.write("a.py", "KEY = 1\r\n") and not repo.write("a.py", "x = 1\r\n")
    assert "full" in repo.write("a.txt", "") and not repo.write("a.txt", "x")


@pytest.mark.skipif(system.NAME != "Windows", reason="these paths are Windows's")
def test_every_spelling_of_a_path_meets_the_gate(tmp_path):
    repo = Repo(tmp_path / "project").set_up({"src/app.py": "x = 1\n"})
    path = str(repo.path / "src" / "app.py")
    slashed = path.replace("\\", "/")
    in_git_bash = f"/{path[0].lower()}{slashed[2:]}"
    for each in (path, slashed, in_git_bash, path.upper(), f"\\\\?\\{path}", f"{path}.", "src\\app.py"):
        assert (
            "blocked: src/app.py"
            in str(repo.tool("Write", {"file_path": each, "content": ""}).denial).lower()
        ), each
    assert "BLOCKED: src/app.py" in repo.refusal(f"echo x > {in_git_bash}")
    assert not repo.planned().write("src/app.py")
    for each in (
        ".phasegate\\local\\x",
        ".claude\\settings.json",
        ".git\\hooks\\pre-push",
        "PhaseGate.YAML. ",
        "phasegate.yaml::$DATA",
    ):
        assert repo.tool("Write", {"file_path": each, "content": "{}"}).denial, each
