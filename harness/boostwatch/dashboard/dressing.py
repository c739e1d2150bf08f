"""Makes asv's pages work without a network, and speak of builds."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2

from boostwatch.dashboard.grids import Grid
from boostwatch.dashboard.history import FAILED, SKIPPED, History
from boostwatch.errors import CannotMeasureError

OWN_SCRIPT = "boostwatch.js"
BUILDS_PAGE = "builds.html"
_HERE = Path(__file__).parent
_LINKS = {"Builds": BUILDS_PAGE, "Reports": "reports/index.html"}
_PATCHES = [
    ("graphdisplay.js", "Label = 'commits'", "Label = 'XGBoost builds'"),
    ("regressions.js", ">Commit", ">Build"),
    ("regressions.js", "factor.toFixed(2) + 'x'", "isFinite(factor) ? {} : 'from 0'"),
    ("regressions.js", "parseFloat(a.replace(/x/, ''))", "({} || 1e9)"),
    ("regressions.js", "parseFloat(b.replace(/x/, ''))", "({} || 1e9)"),
    ("summarylist.js", "('data-sort-value', -1e99)", "{}.text(row.outcome).addClass(row.outcome)"),
]
"""Each is a script of asv's, a text in it, and what replaces that, where {} stands for the text."""


def dress(history: History, grids: Sequence[Grid], site: Path) -> None:
    shutil.copytree(_HERE / "www", site, dirs_exist_ok=True, copy_function=shutil.copyfile)
    page = (site / "index.html").read_text()
    page = re.sub(r'(<script src|<link rel="stylesheet" href)="https://([^"]+)"[^>]*', _local, page)
    own = f'<script src="{OWN_SCRIPT}"></script><link rel="stylesheet" href="boostwatch.css">'
    page = page.replace("</head>", f"{own}</head>")
    links = "".join(f'<li><a href="{url}">{text}</a></li>' for text, url in _LINKS.items())
    page = page.replace(title := '<li id="nav-li-graphdisplay">', links + title)
    (site / "index.html").write_text(page)

    for script, old, new in _PATCHES:
        (site / script).write_text((site / script).read_text().replace(old, new.format(old)))
    for machine in history.machines:
        _mend_list(grids, machine, site)

    index = json.loads((site / "index.json").read_text())
    names = {point.revision: point.name for point in history.points}
    index |= {"revision_to_hash": names, "hash_length": max(map(len, names.values()))}
    (site / "index.json").write_text(json.dumps(index))

    template = jinja2.Template((_HERE / f"{BUILDS_PAGE}.jinja").read_text(), autoescape=True)
    (site / BUILDS_PAGE).write_text(template.render(points=history.points), encoding="utf-8")

    for grid in grids:
        _mend_thumbnails(grid, site)
        for machine in history.machines.keys() - grid.cells.keys():  # the page asks for them all
            for metric in grid.metrics:
                (site / grid.graph(machine, metric)).write_text("[[0, null]]")


def _mend_list(grids: Sequence[Grid], machine: str, site: Path) -> None:
    """asv's goes on showing the last good values of a case that fails."""
    outcomes = {
        (grid.benchmark(metric), index): outcome
        for grid in grids
        for index, line in grid.cells.get(machine, {}).items()
        for outcome in (FAILED, SKIPPED)
        if line.values[max(line.values, key=lambda point: point.revision)].get(outcome)
        for metric in grid.metrics
    }
    path = (site / grids[0].graph(machine, FAILED)).with_name("summary.json")
    rows = json.loads(path.read_text())
    for row in rows:
        if outcome := outcomes.get((row["name"], row["idx"] or 0)):
            row |= {"outcome": outcome, "last_value": None, "prev_value": None, "change_rev": None}
    path.write_text(json.dumps(rows))


def _mend_thumbnails(grid: Grid, site: Path) -> None:
    """asv's are geometric means of all lines, which join editions and hide a failure among 0s."""
    lines = [line for cells in grid.cells.values() for line in cells.values()]
    starts = [min(p.revision for p in line.values) for line in lines if line.edition > 1]
    for metric in grid.metrics:
        path = site / "graphs" / "summary" / f"{grid.benchmark(metric)}.json"
        if metric == FAILED:
            counts: defaultdict[int, float] = defaultdict(float)
            for point, values in (pair for line in lines for pair in line.values.items()):
                counts[point.revision] += values.get(FAILED, 0)
            path.write_text(json.dumps(sorted(counts.items())))
        elif starts:
            points = json.loads(path.read_text())
            path.write_text(json.dumps([point for point in points if point[0] >= max(starts)]))


def _local(match: re.Match[str]) -> str:
    name = match[2].rpartition("/")[2]
    for own in (name, name.replace(".min.", ".")):
        if (_HERE / "www" / "vendor" / own).exists():
            return f'{match[1]}="vendor/{own}"'
    raise CannotMeasureError(f"This asv's pages need {name}, which boostwatch does not carry")
