"""A method bound to the training rows: all that the rest of the package asks of a method."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..engine.frontier import Evaluator, Searcher
from ..engine.selection import RowScorer
from ..engine.tree import TOLERANCE
from .parms import parm
from .parts import FitData, declares
from .protocol import Method
from .styles import ProbabilityStyle, Style
from .validation import (
    FindClasses,
    choose_style,
    mistake,
    read_formats,
    read_init_result,
    read_survival,
    read_ylevels,
)

_SLACK = 1e-6  # by which a user's probabilities may miss a sum of 1
_NO_LOSS = 1e-6  # as a share of the loss under an ordinary label


@dataclass(frozen=True)
class BoundMethod:
    """A method, with what its `init` made of the training rows. `initialise` makes one."""

    method: Method
    y: Any  # as `init` returned it
    weights: np.ndarray
    positions: np.ndarray  # of the rows, in the caller's data
    parms: Any  # as `init` returned them
    label_width: int | None  # if `init` said what it would be
    ylevels: pd.Index | None  # the classes, if a label starts with a class number from 1
    style: Style
    formats: dict[str, Callable[..., Any]]  # the user's own `print`, `summary` and `text`
    survival: np.ndarray | None  # each row's time and status, or start, stop and status
    # Where labels are a user's probabilities: each row's class, from 1, whatever `y` became.
    class_numbers: np.ndarray | None = None

    @property
    def runs_compiled(self) -> bool:
        """Whether trees may be grown in threads, which a plain `eval` or `split` rules out."""
        parts = self.method.parts
        return parts.eval.allows_threads and parts.split.allows_threads

    @property
    def needs_rebinding(self) -> bool:
        """Whether each tree needs an evaluator and a searcher of its own, from `with_parms`."""
        parts = self.method.parts
        both_follow = parts.eval.follows_refit and parts.split.follows_refit
        return parts.refit is not None and not both_follow

    @property
    def error_reads_first_value(self) -> bool:
        """Whether `error` needs only the first value of each label."""
        error = self.method.parts.error
        return error is not None and error.reads_first_value(self.parms)

    @property
    def is_refit_thread_safe(self) -> bool:
        """Whether `parms_for` may be called from several threads at once."""
        refit = self.method.parts.refit
        return refit is None or refit.thread_safe

    @property
    def _data(self) -> FitData:
        return FitData(
            self.y,
            self.weights,
            self.parms,
            self.positions,
            self.label_width,
            self.method.likelihood,
        )

    def with_parms(self, parms: Any) -> "BoundMethod":
        return replace(self, parms=parms)

    def on_rows(self, rows: np.ndarray) -> "BoundMethod":
        """Return this for some of its rows, given in ascending order, with `refit`'s parms."""
        copies = np.zeros((1, len(self.weights)), np.uint8)
        copies[0, rows] = 1
        return replace(
            self,
            y=self.y.take(rows, axis=0),
            weights=self.weights[rows],
            positions=self.positions[rows],
            parms=self.parms_for(copies)[0],
            survival=None if self.survival is None else self.survival[rows],
            class_numbers=None if self.class_numbers is None else self.class_numbers[rows],
        )

    def evaluator(self, is_strict: bool = True) -> Evaluator:
        """Return the function that labels open nodes.

        Unless it is strict, it returns a risk that is not finite, and does not raise.
        """
        return self._bind_eval(self._data, is_strict)

    def _bind_eval(self, data: FitData, is_strict: bool) -> Evaluator:
        evaluate = self.method.parts.eval.bind(data, is_strict)
        if isinstance(self.style, ProbabilityStyle):
            assert self.ylevels is not None
            return partial(_evaluate_with_likeliest_class, evaluate, self.ylevels)
        return evaluate

    def searcher(self, names: Sequence[str]) -> Searcher:
        """Return the search of open nodes. `names` are the predictors', for messages."""
        return self.method.parts.split.bind(self._data, names)

    def evaluator_and_searcher(
        self, names: Sequence[str], tries_subsets: bool
    ) -> tuple[Evaluator, Searcher]:
        """Return both, bound to one `FitData`, so that they prepare their common work once."""
        data = replace(self._data, tries_subsets=tries_subsets)
        return self._bind_eval(data, is_strict=True), self.method.parts.split.bind(data, names)

    def scorer(self) -> RowScorer:
        """Return the function that scores the rows of open nodes, for a test."""
        scores = self.method.parts.scores
        if scores is None:
            raise ValueError(
                f"ctree needs a method with scores, which it tests against each predictor; method "
                f"{self.method.name!r} has none. Give it scores=, a function of (y, wt, label, "
                "parms) that returns each row's residuals, or make it with Method.from_scores."
            )
        score = scores.bind(self._data)

        def score_as_evaluated(
            rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, parms: Sequence[Any]
        ) -> np.ndarray:
            return score(rows, open_nodes, self.style.as_evaluated(labels), parms)

        return score_as_evaluated

    def reading(self, labels: np.ndarray) -> "BoundMethod":
        """Return this, checked against the labels of a grown tree.

        A user's `eval` beside the `init` of a class method need not return class numbers. The
        classes are then dropped, and the labels are read as plain numbers.
        """
        names = self.style.names
        width = self.style.as_evaluated(labels).shape[1]
        if names and len(names) != width:
            raise mistake("names", f"one for each of a label's {width} values", brief(names))
        if self.ylevels is None:
            return self
        first = labels[:, 0]
        is_class_number = (first >= 1) & (first <= len(self.ylevels)) & (first == np.rint(first))
        if is_class_number.all():
            return self
        return replace(self, ylevels=None, style=Style().changed(names=names))

    def estimates_response(self, labels: np.ndarray) -> bool:
        """Whether these labels are estimates of `y`, and not coefficients or other parameters.

        They are if they have its width, and `error`, if any, is 0 where the two are equal.
        """
        y = self.y.codes + 1 if isinstance(self.y, pd.Categorical) else self.y
        y = y.reshape(len(y), -1)
        if labels.shape[1] != y.shape[1]:
            return False
        error = self.method.parts.error
        if error is None:
            return True
        rows = np.flatnonzero(self.weights)
        each_its_own = np.arange(len(rows))
        with np.errstate(all="ignore"):
            exact = error.losses(self.y[rows], y[rows].astype(float), each_its_own, self.parms)
            typical = error.losses(self.y[rows], labels, np.zeros_like(rows), self.parms)
        # A loss may have no value at the edge of its range, as y * log(y / label) has none at 0.
        exact = abs(exact[np.isfinite(exact)])
        typical = abs(typical[np.isfinite(typical)])
        return bool(exact.sum() <= _NO_LOSS * typical.sum())

    def parms_for(self, copies: np.ndarray) -> list[Any]:
        """Return each tree's parms. `copies[tree, row]` is how often the tree holds the row."""
        refit = self.method.parts.refit
        if refit is None:
            return [self.parms] * len(copies)
        parms = refit.parms_for(self._data, copies)
        if len(parms) != len(copies):
            raise mistake("refit", f"parms for each of {len(copies)} trees", len(parms))
        return parms

    def is_loss_alike(self, parms: Sequence[Any]) -> bool:
        """Whether `error` is known to give the same losses under each of these trees' parms."""
        parts = self.method.parts
        if parts.refit is None:
            return True
        if parts.error is None or parts.error.parms_read is None:
            return False
        return all(
            parm(own, key, None) is parm(parms[0], key, None)
            for own in parms
            for key in parts.error.parms_read
        )

    def losses(
        self, rows: np.ndarray, nodes: np.ndarray, labels: np.ndarray, parms: Any
    ) -> np.ndarray:
        """Return the loss of each training row `rows[i]` under the label `labels[nodes[i]]`."""
        error = self.method.parts.error
        assert error is not None
        y = self.y.take(rows, axis=0)
        losses = error.losses(y, self.style.as_evaluated(labels), nodes, parms)
        is_nan = np.isnan(losses)
        if is_nan.any() and self.weights[rows[is_nan]].any():
            raise mistake("error", "a loss for each held-out row", "NaN")
        return losses


def initialise(
    method: Method,
    y: Any,
    offset: np.ndarray | None,
    parms: Any,
    weights: np.ndarray,
    positions: np.ndarray,
    find_classes: FindClasses,
) -> BoundMethod:
    """Call a method's `init` on copies of the training rows, and check what it returns."""
    init = method.parts.init
    extras = {"classes": find_classes()} if declares(init, "classes") else {}
    offset = None if offset is None else offset.copy()
    result = init(y.copy(), offset, deepcopy(parms), weights.copy(), **extras)

    prepared_y = read_init_result(result, len(weights))
    style = choose_style(result, method.parts.eval.style)
    ylevels = read_ylevels(result, style, prepared_y, find_classes)
    return BoundMethod(
        method,
        prepared_y,
        weights,
        positions,
        parms=result["parms"] if "parms" in result else deepcopy(parms),
        label_width=result.get("numresp"),
        ylevels=ylevels,
        style=style,
        formats=read_formats(result),
        survival=read_survival(result, len(weights)),
        class_numbers=_class_numbers(y, ylevels, style),
    )


def _class_numbers(response: Any, ylevels: pd.Index | None, style: Style) -> np.ndarray | None:
    """Return each row's class from 1, if labels are probabilities and every row has a class."""
    if ylevels is None or response.ndim > 1 or not isinstance(style, ProbabilityStyle):
        return None
    numbers = 1 + ylevels.get_indexer(response)
    return numbers if numbers.all() else None


def _evaluate_with_likeliest_class(
    evaluate: Evaluator, classes: pd.Index, *arguments: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Check labels of probabilities, and put a class number before each, as in a class tree."""
    shares, risks = evaluate(*arguments)
    if shares.shape[1] != len(classes):
        rule = f"a probability for each of the classes {brief(list(classes))}"
        raise mistake("label", rule, f"{shares.shape[1]} values")
    is_wrong = (shares < -_SLACK).any(axis=1) | (abs(shares.sum(axis=1) - 1) > _SLACK)
    if is_wrong.any():
        raise mistake("label", "probabilities that sum to 1", brief(shares[is_wrong][0]))
    is_likeliest = shares >= shares.max(axis=1, keepdims=True) * (1 - TOLERANCE)
    class_numbers = 1 + is_likeliest.argmax(axis=1)  # A tie goes to the first class.
    return np.column_stack([class_numbers, shares.clip(0, 1)]), risks
