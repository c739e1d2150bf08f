"""Training that should give the same model does, and training learns."""

import pickle
from typing import Any

import numpy as np
import xgboost as xgb

from boostwatch.invariants.setup import Array, Setup, expect, expect_close, trees_of


def training_repeats(s: Setup) -> None:
    first, second = s.margins(s.train()), s.margins(s.train())
    expect_close(second, first, "two models with one seed", 0)


def threads_change_nothing(s: Setup) -> None:
    one, three = (s.margins(s.train(nthread=count)) for count in (1, 3))
    expect_close(three, one, "models from three threads and from one")


def training_continues(s: Setup) -> None:
    matrix = s.matrix()
    wanted, start = s.margins(s.train(matrix, s.rounds + 2)), s.train(matrix, 2)
    for how, begun in [("a Booster", start), ("bytes", start.save_raw("ubj"))]:
        model = xgb.train(s.params, matrix, s.rounds, xgb_model=begun)
        expect_close(s.margins(model), wanted, f"a model continued from {how} and an unbroken one")
    expect(start.num_boosted_rounds() == 2, "continuing a model changed the original")


def saved_training_goes_on(s: Setup) -> None:
    """With sampling, dropout or pairs, it need not give the model of unbroken training."""
    start = s.train()
    for begun in (start, start.save_raw("json"), pickle.loads(pickle.dumps(start))):
        model = xgb.train(s.params, s.matrix(), 2, xgb_model=begun)
        found = model.num_boosted_rounds()
        expect(found == s.rounds + 2, f"2 rounds more than {s.rounds} make {found}")
        expect(np.isfinite(s.margins(model)).all(), "a continued model's margins are not finite")
        kept = [tree["split_conditions"] for tree in trees_of(model[: s.rounds])]
        expect(kept == [t["split_conditions"] for t in trees_of(start)], "earlier trees changed")


def margins_continue_a_model(s: Setup) -> None:
    start = s.train(rounds=2)
    model = s.train(s.matrix(base_margin=s.margins(start, s.x)))
    found = model.predict(s.plain(s.x, base_margin=s.margins(start, s.x)), output_margin=True)
    wanted = s.margins(s.train(rounds=s.rounds + 2), s.x)
    expect_close(found, wanted, "a model boosted from base_margin and an unbroken one", 1e-3)


def weights_match_repeats(s: Setup) -> None:
    counts = np.arange(len(s.y)) % 3 + 1
    # With few distinct gradients, unlike splits would gain the same, and rounding would choose.
    start = np.random.RandomState(0).rand(len(s.y), s.params.get("num_class", 1))
    x, y, margin = (values.repeat(counts, axis=0) for values in (s.x, s.y, start))
    matrices = s.matrix(weight=counts, base_margin=start), s.matrix(x, label=y, base_margin=margin)
    # Splits that part the training rows alike may not part others so.
    found, wanted = (s.margins(s.train(matrix, base_score=0.5), s.x) for matrix in matrices)
    expect_close(found, wanted, "models from whole weights and from repeated rows", 1e-3)


def row_order_changes_nothing(s: Setup) -> None:
    fields = {name: values[::-1] for name, values in s.fields.items()}
    backwards = s.train(s.matrix(s.x[::-1], label=s.y[::-1], **fields))
    found, wanted = s.margins(backwards, s.x), s.margins(s.train(), s.x)
    expect_close(found, wanted, "models from reversed rows and from the originals", 1e-3)


def methods_fit_alike(s: Setup) -> None:
    """Against exact greedy splits on the CPU, so on the GPU this compares devices too."""
    own = {key: s.params[key] for key in s.params.keys() - {"device", "gpu_id", "tree_method"}}
    exact = xgb.train(own | {"tree_method": "exact"}, s.plain(s.x, label=s.y), s.rounds)
    found, wanted = (np.std(s.margins(model, s.x) - s.y) for model in (s.train(), exact))
    expect(found < 1.05 * wanted, f"the training error is {found:.4g}; with exact, {wanted:.4g}")


def objectives_follow_their_gradients(s: Setup) -> None:
    """The built-in objective against its documented gradient and Hessian."""
    name, weight = s.params["objective"], s.fields.get("weight", 1)

    def objective(margin: Array, _: Any) -> tuple[Array, Array]:
        gradient, hessian = _derivatives(name, margin.astype(float), s.y)
        return gradient * weight, hessian * weight

    matrix = s.matrix(base_margin=np.full_like(s.y, 0.25))
    params = s.params | {"base_score": 0.5, "max_delta_step": 0}
    built_in, custom = (xgb.train(params, matrix, 2, obj=obj) for obj in (None, objective))
    found, wanted = (model.predict(matrix, output_margin=True) for model in (built_in, custom))
    expect_close(found, wanted, f"models from {name} and from its gradient", 1e-3)


def _derivatives(objective: str, margin: Array, y: Array) -> tuple[Array, Array]:
    if objective == "reg:squarederror":
        return margin - y, np.ones_like(margin)
    chance = 1 / (1 + np.exp(-margin))
    return chance - y, chance * (1 - chance)


def predictions_follow_the_link(s: Setup) -> None:
    model, objective = s.train(), s.params["objective"]
    wanted = margins = s.margins(model).astype(float)
    if objective.endswith(":logistic"):
        wanted = 1 / (1 + np.exp(-margins))
    elif objective in ("count:poisson", "reg:gamma", "reg:tweedie"):
        wanted = np.exp(margins)
    elif objective == "binary:hinge":
        wanted = margins > 0
    elif objective == "multi:softmax":
        wanted = margins.argmax(axis=1)
    elif objective == "multi:softprob":
        wanted = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    expect_close(model.predict(s.plain()), wanted, "predictions and transformed margins")


def intercept_is_the_best_constant(s: Setup) -> None:
    weight, objective = s.fields.get("weight"), s.params["objective"]
    found = s.train(rounds=1, eta=0).predict(s.plain(s.fresh[:1])).ravel()
    wanted: Array = [np.average(s.y, weights=weight)]
    if objective == "multi:softprob":
        wanted = np.average(s.y[:, None] == np.arange(len(found)), 0, weight)
    elif objective == "reg:absoluteerror":
        found, wanted = [np.average(s.y < found, weights=weight)], [0.5]
    expect_close(found, wanted, "the default intercept and the best constant", 0.01)


def targets_train_apart(s: Setup) -> None:
    targets = np.c_[s.y, s.y[::-1], s.y.max() - s.y]
    together = s.margins(s.train(s.matrix(label=targets), base_score=0.5), s.x)
    apart = [s.margins(s.train(s.matrix(label=t), base_score=0.5), s.x) for t in targets.T]
    expect_close(together, np.transpose(apart), "a model of three targets and three models", 1e-3)


def vector_leaves_learn(s: Setup) -> None:
    model = s.train(s.matrix(label=np.c_[s.y, -s.y]), multi_strategy="multi_output_tree")
    expect(len(trees_of(model)) == s.rounds, "multi_output_tree made a tree for each target")
    found, alone = s.margins(model), s.margins(s.train())
    errors = np.std(found - np.c_[s.fresh_y, -s.fresh_y]), np.std(alone - s.fresh_y)
    expect(errors[0] < 1.1 * errors[1], "the error is {:.3g}; alone, {:.3g}".format(*errors))
    expect_close(model.inplace_predict(s.contain(s.fresh)), found, "in-place and DMatrix outputs")


def vector_leaves_of_twins_match_one(s: Setup) -> None:
    """Two equal targets double each gain, and change no split and no leaf."""
    regularized = {"eta": 0.6, "reg_lambda": 30, "reg_alpha": 5}
    for own in (regularized, {"grow_policy": "lossguide", "max_leaves": 7}):
        params: dict[str, Any] = {"base_score": 0.5, "max_depth": 4, **own}
        twins = s.train(
            s.matrix(label=np.c_[s.y, s.y]), multi_strategy="multi_output_tree", **params
        )
        found, alone = s.margins(twins, s.x), s.margins(s.train(**params), s.x)
        expect_close(found, np.c_[alone, alone], f"vector and scalar leaves for {params}", 1e-3)


def vector_leaves_are_explained(s: Setup) -> None:
    model = s.train(s.matrix(label=np.c_[s.y, s.y[::-1]]), multi_strategy="multi_output_tree")
    parts = model.predict(s.plain(), pred_contribs=True)
    expect_close(parts.sum(axis=-1), s.margins(model), "summed SHAP values and margins", 1e-3)
    splits = sum(dump.count("yes=") for dump in model.get_dump())
    expect(sum(model.get_score().values()) == splits, "importances do not count the splits")


def custom_objective_takes_several_targets(s: Setup) -> None:
    targets = np.c_[s.y, s.y[::-1]]
    matrix, params = s.matrix(label=targets), s.params | {"base_score": 0.5}
    found, wanted = (
        s.margins(xgb.train(params, matrix, s.rounds, obj=objective), s.x)
        for objective in (lambda margin, _: (margin - targets, np.ones_like(margin)), None)
    )
    expect_close(found, wanted, "models from a custom and from the built-in squared error", 1e-3)


def survival_is_learned(s: Setup) -> None:
    times, is_censored = np.exp(s.y), np.arange(len(s.y)) % 4 == 0
    upper = np.where(is_censored, np.inf, times)
    bounded = s.matrix(label=None, label_lower_bound=times, label_upper_bound=upper)
    signed = s.matrix(label=np.where(is_censored, -times, times))
    models = {"survival:cox": (-1, s.train(signed, objective="survival:cox"))}
    for shape in ("normal", "logistic", "extreme"):
        aft = s.train(bounded, objective="survival:aft", aft_loss_distribution=shape)
        models[f"survival:aft, {shape},"] = 1, aft
    reached = np.corrcoef(s.margins(s.train()), s.fresh_y)[0, 1]
    for name, (sign, model) in models.items():
        found = sign * np.corrcoef(np.log(model.predict(s.plain())), s.fresh_y)[0, 1]
        expect(found > 0.8 * reached, f"{name} correlates {found:.2f}; regression, {reached:.2f}")


def groups_match_queries(s: Setup) -> None:
    sizes = np.unique(s.fields["qid"], return_counts=True)[1]
    weights = np.arange(len(sizes)) % 3 + 1.0
    for more in ({}, {"weight": weights}):
        by_size = s.margins(s.train(s.matrix(qid=None, group=sizes, **more)))
        by_id = s.margins(s.train(s.matrix(**more)))
        expect_close(by_size, by_id, "models from group sizes and from query ids")


def refresh_keeps_a_model(s: Setup) -> None:
    matrix = s.plain(s.x, label=s.y, **s.fields)
    model = s.train(matrix)
    params = {key: s.params[key] for key in s.params.keys() - {"device", "gpu_id", "tree_method"}}
    for updater in ("refresh", "prune"):
        update = params | {"process_type": "update", "updater": updater}
        start = xgb.Booster(model_file=model.save_raw("ubj"))
        found = s.margins(xgb.train(update, matrix, s.rounds, xgb_model=start))
        expect_close(found, s.margins(model), f"a model after {updater} and before", 1e-3)
