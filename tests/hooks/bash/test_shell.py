"""Shell writes: refused beforehand where they can be foreseen, and reported afterwards where not."""

import json
import re
import shutil

import pytest

from phasegate.hooks.bash import programs
from phasegate.hooks.bash.script import Script
from tests.support import DATA, SEIF, Repo, cases

FOLDER = SEIF.rpartition("/")[0]
TREE = json.loads((DATA / "shell-tree.json").read_text())


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("template")).set_up(TREE, preset="mistaber").do("begin t")


@pytest.fixture
def tree(template, tmp_path):
    return Repo(shutil.copytree(template.path, tmp_path / "project"))


@pytest.mark.parametrize("case", cases("shell.jsonl"), ids=lambda case: case["id"])
def test_recorded_commands_really_run(tree, case):
    reply = tree.bash(case["command"])
    assert bool(reply.denial) == (case["expect"] == "deny") or case["expect"] == "deny_or_detect"
    changed = [] if reply.denial else case["changes"]
    assert tree.breaches() == changed and all(path in reply.context for path in changed)


WRITING = [
    "rm -- F",
    "r\\m 'D'/\"seif_1\".lp",
    "rm D/seif_\\\n1.lp",
    "rm D/seif_[0-9].lp",
    "rm D/seif_{1..3}.lp",
    "rm $'D/seif\\x5f1.lp'",
    "d=D; export n=1; rm ${d}/seif_$n.lp",
    "f=F.bak; rm ${f%.bak}",
    "for n in 1 2; do echo x > D/seif_$n.lp; done",
    'for f in D/*.lp; do sed -i s/a/b/ "$f"; done',
    'files=(README.md F); rm "${files[@]}"',
    'f() { rm "$1"; }; f F',
    "bash -c 'rm \"$1\"' _ F",
    "bash <<'EOF'\nrm F\nEOF",
    "echo 'rm F' | sh",
    "eval 'rm F'",
    "env -C D A=1 nice -n 5 rm base.lp",
    "cd notes; cd -; rm F",
    "cd nowhere; rm F",
    "rm $(pwd)/F",
    'rm "$(git rev-parse --show-toplevel)/F"',
    "cat <<EOF>F\nx\nEOF",
    "cat <<A <<B > F\na\nA\nb\nB",
    "cat <<-EOF | tee F\n\tx\n\tEOF",
    "cat > F <<< hi",
    "cat <<EOF\n`rm F`\nEOF",
    "echo \"$(cat <<'EOF'\nit's\nEOF\n)\" > F",
    "echo x 1<> F",
    "echo x 2> F",
    "echo x >& F",
    "> F",
    "exec 3> F",
    "echo x > >(tee F)",
    "time { rm F; }",
    "ls | sort | wc -l\necho x > F",
    "ls | sort | wc -l # it's\nls | sort | wc -l\nrm F && ls",
    "ls\n\\rm F",
    "cat <<EOF\nx\nEOF\n\\rm F",
    "case a in a) rm F;; esac",
    "while true; do rm F; break; done",
    "(sleep 0; rm F) & wait",
    "mv mistaber elsewhere",
    "cp -r D D/../yd_88",
    "cp notes/seif_*.lp D",
    "sort -o F README.md",
    "gzip F",
    "sed --in-place -e s/a/b/ README.md F",
    "find . -name base.lp -exec rm {} +",
    "find D -type f -exec sh -c 'echo x > \"$0\"' {} \\;",
    "find D -type f | xargs rm",
    "echo F | xargs -I{} cp README.md {}",
    "git mv F notes/",
    "git -C mistaber rm -rq ontology",
    "phasegate run -- rm F",
]
HARMLESS = [
    "rm -f D/seif_7.lp",
    "rm D || true",
    "false && rm F",
    "if false; then rm F; else ls; fi",
    "f() { rm F; }",
    "cd D | cat; echo x > base.lp",
    "echo 'a > F' \\> F",
    "echo $((1 << 2))\necho '<<EOF'; ls F",
    "git commit -qm \"$(cat <<'EOF'\nrm F\nEOF\n)\" || true",
    "sed -n 1p F",
    "perl -MFile::Find -ne print F",
    "cp -n README.md F",
    "cp -r D notes/",
    "ln -s ../F notes/link; rm notes/link",
    "gzip -c F > a.gz",
    "find . -name '*.bak' -delete",
    "find D -type f -exec wc -l {} +",
    "git rm -q --cached F",
    "git checkout -q -b other",
    "git clean -n -fdx",
    "git stash -u",
    "command -v rm F",
    "bash -n -c 'rm F'",
]


def spelled(command):
    """F stands for a gated file, and D for its folder."""
    return re.sub(r"\b[FD]\b", lambda match: {"F": SEIF, "D": FOLDER}[match[0]], command)


def gated_files(repo):
    return repo.sh("find . -path '*/ontology/corpus/*' -name '*.lp' -exec cksum {} + | sort")


@pytest.mark.parametrize("command", WRITING + HARMLESS)
def test_a_command_is_refused_exactly_if_it_really_changes_a_gated_file(tree, command):
    tree.sh("git status")
    before, denial = gated_files(tree), tree.refusal(spelled(command))
    tree.sh(f"set +e; {spelled(command)}\ntrue")
    assert bool(denial) == (gated_files(tree) != before) == (command in WRITING)


@pytest.mark.parametrize(
    "command", ["git checkout -- .", "git restore F", "git reset --hard", "git clean -fd D"]
)
def test_git_may_not_discard_gated_work(tree, command):
    tree.sh("git status")
    assert tree.refusal(spelled(command)) is None
    tree.sh(spelled("echo z > F; echo z > D/seif_5.lp"))
    assert tree.refusal(spelled(command))


EVERYDAY = """
ls; ls -la; ls -R src; pwd; cat src/app.py; head -1 src/app.py; tail -n1 src/app.py; wc -l src/*; file src/app.py || true
grep -rn x src; grep -c x src/app.py; find . -name '*.py'; find src -type f -exec cat {} +; du -sh .; stat src/app.py; which python
sed -n 1p src/app.py; awk '{print $1}' src/app.py; sort src/app.py; cut -c1 src/app.py; diff src/app.py src/app.py; sha256sum src/*
echo hi; echo hi >&2; echo hi > /dev/null; printf '%s' a; date; env > /dev/null; true; test -d src; [ -f PLAN.md ]; seq 3 | xargs echo
git status; git status --short; git diff; git diff --stat HEAD; git log --oneline; git show HEAD; git branch -a; git blame src/app.py
git ls-files; git rev-parse HEAD; git remote -v; git stash list; git grep x; git tag; git config user.name; git fetch --all; git describe --always
git switch -c work; git switch main; git branch -d work; git clean -n; git diff > ../changes.patch; git log > history.log; git gc -q
pytest -q; python -m pytest -q tests; pytest --co -q; pytest -q 2>&1 | tail -1; pytest -q > test.log; pytest -q --junitxml build/r.xml
python src/app.py; python -c 'import src.app'; python -m compileall -q src; python -m py_compile src/app.py; python --version
ruff check src; ruff format --check src; ruff check --diff .; python -m json.tool .claude/settings.json; python -m venv --without-pip .venv
mkdir -p build/lib; cp -r src build/lib/; echo x > build/a; touch build/b; mv build/b build/c; tar cf build/a.tar src; rm -rf build
mkdir -p node_modules/a && echo x > node_modules/a/i.js; rm -rf node_modules; rm -rf .pytest_cache .ruff_cache; rm -f *.log
find . -name __pycache__ -prune -exec rm -rf {} +; find . -name '*.pyc' -delete; mkdir -p docs; rmdir docs
echo '# Plan' > PLAN.md; echo more >> PLAN.md; sed -i s/more/less/ PLAN.md; date | tee -a PLAN.md; cp PLAN.md ../plan.bak; cp ../plan.bak PLAN.md
echo x > ../scratch; cp -r src ../copy; sed -i s/1/2/ ../copy/app.py; rm -r ../copy; cd .. && touch a && rm a; echo x > $(mktemp -p ..)
phasegate status; phasegate check src/app.py; phasegate log; phasegate approve --help; cat phasegate.yaml; ls .phasegate; phasegate verify
"""


@pytest.mark.parametrize("part", [0, 1])
def test_over_a_hundred_everyday_commands_pass_with_the_plan_not_approved(tmp_path, part):
    files = {
        "src/app.py": "x = 1\n",
        "tests/test_a.py": "def test_a(): pass\n",
        ".gitignore": "build/\n*.log\n",
    }
    repo = Repo(tmp_path / "project").set_up(files, test="pytest -q").do("begin t", "start plan")
    lines = EVERYDAY.strip().splitlines()
    assert sum(len(line.split("; ")) for line in lines) > 100
    for command in (command for line in lines[part::2] for command in line.split("; ")):
        reply = repo.bash(command)
        assert not reply.denial and "BREACH" not in reply.context, command
    assert repo.events("breach") == [] and repo.breaches() == []


@pytest.mark.parametrize(
    "command",
    [
        "(" * 5000 + "ls" + ")" * 5000,
        "echo " + "$(" * 999 + ")" * 999,
        "ls;" * 30_000,
        "x" * 2**21,
        "env " * 999 + "ls",
    ],
    ids=["subshells", "substitutions", "steps", "size", "wrappers"],
)
def test_a_command_past_a_limit_is_refused(repo, command):
    assert "past the limit" in repo.refusal(command)


@pytest.mark.parametrize(
    "command",
    [
        "cat <<EOF > ../big\n" + "$x " * 100_000 + "\nEOF",
        "echo " + "{a,b}" * 40,
        "a=aa; " + "a=$a$a; " * 60,
        "for a in {1..999}; do for b in {1..999}; do for c in {1..999}; do :; done; done; done",
        "f() { f; f; }; f",
        " && ".join(["ls"] * 3000),
    ],
    ids=["heredoc", "braces", "doubling", "loops", "recursion", "chain"],
)
def test_a_command_that_would_blow_up_is_judged_all_the_same(tmp_path, command):
    last = Script(f"{command}\ntouch x", str(tmp_path)).steps[-1]
    assert [change.path for change in programs.changes(last)] == [f"{tmp_path}/x"]
