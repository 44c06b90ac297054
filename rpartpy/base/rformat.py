"""Numbers and tables, laid out as R prints them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np

_LINE_WIDTH = 80
_NOT_FINITE = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}


def general(value: float, digits: int) -> str:
    """One number in the shorter of fixed and scientific notation, as C's %g has it."""
    text = f"{value + 0.0:.{digits}g}"
    return _NOT_FINITE.get(text, text)


def signif(values: Iterable[float], digits: int) -> list[float]:
    """Round to significant digits. As in R, what looks like a half goes to the even digit."""
    half, layout = "5".ljust(15 - digits, "0"), f".{min(digits, 15) - 1}e"

    def rounded(value: float) -> float:
        text = f"{value:+.14e}"
        return float(format(Decimal(text) if text[2 + digits : 17] == half else value, layout))

    return list(map(rounded, values))


def column(values: Iterable[float], digits: int = 7, nsmall: int = 0) -> list[str]:
    """Numbers in one notation and width, with the decimals that the neediest of them takes."""
    numbers = [float(value) + 0.0 for value in values]
    decimals = significant = whole = 0
    exponent_width = 2
    is_signed, end = -math.inf in numbers, digits + 2 - (digits == 1)
    # Many numbers share a few shapes: a sign, so many digits, and a power of ten.
    texts = list(map(f"%+.{digits - 1}e".__mod__, filter(math.isfinite, numbers)))
    for sign, fraction, power in {(t[0], len(t[3:end].rstrip("0")), t[end + 1 :]) for t in texts}:
        exponent, is_signed = int(power), is_signed or sign == "-"
        significant, decimals = max(significant, 1 + fraction), max(decimals, fraction - exponent)
        whole = max(whole, max(exponent, 0) + 1 + (sign == "-"))
        exponent_width = max(exponent_width, len(power) - 1)
    fixed_width = whole + decimals + (decimals > 0)
    scientific_width = is_signed + significant + (significant > 1) + 2 + exponent_width
    is_fixed = fixed_width <= scientific_width
    layout = f"%.{max(decimals, nsmall)}f" if is_fixed else f"%.{significant - 1}e"
    texts = list(map(layout.__mod__, numbers))
    return justify(list(map(_NOT_FINITE.get, texts, texts)), right=True)


def rounded_column(values: Iterable[float], digits: int) -> list[str]:
    """A column in which digits past the significant ones show as zeros."""
    return column(signif(values, digits), max(digits, 7))


def number(value: float, digits: int = 7) -> str:
    return column([value], digits)[0]


def justify(texts: Sequence[str], right: bool = False) -> list[str]:
    width = max(map(len, texts), default=0)
    return [text.rjust(width) if right else text.ljust(width) for text in texts]


def join_rows(cells: Sequence[str], shape: tuple[int, ...]) -> list[str]:
    """Join a matrix's cells, given row by row, into one text a row."""
    return [" ".join(row) for row in np.array(cells, object).reshape(shape).tolist()]


def table(columns: Mapping[str, Sequence[str]], row_names: Sequence[str]) -> list[str]:
    """A matrix with numbered rows."""
    cells = [justify([name, *texts], right=True) for name, texts in columns.items()]
    return [" ".join(row) for row in zip(justify(["", *row_names]), *cells)]


def named_vector(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Names above their values, wrapped to the line."""
    cells = justify([*names, *texts], right=True)
    step, lines = max(1, _LINE_WIDTH // (len(cells[0]) + 1)), []
    for start in range(0, len(names), step):
        for half in (cells[: len(names)], cells[len(names) :]):
            lines.append(" ".join(half[start : start + step]) + " ")
    return lines


def text_vector(texts: Sequence[str]) -> list[str]:
    """Texts in columns, each line led by the position of its first."""
    if not texts:
        return ["character(0)"]
    cells, lead = justify(texts), len(f"[{len(texts)}]")
    step = max(1, (_LINE_WIDTH - lead) // (len(cells[0]) + 1))
    return [
        " ".join([f"[{start + 1}]".rjust(lead), *cells[start : start + step]])
        for start in range(0, len(cells), step)
    ]


def abbreviate(texts: Sequence[str], length: int) -> list[str]:
    """Shorten texts to `length` characters, or more where that is needed to tell them apart."""
    short = {text: _shorten(text, length) for text in texts}
    for longer in range(length + 1, max(map(len, texts), default=0) + 1):
        owners: dict[str, list[str]] = {}
        for text, abbreviation in short.items():
            owners.setdefault(abbreviation, []).append(text)
        clashing = [text for group in owners.values() if len(group) > 1 for text in group]
        short |= {text: _shorten(text, longer) for text in clashing}
    return [short[text] for text in texts]


def _shorten(text: str, length: int) -> str:
    """Drop lower-case vowels, then other lower-case letters, then anything, sparing initials."""
    if len(text) <= length:
        return text
    words = [list(word) for word in text.split()]
    excess = sum(map(len, words)) - length
    for is_spare in ("aeiou".__contains__, str.islower, bool):
        for at_word_end in (True, False):
            for word in reversed(words):
                places = range(len(word) - 1, 0, -1)
                for at in places[:1] if at_word_end and is_spare is not bool else places:
                    if excess > 0 and is_spare(word[at]):
                        del word[at]
                        excess -= 1
    return "".join("".join(word) for word in words)


def readable(value: float, digits: int) -> str:
    """A number for a picture: to `digits` significant digits, but with all its whole units."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:.0f}"
    return general(value, digits)
