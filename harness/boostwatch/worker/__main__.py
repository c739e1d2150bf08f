"""The keeper: the root of one build's processes.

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
import threading
from pathlib import Path

from boostwatch.worker import linux


def main(control: int, beacon: int, scratch: Path, spec: str, folder: str) -> None:
    # A core file of a large case would fill the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    linux.adopt_orphans()
    template = linux.fork_bound()
    if template == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        from boostwatch.worker.template import serve

        serve(control, beacon, scratch, spec, folder)
        os._exit(0)

    def end_template(*_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(template, signal.SIGKILL)

    def end_with_supervisor() -> None:
        os.read(0, 1)
        end_template()

    signal.signal(signal.SIGTERM, end_template)
    threading.Thread(target=end_with_supervisor, daemon=True).start()
    code = linux.wait_and_clear(template)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4], sys.argv[5])
