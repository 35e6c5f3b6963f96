"""`phasegate gc`, in a working tree and on a real server."""

import json
import os
import time
from datetime import UTC, datetime

import psycopg
import pytest

from phasegate.review import drafts
from phasegate.review.sheet import prepare_sheet
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.maintenance import prune
from phasegate.statemachine.store import attachments
from tests.statemachine.teams.test_setting_aside import Team
from tests.week import Week, text

MONTH = 30 * 86400


def grow_old(repo):
    for path in (repo.path / ".phasegate").rglob("*"):
        os.utime(path, (time.time() - MONTH,) * 2)
    return repo


def stored(repo):
    return {path.read_text() for path in repo.path.glob(".phasegate/blobs/*")}


def gc(repo, *words):
    done = repo.cli("gc", "--json", *words)
    assert done.returncode == 0, done.text
    return [each for place in json.loads(done.stdout)["pruned"] for each in place["removed"]]


def spike(repo, plan):
    """A session that leaves nothing behind but what was stored for its review."""
    repo.do("begin spike", "start plan").put({"PLAN.md": plan})
    repo.do("submit plan").sh("rm PLAN.md")
    return repo.do("abandon")


@pytest.fixture
def used(repo):
    return spike(spike(repo, "long ago\n"), "just ended\n")


def test_what_is_old_and_not_needed_goes_and_a_dry_run_says_the_same(used):
    assert gc(used, "--before", "0s") == []
    assert gc(grow_old(used), "--before", "60d") == []
    foreseen = gc(used, "--dry-run")
    assert [(each["kind"], each["bytes"]) for each in foreseen] == [("content", 9)] and len(stored(used)) == 2
    assert used.cli("gc", "-n").stdout == f"Would remove 9 bytes:\n  {used.path}: 1 file version\n"
    assert gc(used) == foreseen and stored(used) == {"just ended\n"}
    assert "Nothing to remove" in used.cli("gc").stdout and used.verify()["verified"]


def test_every_round_of_an_open_review_stays_with_what_was_shown_or_commented_on(used):
    used.do("begin task", "start plan").put({"PLAN.md": "first\n"})
    used.do("submit plan").human("reject", "plan", comments=[{"path": "PLAN.md", "line": 1, "text": "Why?"}])
    for version in ("only shown\n", "only commented on\n", "neither\n"):
        used.put({"PLAN.md": version})
        sheet = prepare_sheet(used.project, "plan", "rita")
        if version == "only shown\n":
            sheet.seen.add({"PLAN.md": (None, sheet.manifest["PLAN.md"])})
        if version == "only commented on\n":
            value = {"text": "Hm", "blob": sheet.manifest["PLAN.md"]}
            scope = drafts.scope_of(sheet.log, sheet.state, "plan")
            drafts.write([{"scope": scope, "key": "c", "value": value, "stamp": ["t", 1], "after": None}])
    used.put({"PLAN.md": "second\n"})
    used.do("submit plan").sh("rm PLAN.md")
    gc(grow_old(used))
    assert stored(used) >= {"first\n", "only shown\n", "only commented on\n", "second\n"}
    assert not stored(used) & {"neither\n", "long ago\n"}


def test_a_breach_can_still_be_put_back_and_no_kept_copy_is_touched(repo):
    repo.put({"src/app.py": "never committed\n"})
    repo.do("begin task").bash("python3 -c \"open('src/' + 'app.py', 'w').write('early')\"")
    (breach,) = repo.status()["breaches"]
    gc(grow_old(repo))
    assert repo.read(breach["kept"]) == "early"
    assert repo.human("undo")["ok"]
    assert repo.read("src/app.py") == "never committed\n" and not repo.breaches()


def test_of_the_cache_only_spent_attachments_notes_and_scraps_go(used):
    used.do("begin task", "start plan").put({"PLAN.md": "plan\n"})
    live = attachments.key_of(used.do("submit plan").events()[-1])
    spent = attachments.key_of(used.events("checkpoint.submitted")[0])
    for key in (live, spent):
        attachments.keep(used.project.home, None, key, "a message")
    note, scrap = f"seen-{'0' * 32}.json", "a.1234.phasegate-tmp"
    used.put({f".phasegate/cache/{note}": '{"session": "over"}', f".phasegate/blobs/{scrap}": "ha"})
    used.put({".phasegate/blobs/mine.txt": "not ours", f".phasegate/cache/seen-{'1' * 32}.json": "{}"})
    before = {path.name for path in (used.path / ".phasegate").rglob("*")}
    removed = {each["name"]: each["kind"] for each in gc(grow_old(used))}
    assert before - {path.name for path in (used.path / ".phasegate").rglob("*")} == removed.keys()
    assert {name for name, kind in removed.items() if kind != "content"} == {spent, note, scrap}


@pytest.mark.parametrize("moment", ["before", "after"])
def test_content_that_an_agent_submits_just_as_it_is_being_removed_stays(used, monkeypatch, moment):
    rename = os.rename

    def submit():
        used.do("begin again", "start plan").put({"PLAN.md": "long ago\n"})
        used.do("submit plan")

    def racing(*paths):
        monkeypatch.undo()
        for step in [submit, lambda: rename(*paths)][:: 1 if moment == "before" else -1]:
            step()

    project = grow_old(used).project
    monkeypatch.setattr(os, "rename", racing)
    prune.prune(project, datetime.now(UTC), drafts.unsent, dry_run=False)
    assert used.checkpoint("plan")["status"] == "pending_review" and "long ago\n" in stored(used)


def test_what_a_killed_run_had_moved_comes_back(used):
    used.do("begin task", "start plan").put({"PLAN.md": "plan\n"})
    blob = used.do("submit plan").checkpoint("plan")["manifest"]["PLAN.md"]
    used.sh(f"mv .phasegate/blobs/{blob} .phasegate/blobs/{blob}.leaving")
    gc(grow_old(used))
    assert Checkout(used.project.home).blobs.fetch([blob]) == {blob: b"plan\n"}


def test_nothing_goes_for_an_agent_or_where_the_log_is_damaged_or_gone(used):
    grow_old(used)
    assert "human" in used.refusal("phasegate gc") and used.cli("gc", env={"CLAUDECODE": "1"}).returncode == 1
    assert "is no time" in used.cli("gc", "--before", "soon").stderr
    used.put({".phasegate/events.db": "damaged" * 1000})
    assert "doctor --repair" in used.cli("gc").stderr and "Left alone" in used.cli("gc", "--all").stdout
    used.sh("rm .phasegate/events.db")
    assert gc(used) == [] and len(stored(used)) == 2


def test_parked_sessions_other_worktrees_and_clean_merges_lose_nothing(week):
    week.runs("git switch -qc feature")
    week.plans().builds({"shared.py": text(at3="mine")})
    week.runs("git switch -qc parked origin/main")
    week.plans("Parked").writes("app.py", "x = 'stashed'\n")
    week.hands_in()
    week.sh("git stash -qu; git switch -q feature; git worktree add -q ../two -b two origin/main")
    two = Week(week.path.parent / "two")
    two.writes("docs/plans/two.md", "# Plan: Two\n")
    assert "plan is waiting" in two.stops() and week.status() and week.parked()
    kept = stored(week), stored(two)
    week.put({f".phasegate/blobs/{'a' * 40}": "spent"})
    two.put({f".phasegate/blobs/{'b' * 40}": "spent"})
    grow_old(two)
    assert {each["name"] for each in gc(grow_old(week), "--all")} == {"a" * 40, "b" * 40}
    assert (stored(week), stored(two)) == kept and "x = 'stashed'\n" in kept[0]

    week.sh("rm -r .phasegate/blobs")  # more than `gc` ever removes
    week.teammate_pushes({"shared.py": text(at25="theirs")})
    week.runs("git fetch -q && git rebase origin/main")
    week.pushes()
    assert week.in_ci()["verified"] and week.verify()["verified"]


@pytest.fixture
def team(database, tmp_path):
    """One plan is long gone, one was rejected, and one waits. All were kept a month ago."""
    team = Team(tmp_path / "project").ready(database, version=1).do("abandon", "begin short", "abandon")
    team.do("begin task", "start plan").put({"PLAN.md": "rejected\n"})
    team.do("submit plan").run("status", "--all")
    team.answer("reject", "-m", "no")
    team.put({"PLAN.md": "waiting\n"})
    keys = [attachments.key_of(each) for each in team.do("submit plan").events("checkpoint.submitted")]
    notes = {keys[0]: b"spent note", keys[-1]: b"live note", "origin-000000000001": b"{}"}
    team.project.journal.remote.put_blobs(notes)
    database.sql(
        "admin", "UPDATE phasegate.blobs SET kept_at = now() - interval '30d' WHERE log = %s", [team.log]
    )
    yield team
    database.sql("admin", "UPDATE phasegate.blobs SET kept_at = now()")


def on_the_server(team):
    query = "SELECT content FROM phasegate.blobs WHERE log = %s AND id !~ '^origin-'"
    return {bytes(row[0]).decode() for row in team.database.sql("auditor", query, [team.log])}


def test_only_a_reviewer_prunes_the_server(team):
    before = on_the_server(team)
    for role in ("agent", "auditor"):
        refusal = team.run("gc", "--all", role=role).stderr
        assert f"is an {role}'s, and only a reviewer's role may remove anything" in refusal
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            team.database.sql(role, "SELECT phasegate.prune(%s, '{}', now())", [team.log])
    said = f"19 bytes:\n  log {team.log[:8]}: 1 file version, 1 attachment\n"
    assert team.run("gc", "--all", "-n", role="auditor").stdout == f"Would remove {said}"
    assert gc(team) == [] and on_the_server(team) == before
    assert team.run("gc", "--all").stdout == f"✓ Removed {said}"
    assert on_the_server(team) == {"rejected\n", "waiting\n", "live note"}
    assert team.project.journal.remote.get_blobs(["origin-000000000001"])
    assert "+waiting" in team.run("status", "--all", "--diffs").stdout and team.verify()["verified"]


def test_the_server_keeps_what_is_submitted_again_meanwhile(team):
    store, now = team.distant().journal.remote, datetime.now(UTC)
    spent = team.events("checkpoint.submitted")[0]["data"]["manifest"]["PLAN.md"]
    assert spent in store.old_blobs(now)
    team.put({"PLAN.md": "the plan\n"})
    team.do("submit plan")
    assert store.remove_blobs([spent], datetime.max.replace(tzinfo=UTC)) == {}


def test_a_log_that_breaks_the_rules_keeps_everything_until_that_is_set_aside(team):
    team.forge(actor=None)
    assert "set-aside" in team.run("gc", "--all").stdout and "the plan\n" in on_the_server(team)
    team.mend()
    assert "Removed" in team.run("gc", "--all").stdout and "the plan\n" not in on_the_server(team)
