"""Runs the benchmarks named, or all, against the phasegate that is installed beside this interpreter."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

BENCHMARKS = {
    "ceremony": "ceremony",
    "calls": "hook",
    "mistaber": "hook",
    "checks": "hook",
    "run_gates": "hook",
    "other_hosts": "hook",
    "implied_steps": "ceremony",
    "last_gate": "sessions",
    "finished_sessions": "sessions",
    "status": "sessions",
    "large_trees": "hook",
    "approved_pushes": "pushes",
    "before_the_commit": "pushes",
    "wide_branches": "scale",
    "wide_rebase": "scale",
    "long_past": "scale",
    "long_log": "log",
    "record_size": "records",
    "review_page": "page",
    "server": "team",
    "queue": "queueing",
}

sys.path[0:1] = []
sys.path.append(str(Path(__file__).parent.parent))  # last, so that the installed packages come first

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {' '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HOME": home, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        for name in (
            "CLAUDECODE",
            "CLAUDE_CODE_CHILD_SESSION",
            "AI_AGENT",
            "PHASEGATE_STORE",
            "XDG_CACHE_HOME",
            "PYTHONDONTWRITEBYTECODE",
        ):
            os.environ.pop(name, None)
        Path(home, ".gitconfig").write_text(
            "[user]\nname = a\nemail = a@example.org\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n"
        )
        print("| work | measured | target | | median |\n|---|---|---|---|---|")
        for name in sys.argv[1:] or BENCHMARKS:
            folder = Path(tempfile.mkdtemp(prefix=name, dir=home))
            getattr(importlib.import_module(f"benchmarks.{BENCHMARKS[name]}"), name)(folder)
