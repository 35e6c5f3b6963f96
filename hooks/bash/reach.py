"""All that a command line comes to: through launchers, other machines, Makefiles, package scripts and script files."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from phasegate.hooks.bash import effects, recipes, wrappers
from phasegate.hooks.bash.script import Script
from phasegate.hooks.bash.step import Step, options
from phasegate.hooks.bash.syntax import LimitError
from phasegate.hooks.bash.words import paths
from phasegate.statemachine.asks.entries import only_tries

_MOST_DEPTH, _MOST_SCRIPTS, _MOST_LOOKED = 8, 100, 12
_STARTING = ("exec", "run", "x", "dlx", "ssh")
"""After one of these, among a program's first words, comes another program."""
_LEADS_ON = r"\b(g?make|npm|pnpm|yarn|bun|run-[sp]|npm-run-all)\b|\.(ba)?sh\b|\./\w"
_HEEDS_OPTIONS = r"(?i)\$\{?[1-9@*#]|getopts|dry.?run"
_WITH_GOALS = ("make", "just", "task", "rake", "invoke", "mage", "mvn", "mvnw", "gradle", "gradlew")
"""Each of their operands is a task."""
_SSH = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w"
_INTERPRETERS = ("php", "tsx", "ts-node", "pwsh")


class Command(NamedTuple):
    """One way to spell what a step runs."""

    words: list[str]
    step: Step
    first: Step  # the step of the call's own that leads to it
    script: Script  # that `step` is of

    @property
    def path(self) -> str | None:
        """Of its program, where that is named by one."""
        is_a_file = "/" in self.words[0] or self.words[0] != "".join(self.step.argv[:1])
        return next(map(os.path.normpath, paths(self.words[0], self.step.cwd)), None) if is_a_file else None

    def text(self) -> str:
        """Each argument on a line of its own, then its input, and the files of SQL that it is given."""
        return "\n".join(
            [*self._values(), self.step.stdin or "", *(each.whole for each in self.statements())]
        )

    def inputs(self) -> list[str]:
        """The words that may name what it reads."""
        source = self.step.source
        piped = source.arguments if source and source.name == "cat" else []
        return [*self._values(), *piped, *filter(None, [self.step.input_file])]

    def statements(self) -> Iterator[Source]:
        """Its files of SQL, which are to it what a script is to a shell."""
        for word in self.inputs():
            if word.endswith((".sql", ".cql")) and (text := self.script.file_text(word, self.step.cwd)):
                yield Source(self.first, os.path.normpath(paths(word, self.step.cwd)[0]), text, text)

    def _values(self) -> list[str]:
        return [
            re.sub(r"^--?[\w-]+=|^-[ceQ](?=[A-Za-z]+\s)", "", word) if word.startswith("-") else word
            for word in self.words[1:]
        ]


class Source(NamedTuple):
    """Code that a call runs, but does not spell out."""

    first: Step
    path: str
    whole: str  # the file's text
    code: str  # the part of it that runs


class Reach:
    """`is_of_interest` says whether some code is worth following."""

    def __init__(self, script: Script, is_of_interest: Callable[[str], bool]) -> None:
        self.commands: list[Command] = []
        self.sources: list[Source] = []
        self._is_of_interest, self._followed = is_of_interest, set[tuple[str, str | None]]()
        for step in script.direct:
            self._step(script, step, step, 0)

    def _step(self, script: Script, step: Step, first: Step, depth: int) -> None:
        is_a_runner, word = step.name in wrappers.PACKAGE_RUNNERS, _file_of(step)
        own = step.argv[: step.argv.index("--")] if "--" in step.argv else step.argv
        text = script.file_text(word, step.cwd) if word else None
        is_shell = bool(text and wrappers.is_shell_script(step, text))
        is_deaf = is_shell and not re.search(_HEEDS_OPTIONS, text or "")  # it runs whatever it is told
        is_a_trial = only_tries(step.argv if is_a_runner else own) and not is_deaf
        # A package's script may pass a dry run on, and is followed to see.
        if not step.argv or (is_a_trial and not (is_a_runner and {"-h", "--help"}.isdisjoint(own))):
            return
        spellings = list(_spellings(step))
        if found := recipes.recipe_of(script, step):
            spellings += [[*runner, name] for name in found.names for runner in _runners(step)]
            self.sources.append(Source(first, found.path, found.whole, found.code))
            self._follow(found.as_shell, found.cwd, first, depth)
        elif word and text:
            self.sources.append(Source(first, os.path.normpath(paths(word, step.cwd)[0]), text, text))
            if is_shell:
                self._follow(text, step.cwd, first, depth, step.argv[step.argv.index(word) :])
        self.commands += [Command(words, step, first, script) for words in spellings if not is_a_trial]
        if not (found or effects.is_inert(step)):
            for code, cwd in _started(step):
                self._follow(code, cwd, first, depth, feeder=step)

    def _follow(
        self,
        code: str,
        cwd: str | None,
        first: Step,
        depth: int,
        arguments: list[str] | None = None,
        feeder: Step | None = None,
    ) -> None:
        """A script file, which is given `arguments`, may serve many ends. So only what it always does counts."""
        is_new = (key := (f"{id(first)} {arguments} {code}", cwd)) not in self._followed
        if not is_new or depth >= _MOST_DEPTH or len(self._followed) >= _MOST_SCRIPTS:
            return
        if not (self._is_of_interest(code) or re.search(_LEADS_ON, code)):
            return
        self._followed.add(key)
        with suppress(LimitError):
            script = Script(code, cwd or os.devnull, arguments=arguments or [])
            for step in script.direct:
                if feeder and step.stdin is None and not step.source:
                    step.stdin, step.source = feeder.stdin, feeder.source
                if not (arguments and step.may_be_skipped):
                    self._step(script, step, first, depth + 1)


def _spellings(step: Step) -> Iterator[list[str]]:
    """As it runs, from each wrapper on as it was typed, and from the script that an interpreter is given."""
    yield step.argv
    if step.name in _WITH_GOALS:
        yield from (
            [step.argv[0], goal, *step.arguments] for goal in step.arguments[1:] if goal[:1].isalnum()
        )
    yield from (
        step.typed[at:] for at, word in enumerate(step.typed) if os.path.basename(word) in step.wrappers
    )
    if (word := _file_of(step)) and word != step.argv[0]:
        yield step.argv[step.argv.index(word) :]


def _runners(step: Step) -> list[list[str]]:
    if step.name in recipes.MAKES:
        return [["make"]]
    return [[runner, "run"] for runner in wrappers.PACKAGE_RUNNERS]


def _file_of(step: Step) -> str | None:
    if step.name in _INTERPRETERS:
        return next(iter(options(step.arguments, "-d -c", in_front=True)[1]), None)
    return wrappers.script_file(step)


def _started(step: Step) -> Iterator[tuple[str, str | None]]:
    """What a launcher may start, and where. It is a guess from the words, so it takes two of them at least."""
    words = step.argv
    if step.name == "ssh":
        remote = options(step.arguments, _SSH, in_front=True)[1][1:]
        yield " ".join(remote[remote[:1] == ["--"] :]) or step.stdin or "", None
    elif step.name == "nix" and (
        at := next((at for at, w in enumerate(words) if w in ("-c", "--command")), 0)
    ):
        yield shlex.join(words[at + 1 :]), step.cwd
    elif step.name == "concurrently":
        yield from ((re.sub("^npm:", "npm run ", word), step.cwd) for word in step.arguments)
    elif step.launches or step.name in wrappers.NOT_LAUNCHERS:
        return
    elif "--" in words[1:-1]:
        yield shlex.join(words[words.index("--") + 1 :]), step.cwd
    else:
        plain = [at for at, word in enumerate(words[:_MOST_LOOKED]) if at and not word.startswith("-")]
        verb = next((at for at in plain[:3] if words[at] in _STARTING), None)
        is_a_runner = step.name in wrappers.PACKAGE_RUNNERS
        if verb and not (is_a_runner and words[verb] == "run" and step.name == "npm"):
            places = [at for at in plain if at > verb][: 1 if is_a_runner else None]
        else:  # a package's program can be named as a script is
            places = plain[:1] if is_a_runner and step.name != "npm" else []
        for at in places:
            if words[at] in wrappers.NOT_LAUNCHERS:
                return
            if is_a_runner or words[at + 1 :]:
                program = re.sub(
                    r"(?<=.)[:@][\w.^~-]+$", "", words[at]
                )  # less an image's or a package's version
                yield shlex.join([program, *words[at + 1 :]]), step.cwd
            elif " " in words[at]:
                yield words[at], step.cwd
