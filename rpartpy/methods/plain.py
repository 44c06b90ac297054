"""Answering the engine through plain Python functions, and checking what they return.

Every array that a user's function gets is its own copy, so it can harm nothing by writing to it.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from ..base.checks import brief
from ..engine.frontier import Frontier
from ..engine.search.scan import cut_between
from ..engine.tree import LEFT, RIGHT, TOLERANCE


def declares(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


def mistake(place: str, expected: str, got: Any) -> ValueError:
    return ValueError(f"{place}: expected {expected}; got {got}")


def read_keys(result: Any, place: str, *keys: str) -> list[Any]:
    if not isinstance(result, Mapping) or any(key not in result for key in keys):
        got = f"the keys {brief(list(result))}" if isinstance(result, Mapping) else brief(result)
        raise mistake(place, f"a dict with {' and '.join(map(repr, keys))}", got)
    return [result[key] for key in keys]


def read_numbers(value: Any, place: str, name: str, length: int | None) -> np.ndarray:
    try:
        numbers = np.array(value, np.float64).ravel()
    except (TypeError, ValueError):
        raise mistake(place, f"numbers for {name}", brief(value)) from None
    if not len(numbers) if length is None else len(numbers) != length:
        raise mistake(place, f"{name} of length {length or 'at least 1'}", f"length {len(numbers)}")
    return numbers


class PlainEvaluator:
    def __init__(
        self,
        function: Callable[..., Any],
        y: Any,
        weights: np.ndarray,
        positions: np.ndarray,
        width: int | None,
    ) -> None:
        self.function, self.y, self.weights, self.width = function, y, weights, width
        self.positions = positions if declares(function, "rows") else None
        self.is_strict = True

    @property
    def lenient(self) -> "PlainEvaluator":
        """This evaluator, but letting through a deviance that is NaN or infinite."""
        twin = copy(self)
        twin.is_strict = False
        return twin

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        results = [
            self.evaluate(rows[start:stop].astype(np.intp), parms[tree], f"eval, at node {number}")
            for number, tree, start, stop in open_nodes[
                ["number", "tree", "start", "stop"]
            ].tolist()
        ]
        labels, risks = zip(*results)
        return np.array(labels), np.array(risks)

    def evaluate(self, rows: np.ndarray, parms: Any, place: str) -> tuple[np.ndarray, float]:
        extras = {} if self.positions is None else {"rows": self.positions[rows]}
        result = self.function(self.y[rows], self.weights[rows], parms, **extras)
        label, deviance = read_keys(result, place, "label", "deviance")
        label = read_numbers(label, place, "a label", self.width)
        (risk,), self.width = read_numbers(deviance, place, "a deviance", 1), len(label)
        if not 0 <= risk < np.inf and (self.is_strict or np.isfinite(risk)):
            raise mistake(place, "a deviance that is finite and not negative", risk)
        return label, risk


class PlainSearcher:
    """Calls a user's `split` for each node and predictor.

    `risk_of` is given if its goodness is a share of the risk of the rows that it sees.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        y: Any,
        weights: np.ndarray,
        positions: np.ndarray,
        names: Sequence[str],
        risk_of: Callable[[np.ndarray, Any], float] | None,
    ) -> None:
        self.function, self.y, self.weights = function, y, weights
        self.names, self.risk_of, self.has_zeros = names, risk_of, not weights.all()
        self.positions = positions if declares(function, "rows") else None
        self.takes_minbucket = declares(function, "minbucket")

    def start(self, frontier: Frontier) -> Callable[[], None]:
        return lambda: self._search(frontier)

    def _search(self, frontier: Frontier) -> None:
        columns, variables = frontier.columns, frontier.columns.variables
        for index, open_node in enumerate(frontier.open_nodes):
            parms, risk = frontier.parms[open_node["tree"]], open_node["risk"]
            for split in frontier.candidates[index]:
                var = split["var"]
                rows = frontier.sorted_rows(index, var)
                rows = rows[self.weights[rows] > 0] if self.has_zeros else rows
                x = columns.x[var].take(rows)
                split["count"] = count = int(np.searchsorted(x, np.nan))
                if count < 2 * frontier.minbucket or x[0] == x[count - 1]:
                    continue
                place = f"split, at node {open_node['number']} on {self.names[var]!r}"
                task = (rows[:count], x[:count], parms, frontier.minbucket, place, split)
                if variables["levels"][var]:
                    self._part_levels(*task, frontier)
                else:
                    self._cut(*task, bool(variables["is_ordered"][var]))
                if self.risk_of and count < len(rows) and risk:
                    # The function saw only the rows that have this predictor.
                    split["improve"] *= self.risk_of(rows[:count], parms) / risk

    def _ask(
        self, rows: np.ndarray, x: np.ndarray, parms: Any, least: int, place: str, levels: int
    ) -> tuple[np.ndarray, np.ndarray]:
        extras: dict[str, Any] = {"minbucket": least} if self.takes_minbucket else {}
        if self.positions is not None:
            extras["rows"] = self.positions[rows]
        result = self.function(self.y[rows], self.weights[rows], x, parms, not levels, **extras)
        goodness, direction = read_keys(result, place, "goodness", "direction")
        if levels:
            codes, direction = set(x.tolist()), read_numbers(direction, place, "direction", None)
            if len(direction) != levels or len(set(direction.tolist())) != levels:
                rule = f"a direction that lists each of the {levels} levels present once"
                raise mistake(place, f"{rule}, {brief(sorted(codes))}", brief(direction))
        else:
            direction = read_numbers(direction, place, "direction", len(x) - 1)
        goodness = read_numbers(goodness, place, "goodness", (levels or len(x)) - 1)
        if not goodness.max() < np.inf:
            at = np.flatnonzero(~(goodness < np.inf))[0]
            got = "NaN" if np.isnan(goodness[at]) else "infinity"
            raise mistake(place, "a finite goodness for every cut", f"{got} at cut {at}")
        return goodness, direction

    def _cut(
        self,
        rows: np.ndarray,
        x: np.ndarray,
        parms: Any,
        least: int,
        place: str,
        split: Any,
        is_ordered: bool,
    ) -> None:
        goodness, direction = self._ask(rows, x + is_ordered, parms, least, place, 0)
        goodness[x[1:] == x[:-1]] = goodness[: least - 1] = goodness[len(x) - least :] = 0
        at = _first_best(goodness)
        if goodness[at] > 0:
            if np.isnan(direction[at]):
                raise mistake(place, "a direction of -1 or 1", "NaN")
            split["improve"], split["low_side"] = goodness[at], LEFT if direction[at] < 0 else RIGHT
            split["cut"] = cut_between(float(x[at]), float(x[at + 1]), is_ordered)

    def _part_levels(
        self,
        rows: np.ndarray,
        x: np.ndarray,
        parms: Any,
        least: int,
        place: str,
        split: Any,
        frontier: Frontier,
    ) -> None:
        codes, sizes = np.unique(x, return_counts=True)
        goodness, direction = self._ask(rows, x.astype(np.intp), parms, least, place, len(codes))
        if not np.array_equal(np.sort(direction), codes):
            rule = f"a direction that lists the levels present, {brief(codes.astype(np.intp))}"
            raise mistake(place, rule, brief(direction))
        order = np.searchsorted(codes, direction)
        lefts = sizes[order].cumsum()[:-1]
        goodness[(lefts < least) | (len(x) - lefts < least)] = 0
        at = _first_best(goodness)
        if goodness[at] > 0:
            sides = np.arange(len(order)) > at
            frontier.candidate_levels[split["first_level"] + order] = 2 * direction + sides
            split["improve"], split["level_count"] = goodness[at], len(order)


def _first_best(goodness: np.ndarray) -> int:
    return int(np.argmax(goodness >= goodness.max() * (1 - TOLERANCE)))
