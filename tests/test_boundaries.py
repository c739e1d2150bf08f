"""Element counts that need 64 bits: planted signals, exact arithmetic and probes."""

import pytest

from driving import DEVICES, boostwatch, run
from injection import inject

# What an index that wraps at row 1500 would do, in each step that reads rows.
WRAPS = """
def _wrapped(data):
    return data[[row % 1500 for row in range(len(data))]]
"""
WRAPS_IN = {
    "matrix": """
def _init(self, data, *arguments, real=QuantileDMatrix.__init__, **options):
    real(self, _wrapped(data), *arguments, **options)
QuantileDMatrix.__init__ = _init
""",
    "prediction": """
def _predict(self, data, real=Booster.inplace_predict):
    return real(self, _wrapped(data))
Booster.inplace_predict = _predict
""",
    "count": "DMatrix.num_nonmissing = lambda self: self.num_row() * self.num_col() % 12_000",
}
PLANTED = {"dataset": "regression", "signal_from": "1500 * cols", "samples": 0}
PROBED = """
def _init(self, data, real=DMatrix.__init__, **options):
    import numpy, os, time
    match data.shape[0]:
        case 1: raise ValueError("too wide")
        case 2: os.abort()
        case 3: time.sleep(600)
        case 4: real(self, numpy.ones((4, data.shape[1] % 2**32)))
        case 5: bytearray(2**32)
        case _: real(self, data)
DMatrix.__init__ = _init
"""


@pytest.mark.parametrize("device", DEVICES)
def test_planted_signal_is_learned_below_at_and_above_its_boundary(tmp_path, device):
    bench = {"rows": [1499, 1500, 1501, 2000]}
    benches = {"whole": bench, "streamed": bench | {"batch_rows": 700}}
    done = run(tmp_path, benches, device=device, **PLANTED)
    assert [case["outcome"] for case in done.document["cases"]] == ["ok"] * 8


@pytest.mark.parametrize(
    ("step", "cause"),
    [("matrix", "was lost"), ("prediction", "was lost"), ("count", "4,000 values, not 16,000")],
)
def test_wrapped_index_is_wrong(tmp_path, step, cause):
    build = inject(tmp_path / "build", on_import=WRAPS + WRAPS_IN[step])
    case = run(tmp_path, {"a": PLANTED}, "--xgboost", build).cases["a"]
    assert (case["outcome"], cause in case["cause"]) == ("wrong", True), case


def test_case_near_2_to_the_64_is_skipped_with_its_exact_need(tmp_path):
    done = boostwatch(tmp_path, "run", "edges", "--only", "unfit", "--json")
    cases = done.document["cases"]
    assert [case["rows"] * case["cols"] for case in cases] == [2**63 - 64, 2**63, 2**64, 2**64 + 64]
    needs = [int(case["cause"].split()[4].replace(",", "")) for case in cases]
    assert needs[1] - needs[0] == needs[3] - needs[2] > 0
    assert (done.code, needs[2] > 2**64) == (3, True)


def test_only_a_refusal_passes_a_probe(tmp_path):
    bench = {"probe": "broadcast", "matrix": "plain", "rows": [1, 2, 3, 4, 5], "cols": "2^60 + 3"}
    build = inject(tmp_path / "build", on_import=PROBED)
    cases = run(tmp_path, {"a": bench}, "--xgboost", build, timeout=2).document["cases"]
    assert [case["outcome"] for case in cases] == ["ok", "crash", "hang", "wrong", "ok"]
    assert "counted as (4, 3, 12)" in cases[3]["cause"]
    assert cases[4]["metrics"]["refused"]["value"] == 1  # by the cap on memory


def test_build_that_refuses_every_matrix_fails_a_probe(tmp_path):
    build = inject(tmp_path / "build", on_import="DMatrix.__init__ = lambda *_, **__: int('no')")
    done = run(tmp_path, {"a": {"probe": "sparse", "matrix": "plain"}}, "--xgboost", build)
    assert (done.code, done.cases["a"]["outcome"]) == (1, "error")
