"""Saving survival curves: their event times and where each ends, but no other censoring time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.tree import Tree
from ..survival.curves import Curves
from ..survival.kaplan_meier import Curve
from ..survival.risk_sets import TALLY
from .arrays import LARGEST_INT32, read_counts, read_numbers, write_numbers
from .checks import expect, require

# The arrays of a thinned curve, and the precision that each has.
_CURVE_COLUMNS = {"time": "f8", "survival": "f4", "variance": "f4", "at_risk": "f8"}


def write_curves(curves: Curves | None) -> dict[str, Any] | None:
    """Write a tree's curves, if it has any.

    Each tally's node and step are one cell of a (nodes, steps) table. The cells ascend, so only the
    "gaps" between them are written, which are small numbers.
    """
    if curves is None:
        return None
    tallies = curves.tallies
    cells = tallies["node"] * len(curves.times) + tallies["step"]
    return {
        "times": write_numbers(curves.times),
        "merged": np.flatnonzero(curves.is_merged).tolist(),
        "gaps": write_numbers(np.diff(cells, prepend=-1)),
        "events": write_numbers(tallies["events"]),
        "lost": write_numbers(tallies["lost"]),
        "thinned": _write_thinned(curves.thinned),
        "ends": write_numbers(curves.ends),
        "origin": curves.origin,
        "round_times": write_numbers(curves.round_times),
        "round_at_risk": write_numbers(curves.round_at_risk.ravel()),
    }


def _write_thinned(thinned: Mapping[int, Curve]) -> dict[str, Any] | None:
    """Write the curves' node numbers, events and lengths, and their arrays end to end."""
    if not thinned:
        return None
    state: dict[str, Any] = {
        "numbers": list(thinned),
        "events": [float(curve.events) for curve in thinned.values()],
        "lengths": [len(curve.time) for curve in thinned.values()],
    }
    for name, dtype in _CURVE_COLUMNS.items():
        column = np.concatenate([getattr(curve, name) for curve in thinned.values()])
        state[name] = write_numbers(column.astype(dtype))
    return state


def read_curves(state: Any, tree: Tree) -> Curves | None:
    """Read what `write_curves` wrote for this tree."""
    if state is None:
        return None
    n_nodes = len(tree.nodes)
    times = read_step_times(state["times"])
    is_merged = np.zeros(len(times), bool)
    is_merged[read_counts(state["merged"], len(times) - 1)] = True
    tallies = _read_tallies(state, n_nodes, len(times))

    round_times = read_step_times(state["round_times"])
    at_risk = read_numbers(state["round_at_risk"], n_nodes * len(round_times))
    require(len(round_times) > 0 and _are_weights(at_risk), "a number at risk is out of range")

    origin = read_time(state["origin"])
    ends = read_numbers(state["ends"], n_nodes)
    outlasts_parent = ends[1:] > ends[tree.nodes["parent"][1:]]
    is_ordered = np.isfinite(ends[0]) and not outlasts_parent.any() and not (ends < origin).any()
    is_known = not np.isnan(ends[tallies["node"]]).any()
    require(is_ordered and is_known, "a curve's end is out of range")
    return Curves(
        tree=tree,
        times=times,
        is_merged=is_merged,
        tallies=tallies,
        thinned=_read_thinned(state["thinned"], tree, ends),
        ends=ends,
        origin=origin,
        round_times=round_times,
        round_at_risk=at_risk.reshape(n_nodes, -1),
    )


def _read_tallies(state: Any, n_nodes: int, n_steps: int) -> np.ndarray:
    n_cells = n_nodes * n_steps
    gaps = read_counts(state["gaps"], n_cells)
    require(gaps.all() and gaps.sum() <= n_cells, "a curve's steps are out of range or order")
    tallies = np.empty(len(gaps), TALLY)
    tallies["node"], tallies["step"] = np.divmod(gaps.cumsum() - 1, n_steps)
    for name in ("events", "lost"):
        tallies[name] = read_numbers(state[name], len(gaps))
    require(
        _are_weights(tallies["events"]) and _are_weights(abs(tallies["lost"])),
        "a curve's weights are out of range",
    )
    return tallies


def _read_thinned(state: Any, tree: Tree, ends: np.ndarray) -> dict[int, Curve]:
    if state is None:
        return {}
    ends_by_number = dict(zip(tree.nodes["number"].tolist(), ends))
    all_numbers = tree.nodes["number"]
    parent_numbers = dict(zip(all_numbers.tolist(), all_numbers[tree.nodes["parent"]].tolist()))
    numbers = read_counts(state["numbers"], LARGEST_INT32).tolist()
    lengths = read_counts(state["lengths"], LARGEST_INT32, len(numbers))
    events = read_numbers(state["events"], len(numbers))
    require(_are_weights(events), "a curve's weights are out of range")
    columns = {name: read_numbers(state[name], lengths.sum()) for name in _CURVE_COLUMNS}
    thinned: dict[int, Curve] = {}
    for number, own_events, length, stop in zip(numbers, events, lengths, lengths.cumsum()):
        follows_parent = number == 1 or parent_numbers.get(number) in thinned
        require(number in ends_by_number and follows_parent, "a curve's node is out of order")
        own = {name: column[stop - length : stop] for name, column in columns.items()}
        thinned[number] = Curve(**own, events=own_events, end=ends_by_number[number])
        _check_curve(thinned[number])
    return thinned


def _check_curve(curve: Curve) -> None:
    require(
        len(curve.time) > 0 and _are_times(curve.time) and curve.time[-1] <= curve.end,
        "a curve's times are out of range or order",
    )
    falls = np.diff(curve.survival, prepend=1, append=0) <= 0
    require(falls.all() and not (curve.variance < 0).any(), "a curve's survival is out of range")
    require(_are_weights(curve.at_risk), "a number at risk is out of range")


def _are_weights(values: np.ndarray) -> bool:
    """Whether none is negative or missing, and their sum is finite."""
    with np.errstate(over="ignore"):
        return bool((values >= 0).all() and np.isfinite(values.sum()))


def _are_times(values: np.ndarray) -> bool:
    """Whether they are finite, and ascend."""
    return bool(np.isfinite(values).all() and (values[1:] > values[:-1]).all())


def read_step_times(state: Any) -> np.ndarray:
    """Read a column of finite times that ascend."""
    times = read_numbers(state)
    require(_are_times(times), "a curve's times are out of range or order")
    return times


def read_time(state: Any) -> float:
    """Read one finite time."""
    return float(read_step_times([expect(state, int | float)])[0])
