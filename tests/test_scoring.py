"""The harness's own scores agree with XGBoost's metrics."""

import numpy as np
import pytest
import xgboost

from boostwatch.data.sources import open_source
from boostwatch.worker.scoring import Answers, _loss, expected_shape, score
from test_suite import plan


@pytest.mark.parametrize(
    ("dataset", "params", "ours", "theirs"),
    [
        ("binary", {}, "loss", "logloss"),
        ("binary", {}, "auc", "auc"),
        ("binary", {"objective": "binary:hinge"}, "loss", "error"),
        ("multiclass", {}, "loss", "mlogloss"),
        ("multiclass", {"objective": "multi:softmax"}, "loss", "merror"),
        ("ranking", {}, "ndcg", "ndcg@10"),
        ("weighted", {}, "loss", "rmse"),
        ("regression", {"objective": "reg:absoluteerror"}, "loss", "mae"),
        ("regression", {"objective": "reg:pseudohubererror", "huber_slope": 2}, "loss", "mphe"),
        (
            "regression",
            {"objective": "reg:quantileerror", "quantile_alpha": [[0.2, 0.7]]},
            "loss",
            "quantile",
        ),
        ("skewed", {"objective": "reg:squaredlogerror"}, "loss", "rmsle"),
        ("skewed", {"objective": "reg:gamma"}, "loss", "gamma-deviance"),
    ],
)
def test_score_agrees_with_xgboost(tmp_path, dataset, params, ours, theirs):
    work = plan(tmp_path, dataset=dataset, params=params, holdout_rows=2000)[0].case.work
    source = open_source(work)
    train, holdout = source.rows("train", 0, 2000), source.rows("holdout", 0, 2000)
    matrices = [
        xgboost.DMatrix(rows.values, rows.labels, weight=rows.weights, qid=rows.queries)
        for rows in (train, holdout)
    ]
    booster = xgboost.train(work.params | {"eval_metric": theirs}, matrices[0], 10)
    predictions = booster.inplace_predict(holdout.values)
    assert np.shape(predictions) == expected_shape(work, work.holdout_rows)
    scores = score(work, Answers(holdout.labels, holdout.weights, holdout.queries), predictions)
    assert scores[ours] == pytest.approx(float(booster.eval(matrices[1]).split(":")[-1]), rel=1e-4)


def test_a_tiny_predicted_variance_is_a_huge_loss_and_no_fault():
    loss = _loss({"objective": "reg:normal"}, np.ones(1), np.array([[0.0, -30.0]]), None)
    assert 1e100 < loss < np.inf
