"""What only a GPU can show. The tests of the generator and of measuring also run on one."""

import subprocess
import sys

import pytest

from driving import MIB, boostwatch, finish, run, start, write_suite
from injection import inject

pytestmark = pytest.mark.gpu

BLOCK = 1000 * MIB + 12_345
BRIEFLY = (
    "import cupy, time; from cupy.cuda import runtime as rt; block = {}; time.sleep(0.002); {}"
)
# Each compilation of new PTX takes the driver a moment, as a wheel without this GPU's code does.
COMPILE = """
import cupy, secrets, time
started = time.monotonic()
while rows < 2000 and time.monotonic() < started + 4:
    name = "k" + secrets.token_hex(8)
    ptx = f".version 7.0\\n.target sm_75\\n.address_size 64\\n.visible .entry {name}() {{ ret; }}"
    cupy.cuda.driver.moduleLoadData(ptx.encode() + b"\\0")
    time.sleep(0.3)
"""
FAULTS = {
    "malloc": BRIEFLY.format(f"rt.malloc({BLOCK})", "rt.free(block)"),
    "async": BRIEFLY.format(f"rt.mallocAsync({BLOCK}, 0)", "rt.freeAsync(block, 0)"),
    "array": BRIEFLY.format(f"cupy.empty({BLOCK}, 'u1')", "del block"),
    "fallback": "booster = proceed(device='cpu')",
    "full": "import cupy; cupy.empty(2**42, 'u1')",
    "absurd": "import cupy; cupy.empty(2**62, 'u1')",
    "no room": (
        "import cupy; free = cupy.cuda.runtime.memGetInfo()[0]\n"
        "kept = cupy.empty(free - 2**24, 'u1'); booster = proceed()"
    ),
    "bad kernel": (
        "import cupy; cupy.RawKernel('extern \"C\" __global__ void k() { *(int*)8 = 1; }', 'k')"
        "((1,), (1,), ())"
    ),
    "unfinished": (
        'import cupy; booster = proceed(); cupy.RawKernel(\'extern "C" __global__ void k() '
        "{ for (int i = 0; i < 500; i++) __nanosleep(1000000); }', 'k')((1,), (1,), ())"
    ),
    "compiles": COMPILE,
}


@pytest.fixture(scope="module")
def faulty_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    build = inject(folder / "build", dict(enumerate(FAULTS.values(), start=1)))
    benches = {name: {"seed": seed} for seed, name in enumerate(FAULTS, start=1)}
    benches["compiles"]["timeout"] = 2
    benches |= {"clean": {"samples": None}, "clean again": {"device": "auto"}}
    return run(folder, benches, "--xgboost", build, device="cuda")


@pytest.mark.parametrize("name", ["malloc", "async", "array"])
def test_allocation_of_2_ms_is_measured_within_1_percent(faulty_run, name):
    assert faulty_run.value(name, "device_peak") == pytest.approx(BLOCK, rel=0.01)
    assert faulty_run.value(name, "predict_device_peak") < 10 * MIB
    extra = faulty_run.value(name, "device_footprint") - faulty_run.value(
        "clean", "device_footprint"
    )
    assert extra == pytest.approx(BLOCK - faulty_run.value("clean", "device_peak"), rel=0.05)


def test_device_peak_is_the_same_to_the_byte(faulty_run):
    assert faulty_run.cases["clean again"]["device"] == "cuda"
    assert faulty_run.value("clean", "device_peak") == faulty_run.value(
        "clean again", "device_peak"
    )
    assert faulty_run.value("clean", "device_footprint") > faulty_run.value("clean", "device_peak")


@pytest.mark.parametrize(
    ("name", "outcome", "cause"),
    [
        ("fallback", "wrong", "trained on cpu"),
        ("full", "device_oom", "out of memory"),
        ("absurd", "overflow", f"{2**62:,} bytes"),
        ("no room", "device_oom", "Requested memory"),
        ("bad kernel", "crash", "llegal"),
    ],
)
def test_device_fault_is_named(faulty_run, name, outcome, cause):
    case = faulty_run.cases[name]
    assert (case["outcome"], case["phase"]) == (outcome, "train"), case
    assert cause in case["cause"]


def test_time_includes_unfinished_kernels(faulty_run):
    assert faulty_run.value("unfinished", "train_time") > 0.2


def test_driver_compiling_is_no_hang(faulty_run):
    assert faulty_run.cases["compiles"]["outcome"] == "ok", faulty_run.cases["compiles"]


def test_energy_is_that_of_a_working_gpu(faulty_run):
    seconds = sum(faulty_run.value("clean", f"{p}_time") for p in ("matrix", "train", "predict"))
    assert 5 < faulty_run.value("clean", "energy") / seconds < 2000


def test_another_process_on_the_gpu_is_noticed(tmp_path):
    code = "import cupy; kept = cupy.ones(9); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as neighbour:
        neighbour.stdout.readline()
        done = run(tmp_path, {"a": {}}, device="cuda")
        neighbour.kill()
    assert done.cases["a"]["disturbances"] == ["another process was using the GPU"]


def test_two_runs_never_share_the_gpu(tmp_path):
    suite = write_suite(tmp_path, {"a": {"seed": [1, 2, 3]}}, device="cuda")
    both = [finish(p) for p in [start(tmp_path, "run", suite, "--json") for _ in range(2)]]
    assert any("Waiting for another" in done.stderr for done in both)
    for done in both:
        assert [(c["outcome"], c["disturbances"]) for c in done.document["cases"]] == [
            ("ok", [])
        ] * 3


def test_data_larger_than_the_gpu_is_streamed(tmp_path):
    (gpu, *_) = boostwatch(tmp_path, "doctor", "--json").document["machine"]["gpus"]
    bench = {"rows": f"{gpu['memory']} / 4 / cols + 1", "cols": 500, "rounds": 1, "samples": 1}
    done = run(tmp_path, {"a": bench}, device="cuda", params={"max_bin": 16})
    assert done.cases["a"]["batch_rows"] == 2**28 // 500
    assert done.value("a", "device_footprint") < gpu["memory"] / 2
    assert done.value("a", "auc") > 0.8


def test_untimed_cases_of_two_builds_take_turns_in_one_process_each(tmp_path):
    log = tmp_path / "log"
    note = f"import os; rows > 512 and open('{log}', 'ab', buffering=0).write(b'%d ' % os.getpid())"
    base, head = (inject(tmp_path / side, {None: note}) for side in "ab")
    suite = write_suite(tmp_path, {"a": {"seed": list(range(40))}}, device="cuda", samples=0)
    assert boostwatch(tmp_path, "compare", base, head, "--suite", suite).code == 0
    calls = log.read_text().split()
    assert (calls, len(set(calls))) == (calls[:2] * 40, 2)


HEAVY_MATRICES = """
def _make(self, *given, real=QuantileDMatrix.__init__, **options):
    import cupy
    real(self, *given, **options)
    self.ballast = cupy.cuda.Memory(2**28)
QuantileDMatrix.__init__ = _make
"""


def test_script_counts_what_the_matrix_holds_during_training(tmp_path):
    head = inject(tmp_path / "head", on_import=HEAVY_MATRICES)
    loose = dict.fromkeys(["time", "host_peak", "leak"], "1000%")
    suite = write_suite(tmp_path, {"a": {}}, device="cuda", thresholds=loose)
    assert boostwatch(tmp_path, "compare", "installed", head, "--suite", suite).code == 1
    made = boostwatch(tmp_path, "repro", "--metric", "train_device_peak", "--json")
    assert [(s["metric"], s["shown"]) for s in made.document["scripts"]] == [
        ("train_device_peak", True)
    ]
