"""Reading `phasegate.yaml` into its normal form: every default filled in, every list a list.

`keys.py` says what each key takes. Here are the checks that take several keys. The keys that are named in a `read`
are named for their order, which is that of the stored form and decides which of two mistakes is told.
"""

from __future__ import annotations

import os
import posixpath
import re

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from phasegate.statemachine.asks.entries import is_list
from phasegate.statemachine.asks.lists import LISTS
from phasegate.statemachine.patterns import (
    ACTIONS,
    JUDGED,
    WORKFLOW_FILE,
    filled,
    gated,
    has_judged_gate,
    is_glob,
    matcher,
    named_checkpoints,
    pattern,
    plan_path,
    rule,
)
from phasegate.statemachine.reviewers.rules import Panel, panel_of
from phasegate.statemachine.shapes import Json, Workflow
from phasegate.statemachine.state import FORGE, covers_files, is_for_the_forge
from phasegate.statemachine.text import counted, listed
from phasegate.statemachine.workflow.keys import (
    APPROVER,
    CHECK,
    CHECKPOINT,
    EVIDENCE,
    GATE,
    MOST_CHECKPOINTS,
    WORKFLOW,
)
from phasegate.statemachine.workflow.nodes import MAX_BYTES, FileError
from phasegate.statemachine.workflow.rules import CycleError, translate
from phasegate.statemachine.workflow.values import ONLY_IN_COVERS, STRAY, Fields, WorkflowFile, is_outside

PRESETS = os.path.join(os.path.dirname(__file__), "presets")
KEYS = tuple(WORKFLOW.keys)
VERSION_2 = [name for name, key in WORKFLOW.keys.items() if key.default_2 is not None]
"""The keys to which version 2 gives another default."""


def presets() -> list[str]:
    return sorted(name.removesuffix(".yaml") for name in os.listdir(PRESETS) if name.endswith(".yaml"))


def load(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            return parse(file.read(MAX_BYTES + 1), os.path.basename(path))
    except OSError as error:
        raise FileError(f"{path} cannot be read ({error.strerror}). `phasegate init` writes one.") from None


def parse(content: bytes, name: str = WORKFLOW_FILE) -> Json:
    doc = WorkflowFile(name, content)
    if misplaced := doc.pairs(doc.root, "the workflow").get("quorum"):
        doc.fail(misplaced[0], "`quorum` belongs under a checkpoint. Move it to each one that needs it.")
    top = Fields(WORKFLOW, doc, doc.root, "the workflow")
    if not doc.root or not top.nodes:
        raise FileError(f"{name}:1: the file is empty. Delete it and run `phasegate init`.")
    if "version" not in top:
        doc.fail(doc.root, "`version: 1` is missing, or `version: 2`.")
    source = doc.source
    source |= top.read("version")
    checkpoints = _read_checkpoints(doc, top.take("checkpoints"), doc.root)
    _read_settings(doc, top)
    for each, fields in checkpoints.items():
        # Left empty, neither may pass for absent: anyone could then approve.
        source["checkpoints"][each] |= fields.read("approvers", "quorum", even_if_empty=True)
    # A file of version 1 that makes no use of `{name}` may hold the same letters as text.
    if source["version"] > 1 or named_checkpoints(source):
        _refuse_stray_names(doc, doc.root, ())
    try:
        workflow = translate(source)
    except CycleError as error:
        circle = error.args[0]
        key, _ = doc.checkpoints[circle[0]]
        doc.fail(key, f"the checkpoints form a cycle: {' is after '.join(circle)}. Change an `after`.")
    for each, fields in checkpoints.items():
        _check_approvable(doc, fields, workflow, each)
    for each, fields in checkpoints.items():
        _check_untouched(doc, fields, each)
        _check_rules(doc, fields, workflow, each)
        _check_forge(doc, fields.nodes.get("review") or top.nodes.get("approvals"), workflow, each)
    if "plan_mode" in top:
        source |= top.read("plan_mode")
        _check_plan_mode(doc, top.nodes["plan_mode"], workflow, source["plan_mode"])
    return source


def _read_settings(doc: WorkflowFile, top: Fields) -> None:
    source = doc.source
    source |= top.defaults() | top.read("approvals")
    source["gates"] = [_gate(doc, node) for node in doc.items(top.take("gates"))]
    named = {each[1:] for gate in source["gates"] for each in gate.get("run", ()) if is_list(each)}
    if named:  # so that what is in force changes only when a human adopts it
        source["lists"] = {name: list(each) for name, each in LISTS.items() if name in named}
    if set(source["approvals"]) == {"dialog"}:
        doc.fail(
            top.nodes["approvals"], "`dialog` approves only the plan. Add `terminal`, `chat` or `signed`."
        )
    if node := top.take("approvers"):
        source["approvers"] = [_approver(doc, each) for each in doc.items(node)]
    if node := top.take("checks"):
        source["checks"] = _checks(doc, node)
    source |= top.read("session_file", "messages", "tools", "remote_tools", "trunks", "notify", "store")
    source |= top.read("steps", "mode", "sessions", "outside_changes", "clean_merges", "amendments")
    source |= top.read_rest(but=["plan_mode"])
    if "signed" in source["approvals"] and not any("key" in each for each in source.get("approvers", [])):
        doc.fail(top.nodes["approvals"], "signed approvals need `approvers`, each with a name and a key.")
    if FORGE in source["approvals"] and not any(FORGE in each for each in source.get("approvers", [{FORGE}])):
        doc.fail(top.nodes["approvals"], "only the `approvers` may review. Give them their `forge` logins.")


def _read_checkpoints(doc: WorkflowFile, node: Node | None, parent: Node) -> dict[str, Fields]:
    """But for who may approve each, which refers to the top-level `approvers`."""
    doc.checkpoints = doc.pairs(node, "checkpoints")
    if not 0 < len(doc.checkpoints) <= MOST_CHECKPOINTS:
        doc.fail(node or parent, f"`checkpoints` must name between 1 and {MOST_CHECKPOINTS} checkpoints.")
    found: dict[str, Fields] = {}
    doc.source["checkpoints"] = {}
    for name, (key, value) in doc.checkpoints.items():
        _check_name(doc, key)
        fields = Fields(CHECKPOINT, doc, value, f"checkpoint {name}")
        doc.source["checkpoints"][name] = _checkpoint(doc, fields, above=list(found)[-1:])
        found[name] = fields
    return found


def _checkpoint(doc: WorkflowFile, fields: Fields, above: list[str]) -> Json:
    checkpoint: Json = {"after": above} | fields.defaults() | fields.read("after")
    asked = doc.pairs(fields.take("evidence"), "evidence")
    checkpoint |= fields.read("covers", "ignore_ticks")
    checkpoint["evidence"] = {name: _evidence(doc, *pair) for name, pair in asked.items()}
    checkpoint |= fields.read("skip") | fields.read_rest(but=["approvers", "quorum"])
    if "archive" in fields:
        _check_archive(doc, fields.nodes["archive"], checkpoint["archive"], checkpoint["covers"])
    return checkpoint


def _check_archive(doc: WorkflowFile, node: Node, archive: str, covers: list[str]) -> None:
    if not covers:
        doc.fail(
            node, "`archive` is where the files under `covers` may be moved to. Give the checkpoint `covers`."
        )
    own = [pattern(filled(each, "?*")) for each in covers]
    if any(each["include"] and rule([pattern(archive)], f"{each['prefix']}/?") for each in own):
        doc.fail(node, "this archive would take in what the checkpoint covers. Name a folder of its own.")


def _check_name(doc: WorkflowFile, key: Node) -> None:
    if not re.fullmatch(r"\w[\w.-]*", key.value):
        doc.fail(key, f"the name {key.value!r} may hold only letters, digits, and after the first . _ and -.")


def _gate(doc: WorkflowFile, node: Node) -> Json:
    fields = Fields(GATE, doc, node, "a gate")
    gate = fields.read(*ACTIONS, "run")
    if set(gate) == {"run"} and gate["run"]:
        gate |= fields.read_whole()
        if not (gate.get("needs") or gate.get("ask")):
            doc.fail(
                node, "nothing would shut this gate. Give it `ask: true`, or a checkpoint under `needs`."
            )
        return gate
    if not gate or not all(gate.values()) or "needs" not in fields:
        doc.fail(
            node,
            "a gate takes patterns under `write`, `commit` or `push`, or commands under `run`, and a checkpoint"
            " under `needs`.",
        )
    gate |= fields.read_whole()
    if gate.get("ask") and any(action in gate for action in JUDGED):
        doc.fail(fields.nodes["ask"], "`ask` goes with `write` or `run`. Give that a gate of its own.")
    return gate


def _approver(doc: WorkflowFile, node: Node) -> Json:
    if isinstance(node, ScalarNode):
        doc.fail(
            node, "an approver must be a mapping. Write {name: NAME, key: KEY}, or {name: NAME, login: ROLE}."
        )
    fields = Fields(APPROVER, doc, node, "an approver")
    if "name" not in fields or not any(proof in fields for proof in ("key", "login", FORGE)):
        doc.fail(node, "an approver needs a `name` and a `key`, a database `login` or a `forge` login.")
    return fields.read("name", "key") | fields.read_whole()


def _checks(doc: WorkflowFile, node: Node) -> Json:
    pairs = doc.pairs(node, "checks")
    for name, (key, value) in pairs.items():
        if name in CHECK.keys and not isinstance(value, MappingNode):
            doc.fail(key, f"each check needs a name, with `{name}` and its other keys indented below that.")
        _check_name(doc, key)
    return {name: _one_check(doc, *pair) for name, pair in pairs.items()}


def _one_check(doc: WorkflowFile, key: Node, node: Node) -> Json:
    what = f"check {key.value}"
    fields = Fields(CHECK, doc, node, what)
    if "command" in fields and "forbid" in fields:
        doc.fail(fields.nodes["forbid"], f"{what} has both `command` and `forbid`. Make two checks of it.")
    if "command" not in fields and "forbid" not in fields:
        doc.fail(key, f'{what} needs a `command`, such as "ruff check {{file}}", or a pattern to `forbid`.')
    spec = fields.read("files")
    if not spec.get("files"):
        doc.fail(key, f'{what} needs `files`, such as ["*.py"], or ["**"] for all.')
    spec |= fields.defaults() | fields.read("when", "required", "timeout", "forbid", "command")
    if "command" in spec and "{file}" not in spec["command"] and spec["when"] == "before":
        doc.fail(
            fields.nodes["command"],
            "`command` needs {file}, which stands for the new content. Add it, or say `when: after`.",
        )
    return spec | fields.read_rest()


_OTHER_WORDS_FOR_DIR = r"cwd|cd|in|root|folder|(?:work(?:ing)?[-_]?)?directory|work(?:ing)?[-_]?dir"
_COUNTING = ("pytest", "junit")
"""The readers that tell a test which failed from one which never ran."""
_INVERTS = r"(?m)(?:^|[;&|({])\s*!\s|\$\{?(?:\?|PIPESTATUS)"

# fmt: off
_GLOB_FAULTS = (
    (r"[?[{]",                     "only * and **/ are wildcards here. Write one like reports/TEST-*.xml"),
    (r"[^/]\*\*|\*\*[^/]|\*\*$",   "** stands for whole folders. Write one like reports/**/*.xml"),
    (r"(?i)(?<!\.xml)$",           "it must end in .xml, as no file that it matches is ever reviewed"),
    (r"(?i)^[*/.]+\.xml$",         "it would keep any XML file, such as pom.xml, out of every review."
                                   " Name the reports' folder, as in **/target/surefire-reports/*.xml"),
    (r"(?:\*+[^*]+){7}",           "it has more than six wildcards. Name more of its folders"),
)
# fmt: on


def _evidence(doc: WorkflowFile, key: Node, node: Node) -> Json:
    _check_name(doc, key)
    what = f"evidence {key.value}"
    for name, (each, _) in doc.pairs(node, what).items():
        if re.fullmatch(_OTHER_WORDS_FOR_DIR, name):
            doc.fail(each, f"unknown key {name!r} in {what}. Did you mean 'dir'?")
    fields = Fields(EVIDENCE, doc, node, what)
    spec = fields.defaults() | fields.read("required", "reader", "command", "dir", "path")
    if spec.get("dir") == ".":
        del spec["dir"]
    if "path" in spec:
        _check_report(doc, fields.nodes["path"], spec["path"], spec.get("dir", ""))
    if "reader" not in spec and "command" not in spec:
        doc.fail(key, f"{what} needs a `reader` or a `command`.")
    if ("path" in spec) != (spec.get("reader") == "junit"):
        doc.fail(key, "`reader: junit` and `path` go together: the path is where the report is written.")
    spec |= fields.read_rest()
    if spec.get("expect") == "fail":
        _check_can_tell_a_failure(doc, fields, spec)
    else:
        spec.pop("expect", None)
    return spec


def _check_report(doc: WorkflowFile, node: Node, path: str, folder: str) -> None:
    whole = posixpath.normpath(posixpath.join(folder, path))
    if is_outside(whole) or whole in (".", folder):
        start = "`dir`" if folder else "its root"
        doc.fail(node, f"this must be the path of one file inside the project, from {start}, written with /.")
    if folder and path.startswith(f"{folder}/"):
        doc.fail(node, f"`path` starts at `dir`. Write `path: {path.removeprefix(f'{folder}/')}`.")
    if (folder or is_glob(path)) and re.search(STRAY, path):
        doc.fail(
            node, "`path` holds a typographic quote, a stray space or an invisible character. Take it out."
        )
    for fault, cause in _GLOB_FAULTS:
        if is_glob(path) and re.search(fault, path):
            doc.fail(node, f"bad report path {path!r}: {cause}.")


def _check_can_tell_a_failure(doc: WorkflowFile, fields: Fields, spec: Json) -> None:
    if spec.get("reader") not in _COUNTING:
        doc.fail(
            fields.nodes["expect"],
            "`expect: fail` must tell a test that failed from one that never ran, which"
            f" {spec.get('reader', 'an exit code')} cannot. Give it `reader: pytest`, or `reader: junit` and a `path`.",
        )
    if re.search(_INVERTS, spec.get("command", "")):
        doc.fail(
            fields.nodes["command"],
            "`expect: fail` asks for the failure already. Give the plain test command, with no `!` or `$?`.",
        )


def _refuse_stray_names(doc: WorkflowFile, node: Node, keys: tuple[str, ...]) -> None:
    """`keys` lead from the top to this node."""
    if isinstance(node, MappingNode):
        for name, (key, value) in doc.pairs(node, "this").items():
            _refuse_stray_names(doc, key, keys)
            if not (name == "covers" and len(keys) == 2 and keys[0] == "checkpoints"):
                _refuse_stray_names(doc, value, (*keys, name))
    elif isinstance(node, SequenceNode):
        for each in node.value:
            _refuse_stray_names(doc, each, keys)
    elif re.search(r"(?<![\\$])\{name\}", node.value):
        doc.fail(
            node,
            f"{ONLY_IN_COVERS}, so nothing would fill it in under `{keys[-1]}`. Write what suits any session.",
        )


_PROOF = (
    "a `key`, with `signed` in `approvals`, or a `login`, with a PostgreSQL `store` and `terminal` in `approvals`,"
    " or a `forge` login, with `forge` there"
)


def _check_approvable(doc: WorkflowFile, fields: Fields, workflow: Workflow, name: str) -> None:
    if not (panel := panel_of(workflow, name)):
        return
    source, own = doc.source, doc.source["checkpoints"][name]
    key, _ = fields.pairs.get("quorum") or fields.pairs["approvers"]
    has_logins = source.get("store", "sqlite") != "sqlite" and "terminal" in source["approvals"]
    for each in doc.items(fields.nodes.get("approvers")):
        alone = Panel({**source, "checkpoints": {name: {"approvers": [each.value]}}}, name)
        if not (alone.takes("key") or alone.takes(FORGE) or (alone.takes("login") and has_logins)):
            doc.fail(each, f"nothing can prove that an answer is {each.value!r}'s. That takes {_PROOF}.")
    able = [
        who for who, of in panel.people.items() if has_logins or any("login" not in entry for entry in of)
    ]
    if not (able or (panel.takes_any_login and (has_logins or panel.takes(FORGE)))):
        doc.fail(key, f"a quorum counts keys or database logins. Give each top-level approver {_PROOF}.")
    if able and panel.needed > len(able):
        named = own.get("approvers") or source["approvers"]
        why = " Names that share a key or a login count once, and one with neither in use does not count."
        doc.fail(
            key,
            f"`quorum: {panel.needed}` can never be met: {name} has {counted(len(able), 'approver')}, {listed(able)}."
            f"{why if len(named) > len(able) else ''} Lower it to {len(able)}, or add approvers.",
        )
    if panel.needed > 1 and own.get("skip") == "human":
        doc.fail(
            fields.pairs["skip"][0],
            f"`skip: human` would let one person pass over {name}'s quorum. Take one of them out.",
        )


def _check_untouched(doc: WorkflowFile, fields: Fields, name: str) -> None:
    own = doc.source["checkpoints"][name]
    if own.get("skip") != "untouched":
        return
    gates = [gate for gate in doc.source["gates"] if gate.get("needs") == name and gate.keys() & set(ACTIONS)]
    if any("write" in gate for gate in gates):
        doc.fail(
            fields.nodes["skip"],
            f"a write gate needs {name}, and `skip: untouched` would open it with no human. Use `skip: human`,"
            " or have that gate need an earlier checkpoint, such as a plan.",
        )
    if not (gates or own["covers"]):
        doc.fail(
            fields.nodes["skip"],
            f"{name} covers no file, so it would always be skipped. Give it `covers`, or a `push` gate.",
        )


def _check_rules(doc: WorkflowFile, fields: Fields, workflow: Workflow, name: str) -> None:
    if not (node := fields.nodes.get("approve_if")):
        return
    for each, rule_ in zip(doc.items(node), doc.source["checkpoints"][name]["approve_if"], strict=True):
        if not rule_ or not all(rule_.values()):
            doc.fail(
                each, "this rule limits nothing. Give it patterns under `only`, `max_lines` or `max_files`."
            )
    writing = [gate["needs"] for gate in workflow["gates"] if gate["action"] == "write"]
    opens_writing = any(name in (needs, *workflow["checkpoints"][needs]["before"]) for needs in writing)
    if opens_writing or not has_judged_gate(workflow, name):
        doc.fail(
            fields.pairs["approve_if"][0],
            "`approve_if` is for finished work: a checkpoint that a `push` or `commit` gate needs, and that opens no"
            " write gate. Move it there.",
        )


def _check_forge(doc: WorkflowFile, node: Node | None, workflow: Workflow, name: str) -> None:
    if not (node and is_for_the_forge(workflow, name)):
        return
    if FORGE not in workflow["approvals"]:
        doc.fail(node, "a review there would not count. Add `forge` to `approvals`.")
    if doc.source.get("store", "sqlite") != "sqlite":
        doc.fail(
            node,
            "the agent's database role cannot log the forge's answer. Take out `store`, or review elsewhere.",
        )
    if not covers_files(workflow, name):
        doc.fail(
            node, f"a pull request shows only files, and {name} has none. Give it `covers`, or a `push` gate."
        )


def _check_plan_mode(doc: WorkflowFile, node: Node, workflow: Workflow, name: str) -> None:
    definition, covers = workflow["checkpoints"][name], doc.source["checkpoints"][name]["covers"]
    path = plan_path(covers[0], "a-plan") if covers else None
    if not path or not matcher(workflow, definition["covers"][:1])(path):
        doc.fail(
            node,
            f"the plan is saved under the first pattern in {name}'s `covers`. Make that one like /docs/plans/*.md.",
        )
    unapproved = [each for each in workflow["checkpoints"] if each not in definition["before"]]
    shut = [patterns for needs in unapproved for patterns in gated(workflow, "write", needs)]
    if matcher(workflow, shut)(path):
        wide = filled(covers[0], "*")
        doc.fail(node, f'the plan would be saved behind a write gate. Add "!{wide}" to that gate.')
