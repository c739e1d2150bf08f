"""The supervisor's hold on one build's processes. Any failure is raised as a ProblemError."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import send_handle
from typing import TypeVar

import psutil

from boostwatch import machine
from boostwatch.builds.installing import Installation
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Build, Problem
from boostwatch.supervisor import outcomes
from boostwatch.units import format_bytes
from boostwatch.worker import protocol
from boostwatch.worker.linux import file_in_memory
from boostwatch.worker.protocol import Beacon, Message, ProblemError

_POLL_SECONDS = 0.05
_START_SECONDS = 120.0
_EXIT_SECONDS = 60.0
_COMPILE_SECONDS = 1800.0
_CANCEL_SECONDS = 1.0
_LOG_BYTES = 2**16

_ENVIRONMENT = {
    # BLAS threads would compete with XGBoost's, which does not use BLAS.
    "OPENBLAS_NUM_THREADS": "1",
    # Arrow's own allocator frees memory later, in the middle of a measured phase.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # cuDF would open CUDA as it is imported, before the fork.
    "RAPIDS_NO_INITIALIZE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
}

Reply = TypeVar("Reply", bound=Message)


class Template:
    """A process that imports a build, and then forks workers from it, one at a time."""

    def __init__(self, installation: Installation, output: tuple[int, int] | None = None) -> None:
        self._installation = installation
        self.control, theirs = Pipe()
        beacon = file_in_memory(b"boostwatch-beacon")
        os.ftruncate(beacon, Beacon.SIZE)
        self.beacon = Beacon(beacon)
        self.beacon.begin("setup", _START_SECONDS)
        arguments = [theirs.fileno(), beacon]
        self.output, self._their_output = map(os.dup, output) if output else os.pipe()
        os.set_blocking(self.output, False)
        self.keeper = subprocess.Popen(
            [installation.python, "-P", "-m", "boostwatch.worker", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=self._their_output,
            stderr=self._their_output,
            pass_fds=(theirs.fileno(), beacon),
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": installation.python_path},
            start_new_session=True,  # so that Ctrl-C reaches only the supervisor
        )
        theirs.close()
        os.close(beacon)
        self._watch = _Watch(self, self.control)
        self._build: Build | None = None

    @property
    def is_alive(self) -> bool:
        return not self.control.closed and self.keeper.poll() is None

    def build(self) -> Build:
        """Waits for the import to finish."""
        self._build = self._build or self._watch.reply(protocol.Imported).build
        return self._build

    def sibling(self) -> "Template":
        """Another for the same build, whose output is read along with this one's."""
        return Template(self._installation, (self.output, self._their_output))

    def ask(self, request: Message, kind: type[Reply]) -> Reply:
        self.build()
        return self._watch.ask(request, kind)

    def preload(self, works: list[Work]) -> None:
        self.ask(protocol.Preload(works), protocol.Measured)

    def fork(self, memory_limit: int, used_elsewhere: Callable[[], int] = int) -> "Worker":
        ours, theirs = Pipe()
        self.beacon.begin("setup", _START_SECONDS)
        self._watch.read_log()
        with theirs, contextlib.suppress(OSError):  # a dead template is named by its reply
            protocol.send(self.control, protocol.Fork())
            send_handle(self.control, theirs.fileno(), None)
        pid = self._watch.reply(protocol.Forked).pid
        return Worker(self, ours, pid, memory_limit, used_elsewhere)

    def close(self) -> None:
        if not self.control.closed:
            self.control.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.keeper.communicate(timeout=_EXIT_SECONDS)
            os.close(self.output)
            os.close(self._their_output)


class _Watch:
    """Waits for a process's replies, and names its death or its hang."""

    def __init__(self, template: Template, connection: Connection) -> None:
        self._template, self._connection, self._beacon = template, connection, template.beacon
        self._log = b""
        self._oom_kills = machine.oom_kills()

    def ask(self, request: Message, kind: type[Reply]) -> Reply:
        self._beacon.begin("setup", _START_SECONDS)
        with contextlib.suppress(OSError):
            protocol.send(self._connection, request)
        return self.reply(kind)

    def reply(self, kind: type[Reply]) -> Reply:
        while self._connection not in wait(
            [self._connection, self._template.output], _POLL_SECONDS
        ):
            self.read_log()
            self._enforce_limits()
        try:
            reply = protocol.receive(self._connection)
        except (EOFError, OSError):
            raise self._failure(self._death()) from None
        if isinstance(reply, protocol.Raised):
            raise self._failure(outcomes.from_exception(reply, self._beacon.phase))
        if isinstance(reply, protocol.Refused):
            raise ProblemError(outcomes.from_refusal(reply.problem))
        assert isinstance(reply, kind)
        return reply

    def read_log(self) -> str:
        """The end of what the process has printed."""
        with contextlib.suppress(BlockingIOError):
            self._log = (self._log + os.read(self._template.output, _LOG_BYTES))[-_LOG_BYTES:]
        return self._log.decode(errors="replace")

    def _failure(self, problem: Problem) -> ProblemError:
        return ProblemError(outcomes.with_refusal(problem, self._beacon.refused))

    def _process(self) -> psutil.Process:
        return psutil.Process(self._template.keeper.pid).children()[0]

    def _signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(psutil.Error, IndexError):
            self._process().send_signal(number)

    def _exit_code(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._template.keeper.wait(_EXIT_SECONDS)
        code = self._template.keeper.returncode or 0
        return 128 - code if code > 128 else code

    def _death(self) -> Problem:
        code = self._exit_code()
        kernel_ran_out = machine.oom_kills() > self._oom_kills
        if -code in (signal.SIGTERM, signal.SIGKILL) and not kernel_ran_out:
            # Slurm and systemd signal each process of a job. Ours may come last, and is no crash.
            time.sleep(_CANCEL_SECONDS)
        return outcomes.from_exit(code, self.read_log(), self._beacon.phase, kernel_ran_out)

    def _enforce_limits(self) -> None:
        elapsed, limit = self._beacon.elapsed, self._beacon.limit
        # A build without code for this GPU has the driver compile it, which takes minutes.
        if elapsed <= limit or (elapsed < _COMPILE_SECONDS and machine.driver_compiled_in(limit)):
            return
        phase = self._beacon.phase
        self._signal(signal.SIGUSR1)  # it prints its Python stack
        time.sleep(0.2)
        raise ProblemError(outcomes.from_timeout(limit, self.read_log(), phase))


class Worker(_Watch):
    def __init__(
        self,
        template: Template,
        connection: Connection,
        pid: int,
        memory_limit: int,
        used_elsewhere: Callable[[], int],
    ):
        super().__init__(template, connection)
        self._memory_limit, self._used_elsewhere = memory_limit, used_elsewhere
        self._code: int | None = None
        self._running: psutil.Process | None = None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._running = psutil.Process(pid)

    def measure(self, request: protocol.Profile | protocol.Time) -> protocol.Measured:
        if isinstance(request, protocol.Profile):
            self.read_log()
            self._log = b""  # an earlier case's words would pass for this one's
        self._signal(signal.SIGCONT)
        return self.ask(request, protocol.Measured)

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        """Returns once the worker and its descendants are gone, and their memory is free."""
        self._signal(signal.SIGKILL)
        self._connection.close()
        self._exit_code()
        if self._code is None:
            self._template.close()

    def _process(self) -> psutil.Process:
        if self._running is None:
            raise psutil.NoSuchProcess(0)
        return self._running

    def _exit_code(self) -> int:
        control = self._template.control
        with contextlib.suppress(EOFError, OSError):
            if self._code is None and control.poll(_EXIT_SECONDS):
                reply = protocol.receive(control)
                self._code = reply.code if isinstance(reply, protocol.Exited) else None
        # Without word from the template, it has died and taken the worker with it.
        return -signal.SIGKILL if self._code is None else self._code

    def _enforce_limits(self) -> None:
        with contextlib.suppress(psutil.Error):
            used = self._process().memory_info().rss + self._used_elsewhere()
            if used > self._memory_limit:
                cause = (
                    f"stopped at {format_bytes(used)} of host memory, "
                    f"over the limit of {format_bytes(self._memory_limit)}"
                )
                raise ProblemError(outcomes.ended("host_oom", cause, self._beacon.phase, ""))
        super()._enforce_limits()
