"""boostwatch run"""

from functools import partial

from boostwatch.builds.specs import INSTALLED, parse_build
from boostwatch.commands.shared import Frame
from boostwatch.errors import Exit
from boostwatch.judge.outcomes import combined, exit_code
from boostwatch.reporting import document, terminal, verdicts
from boostwatch.reporting.archive import read_headers
from boostwatch.reporting.gathering import report_of_runs
from boostwatch.reporting.model import Report
from boostwatch.running import Result, Runner


def run(frame: Frame, builds: list[str], resume: bool) -> Exit:
    specs = [parse_build(text) for text in builds or [INSTALLED]]
    runner = Runner(frame.context, resume)
    with frame.measuring(runner.results):
        for spec in specs[1:]:  # a mistake in the last should not wait for the first's run
            frame.context.install(spec)
        for spec in specs:
            runner.run(spec)
    return conclude(frame, runner.results)


def conclude(frame: Frame, results: list[Result]) -> Exit:
    """Reports the results in every form that was asked for."""
    code = combined([*frame.codes, *(exit_code(r.findings, r.stored.in_order()) for r in results)])
    findings = [finding for result in results for finding in result.findings]
    for result in results:
        terminal.print_run(frame.console, result.stored, result.findings)
        verdicts.print_findings(frame.console, result.findings, result.notes)
    summary = terminal.count_outcomes([result.stored for result in results])
    verdicts.print_verdict(frame.console, code, findings, f"{summary}. Results: {frame.results}")
    code = frame.write_reports(code, partial(_report, frame, results, code) if results else None)
    if frame.as_json:
        document.print_document(document.run_document(results, code) | frame.extra)
    return code


def _report(frame: Frame, results: list[Result], code: Exit, gaps: list[str]) -> Report:
    judged = [(result.stored, result.findings) for result in results]
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    history = read_headers(frame.context.store)
    return report_of_runs(code, judged, history, frame.results, gaps, notes)
