"""Holds a case to its invariant."""

import importlib
from typing import Any

from msgspec import structs

from boostwatch.data import forms
from boostwatch.data.containers import dense, kinds_of, recast
from boostwatch.data.sources import open_source
from boostwatch.invariants.setup import Setup
from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.worker import arguments, checks
from boostwatch.worker.releases import VERSION


def setup_of(work: Work) -> Setup:
    source = open_source(structs.replace(work, input="numpy"))
    training, fresh = (
        source.rows("train", 0, work.rows),
        source.rows("holdout", 0, work.holdout_rows),
    )
    kinds = kinds_of(source.columns)
    fields = {"weight": training.weights, "qid": training.queries}

    def contain(values: Any) -> Any:
        return recast(forms.MAKERS[work.input](values, kinds), work)

    return Setup(
        x=dense(training, source),
        y=training.labels,
        fresh=dense(fresh, source),
        fresh_y=fresh.labels,
        contain=contain,
        params=arguments.training_params(work, VERSION),
        rounds=work.rounds,
        fields={name: values for name, values in fields.items() if values is not None},
        options=arguments.plain_options(work, source.columns),
        quantile=work.matrix != "plain",
        is_on_gpu=work.input in DEVICE_INPUTS,
        types=arguments.types_of(work, source.columns),
    )


def check_invariant(work: Work) -> None:
    assert work.invariant
    module = importlib.import_module(f"boostwatch.invariants.{INVARIANTS[work.invariant].module}")
    try:
        getattr(module, work.invariant)(setup_of(work))
    except AssertionError as broken:
        checks.wrong("train", f"{work.invariant}: {broken}")
