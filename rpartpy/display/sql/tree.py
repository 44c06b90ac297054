"""A tree as one SQL expression, in which each node appears once.

A CASE follows the path through each node's bushier child, and only the other child is nested in a
branch. So nesting grows with the logarithm of the number of leaves, and not with the tree's depth,
which would overflow some parsers.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pandas.api.types import is_scalar

from ...base.checks import brief, one_of
from ...columns.levels import NO_LEVEL, LevelIndex
from ...engine.tree import LEFT, NONE, RIGHT, STAY
from ...formula.syntax import columns_of
from ...model.fit import Fit
from ...model.prediction import node_values, read_type
from .dialects import Dialect, read_dialect
from .scopes import NamingScope, Scope, TooLong
from .splits import SplitWriter

_MOST_NESTED_CASES = 5
# The characters that conditions may take before values are named instead of being repeated.
_ROOM, _ROOM_PER_SPLIT, _ROOM_PER_LEVEL = 20_000, 300, 30


def to_sql(
    fit: Fit,
    type: Literal["class", "vector", "node", "prob", "matrix"] | None = None,
    level: Any = None,
    *,
    label: str | None = None,
    dialect: str | None = None,
) -> str:
    """Write `predict` as one SQL expression, surrogates included. NULL and NaN are missing.

    Parameters
    ----------
    fit : Rpart
    type : {"class", "vector", "node", "prob", "matrix"}, optional
        As in `predict`. By default the class, or the value.
    level : optional
        With "prob", the class whose probability is wanted.
    label : str, optional
        The column of ``predict(type="matrix")`` that is wanted, such as one of the `names` of a
        method whose label has several values.
    dialect : str, optional
        "sqlite", "duckdb", "postgres", "mysql", or another that sqlglot writes. It needs the `sql`
        extra. By default, standard SQL.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If the dialect cannot express a term that the tree consults. The message names the term.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Species ~ Petal.Length", datasets.load("iris"), maxdepth=1)
    >>> print(to_sql(fit, dialect="sqlite"))
    CASE
      WHEN CAST(`Petal.Length` AS REAL) < 2.45e0 THEN 'setosa'
      ELSE 'versicolor'
    END
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be one tree, such as a bag's bag[0]; got {brief(fit)}")
    language, values = read_dialect(dialect), _node_results(fit, type, level, label)
    results, tree = list(map(language.literal, values)), fit.tree
    is_met = tree.routing_splits()
    room = _ROOM + _ROOM_PER_SPLIT * is_met.sum()
    room += _ROOM_PER_LEVEL * tree.splits["level_count"][is_met].sum()
    try:
        sql = _TreeWriter(fit, Scope(language, int(room)), results).write()
    except TooLong:
        sql = _TreeWriter(fit, _naming_scope(fit, language), results).write()
    return language.apply("constant", sql) if isinstance(values[0], float) else sql


def _naming_scope(fit: Fit, dialect: Dialect) -> NamingScope:
    sources = fit.description.encoder.formula.predictors
    columns = [name for var in fit.router.variables for name in columns_of(sources[var])]
    return NamingScope(dialect, columns)


def _node_results(fit: Fit, type: str | None, level: Any, label: str | None) -> list[Any]:
    description, labels = fit.description, fit.tree.labels
    if type is None:
        type = description.point_type if label is None else "matrix"
    one_of("type", type, ("class", "vector", "node", "prob", "matrix"))
    values = node_values(fit, read_type(description, labels, type))
    classes = [] if fit.ylevels is None else fit.ylevels.tolist()
    choices = {
        "prob": ("level", level, classes),
        "matrix": ("label", label, description.label_names(labels.shape[1])),
    }
    for owner, (argument, given, allowed) in choices.items():
        place = LevelIndex(allowed).find([given])[0] if is_scalar(given) else NO_LEVEL
        if (given is None or place == NO_LEVEL) if type == owner else (given is not None):
            raise ValueError(
                f"an expression gives one value: {argument} goes with type={owner!r}, and must be "
                f"one of {brief(allowed)}; got {brief(given)}"
            )
        values = values[:, place] if type == owner else values
    return [classes[int(number) - 1] for number in values] if type == "class" else values.tolist()


class _TreeWriter:
    def __init__(self, fit: Fit, scope: Scope, results: list[str]) -> None:
        nodes = fit.tree.nodes
        self.scope, self.results, self.splits = scope, results, SplitWriter(fit, scope)
        self.children = nodes[["left", "right"]].tolist()
        self.routing = nodes[["first_split", "first_surrogate", "nrouting", "fallback"]].tolist()
        # The nesting that each subtree needs, which is its Strahler number.
        self.nesting = [0] * len(nodes)
        for node in np.flatnonzero(fit.tree.is_split)[::-1].tolist():
            left, right = (self.nesting[child] for child in self.children[node])
            self.nesting[node] = max(left, right) + (left == right)

    def write(self) -> str:
        return self.scope.enclose(self._subtree(0, 0))

    def _subtree(self, node: int, depth: int) -> str:
        if self.children[node][LEFT] == NONE:
            return self.results[node]
        indent = "\n" + "  " * depth
        return f"{indent}  ".join(["CASE", *self._branches(node, depth, [])]) + f"{indent}END"

    def _branches(self, node: int, depth: int, path: list[str]) -> Iterator[str]:
        """`path` holds the conditions that lead here, where no more nesting is allowed."""
        while self.children[node][LEFT] != NONE:
            children, fallback = self.children[node], self.routing[node][-1]
            side = min(LEFT, RIGHT, key=lambda at: (self.nesting[children[at]], at == fallback))
            taken = [*path, self.scope.spend(self._takes(node, side))]
            if depth < _MOST_NESTED_CASES:
                yield _branch(taken, self._subtree(children[side], depth + 1))
            else:
                yield from self._branches(children[side], depth, taken)
            if fallback == STAY:
                stays = self.scope.spend(f"{self._side(node)} IS NULL")
                yield _branch([*path, stays], self.results[node])
            node = children[1 - side]
        yield _branch(path, self.results[node])

    def _takes(self, node: int, side: int) -> str:
        """A condition that is true just if a row at this node goes to this side."""
        primary, _, surrogates, fallback = self.routing[node]
        if not surrogates and side != fallback:
            return self.splits.condition(primary, side)
        return f"{self._side(node)} = {side}"

    def _side(self, node: int) -> str:
        """The side that a row takes; NULL if it stays."""
        primary, first, count, fallback = self.routing[node]
        splits = [primary, *range(first, first + count)]
        branches = [
            f"WHEN {self.splits.condition(split, side)} THEN {side}"
            for split in splits
            for side in (LEFT, RIGHT)
            if (split, side) != (splits[-1], fallback)  # which the ELSE says
        ]
        otherwise = "" if fallback == STAY else f" ELSE {fallback}"
        return f"CASE {' '.join(branches)}{otherwise} END"


def _branch(conditions: list[str], result: str) -> str:
    return f"WHEN {' AND '.join(conditions)} THEN {result}" if conditions else f"ELSE {result}"
