"""Text in SQL, matched to levels as `predict` matches it, whatever the column's collation."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache
from itertools import combinations, pairwise, product
from typing import Any

from ...columns.levels import NO_LEVEL, LevelIndex, Withheld, format_cell, parse_cell
from ...columns.spellings import INNER_SPACES, OUTER_SPACES, tidy
from ...formula.vectors import text_in_r
from .dialects import translate
from .scopes import Inexpressible
from .values import NEEDS_A_DIALECT, Number, Value, case, is_one_of

_MOST_MIXED_ACCENTS = 4
_MOST_READINGS = 100_000
_PADDED = re.compile(r"0\d{1,14}", re.A)  # a code such as 007
_INFINITIES = {"": "'inf', '+inf', 'infinity', '+infinity'", "-": "'-inf', '-infinity'"}
_SIGNIFICANT = Context(prec=15)  # R's, in as.character


@dataclass(frozen=True)
class Text(Value):
    """A column of text. It is cast, since it may be an enumeration, or codes stored as numbers."""

    column: str

    def is_missing(self) -> str:
        return f"{self.column} IS NULL"

    def exact(self) -> str:
        dialect = self.scope.dialect
        return dialect.apply("bytes", dialect.apply("text", self.column))

    def trimmed(self) -> str:
        dialect, ends = self.scope.dialect, f"^[{OUTER_SPACES}]+|[{OUTER_SPACES}]+$"
        literals = {"spaces": dialect.text(OUTER_SPACES), "ends": dialect.text(ends)}
        return dialect.apply("trim", dialect.apply("text", self.column), **literals)

    def tidied(self, has_spaces: bool = True, has_accents: bool = True) -> str:
        """As `tidy` leaves it. Steps that no level could need are left out."""
        dialect, sql = self.scope.dialect, self.trimmed()
        # Each space gets a mark, and then each but the first of a run is dropped with its mark.
        steps = [(each, " ") for each in INNER_SPACES] + [
            (" ", " \x1f"),
            ("\x1f ", ""),
            ("\x1f", ""),
        ]
        for old, new in steps * has_spaces:
            template = translate("REPLACE({x}, {old}, {new})", dialect.name)
            sql = template.format(x=sql, old=dialect.text(old), new=dialect.text(new))
        sql = dialect.apply("composed", sql) if has_accents else sql
        return dialect.apply("bytes", sql) if dialect.name else sql

    def parsed(self) -> Number:
        """The number that it spells, as `as.numeric` reads it."""
        dialect = self.scope.dialect
        if not dialect.has("parsed"):
            raise Inexpressible(NEEDS_A_DIALECT)
        infinities = [
            (f"LOWER({self.trimmed()}) IN ({spellings})", f"{sign}{dialect.apply('infinity')}")
            for sign, spellings in _INFINITIES.items()
        ]
        finite = ("1 = 1", dialect.apply("parsed", self.trimmed()))
        return Number(self.scope, self.scope.bounded(case("", [*infinities, finite])), True)

    def _subject(self, index: LevelIndex) -> str:
        """A level that shares its tidy text with another is found first, by its exact spelling."""
        everything, write = "".join(index.by_text), self.scope.dialect.text
        if " " in everything and "\x1f" in everything:  # It is what marks a space.
            raise Inexpressible("remove the character U+001F from its levels")
        tidied = self.tidied(" " in everything, not everything.isascii())
        # A column of numbers takes such a literal for a number, and a column of text does not.
        padded = [
            f"WHEN {self.column} = {write(text)} THEN {write(text)}"
            for text, code in index.by_text.items()
            if _PADDED.fullmatch(text) and index.find([int(text)]) == [code]
        ]
        tidied = f"CASE {' '.join(padded)} ELSE {tidied} END" if padded else tidied
        owners = set(index.by_text.values())
        exact = [
            f"WHEN {write(level)} THEN {write(_alias(code))}"
            for code, level in enumerate(index.levels)
            if code not in owners and isinstance(level, str)
        ]
        return f"CASE {self.exact()} {' '.join(exact)} ELSE {tidied} END" if exact else tidied

    def _literals(self, index: LevelIndex, code: int) -> list[str]:
        level, dialect = index.levels[code], self.scope.dialect
        if isinstance(level, Withheld):
            return []
        text = format_cell(level)
        if index.by_text[text] != code:
            return [dialect.text(_alias(code))] * isinstance(level, str)
        forms = [text] if text.isascii() or dialect.has("composed") else _unicode_forms(text)
        number = parse_cell(text)
        if number is not None and abs(number) < math.inf and number == int(number):
            numerals = [str(int(number)), f"{int(number)}.0"]
            forms += [each for each in numerals if each != text and index.find([each]) == [code]]
        return list(map(dialect.text, forms))

    def code(self, index: LevelIndex) -> str:
        codes = range(len(index.levels))
        matches = [(literal, code) for code in codes for literal in self._literals(index, code)]
        return self.scope.bounded(case(self._subject(index), matches))

    def is_among(self, index: LevelIndex, codes: Sequence[int]) -> str:
        literals = [literal for code in codes for literal in self._literals(index, code)]
        return is_one_of(self._subject(index), literals)


def _alias(code: int) -> str:
    return f" {code}"  # No tidy text starts with a space.


def _unicode_forms(text: str) -> list[str]:
    """For a database that cannot normalise: each accent composed or not, unless they are many."""
    forms = list(map(_forms_of_character, text))
    if sum(len(each) > 1 for each in forms) > _MOST_MIXED_ACCENTS:
        return [text, unicodedata.normalize("NFD", text)]
    return list(dict.fromkeys([*map("".join, product(*forms)), unicodedata.normalize("NFD", text)]))


@cache
def _forms_of_character(character: str) -> list[str]:
    """A letter with several accents may have any one of them, or all, typed apart."""
    parts = unicodedata.normalize("NFD", character)
    partly = [
        unicodedata.normalize("NFC", parts[:at] + parts[at + 1 :]) + parts[at]
        for at in range(1, len(parts))
    ]
    forms = dict.fromkeys([character, parts, *partly, *_twins().get(character, "")])
    return [form for form in forms if unicodedata.normalize("NFC", form) == character]


@cache
def _twins() -> dict[str, str]:
    """The letters that Unicode encodes twice, such as omega, which is also the ohm sign."""
    twins: dict[str, str] = {}
    for twin in map(chr, range(0x300, 0x3000)):
        usual = unicodedata.normalize("NFC", twin)
        if usual != twin and not usual.isascii():
            twins[usual] = twins.get(usual, "") + twin
    return twins


@dataclass(frozen=True)
class Numeral(Value):
    """A number as `as.character` writes it, to 15 significant digits."""

    inner: Number

    def is_missing(self) -> str:
        return self.inner.is_missing()

    def code(self, index: LevelIndex) -> str:
        subject, write, tests = self.inner.shared().sql, self.scope.dialect.number, []
        for code, level in enumerate(index.levels):
            text = format_cell(level)
            number = {"Inf": math.inf, "-Inf": -math.inf}.get(text, parse_cell(text))
            if number is None or index.find([text_in_r(number)]) != [code]:
                continue
            # Long integers keep all their digits.
            is_long = abs(number) >= 1e15 and (isinstance(number, int) or abs(number) < 2**53)
            if is_long or abs(number) in (0, math.inf):
                tests.append((self.inner.is_among(LevelIndex([number]), [0]), code))
                continue
            middle = _SIGNIFICANT.create_decimal(Decimal(number))
            ends = (middle.next_minus(_SIGNIFICANT), middle.next_plus(_SIGNIFICANT))
            low, high = (write(_last_double_before(middle, end)) for end in ends)
            tests.append((f"{subject} BETWEEN {low} AND {high}", code))
        return self.scope.bounded(case("", tests))


def _last_double_before(middle: Decimal, neighbour: Decimal) -> float:
    """The double furthest towards a neighbouring decimal that still rounds to this one."""
    edge = float((middle + neighbour) / 2)
    rounds_to_middle = _SIGNIFICANT.create_decimal(Decimal(edge)) == middle
    return edge if rounds_to_middle else math.nextafter(edge, float(middle))


class _TextIndex(LevelIndex):
    """Within a longer text, "3.0" is not "3"."""

    def find(self, values: Sequence[Any]) -> list[int]:
        return [self.by_text.get(format_cell(value), NO_LEVEL) for value in values]


@dataclass(frozen=True)
class Interaction(Value):
    """Texts joined by a separator. Each part is looked up alone, and the codes are combined."""

    parts: Sequence[Value]
    separator: str

    def is_missing(self) -> str:
        return f"({' OR '.join(part.is_missing() for part in self.parts)})"

    def _readings(self, text: str) -> Iterable[list[str]]:
        """Each way to cut a level into a piece for each part, which may hold the separator too."""
        width = len(self.separator)
        starts = [at for at in range(len(text) + 1) if text.startswith(self.separator, at)]
        if math.comb(len(starts), len(self.parts) - 1) > _MOST_READINGS:
            raise Inexpressible
        for cuts in combinations(starts, len(self.parts) - 1):
            edges = list(pairwise([-width, *cuts, len(text)]))
            if all(start + width <= end for start, end in edges):
                yield [tidy(text[start + width : end]) for start, end in edges]

    def code(self, index: LevelIndex) -> str:
        readings = {
            tuple(pieces): code
            for text, code in index.by_text.items()
            for pieces in self._readings(text)
            if index.find([self.separator.join(pieces)]) != [NO_LEVEL]
        }
        places, terms, stride = [], [], 1
        for part, pieces in zip(self.parts, zip(*readings)):
            distinct = list(dict.fromkeys(pieces))
            places.append({piece: at * stride for at, piece in enumerate(distinct)})
            terms.append(f"{self.scope.share(part.code(_TextIndex(distinct)))} * {stride}e0")
            stride *= len(distinct)
        if stride > 1e15:
            raise Inexpressible
        matches = [
            (str(sum(place[piece] for place, piece in zip(places, pieces))), code)
            for pieces, code in readings.items()
        ]
        return self.scope.bounded(case(" + ".join(terms), matches))
