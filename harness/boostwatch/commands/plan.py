"""boostwatch plan"""

from pathlib import Path
from typing import TextIO

from boostwatch.commands.calling import Completed, Place, SuiteOrBench, Words
from boostwatch.commands.shared import machine_for, suite_named
from boostwatch.errors import Exit
from boostwatch.planning import plan_cases
from boostwatch.reporting import document
from boostwatch.reporting.console import make_console, tell
from boostwatch.reporting.plan import prediction_for, print_plan
from boostwatch.sizing.stored import recall_model
from boostwatch.store import Store


def plan(
    suite: SuiteOrBench = "default",
    *,
    only: Words = None,
    results: Place = "results",
    scheduler: str | None = None,
    summary: TextIO | None = None,
) -> Completed:
    """Lists the cases, the memory that they need, and what would be skipped."""
    loaded = suite_named(suite, only)
    machine = machine_for(loaded, scheduler)
    cases = plan_cases(loaded.benches, machine)
    model, version = recall_model(Store(Path(results), tell), machine)
    predictions = [prediction_for(planned.case.work, model) for planned in cases]
    if summary:
        print_plan(make_console(summary), cases, predictions, machine, version)
    report = document.plan_document(cases)
    for case, predicted in zip(report["cases"], predictions, strict=True):
        case["predicted"] = predicted
    return Completed(Exit.PASSED, report)
