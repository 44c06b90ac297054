"""What a saved bag holds besides its description."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ensemble.bag import Ensemble
from ..ensemble.blocks import Block, Trees, join
from ..ensemble.importance import Scores
from ..model.description import Description
from .arrays import pack, read_counts, read_numbers
from .checks import expect, require
from .curves import read_baseline, write_baseline
from .descriptions import write_state
from .disclosure import without_secrets
from .trees import write_block
from .values import decode, encode


def write_bag(bag: Ensemble) -> dict[str, Any]:
    """Permutation importance needs the training rows, and so is worked out now if it never was."""
    scores, blocks = bag.permutation, bag.trees.blocks
    return write_state(
        without_secrets(bag.description, [block.joined for block in blocks]),
        kind="bag",
        trees=list(map(write_block, blocks)),
        mtry=bag.mtry,
        shrinkage=bag.shrinkage,
        oob_error=encode(bag.oob_error),
        baseline=write_baseline(bag.baseline),
        permutation=list(map(pack, scores)) if isinstance(scores, Scores) else None,
    )


def read_bag(state: Any, description: Description, blocks: Sequence[Block]) -> Ensemble:
    """The rest of a bag's state, after `read_state`. An `mtry` of None is every predictor."""
    predictors = len(description.encoder.variables)
    mtry = predictors if state["mtry"] is None else int(expect(state["mtry"], int))
    require(1 <= mtry <= predictors, "mtry is out of range")
    shrinkage = float(expect(state["shrinkage"], int | float))
    require(0 <= shrinkage < math.inf, "the shrinkage is out of range")
    if all(len(block.roots) == 1 for block in blocks):  # as in the older formats
        blocks = [join([block.joined for block in blocks])]
    for (nodes, *_), _ in blocks:
        require(nodes["n"].all() and (nodes["weight"] > 0).all(), "a node is empty")
    trees = Trees(blocks)
    return Ensemble(
        description,
        trees,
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
