"""Metrics are what they are documented to be, and callbacks do as they say."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb
from scipy.special import gammaln
from scipy.stats import gumbel_l, logistic, norm
from sklearn import metrics

from boostwatch.invariants.setup import Array, Model, Setup, expect, expect_close, score_of


def metric_matches_its_formula(s: Setup) -> None:
    name, history = s.params["eval_metric"], dict[str, Any]()
    matrix = s.matrix()
    evals = [(matrix, "own"), (s.plain(s.x, label=s.y, **s.fields), "copy")]
    model = xgb.train(s.params, matrix, s.rounds, evals=evals, evals_result=history, verbose_eval=0)
    predicted = model.predict(s.plain(s.x)).astype(float)
    if "qid" in s.fields:
        queries = [s.fields["qid"] == query for query in np.unique(s.fields["qid"])]
        ranked = [s.y[rows][np.argsort(-predicted[rows], kind="stable")] for rows in queries]
        wanted = np.mean([_of_a_query(name, labels, s.params) for labels in ranked])
    else:
        wanted = _of_rows(name, s.y.astype(float), predicted, s.fields.get("weight"))
    for where, by_metric in history.items():
        (values,) = by_metric.values()
        expect_close(values[-1], wanted, f"{name} on the {where} matrix and its formula", 2e-3)


def _of_rows(name: str, y: Array, p: Array, weight: Array) -> Any:
    if name == "auc" and p.ndim == 2:
        scores = [
            metrics.roc_auc_score(y == c, p[:, c], sample_weight=weight) for c in range(len(p.T))
        ]
        return np.mean(scores)  # XGBoost weighs them, which matters little for balanced classes
    if name == "auc":
        return metrics.roc_auc_score(y, p, sample_weight=weight)
    if name == "aucpr":
        precision, recall, _ = metrics.precision_recall_curve(y, p, sample_weight=weight)
        return metrics.auc(recall, precision)
    terms = {
        "rmse": lambda: (p - y) ** 2,
        "rmsle": lambda: (np.log1p(p) - np.log1p(y)) ** 2,
        "mae": lambda: np.abs(p - y),
        "mape": lambda: np.abs((p - y) / y),
        "mphe": lambda: np.hypot(1, p - y) - 1,
        "logloss": lambda: -np.log(np.where(y, p, 1 - p)),
        "error": lambda: (p > 0.5) != y,
        "error@0.7": lambda: (p > 0.7) != y,
        "merror": lambda: p.argmax(axis=1) != y,
        "mlogloss": lambda: -np.log(p[np.arange(len(y)), y.astype(int)]),
        "poisson-nloglik": lambda: gammaln(y + 1) + p - y * np.log(p),
        "gamma-nloglik": lambda: y / p + np.log(p),
        "gamma-deviance": lambda: 2 * (np.log(p / y) + y / p - 1),
        "tweedie-nloglik@1.5": lambda: 2 * y / np.sqrt(p) + 2 * np.sqrt(p),
    }
    mean = np.average(terms[name](), weights=weight)
    return np.sqrt(mean) if name.startswith("rms") else mean


def _of_a_query(name: str, ranked: Array, params: dict[str, Any]) -> Any:
    depth = int(name.strip("-").partition("@")[2] or len(ranked))
    places = np.arange(1, len(ranked[:depth]) + 1)
    if name.startswith("pre"):
        return ranked[:depth].mean()
    if name.startswith("map"):
        found, ideal = ranked @ (ranked.cumsum() / places), ranked.sum()
    else:
        gains = 2**ranked - 1 if params.get("ndcg_exp_gain", True) else ranked
        found, ideal = (g[:depth] @ (1 / np.log2(places + 1)) for g in (gains, -np.sort(-gains)))
    return found / ideal if ideal else not name.endswith("-")


def quantile_metric_matches_its_formula(s: Setup) -> None:
    matrix = s.matrix()
    for alphas in (np.array([0.8]), np.array([0.1, 0.5, 0.7])):
        model = s.train(matrix, objective="reg:quantileerror", quantile_alpha=alphas)
        gaps = s.y[:, None] - s.margins(model, s.x).reshape(len(s.y), -1)
        wanted = np.average(gaps * (alphas - (gaps < 0)), 0, s.fields.get("weight")).mean()
        expect_close(score_of(model, matrix), wanted, "the pinball loss and its formula", 1e-3)


def survival_metrics_match_their_formulas(s: Setup) -> None:
    """Every fourth row is known only to lie in an interval, or for Cox to last longer."""
    times, is_open = np.exp(s.y), np.arange(len(s.y)) % 4 == 0
    bounded = s.matrix(label=None, label_lower_bound=times, label_upper_bound=times * (1 + is_open))
    for name, law in [("normal", norm), ("logistic", logistic), ("extreme", gumbel_l)]:
        # As the default metric, or once training is over, XGBoost's ignores the distribution.
        params = s.params | {"objective": "survival:aft", "eval_metric": "aft-nloglik"}
        params |= {"aft_loss_distribution": name, "aft_loss_distribution_scale": 2}
        model = xgb.Booster(params, [bounded])
        model.update(bounded, 0)
        logs = law(s.margins(model, s.x), 2)
        within = logs.cdf(s.y + np.log(2)) - logs.cdf(s.y)
        wanted = -np.log(np.where(is_open, within, logs.pdf(s.y) / times)).mean()
        expect_close(score_of(model, bounded), wanted, f"{name} aft-nloglik and its formula", 2e-3)
    signed = s.matrix(label=np.where(is_open, -times, times))
    model = s.train(signed, objective="survival:cox")
    margins = s.margins(model, s.x).astype(float)
    at_risk = (times >= times[~is_open, None]) @ np.exp(margins)
    wanted = (np.log(at_risk) - margins[~is_open]).mean()
    expect_close(score_of(model, signed), wanted, "cox-nloglik and its formula", 2e-3)


def evaluating_changes_nothing(s: Setup) -> None:
    matrix = s.matrix()
    evals = [(matrix, "own"), (s.plain(s.x, label=s.y, **s.fields), "copy")]
    model = xgb.train(s.params, matrix, s.rounds, evals=evals, verbose_eval=False)
    expect_close(s.margins(model), s.margins(s.train()), "models with evaluation sets and without")


def early_stopping_finds_the_best(s: Setup) -> None:
    scores = [5, 4, 2, 3, 2, 6, 7, 1, 0]
    for sign in (1, -1):
        model = _stopped(s, [sign * x for x in scores], early_stopping_rounds=3, maximize=sign < 0)
        found = model.best_iteration, float(model.best_score), model.num_boosted_rounds()
        expect(found == (2, 2 * sign, 6), f"the best round, its score and all rounds are {found}")
    best = _stopped(s, scores, callbacks=[xgb.callback.EarlyStopping(rounds=3, save_best=True)])
    wanted = s.margins(s.train(rounds=3))
    expect_close(s.margins(best), wanted, "the model that save_best kept and one of as many rounds")
    picky = _stopped(s, scores, callbacks=[xgb.callback.EarlyStopping(rounds=1, min_delta=1.5)])
    expect(picky.best_iteration == 0, f"min_delta let round {picky.best_iteration} be the best")


def early_stopping_knows_each_metric(s: Setup) -> None:
    rising = ("auc", "aucpr", "map", "map@3", "ndcg", "ndcg@5", "pre@3")
    for name in (*rising, "error", "mae", "mape", "aft-nloglik"):
        found = _stopped(s, [2, 1, 3, 2], name, early_stopping_rounds=3).best_iteration
        expect(found == 1 + (name in rising), f"of 2, 1, 3, 2, the best {name} is at {found}")


def _stopped(s: Setup, scores: list[int], name: str = "given", **options: Any) -> Model:
    """Only the last evaluation set may count, so the first gets worse and worse."""
    matrix, left = s.matrix(), [x for n, score in enumerate(scores) for x in (n, score)]
    options["evals"] = [(matrix, "first"), (matrix, "last")]
    options["custom_metric"] = lambda *_: (name, left.pop(0))
    return xgb.train(s.params, matrix, len(scores), verbose_eval=False, **options)


def callbacks_run_in_order(s: Setup) -> None:
    calls: list[tuple[int, int]] = []

    class Noting(xgb.callback.TrainingCallback):  # type: ignore[misc]
        def after_iteration(self, model: Model, epoch: int, history: Any) -> bool:
            calls.append((epoch, callbacks.index(self)))
            return False

    callbacks = [Noting() for _ in range(8)]
    xgb.train(s.params, s.matrix(), 2, callbacks=callbacks)
    wanted = [(epoch, number) for epoch in range(2) for number in range(8)]
    expect(calls == wanted, "callbacks were not called once a round, in the order given")


def schedule_sets_the_rate(s: Setup) -> None:
    schedule = xgb.callback.LearningRateScheduler([0.0] * 5)
    model = xgb.train(s.params, s.matrix(), 5, callbacks=[schedule])
    found, wanted = s.margins(model), s.margins(model[:2])
    expect_close(found, wanted, "margins after rounds at a rate of 0 and before them")


def checkpoints_are_the_model(s: Setup) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saver = xgb.callback.TrainingCheckPoint(folder, "model", False, 2)
        model = xgb.train(s.params, s.matrix(), 6, callbacks=[saver])
        saved = [xgb.Booster(model_file=path) for path in Path(folder).iterdir()]
    expect(len(saved) >= 2, f"6 rounds left {len(saved)} checkpoints at an interval of 2")
    for checkpoint in saved:
        wanted = s.margins(model[: checkpoint.num_boosted_rounds()])
        expect_close(s.margins(checkpoint), wanted, "a checkpoint and those rounds of the model")


def cross_validation_matches_folds(s: Setup) -> None:
    rows = np.arange(len(s.y))
    folds = [(rows[rows % 2 == fold], rows[rows % 2 != fold]) for fold in (0, 1)]
    table = xgb.cv(s.params, s.plain(s.x, label=s.y), s.rounds, folds=folds, as_pandas=False)
    scores = []
    for fold in folds:
        train, test = (s.plain(s.x[part], label=s.y[part]) for part in fold)
        scores.append(score_of(s.train(train), test))
    (found,) = (v[-1] for k, v in table.items() if k.startswith("test") and k.endswith("mean"))
    expect_close(found, np.mean(scores), "the score from cv and from training its folds")
