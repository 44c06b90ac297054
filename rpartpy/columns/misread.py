"""Refusing a column of numbers or dates that was read as text.

One "?" or one decimal comma makes `read_csv` read a whole column as text. Taken as a factor, it
would give a plausible tree that ignores the order of the values.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..base.checks import brief
from .levels import Factorized
from .spellings import OUTER_SPACES
from .values import quote_name

_MISSING_MARKS = {"", "?", ".", "..", "-", "--", "*", "na", "n/a", "n.a.", "#n/a", "nan", "null"}
_MISSING_MARKS |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}  # a spreadsheet's

_MOST_LEVELS_ON_PURPOSE = 20  # A few numbers, such as doses, may have been made text on purpose.
_MOST_LEVELS_EXAMINED = 1000
_LEAST_SHARE_MATCHING = 0.9  # of the levels, for a column to count as numbers or dates
_MOST_SHARE_STRAY = 0.02  # of the rows, for a word among a few decimals to count as a slip

_MOST_UNITS = 3  # in one column, as in kB, MB and GB

_CURRENCY = "[$€£¥₹₩₽]"
# A number as people write one: "1,234.5", "1 234,5", "$-3", "(12)" or "30 %".
_NUMBER = re.compile(
    rf"[-+\u2212(]?({_CURRENCY}|(usd|eur|gbp|inr|rs\.?) )?\s?-?"  # a sign and a currency
    r"(\d+([.,'\s]\d+)*[.,]?|[.,]\d+|inf)(e[-+]?\d+)?"  # digits, which may be grouped
    rf"\s?(%|{_CURRENCY})?\)?",
    re.IGNORECASE,
)
# "58 bhp", "20°C", "17.3 km/kg", "85 m2", "500+" or "1,200 sq. ft."
_NUMBER_WITH_UNIT = re.compile(
    rf"{_NUMBER.pattern}(?P<unit>[°+]|°?[^\W\d_]+([./ ]+[^\W\d_]+)*[23.]?)", re.IGNORECASE
)
_ORDINAL = re.compile(r"\d+(st|nd|rd|th)\b", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[-+]?\d*\.?\d+", re.ASCII)
_DECIMAL = re.compile(r"[-+]?\d+[.,]\d+")

_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_IN_DIGITS = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}[-/](0[1-9]|1[0-2])"
_DATE_IN_WORDS = rf"({_DAY}[- /]?)?{_MONTH}[- /]?({_DAY},? )?\d{{2,4}}"
_TIME = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s?([ap]m)?\s?(z|utc|gmt|[-+]\d\d:?\d\d)?"
# A date, a time of day, or both: "31/01/2020", "Fri, 31 Jan 2020 10:00 GMT" or "9:30 pm".
_DATE = re.compile(
    rf"({_WEEKDAY} )?({_DATE_IN_DIGITS}|{_DATE_IN_WORDS})([t ,]+{_TIME})?|{_TIME}", re.IGNORECASE
)

_PATTERNS = {"date": _DATE, "number": _NUMBER}
_REMEDIES = {
    "date": "Convert it with pd.to_datetime, giving its format=.",
    "number": (
        "Convert it with pd.to_numeric, after removing any symbols, or read the file with "
        "na_values=, decimal= or thousands=."
    ),
}


def refuse_misread_text(column: Factorized, name: str, is_term: bool) -> None:
    """Raise if a training column of text seems to have been meant as numbers or dates.

    `is_term` says that `name` is the text of a formula's term, and not a column's name.
    """

    def refusal(holds: str, example: str, remedy: str) -> ValueError:
        term = name if is_term else quote_name(name)
        return ValueError(
            f"column {name!r} is text, but holds {holds}, as in {example!r}. {remedy} "
            f"To use it as levels, write factor({term})."
        )

    levels = column.distinct
    if (mark := _find_mark_among_numbers(levels)) is not None:
        raise refusal("numbers and a mark for missing", mark, _REMEDIES["number"])
    if len(levels) <= _MOST_LEVELS_ON_PURPOSE:
        if (flaw := _find_flaw_among_decimals(column)) is not None:
            raise refusal("numbers", flaw, _REMEDIES["number"])
        return

    step = 1 + len(levels) // _MOST_LEVELS_EXAMINED
    sample = _without_missing_marks(levels[::step])
    for kind, pattern in _PATTERNS.items():
        if (example := _example_if_most_match(pattern, sample)) is not None:
            raise refusal(f"{kind}s", example, _REMEDIES[kind])
    if (example := _example_if_most_have_a_unit(sample)) is not None:
        remedy = "Remove the unit, and convert it with pd.to_numeric."
        raise refusal("numbers with a unit", example, remedy)


def describe_unexpected_text(texts: Sequence[str], wanted: str) -> str:
    """Describe, for an error message, new data that is text where the fit had another kind.

    `wanted` is "number", "date" or "duration". The description quotes the text that is likeliest
    to be the cause, and says how to convert the column if any of it can be converted.
    """
    pattern = _NUMBER if wanted == "number" else _DATE
    misfits = [text for text in texts if not pattern.fullmatch(text.strip(OUTER_SPACES))]
    description = f"the text {brief((misfits or texts)[0])}"
    is_all_words = len(_without_missing_marks(misfits)) == len(texts)
    if wanted == "duration" or is_all_words:
        return description
    return f"{description}. {_REMEDIES[wanted]}"


def _without_missing_marks(texts: Sequence[str]) -> list[str]:
    """Return the texts that do not stand for a missing value, with their ends stripped."""
    stripped = [text.strip(OUTER_SPACES) for text in texts]
    return [text for text in stripped if text.lower() not in _MISSING_MARKS]


def _find_mark_among_numbers(levels: Sequence[str]) -> str | None:
    """Return a mark for missing, such as "?", if every level that is not one is a number."""
    marks = []
    for level in levels:
        text = level.strip(OUTER_SPACES)
        if text.lower() in _MISSING_MARKS:
            marks.append(level)
        elif not _NUMBER.fullmatch(text):
            return None
    return marks[0] if 0 < len(marks) < len(levels) else None


def _find_flaw_among_decimals(column: Factorized) -> str | None:
    """Return the level that kept a few distinct decimals from being read as numbers, if any did.

    That is a rare stray word, or a decimal comma. Sound decimals were made text on purpose, and a
    common word among them, such as "control", is a level in its own right.
    """
    texts = [text.strip(OUTER_SPACES) for text in column.distinct]
    decimals = [text for text in texts if _DECIMAL.fullmatch(text)]
    if len(decimals) < 2:
        return None
    unreadable = [code for code, text in enumerate(texts) if not _PLAIN_NUMBER.fullmatch(text)]
    words = [code for code in unreadable if texts[code] not in decimals]
    are_words_rare = np.isin(column.codes, words).sum() <= _MOST_SHARE_STRAY * len(column.codes)
    if unreadable and are_words_rare:
        return column.distinct[(words or unreadable)[0]]
    return None


def _example_if_most_match(pattern: re.Pattern[str], texts: Sequence[str]) -> str | None:
    """If nearly all the texts match, return the one that best shows why they were read as text."""
    misfits = []
    for text in texts:
        if not pattern.fullmatch(text):
            misfits.append(text)
            if len(texts) - len(misfits) < _LEAST_SHARE_MATCHING * len(texts):
                return None
    with_commas = [text for text in texts if "," in text]
    examples = [*misfits, *with_commas, *texts]
    return examples[0] if examples else None


def _example_if_most_have_a_unit(texts: Sequence[str]) -> str | None:
    """If nearly all the texts are numbers with one of a few units, return one of them.

    Codes such as the postcode "1012 AB" or the seat "12A" have the same form, but many endings,
    or few numbers. Ordinals such as "23rd Precinct" are names.
    """
    matches = [match for text in texts if (match := _NUMBER_WITH_UNIT.fullmatch(text))]
    matches = [match for match in matches if not _ORDINAL.match(match[0])]
    numbers = {match[0].removesuffix(match["unit"]) for match in matches}
    numbers.update(text for text in texts if _NUMBER.fullmatch(text))
    if not matches or len(numbers) <= _MOST_LEVELS_ON_PURPOSE:
        return None
    units = Counter(match["unit"].lower() for match in matches)
    # Several letters or names, as in "9A" and "9B", or "2019 Spring" and "2019 Fall", are no units.
    are_labels = all(len(match["unit"]) == 1 or match["unit"].istitle() for match in matches)
    most_units = 1 if are_labels else _MOST_UNITS
    n_quantities = sum(count for _, count in units.most_common(most_units))
    n_quantities += sum(1 for text in texts if _NUMBER.fullmatch(text))  # Some may lack the unit.
    return matches[0][0] if n_quantities >= _LEAST_SHARE_MATCHING * len(texts) else None
