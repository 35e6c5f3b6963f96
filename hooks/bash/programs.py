"""The table of programs that write, move or delete the files named in their arguments."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable

from phasegate.hooks import patches
from phasegate.hooks.bash import find
from phasegate.hooks.bash.step import NAVIGATION, Step, given, has, options
from phasegate.hooks.bash.words import UNKNOWN, paths
from phasegate.hooks.changes import Change, files_in, removals
from phasegate.statemachine import disk

Rule = Callable[[Step, dict[str, str], list[str]], list[Change]]


def changes(step: Step) -> list[Change]:
    """What a step would change by its redirects, and by this table."""
    valued, rule = PROGRAMS.get(step.name, ("", None))
    found, operands = options(step.arguments, valued)
    asks_for_help = has(found, "--help --version")
    return _redirected(step) + (rule(step, found, operands) if rule and not asks_for_help else [])


def _redirected(step: Step) -> list[Change]:
    found = _written(step, step.outputs)
    for change in found if step.overwrites and len(found) == 1 else ():
        if (text := step.printed()) is not None:
            change.edits = [(None, text, False)]
        elif step.name == "cat" and len(step.argv) == 2:
            change.copy_of = next(iter(paths(step.argv[1], step.cwd)), None)
    return found


def _all(step: Step, words: Iterable[str | None]) -> list[str]:
    return [path for word in words if word and word != "-" for path in paths(word, step.cwd)]


def _written(step: Step, words: Iterable[str | None]) -> list[Change]:
    return [Change(path) for path in _all(step, words) if not os.path.isdir(path)]


def _operands(part: slice = slice(None), only_if: str = "", unless: str = "") -> Rule:
    """It writes these of its operands."""

    def rule(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
        writes = (not only_if or has(found, only_if)) and not has(found, unless)
        return _written(step, operands[part] if writes else [])

    return rule


def _option(names: str) -> Rule:
    """It writes the file named by this option."""
    return lambda step, found, operands: _written(step, [given(found, names)])


def _in_place(switch: str, script_options: str) -> Rule:
    """With `switch` it edits its operands, the first of which is its script unless an option gives one."""

    def rule(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
        edits = any(re.match(switch, word) for word in step.arguments)
        operands = [word for word in operands if word]  # BSD's `-i ''`
        files = _written(step, operands[not has(found, script_options) :]) if edits else []
        return [change for change in files if os.path.lexists(change.path)]

    return rule


def _remove(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    folders_too = step.name.startswith("trash") or has(found, "-r -R --recursive")
    named = [p for p in _all(step, operands) if folders_too or os.path.islink(p) or not os.path.isdir(p)]
    return [change for path in named for change in removals(path)]


def _copy(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    name, folder = step.name, given(found, "-t --target-directory") if step.name != "rsync" else None
    if name == "install" and has(found, "-d --directory"):
        return []
    if name == "rsync" and has(found, "-n --dry-run"):
        return []
    sources, last = (operands, folder) if folder else (operands[:-1], operands[-1] if operands else "")
    if name == "ln" and not sources:
        sources, last = [last], "."
    moving = name == "mv" or "--remove-source-files" in found
    result = [change for path in _all(step, sources) for change in removals(path)] if moving else []
    for target in [] if name == "rsync" and ":" in last else paths(last, step.cwd)[-1:]:
        into = folder or os.path.isdir(target) or target.endswith("/") or len(sources) > 1
        into = into and not has(found, "-T --no-target-directory")
        for source in _all(step, sources) or ([] if into else [""]):
            contents_only = source.endswith("/.") or (name == "rsync" and source.endswith("/"))
            below = os.path.basename(source.rstrip("/")) if into and not contents_only else ""
            result += _copies(name, source, os.path.join(target, below) if below else target)
    keeps = name in ("cp", "mv") and has(found, "-n --no-clobber")
    return [change for change in result if change.deletes or not (keeps and os.path.lexists(change.path))]


def _copies(name: str, source: str, target: str) -> list[Change]:
    if name != "ln" and os.path.isdir(source):
        pairs = [(path, os.path.join(target, disk.way_to(path, source))) for path in files_in(source)]
    else:
        pairs = [(source, target)]
    return [Change(to, follows=name == "cp", copy_of=path if name != "ln" else None) for path, to in pairs]


def _compress(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    if has(found, "-c --stdout -t --test -l --list"):
        return []
    unpacks = "un" in step.name or has(found, "-d --decompress")
    made = [os.path.splitext(path)[0] for path in _all(step, operands) if unpacks]
    return _written(step, made) + ([] if has(found, "-k --keep") else _remove(step, found, operands))


def _tar(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    if step.arguments and not step.arguments[0].startswith("-"):  # the old style: `tar cf a.tar`
        found, operands = options([f"-{step.arguments[0]}", *step.arguments[1:]], PROGRAMS["tar"][0])
    packs = has(found, "-c --create -r --append -u --update")
    made = _written(step, [given(found, "-f --file")]) if packs else []
    return made + (_remove(step, {"-r": ""}, operands) if "--remove-files" in found else [])


def _find(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    return [change for path in find.deleted(step) for change in removals(path, with_contents=False)]


def _dd(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    return _written(step, [word[3:] for word in operands if word.startswith("of=")])


def _sqlite(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    sql = re.sub(r"'[^']*'", "", " ".join([*operands[1:], step.stdin or ""]))
    edits = re.search(
        r"(?i)\b(insert|update|delete|drop|alter|create|replace into|vacuum|restore|import)\b", sql
    )
    return _written(step, [word for word in operands[:2] if os.path.splitext(word)[1]][:1] if edits else [])


def _apply_patch(step: Step, found: dict[str, str], operands: list[str]) -> list[Change]:
    piped = step.source.arguments if step.source and step.source.name == "cat" else []
    files = filter(os.path.isfile, _all(step, [step.input_file, *piped]))
    texts = [*step.arguments, step.stdin or "", *(os.fsdecode(disk.read(path) or b"") for path in files)]
    text = "\n".join(texts)
    changes = [each for each in patches.changes_in(text, step.cwd or UNKNOWN) if UNKNOWN not in each.path]
    return [Change(each.path, each.deletes) for each in changes] if UNKNOWN in text else changes


_SED = _in_place(r"-[nErsuz]*i|--in-place", "-e -f --expression --file")
_AWK = ("-F -v -f -i -e", _in_place(r"(-i)?inplace", "-f -e"))
_COMPRESSORS = ("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz")

# fmt: off
PROGRAMS: dict[str, tuple[str, Rule | None]] = {
    # program    options that take a value                 what it changes
    "rm":        ("",                                      _remove),
    "unlink":    ("",                                      _remove),
    "trash":     ("",                                      _remove),
    "trash-put": ("",                                      _remove),
    "shred":     ("-n -s",                                 _operands()),
    "mv":        ("-t --target-directory -S --suffix",     _copy),
    "cp":        ("-t --target-directory -S --suffix",     _copy),
    "ln":        ("-t --target-directory -S --suffix",     _copy),
    "link":      ("",                                      _operands(slice(1, 2))),
    "install":   ("-t --target-directory -m --mode -o -g", _copy),
    "rsync":     ("-e --exclude --include --filter",       _copy),
    "tee":       ("",                                      _operands()),
    "sponge":    ("",                                      _operands()),
    "touch":     ("-d --date -r --reference -t",           _operands(unless="-c --no-create")),
    "truncate":  ("-s --size -r --reference",              _operands()),
    "fallocate": ("-l -o",                                 _operands()),
    "dos2unix":  ("",                                      _operands(unless="-i --info -n")),
    "unix2dos":  ("",                                      _operands(unless="-i --info -n")),
    "ed":        ("-p",                                    _operands()),
    "ex":        ("-c -S -u --cmd",                        _operands(unless="-R")),
    "vi":        ("-c -S -u --cmd",                        _operands(unless="-R")),
    "vim":       ("-c -S -u --cmd",                        _operands(unless="-R")),
    "patch":     ("-p -i -o -d -F -r --input",             _operands(slice(1), unless="--dry-run -o -d")),
    "zip":       ("-x -i",                                 _operands(slice(1))),
    "uniq":      ("-f -s -w",                              _operands(slice(1, 2))),
    "xxd":       ("-c -g -l -s -o",                        _operands(slice(1, 2))),
    "yq":        ("",                                      _operands(slice(-1, None), only_if="-i --inplace")),
    "sed":       ("-e -f -l --expression --file",          _SED),
    "gsed":      ("-e -f -l --expression --file",          _SED),
    "perl":      ("-e -E -I -M",                           _in_place(r"-[0-9alnpsw]*i", "-e -E")),
    "ruby":      ("-e -I -r",                              _in_place(r"-[alnpw]*i", "-e")),
    "awk":       _AWK,
    "gawk":      _AWK,
    "sort":      ("-o --output -k -t -T -S",               _option("-o --output")),
    "shuf":      ("-o --output -n -i",                     _option("-o --output")),
    "iconv":     ("-o --output -f -t",                     _option("-o --output")),
    "curl":      ("-o --output -H -d -X -u -A -F -w -e",   _option("-o --output")),
    "wget":      ("-O --output-document -o -P",            _option("-O --output-document")),
    "tar":       ("-f --file -C --directory -T -X",        _tar),
    "dd":        ("",                                      _dd),
    "sqlite3":   ("",                                      _sqlite),
    "find":      ("",                                      _find),
    **dict.fromkeys(("apply_patch", "applypatch"), ("", _apply_patch)),
    **dict.fromkeys(_COMPRESSORS, ("-S", _compress)),
}
# fmt: on

READ_ONLY = """
    ls cat head tail grep egrep fgrep rg wc echo printf pwd test [ diff cmp stat file which type cut tr less
    more date sleep false tree du nl jq man command exit basename dirname realpath readlink
""".split()
"""Programs that change no file and start no other."""
FILE_TOOLS = (*NAVIGATION, *READ_ONLY, *PROGRAMS, "git")


def chmod_changes(step: Step) -> list[Change]:
    """The files whose executable bit a `chmod` would flip. Only a project with `file_modes` asks."""
    if step.name != "chmod" or {"--help", "--version"} & set(step.arguments):
        return []
    flags = [word for word in step.arguments if re.fullmatch(r"-[Rcfv]+|--.*", word)]
    words = [word for word in step.arguments if word not in flags]  # `-x` is a mode
    by_reference = any(flag.startswith("--ref") for flag in flags)
    mode, *names = [UNKNOWN, *words] if by_reference or not words else words
    named = [path for word in names for path in paths(word, step.cwd)]
    if any(re.match(r"-\w*R|--rec", flag) for flag in flags):
        named += [each for path in named for each in files_in(path) if not os.path.islink(each)]
    found = []
    for path in filter(os.path.isfile, named):
        was = os.stat(path).st_mode
        if (executable := _executable(mode, was)) != bool(was & stat.S_IXUSR):
            found.append(Change(path, copy_of=path))
            found[-1].executable = executable
    return found


def _executable(mode: str, was: int) -> bool | None:
    """Whether the owner may run the file afterwards, which is all that git keeps. None if that is not known."""
    if re.fullmatch("[0-7]+", mode):
        return bool(int(mode, 8) & stat.S_IXUSR)
    executable = bool(was & stat.S_IXUSR)
    for clause in mode.split(","):
        if not (parts := re.fullmatch("([ugoa]*)((?:[-+=][rwxXst]*)+)", clause)):
            return None
        is_owners = not parts[1] or set(parts[1]) & set("ua")
        for sign, rights in re.findall(r"([-+=])(\w*)", parts[2]) if is_owners else ():
            is_named = "x" in rights or ("X" in rights and (executable or bool(was & 0o011)))
            executable = {"+": executable or is_named, "-": executable and not is_named, "=": is_named}[sign]
    return executable
