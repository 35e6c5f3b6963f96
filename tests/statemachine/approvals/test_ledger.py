"""One ledger and one judge: the push gate and CI agree, and every approval can be taken back."""

import json
import re

import pytest

from tests.week import Week, text

PUSH = "git push -q --force-with-lease origin HEAD"


@pytest.fixture
def week(week):
    return week


def approvals(week, checkpoint="build"):
    found = json.loads(week.cli("approvals", "--json").stdout)
    return [each for each in found if each["checkpoint"] == checkpoint]


def feature(week, name, files, base="origin/main"):
    week.sh(f"git switch -q --no-track -c {name} {base}")
    return week.plans(name).builds(files)


def revokes(week, *id):
    done = week.cli("revoke", *id, "-m", "by mistake", typed="")
    assert done.returncode == 0, done.text
    return re.search("`(git add .*?)`", done.text)[1]


def in_ci(week, branch, base="main"):
    week.sh(
        f"rm -rf ../ci; git clone -q --no-local ../origin ../ci; git -C ../ci switch -q --detach origin/{branch}"
    )
    return Week(week.path.parent / "ci").verify(base=f"origin/{base}")


def with_trunks(week, *names):
    week.put({"phasegate.yaml": week.read("phasegate.yaml") + 'trunks: [main, develop, "release/*"]\n'})
    week.do("adopt").sh("git commit -qam trunks; git push -q")
    for name in names:
        week.sh(f"git push -q origin main:{name}")
    return week


def merges(week, branch, into, how="--no-ff"):
    week.theirs.sh(f"git fetch -q; git switch -q -C {into} origin/{into}; git merge -q {how} origin/{branch}")
    week.theirs.sh(f"git commit -qm squash || true; git push -q origin {into}")
    week.sh("git fetch -q")


def test_to_revoke_one_approval_leaves_another_of_the_same_bytes(week):
    feature(week, "one", {"README.md": "hello\n"})
    feature(week, "two", {"README.md": "hello\n"})
    revokes(week)
    assert [each["revoked"] for each in approvals(week)] == [False, True]
    assert "revoked" in week.refusal(PUSH)
    week.sh("git stash -qu; git switch -q one")
    week.pushes()
    assert week.in_ci()["verified"] and week.is_sound()


@pytest.mark.parametrize("how", ["session", "quick"])
def test_an_approval_on_main_can_be_revoked_after_the_commit(week, how):
    if how == "quick":
        week.put({"app.py": "x = 2\n"})
        week.do("quick").commit()
    else:
        week.plans().builds({"app.py": "x = 2\n"})
    week.sh(revokes(week))
    assert "revoked" in week.refusal("git push")
    week.sh("git push -q origin HEAD:work")
    assert "was revoked" in str(in_ci(week, "work")["problems"]) and not in_ci(week, "work")["verified"]
    assert week.is_sound()


@pytest.mark.parametrize("how", ["revoke", "reopen", "abandon"])
def test_to_revert_the_commit_of_a_revocation_does_not_undo_it(week, how):
    feature(week, "one", {"app.py": "x = 2\n"}).pushes()
    if how == "revoke":
        revokes(week)
    else:
        assert week.human("resume")["ok"] and week.ask(how, "build" if how == "reopen" else None)["ok"]
    assert week.events("approval.revoked")
    week.runs("git add .phasegate/records && git commit -qm revoked")
    week.pushes()
    assert not week.in_ci()["verified"]
    week.sh("git revert --no-edit HEAD")
    assert week.refusal(PUSH)
    week.sh(PUSH)
    assert not week.in_ci()["verified"]


def test_a_rejection_just_after_an_approval_offers_to_revoke_it(week):
    week.sh("git switch -qc one")
    week.plans().writes("app.py", "x = 2\n")
    week.hands_in()
    week.approves()
    assert "/phasegate:revoke" in str(week.types("reject not so").json)
    assert "phasegate revoke" in week.cli("reject", "-m", "not so", typed="").text
    assert "Revoked the approval of build" in week.types("revoke not so").json["systemMessage"]
    assert week.standing() == ["approved", "in_progress"]
    notice = week.hands_in()
    assert "app.py" in notice and "not so" in notice
    week.approves()
    week.runs("git add -A && git commit -qm work")
    week.pushes()
    assert week.in_ci()["verified"]


@pytest.mark.parametrize("when", ["in work", "waiting", "approved"])
def test_a_later_round_does_not_pass_what_only_a_revoked_one_showed(week, when):
    first = approvals(feature(week, "one", {"leak.py": "print(password)\n"}))[0]["id"]
    assert week.human("resume")["ok"]
    week.writes("two.py", "x = 2\n")
    for moment, step in {"in work": week.hands_in, "waiting": week.approves, "approved": week.commit}.items():
        if moment == when:
            break
        step()
    assert "Another round" not in week.cli("revoke", first, "-m", "it leaks", typed="").text
    week.commit()
    assert week.refusal(PUSH)
    week.sh(PUSH)
    assert not week.in_ci()["verified"]
    if when == "approved":
        assert "earlier round" in str(week.in_ci()["problems"])
        week.human("resume")
    week.hands_in()
    assert "print(password)" in week.cli("approve", typed="y\n").text
    week.commit()
    week.pushes()
    assert week.in_ci()["verified"] and week.is_sound()


def test_a_teammates_revocation_shuts_the_write_gate_as_it_is_pulled_and_is_in_the_report(week):
    week.sh("git switch -qc one")
    week.plans().commit()
    week.pushes()
    week.theirs.sh("git fetch -q; git switch -q one")
    theirs = Week(week.theirs.path)
    theirs.sh("git config user.email mate@example.org")
    theirs.sh(f"{revokes(theirs)}; git push -q")
    assert week.is_open()
    week.sh("git pull -q origin one")
    assert not week.is_open()
    fate = re.search('(?s)<div class="fate">.*?</div>', week.cli("report").stdout)[0]
    assert "mate@example.org" in fate and "by mistake" in fate
    (work,) = json.loads(week.cli("report", "--json").stdout)["logs"][0]["work"]
    assert work["decisions"][0]["withdrawal"] and week.cli("report", "-o", "../report.html").returncode == 0


def test_the_report_knows_of_a_teammates_revocation_of_finished_work(week):
    feature(week, "one", {"app.py": "x = 2\n"}).pushes()
    week.theirs.sh("git fetch -q; git switch -q one")
    theirs = Week(week.theirs.path)
    theirs.sh(f"{revokes(theirs)}; git push -q")
    week.sh("git pull -q origin one")
    assert "by mistake" in week.cli("report").stdout and "by mistake" in week.cli("report", "--all").stdout
    (log,) = json.loads(week.cli("report", "--json").stdout)["logs"]
    assert log["work"][0]["marks"] == {"approval": 1, "withdrawn": 1}
    assert [each["standing"] for each in log["approvals"]] == ["stands", "withdrawn"]


def test_a_revocation_names_the_branches_that_need_it_and_is_due_until_it_is_committed(week):
    feature(week, "low", {"app.py": "x = 2\n"}).pushes()
    feature(week, "high", {"b.py": "y = 2\n"}, "low").pushes()
    low, high = (each["id"] for each in approvals(week))
    assert "needs that commit: high, low." in week.cli("revoke", low, "-m", "why", typed="").text
    assert "not committed yet" in week.stops()
    week.sh(week.status()["next"]["command"])
    assert "revo" not in str(week.status()["next"]) and "Revoke" in week.sh("git log -1")
    assert "revoked already" in week.cli("revoke", low, "-m", "why", typed="").text
    merges(week, "high", "main")
    assert "on main already" in week.cli("revoke", high, "-m", "why", typed="").text


def test_a_push_that_rests_on_a_revoked_plan_is_told_so(week):
    feature(week, "one", {"app.py": "x = 2\n"})
    revokes(week, approvals(week, "plan")[0]["id"])
    assert "rests on plan" in str(week.hook(week.payload("PreToolUse", "Bash", {"command": PUSH})).json)


def test_a_slip_in_an_id_revokes_nothing_else(week):
    feature(week, "one", {"app.py": "x = 2\n"})
    assert "0 approvals have an id" in str(week.types("revoke 0123456 why").json)
    assert week.cli("revoke", "", "-m", "why", typed="").returncode
    plan = approvals(week, "plan")[0]["id"]
    assert "hunter2" not in str(week.types(f"revoke {plan[:11]} password=hunter2").json)
    assert approvals(week, "plan")[0]["revoked"] and not approvals(week)[0]["revoked"]


def test_an_approval_can_be_revoked_where_there_is_no_git(repo):
    repo.sh("rm -rf .git")
    repo.planned()
    assert repo.cli("revoke", "-m", "why", typed="").returncode == 0
    assert approvals(repo, "plan")[0]["revoked"] and repo.checkpoint("plan")["status"] == "in_progress"


def test_only_a_human_revokes(week):
    feature(week, "one", {"app.py": "x = 2\n"})
    assert week.refusal("phasegate revoke -m why") and not week.ask("revoke", reason="why")["ok"]
    assert not approvals(week)[0]["revoked"]


def test_a_revoked_plan_shuts_the_write_gate_in_every_tree(week):
    week.sh("git worktree add -q -b side ../side; git remote set-url origin $PWD/../origin")
    side = Week(week.path.parent / "side").plans()
    revokes(week, approvals(week, "plan")[0]["id"][:6])
    assert not side.is_open() and side.standing()[1] == "not_started"


def test_a_worktrees_approval_serves_the_main_tree_and_outlasts_the_worktree(week):
    week.sh("git worktree add -q -b side ../side")
    Week(week.path.parent / "side").plans().builds({"app.py": "x = 2\n"})
    week.sh("git worktree remove ../side")
    week.runs("git push -q origin side")
    assert week.in_ci(branch="side")["verified"] and "checkpoint.approved" in week.cli("log", "--all").text
    revokes(week, approvals(week)[0]["id"])
    assert "revoked" in week.refusal("git push origin side:again")


def test_a_tick_after_the_approval_passes_both_the_gate_and_ci(week):
    workflow = week.read("phasegate.yaml") + "  - {push: [/docs/plans/], needs: plan}\n"
    week.put({"phasegate.yaml": workflow.replace("plan_mode: plan", "#")})
    week.do("adopt").sh("git commit -qam gate; git push -q; git switch -qc one")
    week.writes("docs/plans/one.md", "# One\n\n- [ ] a\n")
    week.stops()
    week.approves()
    week.builds({"app.py": "x = 2\n"}).sh("sed -i 's/\\[ \\]/[x]/' docs/plans/one.md; git commit -qam tick")
    assert week.status()["session"] is None
    week.pushes()
    assert week.in_ci()["verified"]


def test_another_clone_can_rebase_an_approved_branch_and_revoke_its_approval(week):
    feature(week, "one", {"shared.py": text(at3="mine")}).pushes()
    week.teammate_pushes({"shared.py": text(at25="theirs")})
    week.sh("git clone -q ../origin ../again; git -C ../again switch -q one")
    again = Week(week.path.parent / "again")
    again.runs("git rebase -q origin/main")
    again.pushes()
    assert again.in_ci()["files"][0]["carried"]
    again.runs(revokes(again))
    again.pushes()
    week.sh("git fetch -q")
    assert not again.in_ci()["verified"] and "revoked" in week.refusal("git push -f origin HEAD")


def test_a_later_review_shows_only_what_is_new(week):
    feature(week, "one", {"one.py": "a = 1\n", "shared.py": text(at3="first")})
    week.plans("Second").writes("two.py", "b = 2\n")
    week.writes("shared.py", text(at3="first", at9="second"))
    assert "one.py" not in week.hands_in()
    assert "+second" in (shown := week.shown()) and "+first" not in shown
    week.approves()
    week.runs("git add -A && git commit -qm two")
    week.pushes()
    assert week.in_ci()["verified"] and week.in_ci(squashed=True)["verified"]
    revokes(week, approvals(week)[0]["id"])
    assert "one.py, shared.py" in week.refusal("git push origin HEAD:other")


def test_work_is_measured_from_the_trunk_that_it_forked_from(week):
    with_trunks(week, "develop")

    def colleague(name):
        week.theirs.sh(
            f"git fetch -q; git switch -q develop; echo 1 > {name}; git add -A; git commit -qm c; git push -q"
        )
        week.sh("git fetch -q")

    colleague("first.py")
    feature(week, "one", {"mine.py": "a = 1\n"}, base="origin/develop")
    assert list(approvals(week)[0]["files"]) == ["mine.py"]
    colleague("second.py")
    week.runs("git rebase -q origin/develop")
    week.pushes()
    assert in_ci(week, "one", "develop")["verified"] and not in_ci(week, "one", "main")["verified"]


def test_a_refusal_that_comes_of_a_missing_trunk_names_the_key_and_init_writes_it(week):
    week.theirs.sh(
        "git switch -qc develop; echo 1 > first.py; git add -A; git commit -qm c; git push -q origin HEAD"
    )
    week.sh("git fetch -q; git switch -q --no-track -c one origin/develop")
    reply = week.bash(PUSH)
    assert reply.denial and "`trunks`" in str(reply.json)
    assert week.bash("git tag v1").denial is None and week.refusal("git push origin v1")
    week.theirs.sh("rm phasegate.yaml; git push -q origin HEAD:release/1; phasegate init --auto")
    assert 'trunks: ["main", "develop", "release/*"]' in week.theirs.read("phasegate.yaml")


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_trunk_passes_into_another_if_records_approve_each_change(week, how):
    with_trunks(week, "develop")
    for name, line in (("one", 3), ("two", 15), ("three", 27)):
        feature(week, name, {"shared.py": text(**{f"at{line}": name})}, base="origin/develop").pushes()
    for name in ("one", "two", "three"):
        merges(week, name, "develop", how)
    assert in_ci(week, "develop")["verified"]
    week.sh("git switch -q main; git merge -q origin/develop")
    assert not week.refusal("git push origin main")
    week.theirs.sh("sed -i s/line.9/unseen/ shared.py; git commit -qam unseen; git push -q origin develop")
    assert not in_ci(week, "develop")["verified"]


def test_a_cherry_pick_of_merged_work_to_another_trunk_is_no_breach(week):
    with_trunks(week, "release/1").teammate_pushes({"shared.py": text(at25="later")})
    week.sh("git fetch -q")
    feature(week, "fix", {"shared.py": text(at3="fixed", at25="later")}).pushes()
    merges(week, "fix", "main")
    week.runs("git switch -q --no-track -c backport origin/release/1")
    week.runs("git cherry-pick fix")
    assert not week.breaches()
    week.pushes()
    assert in_ci(week, "backport", "release/1")["verified"]


def test_a_merged_approval_does_not_bring_its_version_back(week):
    feature(week, "one", {"app.py": "x = 2\n"}).pushes()
    merges(week, "one", "main")
    week.teammate_pushes({"app.py": "x = 1\n"})
    week.sh("git fetch -q; git switch -q --no-track -c again origin/main; echo 'x = 2' > app.py")
    week.sh("cp .phasegate/records/2*.jsonl .phasegate/records/copy.jsonl; git add -A; git commit -qm again")
    assert "app.py" in week.refusal(PUSH)
    week.sh(PUSH)
    assert "taken the approval" in str(week.in_ci()["problems"])


def test_notes_go_and_source_does_not_go_as_notes(week):
    week.sh("git notes add -m reviewed; git switch -qc one; echo unseen > app.py; git commit -qam unseen")
    week.runs("git push -q origin 'refs/notes/*'")
    assert week.sh("git ls-remote origin 'refs/notes/*'")
    week.sh("git update-ref refs/notes/source HEAD")
    week.bash("git push -q origin 'refs/notes/*'")
    assert "source" not in week.sh("git ls-remote origin")


@pytest.mark.parametrize("count", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_clean_rebase_of_many_approved_files_goes_through(week, count):
    def files(**changes):
        return {f"many/{at}.py": f"# {at}\n{text(**changes)}" for at in range(count)}

    week.teammate_pushes(files())
    week.sh("git pull -q; git switch -qc one")
    week.plans().put(files(at3="mine"))
    week.builds({}).teammate_pushes(files(at25="theirs"))
    week.sh("git pull -q --rebase origin main")
    assert week.status()["session"] is None
    week.pushes()
    assert all(each["carried"] for each in week.in_ci()["files"]) and week.in_ci()["verified"]
