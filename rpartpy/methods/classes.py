"""What the methods for a categorical response share.

`y` holds class numbers from 1. A label is the class of least loss, each class's weight, each
class's probability, and the node's own probability. The parms that `init` returns hold `loss`,
and what a unit of each class's weight counts for in risk (`risk_scale`), in splitting
(`split_scale`), and as a probability (`chances`).
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd

from .._jit.compilation import helper, kernel
from .._jit.criterion import Criterion
from .._jit.structs import Floats, FloatTable, Struct
from ..base.checks import brief, float_array, require_all
from ..engine.evaluation import CompiledEvaluator
from ..engine.frontier import Evaluator
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from ..engine.search.scoring import Scoring
from ..engine.search.statistics import weights_for_kernels
from ..engine.tree import TOLERANCE
from .gains import ROUNDING
from .parms import parm
from .parts import CompiledError, CompiledEval, CompiledSplit, thread_safe
from .protocol import Method
from .style import Style

MOST_CLASSES = 1000


def number_classes(y: Any, classes: Any, method: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's class number, and the classes."""
    if y.ndim != 1:
        raise ValueError(f"method {method!r} needs a response of one column; got {y.shape[1]}")
    if isinstance(y, pd.Categorical):
        codes, classes = y.codes, y.categories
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
    """A vector or matrix in class order. One that has labels is aligned by them."""
    if isinstance(given, Mapping):
        given = pd.Series(given) if dimensions == 1 else pd.DataFrame.from_dict(given, "index")
    if isinstance(given, pd.Series | pd.DataFrame):
        places = [_places(name, labels, classes) for labels in given.axes]
        given = given.to_numpy()[np.ix_(*places)]
    values, shape = float_array(name, given), (len(classes),) * dimensions
    if values.shape != shape:
        rule = f"shape {shape}, for the classes {brief(list(classes))}"
        raise ValueError(f"{name} must have {rule}; got {values.shape}")
    require_all(name, "finite", values, np.isfinite(values))
    require_all(name, "not negative", values, (values >= 0) | signed)
    return values


def _places(name: str, labels: pd.Index, classes: pd.Index) -> np.ndarray:
    if len(labels) == len(classes) and set(labels) == set(classes):
        places = {label: place for place, label in enumerate(labels)}
        return np.array([places[label] for label in classes])
    if isinstance(labels, pd.RangeIndex):
        return np.arange(len(labels))
    rule = f"labelled by the classes {brief(list(classes))}"
    raise ValueError(f"{name} must be {rule}; got {brief(list(labels))}")


def read_loss(given: Any, classes: pd.Index) -> np.ndarray:
    """A checked loss matrix in class order: truths by row, and predictions by column."""
    loss = by_class("parms['loss']", given, classes, 2)
    require_all("the diagonal of parms['loss']", "0", loss.diagonal(), loss.diagonal() == 0)
    sums = loss.sum(axis=1)
    require_all("each row's sum in parms['loss']", "above 0", sums, (sums > 0) | (len(loss) == 1))
    return loss


def class_parms(
    y: np.ndarray, wt: np.ndarray, parms: Any, init: Callable[..., Mapping[str, Any]]
) -> Mapping[str, Any]:
    """The parms as a method's own `init` leaves them. After a user's `init`, it is run now."""
    if parm(parms, "risk_scale", None) is not None:
        return parms
    given = {key: parm(parms, key, None) for key in ("prior", "loss", "split", "risk")}
    given = {key: value for key, value in given.items() if value is not None}
    sizes = [len(given[key]) for key in ("prior", "loss") if key in given]
    count = max([*sizes, int(np.max(y))])
    return init(class_codes(y, count) + 1, None, given, wt, np.arange(1, count + 1))["parms"]


def class_codes(y: np.ndarray, count: int) -> np.ndarray:
    """Classes from 0, checked, since a user's own init may have made them."""
    codes = np.subtract(y, 1, dtype=np.intp, casting="unsafe")
    # Read as unsigned, a negative code is a huge one.
    if codes.ndim != 1 or np.any(codes.view(np.uintp) >= count):
        raise ValueError(f"y must hold class numbers from 1 to {count}; got {brief(y)}")
    return codes


def class_scoring(
    y: np.ndarray, wt: np.ndarray, parms: Any, criterion: Criterion, **options: Any
) -> Scoring:
    """The `Scoring` of a criterion over each side's weight by class."""
    count = len(parms["loss"])
    codes = class_codes(y, count)
    stats = np.empty((len(codes), 2))
    stats[:, 0], stats[:, 1] = codes, wt * parms["split_scale"][codes]
    options = {"one_hot": True, "full_search_levels": MOST_LEVELS_TRIED_IN_FULL, **options}
    units, numbers = np.ones(count), np.arange(1.0, count + 1)
    return Scoring(
        stats, units, numbers, criterion, ROUNDING * units, is_convex=count == 2, **options
    )


class _Rows(Struct):
    codes: Annotated[np.ndarray, np.uint16, 1]
    wt: Floats  # empty if all are 1
    risk_scale: Floats
    loss: FloatTable
    chances: Floats
    tallies: FloatTable  # by class; all zeros between uses
    costs: Floats  # by class


@helper
def _evaluate_node(data: _Rows, rows: np.ndarray, tree: int, label: np.ndarray) -> float:
    count, tallies, costs, wt = len(data.loss), data.tallies, data.costs, data.wt
    weights, shares, chance, lost, best = label[1:], label[1 + count :], 0.0, 0.0, 0
    # Four tallies take turns, so that a run of one class need not wait on itself.
    for at in range(len(rows)):
        tallies[data.codes[rows[at]], at & 3] += wt[rows[at]] if len(wt) else 1.0
    for guess in range(count):
        own, costs[guess] = tallies[guess], 0.0
        weights[guess] = own[0] + own[1] + own[2] + own[3]
    tallies[:] = 0
    for truth in range(count):
        share = shares[truth] = weights[truth] * data.chances[truth]
        # R sums in extended precision, and the last bit decides how 0.275 prints.
        total = chance + share
        chance, lost = total, lost + (max(chance, share) - total + min(chance, share))
        for guess in range(count if share else 0):
            costs[guess] += weights[truth] * data.risk_scale[truth] * data.loss[truth, guess]
    chance += lost
    for guess in range(count):
        shares[guess] = shares[guess] / chance if chance else 1 / count
        if costs[guess] < costs[best] * (1 - TOLERANCE):
            best = guess
    label[0], shares[count] = best + 1, min(chance, 1.0)
    return costs[best]


@kernel
def _evaluate(
    data: _Rows, rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, risks: np.ndarray
) -> None:
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        risks[index] = _evaluate_node(data, rows[node.start : node.stop], node.tree, labels[index])


def _bind(y: np.ndarray, wt: np.ndarray, parms: Any, init: Callable[..., Any]) -> Evaluator:
    parms = class_parms(y, wt, parms, init)
    count = len(parms["loss"])
    codes = class_codes(y, count).astype(np.uint16)
    scale, loss, chances = (
        np.array(parms[key], np.float64, order="C") for key in ("risk_scale", "loss", "chances")
    )
    if not scale.shape == chances.shape == (count,) or loss.shape != (count, count):
        raise ValueError(f"parms must be those that the method's init returns; got {brief(parms)}")
    setting = (codes, weights_for_kernels(wt), scale, loss, chances)
    return CompiledEvaluator(
        _evaluate,
        2 * count + 2,
        lambda parms: _Rows(*setting, np.zeros((count, 4)), np.empty(count)),
    )


def _held_out_loss(
    y: np.ndarray, predicted: np.ndarray, parms: Any, init: Callable[..., Any]
) -> np.ndarray:
    if parm(parms, "risk_scale", None) is None:
        if parm(parms, "prior", None) is not None:
            raise ValueError("parms['prior'] needs the built-in init; got an init of your own")
        both = np.concatenate([y, predicted])
        parms = class_parms(both, np.ones(len(both)), parms, init)
    losses = parms["loss"] * parms["risk_scale"][:, None]
    return losses.take(
        class_codes(y, len(losses)) * len(losses) + class_codes(predicted, len(losses))
    )


def class_method(
    init: Callable[..., Any],
    describe: Callable[[np.ndarray, np.ndarray, Any], Scoring],
    style: Style,
    name: str,
    doc: str,
) -> Method:
    """A method that labels a node by the class of least loss, and splits as `describe` says."""
    return Method(
        thread_safe(init),
        CompiledEval(partial(_bind, init=init), style),
        CompiledSplit(partial(_describe, describe=describe, init=init)),
        CompiledError(partial(_held_out_loss, init=init)),
        name=name,
        doc=doc,
    )


def _describe(
    y: np.ndarray, wt: np.ndarray, parms: Any, describe: Callable[..., Scoring], init: Any
) -> Scoring:
    return describe(y, wt, class_parms(y, wt, parms, init))
