"""The processes of the harness's own Ray cluster. Its raylet starts new trainers for each case."""

import contextlib
import re
import signal
import time

import msgspec
import psutil

from boostwatch.spec.records import Problem
from boostwatch.supervisor import outcomes

_LIST_SECONDS = 1.0
_EXIT_SECONDS = 60.0
_RAY_S_LINES = re.compile(r"^(.* logging\.cc:\d+: |\*\*\* SIG|PC: @| +@ ).*\n", re.MULTILINE)
_DYING_WORDS = {
    "Segmentation fault": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Bus error": signal.SIGBUS,
    "Illegal instruction": signal.SIGILL,
    "Floating": signal.SIGFPE,
}


class RayProcesses:
    def __init__(self, raylets: list[psutil.Process]) -> None:
        self._raylets = raylets
        self._listed: list[psutil.Process] = []
        self._listed_at = 0.0

    @property
    def is_alive(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return any(raylet.status() != psutil.STATUS_ZOMBIE for raylet in self._raylets)
        return False

    def trainers(self) -> list[psutil.Process]:
        found = []
        for process in self._children():
            with contextlib.suppress(psutil.Error):
                found += [process] * process.name().startswith("ray::RayTrainW")
        return found

    def end_trainers(self) -> None:
        """Ray ends them some time after their driver, and the next case needs their memory."""
        trainers = self.trainers()
        for process in trainers:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(trainers, _EXIT_SECONDS)

    def private_bytes(self) -> int:
        """Without the object store, which has a limit of its own."""
        if time.monotonic() > self._listed_at + _LIST_SECONDS:  # it reads all of /proc
            self._listed, self._listed_at = self._children(), time.monotonic()
        total = 0
        for process in self._listed:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                total += memory.rss - memory.shared
        return total

    def _children(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            return [child for raylet in self._raylets for child in raylet.children()]
        return []


def explain_loss(loss: Problem, log: str, kernel_ran_out: bool) -> Problem:
    """Ray keeps a worker's exit code to itself, so the signal is read from its last words."""
    said = (n for words, n in _DYING_WORDS.items() if f"Fatal Python error: {words}" in log)
    number = next(said, signal.SIGKILL if kernel_ran_out else None)
    if number is None or not loss.cause.startswith("Ray worker"):
        return loss
    log = _RAY_S_LINES.sub("", log)
    death = outcomes.from_exit(-number, log, loss.phase or "setup", kernel_ran_out)
    return msgspec.structs.replace(death, cause=f"{loss.cause}: {death.cause}")
