"""A rough reading of PowerShell: its words, as the bash that would do about the same.

There is no grammar here. What this misses is left to breach detection and to git's own hooks.
"""

from __future__ import annotations

import posixpath
import re
import shlex

_TOKEN = (
    r"""(?s)<#.*?#>|#[^\n]*|@'.*?\n'@|@".*?\n"@|[\d*]?>(?:>|&\d)?|[;|&\n(){}]"""
    r"""|(?:'[^']*'|"(?:[^"`]|`.)*"|`.|\$\{[^}]*\}|[^\s;|&(){}>,'"`])+"""
)
_UNKNOWN = '"$_unknown"'
_SWITCH = (
    r"-(r|re[a-z]*|fo[a-z]*|rf|whatif|confirm|nonewline|noclobber|append|passthru|verbose|wait|container)"
)
_READING = r"(get|test|select|measure|where|sort|format|compare|resolve|join|split|write|convert\w+)-.*|g[ci]+|dir|ls"
_ENTERING = "(set|push)-location|cd|chdir|sl|pushd"
_REMOVING = "remove-item|rm|ri|del|erase|rd|rmdir"
_MOVING = "(move|rename)-item|mv|mi|move|ren|rni"
_COPYING = "copy-item|cp|cpi|copy"
_WRITING = r"(set|add|clear)-content|out-file|new-item|tee(-object)?|export-(csv|clixml)|sc|ac|clc|ni"
_METHOD = r"\[(system\.)?io\.(file|directory)\]::(write|append|create|delete|move|replace)\w*"
_KEYWORD = r"(if|else|for|while|until|do|done|case|function|select|in)\b"
_EVALUATING = r"(?i)\b(iex|invoke-expression|start-process|saps|pwsh|powershell|cmd)\b|\]::start|\$\("
_UNSETTING = (
    r"(?i)\b(?:(?:remove|clear)-item|ri|rm|del)\b[^;|\n$]*\benv:[\\/]?(\w+)"
    r"""|(?:\$\{?env:|SetEnvironmentVariable\(\s*['"])(\w+)['"}]?\s*[=,]\s*(?:\$null|''|"")"""
)


def is_plain(text: str) -> bool:
    """Whether it is a program and its arguments, which every shell reads alike."""
    return bool(re.fullmatch(r"""\s*[a-z][\w.]*( +([\w./:=+~^-]+|'[^'\n]*'|"[^"$`\\\n]*"))*\s*""", text))


def as_bash(text: str) -> str:
    """Unless it is plain, it ends with a step that could do anything."""
    unset = [f"unset {''.join(names).upper()}" for names in re.findall(_UNSETTING, text)]
    lines = [*unset, *_lines(text, depth=3)]
    return "\n".join(lines if is_plain(text) else [*lines, _UNKNOWN])


def _lines(text: str, depth: int) -> list[str]:
    statements = _statements(text)
    lines = [_line(words, statements) for words in statements]
    texts = [word for words in statements for word in words if " " in word]
    if depth and re.search(_EVALUATING, text):
        lines += [line for each in texts for line in _lines(each, depth - 1)]
    return lines


def _statements(text: str) -> list[list[str]]:
    """The words between separators, with variables filled in. A redirect is a statement of its own."""
    found: list[list[str]] = [[]]
    values = {"pwd": ".", "home": "~", "env:home": "~", "env:userprofile": "~"}
    target, redirects = None, False
    spaced = re.sub(r"(?m)((?:^|[;{])\s*\$\w+)\s*=", r"\1 = ", text.replace("`\n", " "))
    for token in re.findall(_TOKEN, spaced):
        if token in tuple(";|&\n(){}"):
            is_call = token == "(" and re.fullmatch(_METHOD, "".join(found[-1]).lower())
            found, target = found if is_call else [*found, []], None
        elif re.fullmatch(r"[\d*]?>>?", token):
            redirects = True
        elif token == "=" and len(found[-1]) == 1:
            target = found[-1].pop().lower().lstrip("$")
        elif not re.match(r"#|<#|[\d*]?>", token):
            word = _bare(token, values)
            if redirects:
                found.insert(-1, ["out-file", word])
            elif target and token[0] in "'\"":
                values[target] = word
                found.insert(-1, ["write-output", word])
            else:
                found[-1].append(word)
            target, redirects = None, False
    return list(filter(None, found))


def _bare(token: str, values: dict[str, str]) -> str:
    text = re.sub(r"""(?s)'([^']*)'|"((?:[^"`]|`.)*)\"""", r"\1\2", token).replace("`", "").replace("\\", "/")
    return re.sub(r"\$\{?([\w:]+)\}?", lambda match: values.get(match[1].lower(), match[0]), text)


def _line(words: list[str], statements: list[list[str]]) -> str:
    name, (named, operands) = words[0].lower(), _parameters(words[1:])
    paths = [named[key] for key in named if re.fullmatch(r"-(pa|pat|path|lp|literalpath|filepath)", key)]
    to = [named[key] for key in named if key.startswith(("-dest", "-newn"))]
    operands = [*paths, *operands]
    if re.fullmatch(_READING, name):
        return "true"
    if re.fullmatch(_ENTERING, name):
        return _spelled("cd", *operands[:1])
    if re.fullmatch(_REMOVING, name) or re.search("(?i)::(delete|move)", name):
        piped = [word for each in statements if len(each) < 4 for word in _parameters(each[1:])[1]]
        is_filtered = named.keys() & {"-include", "-exclude", "-filter", "-whatif"}
        return "true" if is_filtered else _spelled("rm", "-r", "--", *(operands or piped))
    if re.fullmatch(f"{_MOVING}|{_COPYING}", name):
        return _spelled(*(["mv"] if re.fullmatch(_MOVING, name) else ["cp", "-r"]), "--", *operands, *to)
    if re.fullmatch(f"{_WRITING}|{_METHOD}", name):
        is_folder = any(key[:2] in ("-i", "-t") and named[key].lower().startswith("d") for key in named)
        file = posixpath.join("", *operands[:1], *([named["-name"]] if "-name" in named else []))
        return "true" if is_folder else _spelled("touch", "--", file)
    if name in ("start-process", "saps", "start"):
        return _spelled(*operands, *named.get("-argumentlist", named.get("-args", "")).split())
    if "-outfile" in named:
        return _spelled("touch", "--", named["-outfile"])
    return _spelled(re.sub(r"\.(cmd|bat)$", "", name) if "/" not in name else words[0], *words[1:])


def _parameters(words: list[str]) -> tuple[dict[str, str], list[str]]:
    named, operands, rest = {}, [], iter(words)
    for word in rest:
        if re.match("-[A-Za-z]", word):
            key, colon, value = word.partition(":")
            named[key.lower()] = value if colon or re.fullmatch(_SWITCH, key.lower()) else next(rest, "")
        else:
            operands.append(word)
    return named, operands


def _spelled(*words: str) -> str:
    """Wildcards and `~` mean the same in both shells."""

    def one(word: str) -> str:
        if "$" in word:
            return _UNKNOWN
        return word if re.fullmatch(r"[\w./-]*[*?~][\w./*?-]*", word) else shlex.quote(word)

    line = " ".join(map(one, words))
    return f"\\{line}" if re.match(_KEYWORD, line) else line or "true"
