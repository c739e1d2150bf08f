"""Refuses a case whose variants, invariant or checks do not suit the rest of it."""

from boostwatch.errors import BadInputError
from boostwatch.spec.cases import Work
from boostwatch.spec.invariants import INVARIANTS, what_is_missing
from boostwatch.spec.strict import suggest
from boostwatch.spec.variants import DTYPES, PLAIN_ONLY, STORAGES, why_no_dtype, why_no_oddity

_MOST_VALUES_FOR_AN_INVARIANT = 2**24
_DISTINCT = {"float": 2**24, "float64": 2**24, "int": 100, "int8": 100}
_ALIKE_ON_EVERY_WORKER = {
    "subsample": 1,
    "lambdarank_pair_method": "topk",
    "lambdarank_unbiased": False,
}


def check_variants(work: Work, where: str) -> None:
    def require(key: str, missing: str | None) -> None:
        if missing:
            raise BadInputError(f"{where}: {key} = {getattr(work, key)!r} needs {missing}")

    for key, known in [
        ("dtype", DTYPES[work.input]),
        ("storage", STORAGES[work.input]),
        ("invariant", list(INVARIANTS)),
    ]:
        if (value := getattr(work, key)) is not None and value not in known:
            scope = "" if key == "invariant" else f" for {work.input} input"
            raise BadInputError(
                f"{where}: `{key}` cannot be {value!r}{scope}. {suggest(value, known)}"
            )
    if work.predict:
        is_able = work.params.get("booster") != "gblinear" and work.storage not in PLAIN_ONLY
        require("predict", None if is_able else "a tree booster, and storage by rows")
    if not (recipe := work.dataset.recipe):
        for key in ("dtype", "oddity", "invariant"):
            require(key, getattr(work, key) and "a synthetic dataset")
        return
    require("dtype", work.dtype and why_no_dtype(recipe, work.oddity, work.input, work.dtype))
    require("oddity", work.oddity and why_no_oddity(recipe, work.oddity))
    if work.invariant:
        if (work.rows + work.holdout_rows) * work.cols > _MOST_VALUES_FOR_AN_INVARIANT:
            require("invariant", f"at most {_MOST_VALUES_FOR_AN_INVARIANT:,} values in all")
        require("invariant", what_is_missing(work))


def check_that_agreement_is_due(work: Work, where: str) -> None:
    if "agreement" not in work.checks or work.engine == "local":
        return
    recipe, params = work.dataset.recipe, work.params
    distinct = max((_DISTINCT.get(kind, 0) for kind in recipe.kinds), default=0) if recipe else 0
    if min(distinct, work.rows) > params.get("max_bin", 256):
        raise BadInputError(
            f"{where}: the check agreement needs fewer distinct values than bins. "
            f'Try dataset = "coarse-{work.dataset.task}", and the default `max_bin`.'
        )
    for name, alike in _ALIKE_ON_EVERY_WORKER.items():
        if params.get(name, alike) != alike:
            raise BadInputError(
                f"{where}: the check agreement cannot hold with this `params.{name}`, which each "
                "worker applies to its own rows"
            )
