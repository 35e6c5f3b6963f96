"""The command to suggest for a new run: one that gives a sure result at the project's root.

It is made from a recorded run. That line may have edited files, hidden an exit code or lost its secrets, so only
its test run is kept.
"""

from __future__ import annotations

import posixpath
import re

from phasegate.statemachine.evidence.rules import READERS
from phasegate.statemachine.shapes import EvidenceSpec, Run
from phasegate.statemachine.text import quoted

Words = list[str]

CONVERTER = r"junit-report|[2-]junit$|tap-xunit"
"""The names of programs that make a JUnit report out of a runner's output."""
_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$\([^()]*\)|[<>]&|&>|[^\s'"\\|&;()])++"""
_REDIRECTION = rf"(?:^| )[\d&]?(?:>>?|<)&? ?{_WORD}"
_LITERAL = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\!]*")++"""
"""A word that every shell reads alike."""
_BUILT_IN = r"(?:\w+\+?=|(?:cd|time|source|\.|exec|eval|command|set|export|exit|type|hash|:)(?: |$))"
_LEADING = r"\w+=.*|!|\{|if|then|else|do|env|time|nice|nohup|exec|command|timeout|-.*|[A-Z_]+|[\d.]+[smh]?"
"""The words in front of a program that change nothing."""
_LAUNCHER = (
    r"(?:(?:\S*/)?(?:\w+ (?:run|exec|x|develop|shell)|uvx) (?:\S+ )*?)?"
    r"(?:\S*python[\d.]* (?:\S+ )*?-m )?(?:\S*/)?(?:%s)(?= |$)"
)
_PROGRAMS = {"pytest": r"py\.?test(?:-3)?", "clingo": "(?:py)?clingo"}
_TOOLS = (
    r"cd|pushd|popd|set|export|unset|source|\.|true|false|:|exit|trap|mkdir|rm|cp|mv|ln|touch|chmod|patch|git|ls"
    r"|cat|echo|printf|test|\[\[?|head|tail|[ef]?grep|rg|sed|perl|awk|cut|tr|sort|uniq|wc|less|tee|sleep|yes"
    r"|for|while|done|fi|[()}]"
)
"""The commands that run no test."""
_MAY_VANISH = r"-k.*|--lf|--last-failed|--sw|--stepwise|\.\..*|.*(?:\.py\b|::).*"
"""Of pytest's arguments, those that select nothing once a test is renamed or mended, or elsewhere."""


def under_run(command: str) -> str:
    """The command under `phasegate run`, quoted if part of it would otherwise go to the caller's shell."""
    is_plain = re.fullmatch(rf"{_LITERAL}(?: +{_LITERAL})*", command) and command.isprintable()
    return f"phasegate run -- {command if is_plain and not re.match(_BUILT_IN, command) else quoted(command)}"


def command_for(spec: EvidenceSpec, run: Run | None) -> str:
    """For evidence with no pinned command. Words in capitals stand for what no run has told yet."""
    reader = spec.get("reader", "")
    found = None
    if run and run["command"]:
        pipelines = _pipelines(run["command"])
        if reader in _PROGRAMS:
            found = _by_program(reader, pipelines, run)
        elif "path" in spec:
            found = _by_report(spec, pipelines, run)
    command = found or READERS[reader]
    has_cd = re.search(r"(?:^|&& )cd ", command)
    return in_folder(spec["dir"], command) if "dir" in spec and not has_cd else command


def in_folder(folder: str, command: str) -> str:
    """The command as it is typed at the root."""
    whole = in_subshell(command) if re.search(r";|\|\||\n", command) else command
    return f"cd {quoted(f'./{folder}' if folder.startswith('-') else folder)} && {whole}"


def in_subshell(command: str) -> str:
    return f"({command}\n)" if re.search(r"#|<<", command) else f"({command})"


def likely_tests(commands: dict[int, str], report: str) -> list[int]:
    """Which of these commands look most like the one that wrote a report."""
    found = list(commands)
    for clue in (re.escape(posixpath.basename(report)), "junit", "test|jest|mocha|spec|verify"):
        found = [at for at in found if re.search(clue, commands[at], re.I)] or found
    return found


def _pipelines(command: str) -> list[list[Words]]:
    """Each pipeline's stages, less variables and the words in front that change nothing."""
    pipelines: list[list[Words]] = [[[]]]
    command = re.sub(rf"\b(env|uv run) (?:-C|--chdir|--directory)[ =]({_WORD})", r"cd \2 && \1", command)
    for token in re.findall(rf"{_WORD}|\|\||\|&?|[&;()\n]", command.replace("\\\n", ""), re.S):
        stage = pipelines[-1][-1]
        if token in ("|", "|&"):
            pipelines[-1].append([])
        elif token in ("(", ")"):
            pipelines += [[[token]], [[]]]
        elif token in ("||", *"&;\n"):
            pipelines.append([[]])
        elif stage[1:] and re.fullmatch(r"(?:ba|z)?sh -\w*c", " ".join(stage)):
            stage.clear()
            pipelines += _pipelines(token[1:-1] if token[0] in "'\"" else token)
        elif stage or not re.fullmatch(_LEADING, token, re.S):
            stage.append(token)
    return [stages for pipeline in pipelines if (stages := list(filter(None, pipeline)))]


def _set_up(before: list[list[Words]]) -> tuple[str | None, Words]:
    """The folder that these pipelines end in, if that can be told, and those of them that prepare a run."""
    folder: str | None = "."
    kept, outer = [], []
    for words, *_ in before:
        is_literal = len(words) == 2 and re.fullmatch(_LITERAL, words[1]) and words[1] != "-"
        path = posixpath.join(folder, _bare(words[1])) if folder and is_literal else None
        if words[0] in ("(", "pushd"):
            outer.append(folder)
        if words[0] in (")", "popd"):
            folder = outer.pop() if outer else folder
        elif words[0] in ("cd", "pushd"):
            folder = path and posixpath.normpath(path)
        elif words[0] in ("source", ".") and path:
            kept.append(f"source {quoted(posixpath.normpath(path) if path.count('/') > 1 else path)}")
    return folder, kept


def _by_program(reader: str, pipelines: list[list[Words]], run: Run) -> str | None:
    """pytest or clingo: as it was called if that is sure to do, or else on the paths that it took in."""
    calls = [
        (at, match[0], words[len(match[0].split(" ")) :])
        for at, pipeline in enumerate(pipelines)
        for words in pipeline
        if (match := re.match(_LAUNCHER % _PROGRAMS[reader], " ".join(words)))
    ]
    is_conclusive = run["verdict"] != "inconclusive"
    at, launcher, words = calls[-1] if calls else (0, reader, [])
    if "***" in launcher or "$" in launcher or not (is_conclusive or run["counts"] or reader == "clingo"):
        at, launcher = 0, reader  # it may not even have started
    folder, steps = _set_up(pipelines[:at])
    if not folder or folder.startswith(("/", "..")):
        folder = _below_root(folder or "", words, run)
    words = re.findall(_WORD, re.sub(_REDIRECTION, "", " ".join(words)))
    is_sure = is_conclusive and len(calls) == len(run["scope"]) == 1 and "***" not in " ".join(words)
    is_sure = is_sure and all(re.fullmatch(_LITERAL, word) for word in words)
    arguments = (_for_clingo if reader == "clingo" else _for_pytest)(words, is_sure, folder, run)
    return None if arguments is None else _joined(folder, steps, " ".join([launcher, *arguments]))


def _for_clingo(words: Words, is_sure: bool, folder: str, run: Run) -> Words | None:
    """Only the files of the first call are taken, as clingo would solve them all as one."""
    paths = [_seen_from(folder, path) for part in run["scope"][:1] for path in part["paths"]]
    if not paths:
        return None
    named = {path for path in map(_as_path, words) if path.endswith(".lp")}
    return words if is_sure and named == set(paths) else list(map(quoted, paths))


def _for_pytest(words: Words, is_sure: bool, folder: str, run: Run) -> Words:
    """Arguments that may not select the same tests again give way to the folders of those tests."""
    paths = [path for part in run["scope"] for path in part["paths"]]
    are_named = {_seen_from(folder, path) for path in paths} <= {".", *map(_as_path, words)}
    if is_sure and are_named and not any(re.fullmatch(_MAY_VANISH, word) for word in words):
        return words
    folders = set() if run["verdict"] == "inconclusive" else set(map(_folder_of, paths))
    wider = sorted(_seen_from(folder, each) for each in ([""] if "" in folders else folders))
    verbosity = [word for word in words if re.fullmatch("-[qv]+", word)]
    return verbosity if wider == ["."] else [*verbosity, *map(quoted, wider)]


def _below_root(folder: str, words: Words, run: Run) -> str:
    """Where a folder that was named from outside lies in the project, going by the paths that the run took in."""
    names = next((path for part in run["scope"] for path in part["paths"]), "").split("/")
    above = ("/".join(names[:at]) for at in range(len(names), 0, -1))
    is_from_root = any(_as_path(word).split("/")[0] == names[0] for word in words)
    return next((each for each in above if folder.endswith(f"/{each}") and not is_from_root), ".")


def _by_report(spec: EvidenceSpec, pipelines: list[list[Words]], run: Run) -> str | None:
    """The part of the line that wrote a JUnit report, if only one can have."""
    report = re.escape(posixpath.basename(spec.get("path", "")))
    texts = {at: _text(stages) for at, stages in enumerate(pipelines) if not all(map(_is_tool, stages))}
    found = likely_tests(texts, spec.get("path", ""))
    if len({_text(pipelines[at]) for at in found}) != 1 or run["why"] == "no test passed":
        return None
    at = found[-1]
    stages = [
        w for w in pipelines[at] if not _is_tool(w) or (w[0] == "tee" and re.search(report, " ".join(w)))
    ]
    text, (folder, steps) = _text(stages), _set_up(pipelines[:at])
    if re.search(CONVERTER, stages[0][0]):  # a converter, which was given a file
        feeds = [
            each for each in pipelines[:at] if not _is_tool(each[0]) and re.search(r">|\btee ", _text(each))
        ]
        if not feeds:
            return None
        text = f"{_text(feeds[-1])}; {_text(pipelines[at])}"
    elif stages[1:]:
        steps.append("set -o pipefail")
    text = re.sub(r"(?: -[\w-]+)? \*\*\*| \S*\*\*\*\S*| 2>&1$", "", text)
    if folder is None or re.search(r"…|\$|<<", text):
        return None
    return _joined(folder, steps, text)


def _joined(folder: str, steps: Words, command: str) -> str:
    return " && ".join([*steps, *([] if folder == "." else [f"cd {quoted(folder)}"]), command])


def _folder_of(path: str) -> str:
    """A scope's path, up to the first part that is a test file or a digest."""
    return re.sub(r"(?:^|/)(?:[^/]*\.py|[0-9a-f]{12})(?:/.*)?$", "", path)


def _seen_from(folder: str, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def _as_path(word: str) -> str:
    return posixpath.normpath(_bare(word))


def _is_tool(words: Words) -> bool:
    return bool(re.fullmatch(_TOOLS, words[0]))


def _text(stages: list[Words]) -> str:
    return " | ".join(map(" ".join, stages))


def _bare(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)\"""", r"\1\2", word)
