"""Responses of several columns: `cbind` and `Surv`."""

from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief, one_of, warn
from ...columns.values import as_floats, kind_of, quote_name
from ..nodes import Column, Computed, Node, call
from ..vectors import is_blank, numbers


def cbind(first: Any, /, *others: Any) -> np.ndarray:
    return np.column_stack([numbers(column) for column in (first, *others)])


def surv(*columns: Any, dead: int | None = None, durations: bool | None = None) -> np.ndarray:
    """The time, or the start and the stop, and then a status of 1 for an event and 0 for none.

    `dead` is the status that marks an event: 1 or 2. Unless the fit remembered it, it is the larger
    one at hand. `durations` is whether the fit's times were those, which count in seconds.
    """
    *times, status = columns
    status = numbers(status)
    dead = dead or _event_code(status)
    if not _holds_only(status, dead):
        codes = brief(np.unique(status[~np.isnan(status)]))
        raise ValueError(f"status must be {dead - 1} and {dead}, as in the fit; got {codes}")
    for time in times:
        # A start of 0 is the same in any unit.
        is_other = durations not in (None, kind_of(time) == "duration")
        if is_other and np.any(abs(_seconds_or_numbers(time)) > 0):
            wanted = "duration" if durations else "number"
            raise TypeError(f"a time must be a {wanted}, like the others; got {time.dtype}")
    times = list(map(_seconds_or_numbers, times))
    if len(times) == 2:
        times[0] = np.where(times[0] < times[1], times[0], np.nan)
    return np.column_stack([*times, status - (dead - 1)])


def _seconds_or_numbers(time: Any) -> np.ndarray:
    return as_floats(time) if kind_of(time) == "duration" else numbers(time)


def _event_code(status: np.ndarray) -> int:
    for dead in (1, 2):
        if _holds_only(status, dead):
            return dead
    codes = np.unique(status[~np.isnan(status)])
    raise ValueError(
        f"status must be 0 and 1, or 1 and 2; got {brief(codes)}. Say which is the event, as in "
        f"Surv(time, status == {codes[-1]:g})"
    )


def _holds_only(status: np.ndarray, dead: int) -> bool:
    return np.all((status == dead) | (status == dead - 1) | np.isnan(status))


def learn_surv(
    time: Computed,
    time2: Computed | None = None,
    event: Computed | None = None,
    /,
    type: Any = None,
) -> Node:
    given = [part for part in (time, time2, event) if part is not None]
    if type is not None:
        one_of("type", type, ["counting" if len(given) == 3 else "right"])
    times, status = (given, None) if len(given) == 1 else (given[:-1], given[-1])
    for each in times:
        if kind_of(each.values) not in ("number", "duration") and not is_blank(each.values):
            hint = ". Subtract the day of entry" if kind_of(each.values) == "date" else ""
            raise TypeError(f"a time must be a number or a duration; got {_example(each)}{hint}")
    if len(times) == 2:
        _warn_of_empty_spells(*(_seconds_or_numbers(each.values) for each in times))
    durations = kind_of(times[-1].values) == "duration"
    if status is None:
        return call("Surv", time.node, 1, dead=1, durations=durations)
    if kind_of(status.values) != "number" and not is_blank(status.values):
        name = quote_name(status.node.name) if isinstance(status.node, Column) else "status"
        raise TypeError(
            f"status must be 0 and 1, 1 and 2, or true and false; got {_example(status)}. Say "
            f"which is the event, as in {name} == {_example(status, -1)}"
        )
    dead = _event_code(numbers(status.values))
    return call("Surv", *(part.node for part in given), dead=dead, durations=durations)


def _warn_of_empty_spells(start: np.ndarray, stop: np.ndarray) -> None:
    if count := np.count_nonzero(stop <= start):
        warn(
            f"Surv's stop must come after its start; the {count} rows where it does not are missing"
        )


def _example(part: Computed, at: int = 0) -> str:
    return brief(sorted(map(str, pd.unique(part.values[~pd.isna(part.values)])))[at])
