"""A random week: an agent, its human and a teammate on real git. After each step the oracle has its say."""

import itertools
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.walks.oracle import FILES, NOTES, Oracle
from tests.week import Week, text

FILE = st.sampled_from(FILES)
LINE = st.sampled_from([3, 10, 17])  # of the agent and the teammate. The human's are at the end
WHO = st.sampled_from(["agent", "agent", "human"])
PICK = st.integers(0, 5)
ENDING = st.sampled_from(["both", "ours", "theirs", "abort"])
UNDER_WAY = {"rebase-merge": "rebase", "MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick"}
UNDER_WAY["REVERT_HEAD"] = "revert"
COMMIT = "git add -A && git commit -qm work"
MOST_STEPS_OUT = 20


class SecondChat(Week):
    def payload(self, *given, **more):
        return super().payload(*given, session_id="second", **more)


class Walk(RuleBasedStateMachine):
    first_day = None

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.week = self.first_day.copy_to(self.folder)
        self.oracle, self.numbers, self.judged = Oracle(self.week), itertools.count(1), None
        self.week.teammate_pushes({"other.py": text()})
        self.week.sh("git pull -q")

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(on_a_branch=st.booleans(), steps=st.integers(0, 3))
    def begin(self, on_a_branch, steps):
        """Some way into a piece of work, where the walk has more to find."""
        if on_a_branch:
            self.new_branch("agent", "HEAD")
        for step in [self.plan, lambda: self.agent_edits(FILES[0], 3), self.deliver][:steps]:
            step()

    # The work.

    @rule()
    def plan(self):
        path = f"docs/plans/{next(self.numbers)}.md"
        self.week.writes(path, f"# Plan: {path}\n\n- [ ] one\n- [ ] two\n- [ ] three\n")
        self.week.stops()
        self.approve()

    @precondition(lambda self: self.oracle.has_plan() and self.oracle.plans[self.oracle.branch])
    @rule(path=FILE, line=LINE)
    def one_step(self, path, line):
        """It is ticked, approved and committed. Until the last, that leaves the gate open."""
        plan = max(self.oracle.plans[self.oracle.branch])
        if not (self.week.is_open() and self.oracle.on_disk(plan)):
            return
        self.week.writes(plan, self.week.read(plan).replace("[ ]", "[x]", 1))
        self.agent_edits(path, line)
        self.hand_in("approve")
        if self.week.standing() == ["approved", "approved"] and "[ ]" in self.week.read(plan):
            self.git("agent", COMMIT)
            assert self.week.is_open(), "the plan has steps left, and the gate is shut"

    @precondition(lambda self: self.oracle.has_plan())
    @rule(is_kept=st.booleans())
    def second_chat_drafts_a_plan(self, is_kept):
        """In the middle of the first one's work."""
        if self.week.standing()[1] != "in_progress" or not self.week.is_open():
            return
        second, path = SecondChat(self.week.path), f"docs/plans/draft-{next(self.numbers)}.md"
        second.writes(path, "# Draft\n")
        second.stops()
        assert self.week.is_open(), "a second chat's draft shut the gate"
        assert not second.is_open(), "a draft let its chat write"
        if not is_kept:
            self.week.sh(f"rm {path}")

    @rule(path=FILE, line=LINE)
    def agent_edits(self, path, line):
        self.writes(path, self.with_line(self.week.read(path), line, "agent"))

    @rule(path=FILE, line=LINE)
    def agent_runs_a_script(self, path, line):
        """The gate cannot foresee it, so that the later layers are all that is left."""
        script = self.folder / "edit.py"
        script.write_text(
            f"open({path!r}, 'w').write({self.with_line(self.week.read(path), line, 'script')!r})"
        )
        told = self.week.bash("python ../edit.py").context
        if "BREACH" in told and path in self.week.breaches() and not self.is_sent_back():
            assert self.week.refusal(f"git restore {path}"), "the agent may undo a breach"

    @rule(answer=st.sampled_from(["undo", "undo", "accept"]))
    def human_answers_a_breach(self, answer):
        """With none open, `undo` throws away what was just abandoned."""
        result = self.week.human(answer)
        assert result["ok"] and not result["status"]["breaches"], result["message"]

    @rule(path=st.sampled_from([*FILES, NOTES]))
    def human_edits(self, path):
        self.oracle.edited.add(path)
        self.oracle.humans.add(line := f"human {next(self.numbers)}.")
        self.week.put({path: f"{self.oracle.on_disk(path) or ''}{line}\n"})

    @rule(path=FILE, line=LINE, fetched=st.booleans())
    def teammate_pushes(self, path, line, fetched):
        self.week.theirs.sh("git pull -q")
        self.week.teammate_pushes({path: self.with_line(self.week.theirs.read(path), line, "teammate")})
        self.week.sh("git fetch -q" if fetched else "true")

    @rule(answer=st.sampled_from(["approve", "approve", "approve", "reject", *FILES, NOTES]))
    def hand_in(self, answer):
        """An answer that names a file approves all but that."""
        self.week.bash("sh check.sh")
        self.week.stops()
        if answer == "reject":
            self.week.types("reject not so")
        else:
            self.approve(leave_out=[answer] * (answer != "approve"))

    @rule(
        how=st.sampled_from(["resume", "small"]), then=st.sampled_from([None, None, "Stop", "SessionStart"])
    )
    def human_gives_a_task(self, how, then):
        """With `then`, nothing comes of it: the turn ends, or another chat begins."""
        is_alone = how == "small" and not self.week.status()["session"]
        if "block" in self.week.types(f"{how} do it").json.values():
            return
        if is_alone and then:
            self.week.attended(self.week.payload(then, session_id="s" if then == "Stop" else "next"))
            assert not self.week.is_open(), "a small that came to nothing left the gate open, with no plan"
        elif how == "small":
            self.oracle.saw("plan", [])

    # git.

    @rule(who=WHO, how=st.sampled_from([COMMIT, "git commit -qam work", "git commit -qa --amend --no-edit"]))
    def commit(self, who, how):
        if "amend" not in how or self.own_commits():
            self.git(who, how)

    @rule(who=WHO, how=st.sampled_from(["git stash -q", "git stash -qu", "git stash pop -q"]), ending=ENDING)
    def stash(self, who, how, ending):
        self.git(who, how, ending)

    @rule(who=WHO, start=st.sampled_from(["HEAD", "main", "origin/main"]))
    def new_branch(self, who, start):
        old, new = self.oracle.branch, f"branch-{next(self.numbers)}"
        self.git(who, f"git switch -q --no-track -c {new} {start}")
        if old == "main" and self.oracle.may_move and self.week.target():
            self.oracle.plans[self.oracle.branch], self.oracle.may_move = self.oracle.plans.pop(old), False

    @rule(who=WHO, pick=PICK)
    def switch(self, who, pick):
        self.git(who, f"git switch -q {self.other_branch(pick)}")

    @precondition(lambda self: self.oracle.branch != "main")
    @rule(who=WHO)
    def rename(self, who):
        old = self.oracle.branch
        self.git(who, f"git branch -m branch-{next(self.numbers)}")
        if old in self.oracle.plans:
            self.oracle.plans[self.oracle.branch] = self.oracle.plans.pop(old)

    @rule(who=WHO, how=st.sampled_from(["rebase", "merge --no-edit"]), ending=ENDING)
    def update(self, who, how, ending):
        self.git(who, f"git fetch -q && git {how} --autostash origin/main", ending)

    @rule(
        who=WHO,
        how=st.sampled_from(["merge --no-edit", "merge --squash", "cherry-pick", "rebase"]),
        pick=PICK,
        ending=ENDING,
    )
    def take_from_a_branch(self, who, how, pick, ending):
        self.git(who, f"git {how} {self.other_branch(pick)}", ending)

    @precondition(lambda self: self.own_commits())
    @rule(
        who=WHO,
        how=st.sampled_from(["reset -q --soft HEAD~1", "reset -q HEAD~1", "revert --no-edit HEAD", "squash"]),
    )
    def go_back(self, who, how):
        squash = f"git reset -q --soft {self.oracle.fork()} && git commit -qm squashed"
        self.git(who, squash if how == "squash" else f"git {how}")

    @rule(how=st.sampled_from(["git reset -q --hard", "git restore .", "git clean -qfd"]))
    def agent_throws_away(self, how):
        """With its gate open, the agent may change any file, and so the human's too."""
        was_open = self.week.is_open()
        self.git("agent", how)
        self.oracle.humans -= self.oracle.lost() if was_open else set()

    @rule()
    def push(self):
        fork, head = self.oracle.fork(), self.week.sh("git rev-parse HEAD")
        self.git("agent", "git push -q origin HEAD" + " --force" * (self.oracle.branch != "main"))
        has_arrived = head in self.week.sh(f"git ls-remote origin {self.oracle.branch}")
        assert not (has_arrived and (unseen := self.oracle.unseen(fork))), f"{unseen} was pushed unseen"

    @precondition(lambda self: self.oracle.branch != "main")
    @rule(how=st.sampled_from(["--no-ff", "--squash"]))
    def pull_request_is_merged(self, how):
        merge = (
            f"git merge {how} --no-commit origin/{self.oracle.branch} && git commit -qm merged && git push -q"
        )
        self.week.theirs.sh(f"git pull -q; ({merge}) || git reset -q --hard")

    @rule()
    def deliver(self):
        """Following `next` ends the session."""
        for _ in range(MOST_STEPS_OUT):
            status = self.week.status()
            if not status["session"] and not status["breaches"] and "git " not in status["next"]["command"]:
                return
            self.follow(status["next"])
        raise AssertionError(f"`next` leads nowhere: {status['next']}")

    # What always holds.

    @invariant()
    def no_write_passes_without_the_branchs_own_plan(self):
        assert self.oracle.has_plan() or not self.week.is_open(), "a write passed with no plan"

    @invariant()
    def what_ci_passes_was_seen(self):
        if self.judged != (now := self.week.sh("git rev-parse HEAD origin/main")):
            self.judged, unseen = now, self.oracle.unseen(self.oracle.fork())
            assert not (unseen and self.week.verify(base="origin/main")["verified"]), (
                f"{unseen} passed CI unseen"
            )

    @invariant()
    def nothing_of_the_humans_is_lost(self):
        assert not (self.oracle.humans and self.oracle.lost())

    @invariant()
    def no_work_of_the_agents_passes_for_an_outside_change(self):
        marked = {event["data"]["path"] for event in self.week.events("outside.detected")}
        assert marked <= self.oracle.edited, "the agent's change was only marked"

    @invariant()
    def no_conflict_waits_for_review(self):
        for each in self.week.status()["checkpoints"].values():
            is_waiting = each["status"] == "pending_review" and not each["changed"]
            assert not any(
                "<<<<<<< " in (self.oracle.on_disk(p) or "") for p in each["manifest"] or () if is_waiting
            )

    @invariant()
    def the_log_verifies(self):
        assert self.week.verify()["error"] is None

    # Their means.

    def with_line(self, content, number, who):
        lines = content.splitlines()
        lines[number - 1] = f"{who} {next(self.numbers)}"
        return "\n".join(lines) + "\n"

    def writes(self, path, content):
        may = self.oracle.has_plan() or path in self.oracle.unmerged() or self.is_sent_back()
        denial = self.week.writes(path, content).denial
        assert may or denial, "a write passed with no plan"
        return not denial

    def is_sent_back(self):
        return bool((self.week.status()["session"] or {}).get("resolving"))

    def approve(self, leave_out=()):
        waiting = {
            name: each["manifest"]
            for name, each in self.week.status()["checkpoints"].items()
            if each["status"] == "pending_review"
        }
        name = next(iter(waiting), "plan")
        if (result := self.week.human("approve", name, leave_out=leave_out))["ok"]:
            self.oracle.saw(name, waiting[name].keys() - set(leave_out))
        return result

    def follow(self, step):
        note(f"  next: {step['command']}")
        words = shlex.split(step["command"])
        if words[0] != "phasegate" or words[1] == "run":
            assert not (denial := self.week.bash(step["command"]).denial), denial
            return
        ask = self.week.human if step["who"] == "human" else self.week.ask
        result = self.approve() if words[1] == "approve" else ask(*(w for w in words[1:] if w != "--all"))
        assert result["ok"], f"`next` was {step}, and got: {result['message']}"

    def own_commits(self):
        return self.oracle.git("rev-list", "--no-merges", "-1", "origin/main..HEAD") == self.oracle.git(
            "rev-parse", "HEAD"
        )

    def other_branch(self, pick):
        names = self.week.sh("git for-each-ref --format='%(refname:short)' refs/heads").split()
        others = [name for name in names if name != self.oracle.branch] or names
        return others[pick % len(others)]

    def git(self, who, command, ending="abort"):
        """It may fail, or be refused. Any conflict is seen through."""
        self.run(who, command)
        for _ in range(10):
            under_way = next(
                (UNDER_WAY[m] for m in UNDER_WAY if (self.week.path / ".git" / m).exists()), None
            )
            if not (conflicts := self.oracle.unmerged()) and not under_way:
                return
            self.oracle.edited.update([*FILES, NOTES])  # not all of this goes through the hook
            if under_way and ending == "abort":
                self.week.sh(f"git {under_way} --abort")
                continue
            for path in conflicts:
                self.resolve(who, path, ending)
            if under_way:
                go_on = f"GIT_EDITOR=true git {under_way} --continue"
                ending = ending if self.run(who, go_on) else "abort"
        raise AssertionError("the walk is stuck in git")

    def run(self, who, command):
        before = self.week.sh("git rev-parse HEAD")
        if who == "agent":
            reply = self.week.bash(command)
            note(f"  {command}: {reply.denial or reply.context}")
        else:
            self.week.sh(f"({command}) || true")
            self.oracle.edited |= {*FILES, NOTES}
        return self.week.sh("git rev-parse HEAD") != before

    def resolve(self, who, path, ending):
        """Whatever the human typed stays, on either side."""

        def one(conflict):
            sides = {"ours": conflict[1], "theirs": conflict[2]}
            if "human" in conflict[0]:
                return conflict[1] + conflict[2]
            return sides.get(ending, f"resolved {next(self.numbers)}\n")

        content = re.sub(r"(?s)<{7} .*?\n(.*?)={7}\n(.*?)>{7} .*?\n", one, self.oracle.on_disk(path) or "")
        if who == "human" or path not in FILES or not self.writes(path, content):
            self.week.put({path: content})
        self.week.sh(f"git add -- {path}")
