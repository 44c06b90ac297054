"""Recognising a column of numbers or dates that was read as text, and saying how to convert it.

Taken as a factor it would give a plausible tree that ignores the order of the values.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.checks import brief
from .spellings import OUTER_SPACES
from .texts import Coded
from .values import in_formula

_MISSING_MARKS = {"", "?", ".", "..", "-", "--", "*", "na", "n/a", "n.a.", "#n/a", "nan", "null"}
_MISSING_MARKS |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}  # a spreadsheet's
_MOST_NUMERIC_LEVELS = 20
_NEARLY_ALL = 0.9
_RARE = 0.02
_MOST_EXAMINED = 1000

_NUMBER = re.compile(
    r"[-+\u2212(]?[$€£]?\s?-?(\d+([.,'\s]\d+)*[.,]?|[.,]\d+|inf)(e[-+]?\d+)?\s?[%$€£]?\)?", re.I
)
_PLAIN_NUMBER = re.compile(r"[-+]?\d*\.?\d+", re.A)
_DECIMAL = re.compile(r"[-+]?\d+[.,]\d+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_TIME = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s?([ap]m)?\s?(z|utc|gmt|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{4}}[-/](0[1-9]|1[0-2])"
    rf"|({_DAY}[- /]?)?{_MONTH}[- /]?({_DAY},? )?\d{{2,4}})([t ,]+{_TIME})?|{_TIME}",
    re.I,
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d")
_ZONED = re.compile(r":\d\d(\.\d+)?\s?([ap]m)?\s?(z|utc|gmt|[-+]\d\d:?\d\d)$", re.I)
# A comma or a point may group thousands only if it is followed by three digits each time.
_GROUPED = {
    mark: re.compile(rf"\D*[1-9]\d{{0,2}}([{mark}]\d\d\d?)*[{mark}]\d\d\d(?![\d{mark}]).*")
    for mark in ",."
}


def check_text(name: str, coded: Coded, label: Any) -> None:
    """Refuse text that holds numbers or dates. `label` is the column's, or None for a term."""
    levels = coded.distinct
    marks = _marks_among_numbers(levels)
    if marks:
        raise _refusal(name, "numbers and a mark for missing", marks[0], levels, label)
    if len(levels) <= _MOST_NUMERIC_LEVELS:
        if (flaw := _flaw_among_decimals(coded)) is not None:
            raise _refusal(name, "numbers", flaw, levels, label)
        return
    sample = _present(levels[:: 1 + len(levels) // _MOST_EXAMINED])
    for kind, pattern in (("dates", _DATE), ("numbers", _NUMBER)):
        misfits = _few_misfits(pattern, sample)
        if sample and misfits is not None:
            example = next(iter(misfits or [text for text in sample if "," in text] or sample))
            raise _refusal(name, kind, example, levels, label)


def _present(texts: Sequence[str]) -> list[str]:
    trimmed = (text.strip(OUTER_SPACES) for text in texts)
    return [text for text in trimmed if text.lower() not in _MISSING_MARKS]


def _marks_among_numbers(levels: Sequence[str]) -> list[str]:
    """The marks for missing, if the other levels are all numbers."""
    marks = []
    for level in levels:
        text = level.strip(OUTER_SPACES)
        if text.lower() in _MISSING_MARKS:
            marks.append(level)
        elif not _NUMBER.fullmatch(text):
            return []
    return marks if len(marks) < len(levels) else []


def _flaw_among_decimals(coded: Coded) -> str | None:
    """What kept a few distinct decimals from being read as numbers: a comma, or a rare stray cell.

    Sound decimals as text, such as doses, were made text on purpose.
    """
    if not _DECIMAL.search(" ".join(coded.distinct)):
        return None
    texts = [text.strip(OUTER_SPACES) for text in coded.distinct]
    if sum(bool(_DECIMAL.fullmatch(text)) for text in texts) < 2:
        return None
    flaws = [at for at, text in enumerate(texts) if not _PLAIN_NUMBER.fullmatch(text)]
    misfits = [at for at in flaws if not _DECIMAL.fullmatch(texts[at])]
    is_rare = np.isin(coded.codes, misfits).sum() <= _RARE * len(coded.codes)
    return coded.distinct[(misfits or flaws)[0]] if flaws and is_rare else None


def _few_misfits(pattern: re.Pattern[str], texts: Sequence[str]) -> list[str] | None:
    """The texts that do not match; None as soon as those are too many."""
    misfits: list[str] = []
    for text in texts:
        if not pattern.fullmatch(text):
            misfits.append(text)
            if len(texts) - len(misfits) < _NEARLY_ALL * len(texts):
                return None
    return misfits


def _refusal(name: str, kind: str, example: str, levels: Sequence[str], label: Any) -> ValueError:
    advice = conversion_advice("date" if kind == "dates" else "number", levels, "data", label)
    term = name if label is None else in_formula(name)
    return ValueError(
        f"column {name!r} is text, but holds {kind}, as in {example!r}. {advice} "
        f"To use it as levels, write factor({term})."
    )


def describe_text(kind: str, texts: Sequence[str], argument: str, label: Any) -> str:
    """For text that stands where numbers or dates belong: the likeliest cause, and the remedy."""
    pattern = _NUMBER if kind == "number" else _DATE
    misfits = [text for text in texts if not pattern.fullmatch(text.strip(OUTER_SPACES))]
    found = f"the text {brief((misfits or texts)[0])}"
    if kind == "duration" or len(_present(misfits)) == len(texts):
        return found
    return f"{found}. {conversion_advice(kind, texts, argument, label)}"


def conversion_advice(kind: str, texts: Sequence[str], argument: str, label: Any) -> str:
    """A statement that converts these very texts, or one for each way of reading them."""
    if label is None:
        return f"Convert the column that it is computed from to {kind}s."
    column = f"{argument}[{label!r}]"
    write = _number_conversions if kind == "number" else _date_conversions
    choices = [
        f"`{column} = {code}`{condition}"
        for condition, code in write(f"{column}.astype(str)", _present(texts)).items()
    ]
    return f"Convert it with {', or '.join(choices)}; what cannot be read becomes missing."


def _number_conversions(column: str, texts: Sequence[str]) -> dict[str, str]:
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    characters = set("".join(numbers))
    if any(each.isdigit() and not each.isascii() for each in characters):
        column += ".str.normalize('NFKC')"
        characters.add(" ")
    for minus in sorted(characters & set("(\u2212")):
        column += f".str.replace({minus!r}, '-')"
    ornaments = "".join(sorted(each for each in characters if each in "$€£%')" or each.isspace()))
    if ornaments:
        column += f".str.replace({f'[{ornaments}]'!r}, '', regex=True)"
    may_group = {
        mark: all(pattern.fullmatch(text) for text in numbers if mark in text)
        for mark, pattern in _GROUPED.items()
    }
    readings = {}
    if may_group[","]:
        readings["commas group thousands"] = ".str.replace(',', '')" * ("," in characters)
    if not may_group[","] or ("," in characters and "." not in characters):
        points = ".str.replace('.', '')" * ("." in characters and may_group["."])
        readings["commas are decimal marks"] = f"{points}.str.replace(',', '.')"
    elif all(text.count(".") > 1 or "." not in text for text in numbers) and "." in characters:
        readings = {"points group thousands": ".str.replace('.', '')"}
    return {
        f" if {reading}" * (len(readings) > 1): (
            f"pd.to_numeric({column}{steps}.str.strip(), errors='coerce')"
        )
        for reading, steps in readings.items()
    }


def _date_conversions(column: str, texts: Sequence[str]) -> dict[str, str]:
    dates = [text for text in texts if _DATE.fullmatch(text)]
    fields = [found for text in dates if (found := _DAY_AND_MONTH.match(text))]
    is_day_first, is_month_first = (any(int(each[at]) > 12 for each in fields) for at in (1, 2))
    readings = {"": ", dayfirst=True" * is_day_first}
    if fields and is_day_first == is_month_first:
        readings = {" if days come first": ", dayfirst=True", " if months do": ""}
    options = ", utc=True" * any(map(_ZONED.search, dates))
    clock = ".dt.time" * bool(dates and all(re.fullmatch(_TIME, text, re.I) for text in dates))
    rest = f"{options}, errors='coerce'){clock}"
    return {
        condition: f"pd.to_datetime({column}, format='mixed'{order}{rest}"
        for condition, order in readings.items()
    }
