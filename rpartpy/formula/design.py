"""Encoding a frame by a formula: the arrays that a fit needs, and the means to encode new rows.

>>> frame = pd.DataFrame({"y": [1.0, 2.0, 3.0], "x": [1, 2, 6], "g": ["b", "a", "b"]})
>>> design = build_design("y ~ g + I(x - mean(x))", frame, {})
>>> design.x.tolist()
[[1.0, 0.0, 1.0], [-2.0, -1.0, 3.0]]
>>> new_rows = Table(pd.DataFrame({"x": [10], "g": ["a"]}), "newdata")
>>> [column.tolist() for column in design.encoder.encode(new_rows, [0, 1])]
[[0.0], [7.0]]
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.checks import require_all, warn
from ..columns.frames import Table
from ..columns.identifiers import is_identifier
from ..columns.levels import restore_bytes
from ..columns.values import array_of, as_floats, as_response, kind_of, quote_name
from ..columns.variables import (
    Variable,
    encode_variables,
    learn_variables,
    note_held_levels,
    read_response_column,
    withhold_levels,
)
from .algebra import Formula, formula_text, parse_formula
from .nodes import Call
from .terms import Source, Term, columns_of, name_of
from .withheld_levels import (
    remembers_levels,
    require_no_excluded_levels,
    withhold_all_levels,
    withhold_excluded_levels,
)


@dataclass(frozen=True, eq=False)
class Encoder:
    """A formula with all that it learnt from the training data, such as levels and means."""

    text: str
    formula: Formula
    variables: Sequence[Variable]  # how each predictor's values become floats

    @cached_property
    def names(self) -> list[str]:
        """The predictors' names."""
        return [name_of(source) for source in self.formula.predictors]

    @property
    def terms(self) -> list[Term]:
        """The response, predictors and offsets that are not bare columns."""
        sources = (self.formula.response, *self.formula.predictors, *self.formula.offsets)
        return [source for source in sources if isinstance(source, Term)]

    @property
    def has_duration_times(self) -> bool:
        """Whether the response is a `Surv` of durations, so that its times are in seconds."""
        response = self.formula.response
        if isinstance(response, Term) and isinstance(response.tree, Call):
            return bool(response.tree.option("durations"))
        return False

    def encode(
        self, table: Table, wanted: Sequence[int], is_quiet: bool = False, is_training: bool = False
    ) -> list[np.ndarray]:
        """Return the predictors at the `wanted` positions as floats, perhaps views of the data.

        Levels that the fit never saw are warned of, unless `is_quiet`. A term that reads other
        rows is refused, unless the table `is_training` data again.
        """
        sources = [self.formula.predictors[var] for var in wanted]
        table.require(dict.fromkeys(name for source in sources for name in columns_of(source)))
        predictors = {}
        for source in sources:
            term_values = _evaluate(source, table, is_training, is_quiet)
            predictors[name_of(source)] = _one_column(term_values)
        variables = [self.variables[var] for var in wanted]
        return encode_variables(table, predictors, variables, is_quiet)

    def for_saving(self, mentioned: Collection[int]) -> "Encoder":
        """Return an encoder that names no levels of the predictors not `mentioned` by a split."""
        predictors = [
            source if var in mentioned else withhold_all_levels(source)
            for var, source in enumerate(self.formula.predictors)
        ]
        formula = self.formula._replace(predictors=predictors)
        encoder = Encoder(self.text, formula, withhold_levels(self.variables, mentioned))
        for term in encoder.terms:
            require_no_excluded_levels(term)
        return encoder


@dataclass(frozen=True, eq=False)
class Design:
    """Every row of the data, encoded.

    Attributes
    ----------
    encoder
        What encoded these rows, and can encode others.
    x : (predictors, rows)
        The predictors as floats. A factor is its codes, from 0, and a missing value is NaN.
    response : (rows,) or (rows, columns)
        The response, in its own plain dtype.
    offset : (rows,) or None
        The sum of the offsets.
    known_classes
        The classes of a larger data set, where this design is of only some of its rows.
    table
        The data, kept only if a term remembers levels, which `for_rows` may have to withhold.
    """

    encoder: Encoder
    x: np.ndarray
    response: Any
    offset: np.ndarray | None
    known_classes: pd.Index | None = None
    table: Table | None = None

    @cached_property
    def y(self) -> Any:
        """The response as a method's `init` gets it: a factor, or else numbers."""
        if isinstance(self.response, pd.Categorical):
            return self.response
        return as_response(self.response)

    def classes(self) -> pd.Index | None:
        """Return the distinct responses in order, or None if the response has several columns."""
        if isinstance(self.response, pd.Categorical):
            return self.response.categories
        if self.response.ndim > 1:
            return None
        present = np.asarray(self.response[~pd.isna(self.response)])
        classes = pd.Index(np.unique(present))
        return classes if self.known_classes is None else self.known_classes.union(classes)

    def lacks_response(self) -> np.ndarray:
        """Return, for each row, whether any of its response or its offset is missing."""
        is_missing = pd.isna(self.y)
        if is_missing.ndim > 1:  # numpy's any() is slow along a short axis.
            is_missing = reduce(np.logical_or, is_missing.T)
        if self.offset is not None:
            is_missing = is_missing | np.isnan(self.offset)
        return is_missing

    def for_rows(self, rows: np.ndarray) -> "Design":
        """Return this design, with an encoder that knows which levels the fit's `rows` hold.

        A model must not name a level that only the other rows have.
        """
        variables = note_held_levels(self.encoder.variables, self.x, rows)
        formula = self.encoder.formula
        if self.table is not None:
            formula = Formula(
                withhold_excluded_levels(formula.response, self.table, rows),
                [withhold_excluded_levels(each, self.table, rows) for each in formula.predictors],
                [withhold_excluded_levels(each, self.table, rows) for each in formula.offsets],
            )
        return replace(self, encoder=replace(self.encoder, formula=formula, variables=variables))

    def relearnt(self, frame: pd.DataFrame, is_kept: np.ndarray) -> "Design":
        """Return this design with its terms learnt again from only the kept rows of `frame`.

        The other rows' predictors are encoded as new data would be. Their responses and offsets
        are placeholders, which must not be read. The classes stay those of all the rows.
        """
        kept = _learn(self.encoder.text, self.encoder.formula, Table(frame[is_kept], "data"))
        others = Table(frame[~is_kept], "data")
        x = np.empty_like(self.x)
        x[:, is_kept] = kept.x
        x[:, ~is_kept] = kept.encoder.encode(others, range(len(x)), is_quiet=True)

        position_among_kept = np.maximum(np.cumsum(is_kept) - 1, 0)
        response = kept.response[position_among_kept]
        if isinstance(response, pd.Categorical):
            response = self._in_own_classes(response)
        offset = None if kept.offset is None else kept.offset[position_among_kept]
        return Design(kept.encoder, x, response, offset, self.classes())

    def _in_own_classes(self, response: pd.Categorical) -> pd.Categorical:
        """Recode a response that was learnt from some rows to the classes of all the rows."""
        classes = self.response.categories
        if response.categories.isin(classes).all():
            return response.set_categories(classes)
        # The classes' names were learnt too, as by cut(y, 3), so they are matched by position.
        if len(response.categories) == len(classes):
            return response.rename_categories(classes)
        return self.response

    def model_frame(self) -> pd.DataFrame:
        """Return the response and the predictors, as a function for `na_action` gets them."""
        responses = [self.y] if self.y.ndim == 1 else self.y.T
        columns = dict(zip(self._response_names(), responses))
        for name, variable, values in zip(self.encoder.names, self.encoder.variables, self.x):
            columns[name] = variable.decode_all(values)
        return pd.DataFrame(columns, copy=True)

    def amended(self, frame: pd.DataFrame) -> "Design":
        """Return this design with the values in `frame`, which `na_action` made of `model_frame`.

        The frame's index gives its rows' positions. Missing values may have been filled in.
        """
        table = Table(frame, "the result of na_action")
        rows = frame.index
        # Each term is now a column of the frame, under the term's name.
        by_name = self.encoder.formula._replace(predictors=list(self.encoder.names))
        x = self.x.copy()
        x[:, rows] = replace(self.encoder, formula=by_name).encode(table, range(len(x)))

        names = self._response_names()
        table.require(names)
        y = self.y.copy()
        y[rows] = array_of(frame[names[0]]) if y.ndim == 1 else frame[names].to_numpy()
        is_unchanged = pd.DataFrame(y).equals(pd.DataFrame(self.y))
        response = self.response if is_unchanged else y  # The former has its own dtype.
        return replace(self, x=x, response=response)

    def _response_names(self) -> list[str]:
        """Return the names of the response's columns in the model frame."""
        name = name_of(self.encoder.formula.response)
        if self.y.ndim == 1:
            return [name]
        return [f"{name}[{column}]" for column in range(self.y.shape[1])]


def build_design(
    formula: Any, frame: pd.DataFrame, namespace: Mapping[str, Any], reserved: Collection[str] = ()
) -> Design:
    """Parse a formula, learn its terms from `frame`, and encode every row.

    `formula` is text or a `patsy.ModelDesc`, and may name the caller's variables in `namespace`.
    Its `.` leaves out the columns in `reserved`.
    """
    text = formula_text(formula)
    table = Table(frame, "data")
    if len(table.places) < len(table.names):
        table.require(table.names)  # This raises, and names the duplicate.
    written, named_columns = parse_formula(text, table, namespace, reserved)
    if not table.length:
        raise ValueError("data must have at least one row; got none")
    return _without_identifiers(_learn(text, written, table), table, named_columns)


def rebuild_design(encoder: Encoder, frame: pd.DataFrame, is_training: bool = False) -> Design:
    """Encode every row of `frame`, with its response, as an existing fit's `encoder` does.

    A term that reads other rows is refused, and new levels are warned of, unless the frame
    `is_training` data again.
    """
    table = Table(frame, "data")
    sources = [encoder.formula.response, *encoder.formula.offsets]
    table.require([name for source in sources for name in columns_of(source)])
    is_quiet = is_training
    x = np.array(encoder.encode(table, range(len(encoder.variables)), is_quiet, is_training))
    response, *offsets = (_evaluate(source, table, is_training, is_quiet) for source in sources)
    offset = _read_offset(offsets, table)
    return Design(encoder, x, _read_response(response, table), offset)


class _SourceValues(NamedTuple):
    """A source with its values. Those of a bare column are None, and are read from the table."""

    source: Source
    values: Any


def _evaluate(source: Source, table: Table, is_training: bool, is_quiet: bool) -> _SourceValues:
    if isinstance(source, str):
        return _SourceValues(source, None)
    return _SourceValues(source, source.evaluate(table, is_training, is_quiet))


def _learn_source(source: Source, table: Table) -> _SourceValues:
    if isinstance(source, str):
        return _SourceValues(source, None)
    return _SourceValues(*source.learn(table))


def _one_column(predictor: _SourceValues) -> Any:
    """Return a predictor's values, which must not have several columns."""
    source, values = predictor
    if values is not None and values.ndim != 1:
        raise ValueError(f"formula: {name_of(source)} must be one column; got {values.shape[1]}")
    return values


def _learn(text: str, formula: Formula, table: Table) -> Design:
    """Learn a formula's terms and its predictors' levels from the table, and encode every row."""
    response = _learn_source(formula.response, table)
    offsets = [_learn_source(source, table) for source in formula.offsets]
    offset = _read_offset(offsets, table)
    y = _read_response(response, table)

    sources = list(formula.predictors)
    values_by_name: dict[str, Any] = {}
    for var, source in enumerate(sources):
        if isinstance(source, str):
            values_by_name[source] = None
            continue
        predictor = _learn_source(source, table)
        sources[var] = predictor.source
        values_by_name[source.text] = _one_column(predictor)
    x, variables = learn_variables(table, values_by_name)

    learnt = Formula(response.source, sources, [each.source for each in offsets])
    encoder = Encoder(text, learnt, variables)
    kept_table = table if any(map(remembers_levels, encoder.terms)) else None
    return Design(encoder, x, y, offset, table=kept_table)


def _read_response(response: _SourceValues, table: Table) -> Any:
    y = _read_checked(response, table, "response", ["number", "factor"])
    if isinstance(y, pd.Categorical):
        for name in columns_of(response.source):
            y = restore_bytes(y, table[name])
    return y


def _read_offset(offsets: Sequence[_SourceValues], table: Table) -> np.ndarray | None:
    """Return the sum of the offsets, or None if there are none."""
    if not offsets:
        return None
    columns = [as_floats(_read_checked(each, table, "offset", ["number"])) for each in offsets]
    return np.sum(columns, axis=0)


def _read_checked(given: _SourceValues, table: Table, role: str, kinds: Sequence[str]) -> Any:
    """Return a response's or an offset's values, which must be of these `kinds`, and finite."""
    name = name_of(given.source)
    if given.values is None:
        values = read_response_column(table[name], name, is_term=False)
    else:
        values = read_response_column(given.values, name, is_term=True)
    if kind_of(values) not in kinds or (role == "offset" and values.ndim > 1):
        rule = " or ".join(f"{kind}s" for kind in kinds)
        raise TypeError(f"the {role} {name!r} must hold {rule}; got {values.dtype}")
    if values.dtype.kind == "f":
        numbers = as_floats(values)
        require_all(f"the {role} {name!r}", "finite", numbers, ~np.isinf(numbers))
    return values


def _without_identifiers(design: Design, table: Table, named_columns: Collection[str]) -> Design:
    """Leave out, with a warning, the identifiers among the columns that only `.` brought in."""
    encoder = design.encoder
    sources = encoder.formula.predictors
    identifiers = []
    kept = []
    for var, (source, variable, encoded) in enumerate(zip(sources, encoder.variables, design.x)):
        if not isinstance(source, str) or source in named_columns:
            kept.append(var)
        elif is_identifier(table, source, variable, encoded):
            identifiers.append(source)
        else:
            kept.append(var)
    if not identifiers:
        return design

    message = (
        f"'.' leaves out {', '.join(map(repr, identifiers))}: a column looks like an identifier "
        "if most rows have a value of their own, and it is text or is named like a row number. To "
        f"keep it, write '. + {quote_name(identifiers[0])}', or convert text with "
        "astype('category'), or rename a number"
    )
    if not kept:
        raise ValueError(f"formula must leave at least one predictor; {message}")
    warn(message)
    formula = encoder.formula._replace(predictors=[sources[var] for var in kept])
    encoder = Encoder(encoder.text, formula, [encoder.variables[var] for var in kept])
    return replace(design, encoder=encoder, x=design.x[kept])
