"""boostwatch run"""

import contextlib
import signal
from pathlib import Path

import msgspec

from boostwatch import builds, judge
from boostwatch.errors import BoostwatchError, Exit
from boostwatch.machine import describe_machine
from boostwatch.report import document, terminal
from boostwatch.report.console import make_console, say
from boostwatch.report.progress import ProgressReport
from boostwatch.running import Runner
from boostwatch.spec.suite import Suite, load_suite
from boostwatch.store import Store


def run(
    suite_name: str,
    specs: list[str],
    only: list[str],
    results: Path,
    samples: int | None,
    resume: bool,
    as_json: bool,
) -> Exit:
    suite = _with_samples(load_suite(suite_name, only), samples)
    installations = [builds.install(spec) for spec in specs or [builds.INSTALLED]]
    errors = make_console(stderr=True)
    progress = ProgressReport(errors)
    store = Store(results, progress.say)
    runner = Runner(suite, tuple(only), describe_machine(), store, progress, resume)
    # A cancelled CI job should report what it has, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    codes, extra = [], {}
    try:
        with contextlib.closing(progress):
            for installation in installations:
                runner.run(installation)
    except KeyboardInterrupt:
        codes.append(Exit.INTERRUPTED)
    except BoostwatchError as error:
        if not runner.results:
            raise
        say(errors, f"error: {error}", "red")
        codes.append(error.exit_code)
        extra = {"error": str(error)}
    codes += [judge.exit_code(result.in_order()) for result in runner.results]
    code = judge.combined(codes)
    console = errors if as_json else make_console()
    for result in runner.results:
        terminal.print_run(console, result)
    terminal.print_verdict(console, runner.results, code, str(results))
    if as_json:
        findings = [f for result in runner.results for f in judge.findings_of(result.in_order())]
        document.print_document(document.run_document(runner.results, findings, code) | extra)
    return code


def _with_samples(suite: Suite, samples: int | None) -> Suite:
    if samples is None:
        return suite
    replace = msgspec.structs.replace
    benches = [replace(b, settings=replace(b.settings, samples=samples)) for b in suite.benches]
    return replace(suite, benches=benches)
