"""What a pass over a case yields, on each device."""

import pytest

from boostwatch.spec.catalog import downloads_of, read_entry, shipped_entries
from boostwatch.spec.datasets import is_taxi
from boostwatch.store import Store
from driving import DEVICES, MIB, SAMPLES, run
from injection import inject

PHASES = ("matrix", "train", "predict")
HOST_BLOCK = 200 * MIB
FAULTS = {
    1: f"b'x' * {HOST_BLOCK}",
    2: f"b'x' * {2 * HOST_BLOCK}",
    3: f"import builtins; builtins.__dict__.setdefault('leak', []).append(b'x' * {50 * MIB})",
    4: "import time; time.sleep(0.25)",
}


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def measured(tmp_path_factory, device):
    folder = tmp_path_factory.mktemp("measured")
    benches = {
        "clean": {},
        "block": {"seed": 1},
        "two blocks": {"seed": 2},
        "leak": {"seed": 3},
        "clean again": {},
        "slow": {"seed": 4},
        "much held out": {"holdout_rows": 100_000, "cols": 500, "params": {"max_bin": 4}},
        "whole": {
            "rows": 400_000,
            "cols": 50,
            "rounds": 1,
            "samples": 1,
            "params": {"max_bin": 16},
        },
    }
    benches["streamed"] = benches["whole"] | {"batch_rows": 150_000}
    return run(folder, benches, "--xgboost", inject(folder / "build", FAULTS), device=device)


def test_one_pass_yields_every_metric(measured, device):
    case = measured.cases["clean"]
    expected = {"data_time", "host_peak", "host_leak", "predict_host_leak", "loss", "auc"}
    expected |= {f"{phase}_{what}" for phase in PHASES for what in ("time", "host_peak")}
    if device == "cuda":
        expected |= {"device_leak", "predict_device_leak"}
        expected |= {"device_peak", "device_footprint", *(f"{p}_device_peak" for p in PHASES)}
    assert set(case["metrics"]) - {"energy"} == expected
    assert len(case["metrics"]["train_time"]["samples"]) == 2
    assert (measured.code, case["device"], case["seed"]) == (0, device, 0)


def test_build_and_machine_are_recorded(measured):
    import numpy
    import xgboost

    (recorded,) = measured.document["runs"]
    assert recorded["build"]["version"] == xgboost.__version__
    assert recorded["build"]["packages"]["numpy"] == numpy.__version__
    assert recorded["machine"]["cores"] >= 1
    assert recorded["environment"]["OMP_WAIT_POLICY"] == "passive"
    assert "PATH" not in recorded["environment"]


def test_known_host_allocation_is_measured_within_2_percent(measured):
    for name, size in [("block", HOST_BLOCK), ("two blocks", 2 * HOST_BLOCK)]:
        assert measured.value(name, "host_peak") == pytest.approx(size, rel=0.02)
        assert measured.value(name, "train_host_peak") == measured.value(name, "host_peak")
        assert measured.value(name, "predict_host_peak") < 20 * MIB


def test_timeline_shows_an_allocation_in_its_phase(tmp_path, device):
    place = "device" if device == "cuda" else "host"
    block = f"__import__('cupy').empty({HOST_BLOCK}, 'u1')" if device == "cuda" else FAULTS[1]
    build = inject(tmp_path / "build", {None: f"import time; kept = {block}; time.sleep(0.2)"})
    run(tmp_path, {"a": {"samples": 1}}, "--xgboost", build, device=device)
    ((timeline,),) = [
        r.timelines for r in Store(tmp_path / "results", print).runs(bool)[0].in_order()
    ]
    assert [phase for phase, *_ in timeline.phases] == ["data", *PHASES]
    _, start, end = timeline.phases[2]
    levels = timeline.kib[place]
    assert start - timeline.step < levels.index(max(levels)) * timeline.step < end + timeline.step
    assert (levels[0] < 100 * 1024, max(levels) >= 0.98 * HOST_BLOCK / 1024) == (True, True)


def test_peaks_are_free_of_data_and_of_earlier_cases(measured):
    assert measured.value("leak", "host_peak") > 49 * MIB
    clean = measured.value("clean", "host_peak")
    assert measured.value("clean again", "host_peak") == pytest.approx(clean, abs=2 * MIB)
    assert measured.value("much held out", "host_peak") < 50 * MIB  # of 190 MiB of data


def test_batches_are_not_counted_as_xgboost_s_memory(measured, device):
    metric = "predict_device_peak" if device == "cuda" else "predict_host_peak"
    whole, streamed = (measured.value(name, metric) for name in ("whole", "streamed"))
    assert streamed == pytest.approx(whole, abs=12 * MIB)  # a batch is 29 MiB
    assert measured.value("streamed", "loss") == pytest.approx(
        measured.value("whole", "loss"), rel=0.02
    )


def test_time_goes_to_its_phase(measured):
    assert min(measured.cases["slow"]["metrics"]["train_time"]["samples"]) >= 0.25


SHIPPED = {name: read_entry(path) for name, path in shipped_entries().items()}
LEARNED = [name for name, s in SHIPPED.items() if not (is_taxi(s) or downloads_of(s))]


@pytest.fixture(scope="module")
def learned(tmp_path_factory, device):
    folder = tmp_path_factory.mktemp("learned")
    benches = {name: {"dataset": name} for name in LEARNED}
    benches["digits"]["rows"] = None
    for name, keys in list(benches.items()):
        benches[f"{name} stumps"] = keys | {"params": {"max_depth": 1}}
    return run(folder, benches, device=device, rows=10_000, cols=None, rounds=20, samples=1)


@pytest.mark.parametrize("name", LEARNED)
def test_labels_are_learnable_but_not_trivial(learned, name):
    metrics = learned.cases[name]["metrics"]
    floors = {"auc": 0.8, "accuracy": 0.5, "ndcg": 0.85, "r2": 0.55}
    (familiar,) = floors.keys() & metrics.keys()
    assert floors[familiar] < metrics[familiar]["value"] < 0.995
    assert learned.value(f"{name} stumps", "loss") > 1.1 * learned.value(name, "loss")


@pytest.mark.slow
def test_trainer_that_drops_weights_shows_in_loss(tmp_path):
    drop = "real = DMatrix.set_weight; DMatrix.set_weight = lambda self, w: real(self, w * 0 + 1)"
    builds = "--xgboost", "installed", "--xgboost", inject(tmp_path / "build", on_import=drop)
    done = run(tmp_path, {"a": {"dataset": "weighted", "rows": 10_000, "rounds": 20}}, *builds)
    good, bad = (case["metrics"]["loss"]["value"] for case in done.document["cases"])
    assert bad > 1.1 * good
    assert len({run["build"]["fingerprint"] for run in done.document["runs"]}) == 2


def test_containers_and_matrices_give_one_model(tmp_path, device):
    inputs = ["numpy", "pandas", "arrow", "scipy", *["cupy"] * (device == "cuda")]
    bench = {"input": inputs, "matrix": ["plain", "quantile", "external"], "samples": 1}
    # With fewer values than bins, sketching cannot differ.
    recipe = {"task": "binary", "kinds": ["category", "bool", "int"], "missing": 0.1}
    done = run(tmp_path, {"a": bench}, dataset=recipe, device=device, holdout_rows=2000)
    cases = [case for case in done.document["cases"] if case["outcome"] != "skipped"]
    assert len(cases) == {"cpu": 12, "cuda": 11}[device]
    assert {case["id"]: case.get("cause") for case in cases if case["outcome"] != "ok"} == {}
    losses = [case["metrics"]["loss"]["value"] for case in cases]
    assert losses == pytest.approx([losses[0]] * len(cases), rel=1e-3)


def test_edge_shapes_and_other_trainers(tmp_path, device):
    benches = {
        "empty": {"rows": 0, "dataset": ["binary", "sparse"]},
        "tiny": {"rows": [1, 2], "cols": 1, "dataset": ["binary", "ranking", "sparse"]},
        "ranking in batches": {"dataset": "ranking", "batch_rows": 333},
        "linear": {"params": {"booster": "gblinear"}},
        "approx": {"params": {"tree_method": "approx", "max_bin": 32}},
        "bins": {"params": {"max_bin": 32, "monotone_constraints": [[1, 0]]}},
        "quantiles": {
            "dataset": "regression",
            "params": {"objective": "reg:quantileerror", "quantile_alpha": [[0.1, 0.9]]},
        },
    }
    cases = run(tmp_path, benches, device=device, samples=1).document["cases"]
    assert {case["id"]: case.get("cause") for case in cases if case["outcome"] != "ok"} == {}


def test_parameters_that_xgboost_ignores_or_refuses_are_the_suite_s_mistake(tmp_path):
    mistakes = {
        "stale": (
            {"n_gpus": 2},
            "ignores `params.n_gpus`. Did you mean the bench's key `devices`?",
        ),
        "typo": ({"max_dpeth": 3}, "ignores `params.max_dpeth`. Did you mean `max_depth`?"),
        "hushed": ({"bogus": 1, "verbosity": 0, "validate_parameters": False}, "`params.bogus`"),
        "range": ({"max_depth": -1}, "max_depth"),
        "choice": ({"grow_policy": "deep"}, "depthwise"),
    }
    done = run(tmp_path, {name: {"params": params} for name, (params, _) in mistakes.items()})
    assert done.code == 2
    for name, (_, message) in mistakes.items():
        assert message in done.cases[name]["cause"]
        assert f'suite.toml: bench "{name}"' in done.cases[name]["cause"]
        assert done.cases[name]["metrics"] == {}


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs the real samples")
def test_real_files(tmp_path, device):
    benches = {
        "airline": {
            "dataset": {"path": str(SAMPLES / "train-0.1m.csv.gz"), "label": "dep_delayed_15min"}
        },
        "covtype": {"dataset": {"path": str(SAMPLES / "covtype.data.gz"), "label": -1}},
    }
    done = run(tmp_path, benches, device=device, rows=None, cols=None, rounds=20, samples=1)
    shapes = {name: (c["rows"], c["holdout_rows"], c["cols"]) for name, c in done.cases.items()}
    assert shapes == {"airline": (80_000, 20_000, 8), "covtype": (16_000, 4000, 54)}
    assert 0.7 < done.value("airline", "auc") < 0.8
    assert 0.75 < done.value("covtype", "accuracy") < 0.95
