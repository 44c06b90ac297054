"""`check_method`: try a user's method, and say what is wrong or doubtful."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..control import merge_control
from ..fit.inputs import FitInputs, TrainingRows, read_inputs
from ..fit.threads import user_code_lock
from ..formula.design import build_design
from ..formula.frames import as_frame
from ..formula.namespace import callers_namespace
from ..methods.init_result import FORMATS
from ..methods.plain import declares
from ..model.fitting import grow_fit
from ..model.node_texts import node_texts

_MOST_ROWS, _MOST_PREDICTORS = 500, 20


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
    method: Any,
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    parms: Any = None,
    **control_arguments: Any,
) -> MethodReport:
    """Try a method as the engine will, on up to 500 rows.

    It looks for wrong shapes and exceptions, for results that depend on the order of the rows or
    on earlier calls, and for weights that are ignored.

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
    namespace, frame = callers_namespace(), as_frame(data, "data")
    control, report = merge_control(None, control_arguments), MethodReport()
    design = build_design(formula, frame, namespace)
    inputs = read_inputs(design, frame, namespace, weights, method=method, parms=parms).usable()
    generator = np.random.default_rng(0)
    inputs = replace(inputs, rows=np.sort(generator.permutation(inputs.rows)[:_MOST_ROWS]))
    try:
        with user_code_lock(inputs.method):
            fit = grow_fit(inputs, control, np.arange(len(inputs.rows)) % 3, None, False)
            for kind in FORMATS:
                node_texts(fit, kind, 4)
            assert fit.training is not None
            report.doubts += dict.fromkeys(_doubts(inputs, fit.training, generator))
    except Exception as error:
        report.problems.append(_describe(error))
        return report
    nodes = fit.tree.nodes
    below = nodes["risk"][nodes["left"]] + nodes["risk"][nodes["right"]]
    for number in nodes["number"][fit.tree.is_split & (below > nodes["risk"] * 1.05)][:1]:
        report.doubts.append(
            f"eval gives the children of node {number} more deviance than the node itself."
        )
    return report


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


def _doubts(
    inputs: FitInputs, training: TrainingRows, generator: np.random.Generator
) -> Iterator[str]:
    bound, method, encoder = training.bound, inputs.method, inputs.design.encoder
    rows = np.flatnonzero(bound.weights)

    def call(
        function: Callable[..., Any], rows: np.ndarray, weights: np.ndarray, *others: Any
    ) -> Any:
        extras = {"rows": bound.positions[rows]} if declares(function, "rows") else {}
        return function(bound.y[rows], weights[rows], *others, **extras)

    def evaluate(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        result = call(method.eval, rows, weights, bound.parms)
        return np.append(result["label"], result["deviance"])

    yield from _compare(
        "eval", evaluate, rows, generator.permutation(rows), bound.weights, generator
    )
    for var, variable in enumerate(encoder.variables[:_MOST_PREDICTORS]):
        is_cut, values = variable.kind != "factor", training.x[var] + (variable.kind == "ordered")
        present = rows[~np.isnan(values[rows])]
        if len(np.unique(values[present])) < 2:
            continue

        def score(
            rows: np.ndarray,
            weights: np.ndarray,
            values: np.ndarray = values,
            is_cut: bool = is_cut,
        ) -> np.ndarray:
            x = values[rows] if is_cut else values[rows].astype(np.intp)
            goodness = np.ravel(
                call(method.split, rows, weights, x, bound.parms, is_cut)["goodness"]
            )
            return goodness[np.diff(values[rows]) > 0] if is_cut else goodness.max(keepdims=True)

        orders = [
            each[np.argsort(values[each], kind="stable")]
            for each in (present, generator.permutation(present))
        ]
        part = f"split, on {'continuous predictors' if is_cut else 'factors'},"
        yield from _compare(part, score, orders[0], orders[1], bound.weights, generator)


def _compare(
    part: str,
    run: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rows: np.ndarray,
    shuffled: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> Iterator[str]:
    first = run(rows, weights)

    def is_same(other: np.ndarray) -> bool:
        return np.allclose(first, other, 1e-6, 1e-9 * np.nanmax(abs(first)), equal_nan=True)

    if not is_same(run(rows, weights)):
        yield f"{part} gives different answers to the same call."
    elif not is_same(run(shuffled, weights)):
        yield f"{part} depends on the row order: shuffling the rows changes its answer."
    if first.any() and is_same(run(rows, weights * generator.integers(1, 9, len(weights)))):
        yield f"{part} ignores the weights: changing them changes nothing."
