"""The steps that push, and the references that a plain `git push` would update. For any other, only git can say."""

from __future__ import annotations

import re

from phasegate.hooks.bash import wrappers
from phasegate.hooks.bash.effects import is_inert
from phasegate.hooks.bash.git import git_command, settings_of
from phasegate.hooks.bash.recipes import code_of
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step
from phasegate.hooks.bash.words import UNKNOWN
from phasegate.statemachine.approvals.changes import UnforeseeableError, Update
from phasegate.statemachine.approvals.messages import ALONE, PLAIN
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.text import one_line

_HOOKLESS = r"git (send-pack|http-push)|git (svn dcommit|p4 submit)|jj .*\bgit push|sl (push|pr submit)"
_MANY = ("all", "branches", "mirror", "tags", "follow-tags", "prune", "recurse-submodules")
_STEERING = r"push\.(followtags|recursesubmodules)|submodule\.recurse|remote\..*\.(push|mirror)"
_HARMLESS = r"(?i)(user|http|credential|color|core\.(ssh|hookspath|askpass))"
_OFF = ("no", "false", "off", "0", "check")
_MOVING = ("branch", "tag", "fetch", "remote", "config")
"""These change no file, but may change what a push sends."""


def is_push(step: Step) -> bool:
    verb, words, _ = git_command(step)
    if verb == "push":
        try:
            return not _push_options(step, words)[0].keys() & {"dry-run", "help"}
        except UnforeseeableError:
            return True
    return (verb == "subtree" and "push" in words) or bool(hookless_push(step))


def hidden_push(script: Script, step: Step) -> str | None:
    """What in this step may start a push that only git's own hook would see."""
    verb, words, _ = git_command(step)
    if verb in ("submodule", "rebase", "bisect", "for-each-repo") or UNKNOWN in verb:
        may_push = re.search(r"\bpush\b", script.text if UNKNOWN in verb else " ".join(words))
        return "another git command may start it" if may_push else None
    if verb or is_inert(step):
        return None
    is_interpreter = wrappers.is_python(step) or step.name in ("node", "perl", "ruby")
    code = code_of(script, step) or (step.input_text if is_interpreter else "")
    if re.search(r"\bgit\b[^\n;|&]{1,200}\bpush\b", code):
        return f"{wrappers.script_file(step) or step.name} may start it"
    return None


def hookless_push(step: Step) -> str | None:
    """The command, if it is one that sends commits without asking git's hooks."""
    verb, words, _ = git_command(step)
    line = " ".join(["git", verb, *words] if verb else [step.name, *step.arguments])
    found = re.match(_HOOKLESS, line) if not {"--dry-run", "--help", "-h"} & set(step.arguments) else None
    return found and (found[0] if step.name != "jj" else "jj git push")


def updates(tree: Tree, steps: list[Step], at: int, is_checked_again: bool) -> list[Update]:
    """Those of `steps[at]`. Raises unless it is a plain push that stands alone."""
    step = steps[at]
    verb, words, folder = git_command(step)
    if verb != "push":
        name = hookless_push(step) or f"git {verb}"
        raise UnforeseeableError(f"`{name}` does not say what it sends", PLAIN)
    _check_alone(steps, at)
    found, operands = _push_options(step, words)
    if not folder or UNKNOWN in "".join([*operands, found.get("repo", "")]):
        raise UnforeseeableError("its folder, its remote or its branches are known only as it runs", PLAIN)
    if many := next((name for name in _MANY if found.get(name, "no") not in _OFF), None):
        raise UnforeseeableError(f"--{many} leaves it to git what is sent", PLAIN)
    settings = _settings(tree, step)
    current = tree.git.line("symbolic-ref", "-q", "HEAD") or "HEAD"
    branch = current.removeprefix("refs/heads/")
    usual = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    remote = next(filter(None, [*operands[:1], found.get("repo"), *map(settings.get, usual), "origin"]))
    if settings.get("push.default") == "matching" and not operands[1:]:
        raise UnforeseeableError("push.default is `matching`", PLAIN)
    specs = [f":{name}" for name in operands[1:]] if "delete" in found else operands[1:] or ["HEAD"]
    sent = []
    for spec in specs:
        is_forced = "force" in found or spec.startswith("+")
        update = _update(tree, remote, spec, settings, is_blind=is_forced and not is_checked_again)
        may_take_away = is_forced or "force-with-lease" in found or spec[:1] in ("", ":")
        # Without force, git refuses to take anything away.
        sent.append(update if may_take_away or _is_forward(tree, update) else update._replace(old=None))
    return sent


def _check_alone(steps: list[Step], at: int) -> None:
    """In a loop, the steps after a push come before it too."""
    looped = [step for step in steps[at + 1 :] if step.repeats and steps[at].repeats]
    for step in steps[:at] + looped:
        verb = git_command(step).verb
        if not is_inert(step) or verb in _MOVING or not step.role.waited:
            name = " ".join(filter(None, [step.name, verb])).replace(UNKNOWN, "…") or "a redirect"
            raise UnforeseeableError(f"`{name}` comes before it, and may change what is sent", ALONE)


def _update(tree: Tree, remote: str, spec: str, settings: dict[str, str], is_blind: bool) -> Update:
    """`is_blind`: it is forced over whatever the remote has, and nobody will look."""
    source, colon, target = spec.removeprefix("+").partition(":")
    if re.search(r"[*^]|^tag$", spec) or not (source or target):
        raise UnforeseeableError(f"`{one_line(spec)}` leaves it to git what is sent", PLAIN)
    commit, named = None, ""
    if source:
        if (commit := tree.git.resolve(source)) is None:
            cure = "Make it first, or correct the name."
            raise UnforeseeableError(f"there is no {one_line(source)} here", cure)
        named = tree.git.line("rev-parse", "--symbolic-full-name", "--end-of-options", source) or ""
        named = named.removeprefix("--end-of-options").strip()
    if not colon and settings.get("push.default") in ("upstream", "tracking"):
        target = settings.get(f"branch.{named.removeprefix('refs/heads/')}.merge", "")
    ref = target or named or source
    if ref.startswith(("heads/", "tags/")):
        ref = f"refs/{ref}"
    elif not ref.startswith("refs/"):
        ref = f"refs/tags/{ref}" if named.startswith("refs/tags/") else f"refs/heads/{ref}"
    branch = ref.removeprefix("refs/heads/")
    is_trunk = ref != branch and tree.is_trunk(branch)
    # A remote that was never fetched is taken to have the usual one's trunks.
    remotes = [remote, tree.remote] if is_trunk else [remote]
    known = (tree.git.resolve(f"refs/remotes/{each}/{branch}") for each in remotes)
    update = Update(remote, ref, next(filter(None, known), None), commit)
    if is_trunk and is_blind and _is_forward(tree, update):
        raise UnforeseeableError(
            f"the remote's {one_line(branch)} may have commits that it would take away",
            "Push with --force-with-lease, or with no force.",
        )
    return update


def _is_forward(tree: Tree, update: Update) -> bool:
    old, new = update.old, update.new
    return bool(old and new and tree.git.line("merge-base", old, new) == old)


def _settings(tree: Tree, step: Step) -> dict[str, str]:
    """git's own. Raises if they, or the step's, may send more than its words say."""
    words, env = settings_of(step)
    if env or not all(re.match(_HARMLESS, each) for each in words):
        raise UnforeseeableError("it has settings of its own", PLAIN)
    pairs = (entry.partition("\n") for entry in tree.git.names("config", "-z", "--list"))
    found = {key: value for key, _, value in pairs}
    for key, value in found.items():
        is_idle = value.lower() in _OFF or ("submodule" in key and not tree.submodules)
        is_overridden = key == "push.followtags" and "--no-follow-tags" in step.arguments
        if re.fullmatch(_STEERING, key) and not is_idle and not is_overridden:
            raise UnforeseeableError(
                f"git's setting {one_line(key)} decides what is sent",
                "Ask the human to push, or to run `phasegate doctor`.",
            )
    return found


# Reading the words of `git push`.

_VALUED = ("repo", "receive-pack", "exec", "push-option", "recurse-submodules")
_FLAGS = """
    all branches mirror delete tags dry-run porcelain force force-with-lease force-if-includes thin
    set-upstream progress prune verify follow-tags signed atomic quiet verbose ipv4 ipv6 help
""".split()
_SPELLINGS = [f"{no}{name}" for name in (*_VALUED, *_FLAGS) for no in ("", "no-")]
_SHORT = {"d": "delete", "n": "dry-run", "f": "force", "h": "help", "o": "push-option"}
_THIS_BRANCH = ("branch --show-current", "rev-parse --abbrev-ref HEAD", "symbolic-ref --short HEAD")


def _push_options(step: Step, words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The options in force, by their full names, and the operands. git takes any clear abbreviation."""
    found: dict[str, str] = {}
    operands, rest = list[str](), iter(_with_head(step, words))
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            name = _in_full(name)
            found.pop(name.removeprefix("no-"), None)
            found[name] = next(rest, "") if name in _VALUED and not equals else value
        elif word.startswith("-"):
            letters, option, value = word[1:].partition("o")
            found |= {_SHORT[letter]: "" for letter in letters if letter in _SHORT}
            if option and not value:
                next(rest, "")
            if UNKNOWN in letters:
                operands.append(word)
        else:
            operands.append(word)
    return found, operands


def _in_full(name: str) -> str:
    fitting = [name] if name in _SPELLINGS else [each for each in _SPELLINGS if each.startswith(name)]
    if len(fitting) != 1:
        shown = one_line(name.replace(UNKNOWN, "…"))
        raise UnforeseeableError(f"the option --{shown} is not known", "Spell it out, or leave it out.")
    return fitting[0]


def _with_head(step: Step, words: list[str]) -> list[str]:
    """The words, with `HEAD` for each that asks git for the branch that is checked out."""
    asked = [f"$(git {each})" for each in _THIS_BRANCH] + [f"`git {each}`" for each in _THIS_BRANCH]
    typed = step.typed[-len(words) :] if len(step.typed) >= len(words) else words
    return [
        "HEAD" if UNKNOWN in word and as_typed in asked else word
        for word, as_typed in zip(words, typed, strict=False)
    ]
