"""Several devices, as CPU workers on the code that GPUs use."""

import json
import subprocess
import sys

import distributed
import psutil
import pytest

from boostwatch.engines.dask_station import is_idle
from driving import MIB, boostwatch, finish, is_running, run, start, wait_until, write_suite
from injection import inject

EXACT = {"dataset": "coarse-binary", "cols": 4, "holdout_rows": 20, "rounds": 2, "samples": 0}
EXACT |= {"params": {"min_child_weight": 0}, "checks": ["agreement"]}
NOTE = "import os; world > 1 and open({!r}, 'a').write(f'{{seed}} {{os.getpid()}}\\n')\n"
FAULTS = {
    "killed": "if rank == 1: os.kill(os.getpid(), 9)",
    "segfault": "if rank == 1: import ctypes; ctypes.string_at(0)",
    "stuck": "if rank == 1: import time; time.sleep(600)",
    "raises": "if rank == 1: raise ValueError('only here')",
    "disagrees": "if world > 1: booster = proceed(eta=0.2)",
    "raises in a stream": "if rank == 1: raise ValueError('only here')",
    "leaves a stream": "if rank == 1: os._exit(0)",
}


def causes(done):
    return {c["id"]: c.get("cause") for c in done.document["cases"] if c["outcome"] != "ok"}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    names = ["first", "second", *FAULTS, "last"]
    note = NOTE.format(str(folder / "log"))
    build = inject(folder / "build", {n: note + FAULTS.get(k, "") for n, k in enumerate(names)})
    benches = {name: {"seed": seed} for seed, name in enumerate(names)}
    benches["stuck"]["timeout"] = 4
    for name in ("raises in a stream", "leaves a stream"):
        benches[name]["batch_rows"] = 500
    done = run(folder, benches, "--xgboost", build, devices=2, **EXACT)
    pids = {name: set() for name in names}
    for seed, pid in map(str.split, (folder / "log").read_text().splitlines()):
        pids[names[int(seed)]].add(int(pid))
    return done, pids


@pytest.mark.parametrize(
    ("name", "outcome", "cause"),
    [
        ("killed", "crash", "was lost: killed by SIGKILL"),
        ("segfault", "crash", "was lost: SIGSEGV"),
        ("stuck", "hang", "the Dask workers are stuck in"),
        ("raises", "error", "only here"),
        ("raises in a stream", "error", "only here"),
        ("leaves a stream", "crash", "was lost"),
        ("disagrees", "wrong", "differ from those of one process"),
    ],
)
def test_fault_on_one_worker_is_named(faulty, name, outcome, cause):
    case = faulty[0].cases[name]
    assert (case["outcome"], case["phase"], case["blame"]) == (outcome, "train", "xgboost"), case
    assert cause in case["cause"]


def test_cluster_is_reused_until_a_fault_and_ends_with_the_run(faulty):
    done, pids = faulty
    assert [done.value(name, "world_size") for name in ("first", "second", "last")] == [2] * 3
    assert (len(pids["first"]), pids["first"]) == (2, pids["second"])
    assert not pids["last"] & set().union(*(pids[name] for name in FAULTS))
    assert not any(map(is_running, set().union(*pids.values())))


@pytest.mark.slow
def test_workers_without_rows_join_the_collective(tmp_path):
    benches = {
        "few": {"rows": [1, 2], "matrix": ["plain", "quantile", "external"]},
        "evaluated": {"rows": 2, "layout": "evaluation"},
        "last": {"rows": 60, "layout": "last", "dataset": "coarse-ranking"},
        "frame": {"dataset": "coarse-mixed", "input": "frame", "partitions": 8, "rows": 5},
        "reuse": {"checks": ["agreement", "reuse"]},
    }
    done = run(tmp_path, benches, devices=3, **EXACT)
    assert (done.code, causes(done)) == (0, {})
    assert {case["metrics"]["world_size"]["value"] for case in done.document["cases"]} == {3}


@pytest.mark.slow
def test_partitions_that_xgboost_drops_make_the_case_wrong(tmp_path):
    drop = """
from .dask import DaskDMatrix as _Matrix
def _first_only(self, *arguments, real=_Matrix.__init__, **options):
    real(self, *arguments, **options)
    self.worker_map = {worker: parts[:1] for worker, parts in self.worker_map.items()}
_Matrix.__init__ = _first_only
"""
    build = inject(tmp_path / "build", on_import=drop)
    done = run(tmp_path, {"a": {"partitions": 4}}, "--xgboost", build, engine="dask", samples=0)
    assert done.cases["a"]["cause"] == "the matrix has the shape (500, 8), not (2000, 8)"


@pytest.mark.slow
def test_figures_of_a_cluster(tmp_path):
    benches = {
        "strong": {"devices": [1, 2]},
        "weak": {"devices": 2, "rows": 4000},
        "lopsided": {"devices": 2, "rows": 1_000_000, "layout": "first", "rounds": 1},
        "twice": {"rows": 500_000, "cols": 30, "input": "pandas", "checks": ["second_run"]},
        "spilled": {"rows": 400_000, "partitions": 8, "device_memory_limit": 4 * MIB, "rounds": 1},
    }
    done = run(tmp_path, benches, engine="dask", samples=1, threads=1)
    assert (done.code, causes(done)) == (0, {})
    one, two = (case["metrics"] for case in done.document["cases"] if case["name"] == "strong")
    alone, shared = (m["matrix_time"]["value"] + m["train_time"]["value"] for m in (one, two))
    assert two["strong_efficiency"]["value"] == pytest.approx(alone / shared / 2)
    assert "weak_efficiency" in done.cases["weak"]["metrics"]
    full, empty = (done.value("lopsided", f"worker{rank}_host_peak") for rank in (0, 1))
    assert done.value("lopsided", "host_peak") == full > 3 * empty
    assert done.value("lopsided", "imbalance") == pytest.approx(2 * full / (full + empty))
    assert done.value("lopsided", "driver_host_peak") < 16 * MIB  # of 31 MiB of data
    assert done.value("lopsided", "spilled_bytes") == 0
    assert done.value("spilled", "spilled_bytes") > 6 * MIB  # of 12 MiB


def test_cluster_and_tracker_listen_on_loopback_and_end_with_the_harness(tmp_path):
    note = f"open(f'{tmp_path}/{{os.getpid()}}.pid', 'w')"
    wait = f"import os, time\nif world > 1: {note}; time.sleep(600)"
    suite = write_suite(tmp_path, {"a": {}}, devices=2, **EXACT)
    harness = start(tmp_path, "run", suite, "--xgboost", inject(tmp_path / "build", {None: wait}))
    wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
    family = psutil.Process(harness.pid).children(recursive=True)
    exposed = [
        process.pid
        for process in family
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN and socket.laddr.ip != "127.0.0.1"
    ]
    harness.kill()
    finish(harness)
    # XGBoost's collective opens one port in each member, and has no setting for its address.
    assert sorted(exposed) == sorted(int(path.stem) for path in tmp_path.glob("*.pid"))
    wait_until(lambda: not any(is_running(process.pid) for process in family))


@pytest.fixture
def user_cluster(tmp_path):
    file, dask = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    shared = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [subprocess.Popen([*dask, *command, *shared], cwd=tmp_path) for command in commands]
    try:
        with distributed.Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(file.read_text())["address"], processes[0]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_cluster_that_was_started_separately(tmp_path, user_cluster):
    scheduler, process = user_cluster
    benches = {"few": {"rows": 1}, "streamed": {"batch_rows": 300}, "timed": {"samples": 1}}
    benches["too many"] = {"devices": 3}
    done = run(tmp_path, benches, "--scheduler", scheduler, devices=2, **EXACT)
    assert (done.code, [*causes(done).values()]) == (0, ["it needs 3 Dask workers, and finds 2"])
    assert [done.value(name, "world_size") for name in ("few", "streamed", "timed")] == [2] * 3

    other = "--scheduler", scheduler, "--xgboost", inject(tmp_path / "other"), "--results", "other"
    done = run(tmp_path, {"a": {}}, *other, devices=2, **EXACT)
    assert (done.code, "has another build of XGBoost" in done.cases["a"]["cause"]) == (3, True)

    endless = {"batch_rows": 500, "rounds": 10**9, "checks": None}
    benches = {"stuck": endless | {"timeout": 2}, "next": {"devices": 2}, "orphan": endless}
    suite = write_suite(tmp_path, benches, engine="dask", **EXACT)
    stuck = boostwatch(tmp_path, "run", suite, "--only=stuck", "--only=next", "--json", *other[:2])
    assert stuck.cases["stuck"]["cause"].endswith("the Dask workers are stuck")
    assert stuck.cases["next"]["cause"].endswith("there are 1: restart them")

    harness = start(tmp_path, "run", suite, "--only=orphan", "--json", *other[:2])
    with distributed.Client(scheduler) as client:
        wait_until(lambda: not any(client.run(is_idle).values()))
    process.kill()
    orphaned = finish(harness)
    assert (orphaned.code, orphaned.cases["orphan"]["cause"]) == (3, "the Dask scheduler was lost")


def test_scheduler_address_that_is_malformed(tmp_path):
    done = boostwatch(tmp_path, "plan", "scaling", "--scheduler", "nonsense://127.0.0.1:1")
    assert (done.code, "Write tcp://HOST:PORT" in done.stderr) == (2, True)


@pytest.mark.slow
def test_untimed_cases_run_in_lanes_and_resume_after_an_interrupt(tmp_path):
    gate = tmp_path / "gate"
    wait = f"import os, time\nwhile seed == 15 and not os.path.exists('{gate}'): time.sleep(0.1)"
    benches = {"local": {"seed": list(range(39))}, "cluster": {"engine": "dask", "seed": 99}}
    build = inject(tmp_path / "build", {None: wait})
    arguments = "run", write_suite(tmp_path, benches, **EXACT), "--xgboost", build, "--json"
    if len(psutil.Process().cpu_affinity()) < 2 or psutil.virtual_memory().total < 2**33:
        pytest.skip("needs room for two lanes")
    harness = start(tmp_path, *arguments)
    # One lane is stuck, so another must do all the rest.
    next(line for line in harness.stderr if "[39/40]" in line)
    harness.terminate()
    stopped = finish(harness)
    assert (stopped.code, len(stopped.document["cases"]), causes(stopped)) == (130, 39, {})
    assert "cluster" in stopped.cases
    gate.touch()
    resumed = boostwatch(tmp_path, *arguments, "--resume")
    assert (resumed.code, len(resumed.document["cases"])) == (0, 40)
