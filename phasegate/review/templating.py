"""The templates' environment. Every value is escaped, and has its invisible characters spelled out."""

from __future__ import annotations

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from phasegate.review.queue import has_endorsed
from phasegate.statemachine.submissions.messages import OUTCOMES, flag_texts, place
from phasegate.statemachine.text import counted, one_line, visible
from phasegate.views import phrases

STATIC = Path(__file__).parent / "static"


def _shown(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    tone_of=phrases.tone_of,
    age=phrases.age,
    origin=phrases.origin,
    channel_of=phrases.channel_of,
    channel_word=phrases.channel_word,
    result=phrases.result,
    detail_of=phrases.detail_of,
    counted=counted,
    place=place,
    flag_texts=flag_texts,
    one_line=one_line,
)
TEMPLATES.tests.update(endorsed_by=has_endorsed)
TEMPLATES.globals.update(
    VOUCHED=phrases.VOUCHED,
    MODULES=sorted(path.name for path in (STATIC / "js").iterdir()),
    OUTCOMES=OUTCOMES,
)
