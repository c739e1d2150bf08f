"""Each parameter has its documented effect."""

from typing import Any

import numpy as np

from boostwatch.invariants.setup import (
    Array,
    Model,
    Setup,
    expect,
    expect_close,
    leaf_of,
    paths_in,
    trees_of,
)


def _splits(tree: dict[str, Any], field: str) -> Array:
    nodes = sorted({node for path in paths_in(tree) for node in path[:-1]})
    return np.array(tree[field])[nodes]


def _leaves(tree: dict[str, Any], field: str) -> Array:
    return np.array(tree[field])[[path[-1] for path in paths_in(tree)]]


def max_depth_is_reached(s: Setup) -> None:
    for depth in (1, 4):
        trees = trees_of(s.train(max_depth=depth, max_leaves=0))
        found = max(len(path) - 1 for tree in trees for path in paths_in(tree))
        expect(found == depth, f"max_depth={depth} gave the depth {found}")


def max_leaves_is_reached(s: Setup) -> None:
    for count in (2, 11):
        found = max(len(paths_in(tree)) for tree in trees_of(s.train(max_leaves=count)))
        expect(found == count, f"max_leaves={count} gave {found} leaves")


def lossguide_takes_the_best_split(s: Setup) -> None:
    guided, level = (
        _splits(trees_of(s.train(rounds=1, **params))[0], "loss_changes")
        for params in ({"grow_policy": "lossguide", "max_leaves": 3}, {"max_depth": 2})
    )
    expect_close(guided, [level[0], level[1:].max()], "lossguide's gains and the best two", 1e-3)


def min_child_weight_holds(s: Setup) -> None:
    trees = trees_of(s.train(min_child_weight=20))
    found = min(_leaves(tree, "sum_hessian").min() for tree in trees)
    expect(19.99 < found < 60, f"with min_child_weight=20, the lightest leaf weighs {found:.4g}")


def gamma_holds(s: Setup) -> None:
    gains = _splits(trees_of(s.train(rounds=1))[0], "loss_changes")
    gamma = float(np.median(gains))
    tree = trees_of(s.train(rounds=1, gamma=gamma))[0]
    # The exact method prunes from below, so a weak split can stay above a strong one.
    right = tree["right_children"]
    last = [p[-2] for p in paths_in(tree) if right[right[p[-2]]] == -1 and p[-1] != right[p[-2]]]
    found = min(tree["loss_changes"][node] for node in last)
    expect(found > 0.999 * gamma, f"gamma={gamma:.4g} kept a split that gains {found:.4g}")


def leaves_are_regularized(s: Setup) -> None:
    """A leaf is -eta * (G - alpha) / (H + lambda), within max_delta_step."""
    for eta, l2, l1, cap in [(1, 0, 0, 0), (0.3, 50, 0, 0), (0.5, 1, 20, 0), (0.7, 1, 0, 0.2)]:
        params = {"eta": eta, "reg_lambda": l2, "reg_alpha": l1, "max_delta_step": cap}
        model = s.train(rounds=1, max_depth=3, base_score=0.5, **params)
        (tree,) = trees_of(model)
        leaf = [leaf_of(tree, row) for row in s.x]
        weight = s.fields.get("weight", np.ones_like(s.y))
        pull, mass = (np.bincount(leaf, w)[leaf] for w in (weight * (s.y - 0.5), weight))
        step = np.sign(pull) * np.maximum(np.abs(pull) - l1, 0) / (mass + l2)
        wanted = 0.5 + eta * (step.clip(-cap, cap) if cap else step)
        expect_close(s.margins(model, s.x), wanted, f"leaves for {params} and their formula", 1e-3)


def subsample_takes_its_share(s: Setup) -> None:
    trees = trees_of(s.train(subsample=0.4))
    shares = [tree["sum_hessian"][0] / len(s.y) for tree in trees]
    expect(abs(np.mean(shares) - 0.4) < 0.04, f"subsample=0.4 took {np.mean(shares):.0%} of rows")
    expect(len(set(shares)) > 1, "subsample took as many rows for every tree")


def columns_are_sampled(s: Setup) -> None:
    share = 2.2 / s.x.shape[1]
    by_tree = [set(_splits(t, "split_indices")) for t in trees_of(s.train(colsample_bytree=share))]
    expect(max(map(len, by_tree)) == 2, f"two columns for each tree gave {by_tree}")
    expect(len(set().union(*by_tree)) > 2, "colsample_bytree chose the same for every tree")
    for tree in trees_of(s.train(colsample_bylevel=share)):
        paths = paths_in(tree)
        for depth in range(max(map(len, paths))):
            used = {tree["split_indices"][path[depth]] for path in paths if len(path) > depth + 1}
            expect(len(used) <= 2, f"two columns for each level gave {sorted(used)}")
    trees = trees_of(s.train(rounds=20, max_depth=1, eta=0, colsample_bynode=share))
    expect(len({t["split_indices"][0] for t in trees}) > 2, "colsample_bynode had no effect")


def feature_weights_steer_sampling(s: Setup) -> None:
    matrix, weights = s.matrix(), np.r_[1.0, 1.0, np.zeros(s.x.shape[1] - 2)]
    matrix.set_info(feature_weights=weights)
    for scope in ("bytree", "bylevel", "bynode"):
        model = s.train(matrix, **{f"colsample_{scope}": 1.2 / len(weights)})
        used = {int(column) for t in trees_of(model) for column in _splits(t, "split_indices")}
        expect(used <= {0, 1}, f"colsample_{scope} took columns of no weight: {sorted(used)}")


def seed_changes_samples(s: Setup) -> None:
    for key in ("subsample", "colsample_bytree", "colsample_bynode"):
        first, second = (s.margins(s.train(seed=seed, **{key: 0.5})) for seed in (1, 2))
        expect((first != second).any(), f"two seeds gave one model with {key}")


def monotone_constraints_hold(s: Setup) -> None:
    signs = [(1, -1, 0)[column % 3] for column in range(s.x.shape[1])]
    model, rows = s.train(monotone_constraints=tuple(signs), max_depth=16), s.fresh[:40]
    expect(np.ptp(s.margins(model)) > 0, "the constrained model is constant")
    for column in np.flatnonzero(signs):
        steps = np.unique(s.x[:50, column][~np.isnan(s.x[:50, column])])
        swept = rows.repeat(len(steps), axis=0)
        swept[:, column] = np.tile(steps, len(rows))
        slopes = np.diff(s.margins(model, swept).reshape(len(rows), -1)) * signs[column]
        expect(slopes.min() > -1e-5, f"column {column} goes against its constraint")


def interaction_constraints_hold(s: Setup) -> None:
    groups = [list(range(start, s.x.shape[1], 3)) for start in range(3)]
    for tree in trees_of(s.train(interaction_constraints=str(groups))):
        for path in paths_in(tree):
            used = {tree["split_indices"][node] for node in path[:-1]}
            expect(len({c % 3 for c in used}) <= 1, f"the columns {sorted(used)} share a path")


def max_bin_limits_thresholds(s: Setup) -> None:
    for count in (2, 5, 300):
        s.params["max_bin"] = count
        trees = trees_of(s.train(rounds=1, max_depth=8))
        columns, cuts = (_splits(trees[0], f) for f in ("split_indices", "split_conditions"))
        found = max(len(set(cuts[columns == column])) for column in set(columns))
        # One more may part the missing values from all others.
        expect(min(count - 1, 6) <= found <= count + 1, f"max_bin={count} gave {found} thresholds")


def parallel_trees_are_averaged(s: Setup) -> None:
    forest = s.train(num_parallel_tree=3)
    found, alone = len(trees_of(forest)), s.train()
    expect(found == 3 * len(trees_of(alone)), f"num_parallel_tree=3 gave {found} trees")
    wanted = s.margins(alone, s.x)
    expect_close(s.margins(forest, s.x), wanted, "three equal trees a round and one", 1e-3)


def base_score_is_the_start(s: Setup) -> None:
    found = s.train(rounds=1, eta=0, base_score=0.3).predict(s.plain())
    expect_close(found, np.full_like(found, 0.3), "predictions at eta=0 and base_score")


def scale_pos_weight_matches_weights(s: Setup) -> None:
    scaled = s.train(scale_pos_weight=3, base_score=0.5)
    weighted = s.train(s.matrix(weight=1 + 2 * s.y), base_score=0.5)
    found, wanted = s.margins(scaled, s.x), s.margins(weighted, s.x)
    expect_close(found, wanted, "models from scale_pos_weight and from such weights", 1e-3)


def category_splits_are_limited(s: Setup) -> None:
    def widest(model: Model) -> int:
        return max(int(size) for tree in trees_of(model) for size in tree["categories_sizes"])

    found = widest(s.train(max_cat_to_onehot=1000))
    expect(found == 1, f"a one-hot split has {found} levels")
    expect(widest(s.train(max_cat_to_onehot=1)) > 1, "max_cat_to_onehot=1 gave one-hot splits")
    limited, free = (s.train(max_cat_to_onehot=1, max_cat_threshold=n) for n in (2, 64))
    gains = [trees_of(model)[0]["loss_changes"][0] for model in (limited, free)]
    expect(gains[0] < gains[1], f"max_cat_threshold of 2 and of 64 gain {gains}")


def quantiles_cover_their_share(s: Setup) -> None:
    alphas = np.array([0.1, 0.5, 0.8])
    model = s.train(rounds=30, max_depth=3, objective="reg:quantileerror", quantile_alpha=alphas)
    found = np.average(s.y[:, None] <= s.margins(model, s.x), 0, s.fields.get("weight"))
    expect_close(found, alphas, "the shares below the predicted quantiles and quantile_alpha", 0.05)


def dropout_drops_only_in_training(s: Setup) -> None:
    plain = s.margins(s.train())
    for idle in ({"rate_drop": 0}, {"rate_drop": 0.5, "skip_drop": 1}):
        expect_close(s.margins(s.train(booster="dart", **idle)), plain, f"{idle} and no dropout")
    for busy in ({"rate_drop": 0.5}, {"one_drop": 1}):
        model = s.train(booster="dart", **busy)
        expect(not np.allclose(s.margins(model), plain), f"{busy} dropped nothing")
        expect_close(s.margins(model), s.margins(model), "two predictions of a dropout model", 0)


def linear_model_is_least_squares(s: Setup) -> None:
    design = np.c_[np.nan_to_num(s.x), np.ones(len(s.y))]
    best = design @ np.linalg.lstsq(design, s.y, rcond=None)[0]
    found = s.margins(s.train(rounds=400, eta=0.5), s.x)
    expect_close(found, best, "the converged linear model and least squares", 0.01)
    expect(np.ptp(s.margins(s.train(reg_alpha=1e6))) == 0, "a huge alpha left a coefficient")
