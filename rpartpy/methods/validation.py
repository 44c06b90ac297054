"""Checking what a method's functions return, and above all the dict from `init`."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from .styles import PANELS, ProbabilityStyle, Style

FORMATS = ("print", "summary", "text")
"""R's three functions that word a node."""

_INIT_KEYS = (
    *("y", "parms", "names", "ylevels", "probabilities", "survival"),
    *(*FORMATS, "panel", "estimate", "style", "numresp", "numy"),
)
# A label's values become columns beside these, in `frame` and in `rules`.
_TAKEN_NAMES = (
    *("var", "n", "wt", "dev", "complexity", "ncompete", "nsurrogate", "reason"),
    *("rule", "prediction", "share", "bounds", "levels"),
)
_MOST_ROUNDING = 1e-9  # of a node's risk, as a share of that of all the rows

FindClasses = Callable[[], pd.Index | None]
"""Returns the distinct responses in all of the data, or None if there are several columns."""


def mistake(place: str, expected: str, got: Any) -> ValueError:
    """Make the error for a wrong result from a user's function. `place` says which, and where.

    >>> mistake("eval, at node 3", "a number", None)
    ValueError('eval, at node 3: expected a number; got None')
    """
    return ValueError(f"{place}: expected {expected}; got {got}")


def read_keys(result: Any, place: str, *keys: str) -> list[Any]:
    """Return these values of a result, which must be a dict that has them."""
    if not isinstance(result, Mapping):
        got = brief(result)
    elif any(key not in result for key in keys):
        got = f"the keys {brief(list(result))}"
    else:
        return [result[key] for key in keys]
    raise mistake(place, f"a dict with {' and '.join(map(repr, keys))}", got)


def read_numbers(value: Any, place: str, name: str, length: int | None) -> np.ndarray:
    """Return a new vector of floats. It must have this `length` or, if that is None, any but 0."""
    try:
        numbers = np.array(value, np.float64).ravel()
    except (TypeError, ValueError):
        raise mistake(place, f"numbers for {name}", brief(value)) from None
    is_right_length = len(numbers) > 0 if length is None else len(numbers) == length
    if not is_right_length:
        raise mistake(place, f"{name} of length {length or 'at least 1'}", f"length {len(numbers)}")
    return numbers


def is_perfect_fit(risk: Any, risk_of_all_rows: float) -> Any:
    """Whether a risk that is below 0 is so only by rounding. `risk` may be an array.

    A model that fits a node exactly, as a line does two points, has a risk such as -4e-15. It is
    the difference of terms that the formula does not show, so the scale is that of the whole data.
    """
    return (risk < 0) & (risk >= -_MOST_ROUNDING * risk_of_all_rows)


def read_init_result(result: Any, n_rows: int) -> Any:
    """Check the keys that `init` returned, since a misspelt one would be ignored. Return `y`."""
    (y,) = read_keys(result, "init", "y")
    for key in result:
        if key not in _INIT_KEYS:
            raise _unknown_key(key)
    for key in (*FORMATS, "estimate"):
        if result.get(key) is not None and not callable(result[key]):
            raise mistake("init", f"a function for {key!r}", brief(result[key]))
    if not isinstance(y, pd.Categorical):
        y = np.asarray(y)
    if y.shape[:1] != (n_rows,):
        raise mistake("init", f"y with {n_rows} rows", f"shape {y.shape}")
    n_columns = y.size // n_rows
    if result.get("numy") not in (None, n_columns):
        raise mistake("init", f"numy to count y's {n_columns} columns", brief(result["numy"]))
    return y


def _unknown_key(key: Any) -> ValueError:
    similar = get_close_matches(str(key), _INIT_KEYS, 1)
    hint = f"Did you mean {similar[0]!r}?" if similar else "Put values of your own in 'parms'."
    return mistake("init", f"only the keys {', '.join(_INIT_KEYS)}", f"{key!r}. {hint}")


def read_formats(result: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """Return the formats that are the user's own. A built-in `init` only repeats its style's."""
    style = result.get("style")
    repeated = {} if style is None else style.formats()
    return {
        name: result[name] for name in FORMATS if result.get(name) not in (None, repeated.get(name))
    }


def read_names(names: Any) -> tuple[str, ...]:
    """Check the names of a label's values, and return them as a tuple."""
    if names is None:
        return ()
    names = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise mistake("names", "distinct texts", brief(names))
    for place, name in enumerate(names):
        if name in _TAKEN_NAMES or (name == "yval" and place > 0):
            raise mistake("names", "no name that `frame` or `rules` uses for a column", repr(name))
    return tuple(map(str, names))


def choose_style(result: Mapping[str, Any], eval_style: Style | None) -> Style:
    """Return the style of the labels, from what `init` returned and what the `eval` declares.

    The two may come from different methods. It is `eval` that makes the labels, so `init` may
    refine its style, but not contradict it.
    """
    style = result.get("style") or eval_style or Style()
    if not isinstance(style, Style):
        raise mistake("init", "a Style for 'style'", brief(style))
    eval_names = () if eval_style is None else eval_style.names
    names = read_names(result.get("names")) or eval_names or style.names
    if result.get("probabilities"):
        eval_style = ProbabilityStyle()

    if eval_style is None or type(eval_style) is Style:
        # A built-in `init` does not know what a user's `eval` estimates, and must not say.
        style = Style() if names else style.changed(quantity=Style.quantity, is_ratio=False)
    elif not isinstance(style, type(eval_style)):
        style = eval_style

    panel = result.get("panel")
    if panel is not None and not callable(panel) and panel not in PANELS:
        raise mistake("init", f"a function or one of {PANELS} for 'panel'", brief(panel))
    if panel is None:
        panel = style.panel
    if panel is None and result.get("survival") is not None:
        panel = "curve"
    estimate = result.get("estimate") or style.estimate
    return style.changed(names=names, panel=panel, estimate=estimate)


def read_ylevels(
    result: Mapping[str, Any], style: Style, y: Any, find_classes: FindClasses
) -> pd.Index | None:
    """Return the classes that labels of this style stand for, or None if they are not classes."""
    if style.has_classes is False:
        return None
    ylevels = result.get("ylevels")
    if ylevels is not None:
        return ylevels if isinstance(ylevels, pd.Index) else pd.Index(ylevels)
    if not style.has_classes:
        return None
    classes = find_classes()
    if isinstance(style, ProbabilityStyle):
        if classes is None:
            raise mistake("init", "ylevels, where the response has several columns", "none")
        return classes
    # A user's `init` has numbered the classes for a built-in `eval`, and may have merged some.
    n_classes = int(np.max(y))
    if classes is not None and len(classes) == n_classes:
        return classes
    return pd.RangeIndex(1, n_classes + 1)


def read_survival(result: Mapping[str, Any], n_rows: int) -> np.ndarray | None:
    """Return each row's time and status, or its start, stop and status, if `init` gave them."""
    given = result.get("survival")
    if given is None:
        return None
    if np.shape(given) not in ((n_rows, 2), (n_rows, 3)):
        rule = f"survival of {n_rows} rows, each (time, status) or (start, stop, status)"
        raise mistake("init", rule, f"shape {np.shape(given)}")
    survival = read_numbers(given, "init", "survival", None).reshape(n_rows, -1)
    status = survival[:, -1]
    if not (np.all(np.isfinite(survival)) and np.all((status == 0) | (status == 1))):
        raise mistake("init", "finite times and a status of 0 or 1 in survival", brief(survival))
    return survival
