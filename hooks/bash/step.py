"""One program that a command line runs, and reading its arguments."""

from __future__ import annotations

from typing import NamedTuple

from phasegate.hooks.bash.words import UNKNOWN, unescaped
from phasegate.statemachine import system

NAVIGATION = ("", "cd", "pushd", "popd", "set", "export", "unset", "source", ".", "true", ":", "mkdir")
"""Steps that only prepare the ground: they print no result, and are not expected to fail."""


class Role(NamedTuple):
    """What the whole command's exit code and output say of one part of it."""

    proves: bool = False  # exit code 0 means that it ran and exited 0
    decides: bool = False  # if it ran, the exit code is its own
    seen: bool = True  # its output is not sent elsewhere, though it may be filtered
    waited: bool = True  # it is not put in the background

    @property
    def unsure(self) -> Role:
        """The role of a part of which the exit code says nothing."""
        return self.but(proves=False, decides=False)

    def but(self, proves: bool = True, decides: bool = True, seen: bool = True, waited: bool = True) -> Role:
        """The role of a part of this part: each quality holds only if it held for the whole."""
        return Role(
            self.proves and proves, self.decides and decides, self.seen and seen, self.waited and waited
        )


class Step:
    def __init__(self, argv: list[str], cwd: str | None, role: Role) -> None:
        self.argv = argv  # with wrappers such as `env` and `timeout` taken off
        self.typed: list[str] = []  # with them left on, and with each unknown word as it was spelled
        self.cwd = cwd
        self.role = role
        self.wrappers: list[str] = []
        self.env: dict[str, str] = {}  # set by the command line itself
        self.outputs: list[str] = []  # the files that it is redirected to
        self.overwrites: str | None = None  # the one of them that is replaced with its standard output
        self.stdin: str | None = None  # where known
        self.source: Step | None = None  # the stage before it in a pipeline
        self.input_file: str | None = None  # what its standard input is redirected from
        self.repeats = False  # it runs an unknown number of times
        self.negated = False  # it stands under a `!`
        self.launcher: list[str] = []  # the words of an unknown program that is only guessed to start it
        self.launches: Step | None = None  # and the other way round
        self.may_be_skipped = False  # it is in a branch, or behind a test, whose outcome is not known
        self.indirect = False  # found in a script file, whose branches cannot be followed

    @property
    def name(self) -> str:
        return system.program_name(self.argv[0]) if self.argv else ""

    @property
    def arguments(self) -> list[str]:
        return self.argv[1:]

    @property
    def input_text(self) -> str:
        """All that it is given: its arguments, and its standard input where that is known."""
        return " ".join([*self.arguments, self.stdin or ""])

    def running(self, argv: list[str]) -> Step:
        """The step for a program that this one starts."""
        step = Step(argv, self.cwd, self.role)
        step.__dict__.update(
            self.__dict__, argv=argv, wrappers=[*self.wrappers, self.name], env=dict(self.env)
        )
        return step

    def printed(self) -> str | None:
        """Its output, where the text of the command tells."""
        words, text = self.arguments, None
        if self.name == "echo":
            flags = words[0] if words and words[0] in ("-n", "-e", "-ne", "-en") else ""
            text = " ".join(words[bool(flags) :]) + ("" if "n" in flags else "\n")
            text = unescaped(text) if "e" in flags else text
        elif self.name == "printf" and words:
            form = unescaped(words[0])
            if form.count("%") == form.count("%s") <= 1:
                text = "".join(form.replace("%s", word) for word in words[1:] or [""])
        elif self.name in ("cat", "tee") and (not words or self.name == "tee"):
            text = self.stdin
        return None if text is None or UNKNOWN in text else text


def options(words: list[str], valued: str = "", in_front: bool = False) -> tuple[dict[str, str], list[str]]:
    """Options by name, and operands. `valued` lists the options that take a value, as in "-t --target".

    With `in_front`, options end at the first operand, as they do for a wrapper.
    """
    takes, found, rest = valued.split(), {}, iter(words)
    operands: list[str] = []
    for word in rest:
        if word == "--":
            operands += rest
        elif not word.startswith("-") or word == "-":
            operands += [word, *rest] if in_front else [word]
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            found[name] = next(rest, "") if name in takes and not equals else value
        else:
            for at, letter in enumerate(word[1:], 2):
                found[f"-{letter}"] = ""
                if f"-{letter}" in takes:
                    found[f"-{letter}"] = word[at:] or next(rest, "")
                    break
    return found, operands


def given(found: dict[str, str], names: str) -> str | None:
    """The value of whichever of these options was given: "" for a flag, None if none was."""
    return next((found[name] for name in names.split() if name in found), None)


def has(found: dict[str, str], names: str) -> bool:
    return given(found, names) is not None
