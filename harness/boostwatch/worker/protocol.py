"""What the supervisor and its processes say to each other."""

import ctypes
import mmap
import re
import time
from multiprocessing.connection import Connection
from typing import get_args

import msgspec

from boostwatch.spec.cases import ClusterShape, Work
from boostwatch.spec.records import JUDGED_PHASES, Build, Phase, Problem, Samples, Timeline

MIN_HARNESS_TIMEOUT = 60.0
"""A short `timeout` is meant for XGBoost, not for imports and for compiling the generator."""

LOST_PEER = re.compile(r"(allreduce|allgather|broadcast).* failed|contact Actor's", re.IGNORECASE)
"""What the other members of a cluster say when one has failed."""

_PHASES: tuple[Phase, ...] = get_args(Phase)


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Preload(_Message, frozen=True):
    """To the template: load what these cases need, so that their workers inherit it."""

    works: list[Work]


class Fork(_Message, frozen=True):
    """To the template: start a worker on the socket that follows."""


class StartCluster(_Message, frozen=True):
    """To a template that is to host clusters instead of forking."""

    shape: ClusterShape
    gpus: list[str]
    modules: list[str]
    """Imported once for all its workers."""


class StopCluster(_Message, frozen=True):
    pass


class ClusterAccess(msgspec.Struct, frozen=True):
    address: str
    is_own: bool
    fingerprint: str = ""
    """Of the build that a user's workers must have."""
    used_by_others: dict[str, int] = {}
    """Bytes on each GPU before the workers started."""
    token: str = ""
    """What the harness's own Ray cluster asks of a driver."""


class Profile(_Message, frozen=True):
    """To a worker: make the data, warm up, and measure memory and loss."""

    work: Work
    gpu: str | None
    timeout: float
    is_timed: bool = True
    cluster: ClusterAccess | None = None


class Time(_Message, frozen=True):
    """To a worker: time passes until there are `fewest` and `seconds` are spent, or `most`."""

    fewest: int
    most: int
    seconds: float = 0.0
    only: Phase | None = None
    """`matrix` or `predict`, to repeat that phase without the rest of a pass."""
    takes_turns: bool = False
    """Whether another worker has run since the last request."""


class Imported(_Message, frozen=True):
    build: Build


class Forked(_Message, frozen=True):
    pid: int


class ClusterStarted(_Message, frozen=True):
    address: str
    pids: list[int]
    token: str = ""


class ClusterStopped(_Message, frozen=True):
    codes: list[int | None]
    """For each worker that had already ended, its exit code."""


class Exited(_Message, frozen=True):
    code: int
    """Negative for a signal."""


class Measured(_Message, frozen=True):
    samples: Samples
    timelines: tuple[Timeline, ...] = ()


class Refused(_Message, frozen=True):
    """The worker knows what is wrong."""

    problem: Problem


class Raised(_Message, frozen=True):
    """An exception that the supervisor has to name."""

    types: list[str]
    """Its class and base classes."""
    message: str
    traceback: str
    place: str = ""
    """In the user's workload, if it came from one."""


Request = Preload | Fork | StartCluster | StopCluster | Profile | Time
Reply = Imported | Forked | ClusterStarted | ClusterStopped | Exited | Measured | Refused | Raised
Message = Request | Reply
_DECODER = msgspec.json.Decoder(Message)


def send(connection: Connection, message: Message) -> None:
    connection.send_bytes(msgspec.json.encode(message))


def receive(connection: Connection) -> Message:
    message: Message = _DECODER.decode(connection.recv_bytes())
    return message


class ProblemError(Exception):
    """Ends a case with a known problem."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)  # so that it can be pickled
        self.problem = problem

    def __str__(self) -> str:
        return self.problem.cause


class WorkloadError(Exception):
    """Names the place in a user's workload that its cause came from."""


class _BeaconFields(ctypes.Structure):
    _fields_ = (
        ("phase", ctypes.c_int64),
        ("began", ctypes.c_double),
        ("limit", ctypes.c_double),
        ("refused", ctypes.c_uint64),
    )


class Beacon:
    """The current phase and its deadline, in shared memory.

    It outlives a crash, and unlike a message it wakes no process just as a timed phase starts.
    """

    SIZE = ctypes.sizeof(_BeaconFields)

    def __init__(self, descriptor: int = -1) -> None:
        """Without a descriptor, no other process sees it."""
        self._fields = _BeaconFields.from_buffer(mmap.mmap(descriptor, self.SIZE))

    @property
    def phase(self) -> Phase:
        return _PHASES[int(self._fields.phase)]

    @phase.setter
    def phase(self, phase: Phase) -> None:
        self._fields.phase = _PHASES.index(phase)

    @property
    def limit(self) -> float:
        return float(self._fields.limit)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - float(self._fields.began)

    @property
    def refused(self) -> int:
        """The size of the last device allocation that failed in this phase, or 0."""
        return int(self._fields.refused)

    def note_refusal(self, size: int) -> None:
        self._fields.refused = size

    def begin(self, phase: Phase, timeout: float) -> None:
        self._fields.began = time.monotonic()
        self._fields.limit = max(timeout, 0 if phase in JUDGED_PHASES else MIN_HARNESS_TIMEOUT)
        self._fields.refused = 0
        self.phase = phase
