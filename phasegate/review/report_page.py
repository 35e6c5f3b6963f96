"""`report`: logs as one self-contained page."""

from __future__ import annotations

from markupsafe import Markup

from phasegate.review.templating import STATIC, TEMPLATES
from statemachine.model.shapes import Json

MARK = b'name="generator" content="phasegate"'


def render(summaries: list[Json]) -> str:
    style = Markup((STATIC / "page.css").read_text("utf-8"))
    return TEMPLATES.get_template("report.html").render(logs=summaries, style=style)
