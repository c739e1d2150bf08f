"""cuDF, Dask-CUDA, allocators and memory budgets, on one GPU."""

import importlib.util

import pytest

from driving import MIB, run

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not importlib.util.find_spec("dask_cudf"), reason="needs RAPIDS"),
]

KINDS = ["bool", "category", "int8", "int"]
COLUMNS = {"dataset": {"task": "binary", "kinds": KINDS, "missing": 0.1}, "holdout_rows": 2000}
LARGE = {"rows": 2_000_000, "cols": 50}
BENCHES = {
    "cupy": COLUMNS,
    "cudf": COLUMNS | {"input": "cudf"},
    "cudf pages": COLUMNS | {"input": "cudf", "matrix": "external"},
    "dask-cudf": COLUMNS | {"input": "cudf", "engine": "dask", "partitions": 4},
    "dask-cudf in a pool": COLUMNS | {"input": "cudf", "engine": "dask", "allocator": "rmm"},
    "dask pages": COLUMNS | {"engine": "dask", "matrix": "external"},
    "async pages": COLUMNS | {"engine": "dask", "matrix": "external", "allocator": "async"},
    "default": LARGE,
    "async": LARGE | {"allocator": "async"},
    "rmm": LARGE | {"allocator": "rmm"},
    "dask": LARGE | {"engine": "dask"},
    "spilled": LARGE | {"engine": "dask", "partitions": 8, "device_memory_limit": 100 * MIB},
    "more than there are": {"devices": 1024},
}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return run(tmp_path_factory.mktemp("rapids"), BENCHES, device="cuda", samples=1)


@pytest.mark.parametrize("name", [name for name in BENCHES if "cudf" in name or "pages" in name])
def test_every_kind_of_column_gives_the_array_s_model(done, name):
    assert done.value(name, "loss") == pytest.approx(done.value("cupy", "loss"), rel=1e-3)


@pytest.mark.parametrize("name", ["async", "rmm", "dask"])
def test_allocator_and_engine_change_neither_model_nor_need(done, name):
    assert done.value(name, "loss") == pytest.approx(done.value("default", "loss"), rel=1e-3)
    peak = done.value("default", "device_peak")
    assert done.value(name, "device_peak") == pytest.approx(peak, rel=0.25)


def test_spilled_bytes_are_counted(done):
    assert done.value("dask", "spilled_bytes") == 0
    assert done.value("spilled", "spilled_bytes") > 200 * MIB  # of 381 MiB


def test_budget_makes_the_card_small(tmp_path):
    benches = {"within": LARGE, "over": {"rows": 6_000_000, "cols": 50, "matrix": "plain"}}
    done = run(tmp_path, benches, device="cuda", samples=1, device_budget="4 * 2^30")
    assert 1024 * MIB < done.value("within", "device_footprint") < 4096 * MIB
    assert done.cases["over"]["outcome"] == "device_oom"


def test_more_devices_than_the_machine_has_are_skipped(done):
    assert "it needs 1024 GPUs" in done.cases["more than there are"]["cause"]
