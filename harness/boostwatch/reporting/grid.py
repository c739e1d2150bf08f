"""Draws the outcomes of a build's cases, by rows and devices."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from boostwatch.errors import Exit
from boostwatch.reporting.model import Entry, shortened
from boostwatch.spec.cases import Case
from boostwatch.units import format_count, printable

Line = tuple[str, int, str]
"""A bench, a number of rows to sort by, and their wording."""

_MOST_LINES = 30
_COLOURS = _RED, _AMBER, _GREY, _GREEN = "#f4a6a3", "#fbdf9a", "#e1e4e8", "#bfe5c7"
"""The worst first."""
_CELL_WIDTH, _CELL_HEIGHT, _LETTER_WIDTH = 1.45, 0.26, 0.075
"""Inches."""


def draw_outcomes(entries: Sequence[Entry]) -> Figure:
    """A cell names the worst of its cases. Large suites get coarser lines."""
    cases = [(entry.record.case, entry) for entry in entries if entry.record]
    line_of = next(
        (way for way in _WAYS if len({way(case) for case, _ in cases}) <= _MOST_LINES), _WAYS[-1]
    )
    cells = defaultdict(list)
    for case, entry in cases:
        cells[line_of(case), (case.work.device, case.work.devices)].append(_state(entry))
    lines, columns = sorted({line for line, _ in cells}), sorted({column for _, column in cells})
    labels = [
        f"{shortened(printable(name), 30)}, {rows}" if name else rows for name, _, rows in lines
    ]

    left = 0.2 + _LETTER_WIDTH * max(map(len, labels))
    width, height = left + _CELL_WIDTH * len(columns), _CELL_HEIGHT * (len(lines) + 1.2)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((left / width, 0, 1 - left / width, _CELL_HEIGHT * len(lines) / height))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(lines) - 0.5, -0.5))
    axes.set_axis_off()
    for y, label in enumerate(labels):
        axes.text(-0.55, y, label, ha="right", va="center")
    for x, (device, count) in enumerate(columns):
        heading = format_count(count, "GPU" if device == "cuda" else "CPU worker")
        axes.text(x, -1, heading, ha="center", va="center", weight="bold")
    for (line, column), states in cells.items():
        x, y = columns.index(column), lines.index(line)
        colour, word = worst = min(states, key=lambda state: _COLOURS.index(state[0]))
        share = f"{states.count(worst)}/{len(states)} " if len(states) > 1 else ""
        axes.fill_between([x - 0.49, x + 0.49], y - 0.45, y + 0.45, color=colour, linewidth=0)
        axes.text(x, y, share + word, ha="center", va="center")
    return figure


def _state(entry: Entry) -> tuple[str, str]:
    if entry.code:
        word = entry.items[0].finding.verdict if entry.outcome == "ok" else entry.outcome
        return _RED if entry.code == Exit.FAILED else _AMBER, word
    # A fault has no finding if the run ended before it was judged.
    is_excused = entry.items or entry.outcome == "skipped"
    return _GREEN if entry.outcome == "ok" else _GREY if is_excused else _AMBER, entry.outcome


def _by_bench(case: Case) -> Line:
    return case.name, case.work.rows, format_count(case.work.rows, "row")


def _by_rows(case: Case) -> Line:
    return "", *_by_bench(case)[1:]


def _by_magnitude(case: Case) -> Line:
    most = 10 ** math.ceil(math.log10(max(case.work.rows, 1)))
    return "", most, f"up to {format_count(most, 'row')}"


_WAYS: tuple[Callable[[Case], Line], ...] = (_by_bench, _by_rows, _by_magnitude)
