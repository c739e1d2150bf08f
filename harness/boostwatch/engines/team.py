"""Leads the stations of a case, one for each device, through their steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from boostwatch.data.backend import Array
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Phase
from boostwatch.worker import checks
from boostwatch.worker.protocol import Beacon, Profile
from boostwatch.worker.scoring import Answers
from boostwatch.worker.station import Station

T = TypeVar("T")
Step = Callable[[Station], T]


class Team(ABC):
    """A step may be sent to another process, so it must not refer to the team."""

    def __init__(self, request: Profile, beacon: Beacon) -> None:
        self._work, self._beacon, self._timeout = request.work, beacon, request.timeout

    @abstractmethod
    def each(self, step: Step[T]) -> list[T]:
        """On all stations at once."""

    @abstractmethod
    def first(self, step: Step[T]) -> T: ...

    def announce(self, phase: Phase) -> None:
        self._beacon.begin(phase, self._timeout)

    def load(self, work: Work) -> None:
        self._work = work
        self._in_phase("data", lambda station: station.load(work))

    def unload(self) -> None:
        self._in_phase("data", Station.unload)

    def make_matrix(self) -> None:
        self._in_phase("matrix", lambda station: station.steps.make_matrix())

    def train(self) -> bool:
        """Whether there is a model."""
        return all(self._in_phase("train", lambda station: station.steps.train()))

    def predict(self, rows: int | None = None) -> Array:
        """The held-out rows, or the first `rows` of them, partitioned anew."""
        outputs = self._in_phase("predict", lambda station: station.steps.predict(rows))
        parts = [part for own in outputs for part in own]
        return checks.joined(self._work, self._work.holdout_rows if rows is None else rows, parts)

    def free_matrix(self) -> None:
        self._in_phase("matrix", lambda station: station.steps.free_matrix())

    def answers(self) -> Answers:
        return Answers.of(self.each(lambda station: Answers.of(station.steps.feed.holdout)))

    def take_seconds(self) -> dict[Phase, float]:
        """Since the last time of asking. A phase lasts until its slowest device is done."""
        seconds = self.each(Station.take_seconds)
        return {phase: max(own.get(phase, 0) for own in seconds) for phase in seconds[0]}

    def watch_host(self) -> None:
        self.each(Station.watch_host)

    def stop_watching(self) -> dict[str, float]:
        """Returns what the engine itself has watched."""
        self.each(Station.stop_watching)
        return {}

    def figures(self) -> dict[str, float]:
        """What the engine has seen of the last pass."""
        return {}

    def _in_phase(self, phase: Phase, step: Step[T]) -> list[T]:
        self.announce(phase)
        return self.each(step)


class LocalTeam(Team):
    """One station, in this process."""

    def __init__(self, request: Profile, beacon: Beacon, scratch: Path) -> None:
        super().__init__(request, beacon)
        gpu = None
        if request.gpu:
            from boostwatch.worker.gpu import open_alone

            gpu = open_alone(request.gpu, request.work)
        self._station = Station(request.work, 0, gpu, beacon, request.timeout, scratch)

    def each(self, step: Step[T]) -> list[T]:
        return [step(self._station)]

    def first(self, step: Step[T]) -> T:
        return step(self._station)
