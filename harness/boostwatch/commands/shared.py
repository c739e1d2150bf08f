"""The frame around the commands that measure."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sized
from pathlib import Path
from typing import TextIO

import msgspec

from boostwatch.builds.installing import forget_lookups
from boostwatch.builds.specs import BuildSpec, parse_build
from boostwatch.commands.calling import (
    Place,
    Places,
    SuiteOrBench,
    Words,
    check_number,
    paths,
    text_of,
    texts,
)
from boostwatch.commands.finishing import Finish
from boostwatch.context import Context
from boostwatch.engines import ray_nodes, user_cluster
from boostwatch.errors import BadInputError, BoostwatchError, Exit
from boostwatch.judge.outcomes import combined
from boostwatch.machine import describe_machine
from boostwatch.reporting.console import make_console, tell
from boostwatch.reporting.files import check_places, clear_places, write_reports
from boostwatch.reporting.model import Report
from boostwatch.reporting.progress import ProgressReport
from boostwatch.spec.records import Machine
from boostwatch.spec.suite import Suite, load_suite, suite_of_bench
from boostwatch.spec.workloads import IN_WORKLOAD
from boostwatch.store import Store


def suite_named(suite: SuiteOrBench, only: Words) -> Suite:
    if not isinstance(suite, Mapping):
        return load_suite(text_of(suite), texts(only))
    return suite_of_bench(msgspec.to_builtins(dict(suite), enc_hook=_as_in_a_file), texts(only))


def _as_in_a_file(value: object) -> str:
    if isinstance(value, os.PathLike):
        return str(Path(value))
    if not callable(value):
        raise BadInputError(f"A bench cannot hold {value!r}. Use Python's own numbers and text.")
    function = inspect.unwrap(value)
    is_plain = inspect.isfunction(function) and function.__qualname__.isidentifier()
    if not (is_plain and Path(file := inspect.getfile(function)).is_file()):
        raise BadInputError(
            f"A worker cannot load {value!r}. Define it with def, at the top level of a .py file."
        )
    return f"{os.path.relpath(file)}:{function.__name__}"


def build_named(build: Place) -> BuildSpec:
    if IN_WORKLOAD in os.environ:  # it would wait for the run that is waiting for it
        raise BadInputError(
            'a workload\'s file starts boostwatch. Put that under `if __name__ == "__main__":`'
        )
    forget_lookups()
    return parse_build(text_of(build))


def machine_for(suite: Suite, scheduler: str | None) -> Machine:
    if scheduler is None:
        return describe_machine()
    if "@" in scheduler or "?" in scheduler:
        raise BadInputError(
            "--scheduler takes no credentials. Give them in Dask's or Ray's settings."
        )
    engines = {bench.settings.chosen_engine for bench in suite.benches} - {"local"}
    if not engines:
        raise BadInputError("--scheduler: no case uses Dask or Ray. Set `devices` or `engine`.")
    if len(engines) > 1:
        raise BadInputError("--scheduler: cases use both Dask and Ray. Choose one with --only.")
    workers = (ray_nodes if "ray" in engines else user_cluster).describe_workers(scheduler)
    return msgspec.structs.replace(describe_machine(), workers=workers)


class Frame(Finish):
    def __init__(
        self,
        suite: SuiteOrBench,
        only: Words,
        results: Place,
        reports: Places,
        summary: TextIO | None,
        budget: float | None = None,
        samples: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        super().__init__()
        check_number("budget", budget, least=1)
        check_number("samples", samples, least=0, is_whole=True)
        self.results, self.reports = Path(results), paths(reports)
        check_places(self.reports)
        self.extra: dict[str, str] = {}
        """For the JSON document."""
        self.console = make_console(summary)
        self._progress = ProgressReport(make_console(sys.stderr))
        loaded, replace = suite_named(suite, only), msgspec.structs.replace
        if samples is not None:
            benches = [
                replace(bench, settings=replace(bench.settings, samples=samples))
                for bench in loaded.benches
            ]
            loaded = replace(loaded, benches=benches)
        store, machine = Store(self.results, self._progress.say), machine_for(loaded, scheduler)
        self.context = Context(loaded, machine, store, self._progress, budget, scheduler)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        clear_places(self.reports)
        with super().working():
            yield

    @contextlib.contextmanager
    def measuring(self, gathered: Sized) -> Iterator[None]:
        """Once anything has been `gathered`, it is reported whatever error ends the work."""
        try:
            with contextlib.closing(self._progress):
                yield
        except BoostwatchError as error:
            if not gathered:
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
        tell(f"error: {error}", "red")
        self.codes.append(error.exit_code)
        self.extra["error"] = str(error)
