"""Makes up a history of nightly GPU runs, and times the gate over it.

python selfbench/history.py [NIGHTS] [CASES] [publish]

The gate is timed as one more night whose measuring costs nothing, in a new process each time:
with an empty cache, with a full one, and with a full one after a fresh checkout of the results.
"""

import contextlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import Mock

import numpy as np
from msgspec import structs

from boostwatch import __version__
from boostwatch.builds.specs import INSTALLED, parse_build
from boostwatch.context import Context
from boostwatch.errors import Exit
from boostwatch.planning import PlannedCase, plan_cases
from boostwatch.running import Result, Runner
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.records import Build, Gpu, Machine, Metric, Problem, Record, Run, Timeline
from boostwatch.spec.suite import Suite, load_suite
from boostwatch.store import Store

GPU = Gpu("NVIDIA H100 80GB HBM3", "GPU-0", 80 * 2**30, "9.0")
MACHINE = Machine("runner", "Linux", "Xeon Platinum 8480+", 16, 2**37, (GPU,), "580.65", "13.0")
PACKAGES = {"cupy-cuda13x": "14.3.0", "numpy": "2.5.5", "pandas": "3.1.2", "scipy": "1.18.1"}
FIRST_NIGHT = datetime(2026, 1, 1, 2, tzinfo=UTC)
BENCH = """
[[bench]]
name = "bench{number}"
dataset = "binary"
rows = [1000, 10_000, 100_000, 1_000_000, 10_000_000]
cols = [{cols}, {cols}0]
device = "cuda"
params = {{ max_depth = [6, 10] }}
"""
CASES_IN_A_BENCH = 20

PHASES = ("matrix", "train", "predict")
TIMES = [f"{phase}_time" for phase in PHASES]
PLACES = ("host", "device")
# The typical value of each metric, and its noise between nights.
METRICS = {
    **dict.fromkeys(TIMES, (0.2, 0.01)),
    "data_time": (0.05, 0.05),
    "etl_time": (0.05, 0.01),
    **{f"{p}host_peak": (2**28, 0.01) for p in ("", *(f"{phase}_" for phase in PHASES))},
    **{f"{p}device_peak": (2**30, 0) for p in ("", *(f"{phase}_" for phase in PHASES))},
    **{f"{p}{place}_leak": (2**12, 0.5) for p in ("", "predict_") for place in PLACES},
    "device_footprint": (2**31, 0.002),
    "etl_host_peak": (2**24, 0.01),
    "etl_device_peak": (2**29, 0),
    "driver_host_peak": (2**27, 0.01),
    "energy": (40, 0.1),
    "loss": (0.3, 0.0005),
    "auc": (0.6, 0.0005),
    "accuracy": (0.6, 0.0005),
}
STEPPING = (*TIMES, "device_peak", "host_peak", "loss")
RED_NIGHTS = 3
CRASH = Problem("crash", "xgboost", "SIGSEGV (Segmentation fault) in update", "train")


def suite_text(cases: int) -> str:
    benches = range(-(-cases // CASES_IN_A_BENCH))
    return "".join(BENCH.format(number=n, cols=10 + n) for n in benches)


def nightly_suite(cases: int) -> Suite:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "nightly.toml")
        path.write_text(suite_text(cases))
        suite = load_suite(str(path))
    return structs.replace(suite, argument="nightly.toml", benches=suite.benches[:cases])


def build_of(night: int) -> Build:
    version, fingerprint = f"3.6.0.dev{night}", f"{night:016x}"
    return Build(version, fingerprint, "3.12.1", PACKAGES, "13.0", spec=version)


class Nights:
    """One case in ten gets better for good, one worse and is accepted, and one crashes a while."""

    def __init__(self, nights: int, cases: int) -> None:
        self.suite = nightly_suite(cases)
        self.cases = [planned.case for planned in plan_cases(self.suite.benches, MACHINE)]
        random = np.random.default_rng(0)
        typical, self._noise = np.array([*METRICS.values()]).T
        self._levels = typical * random.uniform(0.5, 1.5, (cases, len(METRICS)))
        self._sample_counts = random.integers(5, 101, cases).tolist()
        self._events = {
            number: (
                ("better", "worse", "crash")[number % 10],
                int(random.integers(1, max(nights, 2))),
                STEPPING[number // 10 % len(STEPPING)],
            )
            for number in range(cases)
            if number % 10 < 3
        }
        curve = {place: sorted(random.integers(2**20, size=100).tolist()) for place in PLACES}
        spans = [(phase, n / 3, (n + 1) / 3) for n, phase in enumerate(PHASES)]
        self._timelines = (Timeline(0, 0.01, curve, spans),)

    def run(self, night: int) -> Run:
        started, planned = FIRST_NIGHT + timedelta(night), tuple(case.id for case in self.cases)
        suite = self.suite
        header = f"{night:016x}", started, __version__, suite.name, (), planned
        return Run(*header, build_of(night), MACHINE, suite_argument=suite.argument)

    def records(self, night: int) -> Iterator[Record]:
        random = np.random.default_rng([1, night])
        values = self._levels * np.exp(self._noise * random.normal(size=self._levels.shape))
        jitter = np.exp(0.01 * random.normal(size=100))
        for number, (case, row) in enumerate(zip(self.cases, values.tolist(), strict=True)):
            figures = dict(zip(METRICS, row, strict=True))
            event, since, metric = self._events.get(number, (None, 0, ""))
            if event == "crash" and since <= night < since + RED_NIGHTS:
                yield Record(case, 1.0, problem=CRASH)
                continue
            if event in ("better", "worse") and night >= since:
                figures[metric] *= 0.8 if event == "better" else 1.3
            metrics = {}
            for name, value in figures.items():
                value = value if value < 100 else float(round(value))
                count = self._sample_counts[number]
                samples = (value * jitter[:count]).tolist() if name in TIMES else [value]
                metrics[name] = Metric(value, samples)
            why = ("another process used the GPU",) if random.random() < 0.005 else ()
            yield Record(case, 5.0, metrics, disturbances=why, timelines=self._timelines)

    def findings(self, night: int) -> tuple[list[Finding], list[Finding]]:
        """The gate's, and those of them that are accepted the next morning."""
        first = self.run(0).id
        found = [
            Finding(case.id, "train_time", "unchanged", "noise", ratio=1.0, baseline=first)
            for case in self.cases[3 + night % 7 :: 10]
        ]
        accepted = []
        for number, (event, since, metric) in self._events.items():
            case, age = self.cases[number].id, night - since
            if event == "worse" and 0 <= age < RED_NIGHTS:
                figures = Exit.FAILED, 1.3, (1.25, 1.35)
                found.append(Finding(case, metric, "regressed", "+30%", *figures, baseline=first))
                accepted += found[-1:] if age == RED_NIGHTS - 1 else []
            elif event == "crash" and 0 <= age < RED_NIGHTS:
                failure = "regressed", CRASH.cause, Exit.FAILED
                found.append(Finding(case, OUTCOME, *failure, outcome="crash"))
            elif event == "crash" and age == RED_NIGHTS:
                found.append(Finding(case, OUTCOME, "improved", "mended"))
        return found, accepted


def write_history(folder: Path, nights: int, cases: int) -> None:
    store, made = Store(folder, print), Nights(nights, cases)
    for night in range(nights):
        run = made.run(night)
        with contextlib.closing(store.create(run)) as journal:
            journal.add(*made.records(night))
        found, accepted = made.findings(night)
        for hours, reason, findings in [(1, None, found), (7, "a safer algorithm", accepted)]:
            started = run.started + timedelta(hours=hours)
            header = Judgement(started, run.id, run.started, run.suite, MACHINE, reason)
            if night and findings:
                with contextlib.closing(store.create(header)) as journal:
                    journal.add(*findings)


def next_night(folder: Path, nights: int, cases: int) -> Callable[[], Result]:
    """`boostwatch run` on made-up records, which leaves the folder as it was."""
    made = Nights(nights, cases)
    records = {record.case.id: record for record in made.records(nights)}

    class Replay:
        build = build_of(nights)
        installation = Mock(paths=[])
        expect = obstacle = staticmethod(lambda _: None)

        def measure(self, planned: PlannedCase) -> Record:
            return records[planned.case.id]

    store = Store(folder, print)
    store.create = Mock()
    context = Context(made.suite, MACHINE, store, Mock())
    context.supervising = lambda _: contextlib.nullcontext(Replay())
    context.cases = plan_cases(made.suite.benches, MACHINE)

    def run() -> Result:
        runner = Runner(context, deadline=time.monotonic() + 86_400)
        runner.run(parse_build(INSTALLED))
        return runner.results[0]

    return run


def after_checkout(folder: Path, nights: int, cases: int) -> Callable[[], Result]:
    for path in folder.iterdir():
        path.touch()
    return next_night(folder, nights, cases)


def publishing(folder: Path, nights: int, cases: int) -> Callable[[], object]:
    from boostwatch.dashboard.site import publish_site

    return lambda: publish_site(folder, folder.with_name("html"), lambda _: None)


def measure(prepare: Callable[..., Callable[[], object]], *history: object) -> str:
    step = prepare(*history)
    started, used = time.perf_counter(), sum(os.times()[:4])
    step()
    seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - used
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    return f"{seconds:7.2f} s {cpu:7.2f} s of CPU {peak:7,.0f} MiB"


def main(nights: str = "365", cases: str = "500", publish: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BOOSTWATCH_CACHE"] = str(Path(scratch, "cache"))
        history = Path(scratch, "results"), int(nights), int(cases)
        write_history(*history)
        size = sum(path.stat().st_size for path in history[0].iterdir())
        print(f"{nights} nights of {cases} cases: {size / 2**20:,.0f} MiB")
        time.sleep(2)  # the cache does not trust the date of a file that is newer
        steps = {"gate, cold": next_night, "gate, warm": next_night, "gate, copied": after_checkout}
        for name, prepare in (steps | ({"publish": publishing} if publish else {})).items():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(f"{name:14}{pool.submit(measure, prepare, *history).result()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
