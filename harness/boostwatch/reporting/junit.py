"""A report as JUnit XML, which is red exactly when the exit code is."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from boostwatch.errors import Exit
from boostwatch.judge.outcomes import describe
from boostwatch.reporting.model import CUT, Entry, Item, Report
from boostwatch.spec.findings import OUTCOME
from boostwatch.units import printable

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(report: Report) -> str:
    root, name = Element("testsuites", name="boostwatch"), printable(report.suite)
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{report.started:%Y-%m-%dT%X}")
    for entry in report.entries:
        # CI follows a test from build to build by these two names.
        group = f"{name}.{printable(entry.build.name)}" if len(report.builds) > 1 else name
        seconds = f"{entry.record.seconds if entry.record else 0:.3f}"
        case = SubElement(
            suite, "testcase", classname=group, name=printable(entry.label), time=seconds
        )
        _add_result(case, entry)
    if report.gaps:
        case = SubElement(suite, "testcase", classname=name, name="(the whole run)", time="0")
        SubElement(case, "error", message=printable(" ".join(report.gaps)))
    for element in (root, suite):
        element.attrib |= {key: str(len(suite.findall(f".//{t}"))) for key, t in _COUNTED.items()}
        element.set("time", f"{sum(float(case.attrib['time']) for case in suite):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_result(case: Element, entry: Entry) -> None:
    problem = entry.record.problem if entry.record else None
    news = [line for item in entry.items if item.is_news for line in _describe(item)]
    details = _text([*news, *(problem.log.splitlines() if problem else [])])
    if entry.code:
        tag, message = "failure" if entry.code == Exit.FAILED else "error", news[0]
    elif entry.outcome == CUT:
        tag, message = "skipped", "cut by the time budget"
    elif not entry.record:
        tag, message = "skipped" if entry.items else "error", entry.outcome
    elif problem and OUTCOME in entry.findings:  # known, or accepted
        tag, message = "skipped", entry.findings[OUTCOME].reason
    elif problem:  # a fault has no finding if the run ended before it was judged
        tag, message = "skipped" if problem.blame == "nobody" else "error", describe(problem)
    else:
        if details:
            SubElement(case, "system-out").text = details
        return
    SubElement(case, tag, message=printable(message)).text = details


def _describe(item: Item) -> list[str]:
    first_bad = [f"  First bad: {item.finding.first_bad}"] if item.finding.first_bad else []
    subject = "" if item.finding.metric == OUTCOME else f"{item.summary}: "
    return [subject + item.finding.reason, *first_bad, f"  Rerun: {item.command}"]


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
