"""A model or a matrix is the same after any round trip."""

import copy
import json
import pickle
import tempfile

import numpy as np
import xgboost as xgb

from boostwatch.invariants.setup import Setup, expect, expect_close, paths_in, trees_of


def reloaded_model_matches(s: Setup) -> None:
    model = s.train()
    model.set_attr(note="é")
    copies = {"pickle": pickle.loads(pickle.dumps(model)), "deepcopy": copy.deepcopy(model)}
    with tempfile.TemporaryDirectory() as folder:
        for form in ("json", "ubj"):
            model.save_model(f"{folder}/model.{form}")
            copies[f"a {form} file"] = xgb.Booster(model_file=f"{folder}/model.{form}")
            copies[f"{form} bytes"] = xgb.Booster(model_file=model.save_raw(form))
    for how, other in copies.items():
        found, wanted = other.predict(s.plain()), model.predict(s.plain())
        expect_close(found, wanted, f"predictions after {how} and before")
        for fact in ("feature_names", "feature_types"):
            expect(getattr(other, fact) == getattr(model, fact), f"{how} changed the {fact}")
        expect(other.attr("note") == "é", f"{how} lost an attribute")
        expect(other.num_boosted_rounds() == s.rounds, f"{how} changed the number of rounds")


def older_models_load(s: Setup) -> None:
    """A stump for each output, as 1.7 saves it."""
    stump = {"left_children": [1, -1, -1], "right_children": [2, -1, -1], "default_left": [1, 0, 0]}
    stump |= {"parents": [2**31 - 1, 0, 0], "split_indices": [0] * 3, "split_type": [0] * 3}
    stump |= {f"categories{end}": [] for end in ("", "_nodes", "_segments", "_sizes")}
    numbers = {name: [1.0] * 3 for name in ("base_weights", "loss_changes", "sum_hessian")}
    width = {"num_feature": str(s.x.shape[1])}
    sizes = {"tree_param": width | {"num_nodes": "3", "num_deleted": "0", "size_leaf_vector": "0"}}
    for name, start, outputs, settings in [
        ("binary:logistic", np.log(0.3 / 0.7), 1, {"reg_loss_param": {"scale_pos_weight": "1"}}),
        ("count:poisson", np.log(0.3), 1, {"poisson_regression_param": {"max_delta_step": "0.7"}}),
        ("multi:softprob", 0.3, 3, {"softmax_multiclass_param": {"num_class": "3"}}),
    ]:
        trees = [
            stump | numbers | sizes | {"id": n, "split_conditions": [0.5, n + 1.0, -n - 1.0]}
            for n in range(outputs)
        ]
        counts = {"num_parallel_tree": "1", "num_trees": str(outputs), "size_leaf_vector": "0"}
        forest = {"gbtree_model_param": counts, "tree_info": [*range(outputs)], "trees": trees}
        shape = width | {"num_class": str(outputs * (outputs > 1)), "num_target": "1"}
        learner = {
            "attributes": {},
            "gradient_booster": {"model": forest, "name": "gbtree"},
            "learner_model_param": shape | {"base_score": "3E-1", "boost_from_average": "1"},
            "objective": {"name": name} | settings,
        }
        saved = bytearray(json.dumps({"learner": learner, "version": [1, 7, 6]}), "ascii")
        found = s.margins(xgb.Booster({"nthread": 1}, model_file=saved), validate_features=False)
        wanted = start + np.outer(np.where(s.fresh[:, 0] >= 0.5, -1, 1), np.arange(outputs) + 1)
        expect_close(found.reshape(wanted.shape), wanted, f"{name}'s margins and those of 1.7")


def configuration_survives(s: Setup) -> None:
    model = s.train()
    other = xgb.Booster(model_file=model.save_raw("ubj"))
    other.load_config(model.save_config())
    for how, each in [("load_config", other), ("pickle", pickle.loads(pickle.dumps(model)))]:
        found, wanted = (json.loads(m.save_config())["learner"] for m in (each, model))
        for part in ("gradient_booster", "objective", "learner_train_param"):
            expect(found[part] == wanted[part], f"{how} changed the configuration of {part}")


def dumps_describe_the_trees(s: Setup) -> None:
    model = s.train()
    trees = trees_of(model)
    leaves = [len(paths_in(tree)) for tree in trees]
    for form, word in [("text", "leaf="), ("json", '"leaf"'), ("dot", "leaf=")]:
        dumps = model.get_dump(with_stats=True, dump_format=form)
        expect([d.count(word) for d in dumps] == leaves, f"the {form} dump has other leaves")
    for dump in model.get_dump(with_stats=True, dump_format="json"):
        json.loads(dump)
    splits = sum(leaves) - len(leaves)
    expect(sum(model.get_score().values()) == splits, "importances do not count the splits")
    for kind in ("gain", "cover"):
        means, counts = model.get_score(importance_type=kind), model.get_score()
        totals = model.get_score(importance_type=f"total_{kind}")
        found = [means[name] * counts[name] for name in totals]
        expect_close(found, list(totals.values()), f"{kind} times weight and total_{kind}")
    nodes = len(model.trees_to_dataframe())
    expect(nodes == splits + sum(leaves), f"trees_to_dataframe has {nodes} nodes")


def saved_matrix_matches(s: Setup) -> None:
    matrix = s.plain(s.x, label=s.y, **s.fields)
    with tempfile.TemporaryDirectory() as folder:
        matrix.save_binary(f"{folder}/matrix")
        loaded = xgb.DMatrix(f"{folder}/matrix")
    found, wanted = s.margins(s.train(loaded)), s.margins(s.train(matrix))
    expect_close(found, wanted, "models from a saved matrix and from the original")


def sliced_matrix_matches(s: Setup) -> None:
    picks = np.arange(len(s.y))[::-2]
    fields = {name: values[picks] for name, values in s.fields.items()}
    sliced = s.plain(s.x, label=s.y, **s.fields).slice(picks)
    direct = s.plain(s.x[picks], label=s.y[picks], **fields)
    found, wanted = s.margins(s.train(sliced)), s.margins(s.train(direct))
    expect_close(found, wanted, "models from a slice of a matrix and from those rows")
