"""Times a suite of 8 cases through boostwatch, and the same work as asv suites.

python selfbench/against_asv.py [cpu|cuda] [plain] [tuned]

Each tool takes 10 samples of matrix, train and predict time, and measures memory and loss.
`plain` is one asv class whose setup makes data, a matrix and a model. `tuned` loads boostwatch's
own rows from disk, sets up for each benchmark only what it needs, and uses asv's fork server.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from boostwatch.data.backend import to_host
from boostwatch.data.sources import open_source
from boostwatch.machine import describe_machine
from boostwatch.planning import plan_cases
from boostwatch.spec.suite import load_suite

HERE = Path(__file__).parent
SAMPLES = 10
SUITE = """
[[bench]]
name = "dense"
dataset = "binary"
device = "{device}"
rows = {rows}
cols = [20, 50]
rounds = 20
params = {{ max_depth = [4, 8] }}
"""
ROWS = {"cpu": [10_000, 100_000], "cuda": [100_000, 2_000_000]}


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    started = time.perf_counter()
    # asv hides PYTHONPATH from its benchmarks.
    environment = os.environ | {"ASV_PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started, done.stdout


def run_boostwatch(suite: Path) -> tuple[float, float]:
    """Wall time, and the part of it that is in the samples."""
    command = ["boostwatch", "run", str(suite), "--samples", str(SAMPLES), "--json"]
    seconds, output = timed(command, suite.parent)
    return seconds, sum(
        sum(case["metrics"][f"{phase}_time"]["samples"])
        for case in json.loads(output)["cases"]
        for phase in ("matrix", "train", "predict")
    )


def run_asv(style: str, suite: Path) -> float:
    folder = suite.parent / style
    (folder / "benchmarks").mkdir(parents=True)
    (folder / "benchmarks" / "__init__.py").touch()
    for name in ("steps", style):
        shutil.copy(HERE / "asv_suites" / f"{name}.py", folder / "benchmarks")
    works = [p.case.work for p in plan_cases(load_suite(str(suite)).benches, describe_machine())]
    (folder / "benchmarks" / "works.json").write_bytes(msgspec.json.encode(works))
    if style == "tuned":
        for number, work in enumerate(works):
            source = open_source(work)
            parts = source.rows("train", 0, work.rows), source.rows("holdout", 0, work.holdout_rows)
            for index, array in enumerate(a for part in parts for a in (part.values, part.labels)):
                np.save(folder / "benchmarks" / f"{number}-{index}.npy", to_host(array))
    config = {"version": 1, "project": "xgboost", "repo": ".", "environment_type": "existing"}
    if style == "tuned":
        config["launch_method"] = "forkserver"
    (folder / "asv.conf.json").write_text(json.dumps(config))
    if not (Path.home() / ".asv-machine.json").exists():
        timed(["asv", "machine", "--yes"], folder)
    return timed(["asv", "run", "--python=same", "--show-stderr"], folder)[0]


def main(device: str = "cpu", *styles: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        suite = Path(scratch, "suite.toml")
        suite.write_text(SUITE.format(device=device, rows=ROWS[device]))
        timed(["boostwatch", "run", "smoke"], suite.parent)  # compiles the generator
        ours, sampled = run_boostwatch(suite)
        print(f"boostwatch {ours:7.1f} s, of which {sampled:.1f} s are the samples")
        for style in styles or ("plain", "tuned"):
            theirs = run_asv(style, suite)
            print(f"asv, {style} {theirs:7.1f} s, {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
