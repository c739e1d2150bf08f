"""boostwatch run"""

from functools import partial
from typing import TextIO

from boostwatch.builds.specs import INSTALLED
from boostwatch.commands.calling import (
    Completed,
    Place,
    Places,
    SuiteOrBench,
    Words,
    texts,
)
from boostwatch.commands.shared import Frame, build_named
from boostwatch.errors import Exit
from boostwatch.judge.outcomes import combined, exit_code
from boostwatch.reporting import document, terminal, verdicts
from boostwatch.reporting.archive import read_headers
from boostwatch.reporting.gathering import report_of_runs
from boostwatch.reporting.model import Report
from boostwatch.running import Result, Runner


def run(
    suite: SuiteOrBench = "default",
    *,
    xgboost: Places = None,
    only: Words = None,
    results: Place = "results",
    samples: int | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    budget: float | None = None,
    reports: Places = None,
    summary: TextIO | None = None,
) -> Completed:
    """Measures a suite on each build, stores the results, and gates against the stored history."""
    with Frame(suite, only, results, reports, summary, budget, samples, scheduler) as frame:
        specs = [build_named(text) for text in texts(xgboost) or [INSTALLED]]
        runner = Runner(frame.context, resume)
        with frame.working(), frame.measuring(runner.results):
            for spec in specs[1:]:  # a mistake in the last should not wait for the first's run
                frame.context.install(spec)
            for spec in specs:
                runner.run(spec)
        return conclude(frame, runner.results)


def conclude(frame: Frame, results: list[Result]) -> Completed:
    """Reports the results in every form that was asked for."""
    code = combined([*frame.codes, *(exit_code(r.findings, r.stored.in_order()) for r in results)])
    findings = [finding for result in results for finding in result.findings]
    for result in results:
        terminal.print_run(frame.console, result.stored, result.findings)
        verdicts.print_findings(frame.console, result.findings, result.notes)
    summary = terminal.count_outcomes([result.stored for result in results])
    verdicts.print_verdict(frame.console, code, findings, f"{summary}. Results: {frame.results}")
    code = frame.write_reports(code, partial(_report, frame, results, code) if results else None)
    return frame.completed(code, document.run_document(results) | frame.extra)


def _report(frame: Frame, results: list[Result], code: Exit, gaps: list[str]) -> Report:
    judged = [(result.stored, result.findings) for result in results]
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    history = read_headers(frame.context.store)
    return report_of_runs(code, judged, history, frame.results, gaps, notes)
