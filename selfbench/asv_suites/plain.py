"""An asv suite as one would first write it."""

import numpy as np
from sklearn.datasets import make_classification

from .steps import WORKS, Steps, xp


class Plain(Steps):
    def setup(self, case):
        rows, cols, holdout = (WORKS[case][key] for key in ("rows", "cols", "holdout_rows"))
        if xp is np:
            features, labels = make_classification(rows + holdout, cols, random_state=0)
        else:
            generator = xp.random.default_rng(0)
            features = generator.random((rows + holdout, cols), dtype=np.float32)
            labels = (
                features[:, :8].sum(axis=1) + 0.3 * generator.standard_normal(len(features)) > 4
            )
        features, labels = (array.astype(np.float32, copy=False) for array in (features, labels))
        self.features, self.holdout = features[:rows], features[rows:]
        self.labels, self.holdout_labels = labels[:rows], labels[rows:]
        self.matrix = self.make_matrix()
        self.booster = self.train(case, self.matrix)

    def time_matrix(self, case):
        self.make_matrix()

    def time_train(self, case):
        self.train(case, self.matrix)

    def time_predict(self, case):
        self.predict(self.booster)

    def peakmem_train(self, case):
        self.train(case, self.make_matrix())

    def track_loss(self, case):
        return self.loss(self.booster)
