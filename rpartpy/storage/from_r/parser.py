"""Parsing R's serialization format, by rdata, with the cases that it lacks.

A fitted tree drags along whatever was in scope when its formula was written. rdata 1.1 fails on
much of that: an argument that was never used, a function of base R, raw bytes, and the byte code
that caret leaves in a tree. It also recurses along a formula, and so fails on a few hundred
predictors. It has no public way to add a case, so its parsers are extended here, and
`pyproject.toml` bounds its version.
"""

from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType
from rdata.parser._ascii import ParserASCII
from rdata.parser._parser import Parser, parse_r_object_info
from rdata.parser._xdr import ParserXDR

from ..checks import require
from .objects import RValue

# Each object starts with its flags: a type in the lowest byte, and then these bits.
_TYPE_MASK = 0xFF
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10

_NULL = RObjectType.NILVALUE.value
_REFERENCE = RObjectType.REF.value
_RAW = RObjectType.RAW.value
_WEAK_REFERENCE = RObjectType.WEAKREF.value
_BYTE_CODE = RObjectType.BCODE.value
_REPEAT_DEFINITION = RObjectType.BCREPDEF.value
_REPEAT = RObjectType.BCREPREF.value

# Pairlists, calls and functions are chains of cells, each with a value and the rest of the chain.
_CELLS = {RObjectType[name].value for name in ("LIST", "LANG", "CLO", "PROM", "DOT")}
_CODE_CELLS = {RObjectType.LIST.value, RObjectType.LANG.value}
_CODE_CELLS_WITH_ATTRIBUTES = {RObjectType.ATTRLIST.value, RObjectType.ATTRLANG.value}

# Types that rdata does not know, and one of the same layout that it does.
_STAND_INS = {
    247: RObjectType.NAMESPACE.value,  # an object that is kept outside the file
    248: RObjectType.NAMESPACE.value,  # an attached package
    250: _NULL,  # base R's namespace
    252: _NULL,  # the value of an argument that was never used
}

# What rdata raises, in its own words or in numpy's, for content that it cannot parse.
_SIGNS_OF_BAD_CONTENT = (
    AssertionError,
    IndexError,
    NotImplementedError,
    UnboundLocalError,
    ValueError,
)


def parse(content: bytes, is_text: bool) -> RValue:
    """Return the object in a file's content, which is decompressed and lacks its header."""
    parser_class = _TextParser if is_text else _BinaryParser
    # Compact vectors are expanded only if they are needed. Most are the names of rows.
    parser = parser_class(
        memoryview(content), expand_altrep=False, altrep_constructor_dict=DEFAULT_ALTREP_MAP
    )
    try:
        parsed = parser.parse_all()
        parser.check_complete()
    except _SIGNS_OF_BAD_CONTENT as error:
        raise ValueError("it is cut short, or is not in R's format") from error
    return RValue(parsed.object, parsed.extra.encoding)


class _ExtendedParser(Parser):
    """Reads each object's flags first, and hands on to rdata those objects that it can parse.

    `references` are the symbols and environments so far, which later objects name by position.
    """

    _flags_to_reread: int | None = None

    def parse_int(self) -> int:
        flags = self._flags_to_reread
        self._flags_to_reread = None
        return super().parse_int() if flags is None else flags

    def parse_R_object(self, reference_list: Any = None, *_: Any, **__: Any) -> RObject:
        """Parse the next object. Chains of cells are followed without recursion."""
        references = [] if reference_list is None else reference_list
        result: list[Any] = [None]
        unfilled = [(result, 0)]
        while unfilled:
            holder, place = unfilled.pop()
            flags = self.parse_int()
            if flags & _TYPE_MASK in _CELLS:
                cell = self._start_cell(flags, references)
                unfilled += [(cell.value, 1), (cell.value, 0)]
                holder[place] = cell
            else:
                holder[place] = self._parse_other(flags, references)
        return result[0]

    def _start_cell(self, flags: int, references: list[RObject]) -> RObject:
        """Parse a cell's attributes and tag. Its value and the rest of its chain come next."""
        attributes = self.parse_R_object(references) if flags & _HAS_ATTRIBUTES else None
        tag = self.parse_R_object(references) if flags & _HAS_TAG else None
        return RObject(parse_r_object_info(flags), [None, None], attributes, tag)

    def _parse_other(self, flags: int, references: list[RObject]) -> RObject:
        """Parse an object that is no cell. One that no tree needs is skipped, and becomes NULL."""
        type = flags & _TYPE_MASK
        require(type == _REFERENCE or not flags & _HAS_TAG, "an object has a stray tag")
        if type not in (_BYTE_CODE, _RAW, _WEAK_REFERENCE):
            self._flags_to_reread = _STAND_INS.get(type, flags)
            return super().parse_R_object(references)

        null = RObject(parse_r_object_info(_NULL), None, None)
        if type == _BYTE_CODE:
            self.parse_int()  # the number of calls that are repeated
            self._skip_byte_code(references)
        elif type == _RAW:
            self._skip_bytes(self.parse_int())
        else:
            references.append(null)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return null

    def _skip_bytes(self, count: int) -> None:
        self.parse_string(count)

    def _skip_byte_code(self, references: list[RObject]) -> None:
        """Skip a compiled function's instructions, and then its constants, each after its type."""
        self.parse_R_object(references)
        n_unread = self.parse_int()
        while n_unread > 0:
            n_unread -= 1
            type = self.parse_int()
            if type == _REPEAT_DEFINITION:
                self.parse_int()  # its number
                type = self.parse_int()
            if type in _CODE_CELLS_WITH_ATTRIBUTES:
                self.parse_R_object(references)
            if type in _CODE_CELLS or type in _CODE_CELLS_WITH_ATTRIBUTES:
                self.parse_R_object(references)  # its tag
                n_unread += 2  # its value, and the rest of its chain
            elif type == _REPEAT:
                self.parse_int()
            elif type == _BYTE_CODE:
                self._skip_byte_code(references)
            else:
                self.parse_R_object(references)


class _BinaryParser(_ExtendedParser, ParserXDR):
    """The parser of R's default format."""


class _TextParser(_ExtendedParser, ParserASCII):
    """The parser of files saved with `ascii = TRUE`, or with NA, for hexadecimal numbers."""

    def parse_double_array(self) -> np.ndarray:
        return np.array([self._parse_double() for _ in range(self.parse_int())])

    def _parse_double(self) -> float:
        text = self.file.readline().strip()
        if text == "NA":
            return np.nan
        return float.fromhex(text) if "0x" in text else float(text)

    def _skip_bytes(self, count: int) -> None:
        for _ in range(count):
            require(self.file.readline(), "it is cut short")
