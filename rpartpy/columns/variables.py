"""What a predictor was at fit time, which fixes how it is encoded ever after."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, warn
from .frames import Table
from .levels import NO_LEVEL, LevelIndex, Withheld
from .misread import check_text, describe_text
from .spellings import look_alikes
from .texts import Coded, code_text, list_labels
from .times import from_seconds, is_daily, zone_name
from .values import (
    EXACT_INTEGERS,
    as_factor,
    as_floats,
    code_values,
    distinct_floats,
    find_factor_levels,
    kind_of,
    plain,
)

KINDS = ("number", "boolean", "factor", "ordered", "date", "duration")
_ROWS_LIKELY_TO_HOLD_EVERY_LEVEL = 2048
_MOST_LEVELS_OF_ANY_FACTOR = 20

Predictors = Mapping[str, Any]
"""Each predictor's name, with a term's computed values, or None for a column of the table."""


@dataclass(frozen=True)
class Variable:
    """Numbers stay as they are, dates and durations become seconds, and levels codes from 0."""

    kind: str
    levels: tuple[Any, ...] = ()
    zone: str | None = None  # an IANA name, or an offset such as "+09:00"
    is_daily: bool = False  # every training date began a day
    unheld: frozenset[int] = frozenset()  # the codes of levels that no training row held

    @property
    def has_levels(self) -> bool:
        return self.kind in ("factor", "ordered")

    @cached_property
    def index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    @cached_property
    def is_withheld(self) -> bool:
        """Whether it was saved without any of its levels, because no split mentions it."""
        return bool(self.levels) and all(isinstance(level, Withheld) for level in self.levels)

    def encode(
        self, values: Any, name: str, unseen: dict[str, list[Any]], table: Table | None = None
    ) -> np.ndarray:
        """Encode new values, and note in `unseen` any levels that no training row held.

        `table` is where the values came from, if they are one of its columns.
        """
        if self.kind == "number" and type(values) is np.ndarray and values.dtype.kind in "fiu":
            return values.astype(np.float64, copy=False)
        if self.is_withheld:
            # Only growing again reads such a predictor, and the same data gives the same codes.
            codes = np.empty(len(values))
            _learn_levels(values, code_values(values, name), codes)
            return np.minimum(codes, len(self.levels) - 1)
        if self.has_levels:
            return self._encode_levels(code_values(values, name), name, unseen)
        values = plain(values, name)
        if isinstance(values, pd.Categorical):
            values = plain(values.astype(object), name)
        kind, wanted = kind_of(values), "number" if self.kind == "boolean" else self.kind
        if kind == wanted and (kind != "date" or (values.tz is None) == (self.zone is None)):
            return as_floats(values)
        present = values[~pd.isna(values)]
        if len(present):
            raise self._mismatch(present, wanted, name, table)
        return np.full(len(values), np.nan)

    def _mismatch(self, values: Any, wanted: str, name: str, table: Table | None) -> TypeError:
        zone = f" {'with' if self.zone else 'without'} a time zone" if wanted == "date" else ""
        argument, label = (table.argument, table.label(name)) if table else ("", None)
        found = brief(values[0])
        if kind_of(values) == "text":
            found = describe_text(wanted, code_values(values, name).distinct, argument, label)
        elif kind_of(values) == wanted and table:
            column = f"{argument}[{label!r}]"
            # Where clocks change, a repeated time is the first, and a skipped one the next.
            options = ", ambiguous=True, nonexistent='shift_forward'" if self.zone else ""
            found += f". Write `{column} = {column}.dt.tz_localize({self.zone!r}{options})`"
        return TypeError(f"column {name!r} must hold {wanted}s{zone}, as in the fit; got {found}")

    def _encode_levels(self, coded: Coded, name: str, unseen: dict[str, list[Any]]) -> np.ndarray:
        found = self.index.find(coded.distinct)
        recoding = np.array([*found, NO_LEVEL], np.float64)
        recoding[recoding < 0] = np.nan
        if NO_LEVEL in found or not self.unheld.isdisjoint(found):
            # A Categorical may declare levels that none of its rows has.
            for at in np.flatnonzero(_occur(coded.codes, len(found))).tolist():
                if found[at] == NO_LEVEL or found[at] in self.unheld:
                    unseen.setdefault(name, []).append(coded.distinct[at])
        return recoding.take(coded.codes)

    def decode(self, value: float) -> Any:
        """A number on this variable's scale, such as a cut, as the user would write it."""
        if self.kind not in ("date", "duration") or not np.isfinite(value):
            return value
        return self.decode_all(np.array([value]))[0]

    def decode_all(self, values: np.ndarray) -> Any:
        if self.has_levels:
            codes = np.where(np.isnan(values), -1, values).astype(np.intp)
            return pd.Categorical.from_codes(codes, list(self.levels), self.kind == "ordered")
        if self.kind in ("date", "duration"):
            return from_seconds(values, self.kind, self.zone)
        return values


NUMBER, BOOLEAN = Variable("number"), Variable("boolean")


def _occur(codes: np.ndarray, count: int) -> np.ndarray:
    """Which of so many codes occur. -1 is a missing value."""
    occur = np.zeros(count + 1, bool)
    occur[codes] = True
    return occur[:-1]


def learn_variables(
    table: Table, predictors: Predictors
) -> tuple[np.ndarray, list[Variable], bool]:
    """The training data as floats, with a row for each predictor, and how each was encoded.

    The last result is whether every level is sure to occur, as those found in text are.
    """
    names, x = list(predictors), np.empty((len(predictors), table.length))
    variables, all_occur = [NUMBER] * len(names), True
    unread: Iterable[int] = range(len(names))
    read, block = table.read_together([n if v is None else None for n, v in predictors.items()])
    if len(read) == len(names):
        x[:], unread = block, ()
    elif read:
        x[read], unread = block, sorted(set(unread).difference(read))
    for at in unread:
        name, values = names[at], predictors[names[at]]
        values, label = (table[name], table.label(name)) if values is None else (values, None)
        variables[at] = learn_variable(values, name, x[at], label)
        if variables[at].levels:
            all_occur &= values.dtype == object or isinstance(values.dtype, pd.StringDtype)
    return x, variables, all_occur


def learn_variable(values: Any, name: str, out: np.ndarray, label: Any = None) -> Variable:
    """Encode a training column into `out`. `label` is its own in the frame, if it has one."""
    if type(values) is np.ndarray and values.dtype.kind in "fiu":
        out[:] = values
        if values.dtype.kind != "f" and np.abs(out).max() >= EXACT_INTEGERS:
            distinct_floats(values, name)
        return NUMBER
    values, coded = _read(values, name, label)
    if coded is not None:
        variable = _learn_levels(values, coded, out)
        if not is_identifier(values, variable, out):
            warn_of_look_alikes(name, variable.levels)
        return variable
    out[:] = distinct_floats(values, name)
    if kind_of(values) == "number":
        return BOOLEAN if values.dtype.kind == "b" else NUMBER
    if kind_of(values) == "duration":
        return Variable("duration")
    return Variable("date", zone=zone_name(values.tz), is_daily=is_daily(values))


def settle_text(values: Any, name: str, label: Any = None) -> Any:
    """Plain values, with text made a factor unless it looks misread. See `learn_variable`."""
    values, coded = _read(values, name, label)
    if coded is None:
        return values
    factor = as_factor(values, coded)
    levels = coded.distinct if factor is values else list_labels(factor.categories)
    warn_of_look_alikes(name, levels)
    return factor


def _read(values: Any, name: str, label: Any) -> tuple[Any, Coded | None]:
    """A training column, and its distinct values if it is text or a factor."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values, None
    if isinstance(values, pd.Categorical):
        return values, code_values(values, name)
    coded = code_text(values)
    if coded is None:
        values = plain(values, name)
        coded = code_values(values, name) if kind_of(values) in ("text", "factor") else None
    if coded is not None and not isinstance(values, pd.Categorical):
        check_text(name, coded, label)
    return values, coded


def _learn_levels(values: Any, coded: Coded, out: np.ndarray) -> Variable:
    is_declared = isinstance(values, pd.Categorical)
    places, levels = find_factor_levels(coded, is_declared)
    np.array([*places, np.nan]).take(coded.codes, out=out, mode="wrap")
    return Variable("ordered" if is_declared and values.ordered else "factor", tuple(levels))


def is_identifier(values: Any, variable: Variable, codes: np.ndarray) -> bool:
    """Whether a column is plain text in which most values are distinct."""
    count = len(variable.levels)
    is_many = count > _MOST_LEVELS_OF_ANY_FACTOR and not isinstance(values, pd.Categorical)
    return is_many and 2 * count > int(np.count_nonzero(codes == codes))


def warn_of_look_alikes(name: str, levels: Sequence[Any]) -> None:
    groups = look_alikes([level for level in levels if isinstance(level, str)])
    if groups:
        warn(
            f"{name!r} has levels that differ only by case, width or a final point, and they count "
            f"as distinct: {brief(groups)}. To join them, apply "
            ".str.normalize('NFKC').str.lower().str.rstrip('.') to the column."
        )


def encode_numbers(
    table: Table, sources: Iterable[object], variables: Iterable[Variable]
) -> dict[int, np.ndarray]:
    """The numeric predictors that can be read together, by position. A column's source is text."""
    names = [
        source if isinstance(source, str) and variable.kind in ("number", "boolean") else None
        for source, variable in zip(sources, variables)
    ]
    return table.read_numbers(names) if any(names) else {}


def encode_variables(
    table: Table, predictors: Predictors, variables: Sequence[Variable], is_quiet: bool = False
) -> list[np.ndarray]:
    """New data as floats, which may be views of it. Levels new to the fit are warned of."""
    names = (name if values is None else None for name, values in predictors.items())
    numbers = encode_numbers(table, names, variables)
    missing: dict[str, list[Any]] = {}
    ranked: dict[str, list[Any]] = {}
    columns = []
    for at, ((name, values), variable) in enumerate(zip(predictors.items(), variables)):
        if at in numbers:
            columns.append(numbers[at])
            continue
        values, source = (table[name], table) if values is None else (values, None)
        columns.append(variable.encode(values, name, missing, source))
        if variable.kind == "ordered" and name in missing:
            levels = missing[name]
            codes = variable.index.find(levels)
            ranked[name] = [level for level, code in zip(levels, codes) if code != NO_LEVEL]
            missing[name] = [level for level, code in zip(levels, codes) if code == NO_LEVEL]
    if missing and not is_quiet:
        _warn_of_unseen({"routed as missing": missing, "routed by their order": ranked})
    return columns


def _warn_of_unseen(fates: Mapping[str, Mapping[str, list[Any]]]) -> None:
    sentences = []
    for fate, unseen in fates.items():
        found = [f"{name!r} has {brief(levels)}" for name, levels in unseen.items() if levels]
        if found:
            sentences.append(f"levels that the fit never saw are {fate}: {'; '.join(found)}")
    warn("; and ".join(sentences))


def note_held_levels(
    variables: Sequence[Variable], x: np.ndarray, rows: np.ndarray
) -> list[Variable]:
    """The variables, each knowing which of its levels these rows of `x` do not hold."""
    noted = list(variables)
    for var in [var for var, variable in enumerate(variables) if variable.levels]:
        for some in (rows[:_ROWS_LIKELY_TO_HOLD_EVERY_LEVEL], rows):
            codes = np.fmax(x[var].take(some), -1).astype(np.intp)
            is_held = _occur(codes, len(variables[var].levels))
            if np.all(is_held):
                break
        else:
            noted[var] = replace(noted[var], unheld=frozenset(np.flatnonzero(~is_held).tolist()))
    return noted


def withhold_levels(variables: Sequence[Variable], mentioned: Collection[int]) -> list[Variable]:
    """The variables as a saved model may show them. `mentioned` are those that its splits use.

    The others lose the names of all their levels. An unordered factor loses those that no training
    row held; an ordered one needs them, since a new row is routed by its level's rank.
    """
    shown = list(variables)
    for var, variable in enumerate(variables):
        is_mentioned = var in mentioned
        if variable.levels and (not is_mentioned or variable.kind == "factor"):
            levels = tuple(
                level if is_mentioned and code not in variable.unheld else Withheld(code)
                for code, level in enumerate(variable.levels)
            )
            shown[var] = replace(variable, levels=levels, unheld=frozenset())
    return shown
