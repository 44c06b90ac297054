"""Which terms a formula's sums and removals leave, and in what order. patsy works that out.

patsy takes quadratic time over a long formula, and overflows its stack at a few hundred terms. So
it is given one name for each group of terms that are added and removed in all the same places:
`. - a - b` reaches it as `(g0 + g1) - (g1)`, however many columns there are.
"""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

MOST_RUNS = 200
"""A run is a stretch of terms with one sign, as in `+ a + b` or `- c - d`."""


def surviving_terms(outline: str, runs: Sequence[Sequence[Key]]) -> list[Key]:
    """`outline` is the right side with `{}` for each run, such as "+ {} - ({} - {})"."""
    places: dict[Key, tuple[int, ...]] = {}
    for at, run in enumerate(runs):
        for key in dict.fromkeys(run):
            places[key] = (*places.get(key, ()), at)
    names = {group: f"g{at}" for at, group in enumerate(dict.fromkeys(places.values()))}
    groups = [[names[places[key]] for key in run] for run in runs]
    kept = _ask_patsy(outline, tuple(_balanced_sum([*dict.fromkeys(each)]) for each in groups))
    survivors = (
        key
        for at, run in enumerate(runs)
        for key, name in zip(run, groups[at])
        if kept.get(name) == at
    )
    return list(dict.fromkeys(survivors))


def _balanced_sum(names: Sequence[str]) -> str:
    if len(names) < 2:
        return f"({names[0]})" if names else "(1)"
    half = len(names) // 2
    return f"({_balanced_sum(names[:half])} + {_balanced_sum(names[half:])})"


@lru_cache(maxsize=256)
def _ask_patsy(outline: str, sums: tuple[str, ...]) -> dict[str, int]:
    """For each group that is left, the run in which it was added to stay."""
    import patsy

    pieces = [before + run for before, run in zip(outline.split("{}"), (*sums, ""))]
    ends = list(accumulate(map(len, pieces)))
    terms = patsy.ModelDesc.from_formula("".join(pieces)).rhs_termlist
    factors = [factor for term in terms for factor in term.factors]
    return {factor.code: bisect_right(ends, factor.origin.start) for factor in factors}
