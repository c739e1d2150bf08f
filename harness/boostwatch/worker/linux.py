"""Linux calls that Python lacks. Most keep processes from outliving the harness."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

import psutil

LIBC = ctypes.CDLL(None, use_errno=True)

_MFD_CLOEXEC = 1
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_TRACKER_SECONDS = 3.0


def file_in_memory(name: bytes) -> int:
    """A Python that was built for an old glibc, as conda's are, has no `os.memfd_create`."""
    if (descriptor := int(LIBC.memfd_create(name, _MFD_CLOEXEC))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def fork_bound() -> int:
    """Forks a child that is killed when this process dies."""
    parent, child = os.getpid(), os.fork()
    if child == 0:
        LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)
    return child


def adopt_orphans() -> None:
    """Descendants stay descendants, even those that detach themselves."""
    LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def volunteer_for_oom_kill() -> None:
    """If memory runs out, the kernel should take this process and not the user's."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def wait_and_clear(child: int) -> int:
    """Waits for `child`, ends every other descendant, and returns the child's exit code."""
    while (ended := os.wait())[0] != child:
        pass
    patience = time.monotonic() + _TRACKER_SECONDS
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for process in psutil.Process().children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        if time.monotonic() > patience or not _is_tracker(process):
                            process.kill()
                time.sleep(0.005)
    return os.waitstatus_to_exitcode(ended[1])


def _is_tracker(process: psutil.Process) -> bool:
    """Python's own, which removes the others' semaphores once they are gone, and then exits."""
    return ".resource_tracker import main" in " ".join(process.cmdline())
