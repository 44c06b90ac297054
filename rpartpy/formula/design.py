"""The data as the engine and the methods get it, and the means to encode more of it alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import require_all
from .frames import Table
from .syntax import Formula, Source, columns_of, name_of, parse_formula
from .terms import Term
from .values import array_of, as_floats, as_response, kind_of
from .variables import Predictors, Variable, encode_variables, learn_variables, settle_text


def _values(source: Source, table: Table) -> Any:
    return table[source] if isinstance(source, str) else source.evaluate(table)


def _compute(sources: Sequence[Source], table: Table) -> Predictors:
    predictors = {}
    for source in sources:
        values = None if isinstance(source, str) else source.evaluate(table)
        if values is not None and values.ndim != 1:
            found = values.shape[1]
            raise ValueError(f"formula: {name_of(source)} must be one column; got {found}")
        predictors[name_of(source)] = values
    return predictors


@dataclass(frozen=True, eq=False)
class Encoder:
    """A formula, with what it learnt from the training data. It holds no rows."""

    text: str
    formula: Formula
    variables: Sequence[Variable]

    @cached_property
    def names(self) -> list[str]:
        return list(map(name_of, self.formula.predictors))

    @property
    def terms(self) -> list[Term]:
        sources = (self.formula.response, *self.formula.predictors, *self.formula.offsets)
        return [source for source in sources if isinstance(source, Term)]

    def encode(
        self, table: Table, wanted: Sequence[int], is_quiet: bool = False
    ) -> list[np.ndarray]:
        """The wanted predictors as floats, which may be views of the caller's data.

        Levels that the fit never saw are warned of, unless `is_quiet`.
        """
        sources = [self.formula.predictors[var] for var in wanted]
        table.require(dict.fromkeys(name for source in sources for name in columns_of(source)))
        variables = [self.variables[var] for var in wanted]
        return encode_variables(table, _compute(sources, table), variables, is_quiet)


@dataclass(frozen=True, eq=False)
class Design:
    """Every row of the data, encoded."""

    encoder: Encoder
    x: np.ndarray  # (predictors, rows)
    response: Any  # in its own plain dtype
    offset: np.ndarray | None
    known_classes: pd.Index | None = None  # where these are not all the rows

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

    def relearnt(self, frame: pd.DataFrame, is_kept: np.ndarray) -> "Design":
        """This design, with its terms computed as if only the kept rows had been in the fit.

        The other rows are encoded as new data would be. The classes stay those of all the rows.
        """
        encoder, (response, predictors, offsets) = self.encoder, self.encoder.formula
        formula = Formula(
            _unlearnt(response), [*map(_unlearnt, predictors)], [*map(_unlearnt, offsets)]
        )
        kept = _learn(encoder.text, formula, Table(frame[is_kept], "data"))
        x, held = np.empty_like(self.x), Table(frame[~is_kept], "data")
        x[:, is_kept], x[:, ~is_kept] = (
            kept.x,
            kept.encoder.encode(held, range(len(x)), is_quiet=True),
        )
        places = np.maximum(np.cumsum(is_kept) - 1, 0)  # The response of any other row is not read.
        response = kept.response[places]
        offset = None if kept.offset is None else kept.offset[places]
        if isinstance(response, pd.Categorical):
            response = response.set_categories(self.response.categories)
        return Design(kept.encoder, x, response, offset, self.classes())

    def lacks_response(self) -> np.ndarray:
        is_missing = pd.isna(self.y).reshape(self.x.shape[1], -1).any(axis=1)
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
        return Design(encoder, x, self.response if is_unchanged else y, self.offset)


def build_design(text: str, frame: pd.DataFrame, namespace: Mapping[str, Any]) -> Design:
    table = Table(frame, "data")
    table.require(table.names if len(table.places) < len(table.names) else ())
    formula = parse_formula(text, table, namespace)
    if not table.length:
        raise ValueError("data must have at least one row; got none")
    return _learn(text, formula, table)


def _unlearnt(source: Source) -> Source:
    return source if isinstance(source, str) else Term(source.text, source.parts)


def _learn(text: str, formula: Formula, table: Table) -> Design:
    response, offset = _read_response(formula, table)
    x, variables = learn_variables(table, _compute(formula.predictors, table))
    return Design(Encoder(text, formula, variables), x, response, offset)


def rebuild_design(encoder: Encoder, frame: pd.DataFrame) -> Design:
    """Encode the data as an existing fit did."""
    table, formula = Table(frame, "data"), encoder.formula
    table.require([name for at in (formula.response, *formula.offsets) for name in columns_of(at)])
    x = np.array(encoder.encode(table, range(len(encoder.variables))))
    return Design(encoder, x, *_read_response(formula, table))


def _read_response(formula: Formula, table: Table) -> tuple[Any, np.ndarray | None]:
    def read(source: Source, role: str, kinds: Sequence[str]) -> Any:
        label = table.label(source) if isinstance(source, str) else None
        values = settle_text(_values(source, table), name_of(source), label)
        if kind_of(values) not in kinds or (role == "offset" and values.ndim > 1):
            rule = " or ".join(f"{kind}s" for kind in kinds)
            raise TypeError(f"the {role} {name_of(source)!r} must hold {rule}; got {values.dtype}")
        if kind_of(values) == "number":
            numbers = as_floats(values)
            require_all(f"the {role} {name_of(source)!r}", "finite", numbers, ~np.isinf(numbers))
        return values

    offsets = [as_floats(read(source, "offset", ["number"])) for source in formula.offsets]
    response = read(formula.response, "response", ["number", "factor"])
    return response, np.sum(offsets, axis=0) if offsets else None
