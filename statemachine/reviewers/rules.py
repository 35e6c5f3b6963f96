"""Who may answer for a checkpoint, and how many of them must."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from phasegate.events.event import Event, fingerprint
from phasegate.statemachine.shapes import Answer, Endorsement, Facts, Json, Request, State, Workflow
from phasegate.statemachine.state import FORGE, Refusal, holds, update_checkpoint

OWN_PLACES = {
    "checkpoint.approved": "submission",
    "checkpoint.endorsed": "submission",
    "checkpoint.narrowed": "submission",
    "ask.approved": "submission",
    "ask.endorsed": "submission",
    "session.reopened": "ended",
}
"""The events that answer another, and the key that holds its hash."""


class Panel:
    """Those who answer for one checkpoint. Each is known by a key or by a login, never by a name alone."""

    def __init__(self, source: Json, checkpoint: str) -> None:
        own, everyone = source["checkpoints"][checkpoint], source.get("approvers", [])
        self.checkpoint = checkpoint
        self.needed = int(own.get("quorum", 1))
        self.takes_any_login = not everyone
        self._has_a_forge = FORGE in source["approvals"]
        self.people: dict[str, list[Json]] = {}  # each one's entries that can prove them, by their first name
        persons = _persons(everyone)
        for name in own.get("approvers") or [each["name"] for each in everyone]:
            person = next((each for each in persons if any(entry["name"] == name for entry in each)), [])
            entries = [proof for entry in person for proof in _proofs(entry, source["approvals"])]
            if entries and entries not in self.people.values():
                self.people[name] = entries

    @property
    def terms(self) -> str:
        """An endorsement counts only while these are as they were."""
        return fingerprint([self.needed, self.people])

    def takes(self, proof: str) -> bool:
        """Whether anyone is known by a `key`, by a database `login`, or by one on the `forge`."""
        known = any(proof in entry for entries in self.people.values() for entry in entries)
        return known or (
            self.takes_any_login and (proof == "login" or (proof == FORGE and self._has_a_forge))
        )

    def who(self, answer: Answer) -> str | None:
        """The person that an answer counts for. That a signature is good is for the audit to check."""
        actor, login = answer["by"], answer.get("login")
        if actor["channel"] == "signed":
            return self._first(lambda entry: "key" in entry and entry["name"] == actor["name"])
        if actor["channel"] == FORGE:
            name = actor["name"].casefold()
            return (
                name
                if self.takes_any_login
                else self._first(lambda each: each.get(FORGE, "").casefold() == name)
            )
        if actor["channel"] != "terminal" or not login:
            return None
        return login if self.takes_any_login else self._first(lambda entry: entry.get("login") == login)

    def counted(self, answers: Iterable[Answer]) -> list[str]:
        """The people who gave these answers, each once."""
        return list(dict.fromkeys(filter(None, map(self.who, answers))))

    def missing(self, answers: Iterable[Answer]) -> int:
        return max(0, self.needed - len(self.counted(answers)))

    def awaited(self, answers: Sequence[Answer]) -> list[str]:
        """Those whose answer would still count. Where any login does, nobody can be named."""
        counted = self.counted(answers)
        return [name for name in self.people if name not in counted] if self.missing(answers) else []

    def _first(self, fits: Callable[[Json], bool]) -> str | None:
        return next((name for name, entries in self.people.items() if any(map(fits, entries))), None)


def panel_of(workflow: Workflow, name: str) -> Panel | None:
    """None where any one human may answer."""
    own = workflow["source"]["checkpoints"][name]
    return Panel(workflow["source"], name) if "approvers" in own or own.get("quorum", 1) != 1 else None


def panels(workflow: Workflow, names: Iterable[str] | None = None) -> list[Panel]:
    """Of these checkpoints, or of all."""
    found = (panel_of(workflow, name) for name in (workflow["checkpoints"] if names is None else names))
    return [each for each in found if each]


def panels_up_to(workflow: Workflow, needs: Iterable[str]) -> list[Panel]:
    """Of these checkpoints and of all before them."""
    names = {name for each in needs for name in (*workflow["checkpoints"][each]["before"], each)}
    return panels(workflow, [name for name in workflow["checkpoints"] if name in names])


def terms_of(workflow: Workflow, names: Iterable[str] | None = None) -> dict[str, str]:
    return {each.checkpoint: each.terms for each in panels(workflow, names)}


def endorsements(state: State, name: str) -> list[Endorsement]:
    """Of the submission that waits."""
    given, terms = state["checkpoints"][name].get("endorsements", []), terms_of(state["workflow"], [name])
    return [each for each in given if each["terms"] == terms.get(name)]


def _persons(approvers: list[Json]) -> list[list[Json]]:
    """Entries that share a name, a key or a login are one person's."""
    persons: list[list[Json]] = []
    for entry in approvers:
        same = [each for each in persons if any(_identities(entry) & _identities(other) for other in each)]
        persons = [each for each in persons if each not in same]
        persons.append([*(other for each in same for other in each), entry])
    return persons


def _identities(entry: Json) -> set[tuple[str, str]]:
    proofs: set[tuple[str, str]] = {(kind, entry[kind]) for kind in ("key", "login") if kind in entry}
    proofs |= {(FORGE, entry[FORGE].casefold())} if FORGE in entry else set()
    return {*proofs, ("name", entry["name"].strip().casefold())}


def _proofs(entry: Json, channels: list[str]) -> list[Json]:
    ways = (("key", "signed"), ("login", "terminal"), (FORGE, FORGE))
    return [{"name": entry["name"], way: entry[way]} for way, by in ways if way in entry and by in channels]


# What `approvers` and `quorum` ask of a request.


def answer_of(request: Request, facts: Facts) -> Answer:
    return {"by": request["actor"], "login": facts.get("login")}


def answer_in(event: Event) -> Answer:
    login = event["data"].get("login")
    return {"by": event["actor"], "login": login and str(login)}


def lacks_quorum(state: State, request: Request, facts: Facts) -> bool:
    """Whether the checkpoint would still wait after this approval."""
    name = request["checkpoint"]
    panel = panel_of(state["workflow"], name)
    return bool(panel and panel.missing([*endorsements(state, name), answer_of(request, facts)]))


def is_an_approver(state: State, request: Request, facts: Facts) -> None:
    """The human is one of its approvers, if it has any."""
    need_approver(panels(state["workflow"], [request["checkpoint"]]), answer_of(request, facts))


def is_another_approver(state: State, request: Request, facts: Facts) -> None:
    """The human is one of its approvers, if it has any, and has not endorsed it yet."""
    name = request["checkpoint"]
    need_approver(panels(state["workflow"], [name]), answer_of(request, facts), endorsements(state, name))


def may_decide_alone(state: State, request: Request, facts: Facts) -> None:
    """Neither it, nor one before it that does not hold, has a quorum or other approvers.

    An override answers for the checkpoints before it too.
    """
    name = request["checkpoint"]
    lacking = [each for each in state["workflow"]["checkpoints"][name]["before"] if not holds(state, each)]
    need_sole_approver(panels(state["workflow"], [name, *lacking]), answer_of(request, facts))


def need_sole_approver(asked: Sequence[Panel], answer: Answer, paths: Sequence[str] = ()) -> None:
    """For what one human decides in place of these checkpoints."""
    if joint := [each.checkpoint for each in asked if each.needed > 1]:
        raise Refusal("quorum", list(paths), joint)
    for each in asked:
        need_approver([each], answer)


def need_approver(asked: Sequence[Panel], answer: Answer, given: Sequence[Answer] = ()) -> None:
    """The answer must count for one of these, and not for the second time."""
    if not asked:
        return
    checkpoints = [each.checkpoint for each in asked]
    counts_for = [(each, person) for each in asked if (person := each.who(answer))]
    if not counts_for:
        channel, login = answer["by"]["channel"], answer["login"]
        by_login = channel == "terminal" and login and any(each.takes("login") for each in asked)
        why = "not_an_approver" if channel in ("signed", FORGE) or by_login else "unproven"
        raise Refusal(why, [login or answer["by"]["name"]], checkpoints)
    if all(person in each.counted(given) for each, person in counts_for):
        raise Refusal("endorsed_already", [], checkpoints)


def add_endorsement(state: State, event: Event) -> None:
    name = event["data"]["checkpoint"]
    (panel,) = panels(state["workflow"], [name])
    new: Endorsement = {
        "by": event["actor"],
        "login": answer_in(event)["login"],
        "time": event["time"],
        "reason": event["data"]["reason"],
        "reset_later": "reset_later" in event["data"],
        "terms": panel.terms,
    }
    if "comments" in event["data"]:
        new["comments"] = event["data"]["comments"]
    answered = {**state["checkpoints"][name]["answered"], event["actor"]["name"]: event["time"]}
    update_checkpoint(state, name, endorsements=[*endorsements(state, name), new], answered=answered)


def settle_endorsements(state: State, event: Event, is_approval: bool) -> Json:
    """Any other transition ends the endorsements. Returns what an approval keeps of them."""
    name = event["data"]["checkpoint"]
    given = endorsements(state, name) if is_approval else []
    if "endorsements" in state["checkpoints"][name]:
        update_checkpoint(state, name, endorsements=[])
    login = answer_in(event)["login"]
    return ({"endorsements": given} if given else {}) | ({"login": login} if login else {})


def signed_place(event: Event) -> str:
    """The hash that a stored event's signature ties it to."""
    data = event["data"]
    own = OWN_PLACES.get(event["type"])
    return str(data[own] if own else data.get("signed_after") or data.get("follows") or event["prev"])
