"""What a run leaves behind. These types are the stored format: see docs/results.md."""

import re
import statistics
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from boostwatch.spec.cases import Case, Engine

Outcome = Literal[
    "ok", "wrong", "error", "crash", "hang", "host_oom", "device_oom", "overflow", "skipped"
]
Phase = Literal["import", "setup", "data", "etl", "matrix", "train", "predict", "score"]
Blame = Literal["xgboost", "suite", "machine", "nobody"]
"""Why a case is not ok: a fault in the build, a mistake in the suite, something missing or broken
around the build, or a case that this hardware or release was never meant to run."""

XGBOOST_PHASES: tuple[Phase, ...] = ("matrix", "train", "predict")
SHARED_GPU = "another process was using the GPU"
JUDGED_PHASES: tuple[Phase, ...] = ("etl", *XGBOOST_PHASES)
"""A build includes the data frame libraries that do the taxi pipeline's ETL."""

Samples = dict[str, list[float]]


def release_numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


class Gpu(Struct, frozen=True):
    name: str
    uuid: str
    memory: int
    compute_capability: str


class Machine(Struct, frozen=True):
    host: str
    system: str
    cpu: str
    cores: int
    memory: int
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    cuda: str | None = None
    """The newest CUDA version that the driver supports."""
    workers: "tuple[Machine, ...]" = ()
    """Those of the user's own cluster, each with its threads as cores and with its GPU."""

    def places_for(self, engine: Engine) -> "tuple[Machine, ...]":
        """The user's workers where they do the work, or else this machine."""
        return self.workers if engine != "local" and self.workers else (self,)

    @property
    def kind(self) -> tuple[object, ...]:
        """Equal for machines with the same hardware."""
        gpus = tuple(gpu.name for gpu in self.gpus)
        return self.cpu, self.cores, gpus, *(worker.kind for worker in self.workers)


class Build(Struct, frozen=True):
    version: str
    fingerprint: str
    """A hash of the package's code and native library."""
    python: str
    packages: dict[str, str]
    cuda: str | None = None
    """The CUDA version that it was built with, or None for a CPU-only build."""
    options: dict[str, str] = {}
    distribution: str | None = None
    """Such as xgboost-cpu, if it came from a wheel."""
    spec: str = ""
    """The BUILD as the user wrote it."""
    origin: str = ""
    """A BUILD that gives it again."""

    @property
    def identity(self) -> tuple[object, ...]:
        return self.fingerprint, self.python, tuple(sorted(self.packages.items()))

    @property
    def release(self) -> tuple[int, ...]:
        return release_numbers(self.version)

    @property
    def source(self) -> str:
        """Equal for successive builds of one line, such as upgrades of the installed one."""
        is_installed = self.origin == "installed"
        return (
            self.distribution
            if self.distribution and not is_installed
            else self.origin.partition("@")[0]
        )

    def can_stand_for(self, stored: "Build") -> bool:
        """Packages that have been added since make no difference, nor does a patch of Python."""
        is_same_python = release_numbers(self.python)[:2] == release_numbers(stored.python)[:2]
        is_same_code = is_same_python and self.fingerprint == stored.fingerprint
        return is_same_code and stored.packages.items() <= self.packages.items()

    @property
    def name(self) -> str:
        return f"XGBoost {self.version}" + ("" if self.spec == self.version else f" ({self.spec})")


class Run(Struct, frozen=True):
    """What the records of one build over one suite have in common."""

    id: str
    started: datetime
    boostwatch: str
    suite: str
    only: tuple[str, ...]
    planned: tuple[str, ...]
    build: Build
    machine: Machine
    environment: dict[str, str] = {}
    suite_argument: str = ""
    """The SUITE as the user wrote it."""
    shard: tuple[int, int] = (1, 1)
    """Which of how many. `planned` has only its cases."""
    cut: tuple[str, ...] = ()
    """The planned cases that a time budget left out."""
    awaits_judgement: bool = False
    """Whether a judgement follows even without findings, so that none means that it was stopped."""


class Metric(Struct, frozen=True):
    value: float
    samples: list[float]

    @classmethod
    def of(cls, samples: list[float]) -> "Metric":
        return cls(statistics.median(samples), samples)


class Problem(Struct, frozen=True, omit_defaults=True):
    outcome: Outcome
    blame: Blame
    cause: str
    phase: Phase | None = None
    log: str = ""

    @classmethod
    def skip(cls, blame: Blame, cause: str) -> "Problem":
        return cls("skipped", blame, cause)

    @staticmethod
    def blame_in(phase: Phase) -> Blame:
        return "xgboost" if phase in (*JUDGED_PHASES, "import") else "machine"


class Timeline(Struct, frozen=True):
    """One device's memory through the pass that measures it, with the data, above its start."""

    rank: int
    step: float
    """Seconds. Each figure is the highest that was seen in one such step."""
    kib: dict[str, list[int]]
    """By place: `host`, and on a GPU `device`."""
    phases: list[tuple[Phase, float, float]]
    """Each with its start and its end."""


class Attempt(Struct, frozen=True, omit_defaults=True):
    """One run in the search for a case's capacity."""

    rows: int
    seconds: float
    sizes: dict[str, float] = {}
    """The metrics of peaks. For each place also `resting_PLACE`, which is what those are counted
    from, and `loading_PLACE`, the most that the process occupied while the data was made."""
    problem: Problem | None = None


OF_TIMED_RUNS = ("train_time", "capacity")
"""A record with none of these metrics was only checked."""


class Record(Struct, frozen=True, omit_defaults=True):
    """How one case ended, and what was measured."""

    case: Case
    seconds: float = 0.0
    metrics: dict[str, Metric] = {}
    problem: Problem | None = None
    disturbances: tuple[str, ...] = ()
    """Reasons to doubt the times, such as another process on the GPU."""
    limits: tuple[float, int | None] | None = None
    """The timeout and memory limit, if one of them may be what ended the case."""
    timelines: tuple[Timeline, ...] = ()
    attempts: tuple[Attempt, ...] = ()

    def stands_under(self, limits: tuple[float, int | None]) -> bool:
        """Whether it need not be measured again. Only a fault of the build cannot be mended."""
        is_final = self.problem is None or self.problem.blame == "xgboost"
        return is_final and self.limits in (None, limits)

    @property
    def is_timed(self) -> bool:
        return not self.metrics.keys().isdisjoint(OF_TIMED_RUNS)

    @property
    def outcome(self) -> Outcome:
        return self.problem.outcome if self.problem else "ok"


def pooled(records: Sequence[Record]) -> Record:
    """One case's records from several processes, as one. Only the last can have a problem."""
    first, last = records[0], records[-1]
    return Record(
        case=first.case,
        seconds=round(sum(record.seconds for record in records), 3),
        metrics={
            name: Metric.of(
                [x for r in records if name in r.metrics for x in r.metrics[name].samples]
            )
            for name in sorted({n for r in records for n in r.metrics if not last.problem})
        },
        problem=last.problem,
        timelines=first.timelines,
        disturbances=tuple({why for record in records for why in record.disturbances}),
    )
