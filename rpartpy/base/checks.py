"""Checks of single arguments. Each message gives the argument, the rule and the value."""

import math
import reprlib
import sys
import traceback
import warnings
from collections.abc import Collection
from itertools import takewhile
from numbers import Real
from typing import Any, TypeVar

import numpy as np

Choice = TypeVar("Choice")
_LARGEST = sys.float_info.max


def brief(value: Any) -> str:
    """A value as it should appear in a message: plain, and short."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)


def one_of(name: str, value: Any, choices: Collection[Choice]) -> Choice:
    if isinstance(value, (str, Real)) and value in choices:
        for choice in choices:
            if choice == value:
                return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {brief(value)}")


def real_number(name: str, value: Any, least: float = -math.inf) -> float:
    if not isinstance(value, (int, float, Real)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number; got {brief(value)}")
    plain: Any = value.item() if isinstance(value, np.generic) else value
    if not max(least, -_LARGEST) <= plain <= _LARGEST:
        rule = "finite" if least == -math.inf else f"finite and at least {least:g}"
        raise ValueError(f"{name} must be {rule}; got {brief(value)}")
    return float(value)


def whole_number(name: str, value: Any, least: int = 0, most: float = math.inf) -> int:
    if not least <= real_number(name, value) <= most or value != int(value):
        rule = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {rule}; got {brief(value)}")
    return int(value)


def float_array(name: str, value: Any) -> np.ndarray:
    """A new array of floats."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError
        return array.astype(np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must hold only numbers; got {brief(value)}") from None
    except OverflowError:
        raise ValueError(f"{name} must be finite; got {brief(value)}") from None


def require_all(name: str, rule: str, values: np.ndarray, is_fine: np.ndarray) -> None:
    if not np.all(is_fine):
        raise ValueError(f"{name} must be {rule}; got {brief(values[~is_fine].flat[0])}")


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the cause was found."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(
        lambda frame: frame.f_globals.get("__name__", "").startswith("rpartpy."), frames
    )
    warnings.warn(message, stacklevel=1 + sum(1 for _ in ours))
