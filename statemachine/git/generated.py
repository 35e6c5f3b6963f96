"""The files that no person writes, such as lock files, which a review may fold away."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence

from phasegate.statemachine import disk
from phasegate.statemachine.git.diffs import git_over
from phasegate.statemachine.git.run import joined
from phasegate.statemachine.git.tree import Tree

LOCK, GENERATED = "lock file", "generated"
_ATTRIBUTE = "linguist-generated"
_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"),
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pixi.lock", "conda-lock.yml"),
    *("Cargo.lock", "go.sum", "go.work.sum", "Gemfile.lock", "composer.lock", "mix.lock", "deno.lock"),
    *("flake.lock", "pubspec.lock", "Podfile.lock", "Package.resolved", "packages.lock.json"),
    *("gradle.lockfile", "MODULE.bazel.lock", ".terraform.lock.hcl"),
}


def generated_among(paths: Sequence[str], tree: Tree | None, base: str | None) -> dict[str, str]:
    """Each with what it is. Attributes count as they were before the work, so that it cannot fold itself away."""
    values = _attribute(paths, tree, tree.upstream_base or base) if tree and tree.top else {}
    found = {path: GENERATED for path, value in values.items() if value in ("set", "true")}
    locks = [path for path in paths if posixpath.basename(path) in _LOCK_FILES]
    return found | {path: LOCK for path in locks if values.get(path) not in ("unset", "false")}


def _attribute(paths: Sequence[str], tree: Tree, commit: str | None) -> dict[str, str]:
    """Each path's value of it in a commit, as `git check-attr` words it."""
    below = disk.relative(os.path.realpath(tree.root), tree.top or tree.root) or ""
    whole = {posixpath.join(below, path): path for path in paths if _is_plain(path)}
    folders = {
        "/".join(parts[:at]) for path in whole for parts in [path.split("/")] for at in range(len(parts))
    }
    names = [f"{commit}:{posixpath.join(folder, '.gitattributes')}" for folder in folders] if commit else []
    found = tree.git.contents(names)
    if not any(_ATTRIBUTE.encode() in text for text in found.values()):
        return {}
    rules = {name.partition(":")[2]: text for name, text in found.items()}
    with git_over(rules) as git:  # so that these `.gitattributes` files alone count
        git.run("init", "-q", "--template=")
        fields = git.names(
            "check-attr", "--stdin", "-z", _ATTRIBUTE, feed=joined(f"./{path}" for path in whole)
        )
    return dict(zip(whole.values(), fields[2::3], strict=True))


def _is_plain(path: str) -> bool:
    return path.isprintable() and not {"", ".", "..", ".git"} & set(path.split("/"))
