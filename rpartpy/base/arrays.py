"""numpy's reductions, by the routes that are quickest to start.

On a small table, starting `any` or `max` takes several times as long as running it.
"""

from typing import Any

import numpy as np


def has_any(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask))


def has_all(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)


def extremes(values: np.ndarray) -> tuple[Any, Any]:
    """The least value and the greatest. Both are NaN if any value is."""
    return values.item(values.argmin()), values.item(values.argmax())


def ones(count: int) -> np.ndarray:
    values = np.empty(count)
    values.fill(1)
    return values
