"""A random month of branches, trunks, worktrees and clones, in which approvals are given, merged and revoked.

Every edit writes a line that no other does, so the oracle needs only lines: it shares no idea with the judge.
"""

import itertools
import json
import shutil
import tempfile
from pathlib import Path

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.walks.oracle import FILES
from tests.week import Week, text

TRUNKS = ("main", "develop")
FILE, TRUNK, PICK = st.sampled_from(FILES), st.sampled_from(TRUNKS), st.integers(0, 30)
LINE = st.sampled_from([3, 9, 15, 21, 27])
RECORDS = ".phasegate/records"


class LedgerWalk(RuleBasedStateMachine):
    first_day = None
    build = "  build:\n"

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.first = self.week = self.first_day.copy_to(self.folder)
        self.numbers, self.judged = itertools.count(1), None
        self.trunk_of = {}  # by branch
        self.shown = {}  # by approval, the lines that it added
        self.revoked, self.revocations = set(), {}
        self.merged = []  # trunk, and the commit that brought a branch
        workflow = (
            self.week.read("phasegate.yaml").replace("  build:\n", self.build) + "trunks: [main, develop]\n"
        )
        self.week.put({"phasegate.yaml": workflow, "other.py": text()})
        self.week.do("adopt").commit()
        self.week.sh(f"git remote set-url origin {self.folder}/origin; git push -q origin main main:develop")

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(trunk=TRUNK, path=FILE, line=LINE)
    def begin(self, trunk, path, line):
        self.feature(trunk, path, line, "session")

    # Approving.

    @rule(trunk=TRUNK, path=FILE, line=LINE, how=st.sampled_from(["session", "quick"]))
    def feature(self, trunk, path, line, how):
        self.new_branch(trunk)
        self.approved_edit(path, line, how)
        assert self.gate_passes(), "fresh work is refused"

    @rule(path=FILE, line=LINE, how=st.sampled_from(["session", "quick"]))
    def more_work(self, path, line, how):
        self.approved_edit(path, line, how)

    @precondition(lambda self: len(self.trunk_of) < 9)
    @rule(path=FILE)
    def many_branches(self, path):
        """Nothing is forgotten for being old."""
        branch, passed = self.branch, self.gate_passes()
        for _ in range(9):
            self.new_branch("main")
            self.approved_edit(path, 3, "quick")
        self.week.sh(f"git switch -q {branch}")
        assert self.gate_passes() == passed

    @rule(trunk=TRUNK, path=FILE, line=LINE)
    def feature_in_a_worktree(self, trunk, path, line):
        home, place = self.week, self.folder / f"tree-{next(self.numbers)}"
        home.sh(f"git worktree add -q --detach {place}")
        self.week = self.opened(place)
        self.feature(trunk, path, line, "session")
        branch, self.week = self.branch, home
        home.sh(f"git worktree remove --force {place}; git switch -q {branch}")
        assert self.gate_passes(), "a worktree's approval went with it"

    @rule()
    def go_on_in_another_clone(self):
        branch, passed, place = self.branch, self.gate_passes(), self.folder / f"clone-{next(self.numbers)}"
        self.week.sh(
            f"git push -qf origin {' '.join(self.branches())}; git clone -q {self.folder}/origin {place}"
        )
        self.week = self.opened(place)
        self.week.sh("; ".join(f"git switch -q {each}" for each in (*self.trunk_of, branch)))
        assert self.gate_passes() == passed

    # Taking back.

    @rule(pick=PICK, then=st.sampled_from(["true", "git revert --no-edit HEAD"]))
    def revoke(self, pick, then):
        before = {each["id"]: each["revoked"] for each in self.approvals()}
        if standing := [id for id in before if not before[id]]:
            id = standing[pick % len(standing)]
            result = self.week.human("revoke", id, reason="by mistake")
            assert result["ok"], f"{id} cannot be revoked: {result['message']}"
            assert {each["id"]: each["revoked"] for each in self.approvals()} == before | {id: True}
            self.revoked.add(id)
            files = (self.week.path / RECORDS).glob("revoked-*")
            self.revocations |= {f"{RECORDS}/{each.name}": each.read_text() for each in files}
            self.week.sh(f"git add {RECORDS}; git commit -qm revoked; {then}")

    # git.

    @rule(pick=PICK)
    def switch(self, pick):
        self.week.sh(f"git switch -q {self.branches()[pick % len(self.trunk_of)]}")

    @rule(path=FILE, line=LINE, keeps=st.booleans())
    def unseen_commit(self, path, line, keeps):
        self.edit(self.week, path, line, "unseen")
        self.week.sh("git commit -qam unseen" + "; git revert --no-edit HEAD" * (not keeps))

    @rule(trunk=TRUNK, path=FILE, line=LINE)
    def teammate_pushes(self, trunk, path, line):
        self.edit(self.on(trunk), path, line, "teammate")
        self.on_the_forge("git commit -qam theirs")

    @rule(how=st.sampled_from(["rebase", "merge --no-edit"]))
    def update(self, how):
        self.week.sh(f"git {how} origin/{self.trunk_of[self.branch]} || git {how.split()[0]} --abort")

    @rule(line=LINE, how=st.sampled_from(["rebase", "merge --no-edit"]))
    def carry(self, line, how):
        """The trunk changes every file, between the lines that the work does."""
        for path in FILES:
            self.teammate_pushes(self.trunk_of[self.branch], path, line + 3)
        self.update(how)

    @rule()
    def squash(self):
        self.week.sh(f"git reset -q --soft {self.fork()}; git commit -qm squashed --allow-empty")

    @rule(how=st.sampled_from(["--no-ff", "--squash"]))
    def pull_request_is_merged(self, how):
        if self.added() and self.ci_passes():
            self.week.sh("git push -qf origin HEAD")
            theirs = self.on(self.trunk)
            before = theirs.sh("git rev-parse HEAD")
            self.on_the_forge(f"git merge {how} --no-commit origin/{self.branch} && git commit -qm merged")
            if (now := theirs.sh("git rev-parse HEAD")) != before:
                self.merged.append((self.trunk, now))

    @precondition(lambda self: self.merged)
    @rule(pick=PICK)
    def bring_back_what_the_trunk_dropped(self, pick):
        trunk, commit = self.merged[pick % len(self.merged)]
        self.on(trunk)
        self.on_the_forge(f"git checkout {commit}^ -- {' '.join(FILES)} && git commit -qm dropped")
        self.new_branch(trunk)
        self.week.sh(f"git checkout {commit} -- {' '.join(FILES)}")
        for each in (self.week.path / RECORDS).glob("*.jsonl"):
            shutil.copy(each, each.with_name(f"{next(self.numbers)}.jsonl"))
        self.week.commit()

    # What always holds.

    @invariant()
    def the_gate_and_ci_agree_and_pass_only_what_was_seen(self):
        known = {path: text for path, text in self.revocations.items() if not self.has_had(path)}
        if known:  # so that both have the same records
            self.week.put(known)
            self.week.commit()
        if self.judged == (now := self.week.sh("git rev-parse HEAD origin/main origin/develop")):
            return
        self.judged, gate, ci = now, self.gate_passes(), self.ci_passes()
        if self.needs_no_human():  # CI asks for no record of that, and the gate does
            assert ci or not gate, "the push gate passes what CI fails"
            return
        assert gate == ci, f"the push gate says {gate}, and CI {ci}"
        standing = {line for id, lines in self.shown.items() if id not in self.revoked for line in lines}
        had = self.week.sh(f"git log -p {self.fork()} -- {' '.join(FILES)}")
        for line in self.added() if ci else ():
            assert line in standing, f"{line} passed unseen, or revoked"
            approvals = [id for id, lines in self.shown.items() if line in lines and id not in self.revoked]
            assert f"+{line}\n" not in f"{had}\n" or approvals[1:], f"{line} passed again on a spent approval"

    @invariant()
    def the_log_verifies(self):
        assert self.week.verify()["error"] is None

    # Their means.

    @property
    def branch(self):
        return self.week.sh("git branch --show-current")

    @property
    def trunk(self):
        """The one that the branch is nearest to."""

        def distance(name):
            return [
                *map(int, self.week.sh(f"git rev-list --count --left-right HEAD...origin/{name}").split())
            ]

        return min(TRUNKS, key=distance)

    def needs_no_human(self):
        return False

    def branches(self):
        return list(self.trunk_of)

    def fork(self):
        return self.week.sh(f"git merge-base HEAD origin/{self.trunk}")

    def added(self, to="HEAD"):
        diff = self.week.sh(f"git diff -U0 {self.fork()} {to} -- {' '.join(FILES)}").splitlines()
        return [line[1:] for line in diff if line.startswith("+") and not line.startswith(("+++", "+line"))]

    def has_had(self, path):
        return self.week.sh(f"git rev-list -1 --full-history HEAD -- {path}")

    def opened(self, place):
        return Week(place)

    def new_branch(self, trunk):
        self.trunk_of[name := f"branch-{next(self.numbers)}"] = trunk
        self.week.sh(f"git switch -q --no-track -c {name} origin/{trunk}")

    def edit(self, week, path, number, who):
        lines = week.read(path).splitlines()
        lines[number - 1] = f"{who} {next(self.numbers)}."
        week.put({path: "\n".join(lines) + "\n"})

    def approvals(self):
        return json.loads(self.week.cli("approvals", "--json").stdout)

    def approved_edit(self, path, line, how):
        week = self.week
        if how == "session":
            week.human("accept")
            week.dialog(f"# Plan: work {next(self.numbers)}\n")
        self.edit(week, path, line, "agent")
        if how == "session":
            week.hands_in()
            if week.checkpoint("build").get("by_rule"):
                week.commit()
                assert self.needs_no_human(), "a rule passed what it does not name"
                return
        seen = week.cli(*(["approve"] if how == "session" else ["quick", "-m", "so"]), typed="y\n")
        assert seen.returncode == 0, seen.text
        lines = {each.partition("+")[2].strip() for each in seen.text.splitlines()}
        self.shown[self.approvals()[-1]["id"]] = lines & set(self.added(to=""))
        week.commit()
        week.status()

    def on(self, trunk):
        self.first.theirs.sh(f"git fetch -q; git switch -q -C {trunk} origin/{trunk}")
        return self.first.theirs

    def on_the_forge(self, command):
        self.first.theirs.sh(f"({command}) && git push -q origin HEAD || git reset -q --hard")
        self.week.sh("git fetch -q")

    def gate_passes(self):
        denial = self.week.refusal("git push origin HEAD:refs/heads/probe")
        note(f"  the gate: {denial}")
        return not denial

    def ci_passes(self):
        """In a clone that has only what the branch and the trunks reach."""
        ci = self.folder / "ci"
        self.week.sh(f"rm -rf {ci}; git clone -q --no-local --single-branch {self.folder}/origin {ci}")
        Week(ci).sh("git fetch -q origin develop:refs/remotes/origin/develop")
        Week(ci).sh(f"git fetch -q {self.week.path} HEAD; git switch -q --detach FETCH_HEAD")
        result = Week(ci).verify(base=f"origin/{self.trunk}")
        note(f"  CI: {result['problems']}")
        return result["verified"]


class RuleWalk(LedgerWalk):
    """Two edits of one file need no human. A third, or one of another file, takes a human for all of them."""

    build = "  build:\n    approve_if: {only: /other.py, max_lines: 4}\n"

    @rule(lines=st.lists(LINE, min_size=1, max_size=3))
    def slices(self, lines):
        for line in lines:
            self.approved_edit("other.py", line, "session")

    def needs_no_human(self):
        rows = self.week.sh(f"git diff --numstat {self.fork()} HEAD -- {' '.join(FILES)}").split()
        return rows[2:] == ["other.py"] and int(rows[0]) + int(rows[1]) <= 4
