"""Growing trees on bootstrap samples, which all filter one sort of the data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..control import Control
from ..engine.columns import Columns
from ..engine.grower import Batch, grow
from ..engine.routing import route
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.folds import build_problem
from ..fit.inputs import TrainingRows
from ..fit.threads import user_code_lock
from ..methods.binding import BoundMethod
from ..model.description import Description
from ..model.prediction import spread_over_data
from .bag import labels_from_means, values_to_average


def draw_sample(seed: int, weights: np.ndarray) -> np.ndarray:
    """How often a sample holds each row."""
    generator, count = np.random.default_rng(seed), len(weights)
    while True:
        copies = np.bincount(generator.integers(count, size=count), minlength=count)
        if weights[copies > 0].any():
            return copies.astype(np.uint8)  # The chance of 256 copies is far below 1e-500.


def grow_some(
    columns: Columns,
    bound: BoundMethod,
    costs: np.ndarray,
    control: Control,
    names: Sequence[str],
    seeds: np.ndarray,
    halt: np.ndarray,
) -> list[tuple[Tree, np.ndarray, np.ndarray]]:
    """Each tree, the rows that it did not draw, and where those end."""
    copies = np.array([draw_sample(seed, bound.weights) for seed in seeds.tolist()])
    with user_code_lock(bound.method):
        parms = [bound.parms_for(own) for own in copies]
        batch = Batch(copies, np.full(len(copies), np.nan), np.ones(len(copies), bool), parms)
        problem = build_problem(columns, bound, costs, control, names)
        together = grow(problem, batch, Workers(0, halt), lambda rows: None)
    grown = []
    for root, own in enumerate(copies):
        tree, rows = together.tree.subtree(together.is_split, root=root), np.flatnonzero(own == 0)
        tree = Tree(*map(np.copy, tree))  # Otherwise each keeps room for the whole batch.
        ends = route(tree, columns.x.take(rows, axis=1))
        grown.append((tree, rows.astype(np.uint32), ends.astype(np.uint32)))
    return grown


def out_of_bag(
    description: Description,
    training: TrainingRows,
    grown: Sequence[tuple[Tree, np.ndarray, np.ndarray]],
) -> tuple[float | None, pd.Series]:
    bound, first = training.bound, grown[0][0].labels
    totals = np.zeros((len(bound.weights), values_to_average(description, first).shape[1]))
    counts = np.zeros(len(totals))
    for tree, rows, ends in grown:
        totals[rows] += values_to_average(description, tree.labels).take(ends, axis=0)
        counts[rows] += 1
    rows = np.flatnonzero(counts)
    labels = labels_from_means(description, totals[rows] / counts[rows, None], first.shape[1])
    type = "vector" if description.ylevels is None else "class"
    prediction = spread_over_data(
        description, labels[:, 0], type, bound.positions[rows], training.data_index
    )
    scored = np.flatnonzero(bound.weights[rows])
    if bound.method.error is None or not len(scored):
        return None, prediction
    losses = bound.losses(rows[scored], scored, labels, bound.parms)
    return float(np.average(losses, weights=bound.weights[rows[scored]])), prediction
