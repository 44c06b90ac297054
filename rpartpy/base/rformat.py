"""Numbers, vectors and tables, laid out as R prints them.

Adding 0.0 to a number, as several functions here do, turns -0.0 into 0.0.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np

_LINE_WIDTH = 80
_R_SPELLINGS = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}
_RELIABLE_DIGITS = 15  # of a float


# Single numbers


def general(value: float, digits: int) -> str:
    """Format a number to `digits` significant digits, as C's %g does."""
    text = f"{value + 0.0:.{digits}g}"
    return _R_SPELLINGS.get(text, text)


def readable(value: float, digits: int) -> str:
    """Format a number for a picture: to `digits` significant digits, but with all its whole units.

    >>> readable(12345.6, 3), readable(1.23456, 3)
    ('12346', '1.23')
    """
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:.0f}"
    return general(value, digits)


def number(value: float, digits: int = 7) -> str:
    """Format a number as R's `format` does."""
    return column([value], digits)[0]


def signif(values: Iterable[float], digits: int) -> list[float]:
    """Round to significant digits. As in R, what looks like a half goes to the even digit.

    >>> signif([0.15, 0.25, 1234], 1)
    [0.2, 0.2, 1000.0]
    """
    exactly_half = "5".ljust(_RELIABLE_DIGITS - digits, "0")
    spec = f".{min(digits, _RELIABLE_DIGITS) - 1}e"
    rounded = []
    for value in values:
        text = f"{value:+.{_RELIABLE_DIGITS - 1}e}"
        dropped_digits = text[len("+.") + digits : len("+.") + _RELIABLE_DIGITS]
        # The float 0.15 lies just below the half, but a Decimal holds it exactly.
        exact = Decimal(text) if dropped_digits == exactly_half else value
        rounded.append(float(format(exact, spec)))
    return rounded


# Columns of numbers


def column(values: Iterable[float], digits: int = 7, nsmall: int = 0) -> list[str]:
    """Format numbers in one notation and one width, as R's `format` does for a vector.

    Each shows up to `digits` significant digits, and in fixed notation at least `nsmall` decimals.

    >>> column([1.5, 100, 0.25])
    ['  1.50', '100.00', '  0.25']
    """
    numbers = [float(value) + 0.0 for value in values]
    template = _common_format(numbers, digits, nsmall)
    texts = [template % value for value in numbers]
    return justify([_R_SPELLINGS.get(text, text) for text in texts], right=True)


def _common_format(numbers: Sequence[float], digits: int, nsmall: int) -> str:
    """Choose the %-format for a column: fixed notation, unless scientific would be narrower."""
    template = f"%+.{digits - 1}e"
    mantissa_end = len(template % 1) - len("e+00")
    texts = [template % value for value in numbers if math.isfinite(value)]
    # Widths depend only on a number's sign, on how many digits it needs after the first, and on
    # its exponent. A long column has few such shapes.
    shapes = {
        (text[0], len(text[len("+0.") : mantissa_end].rstrip("0")), text[mantissa_end + 1 :])
        for text in texts
    }

    has_negative = -math.inf in numbers
    whole_width = 0  # before the point in fixed notation, with any sign
    decimals = 0  # after the point in fixed notation
    mantissa_decimals = 0  # after the point in scientific notation
    exponent_width = len("e+00")
    for sign, further_digits, exponent_text in shapes:
        exponent = int(exponent_text)
        width = max(exponent, 0) + 1
        if sign == "-":
            has_negative = True
            width += 1
        whole_width = max(whole_width, width)
        decimals = max(decimals, further_digits - exponent)
        mantissa_decimals = max(mantissa_decimals, further_digits)
        exponent_width = max(exponent_width, len(f"e{exponent_text}"))

    fixed_width = whole_width + _fraction_width(decimals)
    leading_width = len("-0") if has_negative else len("0")
    scientific_width = leading_width + _fraction_width(mantissa_decimals) + exponent_width
    if fixed_width <= scientific_width:
        return f"%.{max(decimals, nsmall)}f"
    return f"%.{mantissa_decimals}e"


def _fraction_width(decimals: int) -> int:
    """Return the width of so many decimals with their point."""
    return decimals + 1 if decimals else 0


def rounded_column(values: Iterable[float], digits: int) -> list[str]:
    """Format a column after rounding it, so that digits past the significant ones show as zeros."""
    return column(signif(values, digits), max(digits, 7))


# Vectors and tables, as lists of lines


def justify(texts: Sequence[str], right: bool = False) -> list[str]:
    """Pad texts to the width of the longest."""
    width = max(map(len, texts), default=0)
    if right:
        return [text.rjust(width) for text in texts]
    return [text.ljust(width) for text in texts]


def join_rows(cells: Sequence[str], shape: tuple[int, ...]) -> list[str]:
    """Join a matrix's cells, given row by row, into one line for each row."""
    rows = np.array(cells, object).reshape(shape).tolist()
    return [" ".join(row) for row in rows]


def table(columns: Mapping[str, Sequence[str]], row_names: Sequence[str]) -> list[str]:
    """Lay out a matrix, with its columns' names above and its rows' names on the left."""
    margin = justify(["", *row_names])
    cells = [justify([name, *texts], right=True) for name, texts in columns.items()]
    return [" ".join(row) for row in zip(margin, *cells)]


def named_vector(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Lay out names above their values, wrapped to the width of a line.

    >>> named_vector(["age", "start"], ["12", "88"])
    ['  age start ', '   12    88 ']
    """
    cells = justify([*names, *texts], right=True)
    name_cells = cells[: len(names)]
    value_cells = cells[len(names) :]
    per_line = max(1, _LINE_WIDTH // (len(cells[0]) + 1))
    lines = []
    for start in range(0, len(names), per_line):
        lines.append(" ".join(name_cells[start : start + per_line]) + " ")
        lines.append(" ".join(value_cells[start : start + per_line]) + " ")
    return lines


def text_vector(texts: Sequence[str]) -> list[str]:
    """Lay out texts in columns. Each line opens with the position of its first text, from 1.

    >>> text_vector(["age", "start"])
    ['[1] age   start']
    """
    if not texts:
        return ["character(0)"]
    cells = justify(texts)
    margin_width = len(f"[{len(texts)}]")
    per_line = max(1, (_LINE_WIDTH - margin_width) // (len(cells[0]) + 1))
    lines = []
    for start in range(0, len(cells), per_line):
        margin = f"[{start + 1}]".rjust(margin_width)
        lines.append(" ".join([margin, *cells[start : start + per_line]]))
    return lines


# Abbreviations


def abbreviate(texts: Sequence[str], length: int) -> list[str]:
    """Shorten texts to `length` characters, or to more where that is needed to tell them apart.

    >>> abbreviate(["Compact", "Sporty", "Van"], 4)
    ['Cmpc', 'Sprt', 'Van']
    """
    abbreviations = {text: _shorten(text, length) for text in texts}
    longest = max(map(len, texts), default=0)
    for longer in range(length + 1, longest + 1):
        uses = Counter(abbreviations.values())
        clashing = [text for text, short in abbreviations.items() if uses[short] > 1]
        for text in clashing:
            abbreviations[text] = _shorten(text, longer)
    return [abbreviations[text] for text in texts]


def _is_lower_case_vowel(character: str) -> bool:
    return character in "aeiou"


# The passes of `_shorten`: which characters may go, and whether only from the end of a word.
_SHORTENING_PASSES: list[tuple[Callable[[str], bool], bool]] = [
    (_is_lower_case_vowel, True),
    (_is_lower_case_vowel, False),
    (str.islower, True),
    (str.islower, False),
    (lambda character: True, False),
]


def _shorten(text: str, length: int) -> str:
    """Drop spaces, and then characters from the right, until the text is short enough.

    Lower-case vowels go first, then other lower-case letters, then anything. Initials never go.
    """
    if len(text) <= length:
        return text
    words = [list(word) for word in text.split()]
    excess = sum(map(len, words)) - length
    for may_drop, only_at_end in _SHORTENING_PASSES:
        for word in reversed(words):
            positions = range(len(word) - 1, 0, -1)
            if only_at_end:
                positions = positions[:1]
            for position in positions:
                if excess > 0 and may_drop(word[position]):
                    del word[position]
                    excess -= 1
    return "".join("".join(word) for word in words)
