"""The frame around the commands that measure."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from boostwatch.context import Context
from boostwatch.engines import ray_nodes, user_cluster
from boostwatch.errors import BadInputError, BoostwatchError, Exit
from boostwatch.judge.outcomes import combined
from boostwatch.machine import describe_machine
from boostwatch.reporting.console import make_console, say
from boostwatch.reporting.files import check_places, write_reports
from boostwatch.reporting.model import Report
from boostwatch.reporting.progress import ProgressReport
from boostwatch.spec.records import Machine
from boostwatch.spec.suite import Suite, load_suite
from boostwatch.store import Store


def machine_for(suite: Suite, scheduler: str | None) -> Machine:
    if scheduler is None:
        return describe_machine()
    engines = {bench.settings.chosen_engine for bench in suite.benches} - {"local"}
    if not engines:
        raise BadInputError("--scheduler: no case uses Dask or Ray. Set `devices` or `engine`.")
    if len(engines) > 1:
        raise BadInputError("--scheduler: cases use both Dask and Ray. Choose one with --only.")
    workers = (ray_nodes if "ray" in engines else user_cluster).describe_workers(scheduler)
    return msgspec.structs.replace(describe_machine(), workers=workers)


@dataclass
class Frame:
    suite: str
    only: list[str]
    results: Path
    as_json: bool
    samples: int | None = None
    budget: float | None = None
    scheduler: str | None = None
    codes: list[Exit] = field(default_factory=list)
    """What has cut the command short."""
    extra: dict[str, str] = field(default_factory=dict)
    """For the JSON document."""
    reports: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_places(self.reports)
        self._errors = make_console(stderr=True)
        self._progress = ProgressReport(self._errors)
        self.console = self._errors if self.as_json else make_console()
        suite, replace = load_suite(self.suite, self.only), msgspec.structs.replace
        if self.samples is not None:
            benches = [
                replace(bench, settings=replace(bench.settings, samples=self.samples))
                for bench in suite.benches
            ]
            suite = replace(suite, benches=benches)
        store = Store(self.results, self._progress.say)
        machine = machine_for(suite, self.scheduler)
        self.context = Context(suite, machine, store, self._progress, self.budget, self.scheduler)

    @contextlib.contextmanager
    def measuring(self, gathered: Sized) -> Iterator[None]:
        """Once anything has been `gathered`, it is reported whatever ends the work."""
        # A cancelled CI job should report what it has, as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with contextlib.closing(self._progress):
                yield
        except KeyboardInterrupt:
            self.codes.append(Exit.INTERRUPTED)
        except BoostwatchError as error:
            if not gathered:
                # Or the last command's report would be taken for this one's.
                self.extra["error"] = str(error)
                self.write_reports(error.exit_code, None)
                raise
            self._note(error)

    def write_reports(self, code: Exit, gather: Callable[[list[str]], Report] | None) -> Exit:
        """`gather` is given what cut the command short. A report that is lost is no pass."""
        if not self.reports:
            return code
        gaps = ["The command was interrupted."] if Exit.INTERRUPTED in self.codes else []
        gaps += [self.extra["error"]] if "error" in self.extra else []
        report = gather(gaps) if gather else Report(code, self.context.suite.name, gaps=gaps)
        try:
            write_reports(report, self.reports)
        except BoostwatchError as error:
            self._note(error)
        return combined([code, *self.codes])

    def _note(self, error: BoostwatchError) -> None:
        say(self._errors, f"error: {error}", "red")
        self.codes.append(error.exit_code)
        self.extra["error"] = str(error)
