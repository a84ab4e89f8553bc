"""The templates, in which every value is text unless it was built as markup here."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tieout.domain.rubric import DIMENSIONS
from tieout.domain.tracing import MEANINGS
from tieout.orchestrator.console.terminal import counted, dollars, duration, percent, score_or_bounds, since, span
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.reports.text.leaderboard import corrected_blocks, difference_cells
from tieout.orchestrator.viewer.links import url
from tieout.orchestrator.viewer.passages import folded, marked
from tieout.orchestrator.viewer.standings import rank_text, score_axis
from tieout.orchestrator.viewer.trajectory import tool_input
from tieout.orchestrator.viewer.verdicts import standing

STATIC = Path(__file__).with_name("static")


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(**values)


def compile_templates() -> None:
    for name in _templates().list_templates():
        _templates().get_template(name)


def stylesheet(*names: str) -> Markup:
    return Markup("".join((STATIC / f"{name}.css").read_text() for name in names))


def _shown(value: object) -> object:
    """Control characters are spelt out, so that none can hide or reorder the text around it."""
    return inert(value) if type(value) is str else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("tieout.orchestrator.viewer"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        each.__name__: each for each in (counted, difference_cells, dollars, duration, percent, rank_text, span, since)
    }
    templates.globals |= {
        each.__name__: each for each in (folded, marked, score_axis, score_or_bounds, standing, stylesheet)
    }
    templates.globals |= {
        "url": url,
        "tool_input": tool_input,
        "corrected_blocks": corrected_blocks,
        "DIMENSIONS": DIMENSIONS,
        "MEANINGS": MEANINGS,
    }
    return templates
