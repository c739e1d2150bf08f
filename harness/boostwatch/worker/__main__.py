"""The keeper: the root of one build's processes, or of one command.

    supervisor -> keeper -> template -> one worker for each case

It runs none of XGBoost's code, so it is always able to end the others. It does so when its
standard input closes, which the kernel sees to however the supervisor dies.
"""

import contextlib
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from boostwatch.worker import linux


def keep(task: Callable[[], None]) -> int:
    """Runs `task` in a child, and returns its exit code once no descendant is left."""
    # A core file of a large case would fill the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    linux.adopt_orphans()
    child = linux.fork_bound()
    if child == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        task()
        os._exit(0)

    def end_child(*_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    def end_with_supervisor() -> None:
        os.read(0, 1)
        end_child()

    signal.signal(signal.SIGTERM, end_child)
    threading.Thread(target=end_with_supervisor, daemon=True).start()
    code = linux.wait_and_clear(child)
    return code if code >= 0 else 128 - code


def main(arguments: list[str]) -> int:
    def task() -> None:
        if arguments[0] == "--command":
            os.execv(arguments[1], arguments[1:])
        from boostwatch.worker import template

        control, beacon = map(int, arguments)
        template.serve(control, beacon, Path(folder, "scratch"))

    # What is killed cannot remove its temporary files. The name is short, as sockets go there.
    folder = os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(prefix="bw-")
    code = keep(task)
    shutil.rmtree(folder, ignore_errors=True)
    return code


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
