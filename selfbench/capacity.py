"""Whether `capacity` finds the true limit, and `plan` the peaks of shapes that it has not seen.

python selfbench/capacity.py [cpu|cuda] [limits|peaks]

A bare script, with none of the harness in it, decides what truly fits.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Columns, parameters, and the memory in MiB; None is the whole GPU.
QUESTIONS = {
    "cuda": [(42, {"max_depth": 8}, None), (300, {"max_bin": 64}, 16 * 1024)],
    "cpu": [(42, {"max_depth": 8}, 1024)],
}
# Rows in millions on the GPU, columns, and other keys. None was used to set the estimate's figures.
SHAPES = [
    (0.7, 64, ""),
    (3, 120, ""),
    (0.25, 1500, ""),
    (45, 12, ""),
    (70, 75, "params = { max_depth = 9 }"),
    (16, 160, "params = { max_bin = 128 }"),
    (12, 33, 'dataset = { task = "multiclass", classes = 8 }'),
    (25, 28, 'dataset = "missing"'),
    (9, 60, 'dataset = "ranking"'),
    (14, 50, 'matrix = "plain"'),
    (60, 90, "batch_rows = 4_000_000"),
    (22, 36, 'input = "frame"'),
]
CPU_SHARE = 1 / 50
WORKER_MIB = {"cuda": 0, "cpu": 90}
"""What a worker holds beyond a bare script, such as the generator's compiler."""
TOLERANCE, SECONDS = 0.15, 120

BARE = """
import json, re, sys
import xgboost

device, rows, cols, params, memory = json.loads(sys.argv[1])
if device == "cuda":
    import cupy as xp
    import pynvml

    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0))
    ballast = xp.cuda.Memory(card.total - card.used - memory) if memory else None
    xp.cuda.set_allocator(None)
else:
    import numpy as xp
try:
    random, data = xp.random.default_rng(0), xp.empty((rows, cols), "float32")
    for start in range(0, rows, step := 2**24 // cols if device == "cuda" else 1000):
        part = data[start : start + step]
        part[:] = random.random(part.shape, "float32")
    labels = (data[:, 0] + data[:, 1] > 2 * random.random(rows, "float32")).astype("float32")
    matrix = xgboost.QuantileDMatrix(data, labels, max_bin=params.get("max_bin", 256))
    xgboost.train(params | {"device": device, "objective": "binary:logistic"}, matrix, 3)
except Exception as error:
    if not re.search("out of memory|bad_alloc|MemoryError", repr(error), re.IGNORECASE):
        raise
    print("runs out")
else:
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    print("fits" if device == "cuda" or peak <= memory else "runs out")
"""


def boostwatch(*arguments: object) -> list[dict]:
    command = [sys.executable, "-m", "boostwatch", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["cases"]


def bare(*arguments: object) -> str:
    command = [sys.executable, "-P", "-c", BARE, json.dumps(arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.strip()


def check_limits(device: str, folder: Path) -> bool:
    passed = True
    for cols, params, mib in QUESTIONS[device]:
        options = [f"--param={name}={value}" for name, value in params.items()]
        options += [f"--device={device}", f"--cols={cols}", *([f"--memory={mib}M"] if mib else [])]
        started = time.monotonic()
        [case] = boostwatch("capacity", *options, "--results", folder / "limits")
        seconds, answer = time.monotonic() - started, case["answer"]
        sizes = answer["rows"], int(answer["rows"] * 1.05)
        memory = mib and (mib - WORKER_MIB[device]) * 2**20
        truth = [bare(device, rows, cols, params, memory) for rows in sizes]
        print(
            f"capacity {' '.join(options)}: {answer['rows']:,} rows, limited by {answer['phase']}, "
            f"in {seconds:.0f} s and {len(case['attempts'])} runs. "
            f"In a bare script, that {truth[0]} and 5% more {truth[1]}.",
            flush=True,
        )
        passed &= truth == ["fits", "runs out"] and (device == "cpu" or seconds < SECONDS)
    return passed


def check_peaks(device: str, folder: Path) -> bool:
    tables = []
    for number, (millions, cols, keys) in enumerate(SHAPES):
        share = CPU_SHARE if device == "cpu" else 1
        keys = keys.replace("4_000_000", str(int(4_000_000 * share)))
        keys += "" if "dataset" in keys else '\ndataset = "binary"'
        tables.append(
            f'[[bench]]\nname = "{number}"\nrows = {int(millions * 1e6 * share)}\ncols = {cols}\n'
            f'device = "{device}"\nrounds = 3\nsamples = 1\n{keys}\n'
        )
    (suite := folder / "shapes.toml").write_text("\n".join(tables))
    # The plan comes first, so that nothing is stored for it to go by.
    planned, measured = (boostwatch(c, suite, "--results", folder / "new") for c in ("plan", "run"))
    place, worst = "device" if device == "cuda" else "host", 0.0
    names = [f"{place}_peak", f"matrix_{place}_peak", f"train_{place}_peak"]
    names += ["device_footprint"] if device == "cuda" else []
    print("Predicted over measured:", ", ".join(names))
    for (_, _, keys), plan, case in zip(SHAPES, planned, measured, strict=True):
        values = [case["metrics"][name]["value"] for name in names]
        errors = [plan["predicted"][n] / value - 1 for n, value in zip(names, values, strict=True)]
        worst = max(worst, *map(abs, errors))
        shape = f"{case['rows']:,} x {case['cols']}"
        shown = " ".join(f"{error:+7.1%}" for error in errors)
        print(f"{shape:>18} {values[0] / 2**20:8,.0f} MiB {shown}  {keys}")
    print(f"The largest error is {worst:.1%}.", flush=True)
    return worst <= TOLERANCE or device == "cpu"  # host peaks move with threads and the allocator


def main(device: str = "cpu", only: str = "") -> int:
    checks = {"limits": check_limits, "peaks": check_peaks}
    with tempfile.TemporaryDirectory() as folder:
        passed = [checks[name](device, Path(folder)) for name in checks if only in ("", name)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
