"""Each invariant holds on real XGBoost, fails once that is sabotaged, and can be scripted."""

import ast
import itertools
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st

import boostwatch.invariants
from boostwatch.builds.fitting import fitting_pins
from boostwatch.builds.specs import parse_build
from boostwatch.errors import BadInputError
from boostwatch.planning import plan_cases
from boostwatch.reproducing.arrays import arrays_of
from boostwatch.reproducing.script import script_for
from boostwatch.spec.findings import Exhibit, Finding
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.spec.pairwise import cover_pairs
from boostwatch.spec.records import Gpu, Machine, Problem, Record
from boostwatch.spec.suite import load_suite
from boostwatch.worker.holding import check_invariant, setup_of
from boostwatch.worker.protocol import ProblemError
from boostwatch.worker.releases import VERSION, lacks
from driving import write_suite

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CPU = Machine("host", "linux", "cpu", 2, 2**34)
GPU = msgspec.structs.replace(CPU, gpus=(Gpu("H100", "GPU-0", 80 * 2**30, "9.0"),))


@pytest.fixture(scope="module")
def nightly():
    return plan_cases(load_suite("nightly").benches, CPU)


@pytest.fixture(params=INVARIANTS)
def case(request, nightly):
    case = next(p.case for p in nightly if p.case.work.invariant == request.param)
    if reason := lacks(case.work, ()):
        pytest.skip(reason)
    return case


def plan(folder, **keys):
    return plan_cases(load_suite(str(write_suite(folder, {"a": keys}))).benches, CPU)


def run_script(folder, case, metric, problem=None):
    finding = Finding(case.id, metric, "regressed", 'so\n"""; raise SystemExit #')
    text, saved = script_for(Exhibit(finding, Record(case, problem=problem)), [])
    np.savez(folder / "data.npz", **saved)
    assert "boostwatch" not in text
    exec(text, {"__name__": "__main__", "__file__": str(folder / "repro.py")})
    return text


def test_every_invariant_is_listed():
    folder = Path(boostwatch.invariants.__file__).parent
    written = {
        (path.stem, node.name)
        for path in folder.glob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and path.stem not in ("setup", "ways")
    }
    listed = {(invariant.module, name) for name, invariant in INVARIANTS.items()}
    assert {entry for entry in written if entry[1][0] != "_"} == listed


@pytest.mark.slow
def test_script_of_an_invariant_passes_on_a_sound_build(case, tmp_path):
    if case.work.invariant == "levels_are_recoded" and VERSION < (3, 4):
        pytest.skip("a slice of a model forgets its levels in this release")
    broken = Problem("wrong", "xgboost", f"{case.work.invariant}: it is broken", "train")
    text = run_script(tmp_path, case, "outcome", broken)
    assert f"{case.work.invariant}(setup)" in text
    assert text.count("\n") < 200


IGNORED = {
    "max_depth_is_reached": "max_depth",
    "max_leaves_is_reached": "max_leaves",
    "lossguide_takes_the_best_split": "max_leaves",
    "min_child_weight_holds": "min_child_weight",
    "gamma_holds": "gamma",
    "leaves_are_regularized": "reg_alpha",
    "subsample_takes_its_share": "subsample",
    "columns_are_sampled": "colsample_bylevel",
    "feature_weights_steer_sampling": "colsample_bynode",
    "seed_changes_samples": "seed",
    "monotone_constraints_hold": "monotone_constraints",
    "interaction_constraints_hold": "interaction_constraints",
    "max_bin_limits_thresholds": "max_depth",
    "parallel_trees_are_averaged": "num_parallel_tree",
    "base_score_is_the_start": "base_score",
    "scale_pos_weight_matches_weights": "scale_pos_weight",
    "category_splits_are_limited": "max_cat_threshold",
    "dropout_drops_only_in_training": "one_drop",
    "linear_model_is_least_squares": "reg_alpha",
    "vector_leaves_learn": "multi_strategy",
    "labels_out_of_range_are_refused": "objective",
}


def drifting(real):
    noise = np.random.default_rng(0)
    return lambda *args, **kw: (out := real(*args, **kw)) + 9 * noise.normal(size=out.shape)


def forgiving(real):
    def call(*args, **options):
        try:
            return real(*args, **options)
        except ValueError:
            return None

    return call


def then(change):
    return lambda real: lambda *args, **options: change(real(*args, **options))


SABOTAGE = {
    "no_rows_give_no_predictions": (xgb.Booster, "inplace_predict", then(lambda p: p[:, None])),
    "threads_share_a_model": (xgb.Booster, "inplace_predict", drifting),
    "more_columns_are_refused": (xgb.Booster, "inplace_predict", forgiving),
    "configuration_survives": (
        xgb.Booster,
        "load_config",
        lambda real: (
            lambda model, text: real(model, text.replace('"max_depth":"6"', '"max_depth":"5"'))
        ),
    ),
    "dumps_describe_the_trees": (xgb.Booster, "get_dump", then(lambda dumps: dumps[1:])),
    "matrix_returns_its_values": (xgb.DMatrix, "get_data", then(lambda held: 2 * held)),
    "text_file_matches_array": (xgb.DMatrix, "get_data", then(lambda held: 2 * held)),
    "labels_take_any_form": (xgb.DMatrix, "get_float_info", then(lambda held: held[::-1])),
    "cuts_are_quantiles": (xgb.DMatrix, "get_quantile_cut", then(lambda c: (c[0], c[1] ** 3))),
    "bad_data_is_refused": (xgb, "train", forgiving),
    "methods_fit_alike": (
        xgb,
        "train",
        lambda real: lambda p, d, n: real(p, d, n if p.get("tree_method") == "exact" else 1),
    ),
    "other_names_are_refused": (xgb.Booster, "inplace_predict", forgiving),
    "saved_training_goes_on": (xgb.Booster, "num_boosted_rounds", then(lambda rounds: rounds + 1)),
    "callbacks_run_in_order": (
        xgb,
        "train",
        lambda real: lambda *args, callbacks: real(*args, callbacks=callbacks[::-1]),
    ),
    "ranker_scores_a_frame": (xgb.XGBRanker, "score", then(lambda score: score / 2)),
    "fewer_levels_are_recoded": (xgb.Booster, "inplace_predict", drifting),
    "early_stopping_knows_each_metric": (
        xgb,
        "train",
        lambda real: lambda *args, **options: real(*args, **options, maximize=False),
    ),
    "levels_are_recoded": (xgb.Booster, "inplace_predict", drifting),
    "cross_validation_matches_folds": (xgb.Booster, "eval", then(lambda line: line + "e1")),
    "estimator_can_be_searched": (xgb.Booster, "inplace_predict", then(lambda p: -p)),
    "forest_is_one_round": (xgb.XGBRFRegressor, "get_num_boosting_rounds", then(lambda _: 2)),
    "estimator_survives_saving": (xgb.Booster, "inplace_predict", drifting),
    "labels_may_be_several": (xgb.Booster, "inplace_predict", drifting),
}


def test_invariant_fails_on_a_sabotaged_build(case, monkeypatch):
    name = case.work.invariant
    owner, call, sabotage = SABOTAGE.get(name, (xgb.Booster, "predict", drifting))
    if name in IGNORED:
        owner, call, key = xgb, "train", IGNORED[name]
        stuck = {"max_depth": 1} if name.startswith("max_bin") else {}

        def sabotage(real):
            return lambda params, *rest: real(
                {k: v for k, v in params.items() if k != key} | stuck, *rest
            )

    monkeypatch.setattr(owner, call, sabotage(getattr(owner, call)))
    with pytest.raises(ProblemError, match=name) as raised:
        check_invariant(case.work)
    assert raised.value.problem.outcome == "wrong"


@pytest.mark.parametrize(
    ("metric", "keys"),
    [
        ("loss", {"dataset": "skewed", "params": {"objective": "reg:squaredlogerror"}}),
        ("loss", {"dataset": "ranking", "matrix": "external", "evaluate": True}),
        ("loss", {"oddity": "zero_weights", "evaluate": True}),
        ("host_peak", {"dataset": "mixed", "rows": 4300, "cols": 1000, "rounds": 1}),
        ("predict_host_leak", {"dataset": "weighted", "predict": "leaves", "batch_rows": 700}),
        ("predict_time", {"dataset": "categorical", "input": "pandas", "predict": "single_rows"}),
    ],
)
@pytest.mark.slow
def test_script_of_a_metric_prints_it(tmp_path, capsys, metric, keys):
    (planned,) = plan(tmp_path, holdout_rows=500, **keys)
    run_script(tmp_path, planned.case, metric)
    name, figure = capsys.readouterr().out.splitlines()[-1].split(": ")
    assert name == metric
    assert 0 < float(figure) < 1 if metric in ("loss", "predict_time") else float(figure) < 2**30


@pytest.mark.slow
def test_script_of_the_taxi_pipeline_gets_its_cleaned_trips(tmp_path):
    (planned,) = plan(tmp_path, dataset="taxi-synthetic", cols=None, holdout_rows=50)
    arrays = arrays_of(planned.case.work).saved
    assert (arrays["x"].shape, arrays["fresh_y"].shape) == ((2000, planned.case.work.cols), (50,))


def test_nightly_suits_a_gpu_too(nightly):
    cases = plan_cases(load_suite("nightly").benches, GPU)
    assert not any(planned.skip for planned in [*nightly, *cases])
    timed = [planned.case for planned in cases if planned.is_timed]
    assert any(c.work.device == "cuda" and c.work.cols == 1000 for c in timed)
    assert not any(c.name.startswith("cpu-") for c in timed)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 7), max_size=6))
def test_pairwise_holds_every_pair_in_few_rows(sizes):
    rows = cover_pairs(sizes)
    for a, b in itertools.combinations(range(len(sizes)), 2):
        assert len({(row[a], row[b]) for row in rows}) == sizes[a] * sizes[b]
    assert len(set(rows)) == len(rows) <= 2 * max([1, *sizes]) ** 2


def test_pairwise_rows_never_change():
    assert cover_pairs([2, 3, 2]) == [
        (0, 0, 0),
        (0, 1, 1),
        (0, 2, 0),
        (1, 0, 1),
        (1, 1, 0),
        (1, 2, 1),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"invariant": "gama_holds"}, "gamma_holds"),
        ({"invariant": "gamma_holds", "rows": 10}, "needs 1000 ordinary rows"),
        ({"invariant": "training_repeats", "devices": 2}, "need one device"),
        ({"dtype": "bool[pyarrow]"}, "for numpy input"),
        ({"dtype": "int8"}, "needs small whole numbers"),
        ({"dtype": "int8", "dataset": "coarse-mixed"}, "without missing values"),
        ({"storage": "csc", "input": "scipy", "matrix": "quantile"}, '"plain"'),
        ({"oddity": "huge_labels"}, "needs a regression task"),
        ({"oddity": "empty_rows", "dataset": "digits"}, "needs a synthetic dataset"),
        (
            {"combine": "pairwise", "seed": [*range(999)], "rows": [*range(99)], "cols": [1]},
            "limit",
        ),
    ],
)
def test_a_variant_that_does_not_suit_its_case_is_refused(tmp_path, keys, message):
    with pytest.raises(BadInputError, match=message):
        plan(tmp_path, **keys)


def test_variants_give_the_container_that_they_name(tmp_path):
    keys = {"dataset": {"task": "binary", "kinds": ["bool"]}, "input": "pandas"}
    (planned,) = plan(tmp_path, dtype="bool[pyarrow]", oddity="early_gaps", **keys)
    setup = setup_of(planned.case.work)
    frame = setup.contain(setup.x)
    assert set(map(str, frame.dtypes)) == {"bool[pyarrow]"}
    assert list(frame.isna().any(axis=1)) == [True] * 500 + [False] * 1500


def test_old_releases_are_compared_on_packages_that_they_can_use(nightly, monkeypatch):
    def pins(*builds, python=(3, 12)):
        works = [planned.case.work for planned in nightly]
        monkeypatch.setattr("boostwatch.builds.fitting.sys", SimpleNamespace(version_info=python))
        return {pin.text for pin in fitting_pins([*map(parse_build, builds)], works)}

    assert "pandas==2.3.3" in pins("3.0.5", "3.1.3", python=(3, 14))
    assert pins("2.0.3", "3.1.3", python=(3, 15)) == set()  # none of them is built for it
    assert {"numpy==1.26.4", "scikit-learn==1.5.2"} <= pins("2.0.3", "installed")
    assert not any("distributed" in pin for pin in pins("2.1.4", "3.5.0"))
    assert pins("3.4.1", "3.5.0") == pins("3.1.3", "3.1.3 pandas==3.0.1") == set()


@pytest.mark.parametrize(("pattern", "count"), [("a", 2), ("dtype=bool[pyarrow]", 1)])
def test_only_picks_cases_whose_values_hold_brackets(tmp_path, pattern, count):
    keys = {"input": "pandas", "dtype": ["boolean", "bool[pyarrow]"], "seed": [1]}
    suite = write_suite(tmp_path, {"a": keys, "another": {}})
    assert len(load_suite(str(suite), [pattern]).benches) == count
