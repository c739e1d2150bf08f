"""Times the command line on small and tenfold inputs, and prints a Markdown table.

python selfbench/commands.py [WORDS]

Only the commands that contain WORDS are timed. CPU time is of all of a command's processes, and
the peak is that of the largest.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SCALES = (1, 10)
CASES, RUNS, ROWS, COLUMNS = 1000, 200, 100_000, 500
ONE_RUN, MANY_RUNS = f"A run of {CASES:,} cases", f"{RUNS} runs of 3 cases"
WIDE = f"2,000 rows of {COLUMNS} columns"
FIXED = [
    ("--help", ""),
    ("data", ""),
    ("run smoke --results first", "Numba's cache is empty"),
    ("run smoke", ""),
    ("doctor", ""),
    ("compare installed installed --suite smoke --budget 1", ""),
]
SCALED = [
    ("plan axes.toml", f"{CASES:,} cases in one bench"),
    ("plan axes.toml --json", "The same"),
    ("plan benches.toml", f"{CASES:,} benches"),
    ("plan pairs.toml", f"A pairwise bench of {CASES:,} pairs"),
    ("plan run.toml --results run", ONE_RUN),
    ("report --results run", ONE_RUN),
    ("report r.html r.md r.xml r.csv --results run", ONE_RUN),
    ("report --results runs", MANY_RUNS),
    ("plan smoke --results runs", MANY_RUNS),
    ("repro --only absent --results runs", MANY_RUNS),
    ("accept --reason why --results runs", MANY_RUNS),
    ("publish --results runs", MANY_RUNS),
    ("run smoke --samples 0 --results runs", MANY_RUNS),
    ("run smoke --samples 0 --results runs", "The same, cached"),
    ("data show long.csv --label y", f"{ROWS:,} rows of 20 columns"),
    ("data show wide.libsvm", WIDE),
    ("data show wide.csv --label y", WIDE),
    ("data show wide.csv --label y", "The same, cached"),
]


def write_inputs(folder: Path, scale: int) -> None:
    """In a process of its own, as each command would inherit this one's peak."""
    import numpy as np
    from sklearn.datasets import dump_svmlight_file

    import history
    from boostwatch.machine import describe_machine

    folder.mkdir()
    os.chdir(folder)
    cases, bench = CASES * scale, '[[bench]]\nname = "b{}"\ndataset = "binary"\n'
    axes = f"rows = {[*range(1000, 1000 + cases // 10)]}\ncols = {[*range(1, 11)]}"
    Path("axes.toml").write_text(bench.format("") + axes)
    Path("benches.toml").write_text("".join(map(bench.format, range(cases))))
    values = [*range(1, round((cases / 6) ** 0.5) + 1)]
    axes = "".join(f"{key} = {values}\n" for key in ("rows", "cols", "rounds", "seed"))
    Path("pairs.toml").write_text(f'{bench.format("")}combine = "pairwise"\n{axes}')

    history.MACHINE = describe_machine()
    history.RED_NIGHTS = RUNS * scale  # nothing is ever mended or accepted
    Path("run.toml").write_text(history.suite_text(cases))
    history.write_history(Path("run"), 1, cases)
    history.write_history(Path("runs"), RUNS * scale, 3)

    for name, rows, cols in [("long", ROWS * scale, 20), ("wide", 2000, COLUMNS * scale)]:
        table = np.random.default_rng(0).normal(size=(100, cols + 1)).round(4)
        header = ",".join(["y", *(f"x{number}" for number in range(cols))])
        lines = "".join(f"\n{','.join(map(str, row))}" for row in table.tolist())
        Path(f"{name}.csv").write_text(header + lines * (rows // 100))
    dump_svmlight_file(table[:, 1:], table[:, 0], "wide.libsvm")
    Path("wide.libsvm").write_text(Path("wide.libsvm").read_text() * (rows // 100))


def measure(command: str, folder: Path) -> str:
    started, words = time.perf_counter(), [sys.executable, "-m", "boostwatch", *command.split()]
    with subprocess.Popen(
        words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as p:
        errors = p.stderr.read().decode()
        _, status, used = os.wait4(p.pid, 0)
    seconds, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    code = os.waitstatus_to_exitcode(status)
    if code < 0 or "Traceback" in errors or ("error:" in errors and "absent" not in command):
        sys.exit(f"{command} ended with {code}: {errors}")
    return f"{seconds:.1f} ({cpu:.1f}) | {used.ru_maxrss / 1024:,.0f}"


def main(words: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(BOOSTWATCH_CACHE=f"{scratch}/cache", NUMBA_CACHE_DIR=f"{scratch}/numba")
        folders = [Path(scratch, str(scale)) for scale in SCALES]
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(write_inputs, folders, SCALES))
        print("| `boostwatch` | Input | Seconds (of CPU) | MiB | Tenfold: seconds | MiB |")
        print("|---|---|---|---|---|---|")
        for commands, places in [(FIXED, folders[:1]), (SCALED, folders)]:
            for command, given in (row for row in commands if words in row[0]):
                cells = [*(measure(command, place) for place in places), "|"][:2]
                print(f"| `{command}` | {given} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
