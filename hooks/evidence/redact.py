"""A command as it may stand in an event. Records get committed, so no secret or file content may."""

from __future__ import annotations

import re

HIDDEN = "***"
MOST = 500

_VALUE = r"""(?:\$?'[^']*'?|"(?:[^"\\]|\\.)*"?|\\.|[^\s'"\\;&|])++"""
_WORDS = "pass(?!ed|ing)|pwd|secret|token|key(?!word)|auth|credential|cookie|session|dsn|signature"
_SECRET = rf"[\w.-]{{0,40}}(?:{_WORDS})[\w.-]{{0,40}}"
_RULES = (
    (r"(?<!<)(<<(?!<)[^\n]*)\n.*", r"\1 …"),  # a heredoc's body
    (rf"(<<<\s*){_VALUE}", rf"\1{HIDDEN}"),
    (r"(://)[^\s/]*@", rf"\1{HIDDEN}@"),
    (r"(://[^\s?'\"]*\?)[^\s'\"]+", rf"\1{HIDDEN}"),
    (rf"((?:^|[\s;&|('\"])[A-Za-z_]\w*=){_VALUE}", rf"\1{HIDDEN}"),  # every environment value
    (rf"(?i)((?:^|[\s'\"])--?{_SECRET}(?:=|\s+(?!-))){_VALUE}", rf"\1{HIDDEN}"),
    (
        rf"(?i)(\b{_SECRET}\\?['\"]?\s*(?:=|:(?!:))\s*)(?:(?:bearer|basic|token)\s+)?(?:\\?['\"])?[^\s'\";&|]+",
        rf"\1{HIDDEN}",
    ),
    (r"(?i)(\b(?:bearer|basic|password|_authtoken|aws_secret_access_key)\s+)[^\s'\"]+", rf"\1{HIDDEN}"),
    (rf"(\s(?:-u|--user|--proxy-user)[\s=]*)(?=\S*:){_VALUE}", rf"\1{HIDDEN}"),
    (
        rf"(\b(?:mysql\w*|mariadb|sshpass|login|redis-cli|mongo\w*)\b[^;&|\n]*?\s-[pa]\s*){_VALUE}",
        rf"\1{HIDDEN}",
    ),
    (
        r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox\w-|npm_|pypi-|hf_|AKIA|ASIA|AIza|eyJ)[\w.-]{8,}",
        HIDDEN,
    ),
    (r"(?<![\w/.])(?=[A-Za-z+]*\d)(?=\d*[A-Za-z])[A-Za-z0-9+]{24,}={0,2}", HIDDEN),
    (
        r"""(\b(?:echo|printf)\s+)(?:'[^']*'|"[^"]*"|[^'"|>;&\n])++(?=[|>])""",
        rf"\1{HIDDEN} ",
    ),  # text on its way elsewhere
)
_QUOTED = (r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", f"'{HIDDEN}'")


def redacted(command: str, strict: bool = False) -> str:
    """With `strict`, for a command that wrote files, nothing in quotes is kept either."""
    text = command[: MOST * 8]
    for pattern, replacement in (*_RULES, *([_QUOTED] if strict else [])):
        text = re.sub(pattern, replacement, text, flags=re.S)
    return text if len(text) <= MOST and len(command) <= MOST * 8 else f"{text[:MOST]}…"
