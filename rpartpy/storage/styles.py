"""A style as JSON: the name of one of the package's own, and the wording that differs from it."""

from typing import Any

import numpy as np

from ..methods.style import PANELS, Style
from ..methods.styles import STYLES
from .values import expect, require

_WORDING_TYPES: dict[str, Any] = {
    "title": str,
    "heading": str,
    "default_type": str,
    "quantity": str,
    "names": list,
    "is_ordinal": bool,
    "is_ratio": bool,
    "panel": str | None,
}


def nearest_style(style: Style) -> Style:
    """The style of the package's own that a user's subclass derives from."""
    return next(kind for kind in type(style).__mro__ if kind in STYLES.values())()


def write_style(style: Style) -> dict[str, Any]:
    nearest = nearest_style(style)
    wording = {name: getattr(style, name) for name in _WORDING_TYPES}
    wording = {
        name: list(value) if name == "names" else value
        for name, value in wording.items()
        if value != getattr(nearest, name) and not callable(value)
    }
    return {"style": type(nearest).__name__, "wording": wording}


def read_style(state: Any, width: int) -> Style:
    """`width` is that of the labels."""
    wording = {
        name: expect(value, _WORDING_TYPES[name])
        for name, value in expect(state["wording"], dict).items()
    }
    wording["names"] = names = tuple(expect(name, str) for name in wording.get("names", ()))
    style = STYLES[state["style"]]().changed(**wording)
    width = style.as_evaluated(np.empty((0, width))).shape[1]
    require(len(set(names)) == len(names) in (0, width), "the names do not fit the labels")
    require(style.panel in (None, *PANELS), "a panel is unknown")
    require(style.default_type in ("vector", "class", "prob", "matrix"), "a type is unknown")
    require(not set("{}") & set(style.quantity.replace("{}", "", 1)), "a quantity is malformed")
    return style
