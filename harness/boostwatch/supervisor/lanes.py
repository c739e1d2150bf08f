"""Runs small untimed cases several at once, and one after another in each worker."""

import contextlib
import functools
import math
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Bout
from boostwatch.spec.records import Machine, Record
from boostwatch.supervisor.measuring import Supervisor

CASES_TO_REPAY_A_LANE = 20
_MOST_LANES = 6
_LANE_BYTES = 2**32
_LARGEST_CASE = 2**28

Finished = Callable[[PlannedCase, list[Record]], None]
_Groups = deque[list[PlannedCase]]


def suits_lanes(planned: PlannedCase, supervisor: Supervisor) -> bool:
    work = planned.case.work
    if planned.is_timed or work.checks_memory or planned.need.host > _LARGEST_CASE:
        return False
    is_modest = work.device == "cpu" or planned.can_share_a_worker
    return is_modest and (work.engine == "local" or not supervisor.scheduler)


class Lanes:
    """As many for each of the builds. The builds' first lanes take turns with the GPU's cases.

    Two processes that use a GPU at once get half as much done as one does alone.
    """

    def __init__(self, teams: list[list[Supervisor]], pool: ThreadPoolExecutor) -> None:
        self._teams, self._pool = teams, pool
        self._prepared: set[Supervisor] = set()
        self.is_over = threading.Event()

    def measure(
        self, cases: Sequence[PlannedCase], finished: Finished, deadline: float = math.inf
    ) -> None:
        """`finished` is called in this thread, with a record for each build."""
        results: queue.SimpleQueue[tuple[PlannedCase, int, Record] | Future[None]]
        results = queue.SimpleQueue()

        def run(crew: dict[int, Supervisor], own: list[PlannedCase], groups: _Groups) -> None:
            fresh = set(crew.values()) - self._prepared
            self._prepared |= fresh
            list(self._pool.map(lambda supervisor: supervisor.expect(own), fresh))
            for planned in _taken_from(groups):
                is_late = time.monotonic() > deadline and planned is not cases[0]
                if not (is_late or self.is_over.is_set()):
                    for side, record in _checked_by(crew, planned):
                        results.put((planned, side, record))

        on_gpu, others = _parted(cases, self._teams[0][0].machine, len(self._teams[0]))
        lanes = []
        if on_gpu:
            firsts = {side: team[0] for side, team in enumerate(self._teams)}
            lanes.append((firsts, on_gpu, deque(_grouped(on_gpu))))
        for side, team in enumerate(self._teams):
            groups = deque(_grouped(others))
            lanes += [({side: supervisor}, others, groups) for supervisor in team[bool(on_gpu) :]]
        for lane in lanes:
            self._pool.submit(run, *lane).add_done_callback(results.put)
        records: defaultdict[str, dict[int, Record]] = defaultdict(dict)
        for _ in lanes:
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
    on_gpu, others = _parted(runnable, machine, affordable)
    wanted = bool(on_gpu) + min(len(_grouped(others)), len(others) // CASES_TO_REPAY_A_LANE)
    count = min(affordable, wanted)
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
        lanes = Lanes(teams, stack.enter_context(ThreadPoolExecutor(2 * len(supervisors))))
        try:
            yield lanes
        except BaseException:
            lanes.is_over.set()
            for supervisor in supervisors:
                supervisor.abort()
            raise


def _checked_by(crew: dict[int, Supervisor], planned: PlannedCase) -> Iterator[tuple[int, Record]]:
    """HEAD is the last side, and goes first."""
    record = None
    for side, supervisor in reversed(crew.items()):
        check = functools.partial(supervisor.check, planned)
        head = record if planned.spares_base else None
        record = Bout.sparing_base(head, check).base if head else check()
        yield side, record


def _parted(
    cases: Sequence[PlannedCase], machine: Machine, lanes: int
) -> tuple[list[PlannedCase], list[PlannedCase]]:
    """The cases for the GPU's lane, which has them all if it is the only one, and the others."""
    on_gpu = [planned for planned in cases if planned.gpus_in(machine)]
    on_cpu = [planned for planned in cases if not planned.gpus_in(machine)]
    return (on_gpu + on_cpu, []) if on_gpu and lanes < 2 else (on_gpu, on_cpu)


def _grouped(cases: Sequence[PlannedCase]) -> list[list[PlannedCase]]:
    """A cluster's cases stay together, and the longest groups start first."""
    clusters = defaultdict(list)
    for planned in filter(lambda planned: planned.turn, cases):
        clusters[planned.turn].append(planned)
    alone = [[planned] for planned in cases if not planned.turn]
    return sorted(clusters.values(), key=_effort, reverse=True) + alone


def _taken_from(groups: _Groups) -> Iterator[PlannedCase]:
    """Other threads take from it too."""
    with contextlib.suppress(IndexError):
        while True:
            yield from groups.popleft()


def _effort(cases: Sequence[PlannedCase]) -> int:
    """A case's driver costs about as much as four workers."""
    return sum(4 + planned.case.work.devices for planned in cases)
