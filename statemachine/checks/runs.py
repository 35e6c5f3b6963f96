"""Running checks, on the changed files that they name.

A transaction never runs one itself: it asks for `findings`, and is tried again once they are there.
A file's name is only ever a variable's value, so no shell reads it as code.
"""

from __future__ import annotations

import hashlib
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.statemachine import disk, own_checks, system
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import forbidden, messages
from phasegate.statemachine.checks.messages import (
    OUT_OF_HOOK_TIME,
    flooded,
    in_history,
    shortened,
    signalled,
    silent,
    timed_out,
)
from phasegate.statemachine.checks.rules import (
    ALTERED,
    CRASHED,
    FAIL,
    FLOODED,
    MISSING,
    NOT_A_FILE,
    PASS,
    UNFINISHED,
    forbidding,
    is_ours,
    job_key,
    named,
    spec_of,
)
from phasegate.statemachine.git import history
from phasegate.statemachine.git.history import Seen, Span
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.lifetime import LIFETIME, Lifetime
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import gated, matcher
from phasegate.statemachine.shapes import Finding, Findings, Json, Manifest, State, Verdicts, Workflow
from phasegate.statemachine.state import shut
from phasegate.statemachine.text import listed, visible
from phasegate.statemachine.workflow.rules import under_name

_CLOCK_STEP = 2.0
"""How far a file's time may lag behind the clock, on the coarsest file system."""
_VARIABLE = "PHASEGATE_FILE"
_CANNOT_RUN, _NOT_FOUND, _SIGNALLED = 126, 127, range(129, 160)
_AFTERWARDS_SECONDS = 0.6
"""What a hook keeps of its time for reading, to look at the files once more."""
_NOTE = "altered-scripts.json"
"""For each script, what it was before the agent first changed it, and what the agent last made of it."""
_MOST_OUTPUT = 8 * 2**20
_POLL_SECONDS = 0.005


class Job:
    """One check of one file: of the `content` that it is to have, or else as it lies there."""

    def __init__(
        self, workflow: Workflow, check: str, path: str, version: str, content: bytes | None = None
    ) -> None:
        self.check, self.path, self.content = check, path, content
        self.spec, self.scripts = spec_of(workflow, check), workflow["checks"][check]["scripts"]
        self.key = job_key(workflow, check, path, version)


class Unchecked(Exception):
    """Ends an attempt at a transaction. `Project.transact` runs the jobs, and tries again."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs


def findings(checkout: Checkout, jobs: list[Job]) -> Findings:
    if due := [job for job in jobs if job.key not in checkout.checked]:
        raise Unchecked(due)
    return by_check(jobs, checkout.checked)


def by_check(jobs: list[Job], checked: dict[str, Finding]) -> Findings:
    found: Findings = {}
    for job in jobs:
        found.setdefault(job.check, {})[job.path] = checked[job.key]
    return found


def verdicts(found: Findings) -> Verdicts:
    """What the log holds of them. A check's output may quote the file, and so stays out."""
    return {name: {path: verdict for path, (verdict, _) in each.items()} for name, each in found.items()}


def of_submission(checkout: Checkout, state: State, name: str, manifest: Manifest) -> Findings:
    found = findings(checkout, jobs_for(state, _uncovered(checkout.tree, state) | manifest))
    if not (forbidding(state["workflow"]) and checkout.tree.head):
        return found
    span = history.of_session(checkout.tree, state, {})
    for check, files in forbidden_in(span, state["workflow"], {}).items():
        for path in files.keys() & manifest.keys():
            if found.get(check, {}).get(path, (PASS,))[0] == PASS:
                found.setdefault(check, {})[path] = files[path]
    return found


def jobs_for(state: State, files: Manifest) -> list[Job]:
    workflow = state["workflow"]
    present = {path: blob for path, blob in files.items() if blob}
    return [
        Job(workflow, name, path, present[path])
        for name, paths in named(workflow, present).items()
        for path in paths
    ]


def written_since(tree: Tree, state: State, commit: str | None, time: float) -> Manifest:
    """The files under a check that differ from a commit and from upstream, and that changed at this time or later.

    One that a reviewer left out is not the agent's to mend.
    """
    lists = [each["files"] for each in state["workflow"]["checks"].values()]
    found = tree.changes(commit and tree.git.resolve(commit), state["workflow"], lists, thorough=False)
    found = {
        path: blob
        for path, blob in found.items()
        if path not in state["left_out"] and (disk.changed_at(tree.path(path)) or 0) >= time - _CLOCK_STEP
    }
    theirs = tree.files_at(tree.upstream_base, found) if found else {}
    return {path: blob for path, blob in found.items() if blob != theirs.get(path)}


def run(home: Home, jobs: list[Job], since: str | None = None) -> dict[str, Finding]:
    """By each job's key. Patterns come first, as they are quick. They judge what is new `since` a commit, or HEAD."""
    found: dict[str, Finding] = {
        job.key: (NOT_A_FILE, "")
        for job in jobs
        if job.content is None and not _is_plain(home.path(job.path))
    }
    groups: dict[str, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: "command" in job.spec):
        if job.key not in found:
            groups.setdefault(job.check, []).append(job)
    for group in groups.values():
        with tempfile.TemporaryDirectory(prefix="phasegate-", ignore_cleanup_errors=True) as scratch:
            if altered := altered_scripts(home, group[0].scripts):
                answers = [(ALTERED, messages.altered(altered))] * len(group)
            elif "forbid" in group[0].spec:
                answers = _search_additions(home, group, scratch, since)
            else:
                answers = list(_commands(home, group, scratch))
        found |= {job.key: answer for job, answer in zip(group, answers, strict=True)}
    return found


def keeps_changing(jobs: list[Job]) -> Error:
    return Error(
        f"{listed({job.path for job in jobs})} changed each time that it was checked. Stop what writes to it, and"
        " try again. A check itself must leave the file as it is."
    )


def forbidden_in(span: Span, workflow: Workflow, excused: Seen) -> Findings:
    """What keeps the lines that these commits add from passing the patterns.

    `excused` are the versions that a human let through whatever the checks say.
    """
    found: Findings = {}
    for name in forbidding(workflow):
        is_named, spec = matcher(workflow, [workflow["checks"][name]["files"]]), spec_of(workflow, name)
        versions, passing = [], dict[str, list[str]]()
        for each in (each for each in span.versions if is_named(each.path)):
            known = excused.get(each.path, ())
            if each.blob in known or (known and span.mark(each) in known):
                passing.setdefault(each.path, []).append(each.blob)
            else:
                versions.append(each)
        orders = [
            [v.blob, *v.parents, bare(span.start[v.path] or ""), *passing.get(v.path, ())] for v in versions
        ]
        texts = span.contents(
            (v.path, b) for v, order in zip(versions, orders, strict=True) for b in order if b
        )
        for each, (verdict, said) in zip(versions, _search_blobs(spec, orders, texts), strict=True):
            if verdict != PASS:
                is_final = each.blob == bare(span.final.get(each.path) or "")
                found.setdefault(name, {})[each.path] = (
                    verdict,
                    said if is_final else in_history(said),
                )
    return found


def script_digests(home: Home, paths: Iterable[str]) -> dict[str, str]:
    """Of checks' scripts. One that is not there has the empty digest."""
    places = {path: home.path(path) for path in paths}
    return {
        path: hashlib.sha256(disk.read(place) or b"").hexdigest() if os.path.isfile(place) else ""
        for path, place in places.items()
    }


def note_altered(home: Home, before: dict[str, str]) -> None:
    """A shell call of the agent's has changed these scripts unforeseen, which were as in `before`."""
    known = home.local.get(_NOTE) or {}
    for path, now in script_digests(home, before).items():
        first, last = known.pop(path, (None, None))
        if (good := first if last == before[path] else before[path]) != now:
            known[path] = [good, now]
    home.local.put(_NOTE, known)


def altered_scripts(home: Home, paths: list[str]) -> list[str]:
    """The scripts that are still as the agent left them. Such a one is not run."""
    known = home.local.get(_NOTE) or {}
    return [path for path, now in script_digests(home, known.keys() & paths).items() if now == known[path][1]]


def forget_altered(home: Home) -> None:
    disk.remove(home.local.path(_NOTE))


def _uncovered(tree: Tree, state: State) -> Manifest:
    """What the session changed that no manifest will list, and that the agent is free to mend."""
    workflow, session = state["workflow"], state["session"]
    under_any_name = under_name(workflow, None)["checkpoints"]  # another spec is judged when it is submitted
    lists = [patterns for each in under_any_name.values() for patterns in each["covers"]]
    lists += [patterns for needs in shut(state) for patterns in gated(workflow, "write", needs)]
    began = datetime.fromisoformat(session["time"]).timestamp() if session else 0
    found = written_since(tree, state, session["base"] if session else None, began)
    is_elsewhere = matcher(workflow, lists)
    return {path: blob for path, blob in found.items() if not is_elsewhere(path)}


def _search_additions(home: Home, jobs: list[Job], scratch: str, since: str | None) -> list[Finding]:
    """Few files match at all, so git is asked for the earlier versions of those alone."""
    spec, places = jobs[0].spec, [[_place(home, job, scratch, copies=False)] for job in jobs]
    found = _search(spec["forbid"], places, _seconds(spec), scratch)
    if not (matching := [at for at, (verdict, _) in enumerate(found) if verdict == FAIL]):
        return found
    tree = Tree(home.root)
    committed = tree.files_at(since or tree.head, [jobs[at].path for at in matching])
    for at in matching:
        if blob := committed.get(jobs[at].path):
            places[at].append(os.path.join(scratch, blob))
            disk.write(places[at][-1], tree.objects.content(blob))
        if jobs[at].content is not None and _is_plain(present := home.path(jobs[at].path)):
            places[at].append(present)
    again = iter(_search(spec["forbid"], [places[at] for at in matching], _seconds(spec), scratch))
    return [next(again) if verdict == FAIL else (verdict, said) for verdict, said in found]


def _search_blobs(spec: Json, orders: list[list[str]], texts: dict[str, bytes]) -> list[Finding]:
    """As `_search`, with blobs for files. One that has no text counts as empty."""
    if not orders:
        return []
    with tempfile.TemporaryDirectory(prefix="phasegate-") as scratch:
        for at, content in enumerate([b"", *texts.values()]):
            pathlib.Path(scratch, str(at)).write_bytes(content)
        numbers = {blob: at for at, blob in enumerate(texts, 1)}
        places = [[os.path.join(scratch, str(numbers.get(blob, 0))) for blob in order] for order in orders]
        return _search(spec["forbid"], places, _seconds(spec), scratch)


def _search(pattern: str, places: list[list[str]], seconds: float, scratch: str) -> list[Finding]:
    """One process reads all the files. After each stand its earlier versions."""
    order = os.path.join(scratch, "order.json")
    disk.write(order, json.dumps([pattern, places]).encode())
    ran = _execute([sys.executable, "-I", "-S", forbidden.__file__, order], scratch, seconds)
    lines = re.findall(r"(?m)^(\d+)\r?\n", ran.output)
    found = [(PASS, "") if line == "0" else (FAIL, messages.forbidden(line, pattern)) for line in lines]
    rest = _stopped(seconds) if ran.code is None else (CRASHED, ran.output.strip().rpartition("\n")[2])
    return found + [rest] * (len(places) - len(found))


def _commands(home: Home, jobs: list[Job], scratch: str) -> Iterator[Finding]:
    """One that hangs or is missing is not tried on the other files, and one without {file} answers for all."""
    last: Finding | None = None
    for job in jobs:
        if not last or ("{file}" in job.spec["command"] and last[0] not in (UNFINISHED, MISSING)):
            last = _command(home, job, scratch)
        yield last


def _command(home: Home, job: Job, scratch: str) -> Finding:
    if (seconds := _seconds(job.spec)) <= 0:
        return _stopped(seconds)
    ran = _parse_lp(home, job, seconds) if is_ours(job.spec) else _in_a_shell(home, job, scratch, seconds)
    said = shortened(ran.output)
    if ran.has_flooded:
        return FLOODED, flooded(_MOST_OUTPUT)
    if ran.code is None:
        return _stopped(seconds)
    if ran.code == 0:
        return PASS, ""
    if ran.code == _NOT_FOUND or _lacks_its_script(home, job, said):
        return MISSING, said
    if ran.code < 0 or ran.code in _SIGNALLED:
        return CRASHED, signalled(abs(ran.code) % 128, said)
    return CRASHED if ran.code == _CANNOT_RUN else FAIL, said or silent(ran.code)


class _Ran(NamedTuple):
    code: int | None  # None if it was stopped
    output: str
    has_flooded: bool


def _parse_lp(home: Home, job: Job, seconds: float) -> _Ran:
    """Only a write takes our word that clingo is missing. A submission looks again."""
    content = disk.read(home.path(job.path)) or b"" if job.content is None else job.content
    try:
        code, said = own_checks.parse_lp(
            content, job.path, seconds, None if job.content is None else home.cache
        )
    except TimeoutError:
        return _Ran(None, "", False)
    return _Ran(code, visible(said), False)


def _in_a_shell(home: Home, job: Job, scratch: str, seconds: float) -> _Ran:
    place = _place(home, job, scratch, copies=job.spec["when"] == "before")
    code = re.sub(r"""(['"]?)\{file\}\1""", f'"${_VARIABLE}"', job.spec["command"])
    # Whatever PATH holds, and whatever lies in the project, that word means this very installation.
    code = re.sub(
        r"^phasegate(?= )", lambda _: f"{shlex.quote(system.slashed(sys.executable))} -P -m phasegate", code
    )
    spelled = system.slashed(place)
    ran = _execute(system.shell(code), home.root, seconds, {_VARIABLE: spelled, "NO_COLOR": "1"})
    if place != home.path(job.path):
        disk.remove(place)
    return ran._replace(output=ran.output.replace(spelled, job.path))


def _execute(words: list[str], folder: str, seconds: float, env: Mapping[str, str] | None = None) -> _Ran:
    """Run somebody else's program, for a limited time and with limited output. Nothing that it starts is left.

    Its output goes to a file, as a pipe would stay open for as long as any child of its own lives.
    """
    end, lifetime = time.monotonic() + seconds, Lifetime(is_a_hook=True)
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words,
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=lifetime.group(),
            )
            while process.poll() is None and time.monotonic() < end:
                if os.fstat(output.fileno()).st_size > _MOST_OUTPUT:
                    break
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            code = process.poll()
        finally:
            lifetime.end()
        process.kill()
        process.wait()
        output.seek(0)
        said = output.read(_MOST_OUTPUT + 1)
    return _Ran(code, said[:_MOST_OUTPUT].decode(errors="replace"), len(said) > _MOST_OUTPUT)


def _lacks_its_script(home: Home, job: Job, said: str) -> bool:
    """An interpreter that cannot find its script exits as that script would on finding a fault."""
    absent = (re.escape(os.path.basename(path)) for path in job.scripts if not home.has(path))
    lacks = r"No such file|[Cc]annot find module|not open input file"
    return any(
        re.search(name, line) and re.search(lacks, line) for name in absent for line in said.split("\n")
    )


def _place(home: Home, job: Job, scratch: str, copies: bool) -> str:
    """Where the content can be read. A copy has the file's own name and folders, which tools go by."""
    if job.content is None and not copies:
        return home.path(job.path)
    place = os.path.join(scratch, "files", job.path)
    os.makedirs(os.path.dirname(place), exist_ok=True)
    if job.content is None:
        shutil.copyfile(home.path(job.path), place)
    else:
        with open(place, "wb") as file:
            file.write(job.content)
    return place


def _seconds(spec: Json) -> float:
    own = float(spec["timeout"])
    return min(own, LIFETIME.deadline - _AFTERWARDS_SECONDS - time.monotonic()) if LIFETIME.deadline else own


def _stopped(seconds: float) -> Finding:
    return UNFINISHED, OUT_OF_HOOK_TIME if LIFETIME.deadline else timed_out(seconds)


def _is_plain(place: str) -> bool:
    return os.path.isfile(place) and not os.path.islink(place)
