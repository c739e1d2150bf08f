"""boostwatch plan"""

from functools import partial
from pathlib import Path

from boostwatch.commands.shared import machine_for
from boostwatch.errors import Exit
from boostwatch.planning import plan_cases
from boostwatch.reporting import document
from boostwatch.reporting.console import make_console, say
from boostwatch.reporting.plan import prediction_for, print_plan
from boostwatch.sizing.stored import recall_model
from boostwatch.spec.suite import load_suite
from boostwatch.store import Store


def plan(
    suite_name: str, only: list[str], scheduler: str | None, as_json: bool, results: Path
) -> Exit:
    suite = load_suite(suite_name, only)
    machine = machine_for(suite, scheduler)
    cases = plan_cases(suite.benches, machine)
    model, version = recall_model(Store(results, partial(say, make_console(stderr=True))), machine)
    predictions = [prediction_for(planned.case.work, model) for planned in cases]
    if as_json:
        report = document.plan_document(cases)
        for case, predicted in zip(report["cases"], predictions, strict=True):
            case["predicted"] = predicted
        document.print_document(report)
    else:
        print_plan(make_console(), cases, predictions, machine, version)
    return Exit.PASSED
