"""Held-out loss and the task's familiar metric, computed without XGBoost's help."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn import metrics

from boostwatch.data.backend import Array, to_host
from boostwatch.spec.cases import Work
from boostwatch.worker.feed import Batch

NDCG_DEPTH = 10
_EPSILON = 1e-15
_ALPHAS = {"reg:quantileerror": "quantile_alpha", "reg:expectileerror": "expectile_alpha"}


class Answers(NamedTuple):
    """What the held-out rows are scored against, on the host."""

    labels: Array
    weights: Array | None
    queries: Array | None

    @classmethod
    def of(cls, parts: Sequence["Batch | Answers"]) -> "Answers":
        def joined(arrays: list[Array]) -> Array:
            return None if arrays[0] is None else np.concatenate([*map(to_host, arrays)])

        return cls(*(joined([getattr(part, field) for part in parts]) for field in cls._fields))


def expected_shape(work: Work, rows: int) -> tuple[int, ...]:
    outputs = len(_alphas(work.params))
    if work.params["objective"] == "multi:softprob":
        outputs = int(work.params["num_class"])
    if work.params["objective"] == "reg:normal":
        outputs = 2
    return (rows, outputs) if outputs > 1 else (rows,)


def score(work: Work, answers: Answers, predictions: Array) -> dict[str, float]:
    labels, predicted = answers.labels.astype(float), predictions.astype(float)
    weights = answers.weights
    objective = work.params["objective"]
    if objective.startswith("rank:"):
        ndcg = _ndcg(labels, predicted, answers.queries)
        return {"loss": 1 - ndcg, "ndcg": ndcg}
    scores = {"loss": _loss(work.params, labels, predicted, weights)}
    if objective.startswith("multi:"):
        chosen = predicted.argmax(axis=1) if predicted.ndim == 2 else predicted
        scores["accuracy"] = float(np.average(chosen == labels, weights=weights))
    elif predicted.ndim == 1 and work.dataset.task != "binary":
        scores["rmse"] = metrics.root_mean_squared_error(labels, predicted, sample_weight=weights)
        if len(labels) > 1:
            scores["r2"] = metrics.r2_score(labels, predicted, sample_weight=weights)
    elif predicted.ndim == 1 and labels.min() < labels.max():
        scores["auc"] = metrics.roc_auc_score(labels, predicted, sample_weight=weights)
    return {name: float(value) for name, value in scores.items()}


def warm_up() -> None:
    """scikit-learn's first call searches all installed packages for plug-ins."""
    metrics.r2_score(np.arange(2), np.arange(2))


def _loss(params: dict[str, Any], labels: Array, predicted: Array, weights: Array) -> float:
    """What the objective minimises, so that a better trainer never scores worse."""
    objective: str = params["objective"]

    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    def surprise(probability: Array) -> Array:
        return -np.log(np.maximum(probability, _EPSILON))

    match objective:
        case "binary:logistic" | "reg:logistic" | "binary:logitraw":
            chance = expit(predicted) if objective == "binary:logitraw" else predicted
            return mean(labels * surprise(chance) + (1 - labels) * surprise(1 - chance))
        case "multi:softprob":
            return mean(surprise(predicted[np.arange(len(labels)), labels.astype(int)]))
        case "binary:hinge" | "multi:softmax":
            return mean(predicted != labels)
        case "reg:absoluteerror":
            return mean(np.abs(predicted - labels))
        case "reg:pseudohubererror":
            slope = float(params.get("huber_slope", 1))
            return mean(slope**2 * (np.hypot(1, (predicted - labels) / slope) - 1))
        case "reg:squaredlogerror" | "reg:squaredlog1perror":
            gaps = np.log1p(np.maximum(predicted, -1 + 1e-6)) - np.log1p(labels)
            return float(np.sqrt(mean(gaps**2)))
        case "reg:normal":
            # The exponential of the negative log-likelihood, so that ratios have a meaning.
            centre, log_variance = predicted.T
            exponent = mean(log_variance + (labels - centre) ** 2 / np.exp(log_variance)) / 2
            return float(np.exp(min(exponent, 600)))  # constant labels leave almost no variance
        case "count:poisson" | "reg:gamma" | "reg:tweedie":
            tweedie = float(params.get("tweedie_variance_power", 1.5))
            power = {"count:poisson": 1, "reg:gamma": 2}.get(objective, tweedie)
            rates = np.maximum(predicted, _EPSILON)
            return float(
                metrics.mean_tweedie_deviance(labels, rates, power=power, sample_weight=weights)
            )
        case "reg:quantileerror" | "reg:expectileerror":
            gaps = labels[:, None] - predicted.reshape(len(labels), -1)
            size = np.abs(gaps) if objective == "reg:quantileerror" else gaps**2
            return mean((np.abs(_alphas(params) - (gaps < 0)) * size).mean(axis=1))
    return float(np.sqrt(mean((predicted - labels) ** 2)))


def _alphas(params: dict[str, Any]) -> Array:
    alphas = params.get(_ALPHAS.get(params["objective"], ""), [])
    if isinstance(alphas, str):
        alphas = json.loads(alphas.replace("(", "[").replace(")", "]"))
    return np.atleast_1d(np.array(alphas, float))


def _ndcg(labels: Array, predicted: Array, queries: Array) -> float:
    """Mean NDCG with exponential gain. A query with nothing relevant counts as 1, as in XGBoost."""
    _, firsts, query = np.unique(queries, return_index=True, return_inverse=True)
    rank = np.arange(len(labels)) - firsts[query]
    discounts = np.where(rank < NDCG_DEPTH, 1 / np.log2(rank + 2), 0)

    def gain(order_by: Array) -> Array:
        return np.bincount(query, (2 ** labels[np.lexsort((-order_by, query))] - 1) * discounts)

    ideal = gain(labels)
    return float(np.divide(gain(predicted), ideal, out=np.ones_like(ideal), where=ideal > 0).mean())
