"""Survival curves as JSON: their steps and where each ends, but no other censoring time."""

from typing import Any

import numpy as np

from ..engine.tree import Tree
from ..ensemble.baseline import Baseline
from ..survival.curves import Curves
from ..survival.risk_sets import TALLY, Steps
from .arrays import read_counts, read_numbers, write_numbers
from .checks import expect, require


def write_curves(curves: Curves | None) -> dict[str, Any] | None:
    if curves is None:
        return None
    tallies = curves.tallies
    # Whole numbers, and gaps in place of steps, take a third of the room.
    gaps = np.diff(tallies["node"] * len(curves.steps.times) + tallies["step"], prepend=-1)
    return {
        "times": write_numbers(curves.steps.times),
        "merged": np.flatnonzero(curves.steps.is_merged).tolist(),
        "gaps": write_numbers(gaps),
        "events": write_numbers(tallies["events"]),
        "lost": write_numbers(tallies["lost"]),
        "ends": write_numbers(curves.ends),
        "origin": curves.origin,
        "round_times": write_numbers(curves.round_times),
        "round_at_risk": write_numbers(curves.round_at_risk.ravel()),
    }


def read_curves(state: Any, tree: Tree) -> Curves | None:
    if state is None:
        return None
    times, round_times = _read_times(state["times"]), _read_times(state["round_times"])
    is_merged = np.zeros(len(times), bool)
    is_merged[read_counts(state["merged"], len(times) - 1)] = True
    ends, origin = read_numbers(state["ends"], len(tree.nodes)), _read_time(state["origin"])
    at_risk = read_numbers(state["round_at_risk"], len(ends) * len(round_times))
    require(len(round_times) and _are_amounts(at_risk), "a number at risk is out of range")
    tallies = _read_tallies(state, len(ends), len(times))
    is_sound = np.isfinite(ends[0]) and not (ends[1:] > ends[tree.nodes["parent"][1:]]).any()
    is_sound &= not (ends < origin).any() and not np.isnan(ends[tallies["node"]]).any()
    require(is_sound, "a curve's end is out of range")
    steps = Steps(times, is_merged)
    return Curves(tree, steps, tallies, ends, origin, round_times, at_risk.reshape(len(ends), -1))


def _read_tallies(state: Any, nodes: int, steps: int) -> np.ndarray:
    gaps = read_counts(state["gaps"], nodes * steps)
    require(gaps.all() and gaps.sum() <= nodes * steps, "a curve's steps are out of range or order")
    tallies = np.empty(len(gaps), TALLY)
    tallies["node"], tallies["step"] = np.divmod(gaps.cumsum() - 1, steps)
    for name in ("events", "lost"):
        tallies[name] = read_numbers(state[name], len(gaps))
    is_sound = _are_amounts(tallies["events"]) and _are_amounts(abs(tallies["lost"]))
    require(is_sound, "a curve's weights are out of range")
    return tallies


def _are_amounts(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return bool((values >= 0).all() and np.isfinite(values.sum()))


def _read_times(values: Any) -> np.ndarray:
    times = read_numbers(values)
    is_sound = np.isfinite(times).all() and (times[1:] > times[:-1]).all()
    require(is_sound, "a curve's times are out of range or order")
    return times


def _read_time(value: Any) -> float:
    return float(_read_times([expect(value, int | float)])[0])


def write_baseline(baseline: Baseline | None) -> dict[str, Any] | None:
    if baseline is None:
        return None
    steps = {"time": write_numbers(baseline.time), "hazard": write_numbers(baseline.hazard)}
    return {**steps, "origin": baseline.origin, "end": baseline.end}


def read_baseline(state: Any) -> Baseline | None:
    if state is None:
        return None
    times = _read_times(state["time"])
    hazard = read_numbers(state["hazard"], len(times))
    require((hazard >= np.append(0, hazard)[:-1]).all(), "a cumulative hazard falls")
    origin, end = _read_time(state["origin"]), _read_time(state["end"])
    require(
        origin <= times.min(initial=end) and times.max(initial=end) <= end,
        "a curve's end is out of range",
    )
    return Baseline(times, hazard, origin, end)
