"""A tree as one SQL expression.

It is one flat CASE, since some parsers overflow on nesting. Its branches run left to right, each
leaf before its parent. So a branch needs to test only the turns that no earlier one has ruled out.
"""

import math
from functools import cache
from typing import Any

import pandas as pd

from ...base.checks import brief, one_of
from ...engine.tree import LEFT, NONE, RIGHT, STAY
from ...model.fit import Fit
from ...model.prediction import node_values, read_type
from .terms import LARGEST, TermWriter, identifier, literal


def to_sql(fit: Fit, type: str | None = None, level: Any = None) -> str:
    """Write `predict` as one standard SQL expression, surrogates included. NULL is missing.

    Parameters
    ----------
    fit : Rpart
    type : {"class", "vector", "node", "prob"}, optional
        By default the class, or the value.
    level : optional
        With "prob", the class whose probability is wanted.

    Returns
    -------
    str

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> print(to_sql(rpart("Species ~ Petal.Length", datasets.load("iris"), maxdepth=1)))
    CASE
      WHEN CASE WHEN "Petal.Length" < 2.45e0 THEN 0 ELSE 1 END = 0 THEN 'setosa'
      ELSE 'versicolor'
    END
    """
    nodes, results = fit.tree.nodes, _results(fit, type, level)
    lefts, rights, fallbacks = (nodes[name].tolist() for name in ("left", "right", "fallback"))
    side_of, branches = _Router(fit).side_of, []

    def visit(at: int, tests: list[str]) -> None:
        if lefts[at] != NONE:
            side, may_stay = side_of(at), fallbacks[at] == STAY
            visit(lefts[at], [*tests, f"{side} = {LEFT}"])
            visit(rights[at], [*tests, f"{side} = {RIGHT}"] if may_stay else tests)
            if not may_stay:
                return
        branches.append(
            f"WHEN {' AND '.join(tests)} THEN {results[at]}" if tests else f"ELSE {results[at]}"
        )

    visit(0, [])
    return results[0] if len(nodes) == 1 else "\n  ".join(["CASE", *branches]) + "\nEND"


def _results(fit: Fit, type: str | None, level: Any) -> list[str]:
    type = ("vector" if fit.ylevels is None else "class") if type is None else type
    one_of("type", type, ("class", "vector", "node", "prob"))
    values = node_values(fit, read_type(fit.description, fit.tree.labels, type))
    classes = [] if fit.ylevels is None else fit.ylevels.tolist()
    if (level not in classes) if type == "prob" else (level is not None):
        raise ValueError(
            f"level goes with type='prob', and must be one of {brief(classes)}; got {level!r}"
        )
    if type == "class":
        return [literal(classes[int(number) - 1]) for number in values]
    return list(
        map(literal, (values[:, classes.index(level)] if type == "prob" else values).tolist())
    )


class _Router:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.encoder, self.operand = fit, fit.description.encoder, cache(self._operand)
        self.splits = fit.tree.splits[["var", "cut", "low_side"]].tolist()
        self.nodes = fit.tree.nodes[
            ["first_split", "first_surrogate", "nrouting", "fallback"]
        ].tolist()

    def side_of(self, node: int) -> str:
        """An expression for the side that a row takes; NULL if it stays."""
        primary, surrogate, count, fallback = self.nodes[node]
        tests = [
            test
            for at in (primary, *range(surrogate, surrogate + count))
            for test in self._tests(at)
        ]
        # The last split's test for the fallback's side would say nothing new.
        tests = tests[:-2] + [(test, side) for test, side in tests[-2:] if side != fallback]
        otherwise = "" if fallback == STAY else f" ELSE {fallback}"
        return f"CASE {' '.join(f'WHEN {test} THEN {side}' for test, side in tests)}{otherwise} END"

    def _operand(self, var: int) -> str:
        source, variable = self.encoder.formula.predictors[var], self.encoder.variables[var]
        is_computed = not isinstance(source, str)
        if variable.kind == "duration" or (is_computed and variable.kind == "date"):
            name = self.encoder.names[var]
            raise ValueError(
                f"SQL cannot express the {variable.kind} {name}; make it a column of numbers"
            )
        text = (
            identifier(source)
            if isinstance(source, str)
            else TermWriter(source).value(source.syntax)
        )
        is_truth = variable.kind == "boolean" or any(
            isinstance(level, bool) for level in variable.levels
        )
        return f"CAST({text} AS INTEGER)" if is_truth else text

    def _tests(self, split: int) -> list[tuple[str, int]]:
        var, cut, low_side = self.splits[split]
        operand, variable = self.operand(var), self.encoder.variables[var]
        if variable.has_levels:
            lists = [
                ", ".join(_level(variable.levels[code]) for code in codes) or "NULL"
                for codes in self.fit.level_sides(split)
            ]
            return [(f"{operand} IN ({lists[side]})", side) for side in (LEFT, RIGHT)]
        if variable.kind == "date":
            # The last instant before the cut works for dates, for timestamps, and for ISO text.
            last = variable.decode(cut) - pd.Timedelta(1, "us")
            below, above = "<=", ">"
            bound = literal(last.tz_convert("UTC") if variable.zone else last)
        elif cut == math.inf and isinstance(self.encoder.formula.predictors[var], str):
            below, above, bound = "<=", ">", LARGEST
        else:
            below, above, bound = "<", ">=", literal(cut)
        return [
            (f"{operand} {below} {bound}", low_side),
            (f"{operand} {above} {bound}", 1 - low_side),
        ]


def _level(level: Any) -> str:
    return literal(int(level) if isinstance(level, bool) else level)
