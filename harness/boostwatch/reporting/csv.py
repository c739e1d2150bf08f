"""A report as a table, with a row for each case and metric."""

import csv
import io
from collections.abc import Iterator

from boostwatch.judge.outcomes import describe
from boostwatch.reporting.model import Entry, Report
from boostwatch.spec.findings import OUTCOME
from boostwatch.units import printable

_WORK = ("device", "devices", "rows", "cols")
_FINDING = ("verdict", "base", "head", "ratio", "first_bad", "reason")
_COLUMNS = (
    *("suite", "build", "case", "id", *_WORK, "outcome", "metric", "value"),
    *("verdict", "base", "head", "ratio", "low", "high", "first_bad", "reason"),
)


def render_csv(report: Report) -> str:
    output = io.StringIO()
    # Quotes keep a cell whole for a spreadsheet that also splits at semicolons.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for entry in report.entries:
        writer.writerows(map(row.get, _COLUMNS) for row in _rows(entry, report.suite))
    return output.getvalue()


def _rows(entry: Entry, suite: str) -> Iterator[dict[str, object]]:
    record, shared = entry.record, dict[str, object](suite=suite)
    shared.update(build=entry.build.name, case=entry.label, id=entry.id, outcome=entry.outcome)
    if record:
        shared |= {key: getattr(record.case.work, key) for key in _WORK}
        shared["reason"] = describe(record.problem) if record.problem else ""
    metrics, shared = record.metrics if record else {}, {k: _inert(v) for k, v in shared.items()}
    for name in dict.fromkeys([*metrics, *entry.findings] or [OUTCOME]):
        value = metrics[name].value if name in metrics else None
        row = shared | {"metric": _inert(name), "value": value}
        if finding := entry.findings.get(name):
            row |= {key: _inert(getattr(finding, key)) for key in _FINDING}
            row["low"], row["high"] = finding.interval or (None, None)
        elif entry.before and name in entry.before.metrics:
            row["base"] = entry.before.metrics[name].value
        yield row


def _inert(cell: object) -> object:
    """A spreadsheet takes some text for a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
