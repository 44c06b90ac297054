"""Exact Shapley values of trees, in one walk of each tree, by quadrature.

The game is that of path-dependent TreeSHAP. Where a split's predictor is *known*, the row goes to
its own side. Where it is not, the row is divided between the children by their shares of the
node's weight. Whatever goes to neither child stays, and gets the node's own value.

Let each predictor be known, independently, with probability t. A predictor's Shapley value is the
integral, over t from 0 to 1, of the derivative of the expected prediction by that predictor's own
probability (Owen, 1972). That derivative is a polynomial in t, of lower degree than the number of
different predictors on a path. So Gauss-Legendre quadrature with half as many *points* is exact.

For one row, one point t, and a split on some predictor:

    cover     the product of the shares along the path, at earlier splits on that predictor
    agrees    1 if the row took the path's side at all of those, and otherwise 0
    known     t / (t + (1 - t) * cover): the chance that the predictor is known, given the path,
              if the row agrees
    pull      for a child: its own `agrees`, less the split's times the child's share

The chance of stepping to a child is then `share + known * pull`. Going down, the walk multiplies
those chances into each node's `reach`. Coming up, it averages the children's `gain`, which is the
expected prediction less the parent's value. The split adds to its predictor's derivative

    reach * (the derivative of `known`) * (the sum over both children of pull * gain).

These are sums and products of chances, and nothing is divided by a chance that might vanish. So
depth costs no accuracy. Rows walk together, in lanes.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import roots_sh_legendre

from .._jit.compilation import inlined, kernel
from .._jit.simd.lanes import sum_lanes, where_at_least, where_equal
from .._jit.simd.memory import aligned, load, store
from .._jit.simd.vector import LANES
from ..engine.routing import Router, choose_side
from ..engine.tree import LEFT, NONE, RIGHT, STAY

ROWS_PER_WALK = 64

# The scratch arrays have a *slot* for the root, and two at each depth below, for the children of
# the path's last split at the depth above.
_ROOT_SLOT = 0


class Explainer(NamedTuple):
    """Trees that share their arrays, with what the walk needs to know of them."""

    nodes: np.ndarray
    splits: np.ndarray
    levels: np.ndarray
    values: np.ndarray  # by node: the prediction for a row that ends there
    max_depth: int
    most_predictors: int  # different ones, on one path

    def baseline(self) -> float:
        """Return the sum over the trees of the expected prediction when nothing is known."""
        parents = self.nodes["parent"]
        weights = self.nodes["weight"]
        is_root = parents == NONE
        root_weights = weights[is_root][is_root.cumsum() - 1]
        steps = np.where(is_root, self.values, self.values - self.values[parents])
        return float(np.sum(steps * (weights / root_weights)))

    def shapley_values(self, x: np.ndarray) -> np.ndarray:
        """Return each row's values, summed over the trees. Both arrays are (predictors, rows)."""
        n_vars, n_rows = x.shape
        width = LANES * math.ceil(n_rows / LANES)
        padded_x = aligned(n_vars, width, np.zeros)
        padded_x[:, :n_rows] = x
        totals = aligned(n_vars, width, np.zeros)
        _walk_all(self, _make_scratch(self, n_vars), padded_x, totals)
        return totals[:, :n_rows]


def make_explainer(router: Router, values: np.ndarray, n_vars: int) -> Explainer:
    """Prepare a router's trees, whose splits are on `n_vars` predictors. `values` is by node."""
    max_depth, most_predictors = _measure_paths(
        router.nodes, router.splits, np.zeros(n_vars, np.intp)
    )
    values = np.array(values, np.float64)
    return Explainer(router.nodes, router.splits, router.levels, values, max_depth, most_predictors)


@kernel
def _measure_paths(nodes: np.ndarray, splits: np.ndarray, uses: np.ndarray) -> tuple[int, int]:
    """Return the most splits on any path, and the most different predictors.

    `uses` is scratch, all 0, that counts the path's splits on each predictor.
    """
    depth = 0
    n_predictors = 0
    max_depth = 0
    most_predictors = 0
    for index in range(len(nodes)):
        if nodes[index].left != NONE:
            var = splits[nodes[index].first_split].var
            depth += 1
            uses[var] += 1
            if uses[var] == 1:
                n_predictors += 1
            max_depth = max(max_depth, depth)
            most_predictors = max(most_predictors, n_predictors)
            continue
        finished = index
        while _is_right_child(nodes, finished):
            finished = nodes[finished].parent
            var = splits[nodes[finished].first_split].var
            depth -= 1
            uses[var] -= 1
            if uses[var] == 0:
                n_predictors -= 1
    return max_depth, most_predictors


@inlined
def _is_right_child(nodes: np.ndarray, index: int) -> bool:
    """In preorder, a split is finished when its right child is."""
    parent = nodes[index].parent
    return parent != NONE and nodes[parent].right == index


class _Scratch(NamedTuple):
    """The state of a walk, for the nodes on its path and their children. See the module's text."""

    points: np.ndarray
    point_weights: np.ndarray
    last_slot: np.ndarray  # by predictor: where the path went at its last split on it, or the root
    earlier_slot: np.ndarray  # by depth: `last_slot` of the split's predictor, before that split
    known: np.ndarray  # (depths, points)
    slope: np.ndarray  # (depths, points): the derivative of `known`, times the point's weight
    share: np.ndarray  # by slot
    cover: np.ndarray  # by slot, with the split that leads to it
    agrees: np.ndarray  # (slots, rows), likewise
    pull: np.ndarray  # (slots, rows)
    reach: np.ndarray  # (depths, cells), where a cell is one row at one point: see `_cell`
    gain: np.ndarray  # (slots, cells)


_gauss_legendre = cache(roots_sh_legendre)  # the points and weights for the interval from 0 to 1


def _make_scratch(explainer: Explainer, n_vars: int) -> _Scratch:
    n_points = max((explainer.most_predictors + 1) // 2, 1)
    n_depths = explainer.max_depth + 1
    n_slots = 2 * n_depths - 1
    points, point_weights = _gauss_legendre(n_points)
    scratch = _Scratch(
        points,
        point_weights,
        last_slot=np.full(n_vars, _ROOT_SLOT, np.intp),
        earlier_slot=np.empty(n_depths, np.intp),
        known=np.empty((n_depths, n_points)),
        slope=np.empty((n_depths, n_points)),
        share=np.empty(n_slots),
        cover=np.empty(n_slots),
        agrees=aligned(n_slots, ROWS_PER_WALK, np.empty),
        pull=aligned(n_slots, ROWS_PER_WALK, np.empty),
        reach=aligned(n_depths, n_points * ROWS_PER_WALK, np.empty),
        gain=aligned(n_slots, n_points * ROWS_PER_WALK, np.empty),
    )
    scratch.cover[_ROOT_SLOT] = 1.0
    scratch.agrees[_ROOT_SLOT] = 1.0
    scratch.reach[0] = 1.0
    return scratch


@inlined
def _child_slot(depth: int, side: int) -> int:
    """The slot for one child of the path's split at a depth."""
    return 1 + 2 * depth + side


@inlined
def _cell(scratch: _Scratch, row: int, point: int) -> int:
    """Where the lanes of eight rows start, at one point. `row` is the first of them."""
    return row * len(scratch.points) + point * LANES


@kernel
def _walk_all(explainer: Explainer, scratch: _Scratch, x: np.ndarray, totals: np.ndarray) -> None:
    """Add the rows' Shapley values in every tree to `totals`. The rows must fill whole lanes."""
    nodes, splits, _, values, _, _ = explainer
    for first_row in range(0, x.shape[1], ROWS_PER_WALK):
        n_rows = min(ROWS_PER_WALK, x.shape[1] - first_row)
        depth = 0
        for index in range(len(nodes)):
            node = nodes[index]
            slot = _slot_of(nodes, index, depth)
            if node.left != NONE:
                if depth:
                    _step_down(scratch, depth, slot, n_rows)
                    scratch.last_slot[splits[nodes[node.parent].first_split].var] = slot
                _open_split(explainer, scratch, node, depth, x, first_row, n_rows)
                depth += 1
                continue

            step = _step_to(nodes, values, index)
            for cell in range(0, n_rows * len(scratch.points), LANES):
                store(scratch.gain[slot], cell, step)
            finished = index
            while _is_right_child(nodes, finished):
                finished = nodes[finished].parent
                depth -= 1
                var = splits[nodes[finished].first_split].var
                scratch.last_slot[var] = scratch.earlier_slot[depth]
                slot = _slot_of(nodes, finished, depth)
                step = _step_to(nodes, values, finished)
                _close_split(scratch, depth, slot, step, totals[var], first_row, n_rows)


@inlined
def _slot_of(nodes: np.ndarray, index: int, depth: int) -> int:
    if depth == 0:
        return _ROOT_SLOT
    return _child_slot(depth - 1, RIGHT if _is_right_child(nodes, index) else LEFT)


@inlined
def _step_to(nodes: np.ndarray, values: np.ndarray, index: int) -> float:
    """A node's value less its parent's."""
    parent = nodes[index].parent
    return 0.0 if parent == NONE else values[index] - values[parent]


@inlined
def _step_down(scratch: _Scratch, depth: int, slot: int, n_rows: int) -> None:
    """Work out the `reach` of the node at a depth and a slot, from its parent's."""
    share = scratch.share[slot]
    known = scratch.known[depth - 1]
    parent_reach = scratch.reach[depth - 1]
    reach = scratch.reach[depth]
    for row in range(0, n_rows, LANES):
        pull = load(scratch.pull[slot], row)
        for point in range(len(known)):
            cell = _cell(scratch, row, point)
            store(reach, cell, load(parent_reach, cell) * (share + known[point] * pull))


@inlined
def _open_split(
    explainer: Explainer,
    scratch: _Scratch,
    node: Any,
    depth: int,
    x: np.ndarray,
    first_row: int,
    n_rows: int,
) -> None:
    """Work out a split's `known` and `slope`, and its children's shares, covers and pulls."""
    earlier = scratch.last_slot[explainer.splits[node.first_split].var]
    scratch.earlier_slot[depth] = earlier
    cover = scratch.cover[earlier]
    for point in range(len(scratch.points)):
        t = scratch.points[point]
        scale = 1 / (t + (1 - t) * cover)
        scratch.known[depth, point] = t * scale
        scratch.slope[depth, point] = scratch.point_weights[point] * cover * scale * scale

    agrees = scratch.agrees[earlier]
    left_agrees = scratch.agrees[_child_slot(depth, LEFT)]
    right_agrees = scratch.agrees[_child_slot(depth, RIGHT)]
    _divide_rows(explainer, node, x, first_row, agrees[:n_rows], left_agrees, right_agrees)
    for side in (LEFT, RIGHT):
        slot = _child_slot(depth, side)
        child = explainer.nodes[node.left if side == LEFT else node.right]
        # A node of no weight has nothing to divide by, so there an unknown row stays.
        share = child.weight / node.weight if node.weight > 0 else 0.0
        scratch.share[slot] = share
        scratch.cover[slot] = cover * share
        for row in range(0, n_rows, LANES):
            pull = load(scratch.agrees[slot], row) - share * load(agrees, row)
            store(scratch.pull[slot], row, pull)


@inlined
def _divide_rows(
    explainer: Explainer,
    node: Any,
    x: np.ndarray,
    first_row: int,
    agrees: np.ndarray,
    left_agrees: np.ndarray,
    right_agrees: np.ndarray,
) -> None:
    """Fill each child's `agrees`: 1 for a row that agrees so far, and that the node sends there."""
    split = explainer.splits[node.first_split]
    for start in range(0, len(agrees), LANES):
        values = load(x[split.var], first_row + start)
        if split.level_count == 0 and sum_lanes(where_equal(values, values, 1.0)) == LANES:
            high = where_at_least(values, split.cut, load(agrees, start))
            low = load(agrees, start) - high
            store(left_agrees, start, low if split.low_side == LEFT else high)
            store(right_agrees, start, high if split.low_side == LEFT else low)
            continue
        # A factor, or a missing value, needs the whole rule.
        for row in range(start, start + LANES):
            side = STAY
            if agrees[row]:
                side, _ = choose_side(node, explainer.splits, explainer.levels, x, first_row + row)
            left_agrees[row] = side == LEFT
            right_agrees[row] = side == RIGHT


@inlined
def _close_split(
    scratch: _Scratch,
    depth: int,
    slot: int,
    step: float,
    totals: np.ndarray,
    first_row: int,
    n_rows: int,
) -> None:
    """Work out a split's `gain` from its children's, and add its part to its predictor's totals."""
    left = _child_slot(depth, LEFT)
    right = _child_slot(depth, RIGHT)
    left_share = scratch.share[left]
    right_share = scratch.share[right]
    known = scratch.known[depth]
    slope = scratch.slope[depth]
    for row in range(0, n_rows, LANES):
        left_pull = load(scratch.pull[left], row)
        right_pull = load(scratch.pull[right], row)
        total = load(totals, first_row + row)
        for point in range(len(known)):
            cell = _cell(scratch, row, point)
            left_gain = load(scratch.gain[left], cell)
            right_gain = load(scratch.gain[right], cell)
            if_unknown = step + left_share * left_gain + right_share * right_gain
            change = left_pull * left_gain + right_pull * right_gain
            store(scratch.gain[slot], cell, if_unknown + known[point] * change)
            total += load(scratch.reach[depth], cell) * slope[point] * change
        store(totals, first_row + row, total)
