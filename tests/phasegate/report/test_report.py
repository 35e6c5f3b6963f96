"""What the report says of a log: the command, and its JSON."""

import contextlib
import json
import re
from functools import partial

import pytest

import phasegate
from phasegate.events import record
from phasegate.events.event import digest, encode
from phasegate.report import page
from phasegate.report.summary import summarise
from phasegate.statemachine.state import holds
from phasegate.statemachine.store import journal, verify
from phasegate.statemachine.store.provenance import Provenance
from tests import corpus, version_2
from tests.flow import PLAN, SAVED
from tests.statemachine.reviewers.test_quorum import (
    BUILD_BY_TWO,
    team,  # noqa: F401 - fixtures
)
from tests.statemachine.submissions.test_amendments import FIXED, amends, is_built
from tests.support import DATA, Repo, resealed
from tests.week import text

RELEASED = [
    path
    for path in sorted(
        [*corpus.FROZEN.glob("*.jsonl"), corpus.RULES_2 / "log.jsonl", corpus.RULES_2 / "record.jsonl"]
    )
    if path.stem not in ("forgeries", "verdicts")
]


def summary(lines, head=None, since=None):
    """Whatever it holds must make a page, too."""
    found = summarise(partial(verify.verify, lines, head, None), None, {}, Provenance({}), head, since)
    found["page"] = " ".join(page.render([found], head, since).partition("<body>")[2].split())
    return found


def lines_of(repo):
    return list(repo.project.journal.store.read())


def decisions(log):
    return [each for piece in log["work"] for each in piece["decisions"]]


def fates(log):
    return [
        (
            each["checkpoint"],
            each["kind"],
            each["withdrawal"]["how"] if each["withdrawal"] else each["standing"],
        )
        for each in decisions(log)
    ]


def told(repo):
    return fates(summary(lines_of(repo)))


def reported(repo, *words):
    return json.loads(repo.cli("report", "--json", *words).stdout)


class TestWithdrawn:
    def test_a_reopening_withdraws_its_approval_and_those_that_it_resets(self, repo):
        repo.planned().write("src/app.py")
        repo.through("build").do("reopen plan", "submit plan", "approve plan")
        log = summary(lines_of(repo))
        assert fates(log) == [
            ("plan", "approved", "reopened"),
            ("build", "approved", "reset"),
            ("plan", "approved", "stands"),
        ]
        assert log["work"][0]["marks"] == {"approval": 1, "withdrawn": 2}
        assert log["page"].count("Until then it let the agent write.") == 1
        assert [each["standing"] for each in log["approvals"]] == ["withdrawn", "withdrawn", "stands"]

    def test_what_is_reset_names_whoever_caused_that(self, repo):
        repo.planned().through("build").cli("reopen", "plan", "-m", "wrong way", typed="")
        said = plain(summary(lines_of(repo)))
        assert all(f"{how} by reviewer@example.org in a terminal" in said for how in ("Reopened", "Reset"))

    def test_abandoning_withdraws_all_and_an_override_is_still_counted(self, repo):
        repo.planned().do("override build", "abandon")
        assert told(repo) == [("plan", "approved", "abandoned"), ("build", "overridden", "abandoned")]
        assert reported(repo)["exceptions"] == {"override": 1}

    def test_a_workflow_that_drops_a_checkpoint_voids_its_approval(self, repo):
        version_2.adopt(repo.planned(), "version: 1\ncheckpoints: {build: {}}\n")
        log = summary(lines_of(repo))
        assert fates(log) == [("plan", "approved", "dropped")]
        assert "checkpoints.plan" in log["workflow_changes"][0]["changed"]

    def test_an_approval_whose_files_changed_no_longer_holds_until_they_are_back(self, repo):
        plan = repo.planned().read("PLAN.md")
        repo.put({"PLAN.md": "another"})
        assert repo.write("src/app.py") and told(repo) == [("plan", "approved", "stale")]
        assert "PLAN.md changed" in summary(lines_of(repo))["page"]
        repo.put({"PLAN.md": plan})
        assert not repo.write("src/app.py") and told(repo) == [("plan", "approved", "stands")]

    def test_an_amendment_withdraws_one_approval_and_holds_the_next_up(self, week):
        amends(is_built(week))
        assert told(week) == [("plan", "approved", "amended"), ("build", "approved", "on_hold")]
        week.writes(SAVED, PLAN)
        week.stops()
        assert told(week) == [("plan", "approved", "stands"), ("build", "approved", "stands")]
        assert "came back as the change was undone" in summary(lines_of(week))["page"]
        amends(week, FIXED)
        week.approves()
        assert [each[2] for each in told(week)] == ["amended", "stands", "stands"]

    def test_a_parked_approval_stands_even_once_its_branch_is_gone(self, flow):
        flow.with_plan().sh("git add -A; git commit -qm plan; git switch -q main")
        assert not flow.status()["session"] and told(flow) == [("plan", "approved", "stands")]
        flow.sh("git branch -qD feature")
        flow.bash("git switch -qc another")
        flow.dialog()
        assert told(flow)[0] == ("plan", "approved", "stands")


def test_an_override_names_what_it_passed_over_and_the_tests_that_never_ran(tmp_path):
    repo = Repo(tmp_path).set_up({"src/app.py": "1"}, test="pytest -q").do("begin t", "override build")
    (made,) = decisions(log := summary(lines_of(repo)))
    assert (made["passed_over"], made["not_run"], made["standing"]) == (["plan"], ["tests"], "stands")
    assert "tests not run" in log["page"]


def test_endorsements_await_the_quorum_and_then_are_part_of_its_approval(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting()
    repo.signs("lee", subject="build")
    assert told(repo)[1:] == [("build", "endorsed", "awaiting")]
    repo.do("reject build").writes("app.py", "x = 3\n")
    repo.hands_in()
    log = summary(lines_of(repo.both(subject="build")))
    assert fates(log)[1:] == [("build", "endorsed", "rejected"), ("build", "approved", "stands")]
    made = decisions(log)[-1]
    assert [each["actor"]["name"] for each in (*made["endorsements"], made)] == ["rita", "sam"]
    assert "2 people are needed" in log["page"] and "with a signature" in log["page"]


def test_a_file_that_is_carried_through_a_merge_is_named_on_its_approval(week):
    week.runs("git switch -qc feature")
    week.plans().builds({"shared.py": text(at3="mine"), "new.py": "new\n"})
    week.teammate_pushes({"shared.py": text(at25="theirs")})
    week.runs("git fetch -q && git rebase origin/main")
    week.pushes()
    log = summary(lines_of(week))
    assert [each["carried"] for each in decisions(log)] == [[], ["shared.py"]]
    assert "in the chat," in log["page"] and "plan dialog" in log["page"] and "tests passed" in log["page"]


def test_a_borrowed_approval_names_who_gave_it_and_is_no_override(week):
    week.sh("git switch -qc feature")
    week.plans().clients_worktree("w").builds({"app.py": "x = 2\n"}).pushes()
    week.stops()
    found = reported(week, "--all")
    lender, borrower = sorted(found["logs"], key=lambda log: len(decisions(log)))
    assert found["summary"] == "Verified. No exceptions." and borrower["overrides"] == []
    assert fates(lender) == [("plan", "approved", "handed_on")]
    assert fates(borrower) == [("plan", "borrowed", "stands"), ("build", "approved", "stands")]
    loan = decisions(borrower)[0]["loan"]
    assert (loan["log"], loan["actor"]["channel"]) == (lender["log"], "dialog")
    week.sh("git worktree remove --force .claude/worktrees/w")
    assert [fates(each) for each in reported(week, "--log", borrower["log"][:8])["logs"]] == [fates(borrower)]
    assert "Approved by" in week.cli("report", "--log", borrower["log"]).stdout.partition("<dt>Borrowed")[2]


def test_a_borrowed_approval_goes_with_its_lenders_and_is_replaced_by_the_next(week):
    week.sh("git switch -qc feature")
    tree = week.plans().clients_worktree("w")
    assert tree.is_open()
    week.do("reopen plan")
    assert [("plan", "borrowed", "stale")] in map(fates, reported(week, "--all")["logs"])
    week.do("submit plan", "approve plan")
    assert tree.is_open() and told(tree) == [("plan", "borrowed", "replaced"), ("plan", "borrowed", "stands")]


def test_each_breach_says_what_became_of_it(repo):
    repo.do("begin t")
    for name in "abc":
        repo.bash(f"python -c \"open('src/{name}.py', 'w')\"")
    assert repo.human("undo", paths=["src/a.py"])["ok"]
    assert repo.human("accept", paths=["src/b.py"])["ok"]
    (piece,) = summary(lines_of(repo))["work"]
    assert [each["outcome"] for each in piece["breaches"]] == ["put_back", "accepted", "open"]
    assert reported(repo)["exceptions"] == {"open_breach": 1, "accepted_breach": 1, "undone_breach": 1}


def test_what_watch_mode_let_through_is_an_exception(repo):
    version_2.adopt(repo, repo.read("phasegate.yaml") + "mode: watch\n").write("src/app.py")
    assert reported(repo)["exceptions"] == {"watch_mode": 1, "watched": 1, "workflow": 1}
    assert "let through by watch mode" in repo.cli("report").stdout


class TestAltered:
    @pytest.fixture
    def lines(self, repo):
        return lines_of(repo.planned().do("override build", "reopen build"))

    def test_whichever_event_is_altered_neither_it_nor_any_after_it_is_shown(self, lines, tmp_path):
        for at, line in enumerate(lines):
            event = json.loads(line)
            altered = encode({**event, "actor": {**event["actor"], "name": "mallory"}})
            sealed = b"".join(record.sealed(lines)).decode().replace(line, altered)
            (tmp_path / "altered").write_text(sealed)
            with open(tmp_path / "altered", "rb") as file:
                log = summary(record.unsealed(file))
            assert not log["verification"]["verified"] and (log["shown_until"] or 0) <= at
            assert "mallory" not in json.dumps(log) and "Stands" not in log["page"]
            assert {each["standing"] for each in decisions(log)} <= {"unconfirmed", "withdrawn"}

    def test_a_log_that_was_rewritten_whole_shows_nothing_against_the_true_head(self, lines):
        events = [json.loads(line.replace("reviewer@example.org", "mallory")) for line in lines]
        log = summary(resealed(events).splitlines()[:-1], head=digest(lines[-1]))
        assert "mallory" not in json.dumps(log) and "No event has the head that was given" in log["page"]

    def test_an_earlier_head_vouches_for_what_came_before_it(self, lines):
        at = next(at for at, line in enumerate(lines) if "checkpoint.approved" in line)
        log = summary(lines, head=digest(lines[at]))
        assert not log["verification"]["verified"] and fates(log) == [("plan", "approved", "unconfirmed")]
        assert summary(lines, head=digest(lines[-1]))["verification"]["verified"]


class TestSince:
    @pytest.fixture
    def lines(self, repo):
        """One piece of work in 2020, and one that began then and went on today."""
        repo.do("begin old", "override plan", "abandon").planned().do("reopen plan")
        *old, last = repo.events()
        return resealed([*({**each, "time": "2020" + each["time"][4:]} for each in old), last]).splitlines()[
            :-1
        ]

    def test_it_shows_whole_the_work_that_went_on_and_counts_the_rest(self, lines):
        log = summary(lines, since="2021")
        assert fates(log) == [("plan", "approved", "reopened")] and log["overrides"] == []
        assert "Verified. 1 exception." in log["page"] and "1 in earlier work, not shown" in log["page"]
        assert log["verification"] == summary(lines)["verification"]

    def test_it_hides_no_failure_from_before(self, lines):
        lines[1] = lines[1].replace('"old"', '"new"')
        assert "Not verified" in summary(lines, since="2021")["page"]

    def test_a_time_that_is_set_back_hides_nothing(self, repo):
        *first, last = repo.do("begin t", "override plan").events()
        lines = resealed([*first, {**last, "time": "1999-01-01T00:00:00.000000Z"}]).splitlines()[:-1]
        assert len(summary(lines, since="2021")["overrides"]) == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--head", "abc"], "64 hex digits"),
        (["--head", ""], "64 hex digits"),
        (["--head", "0" * 64, "--all"], "with --log ID"),
        (["--since", "yesterday"], "is no time"),
        (["--since", ""], "is no time"),
        (["--since", "2999-01-01"], "in the future"),
        (["--log", "nothing"], "0 logs have an id"),
        (["--log", ""], "0 logs have an id"),
        (["--log", "a", "--all"], "leave out FILE and --all"),
        (["--log", "a", "log.jsonl"], "leave out FILE and --all"),
        (["log.jsonl", "-o", "./log.jsonl"], "is the log itself"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(tmp_path, words, said):
    repo = Repo(tmp_path).set_up({"log.jsonl": (kept := (corpus.FROZEN / "log.jsonl").read_text())})
    done = repo.cli("report", *words)
    assert (
        (done.returncode, done.stdout) == (2, "") and said in done.stderr and repo.read("log.jsonl") == kept
    )


def test_the_head_decides_the_exit_code(repo):
    head = repo.planned().status()["head"]["hash"]
    good, bad = (
        repo.cli("report", "--head", each, "--since", "1h", "-o", "../r") for each in (head.upper(), "0" * 64)
    )
    assert (good.returncode, bad.returncode) == (0, 1)
    assert "Verified. No exceptions." in good.stdout and "Not verified." in bad.stdout


def test_a_terminal_and_the_api_are_told_apart(repo):
    repo.planned().do("start build", "submit build").cli("approve", typed="y\n")
    page = summary(lines_of(repo))["page"]
    assert (
        "</b> through the Python API" in page and "</b> in a terminal," in page and "does not say" not in page
    )


def test_no_command_is_taken_for_the_api(repo):
    repo.cli("begin", "task", typed="")
    repo.bash("python -c \"open('src/early.py', 'w')\"")
    repo.put({"PLAN.md": "one\n", "phasegate.yaml": repo.read("phasegate.yaml") + "file_modes: true\n"})
    for command in (
        "adopt",
        "accept --all",
        "start plan",
        "submit plan",
        "approve -y",
        "reopen plan",
        "abandon",
    ):
        assert repo.cli(*command.split(), typed="").returncode == 0
    assert repo.cli("adopt", "--upgrade", "--yes", typed="").returncode == 0
    doors = [each["actor"]["via"] for each in repo.events() if each["actor"]["kind"] == "human"]
    assert len(doors) >= 9 and set(doors) == {"command"}


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: str(path.relative_to(DATA)))
def test_at_every_decision_of_a_released_log_what_stands_is_what_the_state_has(path):
    lines, states = path.read_text().splitlines()[:-1], []
    verify.verify(lines, each=lambda event, state: states.append((event, state)))
    moves = [
        at
        for at, (event, _) in enumerate(states)
        if event["data"].get("from") == "approved" or event["data"].get("to") == "approved"
    ]
    for at in [*moves[:40], len(lines) - 1]:
        log = summarise(partial(verify.verify, lines[: at + 1], None, None), None, {}, Provenance({}))
        state = states[at][1]
        if log["verification"]["verified"] and state["session"]:
            (piece,) = [each for each in log["work"] if each["session"] == state["session"]["id"]]
            live = {each["checkpoint"]: each for each in piece["decisions"] if not each["withdrawal"]}
            approved = {
                name: each["approval"] for name, each in state["checkpoints"].items() if each["approval"]
            }
            assert {name: each["time"] for name, each in live.items()} == {
                k: v["time"] for k, v in approved.items()
            }
            assert all(live[name]["standing"] == "stands" for name in live if holds(state, name))
    log = summary(lines)
    assert (
        log["verification"] == phasegate.verify(path)
        and len(log["overrides"]) == log["verification"]["overrides"]
    )
    assert "in a terminal," not in log["page"] and "on the review page," not in log["page"]


def odd_ones(value):
    """Each way of putting a value of another type at one place in this one."""
    yield from ([], [["x"]], {"x": 1}, 7, None)
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from ({**value, key: odd} for odd in odd_ones(inner))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rules-2/log.jsonl", "format-1/breaches.jsonl", "format-1/grants.jsonl"])
def test_no_value_that_the_rules_let_pass_stops_the_report(name):
    """An agent's role can append those, and one log must not take the report on all with it."""
    lines, kinds, passed = (DATA / name).read_text().splitlines()[:-1], set(), 0
    audit = journal.new_audit()
    for at, line in enumerate(lines):
        event = json.loads(line)
        for odd in odd_ones(event) if (kind := (event["type"], *event["data"])) not in kinds else ():
            with contextlib.suppress(phasegate.Error):
                journal.new_audit(audit.state).take(encode(odd))
                passed += summary([*lines[:at], encode(odd)])["verification"]["verified"]
        kinds.add(kind)
        audit.take(line)
    assert passed > 50


@pytest.mark.slow
def test_every_released_forgery_gets_its_verdict_and_a_page():
    for forgery in (each for each in corpus.cases("forgeries.jsonl") if each["verdict"] != "error"):
        log, fails_at = summary(corpus.forged(forgery).splitlines()[:-1]), forgery["verdict"][0]
        assert ("<h1>Not verified" in log["page"]) == bool(fails_at), forgery
        assert not fails_at or (log["shown_until"] or 0) < fails_at, forgery


def plain(log):
    return " ".join(re.sub("<[^>]+>", "", log["page"]).split())


def test_a_resumption_is_in_plain_sight_and_changed_files_are_nobodys_reopening(flow):
    flow.with_plan()
    for line, content in (("resume as the review asks", "x = 2\n"), ("", "x = 3\n")):
        flow.writes("app.py", content)
        flow.bash("sh check.sh")
        flow.stops()
        flow.types("approve")
        flow.bash("git add -A && git commit -qm work && git push -qu origin HEAD")
        if line:
            flow.types(line)
    unfolded = plain(summary(lines_of(flow))).partition("History:")[0]
    assert re.search("Resumed by reviewer@example.org in the chat, [^.]*. as the review asks", unfolded)
    assert [each[2] for each in told(flow)] == ["stands"] * 3 and "Reopened by" not in unfolded
    assert "events were checked. Nothing is signed." in unfolded


def test_a_breach_with_no_work_open_is_not_put_on_the_branch_of_earlier_work(repo):
    repo.planned().do("abandon").sh("git switch -qc other")
    repo.bash("python -c \"open('src/early.py', 'w')\"")
    (log,) = json.loads(repo.cli("report", "--json").stdout)["logs"]
    assert [(each["kind"], each["origin"]["branch"]) for each in log["work"]] == [
        ("session", "main"),
        ("between", None),
    ]


def test_a_log_that_has_grown_past_the_head_says_so_and_that_its_counts_fall_short(repo):
    head = repo.planned().do("override build").status()["head"]
    repo.put({"src/app.py": "2"})
    said = plain(summary(lines_of(repo.do("quick")), head["hash"], "2000"))
    assert f"is that of event {head['seq']}, so nothing up to there was altered" in said
    assert (
        "There may be more exceptions" in said
        and "1 override" in said
        and "counts are of the whole" not in said
    )


def test_no_count_of_approvals_takes_in_what_is_not_listed_as_one(repo):
    repo.planned().do("override build", "reopen plan", "submit plan", "approve plan")
    said = repo.cli("report").stdout
    assert re.findall(r"\d+ approvals? \w+", said) == ["1 approval stands"] and said.count(">Stands<") == 1
