"""The invariants that a case can name, and the cases for which each must hold."""

from collections.abc import Callable
from typing import NamedTuple

from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.variants import PLAIN_ONLY

_SAMPLING = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")
_DROPOUT = ("rate_drop", "one_drop")
_LIMITING = ("max_depth", "max_leaves", "gamma", "min_child_weight", "max_bin", "eta", "lambda")
_OBJECTIVES_OF_THE_MEAN = ("squarederror", "logistic", "poisson", "gamma", "tweedie", "softprob")
_FORMULAS = (
    *("rmse", "rmsle", "mae", "mape", "mphe", "logloss", "error", "error@0.7", "auc", "aucpr"),
    *("merror", "mlogloss", "poisson-nloglik", "gamma-nloglik", "gamma-deviance"),
    *("tweedie-nloglik@1.5", "ndcg", "ndcg@5", "ndcg-", "ndcg@5-", "map", "map-", "pre@3"),
)


def _kinds(work: Work) -> set[str]:
    return set(work.dataset.recipe.kinds if work.dataset.recipe else ())


def _objective(work: Work) -> str:
    return str(work.params["objective"]).partition(":")[2]


def _has_signal(work: Work) -> bool:
    is_large = (
        work.rows >= 1000 and work.cols >= 6 and work.rounds >= 5 and work.holdout_rows >= 200
    )
    return is_large and not work.oddity and work.params.keys().isdisjoint(_LIMITING)


def _is_coarse(work: Work) -> bool:
    return _kinds(work).isdisjoint(("float", "float64")) and work.params.get("max_bin", 256) >= 256


def _has_no_dropout(work: Work) -> bool:
    return work.params.get("booster") != "dart" and work.params.keys().isdisjoint(_DROPOUT)


def _is_steady(work: Work) -> bool:
    is_sampled = any(work.params.get(key, 1) != 1 for key in _SAMPLING)
    return _has_no_dropout(work) and not is_sampled and work.dataset.task != "ranking"


NEEDS: dict[str, tuple[str, Callable[[Work], object]]] = {
    "some": ("at least one row", lambda w: w.rows),
    "trees": ("a tree booster", lambda w: w.params.get("booster") != "gblinear"),
    "linear": ('booster = "gblinear"', lambda w: w.params.get("booster") == "gblinear"),
    "scalar": ("one output to a tree", lambda w: "multi_strategy" not in w.params),
    "hist": ("the hist method", lambda w: w.params.get("tree_method", "hist") == "hist"),
    "bins": ("the hist or approx method", lambda w: w.params.get("tree_method") != "exact"),
    "depthwise": ("the default `grow_policy`", lambda w: "grow_policy" not in w.params),
    "kept": ("no dropout", _has_no_dropout),
    "steady": ("no sampling, dropout or ranking", _is_steady),
    "signal": (
        "1000 ordinary rows, 200 held out, 6 columns, 5 rounds, and trees of the default size",
        _has_signal,
    ),
    "coarse": ("fewer distinct values than bins, as in the coarse datasets", _is_coarse),
    "floats": ("only float columns", lambda w: _kinds(w) == {"float"} and not w.dtype),
    "numbers": ("no categories", lambda w: "category" not in _kinds(w)),
    "levels": ("only categories", lambda w: _kinds(w) == {"category"}),
    "frame": ("a pandas or cuDF input", lambda w: w.input in ("pandas", "cudf")),
    "array": ("a NumPy or CuPy input", lambda w: w.input in ("numpy", "cupy")),
    "pandas": ("a pandas input", lambda w: w.input == "pandas"),
    "host": ("a NumPy or pandas input", lambda w: w.input in ("numpy", "pandas")),
    "near": (
        "its input on its device",
        lambda w: (w.device == "cuda") == (w.input in DEVICE_INPUTS),
    ),
    "rows": ("storage by rows", lambda w: w.storage not in PLAIN_ONLY),
    "unweighted": ("no weights", lambda w: not (w.dataset.weighted or "weights" in str(w.oddity))),
    "unranked": ("a task other than ranking", lambda w: w.dataset.task != "ranking"),
    "ranking": ("a ranking task", lambda w: w.dataset.task == "ranking"),
    "squared": ("reg:squarederror", lambda w: _objective(w) == "squarederror"),
    "logistic": ("binary:logistic", lambda w: w.params["objective"] == "binary:logistic"),
    "simple": (
        "a squared or logistic loss",
        lambda w: _objective(w) in ("squarederror", "logistic"),
    ),
    "usual": (
        "the task's default objective, or another of regression or ranking",
        lambda w: _objective(w) not in ("hinge", "logitraw", "softmax", "normal"),
    ),
    "linked": (
        "an objective of one link",
        lambda w: _objective(w) not in ("normal", "expectileerror"),
    ),
    "mean": ("an objective of the mean", lambda w: _objective(w) in _OBJECTIVES_OF_THE_MEAN),
    "centre": (
        "an objective of the mean or the median",
        lambda w: _objective(w) in (*_OBJECTIVES_OF_THE_MEAN, "absoluteerror"),
    ),
    "single": ("one output", lambda w: "num_class" not in w.params),
    "metric": (
        f"one of these as `eval_metric`: {', '.join(_FORMULAS)}",
        lambda w: w.params.get("eval_metric") in _FORMULAS,
    ),
}


class Invariant(NamedTuple):
    module: str
    needs: list[str]
    since: tuple[int, ...]
    """The first release that documents it."""

    @property
    def holds_for_any_rows(self) -> bool:
        """Ties between splits can part two models that should be the same, when rows are few."""
        return not {"signal", "coarse"}.intersection(self.needs)


def _listed(module: str, **needs: str) -> dict[str, Invariant]:
    """A number among the needs is a release."""
    listed = {}
    for name, text in needs.items():
        words = text.split()
        since = words.pop() if words and words[-1][0].isdigit() else "1.7"
        listed[name] = Invariant(module, words, tuple(map(int, since.split("."))))
    return listed


_EFFECT = "signal trees scalar steady"
INVARIANTS = {
    **_listed(
        "predicting",
        batches_match_whole="",
        in_place_matches_matrix="trees rows",
        no_rows_give_no_predictions="trees rows",
        training_cache_is_current="",
        threads_share_a_model="trees rows",
        strict_shape_keeps_values="trees scalar",
        contributions_add_up="scalar",
        contributions_are_shapley_values=f"{_EFFECT} simple",
        interactions_add_up="trees scalar",
        leaves_follow_the_trees="trees scalar",
        ranges_match_slices="trees rows",
        base_margin_adds="trees rows",
        missing_marker_matches_nan="trees rows floats",
        cpu_predicts_alike="scalar",
        ranges_limit_explanations="trees scalar kept",
        rough_contributions_add_up="trees scalar",
        more_columns_are_refused="trees rows floats",
    ),
    **_listed(
        "naming",
        constraints_take_names=f"{_EFFECT} floats",
        other_names_are_refused="signal trees frame",
        unseen_codes_go_left=f"{_EFFECT} levels array simple",
        levels_are_recoded="trees frame levels 3.1",
        fewer_levels_are_recoded="trees pandas levels 3.1",
        training_goes_on_with_recoded_levels=f"{_EFFECT} frame levels 3.1",
    ),
    **_listed(
        "saving",
        reloaded_model_matches="",
        older_models_load="signal floats",
        configuration_survives="",
        dumps_describe_the_trees="trees scalar",
        saved_matrix_matches="trees",
        sliced_matrix_matches="trees unranked",
    ),
    **_listed(
        "matrices",
        container_matches_array="trees",
        matrix_returns_its_values="",
        input_is_left_alone="",
        labels_take_any_form="unranked host",
        matrix_kinds_agree="trees hist coarse rows steady",
        external_matrices_agree="trees hist coarse rows steady near 3.0",
        paged_matrix_agrees=f"{_EFFECT} bins coarse rows near",
        reference_gives_its_bins="trees hist rows",
        binned_matrices_explain_alike=f"{_EFFECT} hist rows near 3.0",
        cuts_are_quantiles="signal floats rows unweighted 2.0",
        text_file_matches_array="floats",
        bad_data_is_refused="signal trees floats squared",
        labels_out_of_range_are_refused="signal squared",
    ),
    **_listed(
        "training",
        training_repeats="trees",
        threads_change_nothing=f"{_EFFECT} coarse",
        training_continues="trees steady",
        saved_training_goes_on="trees",
        margins_continue_a_model=f"{_EFFECT} coarse simple",
        weights_match_repeats=f"{_EFFECT} coarse unweighted mean",
        row_order_changes_nothing=f"{_EFFECT} coarse mean",
        methods_fit_alike=f"{_EFFECT} numbers squared unweighted depthwise",
        objectives_follow_their_gradients=f"{_EFFECT} simple",
        predictions_follow_the_link="linked",
        intercept_is_the_best_constant=f"{_EFFECT} centre 3.1",
        targets_train_apart=f"{_EFFECT} coarse simple",
        vector_leaves_learn=f"{_EFFECT} hist numbers squared 2.0",
        vector_leaves_of_twins_match_one=f"{_EFFECT} hist numbers squared 3.2",
        vector_leaves_are_explained=f"{_EFFECT} hist squared 3.4",
        custom_objective_takes_several_targets=f"{_EFFECT} squared unweighted 2.1",
        survival_is_learned=f"{_EFFECT} squared",
        groups_match_queries="trees ranking",
        refresh_keeps_a_model=f"{_EFFECT} numbers simple host",
    ),
    **_listed(
        "evaluating",
        metric_matches_its_formula="signal metric",
        quantile_metric_matches_its_formula=f"{_EFFECT} squared bins 2.0",
        survival_metrics_match_their_formulas=f"{_EFFECT} squared unweighted",
        evaluating_changes_nothing="signal trees kept",
        early_stopping_finds_the_best="trees steady",
        early_stopping_knows_each_metric="signal trees squared 2.0",
        callbacks_run_in_order="",
        schedule_sets_the_rate="trees steady",
        checkpoints_are_the_model="trees kept",
        cross_validation_matches_folds=f"{_EFFECT} unweighted",
    ),
    **_listed(
        "parameters",
        max_depth_is_reached="signal trees scalar",
        max_leaves_is_reached="signal trees scalar bins",
        lossguide_takes_the_best_split=f"{_EFFECT} bins squared depthwise",
        min_child_weight_holds=f"{_EFFECT} simple",
        gamma_holds=f"{_EFFECT} simple",
        leaves_are_regularized=f"{_EFFECT} squared",
        subsample_takes_its_share=f"{_EFFECT} squared unweighted",
        columns_are_sampled=f"{_EFFECT} simple bins",
        feature_weights_steer_sampling=f"{_EFFECT} simple bins",
        seed_changes_samples=f"{_EFFECT} bins",
        monotone_constraints_hold="signal trees scalar numbers simple",
        interaction_constraints_hold="signal trees scalar",
        max_bin_limits_thresholds=f"{_EFFECT} bins floats squared",
        parallel_trees_are_averaged=f"{_EFFECT} coarse simple",
        base_score_is_the_start=f"{_EFFECT} centre single",
        scale_pos_weight_matches_weights=f"{_EFFECT} coarse logistic unweighted",
        category_splits_are_limited=f"{_EFFECT} levels bins",
        quantiles_cover_their_share=f"{_EFFECT} squared bins 2.0",
        dropout_drops_only_in_training=f"{_EFFECT} simple",
        linear_model_is_least_squares="signal linear floats squared unweighted",
    ),
    **_listed(
        "estimators",
        estimator_matches_native="signal trees usual rows",
        estimator_survives_saving="signal trees usual rows",
        estimator_takes_new_parameters="signal trees usual rows",
        estimator_continues=f"{_EFFECT} mean rows",
        estimator_passes_on_its_fields=f"{_EFFECT} simple floats unweighted host",
        estimator_takes_functions=f"{_EFFECT} squared unweighted host",
        ranker_scores_a_frame="signal trees ranking pandas 2.0",
        coefficients_give_the_margins="linear floats squared host",
        estimator_explains_itself="signal trees scalar usual rows",
        estimator_stops_early=f"{_EFFECT} mean rows",
        estimator_can_be_searched=f"{_EFFECT} mean host",
        forest_is_one_round=f"{_EFFECT} mean host",
        labels_may_be_several=f"{_EFFECT} logistic unweighted coarse rows",
    ),
}


def what_is_missing(work: Work) -> str | None:
    """What the case lacks for its invariant to hold."""
    needs = (NEEDS[need] for need in ["some", *INVARIANTS[work.invariant or ""].needs])
    return next((wording for wording, is_met in needs if not is_met(work)), None)
