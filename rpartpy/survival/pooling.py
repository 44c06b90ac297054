"""Pooling tallies of events and losses into the risk set at each step."""

import numpy as np

from .._jit.compilation import kernel

_ROUNDING = 1e-12


def risk_sets(
    tallies: np.ndarray, is_merged: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each step that has events, their weight, and the weight that survives.

    A tally has a `step`, which is a place in `is_merged`, and weights of `events` and rows `lost`.
    """
    places, sums = np.empty(len(is_merged), np.intp), np.zeros((2, len(is_merged)))
    first = _pool(tallies, is_merged, places, sums)
    return places[first:], sums[0, first:], sums[1, first:]


@kernel
def _pool(tallies: np.ndarray, is_merged: np.ndarray, places: np.ndarray, sums: np.ndarray) -> int:
    """The results take the place of the sums that have been read. Returns where they start."""
    for at in range(len(tallies)):
        sums[0, tallies[at].step] += tallies[at].events
        sums[1, tallies[at].step] += tallies[at].lost
    first, later_events, all_lost, scale = len(places), 0.0, 0.0, 0.0
    for step in range(len(places) - 1, -1, -1):
        events, lost = sums[0, step], sums[1, step]
        all_lost, scale = all_lost + lost, scale + (abs(lost) + events)
        if events > 0:
            # Rows that enter in the course of a merged step may have their events in it.
            survivors = all_lost + later_events - is_merged[step] * min(lost, 0.0)
            first -= 1
            places[first], sums[0, first] = step, events
            # Entries cancel exits only to within rounding, and an empty set must be exactly that.
            sums[1, first] = 0.0 if survivors <= _ROUNDING * scale else survivors
        later_events += events
    return first
