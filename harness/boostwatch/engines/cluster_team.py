"""What the teams on Dask and on Ray share: this process is the driver, and is measured as one."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from boostwatch.engines.team import Team
from boostwatch.spec.records import Phase
from boostwatch.worker import checks
from boostwatch.worker.meters import PeakMeter, Phases, ResidentMemory
from boostwatch.worker.protocol import Beacon, Profile

T = TypeVar("T")
Step = Callable[[Any], T]
"""Each engine has its own kind of station."""


class ClusterTeam(Team):
    def __init__(self, request: Profile, beacon: Beacon) -> None:
        super().__init__(request, beacon)
        self._phases = Phases(beacon, request.timeout, lambda: None)
        self._driver: PeakMeter | None = None
        self._world_size = 0

    def watch_host(self) -> None:
        super().watch_host()
        self._driver = PeakMeter(ResidentMemory())

    def stop_watching(self) -> dict[str, float]:
        super().stop_watching()
        driver, self._driver = self._driver, None
        assert driver
        return {"driver_host_peak": driver.take_highest()}

    def figures(self) -> dict[str, float]:
        return {"world_size": self._world_size}

    def _in_phase(self, phase: Phase, step: Step[T]) -> list[T]:
        with self._driving(phase):
            return self.each(step)

    @contextlib.contextmanager
    def _driving(self, phase: Phase) -> Iterator[None]:
        self._phases.meters = [self._driver] if self._driver else []
        with self._phases.measure(phase):
            yield

    def _check_world_sizes(self, sizes: Sequence[int]) -> None:
        checks.check_collective(self._work, sizes)
        self._world_size = sizes[0]
