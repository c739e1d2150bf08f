"""Finds the most rows that fit. The model proposes each size, and only real runs decide."""

import math
from collections.abc import Callable, Sequence

from msgspec import structs

from boostwatch.sizing.estimate import estimate
from boostwatch.sizing.model import MOST_ROWS, Model, Room, peaks_of
from boostwatch.sizing.room import disk_problem
from boostwatch.spec.cases import Case, Work
from boostwatch.spec.metrics import CAPACITY, ROW_BYTES
from boostwatch.spec.records import Attempt, Machine, Metric, Problem, Record
from boostwatch.units import format_bytes

STEP = 1.05
"""The answer fits, and this many times as much does not."""
OUT_OF_MEMORY = ("host_oom", "device_oom")
_SMALL_SHARES = (1 / 64, 1 / 12, 1 / 3)
"""Of the expected limit, for the runs that the model is fitted to."""
_FEWEST_ROWS = 100
_LONGEST_LEAP = 16


def find_capacity(
    case: Case,
    machine: Machine,
    room: Room,
    measure: Callable[[Work], Record],
    tell: Callable[[Attempt], None],
) -> Record:
    search, records = _Search(case.work, Model(machine), room), []
    while rows := search.next_rows():
        work = structs.replace(case.work, rows=rows)
        obstacle = disk_problem(work)
        records.append(Record(case, problem=obstacle) if obstacle else measure(work))
        search.add(attempt := _attempt_of(work, records[-1], room))
        tell(attempt)
    problem, metrics = search.problem, {}
    if not problem:
        assert case.work.capacity
        # Unlike the size that happened to be tried, the model's limit moves smoothly with a build.
        limit = min(max(search.model.limit(case.work, room), search.fits), search.fails)
        metrics = {CAPACITY: search.fits, ROW_BYTES: case.work.capacity / limit}
    return Record(
        case=case,
        seconds=round(sum(record.seconds for record in records), 3),
        metrics={name: Metric.of([value]) for name, value in metrics.items()},
        problem=problem,
        disturbances=tuple({why for record in records for why in record.disturbances}),
        limits=records[-1].limits if problem else None,
        attempts=tuple(search.attempts),
    )


def bounds_of(attempts: Sequence[Attempt]) -> tuple[Attempt | None, Attempt | None]:
    """The largest that passed and the smallest that failed."""
    by_size = sorted(attempts, key=lambda attempt: attempt.rows)
    return (
        next((attempt for attempt in reversed(by_size) if not attempt.problem), None),
        next((attempt for attempt in by_size if attempt.problem), None),
    )


class _Search:
    def __init__(self, work: Work, model: Model, room: Room) -> None:
        self._work, self._room, self._unit = work, room, work.dataset.group
        self.model = model
        self.attempts: list[Attempt] = []
        self.fits, self.fails = 0, MOST_ROWS
        self._rise, self._fall = STEP, STEP - 0.002  # rows are rounded down
        """Squared at each use, so that a wrong model costs few runs."""

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        if attempt.problem:
            self.fails = attempt.rows
        else:
            self.fits = attempt.rows
        if attempt.sizes:
            self.model.learn(structs.replace(self._work, rows=attempt.rows), attempt.sizes)

    @property
    def problem(self) -> Problem | None:
        """Unless some rows fit, and it is memory that stops more."""
        passed, failed = bounds_of(self.attempts)
        if not (failed and failed.problem):
            return None
        problem = failed.problem
        if passed and problem.outcome in OUT_OF_MEMORY:
            return None
        if problem.blame == "suite" or problem.outcome == "skipped":
            return problem
        sizes = f"{failed.rows:,} rows" + (f", where {passed.rows:,} pass" if passed else "")
        return structs.replace(problem, cause=f"with {sizes}: {problem.cause}")

    def next_rows(self) -> int | None:
        if self._is_over():
            return None
        rows = int(self._proposal())
        rows = max(min(rows, self.fails - 1), self.fits + self._unit)
        return rows - rows % self._unit

    def _is_over(self) -> bool:
        problem = self.attempts[-1].problem if self.attempts else None
        if problem and problem.outcome not in OUT_OF_MEMORY:
            # A fault that comes with size is narrowed down too, but not at a timeout for each run.
            comes_with_size = self.fits and problem.blame == "xgboost"
            if not comes_with_size or problem.outcome == "hang":
                return True
        is_narrow = self.fails <= max(self.fits * STEP, self.fits + self._unit)
        return is_narrow or (not self.fits and self.fails <= _FEWEST_ROWS)

    def _proposal(self) -> float:
        fits, fails, count = self.fits, self.fails, len(self.attempts)
        limit = self.model.limit(self._work, self._room)
        if not fits:
            return max(fails / _LONGEST_LEAP if count else limit * _SMALL_SHARES[0], _FEWEST_ROWS)
        if count < len(_SMALL_SHARES) and limit * _SMALL_SHARES[count] > 2 * fits:
            return limit * _SMALL_SHARES[count]
        middle = max(math.sqrt(fits * fails), fits * STEP)
        if limit < fits * STEP:
            rows, self._rise = min(fits * self._rise, middle), self._rise**2
        elif limit / math.sqrt(STEP) * STEP >= fails:
            rows, self._fall = max(fails / self._fall, middle), self._fall**2
        else:
            rows = limit / math.sqrt(STEP)  # so that the limit is midway to the run that follows
        return min(rows, fits * _LONGEST_LEAP)


def _attempt_of(work: Work, record: Record, room: Room) -> Attempt:
    problem = record.problem
    sizes = {name: record.metrics[name].value for name in estimate(work) if not problem}
    # The supervisor only polls, and misses a brief peak that the kernel's mark holds.
    over = [p for p in peaks_of(sizes) if p.place == "host" and p.size > room["host"]]
    if over and work.engine == "local":
        cause = f"took {format_bytes(over[0].size)} of host memory"
        cause += f", over the limit of {format_bytes(room['host'])}"
        problem = Problem("host_oom", Problem.blame_in(over[0].phase), cause, over[0].phase)
    return Attempt(work.rows, record.seconds, sizes, problem)
