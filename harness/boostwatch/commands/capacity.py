"""boostwatch capacity"""

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

from msgspec import structs

from boostwatch.builds.specs import INSTALLED
from boostwatch.commands.calling import (
    Completed,
    Place,
    Words,
    check_number,
    text_of,
    texts,
)
from boostwatch.commands.finishing import Finish
from boostwatch.commands.shared import build_named
from boostwatch.context import Context
from boostwatch.errors import CannotMeasureError
from boostwatch.judge.outcomes import combined, exit_code, judge_outcome
from boostwatch.machine import describe_machine
from boostwatch.planning import PlannedCase
from boostwatch.reporting import document, terminal
from boostwatch.reporting.capacity import answer_document, print_answer
from boostwatch.reporting.console import make_console
from boostwatch.reporting.progress import ProgressReport
from boostwatch.running import Result
from boostwatch.sizing.questions import read_param, read_question
from boostwatch.sizing.search import OUT_OF_MEMORY
from boostwatch.spec.records import Record
from boostwatch.store import Store, StoredRun


def capacity(
    suite: Place | None = None,
    *,
    cols: int | None = None,
    dataset: str | None = None,
    params: Mapping[str, object] | Words = None,
    matrix: str | None = None,
    input: str | None = None,
    batch_rows: int | None = None,
    device: str | None = None,
    devices: int | None = None,
    memory: int | str | None = None,
    rounds: int | None = None,
    xgboost: Place | None = None,
    only: Words = None,
    results: Place = "results",
    summary: TextIO | None = None,
) -> Completed:
    """Finds the most rows that fit in memory, and the phase that runs out."""
    check_number("rounds", rounds, least=1, is_whole=True)
    keys = {"dataset": dataset, "cols": cols, "matrix": matrix, "input": input}
    keys |= {"batch_rows": batch_rows, "device": device, "devices": devices}
    params = params if isinstance(params, Mapping) else dict(map(read_param, texts(params)))
    named = None if suite is None else text_of(suite)
    question = read_question(named, texts(only), keys, params, memory, rounds)
    console, progress = make_console(summary), ProgressReport(make_console(sys.stderr))
    machine, store = describe_machine(), Store(Path(results), progress.say)
    context = Context(question.suite_for(machine, True), machine, store, progress)
    with Finish() as finish:
        with context.supervising(build_named(xgboost or INSTALLED)) as supervisor:
            build = supervisor.build
            if machine.gpus and build.fingerprint and not build.cuda:
                context = Context(question.suite_for(machine, False), machine, store, progress)
            cases = _distinct(context.cases_for(supervisor))
            if not cases:
                raise CannotMeasureError(
                    f"{named}: `only_on` keeps all these cases for another device"
                )
            result = Result(StoredRun(context.new_run(build, cases)))
            kinds = {planned.case.work.device for planned in cases if not planned.skip}
            progress.say(terminal.describe_run(result.stored.run, kinds))
            with finish.working(), contextlib.closing(store.create(result.stored.run)) as journal:
                supervisor.expect(cases)
                for planned in cases:
                    record = _blaming_the_limit(supervisor.measure(planned))
                    found = judge_outcome(record, planned.known, build.version, None)
                    result.findings += [found] if found else []
                    result.add(record, journal)
                    print_answer(console, record)
        records = result.stored.in_order()
        code = combined([*finish.codes, exit_code(result.findings, records)])
        report = document.run_document([result])
        for case, record in zip(report["cases"], records, strict=True):
            case |= answer_document(record)
        return finish.completed(code, report)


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
