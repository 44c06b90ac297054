"""`RValue`: one of R's objects, read as Python's lists, dicts and arrays.

Only what is asked for is converted. rdata's own converter would take in the whole file, with its
rows and its functions, and cannot make a frame that has a matrix for a column.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from rdata.parser import CharFlags, RObject

from ...formula.vectors import text_in_r
from ..checks import require

_NUMBER_TYPES = ("LGL", "INT", "REAL")
_CHAIN_TYPES = ("LIST", "LANG")
_LONGEST_SEQUENCE = 2**26  # A few bytes of a damaged file must not ask for all the memory there is.


class RValue:
    """An object of R's. Each method raises if the object is not of the type that it reads.

    Attributes
    ----------
    type
        rdata's name for R's type: "LGL", "INT", "REAL", "STR", "VEC" for a list, "SYM" for a name,
        "LANG" for a call, "NILVALUE" for NULL, and others.
    """

    def __init__(self, parsed: RObject | None, encoding: str | None) -> None:
        """`parsed` may be None for NULL. `encoding` is that of R's session, if the file says."""
        self._encoding = encoding
        self.type = "NILVALUE"
        self._value: Any = None
        self._attributes = None
        if parsed is None:
            return
        self._parsed = parsed.referenced_object or parsed
        self.type = self._parsed.info.type.name
        self._value = self._parsed.value
        self._attributes = self._parsed.attributes
        if self.type == "ALTREP":
            self._expand()

    def _child(self, parsed: RObject | None) -> "RValue":
        return RValue(parsed, self._encoding)

    def _expand(self) -> None:
        """Become the plain vector that one of R's compact forms stands for."""
        description, state, self._attributes = self._value
        form = self._child(description.value[0]).symbol()
        if form in ("compact_intseq", "compact_realseq"):
            length, start, step = self._child(state).numbers()
            require(0 <= length <= _LONGEST_SEQUENCE, "a sequence is too long")
            self.type = "REAL"
            self._value = start + step * np.arange(length)
        elif form == "deferred_string":
            numbers = self._child(state.value[0]).numbers().tolist()
            self.type = "STR"
            self._value = [None if np.isnan(each) else text_in_r(each) for each in numbers]
        elif form.startswith("wrap_"):
            wrapped = self._child(state.value[0])
            self.type = wrapped.type
            self._value = wrapped._value

    def _require_type(self, *types: str) -> None:
        require(self.type in types, f"an object of R's type {self.type} stands where it should not")

    @property
    def is_null(self) -> bool:
        return self.type == "NILVALUE"

    def attribute(self, name: str) -> "RValue":
        """Return an attribute, or NULL if there is none of that name."""
        return self._child(self._attributes).get(name)

    @property
    def classes(self) -> list[Any]:
        """The texts of the class attribute."""
        return self.attribute("class").texts()

    def numbers(self) -> np.ndarray:
        """Return numbers or logical values as a vector of floats, with NaN for NA."""
        self._require_type(*_NUMBER_TYPES)
        return np.ma.filled(self._value.astype(np.float64), np.nan)

    def matrix(self) -> np.ndarray:
        """Return a matrix as (rows, columns) of floats."""
        n_rows, n_columns = self.attribute("dim").numbers()
        return self.numbers().reshape((int(n_rows), int(n_columns)), order="F")

    def dimnames(self, axis: int) -> list[Any]:
        """Return the names of a matrix's rows (0) or columns (1)."""
        return self.attribute("dimnames").items()[axis][1].texts()

    def columns(self) -> dict[str, np.ndarray]:
        """Return a matrix's columns by name."""
        return dict(zip(self.dimnames(1), self.matrix().T, strict=True))

    def texts(self) -> list[Any]:
        """Return a character vector, with None for NA. NULL is an empty one."""
        if self.is_null:
            return []
        self._require_type("STR")
        return [self._decode(each) if isinstance(each, RObject) else each for each in self._value]

    def symbol(self) -> str:
        """Return the text of a name, such as a column's in a formula."""
        self._require_type("SYM")
        return self._decode(self._value) or ""

    def _decode(self, text: RObject) -> str | None:
        if text.value is None:
            return None
        if text.info.gp & CharFlags.LATIN1:
            return text.value.decode("cp1252", "replace")  # R reads Latin-1 so.
        try:
            return text.value.decode()
        except UnicodeDecodeError:
            # Version 2 of the format names no encoding. Most such files come from Windows.
            return text.value.decode(self._encoding or "cp1252")

    def items(self) -> list[tuple[str, "RValue"]]:
        """Return the parts of a list, a pairlist or a call, each after its name, or else "".

        A call's first part is its function. NULL has no parts.
        """
        if self.type == "VEC":
            names = self.attribute("names").texts() or [""] * len(self._value)
            return list(zip(names, map(self._child, self._value), strict=True))
        self._require_type("NILVALUE", *_CHAIN_TYPES)
        return list(self._follow_chain())

    def _follow_chain(self) -> Iterator[tuple[str, "RValue"]]:
        cell = self
        while cell.type in _CHAIN_TYPES:
            tag = cell._parsed.tag
            value, rest = cell._value
            yield "" if tag is None else self._child(tag).symbol(), self._child(value)
            cell = self._child(rest)

    @cached_property
    def _by_name(self) -> dict[str, "RValue"]:
        return dict(self.items())

    def __getitem__(self, name: str) -> "RValue":
        return self._by_name[name]

    def get(self, name: str) -> "RValue":
        """Return the part of this name, or NULL if there is none."""
        return self._by_name.get(name, self._child(None))

    @property
    def length(self) -> int:
        """The number of values in a vector."""
        return 0 if self.is_null else len(self._value)
