"""The scikit-learn estimators give the native models, and behave as estimators."""

import pickle
import tempfile
from typing import Any

import numpy as np
import xgboost as xgb
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV

from boostwatch.invariants.setup import Setup, expect, expect_close, score_of, trees_of


def _estimator(s: Setup, kind: str = "XGB", **more: Any) -> Any:
    family = s.params["objective"].partition(":")[0]
    name = {"binary": "Classifier", "multi": "Classifier", "rank": "Ranker"}.get(
        family, "Regressor"
    )
    renamed = {"nthread": "n_jobs", "seed": "random_state", "eta": "learning_rate"}
    params = {renamed.get(k, k): v for k, v in (s.options | s.params).items() if k != "num_class"}
    return getattr(xgb, kind + name)(**params | {"n_estimators": s.rounds} | more)


def _fitted(s: Setup, estimator: Any, **more: Any) -> Any:
    fields = {"sample_weight" if k == "weight" else k: v for k, v in s.fields.items()}
    return estimator.fit(s.contain(s.x), s.y, **fields, **more)


def estimator_matches_native(s: Setup) -> None:
    fitted, model, fresh = _fitted(s, _estimator(s)), s.train(), s.contain(s.fresh)
    found = fitted.predict(fresh, output_margin=True)
    expect_close(found, s.margins(model), "margins of the estimator and of xgboost.train")
    expect(fitted.n_features_in_ == s.x.shape[1], f"n_features_in_ is {fitted.n_features_in_}")
    wanted = model.predict(s.plain())
    if hasattr(fitted, "predict_proba"):
        chances = wanted if wanted.ndim == 2 else np.c_[1 - wanted, wanted]
        expect_close(fitted.predict_proba(fresh), chances, "predict_proba and native predictions")
        expect_close(fitted.classes_, np.unique(s.y), "classes_ and the labels")
        wanted = chances.argmax(axis=1)
    expect_close(fitted.predict(fresh), wanted, "predictions of the estimator and native ones")


def estimator_survives_saving(s: Setup) -> None:
    fitted, fresh = _fitted(s, _estimator(s)), s.contain(s.fresh)
    copies = {"pickle": pickle.loads(pickle.dumps(fitted)), "clone": _fitted(s, clone(fitted))}
    with tempfile.TemporaryDirectory() as folder:
        for form in ("json", "ubj"):
            fitted.save_model(f"{folder}/model.{form}")
            copies[form] = type(fitted)()
            copies[form].load_model(f"{folder}/model.{form}")
    for how, other in copies.items():
        expect_close(other.predict(fresh), fitted.predict(fresh), f"after {how} and before")
        classes = [list(getattr(each, "classes_", [])) for each in (other, fitted)]
        expect(classes[0] == classes[1], f"{how} changed classes_ to {classes[0]}")


def estimator_takes_new_parameters(s: Setup) -> None:
    estimator = _fitted(s, _estimator(s))
    before = estimator.get_params()
    estimator.set_params(max_depth=2, n_estimators=3)
    changed = {key for key, value in estimator.get_params().items() if value is not before[key]}
    expect(changed <= {"max_depth", "n_estimators"}, f"set_params also changed {sorted(changed)}")
    found = _fitted(s, estimator).predict(s.contain(s.fresh), output_margin=True)
    expect_close(found, s.margins(s.train(rounds=3, max_depth=2)), "a refitted and a new model")


def estimator_continues(s: Setup) -> None:
    start, fresh = _fitted(s, _estimator(s, n_estimators=2)), s.contain(s.fresh)
    found = _fitted(s, _estimator(s), xgb_model=start.get_booster()).predict(
        fresh, output_margin=True
    )
    expect_close(found, s.margins(s.train(rounds=s.rounds + 2)), "a continued and a whole model")


def estimator_passes_on_its_fields(s: Setup) -> None:
    x, fresh = (s.contain(np.where(np.isnan(x), np.float32(-99), x)) for x in (s.x, s.fresh))
    margin, offset, weight = (np.linspace(0, 1, len(y)) for y in (s.y, s.fresh_y, s.fresh_y))
    more = {"base_margin_eval_set": [offset], "sample_weight_eval_set": [weight], "verbose": False}
    fitted = _estimator(s, missing=-99)
    fitted.fit(x, s.y, base_margin=margin, eval_set=[(fresh, s.fresh_y)], **more)
    model = s.train(s.matrix(base_margin=margin))
    held_out = s.plain(label=s.fresh_y, base_margin=offset, weight=weight)
    found = fitted.predict(fresh, output_margin=True, base_margin=offset, iteration_range=(0, 2))
    wanted = model[:2].predict(held_out, output_margin=True)
    expect_close(found, wanted, "margins of the estimator and of xgboost.train")
    (scores,) = fitted.evals_result()["validation_0"].values()
    expect_close(scores[-1], score_of(model, held_out), "the estimator's score and the native one")


def estimator_takes_functions(s: Setup) -> None:
    def squared(y: Any, predicted: Any) -> tuple[Any, Any]:
        return predicted - y, np.ones_like(y)

    estimator, fresh = _estimator(s, base_score=0.5), s.contain(s.fresh)
    estimator.set_params(objective=squared, eval_metric=mean_absolute_error)
    fitted = _fitted(s, estimator, eval_set=[(fresh, s.fresh_y)], verbose=False)
    wanted = s.margins(s.train(base_score=0.5))
    expect_close(fitted.predict(fresh), wanted, "a custom and the built-in squared error", 1e-3)
    found = fitted.evals_result()["validation_0"]["mean_absolute_error"][-1]
    expect_close(found, np.abs(wanted - s.fresh_y).mean(), "a custom metric and its formula", 1e-3)


def ranker_scores_a_frame(s: Setup) -> None:
    frame = s.contain(s.x).assign(qid=s.fields["qid"])
    fitted, matrix = _estimator(s, eval_metric="ndcg").fit(frame, s.y), s.matrix()
    wanted = score_of(s.train(matrix, eval_metric="ndcg"), matrix)
    expect_close(fitted.score(frame, s.y), wanted, "the ranker's score and the native NDCG", 1e-3)


def coefficients_give_the_margins(s: Setup) -> None:
    fitted = _fitted(s, _estimator(s))
    found = np.nan_to_num(s.fresh) @ fitted.coef_.T + fitted.intercept_
    wanted = fitted.predict(
        s.contain(s.fresh), base_margin=np.zeros_like(found), output_margin=True
    )
    expect_close(found, wanted, "margins from coef_ and intercept_, and predicted ones")


def estimator_explains_itself(s: Setup) -> None:
    fitted = _fitted(s, _estimator(s, importance_type="total_gain"))
    model = fitted.get_booster()
    gains = model.get_score(importance_type="total_gain")
    names = model.feature_names or [f"f{column}" for column in range(s.x.shape[1])]
    wanted = np.array([gains.get(name, 0) for name in names]) / sum(gains.values())
    expect_close(fitted.feature_importances_, wanted, "feature_importances_ and shares of gain")
    leaves = model.predict(s.plain(), pred_leaf=True)
    expect_close(fitted.apply(s.contain(s.fresh)), leaves, "apply and pred_leaf", 0)


def estimator_stops_early(s: Setup) -> None:
    estimator = _estimator(s, n_estimators=300, learning_rate=1, early_stopping_rounds=3)
    fresh = s.contain(s.fresh)
    fitted = _fitted(s, estimator, eval_set=[(fresh, s.fresh_y)], verbose=False)
    (scores,) = fitted.evals_result()["validation_0"].values()
    best = int(np.argmin(scores))
    found = fitted.best_iteration, len(scores)
    expect(found == (best, best + 4), f"round {best} is best, but it reports and ran {found}")
    wanted = s.margins(fitted.get_booster()[: best + 1])
    with tempfile.TemporaryDirectory() as folder:
        fitted.save_model(f"{folder}/model.json")
        loaded = type(fitted)()
        loaded.load_model(f"{folder}/model.json")
    for name, each in [("an early-stopped", fitted), ("a reloaded early-stopped", loaded)]:
        found = each.predict(fresh, output_margin=True)
        expect_close(found, wanted, f"predictions of {name} estimator and of its best round")


def estimator_can_be_searched(s: Setup) -> None:
    grid = {"learning_rate": [1e-9, 0.3]}
    search = GridSearchCV(_estimator(s), grid, cv=2, error_score="raise").fit(s.contain(s.x), s.y)
    expect(search.best_params_["learning_rate"] == 0.3, "a search chose not to learn")


def forest_is_one_round(s: Setup) -> None:
    fitted = _fitted(s, _estimator(s, "XGBRF", n_estimators=7))
    model = fitted.get_booster()
    outputs = s.params.get("num_class", 1)
    found = model.num_boosted_rounds(), len(trees_of(model))
    expect(found == (1, 7 * outputs), f"a forest of 7 has these rounds and trees: {found}")
    score = fitted.score(s.contain(s.fresh), s.fresh_y)
    wanted = _fitted(s, _estimator(s, n_estimators=1, learning_rate=1))
    alone = wanted.score(s.contain(s.fresh), s.fresh_y)
    expect(score > alone - 0.05, f"the forest scores {score:.3f}, and one tree {alone:.3f}")


def labels_may_be_several(s: Setup) -> None:
    labels, fresh = np.c_[s.y, 1 - s.y, s.y[::-1]], s.contain(s.fresh)
    fitted = _estimator(s, base_score=0.5).fit(s.contain(s.x), labels)
    chances, alone = fitted.predict_proba(fresh), s.train(base_score=0.5).predict(s.plain())
    expect_close(chances[:, 0], alone, "the first of three labels and that label alone")
    expect_close(fitted.predict(fresh), chances > 0.5, "predicted labels and their probabilities")
