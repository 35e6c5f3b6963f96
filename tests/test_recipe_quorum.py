"""The manual's recipe for a release that two of three sign, played as it stands on the page."""

import re

import pytest

from tests.support import SOURCE, Repo

RECIPE = (
    (SOURCE / "docs/guides/recipes.md")
    .read_text()
    .partition("## Two of three sign a release")[2]
    .split("\n## ")[0]
)


def block(language):
    return re.search(rf"```{language}\n(.*?)```", RECIPE, re.S)[1]


def two_of_three(folder, keys):
    """The recipe's project, with real keys, and a release that waits."""
    workflow, people = block("yaml"), {}
    for name in ("rita", "sam", "lee"):
        people[name], public = keys(name)
        workflow = re.sub(rf'(name: {name}@example.org, key: )"[^"]+"', rf'\1"{public}"', workflow)
    repo = Repo(folder / "project").set_up(workflow=workflow)
    repo.add_remote()
    repo.sh("git switch -qc release")
    repo.put({"VERSION": "2.0\n", "CHANGELOG.md": "# 2.0\n"})
    repo.send(repo.payload("Stop"))
    return repo, people


@pytest.mark.slow
def test_two_of_three_sign_a_release(tmp_path, keys):
    repo, people = two_of_three(tmp_path, keys)
    for command, said in re.findall(r"\$ phasegate (.*)\n(.*)", block("console")):
        repo.commit()
        assert repo.refusal("git push origin HEAD") and not repo.verify(base="origin/main")["verified"]
        words = [people.get(word.removeprefix("~/.ssh/"), word) for word in command.split()]
        assert said in repo.cli(*words, typed="y\n").text
    repo.commit()
    assert not repo.refusal("git push origin HEAD") and repo.verify(base="origin/main")["verified"]
