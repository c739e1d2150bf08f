"""The only module that calls XGBoost. It hides the differences between releases."""

import contextlib
import importlib.metadata
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import xgboost

from boostwatch.data.backend import Array
from boostwatch.data.containers import FRAMES
from boostwatch.spec.cases import DEVICE_INPUTS, Device, Work
from boostwatch.spec.datasets import Column
from boostwatch.worker.feed import Batch, Feed

VERSION_TEXT: str = xgboost.__version__
VERSION = tuple(int(part) for part in re.findall(r"\d+", VERSION_TEXT)[:2])

Matrix = Any
Booster = Any


def build_options() -> dict[str, Any]:
    options: dict[str, Any] = xgboost.build_info()
    options.pop("libxgboost", None)
    return options


def loaded_paths() -> list[Path]:
    """The folder that the Python code came from, and the native library."""
    return [Path(xgboost.core.__file__).parent, Path(xgboost.core._LIB._name)]


def lacks(work: Work, columns: Sequence[Column]) -> str | None:
    """Why this release cannot be expected to run `work`."""
    if (work.matrix, work.device) == ("external", "cuda") and work.input not in DEVICE_INPUTS:
        return "an external matrix on the GPU needs its input there too"
    kinds = {column.kind for column in columns}
    is_arrow = work.input in ("arrow", "polars")
    for is_used, feature, since in [
        (True, "boostwatch", (1, 7)),
        (work.input == "arrow", "Arrow input", (2, 1)),
        (work.input == "polars", "Polars input", (3, 0)),
        (is_arrow and "category" in kinds, f"a category in {work.input} input", (3, 1)),
        (work.matrix == "external", "an external quantile matrix", (3, 0)),
    ]:
        if is_used and since > VERSION:
            return f"{feature} needs XGBoost {since[0]}.{since[1]} or later"
    for is_unknown, package, major in [
        (VERSION == (3, 1), "pandas", 3),
        (VERSION < (2, 1) and kinds != {"float"}, "numpy", 2),
    ]:
        if work.input == "pandas" and is_unknown and _major(package) >= major:
            return (
                f"XGBoost {VERSION_TEXT} cannot read this frame with {package} {major}: "
                f'use the BUILD "{VERSION_TEXT} {package}<{major}"'
            )
    return None


def _major(package: str) -> int:
    return int(importlib.metadata.version(package).partition(".")[0])


def training_params(work: Work) -> dict[str, Any]:
    params = {"nthread": work.threads} | {
        key: tuple(value) if key == "monotone_constraints" and isinstance(value, list) else value
        for key, value in work.params.items()
    }
    if isinstance(params.get("interaction_constraints"), list):
        params["interaction_constraints"] = json.dumps(params["interaction_constraints"])
    if VERSION >= (2, 0):
        return params | {"device": work.device}
    if work.device == "cuda":
        params["gpu_id"] = 0
    if params.get("booster") != "gblinear" and params.get("tree_method", "hist") == "hist":
        params["tree_method"] = "gpu_hist" if work.device == "cuda" else "hist"
    return params


class _Batches(xgboost.DataIter):  # type: ignore[misc]
    def __init__(self, feed: Feed, fields: Callable[[Batch], dict[str, Any]], **options: Any):
        super().__init__(**options)
        self._feed, self._fields = feed, fields
        self.reset()

    def reset(self) -> None:
        self._remaining = self._feed.batches()

    def next(self, input_data: Callable[..., None]) -> bool:
        batch = next(self._remaining, None)
        if batch is not None:
            input_data(**self._fields(batch))
        return batch is not None


def matrix_maker(work: Work, feed: Feed, scratch: Path) -> Callable[[], Matrix]:
    """Settles all that is not XGBoost's work, so that only its own call is timed."""
    types = _feature_types(work, feed.columns)
    options: dict[str, Any] = {"nthread": work.threads}
    if any(column.kind == "category" for column in feed.columns):
        options["enable_categorical"] = True
    if work.matrix != "plain" and "max_bin" in work.params:
        options["max_bin"] = work.params["max_bin"]

    def fields(batch: Batch) -> dict[str, Any]:
        optional = {"weight": batch.weights, "qid": batch.queries, "feature_types": types}
        given = {key: value for key, value in optional.items() if value is not None}
        return {"data": batch.features, "label": batch.labels, **given}

    def whole() -> Matrix:
        kind = xgboost.DMatrix if work.matrix == "plain" else xgboost.QuantileDMatrix
        arguments = fields(next(feed.batches()))
        return kind(arguments.pop("data"), **arguments, **options)

    def streamed() -> Matrix:
        return xgboost.QuantileDMatrix(_Batches(feed, fields), **options)

    def external() -> Matrix:
        batches = _Batches(feed, fields, cache_prefix=str(scratch / "pages"))
        return xgboost.ExtMemQuantileDMatrix(batches, **options)

    if work.matrix == "external":
        scratch.mkdir(mode=0o700, exist_ok=True)
        return external
    return whole if work.batch_rows is None else streamed


def _feature_types(work: Work, columns: Sequence[Column]) -> list[str] | None:
    if work.input in FRAMES or all(column.kind != "category" for column in columns):
        return None
    types = ["c" if column.kind == "category" else "q" for column in columns]
    return [types[number % len(types)] for number in range(work.cols)]


def train(params: dict[str, Any], matrix: Matrix, rounds: int) -> Booster:
    return xgboost.train(params, matrix, num_boost_round=rounds)


def predict(work: Work, booster: Booster, features: Any) -> Array:
    if work.params.get("booster") == "gblinear":  # it cannot predict in place
        return booster.predict(xgboost.DMatrix(features, nthread=work.threads))
    return booster.inplace_predict(features)


def shape_of(matrix: Matrix) -> tuple[int, int]:
    return matrix.num_row(), matrix.num_col()


def rounds_of(booster: Booster) -> int:
    return int(booster.num_boosted_rounds())


def device_of(booster: Booster) -> Device:
    """Where training really ran. Without a usable GPU, XGBoost only warns and uses the CPU."""
    settings = json.loads(booster.save_config())["learner"]["generic_param"]
    if "device" in settings:
        return "cpu" if settings["device"] == "cpu" else "cuda"
    return "cpu" if int(settings["gpu_id"]) < 0 else "cuda"


def parameters_of(booster: Booster) -> list[str]:
    return sorted(set(re.findall(r'"(\w+)":\s*"', booster.save_config())))


def audible(params: dict[str, Any]) -> dict[str, Any]:
    """`params`, changed so that XGBoost speaks of those that it ignores."""
    return params | {"validate_parameters": True, "verbosity": 1}


@contextlib.contextmanager
def noting_ignored(ignored: list[str]) -> Iterator[None]:
    """Adds the parameters that XGBoost calls unused. It prints before 2.0, and warns since."""
    printed = io.StringIO()
    with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(printed):
        warnings.simplefilter("always")
        yield
    said = "\n".join([printed.getvalue(), *(str(warning.message) for warning in caught)])
    for names in re.findall(r"Parameters: \{(.*?)\} (?:are not|might not be) used", said, re.S):
        ignored += [name for name in re.findall(r'"([^"]*)"', names) if name not in ignored]
