"""A bench as asv sees it: a grid of parameters, and a benchmark for each metric."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from boostwatch.dashboard.history import SHORTFALLS, Line
from boostwatch.dashboard.names import plain

BRANCH = "xgboost"
ABSENT = "-"
"""The value of an axis that only other cases of the bench have."""
_MOST_GAPS = 2000
"""asv holds the whole product of the axes, of which a pairwise bench has a vanishing share."""
_UNITS = {"energy": "joules", "imbalance": "times the mean", "world_size": "workers"}
_UNITS |= {"capacity": "rows"} | dict.fromkeys(SHORTFALLS.values(), "short of 1")


def unit_of(metric: str) -> str:
    if metric.endswith("_time"):
        return "seconds"
    if metric.endswith(("_peak", "_leak", "_footprint", "_bytes")):
        return "bytes"
    return _UNITS.get(metric, metric)


@dataclass
class Grid:
    name: str
    axes: dict[str, list[str]]
    metrics: list[str]
    cells: dict[str, dict[int, Line]]
    """By machine, and by place in the product of the axes."""
    is_listed: bool
    """Whether one axis of labels stands for the bench's own."""

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def benchmark(self, metric: str) -> str:
        return f"{self.name}.{metric}"

    def graph(self, machine: str, metric: str) -> str:
        """Where asv puts it in the site."""
        return f"graphs/branch-{BRANCH}/machine-{machine}/{self.benchmark(metric)}.json"

    def place(self, line: Line) -> dict[str, str]:
        own = _axes_of(line, self.is_listed)
        return {axis: own.get(axis, ABSENT) for axis in self.axes}


def make_grids(lines: Iterable[Line]) -> list[Grid]:
    benches = defaultdict(list)
    for line in lines:
        benches[f"{plain(line.suite)}.{plain(line.case.name)}"].append(line)
    return [_grid(name, benches[name]) for name in sorted(benches)]


def span(places: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """Every axis with its values, in order of appearance, or of size if all are counts."""
    places = list(places)
    axes = {}
    for axis in dict.fromkeys(axis for place in places for axis in place):
        values = list(dict.fromkeys(place.get(axis, ABSENT) for place in places))
        axes[axis] = sorted(values, key=int) if all(map(str.isdecimal, values)) else values
    return axes


def _grid(name: str, lines: list[Line]) -> Grid:
    labelled = {line.case.label: line.case.axes for line in lines}
    gaps = math.prod(map(len, span(labelled.values()).values())) - len(labelled)
    is_listed = gaps > max(_MOST_GAPS, len(labelled))
    axes = span(_axes_of(line, is_listed) for line in lines)
    if len(editions := axes.pop("edition")) > 1:
        axes["edition"] = editions[::-1]  # asv draws the first few
    metrics = set[str]().union(*(values for line in lines for values in line.values.values()))
    grid = Grid(name, axes, sorted(metrics), {}, is_listed)
    for line in lines:
        index = 0
        for axis, value in grid.place(line).items():
            index = index * len(axes[axis]) + axes[axis].index(value)
        grid.cells.setdefault(line.machine, {})[index] = line
    return grid


def _axes_of(line: Line, is_listed: bool) -> dict[str, str]:
    name = line.case.name
    # asv shows a parameter's value as text, so a name that had to be changed is safe there.
    axes = {} if plain(name) == name else {"name": name}
    axes |= {plain(axis, also=".-"): value for axis, value in line.case.axes.items()}
    return ({"case": line.case.label} if is_listed else axes) | {"edition": str(line.edition)}
