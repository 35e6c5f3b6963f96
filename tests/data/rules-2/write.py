"""How this folder was written. It is kept for provenance, and runs only where commit 85c3944 is installed.

    unshare --uts sh -c 'hostname laptop; RELEASE_VENV/bin/python tests/data/rules-2/write.py [STORY... | server | verdicts]'

A story drives the hook, the commands, the API and the review page in a scratch project, and leaves the work half
done. Ids, times and keys are new on every run, so to run a story again replaces what is frozen.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3]))  # last, so that only `tests` comes from here

from statemachine.model.catalogue import STATELESS

import phasegate
from tests import corpus, released
from tests.corpus import RULES_2 as OUT
from tests.corpus import STATE_2, VERIFIED_2
from tests.database import Database, programs
from tests.flow import PLAN, SAVED
from tests.support import BIN, SEIF, SESSION_FILE, SOURCE, Repo
from tests.week import text

RELEASE = "85c3944"
STORIES = {}
AGENT = {"kind": "agent", "name": "agent", "channel": "shell"}
MINE = {"app.py": "x = 2\n"}
LONGER = f"{PLAN}- [ ] more\n"


def story(function):
    STORIES[function.__name__.replace("_", "-")] = function
    return function


def unforeseen(path, line="agent"):
    """A command whose write the hook cannot foresee."""
    return f"python -c \"print('{line}', file=open('{path}', 'a'))\""


class Stage(released.Tree):
    def begins(self, *options, more="", edit=("", ""), files=(), workflow=None, branch="feature"):
        """Set up by `init`, pushed, and on a new branch."""
        self.put(
            {"app.py": "x = 1\n", "shared.py": text(), "check.sh": "! grep -q bad app.py\n", **dict(files)}
        )
        self.sh("git init -q")
        if workflow:
            self.put({"phasegate.yaml": workflow})
        else:
            options = options or ("--auto", "--test", "sh check.sh")
        init = ("init", *options, "--from", "https://example.org/phasegate.git")
        self.answers(*init)
        if more or edit[0]:
            self.rewrites(*edit, more).answers("adopt")
        self.commit()
        self.add_remote()
        self.sh(f"git switch -qc {branch}" if branch else "")
        return self

    def rewrites(self, old="", new="", more=""):
        assert old in self.read("phasegate.yaml")
        self.put({"phasegate.yaml": self.read("phasegate.yaml").replace(old, new) + more})
        return self

    def people(self, *names):
        for name in names:
            self.sh(f"ssh-keygen -q -t ed25519 -N '' -C throw-away -f {self.key(name)}")
        rows = (
            f'  - {{name: {name}, key: "{Path(f"{self.key(name)}.pub").read_text().strip()}"}}\n'
            for name in names
        )
        return "approvers:\n" + "".join(rows)

    def must(self, action, subject=None, **options):
        result = self.human(action, subject, **options)
        assert result["ok"], result["message"]

    def waits(self, files):
        assert "waiting" in (told := self.edits(files).hands_in()), told
        return self

    def approved(self, files):
        self.waits(files).approves()
        return self

    def denied(self, command):
        assert self.refusal(command), command

    def lands(self):
        """The pull request is merged."""
        self.sh("git push -q origin HEAD:main; git fetch -q")

    def on_the_page(self, route, **form):
        with self.on_terminal("review", "--no-browser") as (process, _):
            while not (found := re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline().decode())):
                assert process.poll() is None
            browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor
            )
            with browser.open(found[0]) as page:
                address, html = page.url, page.read().decode()
            given = dict(re.findall(r'name="(csrf|mark)" (?:value|content)="([^"]*)"', html))
            browser.open(address + route, urllib.parse.urlencode(given | form).encode()).close()

    @contextlib.contextmanager
    def while_signing(self, command):
        """The agent runs this as the human is asked for their passphrase."""
        tools, path = Repo(self.path.parent / "tools"), os.environ["PATH"]
        prompt = f"(cd {self.path}; CLAUDECODE=1 {command}) </dev/null >/dev/null 2>&1"
        real = shutil.which("ssh-keygen")
        tools.put({"ssh-keygen": f'#!/bin/sh\n[ "$1 $2" != "-Y sign" ] || {prompt}\nexec {real} "$@"'})
        tools.sh("chmod +x ssh-keygen")
        os.environ["PATH"] = f"{tools.path}{os.pathsep}{path}"
        yield
        os.environ["PATH"] = path


# Reviews.


@story
def waiting(repo):
    """A build waits in its second round, with an executable, a link, a deletion and marks in the plan."""
    repo.begins(files={"old.py": "old\n"})
    assert repo.writes("app.py").denial and repo.writes("phasegate.yaml").denial
    repo.edits({SAVED: f"{PLAN}- [-] wave\n- [~] smile\n"}).stops()
    assert not repo.ask("start", "build")["ok"]
    repo.must("approve", "plan", reason="Go on.", comments=[{"path": SAVED, "line": 3, "text": "Briefly."}])
    repo.edits({"app.py": "bad\n", "run.sh": "true\n"}).bash("sh check.sh")
    repo.runs("chmod +x run.sh && ln -s app.py main.py && rm old.py")
    repo.waits(MINE).types("reject say three")
    repo.waits({"app.py": "x = 3\n"}).runs("git add -A && git commit -qm work")
    repo.denied("git push origin HEAD")


@story
def rejected(repo):
    """A rejection whose comments have every key."""
    repo.begins().plans().waits({"shared.py": text(at3="one", at4="two")})
    comments = [
        {
            "path": "shared.py",
            "line": 3,
            "end_line": 4,
            "quote": "one\ntwo",
            "text": "Why?",
            "suggestion": "both",
        },
        {"path": "shared.py", "line": 3, "side": "old", "quote": "line 3", "text": "This was right."},
        {"path": "shared.py", "line": 0, "text": "Too long."},
    ]
    repo.must("reject", "build", reason="See the comments.", comments=comments)
    repo.waits({"shared.py": text(at3="one", at4="three")})
    on_earlier = {"path": "shared.py", "line": 4, "side": "old", "quote": "two", "text": "Better."}
    earlier = repo.events("checkpoint.submitted")[-2]["data"]["manifest"]["shared.py"]
    comments[0] |= {"quote": "one\nthree"}
    repo.must("reject", "build", reason="Not yet.", comments=[comments[0], on_earlier | {"blob": earlier}])


@story
def narrowed(repo):
    """Three files were left out of an approval. The agent has taken one in, and the others still lie there."""
    repo.begins().plans().put({"notes.txt": "mine\n", "draft.py": "draft\n", "todo.txt": "mine too\n"})
    repo.waits(MINE).types("approve --leave-out notes.txt draft.py todo.txt")
    repo.denied("git add -A && git commit -m all")
    repo.waits({"draft.py": "done\n"}).approves()
    repo.runs("git switch -qc aside origin/main")
    repo.runs("phasegate begin aside && phasegate abandon")
    repo.runs("git switch -q feature && git branch -qD aside")


@story
def history(repo):
    """A file that only the commits between hold was reviewed and approved. Nothing is pushed yet."""
    repo.begins().plans().edits({"scratch.txt": "for a while\n"})
    repo.runs("git add -A && git commit -qm scratch")
    repo.runs("git rm -q scratch.txt && git commit -qm tidy")
    repo.builds(MINE)


@story
def settings(repo):
    """The agent changed Claude Code's settings, which no gate took in, in one finished session and one open."""

    def allows(rule):
        now = json.loads(repo.read(".claude/settings.json"))
        now.setdefault("permissions", {}).setdefault("allow", []).append(rule)
        repo.edits({".claude/settings.json": json.dumps(now, indent=2) + "\n"})

    repo.begins(branch="earlier")
    allows("Bash(make:*)")
    repo.edits({".claude/settings.local.json": "{}\n"})
    repo.runs("rm .claude/settings.local.json")
    repo.plans("Earlier work").builds({"earlier.py": "e\n"}).pushes()
    repo.lands()
    repo.runs("git switch -qc feature")
    repo.plans()
    allows("Bash(ls:*)")
    repo.approved(MINE)


@story
def watched(repo):
    """Watch mode let a write and a push through. The plan waits."""
    repo.begins("--auto", "--watch", "--test", "sh check.sh").edits(MINE)
    assert repo.writes("phasegate.yaml").denial
    repo.runs("git commit -qam early")
    repo.pushes()
    repo.edits({SAVED: PLAN}).stops()


# Amendments.


@story
def amended(repo):
    """One amendment was undone and one reset the build. A third waits, and the approved build is kept for it."""
    repo.begins().plans().approved(MINE).edits({SAVED: LONGER}).stops()
    repo.edits({SAVED: PLAN}).stops()
    repo.edits({SAVED: LONGER}).stops()
    repo.types("approve --reset-later")
    repo.approved({"app.py": "x = 3\n"}).edits({SAVED: f"{LONGER}- [ ] a typo\n"}).stops()
    repo.runs("git add -A && git commit -qm work")
    repo.denied("git push origin HEAD")


@story
def withdrawn(repo):
    """An amendment was withdrawn, and the approved build was reset with it."""
    repo.begins().plans().approved(MINE).edits({SAVED: LONGER}).stops()
    repo.types("reject not that")
    repo.runs("phasegate reopen plan -m 'think again'")
    repo.runs("git add -A && git commit -qm work")


# Branches.


@story
def parked(repo):
    """A feature is parked with its work in a stash, behind a hotfix. Other sessions moved or were forgotten."""
    repo.begins(branch=None).plans("Thrown away")
    repo.runs("git switch -qc gone && git add -A && git commit -qm plan")
    repo.runs("git switch -q --detach main")
    repo.plans("On no branch").runs("git add -A && git commit -qm plan")
    repo.runs("git switch -qc ready origin/main")
    repo.plans("Ready").approved({"ready.py": "r\n"})
    repo.sh("git add -A; git commit -qm work; git switch -qc hello origin/main")
    repo.runs("git push -q origin ready")
    repo.plans().edits(MINE).runs("git branch -m greeting")
    repo.runs("git stash -qu")
    repo.runs("git switch -qc other origin/main")
    repo.runs("git switch -q greeting")
    repo.runs("git switch -qc hotfix origin/main")
    repo.denied("echo more >> app.py")
    repo.runs("git branch -qD gone other && git branch -m greeting feature")
    repo.types("small fix the third line")
    repo.builds({"shared.py": text(at3="fixed")}).status()


@story
def resumed(repo):
    """A finished and pushed session was taken up again, and the new work is begun."""
    repo.begins().plans().builds(MINE).pushes()
    repo.types("resume say three, as the review asks")
    repo.edits({"app.py": "x = 3\n"})


@story
def carried(repo):
    """An approval was carried through one rebase and pushed, and through a second, which is not pushed."""
    repo.begins().plans().builds({"shared.py": text(at3="mine")})
    repo.teammate_pushes({"shared.py": text(at25="theirs")})
    repo.runs("git pull -q --rebase origin main")
    repo.sh("git switch -qc undoing")
    repo.put({"shared.py": text(at3="mine")})
    repo.sh("git commit -qa --amend --no-edit; git switch -q feature")
    repo.denied("git push origin undoing")
    repo.pushes()
    repo.teammate_pushes({"shared.py": text(at20="again", at25="theirs")})
    repo.runs("git pull -q --rebase origin main")


@story
def resolving(repo):
    """A finished session returned for a conflict, whose resolution waits."""
    repo.begins().plans().builds({"shared.py": text(at10="mine"), "new.py": "new\n"})
    repo.teammate_pushes({"shared.py": text(at10="theirs")})
    repo.runs("git fetch -q && git merge --no-edit origin/main")
    repo.edits({"shared.py": text(at10="both")}).runs("git commit -qa --no-edit")
    assert "waiting" in repo.hands_in()


@story
def branches(repo):
    """A branch for each way in which work is approved, or is not."""

    def on(name):
        repo.runs(f"git switch -qc {name} origin/main")
        return {f"{name}.py": f"{name}\n"}

    repo.begins(branch=None)
    work = on("approved")
    repo.plans("Approved").builds(work)
    work = on("quick")
    repo.put(work)
    repo.answers("quick", "-m", "trivial")
    repo.commit()
    work = on("overridden")
    repo.plans("Overridden").edits(work).answers("override", "build", "-m", "the tests are down")
    repo.runs("git add -A && git commit -qm work")
    work = on("edited")
    repo.plans("Edited").builds(work).put({"edited.py": "after the approval\n"})
    repo.commit()
    work = on("executable")
    repo.plans("Executable").builds(work).sh("chmod +x executable.py")
    repo.commit()
    work = on("reopened")
    repo.plans("Reopened").builds(work).answers("resume")
    repo.answers("reopen", "build", "-m", "by mistake")
    repo.commit()
    repo.put(on("unapproved"))
    repo.commit()
    repo.runs("git switch -q approved")
    repo.status()


@story
def borrowed(repo):
    """One worktree's work was pushed from the parent. Another has borrowed a second plan twice, and is at work."""
    repo.begins(branch="earlier").plans("Earlier work")
    helper = repo.clients_worktree("agent-a", "a")
    assert helper.is_open()
    repo.clients_worktree("done").builds({"earlier.py": "e\n"}).runs("ls")
    assert not helper.is_open()
    repo.runs("git merge -q worktree-done")
    repo.pushes()
    repo.commit()
    repo.runs("git switch -qc feature origin/main")
    tree = repo.plans().clients_worktree("busy")
    assert not tree.writes("app.py", "x = 2\n").denial
    repo.edits({SAVED: LONGER})
    assert tree.writes("app.py").denial
    repo.stops()
    repo.approves()
    repo.sh("git switch -qc aside origin/main")
    assert tree.writes("app.py").denial
    repo.sh("git switch -q feature; git branch -qD aside")
    assert not tree.writes("app.py", "x = 3\n").denial


# What got past a shut gate.


@story
def outside(repo):
    """The plan waits. Two files are marked as changed outside, one perhaps by a job, and a third mark has ended."""
    repo.begins(branch="earlier").edits({"docs/plans/earlier.md": "# Earlier\n"}).stops()
    repo.put({"earlier.py": "by hand\n"})
    repo.approves()
    repo.hands_in()
    repo.approves()
    repo.runs("git add -A && git commit -qm work")
    repo.runs("git switch -qc feature origin/main")
    repo.edits({SAVED: PLAN}).stops()
    repo.put({"shared.py": text(at20="by hand"), "gone.py": "by hand\n"})
    repo.status()
    repo.sh("rm gone.py")
    repo.runs("true &")
    repo.stops()
    repo.put({"notes.txt": "by hand\n"})
    repo.status()
    repo.runs("git switch -qc aside origin/main")
    repo.runs("phasegate begin aside && phasegate abandon")
    repo.runs("git switch -q feature && git branch -qD aside")


@story
def breached(repo):
    """One breach was put back, one stashed and one accepted. Three are open: undoable, declined and a human's."""
    repo.begins(more="outside_changes: breach\n").edits({SAVED: PLAN}).stops()
    repo.bash(unforeseen("app.py"))
    repo.runs("git restore app.py")
    repo.bash(f"{unforeseen('shared.py', 'hidden')} && git stash -q")
    repo.bash(unforeseen("uv.lock"))
    repo.stops()
    repo.types("accept")
    repo.put({"notes.txt": "a human's\n"})
    repo.status()
    repo.bash(unforeseen("app.py", "# declined"))
    repo.bash(unforeseen("new.py"))
    repo.on_the_page(
        "breaches", action="put back", files=json.dumps({"app.py": repo.sh("git hash-object app.py")})
    )
    assert repo.breaches() == ["app.py", "new.py", "notes.txt"]


@story
def abandoned(repo):
    """The agent has discarded one of an abandoned session's files. Two are left, as is the plan."""
    repo.begins().plans("A dead end").approved({"app.py": "x = 0\n", "one.py": "1\n", "two.py": "2\n"})
    repo.answers("abandon", "-m", "a dead end")
    repo.runs("rm one.py")


# Keys and quorums.


@story
def signed(repo):
    """Every kind of signed event but an endorsement. A resumed session's build waits for a signature."""
    repo.begins(more=f"outside_changes: review\napprovals: [signed]\n{repo.people('rita')}", branch="earlier")
    repo.rewrites(more="notify: 'true'\n").signs("rita", "adopt")
    with repo.while_signing("phasegate finish"):
        repo.signs("rita", "quick", "-m", "tell me")
    repo.commit()
    repo.lands()
    repo.runs("git switch -qc feature")
    repo.edits({SAVED: PLAN})
    repo.bash(f"{unforeseen('a.py')} && {unforeseen('b.py')}")
    with repo.while_signing("phasegate begin renamed"):
        repo.signs("rita", "accept", "--all")
    repo.signs("rita", "skip", "plan", "-m", "small")
    with repo.while_signing("phasegate run -- sh check.sh"):
        repo.edits(MINE).signs("rita", "override", "build", "-m", "no time")
    repo.runs("git add -A && git commit -qm work")
    repo.signs("rita", "resume", "-m", "more")
    repo.put({"notes.txt": "mine\n"})
    repo.waits({"app.py": "x = 3\n"}).signs("rita", "approve", "--leave-out", "notes.txt")
    repo.sh("rm notes.txt")
    repo.waits({"app.py": "x = 4\n"})


def by_two(repo):
    people = repo.people("rita", "sam", "lee")
    edit = ("  build:\n", "  build:\n    approvers: [rita, sam, lee]\n    quorum: 2\n")
    return repo.begins(edit=edit, more=f"approvals: [signed, terminal, chat, dialog]\n{people}")


@story
def endorsed(repo):
    """One of two has endorsed the build, with a comment."""
    by_two(repo).plans().waits(MINE)
    said = [{"path": "app.py", "line": 1, "quote": "x = 2", "text": "Good."}]
    repo.must("approve", "build", key=repo.key("rita"), reason="Fine by me.", comments=said)
    assert repo.human("approve", "build", key=repo.key("rita"))["why"] == "endorsed_already"
    repo.runs("git add -A && git commit -qm work")


@story
def proposed(repo):
    """Two people changed the workflow, and a change came from upstream. One of two has endorsed a third."""
    by_two(repo).rewrites(more="notify: 'true'\n")
    repo.signs("rita", "adopt")
    repo.signs("sam", "adopt")
    repo.answers("quick", "-m", "tell us")
    repo.commit()
    repo.lands()
    repo.teammate_pushes({"phasegate.yaml": repo.read("phasegate.yaml").replace("'true'", "':'")})
    repo.sh("git pull -q origin main")
    repo.answers("adopt")
    repo.rewrites("quorum: 2", "quorum: 3").signs("rita", "adopt")


# Workflows. Each project is left with its first checkpoint answered, or waiting.


def with_preset(repo, name, documents, *options):
    repo.begins("--preset", name, *options).edits(documents).stops()
    return repo


@story
def preset_auto(repo):
    """A session that began by itself was named."""
    with_preset(repo, "auto", {SAVED: PLAN}).runs("phasegate begin greeting")


@story
def preset_plan_build(repo):
    """Version 1, whose events need only rules 1. The plan was approved though it had not changed."""
    repo.begins("--preset", "plan-build", files={"PLAN.md": PLAN}).do("begin greeting").through("plan")
    repo.do("start build").edits(MINE)


@story
def preset_spec_kit(repo):
    """An old spec was taken up by name, and approved."""
    repo.begins("--preset", "spec-kit", files={"specs/001-hello/spec.md": "# Hello\n"})
    repo.runs("phasegate begin --name 001-hello && phasegate submit spec")
    repo.approves()


@story
def preset_kiro(repo):
    """The name that was guessed followed the spec's folder."""
    with_preset(repo, "kiro", {".kiro/specs/helo/requirements.md": "# Hello\n"}).types(
        "reject a typo in the name"
    )
    repo.runs("mv .kiro/specs/helo .kiro/specs/hello")
    repo.stops()


@story
def preset_openspec(repo):
    """The approved proposal was archived."""
    with_preset(repo, "openspec", {"openspec/changes/hello/proposal.md": PLAN}).approves()
    repo.edits(MINE).runs(
        "mkdir openspec/changes/archive && mv openspec/changes/hello openspec/changes/archive/"
    )


@story
def preset_test_first(repo):
    """A test that fails as expected was approved."""
    repo.begins("--preset", "test-first", files={"conftest.py": ""})
    repo.edits({"test_app.py": "def test_x():\n    from app import x\n\n    assert x == 2\n"}).bash("pytest")
    repo.stops()
    repo.approves()


@story
def preset_mistaber(repo):
    """Version 1, with a session file and a commit gate."""
    repo.begins("--preset", "mistaber").do("begin yd 87").put({".mistaber-artifacts/corpus-1": "sources\n"})
    repo.through("corpus-prep").edits({SEIF: "a.\n"})
    repo.denied("git add -A && git commit -m early")


@story
def drop_in(repo):
    """No `init`: approvals were imported from the session file."""
    repo.put({".gitignore": f"/{SESSION_FILE}\n"})
    repo.sh("git init -q")
    repo.commit()
    repo.add_remote()
    repo.sh("git switch -qc feature")
    repo.put({".mistaber-artifacts/corpus-1": "sources\n"})
    repo.put({SESSION_FILE: "target: yd 87\ncheckpoints:\n  corpus-prep: {status: approved}\n"})
    repo.edits({SEIF: "a.\n"})


EVERY_KEY = """\
version: %(version)s
steps: %(steps)s
mode: enforce
file_modes: %(file_modes)s
sessions: %(sessions)s
clean_merges: %(clean_merges)s
outside_changes: %(outside_changes)s
amendments: %(amendments)s
plan_mode: plan
store: sqlite
session_file: .session.yaml
notify: "true"
approvals: [terminal, chat, signed, dialog]
%(people)s  - {name: sam, login: sam}
tools: {mcp__site__*: [page, jobs.out]}
remote_tools: [mcp__wiki__*]
messages:
  allowed: "Go on with {file_path}."
  no_session: "Begin before you write {file_path}."
  not_approved: "{checkpoint} is {status}."
checks:
  parses: {files: ["*.json"], command: "grep -q '^{' {file}", timeout: 10}
  in-place: {files: ["/web/*.js"], command: "test -s {file}", when: after}
  absent: {files: ["*.json"], command: "no-such-linter {file}", required: false}
  no-keys: {files: ["**"], forbid: "NOT[ ]FOR[ ]GIT", message: "That stays out of the repository."}
checkpoints:
  plan:
    covers: ["/plans/{name}.md"]
    archive: /plans/done/
    ignore_ticks: true
    skip: human
  api:
    after: plan
    skip: untouched
    evidence:
      tests: {reader: pytest, expect: pass}
      compile: {reader: clingo, required: false}
  web:
    after: [plan]
    evidence:
      tests: {dir: web, command: sh test.sh, reader: junit, path: "out/*.xml"}
  release:
    after: [api, web]
    covers: /VERSION
    approvers: [rita]
    quorum: 1
gates:
  - {write: [/api/, /web/], needs: plan}
  - {commit: /api/, needs: api}
  - {push: [/web/, "!/web/out/"], needs: web}
  - {push: /VERSION, needs: release}
"""
DEFAULTS = {
    "steps": ("manual", "auto"),
    "file_modes": ("false", "true"),
    "sessions": ("per-tree", "per-branch"),
    "clean_merges": ("review", "carry"),
    "outside_changes": ("breach", "review"),
    "amendments": ("reset-later", "keep-later"),
}
REPORT = """mkdir -p out; echo '<testsuite tests="1"><testcase name="a"/></testsuite>' > out/a.xml\n"""


def with_every_key(repo, version):
    """Each key that has two defaults is at the other version's."""
    keys = {key: both[2 - version] for key, both in DEFAULTS.items()}
    workflow = EVERY_KEY % {"version": version, "people": repo.people("rita"), **keys}
    repo.begins(workflow=workflow, files={"web/test.sh": REPORT, "api/a.py": "a\n", ".gitignore": "out/\n"})
    repo.do("begin hello").edits({"plans/hello.md": PLAN})
    repo.ask("start", "plan")
    repo.do("submit plan", "approve plan").ask("start", "web")
    assert repo.writes("web/a.json", "no\n").denial and repo.writes("web/a.js", "NOT FOR GIT\n").denial
    repo.edits({"web/a.json": "{}\n", "web/a.js": "a\n"}).runs("cd web && sh test.sh")
    repo.do("submit web", "approve web").edits({"VERSION": "1\n"}).ask("start", "release")
    repo.do("submit release")


@story
def every_key_1(repo):
    with_every_key(repo, 1)


@story
def every_key_2(repo):
    with_every_key(repo, 2)


# On PostgreSQL. These are told together, as they share one server.

ON_A_SERVER = {}


def on_a_server(function):
    ON_A_SERVER[function.__name__.replace("_", "-")] = function
    return function


def planned_on_a_server(repo, more=""):
    repo.begins(workflow=SERVER_WORKFLOW + more).edits({SAVED: PLAN}).stops()
    repo.answers("approve", role="rita")
    return repo


SERVER_WORKFLOW = """\
version: 2
store: postgresql:///gate
gates:
  - {write: ["**", "!/docs/plans/"], needs: plan}
  - {push: ["**", "!/docs/plans/"], needs: build}
checkpoints:
  plan: {covers: [/docs/plans/*.md]}
  build:
    evidence:
      tests: {command: sh check.sh}
"""


def stray_event(repo):
    """A script with the agent's role starts a checkpoint that waits."""
    last, head = json.loads(repo.logs()["project"][-1]), repo.status()["head"]
    data = {"checkpoint": "build", "from": "pending_review", "to": "approved", "reason": None}
    place = {"rules": 1, "seq": head["seq"] + 1, "prev": head["hash"], "id": head["hash"][:32]}
    line = corpus.encode(last | place | {"type": "checkpoint.started", "actor": AGENT, "data": data})
    call = f"SELECT phasegate.append('{last['log']}', '{head['hash']}', ARRAY['{line}'], NULL, false)"
    subprocess.run([f"{programs()}/psql", "-Xqc", call, "gate"], check=True, stdout=subprocess.DEVNULL)
    return last["log"]


@on_a_server
def server_set_aside(repo):
    """An event was set aside, and the build waits."""
    log = stray_event(planned_on_a_server(repo).waits(MINE))
    repo.answers("set-aside", "--log", log, "-m", "a script wrote to the database", role="rita")
    repo.runs("git add -A && git commit -qm work")


@on_a_server
def server_broken(repo):
    """An event breaks the rules, and nobody has set it aside."""
    stray_event(planned_on_a_server(repo).waits(MINE))


@on_a_server
def server_endorsed(repo):
    """One of two logins has endorsed the build."""
    more = "    quorum: 2\napprovers: [{name: Rita, login: rita}, {name: Sam, login: sam}]\n"
    planned_on_a_server(repo, more).waits(MINE).answers("approve", role="rita")
    repo.runs("git add -A && git commit -qm work")


def tell_on_a_server(scratch):
    server = Database(empty=True)
    try:
        os.environ.update(released.environment(server))
        server.sql("admin", "CREATE DATABASE gate")
        elsewhere = released.Tree(scratch / "elsewhere")
        elsewhere.answers("store", "init", role="admin")
        for name, role in {
            "agent": "agent",
            "rita": "reviewer",
            "sam": "reviewer",
            "auditor": "auditor",
        }.items():
            server.sql("admin", f"CREATE ROLE {name} LOGIN IN ROLE phasegate_{role}")
        for name, tell in ON_A_SERVER.items():
            tell(repo := stage(name, scratch))
            keep(name, repo)
        dumps = {
            "roles.sql": ["pg_dumpall", "--roles-only"],
            "gate.sql": ["pg_dump", "--schema=phasegate", "gate"],
        }
        for file, (program, *words) in dumps.items():
            dump = subprocess.check_output([f"{programs()}/{program}", "-U", "admin", *words], text=True)
            # The owner exists on any server, and older versions of psql have no \restrict.
            dump = re.sub(r"(?m)^(--.*|\\(un)?restrict .*|(CREATE|ALTER) ROLE admin\b.*|)\n", "", dump)
            (OUT / "postgres" / file).write_text(dump)
        judge_trees(ON_A_SERVER.keys() - {"server-broken"}, scratch)
    finally:
        server.destroy()
        for name in released.environment(server):
            del os.environ[name]


# Keeping it all.


def keep(name, repo):
    """A story's logs, records, workflow and tree."""
    for old in OUT.glob(f"{name}.*jsonl"):
        old.unlink()
    folder = repo.path.parent
    for tree in [repo, *map(Repo, sorted(repo.path.glob(".claude/worktrees/*")))]:
        prefix = name if tree is repo else f"{name}.{tree.path.name}"
        (OUT / f"{prefix}.jsonl").write_text(tree.cli("export").stdout)
        if name in WITH_RECORDS:
            for number, record in enumerate(sorted(tree.path.glob(".phasegate/records/*.jsonl")), 1):
                if record.read_bytes() not in (each.read_bytes() for each in OUT.glob(f"{name}.*record*")):
                    shutil.copyfile(record, OUT / f"{prefix}.record-{number}.jsonl")
    if name.startswith(("preset-", "every-key-")):
        shutil.copyfile(repo.path / "phasegate.yaml", OUT / "workflows" / f"{name}.yaml")
    for scrap in (
        folder / "theirs",
        folder / "tools",
        repo.path / "__pycache__",
        repo.path / ".pytest_cache",
    ):
        shutil.rmtree(scrap, ignore_errors=True)
    places = {
        bytes(folder): released.FOLDER,
        bytes(folder.parents[1]): b"/frozen",
        bytes(BIN): released.COMMANDS,
    }
    released.replace_in(folder, places)
    objects = repo.sh("git cat-file --batch-all-objects --batch | tr -cd '[:print:]'").encode()
    files = [each for each in (*folder.rglob("*"), *OUT.glob(f"{name}.*")) if each.is_file()]
    texts = [objects, *(each.read_bytes() for each in files)]
    for place in (folder.parents[1], BIN.parent, SOURCE):
        assert not any(bytes(place) in each for each in texts), f"{name} names {place}"


def pack(trees):
    """In one archive, as they have so much in common."""

    def nobody(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(released.TREES, "w:xz") as archive:
        for each in sorted(trees.iterdir()):
            archive.add(each, each.name, filter=nobody)


def stage(name, scratch):
    shutil.rmtree(scratch / "trees" / name, ignore_errors=True)
    return Stage(scratch / "trees" / name / "project")


# Every tree has its records. These also stand alone, as they hold what no other record does.
WITH_RECORDS = ("amended", "borrowed", "parked", "proposed", "resolving", "server-set-aside", "signed")


def judge_trees(names, scratch):
    """What the release says of these trees, once they are packed and then unpacked elsewhere."""
    pack(scratch / "trees")
    verdicts = json.loads(released.VERDICTS.read_text()) if released.VERDICTS.exists() else {}
    for name in names:
        tree = released.Tree.unpacked(name, scratch / "unpacked")
        verdicts[name] = {"status": tree.state(), "branches": tree.branches()}
    rows = (f'"{name}":{corpus.encode(verdicts[name])}' for name in sorted(verdicts))
    released.VERDICTS.write_text("{\n" + ",\n".join(rows) + "\n}\n")


def judge_logs(scratch):
    logs = sorted(each for each in OUT.glob("*.jsonl") if each.stem not in ("verdicts", "forgeries"))
    verdicts, forgeries, seen = [], [], set()
    for log in logs:
        events, verified = corpus.events(log.name, OUT), corpus.verified(log, VERIFIED_2)
        good = events if verified["verified"] else events[:-1]
        moments = {*(each["seq"] for each in good if each["type"] not in STATELESS), good[-1]["seq"]}
        states = {seq: corpus.replayed(log, seq, STATE_2) for seq in sorted(moments)}
        verdicts.append({"log": log.name, "verify": verified, "replay": states})
        for forgery in forgeries_of(log.name, good, seen) if "record" not in log.name else ():
            forgeries.append(judged(forgery, scratch))
            if forgeries[-1]["verdict"] == "error":  # the event has lost what made it one of rules 2
                ((seq, edits),) = forgery["then"]
                older = {"what": f"{forgery['what']}, under rules 1", "then": [[seq, edits | {"rules": 1}]]}
                forgeries.append(judged(forgery | older, scratch))
    forgeries = [each for each in forgeries if each["verdict"][0] is not None]
    for name, cases in (("verdicts.jsonl", verdicts), ("forgeries.jsonl", forgeries)):
        (OUT / name).write_text("".join(f"{corpus.encode(each)}\n" for each in cases))


def judged(forgery, scratch):
    (file := scratch / "forged.jsonl").write_text(corpus.forged(forgery, OUT))
    return {**forgery, "verdict": corpus.verdict(file, STATE_2)}


def forgeries_of(log, events, seen):
    """Each kind of event, where it first occurs: left out, by the agent, reversed, and without each of its keys."""
    for event in (
        each for each in events if each["seq"] > 1 and (each["rules"] == 2 or log == "settings.jsonl")
    ):
        seq, kind, data = event["seq"], event["type"], event["data"]
        variant = " ".join([kind, *(str(data[key]) for key in ("outcome", "why") if data.get(key))])
        variant += ", signed," * ("signature" in data)
        keys = [f"data.{key}" for key in data] + [f"data.facts.{key}" for key in data.get("facts", ())]
        edits = {f"without {key}": (seq, {f"-{key}": None}) for key in keys if key not in PLAIN_KEYS}
        if kind in STATELESS[:2]:
            other = {"type": "gate.allowed", "data.why": "approved"}
            other = other if kind == "gate.denied" else {"type": "gate.denied", "data.why": "not_approved"}
            edits["reversed"] = (seq, other)
        elif seq < events[-1]["seq"]:
            edits["left out"] = (seq + 1, {})
        if event["actor"]["kind"] == "human":
            edits["by the agent"] = (seq, {"actor": AGENT})
        if kind == "gate.allowed" and data["action"] == "write":
            edits["of Claude Code's settings"] = (seq, {"data.paths": [".claude/settings.json"]})
        if "signature" in data:
            edits["under another name"] = (
                seq,
                {"actor.name": "sam" if event["actor"]["name"] != "sam" else "lee"},
            )
            edits["for another reason"] = (seq, {"data.reason": "another"})
        for what, then in edits.items():
            if (what := f"{variant} {what}") not in seen:
                seen.add(what)
                yield {"log": log, "what": what, "keep": seq - 1, "then": [list(then)]}


# The forgeries in `format-1/` leave these out already.
PLAIN_KEYS = {
    f"data.{key}"
    for key in [
        "action",
        "after",
        "base",
        "before",
        "checkpoint",
        "command",
        "drop_in",
        "evidence",
        "facts",
        "facts.content",
        "facts.drift",
        "from",
        "manifest",
        "needs",
        "path",
        "paths",
        "reason",
        "rule",
        "target",
        "to",
        "unticked",
        "why",
    ]
}


def main(names):
    installed = Path(phasegate.__file__).parent.parent
    listing = ["git", "ls-tree", "-r", RELEASE, "events", "hooks", "phasegate", "statemachine"]
    files = [
        line.split()[2:] for line in subprocess.check_output(listing, cwd=SOURCE, text=True).splitlines()
    ]
    ids = subprocess.check_output(
        ["git", "hash-object", *(path for _, path in files)], cwd=installed, text=True
    )
    if ids.split() != [blob for blob, _ in files] or os.uname().nodename != "laptop":
        sys.exit(f"This needs commit {RELEASE} installed, and the host name `laptop`.")
    with tempfile.TemporaryDirectory() as folder:
        scratch, path = Path(folder), f"{BIN}{os.pathsep}/usr/bin{os.pathsep}/bin"
        os.environ.clear()
        os.environ.update(
            HOME=str(scratch / "home"), PATH=path, PAGER="cat", LANG="C.UTF-8", GIT_TEMPLATE_DIR=""
        )
        settings = "[user]\nname = Reviewer\nemail = reviewer@example.org\n[init]\ndefaultBranch = main\n"
        Repo(scratch / "home").put({".gitconfig": settings})
        if names:
            shutil.unpack_archive(released.TREES, scratch / "trees")
        for name in (told := [each for each in STORIES if each in names or not names]):
            STORIES[name](repo := stage(name, scratch))
            keep(name, repo)
        judge_trees(told, scratch)
        if "server" in names or not names:
            tell_on_a_server(scratch)
        judge_logs(scratch)


if __name__ == "__main__":
    main(sys.argv[1:])
