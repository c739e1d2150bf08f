"""A report as GitHub's Markdown. The user's text is only ever in code spans, which are inert."""

import re
from collections.abc import Sequence
from itertools import accumulate

from boostwatch.reporting.model import Entry, Item, Report, shortened
from boostwatch.units import format_count, printable

_LONGEST_TEXT = 500
# Bytes. A comment may have 65,536 characters in all, and a job summary 1 MiB.
_ROOM = {"remark": 4000, "finding": 28_000, "cut case": 6000, "case": 20_000}
_MOST_FINDINGS = 30


def render_markdown(report: Report) -> str:
    subject = f" on {code_span(report.subject)}" if report.subject else ""
    blocks = [
        f"## boostwatch: {report.verdict}",
        f"Suite {code_span(report.suite)}{subject}: {report.tally}. Exit code {report.code:d}.",
        _fitted("remark", [f"- {code_span(remark)}" for remark in [*report.gaps, *report.notes]]),
    ]
    if report.news:
        findings = [_finding(item, len(report.builds) > 1) for item in report.news]
        blocks += ["### Findings", _fitted("finding", findings, _MOST_FINDINGS)]
    if report.cut:
        cut = [f"- {code_span(entry.label)}" for entry in report.cut]
        blocks += ["### Cut by the time budget", _fitted("cut case", cut)]
    if report.entries:
        headings = ["case", *["build"] * (len(report.builds) > 1), "outcome", *report.metrics]
        rows = _fitted("case", [_row(entry, report) for entry in report.worst_first])
        table = "\n".join([_cells(headings), _cells(["---"] * len(headings)), rows])
        blocks += ["<details><summary>Cases</summary>", table, "</details>"]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(item: Item, names_build: bool) -> str:
    finding, build = item.finding, f" on {code_span(item.build.name)}" if names_build else ""
    lines = [f"- {code_span(item.label)}{build}: **{item.summary}**", code_span(finding.reason)]
    lines += [f"First bad: {code_span(finding.first_bad)}"] if finding.first_bad else []
    return "\n  - ".join([*lines, f"Rerun: {_span(item.command)}"])


def _row(entry: Entry, report: Report) -> str:
    names = [entry.label, *[entry.build.name] * (len(report.builds) > 1)]
    return _cells([*map(code_span, names), entry.outcome, *map(entry.figure, report.metrics)])


def _cells(cells: Sequence[str]) -> str:
    # Parsers disagree on whether a backslash before a bar's own escapes it, so it gets a space.
    escaped = (cell.replace("\\|", "\\ |").replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def _fitted(noun: str, lines: Sequence[str], most: int | None = None) -> str:
    sizes = accumulate(len(line.encode()) + 1 for line in lines[:most])
    kept = sum(size <= _ROOM[noun] for size in sizes)
    left_out = f"\nLeft out: {format_count(len(lines) - kept, noun)}. The other formats have more."
    return "\n".join([*lines[:kept], left_out] if kept < len(lines) else lines)


def code_span(text: str) -> str:
    return _span(shortened(printable(text), _LONGEST_TEXT))


def _span(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if "`" in text or not text else ""
    return f"{fence}{pad}{printable(text)}{pad}{fence}"
