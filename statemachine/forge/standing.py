"""Which of a pull request's reviews stand now."""

from __future__ import annotations

import re

from phasegate.statemachine.forge.client import COMMENTS, DISMISSED, Forge, PullRequest, Review
from phasegate.statemachine.forge.rules import APPROVES, REJECTS, fault_of
from phasegate.statemachine.shapes import Json, Workflow


class Standing:
    def __init__(self, forge: Forge, pull: PullRequest, workflow: Workflow) -> None:
        self.pull, self._workflow = pull, workflow
        self.every = sorted(forge.reviews(pull), key=lambda each: (each.time, each.id))
        last = {each.login: each for each in self.every if each.state != COMMENTS}
        self.answers = [each for each in self.every if last.get(each.login) is each]  # each person's last
        has_approvals = any(each.state == APPROVES for each in self.answers)
        self._retargeted = forge.retargeted(pull) if has_approvals else None

    def facts(self, review: Review) -> Json:
        """What the forge said, as an event holds it."""
        return {
            "pull_request": self.pull.url,
            "author": self.pull.author,
            "review": review.id,
            "state": review.state,
            "commit": review.commit,
            "may_write": review.may_write,
            "is_bot": review.is_bot,
        }

    def fault(self, review: Review) -> str | None:
        """Why it does not count."""
        if review.state == DISMISSED:
            return DISMISSED
        if fault := fault_of(self._workflow, review.login, self.facts(review)):
            return fault
        if not re.fullmatch(r"[0-9a-f]{40}(?:[0-9a-f]{24})?", review.commit):
            return "gone"
        if review.state != APPROVES:
            return None
        if self._retargeted and review.time <= self._retargeted:
            return "retargeted"
        later = self.answers[self.answers.index(review) :]
        return "taken_back" if any(each.state == REJECTS and not self.fault(each) for each in later) else None

    def counting(self, state: str) -> list[Review]:
        """Oldest first."""
        given = self.every if state == COMMENTS else self.answers
        return [each for each in given if each.state == state and not self.fault(each)]
