"""The one transition table. It decides requests, replays the log and draws the diagram."""

from __future__ import annotations

from transitions import Machine

STATES = NOT_STARTED, IN_PROGRESS, PENDING, APPROVED = (
    "not_started",
    "in_progress",
    "pending_review",
    "approved",
)

# fmt: off
TABLE = (
    # trigger    from                                 to           who       event
    ("start",    [NOT_STARTED],                       IN_PROGRESS, "anyone", "checkpoint.started"),
    ("submit",   [IN_PROGRESS],                       PENDING,     "anyone", "checkpoint.submitted"),
    ("approve",  [PENDING],                           APPROVED,    "human",  "checkpoint.approved"),
    ("reject",   [PENDING],                           IN_PROGRESS, "human",  "checkpoint.rejected"),
    ("reopen",   [PENDING, APPROVED],                 IN_PROGRESS, "anyone", "checkpoint.reopened"),
    ("reset",    [IN_PROGRESS, PENDING, APPROVED],    NOT_STARTED, "system", "checkpoint.reset"),
    ("override", [NOT_STARTED, IN_PROGRESS, PENDING], APPROVED,    "human",  "checkpoint.overridden"),
    *(("import", list(STATES),                        state,       "system", "checkpoint.imported")
      for state in STATES),
)
# fmt: on

WHO = {trigger: who for trigger, _, _, who, _ in TABLE}
EVENTS = {trigger: event for trigger, _, _, _, event in TABLE}
TRIGGERS = {event: trigger for trigger, event in EVENTS.items()}

_MACHINE = Machine(
    model=None,
    states=list(STATES),
    initial=NOT_STARTED,
    auto_transitions=False,
    transitions=[[trigger, sources, to] for trigger, sources, to, _, _ in TABLE],
)


def destination(trigger: str, status: str, wanted: str | None = None) -> str | None:
    """Where `trigger` leads from `status`, if anywhere. Only an import has a choice, and takes `wanted`."""
    # The library reads "" and "*" as wildcards, so names are checked first.
    if trigger not in WHO or status not in STATES:
        return None
    reachable = [str(move.dest) for move in _MACHINE.get_transitions(trigger, source=status)]
    if trigger == "import":
        return wanted if wanted in reachable else None
    return reachable[0] if reachable else None
