"""Where a teammate can install phasegate from. It is on no package index."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from importlib import metadata
from urllib.parse import urlsplit
from urllib.request import url2pathname

from phasegate.events.errors import Error
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.shapes import Json

_SCP = r"([\w.-]+@[\w.-]+|[\w-]+(?:\.[\w-]+)+):(?!//)/?(.+)"
_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2")


def how_to_install(origin: str | None) -> str:
    if origin is None:
        return "run `uv tool install .` or `pipx install .` in a clone of the phasegate repository."
    return f"run `uv tool install {shlex.quote(origin)}` or `pipx install {shlex.quote(origin)}`."


def origin_warning(origin: str | None) -> str | None:
    cure = "Run `phasegate init --from URL` with an address of its repository that they can reach."
    if origin is None:
        return f"Where phasegate came from is not known, so teammates are not told where to get it. {cure}"
    if os.path.isabs(origin) or re.match(r"(\w+\+)?file:", origin):
        return (
            f"Teammates without phasegate are told to install {origin}, which is only on this machine. {cure}"
        )
    return None


def given_origin(text: str) -> str:
    """What `--from` names, as an installer takes it."""
    text = text.strip()
    if not text or text.startswith("-") or not text.isprintable():
        raise Error("--from needs a URL or a path, such as --from git+https://example.org/phasegate.git.")
    if os.path.exists(text):  # with no ./ an installer would look the name up in an index
        return text if os.path.isabs(text) or text.startswith(("./", "../")) else f"./{text}"
    is_archive = re.split("[?#]", text)[0].endswith(_ARCHIVES)
    return _without_secrets(text if is_archive else _repository(text) or text)


def installed_origin() -> str | None:
    """Where this copy came from, by the note that its installer left."""
    try:
        return from_note(_installers_note())
    except (metadata.PackageNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None


def installed_commit() -> str | None:
    """If this copy was installed from git."""
    try:
        return str(_installers_note()["vcs_info"]["commit_id"])
    except (metadata.PackageNotFoundError, ValueError, KeyError, TypeError):
        return None


def _installers_note() -> Json:
    note: Json = json.loads(metadata.distribution("phasegate").read_text("direct_url.json") or "")
    return note


def from_note(note: Json) -> str | None:
    """`note` is a `direct_url.json`."""
    url, below = _without_secrets(note["url"]), note.get("subdirectory")
    if vcs := note.get("vcs_info"):
        revision = f"@{vcs['requested_revision']}" if vcs.get("requested_revision") else ""
        return _below(f"{vcs['vcs']}+{url.removeprefix('git+')}{revision}", below)
    if not url.startswith("file:"):
        return _below(url, below)
    path = os.path.join(url2pathname(urlsplit(url).path), *filter(None, [below]))
    return (_remote_of(path) or path) if os.path.exists(path) else None


def _remote_of(folder: str) -> str | None:
    git = Git(folder)
    if not (os.path.isdir(folder) and shutil.which("git") and git.line("ls-files", "pyproject.toml")):
        return None  # it may lie in some other repository
    for name in sorted((git.line("remote") or "").split(), key=lambda name: name != "origin"):
        if url := _repository(git.line("config", f"remote.{name}.url") or ""):
            return _below(_without_secrets(url), (git.line("rev-parse", "--show-prefix") or "").rstrip("/"))
    return None


def _repository(address: str) -> str | None:
    """git's address of a repository on another machine, as an installer spells it."""
    if scp := re.fullmatch(_SCP, address):
        return f"git+ssh://{scp[1]}/{scp[2]}"
    return f"git+{address}" if re.match(r"(https?|ssh|git)://", address) else None


def _below(url: str, folder: str | None) -> str:
    return f"{url}#subdirectory={folder}" if folder else url


def _without_secrets(text: str) -> str:
    """A token can stand as the user, the password or the query. Only ssh needs its user."""

    def bare(url: re.Match[str]) -> str:
        user = f"{url['login'].partition(':')[0]}@" if url["login"] and "ssh" in url["scheme"] else ""
        return f"{url['scheme']}{user}{url['rest']}"

    return re.sub(r"(?P<scheme>[\w+]+://)(?:(?P<login>[^/]*)@)?(?P<rest>[^?]*)(?:\?[^#]*)?", bare, text)
