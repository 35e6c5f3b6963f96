"""From a pull request's address, or from git's remote, to its forge."""

from __future__ import annotations

import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from phasegate.events.errors import Error
from phasegate.statemachine.forge.client import Address, Forge
from phasegate.statemachine.forge.gitea import Gitea
from phasegate.statemachine.forge.github import GitHub
from phasegate.statemachine.git.commits import name_in
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.shapes import Json

_KINDS: dict[str, type[Forge]] = {"github": GitHub, "gitea": Gitea}
_TOKEN = r"^(?:[0-9a-f]{40}|(?:gh[a-z]|github_pat)_\w+)$"
"""Either forge takes one in place of a user's name."""
_REPOSITORY = r"(?P<repository>\w[\w.-]*/(?!\.+(?:/|$))[\w.-]+?)"


def at(url: str, tree: Tree) -> tuple[Forge, int]:
    """With the pull request's number. Its address tells the kind of forge."""
    shape = rf"(?P<site>https?://[^/@?#\s]+(?:/[\w.~-]+)*?)/{_REPOSITORY}/pull(?P<s>s?)/(?P<number>\d{{1,9}})(?:[/#?].*)?"
    if not (found := re.fullmatch(shape, url.strip())):
        raise Error("That is no pull request's address, such as https://github.com/OWNER/NAME/pull/7.")
    address = Address(found["site"], found["repository"])
    with suppress(Error):  # the clone may have come from elsewhere
        if (remotes := address_of(tree, tree.remote or "origin")).site == address.site:
            address = address._replace(password=remotes.password)
    return (Gitea if found["s"] else GitHub)(address), int(found["number"])


def of_remote(tree: Tree, source: Json) -> Forge:
    address = address_of(tree, tree.remote or "origin")
    return _KINDS[kind_of(address, source)](address)


def kind_of(address: Address, source: Json) -> str:
    host = urlsplit(address.site).hostname or ""
    if "forge" not in source and re.search("gitlab|bitbucket|azure", host):
        raise Error(
            f"Reviews are read from GitHub, Gitea and Forgejo, and the remote is on {host}. See docs/guides/ci.md."
        )
    return str(source.get("forge") or ("github" if re.search(r"github|\.ghe\.com$", host) else "gitea"))


def address_of(tree: Tree, remote: str) -> Address:
    """One that git reaches by ssh is taken to serve its pages from the same host."""
    url, password = tree.git.line("remote", "get-url", "--", remote) or "", ""
    if re.match("https?://", url):
        parts = urlsplit(url)
        whole = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        password = parts.password or "".join(re.findall(_TOKEN, parts.username or ""))
    else:
        whole = f"https://{name_in(url) or ''}".replace("//ssh.github.com/", "//github.com/")
    if not (found := re.fullmatch(rf"(?P<site>https?://[^/]+(?:/.+)?)/{_REPOSITORY}(?:\.git)?/*", whole)):
        raise Error(f"git's remote {remote} is no repository on a forge. Give it that repository's address.")
    return Address(found["site"], found["repository"], unquote(password))
