"""Our hooks' commands for PowerShell, which runs them on Windows, and one command that serves both kinds of shell.

They keep to what Windows PowerShell 5.1 parses. They hold no double quote, which a client may pass on wrongly, and
do not mention `$input`, or PowerShell would read the payload itself, in the console's encoding.
"""

from __future__ import annotations

import re

from phasegate.statemachine.home import WORKFLOW_COPY
from phasegate.statemachine.patterns import HOME, WORKFLOW_FILE

_WATCHES = (
    "$d = $env:CLAUDE_PROJECT_DIR; if (!$d) { $d = (Get-Location).Path };"
    f" while ($d -and !(Test-Path -LiteralPath ($d + '/{WORKFLOW_FILE}'))) {{ $d = Split-Path $d }};"
    f" if ($d -and (@(Get-Content -LiteralPath ($d + '/{WORKFLOW_FILE}')) -cmatch '^mode: *.?watch')"
    f" -and !(@(Get-Content -LiteralPath ($d + '/{HOME}/local/{WORKFLOW_COPY}') -ErrorAction Ignore)"
    " -cnotmatch 'mode.:.watch'))"
)
_OPENING = "set payload; set sh \\'' <#'\nhook() "


def gate(program: str, refusing: str, passing: str = "") -> str:
    """If the program gives no answer, `passing` is printed where the project only watches. Elsewhere it refuses."""
    passing = f"{quoted(passing)}; " if passing else ""
    asking = f"try {{ {program}; if ($LASTEXITCODE -eq 0) {{ exit 0 }} }} catch {{}}"
    return f"{asking}; {_WATCHES} {{ {passing}exit 0 }}; {refusing}"


def if_installed(program: str) -> str:
    return f"try {{ {program}; exit $LASTEXITCODE }} catch {{ exit 0 }}"


def refusing(said: str) -> str:
    return f"[Console]::Error.WriteLine({quoted(said)}); exit 2"


def quoted(text: str) -> str:
    """PowerShell takes typographic quotes for plain ones."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", " ".join(text.splitlines())) + "'"


def piped(program: str) -> str:
    """For `either`: Cursor pipes the payload in, from a file that Windows PowerShell has read in a local encoding."""
    return (
        "if ($payload.PSPath) { $payload = Get-Content -LiteralPath $payload.PSPath -Raw -Encoding UTF8 };"
        f" if ($payload) {{ $global:OutputEncoding = [Text.Encoding]::UTF8; $payload | {program} }}"
        f" else {{ {program} }}"
    )


def either(posix: str, powershell: str) -> str:
    """One command of four lines, for a file that has no field for each system. `posix` is a group in braces.

    `set` is silent in both shells, and in PowerShell it keeps what is piped in. Then only PowerShell sees a comment
    begin, which hides the second line. The third is a comment to `sh`, and PowerShell exits in it. The last
    takes the heredoc that Cursor appends.
    """
    return f"{_OPENING}{posix.replace('#>', '# >')}\n#>; {powershell}\nhook"


def posix_part(command: str) -> str:
    """What `sh` runs of a command, whether or not `either` made it."""
    return command.removeprefix(_OPENING).partition("\n#>; ")[0]
