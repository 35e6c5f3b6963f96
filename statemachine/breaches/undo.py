"""`undo`: which files it is of, what keeps one from going back, and putting them back with a copy kept."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from phasegate.events.errors import Error
from phasegate.events.event import Event
from phasegate.events.sqlite import Mutex
from phasegate.statemachine import disk
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import blobs, head, index, submodules
from phasegate.statemachine.git.commits import inside
from phasegate.statemachine.git.run import joined
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.modes import EXECUTABLE, LINK, bare, tag_of, tagged
from phasegate.statemachine.patterns import gated, is_own, record_path, under
from phasegate.statemachine.shapes import Breach, Json, Manifest, State, Undoing
from phasegate.statemachine.state import copy_in, just_abandoned


def files_to_undo(checkout: Checkout | None, state: State, named: list[str] | None) -> list[Undoing]:
    """The files at or below these paths. With none: the open breaches, or else what was just abandoned."""
    files = breached_files(state)
    if checkout and (named or not files):
        files += leftovers(checkout.tree, state)
    return [each for each in files if named is None or any(under(each["path"], path) for path in named)]


def breached_files(state: State) -> list[Undoing]:
    kept = {path: copy["kept"] for path, copy in state["copies"].items()}
    return [of_breach(each, kept.get(path)) for path, each in state["breaches"].items()]


def of_breach(breach: Breach, kept: str | None) -> Undoing:
    return {"path": breach["path"], "before": breach["before"], "after": breach["after"], "kept": kept}


def leftovers(tree: Tree, state: State) -> list[Undoing]:
    """The abandoned session's files that are as it left them. They go back to what is committed."""
    if not (left := state["leftovers"]):
        return []
    now, old = tree.digests(left["files"]), tree.files_at(tree.head, left["files"])
    return [
        {"path": path, "before": old.get(path), "after": blob, "kept": blob and copy_in(left["kept"], path)}
        for path, blob in left["files"].items()
        if blob == now[path] != old.get(path) and path not in state["breaches"]
    ]


def obstacles(checkout: Checkout, state: State, files: list[Undoing]) -> dict[str, str]:
    """Why some of these cannot be put back. New files are deleted first, so they are in nobody's way."""
    earlier = [blob for each in files if (blob := each["before"])]
    checkout.blobs.keep_from_git([blob for blob in earlier if not checkout.blobs.has(blob)])
    going = {each["path"] for each in files if not each["before"]}
    return {each["path"]: why for each in files if (why := _obstacle(checkout, state, each, going))}


def _obstacle(checkout: Checkout, state: State, file: Undoing, going: set[str]) -> str | None:
    """On a server, an agent can write a breach by hand, so neither of its paths is taken on trust."""
    tree, path, parts = checkout.tree, file["path"], file["path"].split("/")
    if {"", ".", "..", ".git"} & set(path.lower().split("/")) or is_own(state["workflow"], path):
        return "foreign"
    for folder in ("/".join(parts[:at]) for at in range(1, len(parts))):
        is_in_the_way = os.path.islink(tree.path(folder)) or os.path.isfile(tree.path(folder))
        if is_in_the_way and (folder not in going or file["after"]):
            return "no_folder"
    is_link = os.path.islink(tree.path(path))
    inside = _files_in(tree.path(path)) if not is_link and os.path.isdir(tree.path(path)) else ()
    if any(disk.way_to(each, tree.root) not in going for each in inside):
        return "folder"
    place_of_a_copy = rf"{re.escape(blobs.KEPT)}/[\w-]+/{re.escape(path)}\.kept"
    if file["after"] and not re.fullmatch(place_of_a_copy, file["kept"] or ""):
        return "no_copy"
    # With no mode in its id, only a commit can tell whether it was a link.
    is_of_unknown_kind = is_link and not tree.modes and path not in tree.at(tree.head)
    if file["before"] and (is_of_unknown_kind or not checkout.blobs.has(file["before"])):
        return "no_earlier"
    return None


def _files_in(folder: str) -> Iterator[str]:
    for at, folders, files in os.walk(folder):
        paths = (os.path.join(at, name) for name in (*folders, *files))
        yield from (path for path in paths if os.path.islink(path) or not os.path.isdir(path))


# Putting them back.


def put_back(home: Home, state: State, files: list[Undoing]) -> dict[str, str]:
    """Returns why some were not. It can safely be repeated, as it touches only a file that is as it was shown."""
    with Mutex(os.path.join(home.folder, "undoing")):
        checkout = Checkout(home, lambda: state)
        tree, failed = checkout.tree, obstacles(checkout, state, files)
        now = tree.digests(each["path"] for each in files if each["path"] not in failed)
        due = [each for each in files if each["path"] in now and now[each["path"]] != each["before"]]
        failed |= {each["path"]: "changed" for each in due if now[each["path"]] != each["after"]}
        due = [each for each in due if each["path"] not in failed]
        committed = Tree(tree.root, True).files_at(tree.head, now)  # with their modes
        converted = _converted(tree, list(now))
        for file in sorted(due, key=lambda each: bool(each["before"])):  # deletions first
            path = file["path"]
            try:
                if why := _put_one_back(checkout, state, file, committed.get(path), path in converted):
                    failed[path] = why
            except (Error, OSError) as error:
                failed[path] = str(error)
        with suppress(Error):  # as when another git holds the index. `still_in_git` tells of it
            _unstage(tree, {each["path"]: each["after"] for each in files if each["path"] not in failed})
    return failed


def still_in_git(tree: Tree, files: list[Undoing]) -> list[str]:
    """Of files that were put back, those whose change is committed, or of which another version is staged."""
    paths = [each["path"] for each in files if not submodules.holding(tree, each["path"])]
    staged, committed = _staged(tree, paths), tree.files_at(tree.head, paths)
    return [
        path
        for each in files
        if (path := each["path"]) in staged
        and staged[path] != each["before"]
        and (staged[path] != committed.get(path) or staged[path] == each["after"])
    ]


def _put_one_back(
    checkout: Checkout, state: State, file: Undoing, committed: str | None, is_converted: bool
) -> str | None:
    """Returns why it was not."""
    tree, path, before = checkout.tree, file["path"], file["before"]
    if why := obstacles(checkout, state, [file]).get(path):  # what was in its way may have stayed
        return why
    place, tag = tree.path(path), tag_of(before if tree.modes else committed)
    earlier = checkout.blobs.whole(before) if before else b""
    if earlier is None:
        return "no_earlier"
    if before and is_converted and tag != LINK:
        earlier = _as_checked_out(tree, path, earlier)
    mode = os.lstat(place).st_mode if os.path.lexists(place) else 0
    if why := _make_way(checkout, file, mode):
        return why
    if before:
        keeps_its_bit = not (tree.modes or committed) and mode & stat.S_IXUSR and stat.S_ISREG(mode)
        _replace(place, earlier, EXECUTABLE if keeps_its_bit else tag, mode)
    else:
        os.remove(place)
    return None


def _make_way(checkout: Checkout, file: Undoing, mode: int) -> str | None:
    """See that nothing is lost: copy what is in the file's place, or remove the empty folders that are."""
    tree, path = checkout.tree, file["path"]
    if after := file["after"]:
        content = tree.content(path)
        if not (blobs.is_content_of(after, content) or tree.blob_id(content, path) == bare(after)):
            return "changed"
        try:
            blobs.store_copy(checkout.home, file["kept"] or "", content, mode, durable=True)
        except OSError:
            return "no_copy"
        return None if tree.content(path) == content else "changed"
    if stat.S_ISDIR(mode):
        for folder, _, _ in os.walk(tree.path(path), topdown=False):
            os.rmdir(folder)
        return None
    return "changed" if mode else None


def _replace(place: str, content: bytes, tag: str, old_mode: int) -> None:
    """By renaming, so that nothing is written through a link of either kind."""
    os.makedirs(os.path.dirname(place), exist_ok=True)
    scratch = os.path.join(os.path.dirname(place), f".{os.urandom(4).hex()}{disk.SCRATCH_SUFFIX}")
    try:
        if tag == LINK:
            os.symlink(os.fsdecode(content), scratch)
        else:
            with open(scratch, "xb") as file:
                mode = (old_mode if stat.S_ISREG(old_mode) else os.stat(scratch).st_mode) & 0o666
                os.chmod(scratch, mode | (mode & 0o444) >> 2 if tag == EXECUTABLE else mode)
                file.write(content)
        disk.replace(scratch, place)
    finally:
        disk.remove(scratch)


def _converted(tree: Tree, paths: list[str]) -> set[str]:
    """Those that git may change as it checks them out. To ask of each would take too long for a hook."""
    if not tree.top or tree.git.line("config", "--get-regexp", r"^core\.(autocrlf|eol)$"):
        return set(paths)
    asked = ("check-attr", "-z", "--stdin", "eol", "filter", "ident", "working-tree-encoding")
    found = tree.git.names(*asked, feed=joined(paths))
    plain = ("unspecified", "unset", "lf")
    converted = {path for path, value in zip(found[::3], found[2::3], strict=True) if value not in plain}
    return converted | {path for path in paths if submodules.holding(tree, path)}


def _as_checked_out(tree: Tree, path: str, content: bytes) -> bytes:
    """With the line ends and the filters that git would apply."""
    if folder := submodules.holding(tree, path):
        tree, path = tree.every_submodule()[folder], path[len(folder) + 1 :]
    if not tree.top:
        return content
    with index.scratch(tree.git.moved(tree.top)) as git:
        blob = git.run("hash-object", "-w", "--no-filters", "--stdin", feed=content).decode().strip()
        return git.run("cat-file", "--filters", f"--path={disk.way_to(tree.path(path), tree.top)}", blob)


def _staged(tree: Tree, paths: list[str]) -> Manifest:
    if not tree.top:
        return {}
    entries = tree.index.entries(paths)
    found = {path: tagged(each.mode if tree.modes else "", each.blob) for path, each in entries.items()}
    return dict.fromkeys(paths) | found


def _unstage(tree: Tree, undone: Manifest) -> None:
    """Only the very version that was undone. Any other may be someone's work, of which there is no copy."""
    for folder, each in tree.submodules.items():
        _unstage(each, {path: undone[f"{folder}/{path}"] for path in inside(folder, undone)})
    staged, committed = _staged(tree, list(undone)), tree.files_at(tree.head, undone)
    if paths := [path for path, blob in staged.items() if blob == undone[path] != committed.get(path)]:
        asked = ("--literal-pathspecs", "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul")
        tree.git.run(*asked, feed=joined(paths))


# What an abandoned session leaves in the working tree, which a human may undo until the next one begins.


def keep_leftovers(checkout: Checkout, state: State, history: Iterable[Event]) -> Json | None:
    """Copy the open session's own uncommitted files, and return the event's data. `history` is its events."""
    tree, workflow = checkout.tree, state["workflow"]
    if not tree.top:
        return None  # there is no committed content to go back to
    covers = [each["covers"][0] for each in workflow["checkpoints"].values()]
    changed = tree.changes(
        tree.head, workflow, [*gated(workflow, "write"), *covers], checkout.ignores(state).pinned
    )
    submissions = filter(None, (each["submission"] for each in state["checkpoints"].values()))
    submitted = {path for each in submissions for path in each["manifest"]}
    others = _not_its_own(history) | {*state["breaches"], *state["outside"], *state["left_out"]}
    others |= state["resting"].keys() - submitted  # such as an earlier session's plan
    files = {path: blob for path, blob in changed.items() if path not in others and _is_in(tree, path)}
    folder = blobs.folder_for_copies(files)
    copied = blobs.keep_copies(
        checkout.home, tree, {path: copy_in(folder, path) for path in files if files[path]}
    )
    files = {path: blob for path, blob in files.items() if path in copied or not blob}
    return {"leftovers": files, "kept": folder} if files else None


def drop_record(tree: Tree, state: State) -> None:
    """An abandoned session's record approves nothing. One that is committed stays, as it tells of the withdrawal."""
    if (name := just_abandoned(state)) and not tree.files_at(tree.head, [path := record_path(name)]):
        _unstage(tree, _staged(tree, [path]))
        disk.remove(tree.path(path))


def _not_its_own(history: Iterable[Event]) -> set[str]:
    """The files that were uncommitted as it began, and those that changed while their gate was shut."""
    found = set()
    for event in history:
        if event["type"] == "session.begun":
            found |= {path for each in event["data"].get("baselines", {}).values() for path in each["files"]}
        elif event["type"] in ("breach.accepted", "outside.detected"):
            found.add(event["data"]["path"])
    return found


def _is_in(tree: Tree, path: str) -> bool:
    """Not in a repository of its own, whose history no copy would keep."""
    return head.git_top(os.path.dirname(tree.path(path))) == tree.top
