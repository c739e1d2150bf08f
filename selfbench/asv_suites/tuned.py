"""An asv suite that loads its data, and sets up no more than each benchmark needs."""

from .steps import HERE, Steps, xp


class _Loaded(Steps):
    def setup(self, case):
        arrays = (xp.load(HERE / f"{case}-{index}.npy") for index in range(4))
        self.features, self.labels, self.holdout, self.holdout_labels = arrays


class FromData(_Loaded):
    def time_matrix(self, case):
        self.make_matrix()

    def peakmem_train(self, case):
        self.train(case, self.make_matrix())

    def track_loss(self, case):
        return self.loss(self.train(case, self.make_matrix()))


class FromMatrix(_Loaded):
    def setup(self, case):
        super().setup(case)
        self.matrix = self.make_matrix()

    def time_train(self, case):
        self.train(case, self.matrix)


class FromModel(_Loaded):
    def setup(self, case):
        super().setup(case)
        self.booster = self.train(case, self.make_matrix())

    def time_predict(self, case):
        self.predict(self.booster)
