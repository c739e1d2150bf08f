"""boostwatch compare"""

import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TextIO

from msgspec import structs

from boostwatch.allowance import spared_among
from boostwatch.builds.fitting import fitting_pins, with_pins
from boostwatch.builds.specs import BuildSpec
from boostwatch.commands.calling import (
    Completed,
    Place,
    Places,
    SuiteOrBench,
    Words,
)
from boostwatch.commands.shared import Frame, build_named
from boostwatch.comparing import Comparer
from boostwatch.context import Context
from boostwatch.errors import BoostwatchError, Exit
from boostwatch.judge.outcomes import combined, exit_code
from boostwatch.matches import Match
from boostwatch.reporting import document, terminal, verdicts
from boostwatch.reporting.document import Document
from boostwatch.reporting.gathering import report_of_comparison
from boostwatch.reporting.model import Report
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import OUTCOME, Culprit, Exhibit, Finding, Ruling
from boostwatch.units import format_count


class Contest:
    """Two builds over the suite. It can be reported at any point."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.matches: list[Match] = []
        self.comparer: Comparer | None = None

    def open(self, stack: contextlib.ExitStack, base: BuildSpec, head: BuildSpec) -> Comparer:
        context = self._frame.context
        sides = [stack.enter_context(context.supervising(spec)) for spec in (base, head)]
        # The base picks the device, so a head that has lost its GPU support fails.
        cases = context.cases_for(sides[0])
        self.comparer = Comparer(context, *sides)
        devices = {planned.case.work.device for planned in cases if not planned.skip}
        context.listener.say(
            f"Comparing {sides[0].build.name} with {sides[1].build.name} "
            f"on {terminal.describe_devices(context.machine, devices)}"
        )
        if spared := spared_among([p for p in cases if not sides[0].obstacle(p)]):
            context.listener.say(
                f"Of {len(spared)} GPU cases without metrics, BASE runs only those that HEAD fails"
            )
        self.matches += (
            Match.of(structs.replace(planned, spares_base=planned.case.id in spared))
            for planned in cases
        )
        return self.comparer

    def report(self, culprits: Sequence[Culprit] = ()) -> tuple[Exit, Document]:
        frame, comparer = self._frame, self.comparer
        findings = [f for match in self.matches if comparer for f in comparer.findings(match)]
        played = [match for match in self.matches if match.bouts]
        # What BASE cannot run has been compared with nothing.
        heads = [bout.head for match in played for bout in match.bouts if not bout.base_problem]
        code = combined([*frame.codes, exit_code(findings, heads)])
        if comparer:
            self._keep_faults(comparer, findings)
        verdicts.print_comparison(frame.console, played)
        verdicts.print_findings(frame.console, findings)
        bouts = sum(len(match.bouts) for match in played)
        extent = f"{format_count(len(played), 'case')}, {format_count(bouts, 'bout')}"
        if played and not heads:
            extent += ", and BASE passed none"
        verdicts.print_verdict(frame.console, code, findings, extent)
        gather = partial(self._gather, comparer, code, culprits) if comparer else None
        code = frame.write_reports(code, gather)
        builds = {"base": comparer.base.build, "head": comparer.head.build} if comparer else {}
        return code, document.comparison_document(played, builds, findings) | frame.extra

    def _keep_faults(self, comparer: Comparer, findings: Sequence[Finding]) -> None:
        """For `repro`."""
        context, builds = self._frame.context, (comparer.head.build, comparer.base.build)
        bouts = {m.planned.case.id: m.last_failure for m in self.matches if m.bouts}
        ruling = Ruling(datetime.now(UTC), context.suite.name, context.machine, *builds)
        faults = [
            Exhibit(f, bouts[f.case].head, f.metric == OUTCOME and bool(bouts[f.case].base.problem))
            for f in findings
            if f.shows_a_fault
        ]
        if faults:
            with contextlib.closing(context.store.create(ruling)) as journal:
                journal.add(*faults)

    def _gather(
        self, comparer: Comparer, code: Exit, culprits: Sequence[Culprit], gaps: list[str]
    ) -> Report:
        first_bad = {(culprit.case, culprit.metric): culprit.first_bad for culprit in culprits}
        findings = [
            structs.replace(finding, first_bad=first_bad.get((finding.case, finding.metric)))
            for match in self.matches
            for finding in comparer.findings(match)
        ]
        notes = [
            f"{label_in(c.case)} {c.metric} may have begun in the untested {', '.join(c.untested)}."
            for c in culprits
            if c.untested
        ]
        builds, machine = (comparer.base.build, comparer.head.build), self._frame.context.machine
        bouts = {match.planned.case.id: match.bouts for match in self.matches}
        suite = self._frame.context.suite.argument or self._frame.context.suite.name
        return report_of_comparison(code, suite, builds, machine, bouts, findings, gaps, notes)


def _fitted(context: Context, specs: Sequence[BuildSpec]) -> Sequence[BuildSpec]:
    """Where the older packages cannot be had, the cases that need them are skipped."""
    if not any(spec.pins for spec in specs):
        return specs  # so that the suite is planned while the builds are imported
    works = [planned.case.work for planned in context.cases if not planned.skip]
    if not (pins := fitting_pins(specs, works)):
        return specs
    context.listener.say(f"For both builds to run the suite: {' '.join(pin.text for pin in pins)}")
    fitted = [with_pins(spec, pins) for spec in specs]
    try:
        for spec in fitted:
            context.install(spec)
    except BoostwatchError as error:
        context.listener.say(f"Going on without them. {error}")
        return specs
    return fitted


def compare(
    base: Place,
    head: Place,
    *,
    suite: SuiteOrBench = "default",
    only: Words = None,
    results: Place = "results",
    budget: float | None = None,
    reports: Places = None,
    summary: TextIO | None = None,
) -> Completed:
    """Measures two builds in turns, and gates."""
    with Frame(suite, only, results, reports, summary, budget) as frame:
        specs, contest = (build_named(base), build_named(head)), Contest(frame)
        with frame.working(), frame.measuring(contest.matches), contextlib.ExitStack() as stack:
            contest.open(stack, *_fitted(frame.context, specs)).play(contest.matches)
        return frame.completed(*contest.report())
