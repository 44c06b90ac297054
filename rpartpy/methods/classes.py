"""What the methods for a categorical response share. They differ only in `init` and criterion.

`y` holds class numbers from 1. With k classes, a label has 2 k + 2 values, as R's `yval2` has:

    the class of least loss | each class's weight | each one's probability | the node's probability

The parms that such an `init` returns hold these, with a value for each class:

    risk          if it names one of `PROPER_SCORES`, that is the risk, in place of the loss
    loss          the loss matrix: truths by row, and predictions by column
    risk_scale    what a unit of the class's weight counts for in a risk: its prior over its share
    split_scale   and in a split, where the priors are altered by the losses
    chances       and as a probability: its prior over its weight at the root
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._jit.compilation import helper, kernel
from .._jit.criterion import Criterion
from ..base.checks import brief, float_array, require_all
from ..engine.frontier import Evaluator
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from ..engine.search.scoring import Scoring
from ..engine.search.statistics import store_statistics, sum_by_node
from ..engine.tree import TOLERANCE
from .compiled import CompiledEval, CompiledScores, CompiledSplit, Describe
from .gains import ROUNDING
from .parms import parm
from .parts import Error, Init
from .proper_scores import PROPER_SCORES, ProperScore
from .protocol import Method
from .styles import ClassStyle, Style

MOST_CLASSES = 1000


def number_classes(y: Any, classes: Any, method: str) -> tuple[np.ndarray, pd.Index]:
    """Return each row's class number, from 1, and the classes.

    Those of a numeric response are `classes` if that is given, or else the values that it has.
    """
    if y.ndim != 1:
        raise ValueError(f"method {method!r} needs a response of one column; got {y.shape[1]}")
    if isinstance(y, pd.Categorical):
        classes = y.categories
        codes = y.codes
    else:
        classes = pd.Index(np.unique(y) if classes is None else classes)
        codes = np.searchsorted(classes.to_numpy(y.dtype), y)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"the response may have at most {MOST_CLASSES} classes; got {len(classes)}. "
            "Is it an identifier, or a quantity for method 'anova'?"
        )
    return np.add(codes, 1, dtype=np.intp), classes


def require_order(values: Any, name: str) -> None:
    """Refuse classes that have no order."""
    if isinstance(values, pd.Categorical) and not values.ordered:
        raise ValueError(
            f"{name} must be numbers or an ordered categorical; got text or an unordered one. "
            "Give the order, as in pandas.Categorical(y, categories=[...], ordered=True) or, in a "
            "formula, ordered(y, levels=[...])."
        )


def by_class(
    name: str, given: Any, classes: pd.Index, dimensions: int, signed: bool = False
) -> np.ndarray:
    """Return a checked vector or matrix, in class order. One that has labels is aligned by them.

    >>> by_class("prior", {"b": 0.75, "a": 0.25}, pd.Index(["a", "b"]), dimensions=1)
    array([0.25, 0.75])
    """
    if isinstance(given, Mapping):
        given = pd.Series(given) if dimensions == 1 else _loss_frame(given)
    if isinstance(given, pd.Series | pd.DataFrame):
        places = [_find_classes(name, labels, classes) for labels in given.axes]
        given = given.to_numpy()[np.ix_(*places)]
    values = float_array(name, given)
    shape = (len(classes),) * dimensions
    if values.shape != shape:
        rule = f"shape {shape}, for the classes {brief(list(classes))}"
        raise ValueError(f"{name} must have {rule}; got {values.shape}")
    require_all(name, "finite", values, np.isfinite(values))
    if not signed:
        require_all(name, "not negative", values, values >= 0)
    return values


def _loss_frame(rows: Mapping[Any, Any]) -> pd.DataFrame:
    """Make a frame of each true class's losses. A dict of them may leave out the class's own 0."""
    whole_rows = {
        truth: {truth: 0, **row} if isinstance(row, Mapping) else row for truth, row in rows.items()
    }
    return pd.DataFrame.from_dict(whole_rows, "index")


def _find_classes(name: str, labels: pd.Index, classes: pd.Index) -> np.ndarray:
    """Return each class's place among an axis's labels. pandas' default labels mean class order."""
    if len(labels) == len(classes) and set(labels) == set(classes):
        places = {label: place for place, label in enumerate(labels)}
        return np.array([places[label] for label in classes])
    if isinstance(labels, pd.RangeIndex):
        return np.arange(len(labels))
    rule = f"labelled by the classes {brief(list(classes))}"
    raise ValueError(f"{name} must be {rule}; got {brief(list(labels))}")


def read_loss(given: Any, classes: pd.Index) -> np.ndarray:
    """Return a checked loss matrix in class order: truths by row, and predictions by column."""
    loss = by_class("parms['loss']", given, classes, 2)
    require_all("the diagonal of parms['loss']", "0", loss.diagonal(), loss.diagonal() == 0)
    if len(loss) > 1:
        sums = loss.sum(axis=1)
        require_all("each row's sum in parms['loss']", "above 0", sums, sums > 0)
    return loss


def _class_codes(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Return classes from 0. They are checked, since a user's own `init` may have made them."""
    codes = np.subtract(y, 1, dtype=np.intp, casting="unsafe")
    if codes.ndim != 1 or codes.min(initial=0) < 0 or codes.max(initial=0) >= n_classes:
        raise ValueError(f"y must hold class numbers from 1 to {n_classes}; got {brief(y)}")
    return codes


def class_scoring(
    y: np.ndarray,
    wt: np.ndarray,
    parms: Any,
    criterion: Criterion,
    full_search_levels: int = MOST_LEVELS_TRIED_IN_FULL,
) -> Scoring:
    """Describe the search by a criterion whose statistics are each class's weight."""
    n_classes = len(parms["loss"])
    codes = _class_codes(y, n_classes)
    return Scoring(
        np.column_stack([codes, wt * parms["split_scale"][codes]]),
        one_hot=True,
        weights=np.ones(n_classes),
        means=np.arange(1.0, n_classes + 1),  # The side of the lower mean class goes left.
        criterion=criterion,
        noise=np.full(n_classes, ROUNDING),
        is_convex=n_classes == 2,
        full_search_levels=full_search_levels,
    )


def class_method(
    init: Callable[..., Any], describe: Describe, style: Style, name: str, doc: str
) -> Method:
    """Make a method that labels a node by the class of least loss, and splits by `describe`."""
    functions = _ClassFunctions(init, describe)
    return Method(
        Init(init, thread_safe=True),
        CompiledEval(functions.make_evaluator, style),
        CompiledSplit(functions.describe),
        _ClassError(functions),
        scores=CompiledScores(_ranks if style.is_ordinal else _indicators),
        name=name,
        doc=doc,
    )


def _ranks(y: np.ndarray, wt: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return y[:, None]


def _indicators(y: np.ndarray, wt: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return (rows, classes up to the last that they have), true in each row's own class."""
    return (np.arange(1, y.max() + 1)[:, None] == y).T  # The test reads a column at a time.


def _proper_score(parms: Any) -> ProperScore | None:
    """Return the score that is the risk, or None if the loss matrix gives that."""
    return PROPER_SCORES.get(parm(parms, "risk", None))


@dataclass(frozen=True)
class _ClassFunctions:
    """The functions behind a class method's `eval`, `split` and `error`.

    Any of those may be mixed with a user's own `init`, or be called by hand. It then gets parms
    that the method's `init` has not prepared, and so calls that first.
    """

    init: Callable[..., Any]
    describe_prepared: Describe

    def make_evaluator(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> Evaluator:
        return _ClassEvaluator(y, wt, self._prepare(y, wt, parms))

    def describe(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
        return self.describe_prepared(y, wt, self._prepare(y, wt, parms))

    def held_out_loss(
        self, y: np.ndarray, labels: np.ndarray, nodes: np.ndarray, parms: Any
    ) -> np.ndarray:
        """Return the loss of each row i of `y` under the label `labels[nodes[i]]`."""
        score = _proper_score(parms)
        if score is not None:
            return self._held_out_score(score, y, labels, nodes, parms)
        predicted = labels[:, 0].take(nodes)
        parms = self._prepare_for_losses(np.concatenate([y, predicted]), parms)
        losses = parms["loss"] * parms["risk_scale"][:, None]
        n_classes = len(losses)
        cells = _class_codes(y, n_classes) * n_classes + _class_codes(predicted, n_classes)
        return losses.take(cells)

    def _held_out_score(
        self, score: ProperScore, y: np.ndarray, labels: np.ndarray, nodes: np.ndarray, parms: Any
    ) -> np.ndarray:
        n_classes = (labels.shape[1] - 2) // 2
        shares = ClassStyle().shares(labels, n_classes)
        if shares is None or n_classes < 1:
            raise ValueError(
                f"parms['risk'] = {parms['risk']!r} needs the labels of the built-in eval, which "
                f"hold probabilities; got labels of {labels.shape[1]} values"
            )
        risk_scale = self._prepare_for_losses(np.arange(1, n_classes + 1), parms)["risk_scale"]
        truths = _class_codes(y, n_classes)
        return risk_scale[truths] * score.of_rows(truths, nodes, shares)

    def _prepare_for_losses(self, classes: np.ndarray, parms: Any) -> Mapping[str, Any]:
        """Prepare the parms without the training rows, given the class numbers that are in use."""
        if not _is_prepared(parms):
            # Priors act through the classes' shares of the training rows, which are not here.
            if parm(parms, "prior", None) is not None:
                raise ValueError("parms['prior'] needs the built-in init; got an init of your own")
            parms = self._prepare(classes, np.ones(len(classes)), parms)
        return parms

    def _prepare(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> Mapping[str, Any]:
        """Return the parms as the method's own `init` leaves them."""
        if _is_prepared(parms):
            return parms
        keys = ("prior", "loss", "split", "risk")
        given = {key: parms[key] for key in keys if parm(parms, key, None) is not None}
        sizes = [len(given[key]) for key in ("prior", "loss") if key in given]
        n_classes = max([*sizes, int(np.max(y))])
        numbers = _class_codes(y, n_classes) + 1
        return self.init(numbers, None, given, wt, np.arange(1, n_classes + 1))["parms"]


def _is_prepared(parms: Any) -> bool:
    return parm(parms, "risk_scale", None) is not None


class _ClassError(Error):
    """A class method's `error`: the loss of the predicted class, or else a proper score."""

    thread_safe = True

    def __init__(self, functions: _ClassFunctions) -> None:
        self.functions = functions

    def reads_first_value(self, parms: Any) -> bool:
        return _proper_score(parms) is None

    def losses(self, y: Any, labels: np.ndarray, nodes: np.ndarray, parms: Any) -> np.ndarray:
        return self.functions.held_out_loss(np.asarray(y), labels, nodes, parms)

    def __call__(self, y: Any, label: Any, parms: Any) -> np.ndarray:
        labels = np.asarray(label).reshape(len(label), -1)
        return self.losses(y, labels, np.arange(len(labels)), parms)


class _ClassEvaluator:
    """Labels open nodes by their class of least loss. Their risk is that, or a proper score."""

    def __init__(self, y: np.ndarray, wt: np.ndarray, parms: Mapping[str, Any]) -> None:
        n_classes = len(parms["loss"])
        stats = np.column_stack([_class_codes(y, n_classes), wt])
        self.layout, self.table = store_statistics(stats, n_classes, one_hot=True)
        self.loss = np.array(parms["loss"], np.float64, order="C")
        self.risk_scale = np.array(parms["risk_scale"], np.float64)
        self.proper_score = _proper_score(parms)
        self.chances = np.array(parms["chances"], np.float64)
        shapes = (self.loss.shape, self.risk_scale.shape, self.chances.shape)
        if shapes != ((n_classes, n_classes), (n_classes,), (n_classes,)):
            rule = "those that the method's init returns"
            raise ValueError(f"parms must be {rule}; got {brief(parms)}")

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        n_classes = len(self.loss)
        labels = np.empty((len(open_nodes), 2 * n_classes + 2))
        risks = np.empty(len(open_nodes))
        costs = np.empty(n_classes)
        sums = sum_by_node(self.layout, self.table, rows, open_nodes)
        _label_nodes(sums, self.loss, self.risk_scale, self.chances, costs, labels, risks)
        if self.proper_score is not None:
            weights = np.sum(labels[:, 1 : n_classes + 1] * self.risk_scale, axis=1)
            risks = weights * self.proper_score.expected(labels[:, n_classes + 1 : -1])
        return labels, risks


@kernel
def _label_nodes(
    sums: np.ndarray,
    loss: np.ndarray,
    risk_scale: np.ndarray,
    chances: np.ndarray,
    costs: np.ndarray,
    labels: np.ndarray,
    risks: np.ndarray,
) -> None:
    """Fill in each open node's label and risk, from its weight in each class, which is in `sums`.

    `costs` is scratch, with a value for each class.
    """
    n_classes = len(loss)
    for index in range(len(sums)):
        label = labels[index]
        weights = label[1 : n_classes + 1]
        shares = label[n_classes + 1 : 2 * n_classes + 1]
        for k in range(n_classes):
            weights[k] = sums[index, k]

        best = _cheapest_class(weights, loss, risk_scale, costs)
        label[0] = best + 1
        risks[index] = costs[best]
        label[2 * n_classes + 1] = _fill_probabilities(weights, chances, shares)


@helper
def _cheapest_class(
    weights: np.ndarray, loss: np.ndarray, risk_scale: np.ndarray, costs: np.ndarray
) -> int:
    """Write into `costs` the loss of predicting each class, and return the first of the least."""
    n_classes = len(weights)
    for guess in range(n_classes):
        costs[guess] = 0.0
    for truth in range(n_classes):
        if weights[truth] > 0:
            for guess in range(n_classes):
                costs[guess] += weights[truth] * risk_scale[truth] * loss[truth, guess]
    best = 0
    for guess in range(n_classes):
        if costs[guess] < costs[best] * (1 - TOLERANCE):
            best = guess
    return best


@helper
def _fill_probabilities(weights: np.ndarray, chances: np.ndarray, shares: np.ndarray) -> float:
    """Write into `shares` each class's probability within a node, and return the node's own."""
    # The sum is compensated. R's has extended precision, and the last bit decides how 0.275 prints.
    total = 0.0
    lost = 0.0
    for k in range(len(weights)):
        shares[k] = weights[k] * chances[k]
        new_total = total + shares[k]
        lost += max(total, shares[k]) - new_total + min(total, shares[k])
        total = new_total
    total += lost
    for k in range(len(weights)):
        shares[k] = shares[k] / total if total else 1 / len(weights)
    return min(total, 1.0)
