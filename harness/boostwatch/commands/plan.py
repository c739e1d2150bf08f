"""boostwatch plan"""

from boostwatch.commands.shared import machine_for
from boostwatch.errors import Exit
from boostwatch.planning import plan_cases
from boostwatch.report import document, terminal
from boostwatch.report.console import make_console
from boostwatch.spec.suite import load_suite


def plan(suite_name: str, only: list[str], scheduler: str | None, as_json: bool) -> Exit:
    suite = load_suite(suite_name, only)
    machine = machine_for(suite, scheduler)
    cases = plan_cases(suite.benches, machine)
    if as_json:
        document.print_document(document.plan_document(cases))
    else:
        terminal.print_plan(make_console(), cases, machine)
    return Exit.PASSED
