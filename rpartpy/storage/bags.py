"""Saving what a bag holds besides its description."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ensemble.bag import Ensemble
from ..ensemble.blocks import Block, Trees
from ..ensemble.importance import Scores
from ..ensemble.survival_curves import MOST_INTERVALS, Baseline, LeafTallies, PooledCurves
from ..model.description import Description
from .arrays import pack, read_counts, read_finite_numbers, read_numbers, write_numbers
from .checks import expect, require
from .curves import read_step_times, read_time
from .descriptions import write_state
from .disclosure import without_secrets
from .fits import read_checksums
from .trees import read_block, write_block
from .values import decode, encode


def write_bag(bag: Ensemble) -> dict[str, Any]:
    """Write a bag's state.

    Permutation importance and curves need the training rows, so they are worked out now at latest.
    """
    scores = bag.permutation
    curves = bag.curves
    return write_state(
        without_secrets(bag.description, [block.joined for block in bag.blocks]),
        kind="bag",
        trees=[write_block(block) for block in bag.trees.blocks],
        corrections=[write_block(block) for block in bag.correction_trees.blocks],
        checksums=bag.checksums,
        mtry=bag.mtry,
        shrinkage=bag.shrinkage,
        oob_error=encode(bag.oob_error),
        baseline=_write_baseline(curves) if isinstance(curves, Baseline) else None,
        pooled_curves=_write_pooled_curves(curves) if isinstance(curves, PooledCurves) else None,
        permutation=[pack(column) for column in scores] if isinstance(scores, Scores) else None,
    )


def read_bag(state: Any, description: Description, blocks: Sequence[Block]) -> Ensemble:
    """Read the rest of a bag's state, after `read_state` has read its description and its trees."""
    n_vars = len(description.encoder.variables)
    mtry = n_vars if state["mtry"] is None else int(expect(state["mtry"], int))
    require(1 <= mtry <= n_vars, "mtry is out of range")
    shrinkage = float(expect(state["shrinkage"], int | float))
    require(0 <= shrinkage < math.inf, "the shrinkage is out of range")
    for block in blocks:
        nodes = block.joined.nodes
        require(nodes["n"].all() and (nodes["weight"] > 0).all(), "a node is empty")

    curves: PooledCurves | Baseline | None = None
    if state["pooled_curves"] is not None:
        curves = _read_pooled_curves(state["pooled_curves"], blocks)
    elif state["baseline"] is not None:
        curves = _read_baseline(state["baseline"])
    trees = Trees(blocks)
    return Ensemble(
        description,
        trees,
        _read_corrections(state["corrections"], description, trees),
        mtry,
        shrinkage,
        known_oob_error=expect(decode(state["oob_error"]), float | None),
        saved_permutation=_read_scores(state["permutation"], len(trees), n_vars),
        saved_curves=curves,
        saved_checksums=read_checksums(state["checksums"]),
    )


def _read_corrections(state: Any, description: Description, trees: Trees) -> Trees:
    variables = description.encoder.variables
    usesurrogate = description.control.usesurrogate
    blocks = [read_block(block, variables, None, usesurrogate) for block in expect(state, list)]
    corrections = Trees(blocks)
    if blocks:
        widths = {block.joined.labels.shape[1] for block in blocks + trees.blocks}
        fits = description.ylevels is None and len(corrections) == len(trees) and len(widths) == 1
        require(fits, "the corrections do not fit the trees")
    return corrections


def _read_scores(state: Any, n_trees: int, n_vars: int) -> Scores | None:
    if state is None:
        return None
    trees, variables, amounts = expect(state, list)
    amounts = read_numbers(amounts)
    require(np.isfinite(amounts).all(), "an importance is not finite")
    trees = read_counts(trees, n_trees - 1, len(amounts))
    return Scores(trees, read_counts(variables, n_vars - 1, len(amounts)), amounts)


def _write_pooled_curves(curves: PooledCurves) -> dict[str, Any]:
    # The gaps between cells are small numbers, which pack tighter than the cells' places.
    tallies = [
        {"gaps": pack(np.diff(each.cells, prepend=-1)), "weights": pack(each.weights)}
        for each in curves.tallies
    ]
    return {
        "time": write_numbers(curves.time),
        "progress": write_numbers(curves.progress),
        "lost_at_risk": write_numbers(curves.lost_at_risk),
        "tallies": tallies,
        "origin": curves.origin,
        "end": curves.end,
    }


def _read_pooled_curves(state: Any, blocks: Sequence[Block]) -> PooledCurves:
    time, origin, end = _read_follow_up(state)
    lost_at_risk = read_finite_numbers(state["lost_at_risk"])
    n_intervals = len(lost_at_risk)
    progress = read_finite_numbers(state["progress"], len(time))
    is_ascending = (np.diff(progress, prepend=0, append=n_intervals) >= 0).all()
    require(
        is_ascending and 1 <= n_intervals <= MOST_INTERVALS and (abs(lost_at_risk) <= 1).all(),
        "a curve's intervals are out of range or order",
    )
    require(len(expect(state["tallies"], list)) == len(blocks), "the curves do not fit the trees")
    tallies = []
    for block, saved in zip(blocks, state["tallies"]):
        n_cells = len(block.joined.nodes) * 2 * n_intervals
        gaps = read_counts(saved["gaps"], n_cells)
        require(gaps.all() and gaps.sum() <= n_cells, "the curves do not fit the trees")
        tallies.append(
            LeafTallies(gaps.cumsum() - 1, read_finite_numbers(saved["weights"], len(gaps)))
        )
    return PooledCurves(time, progress, lost_at_risk, tallies, origin, end)


def _write_baseline(baseline: Baseline) -> dict[str, Any]:
    return {
        "time": write_numbers(baseline.time),
        "hazard": write_numbers(baseline.hazard),
        "origin": baseline.origin,
        "end": baseline.end,
    }


def _read_baseline(state: Any) -> Baseline:
    time, origin, end = _read_follow_up(state)
    hazard = read_numbers(state["hazard"], len(time))
    require((hazard >= np.append(0, hazard)[:-1]).all(), "a cumulative hazard falls")
    return Baseline(time, hazard, origin, end)


def _read_follow_up(state: Any) -> tuple[np.ndarray, float, float]:
    """Read the times of a curve's steps, its origin and its end."""
    time = read_step_times(state["time"])
    origin = read_time(state["origin"])
    end = read_time(state["end"])
    is_within = origin <= time.min(initial=end) and time.max(initial=end) <= end
    require(is_within, "a curve's end is out of range")
    return time, origin, end
