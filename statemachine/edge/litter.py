"""What tools leave behind. While untracked it counts as ignored, with or without an ignore rule."""

from __future__ import annotations

import os

from statemachine.edge.disk import SCRATCH_SUFFIX

CACHE_FOLDERS = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".venv", "node_modules"),
)
_FILES = (".coverage", ".DS_Store", ".eslintcache")
_SELF_IGNORING = ("dist", "htmlcov")  # their tools put a .gitignore in them


class Litter:
    def __init__(self, root: str) -> None:
        self.root = root
        self._folders = {"": False}

    def has(self, path: str) -> bool:
        """Whether this file, or this folder if it ends with a slash, is litter."""
        folder, _, name = path.rpartition("/")
        is_swap = name.startswith(".#") or (name.startswith(".") and name.endswith((".swp", ".swo", ".swx")))
        return name in _FILES or is_swap or name.endswith((SCRATCH_SUFFIX, "~")) or self._has_folder(folder)

    def _has_folder(self, folder: str) -> bool:
        if folder not in self._folders:
            parent, _, name = folder.rpartition("/")
            marks = ["CACHEDIR.TAG", "pyvenv.cfg", *([".gitignore"] if name in _SELF_IGNORING else [])]
            self._folders[folder] = (
                name in CACHE_FOLDERS
                or self._has_folder(parent)
                or any(os.path.exists(os.path.join(self.root, folder, mark)) for mark in marks)
            )
        return self._folders[folder]
