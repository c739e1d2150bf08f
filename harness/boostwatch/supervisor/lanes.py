"""Runs small untimed cases several at once, and one after another in each worker."""

import contextlib
import math
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from boostwatch.planning import PlannedCase
from boostwatch.spec.records import Record
from boostwatch.supervisor.measuring import Supervisor

CASES_TO_REPAY_A_LANE = 20
_MOST_LANES = 6
_LANE_BYTES = 2**32
_LARGEST_CASE = 2**28

Finished = Callable[[PlannedCase, list[Record]], None]


def suits_lanes(planned: PlannedCase, supervisor: Supervisor) -> bool:
    work = planned.case.work
    if planned.is_timed or work.checks_memory or planned.need.host > _LARGEST_CASE:
        return False
    is_modest = work.device == "cpu" or planned.can_share_a_worker
    return is_modest and (work.engine == "local" or not supervisor.scheduler)


class Lanes:
    """As many for each of the builds."""

    def __init__(self, teams: list[list[Supervisor]], pool: ThreadPoolExecutor) -> None:
        self._teams, self._pool = teams, pool
        self.is_over = threading.Event()

    def measure(
        self, cases: Sequence[PlannedCase], finished: Finished, deadline: float = math.inf
    ) -> None:
        """`finished` is called in this thread, with a record for each build."""
        results: queue.SimpleQueue[tuple[PlannedCase, int, Record] | Future[None]]
        results = queue.SimpleQueue()

        def run(side: int, supervisor: Supervisor, groups: deque[list[PlannedCase]]) -> None:
            for planned in _taken_from(groups):
                is_late = time.monotonic() > deadline and planned is not cases[0]
                if not (is_late or self.is_over.is_set()):
                    results.put((planned, side, supervisor.check(planned)))

        for side, team in enumerate(self._teams):
            groups = deque(_grouped(cases))
            for supervisor in team:
                self._pool.submit(run, side, supervisor, groups).add_done_callback(results.put)
        records: defaultdict[str, dict[int, Record]] = defaultdict(dict)
        for _ in range(sum(map(len, self._teams))):
            while not isinstance(result := results.get(), Future):
                planned, side, record = result
                (own := records[planned.case.id])[side] = record
                if len(own) == len(self._teams):
                    finished(planned, [own[side] for side in sorted(own)])
            result.result()


@contextlib.contextmanager
def open_lanes(sides: Sequence[Supervisor], cases: Sequence[PlannedCase]) -> Iterator[Lanes]:
    """Other runs wait until they are closed."""
    machine, runnable = sides[0].machine, [p for p in cases if not sides[0].obstacle(p)]
    affordable = min(machine.cores, machine.memory // _LANE_BYTES, _MOST_LANES) // len(sides)
    count = min(affordable, len(_grouped(runnable)), len(runnable) // CASES_TO_REPAY_A_LANE)
    with contextlib.ExitStack() as stack:
        for _, planned in sorted({p.case.work.device: p for p in runnable}.items()):
            stack.enter_context(sides[0].turn(planned))
        teams = [
            [side, *(stack.enter_context(contextlib.closing(side.twin())) for _ in range(1, count))]
            for side in sides
        ]
        supervisors = [supervisor for team in teams for supervisor in team]
        for supervisor in supervisors:
            stack.callback(supervisor.dismiss)
        lanes = Lanes(teams, pool := stack.enter_context(ThreadPoolExecutor(len(supervisors))))
        try:
            list(pool.map(lambda supervisor: supervisor.expect(cases), supervisors))
            yield lanes
        except BaseException:
            lanes.is_over.set()
            for supervisor in supervisors:
                supervisor.abort()
            raise


def _grouped(cases: Sequence[PlannedCase]) -> list[list[PlannedCase]]:
    """A cluster's cases stay together, and the longest groups start first."""
    clusters = defaultdict(list)
    for planned in filter(lambda planned: planned.turn, cases):
        clusters[planned.turn].append(planned)
    alone = [[planned] for planned in cases if not planned.turn]
    return sorted(clusters.values(), key=_effort, reverse=True) + alone


def _taken_from(groups: deque[list[PlannedCase]]) -> Iterator[PlannedCase]:
    """Other threads take from it too."""
    with contextlib.suppress(IndexError):
        while True:
            yield from groups.popleft()


def _effort(cases: Sequence[PlannedCase]) -> int:
    """A case's driver costs about as much as four workers."""
    return sum(4 + planned.case.work.devices for planned in cases)
