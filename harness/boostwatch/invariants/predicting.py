"""Every way to predict gives the same answer."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xgboost as xgb

from boostwatch.invariants.setup import (
    Array,
    Setup,
    child_of,
    expect,
    expect_close,
    expect_refusal,
    leaf_of,
    on_host,
    paths_in,
    trees_of,
)


def batches_match_whole(s: Setup) -> None:
    model = s.train()
    whole = model.predict(s.plain())
    for start, stop in [(0, 1), (1, 2), (2, 9), (9, 74), (74, None)]:
        if len(rows := s.fresh[start:stop]):
            found = model.predict(s.plain(rows))
            expect_close(found, whole[start:stop], "predictions of a batch and of all rows")


def in_place_matches_matrix(s: Setup) -> None:
    model = s.train()
    for rows in (s.fresh, s.fresh[:1]):
        for kind in ("value", "margin"):
            found = model.inplace_predict(s.contain(rows), predict_type=kind)
            wanted = model.predict(s.plain(rows), output_margin=kind == "margin")
            expect_close(found, wanted, f"{kind}s in place and from a DMatrix")


def no_rows_give_no_predictions(s: Setup) -> None:
    model = s.train()
    shape = (0, *model.predict(s.plain()).shape[1:])
    found = model.inplace_predict(s.contain(s.fresh[:0])).shape
    expect(found == shape, f"the predictions of no rows have the shape {found}, not {shape}")


def training_cache_is_current(s: Setup) -> None:
    matrix = s.matrix()
    model = xgb.Booster(s.params, [matrix])
    for round_ in range(s.rounds):
        model.update(matrix, round_)
    cached = model.predict(matrix, output_margin=True)
    expect_close(cached, s.margins(model, s.x), "margins of the training matrix and of its rows")


def threads_share_a_model(s: Setup) -> None:
    model, parts = s.train(), [s.contain(s.fresh[: 1 + 9 * n]) for n in range(12)]
    alone = [on_host(model.inplace_predict(part)) for part in parts]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda part: on_host(model.inplace_predict(part)), parts)
    for found, wanted in zip(together, alone, strict=True):
        expect_close(found, wanted, "predictions in threads and alone")


def strict_shape_keeps_values(s: Setup) -> None:
    model = s.train()
    for way in ("output_margin", "pred_contribs", "pred_leaf"):
        loose, strict = (
            model.predict(s.plain(), strict_shape=is_strict, **{way: True})
            for is_strict in (False, True)
        )
        axes = {"output_margin": 2, "pred_contribs": 3, "pred_leaf": 4}[way]
        expect(strict.ndim == axes, f"{way} has the strict shape {strict.shape}")
        expect_close(strict.ravel(), loose.ravel(), f"{way} with and without strict_shape")


def contributions_add_up(s: Setup) -> None:
    model = s.train()
    parts = model.predict(s.plain(), pred_contribs=True)
    expect_close(parts.sum(axis=-1), s.margins(model), "summed SHAP values and margins", 1e-3)


def contributions_are_shapley_values(s: Setup) -> None:
    """By their definition: what a column adds, averaged over the sets of columns known before."""
    model, rows = s.train(rounds=2, max_depth=3), s.fresh[:4]
    wanted = np.zeros(rows.shape)
    for tree, (number, row) in itertools.product(trees_of(model), enumerate(rows)):
        used = {tree["split_indices"][node] for path in paths_in(tree) for node in path[:-1]}
        for column, size in itertools.product(used, range(len(used))):
            gains = [
                _expected(tree, row, {*known, column}) - _expected(tree, row, set(known))
                for known in itertools.combinations(used - {column}, size)
            ]
            wanted[number, column] += np.mean(gains) / len(used)
    found = model.predict(s.plain(rows), pred_contribs=True)[:, :-1]
    expect_close(found, wanted, "SHAP values and their definition", 1e-3)


def _expected(tree: dict[str, Any], row: Array, known: set[int], node: int = 0) -> Any:
    children = [tree["left_children"][node], tree["right_children"][node]]
    if children[0] == -1:
        return tree["split_conditions"][node]
    if tree["split_indices"][node] in known:
        children = [child_of(tree, node, row)]
    covers = [tree["sum_hessian"][child] for child in children]
    return np.dot([_expected(tree, row, known, child) for child in children], covers) / sum(covers)


def interactions_add_up(s: Setup) -> None:
    model, rows = s.train(), s.plain(s.fresh[:20])
    pairs = model.predict(rows, pred_interactions=True)
    wanted = model.predict(rows, pred_contribs=True)
    expect_close(pairs.sum(axis=-1), wanted, "summed interactions and SHAP values", 1e-3)
    expect_close(pairs, pairs.swapaxes(-1, -2), "interactions and their mirror image", 1e-3)


def leaves_follow_the_trees(s: Setup) -> None:
    model = s.train()
    trees = trees_of(model)
    walked = [[leaf_of(tree, row) for tree in trees] for row in s.fresh[:30]]
    found = model.predict(s.plain(s.fresh[:30]), pred_leaf=True).reshape(len(walked), -1)
    expect_close(found, walked, "predicted leaves and those that the saved trees lead to", 0)


def ranges_match_slices(s: Setup) -> None:
    model = s.train(rounds=s.rounds + 3)
    for start, stop in [(0, 1), (0, 3), (1, 3), (2, s.rounds + 3)]:
        wanted, what = s.margins(model[start:stop]), f"rounds {start} to {stop} and that slice"
        expect_close(s.margins(model, iteration_range=(start, stop)), wanted, what)
        found = model.inplace_predict(
            s.contain(s.fresh), iteration_range=(start, stop), predict_type="margin"
        )
        expect_close(found, wanted, f"{what}, in place,")


def ranges_limit_explanations(s: Setup) -> None:
    model = s.train(rounds=s.rounds + 2)
    for way in ("pred_leaf", "pred_contribs", "pred_interactions"):
        rows, options = s.plain(s.fresh[:9]), {way: True}
        found = model.predict(rows, iteration_range=(0, 2), **options)
        expect_close(found, model[:2].predict(rows, **options), f"{way} of a range and of a slice")
    found = model[::2].num_boosted_rounds()
    expect(found == (s.rounds + 3) // 2, f"every second of {s.rounds + 2} rounds makes {found}")


def rough_contributions_add_up(s: Setup) -> None:
    model = xgb.Booster({"nthread": 1}, model_file=s.train().save_raw("ubj"))  # on the CPU
    parts = model.predict(s.plain(), pred_contribs=True, approx_contribs=True)
    expect_close(parts.sum(axis=-1), s.margins(model), "summed approx_contribs and margins", 1e-3)


def base_margin_adds(s: Setup) -> None:
    model = s.train()
    shape = s.margins(model).shape
    offsets = np.random.RandomState(0).rand(*shape).astype("float32")
    shifted, unshifted = (
        model.predict(s.plain(base_margin=margin), output_margin=True)
        for margin in (offsets, 0 * offsets)
    )
    expect_close(shifted, unshifted + offsets, "margins from base_margin and those plus it")
    found = model.inplace_predict(
        s.contain(s.fresh), predict_type="margin", base_margin=s.beside(offsets)
    )
    expect_close(found, shifted, "margins from base_margin, in place and from a DMatrix,")


def missing_marker_matches_nan(s: Setup) -> None:
    model = s.train()
    marked, fresh = (np.where(np.isnan(x), np.float32(-99), x) for x in (s.x, s.fresh))
    found = model.inplace_predict(s.contain(fresh), missing=-99, predict_type="margin")
    expect_close(found, s.margins(model), "predictions with missing=-99 and with NaN")
    other = s.train(s.matrix(marked, missing=-99))
    expect_close(s.margins(other), s.margins(model), "models from missing=-99 and from NaN")


def cpu_predicts_alike(s: Setup) -> None:
    model = s.train()
    other = xgb.Booster({"nthread": 1}, model_file=model.save_raw("ubj"))
    for way in ("output_margin", "pred_contribs"):
        found, wanted = (each.predict(s.plain(), **{way: True}) for each in (model, other))
        expect_close(found, wanted, f"{way} on the training device and on the CPU", 1e-3)


def more_columns_are_refused(s: Setup) -> None:
    model, wider = s.train(), s.contain(np.hstack([s.fresh, s.fresh]))
    expect_refusal(lambda: model.inplace_predict(wider), "predicting twice the columns in place")
    expect_refusal(lambda: model.predict(xgb.DMatrix(wider)), "predicting twice the columns")
