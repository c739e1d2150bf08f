"""How often `compare` catches small faults and raises false alarms, beside other tools' rules.

python selfbench/detection.py [cpu|cuda] [FAULTY_RUNS] [CLEAN_RUNS] [RUNS_BESIDE_A_HOG] [shared]

The faults are injected into real XGBoost. On the CPU, after each `compare`, the other tools' rules
get samples taken for as long as it took, in the order that `asv continuous` uses: base, head, head,
base. On the GPU, or with `shared`, they get `compare`'s own samples, which halves the time. Memory
and loss figures are always boostwatch's.
"""

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from asv.commands.compare import _is_result_better
from asv_runner.statistics import compute_stats
from pytest_benchmark.utils import PercentageRegressionCheck

from boostwatch.builds.installing import install
from boostwatch.builds.specs import parse_build
from boostwatch.machine import describe_machine
from boostwatch.matches import Match
from boostwatch.planning import PlannedCase, plan_cases
from boostwatch.spec.findings import Bout, Comparison
from boostwatch.spec.records import Record, pooled
from boostwatch.spec.suite import load_suite
from boostwatch.store import Store
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.supervisor.sitting import Sitting
from boostwatch.worker.protocol import Time
from injection import inject

SHAPES = {"cpu": (20_000, 20, 30), "cuda": (1_000_000, 20, 30)}
SLOWDOWN = {"cpu": 0.05, "cuda": 0.03}
CASES = {"cpu": ("time", "host_peak", "loss"), "cuda": ("device_peak+time",)}
"""Each is named after its faults."""
PEER_METRICS = ("matrix_time", "train_time", "predict_time", "host_peak", "device_peak", "loss")
TOOLS = ("boostwatch", "asv", "asv, ours", "pytest-benchmark", "pytest-benchmark, ours")
HOG = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.5, 4)
    while time.monotonic() < until: pass
    time.sleep(random.uniform(0.5, 4))
"""
# Each case has its own number of rows, by which its fault knows it.
CODE = {
    "time": (
        "import time; started = time.perf_counter(); booster = proceed()\n"
        "until = started + (time.perf_counter() - started) * (1 + {size})\n"
        "while time.perf_counter() < until: pass"
    ),
    "host_peak": "import mmap; kept = mmap.mmap(-1, {size}, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)",
    "device_peak": "import cupy; kept = cupy.empty({size}, 'u1')",
    "loss": "booster = proceed(eta={size})",
}
Alarms = dict[str, set[tuple[str, str]]]


def boostwatch(folder: Path, *arguments: object) -> dict:
    command = [sys.executable, "-m", "boostwatch", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)


def write_suite(path: Path, device: str, benches: dict[str, str]) -> Path:
    rows, cols, rounds = SHAPES[device]
    path.write_text(
        "".join(
            f'[[bench]]\nname = "{name}"\ndataset = "binary"\ndevice = "{device}"\n'
            f"rows = {rows + number}\ncols = {cols}\nrounds = {rounds}\n{keys}\n"
            for number, (name, keys) in enumerate(benches.items())
        )
    )
    return path


def fault_code(folder: Path, device: str) -> str:
    """Sizes each fault from a first measurement."""
    etas = [0.3, 0.26, 0.22, 0.18, 0.14] if "loss" in CASES[device] else [0.3]
    keys = f"samples = 1\nseed = [0, 1, 2]\nparams = {{ eta = {etas} }}"
    suite = write_suite(folder / "sizing.toml", device, {"sizing": keys})
    cases = boostwatch(folder, "run", suite, "--results", "sizing")["cases"]
    losses = np.reshape([case["metrics"]["loss"]["value"] for case in cases], (3, -1)).mean(axis=0)
    peaks = {name: metric["value"] for name, metric in cases[0]["metrics"].items()}
    sizes = {
        "time": SLOWDOWN[device],
        "host_peak": int(0.10 * peaks["host_peak"]),
        "device_peak": int(0.02 * peaks.get("device_peak", 0)),
        "loss": np.interp(1.02 * losses[0], np.maximum.accumulate(losses), etas),
    }
    faults = {
        SHAPES[device][0] + n: "\n".join(CODE[f].format(size=sizes[f]) for f in case.split("+"))
        for n, case in enumerate(CASES[device])
    }
    return f"exec({faults!r}.get(rows, ''))"


def sample_in_blocks(
    builds: list[Path], cases: list[PlannedCase], seconds: float
) -> Iterator[tuple[PlannedCase, Record, Record]]:
    machine, records = describe_machine(), defaultdict(list)
    deadline, blocks = time.monotonic() + seconds, 4 * len(cases)
    sides = [Supervisor(install(parse_build(str(b)), (), print), machine, print) for b in builds]
    for side in sides:
        side.expect(cases)
    for side in (0, 1, 1, 0):
        for planned in cases:
            ends = time.monotonic() + (deadline - time.monotonic()) / blocks
            with contextlib.closing(Sitting(sides[side], planned)) as sitting:
                sitting.profile()
                sitting.time(Time(5, 10**6, ends - time.monotonic()))
            records[planned.case.id, side].append(sitting.record())
            blocks -= 1
    for side in sides:
        side.close()
    for planned in cases:
        yield planned, pooled(records[planned.case.id, 0]), pooled(records[planned.case.id, 1])


def samples_in(
    results: Path, cases: list[PlannedCase]
) -> Iterator[tuple[PlannedCase, Record, Record]]:
    """Those of the last comparison."""
    *_, (_, bouts) = Store(results, print).read(Comparison, Bout, bool)
    for planned in cases:
        own = [bout for bout in bouts if bout.head.case.id == planned.case.id]
        yield planned, pooled([bout.base for bout in own]), pooled([bout.head for bout in own])


def peers_alarmed(planned: PlannedCase, base: Record, head: Record) -> Iterator[tuple[str, str]]:
    """pytest-benchmark measures only time, and by default it fails nothing."""
    for name in filter(base.metrics.__contains__, PEER_METRICS):
        metrics, threshold = (base.metrics[name], head.metrics[name]), planned.rules[name].threshold
        is_time = name.endswith("_time")
        spreads = [
            (compute_stats(m.samples, 1)[1], m.samples) if is_time else None for m in metrics
        ]
        for tool, factor in [("asv", 1.1), ("asv, ours", 1 + threshold)]:
            if _is_result_better(*(m.value for m in metrics), *spreads, factor):
                yield tool, name
        before, after = ({"median": metric.value} for metric in metrics)
        if is_time and PercentageRegressionCheck("median", 100 * threshold).fails(after, before):
            yield "pytest-benchmark, ours", name


def trial(suite: Path, builds: list[Path], results: str, is_shared: bool) -> Alarms:
    started = time.monotonic()
    report = boostwatch(suite.parent, "compare", *builds, "--suite", suite, "--results", results)
    seconds = time.monotonic() - started
    alarms: Alarms = {tool: set() for tool in TOOLS}
    for finding in report["findings"]:
        if finding["verdict"] == "regressed":
            alarms["boostwatch"].add((finding["case"].partition("[")[0], finding["metric"]))
    cases = plan_cases(load_suite(str(suite)).benches, describe_machine())
    if is_shared:
        sampled = samples_in(suite.parent / results, cases)
    else:
        sampled = sample_in_blocks(builds, cases, seconds)
    for planned, base, head in sampled:
        for tool, metric in peers_alarmed(planned, base, head):
            alarms[tool].add((planned.case.name, metric))
    ratios = [
        f"{f['metric']} {f['ratio']:.3f}" for f in report["findings"] if f["verdict"] == "regressed"
    ]
    print(
        f"{results}: {seconds:.0f} s, exit {report['exit_code']}",
        *ratios,
        sep=", ",
        file=sys.stderr,
    )
    return alarms


def simulate(suite: Path, clean: list[Alarms], runs: int = 100, size: int = 100) -> Counter[str]:
    """Suites of `size` cases, each drawn from what was recorded of a build against itself."""
    cases, rng = plan_cases(load_suite(str(suite)).benches, describe_machine()), random.Random(0)
    recorded = defaultdict(list)
    for results in ("clean", "hog"):
        for _, bouts in Store(suite.parent / results, print).read(Comparison, Bout, bool):
            for bout in bouts:
                recorded[bout.head.case.id].append(bout)
    alarms: Counter[str] = Counter()
    for _ in range(runs):
        alarmed = set()
        for planned in rng.choices(cases, k=size):
            match = Match.of(planned)
            while not match.is_settled:
                match.add(rng.choice(recorded[planned.case.id]), size)
            if any(finding.verdict == "regressed" for finding in match.verdicts.values()):
                alarmed.add("boostwatch")
            seen = rng.choice(clean)
            alarmed |= {t for t in TOOLS[1:] if planned.case.name in dict(seen[t])}
        alarms.update(alarmed)
    return alarms


def print_row(title: str, counts: Counter[str], total: int) -> None:
    print(
        f"| {title} | " + " | ".join(f"{counts[tool]}/{total}" for tool in TOOLS) + " |", flush=True
    )


def main(
    device: str = "cpu", faulty: str = "10", clean: str = "15", hogged: str = "5", shared: str = ""
) -> None:
    is_shared = device == "cuda" or shared == "shared"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        suite = write_suite(folder / "suite.toml", device, dict.fromkeys(CASES[device], ""))
        base, twin = inject(folder / "base"), inject(folder / "twin")
        head = inject(folder / "head", {None: fault_code(folder, device)})
        print("| | " + " | ".join(TOOLS) + " |")
        seen = [trial(suite, [base, head], "faulty", is_shared) for _ in range(int(faulty))]
        for case, fault in [(c, f) for c in CASES[device] for f in c.split("+") if seen]:
            wanted = {(case, fault), (case, f"train_{fault}")}
            print_row(fault, Counter(t for a in seen for t in TOOLS if a[t] & wanted), len(seen))
        quiet = [trial(suite, [base, twin], "clean", is_shared) for _ in range(int(clean))]
        with subprocess.Popen([sys.executable, "-c", HOG]) as hog:
            try:
                noisy = [trial(suite, [base, twin], "hog", is_shared) for _ in range(int(hogged))]
            finally:
                hog.kill()
        for title, seen in [("false alarms", quiet), ("false alarms beside a hog", noisy)]:
            print_row(title, Counter(t for alarms in seen for t in TOOLS if alarms[t]), len(seen))
        if quiet:
            print_row("false alarms, 100 cases, simulated", simulate(suite, quiet + noisy), 100)


if __name__ == "__main__":
    main(*sys.argv[1:])
