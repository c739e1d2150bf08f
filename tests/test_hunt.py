"""hunt and repro, on real XGBoost with injected faults."""

import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from boostwatch.hunting.faults import signature_of
from boostwatch.hunting.search import Hunt
from boostwatch.hunting.space import Ground, inputs_on
from boostwatch.hunting.trying import Trier
from boostwatch.reproducing.trying import _tells_of
from boostwatch.spec.records import Machine, Problem, Record
from boostwatch.spec.variants import DTYPES, STORAGES
from driving import MIB, boostwatch, write_suite
from injection import inject

FAULTS = """
if cols >= 3 and rows < 500 and rounds < 2: raise RuntimeError(f'lost {rows} rows at {id(rows):#x}')
if rows in (5, 8, 31, 33) and cols < 3: __import__('os').abort()
"""


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hunted")
    build = inject(folder / "build", {None: FAULTS})
    options = "--xgboost", build, "--faults", 2, "--budget", 400, "--device", "cpu"
    return folder, build, boostwatch(folder, "hunt", *options, "--only", "input=numpy", "--json")


def test_hunt_tells_faults_apart_and_shrinks_each(hunted):
    *_, done = hunted
    assert done.code == 1, done.stderr
    found = {case["outcome"]: case for case in done.document["cases"]}
    assert {key: (c["rows"], c["cols"], c["shrunk"]) for key, c in found.items()} == {
        "error": (1, 3, True),
        "crash": (5, 1, True),
    }
    assert not any({"params", "invariant", "dtype"} & c["bench"].keys() for c in found.values())


def test_the_saved_suite_has_the_same_cases_and_faults(hunted):
    folder, build, done = hunted
    options = "--xgboost", build, "--results", "other", "--json"
    again = boostwatch(folder, "run", done.document["suite"], *options)
    assert [(c["id"], c["outcome"]) for c in again.document["cases"]] == [
        (c["id"], c["outcome"]) for c in done.document["cases"]
    ]


def test_script_fails_on_the_faulty_build_alone(hunted):
    folder, _, done = hunted
    (name,) = (case["name"] for case in done.document["cases"] if case["outcome"] == "error")
    made = boostwatch(folder, "repro", "--only", name, "--json")
    (entry,) = made.document["scripts"]
    assert (made.code, entry["shown"]) == (0, True)
    report = (folder / entry["report"]).read_text()
    assert "RuntimeError: lost 1 rows" in report
    assert str(folder) not in report
    assert subprocess.run([sys.executable, folder / entry["script"]]).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("in_base", ["pass", "raise KeyError('older')"])
def test_a_report_says_that_the_base_passes_only_if_it_does(tmp_path, in_base):
    base = inject(tmp_path / "base", {None: in_base})
    head = inject(tmp_path / "head", {None: "raise ValueError('newer')"})
    builds = "--xgboost", head, "--base", base
    assert boostwatch(tmp_path, "hunt", *builds, "--budget", 15, "--faults", 1).code == 1
    assert boostwatch(tmp_path, "repro").code == 0
    (report,) = tmp_path.glob("repro/*/report.md")
    assert ("and not in" in report.read_text().splitlines()[0]) == (in_base == "pass")


@pytest.mark.parametrize("seed", [0, 1])
def test_every_type_and_storage_comes_up_early_whatever_the_seed(seed):
    ground, tried = Ground("cpu", inputs_on("cpu", ["polars"])), []
    unseen = {(name, form) for name in ground.inputs for form in DTYPES[name] + STORAGES[name]}

    def attempt(table):
        tried.append(table)
        if len(tried) <= 300:  # shrinking goes on after that
            unseen.difference_update((table["input"], table.get(k)) for k in ("dtype", "storage"))
        is_over = not unseen or len(tried) >= 300
        return Record(None, problem=Problem("crash", "xgboost", "over") if is_over else None), None

    Hunt(attempt, seed, print, enough=1).search(ground, time.monotonic() + 600)
    assert not unseen


def test_repro_without_a_finding_says_so(tmp_path):
    done = boostwatch(tmp_path, "repro")
    assert (done.code, "no such failure or regression" in done.stderr) == (2, True)


def test_what_is_one_fault_and_what_is_none():
    def signature(cause, base=None, blame="xgboost"):
        return signature_of(Record(None, problem=Problem("error", blame, cause)), base)

    assert signature("index 7 of 'f1' (3 vs. 4)") == signature("index 12 of 'f0' (-1 vs. 4e+09)")
    assert signature("Check failed: a") != signature("Check failed: b")
    assert signature("exact doesn't support categories") is None
    assert signature("exact doesn't support categories", Record(None))
    assert signature("x", Record(None, problem=Problem("error", "xgboost", "x"))) is None
    assert signature("x", Record(None, problem=Problem("wrong", "xgboost", "another fault")))
    assert signature("x", Record(None, problem=Problem("crash", "xgboost", "SIGSEGV"))) is None
    assert signature("x", Record(None, problem=Problem.skip("nobody", "it is too old")))
    assert signature("x", blame="suite") is None


@pytest.mark.parametrize(
    ("task", "params", "must_agree"),
    [
        ("ranking", {}, True),
        ("ranking", {"lambdarank_pair_method": "mean"}, False),
        ("ranking", {"lambdarank_unbiased": True}, False),
        ("regression", {"max_bin": 2}, False),
        ("regression", {"objective": "reg:absoluteerror"}, False),
    ],
)
def test_workers_must_agree_only_where_xgboost_does(task, params, must_agree):
    side = SimpleNamespace(machine=Machine("host", "linux", "cpu", 2, 2**34))
    table = {"dataset": f"coarse-{task}", "rows": 600, "devices": 2, "params": params}
    checks = Trier([(side, side)], []).plan(table).case.work.checks
    assert ("agreement" in checks, "reuse" in checks) == (must_agree, True)


def test_untimed_cases_share_workers_and_have_their_loss_judged(tmp_path):
    log = tmp_path / "log"
    note = f"import os; open({str(log)!r}, 'a').write(f'{{os.getpid()}} ')\n"
    faults = {
        4: "booster = proceed(eta=0.02)",
        5: "os.abort()",
        6: "os.environ['SPOILT'] = '1'",
        7: "assert 'SPOILT' not in os.environ",
    }
    head = inject(tmp_path / "head", {None: note + f"exec({faults!r}.get(rounds, ''))"})
    benches = {"same": {"seed": list(range(20))}, "worse": {"rounds": 4}, "crash": {"rounds": 5}}
    benches |= {"spoils": {"rounds": 6}, "spoilt": {"rounds": 7}}
    benches["worse"]["thresholds"] = {"loss": "1%"}
    suite = write_suite(tmp_path, benches, samples=0, threads=1, holdout_rows=2000)
    done = boostwatch(tmp_path, "compare", "installed", head, "--suite", suite, "--json")
    findings = {f["case"].partition("[")[0]: f for f in done.document["findings"]}
    assert {name: (f["metric"], f["verdict"]) for name, f in findings.items()} == {
        "worse": ("loss", "regressed"),
        "crash": ("outcome", "regressed"),
        "spoilt": ("outcome", "regressed"),
    }
    assert "ok in a fresh process" in findings["spoilt"]["reason"]
    assert "fresh process" not in findings["crash"]["reason"]
    assert len(set(log.read_text().split())) < 6


@pytest.mark.slow
def test_scripts_show_each_kind_of_finding(tmp_path):
    keep = "import builtins; builtins.__dict__.setdefault('kept', []).append(b'x' * {})"
    faults = {
        3: "import time; time.sleep(0.1)",
        4: keep.format(20 * MIB),
        5: "booster = proceed(eta=0.05)",
        6: "assert world == 1 or rows",
    }
    head = inject(tmp_path / "head", {None: f"exec({faults!r}.get(rounds, ''))"})
    benches = {str(rounds): {"rounds": rounds} for rounds in faults}
    benches["6"] |= {"devices": 2, "layout": "first", "samples": 0}
    suite = write_suite(tmp_path, benches, thresholds={"time": "100%"}, threads=1)
    assert boostwatch(tmp_path, "compare", "installed", head, "--suite", suite).code == 1
    made = boostwatch(tmp_path, "repro", "--json")
    shown = {(s["case"][0], s["metric"]) for s in made.document["scripts"] if s["shown"]}
    wanted = {("3", "train_time"), ("4", "host_peak"), ("4", "host_leak"), ("5", "loss")}
    assert shown >= wanted | {("6", "outcome")}, made.stderr


COSTLY_MATRICES = """
import time as _time
def _matrix(self, *rest, real=QuantileDMatrix.__init__, **options):
    real(self, *rest, **options)
    self.is_new = True
    if options.get('ref') is not None:
        self.ballast = b'x' * 2**25
        _time.sleep(0.1)
QuantileDMatrix.__init__ = _matrix
def _update(self, matrix, *rest, real=Booster.update, **options):
    _time.sleep(0.1 * vars(matrix).pop('is_new', False))
    return real(self, matrix, *rest, **options)
Booster.update = _update
"""


@pytest.mark.slow
def test_scripts_divide_the_work_into_phases_as_a_case_does(tmp_path):
    head = inject(tmp_path / "head", on_import=COSTLY_MATRICES)
    suite = write_suite(tmp_path, {"a": {"evaluate": True}}, thresholds={"time": "100%"}, threads=1)
    assert boostwatch(tmp_path, "compare", "installed", head, "--suite", suite).code == 1
    made = boostwatch(tmp_path, "repro", "--json")
    shown = {script["metric"] for script in made.document["scripts"] if script["shown"]}
    assert shown >= {"matrix_time", "train_time", "train_host_peak", "predict_host_peak"}


GATHERS = """
import xgboost.dask as _dask
def _train(client, params, *rest, real=_dask.train, **options):
    ballast = b'x' * (2**27 * (params['seed'] == 3))
    return real(client, params, *rest, **options)
_dask.train = _train
def _predict(self, data, *rest, real=Booster.inplace_predict, **options):
    return real(self, data, *rest, **options) + (len(data) == 1)
Booster.inplace_predict = _predict
"""


@pytest.mark.slow
def test_scripts_repeat_a_case_s_checks_and_limits(tmp_path):
    keep = "import builtins; vars(builtins).setdefault('kept', []).append(b'x' * 2**26)"
    faults = {1: keep, 2: "ballast = b'x' * (2**27 * rank)"}
    faults[4] = "ballast = b'x' * 2**29; import time; time.sleep(1)"
    head = inject(tmp_path / "head", faults, on_import=GATHERS)
    benches = {
        "second_run": {"seed": 1, "checks": ["second_run"]},
        "balance": {"seed": 2, "checks": ["balance"], "devices": 2},
        "driver": {"seed": 3, "checks": ["driver"], "devices": 2},
        "limit": {"seed": 4, "memory_limit": 400 * MIB},
        "reuse": {"checks": ["reuse"], "devices": 2, "oddity": "zero_weights"},
    }
    suite = write_suite(tmp_path, benches, samples=0, threads=1)
    assert boostwatch(tmp_path, "compare", "installed", head, "--suite", suite).code == 1
    made = boostwatch(tmp_path, "repro", "--json")
    shown = {s["case"].partition("[")[0] for s in made.document["scripts"] if s["shown"]}
    assert shown == set(benches), made.stderr


@pytest.mark.parametrize(
    ("outcome", "cause", "code", "output", "is_shown"),
    [
        ("device_oom", "OutOfMemoryError", 1, "ModuleNotFoundError: No module named 'cupy'", False),
        ("host_oom", "stopped at 1 GiB of host memory", 1, "MemoryError: it took more", True),
        ("error", "ValueError: 3 rows are too few", 1, "ValueError: no such column", False),
        ("error", "ValueError: 3 rows are too few", 1, "ValueError: 12 rows are too few", True),
        ("wrong", "training_repeats: two models differ", 1, "AssertionError: (5, 8)", False),
        ("wrong", "training_repeats: two models differ", 134, "Fatal Python error", True),
        ("crash", "SIGSEGV", 137, "", False),
    ],
)
def test_script_must_fail_as_its_case_did(outcome, cause, code, output, is_shown):
    work = SimpleNamespace(engine="local", invariant="training_repeats")
    assert _tells_of(work, Problem(outcome, "xgboost", cause), code, output) == is_shown


@pytest.mark.slow
def test_only_reaches_the_cluster_and_refuses_what_no_case_has(tmp_path):
    build = inject(tmp_path / "build", {None: "assert world == 1"})
    options = "hunt", "--xgboost", build, "--device=cpu", "--faults=1", "--json"
    done = boostwatch(tmp_path, *options, "--only=devices=*", "--only=kinds=bool")
    assert (done.code, done.document["cases"][0]["bench"]["devices"]) == (1, 2)
    done = boostwatch(tmp_path, *options, "--only=input=numpy", "--only=input=pandas")
    assert (done.code, "--only matches no case" in done.stderr) == (2, True)
