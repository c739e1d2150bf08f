"""The unusual forms that a case's data and predictions can take, and what each needs."""

from typing import Literal

from boostwatch.spec.datasets import Recipe

Oddity = Literal[
    "constant_column",
    "constant_rows",
    "twin_columns",
    "many_zeros",
    "empty_column",
    "empty_rows",
    "all_missing",
    "early_gaps",
    "unseen_gaps",
    "huge_values",
    "tiny_values",
    "zero_labels",
    "one_labels",
    "rare_label",
    "huge_labels",
    "zero_weights",
    "huge_weights",
    "tiny_weights",
]
Way = Literal[
    "single_rows",
    "estimator_rows",
    "through_matrix",
    "contributions",
    "interactions",
    "leaves",
    "reloaded",
    "sliced",
]

_GAPS = ("empty_column", "empty_rows", "all_missing", "early_gaps", "unseen_gaps")
_WHOLE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_COMMON = ["float32", "float64", "bool", *_WHOLE]
_NULLABLE = [name.title().replace("Uint", "UInt") for name in _COMMON if name != "bool"]
_ARROW_BACKED = [f"{name}[pyarrow]" for name in _COMMON]

DTYPES: dict[str, list[str]] = {
    "numpy": [*_COMMON, "float16", "longdouble", "object"],
    "cupy": [*_COMMON, "float16"],
    "scipy": _COMMON,
    "arrow": _COMMON,
    "polars": _COMMON,
    "cudf": _COMMON,
    "pandas": [*_COMMON, "float16", *_NULLABLE, "boolean", *_ARROW_BACKED, "Sparse[float32]"],
}
STORAGES: dict[str, list[str]] = {
    "numpy": ["fortran", "strided", "backwards", "readonly", "unaligned", "lists"],
    "cupy": ["fortran", "strided", "backwards"],
    "scipy": ["csc", "coo", "csr_array", "long_indices", "unsorted"],
    "arrow": ["chunked", "sliced"],
    "polars": ["sliced", "lazy"],
    "cudf": ["sliced", "numbered_columns", "accented_columns"],
    "pandas": [
        "sliced",
        "numbered_columns",
        "accented_columns",
        "numbered_levels",
        "accented_levels",
    ],
}
PLAIN_ONLY = ("csc", "coo", "csr_array")
"""XGBoost documents neither quantile matrices nor in-place prediction for these."""


def why_no_dtype(recipe: Recipe, oddity: Oddity | None, container: str, dtype: str) -> str | None:
    """A cast must lose nothing, or the case would not be the one that it claims to be."""
    is_frame = container in ("pandas", "arrow", "polars", "cudf")
    kinds = set(recipe.kinds) - ({"category"} if is_frame else set())
    has_gaps = recipe.missing > 0 or recipe.density < 1 or oddity in _GAPS
    if dtype.startswith("bool") and kinds - {"bool"}:
        return 'kinds = ["bool"]'
    is_whole = "int" in dtype.lower() or dtype == "float16"
    if is_whole and (kinds & {"float", "float64"} or ("category" in kinds and recipe.levels > 127)):
        return 'small whole numbers, as in kinds = ["int"]'
    has_no_gap = dtype in ("bool", *_WHOLE) and container in ("numpy", "cupy", "pandas")
    return "a dataset without missing values" if has_gaps and has_no_gap else None


def why_no_oddity(recipe: Recipe, oddity: Oddity) -> str | None:
    if recipe.density < 1:
        return "a dense dataset"
    if oddity.endswith("_values") and any(not kind.startswith("float") for kind in recipe.kinds):
        return "float columns"
    if oddity == "huge_labels" and recipe.task != "regression":
        return "a regression task"
    if oddity.endswith("_weights") and recipe.task == "ranking":
        return "a task that weighs rows, which ranking does not"
    return None
