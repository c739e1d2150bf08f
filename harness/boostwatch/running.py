"""Takes one build through a suite: plan, resume, measure, store."""

import contextlib
import platform
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

import msgspec

from boostwatch import __version__
from boostwatch.builds import Installation
from boostwatch.machine import performance_environment
from boostwatch.planning import PlannedCase, plan_cases
from boostwatch.spec.records import Build, Machine, Problem, Record, Run
from boostwatch.spec.suite import Suite
from boostwatch.store import Journal, Store, StoredRun
from boostwatch.supervisor.measuring import Supervisor


class Listener(Protocol):
    def say(self, message: str) -> None: ...

    def run_started(self, run: Run, cases: list[PlannedCase], seconds: dict[str, float]) -> None:
        """`cases` are still to do. `seconds` holds how long cases took last time, by id."""

    def case_started(self, planned: PlannedCase) -> None: ...

    def case_finished(self, record: Record) -> None: ...


@dataclass
class Runner:
    suite: Suite
    only: tuple[str, ...]
    machine: Machine
    store: Store
    listener: Listener
    resume: bool = False
    results: list[StoredRun] = field(default_factory=list)
    """Grows case by case, so that an interrupted run can still be reported."""

    def run(self, installation: Installation) -> None:
        with contextlib.closing(Supervisor(installation)) as supervisor:
            # Files are converted, and mistakes are found, while the build is being imported.
            cases = plan_cases(self.suite.benches, self.machine)
            build = supervisor.build
            if isinstance(build, Problem):
                build = Build(installation.spec, "unknown", "", platform.python_version(), {})
            else:
                cases = plan_cases(self.suite.benches, self.machine, build)
            result = self._start(build, cases)
            pending = [planned for planned in cases if planned.case.id not in result.records]
            last = self.store.latest(lambda run: run.suite == self.suite.name)
            seconds = {key: record.seconds for key, record in last.records.items()} if last else {}
            with contextlib.closing(Journal(self.store.folder, result.run)) as journal:
                self.results.append(result)
                self.listener.run_started(result.run, pending, seconds)
                supervisor.expect(pending)
                for planned in pending:
                    self.listener.case_started(planned)
                    record = supervisor.measure(planned, self.machine, self.listener.say)
                    journal.add(record := _located(record, planned))
                    result.records[record.case.id] = record
                    self.listener.case_finished(record)

    def _start(self, build: Build, cases: list[PlannedCase]) -> StoredRun:
        run = Run(
            id=secrets.token_hex(8),
            started=datetime.now(UTC),
            boostwatch=__version__,
            suite=self.suite.name,
            only=self.only,
            planned=tuple(planned.case.id for planned in cases),
            build=build,
            machine=self.machine,
            environment=performance_environment(),
        )
        if not self.resume:
            return StoredRun(run)
        earlier = self.store.latest(lambda other: _continues(run, other))
        if earlier is None:
            self.listener.say(
                "No earlier run of this suite and build to resume: running every case"
            )
            return StoredRun(run)
        finished = {
            key: record
            for key in run.planned
            if (record := earlier.records.get(key)) and _is_finished(record)
        }
        self.listener.say(f"Resuming: {len(finished)} of {len(cases)} cases are already done")
        return StoredRun(msgspec.structs.replace(run, id=earlier.run.id), finished)


def _continues(run: Run, other: Run) -> bool:
    def key(run: Run) -> tuple[object, ...]:
        return run.suite, run.only, run.build.identity, run.machine.kind

    return bool(run.build.fingerprint) and key(run) == key(other)


def _is_finished(record: Record) -> bool:
    """A fault of the build is a result. Anything else that stopped a case may have been mended."""
    return record.problem is None or record.problem.blame == "xgboost"


def _located(record: Record, planned: PlannedCase) -> Record:
    """Names the file and the bench, where XGBoost has found a mistake in them."""
    if record.problem is None or record.problem.blame != "suite":
        return record
    cause = f"{planned.where}: {record.problem.cause}"
    return msgspec.structs.replace(
        record, problem=msgspec.structs.replace(record.problem, cause=cause)
    )
