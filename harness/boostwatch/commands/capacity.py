"""boostwatch capacity"""

import contextlib
import signal
from pathlib import Path

from msgspec import structs

from boostwatch.builds.specs import INSTALLED, parse_build
from boostwatch.context import Context
from boostwatch.errors import Exit
from boostwatch.judge.outcomes import combined, exit_code, judge_outcome
from boostwatch.machine import describe_machine
from boostwatch.planning import PlannedCase
from boostwatch.reporting import document, terminal
from boostwatch.reporting.capacity import answer_document, print_answer
from boostwatch.reporting.console import make_console
from boostwatch.reporting.progress import ProgressReport
from boostwatch.running import Result
from boostwatch.sizing.questions import Question
from boostwatch.sizing.search import OUT_OF_MEMORY
from boostwatch.spec.records import Record
from boostwatch.store import Store, StoredRun


def capacity(question: Question, xgboost: str | None, results: Path, as_json: bool) -> Exit:
    errors = make_console(stderr=True)
    console, progress = errors if as_json else make_console(), ProgressReport(errors)
    machine, store = describe_machine(), Store(results, progress.say)
    context, codes = Context(question.suite_for(machine, True), machine, store, progress), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with context.supervising(parse_build(xgboost or INSTALLED)) as supervisor:
        build = supervisor.build
        if machine.gpus and build.fingerprint and not build.cuda:
            context = Context(question.suite_for(machine, False), machine, store, progress)
        cases = _distinct(context.cases_for(supervisor))
        result = Result(StoredRun(context.new_run(build, cases)))
        devices = {planned.case.work.device for planned in cases if not planned.skip}
        progress.say(terminal.describe_run(result.stored.run, devices))
        try:
            with contextlib.closing(store.create(result.stored.run)) as journal:
                supervisor.expect(cases)
                for planned in cases:
                    journal.add(record := _blaming_the_limit(supervisor.measure(planned)))
                    result.stored.records[record.case.id] = record
                    found = judge_outcome(record, planned.known, build.version, None)
                    result.findings += [found] if found else []
                    print_answer(console, record)
        except KeyboardInterrupt:
            codes.append(Exit.INTERRUPTED)
    records = result.stored.in_order()
    code = combined([*codes, exit_code(result.findings, records)])
    if as_json:
        report = document.run_document([result], code)
        for case, record in zip(report["cases"], records, strict=True):
            case |= answer_document(record)
        document.print_document(report)
    return code


def _distinct(cases: list[PlannedCase]) -> list[PlannedCase]:
    """Cases that differed only in their rows ask the same question."""
    first: dict[str, PlannedCase] = {}
    for planned in cases:
        case = planned.case
        first.setdefault(structs.replace(case.work, holdout_rows=0).identity(), planned)
    return list(first.values())


def _blaming_the_limit(record: Record) -> Record:
    """With no other build to go by, a limit that holds no rows is no fault of XGBoost's."""
    if not (record.problem and record.outcome in OUT_OF_MEMORY):
        return record
    cause = f"nothing fits, so give it more --memory: {record.problem.cause}"
    return structs.replace(
        record, problem=structs.replace(record.problem, blame="suite", cause=cause)
    )
