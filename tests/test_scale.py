"""Work that grows. git is not asked once for each file, and a hook that runs out of time leaves less to the next."""

import os
import random
import time
from unittest import mock

import pytest

from phasegate.hooks import main, push
from phasegate.statemachine.approvals import carries, judging, ledger, sources
from phasegate.statemachine.checks import runs
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.submissions import matches
from tests.flow import Flow

MANY = 70
PUSH = "git push origin HEAD"


def modules(first="a", last="z", count=MANY):
    return {f"src/{n}.py": f"{first} = {n}\none\ntwo\nthree\n{last} = {n}\n" for n in range(count)}


@pytest.fixture
def flow(tmp_path):
    return Flow(tmp_path / "project").ready()


def share(flow, files):
    flow.put(files)
    flow.sh("git add -A; git commit -qm shared; git push -q --no-verify origin HEAD:main")


def approve(flow, files, steps="- [x] one\n- [ ] two\n"):
    flow.dialog(f"# Plan: Add hello\n\n{steps}")
    flow.put(files)
    flow.bash("sh check.sh")
    return flow.do("submit build", "approve build")


def upstream_changes(flow, files):
    theirs = Flow(flow.path.parent / "theirs")
    theirs.sh("git pull -q")
    theirs.put(files)
    theirs.sh("git commit -qam theirs; git push -q")
    flow.sh("git fetch -q")


def calls_of(owner, name, work):
    with mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as spy:
        work()
    return spy.call_count


def cut_off(owner, name, after, work):
    """As the watchdog ends a hook, with no clean-up, once it has made so many of these calls."""
    real, left = getattr(owner, name), iter(range(after))

    def counted(*arguments):
        if next(left, None) is None:
            os._exit(7)
        return real(*arguments)

    if not (child := os.fork()):
        try:
            LIFETIME.deadline = time.monotonic() + 60
            setattr(owner, name, counted)
            work()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def a_rebase_that_has_stopped(flow):
    share(flow, modules())
    approve(flow, {**modules("ours"), "app.py": "x = 2\n"}).sh("git commit -qm first app.py")
    flow.commit()
    upstream_changes(flow, {"app.py": "x = 3\n"})
    flow.sh("! git rebase -q origin/main")


def breaches_that_were_committed(flow):
    flow.do("begin task").put(modules())
    flow.bash("git status; python -c pass")
    flow.bash("python -c \"import glob; [open(p, 'a').write('#') for p in glob.glob('src/*')]\"")
    assert len(flow.breaches()) == MANY
    flow.commit()


def links(flow):
    flow.with_plan().sh(f"for n in $(seq {MANY}); do ln -s nowhere$n link$n; done")


def lines_like_conflict_markers(flow):
    flow.with_plan().put(modules("# <<<<<<<"))
    flow.bash("sh check.sh")


def old_plans_that_were_ticked(flow):
    share(flow, {f"docs/plans/{n}.md": f"- [ ] {n}\n" for n in range(MANY)})
    flow.with_plan().put({f"docs/plans/{n}.md": f"- [x] {n}\n" for n in range(MANY)})


def conflicts_that_were_resolved(flow):
    share(flow, modules())
    approve(flow, modules("ours")).commit()
    upstream_changes(flow, modules("theirs"))
    flow.sh("git rebase -q -X theirs origin/main")
    flow.bash("sh check.sh")


@pytest.mark.parametrize(
    "arrange",
    [
        a_rebase_that_has_stopped,
        breaches_that_were_committed,
        links,
        lines_like_conflict_markers,
        old_plans_that_were_ticked,
        conflicts_that_were_resolved,
    ],
)
def test_the_end_of_a_turn_does_not_start_git_for_each_file(flow, arrange):
    arrange(flow)
    with mock.patch.object(Git, "start", autospec=True, side_effect=Git.start) as spy:
        flow.stops()
    commands = [next(word for word in each.args[1:] if word[0] != "-") for each in spy.call_args_list]
    assert max(map(commands.count, commands)) < MANY / 2


def finished(flow, sessions):
    for number in range(sessions):
        approve(flow, {"app.py": f"x = -{number}\n"}, f"- [x] step {number}\n").commit()
        flow.do("finish") if flow.status()["session"] else None
        flow.commit()


def test_a_push_parses_only_the_works_that_bear_on_it(flow):
    finished(flow, 5)
    flow.sh("git push -q --no-verify origin HEAD:main")
    approve(flow, {"app.py": "x = 2\n"}, "- [x] last\n").commit()
    assert not flow.refusal(PUSH)
    with mock.patch.object(ledger, "json", wraps=ledger.json) as spy:
        assert not flow.refusal(PUSH)
    assert len({each.args[0] for each in spy.loads.call_args_list}) <= 2


@pytest.mark.parametrize("cure", ["again", "status"])
def test_a_fold_of_the_ledger_that_is_cut_off_goes_on(flow, cure):
    finished(flow, 2)
    flow.sh("rm .phasegate/cache/ledger-*")
    with mock.patch.object(sources, "_SAVE_SECONDS", 0):
        cut_off(sources, "_folded", 10, lambda: flow.refusal(PUSH))
    flow.sh("rm .phasegate/cache/judging.json")
    if cure == "status":
        flow.status()
    left = 0 if cure == "status" else len([e for e in flow.events() if "gate." not in e["type"]]) - 10
    assert calls_of(sources, "_folded", lambda: flow.refusal(PUSH)) == left


def test_runs_of_approvals_are_not_listed_for_a_file_that_passes_without(flow):
    for number in range(3):
        approve(flow, {"app.py": f"x = -{number}\n"}, f"- [x] step {number}\n").commit()
    assert calls_of(judging, "_composed", lambda: flow.verify(base="origin/main")) == 0
    assert flow.verify(base="origin/main")["verified"]


def test_a_damaged_fold_costs_only_time(flow):
    finished(flow, 1)
    assert not flow.refusal(PUSH)
    flow.sh("sed -i s/app.py/ppa.py/ .phasegate/cache/ledger-*")
    assert not flow.refusal(PUSH)


def test_audits_of_many_records_go_on_and_ci_makes_its_own(flow, monkeypatch):
    finished(flow, 3)
    monkeypatch.setattr(sources, "_WORTH_REMEMBERING", 0)
    cut_off(sources, "_of_lines", 2, lambda: flow.refusal(PUSH))
    flow.sh("rm .phasegate/cache/judging.json")
    assert calls_of(sources, "_of_lines", lambda: flow.refusal(PUSH)) == 1
    assert calls_of(sources, "_of_lines", lambda: flow.verify(base="origin/main")) == 3


def test_proofs_of_carries_go_on(flow, monkeypatch):
    share(flow, modules(count=5))
    approve(flow, modules("ours", count=5)).commit()
    upstream_changes(flow, modules(last="theirs", count=5))
    flow.sh("git rebase -q origin/main")
    monkeypatch.setattr(carries, "_AT_ONCE", 1)
    cut_off(carries, "_decided", 3, flow.stops)
    assert calls_of(carries, "_decided", flow.stops) == 2
    assert flow.standing() == ["approved", "approved"]


def test_a_push_that_took_too_long_is_left_to_gits_own_hook(flow):
    flow.with_plan().put({"app.py": "x = 2\n"})
    flow.commit()
    cut_off(push, "of_push", 0, lambda: flow.refusal(PUSH))
    assert not flow.refusal(PUSH)
    assert flow.bash(PUSH).refused
    assert not flow.sh("git ls-remote origin feature")
    assert flow.refusal(f"{PUSH} --no-verify")


def test_a_push_that_git_will_not_judge_is_never_left_to_it(flow):
    flow.with_plan().put({"app.py": "x = 2\n"})
    flow.commit()
    cut_off(push, "of_push", 0, lambda: flow.refusal(PUSH))
    with mock.patch.object(push.hooks, "is_live", return_value=False):
        assert flow.refusal(PUSH)


def test_a_search_for_forbidden_lines_that_has_no_time_is_left_to_gits_own_hook(tmp_path):
    flow = Flow(tmp_path / "project").ready(
        ("gates:", 'checks:\n  keys: {files: "*.md", forbid: KEY}\ngates:')
    )
    flow.put({"PLAN.md": "KEY\n"})
    flow.commit()
    with mock.patch.object(
        runs, "_search", lambda _, places, *rest: [(runs.UNFINISHED, runs.OUT_OF_HOOK_TIME)] * len(places)
    ):
        assert not flow.refusal(PUSH)
        assert flow.refusal(f"{PUSH} --no-verify")
    assert "forbids" in flow.sh(f"! CLAUDECODE=1 {PUSH} 2>&1")


def test_a_turn_that_ends_out_of_time_names_the_command_that_submits(flow, monkeypatch):
    flow.with_plan().put({"app.py": "x = 2\n"})
    flow.bash("sh check.sh")
    exchange, said = main.Exchange(), []
    exchange.event, exchange.say = "Stop", said.append
    monkeypatch.setattr(main, "ANSWER_SECONDS", 0)
    exchange.watchdog()
    assert "`phasegate approve`" in said[0].for_human[0]
    flow.cli("approve", typed="n\n")
    assert flow.standing() == ["approved", "pending_review"]


def test_earlier_plans_are_not_read_but_an_edit_of_one_is_seen(flow, monkeypatch):
    share(flow, {f"docs/plans/{n}.md": f"plan {n}\n" for n in range(5)})
    monkeypatch.setattr(matches, "_AT_REST", 0)
    flow.with_plan().write("app.py")
    assert calls_of(matches, "_of_file", lambda: flow.write("app.py")) == 1
    flow.sh("cp -p docs/plans/1.md ../old; echo plan 7 > docs/plans/1.md; touch -r ../old docs/plans/1.md")
    assert flow.write("app.py")


def test_a_merge_without_diffs_is_the_one_that_diffs_give():
    chance = random.Random(1)

    def edited(lines):
        lines = list(lines)
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(lines) + 1)
            lines[at : at + chance.randrange(3)] = chance.choices(words, k=chance.randrange(3))
        return lines or [""]

    words = ["", "", "", "}", "}", "x" * 600, *"abcdefgh"]
    bases = [chance.choices(words, k=chance.randrange(1, 14)) for _ in range(1500)]
    texts = [[edited(base), base, edited(base)] for base in bases]
    spliced = [(each, lines) for each in texts if (lines := carries._spliced(*each))]
    assert len(spliced) > 300
    assert carries._by_diffs([each for each, _ in spliced], False) == [lines for _, lines in spliced]
