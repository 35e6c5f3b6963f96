import json

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
RULES = [
    f"Bash(phasegate {name}:*)"
    for name in (
        "begin",
        "start",
        "submit",
        "reopen",
        "finish",
        "abandon",
        "status",
        "wait",
        "check",
        "sync",
        "describe",
    )
]


def files(repo):
    """All but the log and git's objects."""
    found = (path for path in repo.path.rglob("*") if not {".phasegate", ".git"} & set(path.parts))
    return {
        str(path.relative_to(repo.path)): path.is_file() and path.read_bytes()
        for path in (*found, repo.path / ".git/info/exclude")
    }


def settings(repo, name=SHARED):
    return json.loads(repo.read(name))


def ran(repo, *words, **options):
    done = repo.cli(*words, **options)
    assert done.returncode == 0, done.text
    return done.stdout
