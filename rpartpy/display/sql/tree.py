"""`to_sql`: a tree as one CASE, in which each node appears once.

A node's bushier child carries on in the same CASE, and only the other child is nested in a branch:

    CASE
      WHEN <node 1 sends the row to 2> THEN <the value of leaf 2>
      WHEN <node 3 sends the row to 6> THEN CASE ... END
      ELSE <the value of leaf 7>
    END

So nesting grows with the logarithm of the number of leaves, and not with the tree's depth, which
would overflow some parsers. With `plain=True` there is instead one WHEN for each leaf.
"""

import math
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from pandas.api.types import is_scalar

from ...base.checks import brief, one_of
from ...columns.levels import NO_LEVEL, LevelIndex
from ...engine.tree import LEFT, NONE, RIGHT, STAY
from ...formula.terms import columns_of
from ...model.model_argument import read_tree
from ...model.prediction import node_values, read_type
from ...model.single_tree import Fit
from ..text.paths import Paths
from .dialects import Dialect, read_dialect
from .guards import null_guards
from .scopes import InlineScope, NamingScope, Scope, TooLong
from .splits import SplitWriter

_MOST_NESTED_CASES = 5

# The characters that conditions may take before values are named instead of being repeated.
_BASE_LENGTH = 20_000
_LENGTH_PER_SPLIT = 300
_LENGTH_PER_LEVEL = 30


def to_sql(
    fit: Fit,
    type: Literal["class", "vector", "node", "prob", "matrix"] | None = None,
    level: Any = None,
    *,
    label: str | None = None,
    dialect: str | None = None,
    plain: bool = False,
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
        "sqlite", "duckdb", "postgres" or "mysql". By default, standard SQL. Any other database that
        sqlglot knows needs the `sql` extra, and gets only comparisons of number and text columns.
    plain : bool
        Write SQL that a person can review: one WHEN for each leaf, with that leaf's rule. It has
        no surrogates and cleans no column's text, so a row that meets no rule gets NULL.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If the dialect cannot express a term that the tree consults. The message names the term.

    Notes
    -----
    Standard SQL guards against the quirks of several databases. It gives NULL if a column's
    collation ignores case in DuckDB, or if a column is absent in SQLite, which would read its name
    as a string. So a row whose text equals its column's name gets NULL too. If a level equals its
    column's name, that guard raises an error in PostgreSQL, so pass its dialect. Standard SQL also
    refuses times with a zone, durations, arithmetic on dates, comparisons of two dates, and
    `as.numeric` of text.

    The SQL for sqlglot's other databases holds no function and no cast. It keeps out NaN, which
    some rank above every number, by writing ``x >= 2 AND -x <= -2``. The classes True and False are
    1 and 0. Levels that differ only by case or by accents are refused.

    Every dialect refuses Python functions and methods, terms that read other rows, a multiple of a
    duration, `as.character` of a date, `as.Date` of text or of a time with a zone, and ``%%`` or
    ``%/%`` of integers beyond 2^53. Only PostgreSQL and DuckDB can compare two text columns.

    In MySQL, the largest double stands for infinity. An accent may be part of its letter, or a
    character of its own. Outside PostgreSQL and DuckDB, a level of over four accents is matched
    only if they are all in the same form.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Species ~ Petal.Length", datasets.load("iris"), maxdepth=1)
    >>> print(to_sql(fit, dialect="sqlite"))
    CASE
      WHEN CAST(`Petal.Length` AS NUMERIC) <> `Petal.Length` /* not a number */ THEN NULL
      WHEN CAST(`Petal.Length` AS REAL) < 2.45e0 THEN 'setosa'
      ELSE 'versicolor'
    END
    >>> print(to_sql(fit, dialect="sqlite", plain=True))
    CASE
      WHEN CAST(`Petal.Length` AS NUMERIC) <> `Petal.Length` /* not a number */ THEN NULL
      WHEN CAST(`Petal.Length` AS REAL) < 2.45e0 THEN 'setosa'
      WHEN CAST(`Petal.Length` AS REAL) >= 2.45e0 THEN 'versicolor'
    END
    """
    fit = read_tree(fit, "to_sql")
    language = read_dialect(dialect)
    values = _value_of_each_node(fit, type, level, label)
    results = [language.literal(value) for value in values]
    if len(results) == 1:
        sql = results[0]
    else:
        try:
            scope = InlineScope(language, _max_inline_length(fit, language))
            sql = _write_expression(fit, scope, results, plain)
        except TooLong:
            sql = _write_expression(fit, NamingScope(language, _columns_read(fit)), results, plain)
    if isinstance(values[0], float):
        return language.apply("constant", sql)
    return sql


def _value_of_each_node(fit: Fit, type: str | None, level: Any, label: str | None) -> list[Any]:
    """Check what `to_sql` is asked for, and return that Python value for each node."""
    description = fit.description
    if type is None:
        type = description.point_type if label is None else "matrix"
    one_of("type", type, ("class", "vector", "node", "prob", "matrix"))
    values = node_values(fit, read_type(description, fit.tree.labels, type))
    classes = [] if fit.ylevels is None else fit.ylevels.tolist()
    label_names = description.label_names(fit.tree.labels.shape[1])

    if type == "prob":
        values = values[:, _find_column("level", level, "prob", classes)]
    elif level is not None:
        raise _column_error("level", level, "prob", classes)
    if type == "matrix":
        values = values[:, _find_column("label", label, "matrix", label_names)]
    elif label is not None:
        raise _column_error("label", label, "matrix", label_names)

    if type == "class":
        return [classes[int(number) - 1] for number in values]
    return values.tolist()


def _find_column(argument: str, given: Any, type: str, columns: list[Any]) -> int:
    """Return the position of the column that the user asked for, of a prediction with several."""
    if given is not None and is_scalar(given):
        [position] = LevelIndex(columns).find([given])
        if position != NO_LEVEL:
            return position
    raise _column_error(argument, given, type, columns)


def _column_error(argument: str, given: Any, type: str, columns: list[Any]) -> ValueError:
    return ValueError(
        f"an expression gives one value: {argument} goes with type={type!r}, and must be "
        f"one of {brief(columns)}; got {brief(given)}"
    )


def _max_inline_length(fit: Fit, dialect: Dialect) -> float:
    """Return how many characters the tree's conditions may take without naming any value."""
    if not dialect.is_tested:
        return math.inf  # Names need a subquery, which not every database allows here.
    splits = fit.tree.splits[fit.tree.routing_splits()]
    n_levels = int(splits["level_count"].sum())
    return _BASE_LENGTH + _LENGTH_PER_SPLIT * len(splits) + _LENGTH_PER_LEVEL * n_levels


def _columns_read(fit: Fit) -> list[str]:
    """Return the names of the columns that routing a row may read."""
    sources = fit.description.encoder.formula.predictors
    return [name for var in fit.router.variables for name in columns_of(sources[var])]


def _write_expression(fit: Fit, scope: Scope, results: list[str], plain: bool) -> str:
    """Write the CASE. `results` holds the literal for a row that ends in each node."""
    if plain:
        branches = _leaf_branches(fit, scope, results)
    else:
        branches = _TreeWriter(fit, scope, results).branches(node=0, n_enclosing=0, path=[])
    guards = [_branch([guard], "NULL") for guard in null_guards(fit, scope, plain)]
    return scope.finish(_case([*guards, *branches], n_enclosing=0))


def _leaf_branches(fit: Fit, scope: Scope, results: list[str]) -> list[str]:
    """Write a WHEN for each leaf, with a line for each predictor in the leaf's rule."""
    paths = Paths(fit)
    within = cache(SplitWriter(fit, scope, tidies_text=False).within)
    branches = []
    for leaf in np.flatnonzero(~fit.tree.is_split).tolist():
        rule = "\n   AND ".join([within(limit) for limit in paths.limits(leaf).values()])
        branches.append(_branch([rule], results[leaf]))
    return branches


class _Routing(NamedTuple):
    """How one node routes a row."""

    primary: int  # the index of a split
    first_surrogate: int
    n_surrogates: int  # those that may route a row
    fallback: int  # LEFT, RIGHT or STAY, for a row that none of these splits decides


class _TreeWriter:
    """A writer of the branches that route a row as `predict` does, surrogates included."""

    def __init__(self, fit: Fit, scope: Scope, results: list[str]) -> None:
        nodes = fit.tree.nodes
        self._scope = scope
        self._results = results
        self._splits = SplitWriter(fit, scope)
        self._children = nodes[["left", "right"]].tolist()
        routing = nodes[["first_split", "first_surrogate", "nrouting", "fallback"]]
        self._routing = [_Routing(*fields) for fields in routing.tolist()]

        # How many CASEs deep each subtree nests, which is its Strahler number.
        self._nesting = [0] * len(nodes)
        for node in reversed(np.flatnonzero(fit.tree.is_split).tolist()):
            left, right = (self._nesting[child] for child in self._children[node])
            self._nesting[node] = left + 1 if left == right else max(left, right)

    def _is_leaf(self, node: int) -> bool:
        return self._children[node][LEFT] == NONE

    def _subtree(self, node: int, n_enclosing: int) -> str:
        """Write the result for a row at this node, inside so many enclosing CASEs."""
        if self._is_leaf(node):
            return self._results[node]
        return _case(self.branches(node, n_enclosing, path=[]), n_enclosing)

    def branches(self, node: int, n_enclosing: int, path: list[str]) -> list[str]:
        """Write the WHENs for a node's subtree, and its ELSE.

        Where no more CASEs may be nested, a subtree's branches join those of the enclosing CASE.
        Each must then repeat the conditions that lead from there to the subtree, which are `path`.
        """
        branches = []
        while not self._is_leaf(node):
            side = self._side_to_nest(node)
            child = self._children[node][side]
            goes_to_child = self._goes_to(node, side)
            self._scope.count_length(goes_to_child)
            if n_enclosing < _MOST_NESTED_CASES:
                subtree = self._subtree(child, n_enclosing + 1)
                branches.append(_branch([*path, goes_to_child], subtree))
            else:
                branches += self.branches(child, n_enclosing, [*path, goes_to_child])

            if self._routing[node].fallback == STAY:
                stays = f"{self._side_taken(node)} IS NULL"
                self._scope.count_length(stays)
                branches.append(_branch([*path, stays], self._results[node]))
            # Any row that no branch has taken goes to the other child.
            node = self._children[node][RIGHT if side == LEFT else LEFT]
        branches.append(_branch(path, self._results[node]))
        return branches

    def _side_to_nest(self, node: int) -> int:
        """Pick the child that nests less. On a tie, pick the one with the simpler condition."""
        left, right = self._children[node]
        if self._nesting[left] != self._nesting[right]:
            return LEFT if self._nesting[left] < self._nesting[right] else RIGHT
        return RIGHT if self._routing[node].fallback == LEFT else LEFT

    def _goes_to(self, node: int, side: int) -> str:
        """Write a condition that is true just if a row at this node goes to this side."""
        routing = self._routing[node]
        if routing.n_surrogates == 0 and side != routing.fallback:
            return self._splits.condition(routing.primary, side)
        return f"{self._side_taken(node)} = {side}"

    def _side_taken(self, node: int) -> str:
        """Write the side that a row takes, as 0 or 1, or NULL if it stays in the node.

        The primary split is asked first, then each surrogate, and last the node's fallback.
        """
        primary, first_surrogate, n_surrogates, fallback = self._routing[node]
        splits = [primary, *range(first_surrogate, first_surrogate + n_surrogates)]
        branches = []
        for split in splits:
            for side in (LEFT, RIGHT):
                is_covered_by_else = split == splits[-1] and side == fallback
                if not is_covered_by_else:
                    branches.append(f"WHEN {self._splits.condition(split, side)} THEN {side}")
        if fallback != STAY:
            branches.append(f"ELSE {fallback}")
        return f"CASE {' '.join(branches)} END"


def _case(branches: list[str], n_enclosing: int) -> str:
    """Lay out a CASE with a line for each branch, indented within the CASEs that enclose it."""
    newline = "\n" + "  " * n_enclosing
    lines = "".join([f"{newline}  {branch}" for branch in branches])
    return f"CASE{lines}{newline}END"


def _branch(conditions: list[str], result: str) -> str:
    if not conditions:
        return f"ELSE {result}"
    return f"WHEN {' AND '.join(conditions)} THEN {result}"
