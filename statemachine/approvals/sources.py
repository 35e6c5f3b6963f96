"""Where a ledger comes from: this repository's logs, and record files, each audited under its own workflow.

CI believes an unsigned record, so one that was merely written into the tree opens nothing here, and is not pushed.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from functools import cached_property

from phasegate.events import record
from phasegate.events.errors import Error, InvalidEventError
from phasegate.events.event import Event, digest, encode, parse
from phasegate.events.sqlite import SqliteStore
from phasegate.events.store import Store
from phasegate.statemachine import audit, disk
from phasegate.statemachine.approvals.ledger import QUICK, Ledger, Page, shown_by
from phasegate.statemachine.audit import Audit, SetAsideAudit, is_vouched
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.events import REQUESTS
from phasegate.statemachine.evolve import evolve
from phasegate.statemachine.git import head, history
from phasegate.statemachine.git.history import Span, Version
from phasegate.statemachine.git.ignores import leaves_out_records
from phasegate.statemachine.git.run import EACH_COMMIT, FEW, MOST_AT_ONCE, RAW, raw_changes
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import IGNORE_FILE, READING_LEDGER, Home
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.messages import refusal_text
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import ATTRIBUTES, HOME, RECORDS, record_path, under
from phasegate.statemachine.reviewers.signatures import is_signed_by
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import REVOKED, STATELESS, initial
from phasegate.statemachine.store import location, records
from phasegate.statemachine.store.journal import SNAPSHOT, Journal, Transaction
from phasegate.statemachine.store.location import Repository
from phasegate.statemachine.store.server_log import ServerJournal

_TAKING_BACK = (REVOKED, *(REQUESTS[name].event for name in ("reopen", "withdraw", "reset")), "abandoned")
"""A record with none of these words revokes nothing."""
_SAVE_SECONDS = 1.0
_WORTH_REMEMBERING = 2**18
"""Records of fewer bytes than this, all told, are audited in no time."""


def of_files(contents: Iterable[bytes], memory: Cache | None = None) -> Ledger:
    """Of those records that are valid."""
    ledger = Ledger()
    for content in contents:
        with suppress(InvalidEventError):
            ledger.add(_of_record(content, memory))
    return ledger


def in_span(span: Span, counts: Callable[[Version], bool] = bool) -> tuple[Ledger, dict[str, str]]:
    """With the faults of the records that are not valid, by path.

    An approval counts if the span ends with its record, and that `counts`. A revocation counts from any commit.
    """
    versions = [each for each in span.versions if under(each.path, RECORDS)]
    texts = span.contents((each.path, each.blob) for each in versions)
    ledger, faults, memory = Ledger(), dict[str, str](), _memory_for(span, texts.values())
    for each in versions:
        text, is_final = texts.get(each.blob, b""), each.blob == bare(span.final.get(each.path) or "")
        try:
            if is_final and counts(each):
                ledger.add(_of_record(text, memory))
            elif any(word.encode() in text for word in _TAKING_BACK):
                ledger.add_revocations(_of_record(text, memory))
        except InvalidEventError as error:
            if is_final:
                faults[each.path] = str(error)
    return ledger, faults


def other_homes(home: Home) -> list[Home]:
    """The same project in the repository's other working trees."""
    return [Home(root) for root in head.in_every_tree(home.root).values() if root != home.root]


class Ledgers:
    """This repository's logs, and those records that something accounts for, as one transaction sees them."""

    def __init__(self, tx: Transaction, home: Home) -> None:
        self._tx, self._home = tx, home
        self._at_hand: dict[int, Ledger] = {}  # by the seq of the log's head

    def of_logs(self) -> Ledger:
        ledger = Ledger()
        ledger.add(self._of_log(self._tx))
        ledger.own_log = self._tx.state["log"]
        for each in self._of_other_logs:
            ledger.add(each)
        return ledger

    def with_records(self, span: Span) -> tuple[Ledger, list[Version]]:
        """And the versions of phasegate's own files in the span that nothing accounts for."""
        with self._home.cache.noting(READING_LEDGER) if LIFETIME.deadline else nullcontext():
            return self._with_records(span)

    def with_every_record(self, tree: Tree) -> Ledger:
        """With every record in the working tree that counts, even of work that was merged long ago."""
        ledger, _ = self.with_records(Span(tree, None, None, tree.digests(tree.walk(RECORDS))))
        ledger.add_revocations(self.at_hand(tree))
        return ledger

    def at_hand(self, tree: Tree) -> Ledger:
        """The approvals that a push from this working tree could bring the records of."""
        if (seq := self._tx.state["head"]["seq"]) not in self._at_hand:
            ledger, _ = self.with_records(records.in_tree(tree, self._tx.state))
            self._at_hand = {seq: self.within_reach(ledger, tree, tree.head, None)}
        return self._at_hand[seq]

    def within_reach(self, ledger: Ledger, tree: Tree, commit: str | None, branch: str | None) -> Ledger:
        """Another branch's approval of the same bytes is of no use to CI, which never sees its record."""
        state, paths = self._tx.state, {record_path(name): name for name in ledger.works}
        here = set(tree.walk(RECORDS))
        here.update(tree.files_at(commit, paths.keys() - here))
        names = {name for path, name in paths.items() if path in here}
        others = ledger.only(ledger.works.keys() - names).about([branch] if branch else [])
        names |= {name for name, work in others.works.items() if work["branch"] == branch}
        if state["session"]:
            names.add(state["session"]["id"])
        if len(names) >= len(ledger.works) or not tree.top or leaves_out_records(tree):
            return ledger
        return ledger.only(names.union(records.lost(tree, state)))

    def _with_records(self, span: Span) -> tuple[Ledger, list[Version]]:
        ledger = self.of_logs()
        brought = self._not_written_here(span) if span.tree.top else {}
        if not brought:
            return ledger, []
        admitted, on_the_remote = _admitted(ledger), _on_the_remote(span.tree)
        memory = _memory_for(span, brought.values())
        accounted_for = {
            each
            for each, text in brought.items()
            if (each.path, each.blob) in on_the_remote
            or each.blob in admitted.get(each.path, ())
            or (under(each.path, RECORDS) and self._is_signed(of_files([text], memory)))
        }
        ledger.add(in_span(span, lambda each: each in accounted_for)[0])
        return ledger, [each for each in brought if each not in accounted_for]

    def _of_log(self, tx: Transaction) -> Ledger:
        """The fold of the stored events is cached as it goes, so a hook that runs out of time leaves less to do."""
        path = self._home.cache.path(f"ledger-{digest(tx.state['log'] or '')[:16]}.json")
        state, ledger = initial(), Ledger()
        if kept := _kept_fold(path):
            seq, last = kept[0]["head"]["seq"], kept[0]["head"]["hash"]
            if seq <= tx.expected["seq"] and [last] == list(map(digest, tx.store().read(seq - 1, seq))):
                state, ledger = kept
        known, saved_at, may_keep = state, time.monotonic(), self._home.has(IGNORE_FILE)
        for event in tx.stored_changes_after(state["head"]["seq"]):
            state = _folded(event, state, ledger)
            if may_keep and time.monotonic() - saved_at >= _SAVE_SECONDS:
                _keep_fold(path, state, ledger)
                saved_at = time.monotonic()
        if may_keep and state is not known:
            _keep_fold(path, {**state, "head": tx.expected}, ledger)
        for event, _ in tx.entries:
            if event["type"] not in STATELESS:
                state = _folded(event, state, ledger)
        return ledger

    @cached_property
    def _of_other_logs(self) -> list[Ledger]:
        found = []
        for journal in self._other_journals():
            with suppress(Error):  # a damaged log approves nothing
                found.append(self._of_log(Transaction(journal.state(), lambda: journal.store)))  # noqa: B023
        return found

    def _other_journals(self) -> Iterator[Journal]:
        repository = Repository(self._home.root)
        if remote := self._tx.remote:
            for log in repository.logs_on_a_server():
                if log != remote.log:
                    yield ServerJournal(remote.server, log)
        for path in dict.fromkeys([*map(location.database, other_homes(self._home)), *repository.logs()]):
            if path != location.database(self._home) and os.path.exists(path):
                with closing(SqliteStore(path)) as store:
                    yield Journal(store, path)

    def _not_written_here(self, span: Span) -> dict[Version, bytes]:
        """phasegate's own files, with their texts, but for the records whose every line one of our logs holds."""
        ours = [each for each in span.versions if under(each.path.lower(), HOME)]
        parts = (ours[at : at + FEW] for at in range(0, len(ours), FEW))
        return {each: text for part in parts for each, text in self._foreign_among(span, part).items()}

    def _foreign_among(self, span: Span, ours: list[Version]) -> dict[Version, bytes]:
        texts = span.contents(((each.path, each.blob) for each in ours), MOST_AT_ONCE)
        found = {
            each: texts.get(each.blob, b"")
            for each in ours
            if not (each.path == ATTRIBUTES and records.are_harmless_attributes(texts.get(each.blob, b"?")))
        }
        unmatched: dict[Version, tuple[int, int, list[str]]] = {}  # the first and last seq, and the lines
        for each, text in found.items():
            with suppress(Error, IndexError):
                if under(each.path, RECORDS):
                    lines = list(_lines_in(text))
                    unmatched[each] = parse(lines[0])["seq"], parse(lines[-1])["seq"], lines

        def strike_out(store: Store) -> None:
            for each, (first, last, lines) in list(unmatched.items()):
                with suppress(Error):
                    if set(store.read(first - 1, last)).issuperset(lines):
                        del unmatched[each], found[each]

        strike_out(self._tx.store())
        if unmatched:
            for journal in self._other_journals():
                strike_out(journal.store)
        return found

    def _is_signed(self, ledger: Ledger) -> bool:
        """Whether a record holds answers, all under keys of the workflow in force; or else only a revocation."""
        source = self._tx.state["workflow"]["source"]
        answers = [yes for each in ledger.approvals() for yes in each["answers"]]
        return bool(answers or ledger.revoked) and all(
            is_vouched(source, yes["by"]["name"], yes["statement"], yes["signature"], is_signed_by)
            for yes in answers
        )


def _admitted(ledger: Ledger) -> history.Seen:
    """The versions that a standing `quick` showed."""
    quicks = [each for each in ledger.approvals() if each["kind"] == QUICK and not ledger.revocation(each)]
    return history.seen_in(*map(shown_by, quicks))


def _on_the_remote(tree: Tree) -> set[tuple[str, str | None]]:
    """What any branch holds or held, of the remote that work is counted from."""
    if not tree.remote:
        return set()
    commits = tree.git.run("rev-list", "--full-history", f"--remotes={tree.remote}", "--", HOME)
    diff = tree.git.run("diff-tree", *EACH_COMMIT, *RAW, "--", HOME, feed=commits)
    return {(path, new) for path, (_, new) in raw_changes(diff)}


def _folded(event: Event, state: State, ledger: Ledger) -> State:
    state = evolve(state, event, {"seq": event["seq"], "hash": digest(encode(event))})
    ledger.take(event, state, _lender_in(event))
    return state


def _kept_fold(path: str) -> tuple[State, Ledger] | None:
    """The file has a checksum, a line for the state and the names of the works, and a line for each work."""
    with suppress(OSError, ValueError):
        checksum, _, content = (disk.read(path) or b"").partition(b"\n")
        if checksum == _checksum(content):
            first, *texts = content.split(b"\n")
            state, revoked, names = json.loads(first)
            return state, Ledger(dict(zip(names, map(Page, texts), strict=True)), revoked)
    return None


def _keep_fold(path: str, state: State, ledger: Ledger) -> None:
    first = encode([state, ledger.revoked, list(ledger.works)]).encode()
    content = b"\n".join([first, *(each.text() for each in ledger.works.pages.values())])
    with suppress(OSError):
        disk.write(path, [_checksum(content), b"\n", content])


def _checksum(content: bytes) -> bytes:
    return f"{SNAPSHOT} {zlib.crc32(content)}".encode()


def _memory_for(span: Span, texts: Iterable[bytes]) -> Cache | None:
    return span.tree.memory if sum(map(len, texts)) >= _WORTH_REMEMBERING else None


def _of_record(content: bytes, memory: Cache | None) -> Ledger:
    """Raises unless it verifies. That it does is remembered for these very bytes, and this installation's audit."""
    if not memory:
        return _of_lines(_lines_in(content))
    note, auditor = f"audited/{hashlib.sha256(content).hexdigest()}.json", disk.stamp(audit.__file__)
    match memory.get(note):
        case [by, dict(works), dict(revoked)] if by == [SNAPSHOT, auditor]:
            return Ledger({name: Page(work) for name, work in works.items()}, revoked)
    ledger = _of_lines(_lines_in(content))
    memory.put(note, [[SNAPSHOT, auditor], dict(ledger.works), ledger.revoked])
    return ledger


def _lines_in(content: bytes) -> Iterable[str]:
    return record.unsealed(io.BytesIO(content))


def _of_lines(lines: Iterable[str]) -> Ledger:
    """Raises unless they verify."""
    ledger = Ledger()
    for event, state in SetAsideAudit(Audit(is_signed_by, refusal_text)).steps(lines):
        if event["type"] not in STATELESS:
            ledger.take(event, state, _lender_in(event))
    return ledger


def _lender_in(event: Event) -> Ledger | None:
    return _of_lines(event["data"]["loan"]["record"]) if event["type"] == REQUESTS["borrow"].event else None
