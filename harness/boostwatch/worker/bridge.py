"""Calls XGBoost, and hides the differences between releases."""

import contextlib
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import xgboost

from boostwatch.data.backend import Array
from boostwatch.spec.cases import Device, Work
from boostwatch.spec.datasets import Column
from boostwatch.worker.arguments import matrix_options, predicts_in_place, typing_options
from boostwatch.worker.feed import Batch, Feed

VERSION_TEXT: str = xgboost.__version__

Matrix = Any
Booster = Any

_CHOSEN_ALLOCATORS: set[str] = set()


def build_options() -> dict[str, Any]:
    options: dict[str, Any] = xgboost.build_info()
    options.pop("libxgboost", None)
    return options


def loaded_paths() -> list[Path]:
    """The folder that the Python code came from, and the native library."""
    return [Path(xgboost.core.__file__).parent, Path(xgboost.core._LIB._name)]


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


def choose_allocator(work: Work) -> None:
    """For this thread. `xgboost.dask` passes the choice on to its workers."""
    key = {"async": "use_cuda_async_pool", "rmm": "use_rmm"}.get(work.allocator)
    is_able = key and (key != "use_rmm" or build_options().get("USE_RMM"))
    # A thread of a user's cluster outlives the case that chose before.
    for earlier in _CHOSEN_ALLOCATORS:
        xgboost.set_config(**{earlier: False})
    if key and is_able:
        _CHOSEN_ALLOCATORS.add(key)
        xgboost.set_config(**{key: True})


def fields_of(batch: Batch, work: Work, columns: Sequence[Column]) -> dict[str, Any]:
    fields = {"data": batch.features, "label": batch.labels}
    fields |= {"weight": batch.weights, "qid": batch.queries}
    fields |= typing_options(work, columns)
    return {key: value for key, value in fields.items() if value is not None}


def matrix_maker(work: Work, feed: Feed, scratch: Path) -> Callable[[], list[Matrix]]:
    """Settles all that is not XGBoost's work, so that only its own calls are timed.

    The training matrix comes first, and then that of any evaluation set.
    """
    options = matrix_options(work, feed.columns) | {"nthread": work.threads}
    fields = partial(fields_of, work=work, columns=feed.columns)

    def whole(batch: Batch, **more: Any) -> Matrix:
        arguments = fields(batch)
        return _whole_kind(work)(arguments.pop("data"), **arguments, **options, **more)

    def training() -> Matrix:
        if work.matrix == "external":
            batches = _Batches(feed, fields, cache_prefix=str(scratch / "pages"))
            return xgboost.ExtMemQuantileDMatrix(batches, **options)
        if work.batch_rows:
            return xgboost.QuantileDMatrix(_Batches(feed, fields), **options)
        return whole(next(feed.batches()))

    def make() -> list[Matrix]:
        matrix = training()
        if feed.evaluation is None:
            return [matrix]
        return [matrix, whole(feed.evaluation, **{} if work.matrix == "plain" else {"ref": matrix})]

    if work.matrix == "external":
        scratch.mkdir(mode=0o700, exist_ok=True)
    return make


def unlabelled_matrix(work: Work, features: Any) -> Matrix:
    return _whole_kind(work)(features, nthread=work.threads)


def _whole_kind(work: Work) -> Any:
    return xgboost.DMatrix if work.matrix == "plain" else xgboost.QuantileDMatrix


def evaluation_options(matrices: Sequence[Matrix]) -> dict[str, Any]:
    if len(matrices) == 1:
        return {}
    return {"evals": list(zip(matrices, ("train", "holdout"), strict=True)), "verbose_eval": False}


def train(params: dict[str, Any], matrices: Sequence[Matrix], rounds: int) -> Booster:
    return xgboost.train(
        params, matrices[0], num_boost_round=rounds, **evaluation_options(matrices)
    )


def predict(work: Work, booster: Booster, features: Any) -> Array:
    if predicts_in_place(work):
        return booster.inplace_predict(features)
    return booster.predict(xgboost.DMatrix(features, nthread=work.threads))


def predict_matrix(booster: Booster, matrix: Matrix) -> Array:
    return booster.predict(matrix)


def counts_of(matrix: Matrix) -> tuple[int, int, int]:
    """Rows, columns and stored values."""
    return matrix.num_row(), matrix.num_col(), matrix.num_nonmissing()


def facts_of(booster: Booster) -> tuple[Device, int]:
    """Where training really ran, and its rounds. Without a usable GPU, XGBoost only warns."""
    settings = json.loads(booster.save_config())["learner"]["generic_param"]
    is_cpu = settings["device"] == "cpu" if "device" in settings else int(settings["gpu_id"]) < 0
    return "cpu" if is_cpu else "cuda", int(booster.num_boosted_rounds())


def is_booster(model: object) -> bool:
    return isinstance(model, xgboost.Booster)


def objective_of(booster: Booster) -> str:
    return str(json.loads(booster.save_config())["learner"]["objective"]["name"])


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
