"""Every key of the workflow file, with its type, its default and what it means.

The loader reads by these tables, and `make generate` writes `schema.json` from them, so a new key is one entry here.
Only a key that must agree with another needs a check in `load.py` too.
"""

from __future__ import annotations

import posixpath

from phasegate.statemachine.evidence.rules import READERS
from phasegate.statemachine.patterns import ACTIONS
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.workflow import values
from phasegate.statemachine.workflow.values import (
    Key,
    Section,
    Type,
    choice,
    flag,
    list_of,
    mapping_of,
    or_empty,
    text,
)

MOST_CHECKPOINTS = 200
CHANNELS = ("terminal", "chat", "signed", "dialog", "forge")

_PATTERNS = Key(values.patterns, "gitignore-style patterns. ! excepts, and the last match wins.")


def _by_name(value: Type) -> Type:
    return mapping_of(value).narrowed(propertyNames={"pattern": r"^[^\s.-][^\s/:]*$"})


def _each_required(*names: str) -> list[Json]:
    return [{"required": [name]} for name in names]


EVIDENCE = Section(
    {
        "reader": Key(choice(*READERS, what="reader")),
        "command": Key(text(tidy=str.strip), "This command alone counts."),
        "path": Key(
            text("a path", posixpath.normpath),
            "Where the JUnit report is written, from `dir`. With * and **/ it stands for many.",
        ),
        "required": Key(
            flag, "If false it may be absent, but a fresh failure still stops submit.", default=True
        ),
        "expect": Key(
            choice("pass", "fail"),
            "With fail, a test must run and fail. That takes the pytest or junit reader.",
        ),
        "dir": Key(values.folder, "The folder that the command runs in, from the project's root."),
    },
    {
        "anyOf": _each_required("reader", "command"),
        "if": {"properties": {"reader": {"const": "junit"}}, "required": ["reader"]},
        "then": {"required": ["path"]},
        "else": {"not": {"required": ["path"]}},
    },
)

RULE = Section(
    {
        "only": Key(values.patterns, "Every file that the branch changes must match these."),
        "max_lines": Key(values.count, "The most lines that it may add and remove, together."),
        "max_files": Key(values.count, "The most files that it may change."),
    },
    {"minProperties": 1},
)

CHECKPOINT = Section(
    {
        "after": Key(or_empty(list_of(values.checkpoint_name))),
        "covers": Key(
            or_empty(values.named_patterns),
            "The files that its approval is of. {name} stands for the session's name.",
            default=[],
        ),
        "evidence": Key(or_empty(_by_name(EVIDENCE.type))),
        "ignore_ticks": Key(flag, "Ticking a Markdown checkbox is no change.", default=False),
        "skip": Key(
            choice("human", "untouched"),
            "With human, a human may skip it. With untouched, it is skipped while none of its files has changed.",
        ),
        "archive": Key(
            values.one_pattern, "A folder that the covered files may be moved into, and stay approved."
        ),
        "approve_if": Key(list_of(RULE.type), "A branch that meets one of these rules needs no human."),
        "review": Key(choice("forge"), "It is reviewed on the branch's pull request."),
        "approvers": Key(values.approver_names, "Who may approve it: names from the top-level approvers."),
        "quorum": Key(values.quorum, "How many people must approve it, each by a key or a database login."),
    }
)

GATE = Section(
    {
        **dict.fromkeys(ACTIONS, _PATTERNS),
        "run": Key(
            list_of(values.entry),
            "Commands by their leading words, tools by their names, or @publish, @merge, @deploy and @destroy.",
        ),
        "needs": Key(values.checkpoint_name, "The checkpoint that opens it."),
        "ask": Key(
            flag, "A human must also say yes: to each run, or once a session to each pattern of `write`."
        ),
    },
    {
        "anyOf": [
            {"required": ["needs"], "anyOf": _each_required(*ACTIONS, "run")},
            {"required": ["run", "ask"]},
        ]
    },
)

CHECK = Section(
    {
        "files": _PATTERNS,
        "command": Key(values.check_command, "Exit 0 is a pass. {file} stands for the file."),
        "forbid": Key(values.forbidden, "A regular expression that the file may not match."),
        "message": Key(text(tidy=str.strip), "Said with a failure."),
        "when": Key(
            choice("before", "after"),
            "With after, the file is judged in place, once it is written.",
            default="before",
        ),
        "required": Key(flag, "If false, files pass where the program is not installed.", default=True),
        "timeout": Key(values.seconds, "The seconds that it has at submit.", default=30),
    },
    {"required": ["files"], "oneOf": _each_required("command", "forbid")},
)

APPROVER = Section(
    {
        "name": Key(text()),
        "key": Key(values.public_key),
        "login": Key(values.login, "Their role on the PostgreSQL server."),
        "forge": Key(text(tidy=lambda login: login.strip().removeprefix("@")), "Their login on the forge."),
    },
    {"required": ["name"], "minProperties": 2},
)

MESSAGES = Section(dict.fromkeys(("allowed", "no_session", "not_approved"), Key(text())))

# A new key here takes no `default`, only a `default_2`: version 1 is stored as in the logs of the first release.
WORKFLOW = Section(
    {
        "version": Key(values.version),
        "checkpoints": Key(
            _by_name(or_empty(CHECKPOINT.type)).narrowed(minProperties=1, maxProperties=MOST_CHECKPOINTS),
            "Each follows the one above, unless it says `after`.",
        ),
        "gates": Key(or_empty(list_of(GATE.type)), default=[]),
        "approvals": Key(
            list_of(
                choice(*CHANNELS, what="channel"),
                if_empty=f"`approvals` needs at least one of: {', '.join(CHANNELS)}.",
            ),
            "The channels through which a human may approve.",
            default=["terminal", "chat"],
            default_2=["terminal", "chat", "dialog"],
        ),
        "approvers": Key(list_of(APPROVER.type)),
        "forge": Key(
            choice("github", "gitea"), "Forgejo is gitea too. By default, it goes by the remote's host."
        ),
        "session_file": Key(values.file, "A YAML view of the session, kept up to date."),
        "messages": Key(
            MESSAGES.type, "The write gate's words. They may hold {file_path}, {checkpoint} and {status}."
        ),
        "tools": Key(
            mapping_of(list_of(text("a path field"))),
            "More tools that change files, each with the fields that hold its paths.",
        ),
        "notify": Key(text(), "A shell command, run on each submission with the facts on standard input."),
        "store": Key(values.store, "Where the log is kept. No password."),
        "steps": Key(
            choice("manual", "auto"),
            "With auto, hooks begin, start and submit, and the agent asks for nothing.",
            default_2="auto",
        ),
        "mode": Key(
            choice("enforce", "watch", what="mode"),
            "With watch, a shut gate lets the action through and tells the human.",
            default_2="enforce",
        ),
        "file_modes": Key(flag, "Making a file executable, or a link, is a change.", default_2=True),
        "plan_mode": Key(values.checkpoint_name, "The checkpoint that the client's plan dialog approves."),
        "remote_tools": Key(
            list_of(text("a tool's name")),
            "Tools of remote services, whose paths and commands are not of this machine.",
        ),
        "checks": Key(
            or_empty(_by_name(CHECK.type)),
            "Each judges a file's content before it is written, and again at submit.",
        ),
        "trunks": Key(
            list_of(text("a branch's name")),
            "The long-lived branches whose content is trusted, besides the remote's default one."
            " `*` stands for any text.",
        ),
        "sessions": Key(
            choice("per-tree", "per-branch"),
            "With per-branch, a session waits while another branch is checked out.",
            default_2="per-branch",
        ),
        "clean_merges": Key(
            choice("review", "carry"),
            "With carry, a file stays approved through git's clean merge with upstream.",
            default_2="carry",
        ),
        "amendments": Key(
            choice("reset-later", "keep-later"),
            "With keep-later, later approvals hold again once a changed checkpoint is approved again.",
            default_2="keep-later",
        ),
        "outside_changes": Key(
            choice("breach", "review"),
            "With review, a gated file that changed outside the agent's calls is marked, and blocks nothing.",
            default_2="review",
        ),
    },
    {"required": ["version", "checkpoints"]},
)
