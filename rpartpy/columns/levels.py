"""Matching new values to known levels, however they were typed or read."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .spellings import tidy
from .values import EXACT_INTEGERS, as_text, code_values

NO_LEVEL = -1
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.A)
_WHOLE_NUMERAL = re.compile(r"(0|-?[1-9]\d*)(\.0)?", re.A)
_MOST_DIGITS = 40
_TRUTHS = {
    spelling: truth
    for truth in (False, True)
    for spelling in (str(truth), str(truth).upper(), str(truth).lower())
}


@dataclass(frozen=True)
class Withheld:
    """Stands in a saved model for a level whose name was left out, so that no code changes."""

    code: int

    def __str__(self) -> str:
        return "<withheld>"


def value_of(text: str) -> bool | int | float | None:
    """What a reader of files would make of a tidy text, had its column held no other text."""
    if len(text) > _MOST_DIGITS or not _NUMBER.fullmatch(text):
        return _TRUTHS.get(text)
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def text_of(value: Any) -> str:
    """How a value reads once it has been through a file."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        return str(value if value.tzinfo else value.date())
    return tidy(as_text(value))


@dataclass(frozen=True, eq=False)
class LevelIndex:
    """Finds a value's level. An exact match comes first; the looser tables are built on demand.

    Two texts match by their tidy spelling, so "01" is not "1", though "1.0" is. The number 1
    matches the level "1", or else any other that spells it, if only one does.
    """

    levels: Sequence[Any]

    @cached_property
    def _exact(self) -> dict[Any, int]:
        return dict(zip(self.levels, range(len(self.levels))))

    @cached_property
    def by_text(self) -> dict[str, int]:
        """Each level's code, by its tidy text. Of levels that share one, the tidy or first wins."""
        codes: dict[str, int] = {}
        for code, level in enumerate(self.levels):
            if not isinstance(level, Withheld):
                text = text_of(level)
                if text not in codes or text == level:
                    codes[text] = code
        return codes

    @cached_property
    def by_value(self) -> dict[Any, int]:
        """The code of each level that is text, by the number or truth that it spells."""
        codes: dict[Any, int] = {}
        for text, code in self.by_text.items():
            if isinstance(self.levels[code], str) and (value := value_of(text)) is not None:
                codes[value] = NO_LEVEL if value in codes else code
        return codes

    def find(self, values: Sequence[Any]) -> list[int]:
        """The code of each value's level, or NO_LEVEL."""
        codes = list(map(self._exact.get, values))
        if None not in codes and float not in map(type, values):
            return codes  # type: ignore[return-value]
        return list(map(self._find_loosely, values, codes))

    def _find_loosely(self, value: Any, exact: int | None) -> int:
        if isinstance(value, float) and abs(value) >= EXACT_INTEGERS:
            self._refuse_rounded(value)
        if exact is not None:
            return exact
        # A format-1 model spelt the float 3.0 as "3.0" where it stood among text.
        for text in (str(value), text_of(value)):
            if text in self.by_text:
                return self.by_text[text]
        if isinstance(value, str):
            return self._find_numeral(tidy(value))
        return (
            self.by_value.get(value, NO_LEVEL)
            if isinstance(value, int | float | Decimal)
            else NO_LEVEL
        )

    def _find_numeral(self, text: str) -> int:
        if (number := value_of(text)) is None:
            return NO_LEVEL
        if number in self._exact or not _WHOLE_NUMERAL.fullmatch(text):
            return self._exact.get(number, NO_LEVEL)
        # Whole codes gain a ".0" whenever they pass through a column of floats.
        return self.by_text.get(text[:-2] if "." in text else f"{text}.0", NO_LEVEL)

    @cached_property
    def _rounded(self) -> dict[float, int]:
        integers = (level for level in (*self.levels, *self.by_value) if type(level) is int)
        return {float(level): level for level in integers if abs(level) >= EXACT_INTEGERS}

    def _refuse_rounded(self, value: float) -> None:
        if value in self._rounded:
            raise ValueError(
                f"codes as long as the level {self._rounded[value]} must be integers or text; got "
                f"the float {value!r}, which has lost its last digits. Read the column with "
                "dtype='Int64' or dtype=str."
            )


def find_levels(values: Any, levels: Sequence[Any]) -> np.ndarray:
    """For each value of a column, its place in `levels`: NO_LEVEL if it has none, or is missing."""
    codes, distinct = code_values(values, "x")
    levels = levels.tolist() if isinstance(levels, pd.Index | np.ndarray) else levels
    return np.array([*LevelIndex(levels).find(distinct), NO_LEVEL]).take(codes)
