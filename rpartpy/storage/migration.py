"""The format's version, and the steps that bring an older state up to it.

Readers know only the present format. To change it, raise `VERSION` and add a step to `_STEPS`.
"""

from typing import Any

from ..base.checks import brief
from .formulas import convert_terms
from .term_migration import migrate_formula

FORMAT = "rpartpy"
VERSION = 4


def check_version(state: dict[str, Any], source: Any) -> None:
    """Raise unless this release can read the state. `source` names the file in the message."""
    version = state.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{source} is damaged: its format version is {brief(version)}")
    if version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is newer than this release reads "
            f"({VERSION}). Upgrade rpartpy."
        )


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state in the present format. The one given is not changed."""
    for version in range(state["version"], VERSION):
        state = _STEPS[version](state) | {"version": version + 1}
    return state


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Convert the terms to syntax trees, and give each key that format 2 added an empty value."""
    changes: dict[str, Any] = {
        "formula": migrate_formula(state["formula"]),
        "wording": {},
        "forgotten": [],
        "checksums": {},
        "grown_nodes": None,
        "cuts": [],
        "curves": None,
        "statistics": None,
    }
    if state["kind"] == "bag":
        changes |= {"mtry": None, "shrinkage": 0.0, "baseline": None, "permutation": None}
    return state | changes


def _from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 2 packed no column, and held one tree in each block. Both are still allowed."""
    return state


def _from_format_3(state: dict[str, Any]) -> dict[str, Any]:
    """Format 3 did not say whether a model is of survival, and thinned no node's curve.

    Nor did a term hold a check that its function is unchanged, and no tree was grown by tests.
    """
    state = state | {"alpha": None, "p_values": None}
    terms = convert_terms(state["formula"], lambda term: term | {"stability": None})
    state["formula"] = state["formula"] | terms
    has_curves = state.get("curves") is not None or state.get("baseline") is not None
    draws_curves = state["style"] == "SurvivalStyle" or state["wording"].get("panel") == "curve"
    state["is_survival"] = has_curves or draws_curves
    if state.get("curves") is not None:
        state["curves"] = state["curves"] | {"thinned": None}
    if state["kind"] == "bag":
        state |= {"checksums": {}, "corrections": [], "pooled_curves": None}
    return state


_STEPS = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}
