"""A file's mode as part of its blob id, under `file_modes`. A plain file has no tag."""

from __future__ import annotations

EXECUTABLE, LINK = "100755:", "120000:"
MODES = (EXECUTABLE, LINK)
"""The tags, which stand before a blob id."""


def tagged(mode: str, blob: str) -> str:
    """`mode` is as git spells it."""
    return f"{mode}:{blob}" if f"{mode}:" in MODES else blob


def tag_of(blob: str | None) -> str:
    return next((tag for tag in MODES if blob and blob.startswith(tag)), "")


def bare(blob: str) -> str:
    """The id that git knows."""
    return blob.removeprefix(tag_of(blob))


def mode_of(blob: str | None) -> str | None:
    return blob and (tag_of(blob).removesuffix(":") or "100644")
