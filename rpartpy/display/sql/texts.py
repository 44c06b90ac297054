"""Values that are text, matched to levels as `predict` matches them, whatever the collation.

`predict` finds a level by its tidy spelling, without stray spaces and in one Unicode form (see
`LevelIndex`). So the SQL tidies the column likewise, and compares it byte by byte with literals.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache
from itertools import combinations, pairwise, product
from typing import Any

from ...columns.levels import NO_LEVEL, LevelIndex, Withheld, format_cell, parse_cell
from ...columns.spellings import INNER_SPACES, OUTER_SPACES, tidy
from ...formula.vectors import text_in_r
from .dialects import Inexpressible
from .values import (
    ALWAYS,
    NEEDS_A_DIALECT,
    Number,
    Value,
    case_of,
    case_when,
    in_list,
    number_column,
)

# REPLACE cannot match a run of spaces. So each space is given a mark after it, then every mark
# that a space follows is dropped with that space, and then the one mark that is left.
_MARK = "\x1f"
_SPACE_REPLACEMENTS = [
    *((space, " ") for space in INNER_SPACES),
    (" ", f" {_MARK}"),
    (f"{_MARK} ", ""),
    (_MARK, ""),
]
_ZERO_PADDED = re.compile(r"0\d{1,14}", re.A)  # a code such as 007
_MOST_MIXED_ACCENTS = 4
_R_DIGITS = Context(prec=15)  # those of as.character
_MOST_WAYS_TO_CUT = 100_000
_MOST_COMBINATIONS = 1e15  # A double counts exactly up to here.


@dataclass(frozen=True)
class Text(Value):
    """A column of text. It is cast, since it may be an enumeration, or codes stored as numbers."""

    column: str  # quoted

    def is_missing(self) -> str:
        return f"{self.column} IS NULL"

    def code(self, index: LevelIndex) -> str:
        branches = [
            (literal, code)
            for code in range(len(index.levels))
            for literal in self._literals(index, code)
        ]
        return self.scope.limit_depth(case_of(self._key(index), branches))

    def is_among(self, index: LevelIndex, codes: Sequence[int]) -> str:
        literals = [literal for code in codes for literal in self._literals(index, code)]
        return in_list(self._key(index), literals)

    def exact(self) -> str:
        """Write the text as it is stored, made to compare byte by byte."""
        dialect = self.scope.dialect
        return dialect.apply("bytes", dialect.apply("text", self.column))

    def trimmed(self) -> str:
        """Write the text without the spaces at its ends."""
        dialect = self.scope.dialect
        return dialect.apply(
            "trim",
            dialect.apply("text", self.column),
            spaces=dialect.text(OUTER_SPACES),
            pattern=dialect.text(f"^[{OUTER_SPACES}]+|[{OUTER_SPACES}]+$"),
        )

    def tidied(self, has_spaces: bool = True, has_accents: bool = True) -> str:
        """Write the text as `tidy` leaves it, made to compare byte by byte.

        The flags describe what it will be compared with, so that needless steps can be left out.
        """
        dialect = self.scope.dialect
        sql = self.trimmed()
        if has_spaces:
            for old, new in _SPACE_REPLACEMENTS:
                sql = f"REPLACE({sql}, {dialect.text(old)}, {dialect.text(new)})"
        if has_accents and dialect.has("composed"):
            sql = dialect.apply("composed", sql)
        # Standard SQL's "bytes" only sheds SQLite's collation, as trimming has done already.
        return dialect.apply("bytes", sql) if dialect.name else sql

    def parsed(self) -> Number:
        """Return the number that the text spells, as `as.numeric` reads it."""
        dialect = self.scope.dialect
        if not dialect.has("parsed"):
            raise Inexpressible(NEEDS_A_DIALECT)
        text = self.trimmed()
        infinity = dialect.apply("infinity")
        branches = [
            (f"LOWER({text}) IN ('inf', '+inf', 'infinity', '+infinity')", infinity),
            (f"LOWER({text}) IN ('-inf', '-infinity')", f"-{infinity}"),
            (ALWAYS, dialect.apply("parsed", text)),
        ]
        return Number(self.scope, self.scope.limit_depth(case_when(branches)), may_be_nan=True)

    def _key(self, index: LevelIndex) -> str:
        """Write the text that equals one of a level's `_literals` just if the row has that level.

        It is the tidied column, but for the two kinds of level below.
        """
        write = self.scope.dialect.text
        characters = "".join(index.by_text)
        if " " in characters and _MARK in characters:
            raise Inexpressible("remove the character U+001F from its levels")
        key = self.tidied(has_spaces=" " in characters, has_accents=not characters.isascii())

        # The level "007" may be stored as 7. A column of numbers equals '007' then, since it
        # takes the literal for a number, and a column of text that holds "7" does not.
        padded = [
            f"WHEN {self.column} = {write(text)} THEN {write(text)}"
            for text, code in index.by_text.items()
            if _ZERO_PADDED.fullmatch(text) and index.find([int(text)]) == [code]
        ]
        if padded:
            key = f"CASE {' '.join(padded)} ELSE {key} END"

        # A format-1 model may have both "Bar" and "Bar ". Only its exact spelling finds the second.
        found_when_tidied = set(index.by_text.values())
        untidy = [
            f"WHEN {write(level)} THEN {write(_stand_in(code))}"
            for code, level in enumerate(index.levels)
            if code not in found_when_tidied and isinstance(level, str)
        ]
        if untidy:
            key = f"CASE {self.exact()} {' '.join(untidy)} ELSE {key} END"
        return key

    def _literals(self, index: LevelIndex, code: int) -> list[str]:
        """Write each value that `_key` can have in a row of this level."""
        dialect = self.scope.dialect
        level = index.levels[code]
        if isinstance(level, Withheld):
            return []
        text = format_cell(level)
        if index.by_text[text] != code:
            return [dialect.text(_stand_in(code))] if isinstance(level, str) else []
        forms = [text] if text.isascii() or dialect.has("composed") else _unicode_forms(text)
        number = parse_cell(text)
        if number is not None and abs(number) < math.inf and number == int(number):
            # A whole code may be stored as an integer, or as a float.
            for numeral in (str(int(number)), f"{int(number)}.0"):
                if numeral != text and index.find([numeral]) == [code]:
                    forms.append(numeral)
        if isinstance(number, bool) and index.find([number]) == [code]:
            # A level such as R's "TRUE" may be stored as a boolean, which is cast to one of these.
            forms += [str(int(number)), str(number).lower()]
        return [dialect.text(form) for form in forms]


def _stand_in(code: int) -> str:
    """Return a key for a level that no tidy text can equal, since it starts with a space."""
    return f" {code}"


def _unicode_forms(text: str) -> list[str]:
    """List the ways to encode a text, for a database that cannot normalise Unicode.

    Each accent may be composed with its letter or not. With many accents, it is all or none.

    >>> [ascii(form) for form in _unicode_forms("café")]
    ["'caf\\\\xe9'", "'cafe\\\\u0301'"]
    """
    decomposed = unicodedata.normalize("NFD", text)
    choices = [_character_forms(character) for character in text]
    if sum(len(forms) > 1 for forms in choices) > _MOST_MIXED_ACCENTS:
        return [text, decomposed]
    mixtures = ["".join(characters) for characters in product(*choices)]
    return list(dict.fromkeys([*mixtures, decomposed]))


@cache
def _character_forms(character: str) -> list[str]:
    """List the ways to encode a letter: whole, or with any one or all of its accents apart."""
    decomposed = unicodedata.normalize("NFD", character)
    forms = [character, decomposed]
    for accent in range(1, len(decomposed)):
        rest = decomposed[:accent] + decomposed[accent + 1 :]
        forms.append(unicodedata.normalize("NFC", rest) + decomposed[accent])
    forms += _second_encodings().get(character, [])
    return [
        each for each in dict.fromkeys(forms) if unicodedata.normalize("NFC", each) == character
    ]


@cache
def _second_encodings() -> dict[str, list[str]]:
    """Find the letters that Unicode encodes twice, such as omega, which is also the ohm sign."""
    encodings: dict[str, list[str]] = {}
    for character in map(chr, range(0x300, 0x3000)):
        usual = unicodedata.normalize("NFC", character)
        if usual != character and not usual.isascii():
            encodings.setdefault(usual, []).append(character)
    return encodings


@dataclass(frozen=True)
class ExactText(Text):
    """A column of text that is not tidied: it has a level only if it is spelt just as that is."""

    def _key(self, index: LevelIndex) -> str:
        return self.exact()

    def _literals(self, index: LevelIndex, code: int) -> list[str]:
        level = index.levels[code]
        if isinstance(level, Withheld):
            return []
        text = level if isinstance(level, str) else format_cell(level)
        return [self.scope.dialect.text(text)] if index.find([text]) == [code] else []


@dataclass(frozen=True)
class UntypedColumn(Text):
    """A column in a term of a format-1 model, which saved no kinds. It is text or a number."""

    def number(self) -> Number:
        return number_column(self.scope, self.column)

    def is_missing(self) -> str:
        return f"({self.column} IS NULL OR {self.exact()} IN ('NaN', 'nan'))"


@dataclass(frozen=True)
class NumberAsText(Value):
    """The result of `as.character` on a number, which R writes to 15 significant digits.

    Databases write numbers otherwise. So a level is matched by the range of doubles that spell it.
    """

    source: Number

    def is_missing(self) -> str:
        return self.source.is_missing()

    def code(self, index: LevelIndex) -> str:
        """Find the level by comparing the number with those that R would write as that text."""
        write = self.scope.dialect.number
        subject = self.source.reused().sql
        branches = []
        for code, level in enumerate(index.levels):
            text = format_cell(level)
            number = {"Inf": math.inf, "-Inf": -math.inf}.get(text, parse_cell(text))
            if number is None or index.find([text_in_r(number)]) != [code]:
                continue
            # Long integers keep all their digits.
            is_long = abs(number) >= 1e15 and (isinstance(number, int) or abs(number) < 2**53)
            if is_long or abs(number) in (0, math.inf):
                condition = self.source.is_among(LevelIndex([number]), [0])
            else:
                decimal = _R_DIGITS.create_decimal(Decimal(number))
                low = _furthest_double(decimal, towards=decimal.next_minus(_R_DIGITS))
                high = _furthest_double(decimal, towards=decimal.next_plus(_R_DIGITS))
                condition = f"{subject} BETWEEN {write(low)} AND {write(high)}"
            branches.append((condition, code))
        return self.scope.limit_depth(case_when(branches))


def _furthest_double(decimal: Decimal, towards: Decimal) -> float:
    """Return the double furthest towards a neighbouring decimal that still rounds to `decimal`."""
    midpoint = float((decimal + towards) / 2)
    if _R_DIGITS.create_decimal(Decimal(midpoint)) == decimal:
        return midpoint
    return math.nextafter(midpoint, float(decimal))


class _PieceIndex(LevelIndex):
    """An index of pieces of longer texts. It matches by spelling alone, so "3.0" is not "3"."""

    def find(self, values: Sequence[Any]) -> list[int]:
        return [self.by_text.get(format_cell(value), NO_LEVEL) for value in values]


@dataclass(frozen=True)
class Interaction(Value):
    """The result of `interaction`: texts joined by a separator, as in the level "red.small".

    The SQL joins no text. Each level is cut into pieces, and each operand is looked up among the
    pieces in its place. Those codes are combined as the digits of a number are.
    """

    operands: Sequence[Value]
    separator: str

    def is_missing(self) -> str:
        return f"({' OR '.join(operand.is_missing() for operand in self.operands)})"

    def code(self, index: LevelIndex) -> str:
        """Find the level from the codes of the pieces that are pasted, without joining them."""
        codes_by_pieces = {}
        for text, code in index.by_text.items():
            for pieces in self._ways_to_cut(text):
                if index.find([self.separator.join(pieces)]) != [NO_LEVEL]:
                    codes_by_pieces[pieces] = code

        summands = []  # the SQL of each operand's code, times its stride
        amounts = []  # for each operand, what that comes to for each of its pieces
        stride = 1
        for operand, own_pieces in zip(self.operands, zip(*codes_by_pieces)):
            distinct = list(dict.fromkeys(own_pieces))
            own_code = self.scope.reuse(operand.code(_PieceIndex(distinct)))
            summands.append(f"{own_code} * {stride}e0")
            amounts.append({piece: at * stride for at, piece in enumerate(distinct)})
            stride *= len(distinct)
        if stride > _MOST_COMBINATIONS:
            raise Inexpressible

        branches = []
        for pieces, code in codes_by_pieces.items():
            total = sum(amount[piece] for amount, piece in zip(amounts, pieces))
            branches.append((total, code))
        return self.scope.limit_depth(case_of(" + ".join(summands), branches))

    def _ways_to_cut(self, level: str) -> Iterator[tuple[str, ...]]:
        """Yield each way to cut a level into a tidy piece for each operand.

        A piece may hold the separator too: "a.b.c" is "a" and "b.c", or "a.b" and "c".
        """
        width = len(self.separator)
        n_cuts = len(self.operands) - 1
        separators = [at for at in range(len(level) + 1) if level.startswith(self.separator, at)]
        if math.comb(len(separators), n_cuts) > _MOST_WAYS_TO_CUT:
            raise Inexpressible
        for cuts in combinations(separators, n_cuts):
            spans = [(cut + width, end) for cut, end in pairwise([-width, *cuts, len(level)])]
            if all(start <= end for start, end in spans):
                yield tuple(tidy(level[start:end]) for start, end in spans)
