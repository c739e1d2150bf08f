"""Accounts for each second of `boostwatch run ARGUMENTS`.

    python selfbench/accounting.py nightly

While several workers are busy, they share each second equally.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from injection import inject

BEFORE = "Starting: planning and imports"
BETWEEN = "Between workers: forking, ending and storing"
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


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        build = inject(Path(scratch, "build"), on_import="import accounting_hook")
        shutil.copy(Path(__file__).with_name("accounting_hook.py"), build)
        accounts = Path(os.environ.setdefault("ACCOUNTS", f"{scratch}/accounts"))
        accounts.mkdir()
        command = ["boostwatch", "run", "--xgboost", build, "--results", f"{scratch}/results"]
        started = time.monotonic()
        done = subprocess.run([sys.executable, "-m", *command, *arguments], stdout=sys.stderr)
        seconds = account(accounts, started, time.monotonic())
    print(f"Exit code {done.returncode} after {seconds.total():.1f} s")
    for label, spent in seconds.most_common():
        print(f"| {label} | {spent:.1f} s | {spent / seconds.total():.1%} |")


if __name__ == "__main__":
    main(sys.argv[1:])
