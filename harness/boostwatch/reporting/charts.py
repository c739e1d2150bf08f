"""Draws measurements. Each kind has a function that picks its records, and one that draws."""

import math
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator, PercentFormatter

from boostwatch.judge.scaling import with_efficiency
from boostwatch.reporting.model import shortened
from boostwatch.spec.cases import Case
from boostwatch.spec.records import JUDGED_PHASES, Record
from boostwatch.units import format_seconds, printable

Series = dict[str, list[Record]]
"""By the name of the build."""

_PHASE_COLOURS = {"data": "C7", "etl": "C5", "matrix": "C0", "train": "C1", "predict": "C2"}
_TIMES = {f"{phase}_time": _PHASE_COLOURS[phase] for phase in JUDGED_PHASES}
_PEAKS = {"host_peak": "C4", "device_peak": "C3"}
_EFFICIENCIES = {"strong_efficiency": "C0", "weak_efficiency": "C1"}
_DASHES: tuple[Literal["-", "--", ":", "-."], ...] = ("-", "--", ":", "-.")
_MIB = 2**20
_HEIGHT = 2.6
"""Inches, without the legend."""


def size_axis(case: Case) -> str:
    return "cols" if "cols" in case.axes and "rows" not in case.axes else "rows"


def sized(records: list[Record]) -> list[Record]:
    timed = [record for record in records if "train_time" in record.metrics and _size(record)]
    return sorted(timed, key=_size) if len(set(map(_size, timed))) > 1 else []


def draw_sizes(series: Series) -> Figure:
    figure, (times, peaks) = _panels(2)
    legend: dict[str, Artist] = {}
    for axes, colours, unit in [(times, _TIMES, 1), (peaks, _PEAKS, _MIB)]:
        for records, dashes in zip(reversed(series.values()), cycle(_DASHES)):
            for name, colour in colours.items():
                values = [(_size(r), r.metrics[name].value) for r in records if name in r.metrics]
                if points := [(size, value / unit) for size, value in values if value > 0]:
                    (line,) = axes.loglog(*zip(*points, strict=True), f"o{dashes}", color=colour)
                    legend.setdefault(name, line)
            axes.set_xlabel(size_axis(records[0].case))
        _tick_logarithms(axes, format_seconds if axes is times else _plain)
    _title(times, "time")
    _title(peaks, "peak memory, MiB")
    return _with_legend(figure, legend | _builds(series))


def scaled(records: list[Record]) -> list[Record]:
    """Efficiencies are worked out again, as a shard or a comparison stores none."""
    timed = [record for record in records if "train_time" in record.metrics]
    rated = sorted((with_efficiency(r, timed) for r in timed), key=lambda r: r.case.work.devices)
    return rated if any(_EFFICIENCIES.keys() & record.metrics for record in rated) else []


def draw_scaling(series: Series) -> Figure:
    figure, (axes,) = _panels(1)
    legend: dict[str, Artist] = {"ideal": axes.axhline(1, color="grey", linewidth=1)}
    for records, dashes in zip(reversed(series.values()), cycle(_DASHES)):
        for name, colour in _EFFICIENCIES.items():
            points = {
                r.case.work.devices: r.metrics[name].value for r in records if name in r.metrics
            }
            if points:
                points = {records[0].case.work.devices: 1.0} | points
                (line,) = axes.plot(list(points), list(points.values()), f"o{dashes}", color=colour)
                legend.setdefault(name, line)
    works = [record.case.work for records in series.values() for record in records]
    axes.set_xticks(sorted({work.devices for work in works}))
    axes.set_xlabel("GPUs" if works[0].device == "cuda" else "CPU workers")
    axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _title(axes, "efficiency of matrix and training time")
    return _with_legend(figure, legend | _builds(series))


def traced(records: list[Record]) -> list[Record]:
    return [record for record in records if record.timelines]


def draw_timelines(series: Series) -> Figure:
    """A panel for each build. The workers go through the phases together, so the first's show."""
    figure, panels = _panels(len(series), is_shared=True)
    legend: dict[str, Artist] = {}
    for axes, (build, (record, *_)) in zip(panels, series.items(), strict=True):
        has_several = len(record.timelines) > 1
        for timeline in record.timelines:
            for place, kib in timeline.kib.items():
                name = "GPU" if place == "device" else place
                colour = f"C{timeline.rank}" if has_several else _PEAKS[f"{place}_peak"]
                is_aside = has_several and place == "host" and "device" in timeline.kib
                (line,) = axes.plot(
                    [step * timeline.step for step in range(len(kib) + 1)],
                    [size / 1024 for size in [*kib[:1], *kib]] or [0],
                    ":" if is_aside else "-",
                    color=colour,
                    drawstyle="steps-pre",
                )
                if is_aside:
                    legend["hosts"] = Line2D([], [], color="black", linestyle=":")
                else:
                    legend[f"{name} {timeline.rank}" if has_several else name] = line
        for phase, start, end in record.timelines[0].phases:
            colour = _PHASE_COLOURS.get(phase, "C8")
            legend[phase] = axes.axvspan(start, end, color=colour, alpha=0.16, linewidth=0)
        axes.set_xlabel("seconds")
        axes.locator_params(nbins=5)
        _title(axes, _short(build))
    panels[0].set(ylabel="MiB", xlim=(0, None), ylim=(0, None))
    return _with_legend(figure, legend)


def _size(record: Record) -> int:
    return record.case.work.cols if size_axis(record.case) == "cols" else record.case.work.rows


def _panels(count: int, is_shared: bool = False) -> tuple[Figure, list[Axes]]:
    """With fixed margins, as a layout engine would double the time."""
    figure = Figure(figsize=(width := 3.05 * max(count, 2), _HEIGHT))
    figure.subplots_adjust(left=0.7 / width, right=0.98, wspace=0.1 if is_shared else 0.25)
    panels = figure.subplots(1, count, sharex=is_shared, sharey=is_shared, squeeze=False)
    return figure, list(panels[0])


def _title(axes: Axes, title: str) -> None:
    axes.set_title(title, y=1)  # to find its own place, it would lay out every tick again


def _tick_logarithms(axes: Axes, word: Callable[[float], str]) -> None:
    """Matplotlib's own labels are mathtext, which is off."""
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: word(value)))
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        if low > 0:
            axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
        axis.set_minor_locator(NullLocator())
    axes.grid(color="#e1e4e8")


def _plain(value: float) -> str:
    return f"{value:,g}"


def _builds(series: Series) -> dict[str, Artist]:
    styles = zip(reversed(series), cycle(_DASHES)) if len(series) > 1 else ()
    return {name: Line2D([], [], color="black", linestyle=dashes) for name, dashes in styles}


def _with_legend(figure: Figure, legend: Mapping[str, Artist]) -> Figure:
    """The figure grows by as much as the legend needs."""
    labels = list(map(_short, legend))
    columns = 90 // (max(map(len, labels), default=0) + 8)
    room = 0.15 + 0.17 * math.ceil(len(labels) / columns)
    figure.set_figheight(height := _HEIGHT + room)
    figure.subplots_adjust(bottom=(room + 0.45) / height, top=1 - 0.28 / height)
    figure.legend(legend.values(), labels, loc="lower center", ncols=columns)
    return figure


def _short(name: str) -> str:
    return shortened(printable(name), 36)
