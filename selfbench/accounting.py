"""Accounts for each second of `boostwatch ARGUMENTS`, on standard error.

    python selfbench/accounting.py run nightly

While several workers are busy, they share each second equally.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

BEFORE = "Starting: installs, planning and imports"
BETWEEN = "Between workers: imports, forking, ending and storing"
AFTER = "Judging and reporting"


def account(folder: Path, started: float, ended: float) -> Counter[str]:
    changes = sorted(
        (float(moment), path.name, label)
        for path in folder.iterdir()
        for moment, _, label in (line.partition(" ") for line in path.read_text().splitlines())
    )
    seconds = Counter({BEFORE: changes[0][0] - started, AFTER: ended - changes[-1][0]})
    doing, before = {}, changes[0][0]
    for moment, worker, label in changes:
        for what in doing.values() or [BETWEEN]:
            seconds[what] += (moment - before) / max(len(doing), 1)
        doing = {key: what for key, what in (doing | {worker: label}).items() if what}
        before = moment
    return seconds


def main(arguments: list[str]) -> int:
    paths = [str(Path(__file__).with_name("accounting_hook")), os.environ.get("PYTHONPATH")]
    with tempfile.TemporaryDirectory() as accounts:
        hooked = {"ACCOUNTS": accounts, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        started = time.monotonic()
        command = [sys.executable, "-m", "boostwatch", *arguments]
        done = subprocess.run(command, env=os.environ | hooked)
        seconds = account(Path(accounts), started, time.monotonic())
    for label, spent in [*seconds.most_common(), ("In all", seconds.total())]:
        print(f"| {label} | {spent:.1f} s | {spent / seconds.total():.1%} |", file=sys.stderr)
    return done.returncode


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: None)  # the command ends, and is still accounted for
    sys.exit(main(sys.argv[1:]))
