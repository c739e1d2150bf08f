"""The XGBoost calls of the asv suites that against_asv.py runs."""

import json
from pathlib import Path

import numpy as np
import xgboost
from sklearn.metrics import log_loss

HERE = Path(__file__).parent
WORKS = json.loads((HERE / "works.json").read_text())
if WORKS[0]["device"] == "cuda":
    import cupy as xp
else:
    xp = np


def _synchronize():
    if xp is not np:
        xp.cuda.runtime.deviceSynchronize()


class Steps:
    params = (list(range(len(WORKS))),)
    param_names = ("case",)
    timeout = 600
    # 5 samples in each of asv's 2 rounds.
    number = 1
    repeat = 5

    def make_matrix(self):
        matrix = xgboost.QuantileDMatrix(self.features, label=self.labels)
        _synchronize()
        return matrix

    def train(self, case, matrix):
        work = WORKS[case]
        booster = xgboost.train(work["params"] | {"device": work["device"]}, matrix, work["rounds"])
        _synchronize()
        return booster

    def predict(self, booster):
        predictions = booster.inplace_predict(self.holdout)
        _synchronize()
        return predictions

    def loss(self, booster):
        pair = self.holdout_labels, self.predict(booster)
        return log_loss(*(array if xp is np else array.get() for array in pair))
