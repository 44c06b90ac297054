"""A method after its `init`: bound to one response, and ready for the engine's questions."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..engine.frontier import Evaluator, Searcher, root_node
from ..engine.tree import TOLERANCE
from .init_result import read_formats, read_init_result, read_style, read_survival
from .parms import ParmsError, parm
from .plain import PlainEvaluator, PlainSearcher, mistake, read_numbers
from .protocol import Method
from .style import Style
from .styles import ProbabilityStyle

_SLACK = 1e-6  # by which a user's probabilities may miss a sum of 1


@dataclass(frozen=True)
class BoundMethod:
    """A method, with what its `init` made of the training rows."""

    method: Method
    y: Any  # as `init` returned it
    weights: np.ndarray
    positions: np.ndarray  # of the rows, in the caller's data
    parms: Any  # as `init` returned them
    label_width: int | None  # if `init` said what it would be
    ylevels: pd.Index | None
    style: Style
    formats: dict[str, Callable[..., Any]]  # those that are not the style's own
    survival: np.ndarray | None  # each row's time and status, or start, stop and status
    # Under a label of probabilities: each row's class, from 1, whatever `init` made of `y`.
    class_numbers: np.ndarray | None = None

    @property
    def runs_compiled(self) -> bool:
        """Whether growing calls no plain function, and so may use threads."""
        return hasattr(self.method.eval, "bind") and self.searches_compiled

    @property
    def searches_compiled(self) -> bool:
        return hasattr(self.method.split, "bind")

    @property
    def error_reads_first_value(self) -> bool:
        """Whether `error` needs only the first value of each label."""
        return getattr(self.method.error, "first_only", False)

    @property
    def is_refit_thread_safe(self) -> bool:
        """Whether `parms_for` may be called from several threads at once."""
        return self.method.refit is None or getattr(self.method.refit, "thread_safe", False)

    @property
    def needs_rebinding(self) -> bool:
        """Whether each tree needs an evaluator and a searcher of its own, from `with_parms`."""
        return self.method.refit is not None and any(
            hasattr(part, "bind") and not getattr(part, "follows_refit", False)
            for part in (self.method.eval, self.method.split)
        )

    def with_parms(self, parms: Any) -> "BoundMethod":
        return replace(self, parms=parms)

    def evaluator(self, is_strict: bool = True) -> Evaluator:
        """Unless strict, it returns a label or a risk that is not finite, and does not raise."""
        function: Any = self.method.eval
        if hasattr(function, "bind"):
            evaluate = self._bind(function)
        else:
            rows = (self.y, self.weights, self.positions)
            evaluate = PlainEvaluator(function, *rows, self.label_width)
        evaluate = evaluate if is_strict else getattr(evaluate, "lenient", evaluate)
        if isinstance(self.style, ProbabilityStyle):
            assert self.ylevels is not None
            return partial(_with_likeliest_class, evaluate, self.ylevels)
        return evaluate

    def searcher(self, names: Sequence[str]) -> Searcher:
        function: Any = self.method.split
        if hasattr(function, "bind"):
            return self._bind(function, names)
        rescale = partial(risk_of, self.evaluator()) if self.method.relative else None
        return PlainSearcher(function, self.y, self.weights, self.positions, names, rescale)

    def _bind(self, part: Any, *others: Any) -> Any:
        extras = {"positions": self.positions} if getattr(part, "takes_positions", False) else {}
        return part.bind(self.y, self.weights, self.parms, *others, **extras)

    def reading(self, labels: np.ndarray) -> "BoundMethod":
        """This, checked against a grown tree's labels, which need not be the classes of `init`."""
        names, width = self.style.names, self.style.as_evaluated(labels).shape[1]
        if names and len(names) != width:
            raise mistake("names", f"one for each of a label's {width} values", brief(names))
        if self.ylevels is None:
            return self
        numbers = labels[:, 0]
        if ((numbers >= 1) & (numbers <= len(self.ylevels)) & (numbers == np.rint(numbers))).all():
            return self
        return replace(self, ylevels=None, style=Style().changed(names=names))

    def parms_for(self, copies: np.ndarray) -> list[Any]:
        """The parms of several trees. `copies` says how often each holds each row."""
        refit: Any = self.method.refit
        if refit is None:
            return [self.parms] * len(copies)
        if hasattr(refit, "at_once"):
            parms = refit.at_once(self.y, self.weights, self.parms, copies)
            if len(parms) != len(copies):
                raise mistake("refit", f"parms for each of {len(copies)} trees", len(parms))
            return parms
        samples = (np.arange(copies.shape[1]).repeat(own) for own in copies)
        return [
            refit(self.y.take(rows, axis=0), self.weights[rows], deepcopy(self.parms))
            for rows in samples
        ]

    def is_loss_alike(self, parms: Sequence[Any]) -> bool:
        """Whether `error` gives the same under each of these parms."""
        keys = getattr(self.method.error, "reads", None)
        if keys is None or self.method.refit is None:
            return self.method.refit is None
        return all(
            parm(own, key, None) is parm(parms[0], key, None) for own in parms for key in keys
        )

    def losses(
        self, rows: np.ndarray, nodes: np.ndarray, labels: np.ndarray, parms: Any
    ) -> np.ndarray:
        """Each row's loss under the label of its node."""
        error, y = self.method.error, self.y.take(rows, axis=0)
        assert error is not None
        labels = self.style.as_evaluated(labels)
        if getattr(error, "first_only", False):
            return error(y, labels[:, 0].take(nodes), parms)
        result = error(y, plain_labels(labels)[nodes], parms)
        losses = read_numbers(result, "error", "losses", len(rows))
        if np.isnan(losses[self.weights[rows] > 0]).any():
            raise mistake("error", "a loss for each held-out row", "NaN")
        return losses


def _with_likeliest_class(
    evaluate: Evaluator, classes: pd.Index, *arguments: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Put a class number before each label of probabilities, as a class tree's labels have."""
    shares, risks = evaluate(*arguments)
    if shares.shape[1] != len(classes):
        rule = f"a probability for each of the classes {brief(list(classes))}"
        raise mistake("label", rule, f"{shares.shape[1]} values")
    is_wrong = (shares < -_SLACK).any(axis=1) | (abs(shares.sum(axis=1) - 1) > _SLACK)
    if is_wrong.any():
        raise mistake("label", "probabilities that sum to 1", brief(shares[is_wrong][0]))
    is_likeliest = shares >= shares.max(axis=1, keepdims=True) * (1 - TOLERANCE)
    return np.column_stack([1 + is_likeliest.argmax(axis=1), shares.clip(0, 1)]), risks


def plain_labels(labels: np.ndarray) -> np.ndarray:
    """Labels as a user's function gets them: one number each, or a row each."""
    return labels[:, 0] if labels.shape[1] == 1 else labels


def risk_of(evaluate: Evaluator, rows: np.ndarray, parms: Any) -> float:
    """The risk of a node that holds these rows."""
    return evaluate(rows.astype(np.uint32, copy=False), root_node(len(rows)), [parms])[1].item()


def initialise(
    method: Method,
    y: Any,
    offset: np.ndarray | None,
    parms: Any,
    weights: np.ndarray,
    positions: np.ndarray,
    classes: Callable[[], pd.Index | None],
) -> BoundMethod:
    """Call the method's `init`, on copies, and check what it returns."""
    extras = {"classes": classes()} if method.takes_classes else {}
    offset = None if offset is None else offset.copy()
    try:
        result = method.init(y.copy(), offset, deepcopy(parms), weights.copy(), **extras)
    except ValueError as error:
        if method.is_built_in and "parms" in str(error):
            raise ParmsError(str(error)) from None
        raise
    response, y = y, read_init_result(result, len(weights))
    style, ylevels = read_style(result, getattr(method.eval, "style", None), y, classes)
    return BoundMethod(
        method,
        y,
        weights,
        positions,
        parms=result["parms"] if "parms" in result else deepcopy(parms),
        label_width=result.get("numresp"),
        ylevels=ylevels,
        style=style,
        formats=read_formats(result),
        survival=read_survival(result, len(weights)),
        class_numbers=_class_numbers(response, ylevels, style),
    )


def _class_numbers(response: Any, ylevels: pd.Index | None, style: Style) -> np.ndarray | None:
    if ylevels is None or response.ndim > 1 or not isinstance(style, ProbabilityStyle):
        return None
    numbers = 1 + ylevels.get_indexer(response)
    return numbers if numbers.all() else None
