"""Lays the stored runs out along one axis of builds."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from boostwatch.dashboard.names import build_key, build_name, machine_name
from boostwatch.judge.summary import BareCase, BareRecord
from boostwatch.spec.cases import digest, work_in
from boostwatch.spec.records import Build, Machine, Run
from boostwatch.store import Store

FAILED, SKIPPED = "failed", "skipped"
SHORTFALLS = {
    name: f"{name}_shortfall"
    for name in ("auc", "accuracy", "ndcg", "r2", "strong_efficiency", "weak_efficiency")
}
"""asv takes lower for better, so these are published as 1 less their value."""

Values = dict[str, float]


@dataclass(eq=False)
class Point:
    """One measuring of a build. Runs that share no case, as shards do, share a point."""

    name: str
    build: Build
    started: datetime
    repeat: int
    runs: list[Run] = field(default_factory=list)
    revision: int = 0
    """Its place on the axis."""

    @property
    def hash(self) -> str:
        return digest(self.name)

    @property
    def timestamp(self) -> int:
        return int(self.started.timestamp() * 1000)

    @property
    def order(self) -> tuple[object, ...]:
        is_final = not re.match(r"[\d.]*[-_]?(dev|rc|a|b)", self.build.version)
        return self.build.release, is_final, self.started


@dataclass(eq=False)
class Line:
    """One case on one kind of machine."""

    machine: str
    suite: str
    case: BareCase
    edition: int
    """Counts the different works that have had the case's label."""
    first_run: datetime
    last_run: datetime
    values: dict[Point, Values] = field(default_factory=dict)
    is_current: bool = True
    """Whether neither another edition on its device nor a new name has taken its place."""


class History:
    def __init__(self, store: Store) -> None:
        self.machines: dict[str, Machine] = {}
        self.lines: dict[tuple[str, str, str], Line] = {}
        """By machine, suite and case id."""
        self.point_of: dict[str, Point] = {}
        """By run id."""
        self._repeats: defaultdict[tuple[str, str], list[Point]] = defaultdict(list)
        self._editions: defaultdict[tuple[str, str, str], list[Line]] = defaultdict(list)
        # A file at a time, as a year's samples and timelines would fill the memory.
        for run, records in store.read(Run, BareRecord, lambda _: True):
            if records:
                self._add(run, records)
        self.points = sorted(dict.fromkeys(self.point_of.values()), key=lambda point: point.order)
        for revision, point in enumerate(self.points):
            point.revision = revision
        last_named = {_work(line): line.first_run for line in self.lines.values()}
        for editions in self._editions.values():
            by_age = sorted(editions, key=lambda line: line.last_run)
            newest = {line.case.work.device: line for line in by_age}.values()
            for line in editions:
                line.is_current = line in newest and line.last_run >= last_named[_work(line)]

    def _add(self, run: Run, records: list[BareRecord]) -> None:
        machine = machine_name(run.machine)
        self.machines[machine] = run.machine
        lines = [self._line(machine, run, record.case) for record in records]
        if run.id not in self.point_of:  # a resumed run has several files
            self.point_of[run.id] = self._point(run, lines)
            self.point_of[run.id].runs.append(run)
        point = self.point_of[run.id]
        for line, record in zip(lines, records, strict=True):
            line.values[point] = _values(record)

    def _line(self, machine: str, run: Run, case: BareCase) -> Line:
        suite, started = run.suite, run.started
        if (key := (machine, suite, case.id)) not in self.lines:
            editions = self._editions[machine, suite, case.label]
            editions.append(Line(machine, suite, case, len(editions) + 1, started, started))
            self.lines[key] = editions[-1]
        self.lines[key].last_run = started
        return self.lines[key]

    def _point(self, run: Run, lines: list[Line]) -> Point:
        """The build's latest, unless one of these cases is already there."""
        repeats = self._repeats[build_key(run.build)]
        if repeats and not any(repeats[-1] in line.values for line in lines):
            return repeats[-1]
        if repeats:
            name = f"{repeats[0].name}~{len(repeats) + 1}"
        else:
            name = build_name(run.build, {point.name for point in self.point_of.values()})
        repeats.append(Point(name, run.build, run.started, len(repeats) + 1))
        return repeats[-1]


def _work(line: Line) -> tuple[str, str, str]:
    return line.machine, line.suite, work_in(line.case.id)


def _values(record: BareRecord) -> Values:
    if record.problem:
        return {SKIPPED if record.problem.outcome == "skipped" else FAILED: 1.0}
    values = {name: metric.value for name, metric in record.metrics.items()}
    for name in SHORTFALLS.keys() & values.keys():
        values[SHORTFALLS[name]] = 1 - values.pop(name)
    values[FAILED] = 0.0
    return values
