"""`verify --base --pull-request`: a forge's reviews as approvals, and the verdict as a commit's status."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache, partial

from phasegate.events.errors import Error
from phasegate.statemachine.approvals import branch
from phasegate.statemachine.approvals.judging import Verifier
from phasegate.statemachine.approvals.ledger import Approval, of_review
from phasegate.statemachine.forge import finding, messages
from phasegate.statemachine.forge.client import Review
from phasegate.statemachine.forge.rules import APPROVES
from phasegate.statemachine.forge.standing import Standing
from phasegate.statemachine.git.history import Span
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.shapes import Json


def verify(folder: str, base: str, url: str, status_of: str | None) -> Json:
    """The status is pending until the verdict is known, so that a failure here leaves no earlier pass standing."""
    tree = Tree(folder)
    forge, number = finding.at(url, tree)
    commit = status_of and tree.git.resolve(status_of)
    if status_of and not (commit and _stands_for_head(tree, base, commit)):
        raise Error(
            f"The checkout is what is verified, and {status_of} is neither that nor its merge. Check it out."
        )
    ask = cache(partial(forge.pull_request, number))
    if commit and ask().is_closed:  # its commit may be another's by now
        commit = None
    if commit:
        forge.post_status(ask(), commit, "pending", "Checking.", _link_to_the_job())
    listed: dict[int, Json] = {}

    def reviews(verifier: Verifier) -> list[Approval]:
        standing, found = Standing(forge, ask(), verifier.workflow), []
        for each in standing.answers:
            fault = standing.fault(each) or _revoked(verifier, each)
            if each.state == APPROVES and not fault:
                approval = _as_approval(verifier, each)
                found += [approval] if approval else []
                fault = None if approval else "gone"
            said = {"by": each.login, "state": each.state, "commit": each.commit, "counts": not fault}
            listed[each.id] = said | {"message": messages.of_review(each, fault)}
        return found

    result = branch.verify_branch(folder, base, reviews) | {
        "pull_request": url,
        "reviews": [*listed.values()],
    }
    if commit:
        state = "success" if result["verified"] else "failure"
        forge.post_status(ask(), commit, state, messages.status(result), _link_to_the_job())
    return result


def _stands_for_head(tree: Tree, base: str, commit: str) -> bool:
    """A merge queue's commit does, if merging the branch gives just that."""
    if commit == tree.head:
        return True
    merged = (start := tree.git.resolve(base)) and tree.git.line("merge-tree", "--write-tree", start, "HEAD")
    return merged == tree.git.line("rev-parse", f"{commit}^{{tree}}")


def _revoked(verifier: Verifier, review: Review) -> str | None:
    """A record cannot stand for a review, but a human's revocation in one takes back every review before it."""
    times = (each["time"] for each in verifier.ledger.revoked.values() if each["by"]["kind"] == "human")
    return "revoked" if any(review.is_before(each) for each in times) else None


def _as_approval(verifier: Verifier, review: Review) -> Approval | None:
    """Of what the forge showed: that commit's change from the base, and the commits up to it."""
    tree = verifier.tree
    if not tree.git.resolve(review.commit):  # a forced push has left it behind
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        with suppress(Error):
            tree.git.run(*fetch, tree.remote or "origin", review.commit)
    if not (
        tree.git.resolve(review.commit)
        and (fork := tree.git.line("merge-base", verifier.trunk or "", review.commit))
    ):
        return None
    files = tree.between(fork, review.commit)
    span = Span(tree, fork, review.commit, {path: new for path, (_, new) in files.items()})
    history = span.history(lambda _: True)
    files = {path: (span.start[path], span.start[path]) for path in history} | files
    return of_review(f"review-{review.id}", review.login, files, history, fork, tree.modes)


def _link_to_the_job() -> str | None:
    """Gitea names a run by its number."""
    number = "GITHUB_RUN_NUMBER" if os.environ.get("GITEA_ACTIONS") else "GITHUB_RUN_ID"
    site, repository, run = map(os.environ.get, ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", number))
    return f"{site}/{repository}/actions/runs/{run}" if site and repository and run else None
