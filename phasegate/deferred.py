"""Modules that our own programs load at their first use, and not when they are imported.

The hook starts for every tool call, and imports are most of its cost. This lets every file have its imports at
the top. It works only for a module that is imported whole: `from tempfile import mkdtemp` loads it at once.
`tests/test_layout.py` holds what each kind of call loads. A program that uses the API is left alone.
"""

import _thread
import sys
from types import ModuleType

_LIBRARIES = """
    base64 calendar difflib getpass glob pathlib secrets shlex shutil socket subprocess tempfile tomllib
    markdown_it packaging.requirements packaging.utils pathspec rich.progress structlog transitions yaml
"""
_OURS = {
    "phasegate": "api git_hook",
    "phasegate.cli": "queue_screen screens",
    "phasegate.hooks.bash": "effects git powershell programs reach recipes script step",
    "phasegate.hooks": """
        chat checks dispatch evidence gated guard messages patches plan projects push reviewing shell shell_guard
        tools turn waking write
    """,
    "phasegate.hooks.hosts.claude": "configuration",
    "phasegate.hooks.hosts": "original unknown",
    "phasegate.hooks.readers": "junit",
    "phasegate.report": "verdict",
    "phasegate.review": "server",
    "phasegate.statemachine.approvals": """
        branch by_rule carries changes judge judging ledger messages revocations sources
    """,
    "phasegate.statemachine": "asking audit decide events evolve facts messages next_step notices refresh requests",
    "phasegate.statemachine.asks": "entries messages rules targets trees",
    "phasegate.statemachine.breaches": "answers baselines messages scan undo",
    "phasegate.statemachine.checks": "messages runs",
    "phasegate.statemachine.forge": "ci finding messages syncing",
    "phasegate.statemachine.git": "blobs diffs history hooks ignores messages tree litter",
    "phasegate.statemachine.mistaber": "document",
    "phasegate.statemachine.reviewers": "signatures",
    "phasegate.statemachine.sessions": "auto beginning continuing drafts ending loans parking plans",
    "phasegate.statemachine.store": "records server_log",
    "phasegate.statemachine.submissions": "comments conflicts dependencies look_first manifests messages notify rounds",
    "phasegate.statemachine.workflow": "file load nodes rules",
}
NAMES = [*_LIBRARIES.split(), *(f"{room}.{name}" for room, names in _OURS.items() for name in names.split())]
_swapping = _thread.allocate_lock()


def install() -> None:
    for name in NAMES:
        sys.modules.setdefault(name, _StandIn(name))


class _StandIn(ModuleType):
    def __getattr__(self, attribute: str) -> object:
        with _swapping:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        __import__(self.__name__)
        value = getattr(sys.modules[self.__name__], attribute)
        setattr(self, attribute, value)
        return value
