"""The cases that a hunt can try, as [[bench]] tables. The simplest values come first."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, get_args

from hypothesis import strategies as st

from boostwatch.spec.cases import DEVICE_INPUTS, Device, Layout
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.spec.variants import DTYPES, PLAIN_ONLY, STORAGES, Oddity

Table = dict[str, Any]
T = TypeVar("T")
Pick = Callable[[Sequence[T]], T]

TIMEOUT = 10
# Around the sizes of words, warps, blocks and bins.
_ROWS = (1, 2, 3, 5, 8, 31, 33, 64, 65, 255, 257, 600, 2049)
_HOLDOUT_ROWS = (1, 2, 5, 33, 65, 130)
_COLS = (1, 2, 3, 4, 9, 33, 70)
_LEVELS = (2, 3, 5, 32, 33, 65, 257, 1000)
_KINDS = ("float", "int", "bool", "category", "int8", "float64")
_OBJECTIVES: dict[str, list[Table]] = {
    "regression": [
        *({"objective": f"reg:{name}"} for name in ("absoluteerror", "pseudohubererror", "normal")),
        *({"objective": f"reg:{name}"} for name in ("squaredlogerror", "gamma", "tweedie")),
        {"objective": "count:poisson"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
        {"objective": "reg:quantileerror", "quantile_alpha": "[0.1, 0.9]"},
        {"objective": "reg:expectileerror", "expectile_alpha": "[0.1, 0.9]"},
    ],
    "binary": [
        *({"objective": f"binary:{name}"} for name in ("logitraw", "hinge")),
        {"scale_pos_weight": 9},
        {"eval_metric": "auc"},
    ],
    "multiclass": [{"objective": "multi:softmax"}, {"multi_strategy": "multi_output_tree"}],
    "ranking": [
        {"objective": "rank:pairwise"},
        {"lambdarank_pair_method": "mean"},
        {"lambdarank_unbiased": True},
    ],
}
_PARAMS: list[Table] = [
    *({"max_depth": depth} for depth in (1, 16)),
    *({"max_bin": bins} for bins in (2, 257, 70_000)),
    *({"max_leaves": leaves} for leaves in (1, 3)),
    {"grow_policy": "lossguide", "max_depth": 0},
    *({"tree_method": method} for method in ("approx", "exact")),
    *({"subsample": share} for share in (0.5, 0.01)),
    {"subsample": 0.5, "sampling_method": "gradient_based"},
    *({f"colsample_by{scope}": 0.3} for scope in ("tree", "level", "node")),
    {"lambda": 0},
    {"alpha": 1},
    {"gamma": 1},
    {"max_delta_step": 0.5},
    {"eta": 0},
    {"base_score": 0.3},
    {"num_parallel_tree": 2},
    {"monotone_constraints": "(1)"},
    {"interaction_constraints": "[[0]]"},
    {"max_cat_to_onehot": 1},
    {"max_cat_to_onehot": 1, "max_cat_threshold": 1},
    {"max_cached_hist_node": 1},
    {"booster": "dart", "rate_drop": 0.5},
]
# Those that measure an effect need far more signal than such cases have.
_INVARIANTS = [name for name, listed in INVARIANTS.items() if listed.holds_for_any_rows]


@dataclass(frozen=True)
class Ground:
    """What a leg of the hunt may use."""

    device: Device
    inputs: Collection[str]
    devices: int = 1
    fixed: Table = field(default_factory=dict)
    """A `dtype` or `storage` that every case has."""


def forms_on(ground: Ground) -> list[Ground]:
    """Each container, and each with one type or storage. Chance would miss some of so many.

    On a GPU or a cluster they would take most of a budget.
    """
    if ground.device != "cpu" or ground.devices > 1:
        return []
    return [
        replace(ground, inputs=[name], fixed=fixed)
        for name in dict.fromkeys(ground.inputs)
        for fixed in [
            {},
            *({"dtype": dtype} for dtype in DTYPES[name]),
            *({"storage": storage} for storage in STORAGES[name]),
        ]
    ]


@st.composite
def tables(draw: st.DrawFn, ground: Ground) -> Table:
    def pick(values: Sequence[T]) -> T:
        return draw(st.sampled_from(values))

    def seldom(key: str, values: Sequence[object], one_in: int) -> Table:
        if key in ground.fixed:
            return {key: ground.fixed[key]}
        return {key: pick(values)} if values and pick(range(one_in)) == one_in - 1 else {}

    table: Table = {"device": ground.device, "input": pick(list(ground.inputs))}
    table |= seldom("dtype", DTYPES[table["input"]], 2)
    task = pick(list(_OBJECTIVES))
    table["dataset"] = _recipe(task, table.get("dtype"), pick, draw)
    table |= {"rows": pick(_ROWS), "cols": pick(_COLS), "holdout_rows": pick(_HOLDOUT_ROWS)}
    table |= {"rounds": pick((1, 3)), "threads": pick((1, 1, 1, 2))}
    table |= seldom("oddity", get_args(Oddity), 4) | seldom("evaluate", [True], 4)
    params = pick([{}, {}, *_OBJECTIVES[task]]) | pick([{}, {"min_child_weight": 0}])
    for chosen in draw(st.lists(st.sampled_from(_PARAMS), max_size=3)):
        params |= chosen
    if params.get("objective") in (
        "reg:squaredlogerror",
        "reg:gamma",
        "reg:tweedie",
        "count:poisson",
    ):
        table["dataset"]["skew"] = 1.0
    if (devices := pick((1, *[ground.devices] * 7))) > 1:
        table |= {"devices": devices, "threads": 1} | seldom("layout", get_args(Layout)[1:], 2)
    else:
        table |= seldom("storage", STORAGES[table["input"]], 4)
        table |= seldom("invariant", _INVARIANTS, 2)
    table |= seldom("partitions", [devices + 1, 8], 4)
    needs_values = "tree_method" in params or table.get("storage") in PLAIN_ONLY
    if not needs_values:
        table |= pick([{}, {}, {"matrix": "plain"}, {"batch_rows": 30}, {"matrix": "external"}])
    timeout = TIMEOUT * (3 if "invariant" in table else 1)  # which may train many times
    return table | ({"params": params} if params else {}) | {"samples": 0, "timeout": timeout}


def _recipe(task: str, dtype: str | None, pick: Pick[Any], draw: st.DrawFn) -> Table:
    """Its columns can be cast to `dtype` without loss."""
    kinds = draw(st.lists(st.sampled_from(_KINDS), min_size=1, max_size=3))
    if dtype and not dtype.lower().startswith(("float32", "float64")):
        only = "bool" if dtype.startswith("bool") else "int"
        kinds = [kind if kind in ("bool", "category") else only for kind in kinds]
    recipe: Table = {"task": task} | ({} if kinds == ["float"] else {"kinds": kinds})
    if "category" in kinds:
        recipe["levels"] = pick(_LEVELS)
    recipe |= pick([{}, {}, {"missing": 0.2}, {"missing": 0.95}])
    if task == "ranking":
        return recipe | {"group": pick((2, 7, 40))}
    recipe |= {"classes": pick((2, 3, 33))} if task == "multiclass" else {}
    return recipe | ({"weighted": True} if pick((False, False, True)) else {})


def inputs_on(device: Device, packages: Collection[str]) -> list[str]:
    """The commoner ones come up more often."""
    usual = ["numpy", "pandas", "pandas", "pandas", "scipy", "arrow"]
    usual += ["polars"] if "polars" in packages else []
    if device == "cpu":
        return usual
    has_cudf = any(name.startswith("cudf") for name in packages)
    return [name for name in DEVICE_INPUTS[: 1 + has_cudf] for _ in range(4)] + usual
