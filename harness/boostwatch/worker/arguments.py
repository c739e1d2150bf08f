"""What XGBoost's calls are given for a case. It does not import XGBoost, so `repro` can use it."""

import json
from collections.abc import Sequence
from typing import Any

from boostwatch.data.containers import FRAMES
from boostwatch.spec.cases import Work
from boostwatch.spec.datasets import Column
from boostwatch.spec.variants import PLAIN_ONLY


def training_params(work: Work, release: tuple[int, ...]) -> dict[str, Any]:
    params = {"nthread": work.threads} | {
        key: tuple(value) if key == "monotone_constraints" and isinstance(value, list) else value
        for key, value in work.params.items()
    }
    if isinstance(params.get("interaction_constraints"), list):
        params["interaction_constraints"] = json.dumps(params["interaction_constraints"])
    if release >= (2, 0):
        return params | {"device": work.device}
    if work.device == "cuda":
        params["gpu_id"] = 0
    if params.get("booster") != "gblinear" and params.get("tree_method", "hist") == "hist":
        params["tree_method"] = "gpu_hist" if work.device == "cuda" else "hist"
    return params


def matrix_options(work: Work, columns: Sequence[Column]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if any(column.kind == "category" for column in columns):
        options["enable_categorical"] = True
    if work.matrix != "plain" and "max_bin" in work.params:
        options["max_bin"] = work.params["max_bin"]
    return options


def plain_options(work: Work, columns: Sequence[Column]) -> dict[str, Any]:
    """For a DMatrix of the case's container."""
    options = (
        matrix_options(work, columns) | typing_options(work, columns) | {"nthread": work.threads}
    )
    options.pop("max_bin", None)
    return options


def types_of(work: Work, columns: Sequence[Column]) -> list[str]:
    types = ["c" if column.kind == "category" else "q" for column in columns]
    return [types[number % len(types)] for number in range(work.cols)]


def typing_options(work: Work, columns: Sequence[Column]) -> dict[str, Any]:
    """An array cannot say itself which columns are categories."""
    is_untyped = work.input not in FRAMES and any(column.kind == "category" for column in columns)
    return {"feature_types": types_of(work, columns)} if is_untyped else {}


def predicts_in_place(work: Work) -> bool:
    return work.params.get("booster") != "gblinear" and work.storage not in PLAIN_ONLY
