"""`PHASEGATE_DEBUG=1`: one line for each decision, with its session, its call and its reason."""

import re

DEBUG = {"PHASEGATE_DEBUG": "1"}


def lines_of(text, event):
    return [line for line in text.splitlines() if line.startswith(f"event='{event}'")]


def test_a_denied_write_says_why_on_standard_error_alone(repo):
    session = repo.do("begin t").status()["session"]["id"]
    reply = repo.hook(repo.payload("PreToolUse", "Write", {"file_path": "src/a\x1b[2J.py"}), DEBUG)
    (line,) = lines_of(reply.stderr, "gate.denied")
    assert re.match(rf"event='gate.denied' session='{session}' call='\w{{32}}' reason='not_approved'", line)
    assert "needs='plan'" in line and "\x1b" not in reply.stderr and reply.denial


def test_so_does_a_write_that_takes_the_fast_path(repo):
    assert not repo.planned().write("src/a.py")
    reply = repo.hook(repo.payload("PreToolUse", "Write", {"file_path": f"{repo.path}/src/a.py"}), DEBUG)
    assert "reason='approved'" in lines_of(reply.stderr, "gate.allowed")[0]


def test_a_refused_request_names_its_command_and_the_condition_that_failed(repo):
    done = repo.do("begin t").cli("start", "build", env=DEBUG)
    assert "call='start' reason='out_of_order'" in lines_of(done.stderr, "request.refused")[0]


def test_nothing_is_said_unless_it_is_asked_for(repo):
    assert repo.hook(repo.payload("PreToolUse", "Write", {"file_path": "src/a.py"})).stderr == ""
