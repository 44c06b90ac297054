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
_NAMES = {"id", "pid", "no", "#", "index", "idx", "seqno", "row", "rowid", "rownames"}
_NAMES |= {"rownum", "rownumber", "row_num", "row_number", "row_nr", "row_index", "row.names"}
# What pandas, Arrow, polars and readr call an index, or row names, that had no name.
_NAMES |= {"unnamed: 0", "unnamed: 0.1", "level_0", "__index_level_0__", "", "...1"}
_LAST_WORDS = tuple(separator + word for separator in "_ .-" for word in ("id", "no"))


def is_identifier(table: Table, name: str, variable: Variable, encoded: np.ndarray) -> bool:
    """Whether a column of the training data is an identifier. `encoded` holds its floats.

    It is if it holds text that is mostly distinct, or whole numbers that are nearly all distinct
    and are named like a row number. A Categorical never is, since the user chose its levels.
    """
    if variable.kind == "number":
        return _is_named_like_a_row_number(name) and _are_distinct_integers(encoded)
    if not has_mostly_distinct_levels(variable, encoded):
        return False
    return kind_of(to_plain_dtype(table[name], name)) == "text"


def _is_named_like_a_row_number(name: str) -> bool:
    """Whether it is a name such as "id", "patient_id", "Serial No." or "PassengerId"."""
    name = name.rstrip(". ").lstrip()
    lower_case = name.lower()
    if lower_case in _NAMES or lower_case.endswith(_LAST_WORDS):
        return True
    return name.endswith(("Id", "ID", "No")) and name[-3].islower()


def _are_distinct_integers(numbers: np.ndarray) -> bool:
    present = numbers[~np.isnan(numbers)]
    if (present != np.floor(present)).any():
        return False
    n_distinct = len(np.unique(present))
    is_many = n_distinct > MOST_VALUES_NEVER_AN_IDENTIFIER
    return is_many and n_distinct >= _LEAST_SHARE_DISTINCT * len(present)
