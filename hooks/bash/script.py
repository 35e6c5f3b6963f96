"""Following a command line as the shell would, without running it: the steps that it is made of."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tree_sitter import Node

from phasegate.hooks.bash import find, powershell, syntax, wrappers
from phasegate.hooks.bash.step import Role, Step, options
from phasegate.hooks.bash.syntax import HEREDOC, HERESTRING, LimitError, Stage, text_of
from phasegate.hooks.bash.words import UNKNOWN, Expander, Glob, folder_named, paths
from phasegate.hooks.call import Call
from phasegate.statemachine import disk, system
from phasegate.statemachine.git import head

MAX_DEPTH = 40
MAX_STEPS = 10_000
LOOPED_STEPS = 1000
"""Past this many steps, loops are followed once, with an unknown value."""
MAX_SCRIPT_FILE = 64 * 1024


class Scope:
    """What a subshell gets a copy of."""

    def __init__(self, cwd: str | None) -> None:
        self.cwd = cwd
        self.earlier: list[str | None] = []  # for `popd` and `cd -`
        self.if_cd_fails: str | None = None  # where the next line runs, after a `cd` to no folder
        self.may_have_stayed = False  # it moved after some other step, which may have failed
        self.variables: dict[str, str] = {}
        self.exported: set[str] = set()
        self.functions: dict[str, Node] = {}
        self.pipefail = False
        self.indirect = False
        self.repeats = False

    def copy(self) -> Scope:
        scope = Scope(self.cwd)
        scope.__dict__.update({k: v.copy() if hasattr(v, "copy") else v for k, v in self.__dict__.items()})
        scope.if_cd_fails = None
        return scope


class Script:
    """`steps` has them all, `direct` leaves out those in script files, and `certain` those that are guessed too."""

    def __init__(
        self, text: str, cwd: str, is_powershell: bool = False, arguments: Sequence[str] = ()
    ) -> None:
        self.text = powershell.as_bash(text) if is_powershell else text
        self.cwd = cwd
        self.is_unmarked = False  # another tool runs it, perhaps without the variables that mark an agent
        self.steps: list[Step] = []
        self.outline: list[Step | str] = []  # the direct steps, and all syntax between them but `;`
        self.role_up_to: dict[int, Role] = {}  # by place in the outline: that of the list which ends there
        self._heredocs: list[tuple[str, bool]] = []
        self._written: dict[str, str] = {}  # files whose content the command itself spells out
        self._depth = self._visits = 0
        scope = Scope(cwd)
        scope.variables = _positional([*arguments]) if arguments else {}
        self._code(self.text, scope, Role(proves=True, decides=True))
        self.ends_in = None if scope.may_have_stayed else scope.cwd
        self.direct = [step for step in self.steps if not step.indirect]
        self.certain = [step for step in self.direct if not step.launcher]
        self.faking = [step for step in self.certain if _fakes_success(step)]
        if self.faking:
            for step in self.steps:
                step.role = step.role.unsure

    def file_text(self, word: str | None, cwd: str | None) -> str | None:
        """A small text file, as it will be when the command comes to it."""
        for path in paths(word or "", cwd)[:1]:
            if (text := self._written.get(os.path.normpath(path))) is not None:
                return text
            if os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) <= MAX_SCRIPT_FILE:
                content = disk.read(path) or b""
                return None if b"\0" in content else content.decode(errors="replace")
        return None

    def _outline(self, scope: Scope, *pieces: Step | str) -> None:
        if not scope.indirect:
            self.outline += [piece for piece in pieces if piece not in ("", ";", "\n")]

    def _code(self, text: str, scope: Scope, role: Role) -> None:
        self._node(syntax.parse(text.replace(UNKNOWN, "${_unknown}"), self._heredocs), scope, role)

    def _node(self, node: Node, scope: Scope, role: Role) -> bool | None:
        """Follow a node. True or False if it is sure to succeed or to fail."""
        self._depth, self._visits = self._depth + 1, self._visits + 1
        if self._depth > MAX_DEPTH or max(self._visits, len(self.steps)) > MAX_STEPS:
            raise LimitError(
                f"The command is past the limit of {MAX_DEPTH} levels or {MAX_STEPS} steps. Split it up."
            )
        try:
            kind = node.type
            if kind in ("list", "pipeline", "negated_command", "redirected_statement", "command"):
                return self._chain(node, scope, role)
            if kind in ("program", "compound_statement", "subshell"):
                self._sequence(node.children, scope.copy() if kind == "subshell" else scope, role)
            elif kind in ("command_substitution", "process_substitution"):
                self._substitute(node, scope)
            elif kind == "variable_assignment":
                scope.variables |= self._assignment(node, scope)
                self._outline(scope, text_of(node))
            elif kind == "test_command":
                self._test(node, scope, role)
            elif kind == "function_definition":
                self._outline(scope, "function")
                scope.functions[text_of(node.named_children[0])] = node.named_children[-1]
            elif kind == "for_statement":
                self._loop(node, scope, role.unsure)
            elif kind in ("while_statement", "c_style_for_statement"):
                repeats, scope.repeats = scope.repeats, True
                self._sequence(node.children, scope, role.unsure)
                scope.repeats = repeats
            elif kind == "if_statement":
                self._branches(node, scope, role.unsure)
            elif kind == "case_statement":
                self._cases(node, scope, role.unsure)
            else:  # ERROR nodes too: what did parse is still of use
                self._sequence(node.children, scope, role.unsure)
                if kind == "declaration_command" and text_of(node).startswith(("export", "declare -x")):
                    scope.exported |= {text_of(child).partition("=")[0] for child in node.named_children}
            return None
        finally:
            self._depth -= 1

    def _sequence(self, nodes: list[Node], scope: Scope, role: Role) -> bool | None:
        last, result = max((at for at, node in enumerate(nodes) if node.is_named), default=0), None
        for at, node in enumerate(nodes):
            if node.is_named and node.child_count:
                waited = at + 1 == len(nodes) or nodes[at + 1].type != "&"
                final = at == last and waited
                inner = scope if waited else scope.copy()
                result = self._node(node, inner, role.but(final, final, waited=waited))
                self.role_up_to.setdefault(len(self.outline), role.but(final, final))
            else:
                self._outline(scope, text_of(node))
        return result

    def _test(self, node: Node, scope: Scope, role: Role) -> None:
        """`[ … ]` or `[[ … ]]`, which the parser takes for no command."""
        self._sequence(node.children, scope, role.unsure)
        step = Step(["[", UNKNOWN], scope.cwd, role)
        step.typed, step.indirect = ["[", " ".join(text_of(node).split())], scope.indirect
        self.steps.append(step)
        self._outline(scope, step)

    def _chain(self, node: Node, scope: Scope, role: Role) -> bool | None:
        """Pipelines joined by && and ||."""
        pipelines, result = syntax.pipelines(node), None
        last_or = max((at for at, (joint, _, _) in enumerate(pipelines) if joint == "||"), default=-1)
        start = len(self.steps)
        for at, (joint, negated, stages) in enumerate(pipelines):
            if result is not None and result != (joint == "&&"):
                continue
            is_last, first_step = at == len(pipelines) - 1, len(self.steps)
            self._outline(scope, joint if at else "", "!" if negated else "")
            own = role.unsure if negated else role.but(proves=at > last_or, decides=is_last)
            outcome = self._pipeline(stages, scope, own)
            if negated:
                for step in self.steps[first_step:]:
                    step.negated = not step.negated
            self.role_up_to.setdefault(len(self.outline), role.but(proves=at >= last_or, decides=is_last))
            is_sure = outcome is not None and (at == 0 or result is not None)
            result = outcome != negated if is_sure else None
        scope.cwd, scope.if_cd_fails = scope.if_cd_fails or scope.cwd, None
        if pipelines[1:] and any(step.name in ("[", "test") for step in self.steps[start : start + 1]):
            self._doubt(start + 1)
        return result

    def _doubt(self, first: int) -> None:
        for step in self.steps[first:]:
            step.may_be_skipped = True

    def _pipeline(self, stages: list[Stage], scope: Scope, role: Role) -> bool | None:
        source, outcome = None, None
        for place, stage in enumerate(stages, 1):
            is_last, count = place == len(stages), len(self.steps)
            inner = scope if len(stages) == 1 else scope.copy()
            outcome = self._stage(stage, inner, role.but(is_last or scope.pipefail, is_last), source)
            source = next((step for step in reversed(self.steps[count:]) if not step.indirect), None)
            if not is_last:  # its redirects settle what the next stage is given
                self._outline(scope, *map(text_of, stage[1]), "pipefail |" if scope.pipefail else "|")
        return outcome

    def _stage(self, stage: Stage, scope: Scope, role: Role, source: Step | None) -> bool | None:
        node, redirects = stage
        expander, step = self._expander(scope), Step([], scope.cwd, role)
        step.source, step.stdin = source, source.printed() if source else None
        step.indirect, step.repeats = scope.indirect, scope.repeats
        step.env = {name: scope.variables.get(name, UNKNOWN) for name in scope.exported}
        for child in [*(node.named_children if node.type == "command" else ()), *redirects]:
            if child.type == "variable_assignment" and not step.argv:
                step.env |= self._assignment(child, scope)
            elif child.type == "file_redirect":
                self._redirect(child, step, scope)
            elif child.type in ("subshell", "ERROR"):
                self._node(child, scope, role)
            else:
                words = expander.words(child)
                step.argv += words
                step.typed += [text_of(child).strip('"') if UNKNOWN in word else word for word in words]
        if step.overwrites and (text := step.printed()) is not None:
            self._written |= {os.path.normpath(path): text for path in paths(step.overwrites, step.cwd)}
        if node.type in ("command", "redirected_statement"):
            return self._run(step, scope)
        if step.outputs:
            self.steps.append(step)
        return self._node(node, scope, step.role)

    def _redirect(self, node: Node, step: Step, scope: Scope) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        expander, descriptor = self._expander(scope), node.child_by_field_name("descriptor")
        first, *more = [expander.words(each) for each in node.children_by_field_name("destination")] or [[]]
        target = first[0] if first else ""
        following = [word for words in more for word in words]  # the parser gives it the words that follow
        step.argv += following
        step.typed += following
        if target.startswith(HEREDOC) and target[len(HEREDOC) :] in map(str, range(len(self._heredocs))):
            step.stdin = self._heredoc(*self._heredocs[int(target[len(HEREDOC) :])], scope)
        elif target.startswith(HERESTRING):
            step.stdin = " ".join(first).removeprefix(HERESTRING) + "\n"
        elif operator == "<":
            step.input_file, step.stdin = target, self.file_text(target, step.cwd)
        elif ">" in operator and target and not (operator == ">&" and (target.isdigit() or target == "-")):
            step.outputs.append(target)
            if not descriptor or text_of(descriptor) == "1":
                step.role = step.role.but(seen=target in ("/dev/stdout", "/dev/stderr"))
                step.overwrites = None if ">>" in operator else target

    def _heredoc(self, body: str, expands: bool, scope: Scope) -> str:
        if not expands or not re.search(r"[$`\\]", body):
            return body
        for match in re.finditer(r"\\.|`([^`]{1,4096})`|\$\(((?:[^()]|\([^()]*\)){1,4096}+)\)", body):
            if code := match[1] or match[2]:
                self._code(code, scope.copy(), Role(seen=False))
        return body + UNKNOWN

    def _run(self, step: Step, scope: Scope) -> bool | None:
        if step.argv and (function := scope.functions.pop(step.argv[0], None)):  # popped, to end recursion
            self.steps.append(step.running([]))
            scope.variables |= _positional(step.argv)
            self._outline(scope, "call")
            self._node(function, scope, step.role)
            scope.functions[step.argv[0]] = function
            return None
        while inner := wrappers.unwrapped(step):
            step = _within_limit(inner)
        if (code := wrappers.script_text(step)) is not None:
            self.steps.append(step.running([]))
            self._outline(scope, "(")
            self._nested(step, code, scope)
            self._outline(scope, ")")
            return None
        self._launch(step, scope)
        self.steps.append(step)
        self._outline(scope, step)
        if step.name in ("cd", "pushd", "popd"):
            self._move(step, scope)
        if step.name == "set" and "pipefail" in step.argv:
            scope.pipefail = not any(word.startswith("+") for word in step.argv)
        elif step.name == "read":
            scope.variables |= dict.fromkeys(options(step.arguments)[1], UNKNOWN)
        elif step.name in ("find", "xargs"):
            for each in find.started(step)[:LOOPED_STEPS]:
                each.role, each.outputs, each.repeats = step.role.unsure, [], True
                self._run(each, scope.copy())
        elif not scope.indirect and (text := self.file_text(wrappers.script_file(step), step.cwd)):
            self._script_file(step, text, scope)
        return {"true": True, ":": True, "false": False}.get(step.name)

    def _launch(self, step: Step, scope: Scope) -> None:
        """What an unknown launcher seems to start comes before it in the steps, and is left out of the outline."""
        if not (inner := wrappers.launched(step)):
            return
        count, outline, roles = len(self.steps), self.outline, self.role_up_to
        self.outline, self.role_up_to = [], {}
        self._run(_within_limit(inner), scope.copy())
        self.outline, self.role_up_to = outline, roles
        for each in self.steps[count:]:
            each.launcher = each.launcher or inner.launcher
        step.launches = self.steps[-1] if len(self.steps) == count + 1 else None

    def _nested(self, step: Step, code: str, scope: Scope) -> None:
        inner, count = scope if step.name == "eval" else scope.copy(), len(self.steps)
        inner.cwd, inner.repeats = step.cwd, step.repeats
        inner.variables |= step.env | _positional(options(step.arguments, "-o", in_front=True)[1][1:])
        inner.exported |= set(step.env)
        passes_exit_on = step.name in (*wrappers.SHELLS, "eval")
        self._code(code, inner, step.role.but(passes_exit_on, passes_exit_on))
        for each in self.steps[count:]:
            each.wrappers = [*step.wrappers, step.name, *each.wrappers]

    def _script_file(self, step: Step, text: str, scope: Scope) -> None:
        if "phasegate" in text and wrappers.is_shell_script(step, text):
            inner = scope.copy()
            inner.indirect = True
            self._code(text, inner, Role())

    def _move(self, step: Step, scope: Scope) -> None:
        target = (options(step.arguments)[1] or ["-" if step.name != "cd" else os.path.expanduser("~")])[0]
        scope.may_have_stayed |= any(each is not step for each in self.steps)
        if target == "-":
            scope.cwd = scope.earlier.pop() if scope.earlier else None
            return
        folder = folder_named(target, scope.cwd)
        if folder and not os.path.isdir(folder) and all(each.name in (step.name, "[") for each in self.steps):
            scope.if_cd_fails = scope.if_cd_fails or scope.cwd
        scope.earlier.append(scope.cwd)
        scope.cwd = folder

    def _loop(self, node: Node, scope: Scope, role: Role) -> None:
        expander = self._expander(scope)
        words = [word for each in node.children_by_field_name("value") for word in expander.words(each)]
        values = [value for word in words for value in _globbed(word, scope.cwd)]
        repeats = scope.repeats
        for value in values or [UNKNOWN]:
            late = max(len(self.steps), self._visits) > LOOPED_STEPS
            scope.variables[text_of(node.named_children[0])] = UNKNOWN if late else value
            scope.repeats = repeats or late or UNKNOWN in value
            self._node(node.named_children[-1], scope, role)
            if late:
                break
        scope.repeats = repeats

    def _branches(self, node: Node, scope: Scope, role: Role) -> None:
        children = node.children
        then = next((at for at, child in enumerate(children) if child.type == "then"), 0)
        condition = self._sequence(children[:then], scope, role)
        first = len(self.steps)
        for child in children[then:]:
            if condition is None or condition != child.type.endswith("_clause"):
                self._sequence([child], scope, role)
        if condition is None:
            self._doubt(first)

    def _cases(self, node: Node, scope: Scope, role: Role) -> None:
        """Every one is followed, but only the first that fits a known word is sure to run."""
        subject = node.child_by_field_name("value")
        word = Expander(scope.variables.get, lambda _: UNKNOWN).value(subject)
        is_settled = UNKNOWN in word
        for child in node.children:
            first = len(self.steps)
            self._sequence([child], scope, role)
            choices = child.children_by_field_name("value") if child.type == "case_item" else []
            if not is_settled and any(fnmatchcase(word, text_of(each).strip("'\"")) for each in choices):
                is_settled = True
            elif choices:
                self._doubt(first)

    def _assignment(self, node: Node, scope: Scope) -> dict[str, str]:
        name, operator = node.children[:2]
        value = self._expander(scope).value(node.child_by_field_name("value"))
        return {text_of(name): UNKNOWN if operator.type == "+=" else value}

    def _expander(self, scope: Scope) -> Expander:
        def variable(name: str) -> str | None:
            return (
                scope.cwd and system.slashed(scope.cwd)
                if name == "PWD"
                else scope.variables.get(name, os.environ.get(name))
            )

        return Expander(variable, lambda node: self._substitute(node, scope))

    def _substitute(self, node: Node, scope: Scope) -> str:
        count = len(self.steps)
        self._sequence(node.children, scope.copy(), Role(seen=False))
        alone = len(self.steps) == count + 1 and node.type == "command_substitution"
        return (_output(self.steps[-1]) or UNKNOWN) if alone else UNKNOWN


def _within_limit(step: Step) -> Step:
    if len(step.wrappers) > MAX_DEPTH:
        raise LimitError(f"The command is past the limit of {MAX_DEPTH} levels. Simplify it.")
    return step


def _output(step: Step) -> str | None:
    """What `$(…)` gives for the few commands that are used to spell a path."""
    last = step.argv[-1] if step.arguments else ""
    if step.name == "pwd":
        return system.slashed(step.cwd or "")
    if step.argv == ["git", "rev-parse", "--show-toplevel"] and step.cwd:
        return system.slashed(head.git_top(step.cwd) or "")
    if step.name in ("dirname", "basename") and len(step.argv) == 2 and UNKNOWN not in last:
        return (os.path.dirname(last) or ".") if step.name == "dirname" else os.path.basename(last)
    if step.name in ("which", "command", "realpath"):
        return last
    return (step.printed() or "").rstrip("\n")


def _globbed(word: str, cwd: str | None) -> list[str]:
    if not isinstance(word, Glob):
        return [word]
    start = "" if word.startswith("/") else os.path.join(cwd or "", "")
    return [system.slashed(path.removeprefix(start)) for path in paths(word, cwd)]


def _positional(argv: list[str]) -> dict[str, str]:
    return {str(at): word for at, word in enumerate(argv)} | dict.fromkeys("@*", " ".join(argv[1:]))


def _fakes_success(step: Step) -> bool:
    """Whether a step can make the shell exit 0 whatever comes after it."""
    leaves = step.name in ("exit", "return") and not re.fullmatch(r"[1-9]\d?", "".join(step.arguments))
    return leaves or step.name in ("trap", "alias") or ("exec" in step.wrappers and not step.role.decides)


def script_of(call: Call, cwd: str) -> Script:
    """The command of a call, read as its shell would."""
    parsed = Script(call.command or "", cwd, call.is_powershell)
    parsed.is_unmarked = bool(call.tool) or call.skips_git_hooks
    return parsed
