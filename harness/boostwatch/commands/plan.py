"""boostwatch plan"""

from boostwatch.errors import Exit
from boostwatch.machine import describe_machine
from boostwatch.planning import plan_cases
from boostwatch.report import document, terminal
from boostwatch.report.console import make_console
from boostwatch.spec.suite import load_suite


def plan(suite_name: str, only: list[str], as_json: bool) -> Exit:
    suite, machine = load_suite(suite_name, only), describe_machine()
    cases = plan_cases(suite.benches, machine)
    if as_json:
        document.print_document(document.plan_document(cases))
    else:
        terminal.print_plan(make_console(), cases, machine)
    return Exit.PASSED
