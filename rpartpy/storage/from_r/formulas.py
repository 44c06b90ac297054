"""Translating an rpart object's `terms`: its response, predictors and offsets.

R keeps each as a syntax tree, which becomes one of ours node by node, so no text is parsed. Ours
must then be learnt, and there are no rows to learn from. It is learnt on made-up rows instead,
which settle only each column's kind. A call that would learn more than that is refused.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...base.checks import brief
from ...columns.levels import parse_cell
from ...columns.times import UNKNOWN_ZONE
from ...columns.variables import Variable
from ...formula.algebra import Formula
from ...formula.design import Encoder
from ...formula.functions import FUNCTION_NAMES, match_arguments
from ...formula.functions.factors import NA_LEVEL
from ...formula.functions.logic import COMPARISONS, ORDERINGS
from ...formula.functions.summaries import STATISTICS
from ...formula.learning import Learner
from ...formula.nodes import (
    Call,
    Column,
    Computed,
    Constant,
    Node,
    call,
    children_of,
    columns_in,
    walk,
)
from ...formula.terms import Source, Term
from ...formula.vectors import FACTOR_KINDS, vector_kind, vector_of
from ..checks import Refusal, require
from .objects import RValue

# The kind of predictor for each of R's data classes. Dates and durations are all "other".
_KINDS = {
    "numeric": "number",
    "nmatrix.1": "number",
    "logical": "boolean",
    "factor": "factor",
    "character": "factor",
    "ordered": "ordered",
}
_OPERATORS = ("+", "-", "*", "/", "^", "%%", "%/%", "&", "|", "!", *COMPARISONS)
_FUNCTIONS = FUNCTION_NAMES - {"C", "center", "standardize"}  # These are patsy's.
_PACKAGES = ("base", "stats", "survival")
_SUMMARIES = (*STATISTICS, "quantile", "IQR")
_TO_NUMBERS = ("as.numeric", "as.double", "as.integer")
_TO_FACTORS = ("factor", "as.factor", "droplevels", "relevel", "addNA", "as.character")
_ABBREVIATIONS = {"T": True, "F": False}
_MADE_UP_ROWS = 2


class _ModelColumn(NamedTuple):
    """A column of R's model frame: the response, a predictor, an offset or a removed term."""

    name: str  # as in the model frame
    label: str  # as in a formula, where an odd name has backquotes
    expression: RValue
    data_class: str
    levels: list[str]


def read_levels(levels: RValue) -> list[str]:
    return [NA_LEVEL if level is None else level for level in levels.texts()]


def translate_formula(fit: RValue, cuts: Mapping[str, Sequence[float]]) -> Encoder:
    """Return the encoder of an rpart object. `cuts` are those of each predictor, by its name."""
    terms = fit["terms"]
    columns = _read_model_columns(fit)
    known = {
        column.expression.symbol(): column
        for column in columns
        if column.expression.type == "SYM" and column.data_class in _KINDS
    }
    by_label = {column.label: column for column in columns}
    predictors = [by_label[label] for label in terms.attribute("term.labels").texts()]
    translated = [_translate_predictor(each, known, cuts.get(each.name, ())) for each in predictors]

    places = terms.attribute("offset")
    offsets = [] if places.is_null else [columns[int(place) - 1] for place in places.numbers()]
    formula = Formula(
        response=_translate_for_reestimating(columns[0], known),
        predictors=[source for source, _ in translated],
        offsets=[_translate_for_reestimating(each, known) for each in offsets],
    )
    right_side = " + ".join(column.label for column in (*predictors, *offsets))
    variables = [variable for _, variable in translated]
    return Encoder(f"{columns[0].label} ~ {right_side}", formula, variables)


def _read_model_columns(fit: RValue) -> list[_ModelColumn]:
    """Describe the columns of the model frame. The response is first."""
    terms = fit["terms"]
    # Unlike "variables", these hold the centre and the scale that `scale(x)` learnt.
    _, *expressions = (expression for _, expression in terms.attribute("predvars").items())
    labels = terms.attribute("factors").dimnames(0)
    data_classes = terms.attribute("dataClasses").texts()
    names = terms.attribute("dataClasses").attribute("names").texts()
    require(len(expressions) == len(labels) <= len(names), "the terms do not match")

    xlevels = fit.attribute("xlevels")
    levels = [fit.attribute("ylevels"), *(xlevels.get(name) for name in names[1:])]
    fields = zip(names, labels, expressions, data_classes, map(read_levels, levels))
    return [_ModelColumn(*each) for each in fields]


def _translate_predictor(
    column: _ModelColumn, known: Mapping[str, _ModelColumn], cuts: Sequence[float]
) -> tuple[Source, Variable]:
    """Return where a predictor comes from, and how it is encoded."""
    is_bare = column.expression.type == "SYM"
    if is_bare and column.data_class == "other":
        return _translate_time(column.name, cuts)
    source = _translate_source(column, known)
    if column.data_class not in _KINDS:
        found = "dates or durations" if column.data_class == "other" else "several columns"
        raise _refusal_of(column, f"it holds {found}")
    if is_bare and NA_LEVEL in column.levels:
        source = Term(column.name, call("addNA", Column(column.name, "text", "text")))
    return source, Variable(_KINDS[column.data_class], tuple(column.levels))


def _translate_time(name: str, cuts: Sequence[float]) -> tuple[Source, Variable]:
    """Tell a Date from a POSIXct by its cuts, since R records neither the class nor the unit.

    Where they leave a doubt, the predictor is R's own number. If that may be a count of days, it
    takes dates too. A wrong guess gives no wrong prediction, since any other column is refused.
    """
    if not cuts:  # Its values are never used, so any kind will do.
        return Term(name, call("as.numeric", Column(name))), Variable("number")
    largest = max(map(abs, cuts))
    are_half_days = all((2 * cut).is_integer() for cut in cuts)
    if are_half_days and 5000 < largest < 100_000:  # as days, from 1983 to 2243
        return name, Variable("date", is_daily=True)
    if largest > 1e8:  # as seconds, after 1973
        return name, Variable("date", zone=UNKNOWN_ZONE)
    return name, Variable("number", is_daily=are_half_days and largest < 100_000)


def _translate_for_reestimating(column: _ModelColumn, known: Mapping[str, _ModelColumn]) -> Source:
    """Translate a response or an offset. Predicting needs neither, so neither is refused.

    One that cannot be computed here becomes a column, named as it was written.
    """
    try:
        return _translate_source(column, known)
    except Refusal:
        return column.name


def _translate_source(column: _ModelColumn, known: Mapping[str, _ModelColumn]) -> Source:
    """Return a bare column's name, or else a learnt term. `known` are the bare columns."""
    if column.expression.type == "SYM":
        return column.name
    try:
        written = _with_fitted_levels(_translate_expression(column.expression, known), column)
        with np.errstate(all="ignore"):
            learnt = _RowlessLearner(written, column.levels, known).compute(written).node
    except (TypeError, ValueError) as error:
        raise _refusal_of(column, str(error)) from error
    if isinstance(learnt, Call) and learnt.function == "Surv":
        # Whether 1 or 2 marked an event is not recorded, so new rows decide, as they do in R.
        learnt = call("Surv", *learnt.operands, durations=False)
    return Term(column.name, learnt)


def _refusal_of(column: _ModelColumn, reason: str) -> Refusal:
    return Refusal(
        f"the term {column.label} cannot be computed here: {reason.rstrip('.')}. In R, make it a "
        "column of numbers or a factor, and fit again."
    )


# From R's syntax tree to a written one


def _translate_expression(
    expression: RValue, known: Mapping[str, _ModelColumn], may_be_flag: bool = False
) -> Node:
    """Return the written tree. `may_be_flag` says that T or F is more likely so than a column."""
    if expression.type == "SYM":
        name = expression.symbol()
        if name not in known and name == "pi":
            return Constant(math.pi)
        if name not in known and name in _ABBREVIATIONS and may_be_flag:
            return Constant(_ABBREVIATIONS[name])
        return Column(name)
    if expression.type != "LANG":
        return Constant(_translate_constant(expression))

    (_, head), *arguments = expression.items()
    function = _function_name(head)
    if function not in (*_FUNCTIONS, *_OPERATORS, "(", ":", "%in%", "offset"):
        raise ValueError(f"there is no function {function!r}")
    unnamed = []
    named = {}
    for name, argument in arguments:
        takes_flag = bool(name) or function in ("==", "!=", "ifelse")
        node = _translate_expression(argument, known, takes_flag)
        if name:
            named[name] = node
        else:
            unnamed.append(node)

    if function in ("(", "offset") or (function == "+" and len(unnamed) == 1):
        function = "I"
    if function in _OPERATORS:
        return call(function, *unnamed)
    return match_arguments(function, unnamed, named)


def _function_name(head: RValue) -> str:
    """Name the function of a call. `base::log` is "log", and `splines::ns` keeps its package."""
    if head.type == "SYM":
        return head.symbol()
    parts = [part for _, part in head.items()] if head.type == "LANG" else []
    if len(parts) != 3 or any(part.type != "SYM" for part in parts):
        raise ValueError("it calls a function that has no name")
    operator, package, name = (part.symbol() for part in parts)
    return name if operator == "::" and package in _PACKAGES else f"{package}{operator}{name}"


def _translate_constant(constant: RValue) -> Any:
    """Return a scalar, or a list for a vector that `bquote` put into the formula."""
    if constant.is_null:
        return None
    if constant.classes:
        raise ValueError(f"it holds a constant of class {brief(constant.classes[0])}")
    values: list[Any]
    if constant.type == "STR":
        values = [math.nan if text is None else text for text in constant.texts()]
    elif constant.type == "LGL":
        values = [each if math.isnan(each) else bool(each) for each in constant.numbers().tolist()]
    else:
        values = constant.numbers().tolist()
    return values[0] if len(values) == 1 else values


def _with_fitted_levels(written: Node, column: _ModelColumn) -> Node:
    """Leave the order and the names of a factor term's levels to those that R recorded."""
    if not isinstance(written, Call) or not column.levels:
        return written
    if written.function in ("ordered", "as.ordered"):
        return replace(written, function="factor")
    if written.function == "cut" and "labels" not in written.options:
        return replace(written, options={**written.options, "labels": Constant(column.levels)})
    return written


# From a written tree to a learnt one


class _RowlessLearner(Learner):
    """A learner on made-up rows, which refuses each call whose result would depend on them.

    `levels` are the term's own, and `known` are the formula's bare columns, whose kinds R records.
    """

    def __init__(
        self, written: Node, levels: Sequence[str], known: Mapping[str, _ModelColumn]
    ) -> None:
        self.known = known
        examples = _guess_examples(written, levels)
        columns = {}
        for name in columns_in(written):
            if name in known and known[name].data_class != "character":
                columns[name] = _made_up_column(known[name])
            else:
                example = examples.get(name, "1" if name in known else 1.0)
                columns[name] = vector_of([example] * _MADE_UP_ROWS)
        self.untyped = columns.keys() - known.keys() - examples.keys()
        super().__init__(columns, _MADE_UP_ROWS)

    def visit_column(self, node: Column) -> Computed:
        """Record no kind for a column that is only assumed to hold numbers. SQL would cast it."""
        if node.name in self.untyped:
            return Computed(node, self.columns[node.name])
        return super().visit_column(node)

    def visit_call(self, node: Call, arguments: Sequence[Computed]) -> Computed:
        operands = self.operands_of(node, arguments)
        if not all(operand.is_constant for operand in operands):
            lack = self._what_is_lacking(node.function, operands, self.options_of(node, arguments))
            if lack:
                raise ValueError(f"{node.function!r} needs {lack}, which R did not save")
        return super().visit_call(node, arguments)

    def _what_is_lacking(
        self, function: str, operands: Sequence[Computed], options: Mapping[str, Any]
    ) -> str:
        """Name what a call on columns needs to know of the training rows; "" if nothing."""
        if function in _SUMMARIES:
            return "the training rows"
        if function == "cut" and len(vector_of(options["breaks"])) == 1:
            return "the range of the training rows"
        if function == "scale":
            if options.get("center", True) is True or options.get("scale", True) is True:
                return "the centre and the scale of the training rows"
        elif function in ("factor", "ordered"):
            if options.get("labels") is not None and options.get("levels") is None:
                return "the levels of the training rows"
        elif function in (*_TO_NUMBERS, *ORDERINGS):
            for operand in operands:
                kind = vector_kind(operand.values)
                if kind in FACTOR_KINDS and not self._has_fixed_levels(operand.node):
                    return "the levels of the training rows"
                if function in ORDERINGS and kind == "text" and not operand.is_constant:
                    # It may be a date, an ordered factor, or text in the order of R's locale.
                    return "the order of its column's values"
                # A factor would give its codes, and a date its days.
                may_be_either = kind == "number" or isinstance(operand.node, Column)
                is_known = self.known.keys() >= set(columns_in(operand.node))
                if function in _TO_NUMBERS and may_be_either and not is_known:
                    return "the class of its column"
        return ""

    def _has_fixed_levels(self, factor: Node) -> bool:
        """Whether a learnt factor has the levels that it had in R, and not made-up ones."""
        if isinstance(factor, Call):
            return factor.function == "cut" or "levels" in factor.options
        return True


def _made_up_column(column: _ModelColumn) -> Any:
    """Make up the values of a bare column: numbers, logical values, or a factor with its levels."""
    kind = _KINDS[column.data_class]
    if kind in FACTOR_KINDS:
        return pd.Categorical.from_codes([0] * _MADE_UP_ROWS, column.levels, kind == "ordered")
    return np.ones(_MADE_UP_ROWS, bool if kind == "boolean" else float)


def _guess_examples(written: Node, levels: Sequence[str]) -> dict[str, Any]:
    """Make up a value for each column whose use shows that it holds something else than numbers.

    >>> _guess_examples(call("==", Column("sex"), "male"), [])
    {'sex': 'male'}
    """
    examples: dict[str, Any] = {}
    for node in walk(written):
        if isinstance(node, Call):
            example = _example_for(node)
            for operand in node.operands[:1] if node.function == "ifelse" else node.operands:
                if isinstance(operand, Column) and example is not None:
                    examples[operand.name] = example

    # The levels of a term such as factor(x) are values of its column.
    node = written
    reference = None
    while isinstance(node, Call) and node.function in _TO_FACTORS and "labels" not in node.options:
        reference = node.option("ref", reference)
        node = node.operands[0]
    if isinstance(node, Column) and levels:
        examples[node.name] = _example_among(levels, reference)
    elif isinstance(node, Call) and node.function == "interaction":
        pieces = [level.split(node.option("sep", ".")) for level in levels]
        if all(len(each) == len(node.operands) for each in pieces):
            for operand, own_levels in zip(node.operands, zip(*pieces)):
                if isinstance(operand, Column):
                    examples[operand.name] = _example_among(own_levels)
    return examples


def _example_among(levels: Sequence[str], preferred: Any = None) -> Any:
    """Return one of the levels: as a number or a logical value if they all spell one."""
    level = preferred if isinstance(preferred, str) else levels[0]
    is_text = any(parse_cell(each) is None for each in levels if each != NA_LEVEL)
    return level if is_text else parse_cell(level)


def _example_for(node: Call) -> Any:
    """Return a value of the kind that a call's columns must hold, or None if nothing shows that."""
    if node.function in ("!", "&", "|", "xor", "ifelse"):
        return True
    if node.function == "as.Date":
        return "2000-01-01"
    if node.function == "interaction":
        return "a"
    if node.function in (*COMPARISONS, "%in%"):
        others = children_of(node)
    else:
        others = [node.options[name] for name in ("levels", "ref") if name in node.options]
    for other in others:
        if isinstance(other, Call) and other.function == "as.Date":
            return pd.Timestamp("2000-01-01")
        is_vector = isinstance(other, Call) and other.function == "c"
        for item in children_of(other) if is_vector else [other]:
            if isinstance(item, Constant) and isinstance(item.value, str | bool):
                return item.value
    return None
