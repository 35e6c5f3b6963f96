"""Modules that our own programs load at their first use, and not when they are imported.

The hook starts for every tool call, and imports are most of its cost. This lets every file have its imports at
the top. It works only for a module that is imported whole: `from tempfile import mkdtemp` loads it at once.
`tests/test_layout.py` holds what each kind of call loads. A program that uses the API is left alone.

Three modules of the standard library take a quarter of a usual call's time to load, and it needs little of them.
In the hook, their stand-ins have that little at hand.
"""

import _thread
import sys
from types import ModuleType

_SHORT = 2**16

_LIBRARIES = """
    base64 calendar difflib getpass glob pathlib secrets shlex shutil signal socket subprocess sysconfig tempfile
    tomllib unicodedata markdown_it packaging.requirements packaging.utils pathspec psutil
    rich.progress structlog transitions yaml
"""
_OURS = {
    "phasegate": "api git_hook",
    "phasegate.cli": "queue_screen screens",
    "phasegate.hooks.bash": "effects git powershell programs reach recipes script step",
    "phasegate.hooks": """
        chat checks dispatch evidence gated guard looks messages patches plan projects push reviewing shell
        shell_guard tools turn waking write
    """,
    "phasegate.hooks.hosts.claude": "configuration",
    "phasegate.hooks.hosts.vscode": "tasks",
    "phasegate.hooks.hosts": "original unknown",
    "phasegate.hooks.readers": "junit",
    "phasegate.report": "verdict",
    "phasegate.review": "server",
    "phasegate.statemachine.approvals": """
        branch by_rule carries changes judge judging ledger messages revocations sources
    """,
    "phasegate.statemachine": """
        asking audit decide events evolve facts gating messages next_step notices own_checks refresh requests
    """,
    "phasegate.statemachine.asks": "entries messages rules targets trees",
    "phasegate.statemachine.breaches": "answers baselines messages scan undo",
    "phasegate.statemachine.checks": "forbidden messages runs",
    "phasegate.statemachine.evidence": "messages",
    "phasegate.statemachine.forge": "ci finding messages syncing",
    "phasegate.statemachine.git": "blobs diffs history hooks ignores messages tree litter",
    "phasegate.statemachine.mistaber": "clingo document drop_in session_view",
    "phasegate.statemachine.reviewers": "signatures",
    "phasegate.statemachine.sessions": "auto beginning continuing drafts ending loans messages parking plans",
    "phasegate.statemachine.store": "records server_log",
    "phasegate.statemachine.submissions": "comments conflicts dependencies look_first manifests messages notify rounds",
    "phasegate.statemachine.workflow": "file load nodes rules",
}
NAMES = [*_LIBRARIES.split(), *(f"{room}.{name}" for room, names in _OURS.items() for name in names.split())]
_swapping = _thread.allocate_lock()


def install() -> None:
    for name in NAMES:
        sys.modules.setdefault(name, _StandIn(name))


def install_for_the_hook() -> None:
    install()
    at_hand: dict[str, dict[str, object]] = {
        "typing": {"TYPE_CHECKING": False},
        "hashlib": {"sha256": _sha256},
        "sqlite3": {name: each for name, each in vars(__import__("_sqlite3")).items() if name[0] != "_"},
        **{name: {} for name in ("bz2", "lzma", "locale")},  # which `shutil` and `subprocess` ask for
    }
    for name, attributes in at_hand.items():
        if name not in sys.modules:
            sys.modules[name] = _StandIn(name)
            vars(sys.modules[name]).update(attributes)


def _sha256(data: bytes = b"", **options: bool) -> object:
    """Python's own is several times slower than OpenSSL's, which takes as long to load as it saves on 500 kB."""
    own = "_sha2" if sys.version_info >= (3, 12) else "_sha256"
    try:
        if 0 < len(data) <= _SHORT:
            return __import__(own).sha256(data)
    except ImportError:  # a build may leave it out
        pass
    return __import__("hashlib").new("sha256", data, **options)


class _StandIn(ModuleType):
    def __getattr__(self, attribute: str) -> object:
        if attribute == "__path__" and self.__name__ in ("typing", "hashlib"):  # as `from … import` asks
            raise AttributeError(attribute)
        with _swapping:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        __import__(self.__name__)
        value = getattr(sys.modules[self.__name__], attribute)
        setattr(self, attribute, value)
        return value
