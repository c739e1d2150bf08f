"""What the gate concludes, and the evidence. These types are stored too."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from boostwatch.errors import Exit
from boostwatch.spec.records import Build, Machine, Outcome, Problem, Record, Run

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]
OUTCOME = "outcome"
"""The metric of a finding about a failure, a skip or a vanished case."""
_SPARED = Problem.skip("nobody", "HEAD passes, and there is no metric to compare")


class Finding(Struct, frozen=True):
    case: str
    metric: str
    verdict: Verdict
    reason: str
    exit_code: Exit = Exit.PASSED
    """What this finding alone would make the command exit with."""
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    base: float | None = None
    head: float | None = None
    outcome: Outcome | None = None
    baseline: str | None = None
    """For a finding against history, the id of the run that it is held against."""
    first_bad: str | None = None
    """The build that a nightly job has traced it to."""
    gist: str = ""
    """Of a failure: what a later one must share to be the same."""
    in_timed_run: bool = False
    """Of a failure. An untimed run does less, so its passing does not show this one mended."""
    seed_step: int | None = None
    """Of a failure that came only when the case was measured again: what was added to its seed."""
    is_carried: bool = False
    """Whether it is an earlier run's, which this one could not judge."""

    @property
    def shows_a_fault(self) -> bool:
        """Also one that is known, or that both builds have."""
        if self.metric == OUTCOME:
            return self.outcome not in (None, "ok", "skipped") and self.verdict != "inconclusive"
        return self.verdict == "regressed"


class Culprit(Struct, frozen=True):
    case: str
    metric: str
    first_bad: str
    untested: list[str]
    """The builds just before it that could not be judged, any of which may be the first."""


class Bout(Struct, frozen=True):
    """One case on two builds, in a fresh process each. Their timed samples pair up in order."""

    base: Record
    head: Record

    @classmethod
    def sparing_base(cls, head: Record, measure_base: Callable[[], Record]) -> "Bout":
        """BASE runs only if HEAD has failed."""
        return cls(measure_base() if head.problem else Record(head.case, problem=_SPARED), head)

    @property
    def base_problem(self) -> Problem | None:
        """Being spared is none."""
        return None if self.base.problem == _SPARED else self.base.problem


class Comparison(Struct, frozen=True):
    started: datetime
    boostwatch: str
    suite: str
    base: Build
    head: Build
    machine: Machine


class Ruling(Struct, frozen=True):
    """Heads the faults that a comparison or a hunt has found."""

    started: datetime
    suite: str
    machine: Machine
    head: Build
    base: Build | None = None


class Exhibit(Struct, frozen=True):
    finding: Finding
    head: Record
    base_has_a_problem: bool = False
    """Then a script need not pass on it."""


class Judgement(Struct, frozen=True):
    """Heads the findings of a run, or those that a person has accepted."""

    started: datetime
    run: str
    measured: datetime
    """When that run started."""
    suite: str
    machine: Machine
    accepted_because: str | None = None
    count: int = 0
    """Of its findings. With fewer, a file that has lost a regression would read as a pass."""

    @classmethod
    def of(cls, run: Run) -> "Judgement":
        return cls(datetime.now(UTC), run.id, run.started, run.suite, run.machine)
