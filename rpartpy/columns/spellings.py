"""Text that differs only by stray spaces or by Unicode form, which counts as the same."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

INNER_SPACES = "\t\n\r\xa0"
"""These count as a space between words, and a run of spaces counts as one."""

OUTER_SPACES = (
    f" {INNER_SPACES}\v\f\x85\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
)
"""These count for nothing at either end: Unicode's white space, and two spaces of no width."""

_GAP = re.compile(f"[ {INNER_SPACES}]+")


def tidy(text: str) -> str:
    """The spelling that all the variants of a text share."""
    return unicodedata.normalize("NFC", _GAP.sub(" ", text.strip(OUTER_SPACES)))


def are_tidy(texts: Sequence[str]) -> bool:
    """A quick proof that no text would change. Some tidy texts fail it too."""
    joined = " ".join(["^", *texts, "$"])
    return joined.isprintable() and "  " not in joined and unicodedata.is_normalized("NFC", joined)


def merge_spellings(
    values: Sequence[Any], keys: Sequence[Any], counts: Sequence[int]
) -> tuple[list[int], list[Any]]:
    """Join values that share a key under their commonest spelling, or on a tie the tidiest.

    Returns the level of each value, and the levels, in the order in which they first appear.
    """
    best: dict[Any, tuple[int, bool, str, Any]] = {}
    for key, value, count in zip(keys, values, counts):
        rank = (-count, value != key, repr(value), value)
        best[key] = min(rank, best[key]) if key in best else rank
    places = {key: place for place, key in enumerate(best)}
    return [places[key] for key in keys], [rank[-1] for rank in best.values()]


def look_alikes(texts: Sequence[str]) -> list[list[str]]:
    """The groups of texts that differ only by case, by their letters' width, or by a final point.

    These may be meant to differ, as the genotypes "Aa" and "aa" are, so they are never joined.
    """
    is_plain = (joined := " ".join([*texts, ""])).isascii() and ". " not in joined
    if is_plain and len(set(map(str.lower, texts))) == len(texts) and are_tidy(texts):
        return []
    groups: dict[str, list[str]] = {}
    for text in texts:
        key = unicodedata.normalize("NFKC", tidy(text)).casefold()
        groups.setdefault(key.removesuffix(".") or key, []).append(text)
    return [group for group in groups.values() if len(group) > 1]
