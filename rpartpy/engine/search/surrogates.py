"""The splits that best mimic a primary split, for the rows that it cannot place.

`mimicry` says what a row's lead is, and what the histograms here hold.
"""

from typing import Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.lanes import absolute, sum_lanes
from ..._jit.memory import gather, prefetch
from ..._jit.vector import LANES
from ..routing import side_of
from ..tree import LEFT, NONE, RIGHT, STAY, TOLERANCE
from .groups import (
    STEP,
    add_groups,
    add_rows,
    bins_of,
    clear_groups,
    cuts_allowed,
    list_groups,
    next_chunk,
    record_levels,
)
from .mimicry import SurrogateShare, is_counted_in
from .plans import kept_histogram
from .scan import compiled_cut_between, count_present, is_tied

_LEAST_ROWS = 2
_STRIDE = 2 * LANES
_COUNT = STEP - 1  # the column of a histogram that counts rows


@helper
def find_surrogates(own: SurrogateShare, share: int, shares: int) -> None:
    """Replace a share of the candidates by surrogates, in each open node that needs them."""
    mimicry, groups, level = own.mimicry, own.groups, own.mimicry.level
    variables = level.columns.variables
    for index in range(level.count):
        open_node, target = level.open_nodes[index], mimicry.targets[index]
        candidates, start = mimicry.found.splits[index], open_node.start
        if not open_node.needs_surrogates:
            continue
        rows = level.frontier.rows[start : open_node.stop]
        for slot in range(share, len(candidates), shares):
            split = candidates[slot]
            split.improve = split.cut = split.level_count = split.count = split.low_side = 0
            if not variables[split.var].bins and split.var != open_node.primary:
                _mimic_order(own, open_node, target, split)
        for sweep in range(level.columns.kept_bins == 0, 2):
            # A kept histogram has counted all the rows, so the majority's need not be added up.
            is_counted = sweep == 0 and is_counted_in(mimicry, open_node)
            added, slot = (
                mimicry.rows[start : start + (target.others if is_counted else len(rows))],
                share,
            )
            while slot < len(candidates):
                count, slot = next_chunk(
                    groups, candidates, slot, shares, sweep == 0, np.bool_(False)
                )
                if count:
                    add_rows(
                        groups, count, groups.scratch, mimicry.stats, added, start, np.float64(1)
                    )
                for member in range(count):
                    split = candidates[groups.members[member].slot]
                    variable = variables[split.var]
                    sums = bins_of(groups, member, groups.scratch, variable)
                    if is_counted:
                        counted = kept_histogram(level, open_node.histogram)[variable.first_bin :]
                        for code in range(len(sums) - 1):
                            size = counted[code, counted.shape[1] - 1]
                            sums[code, target.majority] = size - sums[code, _COUNT]
                            sums[code, _COUNT] = size
                    bins = list_groups(groups, sums, np.int64(split.var), rows)
                    if len(bins) > 1 and split.var != open_node.primary:
                        _mimic_groups(own, open_node, target, sums, bins, split)
                    clear_groups(sums, bins)


@inlined
def _judged(own: SurrogateShare, target: Any) -> tuple[float, float]:
    """The weight that agreement is a share of, and that of its heavier side."""
    left, right = target.left, target.right
    if own.mimicry.style:
        left, right = own.both[LEFT], own.both[RIGHT]
    return left + right, max(left, right)


@inlined
def _rate(own: SurrogateShare, target: Any, split: Any) -> None:
    """Turn the agreeing weight into `agree` and `adj`, or drop the split."""
    weight, majority = _judged(own, target)
    split.adj = (split.improve - majority) / (weight - majority)
    is_useful = split.adj > TOLERANCE and split.improve * (1 - TOLERANCE) > majority
    split.improve = split.improve / weight if is_useful else 0.0


@helper
def _mimic_order(own: SurrogateShare, open_node: Any, target: Any, split: Any) -> None:
    level, leads = own.mimicry.level, own.mimicry.leads
    variable, values = level.columns.variables[split.var], level.columns.x[split.var]
    order = level.frontier.order[variable.place][open_node.start : open_node.stop]
    rows = level.frontier.rows
    count, weight, lead = count_present(variable, values, rows, order), 0.0, 0.0
    for at in range(count, len(order)):
        weight, lead = weight + abs(leads[order[at]]), lead + leads[order[at]]
    own.both[LEFT] = target.left - (weight + lead) / 2
    own.both[RIGHT] = target.right - (weight - lead) / 2
    # Each side needs two rows that have a lead.
    first, seen = -1, 0
    while seen < _LEAST_ROWS and first < count - 1:
        first += 1
        seen += leads[order[first]] != 0
    last, seen = count - 1, 0
    while seen < _LEAST_ROWS and last >= 0:
        seen += leads[order[last]] != 0
        last -= 1
    at = _mimic_by_cut(own, target, leads, order, (first, last), target.heaviest, values, split)
    if at != NONE:
        low, high = values[rows[order[at]]], values[rows[order[at + 1]]]
        split.cut = compiled_cut_between(low, high, variable.is_ordered)
        _rate(own, target, split)


@helper
def _mimic_groups(
    own: SurrogateShare, open_node: Any, target: Any, sums: np.ndarray, bins: np.ndarray, split: Any
) -> None:
    columns, leads = own.groups.columns, own.groups.keys
    variable = columns.variables[split.var]
    add_groups(sums, bins, own.both)
    if variable.levels:
        _mimic_by_levels(own, open_node, sums, bins, split)
    else:
        for group in range(len(bins)):
            code = bins[group]
            leads[code] = sums[code, LEFT] - sums[code, RIGHT]
            sums[code, _COUNT] -= sums[code, STAY]
        allowed = cuts_allowed(sums, bins, np.int64(_LEAST_ROWS))
        at = _mimic_by_cut(own, target, leads, bins, allowed, np.inf, leads[:0], split)
        if at != NONE:
            values = columns.bin_values[variable.first_value :]
            split.cut = compiled_cut_between(
                values[bins[at]], values[bins[at + 1]], variable.is_ordered
            )
    if split.improve:
        _rate(own, target, split)


@helper
def _mimic_by_cut(
    own: SurrogateShare,
    target: Any,
    leads: np.ndarray,
    order: np.ndarray,
    allowed: tuple[int, int],
    heaviest: float,
    values: np.ndarray,
    split: Any,
) -> int:
    """Find the cut of most agreement: the running lead's extreme, above or below.

    No lead is larger than `heaviest`. The other arguments are like those of `best_cut`.
    Returns the cut's place in `order`, or NONE.
    """
    (first, last), left, right = allowed, own.both[LEFT], own.both[RIGHT]
    bar, winner = _judged(own, target)[1] * (1 + TOLERANCE), NONE
    lead = seen = 0.0  # the rows' leads so far, and their weight
    if left + right <= bar:
        return NONE
    above, below, reach, at = bar - right, left - bar, _STRIDE * heaviest, -1
    while at < last:
        # Far from both bars, leads are added without a look at each, and without waiting in turn.
        while at + _STRIDE <= last and below + reach < lead < above - reach:
            prefetch(order, at + 1024)
            one, other = (
                gather(leads, order, at + 1, 1, 0, 1),
                gather(leads, order, at + 1 + LANES, 1, 0, 1),
            )
            lead, at = lead + sum_lanes(one + other), at + _STRIDE
            seen += sum_lanes(absolute(one) + absolute(other))
            # Any later cut gets wrong either all the lefts so far, or all the rights.
            if (seen - abs(lead)) / 2 > left + right - bar:
                return winner
        if at == last:
            break
        at += 1
        lead, seen = lead + leads[order[at]], seen + abs(leads[order[at]])
        if below <= lead <= above or at < first:
            continue
        if len(values) and is_tied(values, own.mimicry.level.frontier.rows, order, at):
            continue
        winner, split.low_side = at, LEFT if lead > above else RIGHT
        split.improve = max(right + lead, left - lead)
        bar = split.improve * (1 + TOLERANCE)
        above, below = bar - right, left - bar
    return winner


@inlined
def _mimic_by_levels(
    own: SurrogateShare, open_node: Any, sums: np.ndarray, bins: np.ndarray, split: Any
) -> None:
    """Send each level where most of its weight went. A level without weight is left out."""
    mimicry, sides, total, kept, agreeing = own.mimicry, own.groups.sides, own.both, 0, 0.0
    heavier = LEFT if total[LEFT] * (1 - TOLERANCE) > total[RIGHT] else RIGHT
    for group in range(len(bins)):
        left, right = sums[bins[group], LEFT], sums[bins[group], RIGHT]
        if left + right > 0:
            is_tied = abs(left - right) <= TOLERANCE * max(left, right)
            sides[kept] = heavier if is_tied else LEFT if left > right else RIGHT
            bins[kept], bins[group] = bins[group], bins[kept]  # All are still to be cleared.
            agreeing, kept = agreeing + max(left, right), kept + 1
    if agreeing * (1 - TOLERANCE) <= max(total[LEFT], total[RIGHT]):
        return
    record_levels(own.groups, bins[:kept], split, mimicry.found.pool)
    # R wants two rows that disagree as well as two that agree, so it drops a perfect copy.
    values, agree, disagree = mimicry.level.columns.x[split.var], 0, 0
    for position in range(open_node.start, open_node.stop):
        row, chosen = mimicry.level.frontier.rows[position], mimicry.level.frontier.sides[position]
        side = side_of(split, mimicry.found.pool, values[row])
        if (
            side != STAY
            and chosen != STAY
            and (not len(mimicry.weights) or mimicry.weights[row] > 0)
        ):
            is_same = side == chosen
            agree, disagree = agree + is_same, disagree + (not is_same)
            if min(agree, disagree) >= _LEAST_ROWS:
                split.improve = agreeing
                return
