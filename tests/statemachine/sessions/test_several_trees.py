"""Three agents in three worktrees, and one human."""

import html
import json
import re
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, Request, build_opener

import pytest

from phasegate.statemachine.store import location
from tests.flow import PLAN
from tests.week import Week


@pytest.fixture
def three(week):
    """Each has a plan that waits."""
    found = []
    for name in ("one", "two", "three"):
        week.sh(f"git worktree add -q ../{name}")
        found.append(tree := Week(week.path.parent / name))
        tree.writes(f"docs/plans/{name}.md", PLAN.replace("Add hello", f"Task {name}"))
        assert "plan is waiting" in tree.stops()
    return found


def everything(repo):
    return json.loads(repo.cli("status", "--all", "--json").stdout)


def test_status_lists_the_trees_and_what_waits_in_them(week, three):
    week.sh("git worktree add -q --detach ../unused; git worktree add -q ../gone; rm -r ../gone")
    found = everything(three[1])
    assert [(each["branch"], each["target"]) for each in found["trees"]] == [
        ("main", None),
        *((name, f"Task {name}") for name in ("one", "three", "two")),
        (None, None),
    ]
    assert [each["tree"] for each in found["waiting"]] == [str(each.path) for each in three]
    shown = week.cli("status", "--all").text
    assert all(f"approve plan --log {each.status()['log']}" in shown for each in three)
    assert "+# Plan: Task two" in shown
    assert [each.name for each in (week.path.parent / "unused/.phasegate").iterdir()] == [".gitattributes"]
    assert "Other working trees" in week.cli("status").text
    assert {"path": str(week.path), "branch": "main"} in three[0].status()["trees"]


def test_one_tree_alone_mentions_no_other(week):
    assert "trees" not in week.status() and len(everything(week)["trees"]) == 1


def test_each_is_answered_from_any_tree(week, three):
    one, two, last = (each["log"] for each in everything(week)["waiting"])
    assert week.refusal(f"phasegate approve --log {one} --yes")
    assert week.cli("approve", "--log", one, "--yes").returncode == 1
    assert "Task one" in week.cli("approve", "--log", one[:-4], typed="y\n").text
    assert three[0].cli("reject", "--log", two, "-m", "too vague", typed="").returncode == 0
    assert [each.is_open() for each in (week, *three)] == [False, True, False, False]
    assert "too vague" in three[1].cli("status").text
    assert "0 logs have" in week.cli("approve", "--log", "nothing", typed="y\n").text
    three[2].sh("git switch -qc elsewhere")
    assert not everything(week)["waiting"] and week.cli("approve", "--log", last, typed="y\n").returncode
    assert week.cli("verify", "--all").text.count("Verified") == 4


def test_a_damaged_log_hides_no_other(week, three):
    Path(location.database(three[0].project.home)).write_text("not a database" * 100)
    found = everything(week)
    assert len(found["waiting"]) == 2 and str(three[0].path) in found["broken"][0]
    assert week.cli("approve", "--log", found["waiting"][0]["log"], typed="y\n").returncode == 0
    assert week.cli("verify", "--all").returncode


def test_the_page_serves_them_all(week, three):
    browser = build_opener(HTTPCookieProcessor())
    with week.on_terminal("review", "--all", "--no-browser") as (process, _):
        first = browser.open(re.search(r"http\S+", process.stdout.readline().decode())[0])
        page = first.read().decode()
        assert all(str(each.path) in page for each in three)
        assert all(f"<code>{name}</code>" in page for name in ("one", "two", "three"))
        link = re.search(r'href="([^"]+)">plan of <bdi>Task two', page)[1]
        page = browser.open(urljoin(first.url, html.unescape(link))).read().decode()
        form = dict(re.findall(r'name="(csrf|mark)" value="([^"]+)"', page)) | {"action": "approve"}
        address = urljoin(first.url, html.unescape(re.search(r'<form[^>]* action="([^"]+)"', page)[1]))
        origin = {"Origin": re.match(r"http://[^/]+", first.url)[0]}
        said = browser.open(Request(address, urlencode(form).encode(), origin)).read().decode()
    assert "Approved plan of Task two in origin on two." in said and "Next: plan of <bdi>Task three" in said
    assert [each.is_open() for each in three] == [False, True, False]
