"""Recognising identifiers: columns that name the rows, and which a formula's `.` leaves out.

A tree can fit any response by such a column, and learns nothing about a new row. A row number is
worst in a file that is sorted by its response, where even cross-validation finds it excellent.
"""

import numpy as np

from .frames import Table
from .values import kind_of, to_plain_dtype
from .variables import MOST_VALUES_NEVER_AN_IDENTIFIER, Variable, has_mostly_distinct_levels

_LEAST_SHARE_DISTINCT = 0.9  # Not all, since a file may repeat a few rows.

# Numbers that count up may be a `year` or a `t`, so it takes the name to tell a row number.
_NAMES = {"id", "seqno", "rowid", "rownames", "row.names", "rownum", "rownumber"}
_NAMES |= {"row_num", "row_number", "row_nr", "row_index"}
# What pandas, Arrow, polars and readr call an index, or row names, that had no name.
_NAMES |= {"unnamed: 0", "unnamed: 0.1", "level_0", "__index_level_0__", "", "...1"}
# These may also name a quantity, as in a price index, nitric oxide (NO), or "votes_no".
_AMBIGUOUS_NAMES = {"no", "#", "index", "idx", "row", "pid"}
_SEPARATORS = ("_", " ", ".", "-")
_TIME_UNITS = {"time", "date", "hour", "day", "week", "month", "quarter", "year", "period"}
_LEAST_SHARE_OF_RANGE = 0.5  # that a row number takes up, if its rows were sampled and shuffled


def is_identifier(table: Table, name: str, variable: Variable, encoded: np.ndarray) -> bool:
    """Whether a column of the training data is an identifier. `encoded` holds its floats.

    It is if it holds text that is mostly distinct, or whole numbers that are nearly all distinct
    and are named like a row number. A Categorical never is, since the user chose its levels.
    """
    if variable.kind == "number":
        return _is_row_number(name, encoded)
    if not has_mostly_distinct_levels(variable, encoded):
        return False
    return kind_of(to_plain_dtype(table[name], name)) == "text"


def _is_row_number(name: str, numbers: np.ndarray) -> bool:
    name = name.rstrip(". ").lstrip()
    lower_case = name.lower()
    last_word = _last_word(name) if lower_case.endswith(("id", "no")) else None
    if lower_case in _NAMES or last_word == "id":
        return _are_distinct_integers(numbers)
    if lower_case in _AMBIGUOUS_NAMES or last_word == "no":
        return _are_distinct_integers(numbers) and _look_counted(numbers)
    return False


def _last_word(name: str) -> str | None:
    """Return a name's last two letters in lower case, if they are a word that follows no time.

    >>> [_last_word(name) for name in ("PassengerId", "Serial No", "paid", "week_no")]
    ['id', 'no', None, None]
    """
    start = name[:-2]
    word = name[-2:]
    starts_with_capital = start[-1:].islower() and word[0].isupper()
    if not (starts_with_capital or start.endswith(_SEPARATORS)):
        return None
    if start.rstrip("".join(_SEPARATORS)).lower() in _TIME_UNITS:
        return None
    return word.lower()


def _are_distinct_integers(numbers: np.ndarray) -> bool:
    present = numbers[~np.isnan(numbers)]
    if (present != np.floor(present)).any():
        return False
    n_distinct = len(np.unique(present))
    is_many = n_distinct > MOST_VALUES_NEVER_AN_IDENTIFIER
    return is_many and n_distinct >= _LEAST_SHARE_DISTINCT * len(present)


def _look_counted(numbers: np.ndarray) -> bool:
    """Whether distinct integers ascend, or fill much of their range, as a measurement's do not."""
    present = numbers[~np.isnan(numbers)]
    ascend = (present[1:] >= present[:-1]).all()
    return bool(ascend or len(present) >= _LEAST_SHARE_OF_RANGE * np.ptp(present))
