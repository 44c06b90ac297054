"""`check_method`: try a user's method, and say what is wrong or doubtful."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .control import merge_control
from .display.words import node_texts
from .fitting import fit_study
from .formula.design import build_design
from .formula.frames import as_frame
from .methods.adapter import declares
from .methods.learner import FORMATS
from .threads import turn_for
from .training import Study, Training, callers_namespace, read_study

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
    study = read_study(design, frame, namespace, weights, method=method, parms=parms).usable()
    generator = np.random.default_rng(0)
    study = replace(study, rows=np.sort(generator.permutation(study.rows)[:_MOST_ROWS]))
    try:
        with turn_for(study.method):
            fit = fit_study(study, control, np.arange(len(study.rows)) % 3, None, False)
            for kind in FORMATS:
                node_texts(fit, kind, 4)
            assert fit.training is not None
            report.doubts += dict.fromkeys(_doubts(study, fit.training, generator))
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
    ours = Path(__file__).parent
    frames = [
        each
        for each in traceback.extract_tb(error.__traceback__)
        if ours not in Path(each.filename).parents
    ]
    if not frames:
        return str(error)
    place = f"{frames[0].filename}, line {frames[0].lineno}"
    return f"{frames[0].name} raised {type(error).__name__}: {error} ({place})"


def _doubts(study: Study, training: Training, generator: np.random.Generator) -> Iterator[str]:
    learner, method, encoder = training.learner, study.method, study.design.encoder
    rows = np.flatnonzero(learner.weights)

    def call(
        function: Callable[..., Any], rows: np.ndarray, weights: np.ndarray, *others: Any
    ) -> Any:
        extras = {"rows": learner.positions[rows]} if declares(function, "rows") else {}
        return function(learner.y[rows], weights[rows], *others, **extras)

    def evaluate(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        result = call(method.eval, rows, weights, learner.parms)
        return np.append(result["label"], result["deviance"])

    yield from _compare(
        "eval", evaluate, rows, generator.permutation(rows), learner.weights, generator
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
                call(method.split, rows, weights, x, learner.parms, is_cut)["goodness"]
            )
            return goodness[np.diff(values[rows]) > 0] if is_cut else goodness.max(keepdims=True)

        orders = [
            each[np.argsort(values[each], kind="stable")]
            for each in (present, generator.permutation(present))
        ]
        part = f"split, on {'continuous predictors' if is_cut else 'factors'},"
        yield from _compare(part, score, orders[0], orders[1], learner.weights, generator)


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
