"""Ways to use a model that a case can time as its `predict` phase."""

from typing import Any

import xgboost as xgb

from boostwatch.invariants.setup import Model

SINGLE_ROWS = 10


def single_rows(model: Model, features: Any, options: dict[str, Any]) -> None:
    """`features` has one row."""
    for _ in range(SINGLE_ROWS):
        model.inplace_predict(features)


def estimator_rows(model: Model, features: Any, options: dict[str, Any]) -> None:
    """`features` has one row."""
    estimator = xgb.XGBRegressor(n_jobs=options["nthread"])
    estimator._Booster = model  # loading would copy it, and take longer than all the rest
    for _ in range(SINGLE_ROWS):
        estimator.predict(features)


def through_matrix(model: Model, features: Any, options: dict[str, Any]) -> None:
    model.predict(xgb.DMatrix(features, **options))


def contributions(model: Model, features: Any, options: dict[str, Any]) -> None:
    model.predict(xgb.DMatrix(features, **options), pred_contribs=True)


def interactions(model: Model, features: Any, options: dict[str, Any]) -> None:
    model.predict(xgb.DMatrix(features, **options), pred_interactions=True)


def leaves(model: Model, features: Any, options: dict[str, Any]) -> None:
    model.predict(xgb.DMatrix(features, **options), pred_leaf=True)


def reloaded(model: Model, features: Any, options: dict[str, Any]) -> None:
    for form in ("ubj", "json"):
        xgb.Booster({"nthread": options["nthread"]}, model_file=model.save_raw(form))


def sliced(model: Model, features: Any, options: dict[str, Any]) -> None:
    model[: (model.num_boosted_rounds() + 1) // 2].inplace_predict(features)
