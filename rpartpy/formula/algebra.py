"""Which terms a formula's sums and removals leave, and in what order. patsy works that out.

patsy takes quadratic time over a long formula, and overflows its stack at a few hundred terms. So
it reads a stretch of the formula at a time, with one name for each group of terms that are added
and removed in the same places: `. - a - b` reaches it as `(g0 + g1) - (g1)`, however many columns
there are.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from operator import itemgetter
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_RUNS_IN_A_STRETCH = 100


def surviving_terms(operands: Iterable[tuple[str, Sequence[Key]]]) -> list[Key]:
    """Each operand is a sign, and the terms that it adds or removes."""
    runs = [
        (sign, [key for _, keys in run for key in keys])
        for sign, run in groupby(operands, itemgetter(0))
    ]
    terms: dict[Key, None] = {}
    for start in range(0, len(runs), _RUNS_IN_A_STRETCH):
        stretch = runs[start : start + _RUNS_IN_A_STRETCH]
        earlier = {key: None for _, keys in stretch for key in keys if key in terms}
        staying, *added = _survivors_by_run([("+", list(earlier)), *stretch])
        for key in earlier.keys() - staying:
            del terms[key]
        terms.update((key, None) for keys in added for key in keys)
    return list(terms)


def _survivors_by_run(runs: Sequence[tuple[str, Sequence[Key]]]) -> list[list[Key]]:
    """For each run of terms with one sign, those that it added and that were never removed."""
    places: dict[Key, list[int]] = defaultdict(list)
    for at, (_, keys) in enumerate(runs):
        for key in keys:
            places[key].append(at)
    groups: dict[tuple[int, ...], str] = {}
    names = {key: groups.setdefault(tuple(at), f"g{len(groups)}") for key, at in places.items()}
    sums = (
        f" {sign} {_balanced_sum([*dict.fromkeys(names[key] for key in keys)])}"
        for sign, keys in runs
    )
    kept = _ask_patsy(tuple(sums))
    return [[key for key in run[1] if kept.get(names[key]) == at] for at, run in enumerate(runs)]


def _balanced_sum(names: Sequence[str]) -> str:
    if len(names) < 2:
        return f"({names[0]})" if names else "(1)"
    half = len(names) // 2
    return f"({_balanced_sum(names[:half])} + {_balanced_sum(names[half:])})"


@lru_cache(maxsize=256)
def _ask_patsy(runs: tuple[str, ...]) -> dict[str, int]:
    """For each group that is left, the run in which it was added to stay."""
    import patsy

    pieces = [f"1{runs[0]}", *runs[1:]]  # patsy takes no sign before the first term.
    ends = list(accumulate(map(len, pieces)))
    terms = patsy.ModelDesc.from_formula("".join(pieces)).rhs_termlist
    factors = [factor for term in terms for factor in term.factors]
    return {factor.code: bisect_right(ends, factor.origin.start) for factor in factors}
