"""Checking the dict that a method's `init` returns."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from .plain import mistake, read_keys, read_numbers
from .style import PANELS, Style
from .styles import STYLES, ProbabilityStyle

FORMATS = ("print", "summary", "text")
KEYS = (
    *("y", "parms", "names", "ylevels", "probabilities", "survival"),
    *(*FORMATS, "panel", "estimate", "style", "numresp", "numy"),
)
# A label's values become columns beside these, in `frame` and in `rules`.
_TAKEN_NAMES = (
    *("var", "n", "wt", "dev", "complexity", "ncompete", "nsurrogate", "reason"),
    *("rule", "prediction", "share", "bounds", "levels"),
)


def read_init_result(result: Any, rows: int) -> Any:
    """Refuse a key that would be ignored, and return `y`."""
    (y,) = read_keys(result, "init", "y")
    for key in result.keys() - KEYS:
        hints = "".join(
            f". Did you mean {hint!r}?" for hint in get_close_matches(str(key), KEYS, 1)
        )
        hints = hints or ". Put values of your own in 'parms'."
        raise mistake("init", f"only the keys {', '.join(KEYS)}", f"{key!r}{hints}")
    for key in (*FORMATS, "estimate"):
        if not (result.get(key) is None or callable(result[key])):
            raise mistake("init", f"a function for {key!r}", brief(result[key]))
    y = y if isinstance(y, pd.Categorical) else np.asarray(y)
    if y.shape[:1] != (rows,):
        raise mistake("init", f"y with {rows} rows", f"shape {y.shape}")
    if result.get("numy") not in (None, y.size // rows):
        raise mistake("init", f"numy to count y's {y.size // rows} columns", brief(result["numy"]))
    return y


def read_formats(result: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """The formats that are the user's own, and not just those of the style beside them."""
    style = result.get("style")
    return {
        name: result[name]
        for name in FORMATS
        if result.get(name) not in (None, getattr(style, name, None))
    }


def read_names(names: Any) -> tuple[str, ...]:
    """The checked names of a label's values."""
    if names is None:
        return ()
    names = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise mistake("names", "distinct texts", brief(names))
    for name in {*names}.intersection(_TAKEN_NAMES) | {"yval"}.intersection(names[1:]):
        raise mistake("names", "no name that `frame` or `rules` uses for a column", repr(name))
    return tuple(map(str, names))


def read_style(
    result: Mapping[str, Any], own: Style | None, y: Any, classes: Callable[[], pd.Index | None]
) -> tuple[Style, pd.Index | None]:
    """What the labels mean, and their classes if they have any.

    `own` is the style of the `eval`, which makes the labels. So `init` may only refine it.
    """
    style, ylevels = result.get("style") or own or _PLAIN, result.get("ylevels")
    if not isinstance(style, Style):
        raise mistake("init", "a Style for 'style'", brief(style))
    names = read_names(result.get("names")) or getattr(own, "names", ()) or style.names
    if result.get("probabilities"):
        own = ProbabilityStyle()
    if own is not None and not isinstance(style, type(own)):
        style = own
    elif own is None or type(own) is Style:
        style = _for_other_labels(style, names)
    changes = {key: result[key] for key in ("panel", "estimate") if result.get(key) is not None}
    if "panel" in changes and not (callable(changes["panel"]) or changes["panel"] in PANELS):
        raise mistake("init", f"a function or one of {PANELS} for 'panel'", brief(changes["panel"]))
    if result.get("survival") is not None and style.panel is None:
        changes.setdefault("panel", "curve")
    if changes or names:
        style = style.changed(names=names, **changes)
    if style.has_classes is False:
        return style, None
    if ylevels is None and style.has_classes:
        ylevels = classes() if isinstance(style, ProbabilityStyle) else _numbered(y, classes())
        if ylevels is None:
            raise mistake("init", "ylevels, where the response has several columns", "none")
    return style, ylevels if ylevels is None or isinstance(ylevels, pd.Index) else pd.Index(ylevels)


_PLAIN = Style()


def _for_other_labels(style: Style, names: tuple[str, ...]) -> Style:
    """A built-in `init` does not know what a user's `eval` estimates, and must not say."""
    if style is _PLAIN or type(style) not in STYLES.values():
        return style
    return _PLAIN if names else style.changed(quantity="{}", is_ratio=False)


def _numbered(y: np.ndarray, classes: pd.Index | None) -> pd.Index:
    """The classes that the numbers in `y` stand for."""
    count = int(np.max(y))
    is_response = classes is not None and len(classes) == count
    return classes if is_response else pd.RangeIndex(1, count + 1)


def read_survival(result: Mapping[str, Any], rows: int) -> np.ndarray | None:
    """Each row's time and status, or its start, stop and status."""
    given = result.get("survival")
    if given is None:
        return None
    if np.shape(given) not in ((rows, 2), (rows, 3)):
        rule = f"survival of {rows} rows, each (time, status) or (start, stop, status)"
        raise mistake("init", rule, f"shape {np.shape(given)}")
    survival = read_numbers(given, "init", "survival", None).reshape(rows, -1)
    status = survival[:, -1]
    if not (np.all(np.isfinite(survival)) and np.all((status == 0) | (status == 1))):
        raise mistake("init", "finite times and a status of 0 or 1 in survival", brief(survival))
    return survival
