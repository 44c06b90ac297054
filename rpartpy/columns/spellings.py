"""Variant spellings of one text.

Texts that differ only by stray spaces or by Unicode form are one level. Texts that differ by case
stay apart, with a warning.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..base.checks import brief, warn

INNER_SPACES = "\t\n\r\xa0"
"""These count as a space between words, and a run of spaces counts as one."""

OUTER_SPACES = (
    f" {INNER_SPACES}\v\f\x85\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
)
"""These are ignored at either end: Unicode's white space, and two spaces of no width."""

_RUN_OF_SPACES = re.compile(f"[ {INNER_SPACES}]+")


def tidy(text: str) -> str:
    """Return the spelling that all the variants of a text have in common.

    >>> tidy(" New   York ")
    'New York'
    """
    single_spaced = _RUN_OF_SPACES.sub(" ", text.strip(OUTER_SPACES))
    return unicodedata.normalize("NFC", single_spaced)


def are_surely_tidy(texts: Sequence[str]) -> bool:
    """Return True only if `tidy` would change none of the texts. Some tidy texts get False.

    It checks them as one string, which on thousands of levels is far quicker than tidying each.
    """
    # Once they are joined, a space at either end of a text shows as two spaces.
    joined = " ".join(["^", *texts, "$"])
    return joined.isprintable() and "  " not in joined and unicodedata.is_normalized("NFC", joined)


def merge_spellings(
    values: Sequence[Any], keys: Sequence[Any], counts: Sequence[int]
) -> tuple[list[int], list[Any]]:
    """Join the values that have the same key into one level.

    `keys` holds each value's tidy spelling, and `counts` its number of rows. A level takes its
    commonest spelling, or on a tie the tidy one. Returns the code of each value's level, and the
    levels in order of first appearance.

    >>> merge_spellings(["a ", "b", "a"], ["a", "b", "a"], [1, 5, 9])
    ([0, 1, 0], ['a', 'b'])
    """
    positions_by_key: dict[Any, list[int]] = {}
    for position, key in enumerate(keys):
        positions_by_key.setdefault(key, []).append(position)

    def preference(position: int) -> tuple[int, bool, str]:
        is_untidy = values[position] != keys[position]
        return -counts[position], is_untidy, repr(values[position])

    levels = [values[min(positions, key=preference)] for positions in positions_by_key.values()]
    code_by_key = {key: code for code, key in enumerate(positions_by_key)}
    return [code_by_key[key] for key in keys], levels


def warn_of_look_alikes(name: str, levels: Sequence[Any]) -> None:
    """Warn of levels that differ only by case, by their letters' width, or by a final point.

    They may be meant to differ, as the genotypes "Aa" and "aa" are, so they are never joined.
    """
    texts = [level for level in levels if isinstance(level, str)]
    if _are_surely_unalike(texts):
        return
    groups: dict[str, list[str]] = {}
    for text in texts:
        folded = unicodedata.normalize("NFKC", tidy(text)).casefold()
        groups.setdefault(folded.removesuffix(".") or folded, []).append(text)
    if look_alikes := [group for group in groups.values() if len(group) > 1]:
        warn(
            f"{name!r} has levels that differ only by case, width or a final point, and they count "
            f"as distinct: {brief(look_alikes)}. To join them, apply "
            ".str.normalize('NFKC').str.lower().str.rstrip('.') to the column."
        )


def _are_surely_unalike(texts: Sequence[str]) -> bool:
    """Rule out look-alikes among tidy ASCII texts, without folding each of thousands of levels."""
    joined = " ".join([*texts, ""])
    if not joined.isascii() or ". " in joined or not are_surely_tidy(texts):
        return False
    return len({text.lower() for text in texts}) == len(texts)
