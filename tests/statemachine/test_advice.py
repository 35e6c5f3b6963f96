"""Each refusal and notice speaks to its reader, and the commands that it gives them work in a channel of theirs."""

import inspect
import re
import shlex

import pytest

from phasegate.statemachine import messages
from phasegate.statemachine.messages import refusal_text
from phasegate.statemachine.state import Refusal
from tests.flow import PLAN, SAVED

pytestmark = pytest.mark.slow
CHANNELS = ["terminal, chat, dialog", "chat, dialog", "terminal"]
FOR_THE_AGENT = r"(?i)your turn|(ask|tell) (the|a) human|the human has been told"
ADVICE = r"/phasegate:(\w+(?: (?:plan|build)\b)?(?: WHY| TASK)?)|(?:`|: )phasegate ([a-z][^`#\n]*)"
REQUESTS = [
    "approve",
    "approve plan",
    "approve build",
    "reject build no",
    "override build so",
    "finish",
    "resume it",
]


def plan_waits(week):
    week.writes(SAVED, PLAN)
    return week.stops()


def untested(week):
    plan_waits(week)
    answer(week, "approve plan")
    week.writes("app.py", "x = 2\n")
    return week.stops(stop_hook_active=True)


def red(week):
    untested(week)
    week.writes("app.py", "bad\n")
    week.bash("sh check.sh")
    return week.stops()


def build_waits(week):
    untested(week)
    return week.hands_in()


def undone(week):
    build_waits(week)
    week.runs("git restore app.py")
    return week.stops()


def uncommitted(week):
    build_waits(week)
    answer(week, "approve build")
    return week.stops()


def finished(week):
    uncommitted(week)
    week.runs("git add -A && git commit -qm work")
    return week.stops()


def breach(week):
    plan_waits(week)
    (week.path.parent / "edit.py").write_text("open('app.py', 'a').write('y = 1\\n')")
    week.bash("python ../edit.py")
    return week.stops()


def nothing(week):
    return week.stops()


def answer(week, line):
    assert week.human(*line.split())["ok"] or "decision" not in week.types(line).json


def typed(week, line):
    reply = week.types(line).json
    return "decision" not in reply or line == "status", reply.get("reason") or reply["systemMessage"]


def in_a_terminal(week, line):
    done = week.cli(*shlex.split(line), typed="y\n")
    return not done.returncode, done.text


def advice_in(text):
    """What the human is told to do themselves, and what is said of a refusal's channel or cause."""
    own = re.sub(
        r"(?i)(ask the agent to|tell the agent:|Next, the agent:).*?(\. (?=[A-Z])(?!Run)|\n|$)", "", text
    )
    found = [
        (typed, slash) if slash else (in_a_terminal, words.strip())
        for slash, words in re.findall(ADVICE, own)
    ]
    return [(door, line) for door, line in found if not re.match("review|status|begin|quick|init", line)]


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize(
    "situation", [nothing, plan_waits, untested, red, build_waits, undone, uncommitted, finished, breach]
)
def test_a_human_who_follows_what_they_are_told_gets_somewhere(week, tmp_path, channels, situation):
    week.put({"phasegate.yaml": week.read("phasegate.yaml") + f"approvals: [{channels}]\n"})
    week.human("adopt")
    week.sh("git commit -qam channels; git push -q; git switch -qc feature")
    told, copies = [situation(week)], (tmp_path.parent / f"{tmp_path.name}-{number}" for number in range(99))
    told += [typed(week, "status")[1], in_a_terminal(week, "status")[1]]
    for line in REQUESTS:
        action, *words = line.split()
        names = [word for word in words if word in ("plan", "build")]
        there = week.copy_to(next(copies))
        is_taken, said = typed(there, line)
        told += [] if is_taken else [said]
        if action != "approve" or names:
            there = week.copy_to(next(copies)) if is_taken else there
            result = there.human(action, *names, reason="so")
            told += [] if result["ok"] else [result["message"]]

    assert not [text for text in told if re.search(FOR_THE_AGENT, text)]
    for door, line in dict.fromkeys(each for text in told for each in advice_in(text)):
        there = week.copy_to(next(copies))
        for _ in range(4):  # a refusal's own advice is followed in turn, as is "answer again"
            is_taken, said = door(there, line)
            assert "This workflow accepts" not in said, f"{line} was advised, and got: {said}"
            if is_taken or not (more := [(door, line)] if "again" in said else advice_in(said)):
                break
            door, line = more[0]
        assert is_taken or re.search("(?i)ask the agent to|Begin a new|Next: run `git", said), (
            f"{line}: {said}"
        )


@pytest.mark.parametrize("channel", ["chat", "terminal"])
@pytest.mark.parametrize("channels", CHANNELS)
def test_no_refusal_sends_a_human_to_a_channel_that_the_workflow_does_not_take(week, channels, channel):
    plan_waits(week)
    state = week.project.state()
    state["workflow"]["approvals"] = accepted = channels.split(", ")
    codes = set(re.findall(r'case "(\w+)"', inspect.getsource(messages))) - {"human_only"}
    assert len(codes) > 30
    for code in codes:
        request = {"action": "approve", "checkpoint": "build", "actor": {"kind": "human", "channel": channel}}
        said = refusal_text(state, request, Refusal(code, ["app.py"]))
        assert not re.search(FOR_THE_AGENT, said), said
        assert "chat" in accepted or "/phasegate:" not in said, said
        assert "terminal" in accepted or not re.search(
            "`phasegate (approve|override|skip|resume|accept)", said
        ), said
