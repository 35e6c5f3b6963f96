"""What needs no forge: its address, its token, `init --ci`, and what the agent may not do there."""

import pytest
import yaml

from phasegate.events.errors import Error
from phasegate.setup.forge import _action, _taking_reviews
from phasegate.statemachine.forge import finding
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.workflow.load import parse
from tests.statemachine.sessions.test_real_work import Chat

SOURCE = "version: 2\ncheckpoints:\n  plan: {covers: /PLAN.md}\n"


@pytest.mark.parametrize(
    ("remote", "api", "token"),
    [
        ("git@github.com:shop/app.git", "https://api.github.com", "public"),
        ("ssh://git@ssh.github.com:443/shop/app", "https://api.github.com", "public"),
        ("https://github.example.org/shop/app/", "https://github.example.org/api/v3", ""),
        (f"https://{'a' * 40}@example.org/shop/app", "https://example.org/api/v1", "a" * 40),
        ("ssh://git@example.org:2222/shop/app.git", "https://example.org/api/v1", ""),
        (
            "https://me:s%40cret@example.org:3000/git/shop/app.git",
            "https://example.org:3000/git/api/v1",
            "s@cret",
        ),
    ],
)
def test_a_token_goes_only_to_its_own_host(repo, monkeypatch, remote, api, token):
    monkeypatch.setenv("GITHUB_TOKEN", "public")
    monkeypatch.setattr("phasegate.statemachine.forge.github.shutil.which", lambda _: None)
    for name in ("PHASEGATE_FORGE_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    repo.sh(f"git remote add origin {remote}")
    forge = finding.of_remote(Tree(str(repo.path)), {})
    assert (forge.api, forge.address.repository, forge.token) == (api, "shop/app", token)


@pytest.mark.parametrize(
    "url", ["7", "https://me@h/a/b/pull/7", "https://h/a/../pull/7", "https://h/a/b/issues/7"]
)
def test_what_is_no_pull_request_is_refused(repo, url):
    with pytest.raises(Error, match="no pull request's address"):
        finding.at(url, Tree(str(repo.path)))


def test_init_writes_the_job_once_and_says_what_to_switch_on(repo):
    assert "no repository on a forge" in repo.cli("init", "--ci").text
    repo.sh("git remote add origin git@github.com:shop/app.git")
    said = repo.cli("init", "--ci", "--from", "git+https://github.com/us/phasegate@v1").text
    job = yaml.safe_load(repo.read(".github/workflows/phasegate.yml"))
    assert job["jobs"]["post-status"]["steps"][1]["uses"] == "us/phasegate@v1" and "merge_group" in job[True]
    assert "phasegate adopt" in said and "status check `phasegate`" in said
    assert parse(repo.read("phasegate.yaml").encode())["approvals"] == ["terminal", "chat", "forge"]
    repo.put({".github/workflows/phasegate.yml": "on: pull_request\n"})
    assert "no review runs it" in repo.cli("init", "--ci").text
    assert (
        _action("gitea", "git+ssh://git@h.org/us/phasegate.git", False) == "https://h.org/us/phasegate@COMMIT"
    )


@pytest.mark.parametrize(
    "line", ["approvals: chat # why\n", "approvals:\n  - chat\n", "approvals: [chat]\r\n"]
)
def test_the_forge_is_added_however_the_channels_are_written(line):
    assert parse(_taking_reviews(f"{SOURCE}{line}gates: []\n".encode()))["approvals"] == ["chat", "forge"]


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("  build: {review: forge, covers: /a}\n", "Add `forge` to `approvals`"),
        ("  build:\napprovals: forge\n", "build has none"),
        ("approvals: forge\nstore: postgresql://h/a\n", "database role"),
        ("approvals: [chat, forge]\napprovers: [{name: a, login: a}]\n", "their `forge` logins"),
    ],
)
def test_a_workflow_that_no_review_could_satisfy_is_refused(more, said):
    with pytest.raises(Error, match=said):
        parse(f"{SOURCE}{more}".encode())


def test_the_agent_may_not_approve_or_dismiss(week):
    chat = Chat(week.path)
    chat.quick = True
    assert not chat.refusal("gh pr review 7 --approve")
    chat.changes_workflow("approvals: forge\n")
    chat.sh("""echo '{"event": "APPROVE"}' > ../yes.json""")
    for command in (
        "gh pr review 7 --approve",
        "cd . && gh -R a/b pr review -a -b fine",
        "tea pr approve 7",
        "gh api repos/a/b/pulls/7/reviews -f event=APPROVE",
        "gh api repos/a/b/pulls/7/reviews --input ../yes.json",
        "gh api -X PUT repos/a/b/pulls/7/reviews/3/dismissals -f message=x",
        "gh api graphql -f query='mutation { addPullRequestReview(input: {event: APPROVE}) { id } }'",
        """curl -d '{"event": "APPROVED"}' http://127.0.0.1:1/api/v1/repos/a/b/pulls/7/reviews""",
        "gh api repos/a/b/statuses/abc -f state=success -f context=phasegate",
    ):
        assert "Only a human may approve" in (chat.refusal(command) or ""), command
    for command in (
        "gh pr review 7 --comment -b 'I do not approve'",
        "gh pr create --title 'pr review --approve' --body x",
        """gh api repos/a/b/pulls/7/reviews --jq '.[] | select(.state == "APPROVED")'""",
        "gh pr view 7 --json reviews",
        "echo gh pr review --approve",
    ):
        assert not chat.refusal(command), command
    for name, given, is_refused in (
        ("pull_request_review_write", {"method": "create", "event": "APPROVE"}, True),
        ("dismiss_pull_request_review", {"index": 7}, True),
        ("pull_request_review_write", {"method": "create", "event": "COMMENT"}, False),
        ("list_pull_request_reviews", {"state": "approved"}, False),
        ("create_pull_request", {"title": "approve"}, False),
    ):
        assert bool(chat.tool(f"mcp__github__{name}", given).denial) == is_refused, name
    assert "skipped" in chat.said("small a typo") or chat.is_open()
