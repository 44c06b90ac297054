"""Bringing the state of an older format up to the present one, which alone is read."""

from typing import Any

from .formulas import migrate_formula


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """The state in the present format. The one given is not changed."""
    for step in (_from_format_1, _from_format_2)[state["version"] - 1 :]:
        state = step(state)
    return state


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew nothing of a style's wording, of lost arguments, or of the training rows."""
    added = {"version": 2, "wording": {}, "forgotten": [], "checksums": {}, "grown_nodes": None}
    added |= {"formula": migrate_formula(state["formula"])}
    if state["kind"] == "bag":
        added |= {"mtry": None, "shrinkage": 0.0, "baseline": None, "permutation": None}
    return state | added | {"cuts": [], "curves": None, "statistics": None}


def _from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 2 packed no column, and held one tree in each block. Both are still allowed."""
    return state | {"version": 3}
