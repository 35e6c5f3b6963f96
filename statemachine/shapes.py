"""The plain JSON values that the rules work on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NotRequired

from phasegate.events.event import Actor, Head

if TYPE_CHECKING:
    from typing import TypedDict
else:

    class TypedDict(dict):
        """Only the type checker reads these shapes, and real ones would cost every hook a millisecond."""

        def __init_subclass__(cls, total: bool = True) -> None: ...


Json = dict[str, Any]
Draft = tuple[str, Json]
"""An event's type and data, before it has an envelope."""
Decided = list[tuple[str, Json]]
"""What a rule gives: the data of each event, by the name of its kind in `events.REQUESTS`."""
Manifest = dict[str, str | None]
"""Path to git blob id, or None where there is no file."""
History = dict[str, dict[str, str]]
"""By path, the versions with lines that only a branch's commits hold: each blob, with a mark of what it added."""
Verdicts = dict[str, dict[str, str]]
"""By check and path."""
Finding = tuple[str, str]
"""A verdict, and what was said with it."""
Findings = dict[str, dict[str, Finding]]


class Pattern(TypedDict):
    text: str
    regex: str
    include: bool
    prefix: str  # its leading segments that hold no wildcard
    anchored: bool  # whether it matches only at or below `prefix`


class Gate(TypedDict):
    action: str
    patterns: list[Pattern]
    needs: str
    ask: NotRequired[bool]


class RunGate(TypedDict):
    entries: list[str]  # with each built-in list by its name
    needs: str | None
    ask: bool


class EvidenceSpec(TypedDict, total=False):
    reader: str
    command: str
    path: str  # from the root, where the file has it from `dir`
    required: bool
    expect: str
    dir: str


class Definition(TypedDict):
    before: list[str]  # every checkpoint that it follows, directly or not, earliest first
    after: list[str]
    covers: list[list[Pattern]]  # its own `covers`, then those of its commit and push gates
    ignore_ticks: bool
    evidence: dict[str, EvidenceSpec]


class Check(TypedDict):
    files: list[Pattern]
    scripts: list[str]  # the project's files that its command runs


class Workflow(TypedDict):
    """In a state it has the open session's name in place of `{name}`, so compare two by their `source`."""

    by_code_points: NotRequired[bool]  # as rules 1 and 2 see it: an accent's two forms differ
    source: Json  # the file's content, in the normal form that events hold
    checkpoints: dict[str, Definition]  # each after those that it follows
    gates: list[Gate]
    approvals: list[str]
    own: list[str]  # the files that no pattern takes in, in lower case
    own_folders: list[str]  # and the folders, each with a closing slash
    runs: NotRequired[list[RunGate]]
    checks: NotRequired[dict[str, Check]]
    reports: NotRequired[str]  # and a regex for the reports whose path is a glob


class Part(TypedDict):
    """What one program in a command was asked to run."""

    paths: list[str]
    filters: list[str]
    size: int


class Run(TypedDict):
    verdict: str
    command: str | None  # None for bare text
    counts: dict[str, int] | None
    error_type: str | None
    why: str | None
    content: str | None
    scope: list[Part]
    time: str
    seq: int


class Flag(TypedDict):
    """An item of the look-first list."""

    kind: str
    path: str
    detail: NotRequired[str]
    line: NotRequired[int]  # in the file as it now is


class Submission(TypedDict):
    hash: str
    seq: int
    time: str
    manifest: Manifest
    before: Manifest
    history: History
    unticked: dict[str, str]
    evidence: Json
    shared: NotRequired[str]  # the commit of the trunk's that its files are measured from
    unchanged: NotRequired[Json]  # if nothing is new: the first `files` that are unchanged, and their `count`
    look_first: NotRequired[list[Flag]]
    checks: NotRequired[dict[str, Json]]  # each one's `verdicts`, and the `spec` that gave them


class Answer(TypedDict):
    """Who answered, as far as a quorum can tell."""

    by: Actor
    login: str | None  # on the database server


class Endorsement(Answer):
    """An approval that fell short of the quorum."""

    time: str
    reason: str | None
    reset_later: bool
    comments: NotRequired[list[Json]]
    terms: str  # the approvers and the quorum of the time


class Consent(Answer):
    """An answer for a change of the workflow."""

    type: str  # of its event
    place: str
    signature: str | None


class Proposal(TypedDict):
    workflow: str  # its fingerprint
    answers: list[Consent]


class Review(TypedDict):
    """A human's answer."""

    by: Actor
    time: str
    reason: str | None
    comments: list[Json]
    login: NotRequired[str]
    endorsements: NotRequired[list[Endorsement]]  # with which it made up the quorum


class Former(TypedDict):
    """An approval, as its checkpoint held it."""

    submission: Submission | None
    approval: Review | None
    skipped: bool


class Amendment(TypedDict):
    """A change to a checkpoint, for whose approval the later ones are kept."""

    seq: int  # what was submitted or approved after this is not held up by it
    former: Former | None  # what comes back if the change is undone


class Loan(TypedDict):
    """An approval that was given in another working tree, and holds in this one while it holds there."""

    log: str
    session: str
    submission: str
    head: Head  # the last event of the record that shows it
    files: Manifest  # digests of the covered files there, which may come here unchanged


class Checkpoint(TypedDict):
    status: str
    submission: Submission | None  # what is waiting, or what was approved
    approval: Review | None
    overrides: list[Review]
    rejections: list[Review]
    reworking: bool  # it was rejected, and has not moved since
    rejected: str | None  # the fingerprint of the manifest that was last rejected
    skipped: bool  # that is how it came to be approved
    amendment: Amendment | None
    former: NotRequired[
        Former | None
    ]  # of work that has changed since its approval, with nothing resting on it
    # A human reopened its approval: `by`, `reason`, and the `manifest`'s digest.
    taken_back: NotRequired[Json | None]
    approvals: list[str]  # the ids of those that it has had in this session, and that have not lapsed
    answered: dict[str, str]  # when each reviewer last answered
    drift: list[str]  # files that differed from the manifest when last observed
    content: str | None  # digest of the covered files when last observed
    runs: dict[str, list[Run]]
    borrowed: NotRequired[Loan | None]  # None once this tree has taken the checkpoint over
    endorsements: NotRequired[list[Endorsement]]  # of the submission that waits


class Baseline(TypedDict):
    """The files under a shut write gate: as in `commit`, but for `files`."""

    commit: str | None
    files: Manifest
    stashes: list[str]
    reflog: str | None
    first: NotRequired[Manifest]  # once the gate has been open: `files` as they were before that


class Breach(TypedDict):
    path: str
    before: str | None
    after: str | None
    command: str | None


class Copy(TypedDict):
    """What became of a breach's content."""

    kept: str | None  # where a copy of it is
    returnable: bool  # `undo` can put the file back
    declined: bool  # a human has asked for that, and it is yet to be done in the working tree
    since: int  # the seq at which the breach opened, which tells it from an earlier one of the same bytes
    commit: str | None  # this and the next are as in a baseline of the moment at which it was found
    reflog: str | None


class Undoing(TypedDict):
    """A file to put back, from `after` to `before`."""

    path: str
    before: str | None
    after: str | None
    kept: str | None  # the place for a copy of `after`


class Mark(TypedDict):
    """A gated file changed while no call of the agent's was running."""

    before: str | None  # as it was before the first such change
    after: str | None
    background: bool  # a background job of the agent's may have been running
    seq: int


class Leftovers(TypedDict):
    """The uncommitted files of the session that was just abandoned."""

    files: Manifest
    kept: str  # the folder of their copies


class Session(TypedDict):
    id: str
    target: str
    base: str | None
    seq: int
    time: str
    name: NotRequired[str]  # what `{name}` stands for
    guessed: NotRequired[bool]  # nobody chose that name
    implied: NotRequired[bool]  # nobody asked for it, and nobody has named it
    branch: NotRequired[str | None]  # where it belongs to one. None is a detached HEAD
    reopened: NotRequired[bool]  # a human resumed it, and nothing has been approved since
    resolving: NotRequired[list[str]]  # it had finished, and is back only for these files' conflicts
    borrows: NotRequired[bool]  # its borrowed approvals depend on their lender, as they do until it finishes


class Shelved(TypedDict):
    """A session that is parked, or finished and may be resumed, with its part of the state."""

    session: Session
    finished: bool
    time: str  # since when
    chain: str
    tip: str | None  # where it was left, if that was on no branch
    file_modes: bool
    checkpoints: dict[str, Checkpoint]
    asked: dict[str, dict[str, object]]  # the evidence that its runs were for
    baselines: dict[str, Baseline]
    resting: Manifest
    own: list[str]  # the covered files that it left lying
    record: list[int] | None
    outside: dict[str, Mark]
    left_out: Manifest


class _Command(TypedDict):
    """One that a `run` gate takes in."""

    command: str  # with its secrets masked
    folder: str
    commit: str | None
    branch: str | None
    uncommitted: int  # how many files are
    entries: list[str]  # those of the gates that match it
    mark: str  # names its text, its folder and its scripts
    exact: str  # and with those, the tree


class Attempt(_Command):
    now: int  # in seconds since 1970


class Asked(_Command):
    """All that the human is shown. Of a write, `command` is the pattern and `gated` has the files."""

    action: str
    tree: str  # names the tree alone or, for a write, the session
    needs: str | None  # the checkpoint whose approvers answer
    unapproved: list[str]
    gated: list[str]  # the commands that it comes to, and that a gate takes in
    scripts: dict[str, str]  # by file, the lines that run
    targets: list[str]
    hides_code: bool  # what is masked is more than a value


class Ask(TypedDict):
    asked: Asked
    checkpoint: Checkpoint
    always: bool  # every answer so far was `--always`
    until: int  # when its approval runs out


class State(TypedDict):
    log: str | None
    rules: int  # older than `RULES` only while an event of an earlier release is decided
    head: Head
    workflow: Workflow
    adopted_by: Actor | None
    drop_in: bool
    origin: str | None  # the commit at which this log began to watch
    file_modes: bool  # whether blob ids carry modes. An open session keeps what it began with
    session: Session | None
    chain: str | None  # in a session of version 2, the hash of its last event that changed the state
    resting: Manifest  # digests of the covered files that the last session left uncommitted
    previous: Json | None
    shelf: dict[str, Shelved]  # by id, oldest first
    is_record: bool  # the events before the first, and between one session's, are not known
    checkpoints: dict[str, Checkpoint]
    baselines: dict[str, Baseline]  # by the checkpoint that a write gate needs
    breaches: dict[str, Breach]
    copies: dict[str, Copy]  # by the path of an open breach
    outside: dict[str, Mark]  # by path
    left_out: Manifest  # the files that a reviewer left out, as they then were
    leftovers: Leftovers | None
    # Path and blob of what was written behind a shut gate, and then put back, stashed or committed.
    reverted_breaches: list[list[str | None]]
    parting: NotRequired[dict[str, Review]]  # the approvals with words of the session that just finished
    records: dict[str, list[int]]  # the latest records: name to first and last seq
    set_aside: NotRequired[list[list[int]]]  # first and last seq of each run of events that count for nothing
    asks: NotRequired[dict[str, Ask]]  # by id, oldest first
    proposal: NotRequired[Proposal]  # a workflow that too few have adopted so far
    consent: NotRequired[list[Consent]]  # the answers that put this workflow in place of one with a quorum
    # Only in a state that is about to be shown, once every checkpoint is approved or has finished:
    resumable: NotRequired[str]  # the finished session that `resume` would take up
    earlier: NotRequired[str]  # the target of that session, or of the record that `resume` would go on from
    steps: NotRequired[list[str]]  # the open boxes of a plan that has some ticked
    touched: NotRequired[list[str]]  # or under `skip: untouched`: those whose files have changed
    under_way: NotRequired[str]  # `rebase` or `merge`, where git has stopped in the middle of one
    unmerged: NotRequired[list[str]]  # the files that git lists as in conflict
    gone: NotRequired[list[str]]  # approved checkpoints of whose files none is left in the tree
    to_commit: NotRequired[dict[str, bool]]  # approved files and records, and whether each needs adding
    adding: NotRequired[Json]  # what else that takes: `submodules` to commit in, `attributes`, `is_sparse`
    unready: NotRequired[dict[str, str]]  # why no submission was implied: `empty`, `unchanged` or `evidence`


class Request(TypedDict):
    action: str
    actor: Actor
    checkpoint: NotRequired[str]
    target: NotRequired[str]
    name: NotRequired[str]
    guessed: NotRequired[bool]
    reason: NotRequired[str | None]
    comments: NotRequired[list[Json]]
    submission: NotRequired[str | None]  # the hash of the submission that the human looked at
    history: NotRequired[History]  # as the human was shown it, where that was no submission
    reset_later: NotRequired[bool]
    always: NotRequired[bool]
    paths: NotRequired[list[str]]
    blobs: NotRequired[Manifest]  # what the paths that are being accepted must still hold
    leave_out: NotRequired[list[str]]  # files and folders of the submission
    approval: NotRequired[str]  # the start of its id
    to: NotRequired[str]
    workflow: NotRequired[Json]


class Facts(TypedDict, total=False):
    drift: dict[str, list[str]]
    content: str | None
    amended: list[str]  # the files that differ from the approval before an amendment
    manifest: Manifest
    before: Manifest
    history: History
    unticked: dict[str, str]
    unwatched: list[str]
    checks: Verdicts
    base: str | None
    uncommitted: list[str]
    drop_in: bool
    restored: list[str]  # this and the next only under rules 1 and 2, where the agent could put a file back
    discarded: list[str]
    carried: Manifest
    shared: str | None
    judged: dict[str, dict[str, list[str]]]  # by checkpoint and path: the verdict, then its approvals' ids
    approvals: dict[str, str | None]  # those to revoke: each id, with its place in its log
    revocation: Json  # who revoked the approval that a checkpoint stood on, and why
    unchanged: Json
    unmerged: list[str]  # in conflict between approved content and upstream's
    id: str  # of a session on the shelf
    branch: str | None
    tip: str | None
    resting: Manifest
    resolving: list[str]
    loan: Json  # a `Loan`, with the `approval`, `skipped`, `overrides` and the lines of its `record`
    committed: list[str]  # of the files to leave out, those whose change a commit holds
    login: str  # of the human, on the database server
    forge: Json  # what it said of the review that this answer is
    upstream: str  # a commit of the remote's default branch, which has gone over to the workflow to adopt
    consent: list[Consent]
    unadopted: bool  # the workflow file is not what is in force
    events: list[Json]  # those that break the rules, to be set aside
    unfit: str  # why there is nothing to resume
    look_first: list[Flag]
    lines: dict[str, int]  # by path, how many the branch adds and removes
    run: Attempt
    asked: Asked
    is_changed_first: bool  # the call that would run it changes the tree before that
    is_drafting: bool  # the chat that writes has a plan of its own, which nobody has approved


class GateDecision(TypedDict):
    allowed: bool
    action: str
    paths: list[str]
    rule: str | None
    needs: str | None
    why: str


Ruling = tuple[GateDecision, Facts]
