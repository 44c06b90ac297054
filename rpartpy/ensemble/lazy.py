"""A `cached_property` that is safe around a user's functions."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


class unlocked_cached_property(cached_property[Value]):
    """A `cached_property` without a lock, as every one is from Python 3.12 on.

    In 3.11 all objects of a class share one lock. A thread could hold it while waiting for its turn
    to call a user's function, and the function that has the turn could need it for another bag.
    """

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
