"""Recognising a column of numbers or dates that was read as text.

Taken as a factor it would give a plausible tree that ignores the order of the values.
"""

import re
import warnings
from collections.abc import Sequence

_MISSING_MARKS = {"", "?", ".", "..", "-", "--", "*", "na", "n/a", "n.a.", "#n/a", "nan", "null"}
_MOST_NUMERIC_LEVELS = 20
_NEARLY_ALL = 0.9
_MOST_EXAMINED = 1000

_NUMBER = re.compile(
    r"[-+\u2212(]?[$€£]?\s?-?(\d+([.,'\s]\d+)*[.,]?|[.,]\d+|inf)(e[-+]?\d+)?\s?[%$€£]?\)?", re.I
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_TIME = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s?([ap]m)?\s?(z|utc|gmt|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{4}}[-/](0[1-9]|1[0-2])"
    rf"|({_DAY}[- /]?)?{_MONTH}[- /]?({_DAY},? )?\d{{2,4}})([t ,]+{_TIME})?|{_TIME}",
    re.I,
)


def check_text(name: str, levels: Sequence[str]) -> None:
    trimmed = [level.strip() for level in levels]
    marks = [level for level, text in zip(levels, trimmed) if text.lower() in _MISSING_MARKS]
    others = [text for text in trimmed if text.lower() not in _MISSING_MARKS]
    if others and marks and all(map(_NUMBER.fullmatch, others)):
        raise _refusal(name, "numbers and a mark for missing", marks[0], "pandas.to_numeric")
    sample = (
        others[:: 1 + len(others) // _MOST_EXAMINED] if len(levels) > _MOST_NUMERIC_LEVELS else []
    )
    for kind, pattern, converter in (("dates", _DATE, "datetime"), ("numbers", _NUMBER, "numeric")):
        misfits = [text for text in sample if not pattern.fullmatch(text)]
        if sample and len(sample) - len(misfits) >= _NEARLY_ALL * len(sample):
            example = next(iter(misfits or [text for text in sample if "," in text] or sample))
            raise _refusal(name, kind, example, f"pandas.to_{converter}")
    if len(set(trimmed)) < len(trimmed):
        padded = next(level for level, text in zip(levels, trimmed) if level != text)
        warnings.warn(
            f"column {name!r} has levels that differ only by stray spaces, as in {padded!r}. They "
            f"count as distinct: use str.strip() to join them, or write factor({name}).",
            stacklevel=2,
        )


def _refusal(name: str, contents: str, example: str, converter: str) -> ValueError:
    return ValueError(
        f"column {name!r} is text, but holds {contents}, as in {example!r}. Convert it (see "
        f"{converter} and the options of read_csv), or write factor({name}) to use it as levels."
    )
