"""The report as one self-contained page, with an index by repository and branch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from phasegate.events.event import now
from phasegate.report.verdict import MARKS, marks_of_log, verdict_on
from phasegate.review.templating import STATIC, TEMPLATES
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import FILES_CHANGED

GENERATOR = b'name="generator" content="phasegate"'
"""Near the top of every report, which may therefore be overwritten."""


def render(logs: list[Json], head: str | None, since: str | None, unseen: Sequence[str] = ()) -> str:
    style = "".join((STATIC / name).read_text("utf-8") for name in ("page.css", "report.css"))
    return TEMPLATES.get_template("report.html").render(
        logs=logs,
        verdict=verdict_on(logs, unseen),
        index=_index(logs),
        MARKS=MARKS,
        FILES_CHANGED=FILES_CHANGED,
        head=head,
        since=since,
        now=now(),
        style=Markup(style),
    )


def _index(logs: list[Json]) -> list[Json]:
    """Each entry is a piece of work, or a log that has more to say than its work does. The unknown come last."""
    places: dict[str | None, dict[str | None, list[Json]]] = {}
    for number, log in enumerate(logs, 1):
        own, pieces = marks_of_log(log), [*reversed(log["work"])]
        if own or not pieces or not log["verification"]["verified"]:
            pieces.insert(0, None)
        for piece in pieces:
            origin = (piece or log)["origin"]
            entry = {"number": number, "log": log, "piece": piece, "marks": piece["marks"] if piece else own}
            repository = origin["repository"] or log["origin"]["repository"]
            places.setdefault(repository, {}).setdefault(origin["branch"], []).append(entry)
    return [
        {
            "name": name,
            "branches": [{"name": each, "entries": places[name][each]} for each in _sorted(places[name])],
        }
        for name in _sorted(places)
    ]


def _sorted(names: Iterable[str | None]) -> list[str | None]:
    return sorted(names, key=lambda name: (name is None, str(name).lower()))
