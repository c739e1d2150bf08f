"""Columns and levels are known by their names."""

from dataclasses import replace
from typing import Any

import numpy as np
import xgboost as xgb

from boostwatch.invariants.setup import (
    Setup,
    expect,
    expect_close,
    expect_refusal,
    leaf_of,
    on_host,
    trees_of,
)


def constraints_take_names(s: Setup) -> None:
    names = [f"column {number}" for number in range(s.x.shape[1])]
    matrix = s.matrix(feature_names=names)
    fresh, signs = s.plain(feature_names=names), (0, -1, 1) + (0,) * (len(names) - 3)
    for key, by_name, by_number in [
        ("monotone_constraints", {names[2]: 1, names[1]: -1}, signs),
        ("interaction_constraints", [names[:2], names[2:]], str([[0, 1], [*range(2, len(names))]])),
    ]:
        found, wanted = (s.train(matrix, **{key: v}).predict(fresh) for v in (by_name, by_number))
        expect_close(found, wanted, f"models from {key} by name and by number")


def other_names_are_refused(s: Setup) -> None:
    model, frame = s.train(), s.contain(s.fresh)
    found = model.feature_names
    expect(found == [str(name) for name in frame.columns], f"the feature names are {found}")
    swapped = frame[list(frame.columns)[::-1]]
    expect_refusal(lambda: model.inplace_predict(swapped), "a frame with its columns swapped")
    matrix = xgb.DMatrix(swapped, **s.options)
    expect_refusal(lambda: model.predict(matrix), "a matrix with its columns swapped")


def unseen_codes_go_left(s: Setup) -> None:
    """As any code that a split has not chosen does."""
    model, rows = s.train(), s.fresh[:30].copy()
    rows[:, np.array(s.types) == "c"] += (
        np.nanmax(s.x) + 1 + 31 * (np.arange(len(rows))[:, None] % 4)
    )
    trees = trees_of(model)
    wanted = [sum(tree["split_conditions"][leaf_of(tree, row)] for tree in trees) for row in rows]
    found = model.predict(s.plain(rows, base_margin=np.zeros(len(rows))), output_margin=True)
    expect_close(found, wanted, "margins of unseen categories and those of the saved trees")


def _reordered(frame: Any) -> Any:
    for name in frame.select_dtypes("category").columns:
        frame[name] = frame[name].cat.reorder_categories(frame[name].cat.categories[::-1])
    return frame


def levels_are_recoded(s: Setup) -> None:
    model, frame = s.train(), _reordered(s.contain(s.fresh))
    wanted = on_host(model.inplace_predict(s.contain(s.fresh)))
    what = "predictions with levels in another order and in that of training"
    expect_close(model.inplace_predict(frame), wanted, what)
    expect_close(model.predict(xgb.DMatrix(frame, **s.options)), wanted, what)
    for copy in (xgb.Booster(model_file=model.save_raw("json")), model[: s.rounds]):
        expect_close(copy.inplace_predict(frame), wanted, f"a copy's {what}")


def fewer_levels_are_recoded(s: Setup) -> None:
    model, frame = s.train(), s.contain(s.fresh[:5])
    wanted = on_host(model.inplace_predict(frame))
    for name in frame.columns:
        frame[name] = frame[name].cat.remove_unused_categories()
    what = "predictions without the unused levels and with them"
    expect_close(model.inplace_predict(frame), wanted, what)
    expect_close(model.predict(xgb.DMatrix(frame, **s.options)), wanted, what)


def training_goes_on_with_recoded_levels(s: Setup) -> None:
    start = s.train(rounds=2)
    other = replace(s, contain=lambda values: _reordered(s.contain(values)))
    matrices = other.matrix(feature_types=start.get_categories()), s.matrix()
    found, wanted = (s.margins(xgb.train(s.params, m, 3, xgb_model=start)) for m in matrices)
    expect_close(found, wanted, "models continued on levels in another order and in the same")
