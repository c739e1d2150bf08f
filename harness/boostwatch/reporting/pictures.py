"""Chooses a report's pictures, of which a page has only so many."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import matplotlib.style
from matplotlib.figure import Figure

from boostwatch.reporting import charts, grid
from boostwatch.reporting.charts import Series
from boostwatch.reporting.model import Report
from boostwatch.spec.cases import Case, label_of
from boostwatch.spec.records import Record

MOST_OF_A_KIND = 4
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "boostwatch",
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.markersize": 4,
}


@dataclass(frozen=True)
class Gallery:
    key: str
    title: str
    pictures: list[tuple[str, str]]
    """Each caption, with its SVG."""
    left_out: int = 0


def draw_galleries(report: Report) -> list[Gallery]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser sets the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return [gallery for gallery in _galleries(report) if gallery.pictures]


def _galleries(report: Report) -> Iterator[Gallery]:
    grids = []
    for build in report.builds:
        if entries := [e for e in report.entries if e.record and e.build.name == build.name]:
            grids.append((build.name, _svg(grid.draw_outcomes(entries))))
    yield Gallery("outcomes", "Outcomes by rows and devices", grids)

    sizes = _families(report, lambda case: _without(case, charts.size_axis(case)), charts.sized)
    yield _gallery("sizes", "Time and memory against size", sizes, charts.draw_sizes)
    scaling = _families(report, lambda case: _without(case, "devices"), charts.scaled)
    yield _gallery("scaling", "Scaling against the ideal", scaling, charts.draw_scaling)
    timelines = _families(report, lambda case: case.label, charts.traced)
    yield _gallery("memory", "Memory over time", timelines, charts.draw_timelines)


def _families(
    report: Report, caption: Callable[[Case], str], usable: Callable[[list[Record]], list[Record]]
) -> dict[str, Series]:
    """The records that share a picture. Those with findings come first, and then the largest."""
    families: defaultdict[str, Series] = defaultdict(lambda: defaultdict(list))
    troubled = {caption(e.record.case) for e in report.entries if e.record and e.code}
    for entry in report.entries:
        if report.base and entry.before:
            # Both sides may have one name.
            families[caption(entry.before.case)][f"base: {report.base.name}"].append(entry.before)
        if entry.record:
            families[caption(entry.record.case)][entry.build.name].append(entry.record)
    drawable = {
        name: series
        for name, family in families.items()
        if (series := {build: kept for build, rs in family.items() if (kept := usable(rs))})
    }

    def interest(name: str) -> tuple[bool, int]:
        works = (record.case.work for records in drawable[name].values() for record in records)
        return name in troubled, max(work.rows * work.cols for work in works)

    return {name: drawable[name] for name in sorted(drawable, key=interest, reverse=True)}


def _without(case: Case, axis: str) -> str:
    return label_of(case.name, {k: v for k, v in case.axes.items() if k not in (axis, "scaled")})


def _gallery(
    key: str, title: str, families: Mapping[str, Series], draw: Callable[[Series], Figure]
) -> Gallery:
    pictures = [(name, _svg(draw(families[name]))) for name in list(families)[:MOST_OF_A_KIND]]
    return Gallery(key, title, pictures, len(families) - len(pictures))


def _svg(figure: Figure) -> str:
    output = io.StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(output, format="svg", metadata=metadata)
    return "<svg" + output.getvalue().partition("<svg")[2]
