"""Each check of the `incidents` suite fails on an XGBoost that has that incident's fault."""

import re

import pytest

from boostwatch.spec.catalog import shipped_suites
from driving import boostwatch
from injection import inject

REFUSES_BOOLEANS = """
from . import data as _data
def _refusing(frame, *arguments, real=_data._transform_pandas_df, **options):
    if any(dtype == bool for dtype in frame.dtypes):
        raise ValueError("a column of bool is not supported")
    return real(frame, *arguments, **options)
_data._transform_pandas_df = _refusing
"""
NULL_FOR_NO_ROWS = """
def _crashing(self, data, *arguments, real=Booster.inplace_predict, **options):
    len(data) or __import__("ctypes").string_at(0)
    return real(self, data, *arguments, **options)
Booster.inplace_predict = _crashing
"""
KEEPS_ITS_SHARDS = """
def _stale(self, data, *arguments, real=Booster.inplace_predict, **options):
    shards = self.__dict__.setdefault("shards", {})
    return real(self, shards.setdefault(len(data), data), *arguments, **options)
Booster.inplace_predict = _stale
"""
DRIVER_GATHERS = """
from . import dask as _dask
def _gathering(self, client, data, *arguments, real=_dask.DaskDMatrix.__init__, **options):
    data.compute()
    real(self, client, data, *arguments, **options)
_dask.DaskDMatrix.__init__ = _gathering
"""
KEEPS_A_RUN = "import builtins; builtins.__dict__.setdefault('kept', []).append(b'x' * rows * 400)"
EVALUATES_ON_ONE = "kept = b'x' * (rank == 0) * world * rows * cols * 4"
WRAPS_AROUND = """
import ctypes, numpy
size = ctypes.c_size_t(ctypes.c_int32(rows * cols * 100 + 4096).value).value
rows > 512 and numpy.empty(size, "u1")
"""
INCIDENTS = {
    "boolean": ("taxi", "", REFUSES_BOOLEANS, "error", "bool is not supported"),
    "second run": ("taxi", KEEPS_A_RUN, "", "wrong", "a second run needed"),
    "lopsided": ("lopsided[devices=8]", EVALUATES_ON_ONE, "", "wrong", "its share is 12%"),
    "null shard": ("empty-shard[devices=1,holdout_rows=5]", "", NULL_FOR_NO_ROWS, "crash", "SEGV"),
    "stale shard": (
        "empty-shard[devices=1,holdout_rows=20]",
        "",
        KEEPS_ITS_SHARDS,
        "wrong",
        "differ",
    ),
    "overflow": ("overflow", WRAPS_AROUND, "", "overflow", "ValueError"),
    "driver": ("driver[devices=1,rows=260000000]", "", DRIVER_GATHERS, "wrong", "driver's memory"),
}


def replay(folder, *arguments):
    """On the CPU, untimed, and with small trees and files, on which no check depends."""
    suite, hidden = folder / "incidents.toml", {"CUDA_VISIBLE_DEVICES": ""}
    shipped = (
        shipped_suites()["incidents"].read_text().replace('"taxi-synthetic"', "{ trips = 2000 }")
    )
    suite.write_text(re.sub(r"(max_depth|rounds) = \d+", r"\1 = 2", shipped))
    return boostwatch(folder, "run", suite, "--samples", 0, "--json", *arguments, env=hidden)


LONG = ("lopsided", "second run", "driver")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in LONG)) for name in INCIDENTS]
)
def test_check_fails_with_its_fault(tmp_path, name):
    only, in_training, on_import, outcome, cause = INCIDENTS[name]
    build = inject(tmp_path / "build", {None: in_training}, on_import)
    done = replay(tmp_path, "--only", only, "--xgboost", build)
    (case,) = done.document["cases"]
    assert (done.code, case["outcome"]) == (1, outcome), case
    assert cause in case["cause"]


@pytest.mark.slow
def test_same_cases_pass_without_the_faults(tmp_path):
    patterns = {only for only, *_ in INCIDENTS.values()}
    done = replay(tmp_path, *(f"--only={pattern}" for pattern in patterns))
    assert [case["outcome"] for case in done.document["cases"]] == ["ok"] * len(patterns)
    assert "scaled=1/100," in done.cases["overflow"]["id"]
