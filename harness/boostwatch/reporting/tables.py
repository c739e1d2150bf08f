"""Tables of cases that read well at 80 columns. Rich's own takes a second for 1,000 rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from boostwatch.reporting.console import text
from boostwatch.spec.cases import Case

Cells = Sequence[str | Text]
"""Figures, in ASCII. A string may have several lines."""

_NARROWEST_CASE = 12


def print_cases(
    console: Console, headings: Sequence[str], rows: Sequence[tuple[Case, Cells]]
) -> None:
    """A case wraps between its axes, in the room that the figures leave."""
    labels = [Text("case", "bold"), *(_label(case) for case, _ in rows)]
    header = [Text(f" {heading}", "bold") for heading in headings]
    table = [[*_lines(cells)] for cells in [header, *(cells for _, cells in rows)]]
    columns = zip(*(line for row in table for line in row), strict=True)
    widths = [1 + max(map(len, column)) for column in columns]
    room = max(console.width - sum(widths), _NARROWEST_CASE)
    room = min(room, max(label.cell_len for label in labels))
    rule = "-" if console.options.ascii_only else "─"
    for label, row in zip(labels, table, strict=True):
        parts = label.wrap(console, room) if label.cell_len > room else [label]
        segments: list[Segment] = []
        for part, cells in zip_longest(parts, row):
            segments += _segments(console, part or "")
            segments.append(Segment(" " * (room - (part.cell_len if part else 0))))
            for cell, width in zip(cells or (), widths, strict=False):
                segments += [Segment(" " * (width - len(cell))), *_segments(console, cell)]
            segments.append(Segment.line())
        if label is labels[0]:
            segments.append(Segment(rule * (room + sum(widths)) + "\n"))
        console.print(Segments(segments), crop=False)


def _segments(console: Console, cell: str | Text) -> Iterable[Segment]:
    if isinstance(cell, str):
        return [Segment(cell)]
    return Segment.apply_style(cell.render(console), console.get_style(cell.style))


def _label(case: Case) -> Text:
    axes = "".join(f" {key}={value}" for key, value in case.axes.items())
    return text(case.name).append(text(axes, "cyan"))


def _lines(cells: Cells) -> Iterator[Cells]:
    split = (cell.split("\n") if isinstance(cell, str) else [cell] for cell in cells)
    return zip_longest(*split, fillvalue="")
