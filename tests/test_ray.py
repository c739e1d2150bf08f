"""The Ray engine. Ray looks for outside addresses, so it runs where there is only loopback."""

import importlib.util
import re
import subprocess
import sys

import psutil
import pytest

import driving
from driving import MIB, boostwatch, finish, is_running, run, start, wait_until, write_suite
from injection import inject

HAS_RAY = importlib.util.find_spec("ray") is not None
EXACT = {"dataset": "coarse-binary", "cols": 4, "holdout_rows": 20, "rounds": 2, "samples": 0}
EXACT |= {"engine": "ray", "devices": 2, "params": {"min_child_weight": 0}, "checks": ["agreement"]}
NOTE = "import os; rank == 1 and open({!r}, 'a').write(f'{{seed}} {{os.getppid()}}\\n')\n"
FAULTS = {
    "killed": "if rank == 1: os.kill(os.getpid(), 9)",
    "segfault": "if rank == 1: import ctypes; ctypes.string_at(0)",
    "stuck": "if rank == 1: import time; time.sleep(600)",
    "raises": "if rank == 1: raise ValueError('only here')",
}
DRIVER_GATHERS = """
import ray.data as _data
def _gathering(self, real=_data.Dataset.materialize):
    import pyarrow, ray
    dataset = real(self)
    pyarrow.concat_tables(ray.get(dataset.to_arrow_refs())).combine_chunks()
    return dataset
_data.Dataset.materialize = _gathering
"""
LISTENERS = """
import psutil
for socket in psutil.net_connections():
    if socket.status == "LISTEN" and not socket.laddr.ip.endswith("127.0.0.1"):
        print(socket.pid)
"""
USER_CLUSTER = """
import pathlib, sys, tempfile
from boostwatch.engines import ray_cluster
from boostwatch.spec.cases import ClusterShape
from boostwatch.worker.protocol import StartCluster
with tempfile.TemporaryDirectory() as folder:
    request = StartCluster(ClusterShape("ray", "cpu", "default", 0, 1), [], [])
    started = ray_cluster.start(request, pathlib.Path(folder))
    print(started.address, started.token, flush=True)
    sys.stdin.read()
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture
def inside(monkeypatch):
    """Moves boostwatch into a network namespace, and gives the prefix for other commands."""
    if not HAS_RAY:
        pytest.skip("needs the ray extra")
    hold = "unshare -rn sh -c 'ip link set lo up && command -v nsenter && exec cat'"
    with subprocess.Popen(f"exec {hold}", shell=True, **PIPES) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs unshare, nsenter and ip, and leave to make a network namespace")
        prefix = ["nsenter", "-U", "-n", "--preserve-credentials", "-t", str(holder.pid)]
        monkeypatch.setattr(driving, "COMMAND", [*prefix, *driving.COMMAND])
        yield prefix


def actors_under(pid):
    family = psutil.Process(pid).children(recursive=True)
    names = {process.name()[:15] for process in family if is_running(process.pid)}
    agents = {"ray::DashboardA", "ray::RuntimeEnv"}
    return {name for name in names if name.startswith("ray::")} - agents


def causes(done):
    return {c["name"]: c.get("cause") for c in done.document["cases"] if c["outcome"] != "ok"}


@pytest.mark.skipif(HAS_RAY, reason="Ray is installed")
def test_without_ray_a_case_is_skipped_with_the_remedy(tmp_path):
    done = run(tmp_path, {"a": EXACT})
    remedy = "ray is not installed: install boostwatch's ray extra, on Python 3.14 or earlier"
    assert (done.code, causes(done)) == (3, {"a": remedy})


@pytest.mark.parametrize(
    ("engines", "message"), [(["ray"], "HOST:PORT"), (["ray", "dask"], "both Dask and Ray")]
)
def test_address_that_cannot_be_meant(tmp_path, engines, message):
    suite = write_suite(tmp_path, {"a": {"engine": engines}})
    done = boostwatch(tmp_path, "plan", suite, "--scheduler", "ray://127.0.0.1:1")
    assert (done.code, message in done.stderr) == (2, True)


@pytest.mark.slow
def test_driver_stays_flat_until_it_gathers_the_data(tmp_path, inside):
    replay = "run", "ray", "--samples=0", "--json"
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = boostwatch(tmp_path, *replay, "--only=driver[devices=1,*", env=hidden)
    assert (done.code, causes(done)) == (0, {})
    small, large = (
        {name: metric["value"] for name, metric in case["metrics"].items()}
        for case in done.document["cases"]
    )
    assert large["object_store_peak"] == pytest.approx(10 * small["object_store_peak"], rel=0.05)
    assert large["driver_host_peak"] < small["driver_host_peak"] + 4 * MIB  # of 102 MiB of data

    build = inject(tmp_path / "build", on_import=DRIVER_GATHERS)
    only = "--only=driver[devices=1,rows=260000000]"
    done = boostwatch(tmp_path, *replay, only, "--xgboost", build, env=hidden)
    assert (done.code, done.cases["driver"]["outcome"]) == (1, "wrong")
    assert "the driver's memory grew" in done.cases["driver"]["cause"]


@pytest.mark.gpu
def test_worker_trains_on_its_gpu(tmp_path, inside):
    benches = {"small": {"rows": 400_000}, "large": {"rows": 4_000_000, "batch_rows": 1_000_000}}
    shared = {"engine": "ray", "device": "cuda", "cols": 40, "holdout_rows": 2000, "samples": 1}
    done = run(tmp_path, benches, checks=["driver"], **shared)
    assert (done.code, causes(done)) == (0, {})
    small, large = (done.value(name, "worker0_device_peak") for name in benches)
    assert large > small > 400_000 * 40
    small, large = (done.value(name, "driver_host_peak") for name in benches)
    assert large < small + 4 * MIB


@pytest.mark.slow
def test_rows_come_through_the_object_store_unchanged(tmp_path, inside):
    lines = (f"{n % 2} {1 + n % 2}:1" + f" {3 + n % 90}:2" * (n % 3 > 0) for n in range(300))
    (tmp_path / "ragged.svm").write_text("\n".join(lines))
    benches = {
        "one has no rows": {"rows": 60, "layout": "last", "dataset": "coarse-ranking"},
        "ragged": {"dataset": {"path": "ragged.svm"}, "rows": 200, "cols": None},
        "odd": {"oddity": "zero_weights"},
        "spilled": {"rows": 300_000, "cols": 100, "batch_rows": 70_000, "samples": 1},
    }
    done = run(tmp_path, benches, device_memory_limit=40 * MIB, **EXACT)
    assert (done.code, causes(done)) == (0, {})
    assert done.value("one has no rows", "world_size") == 2
    assert 0 < done.value("spilled", "object_store_peak") <= 80 * MIB
    assert done.value("spilled", "spilled_bytes") > 30 * MIB  # of 116 MiB


@pytest.mark.slow
def test_faults_are_named_and_replace_the_cluster(tmp_path, inside):
    names, note = ["first", *FAULTS], NOTE.format(str(tmp_path / "log"))
    build = inject(tmp_path / "build", {n: note + FAULTS.get(k, "") for n, k in enumerate(names)})
    benches = {name: {"seed": seed} for seed, name in enumerate(names)}
    benches["stuck"]["timeout"] = 10
    done = run(tmp_path, benches, "--xgboost", build, **EXACT)
    for name, outcome, cause in [
        ("killed", "crash", "Ray worker 1 was lost"),
        ("segfault", "crash", "Ray worker 1 was lost: SIGSEGV"),
        ("stuck", "hang", "the Ray workers are stuck in"),
        ("raises", "error", "ValueError: only here"),
    ]:
        case = done.cases[name]
        assert (case["outcome"], case["phase"], case["blame"]) == (outcome, "train", "xgboost"), (
            case
        )
        assert cause in case["cause"]
    assert not re.search("INFO|WARNING|logging.cc", done.cases["segfault"]["cause"])
    raylets = dict(map(str.split, (tmp_path / "log").read_text().splitlines()))
    assert (raylets["0"], len(set(raylets.values()))) == (raylets["1"], len(FAULTS))
    assert not any(is_running(int(pid)) for pid in raylets.values())


@pytest.mark.slow
def test_cluster_and_tracker_listen_on_loopback_and_end_with_the_harness(tmp_path, inside):
    note = f"open(f'{tmp_path}/{{os.getpid()}}.pid', 'w')"
    build = inject(
        tmp_path / "build", {None: f"import os, time\nif world > 1: {note}; time.sleep(600)"}
    )
    harness = start(tmp_path, "run", write_suite(tmp_path, {"a": EXACT}), "--xgboost", build)
    try:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        family = psutil.Process(harness.pid).children(recursive=True)
        exposed = subprocess.check_output([*inside, sys.executable, "-c", LISTENERS], text=True)
        # It would ask cloud metadata servers, even with usage reporting off.
        assert not any("dashboard.py" in " ".join(process.cmdline()) for process in family)
    finally:
        harness.kill()
        finish(harness)
    # XGBoost's collective opens one port in each member, and has no setting for its address.
    assert sorted(exposed.split()) == sorted(path.stem for path in tmp_path.glob("*.pid"))
    wait_until(lambda: not any(is_running(process.pid) for process in family))


@pytest.mark.slow
def test_cluster_that_was_started_separately(tmp_path, inside, monkeypatch):
    with subprocess.Popen([*inside, sys.executable, "-c", USER_CLUSTER], **PIPES) as cluster:
        address, token = cluster.stdout.readline().split()
        monkeypatch.setenv("RAY_AUTH_TOKEN", token)
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # stay on 127.0.0.1
        benches = {"fits": {"samples": 1}, "too many": {"devices": 3}, "too wide": {"threads": 2}}
        done = run(tmp_path, benches, "--scheduler", address, **EXACT)
        assert causes(done) == {
            "too many": "it needs 3 Ray workers, and finds 2",
            "too wide": "it needs 2 Ray workers, and the cluster has room for 1",
        }
        assert done.value("fits", "world_size") == 2
        wait_until(lambda: not actors_under(cluster.pid) - {"ray::_StatsActo", "ray::_Autoscali"})
        other = "--xgboost", inject(tmp_path / "other"), "--results", "other"
        done = run(tmp_path, {"a": EXACT}, "--scheduler", address, *other)
        assert (done.code, "has another build of XGBoost" in done.cases["a"]["cause"]) == (3, True)
    done = run(tmp_path, {"a": EXACT}, "--scheduler", address)
    assert (done.code, "No Ray cluster answers" in done.stderr) == (3, True)
