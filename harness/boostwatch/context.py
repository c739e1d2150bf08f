"""What the commands that measure have in common."""

import contextlib
import math
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from boostwatch import __version__
from boostwatch.builds.installing import Installation, install
from boostwatch.builds.specs import BuildSpec
from boostwatch.listener import Listener
from boostwatch.machine import performance_environment
from boostwatch.planning import PlannedCase, describer, plan_cases
from boostwatch.resolving import Describe
from boostwatch.spec.records import Build, Machine, Run
from boostwatch.spec.suite import Suite
from boostwatch.store import Store
from boostwatch.supervisor.measuring import Supervisor


@dataclass
class Context:
    suite: Suite
    machine: Machine
    store: Store
    listener: Listener
    budget: float | None = None
    """Seconds for each comparison of two builds."""
    scheduler: str | None = None
    """The address of the user's own Dask cluster."""
    deadline: float = math.inf
    """On the monotonic clock. After it, comparisons end and bisections stop."""

    @cached_property
    def cases(self) -> list[PlannedCase]:
        """For a build that can use all of the machine."""
        return plan_cases(self.suite.benches, self.machine, True, self._describe)

    @cached_property
    def _describe(self) -> Describe:
        return describer(self.listener.fetch, self.listener.understood)

    def cases_for(self, supervisor: Supervisor) -> list[PlannedCase]:
        # Files are converted, and mistakes are found, while the build is being imported.
        cases, build = self.cases, supervisor.build
        if self.machine.gpus and build.fingerprint and not build.cuda:
            return plan_cases(self.suite.benches, self.machine, False, self._describe)
        return cases

    def new_run(self, build: Build, cases: list[PlannedCase]) -> Run:
        return Run(
            id=secrets.token_hex(8),
            started=datetime.now(UTC),
            boostwatch=__version__,
            suite=self.suite.name,
            only=self.suite.only,
            planned=tuple(planned.case.id for planned in cases),
            build=build,
            machine=self.machine,
            environment=performance_environment(),
            suite_argument=self.suite.argument,
        )

    def install(self, spec: BuildSpec) -> Installation:
        needs_cuda = spec.commit and any(p.case.work.device == "cuda" for p in self.cases)
        return install(spec, self.machine.gpus if needs_cuda else (), self.listener.say)

    def supervising(self, spec: BuildSpec) -> contextlib.AbstractContextManager[Supervisor]:
        supervisor = Supervisor(self.install(spec), self.machine, self.listener.say, self.scheduler)
        return contextlib.closing(supervisor)
