"""Hiding secrets: in commands and typed text that go into an event, and in output that a reviewer sees.

Records get committed, so no secret or file content may stand in one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

HIDDEN = "***"
_KEEP_LEAD = rf"\1{HIDDEN}"
"""The replacement that keeps what led up to a secret."""
_MOST_COMMAND = 500
_MOST_SEARCHED = 4000

_VALUE = r"""(?:\$?'[^']*'?|"(?:[^"\\]|\\.)*"?|\\.|[^\s'"\\;&|])++"""
_SECRET_WORDS = "pass(?!ed|ing)|pwd|secret|token|key(?!word)|auth|credential|cookie|session|dsn|signature"
_SECRET_NAME = rf"[\w.-]{{0,40}}(?:{_SECRET_WORDS})[\w.-]{{0,40}}"
_SECRET_VARIABLE = r"(?i)(?:pass(?:word|wd|phrase)?|secret|token|key|credentials?|dsn)$"
_LOGIN = (r"(://)[^\s/]*@", f"{_KEEP_LEAD}@")
_QUERY = (r"(://[^\s?'\"]*\?)[^\s'\"]+", _KEEP_LEAD)
_TOKEN = (
    r"\b(?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt)-|sk-(?:proj|ant|live|test)-|[sr]k_(?:live|test)_|whsec_"
    r"|xox\w-|xapp-|shp(?:at|ss)_|dop_v1_|dckr_pat_|hvs\.|ya29\.|SG\.(?=[\w-]{16})|AIza|GOCSPX-|AGE-SECRET-KEY-|eyJ"
    r"|A[KS]IA(?=[A-Z0-9]{8})"
    # These also begin ordinary names, such as sk-learn and npm_config_cache.
    r"|(?:sk-|npm_|pypi-|hf_)(?=[\w-]{0,40}(?:[A-Z0-9]|[a-z]{16})))[\w.-]{7,}[\w-]",
    HIDDEN,
)
_WEBHOOK = (r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+", _KEEP_LEAD)
_RANDOM = (r"(?<![\w/.])(?=[A-Za-z+]*\d)(?=\d*[A-Za-z])[A-Za-z0-9+]{24,}={0,2}", HIDDEN)
_PRIVATE_KEY = (r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)", HIDDEN)
_NAMED = (  # but not a file's line, as in test_auth.py:12:, nor a comparison, nor a count
    rf"(?i)(\b{_SECRET_NAME}\\?['\"]?\]?\s*(?:=(?!=)|:(?!:|\d+[:)]))\s*)(?!\d{{1,3}}\b)"
    rf"(?:(?:bearer|basic|token)\s+)?{_VALUE}",
    _KEEP_LEAD,
)
_BEARER = (r"(?i)(\bbearer\s+)[^\s'\"]{8,}", _KEEP_LEAD)
_NAMES_A_THING = r"--(?:secret|key)-(?:id|name|arn|file)[ =]|--key \S*[/.]"
_OF_OPTIONS = (
    (rf"(?i)((?:^|[\s'\"])(?!{_NAMES_A_THING})--?{_SECRET_NAME}(?:=|\s+(?!-))){_VALUE}", _KEEP_LEAD),
    (
        rf"(\b(?:twine|(?:uv|poetry|pdm|vsce|ovsx) publish|nuget|choco)\b[^;&|\n]*?\s-[pkt][ =]*){_VALUE}",
        _KEEP_LEAD,
    ),
    (rf"(\b(?:vercel|vc|flyctl|fly)\b[^;&|\n]*?\s-t[ =]*|\bsqlcmd\b[^;&|\n]*?\s-P *){_VALUE}", _KEEP_LEAD),
    (rf"(\s--otp[ =]|--from-literal[ =]['\"]?[\w.-]+=){_VALUE}", _KEEP_LEAD),
    (
        rf"(?i)(\b{_SECRET_NAME}\\?['\"]?\s*(?:=|:(?!:))\s*)(?:(?:bearer|basic|token)\s+)?(?:\\?['\"])?[^\s'\";&|]+",
        _KEEP_LEAD,
    ),
    (r"(?i)(\b(?:bearer|basic|password|_authtoken|aws_secret_access_key)\s+)[^\s'\"]+", _KEEP_LEAD),
    (rf"(\s(?:-u|--user|--proxy-user)[\s=]*)(?=\S*:){_VALUE}", _KEEP_LEAD),
    (rf"(\b(?:mysql\w*|mariadb|sshpass|login|redis-cli|mongo\w*)\b[^;&|\n]*?\s-[pa]\s*){_VALUE}", _KEEP_LEAD),
    (r"\b(?:sk-|npm_|pypi-|hf_)[\w.-]{8,}", HIDDEN),
)
_ECHOED = r"""(\b(?:echo|printf)\s+)(?:'[^']*'|"[^"]*"|[^'"|>;&\n])++"""
_IN_COMMAND = (
    (r"(?<!<)(<<(?!<)[^\n]*)\n.*", r"\1 …"),  # a heredoc's body
    (rf"(<<<\s*){_VALUE}", _KEEP_LEAD),
    _LOGIN,
    _QUERY,
    (rf"((?:^|[\s;&|('\"])[A-Za-z_]\w*=){_VALUE}", _KEEP_LEAD),  # every environment value
    *_OF_OPTIONS,
    _RANDOM,
    (rf"{_ECHOED}(?=[|>])", f"{_KEEP_LEAD} "),  # text on its way elsewhere
)
TARGET_VARIABLE = (
    r"(?![A-Z_]*(?:PASS|SECRET|TOKEN|KEY|AUTH|HOOK))[A-Z_]*(?:ENV|ENVIRONMENT|PROFILE|REGION|CONTEXT|NAMESPACE|STAGE"
    r"|WORKSPACE|PROJECT|HOST|VERSION|TAG|KUBECONFIG|STACK|DATABASE|URL|URI|TARGET|CLUSTER|APP|REPO|BUCKET|IMAGE|CI)"
)
"""The names of those that say what a command acts on. Their values are shown, and no other's."""
_TO_BE_JUDGED = (
    _LOGIN,
    _QUERY,
    (rf"((?:^|[\s;&|('\"])(?!{TARGET_VARIABLE}=)(?:[A-Z_][A-Z\d_]*|TF_VAR_\w+)=){_VALUE}", _KEEP_LEAD),
    *_OF_OPTIONS,
    (rf"(\b(?:secrets? (?:set|put)|config:set)\b[^;&|\n=]*(?:=|\s(?:-b|--body) )){_VALUE}", _KEEP_LEAD),
    (rf"{_ECHOED}(?=\|[^|;&\n]*(?:login|secret|passw))", f"{_KEEP_LEAD} "),
    (rf"((?:login|secret|passw)[^|;&\n]*<<<\s*){_VALUE}", _KEEP_LEAD),
)
_QUOTED = (r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", f"'{HIDDEN}'")

# In prose, the name of a secret is also an ordinary word, so what follows it decides.
_NAME = (
    r"(?<![\w.-])(?P<name>[\w.-]{0,40}?(?:pass(?:word|wd|phrase)|[_-]pass|pwd|secret|token|credentials?|dsn"
    r"|authorization|(?:api|access|secret|private|signing|encryption|account|license)[ _-]?key|_key))"
)
_SIGN = r"""(?P<sign>\\?['"`]?\]?[ \t]*+(?::?=>?(?!=)|:(?!:))[ \t]*+|(?:[ \t]++(?:is|was))?[ \t]++)"""
_GIVEN = r"""(?P<value>"[^"\n]{1,300}"|'[^'\n]{1,300}'|`[^`\n]{1,300}`|(?:[^\s'"`]|\b'\b){1,300})"""
_ASSIGNED = rf"(?i){_NAME}{_SIGN}(?=(?:(?:bearer|basic|token) )?{_GIVEN})"
_CODE = (
    r"\$[{(A-Z_].*|[<{].*|%[s(].*|[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|\d{1,3}|\W*"
    r"|(?:\.{0,2}/|~/)[a-z_./-]*|[\w./-]+\.[a-z]{1,4}(?::\d+)?|(?i:sha|base|argon|pbkdf|oauth|ed|utf-?)\d\w{0,5}"
)
_PLAIN_WORDS = (
    "a add all also always an and any are as at be bool but bytes can can't check could do does doesn't don't drop"
    " empty false for from has hash how i if in int is isn't it it's its just keep let make missing move must needs"
    " never nil no none not null of on only optional or please read remove rename required see should so still str"
    " string that the there these they this to too true undefined use was we what when where which why will with"
    " would wrong yes you"
)
_IN_TEXT = (
    (r"(://)(?:[^\s/:@]*:[^\s/]*|[^\s/@]{16,})@", f"{_KEEP_LEAD}@"),
    (r"(?i)([?&](?:[\w-]{0,40}(?:key|sig|signature|auth))=)[^\s&'\"]{8,}", _KEEP_LEAD),
    (r"(?i)(\bbearer\s+)(?=\S{0,40}\d|\S{20})[^\s'\"`]{8,}", _KEEP_LEAD),
    (r"(\bcurl\b[^\n]{0,200}?\s(?:-u|--user)[\s=]*)[^\s:]*:\S+", _KEEP_LEAD),
    (
        r"(\b(?:mysql\w*|mariadb|sshpass|docker login)(?: -[^\n]{0,200}?)? -p ?|\bredis-cli\b[^\n]{0,200}? -a )\S+",
        _KEEP_LEAD,
    ),
)
_AWS_SECRET = r"(?=[a-z0-9/+]{0,39}[A-Z])[A-Za-z0-9+][A-Za-z0-9/+]{39}(?![\w/+]|\.\w)"
_LONG_WORD = rf"(?<![\w/+])(?:{_AWS_SECRET}|[A-Za-z0-9+]{{24,}}={{0,2}})"


def masked_command(command: str, strict: bool = False) -> str:
    """A shell command, cut short. With `strict`, for a command that wrote files, nothing in quotes is kept either."""
    text = _known_forms(command[:_MOST_SEARCHED])
    text = _replaced(text, (*_IN_COMMAND, _QUOTED) if strict else _IN_COMMAND, re.S)
    text = _without_random_words(text)
    is_whole = len(text) <= _MOST_COMMAND and len(command) <= _MOST_SEARCHED
    return text if is_whole else f"{text[:_MOST_COMMAND]}…"


def masked_whole(command: str) -> str:
    """A command that a human is to judge: all of it, with what it acts on, and less only what looks like a secret."""
    return masked(_replaced(_known_forms(command), _TO_BE_JUDGED, re.S))


def hides_code(command: str) -> bool:
    """Whether what `masked_whole` hides could run something."""
    signs = r"\$\(|`|;|&&|\||<\("
    return len(re.findall(signs, masked_whole(command))) < len(re.findall(signs, command))


def masked(text: str) -> str:
    """What someone wrote, less what looks like a secret. Prose, paths, code and commit ids stay as they are."""
    return _without_random_words(_without_values(_replaced(_known_forms(text), _IN_TEXT)))


def without_secrets(output: str) -> str:
    """With only what is surely a secret hidden, which is quick enough for all of a run's output."""
    return re.sub(*_LOGIN, _known_forms(output, spare_words=False))


def masked_line(line: str) -> str:
    """A line of that output, with what only looks like a secret hidden too."""
    return _replaced(line, (_QUERY, _NAMED, _BEARER, _RANDOM))


def _replaced(text: str, rules: Iterable[tuple[str, str]], flags: int = 0) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=flags)
    return text


def _known_forms(text: str, spare_words: bool = True) -> str:
    """`spare_words` is for a stand-in such as POSTGRES_PASSWORD=postgres, which would hide an ordinary word."""
    for name, value in os.environ.items():
        is_spared = spare_words and re.fullmatch("[a-z]{8,11}", value)
        if len(value) >= 8 and re.search(_SECRET_VARIABLE, name) and not is_spared:
            text = text.replace(value, HIDDEN)
    return _replaced(text, (_PRIVATE_KEY, _TOKEN, _WEBHOOK), re.S)


def _without_values(text: str) -> str:
    """Those that follow the name of a secret, as in `password: x`, `--token x` and "the password is x1y2z3w"."""
    parts, done = [], 0
    for found in re.finditer(_ASSIGNED, text):
        value = found["value"].rstrip(".,;:)]}?") if found["value"][0] not in "'\"`" else found["value"]
        start = found.start("value")
        if start >= done and _is_a_value(found["name"], found["sign"], value, text[start + len(value) :][:3]):
            parts += [text[done:start], HIDDEN]
            done = start + len(value)
    return "".join([*parts, text[done:]])


def _is_a_value(name: str, sign: str, value: str, following: str) -> bool:
    bare = value.strip("'\"`")
    is_quoted, is_a_password = value[:1] in ("'", '"'), "pass" in name.lower()
    if re.fullmatch(r"\$[{(A-Z_].*|[<{].*|\W*" if is_quoted else _CODE, bare):
        return False
    if not is_quoted and bare.lower() in _PLAIN_WORDS.split():
        return False
    is_mixed = len(bare) >= 7 and bool(re.search(r"\d", bare) and re.search("[A-Za-z]", bare))
    if re.fullmatch(r"(?:.*_key|_?key)", name) and not re.search("api|access|secret|private|sign|encr", name):
        return is_mixed  # as sort_key is no secret
    if "=" in sign or name.startswith("--"):
        return name.lower().rpartition(".")[2].lstrip("-") != bare  # as in f(token=token)
    if ":" not in sign:
        return is_mixed or (is_quoted and is_a_password and bool(sign.strip()))
    is_a_sentence = bare.isalpha() and not is_quoted and re.match(",? [A-Za-z]", following)
    return is_a_password or not name.isalpha() or not is_a_sentence


def _without_random_words(text: str) -> str:
    return re.sub(_LONG_WORD, lambda word: HIDDEN if _is_random(word[0]) else word[0], text)


def _is_random(word: str) -> bool:
    """Neither a commit's or a digest's hex, nor a long name or a path that is made of words."""
    if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", word) or not re.search(r"\d", word) or word.isdigit():
        return False
    return sum(map(len, re.findall("[A-Z][a-z]+|[a-z]{3,}/?", word))) < len(word) * 0.75
