"""The data as the engine and the methods get it, and the means to encode more of it alike."""

import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import require_all, warn
from ..columns.frames import Table
from ..columns.values import (
    array_of,
    as_floats,
    as_response,
    kind_of,
    quote_name,
    to_plain_dtype,
)
from ..columns.variables import (
    Variable,
    encode_variables,
    is_identifier,
    learn_variables,
    note_held_levels,
    read_response_column,
    withhold_levels,
)
from .nodes import Call
from .syntax import Formula, Source, columns_of, formula_text, name_of, parse_formula
from .terms import Term
from .withholding import (
    remembers_levels,
    require_discreet,
    without_excluded_levels,
    without_levels,
)


def _one_column(source: Source, values: Any) -> Any:
    if values is not None and values.ndim != 1:
        raise ValueError(f"formula: {name_of(source)} must be one column; got {values.shape[1]}")
    return values


@dataclass(frozen=True, eq=False)
class Encoder:
    """A formula, with what it learnt from the training data. It holds no rows."""

    text: str
    formula: Formula
    variables: Sequence[Variable]
    identifiers: tuple[str, ...] = ()  # the columns that `.` left out; a saved model forgets them

    @cached_property
    def names(self) -> list[str]:
        return list(map(name_of, self.formula.predictors))

    @property
    def terms(self) -> list[Term]:
        sources = (self.formula.response, *self.formula.predictors, *self.formula.offsets)
        return [source for source in sources if isinstance(source, Term)]

    @property
    def has_duration_times(self) -> bool:
        """Whether the response is a `Surv` of durations, so that its times are in seconds."""
        tree = getattr(self.formula.response, "tree", None)
        return isinstance(tree, Call) and bool(tree.option("durations"))

    def encode(
        self, table: Table, wanted: Sequence[int], is_quiet: bool = False
    ) -> list[np.ndarray]:
        """The wanted predictors as floats, which may be views of the caller's data.

        Levels that the fit never saw are warned of, unless `is_quiet`.
        """
        return _encode(self, table, wanted, is_quiet, is_training=False)

    def for_saving(self, mentioned: Collection[int]) -> "Encoder":
        """This encoder, naming no levels of the predictors that are not `mentioned` by a split."""
        predictors = [
            source if var in mentioned else without_levels(source)
            for var, source in enumerate(self.formula.predictors)
        ]
        formula = self.formula._replace(predictors=predictors)
        for source in (formula.response, *predictors, *formula.offsets):
            require_discreet(source)
        return Encoder(self.text, formula, withhold_levels(self.variables, mentioned))


def _encode(
    encoder: Encoder, table: Table, wanted: Sequence[int], is_quiet: bool, is_training: bool
) -> list[np.ndarray]:
    sources = [encoder.formula.predictors[var] for var in wanted]
    table.require(dict.fromkeys(name for source in sources for name in columns_of(source)))
    predictors = {
        name_of(source): None
        if isinstance(source, str)
        else _one_column(source, source.evaluate(table, is_training, is_quiet))
        for source in sources
    }
    return encode_variables(table, predictors, [encoder.variables[var] for var in wanted], is_quiet)


@dataclass(frozen=True, eq=False)
class Design:
    """Every row of the data, encoded."""

    encoder: Encoder
    x: np.ndarray  # (predictors, rows)
    response: Any  # in its own plain dtype
    offset: np.ndarray | None
    known_classes: pd.Index | None = None  # where these are not all the rows
    table: Table | None = None  # kept only while a term has levels that it may have to forget
    holds_every_level: bool = False  # if it is known that each predictor's levels all occur in `x`

    @cached_property
    def y(self) -> Any:
        """The response as a method's `init` gets it."""
        is_factor = isinstance(self.response, pd.Categorical)
        return self.response if is_factor else as_response(self.response)

    def classes(self) -> pd.Index | None:
        """The distinct responses, in order."""
        if isinstance(self.response, pd.Categorical):
            return self.response.categories
        if self.response.ndim > 1:
            return None
        classes = pd.Index(np.unique(np.asarray(self.response[~pd.isna(self.response)])))
        return classes if self.known_classes is None else self.known_classes.union(classes)

    def for_rows(self, rows: np.ndarray, are_all: bool) -> "Design":
        """This design, knowing which levels the rows of the fit hold."""
        encoder, formula, variables = self.encoder, self.encoder.formula, self.encoder.variables
        if not (are_all and self.holds_every_level):
            variables = note_held_levels(variables, self.x, rows)
        if self.table is not None:
            forget = partial(without_excluded_levels, table=self.table, rows=rows)
            sides = (list(map(forget, side)) for side in (formula.predictors, formula.offsets))
            formula = Formula(forget(formula.response), *sides)
        elif variables is encoder.variables or all(map(operator.is_, variables, encoder.variables)):
            return self
        return replace(self, encoder=replace(encoder, formula=formula, variables=variables))

    def relearnt(self, frame: pd.DataFrame, is_kept: np.ndarray) -> "Design":
        """This design, with its terms computed as if only the kept rows had been in the fit.

        The other rows are encoded as new data would be. The classes stay those of all the rows.
        """
        kept = _learn(self.encoder.text, self.encoder.formula, Table(frame[is_kept], "data"))
        x, held = np.empty_like(self.x), Table(frame[~is_kept], "data")
        x[:, is_kept], x[:, ~is_kept] = (
            kept.x,
            kept.encoder.encode(held, range(len(x)), is_quiet=True),
        )
        places = np.maximum(np.cumsum(is_kept) - 1, 0)  # The response of any other row is not read.
        response = kept.response[places]
        offset = None if kept.offset is None else kept.offset[places]
        if isinstance(response, pd.Categorical):
            response = self._in_own_classes(response)
        return Design(kept.encoder, x, response, offset, self.classes())

    def _in_own_classes(self, response: pd.Categorical) -> pd.Categorical:
        classes = self.response.categories
        if response.categories.isin(classes).all():
            return response.set_categories(classes)
        # The classes' names were learnt too, as by cut(y, 3), so they are matched by position.
        is_alike = len(response.categories) == len(classes)
        return response.rename_categories(classes) if is_alike else self.response

    def lacks_response(self) -> np.ndarray:
        y = self.y
        if isinstance(y, pd.Categorical):
            is_missing = y.codes < 0
        else:
            is_missing = np.isnan(y) if y.dtype.kind == "f" else pd.isna(y)
        if is_missing.ndim > 1:  # numpy is slow to reduce along a short axis.
            is_missing = reduce(np.logical_or, is_missing.T)
        return is_missing if self.offset is None else is_missing | np.isnan(self.offset)

    def model_frame(self) -> pd.DataFrame:
        """The response and the predictors, by position, as a function for `na_action` gets them."""
        name, columns = name_of(self.encoder.formula.response), {}
        if self.y.ndim == 1:
            columns[name] = self.y
        else:
            columns = {f"{name}[{at}]": column for at, column in enumerate(self.y.T)}
        for name, variable, values in zip(self.encoder.names, self.encoder.variables, self.x):
            columns[name] = variable.decode_all(values)
        return pd.DataFrame(columns, copy=True)

    def amended(self, frame: pd.DataFrame) -> "Design":
        """This design with the values of a model frame, in which gaps may have been filled."""
        table, rows, x = Table(frame, "the result of na_action"), frame.index, self.x.copy()
        encoder, y, name = self.encoder, self.y.copy(), name_of(self.encoder.formula.response)
        by_name = replace(encoder, formula=encoder.formula._replace(predictors=[*encoder.names]))
        x[:, rows] = by_name.encode(table, range(len(x)))
        names = [name] if y.ndim == 1 else [f"{name}[{at}]" for at in range(y.shape[1])]
        table.require(names)
        y[rows] = array_of(frame[name]) if y.ndim == 1 else frame[names].to_numpy()
        is_unchanged = pd.DataFrame(y).equals(pd.DataFrame(self.y))
        response = self.response if is_unchanged else y
        return replace(self, x=x, response=response, holds_every_level=False)


def build_design(
    formula: Any, frame: pd.DataFrame, namespace: Mapping[str, Any], reserved: Collection[str] = ()
) -> Design:
    """`formula` is text or a `patsy.ModelDesc`. Its `.` leaves out the columns in `reserved`."""
    text, table = formula_text(formula), Table(frame, "data")
    if len(table.places) < len(table.names):
        table.require(table.names)
    written, named = parse_formula(text, table, namespace, reserved)
    if not table.length:
        raise ValueError("data must have at least one row; got none")
    return _without_identifiers(_learn(text, written, table), table, named)


def _learn(text: str, formula: Formula, table: Table) -> Design:
    def learn(source: Source) -> tuple[Source, Any]:
        return (source, None) if isinstance(source, str) else source.learn(table)

    response, offsets = learn(formula.response), list(map(learn, formula.offsets))
    y, offset = _read_response(response, offsets, table)
    sources, predictors = list(formula.predictors), dict[str, Any]()
    for var, source in enumerate(formula.predictors):
        if isinstance(source, str):  # There may be thousands, so no function is called for one.
            predictors[source] = None
        else:
            sources[var], values = source.learn(table)
            predictors[name_of(sources[var])] = _one_column(source, values)
    x, variables, holds_every_level = learn_variables(table, predictors)
    learnt = Formula(response[0], sources, [each for each, _ in offsets])
    encoder = Encoder(text, learnt, variables)
    has_levels = any(map(remembers_levels, encoder.terms))
    kept = table if has_levels else None
    return Design(encoder, x, y, offset, table=kept, holds_every_level=holds_every_level)


def _without_identifiers(design: Design, table: Table, named: Collection[str]) -> Design:
    """Leave out the text columns that only `.` brought in, if most rows have a value of their own.

    A tree can fit any response by such a column, and learns nothing about a new row.
    """
    encoder, sources = design.encoder, design.encoder.formula.predictors
    found = {
        var: source
        for var, (source, variable) in enumerate(zip(sources, encoder.variables))
        if variable.levels
        and isinstance(source, str)
        and source not in named
        and is_identifier(None, variable, design.x[var])  # Only then is the column read again.
        and kind_of(to_plain_dtype(table[source], source)) == "text"
    }
    if not found:
        return design
    names, kept = tuple(found.values()), [var for var in range(len(sources)) if var not in found]
    message = (
        f"'.' leaves out {', '.join(map(repr, names))}: text with a value of its own in most rows "
        f"looks like an identifier. To keep such a column, write '. + {quote_name(names[0])}', or "
        "convert it with astype('category')"
    )
    if not kept:
        raise ValueError(f"formula must leave at least one predictor; {message}")
    warn(message)
    formula = encoder.formula._replace(predictors=[sources[var] for var in kept])
    encoder = Encoder(encoder.text, formula, [encoder.variables[var] for var in kept], names)
    return replace(design, encoder=encoder, x=design.x[kept])


def rebuild_design(encoder: Encoder, frame: pd.DataFrame, is_training: bool = False) -> Design:
    """Encode the data as an existing fit did.

    A term that reads other rows is refused, and new levels are warned of, unless this
    `is_training` data again.
    """
    table, formula = Table(frame, "data"), encoder.formula
    sources = [formula.response, *formula.offsets]
    table.require([name for source in sources for name in columns_of(source)])
    x = np.array(_encode(encoder, table, range(len(encoder.variables)), is_training, is_training))
    response, *offsets = (
        (
            source,
            None if isinstance(source, str) else source.evaluate(table, is_training, is_training),
        )
        for source in sources
    )
    return Design(encoder, x, *_read_response(response, offsets, table))


def _read_response(
    response: tuple[Source, Any], offsets: Sequence[tuple[Source, Any]], table: Table
) -> tuple[Any, np.ndarray | None]:
    """Each source comes with its values, if it is a term."""

    def read(source: Source, values: Any, role: str, kinds: Sequence[str]) -> Any:
        name = name_of(source)
        values, label = (table[name], table.label(name)) if values is None else (values, None)
        values = read_response_column(values, name, label)
        if kind_of(values) not in kinds or (role == "offset" and values.ndim > 1):
            rule = " or ".join(f"{kind}s" for kind in kinds)
            raise TypeError(f"the {role} {name!r} must hold {rule}; got {values.dtype}")
        if values.dtype.kind == "f":
            numbers = as_floats(values)
            require_all(f"the {role} {name!r}", "finite", numbers, ~np.isinf(numbers))
        return values

    columns = [as_floats(read(*offset, "offset", ["number"])) for offset in offsets]
    y = read(*response, "response", ["number", "factor"])
    return y, np.sum(columns, axis=0) if columns else None
