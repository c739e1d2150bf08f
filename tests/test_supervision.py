"""Faults injected into real XGBoost each get their own outcome, and the run goes on."""

import os
import signal

import psutil
import pytest

from driving import boostwatch, finish, is_running, run, start, wait_until, write_suite
from injection import inject

THROW = "import ctypes; ctypes.CDLL('libstdc++.so.6').{}"
CUDA_FULL = (
    "import xgboost; raise xgboost.core.XGBoostError('[10:00:00] /src/common/device_vector.cu:23: "
    "Memory allocation error on worker 0: std::bad_alloc: cudaErrorMemoryAllocation: out of memory"
    "\\n- Free memory: 70.1GB\\n- Requested memory: {}\\n\\nStack trace:\\n  [bt] (0) lib.so')"
)
WRAPPED = "18446744073675998463"
PREDICT = (
    "booster = proceed(); real = booster.inplace_predict; booster.inplace_predict = lambda x: "
)

# name: (code, outcome, phase, part of the cause)
FAULTS = {
    "exception": ("raise ValueError('no good')", "error", "train", "ValueError: no good"),
    "segfault": ("import ctypes; ctypes.string_at(0)", "crash", "train", "SIGSEGV"),
    "abort": ("import os; os.write(2, b'bad heap'); os.abort()", "crash", "train", "bad heap"),
    "silent exit": ("import os; os._exit(0)", "crash", "train", "exited with code 0"),
    "sys.exit": ("raise SystemExit(0)", "error", "train", "SystemExit"),
    "killed": ("import os; os.kill(os.getpid(), 9)", "crash", "train", "SIGKILL"),
    "kills parent": (
        "import os, time; os.kill(os.getppid(), 9); time.sleep(9)", "crash", "train", "SIGKILL"
    ),
    "hang": ("import time; time.sleep(999)", "hang", "train", "timeout of 3 s"),
    "noisy hang": ("while True: print('x' * 999)", "hang", "train", "timeout of 3 s"),
    "stopped": ("import os; os.kill(os.getpid(), 19)", "hang", "train", "timeout of 3 s"),
    "runaway": (
        "import time; kept = b'x' * 2**30; time.sleep(999)", "host_oom", "train", "over the limit"
    ),
    "refused memory": ("import numpy; numpy.ones(2**43)", "host_oom", "train", "64.0 TiB"),
    "bad_alloc": (THROW.format("_ZSt17__throw_bad_allocv()"), "host_oom", "train", "bad_alloc"),
    "absurd": ("import numpy; numpy.empty(2**62, 'u1')", "overflow", "train", "4.00 EiB"),
    "length_error": (
        THROW.format("_ZSt20__throw_length_errorPKc(b'vector::reserve')"),
        "overflow", "train", "vector::reserve",
    ),
    "bad index": (
        THROW.format("_ZSt20__throw_out_of_rangePKc(b'vector::_M_range_check')"),
        "crash", "train", "SIGABRT",
    ),
    "device full": (CUDA_FULL.format("91.5GB"), "device_oom", "train", "Requested memory: 91.5GB"),
    "wrapped": (CUDA_FULL.format(WRAPPED), "overflow", "train", WRAPPED),
    "short": ("booster = proceed(rounds - 1)", "wrong", "train", "rounds"),
    "nan": (PREDICT + "real(x) * float('nan')", "wrong", "predict", "NaN"),
    "lost rows": (PREDICT + "real(x)[1:]", "wrong", "predict", "shape"),
    "late crash": (PREDICT + "__import__('os').abort()", "crash", "predict", "SIGABRT"),
}  # fmt: skip


@pytest.fixture(scope="module")
def faulty_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    build = inject(folder / "build", dict(enumerate((f[0] for f in FAULTS.values()), start=1)))
    benches = {name: {"seed": seed} for seed, name in enumerate(FAULTS, start=1)}
    for name, fault in FAULTS.items():
        benches[name]["timeout"] = 3 if fault[1] == "hang" else 60
    benches["runaway"]["memory_limit"] = "2^30"
    return run(folder, benches | {"healthy": {}}, "--xgboost", build)


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_named(faulty_run, name):
    _, outcome, phase, cause = FAULTS[name]
    case = faulty_run.cases[name]
    assert (case["outcome"], case["phase"]) == (outcome, phase), case
    assert cause in case["cause"]
    assert case["metrics"] == {}


def test_crash_keeps_its_python_frames(faulty_run):
    case = faulty_run.cases["segfault"]
    assert " in string_at (ctypes/__init__.py:" in case["cause"]
    assert "in string_at" in case["log"]
    assert not any(text in case["log"] for text in ("Binary file", "Extension modules"))


def test_run_goes_on_and_fails(faulty_run):
    assert faulty_run.cases["healthy"]["outcome"] == "ok"
    assert faulty_run.code == 1
    findings = faulty_run.document["findings"]
    assert [f["case"] for f in findings] == [faulty_run.cases[name]["id"] for name in FAULTS]
    assert {(f["metric"], f["verdict"]) for f in findings} == {("outcome", "regressed")}


@pytest.mark.parametrize(
    ("code", "outcome", "cause"),
    [
        ("raise ImportError('no libnccl')", "error", "no libnccl"),
        ("import os; os.abort()", "crash", "SIGABRT"),
    ],
)
def test_build_that_cannot_be_imported_fails(tmp_path, code, outcome, cause):
    done = run(tmp_path, {"a": {}}, "--xgboost", inject(tmp_path / "build", on_import=code))
    assert (done.code, done.cases["a"]["outcome"], done.cases["a"]["phase"]) == (
        1,
        outcome,
        "import",
    )
    assert cause in done.cases["a"]["cause"]


def test_folder_without_xgboost_is_bad_input(tmp_path):
    done = run(tmp_path, {"a": {}}, "--xgboost", tmp_path)
    assert done.code == 2
    assert "holds an `xgboost` package" in done.stderr


def daemon_then(path, then):
    return (
        "import pathlib, subprocess, time\n"
        "daemon = subprocess.check_output('setsid sleep 999 >/dev/null & echo $!', shell=True)\n"
        f"open({str(path)!r}, 'ab', buffering=0).write(daemon)\n{then}"
    )


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_nothing_outlives_the_harness_and_resume_does_the_rest(tmp_path, ending):
    pids, fixed = tmp_path / "pids", tmp_path / "fixed"
    stall = daemon_then(pids, f"pathlib.Path({str(fixed)!r}).exists() or time.sleep(999)")
    build = inject(tmp_path / "build", {1: stall})
    suite = write_suite(tmp_path, {"first": {}, "stalls": {"seed": 1}, "last": {"seed": 2}})
    arguments = ["run", suite, "--xgboost", build, "--json"]
    harness = start(tmp_path, *arguments)
    wait_until(lambda: pids.exists() and pids.read_text())
    family = [process.pid for process in psutil.Process(harness.pid).children(recursive=True)]
    assert int(pids.read_text()) in family
    os.kill(harness.pid, ending)
    stopped = finish(harness)
    wait_until(lambda: not any(map(is_running, family)), seconds=10)
    if ending != signal.SIGKILL:
        assert (stopped.code, list(stopped.cases)) == (130, ["first"])

    fixed.touch()
    resumed = boostwatch(tmp_path, *arguments, "--resume")
    assert (resumed.code, list(resumed.cases)) == (0, ["first", "stalls", "last"])
    assert "1 of 3 cases are already done" in resumed.stderr
    assert "first: ok" not in resumed.stderr
    assert not any(is_running(int(pid)) for pid in pids.read_text().split())


def test_nothing_outlives_a_harness_killed_during_an_import(tmp_path):
    pids = tmp_path / "pids"
    build = inject(tmp_path / "build", on_import=daemon_then(pids, "sum(range(10**14))"))
    harness = start(tmp_path, "run", write_suite(tmp_path, {"a": {}}), "--xgboost", build)
    wait_until(lambda: pids.exists() and pids.read_text())
    family = [process.pid for process in psutil.Process(harness.pid).children(recursive=True)]
    harness.kill()
    assert finish(harness).code == -signal.SIGKILL
    wait_until(lambda: not any(map(is_running, family)), seconds=10)


def test_supervisor_imports_neither_xgboost_nor_cuda(tmp_path):
    suite = write_suite(tmp_path, {"a": {}})
    done = boostwatch(tmp_path, "run", suite, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.code == 0
    assert "boostwatch.store" in imported
    assert not imported & {"xgboost", "cupy", "numba"}
