"""`check_method`: try a user's method, and say what is wrong or doubtful."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..base.types import ByRow, Data
from ..control import Control, merge_control
from ..fit.inputs import FitInputs, read_call
from ..fit.threads import user_code_lock
from ..formula.namespace import callers_namespace
from ..methods.init_result import FORMATS
from ..methods.protocol import Method, MethodName
from ..model.fitting import grow_fit
from ..model.node_texts import node_texts
from .method_doubts import doubt_calls, doubt_losses, doubt_nodes, why_no_split

_FEW_ROWS, _MANY_ROWS = 500, 10_000


@dataclass(repr=False)
class MethodReport:
    """What `check_method` found. It prints in plain words, and is true if it found nothing.

    Attributes
    ----------
    problems : list of str
        Mistakes that would stop a fit.
    doubts : list of str
        What would let a fit run, but perhaps give a wrong tree.
    """

    problems: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not (self.problems or self.doubts)

    def __repr__(self) -> str:
        lines = [f"Wrong: {each}" for each in self.problems] + [
            f"Doubtful: {each}" for each in self.doubts
        ]
        return "\n".join(lines) or "The method passed every check."


def check_method(
    method: Method | MethodName | Mapping[str, Any],
    formula: str,
    data: Data,
    *,
    weights: ByRow | None = None,
    parms: Any = None,
    **control_arguments: Any,
) -> MethodReport:
    """Try a method on a sample of the data, and say what is wrong or doubtful.

    Wrong shapes and exceptions are wrong. These are doubtful:

    - a method that never splits, or whose splits raise the deviance;
    - a label that is NaN;
    - an `error` that is negative, or on another scale than the deviance;
    - results that depend on the order of the rows or on earlier calls, or that ignore the weights.

    The sample is 500 rows, or up to 10,000 if those give no tree.

    Parameters
    ----------
    method : Method or dict
    formula, data, weights, parms, **control_arguments
        As for `rpart`.

    Returns
    -------
    MethodReport

    Examples
    --------
    >>> from rpartpy import Method, anova, datasets
    >>> def unweighted(y, wt, parms):
    ...     return {"label": y.mean(), "deviance": ((y - y.mean()) ** 2).sum()}
    >>> method = Method(anova.init, unweighted, anova.split)
    >>> check_method(method, "Temp ~ .", datasets.load("airquality"))
    Doubtful: eval ignores the weights: changing them changes nothing.
    """
    control = merge_control(None, control_arguments)
    call = read_call(
        formula, data, callers_namespace(), weights=weights, method=method, parms=parms
    )
    inputs = call.inputs.usable()
    shuffled = np.random.default_rng(0).permutation(inputs.rows)
    with user_code_lock(inputs.method):
        # A method may well need more rows in a node than a small sample has.
        for size in (_FEW_ROWS, _MANY_ROWS):
            report, has_split = _try(replace(inputs, rows=np.sort(shuffled[:size])), control)
            if (has_split and not report.problems) or size >= len(shuffled):
                break
    return report


def _try(inputs: FitInputs, control: Control) -> tuple[MethodReport, bool]:
    """What is wrong or doubtful on these rows, and whether the method splits them."""
    report, reason = MethodReport(), None
    try:
        fit = grow_fit(inputs, control, None, None, False)
        reason = None if fit.tree.is_split[0] else why_no_split(inputs, control)
        report.doubts += [reason] if reason else []
        report.doubts += doubt_nodes(fit.tree)
        assert fit.training is not None
        if not np.isnan(fit.tree.labels).any():  # Or else all that follows would complain of it.
            report.doubts += doubt_losses(fit.tree, fit.training)
            grow_fit(inputs, control, np.arange(len(inputs.rows)) % 5, None, False)
            for kind in FORMATS:
                node_texts(fit, kind, 4)
            variables = inputs.design.encoder.variables
            report.doubts += dict.fromkeys(doubt_calls(fit.training, variables, control.minbucket))
    except Exception as error:
        report.problems.append(_describe(error))
    return report, reason is None


def _describe(error: Exception) -> str:
    ours = Path(__file__).parents[1]
    frames = [
        each
        for each in traceback.extract_tb(error.__traceback__)
        if ours not in Path(each.filename).parents
    ]
    if not frames:
        return str(error)
    place = f"{frames[0].filename}, line {frames[0].lineno}"
    return f"{frames[0].name} raised {type(error).__name__}: {error} ({place})"
