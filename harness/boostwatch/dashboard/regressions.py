"""The regressions page and its feed: asv's steps, failing cases, and what the gate holds open."""

import html
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from asv.feed import FeedEntry, write_atom
from asv.util import human_value

from boostwatch.dashboard.grids import Grid, unit_of
from boostwatch.dashboard.history import FAILED, History, Line, Point
from boostwatch.dashboard.names import build_key, machine_name
from boostwatch.errors import Exit
from boostwatch.judge.ledger import open_streaks
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.metrics import rules_for
from boostwatch.store import Store
from boostwatch.units import format_change, printable

Series = tuple[Line, str]
"""With a metric."""


class Step(NamedTuple):
    point: Point
    before: float
    after: float


@dataclass
class Regression:
    grid: Grid
    index: int
    line: Line
    metric: str
    steps: list[Step]

    @property
    def name(self) -> str:
        values = ", ".join(self.grid.place(self.line).values())
        return self.grid.benchmark(self.metric) + (f"({values})" if self.grid.axes else "")


def rewrite_regressions(store: Store, history: History, grids: Sequence[Grid], site: Path) -> int:
    """Returns how many series have regressed."""
    page, verdicts = site / "regressions.json", _Verdicts(store, history)
    steps: defaultdict[Series, dict[Point, Step]] = defaultdict(dict)
    for series, step in [*_detected(page, history, grids), *_failures(history)]:
        if not verdicts.excuses(series, step):
            steps[series][step.point] = step
    for series, step in verdicts.standing.items():
        steps[series].setdefault(step.point, step)
    regressions = [
        Regression(grid, index, line, metric, sorted(found.values(), key=_revision))
        for grid in grids
        for cells in grid.cells.values()
        for index, line in cells.items()
        for metric in grid.metrics
        if line.is_current and (found := steps.get((line, metric)))
    ]
    page.write_text(json.dumps({"regressions": [_row(found) for found in regressions]}))
    entries = [_entry(found, step) for found in regressions for step in found.steps]
    entries.sort(key=lambda entry: entry.updated, reverse=True)
    feed = str(site / "regressions.xml")
    write_atom(feed, entries, "boostwatch", "XGBoost regressions", "boostwatch.asv")
    return len(regressions)


def _revision(step: Step) -> int:
    return step.point.revision


def _detected(page: Path, history: History, grids: Sequence[Grid]) -> Iterator[tuple[Series, Step]]:
    """asv's own, where the gate could mind them. A phase's peak would repeat the overall one."""
    graphs = {
        g.graph(m, metric): (g.cells[m], metric)
        for g in grids
        for m in g.cells
        for metric in g.metrics
    }
    for _, graph, _, index, _, _, jumps in json.loads(page.read_text())["regressions"]:
        cells, metric = graphs[graph]
        line = cells[index or 0]
        rule = rules_for(line.case.work.device, line.case.work.engine, {}).get(metric)
        for _, revision, before, after in jumps:
            point = history.points[revision]
            is_judged = rule and not rule.whole and after - before > rule.floor
            if is_judged and not _is_repeat(line, point):
                yield (line, metric), Step(point, before, after)


def _is_repeat(line: Line, point: Point) -> bool:
    """Between two runs of one build, only the gate can tell a regression from a slower host."""
    last = _last_before(line, point)
    return last is not None and build_key(last.build) == build_key(point.build)


def _failures(history: History) -> Iterator[tuple[Series, Step]]:
    """Cases that passed once and fail now, however often they have failed before."""
    for line in history.lines.values():
        ran = [point for point in history.points if FAILED in line.values.get(point, ())]
        failed = [line.values[point][FAILED] for point in ran]
        if 0 in failed and failed[-1]:
            yield (line, FAILED), Step(ran[len(ran) - failed[::-1].index(0)], 0, 1)


class _Verdicts:
    """What the gate has said of each series."""

    def __init__(self, store: Store, history: History) -> None:
        self._history = history
        self._accepted: dict[Series, int] = {}
        self._bounds: defaultdict[Series, list[tuple[range, float]]] = defaultdict(list)
        """The revisions from a baseline to a suspect, and the most that they can have risen by."""
        judgements = list(store.read(Judgement, Finding, lambda j: j.run in history.point_of))
        for header, findings in judgements:
            for series, point, finding in self._placed(header, findings):
                base = history.point_of.get(finding.baseline or "")
                if header.accepted_because:
                    self._accepted[series] = point.revision
                elif base and finding.interval and finding.exit_code != Exit.FAILED:
                    most = finding.interval[1] if finding.verdict == "inconclusive" else 1
                    self._bounds[series].append((range(base.revision, point.revision), most))
        self.standing: dict[Series, Step] = {}
        """From the run that first showed each."""
        for streak in open_streaks(judgements):
            placed = [found for header, one in streak for found in self._placed(header, [one])]
            for series, point, finding in placed:
                if step := _step_of(finding, series[0], point):
                    self.standing.setdefault(series, step)
            for (_, earlier, before), (series, later, after) in pairwise(placed):
                if _is_no_worse(before, after, series[0]):
                    self._bounds[series].append((range(earlier.revision, later.revision), 1))

    def excuses(self, series: Series, step: Step) -> bool:
        """Whether it was accepted, or measured again and ruled out, as a slower host's is."""
        revision = step.point.revision
        return revision <= self._accepted.get(series, -1) or any(
            revision - 1 in span and step.after > step.before * most
            for span, most in self._bounds.get(series, ())
        )

    def _placed(
        self, header: Judgement, findings: Sequence[Finding]
    ) -> Iterator[tuple[Series, Point, Finding]]:
        machine, point = machine_name(header.machine), self._history.point_of[header.run]
        for finding in findings:
            if line := self._history.lines.get((machine, header.suite, finding.case)):
                metric = FAILED if finding.metric == OUTCOME else finding.metric
                yield (line, metric), point, finding


def _is_no_worse(before: Finding, after: Finding, line: Line) -> bool:
    """Whether an open regression, measured again, is as large as it was."""
    rule = rules_for(line.case.work.device, line.case.work.engine, {}).get(after.metric)
    if not (rule and before.ratio and after.ratio and before.baseline == after.baseline):
        return False
    return after.ratio < before.ratio * (1 + rule.threshold + rule.margin)


def _step_of(finding: Finding, line: Line, point: Point) -> Step | None:
    if finding.metric == OUTCOME:
        return Step(point, 0, 1)
    if finding.base is not None and finding.head is not None:
        return Step(point, finding.base, finding.head)
    value = line.values.get(point, {}).get(finding.metric)
    return Step(point, value / finding.ratio, value) if value and finding.ratio else None


def _row(found: Regression) -> list[object]:
    """As asv's page reads it."""
    line, steps = found.line, found.steps
    jumps = [[_range_start(line, s.point), s.point.revision, s.before, s.after] for s in steps]
    return [
        found.name,
        found.grid.graph(line.machine, found.metric),
        {"machine": line.machine},
        found.index if found.grid.axes else None,
        steps[-1].after,
        min(step.before for step in steps),
        jumps,
    ]


def _last_before(line: Line, point: Point) -> Point | None:
    earlier = (other for other in line.values if other.revision < point.revision)
    return max(earlier, key=lambda other: other.revision, default=None)


def _range_start(line: Line, point: Point) -> int | None:
    """Only if builds between went unmeasured, as any of them may be to blame."""
    last = _last_before(line, point)
    return last.revision if last and last.revision < point.revision - 1 else None


def _entry(found: Regression, step: Step) -> FeedEntry:
    line, point, unit = found.line, step.point, unit_of(found.metric)
    place = {f"p-{axis}": value for axis, value in found.grid.place(line).items()}
    query = urlencode({"machine": line.machine, "commits": point.name} | place, quote_via=quote)
    link = f"index.html#{found.grid.benchmark(found.metric)}?{query}"
    name = printable(found.name)  # for XML
    if found.metric == FAILED:
        change, detail = "Failing:", "The case does not pass"
    else:
        change = format_change(step.after / step.before - 1) if step.before > 0 else "Risen:"
        detail = f"From {human_value(step.before, unit)} to {human_value(step.after, unit)}"
    content = html.escape(f"{detail} since XGBoost {point.name}, on {line.machine}.")
    identity = [line.machine, line.suite, line.case.id, found.metric, point.name]
    return FeedEntry(f"{change} {name}", point.started, link, content, identity)
