"""What a command acts on, as far as its options, its environment and its tool's own settings say."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from phasegate.statemachine import disk
from phasegate.statemachine.masking import TARGET_VARIABLE

_OPTIONS = (
    r"-n|-R|-chdir|-var-file|--(namespace|context|kube-context|cluster|profile|region|project|subscription|stack|env"
    r"|environment|stage|app|repo|registry|repository|repository-url|publish-url|host|dbname|resource-group)"
)
# By program, the variables that choose its target when the command does not.
_AMBIENT = {
    r"terraform|tofu|terragrunt": "TF_WORKSPACE AWS_PROFILE",
    r"aws|cdk|sam|serverless|sls|sst|eksctl|pulumi": "AWS_PROFILE AWS_REGION",
    r"gcloud|gsutil|bq": "CLOUDSDK_CORE_PROJECT",
    r"psql|dropdb|pg_restore": "PGHOST PGDATABASE",
    r"prisma|rails|rake|manage\.py|dbmate|sqlx|diesel": "DATABASE_URL RAILS_ENV",
    r"docker|docker-compose": "DOCKER_HOST",
    r"gh": "GH_REPO",
}
_MOST_BYTES = 2**20


def of(words: list[str], cwd: str | None, own: Mapping[str, str], code: str) -> Iterator[str]:
    """`own` are the variables that the command sets, and `code` is all its text. Nothing here is masked yet."""
    name, environment, given = os.path.basename(words[0]), {**os.environ, **own}, {}
    for word, following in zip(words, [*words[1:], ""], strict=True):
        option, equals, value = word.partition("=")
        if re.fullmatch(_OPTIONS, option) and (value := value if equals else following):
            given[option] = value
            yield f"{option} {value}"
    ambient = [
        each for program, names in _AMBIENT.items() if re.fullmatch(program, name) for each in names.split()
    ]
    for variable in (*re.findall(r"\$[{(]?(\w+)", code), *ambient):
        if re.fullmatch(TARGET_VARIABLE, variable) and environment.get(variable):
            yield f"{variable}={environment[variable]}"
    if name in ("kubectl", "helm", "oc") and not any(
        "context" in each or "kubeconfig" in each for each in words
    ):
        for path in (environment.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")).split(os.pathsep):
            if found := re.search(r"""(?m)^current-context: *["']?([^\s"']+)""", _text(path)):
                yield f"the current context, {found[1]}"
                break
    is_its_own = name in ("terraform", "tofu") and not environment.get("TF_WORKSPACE")
    chosen = os.path.join(cwd or os.devnull, given.get("-chdir", ""), ".terraform", "environment")
    if is_its_own and (workspace := _text(chosen).strip()):
        yield f"the workspace {workspace}"


def _text(path: str) -> str:
    with suppress(OSError):
        return (disk.read(path, _MOST_BYTES) or b"").decode(errors="replace")
    return ""
