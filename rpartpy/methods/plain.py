"""A user's plain functions as parts: they are called one node at a time, and checked.

Every array that such a function gets is its own copy, so it can harm nothing by writing to it.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..base.checks import brief
from ..engine.frontier import Evaluator, Frontier, Searcher, root_node
from ..engine.search.scan import cut_between
from ..engine.stopping import describe_sound_risk
from ..engine.tree import LEFT, RIGHT, SPLIT, TOLERANCE
from .parts import Error, Eval, FitData, Init, Parts, Refit, Split, declares
from .validation import is_perfect_fit, mistake, read_keys, read_numbers


def as_parts(init: Any, eval: Any, split: Any, error: Any, refit: Any, relative: bool) -> Parts:
    """Wrap each of a method's functions that is not yet a part."""
    if not isinstance(eval, Eval):
        eval = PlainEval(eval)
    if not isinstance(split, Split):
        split = PlainSplit(split, relative, eval)
    if error is not None and not isinstance(error, Error):
        error = PlainError(error)
    if refit is not None and not isinstance(refit, Refit):
        refit = PlainRefit(refit)
    if not isinstance(init, Init):
        init = Init(init)
    for part in (eval, split, error, refit):
        if part is not None:
            init = init.with_readers(part.user_functions)
    return Parts(init, eval, split, error, refit)


def plain_labels(labels: np.ndarray) -> np.ndarray:
    """Return labels as a user's function gets them: one number each, or a row each."""
    return labels[:, 0] if labels.shape[1] == 1 else labels


def risk_of(evaluate: Evaluator, rows: np.ndarray, parms: Any) -> float:
    """Return the risk of a node that holds these rows."""
    _, risks = evaluate(rows.astype(np.uint32, copy=False), root_node(len(rows)), [parms])
    return risks.item()


class PlainEval(Eval):
    """A user's `eval(y, wt, parms)`."""

    follows_refit = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.user_functions = [function]

    def bind(self, data: FitData, is_strict: bool) -> Evaluator:
        return PlainEvaluator(self.function, data, is_strict)


class PlainSplit(Split):
    """A user's `split(y, wt, x, parms, continuous)`, and the `eval` that its goodness refers to."""

    follows_refit = True

    def __init__(self, function: Callable[..., Any], relative: bool, eval: Eval) -> None:
        self.function = function
        self.user_functions = [function]
        self.relative = relative
        self.eval = eval

    def bind(self, data: FitData, names: Sequence[str]) -> Searcher:
        evaluate = self.eval.bind(data, is_strict=True) if self.relative else None
        return PlainSearcher(self.function, data, names, evaluate)


class PlainError(Error):
    """A user's `error(y, label, parms)`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.user_functions = [function]

    def losses(self, y: Any, labels: np.ndarray, nodes: np.ndarray, parms: Any) -> np.ndarray:
        result = self.function(y, plain_labels(labels)[nodes], parms)
        return read_numbers(result, "error", "losses", len(nodes))


class PlainRefit(Refit):
    """A user's `refit(y, wt, parms)`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.user_functions = [function]

    def parms_for(self, data: FitData, copies: np.ndarray) -> list[Any]:
        parms = []
        for own_copies in copies:
            rows = np.arange(len(own_copies)).repeat(own_copies)
            y = data.y.take(rows, axis=0)
            parms.append(self.function(y, data.wt[rows], deepcopy(data.parms)))
        return parms


class PlainEvaluator:
    """Labels open nodes by calling a user's `eval` for each."""

    def __init__(self, function: Callable[..., Any], data: FitData, is_strict: bool) -> None:
        self.function = function
        self.data = data
        self.is_strict = is_strict
        self.takes_rows = declares(function, "rows")
        self.label_width = data.label_width  # If it is not known, the first label sets it.

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels = []
        risks = []
        for number, tree, start, stop in open_nodes[["number", "tree", "start", "stop"]].tolist():
            label, risk = self.evaluate(rows[start:stop].astype(np.intp), parms[tree], number)
            labels.append(label)
            risks.append(risk)
        return np.array(labels), np.array(risks)

    def evaluate(self, rows: np.ndarray, parms: Any, number: int) -> tuple[np.ndarray, float]:
        """Return the checked label and risk of the node that has this number and these rows."""
        place = f"eval, at node {number}"
        label, risk = self._call(rows, parms, place)
        rule = describe_sound_risk(self.data.likelihood)
        if not np.isfinite(risk):
            if self.is_strict:
                raise mistake(place, rule, risk)
        elif risk < 0 and not self.data.likelihood:
            if not is_perfect_fit(risk, self._risk_of_all_rows):
                raise mistake(place, rule, f"{risk}. If it is a likelihood, pass likelihood=True")
            risk = 0.0
        return label, risk

    def _call(self, rows: np.ndarray, parms: Any, place: str) -> tuple[np.ndarray, float]:
        data = self.data
        extras = {"rows": data.positions[rows]} if self.takes_rows else {}
        result = self.function(data.y[rows], data.wt[rows], parms, **extras)
        label, deviance = read_keys(result, place, "label", "deviance")
        label = read_numbers(label, place, "a label", self.label_width)
        (risk,) = read_numbers(deviance, place, "a deviance", 1)
        self.label_width = len(label)
        return label, risk

    @cached_property
    def _risk_of_all_rows(self) -> float:
        _, risk = self._call(np.arange(len(self.data.wt)), self.data.parms, "eval, at node 1")
        return risk


@dataclass
class _Question:
    """One call of a user's `split`: one predictor, in one node."""

    rows: np.ndarray  # those that have the predictor and some weight, in the predictor's order
    x: np.ndarray  # their values of it, or their level codes
    parms: Any
    minbucket: int
    place: str  # for messages


class PlainSearcher:
    """Searches open nodes by calling a user's `split` for each node and predictor.

    `evaluate` is given if its goodness is a share of the risk of the rows that it sees.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        data: FitData,
        names: Sequence[str],
        evaluate: Evaluator | None,
    ) -> None:
        self.function = function
        self.data = data
        self.names = names
        self.evaluate = evaluate
        self.has_zero_weights = not data.wt.all()
        self.takes_rows = declares(function, "rows")
        self.takes_minbucket = declares(function, "minbucket")

    def start(self, frontier: Frontier) -> Callable[[], None]:
        return partial(self._search_nodes, frontier)

    def _search_nodes(self, frontier: Frontier) -> None:
        for index in range(frontier.n_nodes):
            for split in frontier.candidates[index]:
                self._search_predictor(frontier, index, split)

    def _search_predictor(self, frontier: Frontier, index: int, split: Any) -> None:
        """Fill in `split`, a record whose `var` is set, with that predictor's best in a node."""
        node = frontier.nodes[index]
        var = split["var"]
        rows = frontier.sorted_rows(index, var)
        if self.has_zero_weights:
            rows = rows[self.data.wt[rows] > 0]
        x = frontier.columns.x[var].take(rows)
        n_present = int(np.searchsorted(x, np.nan))  # Missing values are sorted last.
        split["count"] = n_present
        if n_present < 2 * frontier.minbucket or x[0] == x[n_present - 1]:
            return

        place = f"split, at node {node['number']} on {self.names[var]!r}"
        parms = frontier.parms[node["tree"]]
        question = _Question(rows[:n_present], x[:n_present], parms, frontier.minbucket, place)
        variable = frontier.columns.variables[var]
        if variable["levels"]:
            n_levels = 1 + int(np.count_nonzero(np.diff(question.x)))
            ranks = frontier.ranks_to_follow(index, var, n_present, n_levels)
            if ranks is None:
                self._split_levels(question, split, frontier.candidate_levels)
            else:
                self._split_ranked_levels(question, ranks, split, frontier.candidate_levels)
        else:
            self._split_at_cut(question, split, bool(variable["is_ordered"]))
        if self.evaluate is None or n_present == len(rows):
            return
        # Restate a share of what the rows present have as a share of what the whole node has.
        if self.data.likelihood:
            split["improve"] *= self.data.wt[question.rows].sum() / self.data.wt[rows].sum()
        elif node["risk"]:
            split["improve"] *= risk_of(self.evaluate, question.rows, parms) / node["risk"]

    def _ask(self, question: _Question, x: np.ndarray, continuous: bool) -> list[Any]:
        """Call the user's function, and return its `goodness` and `direction`, unchecked."""
        data = self.data
        rows = question.rows
        extras: dict[str, Any] = {}
        if self.takes_minbucket:
            extras["minbucket"] = question.minbucket
        if self.takes_rows:
            extras["rows"] = data.positions[rows]
        result = self.function(data.y[rows], data.wt[rows], x, question.parms, continuous, **extras)
        return read_keys(result, question.place, "goodness", "direction")

    def _split_at_cut(self, question: _Question, split: Any, is_ordered: bool) -> None:
        """Fill in `split` with the best allowed cut of a number or an ordered factor, if any."""
        x = question.x
        # R numbers an ordered factor's levels from 1.
        given_x = x + 1 if is_ordered else x.copy()
        goodness, direction = self._ask(question, given_x, continuous=True)
        direction = read_numbers(direction, question.place, "direction", len(x) - 1)
        goodness = _read_goodness(goodness, question.place, len(x) - 1)

        goodness[x[1:] == x[:-1]] = 0
        goodness[: question.minbucket - 1] = 0
        goodness[len(x) - question.minbucket :] = 0
        best = _first_best(goodness)
        if goodness[best] <= 0:
            return
        if np.isnan(direction[best]):
            raise mistake(question.place, "a direction of -1 or 1", "NaN")
        split["improve"] = goodness[best]
        split["low_side"] = LEFT if direction[best] < 0 else RIGHT
        split["cut"] = cut_between(float(x[best]), float(x[best + 1]), is_ordered)

    def _split_levels(self, question: _Question, split: Any, levels: np.ndarray) -> None:
        """Fill in `split`, and its run of `levels`, with a factor's best split, if any."""
        codes, sizes = np.unique(question.x, return_counts=True)
        goodness, direction = self._ask(question, question.x.astype(np.intp), continuous=False)
        direction = _read_level_order(direction, question.place, codes.astype(np.intp))
        goodness = _read_goodness(goodness, question.place, len(codes) - 1)

        order = np.searchsorted(codes, direction)
        n_left = sizes[order].cumsum()[:-1]
        n_right = len(question.x) - n_left
        goodness[np.minimum(n_left, n_right) < question.minbucket] = 0
        best = _first_best(goodness)
        if goodness[best] <= 0:
            return
        # As in a `Tree`, levels are listed in the order of their codes, each as 2 * code + side.
        sides = np.where(np.arange(len(order)) <= best, LEFT, RIGHT)
        levels[split["first_level"] + order] = 2 * direction + sides
        split["improve"] = goodness[best]
        split["level_count"] = len(order)

    def _split_ranked_levels(
        self, question: _Question, ranks: np.ndarray, split: Any, levels: np.ndarray
    ) -> None:
        """As `_split_levels`, where a forest's tree has fixed their order: see `LevelRanks`.

        The user's function sees the factor as an ordered one.
        """
        codes = question.x.astype(np.intp)
        order = np.argsort(ranks[codes], kind="stable")
        ranked = replace(question, rows=question.rows[order], x=ranks[codes[order]].astype(float))
        cut = np.zeros(1, SPLIT)[0]
        self._split_at_cut(ranked, cut, is_ordered=True)
        if cut["improve"] > 0:
            present = np.unique(codes)
            sides = cut["low_side"] ^ (ranks[present] >= cut["cut"])
            levels[split["first_level"] + np.arange(len(present))] = 2 * present + sides
            split["improve"] = cut["improve"]
            split["level_count"] = len(present)


def _read_goodness(given: Any, place: str, n_cuts: int) -> np.ndarray:
    goodness = read_numbers(given, place, "goodness", n_cuts)
    if not goodness.max() < np.inf:
        cut = np.flatnonzero(~(goodness < np.inf))[0]
        got = "NaN" if np.isnan(goodness[cut]) else "infinity"
        raise mistake(place, "a finite goodness for every cut", f"{got} at cut {cut}")
    return goodness


def _read_level_order(given: Any, place: str, codes: np.ndarray) -> np.ndarray:
    """Check that a factor's `direction` lists each of the `codes` present once."""
    direction = read_numbers(given, place, "direction", None)
    if np.array_equal(np.sort(direction), codes):
        return direction
    if len(direction) == len(set(direction.tolist())) == len(codes):
        rule = "a direction that lists the levels present"
    else:
        rule = f"a direction that lists each of the {len(codes)} levels present once"
    raise mistake(place, f"{rule}, {brief(codes)}", brief(direction))


def _first_best(goodness: np.ndarray) -> int:
    """Return the first cut whose goodness is the highest, to within rounding."""
    return int(np.argmax(goodness >= goodness.max() * (1 - TOLERANCE)))
