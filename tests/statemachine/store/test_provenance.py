"""Where a log comes from."""

import os

import pytest

from phasegate.statemachine.git.commits import name_in
from phasegate.statemachine.store import provenance

SHOP = "github.com/acme/shop"


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://github.com/acme/shop.git", SHOP),
        ("git@github.com:acme/shop.git", SHOP),
        ("ssh://git@GitHub.com:2222/acme/shop/", SHOP),
        ("https://SECRET@github.com/acme/shop", SHOP),
        ("https://bot:SECRET@github.com/acme/shop", SHOP),
        ("https://me@example.org:SE/CR@ET@github.com/acme/shop", SHOP),
        ("https://github.com/acme/shop.git?private_token=SECRET", SHOP),
        ("https://github.com/acme/shop#SECRET", SHOP),
        ("https://github.com/acme/shop;session=SECRET", SHOP),
        ("bot:SECRET@github.com:acme/shop", SHOP),
        ("gcrypt::https://bot:SECRET@github.com/acme/shop", SHOP),
        ("https://github.com/acme/shop?token=SE@CRET/x", None),
        ("https://bot:SE#CRET@github.com/acme/shop", None),
        ("https://bot:SECRET/acme/shop", None),
        ("https://bot%3ASECRET%40github.com/acme/shop", None),
        ("ext::sshpass -p SECRET ssh git@github.com:acme/shop", None),
        ("ext::tunnel SECRET", None),
        ("/srv/git/shop.git", "shop"),
        ("file:///srv/git/shop/.git", "shop"),
        ("../shop", "shop"),
        ("..", None),
    ],
)
def test_a_repository_is_named_by_its_host_and_path_and_never_by_a_credential(address, name):
    assert name_in(address) == name


def test_each_piece_of_work_keeps_its_branch_and_nothing_holds_the_remotes_credential(repo, monkeypatch):
    repo.sh("git remote add origin https://bot:SECRET@github.com/acme/shop.git; git checkout -qb first")
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
        repo.do("begin one", "abandon")
    seq = repo.status()["head"]["seq"]
    repo.sh("git checkout -qb second")
    found = provenance.of(repo.planned().project.journal)
    here = {"repository": SHOP, "host": os.uname().nodename, "client": "Claude Code", "login": None}
    assert (found.at(seq), found.at()) == ({**here, "branch": "first"}, {**here, "branch": "second"})
    assert len(found.notes) == 2
    assert not repo.sh("grep -rl SECRET .phasegate || true")
    assert "acme" not in repo.cli("export").stdout


@pytest.mark.parametrize(
    "content", [None, "", "[1]", '{"origin-000000000002": {"host": [], "branch": ""}, "x": 1}']
)
def test_a_log_with_no_notes_or_damaged_ones_comes_from_nowhere_until_its_next_submission(repo, content):
    repo.do("begin t", "start plan").put({"PLAN.md": "plan\n", ".phasegate/events.db.origins": content or ""})
    if content is None:
        repo.sh("rm .phasegate/events.db.origins")
    assert set(provenance.of(repo.project.journal).at().values()) == {None}
    assert provenance.of(repo.do("submit plan").project.journal).at()["repository"] == "project"


def test_a_new_log_in_the_place_of_a_deleted_one_does_not_inherit_its_notes(repo):
    repo.planned().sh("rm .phasegate/events.db")
    repo.status()
    assert provenance.of(repo.project.journal).notes == {}
