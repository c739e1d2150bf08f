"""A report as one page that needs no other file, and the list of such pages."""

import functools
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from boostwatch.judge.outcomes import describe
from boostwatch.reporting.model import VERDICTS, Report, shortened
from boostwatch.units import format_count, printable

if TYPE_CHECKING:
    from jinja2 import Environment

    from boostwatch.reporting.archive import Night


def render_html(report: Report, has_index: bool = False) -> str:
    from boostwatch.reporting.pictures import draw_galleries

    template = _templates().get_template("report.html")
    return template.render(report=report, galleries=draw_galleries(report), has_index=has_index)


def render_index(nights: Sequence["Night"], reports: Sequence[Report]) -> str:
    """The first nights have reports."""
    return _templates().get_template("index.html").render(rows=list(zip_longest(nights, reports)))


@functools.cache
def _templates() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("boostwatch.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {"VERDICTS": VERDICTS}
    environment.filters |= {"counted": format_count, "described": describe, "shortened": shortened}
    return environment
