"""Many logs on a server, made quickly by copying the events of a real one."""

import itertools
import re

from phasegate.events.event import START, digest, encode, new_id, parse
from phasegate.statemachine.audit import Replay
from phasegate.statemachine.git.blobs import named_in
from phasegate.statemachine.store import journal, provenance
from phasegate.statemachine.store.server_log import server_at


class Crowd:
    def __init__(self, database):
        self.database, self.servers = database, {}

    def copy(self, repo, target=None, login="agent", **origin):
        """A new log with this project's history, each event written by the role that would have. Returns its id."""
        log, renamed, replay, steps = new_id(), {}, Replay(), []
        for old in repo.project.journal.store.read():
            event = {
                **parse(re.sub(r"[0-9a-f]{64}", lambda each: renamed.get(each[0], each[0]), old)),
                "log": log,
            }
            if target and event["type"] == "session.begun":
                event["data"]["target"] = target
            replay.take(line := encode(event))
            renamed[digest(old)] = digest(line)
            steps.append((event, line, replay.state))
        head = START
        for is_human, run in itertools.groupby(steps, lambda step: step[0]["actor"]["kind"] == "human"):
            events, lines, states = zip(*run, strict=True)
            entries = list(zip(events, lines, strict=True))
            self.store("rita" if is_human else login, log).append(
                head, entries, journal.to_snapshot(states[-1])
            )
            head = states[-1]["head"]
        shown = [each["submission"] for each in replay.state["checkpoints"].values() if each["submission"]]
        self.store(login, log).put_blobs(
            repo.project.fetch([blob for each in shown for blob in named_in(each)])
        )
        if origin:
            provenance.keep(self.store(login, log), {1: origin})
        return log

    def store(self, role, log):
        if role not in self.servers:
            self.servers[role] = server_at(self.database.address(role))
            self.servers[role].seconds = 60
        return self.servers[role].store(log)

    def close(self):
        for server in self.servers.values():
            server.close()
