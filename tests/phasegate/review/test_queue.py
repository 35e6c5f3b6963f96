"""The team's page and `status --all`, on a real PostgreSQL."""

import contextlib
import html
import json
import os
import re
import shutil
from pathlib import Path

import psycopg
import pytest
from playwright.sync_api import expect

from phasegate import requester
from phasegate.events.postgres.server import Server
from phasegate.events.postgres.store import PostgresStore
from phasegate.review import page as review_page
from phasegate.review import server as review_server
from phasegate.review.access import AccessGuard
from phasegate.review.queue import gather_queue, whose
from phasegate.statemachine.store.server_log import server_at
from phasegate.statemachine.teams.logs import OnServer
from tests.crowd import Crowd
from tests.database import Database
from tests.phasegate.review.browsing import answer, building, comment, number, planning, press, saved, serving
from tests.statemachine.teams.test_team import APPEND, forged, tree
from tests.support import Repo

pytestmark = pytest.mark.slow
HOST = os.uname().nodename
SHOP, BLOG = "example.org/acme/shop", "example.org/acme/blog"


class Team:
    """A server, the agents' trees, and a folder with no checkout for everyone else."""

    def __init__(self, database, folder):
        self.database, self.folder, self.afar = database, folder, Repo(folder / "afar")

    def tree(self, branch, repository=SHOP, login="agent"):
        repo = tree(self.folder / branch, self.database.address(login))
        repo.sh(f"git checkout -qb {branch}; git remote add origin https://bot:SECRET@{repository}.git")
        return repo

    def waiting(self, branch, **where):
        repo = self.tree(branch, **where).do(f"begin Task {branch}", "start plan")
        repo.put({"PLAN.md": f"the plan of {branch}\n"})
        assert "waiting" in repo.cli("submit", "plan", env={"CLAUDECODE": "1"}).text
        repo.log = repo.status()["log"]
        return repo

    def crowd(self, count):
        """Every fourth is of the blog, and by another login."""
        model = planning(Repo(self.folder / f"model-{count}").set_up(), "the plan\n")
        with contextlib.closing(Crowd(self.database)) as crowd:
            return [
                crowd.copy(
                    model,
                    f"Task {at:02}",
                    "agent" if at % 4 else "other",
                    repository=SHOP if at % 4 else BLOG,
                    branch=f"work-{at:02}",
                    host=f"box{at % 3}",
                )
                for at in range(count)
            ]

    def run(self, role, *words, typed="y\n"):
        return self.afar.cli(*words, typed=typed, env={"PHASEGATE_STORE": self.database.address(role)})

    @contextlib.contextmanager
    def as_role(self, role):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PHASEGATE_STORE", self.database.address(role))
            yield

    @contextlib.contextmanager
    def page_of(self, role, page):
        with contextlib.ExitStack() as stack:
            with self.as_role(role):
                address = stack.enter_context(serving(self.afar, "--all"))
            page.goto(address)
            yield

    def needing_two(self, name):
        workflow = "version: 2\ncheckpoints:\n  plan: {covers: [/PLAN.md], quorum: 2}\nstore: %s\n"
        repo = Repo(self.folder / name).set_up(workflow=workflow % self.database.address("agent"))
        return planning(repo, "plan\n")

    @contextlib.contextmanager
    def slow(self):
        """Every append waits until this is over. Reading goes on."""
        with psycopg.connect(self.database.address("admin")) as db:
            db.execute("SELECT FROM phasegate.logs FOR UPDATE")
            yield

    def forge(self, repo, kind="checkpoint.started"):
        data = {**repo.events(kind)[0]["data"], "checkpoint": "build", "to": "approved"}
        head, line = forged(repo, kind, data)
        self.database.sql("agent", APPEND, [repo.status()["log"], head, [line], None, False])


@pytest.fixture(scope="module")
def own_database(database):
    """These tests count its logs, and stop it."""
    server = Database()
    server.sql("admin", "CREATE ROLE sam LOGIN IN ROLE phasegate_reviewer")
    yield server
    server.destroy()


@pytest.fixture
def team(own_database, tmp_path):
    own_database.sql("admin", "UPDATE phasegate.logs SET away = true")
    return Team(own_database, tmp_path)


def rows(page):
    return page.locator("#rows tbody tr")


def shows(locator, *texts):
    for text in texts:
        expect(locator).to_contain_text(text)


def press_when_awake(page, name):
    expect(button := page.get_by_role("button", name=name)).to_be_enabled()
    button.press("Enter")


def test_three_trees_of_two_repositories_say_whose_they_are(team, page):
    trees = [team.waiting("one"), team.waiting("two"), team.waiting("three", repository=BLOG, login="other")]
    with team.page_of("rita", page):
        expect(rows(page)).to_have_count(3)
        shows(rows(page).first, "Task one", SHOP, HOST, "Claude Code", "agent", re.compile("just now|ago"))
        shows(rows(page).last, BLOG, "three", "other")
        seen = page.content()
        page.get_by_role("link", name="plan of Task three").click()
        shows(page.locator("#origin"), f"{BLOG} on three", f"Claude Code at {HOST}", "login other", "vouches")
        assert page.locator("#origin").bounding_box()["y"] < page.locator(".file").bounding_box()["y"]
        seen += page.content()
    whose = f"login other · {BLOG} on three · Claude Code at {HOST}"
    for words in (("status", "--all"), ("approve", "--log", trees[2].log)):
        seen += (text := team.run("rita", *words).stdout)
        assert text.index(whose) < text.index("+the plan of three") and "vouches" in text
    stored = (
        "SELECT line FROM phasegate.events UNION ALL SELECT encode(content, 'escape') FROM phasegate.blobs"
    )
    assert "SECRET" not in seen + str(team.database.sql("admin", stored))
    trees[2].status()
    assert not trees[2].sh("grep -rl SECRET .phasegate || true")


def test_a_log_that_says_nothing_of_itself_or_lies_still_shows_its_login_and_keeps_its_turn(team, page):
    model = planning(Repo(team.folder / "model").set_up(), "the plan\n")
    with contextlib.closing(Crowd(team.database)) as crowd:
        crowd.copy(model, "Released")
        crowd.copy(model, "Liar", "other", repository="<b>x</b>\n\x1b[2J", branch="a · login rita", host=7)
    with team.page_of("rita", page):
        shows(rows(page).first, "Released", "unknown repository", "agent")
        shows(rows(page).last, "<b>x</b>")
        expect(rows(page).last.locator(".login")).to_have_text("other")
    text = team.run("rita", "status", "--all").stdout
    assert (
        "login agent · unknown repository\n" in text and "\x1b[2J" not in text and "· login rita" not in text
    )
    first, second = json.loads(team.run("rita", "status", "--all", "--json").stdout)["waiting"]
    assert first["time"] == second["time"] < first["since"] < second["since"]


def test_where_a_log_comes_from_moves_with_it(team):
    repo = team.waiting("one")
    for place in ("sqlite", team.database.address("rita")):
        moved = repo.cli(
            "store", "move", place, typed="", env={"PHASEGATE_STORE": team.database.address("rita")}
        )
        assert moved.returncode == 0, moved.text
        (row,) = json.loads(repo.cli("status", "--all", "--json").stdout)["waiting"]
        assert (row["repository"], row["client"]) == (SHOP, "Claude Code")


def test_forty_are_searched_filtered_and_answered_in_turn(team, page, faults):
    team.crowd(40)
    with team.page_of("rita", page):
        expect(rows(page)).to_have_count(40)
        assert faults() == []
        press(page, "/")
        page.keyboard.type("WORK-1 plan.md")
        expect(rows(page)).to_have_count(10)
        page.keyboard.type(" nothing")
        shows(page.locator("#matches"), "0 of 40")
        page.get_by_label("Search the queue").fill("")
        expect(rows(page)).to_have_count(40)
        page.get_by_label("Repository", exact=True).select_option(BLOG)
        expect(rows(page)).to_have_count(10)
        page.get_by_label("Host").select_option("box0")
        page.reload()
        expect(rows(page).get_by_role("link")).to_have_text(
            [f"plan of Task {at:02}" for at in (0, 12, 24, 36)]
        )
        page.locator("body.live").wait_for()
        press(page, "j j Enter")
        expect(page.locator("h1")).to_have_text("Task 12")
        expect(page.locator(".file")).to_be_in_viewport()
        assert faults() == []
        answer(page, "Approve")
        expect(page.locator("#said")).to_have_text(f"Approved plan of Task 12 in {BLOG} on work-12.")
        expect(page.locator("#review")).to_have_count(0)
        expect(rows(page)).to_have_count(3)
        assert faults() == []
        page.locator("#said").focus()
        press(page, "Tab Enter")
        expect(page.locator("h1")).to_have_text("Task 24")
        expect(page.locator("#said")).to_have_count(0)
        for key, heading in (("N", "Task 36"), ("N", "Task 00"), ("q", "Reviews")):
            page.locator("body.live").wait_for()
            press(page, key)
            expect(page.locator("h1")).to_have_text(heading)
        expect(rows(page)).to_have_count(3)


def test_a_long_queue_in_the_terminal_is_a_list_that_can_be_searched(team):
    logs = team.crowd(40)
    listed = team.run("rita", "status", "--all").stdout
    assert re.findall(r"--log (\w+)", listed) == logs and "+the plan" not in listed and "--search" in listed
    found = team.run("rita", "status", "--all", "--search", "blog box0").stdout
    assert found.count("+the plan") == 4 and "40 submissions waiting, 4 matching." in found
    assert team.run("rita", "status", "--all", "--diffs").stdout.count("+the plan") == 40
    (row,) = json.loads(team.run("rita", "status", "--all", "--json", "--search", logs[7][:8]).stdout)[
        "waiting"
    ]
    assert (row["branch"], row["login"]) == ("work-07", "agent")
    assert "go with --all" in team.run("rita", "status", "--diffs").stderr


def test_the_list_follows_the_server_and_keeps_the_focus(team, page):
    logs = team.crowd(3)
    with team.page_of("rita", page):
        page.get_by_role("link", name="Task 02").focus()
        for count, log in ((2, logs[0]), (1, logs[1])):
            team.run("sam", "approve", "--log", log)
            expect(rows(page)).to_have_count(count)
        expect(page.get_by_role("link", name="Task 02")).to_be_focused()


def test_the_queue_takes_as_many_queries_for_many_logs_as_for_few(team, monkeypatch):
    asked, patience = [], Server.patience
    monkeypatch.setattr(Server, "patience", lambda *given: asked.append(1) or patience(*given))

    def queries(memo):
        asked.clear()
        with contextlib.closing(server_at(team.database.address("rita"))) as server:
            return len(gather_queue(OnServer(server), memo)["waiting"]), len(asked)

    team.crowd(2)
    assert queries({}) == (2, 5)
    team.crowd(30)
    assert [queries(memo := {}), queries(memo)] == [(32, 5), (32, 3)]


def test_the_second_of_two_reviewers_is_told_who_answered_and_keeps_their_text(team, page):
    repo, theirs = team.waiting("one"), page.context.browser.new_page()
    with team.page_of("rita", page), team.page_of("sam", theirs):
        page.get_by_role("button", name="Source").click()
        expect(page.locator(".file .prose")).to_have_count(0)
        comment(page, 1, "my comment")
        page.get_by_label("Reason").fill("my reason")
        saved(page)
        theirs.get_by_label("Reason").fill("too vague")
        answer(theirs, "Reject")
        first = re.compile(
            r"\(login sam\) rejected plan on the review page, .* UTC\)\. They wrote: “too vague”"
        )
        shows(page.locator("#outdated"), first)
        page.get_by_role("button", name="Approve").click()
        shows(page.locator("#said"), "not taken")
        shows(page.locator("#outdated"), first)
        expect(page.locator(".thread .text")).to_have_value("my comment")
        page.reload()
        shows(page.locator("#overtaken"), first)
        expect(page.get_by_text("my comment")).to_be_visible()
        repo.put({"PLAN.md": "a better plan\n"})
        repo.do("submit plan")
        expect(page.locator(".thread .text")).to_have_value("my comment")
        expect(page.locator("#overtaken")).to_have_count(0)
    assert not repo.events("checkpoint.approved")


def test_in_the_terminal_too_the_second_is_told_who_answered(team):
    repo = team.waiting("one")
    with team.as_role("rita"), team.afar.on_terminal("approve", "--log", repo.log, "-m", "my note") as asking:
        process, type_ = asking
        while b"This opens" not in process.stdout.readline():
            assert process.poll() is None
        assert team.run("sam", "approve", "--log", repo.log).returncode == 0
        type_("y\n")
        assert process.wait(30) == 1
    for words in (("reject", "plan"), ("reject",), ("approve", "plan"), ("approve",)):
        late = team.run("rita", *words, "--log", repo.log, "-m", "my own words")
        assert re.search(r"\(login sam\) approved plan in a terminal, .* UTC", late.stderr), late.text
        assert late.returncode and "my own words" in late.stderr
    assert len(repo.events("checkpoint.approved")) == 1


def test_the_terminal_names_what_was_answered_and_the_log_to_send_back(team):
    repo, what = team.waiting("one"), f"plan of Task one in {SHOP} on one."
    declined = team.run("rita", "approve", "--log", repo.log, typed="n\n").text
    assert f"phasegate reject plan --log {repo.log} -m WHY" in declined
    assert f"Rejected {what}" in team.run("rita", "reject", "--log", repo.log, "-m", "no").stdout
    repo.put({"PLAN.md": "a better plan\n"})
    repo.do("submit plan")
    assert f"Approved {what}" in team.run("rita", "approve", "--log", repo.log).stdout
    refused = team.run("auditor", "set-aside", "--log", repo.log, "-m", "why")
    assert "the login auditor is an auditor's" in refused.stderr


def test_a_submission_whose_tree_goes_to_another_branch_is_said_to_be_parked(team, page):
    workflow = "version: 2\ncheckpoints:\n  plan: {covers: [/PLAN.md]}\nstore: %s\n"
    repo = Repo(team.folder / "one").set_up(workflow=workflow % team.database.address("agent"))
    repo.sh("git switch -qc feature")
    log = planning(repo, "plan\n").status()["log"]
    parked = "Parked: plan of t waits again once feature is checked out"
    with team.page_of("rita", page):
        page.get_by_label("Reason").fill("my reason")
        saved(page)
        repo.sh("git add PLAN.md; git commit -qm plan; git switch -qc hotfix main")
        repo.do("begin other")
        shows(page.locator("#outdated"), parked)
        for words in (("approve",), ("approve", "plan"), ("reject", "plan", "-m", "no")):
            assert parked in team.run("rita", *words, "--log", log).stderr
        repo.sh("git switch -q feature")
        repo.status()
        expect(page.locator("#outdated")).to_be_hidden()
        answer(page, "Reject")
    assert [each["data"]["reason"] for each in repo.events("checkpoint.rejected")] == ["my reason"]
    assert whose(repo.project)["branch"] == "feature"


def test_a_quorums_next_passes_over_what_this_login_has_endorsed(team, page):
    team.needing_two("one"), team.needing_two("two")
    with team.page_of("rita", page):
        rows(page).first.get_by_role("link").click()
        shows(page.locator("#facts"), "Once the others approve too")
        page.get_by_label("Reason").fill("mind the retries")
        answer(page, "Approve")
        shows(page.locator("#said"), "Endorsed plan of t in one on main: 1 of 2.")
        shows(page.locator("#facts"), "rita wrote: mind the retries", "It is given.")
        expect(page.get_by_role("button", name="Endorsed")).to_be_disabled()
        log = Repo(team.folder / "one").status()["log"]
        again = team.run("rita", "approve", "--log", log).text
        assert "endorsed this already" in again and "[y/N]" not in again
        assert "rita wrote: mind the retries" in team.run("sam", "approve", "--log", log, typed="n\n").text
        page.locator("#next").click()
        shows(page.locator("#origin"), "two")
        expect(page.locator("#next")).to_have_count(0)
        page.get_by_role("link", name="Queue").click()
        shows(rows(page).first, "you endorsed it")


def test_whoever_has_endorsed_can_still_reject(team, page):
    repo = team.needing_two("one")
    with team.page_of("rita", page):
        answer(page, "Approve")
        page.get_by_label("Reason").fill("on second thoughts")
        press_when_awake(page, "Reject")
        shows(page.locator("#said"), "Rejected plan")
    assert [each["data"]["reason"] for each in repo.events("checkpoint.rejected")] == ["on second thoughts"]


def test_what_waits_again_after_a_restore_can_be_answered_again(team, page):
    repo, data = team.waiting("one"), Path(team.database.folder, "data")
    with team.database.stopped():
        team.afar.sh(f"cp -a {data} {data}.backup")
    with team.page_of("rita", page):
        answer(page, "Approve")
        with team.database.stopped():
            shutil.rmtree(data)
            data.with_suffix(".backup").rename(data)
        shows(page.locator("#review"), "the plan of one")
        expect(page.locator("#said")).to_have_count(0)
        press_when_awake(page, "Approve")
        shows(page.locator("#said"), "Approved plan")
        expect(page.locator("#said.good")).to_be_visible()
    assert len(repo.events("checkpoint.approved")) == 1


@pytest.mark.parametrize("kind", ["approved", "endorsed"])
def test_an_answer_that_a_slow_database_takes_late_is_never_said_to_be_missing(team, page, kind):
    repo = team.waiting("one") if kind == "approved" else team.needing_two("one")
    with team.page_of("rita", page):
        with team.slow():
            press_when_awake(page, "Approve")
            shows(page.locator("#said.warn"), "It may still arrive")
        if kind == "approved":
            shows(page.locator("#outdated"), "(login rita) approved plan on the review page")
        else:
            shows(page.locator("#facts"), "It is given.")
        expect(page.locator("#said")).to_have_count(0)
    assert len(repo.events(f"checkpoint.{kind}")) == 1


def test_the_terminal_too_says_that_a_slow_answer_may_still_arrive(team):
    repo = team.waiting("one")
    with team.slow():
        assert "may still be stored" in team.run("rita", "approve", "--log", repo.log).stderr


@pytest.mark.parametrize("step", ["prepare_sheet", "append"])
def test_whoever_loses_a_race_at_its_last_moment_is_told_who_won_and_how(team, step, monkeypatch):
    repo, guard = team.waiting("one"), AccessGuard()
    monkeypatch.setattr(guard, "check", lambda: None)
    monkeypatch.chdir(team.afar.path)
    monkeypatch.setenv("PHASEGATE_STORE", team.database.address("rita"))
    monkeypatch.setattr(requester, "vouched", [{"kind": "human", "name": "rita", "channel": "terminal"}])
    client = review_server._application(None, None, guard, {}).test_client()
    form = client.get(guard.prefix).text
    address = html.unescape(re.search('id="review" method="post" action="(.*?)"', form)[1])
    owner = PostgresStore if step == "append" else review_page
    real = getattr(owner, step)

    def overtaken(*given, **named):
        monkeypatch.setattr(owner, step, real)
        team.run("sam", "status", "--all")
        assert team.run("sam", "reject", "--log", repo.log, "-m", "too vague").returncode == 0
        return real(*given, **named)

    monkeypatch.setattr(owner, step, overtaken)
    sent = {"action": "approve", "mark": re.search('name="mark" value="(.*?)"', form)[1]}
    reply = client.post(guard.prefix + address, data=sent)
    assert reply.status_code == 409 and not repo.events("checkpoint.approved")
    assert re.search(r'id="said">[^<]*\(login sam\) rejected plan in a terminal[^<]*too vague', reply.text)


def test_a_wrong_password_is_not_taken_for_an_outage(team, page):
    repo, rules = team.waiting("one"), Path(team.database.folder, "data/pg_hba.conf")
    trusting = rules.read_text()
    team.database.sql("admin", "ALTER ROLE rita PASSWORD 'the new one'")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGPASSWORD", "the old one")
        with team.page_of("rita", page):
            page.get_by_label("Reason").fill("my reason")
            saved(page)
            try:
                with team.database.stopped():
                    rules.write_text(f"host all rita all scram-sha-256\n{trusting}")
                shows(page.locator("#problem"), "authentication failed", "its password in ~/.pgpass")
                press_when_awake(page, "Reject")
                shows(page.locator("#said"), "authentication failed")
                page.reload()
                shows(page.locator("main"), "The login to the database failed", "~/.pgpass", "my reason")
                assert not re.search("is away|is back|be reached", page.title() + page.inner_text("main"))
            finally:
                with team.database.stopped():
                    rules.write_text(trusting)
            answer(page, "Reject")
    assert repo.events("checkpoint.rejected")
    assert "The login to PostgreSQL" in team.run("nobody", "status", "--all").stderr


def test_a_tree_that_a_breach_holds_up_is_in_the_queue_and_is_freed_from_there(team, page, faults):
    repo = team.tree("one").do("begin task", "start plan")
    (script := team.folder / "generate.py").write_text("open('src/app.py', 'w').write('changed')")
    repo.bash(f"python {script}")
    assert "phasegate review --all" in repo.cli("submit", "plan").text
    for _ in range(2):  # the second time, the quiet logs are not read
        found = json.loads(team.run("rita", "status", "--all", "--json").stdout)
        assert [(each["paths"], each["branch"]) for each in found["breached_logs"]] == [
            (["src/app.py"], "one")
        ]
    assert "Changed behind a shut gate: src/app.py" in team.run("rita", "status", "--all").stdout
    with team.page_of("rita", page):
        expect(page.get_by_text("Nothing is waiting")).to_have_count(0)
        assert faults() == []
        page.locator("#held-up").get_by_role("link", name="src/app.py").click()
        shows(page.locator(".breach"), "generate.py")
        answer(page, "Keep it")
        expect(page.locator("#held-up")).to_have_count(0)
    assert not repo.status()["breaches"]


def test_the_page_waits_out_the_database_and_loses_nothing(team, page, faults):
    repo = team.tree("one")
    repo.do("begin task", "start plan", "submit plan")
    team.run("rita", "approve", "--log", repo.status()["log"])
    repo.do("start build").put({f"src/{at:02}.py": "x = 1\n" * 60 for at in range(30)})
    repo.do("submit build")
    with team.page_of("rita", page):
        page.get_by_label("Reason").fill("before")
        saved(page)
        other = page.context.new_page()
        team.database.control("stop")
        try:
            shows(page.locator("#problem"), "cannot be reached", "keeps trying")
            expect(page.locator("#offline")).to_be_hidden()
            page.get_by_label("Reason").fill("before and during")
            saved(page)
            page.locator("#tree a").last.click()
            expect(page.locator(".file").last.locator(".failure")).to_be_visible()
            page.get_by_role("button", name="Reject").click()
            shows(page.locator("#said"), "not confirmed")
            other.goto(page.url)
            shows(other.locator("main"), "The database is away", "before and during")
            down = team.run("rita", "status", "--all")
            assert down.returncode == 2 and "cannot be reached" in down.stderr
        finally:
            team.database.control("start")
        expect(page.locator("#problem")).to_be_hidden()
        expect(page.locator(".failure")).to_have_count(0)
        shows(page.locator("#said"), "The database is back")
        expect(other.get_by_label("Reason")).to_have_value("before and during")
        answer(page, "Reject")
    assert [each["data"]["reason"] for each in repo.events("checkpoint.rejected")] == ["before and during"]


def test_an_auditor_reads_and_is_offered_no_answer(team, page, faults):
    repo, broken = team.waiting("one"), team.waiting("two")
    team.forge(broken)
    before = repo.events()
    with team.page_of("auditor", page):
        shows(page.locator("#read-only"), "auditor is an auditor's")
        page.get_by_role("button", name="Source").click()
        number(page, 1).first.click()
        press(page, "c s a")
        expect(page.locator("textarea, button[name=action]")).to_have_count(0)
        assert faults() == []
        said = page.evaluate("""async () => {
            const form = document.querySelector("#review");
            const body = new URLSearchParams([...new FormData(form), ["action", "approve"]]);
            return (await fetch(form.getAttribute("action"), { method: "POST", body })).text();
        }""")
        assert said.startswith("Read-only")
        page.get_by_role("link", name="Queue").click()
        page.get_by_role("link", name=broken.log[:12]).click()
        shows(page.locator("main"), "checkpoint.started", "Read-only")
        expect(page.get_by_role("button", name="Set aside")).to_have_count(0)
    listed = team.run("auditor", "status", "--all").stdout
    assert "+the plan of one" in listed and "Read-only" in listed and "approve plan --log" not in listed
    assert json.loads(team.run("auditor", "status", "--all", "--json").stdout)["read_only"]
    for words in (("approve",), ("reject", "-m", "no")):
        refused = team.run("auditor", *words, "--log", repo.log)
        assert refused.returncode == 2 and "Read-only" in refused.stderr and not refused.stdout
    assert repo.events() == before


def test_a_reviewer_sets_a_broken_log_aside_and_goes_on(team, page, faults):
    repo, _ = team.waiting("one"), team.waiting("two")
    with team.page_of("rita", page):
        page.get_by_role("link", name="Task one").click()
        page.get_by_label("Reason").fill("looks fine")
        saved(page)
        team.forge(repo)
        shows(page.locator("#outdated"), "breaks the rules")
        listed = team.run("rita", "status", "--all").stdout
        assert f"✗ login agent · {SHOP} on one" in listed and f"set-aside --log {repo.log}" in listed
        page.get_by_role("link", name="Queue").click()
        expect(rows(page)).to_have_count(1)
        assert faults() == []
        page.get_by_role("link", name=repo.log[:12]).click()
        shows(page.locator("#broken"), "checkpoint.started", "by the login agent", SHOP)
        assert faults() == []
        page.get_by_role("button", name="Set aside").click()
        shows(page.locator("#said"), "Say why")
        page.get_by_label("Reason").fill("a script gone wrong")
        answer(page, "Set aside")
        shows(page.locator("#said"), f"Set aside 1 event of the log {repo.log[:12]} in {SHOP} on one.")
        expect(page.locator("#unreadable")).to_have_count(0)
        page.get_by_role("link", name="Next: plan of Task one").click()
        expect(page.get_by_label("Reason")).to_have_value("looks fine")
        answer(page, "Approve")
    assert repo.write("src/app.py") is None
    assert "a script gone wrong" in team.run("auditor", "log", "--all").stdout


def test_a_log_that_breaks_with_nothing_waiting_is_listed_too(team):
    repo = team.tree("one").do("begin t", "start plan")
    for broken in (0, 1):  # the first look remembers it as quiet
        found = json.loads(team.run("rita", "status", "--all", "--json").stdout)
        assert len(found["broken"]) == len(found["broken_logs"]) == broken
        if not broken:
            team.forge(repo)


def test_the_queue_serves_one_repositorys_trees_on_sqlite(repo, page):
    building(repo, {}, {"src/app.py": "x = 2\n"}).sh("git worktree add -q -b other ../other")
    other = planning(Repo(repo.path.parent / "other"), "the plan\n")
    repo.sh("rm .phasegate/events.db.origins")  # as a released version leaves it
    with serving(repo, "--all") as address:
        page.goto(address)
        shows(rows(page).first, "build of task", "project", "main", HOST)
        page.get_by_label("Checkpoint").select_option("plan")
        expect(rows(page)).to_have_count(1)
        rows(page).get_by_role("link").click()
        shows(page.locator("#origin"), "project on other")
        other.do("approve plan")
        shows(page.locator("#outdated"), "reviewer@example.org approved plan")
