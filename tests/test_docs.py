"""The manual's examples are run, and its tables checked against the code."""

import re

from docs import generate
from phasegate.statemachine.workflow.keys import WORKFLOW
from phasegate.statemachine.workflow.load import parse
from tests.flow import Flow
from tests.support import SOURCE, Repo

PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted((SOURCE / "docs").rglob("*.md"))]
FOR_A_NEWCOMER = ("README.md", "docs/tutorial.md", "docs/ideas.md", "docs/how-to.md")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / page).read_text("utf-8"), re.S)


def assert_shown(block, said):
    """The lines of the manual's block are among those said, in their order. `…` stands for some that it leaves out."""
    lines = map(str.strip, said.splitlines())
    for line in map(str.strip, block.splitlines()):
        assert line == "…" or line in lines, f"{line!r} is not in:\n{said}"


def play(repo, block):
    """A console block's commands must print what it shows."""
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
        assert_shown(shown, repo.sh(f"{command} || [ $? = 1 -a {command.split()[1]} = why ]"))


def test_the_tutorial_goes_as_it_says(tmp_path):
    flow = Flow(tmp_path / "project")
    flow.put({"Makefile": "test:\n\t@echo ok\n"})
    flow.sh("git init -q; git config user.email you@example.org; git add -A; git commit -qm first")
    flow.add_remote()
    init, commit, why, verify = blocks("docs/tutorial.md", "console")
    refusal, plan, build = blocks("docs/tutorial.md", "text")
    play(flow, init + commit)
    assert_shown(refusal, flow.writes("greet.py").denial)
    flow.writes("docs/plans/greeting.md", "# Greet by name\n\nAdd `greet.py`,\nand `test_greet.py`.\n")
    assert_shown(plan, flow.stops())
    flow.types("approve")
    flow.writes("greet.py", "def greet(name):\n    return f'Hello, {name}'\n")
    flow.writes("test_greet.py", "from greet import greet\n\nassert greet('A') == 'Hello, A'\n")
    flow.bash("make test")
    assert_shown(build, flow.stops())
    play(flow, why)
    assert not flow.bash(re.search("`(git .*)`", flow.types("approve").context)[1]).denial
    assert not flow.bash("git push -qu origin greeting").refused
    play(flow, verify)

    for line in "".join(blocks("docs/auditors.md", "sh")).splitlines():
        flow.sh(line)
    for command in re.findall(
        r"(?m)^\| .* \| `(phasegate .*)` \|$", (SOURCE / "docs/auditors.md").read_text("utf-8")
    ):
        flow.sh(re.sub(r"--at \S+", "--at 0m", command.replace("FILE", "greet.py")))
    assert "Verified. No exceptions." in flow.read("report.html")


def test_why_explains_a_refusal_as_shown(flow):
    flow.writes("PLAN.md", "# Plan\n")
    flow.writes("app.py")
    play(flow, *blocks("docs/guides/troubleshooting.md", "console"))


def test_the_steps_can_be_asked_for_one_by_one(tmp_path):
    repo = Repo(tmp_path)
    repo.sh("git init -q")
    for line in blocks("docs/guides/workflow.md", "sh")[-1].splitlines():
        if "# you:" in line:
            assert repo.cli(*line.partition("#")[0].split()[1:], typed="y\n").returncode == 0
        else:
            repo.sh(line)
    assert repo.status()["session"] is None


def test_the_python_example_works(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    exec(blocks("docs/reference/api.md", "python")[0])
    assert repo.status()["session"]


def test_every_workflow_in_the_manual_loads():
    examples = [block for page in PAGES if page.name != "ci.md" for block in blocks(page, "yaml")]
    rest = "version: 1\ncheckpoints: {plan: {}, build: {}}\n"
    assert examples[5:] and all(
        parse((text if "version:" in text else rest + text).encode()) for text in examples
    )


def test_every_command_in_the_manual_exists_with_its_options():
    for page in PAGES:
        for name, words in re.findall(
            r"(?m)(?:`|^(?:\$ )?)phasegate ([a-z][a-z-]*)([^`#|>\n]*)(?:`|$)", _code_of(page)
        ):
            assert name in generate.main.phasegate.list_commands(None), (page.name, name)
            known = {"--help", *(word for each in generate.main.command(name).params for word in each.opts)}
            used = re.findall(r"(?<= )--?[a-z][a-z-]*", re.sub("'.*'| -- .*", "", words))
            assert set(used) <= known, (page.name, name, used)


def _code_of(page):
    spans = re.findall(r"`[^`\n]+`", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    return "\n".join([*blocks(page, "sh"), *spans])


def test_what_is_generated_is_up_to_date():
    stale = [name for name, text in generate.files().items() if (SOURCE / name).read_text("utf-8") != text]
    assert stale == [], "Run `make generate`."


def test_every_key_of_the_workflow_is_in_the_reference():
    keys, page = (
        WORKFLOW.type.schema["properties"],
        (SOURCE / "docs/reference/workflow.md").read_text("utf-8"),
    )
    assert [key for key in keys if not re.search(rf"`{key}\b", page)] == []


def test_every_link_leads_somewhere_on_a_forge():
    """`make docs` checks the same for the site."""
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, (page.name, path, anchor)


def test_a_newcomer_has_little_to_read():
    assert sum(len((SOURCE / page).read_text("utf-8").split()) for page in FOR_A_NEWCOMER) <= 2500


def test_a_merged_plan_can_be_deleted_as_the_guide_says(flow):
    flow.with_plan().writes("app.py", "x = 2\n")
    flow.bash("sh check.sh")
    flow.stops()
    flow.bash(re.search("`(git .*)`", flow.types("approve").context)[1])
    flow.bash("git push -q origin feature")
    flow.sh(
        "git switch -q main; git merge -q feature; git push -q; git switch -qc tidy; git rm -qr docs/plans"
    )
    flow.commit()
    assert flow.stops() == "" and not flow.status()["session"] and flow.verify(base="origin/main")["verified"]
