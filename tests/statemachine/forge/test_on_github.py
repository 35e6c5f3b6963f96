"""Reviews from a local server that is built from GitHub's API description."""

import json
from pathlib import Path

import pytest

from phasegate import verify
from phasegate.events.errors import Error
from tests.statemachine.forge.github import github
from tests.statemachine.sessions.test_real_work import Chat
from tests.support import SOURCE

pytestmark = pytest.mark.slow
AT = "/repos/shop/app"


@pytest.fixture(scope="module")
def description(need):
    return json.loads(
        Path(need("GitHub's API", SOURCE / ".tools/github-api/api.github.com.json")).read_bytes()
    )


@pytest.fixture
def hub(description, week, monkeypatch):
    monkeypatch.setenv("PHASEGATE_FORGE_TOKEN", "for-tests")
    chat = Chat(week.path)
    chat.quick = True
    chat.put(
        {"phasegate.yaml": chat.read("phasegate.yaml").replace("  build:\n", "  build:\n    review: forge\n")}
    )
    chat.changes_workflow("approvals: [terminal, chat, dialog, forge]\nforge: github\n")
    chat.sh("git switch -qc work")
    chat.plans().writes("app.py", "x = 2\ny = 3\n")
    chat.hands_in()
    chat.commit()
    with github(description) as server:
        server.chat, server.head, server.reviews = chat, chat.sh("git rev-parse HEAD"), []
        server.pull = f"{server.url}/shop/app/pull/7"
        pull = {
            "number": 7,
            "html_url": server.pull,
            "state": "open",
            "merged_at": None,
            "user": {"login": "agent"},
        }
        pull |= {"head": {"sha": server.head}, "base": {"ref": "main", "repo": {"default_branch": "main"}}}
        server.answers |= {
            f"{AT}/pulls/7": pull,
            f"{AT}/pulls": [pull],
            f"{AT}/pulls/7/reviews": server.reviews,
        }
        server.answers |= {f"{AT}/{each}": [] for each in ("issues/7/events", "pulls/7/comments")}
        for login, permission in (("rita", "write"), ("olga", "admin"), ("reader", "read")):
            server.answers[f"{AT}/collaborators/{login}/permission"] = {"permission": permission}
        yield server


def reviews(hub, login="rita", state="APPROVED", **more):
    number = len(hub.reviews) + 1
    said = {"id": number, "user": {"login": login, "type": "User"}, "state": state, "commit_id": hub.head}
    hub.reviews.append(said | {"submitted_at": f"2026-01-01T{number // 60:02}:{number % 60:02}:00Z", **more})


def passes(hub, **more):
    return verify(base="origin/main", pull_request=hub.pull, root=hub.chat.path, **more)["verified"]


def test_only_a_writers_standing_approval_counts(hub):
    reviews(hub, "reader")
    reviews(hub, "stranger")
    reviews(hub, "agent")
    reviews(hub, user=None)
    reviews(hub, user={"login": "helper[bot]", "type": "Bot"})
    reviews(hub, "olga", commit_id=None)
    reviews(hub, state="PENDING", submitted_at=None)
    assert not passes(hub)
    reviews(hub, "olga", commit_id="a" * 40)
    assert not passes(hub)
    reviews(hub)
    reviews(hub, state="COMMENTED")
    reviews(hub, "reader", "CHANGES_REQUESTED")
    assert passes(hub)
    for _ in range(100):
        reviews(hub, "reader", "COMMENTED")
    reviews(hub, state="CHANGES_REQUESTED")
    assert not passes(hub)
    hub.reviews[-1]["state"] = "DISMISSED"
    assert not passes(hub)
    reviews(hub)
    hub.answers[f"{AT}/issues/7/events"].append(
        {"event": "base_ref_changed", "created_at": "2026-01-02T00:00:00Z"}
    )
    assert not passes(hub) and {token for _, token in hub.heard} == {"token for-tests"}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (
            (403, {"x-ratelimit-remaining": 0, "retry-after": 120}),
            "rate limit is reached. Try again in 2 min",
        ),
        ((403, {}), "may not read"),
        ((502, {}), "Try again later"),
        ((301, {"Location": "http://localhost:1/reviews"}), "redirects to localhost"),
        ((200, {}), "not understood"),
    ],
)
def test_a_fault_is_an_error_with_its_cause_and_leaves_the_status_pending(hub, answer, cause):
    hub.answers |= {f"{AT}/pulls/7/reviews": answer, f"{AT}/statuses/{hub.head}": (posted := [])}
    with pytest.raises(Error, match=cause):
        passes(hub, status="HEAD")
    assert [(each["context"], each["state"]) for each in posted] == [("phasegate", "pending")]


def test_a_renamed_repository_is_followed_and_a_forks_token_is_told_the_way_out(hub):
    reviews(hub)
    hub.answers["/repos/shop/new/pulls/7"] = hub.answers[f"{AT}/pulls/7"]
    hub.answers[f"{AT}/pulls/7"] = (301, {"Location": f"{hub.url}/api/v3/repos/shop/new/pulls/7"})
    assert passes(hub)
    hub.answers[f"{AT}/statuses/{hub.head}"] = (403, {})
    with pytest.raises(Error, match="from a fork, write any comment"):
        passes(hub, status="HEAD")


def test_a_pass_for_another_base_or_a_closed_pull_request_is_none_for_the_default_branch(hub):
    reviews(hub)
    hub.answers[f"{AT}/statuses/{hub.head}"] = (posted := [])
    hub.answers[f"{AT}/pulls/7"]["base"]["ref"] = "lower"
    assert passes(hub, status="HEAD") and [each["context"] for each in posted] == ["phasegate (lower)"] * 2
    hub.answers[f"{AT}/pulls/7"]["state"] = "closed"
    assert passes(hub, status="HEAD") and len(posted) == 2


def test_a_request_for_changes_brings_its_line_comments(hub):
    hub.chat.sh(f"git remote set-url origin {hub.url}/shop/app.git")
    reviews(hub, "olga", "COMMENTED", body="")
    reviews(hub, "stranger", "COMMENTED")
    reviews(hub, state="CHANGES_REQUESTED", body="Not yet.")
    for review, login, more in (
        (1, "olga", {"original_start_line": None, "original_line": 1, "side": "LEFT"}),
        (2, "stranger", {}),
        (3, "rita", {"original_start_line": 1, "original_line": 2}),
        (3, "rita", {"subject_type": "file"}),
    ):
        said = {"pull_request_review_id": review, "user": {"login": login}, "path": "app.py", "body": "why?"}
        hub.answers[f"{AT}/pulls/7/comments"].append(said | more)
    assert hub.chat.cli("sync").stdout.splitlines()[2:6] == [
        "  │ Not yet.",
        "  │ app.py:1 (a removed line): olga: why?",
        "  │ app.py:1-2: why?",
        "  │ app.py: why?",
    ]
    hub.chat.do("submit build").cli("sync")
    assert hub.chat.standing()[1] == "pending_review" and hub.chat.is_sound()
