"""Which release is being measured, and what it cannot be expected to do."""

import contextlib
import functools
import importlib.metadata
import sys
from collections.abc import Sequence

from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.companions import ceilings_passed
from boostwatch.spec.datasets import Column
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.spec.records import release_numbers
from boostwatch.worker import bridge

VERSION_TEXT = bridge.VERSION_TEXT
VERSION = release_numbers(VERSION_TEXT)

_COMPANIONS = (
    "cudf",
    "cudf-cu12",
    "cudf-cu13",
    "cupy",
    "cupy-cuda12x",
    "cupy-cuda13x",
    "dask",
    "dask-cuda",
    "dask-cudf",
    "dask-cudf-cu12",
    "dask-cudf-cu13",
    "distributed",
    "numba",
    "numpy",
    "nvidia-nccl-cu12",
    "nvidia-nccl-cu13",
    "pandas",
    "polars",
    "pyarrow",
    "ray",
    "rmm",
    "rmm-cu12",
    "rmm-cu13",
    "scikit-learn",
    "scipy",
)
_LATER_SETTINGS = {
    "reg:quantileerror": (2, 0),
    "reg:expectileerror": (3, 3),
    "reg:normal": (3, 5),
    "reg:squaredlog1perror": (3, 5),
    "multi_strategy": (2, 0),
    "max_cached_hist_node": (2, 0),
    "lambdarank_pair_method": (2, 0),
    "lambdarank_num_pair_per_sample": (2, 0),
    "lambdarank_unbiased": (2, 0),
    "lambdarank_normalization": (2, 1),
    "lambdarank_score_normalization": (3, 0),
    "ndcg_exp_gain": (2, 0),
    "pre@3": (2, 0),
}
"""Objectives, metrics and parameters, with the first release that has each."""


def lacks(work: Work, columns: Sequence[Column]) -> str | None:
    """Why this release cannot run `work`."""
    if (work.matrix, work.device) == ("external", "cuda") and work.input not in DEVICE_INPUTS:
        return "an external matrix on the GPU needs its input there too"
    kinds = {column.kind for column in columns}
    is_arrow, is_dask = work.input in ("arrow", "polars"), work.engine == "dask"
    settings = {*work.params, work.params["objective"], str(work.params.get("eval_metric"))}
    is_approx = work.params.get("tree_method") == "approx"
    is_gradient_based = work.params.get("sampling_method") == "gradient_based"
    for is_used, feature, since in [
        (True, "boostwatch", (1, 7)),
        (work.input == "arrow", "Arrow input", (2, 1)),
        (work.input == "polars", "Polars input", (3, 0)),
        (is_arrow and "category" in kinds, f"a category in {work.input} input", (3, 1)),
        (work.matrix == "external", "an external quantile matrix", (3, 0)),
        (is_dask and not work.uses_collections, "this data on Dask", (3, 0)),
        (work.engine == "ray", "Ray", (3, 0)),
        (work.allocator == "async", "CUDA's async pool", (3, 2)),
        (is_approx and work.device == "cuda", "approx on the GPU", (2, 0)),
        (is_gradient_based and work.device == "cpu", "gradient-based sampling on the CPU", (3, 2)),
        (work.storage == "lists", "a list as input", (2, 0)),
        ("pyarrow" in str(work.dtype), "a pandas column backed by Arrow", (2, 0)),
        *((name in settings, name, since) for name, since in _LATER_SETTINGS.items()),
        *((name == work.invariant, name, listed.since) for name, listed in INVARIANTS.items()),
    ]:
        if is_used and since > VERSION:
            return f"{feature} needs XGBoost {since[0]}.{since[1]} or later"
    installed = companion_versions()
    if ceilings := ceilings_passed(work, VERSION, installed):
        unfit = " and ".join(dict.fromkeys(f"{c.package} {installed[c.package]}" for c in ceilings))
        pins = " ".join({c.package: f"{c.package}=={c.last_fit}" for c in ceilings[::-1]}.values())
        remedy = f'use the BUILD "{VERSION_TEXT} {pins}"'
        if (python := min(c.last_python for c in ceilings)) < sys.version_info[:2]:
            remedy += f", with boostwatch on Python {python[0]}.{python[1]}"
        return f"XGBoost {VERSION_TEXT} cannot run this with {unfit}: {remedy}"
    return None


@functools.cache
def companion_versions() -> dict[str, str]:
    versions = {}
    for name in _COMPANIONS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions
