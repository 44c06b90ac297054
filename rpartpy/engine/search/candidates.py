"""Each open node's best split on each predictor, and the choice among them."""

from typing import NamedTuple

import numpy as np

from ..frontier import Level
from ..simd.compilation import kernel
from ..tree import SPLIT, TOLERANCE, Tables

_NO_POOL, _NO_CURSORS = np.empty(0, np.int32), np.empty(0, np.int64)


class Candidates(NamedTuple):
    """A split for each open node and predictor; its `improve` is 0 where there is none.

    Each factor has its own part of the pool of levels, so threads need not take turns.
    """

    splits: np.ndarray
    pool: np.ndarray
    cursors: np.ndarray  # the next free place in each predictor's part


def make_candidates(level: Level) -> Candidates:
    variables, open_nodes = level.columns.variables, len(level.open_nodes)
    splits = np.zeros((open_nodes, len(variables)), SPLIT)
    splits["var"] = np.arange(len(variables))
    if not level.scratch.levels:
        return Candidates(splits, _NO_POOL, _NO_CURSORS)
    sizes = np.minimum(variables["levels"] * open_nodes, level.size)
    ends = sizes.cumsum()
    return Candidates(splits, np.empty(ends[-1], np.int32), ends - sizes)


@kernel
def keep_best(
    found: Candidates,
    open_nodes: np.ndarray,
    limits: np.ndarray,
    floors: np.ndarray,
    costs: np.ndarray,
    as_surrogates: bool,
    tables: Tables,
    split_count: int,
    level_count: int,
) -> tuple[int, int]:
    """Append each open node's best splits to the tables, best first. Returns their new lengths.

    `limits` and `floors` are by tree. A split counts if it improves by more than the floor,
    which a root sets.
    """
    nodes, splits, levels = tables
    for index in range(len(open_nodes)):
        open_node, row, kept = open_nodes[index], found.splits[index], 0
        limit, best = limits[open_node.tree], splits[split_count:]
        for var in range(len(row) if open_node.number == 1 and not as_surrogates else 0):
            floors[open_node.tree] = max(floors[open_node.tree], TOLERANCE * row[var].improve)
        for var in range(len(row)):
            if row[var].improve <= (0.0 if as_surrogates else floors[open_node.tree]):
                continue
            improve = row[var].improve / (1.0 if as_surrogates else costs[row[var].var])
            rank = kept
            while rank and improve * (1 - TOLERANCE) > best[rank - 1].improve:
                rank -= 1
            if rank < limit:
                kept = min(kept + 1, limit)
                for later in range(kept - 1, rank, -1):
                    best[later] = best[later - 1]
                best[rank] = row[var]
                best[rank].improve = improve
        for rank in range(kept):
            split = best[rank]
            for entry in range(split.level_count):
                levels[level_count + entry] = found.pool[split.first_level + entry]
            split.first_level = level_count
            level_count += split.level_count
        node = nodes[open_node.node]
        if as_surrogates:
            node.first_surrogate, node.nsurrogate = split_count, kept
        else:
            node.first_split, node.ncompete, open_node.may_split = (
                split_count,
                max(kept - 1, 0),
                kept > 0,
            )
        split_count += kept
    return split_count, level_count
