"""Encoding predictors as floats, which is all that the engine sees.

`learn_variables` encodes the training data, and records in a `Variable` how it encoded each
predictor. `encode_variables` then encodes new data in the same way.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, warn
from .frames import Table
from .levels import (
    NO_LEVEL,
    Factorized,
    LevelIndex,
    Withheld,
    as_factor,
    choose_levels,
    factorize_column,
    factorize_text,
)
from .misread import describe_unexpected_text, refuse_misread_text
from .spellings import warn_of_look_alikes
from .times import SECONDS_PER_DAY, UNKNOWN_ZONE, from_seconds, is_daily, zone_name
from .values import as_distinct_floats, as_floats, kind_of, to_plain_dtype

VARIABLE_KINDS = ("number", "boolean", "factor", "ordered", "date", "duration")
MOST_VALUES_NEVER_AN_IDENTIFIER = 20

_ROWS_LIKELY_TO_HOLD_EVERY_LEVEL = 2048

Predictors = Mapping[str, Any]
"""Each predictor's name, with a term's computed values, or None for a column of the table."""


@dataclass(frozen=True)
class Variable:
    """What a predictor was in the training data, which fixes how it is encoded ever after.

    Numbers stay as they are, booleans become 0 and 1, dates and durations become seconds, and
    levels become their codes. A missing value is NaN, and so is an unknown level.

    >>> size = Variable("ordered", ("small", "large"))
    >>> unseen = {}
    >>> size.encode(np.array(["large", "tiny", "small"], object), "size", unseen)
    array([ 1., nan,  0.])
    >>> unseen
    {'size': ['tiny']}
    """

    kind: str  # one of VARIABLE_KINDS
    levels: tuple[Any, ...] = ()
    zone: str | None = None  # of dates: an IANA name, or an offset such as "+09:00"
    # Whether every training date was the start of a day. Of numbers: they may be R's Dates.
    is_daily: bool = False
    unheld: frozenset[int] = frozenset()  # the codes of levels that no training row held

    @property
    def has_levels(self) -> bool:
        return self.kind in ("factor", "ordered")

    @cached_property
    def index(self) -> LevelIndex:
        """The look-up from a value to its level's code."""
        return LevelIndex(self.levels)

    @cached_property
    def is_withheld(self) -> bool:
        """Whether it was saved without any of its levels, because no split mentions it."""
        return bool(self.levels) and all(isinstance(level, Withheld) for level in self.levels)

    def encode(self, values: Any, name: str, unseen: dict[str, list[Any]]) -> np.ndarray:
        """Encode a column of new data, of any dtype. The result may be a view of `values`.

        If the column holds levels that no training row held, they are listed in `unseen[name]`.
        """
        if self.is_withheld:
            # Only growing again reads such a predictor, and the same data gives the same codes.
            codes, _ = _learn_levels(values, factorize_column(values, name))
            return np.minimum(codes, len(self.levels) - 1)
        if self.has_levels:
            return self._encode_levels(values, name, unseen)
        return self._encode_quantities(values, name)

    def _encode_levels(self, values: Any, name: str, unseen: dict[str, list[Any]]) -> np.ndarray:
        column = factorize_column(values, name)
        codes = self.index.find(column.distinct)
        if NO_LEVEL in codes or not self.unheld.isdisjoint(codes):
            # A Categorical may declare levels that none of its rows has.
            occurs = _which_codes_occur(column.codes, len(codes))
            for value, code, does_occur in zip(column.distinct, codes, occurs):
                if does_occur and (code == NO_LEVEL or code in self.unheld):
                    unseen.setdefault(name, []).append(value)
        return column.recode([np.nan if code == NO_LEVEL else code for code in codes], np.nan)

    def _encode_quantities(self, values: Any, name: str) -> np.ndarray:
        """Encode numbers, dates or durations. Raise for another kind, unless all are missing."""
        values = to_plain_dtype(values, name)
        if isinstance(values, pd.Categorical):
            values = to_plain_dtype(values.astype(object), name)
        may_count_days = self.kind == "number" and self.is_daily
        if may_count_days and kind_of(values) == "date" and values.tz is None:
            return as_floats(values) / SECONDS_PER_DAY
        wanted = "number" if self.kind == "boolean" else self.kind
        is_right_kind = kind_of(values) == wanted
        if is_right_kind and wanted == "date":
            is_right_kind = (values.tz is None) == (self.zone is None)
        if is_right_kind:
            return as_floats(values)
        present = values[~pd.isna(values)]
        if len(present):
            raise self._wrong_kind_error(present, wanted, name)
        return np.full(len(values), np.nan)

    def _wrong_kind_error(self, values: Any, wanted: str, name: str) -> TypeError:
        rule = f"{wanted}s"
        if wanted == "date":
            rule += " with a time zone" if self.zone else " without a time zone"
        found = brief(values[0])
        if kind_of(values) == "text":
            found = describe_unexpected_text(factorize_column(values, name).distinct, wanted)
        elif kind_of(values) == wanted and self.zone == UNKNOWN_ZONE:
            found += ". R did not save the zone: give .dt.tz_localize the one that the times are in"
        elif kind_of(values) == wanted:
            # Where clocks change, a repeated time is the first, and a skipped one the next.
            options = ", ambiguous=True, nonexistent='shift_forward'" if self.zone else ""
            found += f". Convert it with .dt.tz_localize({self.zone!r}{options})"
        return TypeError(f"column {name!r} must hold {rule}, as in the fit; got {found}")

    def decode(self, value: float) -> Any:
        """Turn a number on this variable's scale, such as a cut, into a date or duration if due."""
        if self.kind not in ("date", "duration") or not np.isfinite(value):
            return value
        return self.decode_all(np.array([value]))[0]

    def decode_all(self, values: np.ndarray) -> Any:
        """Undo `encode`, giving a Categorical, dates, durations, or the numbers as they are."""
        if self.has_levels:
            codes = np.where(np.isnan(values), NO_LEVEL, values).astype(np.intp)
            return pd.Categorical.from_codes(codes, list(self.levels), self.kind == "ordered")
        if self.kind in ("date", "duration"):
            return from_seconds(values, self.kind, self.zone)
        return values


_NUMBER = Variable("number")


def _which_codes_occur(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Return a mask of the codes 0 to `n_codes` - 1 that are in `codes`, where -1 is missing."""
    occurs = np.zeros(n_codes + 1, bool)  # The extra item is the one that -1 marks.
    occurs[codes] = True
    return occurs[:-1]


# Training data


def learn_variables(table: Table, predictors: Predictors) -> tuple[np.ndarray, list[Variable]]:
    """Encode the training data, and record how each predictor was encoded.

    Returns a new array of shape (predictors, rows), and the variables.
    """
    x = np.empty((len(predictors), table.length))
    variables = [_NUMBER] * len(predictors)
    column_names = [name if values is None else None for name, values in predictors.items()]
    positions, numbers = table.read_together(column_names)
    x[positions] = numbers

    already_read = set(positions)
    for var, (name, term_values) in enumerate(predictors.items()):
        if var in already_read:
            continue
        is_term = term_values is not None
        values = term_values if is_term else table[name]
        x[var], variables[var] = _learn_variable(values, name, is_term)
    return x, variables


def _learn_variable(values: Any, name: str, is_term: bool) -> tuple[np.ndarray, Variable]:
    """Encode one training column. Returns its floats and its variable."""
    values, factorized = _read_training_column(values, name, is_term)
    if factorized is not None:
        codes, variable = _learn_levels(values, factorized)
        # Among names or free text, some are bound to look alike.
        if kind_of(values) == "factor" or not has_mostly_distinct_levels(variable, codes):
            warn_of_look_alikes(name, variable.levels)
        return codes, variable

    floats = as_distinct_floats(values, name)
    if kind_of(values) == "date":
        return floats, Variable("date", zone=zone_name(values.tz), is_daily=is_daily(values))
    if kind_of(values) == "duration":
        return floats, Variable("duration")
    return floats, Variable("boolean") if values.dtype.kind == "b" else _NUMBER


def read_response_column(values: Any, name: str, is_term: bool) -> Any:
    """Convert a response or an offset to a plain dtype, with text made a factor.

    `is_term` says that `name` is the text of a formula's term, and not a column's name.
    """
    values, factorized = _read_training_column(values, name, is_term)
    if factorized is None:
        return values
    factor = as_factor(values, factorized)
    warn_of_look_alikes(name, factor.categories.tolist())
    return factor


def _read_training_column(values: Any, name: str, is_term: bool) -> tuple[Any, Factorized | None]:
    """Return a column in a plain dtype, with its distinct values if it is text or a factor.

    Text that seems to be misread numbers or dates is refused.
    """
    factorized = factorize_text(values)
    if factorized is None:
        values = to_plain_dtype(values, name)
        if kind_of(values) not in ("text", "factor"):
            return values, None
        factorized = factorize_column(values, name)
    if kind_of(values) == "text":
        refuse_misread_text(factorized, name, is_term)
    return values, factorized


def _learn_levels(values: Any, factorized: Factorized) -> tuple[np.ndarray, Variable]:
    """Encode a training column of text or a factor. Returns each row's code, and the variable."""
    is_categorical = isinstance(values, pd.Categorical)
    codes, levels = choose_levels(factorized, keep_order=is_categorical)
    kind = "ordered" if is_categorical and values.ordered else "factor"
    return factorized.recode(codes, np.nan), Variable(kind, tuple(levels))


def has_mostly_distinct_levels(variable: Variable, codes: np.ndarray) -> bool:
    """Whether a variable has many levels, and more than half as many as it has values."""
    n_levels = len(variable.levels)
    if n_levels <= MOST_VALUES_NEVER_AN_IDENTIFIER:
        return False
    n_present = int(np.count_nonzero(~np.isnan(codes)))
    return n_levels > n_present / 2


def note_held_levels(
    variables: Sequence[Variable], x: np.ndarray, rows: np.ndarray
) -> list[Variable]:
    """Return the variables, with `unheld` set to the levels that none of these rows holds.

    `x` is the encoded data, of shape (predictors, rows). A variable whose levels are all held is
    returned as it is.
    """
    noted = list(variables)
    for var, variable in enumerate(variables):
        if not variable.levels:
            continue
        unheld = _find_unheld(variable, x[var].take(rows[:_ROWS_LIKELY_TO_HOLD_EVERY_LEVEL]))
        if unheld:
            unheld = _find_unheld(variable, x[var].take(rows))
        if unheld:
            noted[var] = replace(variable, unheld=unheld)
    return noted


def _find_unheld(variable: Variable, encoded: np.ndarray) -> frozenset[int]:
    """Return the codes of the levels that are not among these encoded values."""
    codes = np.fmax(encoded, NO_LEVEL).astype(np.intp)  # `fmax` replaces NaN.
    occurs = _which_codes_occur(codes, len(variable.levels))
    return frozenset(np.flatnonzero(~occurs).tolist())


# New data


def encode_variables(
    table: Table, predictors: Predictors, variables: Sequence[Variable], is_quiet: bool = False
) -> list[np.ndarray]:
    """Encode new data as the training data was. Returns the floats of each predictor.

    They may be views of the data. Levels that the fit never saw get one warning, unless `is_quiet`.
    """
    column_names = [name if values is None else None for name, values in predictors.items()]
    numbers = encode_numbers(table, column_names, variables)
    columns = []
    unseen: dict[str, list[Any]] = {}
    for var, (name, term_values) in enumerate(predictors.items()):
        if var in numbers:
            columns.append(numbers[var])
            continue
        values = table[name] if term_values is None else term_values
        columns.append(variables[var].encode(values, name, unseen))
    if unseen and not is_quiet:
        _warn_of_unseen_levels(unseen, dict(zip(predictors, variables)))
    return columns


def encode_numbers(
    table: Table, sources: Iterable[object], variables: Iterable[Variable]
) -> dict[int, np.ndarray]:
    """Encode at once those numeric predictors that `Table.read_together` can read.

    `sources` has a column's name for each predictor that is a column, and anything else for a term.
    Returns the floats of those that were read, by their position in `sources`.
    """
    names = [
        source if isinstance(source, str) and variable.kind in ("number", "boolean") else None
        for source, variable in zip(sources, variables)
    ]
    positions, numbers = table.read_together(names)
    return dict(zip(positions, numbers))


def _warn_of_unseen_levels(
    unseen: Mapping[str, list[Any]], variables: Mapping[str, Variable]
) -> None:
    """Say how unseen levels are routed. Both arguments are keyed by the predictors' names."""
    as_missing: list[str] = []
    by_order: list[str] = []
    for name, levels in unseen.items():
        variable = variables[name]
        # A level that an ordered factor declared has a rank, though no training row held it.
        unranked = levels
        if variable.kind == "ordered":
            codes = variable.index.find(levels)
            unranked = [level for level, code in zip(levels, codes) if code == NO_LEVEL]
            if ranked := [level for level, code in zip(levels, codes) if code != NO_LEVEL]:
                by_order.append(f"{name!r} has {brief(ranked)}")
        if unranked:
            as_missing.append(f"{name!r} has {brief(unranked)}")

    clauses = [
        f"levels that the fit never saw are routed {how}: {'; '.join(findings)}"
        for how, findings in (("as missing", as_missing), ("by their order", by_order))
        if findings
    ]
    warn("; and ".join(clauses))


# Saving


def withhold_levels(variables: Sequence[Variable], mentioned: Collection[int]) -> list[Variable]:
    """Return the variables without the names of levels that a saved model does not need.

    `mentioned` holds the positions of the predictors that its splits use. The others lose all their
    names. An unordered factor also loses those that no training row held. An ordered one needs
    them, since a new row is routed by its level's rank.
    """
    shown = list(variables)
    for var, variable in enumerate(variables):
        hidden: Collection[int]
        if variable.levels and var not in mentioned:
            hidden = range(len(variable.levels))
        elif variable.levels and variable.kind == "factor":
            hidden = variable.unheld
        else:
            continue
        levels = tuple(
            Withheld(code) if code in hidden else level
            for code, level in enumerate(variable.levels)
        )
        shown[var] = replace(variable, levels=levels, unheld=frozenset())
    return shown
