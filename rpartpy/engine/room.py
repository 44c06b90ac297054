"""Keeping a growing batch's arrays large enough. Kernels cannot allocate, so they ask Python."""

import numpy as np

from .._jit.compilation import inlined
from .frontier import OPEN_NODE
from .growth import NOTE, Growth, Store
from .search.mimicry import TARGET, Mimicry
from .tree import NODE, SPLIT

# The entries of `Growth.needs`.
_NODES, _SPLITS, _LEVELS, _POOLED = range(4)
NEEDS = 4

_FIRST_ROOM = 1 << 10  # Most default fits need no more, and memory costs nothing until it is used.
_FIRST_CANDIDATES, _FIRST_OPEN_NODES = 1 << 11, 64


def first_open_nodes(abreast: int, drawn: int) -> int:
    """How many open nodes to make room for at first."""
    return max(2 * abreast, min(_FIRST_OPEN_NODES * abreast, _FIRST_CANDIDATES // drawn))


def first_pool(factor_bins: int) -> np.ndarray:
    return np.empty(16 * _FIRST_ROOM * (factor_bins > 0), np.int32)


def make_store(abreast: int, label_width: int, factor_bins: int, held: int) -> Store:
    size = abreast + _FIRST_ROOM // (1 + label_width // 16)
    return Store(
        np.empty(size, NODE),
        np.empty(size, NOTE),
        np.empty((size, label_width)),
        np.empty(size, np.bool_),
        np.empty(2 * _FIRST_ROOM, SPLIT),
        first_pool(factor_bins),
        np.empty(held, np.int64),
        np.empty(held, np.int64),
    )


@inlined
def has_room(growth: Growth) -> bool:
    """Whether the arrays could hold all that the children's level might add, and new roots."""
    store, level, needs, count = growth.store, growth.level, growth.needs, growth.child_count
    most_kept = growth.request.wanted[growth.first_tree] + growth.rules.maxsurrogate
    levels_each = min(count * (level.columns.most_levels + 1), level.size)
    pooled = min(count * level.columns.factor_bins, growth.found.splits.shape[1] * levels_each)
    needs[_NODES] = store.node_count + 2 * count + growth.abreast
    needs[_SPLITS] = store.split_count + count * most_kept
    needs[_LEVELS] = store.level_count + min(2 * pooled, most_kept * levels_each)
    needs[_POOLED] = pooled
    return (
        (count <= len(level.open_nodes))
        & (needs[_NODES] <= len(store.nodes))
        & (needs[_SPLITS] <= len(store.splits))
        & (needs[_LEVELS] <= len(store.levels))
        & (needs[_POOLED] <= len(growth.found.pool))
    )


def enlarge(growth: Growth, mimicry: Mimicry) -> None:
    """Make the room that `has_room` found wanting, and as much again."""
    store, level, found, count = growth.store, growth.level, growth.found, growth.child_count
    nodes, splits, levels, pooled = growth.needs.tolist()
    if count > len(level.open_nodes):
        size = 4 * count
        level.open_nodes, mimicry.targets = np.empty(size, OPEN_NODE), np.empty(size, TARGET)
        found.splits = np.empty((size, found.splits.shape[1]), SPLIT)
        growth.children = _enlarged(growth.children, count, size)
        growth.risks = np.empty(size)
    if nodes > len(store.nodes):
        for name in ("nodes", "notes", "labels", "is_split"):
            setattr(store, name, _enlarged(getattr(store, name), store.node_count, nodes))
    if splits > len(store.splits):
        store.splits = _enlarged(store.splits, store.split_count, splits)
    if levels > len(store.levels):
        store.levels = _enlarged(store.levels, store.level_count, levels)
    if pooled > len(found.pool):
        found.pool = np.empty(4 * pooled, np.int32)


def _enlarged(table: np.ndarray, used: int, size: int) -> np.ndarray:
    larger = np.empty((2 * size, *table.shape[1:]), table.dtype)
    # As bytes, since numpy would copy each field of each record separately.
    larger[:used].view(np.uint8)[:] = table[:used].view(np.uint8)
    return larger
