"""Responses of several columns: `cbind` and `Surv`."""

from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief, one_of, warn
from ...columns.values import as_floats, kind_of, quote_name
from ..nodes import Column, Computed, Node, call
from ..vectors import as_numbers, is_all_missing


def cbind(first: Any, /, *others: Any) -> np.ndarray:
    return np.column_stack([as_numbers(column) for column in (first, *others)])


def surv(*columns: Any, dead: int | None = None, durations: bool | None = None) -> np.ndarray:
    """Return columns of the time, or of the start and the stop, and then 1 for an event or else 0.

    `dead` is the status that marked an event in the fit: 1 or 2. `durations` is whether the fit's
    times were durations, which count in seconds. A term of format 1 remembers neither.

    >>> surv(np.array([5, 8]), np.array([2, 1]), dead=2).tolist()
    [[5.0, 1.0], [8.0, 0.0]]
    """
    *times, status = columns
    status = as_numbers(status)
    dead = dead or _event_code(status)
    if not _is_coded_by(dead, status):
        codes = brief(np.unique(status[~np.isnan(status)]))
        raise ValueError(f"status must be {dead - 1} and {dead}, as in the fit; got {codes}")
    if durations is not None:
        for time in times:
            _require_same_unit(time, durations)

    times = [_seconds_or_numbers(time) for time in times]
    if len(times) == 2:
        start, stop = times
        times = [np.where(start < stop, start, np.nan), stop]
    return np.column_stack([*times, status - (dead - 1)])


def _require_same_unit(time: Any, durations: bool) -> None:
    """Raise for a number among durations, or the reverse. Zero is the same in any unit."""
    is_duration = kind_of(time) == "duration"
    if is_duration != durations and np.any(abs(_seconds_or_numbers(time)) > 0):
        wanted = "duration" if durations else "number"
        raise TypeError(f"a time must be a {wanted}, like the others; got {time.dtype}")


def _seconds_or_numbers(time: Any) -> np.ndarray:
    return as_floats(time) if kind_of(time) == "duration" else as_numbers(time)


def _event_code(status: np.ndarray) -> int:
    """Return the status that marks an event: 1 among 0 and 1, or 2 among 1 and 2."""
    for dead in (1, 2):
        if _is_coded_by(dead, status):
            return dead
    codes = np.unique(status[~np.isnan(status)])
    raise ValueError(
        f"status must be 0 and 1, or 1 and 2; got {brief(codes)}. Say which is the event, as in "
        f"Surv(time, status == {codes[-1]:g})"
    )


def _is_coded_by(dead: int, status: np.ndarray) -> bool:
    return bool(np.all((status == dead) | (status == dead - 1) | np.isnan(status)))


def learn_surv(
    time: Computed,
    time2: Computed | None = None,
    event: Computed | None = None,
    /,
    type: Any = None,
) -> Node:
    """Learn `Surv(time)`, `Surv(time, status)` or `Surv(start, stop, status)`."""
    given = [operand for operand in (time, time2, event) if operand is not None]
    if type is not None:
        one_of("type", type, ["counting" if len(given) == 3 else "right"])
    times = [each.values for each in given[:2]] if len(given) == 3 else [time.values]
    for values in times:
        _require_times(values)
    if len(times) == 2:
        _warn_of_empty_intervals(*map(_seconds_or_numbers, times))

    durations = kind_of(times[-1]) == "duration"
    if len(given) == 1:  # Every row is an event.
        return call("Surv", time.node, 1, dead=1, durations=durations)
    status = given[-1]
    _require_numeric_status(status)
    dead = _event_code(as_numbers(status.values))
    return call("Surv", *(operand.node for operand in given), dead=dead, durations=durations)


def _require_times(values: Any) -> None:
    if kind_of(values) in ("number", "duration") or is_all_missing(values):
        return
    hint = ". Subtract the day of entry" if kind_of(values) == "date" else ""
    example = brief(_distinct_texts(values)[0])
    raise TypeError(f"a time must be a number or a duration; got {example}{hint}")


def _require_numeric_status(status: Computed) -> None:
    if kind_of(status.values) == "number" or is_all_missing(status.values):
        return
    name = quote_name(status.node.name) if isinstance(status.node, Column) else "status"
    texts = _distinct_texts(status.values)
    raise TypeError(
        f"status must be 0 and 1, 1 and 2, or true and false; got {brief(texts[0])}. Say "
        f"which is the event, as in {name} == {brief(texts[-1])}"
    )


def _warn_of_empty_intervals(start: np.ndarray, stop: np.ndarray) -> None:
    if count := np.count_nonzero(stop <= start):
        warn(
            f"Surv's stop must come after its start; the {count} rows where it does not are missing"
        )


def _distinct_texts(values: Any) -> list[str]:
    return sorted(str(value) for value in pd.unique(values[~pd.isna(values)]))
