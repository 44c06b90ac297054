"""A factor's levels: finding them in a training column, and matching new values to them.

A level's code is its position among the levels, from 0.
"""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .spellings import are_surely_tidy, merge_spellings, tidy
from .values import EXACT_INTEGERS, as_text, is_exact_integer, to_plain_dtype

NO_LEVEL = -1
"""The code of a value that is missing, or that matches no level."""

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d*)(\.0)?", re.ASCII)
_LONGEST_NUMBER = 40  # characters
_BOOLEANS = {"True": True, "TRUE": True, "true": True}
_BOOLEANS |= {"False": False, "FALSE": False, "false": False}
_LIKELY_MOST_LEVELS = 256


class Factorized(NamedTuple):
    """A column as its distinct values, before variant spellings are joined."""

    codes: np.ndarray  # each row's position in `distinct`, or -1 if it is missing
    distinct: list[Any]

    def recode(self, replacements: Sequence[Any], missing: Any) -> np.ndarray:
        """Give each row the replacement for its distinct value, or `missing` if it has none."""
        # The code -1 takes the last item.
        return np.array([*replacements, missing]).take(self.codes)


def factorize_column(values: Any, name: str) -> Factorized:
    """Find the distinct values of a column of any dtype, in order of first appearance.

    A Categorical's are its categories, in their own order, whether or not they occur.

    >>> factorize_column(np.array(["b", None, "a", "b"], object), "x")
    Factorized(codes=array([ 0, -1,  1,  0]), distinct=['b', 'a'])
    """
    if (text := factorize_text(values)) is not None:
        return text
    values = to_plain_dtype(values, name)
    if isinstance(values, pd.Categorical):
        return Factorized(values.codes, values.categories.tolist())
    codes, distinct = pd.factorize(values)
    return Factorized(codes, distinct.tolist())


def factorize_text(values: Any) -> Factorized | None:
    """Factorize a column that holds nothing but text. Return None for any other column.

    This spares a column of objects the several passes that `to_plain_dtype` makes over it.
    """
    if isinstance(values.dtype, pd.StringDtype):
        codes, distinct = values.factorize()
        return Factorized(codes, distinct.tolist())
    if values.dtype != object or not len(values):
        return None
    if not isinstance(values[0], str) and pd.isna(values[0]) is not True:
        return None  # The first row shows that it is not text, so the others need not be hashed.
    try:
        # Without the hint, pandas makes a hash table with room for every row.
        codes, distinct = pd.factorize(np.asarray(values), size_hint=_LIKELY_MOST_LEVELS)
    except TypeError:  # An unhashable value, such as a list. `to_plain_dtype` will name it.
        return None
    texts = distinct.tolist()
    if set(map(type, texts)) != {str}:
        return None
    return Factorized(codes, texts)


def choose_levels(column: Factorized, keep_order: bool) -> tuple[Sequence[int], list[Any]]:
    """Turn a column's distinct values into levels, joining variant spellings.

    Returns the code of each distinct value's level, and the levels. They are sorted, unless
    `keep_order` says that the user declared their order.

    >>> choose_levels(Factorized(np.array([0, 1, 2, 0]), ["b", "a", "b "]), keep_order=False)
    ([1, 0, 1], ['a', 'b'])
    """
    codes, levels = _join_variants(column)
    if keep_order:
        return codes, levels

    if all(type(level) is float and is_exact_integer(level) for level in levels):
        # Whole codes are floats only because the column has missing values.
        levels = [int(level) for level in levels]
    has_joined_variants = len(levels) < len(column.distinct)
    sort_keys = [tidy(level) for level in levels] if has_joined_variants else levels
    order = sorted(range(len(levels)), key=sort_keys.__getitem__)
    sorted_codes = np.empty(len(levels), np.intp)
    sorted_codes[order] = np.arange(len(levels))
    return sorted_codes[codes].tolist(), [levels[code] for code in order]


def _join_variants(column: Factorized) -> tuple[list[int], list[Any]]:
    """Return the code of each distinct value's level, and the levels, in order of appearance."""
    distinct = column.distinct
    types = set(map(type, distinct))
    has_text = any(issubclass(each, str) for each in types)
    if not has_text or (len(types) == 1 and are_surely_tidy(distinct)):
        return list(range(len(distinct))), distinct
    # Among text, a number is the level that it spells.
    keys = [
        tidy(as_text(value)) if isinstance(value, str | int | float) else value
        for value in distinct
    ]
    if len(set(keys)) == len(keys):
        return list(range(len(distinct))), distinct
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(distinct))
    return merge_spellings(distinct, keys, counts.tolist())


def as_factor(values: Any, factorized: Factorized | None = None) -> pd.Categorical:
    """Convert a column to a factor, in which the variant spellings of a text are one level.

    A caller that has already factorized the column can pass the result, to save a pass.
    """
    if factorized is None:
        factorized = factorize_column(values, "x")
    is_categorical = isinstance(values, pd.Categorical)
    codes, levels = choose_levels(factorized, keep_order=is_categorical)
    if is_categorical and len(levels) == len(factorized.distinct):
        return values
    dtype = pd.CategoricalDtype(levels, ordered=is_categorical and values.ordered)
    row_codes = factorized.recode(codes, NO_LEVEL)
    return pd.Categorical.from_codes(row_codes, dtype=dtype, validate=False)


def restore_bytes(factor: pd.Categorical, source: Any) -> pd.Categorical:
    """If a factor's levels are the decoded bytes of the column `source`, make them bytes again.

    Bytes are read as text, but a predicted class must equal the class that was given.
    """
    if isinstance(source, pd.Categorical) or infer_dtype(source) != "bytes":
        return factor
    objects = np.asarray(source, object)
    originals = {as_text(value): value for value in set(objects[~pd.isna(objects)])}
    if not factor.categories.isin(list(originals)).all():
        return factor
    return factor.rename_categories(originals)


@dataclass(frozen=True)
class Withheld:
    """A placeholder for a level whose name a saved model leaves out, so that no code changes."""

    code: int

    def __str__(self) -> str:
        return "<withheld>"


def parse_cell(text: str) -> bool | int | float | None:
    """Return the number or boolean that a CSV reader would make of a tidy text, or None.

    >>> [parse_cell(text) for text in ("007", "1e3", "TRUE", "seven")]
    [7, 1000.0, True, None]
    """
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return _BOOLEANS.get(text)
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def format_cell(value: Any) -> str:
    """Return the tidy text that a value has once it has been written to a CSV file."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        return str(value if value.tzinfo else value.date())
    return tidy(as_text(value))


@dataclass(frozen=True, eq=False)
class LevelIndex:
    """A look-up from a value to its level's code, however the value was typed or read.

    New data often comes through a file, which turns the code 1 into "1" or 1.0, and back. So a
    value that equals no level is matched by its tidy text, and then by the number that it spells.
    The number 1 matches the level "1", or else any other that spells it, if only one does. But
    between two texts leading zeros count: "1.0" matches "1", and "01" does not.

    >>> LevelIndex(["1", "north"]).find([" north", 1, "1.0", "01"])
    [1, 0, 0, -1]
    """

    levels: Sequence[Any]

    @cached_property
    def _exact(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def by_text(self) -> dict[str, int]:
        """Each level's code, by its tidy text.

        If levels have the same tidy text, the one that is spelt so wins, or else the first.
        """
        codes: dict[str, int] = {}
        for code, level in enumerate(self.levels):
            if isinstance(level, Withheld):
                continue
            text = format_cell(level)
            if text not in codes or text == level:
                codes[text] = code
        return codes

    @cached_property
    def by_value(self) -> dict[Any, int]:
        """Each text level's code, by the number or boolean that it spells.

        A number that several levels spell, such as "1" and "01", has NO_LEVEL.
        """
        codes: dict[Any, int] = {}
        for text, code in self.by_text.items():
            value = parse_cell(text) if isinstance(self.levels[code], str) else None
            if value is not None:
                codes[value] = NO_LEVEL if value in codes else code
        return codes

    @cached_property
    def _long_integers(self) -> dict[float, int]:
        """The levels that are or spell long integers, by the float that each would round to."""
        integers = [level for level in (*self.levels, *self.by_value) if type(level) is int]
        return {float(level): level for level in integers if abs(level) >= EXACT_INTEGERS}

    def find(self, values: Sequence[Any]) -> list[int]:
        """Return the code of each value's level, or NO_LEVEL."""
        return [self._find_one(value) for value in values]

    def _find_one(self, value: Any) -> int:
        if isinstance(value, float) and abs(value) >= EXACT_INTEGERS:
            self._require_not_rounded(value)
        if (code := self._exact.get(value)) is not None:
            return code
        # `str` comes first, since a model of format 1 spelt the float 3.0 as "3.0" among text.
        for text in (str(value), format_cell(value)):
            if text in self.by_text:
                return self.by_text[text]
        if isinstance(value, str):
            return self._find_spelt_number(tidy(value))
        if isinstance(value, int | float | Decimal):
            return self.by_value.get(value, NO_LEVEL)
        return NO_LEVEL

    def _find_spelt_number(self, text: str) -> int:
        """Match a text that is no level's own by the number or boolean that it spells."""
        number = parse_cell(text)
        if number is None:
            return NO_LEVEL
        if number in self._exact:
            return self._exact[number]
        if not _WHOLE_NUMBER.fullmatch(text):
            return NO_LEVEL
        # Whole codes gain a ".0" whenever they pass through a column of floats.
        other_spelling = text.removesuffix(".0") if "." in text else f"{text}.0"
        return self.by_text.get(other_spelling, NO_LEVEL)

    def _require_not_rounded(self, value: float) -> None:
        if value in self._long_integers:
            raise ValueError(
                f"codes as long as the level {self._long_integers[value]} must be integers or "
                f"text; got the float {value!r}, which has lost its last digits. Read the column "
                "with dtype='Int64' or dtype=str."
            )


def find_levels(values: Any, levels: Sequence[Any]) -> np.ndarray:
    """Return each row's code among `levels`, or NO_LEVEL if it is missing or matches none."""
    if isinstance(levels, pd.Index | np.ndarray):
        levels = levels.tolist()
    column = factorize_column(values, "x")
    return column.recode(LevelIndex(levels).find(column.distinct), NO_LEVEL)
