"""What a saved bag holds besides its description and its trees."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.blocks import Trees, join
from ..engine.tree import Tree
from ..ensemble.bag import Ensemble
from ..ensemble.importance import Scores
from ..model.description import Description
from .curves import read_baseline, write_baseline
from .state import write_state
from .values import decode, encode, expect, read_counts, read_numbers, require


def write_bag(bag: Ensemble) -> dict[str, Any]:
    """Permutation importance needs the training rows, and so is worked out now if it never was."""
    scores = bag.permutation
    return write_state(
        bag.description,
        bag.trees,
        kind="bag",
        mtry=bag.mtry,
        shrinkage=bag.shrinkage,
        oob_error=encode(bag.oob_error),
        baseline=write_baseline(bag.baseline),
        permutation=[each.tolist() for each in scores] if isinstance(scores, Scores) else None,
    )


def read_bag(state: Any, description: Description, trees: Sequence[Tree]) -> Ensemble:
    """The rest of a bag's state, after `read_state`. An `mtry` of None is every predictor."""
    predictors = len(description.encoder.variables)
    mtry = predictors if state["mtry"] is None else int(expect(state["mtry"], int))
    require(1 <= mtry <= predictors, "mtry is out of range")
    shrinkage = float(expect(state["shrinkage"], int | float))
    require(0 <= shrinkage < math.inf, "the shrinkage is out of range")
    block = join(trees)
    nodes = block.joined.nodes
    require(nodes["n"].all() and (nodes["weight"] > 0).all(), "a node is empty")
    return Ensemble(
        description,
        Trees([block]),
        mtry,
        shrinkage,
        oob_error=expect(decode(state["oob_error"]), float | None),
        baseline=read_baseline(state["baseline"]),
        out_of_bag=None,
        saved_permutation=_read_scores(state["permutation"], len(trees), predictors),
    )


def _read_scores(state: Any, trees: int, predictors: int) -> Scores | None:
    if state is None:
        return None
    owners, variables, amounts = expect(state, list)
    amounts = read_numbers(amounts)
    require(np.isfinite(amounts).all(), "an importance is not finite")
    owners = read_counts(owners, trees - 1, len(amounts))
    return Scores(owners, read_counts(variables, predictors - 1, len(amounts)), amounts)
