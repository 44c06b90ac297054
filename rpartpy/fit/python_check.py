"""Checking a finished tree against the user's own Python.

The `label`, `risk` and `goodness` of `from_sums` and `with_criterion` run as compiled code, which
might differ from Python in some corner that nobody has met. So every fit ends here. The functions
are called as plain Python on the sums of the tree's nodes, and the fit raises unless they give the
labels, risks and improvements that the tree holds.

A difference is excused only if rounding explains it: that is, if Python's own answer moves about
as far when the sums are nudged in their last digits.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._jit.tracing.node_sums import NodeSums, as_table, sum_nodes, unit_nudges
from .._jit.tracing.user_function import UserFunction
from ..base.checks import brief
from ..engine.frontier import OPEN_NODE, root_node
from ..engine.routing import route
from ..engine.tree import Tree
from ..methods.bound import BoundMethod
from ..methods.from_sums import PROHIBITIVE_RISK, SumsEval, SumsFunctions, SumsSplit
from ..methods.user_scoring import call_stats, show_sums
from ..methods.with_criterion import CriterionSplit

_MOST_NODES = 127  # Of a larger tree, so many are checked.
_CLOSE = 1e-6  # relatively
_NEGLIGIBLE = 1e-9  # as a share of the largest value in any node
_NUDGE = 1e-11  # about the rounding error of the running sums in a search
_MERE_ROUNDING = 0.01  # An answer that nudges move by this share of itself means nothing.
_MOST_SPREADS = 10  # how far from Python's answer rounding may leave the compiled one


def check_against_python(
    bound: BoundMethod,
    tree: Tree,
    x: np.ndarray,
    *,
    costs: np.ndarray | None = None,
    copies: np.ndarray | None = None,
) -> None:
    """Raise unless the user's functions, run by Python, agree with a finished tree.

    `x` holds the training rows, as (predictors, rows), and `copies` says how often a bootstrap
    sample holds each. Without the predictors' `costs` the splits are not checked, as is right for a
    tree that is re-estimated on other rows. Any other kind of method passes at once.
    """
    evaluate = bound.method.parts.eval
    split = bound.method.parts.split
    checks_splits = costs is not None and isinstance(split, SumsSplit | CriterionSplit)
    if not checks_splits and not isinstance(evaluate, SumsEval):
        return
    check = _TreeCheck(bound, tree, x, copies)
    if isinstance(evaluate, SumsEval):
        check.check_nodes(evaluate.functions)
    if costs is None:
        return

    if isinstance(split, CriterionSplit):
        if split.stats is None:
            base = split.base.describe(bound.y, bound.weights, bound.parms)
            stats = _Statistics(as_table(base.stats), len(base.weights), base.one_hot)
        else:
            stats = check.statistics(split.stats)
        check.check_splits(split.goodness, stats, costs)
    elif isinstance(split, SumsSplit):
        functions = split.functions
        if functions.goodness is not None:
            check.check_splits(functions.goodness, check.statistics(functions.stats), costs)
        elif not isinstance(evaluate, SumsEval) or evaluate.functions != functions:
            # The tree's risks come from another `eval`, so this one shows only in the splits.
            check.check_splits(_drop_in(functions.risk), check.statistics(functions.stats), costs)


class _Statistics(NamedTuple):
    """Every row's statistics, as `sum_nodes` takes them."""

    table: np.ndarray
    width: int
    one_hot: bool


def _drop_in(risk: UserFunction) -> UserFunction:
    """Make the goodness that a method from sums has by default."""

    def drop(left: np.ndarray, right: np.ndarray, parms: Any) -> np.ndarray:
        return risk([left + right], parms) - risk([left], parms) - risk([right], parms)

    return UserFunction("the drop in risk", drop, "left", "right")


class _TreeCheck:
    """A finished tree, the rows of each of its nodes, and the sample of nodes to be checked."""

    def __init__(
        self, bound: BoundMethod, tree: Tree, x: np.ndarray, copies: np.ndarray | None
    ) -> None:
        self.bound = bound
        self.tree = tree
        self.x = x
        self._statistics: dict[int, _Statistics] = {}  # by the identity of the user's `stats`

        # A node's rows are `tree.nodes["n"]` of `rows`, from its entry in `starts`.
        ends = route(tree, x).astype(np.min_scalar_type(len(tree.nodes)))  # These sort fastest.
        if copies is None:
            self.rows, self.starts = tree.rows_by_node(ends)
        else:
            drawn = np.arange(len(copies), dtype=np.uint32).repeat(copies)
            order, self.starts = tree.rows_by_node(ends[drawn])
            self.rows = drawn[order]

        # A re-estimated node may have no rows, and so no label of its own.
        self.sample = np.flatnonzero(tree.nodes["weight"] > 0)
        if len(self.sample) > _MOST_NODES:
            self.sample = self.sample[np.linspace(0, len(self.sample) - 1, _MOST_NODES, dtype=int)]

    def statistics(self, stats: Callable[..., Any]) -> _Statistics:
        """Call a user's `stats`, unless that has been done."""
        if id(stats) not in self._statistics:
            table = call_stats(stats, self.bound.y, self.bound.weights, self.bound.parms)
            self._statistics[id(stats)] = _Statistics(table, table.shape[1], False)
        return self._statistics[id(stats)]

    def check_nodes(self, functions: SumsFunctions) -> None:
        """Compare the sampled nodes' labels and risks with Python's."""
        nodes = self.tree.nodes[self.sample]
        sums = self._sum_nodes(self.statistics(functions.stats), self.sample)
        labels = self.bound.style.as_evaluated(self.tree.labels[self.sample])
        risks = np.where(nodes["risk"] == PROHIBITIVE_RISK, math.inf, nodes["risk"])[:, None]
        parms = self.bound.parms

        for index in _suspects(functions.label, [sums], labels, parms):
            self._require_rounding(
                functions.label, _of_node(sums, index), labels[index], nodes[index]
            )
        for index in _suspects(functions.risk, [sums], risks, parms):
            # A node without a label may be singular to compiled code, and barely not to Python.
            if risks[index] < math.inf or np.isfinite(labels[index]).all():
                self._require_rounding(
                    functions.risk, _of_node(sums, index), risks[index], nodes[index]
                )

    def _require_rounding(
        self, function: UserFunction, sums: NodeSums, compiled: np.ndarray, node: np.void
    ) -> None:
        if not _is_rounding(function, [sums], compiled, self.bound.parms):
            self._refuse(function, [sums], compiled, node["number"])

    def check_splits(self, goodness: UserFunction, stats: _Statistics, costs: np.ndarray) -> None:
        """Compare the improvements of the sampled nodes' primary splits with Python's."""
        nodes = self.tree.nodes[self.sample[self.tree.is_split[self.sample]]]
        if not len(nodes):
            return
        splits = self.tree.splits[nodes["first_split"]]
        compiled = (splits["improve"] * costs[splits["var"]])[:, None]
        left = self._sum_side(stats, nodes["left"], nodes, splits)
        right = self._sum_side(stats, nodes["right"], nodes, splits)
        _widen_sizes(left, right)

        # The search scores a cut before it knows which side will be the left child.
        parms = self.bound.parms
        for index in _suspects(goodness, [left, right], compiled, parms):
            sides = [_of_node(left, index), _of_node(right, index)]
            orders = (sides[::-1], sides)
            if not any(_is_rounding(goodness, each, compiled[index], parms) for each in orders):
                self._refuse(goodness, sides, compiled[index], nodes["number"][index])

    def _sum_nodes(self, stats: _Statistics, indexes: np.ndarray) -> NodeSums:
        """Sum the statistics of the nodes at these indexes."""
        ranges = np.zeros(len(indexes), OPEN_NODE)
        ranges["start"] = self.starts[indexes]
        ranges["stop"] = self.starts[indexes] + self.tree.nodes["n"][indexes]
        return sum_nodes(*stats, self.rows, ranges)

    def _sum_side(
        self, stats: _Statistics, children: np.ndarray, parents: np.ndarray, splits: np.ndarray
    ) -> NodeSums:
        """Sum one side of each split: the rows of that child which have the split's predictor."""
        side = self._sum_nodes(stats, children)
        for index in np.flatnonzero(splits["count"] < parents["n"]):
            start = self.starts[children[index]]
            rows = self.rows[start : start + self.tree.nodes["n"][children[index]]]
            rows = rows[~np.isnan(self.x[splits["var"][index]][rows])]
            side.sums[index], side.sizes[index] = sum_nodes(*stats, rows, root_node(len(rows)))
        return side

    def _refuse(
        self, function: UserFunction, sides: list[NodeSums], compiled: np.ndarray, number: int
    ) -> NoReturn:
        sums = [side.sums for side in sides]
        cause = None
        try:
            in_python = "gives " + _show(function(sums, self.bound.parms))
        except Exception as error:
            in_python = f"raises {brief(error)}"
            cause = error
        raise ValueError(
            f"{function.role}, at node {number}: compiled code gives {_show(compiled)}, but Python "
            f"{in_python}, from the sums {' and '.join(map(show_sums, sums))}. So the tree cannot "
            "be trusted. Give such sums a branch of their own, and make sure that the function "
            'depends only on its arguments. If it calls argsort, pass kind="stable".'
        ) from cause


def _widen_sizes(left: NodeSums, right: NodeSums) -> None:
    """Give both sides, in place, the sizes of the whole, since a search finds sums by subtraction.

    But it keeps exactly 0 the sum of a side that has none of a statistic that is never negative.
    """
    whole = left.sizes + right.sizes
    is_signed = (left.sums != left.sizes) | (right.sums != right.sizes)
    for side in (left, right):
        side.sizes[:] = np.where((side.sizes > 0) | is_signed, whole, 0)


def _of_node(nodes: NodeSums, index: int) -> NodeSums:
    return NodeSums(nodes.sums[index], nodes.sizes[index])


def _show(values: np.ndarray) -> str:
    return f"{values.item():.7g}" if values.size == 1 else show_sums(values)


def _suspects(
    function: UserFunction, sides: list[NodeSums], compiled: np.ndarray, parms: Any
) -> list[int]:
    """Find the nodes where Python's answer is not plainly `compiled`, which is (node, value).

    This runs in every fit, so it spares the copies and checks that `UserFunction` makes for each
    call. If that goes wrong, the nodes are merely suspects.
    """
    in_python = np.full(compiled.shape, math.nan)
    extras = [deepcopy(parms)] if function.takes_parms else []
    with np.errstate(all="ignore"):
        for index, sums in enumerate(zip(*(side.sums.copy() for side in sides))):
            with suppress(Exception):
                in_python[index] = function.function(*sums, *extras)
        largest = np.where(np.isfinite(in_python), abs(in_python), 0).max(axis=0)
        is_close = abs(compiled - in_python) <= _CLOSE * abs(compiled) + _NEGLIGIBLE * largest
    is_close &= np.isfinite(compiled)
    return np.flatnonzero(~is_close.all(axis=1)).tolist()


def _is_rounding(
    function: UserFunction, sides: list[NodeSums], compiled: np.ndarray, parms: Any
) -> bool:
    """Tell whether Python gives `compiled` for one node's sums, as nearly as rounding allows."""
    sums = np.array([side.sums for side in sides])
    sizes = np.array([side.sizes for side in sides])
    is_matched = np.zeros(len(compiled), bool)
    trials = []
    for nudge in unit_nudges(sums.size).T:  # The first is no nudge.
        try:
            trial = function(list(sums + _NUDGE * nudge.reshape(sums.shape) * sizes), parms).ravel()
        except Exception:  # Compiled code cannot raise, and gives NaN or infinity instead.
            is_matched |= ~np.isfinite(compiled)
            continue
        if len(trial) != len(compiled):
            return False
        is_matched |= np.isclose(compiled, trial, rtol=_CLOSE, atol=0, equal_nan=True)
        if is_matched.all():
            return True
        trials.append(np.where(np.isfinite(trial), trial, math.nan))

    if trials:
        lowest = np.fmin.reduce(trials)
        highest = np.fmax.reduce(trials)
        margin = _MOST_SPREADS * (highest - lowest)
        is_matched |= (lowest - margin <= compiled) & (compiled <= highest + margin)
        # Where rounding decides the answer, as for a singular matrix, there may as well be none.
        if (highest - lowest > _MERE_ROUNDING * abs(highest)).any():
            is_matched |= ~np.isfinite(compiled)
    return bool(is_matched.all())
