"""Growing a fitted tree again on samples of its rows, for `stability`."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..control import Control
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.batches import FoldTrees
from ..fit.folds import draw_folds
from ..fit.inputs import TrainingRows
from ..fit.threads import run_tasks, user_code_lock
from ..model import pruning
from ..model.description import Description
from ..model.growing import grow_and_score
from ..model.single_tree import Fit

_SHARE_SAMPLED = 0.63  # about as many distinct rows as a bootstrap sample has
_DEFAULT_FOLDS = 10


class _Plan(NamedTuple):
    """How every sample's tree is grown."""

    description: Description
    training: TrainingRows
    control: Control
    prune: Literal["1se", "min"] | None


def regrow_on_samples(
    fit: Fit,
    training: TrainingRows,
    prune: Literal["1se", "min"] | None,
    seeds: np.ndarray,
    n_jobs: int | None,
    progress: bool | None,
) -> list[Tree]:
    """Grow a tree for each seed, on a sample of the fit's rows or groups, without replacement."""
    description = fit.description
    had_groups = "groups" in description.arguments or "groups" in description.forgotten
    if had_groups and training.groups is None:
        raise ValueError("stability needs the fit's groups to sample from: pass groups= and data=")

    control = replace(fit.control, maxcompete=0)
    if prune is None:
        # The last cp of the table is the fit's own, unless the tree has since been pruned.
        control = replace(control, cp=max(control.cp, fit.table["CP"][-1]))
        if not np.isnan(training.x).any():
            control = replace(control, maxsurrogate=0)  # No row would ever consult one.
    plan = _Plan(description, training, control, prune)
    tasks = [(plan, seed) for seed in seeds.tolist()]
    return run_tasks(_grow_on_sample, tasks, training.x.size, n_jobs, progress)


def _grow_on_sample(plan: _Plan, seed: int, halt: np.ndarray) -> Tree:
    """Draw one sample, and grow and prune its tree."""
    generator = np.random.default_rng(seed)
    whole = plan.training
    description = plan.description
    rows = _draw_rows(whole, generator)
    with user_code_lock(whole.bound.method):
        bound = whole.bound.on_rows(rows)
        sample = TrainingRows(whole.x.take(rows, axis=1), bound, whole.costs, whole.data_index)
        folds = None
        if plan.prune is not None and bound.method.error is not None:
            folds = _draw_inner_folds(whole, rows, generator)
        trees = FoldTrees(
            sample,
            description.encoder,
            plan.control,
            folds,
            Workers(0, halt),
            with_full=True,
            alpha=description.alpha,
        )
        grown = grow_and_score(trees, plan.control.cp, progress=False)
    fit = Fit(description, grown.tree, grown.table, sample)
    if plan.prune is not None:
        fit = pruning.prune(fit, plan.prune)
    return Tree(*map(np.copy, fit.tree))  # Otherwise it keeps room for the splits cut away.


def _draw_rows(training: TrainingRows, generator: np.random.Generator) -> np.ndarray:
    """Return, in ascending order, the rows of a sample that has some weight."""
    weights = training.bound.weights
    groups = np.arange(len(weights)) if training.groups is None else training.groups
    n_groups = groups.max() + 1
    while True:
        is_drawn = generator.permutation(n_groups) < round(_SHARE_SAMPLED * n_groups)
        rows = np.flatnonzero(is_drawn[groups])
        if weights[rows].any():
            return rows


def _draw_inner_folds(
    training: TrainingRows, rows: np.ndarray, generator: np.random.Generator
) -> np.ndarray | None:
    """Return the folds of a sample's rows: those that they had in the fit, or else new ones."""
    groups = None
    if training.groups is not None:
        _, groups = np.unique(training.groups[rows], return_inverse=True)
    folds = _DEFAULT_FOLDS if training.folds is None else training.folds
    return draw_folds("xval", folds, rows, None, training.bound.weights[rows], groups, generator)


def tabulate_cuts(description: Description, trees: list[Tree]) -> pd.DataFrame:
    """Make a row for each primary split of each tree. `Stability` describes the columns."""
    variables = description.encoder.variables
    splits = np.concatenate([tree.splits[_primaries(tree)] for tree in trees])
    kinds = np.array([variable.kind for variable in variables])[splits["var"]]
    cuts = splits["cut"].copy()
    cuts[kinds == "ordered"] += 1  # Ranks start from 1.
    cuts[kinds == "factor"] = np.nan
    left_levels = [
        _levels_sent_left(description, tree, split) for tree in trees for split in _primaries(tree)
    ]
    columns = {
        "tree": np.repeat(np.arange(len(trees)), [len(tree.nodes) // 2 for tree in trees]),
        "predictor": np.array(description.encoder.names, object)[splits["var"]],
        "depth": np.concatenate([tree.depths()[tree.is_split] for tree in trees]),
        "cut": cuts,
        "left": pd.Series(left_levels, dtype=object),
    }
    return pd.DataFrame(columns)


def _primaries(tree: Tree) -> np.ndarray:
    return tree.nodes["first_split"][tree.is_split]


def _levels_sent_left(description: Description, tree: Tree, split: int) -> tuple[object, ...]:
    """Return those of an unordered factor, or nothing for any other predictor."""
    if not tree.splits["level_count"][split]:
        return ()
    levels = description.encoder.variables[tree.splits["var"][split]].levels
    codes, _ = tree.sides(split)
    return tuple(levels[code] for code in codes.tolist())


def tabulate_predictors(fit: Fit, cuts: pd.DataFrame, n_trees: int) -> pd.DataFrame:
    """Make a row for each predictor, the most used first. `Stability` describes the columns."""
    names = pd.Index(fit.description.encoder.names, name="predictor")
    users = cuts.drop_duplicates(["tree", "predictor"])["predictor"]
    openers = cuts["predictor"][cuts["depth"] == 0]
    columns = {
        "used": users.value_counts().reindex(names, fill_value=0) / n_trees,
        "root": openers.value_counts().reindex(names, fill_value=0) / n_trees,
        "in_fit": np.isin(np.arange(len(names)), fit.tree.splits["var"][_primaries(fit.tree)]),
    }
    return pd.DataFrame(columns, names).sort_values(["used", "root"], ascending=False)
