"""Checks of single arguments, and warnings.

Each check takes the argument's name and its value, and returns the value in a standard type. Its
error message gives the name, the rule and the value.

>>> whole_number("maxdepth", 2.5, most=30)
Traceback (most recent call last):
ValueError: maxdepth must be a whole number from 0 to 30; got 2.5
"""

import inspect
import math
import reprlib
import sys
import warnings
from collections.abc import Collection
from numbers import Real
from typing import Any, TypeVar

import numpy as np

Choice = TypeVar("Choice")


def brief(value: Any) -> str:
    """Return a value's repr for a message: shortened, and without numpy's type names."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    shortener = reprlib.Repr()
    shortener.maxstring = 80
    shortener.maxother = 80
    return shortener.repr(value)


def one_of(name: str, value: Any, choices: Collection[Choice]) -> Choice:
    """Return the choice that equals `value`, which must be text or a number."""
    if isinstance(value, str | Real):
        for choice in choices:
            if choice == value:
                return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {brief(value)}")


def real_number(name: str, value: Any, least: float = -math.inf) -> float:
    """Return a finite number of at least `least`, as a float. A boolean is not a number."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number; got {brief(value)}")
    number: Any = value.item() if isinstance(value, np.generic) else value
    # `math.isfinite` would overflow on an integer that is too large for a float.
    is_finite = abs(number) <= sys.float_info.max
    if not is_finite or number < least:
        rule = "finite" if least == -math.inf else f"finite and at least {least:g}"
        raise ValueError(f"{name} must be {rule}; got {brief(value)}")
    return float(value)


def whole_number(name: str, value: Any, least: int = 0, most: float = math.inf) -> int:
    """Return a whole number from `least` to `most`, as an int. A float such as 3.0 will do."""
    if not least <= real_number(name, value) <= most or value != int(value):
        rule = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {rule}; got {brief(value)}")
    return int(value)


def float_array(name: str, value: Any) -> np.ndarray:
    """Return the numbers in `value` as a new C-contiguous array of floats."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, order="C")
    except OverflowError:
        raise ValueError(f"{name} must be finite; got {brief(value)}") from None
    except (TypeError, ValueError):
        pass  # Ragged lists, or objects that are not numbers, are refused below.
    raise TypeError(f"{name} must hold only numbers; got {brief(value)}")


def require_all(name: str, rule: str, values: np.ndarray, is_fine: np.ndarray) -> None:
    """Raise unless the mask `is_fine` is all true, quoting the first value for which it is not."""
    if not np.all(is_fine):
        raise ValueError(f"{name} must be {rule}; got {brief(values[~is_fine].flat[0])}")


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    stacklevel = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("rpartpy."):
        stacklevel += 1
        frame = frame.f_back
    warnings.warn(message, stacklevel=stacklevel)
